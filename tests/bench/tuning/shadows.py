"""The cases for the shadow finder: simulated runs, and real frames with a labelled shadow."""

import ctypes
import math
from collections.abc import Iterator, Mapping, Sequence
from ctypes import Structure, byref, c_bool, c_double, c_int, c_uint64, c_void_p
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import h5py
import numpy as np

from bench.native import FORMATS
from bench.tuning.trial import Outcome, Stopwatch, digest
from kit import make_dataset, make_shadows

# A variation is worse if a group's mean overlap falls by more than the first number, or if its
# falsely marked pixels grow by more than the second, which is a fraction. Single cases are not
# judged, because those that the finder already gets wrong swing with any change.
OVERLAP_TOLERANCE = 0.01
FALSE_TOLERANCE = 0.1


class Projection(Structure):
    _fields_ = (
        *((plane, c_void_p) for plane in ("sum", "count", "max")),
        *((name, c_int) for name in ("width", "height", "format")),
    )


class Hints(Structure):
    _fields_ = (("has_beam", c_bool), ("x", c_double), ("y", c_double), ("pixel_mask", c_void_p))


class Shadow(Structure):
    _fields_ = (("n_pixels", c_uint64), ("x", c_double), ("y", c_double))


@dataclass(frozen=True)
class ShadowCase:
    name: str
    planes: tuple[Any, Any, Any]  # The sum, the count and the maximum.
    shadowed: Any  # The pixels that should be marked.
    unshadowed: Any  # The pixels that should not be.
    centre: tuple[float, float]  # The true beam centre.
    pixel_mask: Any
    holder: Any = None  # The pixels of a half-clear holder, if there is one.
    has_hints: bool = True  # If false, the finder gets neither the centre nor the mask.
    hint_error: tuple[float, float] = (0, 0)  # How far off the centre that it gets is, in pixels.

    def run(self, library: ctypes.CDLL, stopwatch: Stopwatch) -> Outcome:
        height, width = self.shadowed.shape
        pixel_format = FORMATS.index(self.planes[2].dtype.name)
        view = Projection(*(p.ctypes.data for p in self.planes), width, height, pixel_format)
        hints = Hints()
        if self.has_hints:
            hints = Hints(True, *np.add(self.centre, self.hint_error), self.pixel_mask.ctypes.data)
        marks, shadow = np.zeros((height, width), bool), Shadow()
        library.reticle_shadow_find.restype = c_bool
        with stopwatch:
            if not library.reticle_shadow_find(
                byref(view), byref(hints), c_void_p(marks.ctypes.data), byref(shadow), 1, None
            ):
                raise RuntimeError("reticle_shadow_find failed")
        marked = np.flatnonzero(marks)
        n_right = np.count_nonzero(self.shadowed.ravel()[marked])
        n_false = np.count_nonzero(self.unshadowed.ravel()[marked])
        n_shadowed = np.count_nonzero(self.shadowed)
        figures = {"false": float(n_false)}
        if n_shadowed:
            figures["overlap"] = n_right / (n_shadowed + n_false)
        if self.holder is not None and self.holder.any():
            figures["holder"] = float(marks[self.holder].mean())
        if not self.has_hints:
            figures["centre"] = math.dist(self.centre, (shadow.x, shadow.y))
        return Outcome(digest(marked, bytes(shadow)), figures)


def with_and_without_hints(case: ShadowCase) -> list[ShadowCase]:
    return [case, replace(case, name=f"{case.name}, no hints", has_hints=False)]


def fold(name: str, scene: make_dataset.Scene, n_frames: int) -> ShadowCase:
    truth = make_dataset.Truth(scene)
    for _ in range(n_frames):
        truth.add(scene.next_frame())
    shadowed, valid = scene.transmission < 0.5, (truth.count > 0) & (scene.mean > 0)
    planes = truth.sum, truth.count, truth.max
    return ShadowCase(
        name, planes, shadowed & valid, ~shadowed & valid, scene.center, scene.pixel_mask
    )


