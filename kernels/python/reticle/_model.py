"""Models of parts: training them, their files, and searching for one or for several."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import CAMERA_FORMATS, as_array, as_plane, image_of, members_of
from ._calibration import Calibration
from ._camera import Format, as_picture, mix_of_channel
from ._drawings import read_drawing, replace_drawing, set_drawing
from ._kernels import ffi, lib
from ._library import (
    CData,
    Error,
    FileName,
    call,
    choice,
    integer,
    number,
    point,
    prefixed,
    read_file,
    rectangle,
    write_file,
)
from ._matcher import Finder
from ._matches import Explanation, Match, Matches
from ._search import CHANNELS, SETTINGS, ModelSettings, SearchSettings, store_settings
from ._trained import Trained, channel_mix, new_trainer


def _add_picture(trainer: CData, name: str, picture: ArrayLike, format: Format) -> tuple[int, ...]:
    """Add a picture, and return its height and width."""
    if isinstance(picture, (str, os.PathLike)):
        raise TypeError(
            f"{name} must be an array. Read a picture's file with Pillow or OpenCV, and a model "
            "file or a drawing with Model.load()"
        )
    planes, alpha = as_picture(name, picture, format)
    call(
        *(lib.reticle_pm2d_trainer_add_picture, trainer),
        *([members_of(plane) for plane in planes], len(planes)),
        *(ffi.NULL if alpha is None else image_of(alpha), name.encode()),
    )
    return planes[0].shape


def _crop_and_mask(
    trainer: CData, shape: tuple[int, ...], rect: Sequence[int] | None, mask: ArrayLike | None
) -> None:
    x, y, width, height = rectangle("rect", rect)
    if width:
        try:
            call(lib.reticle_pm2d_trainer_crop, trainer, (x, y, width, height))
        except Error as error:
            raise prefixed(error, "rect") from None
    if mask is None:
        return
    shades = as_array("mask", mask)
    shades = as_plane(
        "mask", shades.view(np.uint8) if shades.dtype == bool else shades, CAMERA_FORMATS
    )
    if width and shades.shape == shape:
        shades = shades[y : y + height, x : x + width]
    try:
        call(lib.reticle_pm2d_trainer_mask, trainer, image_of(shades))
    except Error as error:
        raise prefixed(error, "mask") from None


def _set_origin(trainer: CData, origin: Sequence[float] | None) -> None:
    if origin is not None:
        training = ffi.new("ReticlePm2dTraining *", lib.reticle_pm2d_trainer_training(trainer))
        training.has_origin = True
        training.origin_x, training.origin_y = point("origin", origin)
        lib.reticle_pm2d_trainer_set_training(trainer, training)


def _train(trainer: CData, settings: Mapping[str, Any]) -> Trained:
    store_settings(trainer, settings)
    channel = choice("channel", settings.get("channel", "auto"), CHANNELS)
    if channel != lib.RETICLE_CHANNEL_AUTO:
        call(lib.reticle_pm2d_trainer_set_channel_mix, trainer, mix_of_channel(channel))
    elif channel_mix(trainer) is None:
        lib.reticle_pm2d_trainer_choose_channel_mix(trainer)
    return Trained(trainer)


class Model:
    """The edges of a part, trained from one or more pictures of it.

    A picture is an array of uint8 or uint16: grey as [y, x], or colour as [y, x, channel] in the
    order of `format`. A fourth channel is transparency. `format` may also name a Bayer pattern. The
    first picture defines the model's coordinates. The others may show the part at any position and
    angle, and the model keeps the edges that they share.

    `name` is the `model` of its matches. `rect` is (x, y, width, height), the part of the first
    picture to use. `mask` is 0 where edges are to be ignored, and has the size of that picture or
    of `rect`. `origin` is the (x, y) of the picture whose position a match reports; by default the
    centre. `contrast` is the weakest edge in grey levels, `levels` the number of pyramid levels,
    `features` the edge points at the top one, and `symmetry` the order of rotational symmetry or -1
    for a round part. Each of those four is chosen from the picture if it is 0.

    The other keywords are search settings, which the model keeps as its defaults, also in its file.
    A model never changes. Any number of threads may share it, and it can be pickled.
    """

    def __init__(
        self,
        picture: ArrayLike,
        *extra_pictures: ArrayLike,
        name: str = "model",
        format: Format = "RGB",
        rect: Sequence[int] | None = None,
        mask: ArrayLike | None = None,
        origin: Sequence[float] | None = None,
        contrast: float = 0,
        levels: int = 0,
        features: int = 0,
        symmetry: int = 0,
        **settings: Unpack[ModelSettings],
    ) -> None:
        training = (
            number("contrast", contrast, 0, 65535),
            integer("levels", levels, 0, lib.RETICLE_PM2D_MAX_MODEL_LEVELS),
            integer("features", features, 0, lib.RETICLE_PM2D_MAX_TOP_FEATURES),
            integer("symmetry", symmetry, lib.RETICLE_PM2D_ROUND, lib.RETICLE_PM2D_MAX_SYMMETRY),
        )
        trainer = new_trainer(lib.reticle_pm2d_trainer_new)
        shape = _add_picture(trainer, "picture", picture, format)
        lib.reticle_pm2d_trainer_set_training(trainer, ffi.new("ReticlePm2dTraining *", training))
        _set_origin(trainer, origin)
        _crop_and_mask(trainer, shape, rect, mask)
        for position, extra in enumerate(extra_pictures, 2):
            _add_picture(trainer, f"picture {position}", extra, format)
        self._adopt(name, _train(trainer, settings), {})

    def _adopt(self, name: str, trained: Trained, defaults: Mapping[str, Any]) -> Model:
        if not isinstance(name, str):
            raise TypeError(f"name must be a str, not {type(name).__name__}")
        self._name, self._trained, self._defaults = name, trained, defaults
        self._finder = Finder([(name, trained)], defaults)
        return self

    @classmethod
    def _of_shape(
        cls, name: str, shape: int, sizes: dict[str, float], settings: Mapping[str, Any]
    ) -> Model:
        trainer = new_trainer(lib.reticle_pm2d_trainer_new)
        first, second, *_ = *(number(*size) for size in sizes.items()), 0
        call(lib.reticle_pm2d_trainer_set_shape, trainer, shape, first, second)
        return cls.__new__(cls)._adopt(name, _train(trainer, settings), {})

    @classmethod
    def circle(
        cls, diameter: float, *, name: str = "circle", **settings: Unpack[ModelSettings]
    ) -> Model:
        """Make the model of an ideal circle, bright or dark, with a diameter in pixels."""
        return cls._of_shape(name, lib.RETICLE_PM2D_SHAPE_CIRCLE, {"diameter": diameter}, settings)

    @classmethod
    def ring(
        cls, outer: float, inner: float, *, name: str = "ring", **settings: Unpack[ModelSettings]
    ) -> Model:
        """Make the model of an ideal ring, bright or dark, with two diameters in pixels."""
        sizes = {"outer": outer, "inner": inner}
        return cls._of_shape(name, lib.RETICLE_PM2D_SHAPE_RING, sizes, settings)

    @classmethod
    def rectangle(
        cls,
        width: float,
        height: float,
        *,
        name: str = "rectangle",
        **settings: Unpack[ModelSettings],
    ) -> Model:
        """Make the model of an ideal rectangle, bright or dark, with its sides in pixels."""
        sizes = {"width": width, "height": height}
        return cls._of_shape(name, lib.RETICLE_PM2D_SHAPE_RECTANGLE, sizes, settings)

    @classmethod
    def load(
        cls,
        path: FileName,
        *,
        name: str | None = None,
        origin: Sequence[float] | None = None,
        calibration: Calibration | None = None,
        pixel_size: float | None = None,
        layers: str | Sequence[str] | None = None,
        drawing_units: str | None = None,
        drawing_part: int = 0,
        mirror: bool = False,
        **settings: Unpack[ModelSettings],
    ) -> Model:
        """Read a model file of save() or of `reticle train`, or a DXF or SVG drawing.

        The name is by default the file's. `origin` and the search settings replace those that a
        model file keeps. find() uses `calibration` unless it is given another.

        A drawing takes its size from the calibration's plane, or else from `pixel_size`, the
        millimetres that a pixel shows. Its origin is the drawing's. `layers` are those to read, by
        default all that are visible. `drawing_units`, such as "mm" or "inch", replaces the file's.
        `drawing_part` picks one of several outlines, counted from 1. `mirror` is for a part that
        lies face down.
        """
        calibration = SETTINGS["calibration"][1]("calibration", calibration)
        size = number("pixel_size", pixel_size or 0, 0, 1e6)
        if calibration and lib.reticle_calibration_has_plane(calibration._handle):
            size = calibration.pixel_size
        placing = size, integer("drawing_part", drawing_part), bool(mirror)
        try:
            data = read_file(path, lib.RETICLE_PM2D_MAX_FILE_SIZE)
            if lib.reticle_pm2d_is_model_file(data, len(data)):
                if layers or drawing_units:
                    raise Error("layers and drawing_units apply to a drawing, not to a model file")
                trainer = new_trainer(lib.reticle_pm2d_trainer_read, data, len(data))
                replace_drawing(trainer, *placing)
            else:
                trainer = new_trainer(lib.reticle_pm2d_trainer_new)
                set_drawing(trainer, read_drawing(path, data, layers, drawing_units), *placing)
            _set_origin(trainer, origin)
            trained = _train(trainer, settings)
            defaults = {"calibration": calibration} if calibration else {}
            name = Path(path).stem if name is None else name
            return cls.__new__(cls)._adopt(name, trained, defaults)
        except Error as error:
            raise prefixed(error, os.fspath(path)) from None

    def _to_bytes(self) -> bytes:
        size = ffi.new("size_t *")
        data = call(lib.reticle_pm2d_trainer_write, self._trained.trainer, size)
        return bytes(ffi.buffer(ffi.gc(data, lib.reticle_free), size[0]))

    def save(self, path: FileName) -> None:
        """Write a model file, which pm2dmatch reads too. It replaces no other kind of file."""
        target = Path(path)
        if target.exists():
            start = b"?"
            if target.is_file():
                with target.open("rb") as file:
                    start = file.read(16)
            if start and not lib.reticle_pm2d_is_model_file(start, len(start)):
                raise Error(f"{target} exists and is no model file; choose another name")
        write_file(path, self._to_bytes())

    def __getstate__(self) -> tuple[str, bytes, Mapping[str, Any]]:
        return self._name, self._to_bytes(), self._defaults

    def __setstate__(self, state: tuple[str, bytes, Mapping[str, Any]]) -> None:
        name, data, defaults = state
        trainer = new_trainer(lib.reticle_pm2d_trainer_read, data, len(data))
        self._adopt(name, Trained(trainer), defaults)

    def __repr__(self) -> str:
        return f"<reticle.Model {self.name!r} of {self.width}x{self.height} pixels>"

    @property
    def name(self) -> str:
        """The `model` of its matches."""
        return self._name

    @property
    def width(self) -> int:
        """The width of the model's picture, in pixels."""
        return int(self._trained.info.width)

    @property
    def height(self) -> int:
        """The height of the model's picture, in pixels."""
        return int(self._trained.info.height)

    @property
    def origin(self) -> tuple[float, float]:
        """The (x, y) of the model's picture whose position a match reports."""
        return self._trained.info.origin_x, self._trained.info.origin_y

    @property
    def symmetry(self) -> int:
        """The order of the part's rotational symmetry, or -1 if it is round."""
        return int(self._trained.info.symmetry)

    @property
    def settings(self) -> dict[str, Any]:
        """A copy of the search settings that the model keeps."""
        return dict(self._trained.settings)

    def outline(self, match: Match | None = None) -> NDArray[np.float64]:
        """Return the model's edges as short lines, of the shape [line, end, (x, y)].

        They are in the pixels of the model's picture, or with a match, in those of its frame. That
        is the form that matplotlib's LineCollection takes.
        """
        count = ffi.new("size_t *")
        first = lib.reticle_pm2d_model_outline(self._trained.model, 0, count)
        strokes = np.frombuffer(ffi.buffer(first, count[0] * ffi.sizeof(first[0])), np.float32)
        centres, halves = strokes.reshape(-1, 2, 1, 2).astype(float).swapaxes(0, 1)
        ends = centres + self.origin + halves * [[-1], [1]]
        ends[..., 0] = (ends[..., 0] + 0.5) / self._trained.pixel_aspect - 0.5
        if match is not None:
            transform = np.reshape(match.transform, (3, 3))
            moved = ends @ transform[:, :2].T + transform[:, 2]
            ends = moved[..., :2] / moved[..., 2:]
        return np.asarray(ends, np.float64)

    def find(
        self, frame: ArrayLike, *, format: Format = "RGB", **settings: Unpack[SearchSettings]
    ) -> Matches:
        """Find every instance of the model in a frame, and return them best first.

        The frame is an array like a model's picture. The keywords are the properties of pm2dmatch,
        such as `min_score`, `angle_min`, `scale_max`, `region` and `max_matches`; SearchSettings
        lists them. `inspect=True`, or any property of pm2dinspect, gives each match an inspection.
        The first call with a range of angles and scales takes longer than the others.
        """
        return self._finder.find(frame, format, settings)

    def explain(
        self,
        frame: ArrayLike,
        at: Sequence[float],
        *,
        format: Format = "RGB",
        **settings: Unpack[SearchSettings],
    ) -> Explanation:
        """Tell why find() misses the part at the pixel (x, y), and which settings find it."""
        return self._finder.explain(frame, at, format, settings)


