"""Bitshuffle + LZ4, the compression of HDF5 filter 32008 and of DECTRIS streams."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._arrays import BYTES, Array, as_array, output_for, threads
from ._kernels import ffi, lib
from ._library import CData, Error, Pool, call, create, integer

Bytes = bytes | bytearray | memoryview | Array

# A chunk's header counts its bytes in 64 bits.
MAX_BYTES = 2**63
_codecs: Pool[CData] = Pool()


def with_codec(function: Any, *arguments: object) -> Any:
    """Call a kernel whose first argument is a ReticleBslz4."""
    codec = _codecs.take() or create(lib.reticle_bslz4_new, lib.reticle_bslz4_free)
    result = call(function, codec, *arguments)
    _codecs.put_back(codec)
    return result


def _check_numbers(name: str, dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "biufc":
        raise TypeError(f"{name} has the type {dtype}, and must hold numbers")


def bslz4_decode(
    chunk: Bytes,
    shape: int | Sequence[int],
    dtype: DTypeLike,
    *,
    out: Array | None = None,
    n_threads: int = 0,
) -> Array:
    """Decode one bitshuffle + LZ4 chunk, with its 12-byte header, into an array.

    `chunk` is what h5py's read_direct_chunk() gives, or an image of a DECTRIS stream. `out` is an
    array to fill in place of a new one. Raises DamagedError if the chunk is corrupt, or holds
    another number of bytes.
    """
    dtype = np.dtype(dtype)
    _check_numbers("dtype", dtype)
    sides = shape if isinstance(shape, (tuple, list, np.ndarray)) else (shape,)
    shape = tuple([integer("shape", side, 0, MAX_BYTES) for side in sides])
    n_elements = math.prod(shape)
    if n_elements * dtype.itemsize >= MAX_BYTES:
        raise Error(f"shape={shape} is larger than any array")
    data = ffi.from_buffer(BYTES, chunk)
    if out is None:
        # A wrong shape must fail before it is allocated.
        call(lib.reticle_bslz4_check, data, len(data), n_elements, dtype.itemsize)
    inputs = () if type(chunk) is bytes else (np.frombuffer(chunk, np.uint8),)
    out = output_for(out, shape, dtype, *inputs)
    elements = ffi.from_buffer(BYTES, out)
    with_codec(
        lib.reticle_bslz4_decode,
        *(data, len(data), elements, n_elements, dtype.itemsize, threads(n_threads)),
    )
    return out


def bslz4_encode(array: ArrayLike, *, block_size: int = 0, n_threads: int = 0) -> bytes:
    """Encode an array as one bitshuffle + LZ4 chunk, for h5py's write_direct_chunk().

    `block_size` is in elements, and is a multiple of 8. 0 gives blocks of about 8 KiB.
    """
    elements = np.ascontiguousarray(as_array("array", array))
    _check_numbers("array", elements.dtype)
    sizes = elements.size, elements.itemsize, integer("block_size", block_size)
    chunk = np.empty(lib.reticle_bslz4_bound(*sizes), np.uint8)
    size = with_codec(
        lib.reticle_bslz4_encode,
        *(ffi.from_buffer(elements), *sizes, ffi.from_buffer(chunk), threads(n_threads)),
    )
    return chunk[:size].tobytes()
