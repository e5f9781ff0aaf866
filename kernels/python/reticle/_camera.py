"""Takes a camera's arrays, grey, colour or Bayer, to the planes that the matcher works on."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import (
    CAMERA_FORMATS,
    Array,
    as_array,
    as_plane,
    check_size,
    check_type,
    image_of,
    members_of,
)
from ._kernels import ffi, lib
from ._library import CData, Error, call, create

Format = Literal["RGB", "BGR", "rggb", "bggr", "grbg", "gbrg"]
BAYER_PATTERNS = ("rggb", "bggr", "grbg", "gbrg")
# The weights of red, green and blue.
Mix = tuple[float, float, float]


def mix_of_channel(channel: int) -> Mix:
    mix = lib.reticle_mix_of_channel(channel)
    return mix.red, mix.green, mix.blue


LUMA = mix_of_channel(lib.RETICLE_CHANNEL_LUMA)


@dataclass(slots=True)
class CameraFrame:
    layout: tuple[bytes, int, int]
    """The arguments of reticle_converter_new(): the pixel format's name, the width, the height."""
    planes: list[Array]
    """In the order of memory. A packed format has one, of the shape [y, x, channel]."""


def _check(name: str, array: Array, format: Format) -> None:
    if format not in ("RGB", "BGR", *BAYER_PATTERNS):
        raise Error(f"format={format!r} is not one of RGB, BGR, {', '.join(BAYER_PATTERNS)}")
    if format in BAYER_PATTERNS and array.ndim != 2:
        raise Error(f"{name} has the shape {array.shape}, and a Bayer mosaic has [y, x]")
    if array.ndim != 2 and (array.ndim != 3 or array.shape[2] not in (1, 3, 4)):
        raise Error(
            f"{name} has the shape {array.shape}, and must have [y, x], or [y, x, channel] with 1, "
            "3 or 4 channels"
        )


def _colours(name: str, array: Array, format: Format) -> list[Array]:
    """Return the red, green and blue planes."""
    order = (2, 1, 0) if format == "BGR" else (0, 1, 2)
    return [as_plane(name, array[..., channel], CAMERA_FORMATS) for channel in order]


def as_camera_frame(name: str, value: ArrayLike, format: Format) -> CameraFrame:
    """Describe the array as one of the converter's formats, with no copy if there is one."""
    array = as_array(name, value)
    if array.ndim != 2 or format != "RGB":
        _check(name, array, format)
    height, width = array.shape[:2]
    if array.ndim == 2 or array.shape[2] == 1:
        plane = as_plane(name, array if array.ndim == 2 else array[..., 0], CAMERA_FORMATS)
        is_deep = plane.itemsize == 2
        if format in BAYER_PATTERNS:
            return CameraFrame((format.encode() + b"16le" * is_deep, width, height), [plane])
        return CameraFrame((b"GRAY16_LE" if is_deep else b"GRAY8", width, height), [plane])

    dtype = check_type(name, array.dtype, CAMERA_FORMATS)
    check_size(name, height, width)
    if dtype.itemsize == 1 and array.strides[1:] == (3, -1):
        # This is frame[..., ::-1], the usual way to turn OpenCV's order round.
        array, format = array[..., ::-1], "RGB" if format == "BGR" else "BGR"
    n_channels = array.shape[2]
    is_packed = array.strides[1:] == (n_channels * dtype.itemsize, dtype.itemsize)
    if is_packed and dtype.itemsize == 1:
        return CameraFrame((format.encode() + b"x" * (n_channels - 3), width, height), [array])
    if is_packed and (n_channels, format) == (4, "RGB") and array.dtype is dtype:
        return CameraFrame((b"RGBA64_LE", width, height), [array])
    red, green, blue = _colours(name, array, format)
    planar = b"GBR_16LE" if dtype.itemsize == 2 else b"GBR"
    return CameraFrame((planar, width, height), [green, blue, red])


class Converter:
    """Makes the grey frames of one layout. Only one thread at a time may use it."""

    def __init__(self, layout: tuple[bytes, int, int]) -> None:
        self.handle: CData = create(lib.reticle_converter_new, lib.reticle_converter_free, *layout)
        self.has_colour: bool = lib.reticle_converter_has_colour(self.handle)

    def new_grey(self, frame: CameraFrame) -> Array:
        return np.empty(frame.planes[0].shape[:2], frame.planes[0].dtype)

    def convert(self, frame: CameraFrame, mix: Mix, grey: Array, n_threads: int) -> Array:
        planes = ffi.new("ReticleImage[3]", [members_of(plane) for plane in frame.planes])
        call(lib.reticle_converter_run, self.handle, planes, mix, image_of(grey), n_threads)
        return grey


def as_picture(name: str, value: ArrayLike, format: Format) -> tuple[list[Array], Array | None]:
    """Return a picture's one or three planes, and its 8-bit alpha channel if it has one."""
    array = as_array(name, value)
    _check(name, array, format)
    if array.ndim == 3 and array.shape[2] > 1:
        planes, alpha = _colours(name, array, format), None
        if array.shape[2] == 4:
            alpha = (array[..., 3] >> 8 * (array.itemsize - 1)).astype(np.uint8, order="C")
        return planes, alpha
    frame = as_camera_frame(name, array, format)
    if format not in BAYER_PATTERNS:
        return frame.planes, None
    converter = Converter(frame.layout)
    channels = lib.RETICLE_CHANNEL_RED, lib.RETICLE_CHANNEL_GREEN, lib.RETICLE_CHANNEL_BLUE
    mixes = map(mix_of_channel, channels)
    return [converter.convert(frame, mix, converter.new_grey(frame), 0) for mix in mixes], None
