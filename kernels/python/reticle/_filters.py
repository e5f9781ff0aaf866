"""The two filters: conv3x3 and dnfr."""

import functools
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._arrays import (
    BYTES,
    FORMATS,
    MAX_PIXELS,
    Array,
    address_of,
    as_array,
    as_plane,
    image_of,
    members_of,
    output_for,
    pointer_to,
    threads,
)
from ._kernels import ffi, lib
from ._library import CData, Error, Pool, call, choice, create, integer, number, text_of
from ._readings import Sentinel, sentinel_for

BORDERS = {"zero": False, "replicate": True}
METHODS = {
    "auto": lib.RETICLE_CONV_AUTO,
    "direct": lib.RETICLE_CONV_DIRECT,
    "im2col": lib.RETICLE_CONV_IM2COL,
}
GRIDS = {"grid4": 4, "grid8": 8}
INPUTS = {name: name for name in ("phase", "epi", "orientation")}
FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
STATE, WEIGHTS = ffi.typeof("ReticleDnfrState *"), ffi.typeof("ReticleDnfrWeights *")


def _taps_of(kernel: Any) -> tuple[bytes, bool]:
    """Return the taps as doubles, and whether they are a bank, whose results are stacked."""
    if isinstance(kernel, str):
        preset = ffi.new("double[]", lib.RETICLE_CONV_TAPS)
        if not lib.reticle_conv_preset(kernel.lower().encode(errors="replace"), preset):
            raise Error(f"kernel={kernel!r} is not one of {text_of(lib.RETICLE_CONV_PRESETS)}")
        return bytes(ffi.buffer(preset)), False
    if isinstance(kernel, (list, tuple)) and any(isinstance(each, str) for each in kernel):
        return b"".join(_taps_of(each)[0] for each in kernel), True
    taps = as_array("kernel", kernel)
    if taps.dtype.kind not in "biuf":
        raise TypeError(f"kernel has the type {taps.dtype}, and must hold real numbers")
    is_single = taps.shape in ((3, 3), (9,))
    if not is_single and taps.shape[1:] not in ((3, 3), (9,)):
        raise Error(f"kernel has the shape {taps.shape}, and must have (3, 3) or (n, 3, 3)")
    return taps.astype(np.float64, copy=False).tobytes(), not is_single


@functools.lru_cache(maxsize=64)
def _plan_convolution(
    kernel: str | tuple[bytes, bool],
    divisor: float,
    offset: float,
    border: str,
    method: str,
    sentinel: Sentinel,
    n_threads: int,
    shape: tuple[int, int],
    in_type: np.dtype[Any],
    asked_type: np.dtype[Any] | None,
) -> tuple[CData, tuple[int, ...], np.dtype[Any], CData]:
    """Return a ReticlePythonConv, the result's shape and type, and the taps that it points at.

    The checks would add a tenth to the time of a megapixel, so they are made once.
    """
    taps, is_bank = _taps_of(kernel) if isinstance(kernel, str) else kernel
    out_type = in_type if asked_type is None else asked_type
    if out_type not in (in_type, FLOAT32):
        raise TypeError(f"dtype or out has the type {out_type}, and must have {in_type} or float32")
    kernels = ffi.new("double[]", np.frombuffer(taps).tolist())
    sizes = shape[1], shape[0], FORMATS[in_type], FORMATS[out_type], threads(n_threads)
    plan = ffi.new("ReticlePythonConv *", (lib.RETICLE_CONV_DEFAULTS, *sizes))
    conv = plan.conv
    conv.kernels, conv.n_kernels = kernels, len(kernels) // lib.RETICLE_CONV_TAPS
    conv.divisor, conv.offset = number("divisor", divisor), number("offset", offset)
    conv.border = choice("border", border, BORDERS), sentinel_for(sentinel, in_type)
    conv.method = choice("method", method, METHODS)
    call(
        lib.reticle_conv_choose,
        ffi.addressof(conv),
        *sizes[:3],
        False,
        ffi.new("ReticleConvMethod *"),
    )
    return plan, (conv.n_kernels, *shape) if is_bank else shape, out_type, kernels


