"""Times the conversion of camera frames to grey beside OpenCV's, on one thread."""

import ctypes
import time
from collections.abc import Callable
from ctypes import byref, c_double, c_float, c_void_p
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from bench.native import Image
from bench.timing import load_library

WIDTH, HEIGHT = 1920, 1080
PASSES = 40
LUMA = (77 / 256, 150 / 256, 29 / 256)
MIX = (0.5, -0.25, -0.25)


class Mix(ctypes.Structure):
    _fields_ = (("red", c_float), ("green", c_float), ("blue", c_float))


def view_of(pixels: np.ndarray) -> Image:
    height, width = pixels.shape[:2]
    return Image(pixels.ctypes.data, pixels.strides[0], width, height, pixels.itemsize - 1)


def best_pair_ms(*jobs: Callable[[], object]) -> list[float]:
    """Return each job's shortest processor time. The jobs take turns."""
    best = [float("inf")] * len(jobs)
    for _ in range(PASSES):
        for index, job in enumerate(jobs):
            start = time.thread_time()
            job()
            best[index] = min(best[index], (time.thread_time() - start) * 1e3)
    return best


def peer_for(
    code: int | None, weights: tuple[float, ...], frame: np.ndarray
) -> Callable[[], object]:
    """Return OpenCV's way to the same grey. `code` converts the frame first, unless it is None."""
    if weights == LUMA and code is not None:
        return partial(cv2.cvtColor, frame, code, cv2.cvtColor(frame, code))
    colours = frame if code is None else cv2.cvtColor(frame, code)
    matrix = np.array([[*weights, 127.5]], np.float32)
    grey = cv2.transform(colours, matrix)
    if code is None:
        return partial(cv2.transform, colours, matrix, grey)
    return lambda: cv2.transform(cv2.cvtColor(frame, code, colours), matrix, grey)


def run(build: Path) -> None:
    cv2.setNumThreads(1)
    library = load_library(build)
    library.reticle_converter_new.restype = c_void_p
    random = np.random.default_rng(1)
    cases = [
        ("RGB", 3, LUMA, 1, cv2.COLOR_RGB2GRAY),
        ("RGB", 3, MIX, 1, None),
        ("BGRx", 4, LUMA, 1, cv2.COLOR_BGRA2GRAY),
        ("YUY2", 2, LUMA, 1, cv2.COLOR_YUV2GRAY_YUY2),
        ("YUY2", 2, MIX, 1, cv2.COLOR_YUV2RGB_YUY2),
        ("rggb", 1, LUMA, 1, cv2.COLOR_BayerBG2GRAY),
        ("rggb", 1, MIX, 1, cv2.COLOR_BayerBG2RGB),
        ("rggb16le", 1, LUMA, 1, cv2.COLOR_BayerBG2GRAY),
        ("GRAY8", 1, LUMA, 8 / 9, None),
        ("GRAY8", 1, LUMA, 4 / 3, None),
    ]
    print(f"\n{WIDTH}x{HEIGHT} frames to grey, in ms of processor time on one thread")
    print(f"{'format':10}{'channel':9}{'aspect':>7}{'ours':>8}{'OpenCV':>8}")
    for name, n_samples, weights, aspect, code in cases:
        dtype = "u2" if name.endswith("le") else "u1"
        frame = random.integers(0, 256, (HEIGHT, WIDTH, n_samples)).astype(dtype).squeeze()
        grey = np.empty((HEIGHT, round(WIDTH * aspect)), dtype)
        converter = c_void_p(library.reticle_converter_new(name.encode(), WIDTH, HEIGHT, None))
        library.reticle_converter_set_pixel_aspect(converter, c_double(aspect), None)
        arguments = (converter, byref(view_of(frame)), Mix(*weights), byref(view_of(grey)), 1, None)
        if aspect == 1:
            peer = peer_for(code, weights, frame)
        else:
            peer = partial(cv2.resize, frame, grey.shape[::-1], grey, interpolation=cv2.INTER_CUBIC)
        ours, theirs = best_pair_ms(partial(library.reticle_converter_run, *arguments), peer)
        library.reticle_converter_free(converter)
        channel = "luma" if weights == LUMA else "mix"
        print(f"{name:10}{channel:9}{aspect:7.2f}{ours:8.2f}{theirs:8.2f}")
