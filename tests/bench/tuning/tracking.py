"""The cases for the tracker: parts on a simulated belt, given as poses and not as pixels."""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from ctypes import Structure, c_bool, c_double, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.tuning.trial import Outcome, Stopwatch, digest

PART_SIZE = 60
VIEW = 1000, 400
N_FRAMES = 60
SIGHTING = np.dtype(
    [
        ("kind", c_uint32),
        *((name, c_double) for name in ("x", "y", "angle", "size", "period")),
        ("id", c_uint64),
        ("age", c_uint64),
    ],
    align=True,
)


class Rect(Structure):
    _fields_ = tuple((name, c_int) for name in ("x", "y", "width", "height"))


class Tracking(Structure):
    _fields_ = (("distance", c_double), ("memory", c_uint64))


@dataclass(frozen=True)
class BeltCase:
    name: str
    frames: Sequence[tuple[Any, Any]]  # Each frame's sightings, and the index of the part in each.

    def run(self, library: ctypes.CDLL, stopwatch: Stopwatch) -> Outcome:
        library.reticle_pm2d_tracker_new.restype = c_void_p
        library.reticle_pm2d_tracker_update.restype = c_bool
        tracker, defaults = c_void_p(library.reticle_pm2d_tracker_new(None)), Tracking(0, 5)
        library.reticle_pm2d_tracker_set_view(tracker, Rect(0, 0, *VIEW))
        pairs: list[tuple[int, int]] = []
        for time, (given, parts) in enumerate(self.frames):
            sightings = given.copy()
            arguments = c_double(time), c_void_p(sightings.ctypes.data), c_size_t(len(sightings))
            with stopwatch:
                if not library.reticle_pm2d_tracker_update(tracker, *arguments, defaults, None):
                    raise RuntimeError("reticle_pm2d_tracker_update failed")
            pairs += zip(parts.tolist(), sightings["id"].tolist(), strict=True)
        library.reticle_pm2d_tracker_free(tracker)
        # An error is a further id for one part, or a further part for one id.
        n_parts, n_ids = (len(set(column)) for column in zip(*pairs, strict=True))
        figures = {"parts": n_parts, "errors": 2.0 * len(set(pairs)) - n_parts - n_ids}
        return Outcome(digest(np.array(pairs)), figures)


def belt_case(
    name: str, seed: int, speed: Callable[[int], float], pitch: float, missed: float, period: float
) -> BeltCase:
    """`speed` is in part sizes per frame, `pitch` in part sizes, and `missed` is a fraction."""
    rng, step = np.random.default_rng(seed), pitch * PART_SIZE
    travel = np.cumsum([speed(frame) * PART_SIZE for frame in range(N_FRAMES)])
    columns, rows = np.arange(-travel.max(), VIEW[0], step), np.arange(0, VIEW[1], step)
    grid = np.reshape(np.meshgrid(columns, rows, indexing="ij"), (2, -1))
    x, y = grid + rng.uniform(0, step - PART_SIZE, grid.shape)
    angles, frames = rng.uniform(-180, 180, x.size), []
    for shift in travel:
        in_view = (x + shift >= 0) & (x + shift < VIEW[0])
        parts = np.flatnonzero(in_view & (rng.random(x.size) >= missed))
        sightings = np.zeros(parts.size, SIGHTING)
        for field, values in ("x", x + shift), ("y", y), ("angle", angles):
            sightings[field] = values[parts] + rng.normal(0, 0.3, parts.size)
        sightings["size"], sightings["period"] = PART_SIZE, period
        frames.append((sightings, parts))
    return BeltCase(f"{name}, seed {seed}", frames)


def belt_cases(seeds: Sequence[int]) -> list[BeltCase]:
    belts: dict[str, tuple[Callable[[int], float], float, float, float]] = {
        "slow belt": (lambda _: 0.1, 2, 0, 360),
        "fast belt": (lambda _: 1.7, 4, 0, 360),
        "crowded belt": (lambda _: 0.7, 1.2, 0, 360),
        "round parts": (lambda _: 0.4, 1.2, 0, 0),
        "missed parts": (lambda _: 0.5, 2, 0.2, 90),
        "accelerating belt": (lambda frame: 0.03 * frame, 2.5, 0.05, 360),
        "indexing belt": (lambda frame: 0.45 * (frame // 6 % 2), 2, 0.05, 360),
        "jogging belt": (lambda frame: (0.8, 0.8, 0, -0.8)[frame // 5 % 4], 2, 0.05, 0),
    }
    return [belt_case(name, seed, *belt) for seed in seeds for name, belt in belts.items()]


def summarise(outcomes: Mapping[str, Outcome]) -> str:
    parts, errors = (sum(o.figures[n] for o in outcomes.values()) for n in ("parts", "errors"))
    return f"{errors:.0f} id errors on {parts:.0f} parts"


def regressions(before: Mapping[str, Outcome], after: Mapping[str, Outcome]) -> list[str]:
    return [
        f"{name}: id errors {before[name].figures['errors']:.0f} -> {new.figures['errors']:.0f}"
        for name, new in after.items()
        if new.figures["errors"] > before[name].figures["errors"]
    ]
