"""pm2dspread ! pm2dmatch beside OpenCV's linemod, on the same frames."""

import json
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from bench.pipeline import Pipeline
from kit import make_scenes, score_scenes

SUITES = ("clean", "clutter")
SEEDS = (101, 102, 103)
FRAMES = 10
PASSES = 3  # each frame counts with its best time, on both sides
LINEMOD_THRESHOLD = 80


def train_linemod(model: Any) -> Any:
    """One template per degree, with the settings of OpenCV's default LINE detector."""
    detector = cv2.linemod.Detector([cv2.linemod.ColorGradient_create(10, 63, 55)], [4, 8])
    height, width = model.shape
    side = int(np.hypot(width, height)) + 16
    for angle in range(360):
        turn = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), angle, 1)
        turn[:, 2] += (side - width) / 2, (side - height) / 2
        turned = cv2.warpAffine(model, turn, (side, side), borderMode=cv2.BORDER_REPLICATE)
        detector.addTemplate([cv2.cvtColor(turned, cv2.COLOR_GRAY2BGR)], "part", None)
    return detector


def time_linemod(folder: Path) -> list[float]:
    detector = train_linemod(cv2.imread(str(folder / "part-a.png"), cv2.IMREAD_GRAYSCALE))
    best = []
    for path in sorted(folder.glob("frame-*.png")):
        frame = cv2.imread(str(path), cv2.IMREAD_COLOR)
        times = []
        for _ in range(PASSES):
            start = time.perf_counter()
            detector.match([frame], LINEMOD_THRESHOLD)
            times.append((time.perf_counter() - start) * 1e3)
        best.append(min(times))
    return best


def time_ours(folder: Path, threads: int) -> list[float]:
    """From a decoded frame's arrival at pm2dspread until it leaves pm2dmatch."""
    passes = []
    for _ in range(PASSES):
        pipeline = Pipeline(
            "multifilesrc name=source caps=image/png,framerate=30/1 ! pngdec ! "
            f"pm2dspread name=first n-threads={threads} ! "
            f"pm2dmatch name=matcher n-threads={threads} ! "
            "resultjson name=last ! filesink name=sink"
        )
        pipeline.set("source", "location", str(folder).replace("%", "%%") + "/frame-%04d.png")
        pipeline.set("matcher", "model", str(folder / "part-a.png"))
        pipeline.set("sink", "location", str(folder / "results.jsonl"))
        starts, ends = pipeline.stopwatch("first"), pipeline.stopwatch("last")
        pipeline.run()
        passes.append(np.subtract(ends, starts))
    return list(np.min(passes, axis=0))


def score(folders: list[Path]) -> score_scenes.Report:
    def frames(name: str) -> score_scenes.Frames:
        return {
            run * FRAMES + index: frame
            for run, folder in enumerate(folders)
            for index, frame in score_scenes.read_frames(folder / name).items()
        }

    return score_scenes.score(frames("truth.jsonl"), frames("results.jsonl"))


def make_suite(build: Path, suite: str, seed: int) -> Path:
    folder = build / "bench-data" / f"{suite}-{seed}"
    description = folder / "suite.json"
    if not description.exists() or json.loads(description.read_text())["frames"] != FRAMES:
        make_scenes.write_suite(suite, seed, FRAMES, folder)
    return folder


def run(build: Path) -> None:
    cv2.setNumThreads(1)
    print(f"\nMatching, 1280x1024, full turn, {len(SEEDS) * FRAMES} frames a suite; ms per frame")
    print("suite    linemod   ours  ratio  2 threads     found  false  px RMS  deg RMS")
    for suite in SUITES:
        folders = [make_suite(build, suite, seed) for seed in SEEDS]
        peer = np.mean([time_linemod(folder) for folder in folders])
        ours, two = (np.mean([time_ours(folder, n) for folder in folders]) for n in (1, 2))
        report = score(folders)
        print(
            f"{suite:8} {peer:7.1f} {ours:6.2f} {peer / ours:5.0f}x {two:10.2f} "
            f"{report.found:5}/{report.expected:<3} {report.false_positives:6} "
            f"{report.position_error_px.rms:7.3f} {report.angle_error_deg.rms:8.3f}"
        )
