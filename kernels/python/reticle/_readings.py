"""Which pixels of a run's frames are readings, and which are a detector's marks or masked."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import (
    FORMATS,
    Array,
    as_mask,
    as_pixel_mask,
    check_same_size,
    image_of,
    pointer_to,
)
from ._kernels import ffi, lib
from ._library import CData, Error, call, integer, number

Sentinel = int | Literal["auto"] | None


def sentinel_for(sentinel: Sentinel, dtype: np.dtype[Any]) -> tuple[bool, int]:
    """Return the members of a ReticleSentinel."""
    if sentinel is None:
        return False, 0
    if isinstance(sentinel, str) and sentinel == "auto":
        chosen = lib.reticle_sentinel_default(FORMATS[dtype])
    else:
        chosen = ffi.new("ReticleSentinel *")
        text = (
            sentinel
            if isinstance(sentinel, str)
            else integer("sentinel", sentinel, -(2**63), 2**63)
        )
        call(lib.reticle_sentinel_parse, str(text).encode(), FORMATS[dtype], chosen)
    return chosen.enabled, chosen.value


@dataclass(frozen=True, slots=True)
class ValidRange:
    min: float
    max: float
    sentinel: tuple[bool, int]


@dataclass(frozen=True)
class Readings:
    """The arguments `min_valid`, `max_valid` and `sentinel`."""

    min_valid: float | None
    max_valid: float | None
    sentinel: Sentinel

    def __post_init__(self) -> None:
        low = -math.inf if self.min_valid is None else number("min_valid", self.min_valid)
        high = math.inf if self.max_valid is None else number("max_valid", self.max_valid)
        if low > high:
            raise Error(f"min_valid={low:g} is above max_valid={high:g}")

    def needs_pixels(self, dtype: np.dtype[Any]) -> bool:
        """Whether the first frame decides if negative values are a PILATUS's marks."""
        return self.min_valid is None and self.sentinel is not None and dtype.kind != "u"

    def range_for(self, dtype: np.dtype[Any], first: Array | None) -> ValidRange:
        sentinel = sentinel_for(self.sentinel, dtype)
        valid: CData = lib.reticle_valid_range_all(sentinel)
        if self.min_valid is not None:
            valid.min = max(valid.min, float(self.min_valid))
        if self.max_valid is not None:
            valid.max = min(valid.max, float(self.max_valid))
        if (
            first is not None
            and self.needs_pixels(dtype)
            and lib.reticle_has_negative_marks(image_of(first), sentinel)
        ):
            valid.min = 0
        return ValidRange(valid.min, valid.max, sentinel)


def check_unchanged(
    frame: tuple[tuple[int, ...], np.dtype[Any]], first: tuple[tuple[int, ...], np.dtype[Any]]
) -> None:
    """Raise unless a frame's shape and type are those of the run's first frame."""
    if frame[0] != first[0]:
        raise Error(f"the frames change size within the run, from {first[0]} to {frame[0]}")
    if frame[1] != first[1]:
        raise Error(f"the frames change type within the run, from {first[1]} to {frame[1]}")


class Run:
    """What a run's first frame fixes: the size, the type and the valid range."""

    def __init__(
        self,
        layout: tuple[tuple[int, ...], np.dtype[Any]],
        first: Array | None,
        readings: Readings,
        n_threads: int,
    ) -> None:
        self.layout, self.range = layout, readings.range_for(layout[1], first)
        self.n_threads = n_threads

    def for_kernels(self) -> CData:
        (height, width), dtype = self.layout
        valid = self.range.min, self.range.max, self.range.sentinel
        frame = ffi.NULL, 0, width, height, FORMATS[dtype]
        return ffi.new("ReticlePythonRun *", (frame, valid, self.n_threads))


class Masks:
    """Copies of the arguments `mask` and `pixel_mask`."""

    def __init__(self, mask: ArrayLike | None, pixel_mask: ArrayLike | None) -> None:
        self.mask = None if mask is None else as_mask("mask", mask)
        self.pixel_mask = None if pixel_mask is None else as_pixel_mask(pixel_mask)

    def check_size(self, shape: tuple[int, ...]) -> None:
        check_same_size("mask", self.mask, shape)
        check_same_size("pixel_mask", self.pixel_mask, shape)

    def combine(self, shape: tuple[int, ...]) -> NDArray[np.bool_] | None:
        """Return the pixels that either mask leaves out, or None if there are none."""
        self.check_size(shape)
        if self.pixel_mask is None:
            return self.mask
        combined = np.empty(shape, bool)
        lib.reticle_mask_combine(
            pointer_to("uint32_t", self.pixel_mask),
            pointer_to("uint8_t", self.mask),
            pointer_to("uint8_t", combined),
            combined.size,
        )
        return combined
