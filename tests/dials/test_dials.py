"""DIALS imports hdf5sink's files, and finds the same experiment in a copy as in its source."""

import argparse
import hashlib
import json
import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from kit import make_dataset
from support import launch
from support.nxmx import described_series, record, write_scan
from support.runs import FRAMES, write_file


def copy(source, name, options=""):
    out = source.with_name(name)
    line = f"hdf5src location={{source}} {options} ! hdf5sink location={{out}}"
    launch(line, source=source, out=out)
    return out


def comparable(value):
    """Round the numbers, which may have changed their unit, and drop the paths in the names."""
    if isinstance(value, dict):
        return {key: comparable(item) for key, item in value.items() if key != "name"}
    if isinstance(value, list):
        return [comparable(item) for item in value]
    return float(f"{value:.12g}") if isinstance(value, float) else value


def digests(frames):
    """Return the hashes of frames as DIALS gives them, with -1 for the sentinel."""
    pixels = np.where(frames == np.iinfo(frames.dtype).max, -1, frames.astype(np.int64))
    return [hashlib.sha256(frame.astype("<i4").tobytes()).hexdigest() for frame in pixels]


def outside(name):
    folder = os.environ.get("RETICLE_TEST_DATA") or pytest.skip("RETICLE_TEST_DATA is not set")
    return Path(folder) / "detector" / name


@pytest.mark.parametrize(
    "names", [("entry", "instrument", "detector", "beam"), ("scan7", "mx1", "eiger", "xrays")]
)
def test_a_copy_of_a_rotation_scan_is_the_same_experiment(tmp_path, dials_import, names):
    # DIALS looks for the instrument's name under /entry/instrument, whatever the source's paths.
    usual = write_scan(tmp_path / "usual.h5")
    scan = write_scan(tmp_path / "scan.h5", names=names)
    copies = copy(scan, "copy.h5"), copy(scan, "decoded.h5", "! bslz4decode")
    late = copy(scan, "late.h5", "first-frame=4 num-buffers=6")
    source, *same, part = comparable(dials_import(usual, *copies, late))
    assert same == [source, source]
    assert source["pixels"] == digests(FRAMES)
    assert len(source["detector"][0]["panels"]) == 2
    assert part["pixels"] == source["pixels"][4:10]
    angles = [report["scan"][0]["properties"]["oscillation"] for report in (source, part)]
    assert angles[1] == angles[0][4:10]


@pytest.mark.parametrize("layout", ["single", "vds"])
def test_a_copy_of_a_simulated_run_is_the_same_experiment(tmp_path, dials_import, layout):
    settings = {"detector": "small", "dtype": "u16", "frames": 5, "seed": 7, "background": 1.0}
    settings |= {"compression": "bslz4", "frames_per_file": 0, "layout": layout, "out": tmp_path}
    make_dataset.write_dataset(argparse.Namespace(**settings))
    master = tmp_path / "sim_master.h5"
    source, copied = comparable(dials_import(master, copy(master, "copy.h5")))
    assert copied == source


def test_a_copy_of_a_real_master_is_the_same_experiment(tmp_path, dials_import):
    master = tmp_path / "example_1_master.h5"
    shutil.copyfile(outside("eiger2-9m-master-only") / master.name, master)
    frames = np.random.default_rng(1).integers(0, 9, (1, 3262, 3108), "<u4")
    frames[0, 5] = 2**32 - 1
    write_file(tmp_path / "example_1_data_000001.h5", frames)
    copies = copy(master, "copy.h5"), copy(master, "decoded.h5", "! bslz4decode")
    source, *same = comparable(dials_import(master, *copies))
    assert same == [source, source]
    assert source["pixels"] == digests(frames)


@pytest.mark.parametrize("dtype", ["<u2", "<u4"])
def test_a_recording_has_the_geometry_of_its_stream(tmp_path, dials_import, dtype):
    frames = np.where(FRAMES == 65535, np.iinfo(dtype).max, FRAMES.astype(dtype)).astype(dtype)
    omega = {"start": 10, "increment": 0.5}
    streams = [
        described_series(1, frames, wavelength=0.9, detector_distance=0.2, omega_start=10),
        described_series(
            2,
            frames,
            incident_wavelength=0.9,
            detector_translation=[9.5 * 75e-6, 7.5 * 75e-6, -0.2],
            goniometer={"omega": omega | {"axis": [-1, 0, 0]}},
        ),
    ]
    paths = [record(tmp_path / f"{i}.h5", messages) for i, messages in enumerate(streams)]
    stills, sweep = comparable(dials_import(*paths))
    for report in stills, sweep:
        (panel,) = report["detector"][0]["panels"]
        assert panel["origin"] == pytest.approx([-9.5 * 0.075, 7.5 * 0.075, -200])
        assert (panel["fast_axis"], panel["slow_axis"]) == ([1, 0, 0], [0, -1, 0])
        assert report["beam"][0]["wavelength"] == 0.9
        assert report["pixels"] == digests(frames)
    assert stills["goniometer"] == []
    assert sweep["goniometer"][0]["rotation_axis"] == [1, 0, 0]
    assert sweep["scan"][0]["properties"]["oscillation"][:2] == [10, 10.5]


def test_a_recording_of_a_real_stream_is_imported(tmp_path, dials_import):
    """This detector was never told its distance or beam centre, so the user has to give them."""
    folder = outside("eiger4m-stream-v1")
    files = [folder / f"streamfile_{n}" for n in range(1, 23)]
    parts = [path.read_bytes() if path.exists() else bytes(4 * 2070 * 2167) for path in files]
    messages = [parts[:9], parts[9:13], parts[13:17], parts[17:21], parts[21:]]
    path = record(tmp_path / "out.h5", messages, between="! bslz4decode")
    origin = "geometry.detector.panel.origin=-75,80,-150"
    axes = [f"geometry.detector.panel.{axis}" for axis in ("fast_axis=1,0,0", "slow_axis=0,-1,0")]
    (report,) = dials_import(path, options=[origin, *axes])
    (panel,) = report["detector"][0]["panels"]
    configuration = json.loads(parts[1])
    assert (panel["image_size"], panel["material"]) == ([2070, 2167], "Si")
    assert panel["thickness"] == pytest.approx(1000 * configuration["sensor_thickness"])
    assert report["beam"][0]["wavelength"] == configuration["wavelength"]
    with h5py.File(path) as file:
        assert report["pixels"] == digests(file["entry/data/data"][()])
