"""The results of a search. Their attributes are the fields of pm2dmatch's JSON."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ._inspection import Inspection
from ._kernels import ffi
from ._library import CData

ROW = struct.Struct(f"{ffi.sizeof('ReticlePythonMatch') // 8}d")


@dataclass(slots=True)
class World:
    """A match's origin and angle on the calibrated plane."""

    x: float
    y: float
    angle: float
    """In degrees from the world's x axis, counter-clockwise as the camera sees it."""


@dataclass(slots=True)
class Match:
    """One part in a frame. Pixel centres lie at whole coordinates, with y down."""

    model: str
    """The model's name."""
    x: float
    """The column at which the model's origin lies."""
    y: float
    """The row at which the model's origin lies."""
    angle: float
    """In degrees, counter-clockwise on screen, above -180 and up to 180."""
    scale: float
    score: float
    """The fraction of the model's edges that were found, lowered for misfit."""
    visible: float = field(repr=False)
    """The fraction of the model's edges that lie inside the frame."""
    residual: float = field(repr=False)
    """The RMS distance from the found edges to the model's, in pixels."""
    clutter: float = field(repr=False)
    """Of the frame's edges under the model's picture, the fraction that the model lacks."""
    corners: list[list[float]] = field(repr=False)
    """The [x, y] of the picture's top left, top right, bottom right and bottom left corners."""
    transform: list[float] = field(repr=False)
    """9 numbers, row by row: the homography from the model picture's pixels to the frame's."""
    growth: float = field(repr=False)
    """How far the part's edges lie outside the model's, in pixels."""
    margin: float = field(repr=False)
    """The score less that of the best other pose of the same part. Near 0, the pose is in doubt."""
    world: World | None = None
    """With a calibration."""
    inspection: Inspection | None = field(default=None, repr=False)
    """With `inspect`, a tolerance or `gauges`."""


class Matches(list[Match]):
    """The matches of one frame, best first.

    If a limit has cut the search short, there may be more parts, and a DoubtWarning says so.
    """

    timed_out: bool = False
    work_limited: bool = False


@dataclass(slots=True)
class Explanation:
    """Why a search misses the part at a point."""

    x: float
    y: float
    lost_at: str | None
    """The stage that dropped the part, such as "scale", or None if the search finds it."""
    reason: str
    """The same as a sentence."""
    advice: dict[str, Any]
    """The settings that find the part, as arguments for find()."""
    other_matches: int
    """How many more matches the advice gives. They may be other missed parts, or false."""
    doubtful: bool
    """Whether the pose is so weak that it may be no part at all."""
    match: Match | None
    """The best pose near the point, or None if none fits."""


def matches_of(rows: CData, names: Sequence[str]) -> list[Match]:
    """Convert an array of ReticlePythonMatch. `names` are those of the matcher's targets."""
    return [
        Match(
            names[int(row[0])], row[1], row[2], row[3], row[4], row[5], row[6], row[7], row[8],
            [[row[9], row[10]], [row[11], row[12]], [row[13], row[14]], [row[15], row[16]]],
            [*row[17:26]], row[26], row[27],
        )
        for row in ROW.iter_unpack(ffi.buffer(rows))
    ]  # fmt: skip
