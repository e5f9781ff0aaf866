"""Detector runs to fold. A long run is a master file that links repeatedly to a few frames."""

import argparse
import json
import os
from pathlib import Path

import h5py

from kit import make_dataset

DISTINCT_FRAMES = 20
SIMULATED = {
    "16M u32, background 0.3": ("16M", "u32", 0.3),
    "16M u32, background 3": ("16M", "u32", 3),
    "4M u16, background 200": ("4M", "u16", 200),
}


def simulated(build: Path, name: str) -> Path:
    detector, dtype, background = SIMULATED[name]
    folder = build / "bench-data" / f"{detector}-{background}"
    if not (folder / "truth.npz").exists():
        make_dataset.write_dataset(
            argparse.Namespace(
                detector=detector,
                dtype=dtype,
                frames=DISTINCT_FRAMES,
                seed=101,
                background=background,
                layout="single",
                compression="bslz4",
                out=folder,
            )
        )
    return folder / "sim_master.h5"


def captured(build: Path) -> Path | None:
    """Return a file with the frames of the captured EIGER 4M stream, or None if it is absent."""
    source = Path(os.environ.get("RETICLE_TEST_DATA", "")) / "detector" / "eiger4m-stream-v1"
    if not source.exists():
        return None
    expected = json.loads((source / "expected.json").read_text())
    path = build / "bench-data" / "captured" / "frames.h5"
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        shape = expected["shape"]
        data = file.create_dataset(
            "entry/data/data",
            (DISTINCT_FRAMES, *shape),
            expected["dtype"],
            chunks=(1, *shape),
            compression=make_dataset.FILTER_BITSHUFFLE,
            compression_opts=(0, 2),
        )
        for index in range(DISTINCT_FRAMES):
            blob = source / expected["blobs"][index % len(expected["blobs"])]
            data.id.write_direct_chunk((index, 0, 0), blob.read_bytes())
    return path


def repeated(data_file: Path, frames: int) -> Path:
    """Return a master file of `frames` frames, with the data file's geometry and mask."""
    master = data_file.with_name(f"repeated_{frames}_master.h5")
    with h5py.File(master, "w") as file, h5py.File(data_file) as source:
        for number in range(1, frames // DISTINCT_FRAMES + 1):
            link = h5py.ExternalLink(data_file.name, "/entry/data/data")
            file[f"/entry/data/data_{number:06d}"] = link
        if "entry/instrument" in source:
            source.copy("entry/instrument", file["entry"])
            file["entry/instrument/detector/detectorSpecific/nimages"][()] = frames
    return master
