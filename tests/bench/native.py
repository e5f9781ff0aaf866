"""ctypes bindings for libreticle's image view and its filter kernels."""

import ctypes
from collections.abc import Callable
from ctypes import POINTER, Structure, byref, c_bool, c_double, c_int, c_int64, c_size_t, c_void_p
from typing import Any

import numpy as np

FORMATS = ["uint8", "uint16", "uint32", "int8", "int16", "int32", "float32", "float64"]
METHODS = ["auto", "direct", "im2col"]


class Image(Structure):
    _fields_ = (
        ("data", c_void_p),
        ("stride", ctypes.c_ssize_t),
        ("width", c_int),
        ("height", c_int),
        ("format", c_int),
    )


class Sentinel(Structure):
    _fields_ = (("enabled", c_bool), ("value", c_int64))


class Conv(Structure):
    _fields_ = (
        ("kernels", POINTER(c_double)),
        ("n_kernels", c_int),
        ("divisor", c_double),
        ("offset", c_double),
        ("replicate", c_bool),
        ("sentinel", Sentinel),
        ("method", c_int),
        ("memory_budget", c_size_t),
    )


class State(Structure):
    _fields_ = (("phase", Image), ("epi", Image), ("vf", Image), ("sentinel", Sentinel))


class Weights(Structure):
    _fields_ = (
        ("phase", c_double),
        ("epi", c_double),
        ("vf", c_double),
        ("topo", c_double),
        ("scale_by_vf", c_bool),
    )


def image(array: Any) -> Image:
    height, width = array.shape
    return Image(
        array.ctypes.data, array.strides[0], width, height, FORMATS.index(array.dtype.name)
    )


def checked(function: Any, *arguments: Any) -> Callable[[], None]:
    """Return a function that calls the kernel on one thread, and raises if the kernel fails."""
    function.restype = c_bool

    def call() -> None:
        if not function(*arguments, 1, None):
            raise RuntimeError(f"{function.__name__} failed")

    return call


def conv_of(kernels: Any, method: str) -> Conv:
    taps = (c_double * kernels.size)(*kernels.flat)
    return Conv(taps, kernels.size // 9, 1, 0, method=METHODS.index(method), memory_budget=64 << 20)


def convolver(
    library: ctypes.CDLL, kernels: Any, method: str, frame: Any, out: Any
) -> Callable[[], None]:
    return checked(
        library.reticle_conv_apply,
        byref(conv_of(kernels, method)),
        byref(image(frame)),
        byref(image(out)),
    )


def chosen_method(library: ctypes.CDLL, kernels: Any, frame: Any) -> str:
    method, view = c_int(), image(frame)
    library.reticle_conv_choose(
        byref(conv_of(kernels, "auto")),
        c_int64(view.width),
        c_int64(view.height),
        view.format,
        False,
        byref(method),
        None,
    )
    return METHODS[method.value]


def dnfr_caller(
    library: ctypes.CDLL, edges: Any, state: Any, weights: Any, out: Any
) -> Callable[[], None]:
    """Return a function that runs dnfr. If `edges` is None, the graph is the 4-connected grid."""
    library.reticle_dnfr_new_grid.restype = library.reticle_dnfr_new_graph.restype = c_void_p
    if edges is None:
        graph = library.reticle_dnfr_new_grid(out.shape[1], out.shape[0], 4, None)
    else:
        pairs = np.ascontiguousarray(edges, np.uint32)
        graph = library.reticle_dnfr_new_graph(
            c_size_t(out.size), c_void_p(pairs.ctypes.data), c_size_t(len(pairs)), False, None
        )
    arguments = byref(State(*map(image, state))), byref(Weights(*weights)), byref(image(out))
    return checked(library.reticle_dnfr_apply, c_void_p(graph), *arguments)
