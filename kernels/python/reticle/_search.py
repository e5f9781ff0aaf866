"""The settings of a search, which have the names of pm2dmatch's properties."""

import difflib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypedDict

from ._calibration import Calibration
from ._inspection import TOLERANCES, Gauge, as_gauges
from ._kernels import ffi, lib
from ._library import CData, Error, call, choice, integer, number, rectangle


class ModelSettings(TypedDict, total=False):
    """The settings that a model keeps, also in its file. Angles are in degrees."""

    angle_min: float
    angle_max: float
    angle_step: float
    scale_min: float
    scale_max: float
    scale_step: float
    polarity: Literal["same", "either", "any"]
    coarse_angle_factor: int
    min_score: float
    min_visible: float
    verify_threshold: float
    scale_penalty: float
    nms_radius: float
    max_overlap: float
    fit: Literal["auto", "rigid", "affine", "perspective"]
    tolerance: float
    max_clutter: float
    max_residual: float
    channel: Literal["auto", "luma", "red", "green", "blue"]


class SearchSettings(ModelSettings, total=False):
    """All the settings of a search. Those that are not a model's describe the scene or the job."""

    region: Sequence[int] | None
    max_matches: int
    min_contrast: float
    timeout: int
    work_limit: float
    batch_top: bool
    calibration: Calibration | None
    n_threads: int
    inspect: bool
    edge_tolerance: float
    diameter_tolerance: float
    min_flaw_size: float
    surface_tolerance: float
    gauges: Sequence[Gauge]


POLARITIES = {
    "same": lib.RETICLE_PM2D_POLARITY_SAME,
    "either": lib.RETICLE_PM2D_POLARITY_EITHER,
    "any": lib.RETICLE_PM2D_POLARITY_ANY,
}
FITS = {
    "auto": lib.RETICLE_PM2D_FIT_AUTO,
    "rigid": lib.RETICLE_PM2D_FIT_RIGID,
    "affine": lib.RETICLE_PM2D_FIT_AFFINE,
    "perspective": lib.RETICLE_PM2D_FIT_PERSPECTIVE,
}
CHANNELS = {
    "auto": lib.RETICLE_CHANNEL_AUTO,
    "luma": lib.RETICLE_CHANNEL_LUMA,
    "red": lib.RETICLE_CHANNEL_RED,
    "green": lib.RETICLE_CHANNEL_GREEN,
    "blue": lib.RETICLE_CHANNEL_BLUE,
}
ENUMS = {"polarity": POLARITIES, "fit": FITS, "channel": CHANNELS}


def _calibration(name: str, value: Any) -> Calibration | None:
    if value is not None and not isinstance(value, Calibration):
        raise TypeError(f"{name} must be a Calibration, such as Calibration.load(path) gives")
    return value


def _within(low: float, high: float) -> Callable[[str, Any], float]:
    return partial(number, low=low, high=high)


_SCALE = _within(lib.RETICLE_PM2D_MIN_SCALE, lib.RETICLE_PM2D_MAX_SCALE)
# For each setting, the member of a Search that holds it, and the function that checks and converts
# it. A test compares the limits with those of the properties.
SETTINGS: dict[str, tuple[str, Callable[[str, Any], Any]]] = {
    "angle_min": ("range", _within(-720, 720)),
    "angle_max": ("range", _within(-720, 720)),
    "angle_step": ("range", _within(0, lib.RETICLE_PM2D_MAX_ANGLE_STEP)),
    "scale_min": ("range", _SCALE),
    "scale_max": ("range", _SCALE),
    "scale_step": ("range", _within(0, lib.RETICLE_PM2D_MAX_SCALE_STEP)),
    "polarity": ("range", partial(choice, choices=POLARITIES)),
    "coarse_angle_factor": (
        "range",
        partial(integer, low=1, high=lib.RETICLE_PM2D_MAX_COARSE_FACTOR),
    ),
    "min_score": ("criteria", _within(0, 1)),
    "min_visible": ("criteria", _within(0, 1)),
    "verify_threshold": ("criteria", _within(0, 1)),
    "scale_penalty": ("criteria", _within(0, 100)),
    "nms_radius": ("criteria", _within(0, 1e6)),
    "max_overlap": ("criteria", _within(0, 1)),
    "max_matches": ("criteria", partial(integer, high=2**32 - 1)),
    "region": ("criteria", rectangle),
    "fit": ("fit", partial(choice, choices=FITS)),
    "tolerance": ("fit", _within(0, 1e6)),
    "max_clutter": ("fit", _within(0, 1)),
    "max_residual": ("fit", _within(0, 1e6)),
    "timeout": ("options", partial(integer, high=2**64 - 1)),
    "work_limit": ("options", _within(0, 1e9)),
    "batch_top": ("options", lambda _, value: bool(value)),
    "min_contrast": ("spread", _within(0, 65535)),
    "channel": ("self", partial(choice, choices=CHANNELS)),
    "calibration": ("self", _calibration),
    "n_threads": ("self", integer),
    "inspect": ("self", lambda _, value: bool(value)),
    "edge_tolerance": ("tolerances", _within(0, 1e9)),
    "diameter_tolerance": ("tolerances", _within(0, 1e9)),
    "min_flaw_size": ("tolerances", _within(0, 1e9)),
    "surface_tolerance": ("tolerances", _within(0, 1)),
    "gauges": ("self", as_gauges),
}
STORABLE = tuple(ModelSettings.__annotations__)