class Matcher:
    """Searches for several models at once. Of those that fit the same part, the best is reported.

    The keywords are those of Model.find(). They replace the settings that the models keep. Any
    number of threads may share a matcher, and it can be pickled.
    """

    def __init__(self, models: Iterable[Model], **settings: Unpack[SearchSettings]) -> None:
        self.__setstate__(([models] if isinstance(models, Model) else list(models), settings))

    def __getstate__(self) -> tuple[list[Model], Mapping[str, Any]]:
        return self._state

    def __setstate__(self, state: tuple[list[Model], Mapping[str, Any]]) -> None:
        models, settings = self._state = state
        if not all(isinstance(model, Model) for model in models):
            raise TypeError("models must be a list of Model objects")
        if not models:
            raise Error("models is empty")
        defaults = {name: value for model in models for name, value in model._defaults.items()}
        entries = [(model._name, model._trained) for model in models]
        self._finder = Finder(entries, {**defaults, **settings})

    def find(
        self, frame: ArrayLike, *, format: Format = "RGB", **settings: Unpack[SearchSettings]
    ) -> Matches:
        """Find the models in a frame, as Model.find() does. The keywords hold for this call."""
        return self._finder.find(frame, format, settings)

    def explain(
        self,
        frame: ArrayLike,
        at: Sequence[float],
        *,
        format: Format = "RGB",
        **settings: Unpack[SearchSettings],
    ) -> Explanation:
        """Tell why find() misses the part at the pixel (x, y), and which settings find it."""
        return self._finder.explain(frame, at, format, settings)