def conv3x3(
    frame: ArrayLike,
    kernel: str | ArrayLike | Sequence[str | ArrayLike] = "identity",
    *,
    divisor: float = 1,
    offset: float = 0,
    border: Literal["zero", "replicate"] = "zero",
    method: Literal["auto", "direct", "im2col"] = "auto",
    sentinel: Sentinel = None,
    dtype: DTypeLike = None,
    out: Array | None = None,
    n_threads: int = 0,
) -> Array:
    """Convolve a frame with a 3x3 kernel, which is not flipped.

    `kernel` is 3x3 numbers, or one of identity, blur, box, sharpen, sobel-x, sobel-y, scharr-x,
    scharr-y and laplace. A list of n kernels gives a result of the shape [n, y, x]. Every tap is
    divided by `divisor`, and `offset` is added to every result. `border` says what lies outside the
    frame. A pixel that holds the `sentinel` stays one, and does not reach its neighbours.

    The result has the frame's type, rounded and saturated, or float32 if `dtype` or `out` has that.
    `out` is an array to fill in place of a new one.
    """
    plane = as_plane("frame", frame)
    plan, shape, out_type, _taps = _plan_convolution(
        kernel if type(kernel) is str else _taps_of(kernel),
        divisor,
        offset,
        border,
        method,
        sentinel,
        n_threads,
        plane.shape,
        plane.dtype,
        getattr(out, "dtype", None) if dtype is None else np.dtype(dtype),
    )
    out = output_for(out, shape, out_type, plane)
    pixels = ffi.from_buffer(BYTES, out)
    call(lib.reticle_python_convolve, plan, address_of(plane), plane.strides[0], pixels)
    return out


class Graph:
    """A directed graph for dnfr(), which is prepared once for many calls.

    `edges` has the shape [n, 2], with a source and a target in each row. The nodes are numbered
    from 0. With `symmetric`, each edge also counts in reverse. Any number of threads may share it.
    """

    def __init__(self, edges: ArrayLike, n_nodes: int, *, symmetric: bool = False) -> None:
        pairs = as_array("edges", edges)
        if pairs.size == 0:
            pairs = np.empty((0, 2), np.uint32)
        if pairs.dtype.kind not in "iu":
            raise TypeError(f"edges has the type {pairs.dtype}, and must hold integers")
        if pairs.shape[1:] != (2,):
            raise Error(f"edges has the shape {pairs.shape}, and must have (n, 2)")
        self.n_nodes = integer("n_nodes", n_nodes, 1, MAX_PIXELS)
        for node in (pairs.min(), pairs.max()) if pairs.size else ():
            if not 0 <= node < self.n_nodes:
                raise Error(f"edges has the node {node}, and the nodes are 0 to {n_nodes - 1}")
        self._edges = pairs.astype(np.uint32, order="C")
        self._symmetric = bool(symmetric)
        self._handles: Pool[CData] = Pool()
        self._handles.put_back(self._new())

    def _new(self) -> CData:
        edges = pointer_to("ReticleDnfrEdge", self._edges.reshape(-1))
        return create(
            *(lib.reticle_dnfr_new_graph, lib.reticle_dnfr_free),
            *(self.n_nodes, edges, len(self._edges), self._symmetric),
        )


class _Grid:
    def __init__(self, shape: tuple[int, ...], connectivity: int) -> None:
        self._size = shape[1], shape[0], connectivity
        self._handles: Pool[CData] = Pool()

    def _new(self) -> CData:
        return create(lib.reticle_dnfr_new_grid, lib.reticle_dnfr_free, *self._size)


# The last grid is kept, because its scratch memory is costly to fault in again.
_grid_of = functools.lru_cache(maxsize=1)(_Grid)


