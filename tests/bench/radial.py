"""Times radialprofile beside pyFAI's integrate1d, on a 6M frame with a tilted geometry."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bench.pipeline import Gst, Pipeline

WIDTH, HEIGHT = 2463, 2527
PONI = """poni_version: 2.1
Detector: Pilatus6M
Detector_config: {"orientation": 3}
Distance: 0.25
Poni1: 0.21
Poni2: 0.2
Rot1: 0.05
Rot2: -0.03
Rot3: 0.4
Wavelength: 1e-10
"""
CASES = [("S32", 0.1), ("S32", 1), ("S32", 10), ("S32", 100), ("U16", 10), ("F32", 10)]
DTYPES = {"S32": np.int32, "U16": np.uint16, "F32": np.float32}
# The copies of a frame together are larger than the processor's cache.
COPIES = 4
PASSES = 20


def find_pyfai(build: Path) -> Path | None:
    """Return the Python of an environment with conda-forge's pyFAI, which is made if need be."""
    prefix = build / "bench-peers" / "pyfai"
    if not prefix.exists() and shutil.which("micromamba"):
        words = ["micromamba", "create", "-q", "-y", "-c", "conda-forge", "pyfai", "-p"]
        subprocess.run([*words, prefix], check=False)
    python = prefix / "bin" / "python"
    return python if python.exists() else None


def record_times(pipeline: Pipeline, element: str, clock: Callable[[], float]) -> list[float]:
    """Return a list that gets the clock's time in ms at which each buffer reaches the element."""
    times: list[float] = []

    def note(_pad: Any, _info: Any) -> Any:
        times.append(clock() * 1e3)
        return Gst.PadProbeReturn.OK

    pad = pipeline.pipeline.get_by_name(element).get_static_pad("sink")
    pad.add_probe(Gst.PadProbeType.BUFFER, note)
    return times


def time_element(
    folder: Path, frame: Any, name: str, threads: int, clock: Callable[[], float]
) -> tuple[float, Any]:
    """Return the ms per frame that radialprofile takes in its quickest pass, and the profile."""
    pipeline = Pipeline(
        f"appsrc name=source max-bytes=0 ! video/x-scalar,format={name},width={WIDTH},"
        f"height={HEIGHT},channels=1 ! radialprofile name=profile n-threads={threads} ! "
        "resultjson name=json ! filesink name=sink"
    )
    pipeline.set("profile", "poni", str(folder / "geometry.poni"))
    pipeline.set("profile", "mask", str(folder / "mask.npy"))
    pipeline.set("sink", "location", str(folder / "lines.json"))
    starts, ends = (record_times(pipeline, each, clock) for each in ("profile", "json"))
    source = pipeline.pipeline.get_by_name("source")
    buffers = [Gst.Buffer.new_wrapped(frame.tobytes()) for _ in range(COPIES)]
    pipeline.pipeline.set_state(Gst.State.PAUSED)
    for buffer in buffers * PASSES:
        source.emit("push-buffer", buffer)
    source.emit("end-of-stream")
    pipeline.run()
    passes = np.subtract(ends, starts).reshape(PASSES, COPIES).mean(axis=1)
    line = (folder / "lines.json").read_text().splitlines()[-1]
    return float(passes.min()), np.array(json.loads(line)["profile"]["intensity"], float)


def write_inputs(folder: Path) -> list[Any]:
    """Write the geometry, the mask of the gaps between modules, and a frame for each case."""
    rows, columns = np.ogrid[:HEIGHT, :WIDTH]
    mask = (rows % 212 >= 195) | (columns % 494 >= 487)
    np.save(folder / "mask.npy", mask)
    (folder / "geometry.poni").write_text(PONI)
    random, frames = np.random.default_rng(1), []
    for index, (name, background) in enumerate(CASES):
        frames.append(random.poisson(background, mask.shape).astype(DTYPES[name]))
        np.save(folder / f"frame-{index}.npy", frames[-1])
    return frames


def run(build: Path) -> None:
    python = find_pyfai(build)
    if not python:
        print("No radial profile: it needs micromamba on the PATH, to fetch pyFAI")
        return
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        frames = write_inputs(folder)
        words = [python, Path(__file__).with_name("peer_pyfai.py"), folder]
        output = subprocess.run(words, env=environment, stdout=subprocess.PIPE, check=True).stdout
        peers = [json.loads(line) for line in output.splitlines()]
        print(
            f"\nA profile of 1,000 bins of a {WIDTH}x{HEIGHT} frame, in ms. "
            f"pyFAI {peers[0]['version']} uses CSR with no splitting, on one thread."
        )
        print("type background   pyFAI    ours  ratio  2 threads  gain  largest difference")
        for (kind, background), frame, peer in zip(CASES, frames, peers, strict=True):
            ours, profile = time_element(folder, frame, kind, 1, time.thread_time)
            one, two = (time_element(folder, frame, kind, n, time.perf_counter)[0] for n in (1, 2))
            difference = np.nanmax(np.abs(profile - peer["intensity"])) / background
            print(
                f"{kind:4} {background:10} {peer['ms']:7.1f} {ours:7.2f} {peer['ms'] / ours:5.1f}x "
                f"{two:10.2f} {one / two:4.2f}x {difference:19.1e}"
            )
