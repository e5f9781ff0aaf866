"""Inspects the parts that a search has found, as pm2dinspect does."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from ._kernels import ffi, lib
from ._library import CData, Error, call, choice, create, number, point, prefixed, text_of

KINDS = {
    "distance": lib.RETICLE_GAUGE_DISTANCE,
    "width": lib.RETICLE_GAUGE_WIDTH,
    "diameter": lib.RETICLE_GAUGE_DIAMETER,
    "angle": lib.RETICLE_GAUGE_ANGLE,
}
TOLERANCES = {
    "edge_tolerance": lib.RETICLE_INSPECT_EDGE_TOLERANCE,
    "diameter_tolerance": lib.RETICLE_INSPECT_DIAMETER_TOLERANCE,
    "min_flaw_size": lib.RETICLE_INSPECT_MIN_FLAW_SIZE,
    "surface_tolerance": lib.RETICLE_INSPECT_SURFACE_TOLERANCE,
}


@dataclass(frozen=True)
class Gauge:
    """A distance, width, diameter or angle to measure on each part, for find()'s `gauges`.

    `first` and `second` are (x, y) in the model's frame, and each picks the nearest edge or circle.
    A diameter has only the first. The value passes from `min` to `max`, or within `tolerance` of
    `nominal`, which is by default the model's own value. `model` limits the gauge to one model.
    """

    name: str
    kind: Literal["distance", "width", "diameter", "angle"]
    first: Sequence[float]
    second: Sequence[float] | None = None
    _: KW_ONLY
    min: float = -math.inf
    max: float = math.inf
    nominal: float | None = None
    tolerance: float | None = None
    model: str | None = None

    def __post_init__(self) -> None:
        try:
            choice("kind", self.kind, KINDS)
            if (self.second is None) != (self.kind == "diameter"):
                raise Error("a diameter has one point, and every other kind two")
            # Tuples make the gauge hashable.
            object.__setattr__(self, "first", point("first", self.first))
            if self.second is not None:
                object.__setattr__(self, "second", point("second", self.second))
            self._limits()
        except Error as error:
            raise prefixed(error, f'gauge "{self.name}"') from None

    def _limits(self) -> tuple[float, float, bool]:
        """Return the limits, and whether they count from the model's own value."""
        low, high = number("min", self.min), number("max", self.max)
        if low > high:
            raise Error("min is above max")
        if self.tolerance is None and self.nominal is None:
            return low, high, False
        if self.tolerance is None or math.isfinite(low) or math.isfinite(high):
            raise Error("give either min and max, or a tolerance with an optional nominal")
        centre, reach = number("nominal", self.nominal or 0), number("tolerance", self.tolerance, 0)
        return centre - reach, centre + reach, self.nominal is None


@dataclass(slots=True)
class Circle:
    """A circle of the model, as measured on one part. Its centre is in the model's frame."""

    x: float
    y: float
    nominal: float
    """The model's own diameter."""
    diameter: float | None
    """None if the circle is absent or was not inspected."""
    passed: bool
    inspected: bool
    """False if the circle reaches outside the frame."""
    box: list[float]
    """The x and y of two opposite corners of its bounding box, in the frame's pixels."""


@dataclass(slots=True)
class Measurement:
    """What a Gauge gives on one part."""

    name: str
    nominal: float
    """The model's own value."""
    value: float | None
    """None if a feature is absent or was not inspected."""
    passed: bool
    inspected: bool
    """False if the gauge reaches outside the frame."""
    ends: list[float]
    """The x and y of its two ends, in the frame's pixels."""


@dataclass(slots=True)
class Flaw:
    """Where a part differs from its model. The position is in the model's frame."""

    kind: str
    """Material that is "missing" or "extra", or a mark on the "surface"."""
    x: float
    y: float
    size: float
    box: list[float]
    """The x and y of two opposite corners of its bounding box, in the frame's pixels."""


