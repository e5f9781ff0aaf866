"""Sends arrays through a launch line."""

import numpy as np

from support import launch

FORMATS = {
    "U8": "u1",
    "U16": "<u2",
    "U32": "<u4",
    "S8": "i1",
    "S16": "<i2",
    "S32": "<i4",
    "F32": "<f4",
    "F64": "<f8",
}


def source(folder, frame, sentinel="none"):
    """Return a launch line that gives this [y, x] or [channel, y, x] array as a scalar frame."""
    name = next(name for name, dtype in FORMATS.items() if frame.dtype == dtype)
    channels, height, width = frame.shape if frame.ndim == 3 else (1, *frame.shape)
    frame.tofile(folder / "frame.raw")
    return (
        f"filesrc location={folder}/frame.raw ! video/x-scalar,format={name},width={width},"
        f"height={height},channels={channels},sentinel=(string){sentinel}"
    )


def through(folder, frame, line, dtype=None, sentinel="none", **values):
    """Return the output as [channel, y, x], or as [y, x] if there is one channel."""
    output = launch(f"{source(folder, frame, sentinel)} ! {line} ! fdsink", **values)
    planes = np.frombuffer(output, dtype or frame.dtype).reshape(-1, *frame.shape[-2:])
    return planes[0] if len(planes) == 1 else planes
