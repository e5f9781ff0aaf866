"""Times pm2dspread ! pm2dmatch against OpenCV's linemod, and scores it, on the kit's suites."""

import ctypes
import json
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np

from bench import baseline, linemod
from bench.pipeline import Pipeline
from bench.timing import capped, load_library
from kit import make_scenes, score_scenes

SEEDS = range(101, 108)
FRAMES = 30
PASSES = 2  # On both sides, a frame's time is its best of this many passes.
BASELINE_ROUNDS = 20


def time_linemod(folder: Path) -> list[float]:
    """Return each frame's ms. linemod searches for one model at one scale in every suite."""
    detector = linemod.train(cv2.imread(str(folder / "part-a.png"), cv2.IMREAD_GRAYSCALE))
    return [
        linemod.time_frame(detector, cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), PASSES)
        for path in sorted(folder.glob("frame-*.png"))
    ]


def time_ours(
    folder: Path, threads: int, n_passes: int = PASSES, decoded: Path | None = None
) -> list[float]:
    """Return each decoded frame's ms from its arrival at pm2dspread until it leaves pm2dmatch.

    `decoded` is a folder that decode() has filled. Passes then follow each other more closely.
    """
    suite = json.loads((folder / "suite.json").read_text())
    polarity = "either" if suite["polarity_may_reverse"] else "same"
    size = f"width={make_scenes.FRAME_WIDTH},height={make_scenes.FRAME_HEIGHT}"
    source = "image/png,framerate=30/1 ! pngdec"
    files = str(decoded or folder).replace("%", "%%") + "/frame-%04d.png"
    if decoded:
        source = f"video/x-raw,format=GRAY8,{size},framerate=30/1"
        files = files.removesuffix(".png")
    passes = []
    for _ in range(n_passes):
        pipeline = Pipeline(
            f"multifilesrc name=source caps={source} ! "
            f"pm2dspread name=first n-threads={threads} ! "
            f"pm2dmatch name=matcher n-threads={threads} polarity={polarity} "
            f"scale-min={suite['scale_min']} scale-max={suite['scale_max']} ! "
            "resultjson name=last ! filesink name=sink"
        )
        pipeline.set("source", "location", files)
        pipeline.set_list("matcher", "models", [f"{folder}/{name}.png" for name in suite["models"]])
        pipeline.set("sink", "location", str((decoded or folder) / "results.jsonl"))
        starts, ends = pipeline.stopwatch("first"), pipeline.stopwatch("last")
        pipeline.run()
        passes.append(np.subtract(ends, starts))
    return list(np.min(passes, axis=0))


def decode(folder: Path, decoded: Path) -> None:
    """Write the pixels of each of a suite's frames to a file of its own."""
    for path in folder.glob("frame-*.png"):
        cv2.imread(str(path), cv2.IMREAD_GRAYSCALE).tofile(decoded / path.stem)


def score(folders: list[Path]) -> score_scenes.Report:
    def frames(name: str) -> score_scenes.Frames:
        return {
            run * FRAMES + index: frame
            for run, folder in enumerate(folders)
            for index, frame in score_scenes.read_frames(folder / name).items()
        }

    return score_scenes.score(frames("truth.jsonl"), frames("results.jsonl"))


def make_suites(build: Path, suite: str, seeds: range) -> list[Path]:
    """Return one folder of frames per seed, and render those that the build folder lacks."""
    folders = [build / "bench-data" / f"{suite}-{seed}" for seed in seeds]
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        jobs = [
            pool.submit(make_scenes.write_suite, suite, seed, FRAMES, folder)
            for seed, folder in zip(seeds, folders, strict=True)
            if not (folder / "suite.json").exists()
            or json.loads((folder / "suite.json").read_text())["frames"] != FRAMES
        ]
    for job in jobs:
        job.result()
    return folders


def time_folder(library: ctypes.CDLL, folder: Path) -> list[float]:
    """Return the mean ms of linemod, and ours on one thread, on two, and capped at AVX2."""
    times = [time_linemod(folder), time_ours(folder, 1), time_ours(folder, 2)]
    if library.reticle_cpu_name().startswith(b"avx512"):
        with capped(library, "avx2"):
            times.append(time_ours(folder, 1))
    return [float(np.mean(some)) for some in times]


def format_figure(value: float | None, digits: int) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def compare_builds(build: Path, settings: dict[str, str], suites: list[str]) -> None:
    print(f"\nMatching on one thread, {FRAMES} frames a suite: the baseline's ms, ours, and ratio")
    with baseline.comparison(build, settings) as compare, tempfile.TemporaryDirectory() as scratch:
        for suite in suites:
            (folder,) = make_suites(build, suite, SEEDS[:1])
            decode(folder, Path(scratch))
            job = partial(time_ours, folder, 1, 1, Path(scratch))
            baseline.print_row(suite, compare(job, BASELINE_ROUNDS))


def run(build: Path) -> None:
    cv2.setNumThreads(1)
    if settings := baseline.baseline_settings(build):
        compare_builds(build, settings, list(make_scenes.SUITES))
    library = load_library(build)
    print(f"\nMatching, 1280x1024, full turn, {len(SEEDS) * FRAMES} frames a suite; ms on {FRAMES}")
    print(
        "suite     linemod   ours  ratio  2 threads  AVX2        found  false"
        "  px RMS  deg RMS  scale RMS"
    )
    for suite in make_scenes.SUITES:
        folders = make_suites(build, suite, SEEDS)
        peer, ours, two, *avx2 = time_folder(library, folders[0])
        for folder in folders[1:]:
            time_ours(folder, 0, n_passes=1)
        report = score(folders)
        print(
            f"{suite:9} {peer:7.1f} {ours:6.2f} {peer / ours:5.0f}x {two:10.2f} "
            f"{format_figure(avx2[0] if avx2 else None, 2):>5} "
            f"{report.found:6}/{report.expected:<5} {report.false_positives:6} "
            f"{format_figure(report.position_error_px.rms, 3):>7} "
            f"{format_figure(report.angle_error_deg.rms, 4):>8} "
            f"{format_figure(report.scale_error.rms, 5):>10}",
            flush=True,
        )
