"""Finds the Bragg spots of detector frames, as spotfind does."""

import math
import struct
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array, address_of, as_plane, pointer_to, threads
from ._geometry import Geometry, as_geometry
from ._kernels import ffi, lib
from ._library import CData, Error, FileName, Pool, call, create, doubt, integer, number, prefixed
from ._readings import Masks, Readings, Run, Sentinel, ValidRange, check_unchanged

# The members of ReticlePythonSpots, and those of ReticlePythonSpot.
SUMMARY = struct.Struct("5qd3?")
SPOT = np.dtype(
    (
        np.record,
        [("x", "f8"), ("y", "f8"), ("size", "i8"), ("intensity", "f8"), ("resolution", "f8")],
    )
)
SPOTS = ffi.typeof("ReticlePythonSpot[]")


@dataclass(slots=True, eq=False)
class Spots:
    """The spots of one frame."""

    count: int
    strong_pixels: int
    """All strong pixels, including those of groups that are too small to be spots."""
    hit: bool
    """Whether there are at least `min_spots` spots."""
    resolution: float | None
    """In angstrom, within which 95% of the spots lie. It needs a geometry and five spots."""
    ice: bool | None
    """Whether there are ice rings, or None if the geometry does not show enough of them."""
    total: int
    """The sum of the valid pixels."""
    overloads: int
    truncated: bool = False
    """Whether `list` holds only the `max_spots` most intense spots."""
    list: Array | None = field(default=None, repr=False)
    """With `list_spots`, a structured array of `x`, `y`, `size`, `intensity` and `resolution`.

    The centre of the first pixel is at (0, 0). The resolution is NaN without a geometry.
    """


