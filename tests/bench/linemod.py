"""The peer for matching: OpenCV's linemod, with the settings of its default LINE detector."""

import itertools
import math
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


def find(model: Any, scene: Any, scales: list[float], threshold: float) -> list[dict[str, float]]:
    """Search a colour photo every 2 degrees. Of matches near each other, only the best is kept."""
    height, width = model.shape[:2]
    # A small model has too few edges for the default of 63 features.
    n_features = min(63, min(width, height) * 2 // 3)
    detector = cv2.linemod.Detector([cv2.linemod.ColorGradient_create(10, n_features, 55)], [4, 8])
    # linemod needs sides that are multiples of its strides, and a margin round each match.
    side = int(np.hypot(width, height) * max(scales)) + 16
    bottom, right = (64 + -length % 64 for length in scene.shape[:2])
    padded = cv2.copyMakeBorder(scene, 64, bottom, 64, right, cv2.BORDER_REPLICATE)
    poses = {}
    for scale, angle in itertools.product(scales, range(0, 360, 2)):
        warp = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), angle, scale)
        warp[:, 2] += (side - width) / 2, (side - height) / 2
        picture = cv2.warpAffine(model, warp, (side, side), borderMode=cv2.BORDER_REPLICATE)
        mask = cv2.warpAffine(np.full((height, width), 255, np.uint8), warp, (side, side))
        # With a mask, linemod takes features only from the mask's rim. So the corners are blurred.
        picture[mask == 0] = cv2.blur(picture, (15, 15))[mask == 0]
        number, box = detector.addTemplate([picture], "part", None)
        poses[number] = (side - 1) / 2 - box[0] - 64, (side - 1) / 2 - box[1] - 64, angle
    radius = min(width, height) * min(scales) / 2
    kept: list[dict[str, float]] = []
    for match in detector.match([padded], threshold)[0] if detector.numTemplates() else []:
        dx, dy, angle = poses[match.template_id]
        x, y = match.x + dx, match.y + dy
        if all(math.hypot(x - other["x"], y - other["y"]) > radius for other in kept):
            kept.append({"x": x, "y": y, "angle": angle, "score": match.similarity})
    return kept
