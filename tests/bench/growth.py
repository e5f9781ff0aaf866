"""How the cost of matching grows with frame size, bit depth and clutter; training; threads."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from bench import baseline, linemod
from bench.match import SEEDS, decode, make_suites, time_ours
from bench.pipeline import Pipeline
from bench.timing import best_ms

REPEATS = 8
THREAD_ROUNDS = 30
SMALL_MODEL = 25  # pixels a side


def memory_mb(field: str) -> float:
    lines = Path("/proc/self/status").read_text(encoding="utf-8").splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def time_raw(
    path: Path, caps: str, model: Path, settings: str, repeats: int = REPEATS, threads: int = 1
) -> tuple[float, float]:
    """Return the frame's best ms, and the MB that the process grew by, the frame included."""
    pipeline = Pipeline(
        f"multifilesrc name=source num-buffers={repeats} caps=video/x-raw,{caps},framerate=30/1 ! "
        f"pm2dspread name=first n-threads={threads} ! "
        f"pm2dmatch name=matcher n-threads={threads} {settings} ! "
        "fakesink name=last enable-last-sample=false"
    )
    pipeline.set("source", "location", str(path))
    pipeline.set("matcher", "model", str(model))
    starts, ends = pipeline.stopwatch("first"), pipeline.stopwatch("last")
    before = memory_mb("VmRSS")
    pipeline.run()
    return float(np.subtract(ends, starts).min()), memory_mb("VmHWM") - before


def time_frame(frame: Any, model: Path, settings: str = "") -> tuple[float, float]:
    """Call time_raw() in a new process, so that the peak memory is due to this frame alone."""
    kind = "GRAY8" if frame.itemsize == 1 else "GRAY16_LE"
    caps = f"format={kind},width={frame.shape[1]},height={frame.shape[0]}"
    with (
        tempfile.NamedTemporaryFile() as file,
        ProcessPoolExecutor(1, get_context("spawn")) as pool,
    ):
        frame.tofile(file.name)
        return pool.submit(time_raw, Path(file.name), caps, model, settings).result()


def time_training(folder: Path) -> None:
    """Our time is the element's whole start: reading the file, training and making variants."""
    picture, trained = folder / "part.png", folder / "part.pm2d"
    pipeline = Pipeline("pm2dtestsrc pattern=model num-buffers=1 ! pngenc ! filesink name=sink")
    pipeline.set("sink", "location", str(picture))
    pipeline.run()
    peer = best_ms(partial(linemod.train, cv2.imread(str(picture), cv2.IMREAD_GRAYSCALE)), 3)
    print(f"\nTraining a 200x200 model for a full turn; ms\n{'linemod':24} {peer:8.1f}")

    matcher = Pipeline("pm2dmatch name=matcher n-threads=1 ! fakesink async=false")
    matcher.set("matcher", "model", str(picture))
    matcher.set("matcher", "save-model", str(trained))
    matcher.start_and_stop()
    matcher.set("matcher", "save-model", None)
    for name, model in ("from the picture", picture), ("from its model file", trained):
        matcher.set("matcher", "model", str(model))
        ms = best_ms(matcher.start_and_stop, 20)
        print(f"{name:24} {ms:8.1f} {peer / ms:6.0f}x")


def time_sizes(frame: Any, model: Path) -> None:
    print("\nA clutter frame, tiled   megapixels      ms  ms per MP     MB  MB per MP")
    cases = [("8 bits", np.tile(frame, n)) for n in ((1, 1), (2, 2), (3, 3), (5, 4))]
    for name, tiled in [*cases, ("12 bits", frame.astype(np.uint16) << 4)]:
        (ms, mb), size = time_frame(tiled, model), tiled.size / 1e6
        print(f"{name:24} {size:10.1f} {ms:7.2f} {ms / size:10.2f} {mb:6.0f} {mb / size:10.1f}")