def _channels_of(frame: ArrayLike, graph: object) -> tuple[list[Array], tuple[int, ...]]:
    """Return one or three planes, and the shape of the result."""
    array = as_array("frame", frame)
    if array.ndim == 1 and isinstance(graph, Graph):
        return [as_plane("frame", array[None])], array.shape
    if array.ndim == 2 and isinstance(graph, Graph) and array.shape == (3, graph.n_nodes):
        return [as_plane("frame", channel[None]) for channel in array], array.shape[1:]
    if array.ndim == 2:
        return [as_plane("frame", array)], array.shape
    if array.ndim == 3 and len(array) == 3:
        return [as_plane("frame", channel) for channel in array], array.shape[1:]
    raise Error(
        f"frame has the shape {array.shape}, and must have [y, x] or [3, y, x], or with a Graph, "
        "[node] or [3, node]"
    )


def dnfr(
    frame: ArrayLike,
    graph: Literal["grid4", "grid8"] | Graph = "grid4",
    *,
    input: Literal["phase", "epi", "orientation"] = "phase",
    smoothing: float = 2,
    w_phase: float | None = None,
    w_epi: float | None = None,
    w_vf: float | None = None,
    w_topo: float | None = None,
    scale_by_vf: bool = False,
    sentinel: Sentinel = None,
    out: Array | None = None,
    n_threads: int = 0,
) -> Array:
    """Compute how far each node's phase and values differ from the mean of its neighbours.

    The nodes are the frame's pixels in row order, and `graph` gives their neighbours. A frame of
    the shape [3, y, x] holds the phase, the value (epi) and the frequency (vf). For one of [y, x],
    `input` says what it holds: a phase in radians or over an integer type's range, plain values, or
    a grey picture whose orientation, blurred by `smoothing` pixels, is the phase.

    The result is the weighted sum of four terms. If no weight is given, the input's own term has
    the weight 1. It is float64 for such a frame, and otherwise float32. `out` is an array to fill
    in place of a new one.
    """
    planes, shape = _channels_of(frame, graph)
    first, n_threads = planes[0], threads(n_threads)
    holds = choice("input", input, INPUTS) if len(planes) == 1 else "phase"
    nodes: Graph | _Grid
    if not isinstance(graph, Graph):
        nodes = _grid_of(first.shape, choice("graph", graph, GRIDS))
    elif (nodes := graph).n_nodes != first.size:
        raise Error(f"the frame has {first.size} nodes, and the graph has {graph.n_nodes}")
    if w_phase is None and w_epi is None and w_vf is None and w_topo is None:
        weights = [0.0, 1.0, 0.0, 0.0] if holds == "epi" else [1.0, 0.0, 0.0, 0.0]
    else:
        given = {"w_phase": w_phase, "w_epi": w_epi, "w_vf": w_vf, "w_topo": w_topo}
        weights = [number(name, weight or 0) for name, weight in given.items()]
    out = output_for(out, shape, FLOAT64 if first.dtype == FLOAT64 else FLOAT32, *planes)

    state, marks = ffi.new(STATE), sentinel_for(sentinel, first.dtype)
    if holds == "orientation":
        smoothing = number("smoothing", smoothing, 0, lib.RETICLE_DNFR_MAX_SMOOTHING)
        memory = np.empty(lib.reticle_dnfr_orientation_size(*first.shape[::-1]), np.uint8)
        call(
            *(lib.reticle_dnfr_orientation, image_of(first), marks, smoothing),
            *(address_of(memory), ffi.addressof(state, "phase"), n_threads),
        )
    else:
        state.sentinel = marks
        setattr(state, holds, members_of(first))
    if len(planes) == 3:
        state.epi, state.vf = members_of(planes[1]), members_of(planes[2])
    handle = nodes._handles.take() or nodes._new()
    call(
        *(lib.reticle_dnfr_apply, handle, state, ffi.new(WEIGHTS, (*weights, bool(scale_by_vf)))),
        *(image_of(out.reshape(first.shape)), n_threads),
    )
    nodes._handles.put_back(handle)
    return out
