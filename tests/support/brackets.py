"""Small scenes of a bracket at a known pose, in any colours and with any shape of pixel."""

import json
import subprocess

import cv2
import numpy as np

from support import environment

SIZE = (240, 180)
POSE = (105.3, 84.6, 50.0)
MODEL_SIZE = (144, 100)


def coverage(size=SIZE, pose=POSE, aspect=1.0):
    """Return how much of each pixel the bracket covers. `size` and `pose` are in square pixels."""
    width, height = round(size[0] / aspect), size[1]
    y, x = (np.mgrid[: 3 * height, : 3 * width].astype("f4") + 0.5) / 3 - 0.5
    x, y = (x + 0.5) * aspect - 0.5 - pose[0], y - pose[1]
    cosine, sine = np.cos(np.radians(pose[2])), np.sin(np.radians(pose[2]))
    u, v = cosine * x - sine * y, sine * x + cosine * y
    body = (abs(u) < 60) & (abs(v + 25) < 15) | (abs(u + 45) < 15) & (abs(v) < 40)
    inside = (body & (np.hypot(u - 40, v + 25) > 7)).astype("f4")
    return cv2.GaussianBlur(inside.reshape(height, 3, width, 3).mean((1, 3)), (0, 0), 0.7)


def model_coverage(aspect=1.0):
    return coverage(MODEL_SIZE, ((MODEL_SIZE[0] - 1) / 2, (MODEL_SIZE[1] - 1) / 2, 0), aspect)


def paint(cover, part=200, ground=40):
    """Return a noisy 8-bit picture, which is RGB if the colours have three numbers."""
    if np.ndim(part):
        cover = cover[..., None]
    exact = np.asarray(ground) + cover * np.subtract(part, ground)
    noise = np.random.default_rng(1).normal(0, 1.5, exact.shape)
    return np.clip(np.rint(exact + noise), 0, 255).astype("u1")


def is_at(match, pose=POSE, aspect=1.0, within=0.15):
    """Return whether a match has that pose, converted to pixels of that shape."""
    angle = np.radians(pose[2])
    angle = np.degrees(np.arctan2(np.sin(angle), np.cos(angle) / aspect))
    distance = np.hypot(match["x"] - ((pose[0] + 0.5) / aspect - 0.5), match["y"] - pose[1])
    return distance < within and abs(match["angle"] - angle) < 2 * within


def reticle(*arguments):
    """Run the command, and return its lines of JSON, its complaints and its exit code."""
    words = ["reticle", *map(str, arguments)]
    done = subprocess.run(words, env=environment(), capture_output=True, text=True, check=False)
    return [json.loads(line) for line in done.stdout.splitlines()], done.stderr, done.returncode
