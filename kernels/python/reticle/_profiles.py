"""Averages frames and projections over the azimuth, as radialprofile does."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Array, address_of, as_plane, pointer_to, threads
from ._folding import Projection, ProjectionView
from ._geometry import Geometry, as_geometry
from ._kernels import ffi, lib
from ._library import (
    CData,
    Error,
    FileName,
    Pool,
    call,
    choice,
    create,
    doubt,
    integer,
    number_or_nan,
    prefixed,
)
from ._readings import Masks, Readings, Run, Sentinel, check_unchanged

Unit = Literal["q-nm", "q-angstrom", "2theta", "pixels"]
UNITS = {
    "q-nm": lib.RETICLE_RADIAL_Q_NM,
    "q-angstrom": lib.RETICLE_RADIAL_Q_ANGSTROM,
    "2theta": lib.RETICLE_RADIAL_TWO_THETA,
    "pixels": lib.RETICLE_RADIAL_PIXELS,
}


@dataclass(slots=True, eq=False)
class Profile:
    """An azimuthal average in equally wide bins. A bin with no valid pixel is NaN."""

    unit: Unit
    min: float
    """The lower edge of the first bin."""
    max: float
    """The upper edge of the last bin."""
    intensity: NDArray[np.float64] = field(repr=False)
    sigma: NDArray[np.float64] = field(repr=False)
    """The Poisson error of each intensity."""
    uncorrected: bool
    """Whether the solid angle was left out, because the geometry does not know enough for it."""

    @property
    def centres(self) -> NDArray[np.float64]:
        """The centre of each bin, which pyFAI calls `radial`."""
        bins = len(self.intensity)
        return self.min + (np.arange(bins) + 0.5) * ((self.max - self.min) / bins)


class RadialIntegrator:
    """Makes the radial profiles of one run, as pyFAI's integrate1d does with no pixel splitting.

    `geometry` is a Geometry or a PONI file. `min` and `max` are the outer edges of the bins, in
    `unit`; by default, those of the pixels that are not masked. `solid_angle` corrects for each
    pixel's solid angle, which by default is done if the geometry knows enough. `polarization` is 1
    for a beam that is polarised along the rows, 0 for none and -1 along the columns; None does not
    correct. `mask` is not 0 at the pixels to leave out, and `pixel_mask` is an NXmx mask.
    `min_valid`, `max_valid` and `sentinel` are those of fold().

    The first frame fixes the size and the type, and takes as long as dozens of others. Any number
    of threads may share an integrator.
    """

    def __init__(
        self,
        geometry: Geometry | FileName,
        *,
        bins: int = 1000,
        unit: Unit = "q-nm",
        min: float | None = None,
        max: float | None = None,
        solid_angle: bool | None = None,
        polarization: float | None = None,
        mask: ArrayLike | None = None,
        pixel_mask: ArrayLike | None = None,
        min_valid: float | None = None,
        max_valid: float | None = None,
        sentinel: Sentinel = "auto",
        n_threads: int = 0,
    ) -> None:
        self._geometry, self._unit = as_geometry(geometry), unit
        self._bins = (
            choice("unit", unit, UNITS),
            integer("bins", bins, 1, lib.RETICLE_RADIAL_MAX_BINS),
            number_or_nan("min", min),
            number_or_nan("max", max),
        )
        self._masks = Masks(mask, pixel_mask)
        self._readings = Readings(min_valid, max_valid, sentinel)
        self._n_threads = threads(n_threads)
        self._run: Run | None = None
        self._handles: Pool[tuple[CData, CData, float, float, Array, Array]] = Pool()

        known = self._geometry._new()
        needs = {f"unit={unit}": self._bins[0]}
        if solid_angle:
            needs["solid_angle"] = lib.RETICLE_RADIAL_TWO_THETA
        if polarization is not None:
            needs["polarization"] = lib.RETICLE_RADIAL_TWO_THETA
        for setting, needed in needs.items():
            try:
                call(lib.reticle_geometry_check_unit, known, needed)
            except Error as error:
                raise prefixed(error, setting) from None
        has_angles = lib.reticle_geometry_check_unit(known, lib.RETICLE_RADIAL_TWO_THETA, ffi.NULL)
        self._uncorrected = solid_angle is None and not has_angles
        self._corrections = (
            has_angles if solid_angle is None else bool(solid_angle),
            number_or_nan("polarization", polarization),
        )
        self._new()
        if self._uncorrected:
            doubt(
                "the profile is not corrected for solid angle, because the distance or the pixel "
                "size is not known"
            )

    def _new(self) -> CData:
        radial = create(lib.reticle_radial_new, lib.reticle_radial_free)
        call(lib.reticle_radial_set_bins, radial, *self._bins)
        call(lib.reticle_radial_set_corrections, radial, *self._corrections)
        return radial

    def _prepare(self, run: Run) -> tuple[CData, CData, float, float, Array, Array]:
        """Return a new ReticleRadial, the run, the edges of the bins, and views of the results."""
        shape = run.layout[0]
        radial, geometry = self._new(), self._geometry._for_frames(shape)
        mask = pointer_to("uint8_t", self._masks.combine(shape))
        height, width = shape
        call(lib.reticle_radial_prepare, radial, geometry, width, height, mask, self._n_threads)
        intensity, sigma = (
            np.frombuffer(ffi.buffer(pointer, 8 * self._bins[1]))
            for pointer in (lib.reticle_radial_intensity(radial), lib.reticle_radial_sigma(radial))
        )
        self._run = run
        edges = lib.reticle_radial_min(radial), lib.reticle_radial_max(radial)
        return radial, run.for_kernels(), *edges, intensity, sigma

    def integrate(self, frame: ArrayLike | Projection) -> Profile:
        """Return the profile of a frame, or that of a projection's mean.

        Raises Error if the size or the type is not the first frame's.
        """
        view = ProjectionView(frame) if isinstance(frame, Projection) else None
        plane = view.max if view else as_plane("frame", frame)
        layout = plane.shape, plane.dtype
        run = self._run or Run(layout, None if view else plane, self._readings, self._n_threads)
        if layout != run.layout:
            check_unchanged(layout, run.layout)
        radial, fixed, low, high, intensity, sigma = handles = (
            self._handles.take() or self._prepare(run)
        )
        if view:
            valid = run.range.min, run.range.max, run.range.sentinel
            call(
                lib.reticle_radial_integrate_projection, radial, view.pointer, *valid, run.n_threads
            )
        else:
            call(lib.reticle_python_integrate, radial, fixed, address_of(plane), plane.strides[0])
        profile = Profile(self._unit, low, high, intensity.copy(), sigma.copy(), self._uncorrected)
        self._handles.put_back(handles)
        return profile


def radial_profile(
    frame: ArrayLike | Projection, geometry: Geometry | FileName, **settings: Any
) -> Profile:
    """Return the profile of one frame or projection. The settings are those of RadialIntegrator.

    For many frames, a RadialIntegrator is dozens of times faster, because it bins the pixels once.
    """
    return RadialIntegrator(geometry, **settings).integrate(frame)