class SpotFinder:
    """Finds the Bragg spots in the frames of one run, by the dispersion threshold of XDS and DIALS.

    A pixel is strong if its window of `kernel_radius` varies `sigma_background` standard deviations
    more than counting noise does, and the pixel lies `sigma_strong` above the window's mean. `gain`
    is in counts per photon. A spot has `min_spot_size` strong pixels or more, and a hit `min_spots`
    spots. `list_spots` adds the list of at most `max_spots` spots.

    `geometry` is a Geometry or a PONI file. It gives the resolution and the ice rings, and lets
    `d_min` and `d_max`, in angstrom, leave pixels out. So do `mask`, where it is not 0, and the
    NXmx `pixel_mask`. `min_valid`, `max_valid` and `sentinel` are those of fold().

    The first frame fixes the size and the type. Any number of threads may share a finder.
    """

    def __init__(
        self,
        geometry: Geometry | FileName | None = None,
        *,
        sigma_background: float = lib.RETICLE_SPOTS_DEFAULT_SIGMA_BACKGROUND,
        sigma_strong: float = lib.RETICLE_SPOTS_DEFAULT_SIGMA_STRONG,
        kernel_radius: int = lib.RETICLE_SPOTS_DEFAULT_RADIUS,
        gain: float = 1,
        min_spot_size: int = lib.RETICLE_SPOTS_DEFAULT_MIN_SPOT_SIZE,
        min_spots: int = lib.RETICLE_SPOTS_DEFAULT_MIN_SPOTS,
        list_spots: bool = False,
        max_spots: int = lib.RETICLE_SPOTS_DEFAULT_MAX_SPOTS,
        d_min: float = 0,
        d_max: float = 0,
        mask: ArrayLike | None = None,
        pixel_mask: ArrayLike | None = None,
        min_valid: float | None = None,
        max_valid: float | None = None,
        sentinel: Sentinel = "auto",
        n_threads: int = 0,
    ) -> None:
        self._geometry = None if geometry is None else as_geometry(geometry)
        self._threshold = (
            integer("kernel_radius", kernel_radius, 1, lib.RETICLE_SPOTS_MAX_RADIUS),
            number("sigma_background", sigma_background, 0, lib.RETICLE_SPOTS_MAX_SIGMA),
            number("sigma_strong", sigma_strong, 0, lib.RETICLE_SPOTS_MAX_SIGMA),
            number("gain", gain, lib.RETICLE_SPOTS_MIN_GAIN, lib.RETICLE_SPOTS_MAX_GAIN),
        )
        self._min_spot_size = integer("min_spot_size", min_spot_size, 1)
        self._min_spots = integer("min_spots", min_spots)
        self._max_spots = integer("max_spots", max_spots, 1) * bool(list_spots)
        self._d_range = number("d_min", d_min, 0), number("d_max", d_max, 0)
        if 0 < d_max <= d_min:
            raise Error(f"the resolution range is empty: d_min={d_min} is not below d_max={d_max}")
        if (d_min or d_max) and self._geometry is None:
            raise Error("d_min and d_max need a geometry")
        self._masks = Masks(mask, pixel_mask)
        self._readings = Readings(min_valid, max_valid, sentinel)
        self._n_threads = threads(n_threads)
        self._run: Run | None = None
        self._handles: Pool[tuple[CData, ...]] = Pool()

    def _sentinel_is_overload(self, valid: ValidRange, dtype: np.dtype[Any]) -> bool:
        """An EIGER writes all ones for overloads too. Only a mask that has its gaps tells them."""
        words = self._masks.pixel_mask
        return (
            words is not None
            and dtype.kind != "f"
            and valid.sentinel == (True, np.iinfo(dtype).max)
            and lib.reticle_mask_has_gaps(pointer_to("uint32_t", words), words.size)
        )

    def _prepare(self, frame: Array) -> tuple[CData, ...]:
        """Return a new finder, its geometry, the run, and a summary with a view of its bytes."""
        run = self._run or Run((frame.shape, frame.dtype), frame, self._readings, self._n_threads)
        valid = run.range
        mask = pointer_to("uint8_t", self._masks.combine(frame.shape))
        finder = create(lib.reticle_spot_finder_new, lib.reticle_spot_finder_free)
        call(lib.reticle_spot_finder_set_threshold, finder, *self._threshold)
        lib.reticle_spot_finder_set_min_spot_size(finder, self._min_spot_size)
        lib.reticle_spot_finder_set_min_spots(finder, self._min_spots)
        lib.reticle_spot_finder_set_max_spots(finder, self._max_spots)
        overloads = self._sentinel_is_overload(valid, frame.dtype)
        lib.reticle_spot_finder_set_valid_range(
            finder, valid.min, valid.max, valid.sentinel, overloads
        )
        call(lib.reticle_spot_finder_set_mask, finder, mask, frame.shape[1], frame.shape[0])
        geometry = ffi.NULL
        if self._geometry:
            geometry = self._geometry._for_frames(frame.shape)
            try:
                call(lib.reticle_spot_finder_set_geometry, finder, geometry, *self._d_range)
            except Error as error:
                raise prefixed(error, "the geometry gives no resolution") from None
        self._run, summary = run, ffi.new("ReticlePythonSpots *")
        return finder, geometry, run.for_kernels(), summary, ffi.buffer(summary)

    def find(self, frame: ArrayLike) -> Spots:
        """Find the spots of a frame. Raises Error if its size or type is not the first frame's."""
        plane = as_plane("frame", frame)
        if self._run and (plane.shape, plane.dtype) != self._run.layout:
            check_unchanged((plane.shape, plane.dtype), self._run.layout)
        finder, geometry, run, summary, view = handles = self._handles.take() or self._prepare(
            plane
        )
        call(
            lib.reticle_python_find_spots, finder, run, address_of(plane), plane.strides[0], summary
        )
        count, strong, total, overloads, length, d, hit, sees_ice, ice = SUMMARY.unpack_from(view)
        spots = Spots(
            count,
            strong,
            hit,
            None if math.isnan(d) else d,
            ice if sees_ice else None,
            total,
            overloads,
        )
        if self._max_spots:
            spots.list, spots.truncated = np.empty(length, SPOT), length < count
            lib.reticle_python_list_spots(finder, geometry, ffi.from_buffer(SPOTS, spots.list))
        self._handles.put_back(handles)
        if spots.truncated:
            doubt(f"the list was cut to the {length} most intense spots (max_spots)")
        return spots


def find_spots(
    frame: ArrayLike, geometry: Geometry | FileName | None = None, **settings: Any
) -> Spots:
    """Find and list the spots of one frame. The settings are those of SpotFinder.

    For many frames, a SpotFinder is faster, because it keeps its memory and its masks.
    """
    return SpotFinder(geometry, **{"list_spots": True} | settings).find(frame)
