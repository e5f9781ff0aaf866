"""The peer for matching: OpenCV's linemod, with the settings of its default LINE detector."""

from typing import Any

import cv2
import numpy as np

from bench.timing import best_ms

THRESHOLD = 80


def train(model: Any) -> Any:
    """Return a detector with one template of the model per degree of rotation."""
    detector = cv2.linemod.Detector([cv2.linemod.ColorGradient_create(10, 63, 55)], [4, 8])
    height, width = model.shape
    side = int(np.hypot(width, height)) + 16
    for angle in range(360):
        rotation = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), angle, 1)
        rotation[:, 2] += (side - width) / 2, (side - height) / 2
        rotated = cv2.warpAffine(model, rotation, (side, side), borderMode=cv2.BORDER_REPLICATE)
        detector.addTemplate([cv2.cvtColor(rotated, cv2.COLOR_GRAY2BGR)], "part", None)
    return detector


def time_frame(detector: Any, frame: Any, passes: int) -> float:
    colour = cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR)
    return best_ms(lambda: detector.match([colour], THRESHOLD), passes)
