"""Drives a ReticleCalibrator, and gives it the two steps that need OpenCV.

Those steps are the same calls as in gst/tools/calibrate/reticle_opencv.cpp.
"""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array, image_of
from ._camera import LUMA, Converter, Format, as_camera_frame
from ._kernels import ffi, lib
from ._library import CData, Error, call, create, text_of

NO_POINT = 2**64 - 1


def _opencv() -> Any:
    try:
        return importlib.import_module("cv2")
    except ImportError as error:
        raise ImportError("finding a board needs OpenCV; install opencv-python-headless") from error


def _find_board(grey: Array, longer_side: int, grid: tuple[int, int]) -> Array:
    """Return the corners that OpenCV finds, as [row, column, (x, y)]."""
    cv2 = _opencv()
    scale = min(1.0, longer_side / max(grey.shape))
    small = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    small = cv2.normalize(small, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    # The first detector finds only a whole board of this size. The second finds any part of any
    # board, but may settle for a smaller pattern in the background.
    flags = cv2.CALIB_CB_ADAPTIVE_THRESH | cv2.CALIB_CB_FAST_CHECK
    found, corners = cv2.findChessboardCorners(small, grid, flags=flags)
    shape = grid[::-1]
    if not found:
        found, corners, meta = cv2.findChessboardCornersSBWithMeta(
            small, (3, 3), cv2.CALIB_CB_LARGER
        )
        if not found or max(meta.shape) > lib.RETICLE_BOARD_MAX_SIDE:
            return np.empty((0, 0, 2))
        shape = meta.shape
    return np.reshape((corners.astype(float) + 0.5) / scale - 0.5, (*shape, 2))


def _fit_camera(numbers: Array, size: tuple[int, int], n_terms: int, is_square: bool) -> Array:
    """Return the answer of a ReticleCameraFitter."""
    cv2, pixels, places = _opencv(), [], []
    while len(numbers):
        end = 1 + 4 * int(numbers[0])
        pairs, numbers = numbers[1:end].reshape(-1, 4).astype(np.float32), numbers[end:]
        pixels.append(pairs[:, :2].copy())
        places.append(np.pad(pairs[:, 2:], ((0, 0), (0, 1))))
    flags = (
        cv2.CALIB_USE_LU
        | cv2.CALIB_FIX_K3 * (n_terms < 5)
        | cv2.CALIB_RATIONAL_MODEL * (n_terms > 5)
        | cv2.CALIB_FIX_ASPECT_RATIO * is_square
    )
    until = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-9
    _, camera, distortion, rotations, shifts, deviations, *_ = cv2.calibrateCameraExtended(
        places, pixels, size, np.eye(3), None, flags=flags, criteria=until
    )
    poses = [
        np.column_stack([cv2.Rodrigues(rotation)[0][:, :2], shift])
        for rotation, shift in zip(rotations, shifts, strict=True)
    ]
    terms = np.pad(distortion.ravel(), (0, 8))[:8]
    return np.concatenate([camera, terms, deviations.ravel()[1:2], *poses], axis=None)


def _in_python_words(message: str) -> str:
    """The calibrator's messages name the command's options, which are keywords here."""
    return message.replace("--", "")


class Calibrator:
    """One calibration in the making. `left_out` has the index of each such view or point."""

    def __init__(self, lens: CData) -> None:
        self.doubts: list[str] = []
        self.left_out: dict[int, str] = {}
        self._names: dict[str, int] = {}
        self._grey: Array
        self._interruption: BaseException | None = None
        # The callbacks must live as long as the handle.
        self._callbacks = (
            ffi.callback("ReticleCalibratorWarning", self._warn),
            ffi.callback("ReticleBoardFinder", functools.partial(self._guard, self._find)),
            ffi.callback("ReticleCameraFitter", functools.partial(self._guard, self._fit)),
        )
        self.handle = create(
            lib.reticle_calibrator_new, lib.reticle_calibrator_free, self._callbacks[0], ffi.NULL
        )
        if lens:
            self.call(lib.reticle_calibrator_set_lens, lens)

    def _warn(self, _: CData, name: CData, point: int, reason: CData) -> None:
        text = _in_python_words(text_of(reason))
        if name:
            self.left_out[self._names[text_of(name)] if point == NO_POINT else point] = text
        else:
            self.doubts.append(text)

    def _guard(self, step: Callable[..., None], _: CData, *arguments: Any) -> bool:
        """No exception can pass through C. OpenCV's fail the step, and others end the job."""
        *arguments_of_step, error = arguments
        error.code, error.message = lib.RETICLE_ERROR_INVALID, b"OpenCV failed"
        try:
            if not self._interruption:
                step(*arguments_of_step)
        except _opencv().error as failure:
            error.message = f"OpenCV failed: {failure}".encode()[:1000]
            return False
        except BaseException as interruption:
            self._interruption = interruption
        return not self._interruption

    def _find(self, _: CData, longer_side: int, grid: CData, corners: CData) -> None:
        found = _find_board(self._grey, longer_side, (grid[0], grid[1]))
        grid[1], grid[0] = found.shape[:2]
        ffi.memmove(corners, found.tobytes(), found.nbytes)

    def _fit(
        self, views: CData, width: int, height: int, n_terms: int, is_square: bool, *answer: Any
    ) -> None:
        numbers = np.array(ffi.unpack(views.values, views.n))
        pointer, length = answer
        pointer[0:length] = _fit_camera(numbers, (width, height), n_terms, is_square).tolist()

    def call(self, function: Callable[..., Any], *arguments: object) -> None:
        try:
            call(function, self.handle, *arguments)
        except Error as error:
            raise self._interruption or Error(_in_python_words(str(error))) from None
        if self._interruption:
            raise self._interruption

    def set_board(self, columns: int, rows: int, square: float) -> None:
        _opencv()
        self.call(lib.reticle_calibrator_set_board, columns, rows, square, *self._callbacks[1:])

    def add_view(self, index: int | None, picture: ArrayLike, format: Format) -> None:
        """Add the view of that index, or with None the plane's, which may not be left out."""
        name = "plane" if index is None else f"view {index}"
        frame = as_camera_frame(name, picture, format)
        converter = Converter(frame.layout)
        self._grey = converter.convert(frame, LUMA, converter.new_grey(frame), 0)
        if index is not None:
            self._names[name] = index
        try:
            self.call(
                lib.reticle_calibrator_add_view, image_of(self._grey), name.encode(), index is None
            )
        except Error as error:
            if index is None or index >= lib.RETICLE_CALIBRATOR_MAX_VIEWS:
                raise Error(f"{name}: {error}") from None
            self.left_out[index] = str(error)
