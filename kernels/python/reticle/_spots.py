"""Finds the Bragg spots of detector frames, as spotfind does."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array, as_plane, image_of, pointer_to, threads
from ._geometry import Geometry, as_geometry
from ._kernels import ffi, lib
from ._library import CData, Error, FileName, Pool, call, create, doubt, integer, number, prefixed
from ._readings import Masks, Readings, Sentinel, ValidRange, check_unchanged

# The members of ReticlePythonSpot.
SPOT = np.dtype(
    (
        np.record,
        [("x", "f8"), ("y", "f8"), ("size", "i8"), ("intensity", "f8"), ("resolution", "f8")],
    )
)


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
        self._run: tuple[tuple[tuple[int, ...], np.dtype[Any]], ValidRange] | None = None
        self._handles: Pool[tuple[CData, CData]] = Pool()

    def _sentinel_is_overload(self, valid: ValidRange, dtype: np.dtype[Any]) -> bool:
        """An EIGER writes all ones for overloads too. Only a mask that has its gaps tells them."""
        words = self._masks.pixel_mask
        return (
            words is not None
            and dtype.kind != "f"
            and valid.sentinel == (True, np.iinfo(dtype).max)
            and lib.reticle_mask_has_gaps(pointer_to("uint32_t", words), words.size)
        )

    def _prepare(self, frame: Array) -> tuple[CData, CData]:
        """Return a new ReticleSpotFinder and its ReticleGeometry."""
        valid = self._run[1] if self._run else self._readings.range_for(frame.dtype, frame)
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
        self._run = self._run or ((frame.shape, frame.dtype), valid)
        return finder, geometry

    def _add_list(self, spots: Spots, finder: CData, geometry: CData) -> None:
        spots.list = rows = np.empty(lib.reticle_spot_finder_list_length(finder), SPOT)
        lib.reticle_python_list_spots(finder, geometry, pointer_to("ReticlePythonSpot", rows))
        if len(rows) < spots.count:
            spots.truncated = True
            doubt(f"the list was cut to the {len(rows)} most intense spots (max_spots)")

    def find(self, frame: ArrayLike) -> Spots:
        """Find the spots of a frame. Raises Error if its size or type is not the first frame's."""
        plane = as_plane("frame", frame)
        if self._run:
            check_unchanged((plane.shape, plane.dtype), self._run[0])
        finder, geometry = handles = self._handles.take() or self._prepare(plane)
        call(lib.reticle_spot_finder_find, finder, image_of(plane), self._n_threads)
        resolution = lib.reticle_spot_finder_resolution(finder)
        sees_ice = lib.reticle_spot_finder_can_see_ice(finder)
        spots = Spots(
            lib.reticle_spot_finder_count(finder),
            lib.reticle_spot_finder_strong_pixels(finder),
            lib.reticle_spot_finder_is_hit(finder),
            None if math.isnan(resolution) else round(resolution, 3),
            lib.reticle_spot_finder_has_ice(finder) if sees_ice else None,
            lib.reticle_spot_finder_total(finder),
            lib.reticle_spot_finder_overloads(finder),
        )
        if self._max_spots:
            self._add_list(spots, finder, geometry)
        self._handles.put_back(handles)
        return spots


def find_spots(
    frame: ArrayLike, geometry: Geometry | FileName | None = None, **settings: Any
) -> Spots:
    """Find and list the spots of one frame. The settings are those of SpotFinder.

    For many frames, a SpotFinder is faster, because it keeps its memory and its masks.
    """
    return SpotFinder(geometry, **{"list_spots": True} | settings).find(frame)
