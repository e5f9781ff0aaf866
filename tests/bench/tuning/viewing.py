"""The case for the viewer. A picture has no truth, so the only figure is whether it changes."""

import ctypes
from collections.abc import Mapping
from ctypes import Structure, byref, c_bool, c_double, c_int, c_void_p
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from bench.native import Sentinel, image
from bench.tuning.trial import Outcome, Stopwatch, digest

LOG_SCALE = 1


class Settings(Structure):
    _fields_ = (
        ("min", c_double),
        ("max", c_double),
        ("scale", c_int),
        ("colormap", c_int),
        ("blue_first", c_bool),
    )


@dataclass(frozen=True)
class ViewCase:
    """Draws a frame on the log scale with an automatic range, and outlines the marked pixels."""

    name: str
    frame: Any
    marks: Any

    def run(self, library: ctypes.CDLL, stopwatch: Stopwatch) -> Outcome:
        picture, settings = np.zeros(self.frame.shape, np.uint32), Settings(-inf, inf, LOG_SCALE)
        source, target = byref(image(self.frame)), byref(image(picture))
        with stopwatch:
            library.reticle_view_frame(source, Sentinel(), byref(settings), target, 1)
            library.reticle_view_outline(c_void_p(self.marks.ctypes.data), False, target)
        return Outcome(digest(picture), {})


def view_cases() -> list[ViewCase]:
    cases = []
    for side in 600, 1500:
        radius = np.hypot(*(np.indices((side, side)) / side - 0.5))
        frame = np.random.default_rng(side).poisson(100 / (0.01 + radius)).astype(np.uint16)
        cases.append(ViewCase(f"picture of {side} pixels", frame, radius < 0.05))
    return cases


def summarise(_outcomes: Mapping[str, Outcome]) -> str:
    return "not scored"


def regressions(_before: Mapping[str, Outcome], _after: Mapping[str, Outcome]) -> list[str]:
    return []
