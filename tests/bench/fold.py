"""bslz4decode ! framefold beside Debian's bitshuffle and a plain C fold, on 16M u32 frames."""

import argparse
import ctypes
import time
from pathlib import Path
from typing import Any

import bitshuffle
import h5py
import numpy as np

from bench.pipeline import Pipeline
from kit import make_dataset

DISTINCT_FRAMES = 8
REPEATS = 8
# Left out on both sides, so that start-up and the first touch of memory do not count.
WARM_UP = 16
# Both sides count with their median over runs of this many frames, which is whole batches.
RUN_LENGTH = 8
PASSES = 3  # in turns; each side counts with its best
HEADER_SIZE = 12


def make_run(folder: Path) -> Path:
    """Return a master file that links to one data file again and again."""
    master = folder / "repeated_master.h5"
    if not master.exists():
        make_dataset.write_dataset(
            argparse.Namespace(
                detector="16M",
                dtype="u32",
                frames=DISTINCT_FRAMES,
                seed=101,
                background=0.3,
                layout="single",
                compression="bslz4",
                out=folder,
            )
        )
        with h5py.File(master, "w") as file:
            for number in range(1, REPEATS + 1):
                link = h5py.ExternalLink("sim_master.h5", "/entry/data/data")
                file[f"/entry/data/data_{number:06d}"] = link
    return master


def per_frame(arrivals: list[float]) -> float:
    return float(np.median(np.diff(arrivals[WARM_UP::RUN_LENGTH]))) / RUN_LENGTH


def check(folder: Path, planes: Any) -> None:
    truth = np.load(folder / "truth.npz")
    for name, factor in (("sum", REPEATS), ("count", REPEATS), ("max", 1)):
        if not np.array_equal(np.squeeze(planes[name]), truth[name] * factor):
            raise RuntimeError(f"the {name} plane is wrong")


def address(array: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


def time_peer(build: Path, folder: Path) -> tuple[float, float]:
    """Return ms per frame in all, and for decoding. The chunks are in memory already."""
    decode = ctypes.CDLL(bitshuffle.ext.__file__).bshuf_decompress_lz4
    fold = ctypes.CDLL(str(build / "tests" / "libpeerfold.so")).peer_fold
    with h5py.File(folder / "sim_master.h5") as file:
        data = file["/entry/data/data"]
        shape = data.shape[1:]
        chunks = [data.id.read_direct_chunk((i, 0, 0))[1][HEADER_SIZE:] for i in range(len(data))]
    frame = np.empty(shape, np.uint32)
    types = {"sum": np.int64, "max": np.uint32, "count": np.uint32}
    planes: dict[str, Any] = {name: np.zeros(shape, dtype) for name, dtype in types.items()}
    size = ctypes.c_size_t(frame.size)
    arrivals, decoding = [], []
    for chunk in chunks * REPEATS:
        arrivals.append(time.perf_counter() * 1e3)
        decode(chunk, address(frame), size, ctypes.c_size_t(frame.itemsize), ctypes.c_size_t(0))
        decoding.append(time.perf_counter() * 1e3 - arrivals[-1])
        fold(address(frame), *map(address, planes.values()), size)
    check(folder, planes)
    return per_frame(arrivals), float(np.median(decoding[WARM_UP:]))


def time_ours(master: Path, threads: int) -> tuple[float, float]:
    """Return ms per frame in all, reading from the page cache included, and for decoding."""
    output = master.with_name("projection.h5")
    pipeline = Pipeline(
        f"hdf5src name=source ! bslz4decode name=decoder n-threads={threads} ! "
        f"framefold name=folder n-threads={threads} ! hdf5sink name=sink"
    )
    pipeline.set("source", "location", str(master))
    pipeline.set("sink", "location", str(output))
    arrivals, decoded = pipeline.stopwatch("decoder"), pipeline.stopwatch("folder")
    pipeline.run()
    with h5py.File(output) as file:
        check(master.parent, file["/entry/data"])
    output.unlink()
    return per_frame(arrivals), float(np.median(np.subtract(decoded, arrivals)[WARM_UP:]))


def run(build: Path) -> None:
    master = make_run(build / "bench-data" / "16M")
    print(f"\nFolding, 16M u32, background 0.3, {DISTINCT_FRAMES * REPEATS} frames; ms per frame")
    print("                                     in all  ratio  decoding  ratio")
    names = ("bitshuffle + C fold", "bslz4decode ! framefold", "bslz4decode ! framefold, 2 threads")
    passes = [
        (time_peer(build, master.parent), time_ours(master, 1), time_ours(master, 2))
        for _ in range(PASSES)
    ]
    best = np.min(passes, axis=0)
    peer = best[0]
    for name, (total, decoding) in zip(names, best, strict=True):
        print(
            f"{name:35} {total:7.1f} {peer[0] / total:5.1f}x "
            f"{decoding:9.1f} {peer[1] / decoding:5.1f}x"
        )
