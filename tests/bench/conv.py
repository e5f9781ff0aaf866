"""Times the convolution against OpenCV's filter2D, and its two methods against each other."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from bench import native
from bench.timing import best_ms, capped, load_library

ROUNDS = 15
NOISE = 1.15  # Methods whose times are within this ratio count as equally fast.


def time_interleaved(jobs: list[Callable[[], object]], rounds: int, passes: int) -> list[float]:
    """Return each job's best ms. The jobs alternate, so that a slow spell affects them all."""
    times = [[best_ms(job, passes) for job in jobs] for _ in range(rounds)]
    return list(np.min(times, axis=0))


def compare_with_opencv(library: Any, random: Any) -> None:
    cv2.setNumThreads(1)
    any_taps = random.uniform(-0.1, 0.3, (3, 3))
    integer_taps = np.array([[1.0, 2, -1], [2, -4, 1], [-1, 2, -1]])
    tier = library.reticle_cpu_name().decode()
    print(f"\n1920x1080, one thread, {tier}")
    print("ms                            filter2D     ours   ratio    copy  ours/copy")
    for dtype, taps, name in (
        ("uint8", any_taps, ""),
        ("uint8", integer_taps, ", integer taps"),
        ("uint16", any_taps, ""),
        ("float32", any_taps, ""),
    ):
        frame = random.uniform(0, 255 if dtype == "uint8" else 65535, (1080, 1920)).astype(dtype)
        theirs, ours = np.empty_like(frame), np.empty_like(frame)
        peer = partial(
            cv2.filter2D, frame, -1, taps.astype("f4"), theirs, borderType=cv2.BORDER_CONSTANT
        )
        copy = partial(np.copyto, ours, frame)
        peer_ms, copy_ms, own_ms = time_interleaved(
            [peer, copy, native.convolver(library, taps, "auto", frame, ours)], ROUNDS, 5
        )
        np.testing.assert_allclose(ours, theirs.astype(float), atol=1, rtol=0)
        print(
            f"{dtype + name:28} {peer_ms:9.2f} {own_ms:8.3f} {peer_ms / own_ms:6.1f}x "
            f"{copy_ms:7.3f} {own_ms / copy_ms:10.2f}"
        )


def compare_methods(library: Any, random: Any, dtype: str) -> None:
    banks = (1, 2, 4, 8, 16, 32, 64)
    print(f"\n{dtype}: im2col's time over direct's; * where auto takes im2col, ! where it is wrong")
    print("kernels" + "".join(f"{n:8}" for n in banks))
    for side in (16, 32, 64, 128, 256, 1024, 4096):
        frame, cells = random.uniform(0, 255, (side, side)).astype(dtype), []
        for n_kernels in banks:
            kernels = random.uniform(-0.1, 0.3, (n_kernels, 9))
            out = np.zeros((n_kernels, side, side), dtype)
            jobs: list[Callable[[], object]] = [
                native.convolver(library, kernels, m, frame, out[0]) for m in native.METHODS[1:]
            ]
            direct, im2col = time_interleaved(
                jobs, 2 if side > 1000 else 5, max(2_000_000 // out.size, 1)
            )
            took_im2col = native.chosen_method(library, kernels, frame) == "im2col"
            wrong = (im2col / direct if took_im2col else direct / im2col) > NOISE
            cells.append(
                f"{im2col / direct:6.2f}{'*' if took_im2col else ' '}{'!' if wrong else ' '}"
            )
        print(f"{side:7} " + "".join(cells), flush=True)


def run(build: Path) -> None:
    library = load_library(build)
    compare_with_opencv(library, np.random.default_rng(1))
    if library.reticle_cpu_name().startswith(b"avx512"):
        with capped(library, "avx2"):
            compare_with_opencv(library, np.random.default_rng(1))


def run_methods(build: Path) -> None:
    for dtype in "uint8", "float32":
        compare_methods(load_library(build), np.random.default_rng(1), dtype)
