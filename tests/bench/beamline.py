"""Times whole jobs on a 16M detector: folding against h5py and NumPy, the shadow, the stream."""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np

from bench import detector_data
from bench.baseline import baseline_settings
from bench.pipeline import Pipeline
from bench.timing import best_ms

FRAMES = 60
ROUNDS = 3
COMMAND_ROUNDS = 9  # A command's time varies with the state of the pages that it is given.
SERIES = 15
NAME = "16M u32, background 0.3"
# A child's peak memory starts at its parent's size, so this small script starts the command.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
# For each name, the words of a command and the variables that it needs.
Commands = dict[str, tuple[list[str], dict[str, str]]]


def fold_with_numpy(master: Path, output: Path) -> None:
    """The peer's fold. It decodes with hdf5plugin's filter, if `./run bench` installed that."""
    with h5py.File(master) as file, h5py.File(output, "w") as out:
        stacks = list(file["entry/data"].values())
        frame = np.empty(stacks[0].shape[1:], stacks[0].dtype)
        total, count = np.zeros(frame.shape, np.int64), np.zeros(frame.shape, np.uint32)
        largest = np.zeros_like(frame)
        for stack in stacks:
            for index in range(len(stack)):
                stack.read_direct(frame, np.s_[index])
                valid = frame != np.iinfo(frame.dtype).max
                np.add(total, frame, out=total, where=valid)
                np.maximum(largest, frame, out=largest, where=valid)
                count += valid
        out["sum"], out["max"], out["count"] = total, largest, count


def time_command(
    words: list[str], output: Path, environment: dict[str, str]
) -> tuple[float, float]:
    """Return the command's wall time in seconds, and its peak resident memory in MB."""
    report = subprocess.check_output(
        [sys.executable, "-c", MEASURE, *words], env=os.environ | environment
    )
    seconds, kilobytes = map(float, report.split())
    output.unlink()
    return seconds, kilobytes * 1024 / 1e6


def time_commands(build: Path, data_file: Path) -> None:
    output = data_file.with_name("projection.h5")
    short, long = (detector_data.repeated(data_file, n) for n in (FRAMES, 10 * FRAMES))

    def fold(master: Path, *options: str) -> list[str]:
        return ["reticle", "fold", str(master), "--output", str(output), *options]

    def measure(commands: Commands, n_rounds: int) -> dict[str, list[float]]:
        rounds = [
            [time_command(w, output, e) for w, e in commands.values()] for _ in range(n_rounds)
        ]
        return dict(zip(commands, np.median(rounds, axis=0).tolist(), strict=True))

    compared: Commands = {"ours": (fold(short), {})}
    if settings := baseline_settings(build):
        compared["the baseline"] = fold(short), settings
    measure(compared, 1)  # This writes the registries, and loads the data into the page cache.
    figures = measure(compared, COMMAND_ROUNDS)
    others: Commands = {
        "ours, one thread": (fold(short, "--n-threads=1"), {}),
        f"ours, {10 * FRAMES} frames": (fold(long), {}),
        "h5py + NumPy": (
            [sys.executable, "-m", "bench.beamline", str(short), str(output)],
            {"PYTHONPATH": f"{os.environ['PYTHONPATH']}:{build / 'bench-peers' / 'pypi'}"},
        ),
    }
    figures |= measure(others, ROUNDS)
    print(f"\nreticle fold --output, {FRAMES} frames of {NAME}: time, over ours, and peak memory")
    for name, (seconds, megabytes) in figures.items():
        print(
            f"{name:20} {seconds:6.2f} s {seconds / figures['ours'][0]:6.2f}x {megabytes:6.0f} MB"
        )


def time_threads(data_file: Path) -> None:
    """The source follows the fold's n-threads. The time includes opening the run and its mask."""
    master = detector_data.repeated(data_file, 10 * FRAMES)

    def seconds(threads: int) -> float:
        pipeline = Pipeline(f"hdf5src name=source ! framefold n-threads={threads} ! fakesink")
        pipeline.set("source", "location", str(master))
        return best_ms(pipeline.run, 1) / 1e3

    one, two = np.median([[seconds(1), seconds(2)] for _ in range(ROUNDS + 2)], axis=0)
    print(
        f"\nhdf5src ! framefold, {10 * FRAMES} frames: {one:.2f} s on one thread, "
        f"{two:.2f} s on two, {one / two:.2f}x"
    )


def time_shadow(data_file: Path) -> None:
    rounds = []
    for _ in range(ROUNDS):
        pipeline = Pipeline(
            "hdf5src name=source ! framefold name=fold n-threads=1 ! shadowfind name=given "
            "n-threads=1 ! shadowfind name=estimated n-threads=1 beam-x=0 beam-y=0 ! "
            "fakesink name=end"
        )
        pipeline.set("source", "location", str(detector_data.repeated(data_file, FRAMES)))
        watches = [pipeline.stopwatch(name) for name in ("fold", "given", "estimated", "end")]
        pipeline.run()
        rounds.append(np.diff([times[0] for times in watches]))
    fold, given, estimated = np.median(rounds, axis=0)
    print(
        f"\nms on one thread: fold {fold:.0f}, shadow {given:.0f}, with no centre {estimated:.0f}"
    )


def time_stream(data_file: Path, api: int) -> None:
    """The sender waits for a slow receiver, so its rate is the highest that loses nothing."""
    words = [
        sys.executable,
        "-m",
        "kit.replay_stream",
        str(detector_data.repeated(data_file, FRAMES)),
    ]
    with subprocess.Popen(
        [*words, f"--api={api}", f"--series={SERIES}"], stdout=subprocess.PIPE
    ) as sender:
        assert sender.stdout
        pipeline = Pipeline(f"dectrissrc name=source num-series={SERIES} ! framefold ! fakesink")
        pipeline.set("source", "uri", sender.stdout.readline().decode().strip())
        seconds = best_ms(pipeline.run, 1) / 1e3
        sent = json.loads(sender.stdout.readline())["frames"]
    received, missing = (
        pipeline.get("source", f"frames-{name}") for name in ("received", "missing")
    )
    print(f"V{api}: {received / seconds:.0f} Hz; {received} of {sent} arrived, {missing} missing")


def run(build: Path) -> None:
    data_file = detector_data.simulated(build, NAME)
    time_commands(build, data_file)
    time_threads(data_file)
    time_shadow(data_file)
    print("\ndectrissrc ! framefold on loopback, with the sender on the same cores")
    for api in 1, 2:
        time_stream(data_file, api)


if __name__ == "__main__":
    if importlib.util.find_spec("hdf5plugin"):
        importlib.import_module("hdf5plugin").register("bshuf", force=True)
    fold_with_numpy(*map(Path, sys.argv[1:]))
