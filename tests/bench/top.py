"""Times the top-level kernel, with and without batch-top, against a Numba loop."""

import ctypes
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numba
import numpy as np

from bench.match import SEEDS, make_suites
from bench.native import Image, image
from bench.timing import best_ms, load_library

N_VARIANTS = 180
N_FEATURES = 32
RADIUS = 12  # The radius of a 200-pixel model at 1/8 size, in pixels.


class Level(ctypes.Structure):
    _fields_ = (
        ("spread", Image),
        ("bit_active", ctypes.c_uint16),
        ("backgrounds", ctypes.POINTER(Image)),
        ("n_scales", ctypes.c_int),
    )


class Variants(ctypes.Structure):
    _fields_ = (
        ("n_variants", ctypes.c_int),
        *((name, ctypes.c_void_p) for name in ("offsets", "scale_index", "dx", "dy", "bin")),
    )


def top_max(
    spread: Any, active: int, background: Any, offsets: Any, dx: Any, dy: Any, bins: Any
) -> Any:
    """Return each variant's highest rescored value, as kernels/pm2d/score.h defines it."""
    height, width = spread.shape
    maxima = np.zeros(len(offsets) - 1)
    for variant in range(len(maxima)):
        first, end = offsets[variant], offsets[variant + 1]
        for y in range(height):
            for x in range(width):
                hits = 0
                for i in range(first, end):
                    column, row = x + dx[i], y + dy[i]
                    if 0 <= column < width and 0 <= row < height:
                        hits += (spread[row, column] & active) >> bins[i] & 1
                chance = background[y, x]
                if chance < 1:
                    rescored = (hits / (end - first) - chance) / (1 - chance + 1e-6)
                    maxima[variant] = max(maxima[variant], rescored)
    return maxima


def top_level(library: ctypes.CDLL, frame: Any) -> tuple[Any, int, Any]:
    """Return the signed spread bitmap at 1/8 size, its active bits and its background."""
    grey = cv2.resize(frame, None, fx=1 / 8, fy=1 / 8, interpolation=cv2.INTER_AREA)
    arrays = [grey, *(np.empty(grey.shape, kind) for kind in ("u1", "u2", "u1", "f4"))]
    pixels, directions, bits, density, background = (ctypes.byref(image(a)) for a in arrays)
    library.reticle_pm2d_orient(pixels, ctypes.c_float(2), directions, 1)
    library.reticle_pm2d_quantise(directions, True, bits, 1)
    active = library.reticle_pm2d_spread(bits, 0, bits, 1) & 0xFFFF
    library.reticle_pm2d_density(bits, density, 1)
    library.reticle_pm2d_background(density, 16, 2 * RADIUS, 2 * RADIUS, background, 1, None)
    return arrays[2], active, arrays[4]


def run(build: Path) -> None:
    library = load_library(build)
    (folder,) = make_suites(build, "clutter", SEEDS[:1])
    frame = cv2.imread(str(folder / "frame-0000.png"), cv2.IMREAD_GRAYSCALE)
    spread, active, background = top_level(library, frame)
    rng = np.random.default_rng(1)
    offsets = np.arange(N_VARIANTS + 1, dtype=np.int32) * N_FEATURES
    dx, dy = rng.integers(-RADIUS, RADIUS + 1, (2, offsets[-1]), np.int16)
    bins, scales = rng.integers(0, 16, offsets[-1], np.uint8), np.zeros(N_VARIANTS, np.uint16)

    peer = partial(numba.njit(top_max), spread, active, background, offsets, dx, dy, bins)
    expected, peer_ms = peer(), best_ms(peer, 5)
    print(f"\nTop maximum, {N_VARIANTS} variants of {N_FEATURES} features on 160x128; ms")
    print(f"{'Numba loop':30} {peer_ms:8.2f}")

    level = Level(image(spread), active, ctypes.pointer(image(background)), 1)
    variants = Variants(N_VARIANTS, *(a.ctypes.data for a in (offsets, scales, dx, dy, bins)))
    library.reticle_pm2d_scorer_new.restype = ctypes.c_void_p
    scorer = ctypes.c_void_p(library.reticle_pm2d_scorer_new(None))
    for threads in 1, 2:
        for batch_top in True, False:
            maxima = np.zeros(N_VARIANTS, np.float32)
            inputs = scorer, ctypes.byref(level), ctypes.byref(variants), batch_top
            output = ctypes.c_void_p(maxima.ctypes.data)
            ms = best_ms(partial(library.reticle_pm2d_top_max, *inputs, output, threads, None), 200)
            if not np.allclose(maxima, expected, atol=1e-5):
                raise RuntimeError("the maxima differ from the definition's")
            name = f"n-threads={threads} batch-top={str(batch_top).lower()}"
            print(f"{name:30} {ms:8.2f} {peer_ms / ms:6.0f}x")
    library.reticle_pm2d_scorer_free(scorer)
