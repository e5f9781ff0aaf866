"""What an HDF5 file states about its frames, in the places where NXmx files usually have it."""

import math
import re
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._datasets import Dataset, is_dataset, label_of, read_frames
from ._library import Error, doubt

# An h5py.Group.
Group = Any


def is_group(value: object) -> bool:
    h5py = sys.modules.get("h5py")
    return h5py is not None and isinstance(value, h5py.Group)


def _text(value: object) -> str:
    first = np.ravel(np.asarray(value, object))[0]
    return first.decode(errors="replace") if isinstance(first, bytes) else str(first)


def data_group(group: Group) -> Group:
    """Return the group itself, or for a whole file its /entry/data."""
    if not group:
        raise Error("the group's file is closed")
    inner = group.get("entry/data") if group.name == "/" else None
    return inner if is_group(inner) else group


def datasets_in(group: Group) -> list[Dataset]:
    """Return a virtual `data`, or else data_000001 and onwards, or else any other `data`."""
    data = group.get("data")
    names = sorted(name for name in group if re.fullmatch(r"data_\d{6}", name))
    if is_dataset(data) and (data.is_virtual or not names):
        return [data]
    if not names:
        raise Error(f"{label_of(group)} has no dataset data or data_000001; give the dataset")
    datasets = [group.get(name) for name in names]
    for name, dataset in zip(names, datasets, strict=True):
        if not is_dataset(dataset):
            raise Error(
                f"{label_of(group)}: {name} is no dataset, or its file is absent; give a list of "
                "the datasets to fold"
            )
    return datasets


def stated_sentinel(dataset: Dataset) -> Any:
    """Return the sentinel that hdf5sink has recorded with the frames, or "auto"."""
    return _text(dataset.attrs.get("reticle_sentinel", "auto"))


class Detector:
    """The group instrument/detector in the entry of a dataset or a group. It may be absent."""

    def __init__(self, member: Dataset | Group | None) -> None:
        self._group: Group = None
        if member is not None and member.name:
            self._group = member.file.get(f"/{member.name.split('/')[1]}/instrument/detector")

    def _field(self, *names: str) -> Dataset | None:
        fields = map(self._group.get, names) if is_group(self._group) else ()
        return next(
            (each for each in fields if is_dataset(each) and each.dtype.kind in "biuf"), None
        )

    def number(self, *names: str) -> float | None:
        field = self._field(*names)
        value = float(np.ravel(field[()])[0]) if field is not None and field.size == 1 else math.nan
        return value if math.isfinite(value) else None

    def saturation_value(self) -> float | None:
        return self.number("saturation_value", "detectorSpecific/countrate_correction_count_cutoff")

    def beam(self) -> tuple[float, float] | None:
        """Return the beam centre, if the file has it in pixels."""
        names = "beam_center_x", "beam_center_y"
        x, y = map(self.number, names)
        if x is None or y is None:
            return None
        units = (_text(self._group[name].attrs.get("units", "")).lower() for name in names)
        return (x, y) if all(unit in ("", "px", "pixel", "pixels") for unit in units) else None

    def pixel_mask(self, shape: tuple[int, ...]) -> NDArray[np.uint32] | None:
        field = self._field("pixel_mask", "detectorSpecific/pixel_mask")
        if field is None:
            return None
        if field.shape != shape:
            doubt(f"{label_of(field)} is left out: it has the shape {field.shape}, not {shape}")
            return None
        is_pixel_type = field.dtype.kind != "b" and field.dtype.itemsize <= 4
        try:
            mask = next(read_frames(field), None) if is_pixel_type else field[()]
        except (Error, OSError) as error:
            doubt(f"the pixel mask is left out: {error}")
            return None
        return None if mask is None else mask.astype(np.uint32)
