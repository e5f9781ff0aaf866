"""Times framefold and bslz4decode against liblz4, the fastest packaged decoder and a plain C fold.

A time on one thread is the processor time of the whole process, so it includes any reading that
another thread does. The gain from two threads is a ratio of wall times.
"""

import ctypes
import math
import time
from collections import defaultdict
from collections.abc import Callable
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
ROUNDS = 3  # The sides alternate, and each figure is its median over the rounds.
KERNEL_ROUNDS = 7  # The kernel's times are the best of this many batches.
FORMATS = {"uint16": 1, "uint32": 2}  # The values of ReticleFormat.
LOWER_TIERS = {"avx512": ["avx512-nogfni", "avx2"], "avx512-nogfni": ["avx2"]}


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
        jobs = [partial(decode, chunk, self.frame) for chunk in self.chunks[::4]]
        return float(np.median([best_ms(job, 1, time.process_time) for job in jobs]))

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


class Sentinel(ctypes.Structure):
    """ReticleSentinel."""

    _fields_ = (("enabled", ctypes.c_bool), ("value", ctypes.c_int64))


def time_kernel(library: ctypes.CDLL, peer: Peer) -> tuple[float, float]:
    """Return the wall ms per frame of reticle_fused_fold() on one thread and on two."""
    frame = peer.frame
    shape = frame.shape[1], frame.shape[0], FORMATS[frame.dtype.name]
    library.reticle_fused_add.restype = library.reticle_fused_fold.restype = ctypes.c_bool
    library.reticle_projection_size.restype = ctypes.c_size_t
    library.reticle_fold_new.restype = library.reticle_fused_new.restype = ctypes.c_void_p
    memory = np.empty(library.reticle_projection_size(*shape), np.uint8)
    fold = ctypes.c_void_p(library.reticle_fold_new(address(memory), *shape, None))
    batch = ctypes.c_void_p(library.reticle_fused_new(None))
    sentinel, culprit = Sentinel(True, np.iinfo(frame.dtype).max), ctypes.c_int()
    # Each chunk of the batch has its own memory, as in a real run.
    chunks = [np.frombuffer(c, np.uint8).copy() for c in peer.chunks * (BATCH // DISTINCT_FRAMES)]

    def time_batch(threads: int, n_chunks: int) -> float:
        for chunk in chunks[:n_chunks]:
            sizes = map(ctypes.c_size_t, (chunk.size, frame.size, frame.itemsize))
            if not library.reticle_fused_add(batch, address(chunk), *sizes, None):
                raise RuntimeError("a chunk was refused")
        start = time.perf_counter()
        if not library.reticle_fused_fold(
            batch, fold, sentinel, threads, ctypes.byref(culprit), None
        ):
            raise RuntimeError("a batch could not be folded")
        return (time.perf_counter() - start) * 1e3 / n_chunks

    time_batch(2, 1)  # This waits until the projection is cleared, and starts the second thread.
    one, two = np.min(
        [(time_batch(1, BATCH), time_batch(2, BATCH)) for _ in range(KERNEL_ROUNDS)], 0
    )
    library.reticle_fused_free(batch)
    library.reticle_fold_finish(fold)
    return one, two


def time_fused(master: Path, threads: int, sink: str = "fakesink") -> tuple[float, float]:
    """Return the wall and the processor ms per frame, from the first batch's end to the last's."""
    pipeline = Pipeline(f"hdf5src name=source ! framefold name=fold n-threads={threads} ! {sink}")
    pipeline.set("source", "location", str(master))
    if sink != "fakesink":
        pipeline.set("sink", "location", str(master.with_name("projection.h5")))
    wall, processor = pipeline.stopwatch("fold"), pipeline.stopwatch("fold", time.process_time)
    pipeline.run()
    pauses = np.diff(processor)
    # A long pause is the fold of a batch. These are the frames that follow such a pause.
    first, *_, last = np.flatnonzero(pauses > pauses.max() / 5) + 1
    n_frames = float(last - first)
    return (wall[last] - wall[first]) / n_frames, (processor[last] - processor[first]) / n_frames


def time_decoder(data_file: Path) -> float:
    pipeline = Pipeline(
        "hdf5src name=source ! bslz4decode name=decoder n-threads=1 ! "
        "fakesink name=sink enable-last-sample=false"
    )
    pipeline.set("source", "location", str(data_file))
    starts, ends = (pipeline.stopwatch(name, time.thread_time) for name in ("decoder", "sink"))
    pipeline.run()
    return float(np.median(np.subtract(ends, starts)))


def per_frame_ms(job: Callable[[], None]) -> float:
    return best_ms(job, 1, time.process_time) / DISTINCT_FRAMES


def time_round(library: ctypes.CDLL, peer: Peer, data_file: Path, master: Path) -> dict[str, float]:
    times = {"peer": per_frame_ms(peer.fold_all), "liblz4": per_frame_ms(peer.inflate_all)}
    times["one thread"], times["default"] = time_fused(master, 1)
    for tier in LOWER_TIERS.get(library.reticle_cpu_name().decode(), []):
        with capped(library, tier):
            times[tier] = time_fused(master, 1)[1]
    times["two threads"] = time_fused(master, 2)[0]
    times["peer's decoding"] = peer.time_decoding(peer.decode)
    times["decoding"] = time_decoder(data_file)
    return times


def compare(build: Path, name: str, data_file: Path) -> None:
    library, peer = load_library(build), Peer(build, data_file)
    frames = BATCH * N_BATCHES + DISTINCT_FRAMES
    master = detector_data.repeated(data_file, frames)
    time_fused(master, 2, "hdf5sink name=sink")
    peer.check(master.with_name("projection.h5"), frames // DISTINCT_FRAMES)
    master.with_name("projection.h5").unlink()
    time.sleep(1)  # The system needs a moment to release that file's pages.
    rounds = defaultdict(list)
    for _ in range(ROUNDS):
        for job, taken in time_round(library, peer, data_file, master).items():
            rounds[job].append(taken)
    ms = {job: float(np.median(times)) for job, times in rounds.items()}
    one, two = time_kernel(library, peer)

    def show(job: str, taken: float, remark: str = "") -> None:
        print(f"  {job:44} {taken:6.2f}  {remark}".rstrip(), flush=True)

    print(f"\n{name}, ms per frame")
    show("liblz4, only inflating", ms["liblz4"])
    show(f"{peer.name} + C fold", ms["peer"])
    for tier in ["default", *LOWER_TIERS.get(library.reticle_cpu_name().decode(), [])]:
        slower, faster = ms[tier] / ms["liblz4"], ms["peer"] / ms[tier]
        ratios = f"{slower:.2f}x liblz4's time, {faster:.1f}x as fast as the peer"
        show(f"hdf5src ! framefold, {tier}", ms[tier], ratios)
    show(
        "hdf5src ! framefold, two threads",
        ms["two threads"],
        f"{ms['one thread'] / ms['two threads']:.2f}x as fast as one",
    )
    show("the fold kernel alone", one)
    show("the fold kernel alone, two threads", two, f"{one / two:.2f}x as fast as one")
    decoding = ms["peer's decoding"]
    show(f"{peer.name}, decoding", decoding)
    show("bslz4decode", ms["decoding"], f"{decoding / ms['decoding']:.1f}x as fast as the peer")


def run(build: Path) -> None:
    print(f"\nThe peer is the fastest of {', '.join(decoders.installed(build))}")
    for name in detector_data.SIMULATED:
        compare(build, name, detector_data.simulated(build, name))
    if path := detector_data.captured(build):
        compare(build, "EIGER 4M u16, captured", path)