def simulated_runs(seed: int) -> Iterator[ShadowCase]:
    def make_scene(index: int, detector: str, dtype: str, background: float) -> make_dataset.Scene:
        layout = make_dataset.DETECTORS[detector]
        return make_dataset.Scene(layout, np.dtype(dtype), background, 100 * seed + index)

    runs = [
        ("1M", "u4", 2, 8),
        ("1M", "i2", 30, 3),
        ("1M", "u2", 0.15, 8),
        ("1M", "u2", 0.01, 6),
        ("1M", "u2", 5, 1),
        ("small", "u1", 1, 20),
        ("small", "u2", 0.02, 20),
        ("small", "i4", 100, 2),
    ]
    for index, (detector, dtype, background, n_frames) in enumerate(runs):
        name = f"{detector}, {n_frames} frames of {background} photons"
        yield fold(name, make_scene(index, detector, dtype, background), n_frames)

    scene = make_scene(10, "1M", "u2", 10)
    y, x = np.indices(scene.shape) - np.reshape(scene.center[::-1], (2, 1, 1))
    ice = 1 + sum(3 * np.exp(-0.5 * ((np.hypot(x, y) - r) / 3) ** 2) for r in (210, 330, 345))
    scene.mean = scene.mean * ice * (1 - 0.4 * (x / 550) ** 2) * (scene.pixel_mask == 0)
    scene.pixel_mask[:], scene.masked = 0, scene.masked[:0]
    yield fold("ice rings, polarisation and unmarked gaps", scene, 4)

    case = fold("centre wrong by 12 pixels", make_scene(11, "1M", "u2", 5), 4)
    yield replace(case, hint_error=(10, -7))

    for index, background in enumerate((0.05, 50)):
        scene = make_scene(20 + index, "small", "u2", background)
        y, x = np.indices(scene.shape) - np.reshape(scene.center[::-1], (2, 1, 1))
        scene.mean = background / (1 + (np.hypot(x, y) / 60) ** 2)
        scene.transmission[:] = 1
        yield fold(f"no beam stop, {background} photons", scene, 10)


def labelled_case(name: str, case: make_shadows.Case) -> ShadowCase:
    """Fold a case's frames, without the sentinel and the marks of a counting detector."""
    frames, limits = case.frames, np.iinfo(case.frames.dtype)
    is_reading = frames >= 0 if limits.min else frames != limits.max
    planes = (
        frames.sum(0, np.int64, where=is_reading),
        is_reading.sum(0, np.uint32),
        frames.max(0, where=is_reading, initial=limits.min),
    )
    shadowed, unshadowed, holder = (
        (case.truth == level) & (case.pixel_mask == 0)
        for level in (make_shadows.STOP, make_shadows.OPEN, make_shadows.HOLDER)
    )
    return ShadowCase(name, planes, shadowed, unshadowed, case.centre, case.pixel_mask, holder)


def cases_of_kind(kind: str, seeds: Sequence[int]) -> list[ShadowCase]:
    cases = (labelled_case(f"{kind}, seed {s}", make_shadows.simulate(kind, s)) for s in seeds)
    return [variant for case in cases for variant in with_and_without_hints(case)]


def simulated_cases(seeds: Sequence[int]) -> list[ShadowCase]:
    runs = [
        case
        for seed in seeds
        for run in simulated_runs(seed)
        for case in with_and_without_hints(replace(run, name=f"{run.name}, seed {seed}"))
    ]
    return runs + [case for kind in make_shadows.KINDS for case in cases_of_kind(kind, seeds)]


def real_case(folder: Path) -> ShadowCase:
    with h5py.File(folder / "frames.h5") as file:
        frames, detector = file["entry/data/data"][()], file["entry/instrument/detector"]
        pixel_mask = np.ascontiguousarray(detector["pixel_mask"][()], np.uint32)
        centre = float(detector["beam_center_x"][()]), float(detector["beam_center_y"][()])
    truth = cv2.imread(str(folder / "truth.png"), cv2.IMREAD_GRAYSCALE)
    return labelled_case(folder.name, make_shadows.Case(frames, truth, pixel_mask, centre))


def real_cases(data: Path) -> list[ShadowCase]:
    folders = sorted(path.parent for path in data.glob("shadows/*/truth.png"))
    return [case for folder in folders for case in with_and_without_hints(real_case(folder))]


def column(outcomes: Mapping[str, Outcome], figure: str) -> list[float]:
    return [outcome.figures[figure] for outcome in outcomes.values() if figure in outcome.figures]


def summarise(outcomes: Mapping[str, Outcome]) -> str:
    return (
        f"mean overlap {np.mean(column(outcomes, 'overlap')):.4f}, "
        f"{sum(column(outcomes, 'false')):.0f} false pixels, "
        f"median centre error {np.median(column(outcomes, 'centre')):.2f} px"
    )


def regressions(before: Mapping[str, Outcome], after: Mapping[str, Outcome]) -> list[str]:
    found = []
    old, new = (float(np.mean(column(outcomes, "overlap"))) for outcomes in (before, after))
    if new < old - OVERLAP_TOLERANCE:
        found.append(f"mean overlap {old:.3f} -> {new:.3f}")
    old, new = (sum(column(outcomes, "false")) for outcomes in (before, after))
    if new > (1 + FALSE_TOLERANCE) * old:
        found.append(f"false pixels {old:.0f} -> {new:.0f}")
    return found
