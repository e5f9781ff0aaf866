"""Times spot finding: the kernel beside DIALS on a 6M frame, and a 4M stream at 100 Hz."""

import ctypes
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import byref, c_bool, c_double, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from bench import detector_data, native
from bench.pipeline import Pipeline
from bench.timing import load_library
from kit import make_dataset

# A PILATUS 6M. The frames of one case together are larger than the processor's cache.
DETECTOR = make_dataset.Detector((12, 5), (195, 487), (17, 7))
DISTINCT_FRAMES = 3
PASSES = 7
CASES = [("u32", 0.1), ("u32", 1), ("u32", 10), ("u32", 100), ("i32", 1), ("u16", 1)]
# DIALS leaves pixels of this value and above out of its windows.
DIALS_LIMIT = 1 << 24

STREAM_RATE = 100
STREAM_FRAMES = 600


class Finder:
    """A ReticleSpotFinder with a mask and a geometry, as spotfind sets one up."""

    def __init__(self, library: ctypes.CDLL, scene: make_dataset.Scene) -> None:
        self.library = library
        library.reticle_spot_finder_new.restype = library.reticle_geometry_new.restype = c_void_p
        library.reticle_spot_finder_find.restype = c_bool
        library.reticle_spot_finder_count.restype = c_size_t
        self.handle = c_void_p(library.reticle_spot_finder_new(None))
        mask = np.ascontiguousarray(scene.pixel_mask != 0)
        library.reticle_spot_finder_set_mask(
            self.handle, c_void_p(mask.ctypes.data), *mask.shape[::-1], None
        )
        values = map(c_double, (*scene.center, 0.3, 172e-6, 172e-6, 1))
        geometry = c_void_p(library.reticle_geometry_new(*values, None))
        library.reticle_spot_finder_set_geometry(
            self.handle, geometry, c_double(0), c_double(0), None
        )
        library.reticle_geometry_free(geometry)

    def find(self, frame: Any, threads: int) -> int:
        view = native.image(frame)
        if not self.library.reticle_spot_finder_find(self.handle, byref(view), threads, None):
            raise RuntimeError("reticle_spot_finder_find failed")
        return int(self.library.reticle_spot_finder_count(self.handle))

    def strong_pixels(self, frame: Any) -> Any:
        self.find(frame, 1)
        strong = np.empty(frame.shape, np.uint8)
        self.library.reticle_spot_finder_strong_mask(self.handle, byref(native.image(strong)), None)
        return strong.astype(bool)

    def best_ms(self, frames: list[Any], threads: int, clock: Callable[[], float]) -> float:
        """Return the time per frame of the quickest pass over all the frames."""
        times = []
        for _ in range(PASSES):
            start = clock()
            for frame in frames:
                self.find(frame, threads)
            times.append(clock() - start)
        return min(times) * 1e3 / len(frames)


def find_dials(build: Path) -> Path | None:
    """Return the Python of the DIALS on the PATH, or else of one from conda-forge."""
    program = shutil.which("dials.import")
    folder = Path(program).parent if program else build / "bench-peers" / "dials" / "bin"
    if not folder.exists() and shutil.which("micromamba"):
        words = ["micromamba", "create", "-q", "-y", "-c", "conda-forge", "dials", "-p"]
        subprocess.run([*words, folder.parent], check=False)
    python = shutil.which("dials.python", path=folder) or shutil.which("python", path=folder)
    return Path(python) if python else None


@contextmanager
def dials_peer(python: Path) -> Iterator[Callable[[Any, Any], tuple[float, Any]]]:
    """Give a function that returns DIALS's time in ms for a frame, and its strong pixels."""
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    words = [python, Path(__file__).with_name("peer_dials.py")]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
        ) as peer,
    ):

        def threshold(frame: Any, valid: Any) -> tuple[float, Any]:
            assert peer.stdin
            assert peer.stdout
            np.save(f"{folder}/frame.npy", frame)
            np.save(f"{folder}/valid.npy", valid)
            print(folder, file=peer.stdin, flush=True)
            return float(peer.stdout.readline()), np.load(f"{folder}/strong.npy")

        yield threshold


def run_kernel(build: Path) -> None:
    python = find_dials(build)
    if not python:
        print("No spot finding: it needs dials.import or micromamba on the PATH")
        return
    library = load_library(build)
    height, width = DETECTOR.shape
    print(f"\nSpots of a {width}x{height} frame, in ms. DIALS only thresholds, on one thread.")
    print("type background spots   DIALS    ours  ratio  2 threads  gain  pixels that differ")
    with dials_peer(python) as dials:
        for name, background in CASES:
            scene = make_dataset.Scene(DETECTOR, np.dtype(make_dataset.DTYPES[name]), background, 1)
            frame = scene.next_frame()
            frame[(frame >= DIALS_LIMIT) & (frame != scene.sentinel)] = DIALS_LIMIT // 256
            frames = [frame.copy() for _ in range(DISTINCT_FRAMES)]
            finder = Finder(library, scene)
            theirs, strong = dials(frame, (scene.pixel_mask == 0) & (frame != scene.sentinel))
            ours = finder.best_ms(frames, 1, time.thread_time)
            one, two = (finder.best_ms(frames, n, time.perf_counter) for n in (1, 2))
            n_different = np.count_nonzero(strong != finder.strong_pixels(frame))
            print(
                f"{name:4} {background:10} {finder.find(frame, 1):5} {theirs:7.1f} {ours:7.2f} "
                f"{theirs / ours:5.1f}x {two:10.2f} {one / two:4.2f}x {n_different:19}"
            )
            library.reticle_spot_finder_free(finder.handle)


def time_stream(master: Path, api: int, rate: int) -> None:
    """The sender waits for a slow receiver, so the stream keeps its rate only if we keep up."""
    words = [sys.executable, "-m", "kit.replay_stream", str(master), f"--api={api}"]
    with subprocess.Popen([*words, f"--fps={rate}"], stdout=subprocess.PIPE) as sender:
        assert sender.stdout
        pipeline = Pipeline(
            "dectrissrc name=source num-series=1 ! spotfind name=spots ! framefold ! fakesink"
        )
        pipeline.set("source", "uri", sender.stdout.readline().decode().strip())
        times = pipeline.stopwatch("spots")
        start = time.process_time()
        pipeline.run()
        processor_ms = (time.process_time() - start) * 1e3
        sent = json.loads(sender.stdout.readline())["frames"]
    arrivals = np.array(times) - times[0]
    report = f"{(len(times) - 1) / arrivals[-1] * 1e3:5.1f} Hz"
    if rate:
        delay = np.ptp(arrivals - np.arange(len(times)) * 1e3 / rate)
        report += f", at most {delay:.0f} ms behind"
    print(
        f"V{api}, sent {f'at {rate} Hz' if rate else 'at once'}: {report}; {len(times)} of {sent} "
        f"frames, {pipeline.get('source', 'frames-missing')} missing; "
        f"{processor_ms / len(times):.1f} ms of processor time a frame"
    )


def run_stream(build: Path) -> None:
    captured = detector_data.captured(build)
    data_file = captured or detector_data.simulated(build, "4M u16, background 200")
    print(
        f"\ndectrissrc ! spotfind ! framefold on {'captured' if captured else 'simulated'} 4M "
        "frames, with the sender on the same cores"
    )
    master = detector_data.repeated(data_file, STREAM_FRAMES)
    for api, rate in (1, STREAM_RATE), (2, STREAM_RATE), (1, 0):
        time_stream(master, api, rate)
