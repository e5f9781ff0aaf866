"""Times framefold and bslz4decode against the fastest packaged decoder and a plain C fold."""

import ctypes
import math
import time
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from bench import decoders, detector_data
from bench.decoders import Decoder, address
from bench.detector_data import DISTINCT_FRAMES
from bench.pipeline import Pipeline
from bench.timing import best_ms, capped, load_library

BATCH = 60  # The frames that framefold takes at once, if they are small enough.
N_BATCHES = 4
ROUNDS = 5  # The two sides alternate, and each side's time is its median over the rounds.


class Peer:
    """The fastest packaged decoder, followed by peer_fold.c. Its chunks are already in memory."""

    def __init__(self, build: Path, data_file: Path) -> None:
        with h5py.File(data_file) as file:
            data = file["/entry/data/data"]
            self.frame = np.empty(data.shape[1:], data.dtype)
            self.chunks = [data.id.read_direct_chunk((i, 0, 0))[1] for i in range(len(data))]
        self.library = ctypes.CDLL(str(build / "tests" / "libpeerfold.so"))
        types = {"sum": np.int64, "max": self.frame.dtype, "count": np.uint32}
        self.planes: dict[str, Any] = {n: np.zeros_like(self.frame, t) for n, t in types.items()}
        candidates = decoders.installed(build)
        self.name = min(candidates, key=lambda name: self.time_decoding(candidates[name]))
        self.decode = candidates[self.name]
        self.fold_all()
        self.expected = {name: plane.copy() for name, plane in self.planes.items()}

    def time_decoding(self, decode: Decoder) -> float:
        return float(np.median([best_ms(partial(decode, c, self.frame), 1) for c in self.chunks]))

    def fold_all(self) -> None:
        fold = getattr(self.library, f"peer_fold_{8 * self.frame.itemsize}")
        for chunk in self.chunks:
            self.decode(chunk, self.frame)
            fold(
                *map(address, (self.frame, *self.planes.values())), ctypes.c_size_t(self.frame.size)
            )

    def inflate_all(self) -> None:
        for chunk in self.chunks:
            self.library.peer_inflate(chunk, ctypes.c_size_t(math.ceil(self.frame.nbytes / 8192)))

    def check(self, output: Path, repeats: int) -> None:
        with h5py.File(output) as file:
            for name, plane in self.expected.items():
                if not np.array_equal(
                    file["entry/data"][name][0], plane * (name == "max" or repeats)
                ):
                    raise RuntimeError(f"our {name} plane differs from the peer's")


def time_fused(master: Path, threads: int, sink: str = "fakesink") -> float:
    """Return the ms per frame between the first and last batch's ends, to leave out start-up."""
    pipeline = Pipeline(f"hdf5src name=source ! framefold name=fold n-threads={threads} ! {sink}")
    pipeline.set("source", "location", str(master))
    if sink != "fakesink":
        pipeline.set("sink", "location", str(master.with_name("projection.h5")))
    arrivals = pipeline.stopwatch("fold")
    pipeline.run()
    pauses = np.diff(arrivals)
    # A long pause is the fold of a batch. These are the frames that follow such a pause.
    ends = np.flatnonzero(pauses > pauses.max() / 5) + 1
    return float(arrivals[ends[-1]] - arrivals[ends[0]]) / float(ends[-1] - ends[0])


def time_decoder(data_file: Path) -> float:
    pipeline = Pipeline(
        "hdf5src name=source ! bslz4decode name=decoder n-threads=1 ! "
        "fakesink name=sink enable-last-sample=false"
    )
    pipeline.set("source", "location", str(data_file))
    starts, ends = pipeline.stopwatch("decoder"), pipeline.stopwatch("sink")
    pipeline.run()
    return float(np.median(np.subtract(ends, starts)))


def time_round(build: Path, peer: Peer, data_file: Path, master: Path) -> list[float]:
    times = [
        best_ms(peer.fold_all, 1) / DISTINCT_FRAMES,
        best_ms(peer.inflate_all, 1) / DISTINCT_FRAMES,
        time_fused(master, 1),
        time_fused(master, 2),
        peer.time_decoding(peer.decode),
        time_decoder(data_file),
    ]
    library = load_library(build)
    if not library.reticle_cpu_name().startswith(b"avx512"):
        return times
    with capped(library, "avx2"):
        return [*times, time_fused(master, 1)]


def compare(build: Path, name: str, data_file: Path) -> None:
    peer = Peer(build, data_file)
    frames = BATCH * N_BATCHES + DISTINCT_FRAMES
    master = detector_data.repeated(data_file, frames)
    time_fused(master, 1, "hdf5sink name=sink")
    peer.check(master.with_name("projection.h5"), frames // DISTINCT_FRAMES)
    master.with_name("projection.h5").unlink()
    time.sleep(1)  # The system needs a moment to release that file's pages.
    rounds = [time_round(build, peer, data_file, master) for _ in range(ROUNDS)]
    whole, inflating, one, two, decoding, ours, *avx2 = np.median(rounds, axis=0)
    print(
        f"{name:24} {whole:6.2f} {inflating:7.2f} {one:6.2f} {whole / one:5.1f}x "
        f"{two:6.2f} {one / two:4.2f}x {f'{avx2[0]:.2f}' if avx2 else '-':>6} "
        f"{decoding:6.2f} {ours:6.2f} {decoding / ours:4.1f}x  {peer.name}",
        flush=True,
    )


def run(build: Path) -> None:
    print(f"\nms per frame; the peer is the fastest of {', '.join(decoders.installed(build))}")
    print(f"{'':25}------------------- folding -------------------- ----- decoding ----")
    print(f"{'':25}  peer  liblz4   ours        two threads    AVX2   peer   ours")
    for name in detector_data.SIMULATED:
        compare(build, name, detector_data.simulated(build, name))
    if path := detector_data.captured(build):
        compare(build, "EIGER 4M u16, captured", path)
