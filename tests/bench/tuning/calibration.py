"""The cases for world coordinates: points on a plane, seen through lenses that OpenCV models."""

import ctypes
import math
from collections.abc import Mapping
from ctypes import Structure, c_bool, c_double, c_size_t, c_void_p
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from bench.tuning.trial import Outcome, Stopwatch, digest

CAMERA = np.array([[900.0, 0, 640], [0, 910, 512], [0, 0, 1]])
HOMOGRAPHY = np.array([[0.1, 0.01, -60], [-0.008, 0.11, -50], [2e-5, 1e-4, 1]])
# The number of doubles that hold a ReticlePm2dWorld.
WORLD_DOUBLES = 29
# A variation is worse if a point has no position, or one that is off by more world units than this.
ERROR_TOLERANCE = 1e-6


class Numbers(Structure):
    _fields_ = (("values", c_void_p), ("n", c_size_t))


class Place(Structure):
    _fields_ = (("x", c_double), ("y", c_double), ("angle", c_double))


@dataclass(frozen=True)
class LensCase:
    name: str
    distortion: Any
    pixels: Any
    truth: Any  # The world position of each pixel.

    def run(self, library: ctypes.CDLL, stopwatch: Stopwatch) -> Outcome:
        library.reticle_pm2d_world_init.restype = c_bool
        library.reticle_pm2d_world_place.restype = Place
        world = (c_double * WORLD_DOUBLES)()
        numbers = [Numbers(a.ctypes.data, a.size) for a in (HOMOGRAPHY, CAMERA, self.distortion)]
        with stopwatch:
            if not library.reticle_pm2d_world_init(world, *numbers, None):
                raise RuntimeError("reticle_pm2d_world_init failed")
            places = [library.reticle_pm2d_world_place(world, Place(*p, 30)) for p in self.pixels]
        errors = np.hypot(*(np.array([(place.x, place.y) for place in places]) - self.truth).T)
        worst = math.inf if np.isnan(errors).any() else float(errors.max())
        return Outcome(digest(*map(bytes, places)), {"error": worst})


def lens_cases() -> list[LensCase]:
    lenses = {
        "strong barrel": [-0.38, 0.17, 0.001, -0.002, -0.03],
        "pincushion": [0.25, 0.1, 0, 0],
        "tilted sensor": [-0.2, 0.05, 0.001, 0.002, 0, 0.1, 0, 0, 0.002, 0, 0.001, 0, 0.02, -0.01],
    }
    grid = np.meshgrid(np.linspace(-0.8, 0.8, 21), np.linspace(-0.65, 0.65, 17), indexing="ij")
    x, y = np.reshape(grid, (2, -1))
    rays, origin = np.stack([x, y, np.ones_like(x)], axis=1), np.zeros(3)
    on_plane = rays @ (HOMOGRAPHY @ CAMERA).T
    cases = []
    for name, coefficients in lenses.items():
        distortion = np.array(coefficients, float)
        pixels = cv2.projectPoints(rays, origin, origin, CAMERA, distortion)[0].reshape(-1, 2)
        cases.append(LensCase(name, distortion, pixels, on_plane[:, :2] / on_plane[:, 2:]))
    return cases


def summarise(outcomes: Mapping[str, Outcome]) -> str:
    return f"largest error {max(o.figures['error'] for o in outcomes.values()):.1e} world units"


def regressions(before: Mapping[str, Outcome], after: Mapping[str, Outcome]) -> list[str]:
    return [
        f"{name}: error {outcome.figures['error']:.1e}"
        for name, outcome in after.items()
        if outcome.figures["error"] > ERROR_TOLERANCE
    ]
