"""Where a flat detector stands relative to the sample and the beam."""

import os

from ._kernels import lib
from ._library import CData, Error, FileName, call, create, items, number, prefixed, read_file

# The limits are those of the elements' properties. They catch a value in the wrong unit.
MAX_DISTANCE, MAX_PIXEL_SIZE = 50, 0.02  # in metres
MIN_WAVELENGTH, MAX_WAVELENGTH = 1e-3, 1e5  # in angstrom
MAX_PONI_SIZE = 1 << 20  # in bytes


def _wavelength(value: float | None) -> float:
    if value is not None and 0 < number("wavelength", value) < MIN_WAVELENGTH:
        raise Error(f"wavelength={value:g}: the unit is angstrom, not metres")
    return number("wavelength", value or 0, 0, MAX_WAVELENGTH)


class Geometry:
    """A detector that is square to the beam. Geometry.load() reads one with any tilt.

    The beam centre is in pixels from the outer corner of the first pixel, as in NXmx. `distance`
    and `pixel_size` are in metres, and the latter is one number or (x, y). `wavelength` is in
    angstrom. A profile in pixels needs only the beam centre.
    """

    def __init__(
        self,
        beam_x: float,
        beam_y: float,
        distance: float | None = None,
        pixel_size: float | tuple[float, float] | None = None,
        wavelength: float | None = None,
    ) -> None:
        sides = pixel_size if hasattr(pixel_size, "__len__") else [pixel_size or 0] * 2
        self._numbers: tuple[float, ...] = (
            number("beam_x", beam_x),
            number("beam_y", beam_y),
            number("distance", distance or 0, 0, MAX_DISTANCE),
            *(
                number("pixel_size", side, 0, MAX_PIXEL_SIZE)
                for side in items("pixel_size", sides, "x", "y")
            ),
        )
        self._poni: bytes | None = None
        self._label = "geometry"
        self._wavelength = _wavelength(wavelength)
        self._new()

    @classmethod
    def load(cls, path: FileName, *, wavelength: float | None = None) -> "Geometry":
        """Read a PONI file of pyFAI's. `wavelength`, in angstrom, replaces the file's."""
        geometry = cls(0, 0, wavelength=wavelength)
        geometry._label = os.fspath(path)
        try:
            geometry._poni = read_file(path, MAX_PONI_SIZE)
            geometry._new()
        except Error as error:
            raise prefixed(error, geometry._label) from None
        return geometry

    def _new(self) -> CData:
        free = lib.reticle_geometry_free
        if self._poni is None:
            return create(lib.reticle_geometry_new, free, *self._numbers, self._wavelength)
        handle = create(lib.reticle_geometry_new_from_poni, free, self._poni, len(self._poni))
        if self._wavelength:
            call(lib.reticle_geometry_set_wavelength, handle, self._wavelength)
        return handle

    def _for_frames(self, shape: tuple[int, ...]) -> CData:
        handle = self._new()
        try:
            call(lib.reticle_geometry_set_frame_size, handle, shape[1], shape[0])
        except Error as error:
            raise prefixed(error, self._label) from None
        return handle


def as_geometry(value: Geometry | FileName) -> Geometry:
    if isinstance(value, (str, os.PathLike)):
        return Geometry.load(value)
    if not isinstance(value, Geometry):
        raise TypeError(f"geometry must be a Geometry or a PONI file, not {type(value).__name__}")
    return value