def check_names(settings: Mapping[str, Any], known: Sequence[str]) -> None:
    for name in settings:
        if name in SETTINGS and name not in known:
            raise TypeError(f"{name} is not kept with a model; give it to find()")
        if name not in known:
            close = difflib.get_close_matches(name, known, 1)
            raise TypeError(f"{name} is no setting" + "".join(f"; is it {c}?" for c in close))


def store_settings(trainer: CData, settings: Mapping[str, Any]) -> None:
    """Keep settings with a trainer, as text in the form of a launch line."""
    check_names(settings, STORABLE)
    for name, value in settings.items():
        checked = SETTINGS[name][1](name, value)
        text = value if name in ENUMS else repr(checked).removesuffix(".0")
        key = name.replace("_", "-").encode()
        call(lib.reticle_pm2d_trainer_set_search_setting, trainer, key, text.encode())


def stored_settings(trainer: CData) -> dict[str, Any]:
    texts = ffi.new("char *[2]")
    settings: dict[str, Any] = {}
    index = 0
    while lib.reticle_pm2d_trainer_search_setting(trainer, index, texts, texts + 1):
        key, text = (ffi.string(each).decode(errors="replace") for each in texts)
        name = key.replace("-", "_")
        if name not in STORABLE:
            raise Error(
                f'the model file keeps the setting "{key}", which this release does not have; '
                "upgrade gst-reticle, or save the model anew"
            )
        try:
            settings[name] = (
                text
                if name in ENUMS
                else int(text)
                if name == "coarse_angle_factor"
                else float(text)
            )
        except ValueError:
            raise Error(f'the model file\'s {key} cannot be "{text}"') from None
        index += 1
    return settings


@dataclass(slots=True, init=False)
class Search:
    """One model's checked settings, as the kernels' structs. The defaults are the kernels'."""

    range: CData
    criteria: CData
    fit: CData
    options: CData
    spread: CData
    channel: int
    calibration: Calibration | None
    n_threads: int
    inspect: bool
    tolerances: dict[str, float]
    gauges: tuple[Gauge, ...]

    def __init__(self, settings: Mapping[str, Any], model: CData) -> None:
        check_names(settings, tuple(SETTINGS))
        self.range = ffi.new("ReticlePm2dRange *", lib.RETICLE_PM2D_RANGE_DEFAULTS)
        self.criteria = ffi.new("ReticlePm2dCriteria *", lib.RETICLE_PM2D_CRITERIA_DEFAULTS)
        self.fit = ffi.new("ReticlePm2dFitSettings *", lib.RETICLE_PM2D_FIT_DEFAULTS)
        self.options = ffi.new("ReticlePm2dOptions *", lib.RETICLE_PM2D_OPTIONS_DEFAULTS)
        self.spread = ffi.new("ReticlePm2dSpreadSettings *", lib.RETICLE_PM2D_SPREAD_DEFAULTS)
        self.channel, self.calibration, self.n_threads = lib.RETICLE_CHANNEL_AUTO, None, 0
        # Any setting of the inspection asks for one.
        self.inspect = any(name in settings for name in (*TOLERANCES, "gauges"))
        self.tolerances, self.gauges = {}, ()
        for name, value in settings.items():
            owner, convert = SETTINGS[name]
            if owner == "tolerances":
                self.tolerances[name] = convert(name, value)
            else:
                setattr(
                    self if owner == "self" else getattr(self, owner), name, convert(name, value)
                )
        # max_matches limits each model, and also all of them together.
        self.options.max_matches = self.criteria.max_matches
        call(lib.reticle_pm2d_range_check, self.range)
        call(lib.reticle_pm2d_fit_settings_check, self.fit, self.target(model))

    def target(self, model: CData) -> CData:
        return ffi.new("ReticlePm2dTarget *", (model, self.range[0]))

    def plan(self) -> tuple[Any, ...]:
        """Return the settings that need a new matcher when they change."""
        members = (getattr(self.range, name) for name, _ in ffi.typeof(self.range).item.fields)
        return *members, self.channel, self.calibration
