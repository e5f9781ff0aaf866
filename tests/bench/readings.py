"""Times the fold with a valid range, a variance and floats, and the mask, beside NumPy."""

import ctypes
import time
from collections.abc import Callable
from ctypes import c_double, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.timing import load_library
from kit import make_dataset

HEIGHT, WIDTH = 2162, 2068  # an EIGER2 4M
N_DISTINCT, N_COMPRESSED, ROUNDS = 10, 60, 5
FORMATS = {"uint32": 2, "int32": 5, "float32": 6}
Array = NDArray[Any]
Range = tuple[float, float] | None


class Sentinel(ctypes.Structure):
    _fields_ = (("enabled", ctypes.c_bool), ("value", c_int64))


class Image(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("stride", ctypes.c_ssize_t),
        *((name, c_int) for name in ("width", "height", "format")),
    )


class Projection(ctypes.Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("sum", "count", "max")),
        *((name, c_int) for name in ("width", "height", "format")),
    )


class Fold:
    """A fold on one thread, to which the same frames are added again and again."""

    def __init__(self, library: Any, frames: Array, limits: Range, variance: bool = False) -> None:
        self.library, self.frames, self.format = library, frames, FORMATS[frames.dtype.name]
        library.reticle_fold_new.restype = library.reticle_fused_new.restype = c_void_p
        library.reticle_sentinel_default.restype = Sentinel
        self.sentinel = library.reticle_sentinel_default(self.format)
        self.memory = np.zeros(2 * HEIGHT * WIDTH + 16, np.int64)
        self.squares = np.zeros(2 * HEIGHT * WIDTH, np.int64) if variance else None
        self.handle = c_void_p(
            library.reticle_fold_new(self.memory.ctypes, WIDTH, HEIGHT, self.format, None)
        )
        self.batch = c_void_p(library.reticle_fused_new(None))
        if limits:
            library.reticle_fold_set_valid_range(self.handle, *map(c_double, limits), None)
        if self.squares is not None:
            library.reticle_fold_keep_squares(self.handle, self.squares.ctypes, None)

    def add_frames(self) -> int:
        images = [
            Image(f.ctypes.data, f.strides[0], WIDTH, HEIGHT, self.format) for f in self.frames
        ]
        array = (Image * len(images))(*images)
        self.library.reticle_fold_add(self.handle, array, len(images), self.sentinel, 1, None)
        return len(images)

    def add_chunks(self, chunks: list[bytes]) -> int:
        for index in range(N_COMPRESSED):
            chunk = chunks[index % len(chunks)]
            sizes = map(c_size_t, (len(chunk), HEIGHT * WIDTH, self.frames.itemsize))
            self.library.reticle_fused_add(self.batch, chunk, *sizes, None)
        culprit = ctypes.byref(c_int())
        self.library.reticle_fused_fold(self.batch, self.handle, self.sentinel, 1, culprit, None)
        return N_COMPRESSED

    def make_mask(self) -> int:
        library, mask = self.library, np.empty((HEIGHT, WIDTH), np.uint8)
        library.reticle_projection_view.restype = Projection
        library.reticle_mask_maker_new.restype = c_void_p
        view = library.reticle_projection_view(self.memory.ctypes, WIDTH, HEIGHT, self.format)
        maker = c_void_p(library.reticle_mask_maker_new(None))
        if self.squares is not None:
            library.reticle_mask_maker_set_squares(maker, self.squares.ctypes)
        library.reticle_mask_make(maker, ctypes.byref(view), mask.ctypes, 1, None)
        library.reticle_mask_maker_free(maker)
        return 1


def numpy_fold(frames: Array, variance: bool) -> int:
    wide = np.float64 if frames.dtype.kind == "f" else np.int64
    valid = frames >= 0
    frames.sum(0, wide, where=valid)
    frames.max(0, where=valid, initial=0)
    valid.sum(0, np.uint32)
    if variance:
        np.square(frames, dtype=wide).sum(0, where=valid)
    return len(frames)


def report(title: str, jobs: dict[str, Callable[[], int]]) -> None:
    """Print each job's least processor time per frame. The jobs take turns."""
    best = dict.fromkeys(jobs, np.inf)
    for _ in range(ROUNDS):
        for name, job in jobs.items():
            start = time.thread_time()
            n_frames = job()
            best[name] = min(best[name], 1e3 * (time.thread_time() - start) / n_frames)
    print(f"{title:34}", "  ".join(f"{name} {ms:.2f}" for name, ms in best.items()), flush=True)


def exposures(background: float, dtype: str, mark: float) -> Array:
    rng = np.random.default_rng(1)
    frames = rng.poisson(background, (N_DISTINCT, HEIGHT, WIDTH)).astype(dtype)
    frames[:, 512:550] = frames[:, :, 1028:1040] = mark
    return frames


def time_compressed(library: Any, background: float) -> None:
    frames = exposures(background, "uint32", 2**32 - 1)
    chunks = [make_dataset.encode_chunk(frame, "bslz4") for frame in frames]
    plain, limited = Fold(library, frames, None), Fold(library, frames, (0, 975376))
    varying = Fold(library, frames, (0, 975376), variance=True)
    report(
        f"compressed u32, background {background}",
        {
            "no range": lambda: plain.add_chunks(chunks),
            "saturation value": lambda: limited.add_chunks(chunks),
            "variance": lambda: varying.add_chunks(chunks),
        },
    )


def time_decoded(library: Any, dtype: str, mark: float) -> None:
    frames = exposures(3, dtype, mark)
    plain = Fold(library, frames, (0, 1e6))
    varying = Fold(library, frames, (0, 1e6), variance=True)
    report(
        f"decoded {dtype} with marks",
        {
            "ours": plain.add_frames,
            "NumPy": lambda: numpy_fold(frames, variance=False),
            "ours with variance": varying.add_frames,
            "NumPy with variance": lambda: numpy_fold(frames, variance=True),
        },
    )
    # Repeated frames would make a projection look noisier than it is.
    plain, varying = (Fold(library, frames, (0, 1e6), variance) for variance in (False, True))
    plain.add_frames()
    varying.add_frames()
    report("  its mask, ms in all", {"plain": plain.make_mask, "with variance": varying.make_mask})


def run(build: Path) -> None:
    library = load_library(build)
    print("\nms of processor time per frame of 4.5 million pixels, on one thread")
    for background in (0.3, 200):
        time_compressed(library, background)
    time_decoded(library, "int32", -1)
    time_decoded(library, "float32", np.nan)