@dataclass(slots=True)
class Inspection:
    """The checks of one part. Lengths are world units with a calibration, and pixels without.

    Positions are in the model's frame: a drawing's axes and units, or the picture's pixels.
    """

    passed: bool
    """Whether the whole part was inspected and every check holds. The JSON calls it `pass`."""
    inspected: float
    """The fraction of the part that was inspected. The rest lies outside the frame."""
    deviation: float | None
    """The contour's largest distance from the model's, which is positive outside the part."""
    circles: list[Circle]
    gauges: list[Measurement]
    flaws: list[Flaw]
    """The largest first."""


def as_gauges(name: str, value: Any) -> tuple[Gauge, ...]:
    gauges = (value,) if isinstance(value, Gauge) else tuple(value)
    if not all(isinstance(gauge, Gauge) for gauge in gauges):
        raise TypeError(f"{name} must be a list of Gauge objects")
    return gauges


def _length(value: float) -> Any:
    """Round as the JSON does. A drawing's zeros come back from its pixels as rounding errors."""
    return None if math.isnan(value) else 0.0 if abs(value) < 1e-9 else float(f"{value:.7g}")


class Inspector:
    """What good parts of one model look like. Only one thread at a time may use it."""

    def __init__(self, trainer: CData, view: CData) -> None:
        self._view = view
        self._handle = create(
            lib.reticle_inspector_new, lib.reticle_inspector_free, trainer, view or ffi.NULL
        )

    def configure(self, tolerances: dict[str, float], gauges: Sequence[Gauge]) -> None:
        for name, setting in TOLERANCES.items():
            call(lib.reticle_inspector_set, self._handle, setting, tolerances.get(name, 0))
        lib.reticle_inspector_clear_gauges(self._handle)
        for gauge in gauges:
            points = [*gauge.first, *(gauge.second or (0, 0))]
            label, kind = str(gauge.name).encode(errors="replace"), KINDS[gauge.kind]
            call(
                lib.reticle_inspector_add_gauge, self._handle, label, kind, points, *gauge._limits()
            )

    def _findings(self, kind: int) -> list[tuple[Any, ...]]:
        """Return the name, x, y, nominal, value, passed, inspected and pixels of each."""
        found: list[tuple[Any, ...]] = []
        at = ffi.new("double[2]")
        while each := lib.reticle_inspector_finding(self._handle, kind, len(found)):
            lib.reticle_finding_position(each, at, at + 1)
            lengths = *at, lib.reticle_finding_nominal(each), lib.reticle_finding_value(each)
            flags = lib.reticle_finding_passed(each), lib.reticle_finding_inspected(each)
            pixels = [round(it, 2) for it in ffi.unpack(lib.reticle_finding_pixels(each), 4)]
            name = text_of(lib.reticle_finding_name(each))
            found.append((name, *map(_length, lengths), *flags, pixels))
        return found

    def inspect(self, grey: CData, transform: CData, scale: float) -> Inspection:
        call(lib.reticle_inspector_run, self._handle, grey, transform, scale)
        circles = self._findings(lib.RETICLE_FINDINGS_CIRCLES)
        gauges = self._findings(lib.RETICLE_FINDINGS_GAUGES)
        flaws = self._findings(lib.RETICLE_FINDINGS_FLAWS)
        return Inspection(
            passed=lib.reticle_inspector_passed(self._handle),
            # The fraction is rounded down, so that only a whole part has 1.
            inspected=math.floor(lib.reticle_inspector_inspected(self._handle) * 1e4) / 1e4,
            deviation=_length(lib.reticle_inspector_deviation(self._handle)),
            circles=[Circle(*fields) for _, *fields in circles],
            gauges=[Measurement(name, *fields) for name, _, _, *fields in gauges],
            flaws=[Flaw(kind, x, y, size, box) for kind, x, y, _, size, _, _, box in flaws],
        )
