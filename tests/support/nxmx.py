"""A rotation scan with a full NXmx description, and streams that describe their experiment."""

import json

import cbor2
import h5py
import numpy as np

from support import stream
from support.runs import FRAMES, finish, running, write_stack

OMEGA = 10 + 0.5 * np.arange(len(FRAMES))
FRAME_TIME = 0.20000000298023224  # No short fraction equals it, so caps cannot carry it.


def group(parent, name, nexus_class, /, **fields):
    """Add a group. A field that is a tuple is a value and its units."""
    made = parent.create_group(name)
    made.attrs["NX_class"] = nexus_class
    for key, field in fields.items():
        value, units = field if isinstance(field, tuple) else (field, None)
        made[key] = value
        if units:
            made[key].attrs["units"] = units
    return made


def axis(field, kind, vector, depends_on, **more):
    field.attrs.update(transformation_type=kind, vector=vector, depends_on=depends_on, **more)


def write_scan(path, frames=FRAMES, names=("entry", "instrument", "detector", "beam")):
    """Write a scan on two axes, taken by two modules on a tilted arm, with lengths in mm."""
    n, height, width = frames.shape
    omega = 10 + 0.5 * np.arange(n)
    with h5py.File(path, "w") as file:
        entry = group(file, names[0], "NXentry", definition="NXmx", title="Lysozyme, 1.2 Å")
        group(entry, "source", "NXsource", name="Ring")["name"].attrs["short_name"] = "R"
        instrument = group(entry, names[1], "NXinstrument", name="MX1")
        group(
            instrument,
            names[3],
            "NXbeam",
            incident_wavelength=(0.0975, "nm"),
            total_flux=(1e9 + np.arange(n), "Hz"),
        )
        arm = group(
            instrument, "arm", "NXtransformations", two_theta=([5.0], "deg"), z=([210.0], "mm")
        )
        axis(arm["two_theta"], "rotation", [-1.0, 0, 0], ".")
        axis(arm["z"], "translation", [0, 0, 1.0], "two_theta", offset=[1.0, 2.0, 0])
        detector = group(
            instrument,
            names[2],
            "NXdetector",
            depends_on=arm["z"].name,
            distance=(210.0, "mm"),
            frame_time=(FRAME_TIME, "s"),
            sensor_material="Si",
            sensor_thickness=(0.45, "mm"),
            saturation_value=999,
            bit_depth_readout=8 * frames.itemsize,
            pixel_mask=(frames[0] > 15).astype("<u4"),
        )
        for index, (first, last) in enumerate([(0, height // 2), (height // 2, height)]):
            module = group(
                detector,
                f"module{index}",
                "NXdetector_module",
                data_origin=[first, 0],
                data_size=[last - first, width],
                module_offset=(1.0 - 0.08 * first, "mm"),
                fast_pixel_direction=(0.075, "mm"),
                slow_pixel_direction=(0.075, "mm"),
            )
            offset = module["module_offset"]
            axis(offset, "translation", [0, 1.0, 0], arm["z"].name)
            axis(module["fast_pixel_direction"], "translation", [-1.0, 0, 0], offset.name)
            axis(module["slow_pixel_direction"], "translation", [0, -1.0, 0], "module_offset")

        sample = group(entry, "sample", "NXsample", name="crystal", depends_on="axes/phi")
        axes = group(
            sample,
            "axes",
            "NXtransformations",
            omega=(omega, "deg"),
            omega_end=(omega + 0.5, "deg"),
            omega_increment_set=(0.5, "deg"),
            omega_start=(10.0, "deg"),
            phi=([30.0], "deg"),
        )
        axis(axes["omega"], "rotation", [-1.0, 0, 0], ".")
        axis(axes["phi"], "rotation", [-0.6, -0.8, 0], axes["omega"].name)
        data = group(entry, "data", "NXdata")
        data.attrs["signal"] = "data"
        detector["data"] = write_stack(data, "data", frames)
        data["omega"] = axes["omega"]
    return path


def described_series(api, frames=FRAMES, number=1, **fields):
    """Return a series' messages, with more fields in its start message."""
    start, *rest = stream.series(api, frames, number, **fields.pop("run", {}))
    if api == 1:
        start[1] = json.dumps(json.loads(start[1]) | fields).encode()
    else:
        start = [cbor2.dumps(dict(cbor2.loads(start[0])) | fields)]
    return [start, *rest]


def record(path, messages, n_series=1, between=""):
    """Send the messages to dectrissrc, and write what it outputs to `path`."""
    line = "dectrissrc uri={uri} num-series={n} " + between + " ! hdf5sink location={path}"
    with stream.bound() as (socket, uri), running(line, uri=uri, n=n_series, path=path) as job:
        stream.send(socket, messages)
        finish(job)
    return path
