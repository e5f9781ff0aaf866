"""Checks NumPy arrays, and views them as the kernels' images."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._kernels import ffi, lib
from ._library import CData, Error, call, integer

Array = NDArray[Any]

IMAGE = ffi.typeof("ReticleImage *")
BYTES = ffi.typeof("uint8_t[]")
MAX_PIXELS = lib.RETICLE_MAX_PIXELS
FORMATS: dict[np.dtype[Any], int] = {
    np.dtype(np.uint8): lib.RETICLE_FORMAT_U8,
    np.dtype(np.uint16): lib.RETICLE_FORMAT_U16,
    np.dtype(np.uint32): lib.RETICLE_FORMAT_U32,
    np.dtype(np.int8): lib.RETICLE_FORMAT_S8,
    np.dtype(np.int16): lib.RETICLE_FORMAT_S16,
    np.dtype(np.int32): lib.RETICLE_FORMAT_S32,
    np.dtype(np.float32): lib.RETICLE_FORMAT_F32,
    np.dtype(np.float64): lib.RETICLE_FORMAT_F64,
}
CAMERA_FORMATS = {dtype: FORMATS[dtype] for dtype in map(np.dtype, ("uint8", "uint16"))}


def as_array(name: str, value: ArrayLike) -> Array:
    if type(value) is np.ndarray:
        return value
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"{name} is a masked array, whose mask would be ignored; use its filled()")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise Error(f"{name} is not an array: {error}") from None
    if array.dtype.kind in "OSU":
        raise TypeError(f"{name} must be an array of numbers, not {type(value).__name__}")
    return array


def check_type(
    name: str, dtype: np.dtype[Any], formats: dict[np.dtype[Any], int] = FORMATS
) -> np.dtype[Any]:
    """Return the type in this machine's byte order, or raise if it is no pixel format."""
    if dtype in formats:
        return dtype
    if dtype.kind in "iuf" and dtype.newbyteorder("=") in formats:
        return dtype.newbyteorder("=")
    names = ", ".join(map(str, formats))
    raise TypeError(f"{name} has the type {dtype}, and must have one of {names}; use astype()")


def check_size(name: str, height: int, width: int) -> None:
    if not 0 < height * width <= MAX_PIXELS:
        try:
            call(lib.reticle_image_check_size, width, height)
        except Error as error:
            raise Error(f"{name}: {error}") from None


def is_viewable(array: Array) -> bool:
    """Whether the rows' pixels are adjacent, aligned and in this machine's byte order."""
    return array.strides[-1] == array.itemsize and array.flags.aligned and array.dtype.isnative


def as_plane(name: str, value: Any, formats: dict[np.dtype[Any], int] = FORMATS) -> Array:
    """Return an array of two dimensions for image_of(). It is a copy unless it is_viewable()."""
    array = value if type(value) is np.ndarray else as_array(name, value)
    if array.ndim != 2:
        raise Error(f"{name} has the shape {array.shape}, and must have 2 dimensions: [y, x]")
    if array.dtype in formats and 0 < array.size <= MAX_PIXELS and is_viewable(array):
        return array
    dtype = check_type(name, array.dtype, formats)
    check_size(name, *array.shape)
    return np.array(array, dtype, order="C")


def address_of(array: Array) -> CData:
    """Point at an array's first item. The caller keeps the array alive."""
    if array.flags.c_contiguous:
        return ffi.from_buffer(BYTES, array)
    return ffi.cast("uint8_t *", array.ctypes.data)


def members_of(plane: Array) -> tuple[Any, ...]:
    """Return the members of a ReticleImage. The caller keeps the plane alive."""
    shape = plane.shape
    return address_of(plane), plane.strides[0], shape[1], shape[0], FORMATS[plane.dtype]


def image_of(plane: Array) -> CData:
    """Return a ReticleImage pointer. The caller keeps the plane alive."""
    return ffi.new(IMAGE, members_of(plane))


def pointer_to(kind: str, array: Array | None) -> CData:
    """Point at a C-contiguous array, and keep it alive. None gives NULL."""
    return ffi.NULL if array is None else ffi.from_buffer(f"{kind}[]", array)


def output_for(out: Array | None, shape: tuple[int, ...], dtype: DTypeLike, *inputs: Any) -> Array:
    """Return a new array, or `out` if a kernel can write the result there."""
    if out is None:
        return np.empty(shape, dtype)
    if not isinstance(out, np.ndarray) or out.dtype != dtype:
        raise TypeError(f"out must be an array of {np.dtype(dtype)}")
    if out.shape != shape:
        raise Error(f"out has the shape {out.shape}, and the result has {shape}")
    if not out.flags.carray:
        raise Error("out must be writable, aligned and C-contiguous")
    for each in inputs:
        if np.may_share_memory(out, each):
            raise Error("out overlaps the input")
    return out


def as_mask(name: str, value: ArrayLike) -> NDArray[np.bool_]:
    """Return a new array that is true where `value` is not 0."""
    array = as_array(name, value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} has the type {array.dtype}, and must hold booleans or numbers")
    if array.ndim != 2:
        raise Error(f"{name} has the shape {array.shape}, and must have 2 dimensions: [y, x]")
    return np.array(array, bool, order="C")


def as_pixel_mask(value: ArrayLike) -> NDArray[np.uint32]:
    """Return a new array with the low 32 bits of an NXmx mask's integers."""
    array = as_array("pixel_mask", value)
    if array.dtype.kind not in "biu":
        raise TypeError(f"pixel_mask has the type {array.dtype}, and must hold integers")
    if array.ndim != 2:
        raise Error(f"pixel_mask has the shape {array.shape}, and must have 2 dimensions: [y, x]")
    return array.astype(np.uint32, order="C")


def check_same_size(name: str, mask: Array | None, shape: tuple[int, ...]) -> None:
    if mask is not None and mask.shape != shape:
        raise Error(f"{name} has the shape {mask.shape}, but the frames have {shape}")


def threads(n_threads: int) -> int:
    return integer("n_threads", n_threads)
