"""A camera's calibration: its lens, and the plane that it looks at."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import as_array, pointer_to
from ._calibrator import Calibrator
from ._camera import Format
from ._kernels import ffi, lib
from ._library import (
    CData,
    Error,
    FileName,
    call,
    create,
    doubt,
    integer,
    items,
    number,
    prefixed,
    read_file,
    write_file,
)

MAX_FILE_SIZE = 1 << 26  # in bytes


def as_numbers(name: str, value: ArrayLike) -> NDArray[np.float64]:
    """Return a new, C-contiguous array."""
    array = as_array(name, value)
    if array.dtype.kind not in "iuf":
        raise TypeError(f"{name} has the type {array.dtype}, and must hold real numbers")
    return np.array(array, np.float64, order="C")


def _size_of(size: Sequence[int] | None) -> list[int]:
    if size is None:
        return [0, 0]
    return [integer("size", side, 1) for side in items("size", size, "width", "height")]


def _handle_of(lens: Calibration | None) -> CData:
    if lens is not None and not isinstance(lens, Calibration):
        raise TypeError(f"lens must be a Calibration, not {type(lens).__name__}")
    return lens._handle if lens else None


def _own(function: Any, *arguments: object) -> CData:
    return create(function, lib.reticle_calibration_free, *arguments)


class Calibration:
    """A camera's lens and the plane that it looks at, for Model.find()'s `calibration`.

    `homography` is the 3x3 matrix from undistorted pixels to the world. `camera_matrix` and
    `distortion` are those of OpenCV. `size` is the frames' (width, height); None takes any.

    A calibration never changes. Any number of threads may share it, and it can be pickled.
    """

    rms: float | None = None
    """Of a fit: the RMS distance between the measured and the fitted points, in pixels."""
    views: int = 0
    """Of a fit: the number of views that were used."""
    points: int = 0
    """Of a fit: the number of points or corners that were used."""
    coverage: float | None = None
    """Of a fit for frames of a known size: the share of the frame that the points cover."""
    left_out: Mapping[int, str] = MappingProxyType({})
    """Of a fit: why the view or the point at each of these indices was left out."""
    doubt: str | None = None
    """Of a fit: why the calibration may be wrong, or None."""
    _part_height = 0.0

    def __init__(
        self,
        homography: ArrayLike | None = None,
        camera_matrix: ArrayLike | None = None,
        distortion: ArrayLike | None = None,
        *,
        size: Sequence[int] | None = None,
    ) -> None:
        given = {"homography": homography, "camera_matrix": camera_matrix, "distortion": distortion}
        arrays = [as_numbers(name, [] if it is None else it).ravel() for name, it in given.items()]
        numbers = [(pointer_to("double", array), array.size) for array in arrays]
        self._handle = _own(lib.reticle_calibration_new, *_size_of(size), *numbers)

    @classmethod
    def _of(cls, handle: CData) -> Calibration:
        calibration = cls.__new__(cls)
        calibration._handle = handle
        return calibration

    @classmethod
    def load(cls, path: FileName) -> Calibration:
        """Read a YAML file of `reticle calibrate`, of OpenCV or of ROS."""
        try:
            data = read_file(path, MAX_FILE_SIZE)
            return cls._of(_own(lib.reticle_calibration_read, data, len(data)))
        except Error as error:
            raise prefixed(error, os.fspath(path)) from None

    @classmethod
    def from_points(
        cls,
        pixels: ArrayLike,
        world: ArrayLike,
        *,
        size: Sequence[int] | None = None,
        lens: Calibration | None = None,
    ) -> Calibration:
        """Fit a calibration to four or more points, such as those that a robot has touched.

        `pixels` and `world` have the shape [n, (x, y)]. The fit has as much distortion as the
        points show clearly, or else keeps that of `lens`. Of seven points or more, up to a quarter
        are left out if they disagree with the rest. `doubt` and a DoubtWarning say if it may be
        wrong.
        """
        columns = as_numbers("pixels", pixels), as_numbers("world", world)
        if columns[0].shape[1:] != (2,) or columns[0].shape != columns[1].shape:
            raise Error(
                f"pixels and world have the shapes {columns[0].shape} and {columns[1].shape}, and "
                "must both have (n, 2)"
            )
        calibrator, pairs = Calibrator(_handle_of(lens)), np.hstack(columns)
        numbers = pointer_to("double", pairs.ravel()), len(pairs)
        calibrator.call(lib.reticle_calibrator_fit_points, *numbers, *_size_of(size), b"the points")
        return cls._finish(calibrator, "point")

    @classmethod
    def from_board(
        cls,
        views: Iterable[ArrayLike] = (),
        *,
        board: Sequence[int],
        square: float | None = None,
        plane: ArrayLike | None = None,
        lens: Calibration | None = None,
        format: Format = "RGB",
    ) -> Calibration:
        """Calibrate from pictures of a checkerboard, as `reticle calibrate` does. It needs OpenCV.

        `board` is the number of inner corners along each side: (9, 6) for 10 by 7 squares. `views`
        are about 15 pictures of the tilted board, and give the lens. `plane` shows the board lying
        on the work plane, and defines the world: the origin in its middle, x to the right and y up,
        in the units of `square`, the side of a square. Either also works alone. With `lens` in
        place of views, only the plane is fitted.

        A view that cannot be used is left out with a DoubtWarning. `doubt` and a DoubtWarning say
        if the result may be wrong.
        """
        if plane is not None and square is None:
            raise Error("plane needs square, the side of a square in the world's units")
        calibrator = Calibrator(_handle_of(lens))
        sides = (integer("board", side) for side in items("board", board, "columns", "rows"))
        calibrator.set_board(
            next(sides), next(sides), number("square", 1 if square is None else square)
        )
        if plane is not None:
            calibrator.add_view(None, plane, format)
        has_views = False
        for index, view in enumerate(views):
            if lens:
                raise Error("lens and views both define the lens; give one")
            if view is not plane:
                calibrator.add_view(index, view, format)
                has_views = True
        calibrator.call(lib.reticle_calibrator_fit_views, has_views)
        return cls._finish(calibrator, "view")

    @classmethod
    def _finish(cls, calibrator: Calibrator, item: str) -> Calibration:
        handle = calibrator.handle
        result = cls._of(_own(lib.reticle_calibration_copy, lib.reticle_calibrator_finish(handle)))
        result.rms = lib.reticle_calibrator_rms(handle)
        result.views = lib.reticle_calibrator_n_views(handle)
        result.points = lib.reticle_calibrator_n_points(handle)
        coverage = lib.reticle_calibrator_coverage(handle)
        result.coverage = None if math.isnan(coverage) else coverage
        result.left_out = dict(sorted(calibrator.left_out.items()))
        result.doubt = ". Also, ".join(calibrator.doubts) or None
        for index, reason in result.left_out.items():
            doubt(f"{item} {index} is left out: {reason}")
        if result.doubt:
            doubt(f"the calibration may be wrong: {result.doubt}")
        return result

    def _to_bytes(self) -> bytes:
        text = ffi.gc(call(lib.reticle_calibration_write, self._handle), lib.reticle_free)
        return bytes(ffi.string(text))

    def save(self, path: FileName) -> None:
        """Write a YAML file, which pm2dmatch and OpenCV read too.

        It has no part height, and replaces no other kind of file.
        """
        if Path(path).exists() and not (Path(path).is_file() and Path(path).stat().st_size == 0):
            try:
                self.load(path)
            except Error:
                raise Error(
                    f"{path} exists and is no calibration file; choose another name"
                ) from None
        write_file(path, self._to_bytes())

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_handle": self._to_bytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._handle = _own(lib.reticle_calibration_read, state["_handle"], len(state["_handle"]))
        if self._part_height:
            call(lib.reticle_calibration_set_part_height, self._handle, self._part_height)

    def at_height(self, part_height: float) -> Calibration:
        """Return the calibration of the plane that lies `part_height` world units above this one's.

        That is where the edges of a thick part are. It needs the lens's true focal length.
        """
        raised = self._of(_own(lib.reticle_calibration_copy, self._handle))
        raised._part_height = number("part_height", part_height, -1e9, 1e9)
        call(lib.reticle_calibration_set_part_height, raised._handle, raised._part_height)
        return raised

    @property
    def pixel_size(self) -> float:
        """The side of the frame's central pixel on the plane, in world units."""
        return float(lib.reticle_calibration_pixel_size(self._handle))

    @property
    def homography(self) -> NDArray[np.float64]:
        """The 3x3 matrix from undistorted pixels to the world."""
        world = lib.reticle_calibration_world(self._handle)
        return np.array(list(world.homography)).reshape(3, 3)

    @property
    def camera_matrix(self) -> NDArray[np.float64]:
        """OpenCV's 3x3 matrix of the focal lengths and the principal point."""
        lens = lib.reticle_calibration_world(self._handle)
        return np.array([[lens.fx, lens.skew, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]])

    @property
    def distortion(self) -> NDArray[np.float64]:
        """OpenCV's 14 coefficients: k1, k2, p1, p2, k3 and onwards."""
        return np.array(list(lib.reticle_calibration_world(self._handle).distortion))

    def _move(self, points: ArrayLike, *, to_world: bool) -> NDArray[np.float64]:
        moved = as_numbers("points", points)
        if moved.shape[-1:] != (2,):
            raise Error(f"points has the shape {moved.shape}, and must have (2,) or (..., 2)")
        numbers = pointer_to("double", moved.reshape(-1))
        lib.reticle_python_move_points(self._handle, to_world, numbers, moved.size // 2)
        return moved

    def to_world(self, points: ArrayLike) -> NDArray[np.float64]:
        """Move pixels, of the shape [..., (x, y)], to the world. One that no ray reaches is NaN."""
        return self._move(points, to_world=True)

    def to_pixel(self, points: ArrayLike) -> NDArray[np.float64]:
        """Move world points, of the shape [..., (x, y)], to the frame's pixels."""
        return self._move(points, to_world=False)