def time_busy(frame: Any, model: Path) -> None:
    y, x = np.indices(frame.shape)
    noise = np.random.default_rng(1).integers(0, 256, frame.shape)
    frames = {
        "noise": noise,
        "coarse noise": noise[y // 6, x // 6],
        "checkerboard": (x // 16 + y // 16) % 2 * 255,
        "stripes": (x + y // 3) // 12 % 2 * 255,
    }
    usual = time_frame(frame, model)[0]
    print("\nTime / a clutter frame's default settings  min-score=0.2 polarity=any")
    for name, busy in frames.items():
        strict, lax = (
            time_frame(busy.astype(np.uint8), model, settings)[0] / usual
            for settings in ("", "min-score=0.2 polarity=any")
        )
        print(f"{name:24} {strict:16.1f} {lax:27.1f}")


def time_twice(path: Path, caps: str, model: Path, threads: int = 1) -> list[float]:
    """Return the better of two times. The first includes allocating the search's memory."""
    return [time_raw(path, caps, model, "", 2, threads)[0]]


def time_small_model(build: Path) -> None:
    """A model this small has no coarser level, so every position of the frame is scored."""
    print(f"\nA {SMALL_MODEL}x{SMALL_MODEL} model in 12 megapixels of a suite's frames; ms")
    settings = baseline.baseline_settings(build)
    if settings:
        print("For each tier, on one thread: the baseline, ours, and ratio")
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        compare = stack.enter_context(baseline.comparison(build, settings)) if settings else None
        for suite in "clean", "clutter":
            (folder,) = make_suites(build, suite, SEEDS[:1])
            part, *frames = (
                cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
                for path in [folder / "part-a.png", *sorted(folder.glob("frame-*.png"))[:9]]
            )
            shrink = partial(cv2.resize, dsize=None, interpolation=cv2.INTER_AREA)
            factor = SMALL_MODEL / max(part.shape)
            cv2.imwrite(str(scratch / "model.png"), shrink(part, fx=factor, fy=factor))
            # Each of the nine frames gets a copy of itself in which the parts have that size.
            for frame in frames:
                small = shrink(frame, fx=factor, fy=factor)
                frame[: small.shape[0], : small.shape[1]] = small
            whole = np.block([frames[:3], frames[3:6], frames[6:]])
            whole.tofile(scratch / "frame")
            caps = f"format=GRAY8,width={whole.shape[1]},height={whole.shape[0]}"
            job = partial(time_twice, scratch / "frame", caps, scratch / "model.png")
            one, two = np.min([job(1) + job(2) for _ in range(4)], axis=0)
            print(f"{suite:10} 1 thread {one:7.2f}, 2 threads {two:7.2f} {one / two:5.2f}x")
            if compare:
                baseline.print_row(suite, compare(job, 4))


def time_threads(folder: Path) -> None:
    """One and two threads alternate, because a shared machine's speed changes every second."""
    with tempfile.TemporaryDirectory() as scratch:
        decode(folder, Path(scratch))
        rounds = [
            [time_ours(folder, threads, 1, Path(scratch)) for threads in (1, 2)]
            for _ in range(THREAD_ROUNDS)
        ]
    print("\nThe suite `many`; ms     1 thread  2 threads")
    for name, over_rounds in ("mean", np.mean(rounds, 0)), ("best", np.min(rounds, 0)):
        one, two = over_rounds.mean(axis=1)
        print(f"{name:24} {one:8.2f} {two:10.2f} {one / two:5.2f}x")


def run(build: Path) -> None:
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as scratch:
        time_training(Path(scratch))
    (folder,) = make_suites(build, "clutter", SEEDS[:1])
    frame = cv2.imread(str(folder / "frame-0000.png"), cv2.IMREAD_GRAYSCALE)
    time_sizes(frame, folder / "part-a.png")
    time_busy(frame, folder / "part-a.png")
    time_small_model(build)
    time_threads(make_suites(build, "many", SEEDS[:1])[0])
