"""Times the reading of PILATUS 6M CBF files beside fabio and CBFlib, on one thread.

Times are processor time, the system's included, with the files in the page cache.
"""

import ctypes
import ctypes.util
import hashlib
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import fabio
import h5py
import numpy as np
from fabio.cbfimage import CbfImage
from fabio.ext.byte_offset import dec_cbf32

from bench import native
from bench.timing import capped, load_library
from kit import frame_files

SHAPE = (2527, 2463)
# The mean counts in a pixel. Of the differences, none, 0.4% and 53% then have more than one byte.
BACKGROUNDS = (2, 1000, 20000)
N_FILES = 256
N_DISTINCT = 4
N_COPIES = 32  # The other files are links to these, which together have 200 MB.
N_PEER_FILES = 8  # fabio has nothing to set up, so a few files give its time for each.
ROUNDS = 3
MD5_LANES = 16
CBFLIB_NO_DIGEST = 0x0001


def pilatus_frame(background: float, seed: int) -> Any:
    frame = np.random.default_rng(seed).poisson(background, SHAPE).astype(np.int32)
    frame[np.arange(SHAPE[0]) % 212 >= 195] = -1
    frame[:, np.arange(SHAPE[1]) % 494 >= 487] = -1
    return frame


def cpu_ms() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (time.process_time() + children.ru_utime + children.ru_stime) * 1e3


def best_of_turns(jobs: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Run the jobs in turn, and return the least time of each in ms."""
    best = dict.fromkeys(jobs, float("inf"))
    for _ in range(rounds):
        for name, job in jobs.items():
            start = cpu_ms()
            job()
            best[name] = min(best[name], cpu_ms() - start)
    return best


def cbflib_decoder(path: Path, out: Any) -> Callable[[], None]:
    """Return a function that decodes a file which CBFlib has opened already."""
    library, libc = ctypes.CDLL(ctypes.util.find_library("cbf")), ctypes.CDLL(None)
    libc.fopen.restype = ctypes.c_void_p
    handle, file = ctypes.c_void_p(), ctypes.c_void_p(libc.fopen(bytes(path), b"rb"))
    library.cbf_make_handle(ctypes.byref(handle))
    library.cbf_read_widefile(handle, file, CBFLIB_NO_DIGEST)
    library.cbf_find_category(handle, b"array_data")
    library.cbf_find_column(handle, b"data")
    pixels, size = ctypes.c_void_p(out.ctypes.data), ctypes.c_size_t(out.size)

    def decode() -> None:
        if library.cbf_get_integerarray(handle, None, pixels, ctypes.c_size_t(4), 1, size, None):
            raise RuntimeError("CBFlib failed")

    return decode


def time_decoders(library: ctypes.CDLL, folder: Path, background: float) -> None:
    frame, path = pilatus_frame(background, 0), folder / "one.cbf"
    path.write_bytes(frame_files.cbf(frame))
    data = CbfImage().read(str(path), only_raw=True)
    outputs = [np.zeros_like(frame) for _ in range(3)]

    def ours(out: Any, tier: str) -> None:
        with capped(library, tier):
            size, image = ctypes.c_size_t(len(data)), native.image(out)
            library.reticle_byte_offset_decode(data, size, ctypes.byref(image), None)

    jobs: dict[str, Callable[[], object]] = {
        "ours": partial(ours, outputs[0], library.reticle_cpu_name().decode()),
        "our plain C": partial(ours, outputs[1], "c"),
        "fabio": partial(dec_cbf32, data, frame.size),
        "CBFlib": cbflib_decoder(path, outputs[2]),
    }
    times = best_of_turns(jobs, ROUNDS)
    if not all(np.array_equal(out, frame) for out in outputs):
        raise RuntimeError("a decoder gave other pixels")
    print(f"  {background:>5} counts:", ", ".join(f"{n} {ms:.1f}" for n, ms in times.items()))


class Md5Message(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_char_p), ("size", ctypes.c_size_t), ("md5", ctypes.c_char * 16))


def time_md5(library: ctypes.CDLL, paths: list[Path]) -> None:
    contents = [path.read_bytes() for path in paths[:MD5_LANES]]
    messages = (Md5Message * MD5_LANES)(
        *(Md5Message(content, len(content)) for content in contents)
    )
    jobs: dict[str, Callable[[], object]] = {
        "ours": lambda: library.reticle_md5_digests(messages, MD5_LANES),
        "OpenSSL": lambda: [hashlib.md5(content).digest() for content in contents],
    }
    times = best_of_turns(jobs, ROUNDS)
    each = ", ".join(f"{name} {ms / MD5_LANES:.1f}" for name, ms in times.items())
    print(f"MD5 of {MD5_LANES} files, ms for each: {each}")


def fold_with_numpy(paths: list[Path], planes: dict[str, Any], *, md5: bool) -> None:
    for path in paths:
        frame = CbfImage().read(str(path), check_MD5=md5).data
        valid = frame >= 0
        np.add(planes["sum"], frame, out=planes["sum"], where=valid)
        np.maximum(planes["max"], frame, out=planes["max"])
        planes["count"] += valid


def fold_with_reticle(folder: Path, *options: str) -> None:
    words = ["reticle", "fold", "run_####.cbf", "--no-shadow", "--n-threads", "1", *options]
    subprocess.run(words, cwd=folder, stdout=subprocess.DEVNULL, check=True)


def empty_planes() -> dict[str, Any]:
    types = {"sum": np.int64, "max": np.int32, "count": np.uint32}
    return {name: np.zeros(SHAPE, dtype) for name, dtype in types.items()}


def time_folding(folder: Path, paths: list[Path]) -> None:
    planes = empty_planes()
    fold_with_numpy(paths[:N_DISTINCT], planes, md5=True)
    fold_with_reticle(folder, "--output", "sum.h5")
    with h5py.File(folder / "sum.h5") as file:
        if not np.array_equal(file["entry/data/sum"][0], planes["sum"] * (N_FILES // N_DISTINCT)):
            raise RuntimeError("the two sums differ")
    print(f"Reading and folding {N_FILES} files, ms for each, with the command's start:")
    cases: dict[str, list[str]] = {"with MD5": [], "without MD5": ["--ignore-md5"]}
    for name, options in cases.items():
        jobs: dict[str, Callable[[], object]] = {
            "ours": partial(fold_with_reticle, folder, *options),
            "peer": partial(fold_with_numpy, paths[:N_PEER_FILES], planes, md5=not options),
        }
        times = best_of_turns(jobs, ROUNDS)
        ours, peer = times["ours"] / N_FILES, times["peer"] / N_PEER_FILES
        print(f"  {name}: reticle fold {ours:.1f}, fabio with NumPy {peer:.1f}: {peer / ours:.1f}x")


def run(build: Path) -> None:
    library = load_library(build)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print(f"Byte-offset decoding of a PILATUS 6M frame, ms (fabio {fabio.version}):")
        for background in BACKGROUNDS:
            time_decoders(library, folder, background)
        contents = [frame_files.cbf(pilatus_frame(2, seed)) for seed in range(N_DISTINCT)]
        paths = [folder / f"run_{number:04}.cbf" for number in range(N_FILES)]
        for number, path in enumerate(paths):
            if number < N_COPIES:
                path.write_bytes(contents[number % N_DISTINCT])
            else:
                path.hardlink_to(paths[number % N_COPIES])
        time_md5(library, paths)
        time_folding(folder, paths)
