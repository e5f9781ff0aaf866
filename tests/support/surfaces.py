"""Simulated surfaces with known flaws, for dnfr.

`python3 surfaces.py FOLDER` writes them as phase.png and stripes.png.
"""

import sys

import cv2
import numpy as np

WIDTH, HEIGHT = 360, 270
Y, X = np.mgrid[:HEIGHT, :WIDTH].astype(float)
PITS = [(70, 60), (250, 200), (300, 80), (120, 215)]
SCRATCH = (130, 90), (230, 150)
FORKS = [(90, 80), (150, 200)]
KINK_X = 270


def distance_to(point):
    return np.hypot(X - point[0], Y - point[1])


def distance_to_scratch():
    (left, top), (dx, dy) = SCRATCH[0], np.subtract(SCRATCH[1], SCRATCH[0])
    along = (((X - left) * dx + (Y - top) * dy) / (dx * dx + dy * dy)).clip(0, 1)
    return distance_to((left + along * dx, top + along * dy))


def phase_map(seed=1):
    """A tilted lens as an interferometer sees it: the 16-bit range is one turn."""
    turns = 0.02 * X + distance_to((200, 120)) ** 2 / 6000
    turns -= 0.15 * sum(np.exp(-((distance_to(pit) / 1.8) ** 2)) for pit in PITS)
    turns -= 0.1 * np.exp(-(distance_to_scratch() ** 2))
    turns += np.random.default_rng(seed).normal(0, 0.001, turns.shape)
    return (turns % 1 * 65536).astype("u2")


def stripes(seed=1):
    """Stripes with two forks, and a kink down the right side."""
    angle = 0.7 * (Y + 0.2 * X + 0.6 * np.maximum(X - KINK_X, 0))
    angle += sum(
        sign * np.arctan2(Y - y, X - x) for sign, (x, y) in zip((1, -1), FORKS, strict=True)
    )
    return (128 + 90 * np.sin(angle) + np.random.default_rng(seed).normal(0, 3, X.shape)).astype(
        "u1"
    )


if __name__ == "__main__":
    cv2.imwrite(f"{sys.argv[1]}/phase.png", phase_map())
    cv2.imwrite(f"{sys.argv[1]}/stripes.png", stripes())
