"""Scores the shadow finder on each kind of simulated frame and on real ones, and times a 16M."""

import ctypes
import math
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bench.tuning import shadows
from bench.tuning.trial import Stopwatch
from kit import make_dataset, make_shadows

SEEDS = range(20, 25)
ROUNDS = 5


def print_scores(library: ctypes.CDLL, name: str, cases: Sequence[shadows.ShadowCase]) -> None:
    figures = [case.run(library, Stopwatch()).figures for case in cases]
    overlaps = [row.get("overlap", math.nan) for row in figures]
    false = max(
        row["false"] / case.unshadowed.sum() for row, case in zip(figures, cases, strict=True)
    )
    holders = [row["holder"] for row in figures if "holder" in row] or [math.nan]
    print(f"{name:28}{np.median(overlaps):8.3f}{min(overlaps):8.3f}{false:9.2%}{min(holders):8.2f}")


def time_16m(library: ctypes.CDLL) -> None:
    """Time the kernel on a projection of 60 frames with one photon in a pixel."""
    scene = make_dataset.Scene(make_dataset.DETECTORS["16M"], np.dtype("u4"), 1, 0)
    count = np.where(scene.pixel_mask == 0, 60, 0).astype("u4")
    total = scene.rng.poisson(scene.mean * count)
    shadowed, valid = scene.transmission < 0.5, count > 0
    planes = total, count, np.ceil(total / 60).astype("u4")
    case = shadows.ShadowCase(
        "16M", planes, shadowed & valid, ~shadowed & valid, scene.center, scene.pixel_mask
    )
    libraries = {"this build": library}
    if other := os.environ.get("RETICLE_PEER_LIBRARY"):
        libraries[other] = ctypes.CDLL(other)
    print("\n16M on one thread, in ms of processor time")
    for variant in shadows.with_and_without_hints(case):
        best = dict.fromkeys(libraries, math.inf)
        for _ in range(ROUNDS):
            for name, candidate in libraries.items():
                stopwatch = Stopwatch()
                variant.run(candidate, stopwatch)
                best[name] = min(best[name], stopwatch.seconds)
        times = ", ".join(f"{name} {1000 * seconds:.0f}" for name, seconds in best.items())
        print(f"{variant.name}: {times}")


def run(build: Path) -> None:
    library = ctypes.CDLL(str(build / "kernels" / "libreticle.so"))
    print(
        "With and without the centre and the mask: the median and the lowest overlap, the highest"
    )
    print("share of the open pixels that is marked, and the lowest share of a half-clear holder\n")
    for kind in make_shadows.KINDS:
        print_scores(library, kind, shadows.cases_of_kind(kind, SEEDS))
    if data := os.environ.get("RETICLE_TEST_DATA"):
        for truth in sorted(Path(data).glob("shadows/*/truth.png")):
            case = shadows.real_case(truth.parent)
            print_scores(library, case.name, shadows.with_and_without_hints(case))
    time_16m(library)
