"""Times the partial search against the full one, on the simulated belt of pm2dtestsrc."""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from bench.pipeline import Pipeline

FRAMES = 100
PASSES = 3  # A frame's time is its best of this many passes.
INTERVAL = 10
# The settings of the source and of the matcher.
BELTS = {
    "few parts": ("fill=0.15", ""),
    "default": ("", ""),
    "fast belt": ("speed=60", ""),
    "scales 0.8 to 1.25": ("", "scale-min=0.8 scale-max=1.25"),
    "60-pixel parts": ("part-size=60", ""),
}


def search(folder: Path, source: str, matcher: str) -> tuple[Any, list[dict[str, Any]]]:
    """Return each frame's ms from pm2dspread to the end of pm2dmatch, and its result."""
    pipeline = Pipeline(
        f"pm2dtestsrc num-buffers={FRAMES} {source} ! pm2dspread name=first n-threads=1 ! "
        f"pm2dmatch name=matcher n-threads=1 track=true {matcher} ! "
        "resultjson name=last ! filesink name=sink"
    )
    pipeline.set("matcher", "model", str(folder / "part.png"))
    pipeline.set("sink", "location", str(folder / "results.jsonl"))
    starts, ends = pipeline.stopwatch("first"), pipeline.stopwatch("last")
    pipeline.run()
    lines = (folder / "results.jsonl").read_text().splitlines()
    return np.subtract(ends, starts), [json.loads(line) for line in lines]


def compare(folder: Path, name: str, source: str, matcher: str) -> None:
    model = Pipeline(
        f"pm2dtestsrc pattern=model num-buffers=1 {source} ! pngenc ! filesink name=sink"
    )
    model.set("sink", "location", str(folder / "part.png"))
    model.run()
    settings = [matcher, f"{matcher} full-search-interval={INTERVAL}"]
    passes = [[search(folder, source, some) for some in settings] for _ in range(PASSES)]
    full_ms, own_ms = np.min([[ms for ms, _ in sides] for sides in passes], axis=0).mean(axis=1)
    full, own = (results for _, results in passes[0])
    n_full, n_own = (sum(len(result["matches"]) for result in some) for some in (full, own))
    share = np.mean(["partial-search" in result for result in own])
    print(
        f"{name:20} {full_ms:6.2f} {own_ms:8.2f} {full_ms / own_ms:6.2f}x {share:8.0%} "
        f"{n_own:7}/{n_full:<6} {own[-1]['count']:4}/{full[-1]['count']}",
        flush=True,
    )


def run(_build: Path) -> None:
    print(f"\nTracking, {FRAMES} frames, one thread, ms: every frame in full, or one in {INTERVAL}")
    print("belt                   full  partial   ratio  of frames  matches      count")
    with tempfile.TemporaryDirectory() as folder:
        for name, (source, matcher) in BELTS.items():
            compare(Path(folder), name, source, matcher)
