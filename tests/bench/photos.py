"""Scores `reticle match` at default settings on the real photos, and OpenCV's linemod beside it."""

import json
import os
import subprocess
from pathlib import Path

import cv2
import numpy as np

from bench import linemod
from kit import score_photos

# The four holes of a screw photo lie on either side of this pixel.
BETWEEN_HOLES = (260, 400)
# The peer's thresholds, and the spacing of its scales as a fraction.
THRESHOLDS = (70, 80, 90)
SCALE_STEP = 0.04


def count_screws(data: Path, env: dict[str, str] | None = None) -> tuple[int, int, int]:
    """Return how many screws there are, how many are found, and how many matches are false."""
    model, photos = data / "photos/screws-on-wood/model.png", data / "jobs/screws-presence"
    output = subprocess.check_output(["reticle", "match", "--model", model, photos], env=env)
    n_screws = n_found = n_matches = 0
    for line in map(json.loads, output.splitlines()):
        # The name has a digit for each hole, which is 1 if the hole holds a screw.
        holes = Path(line["source"]).stem[-4:]
        places = {
            (match["x"] > BETWEEN_HOLES[0]) + 2 * (match["y"] > BETWEEN_HOLES[1])
            for match in line["matches"]
        }
        n_screws += holes.count("1")
        n_found += sum(holes[place] == "1" for place in places)
        n_matches += len(line["matches"])
    return n_screws, n_found, n_matches - n_found


def score_linemod(folders: list[Path]) -> None:
    """Print the peer's figures at several thresholds, since it has no default."""
    found = {}
    for folder in folders:
        truth = json.loads((folder / "expected.json").read_text())
        low, high = truth["scale_min"], truth["scale_max"]
        scales = np.geomspace(low, high, 1 + round(np.log(high / low) / SCALE_STEP)).tolist()
        model, scene = (cv2.imread(str(folder / name)) for name in ("model.png", "scene.png"))
        found[folder] = linemod.find(model, scene, scales, min(THRESHOLDS))
    for threshold in THRESHOLDS:
        outcomes = [
            score_photos.score_matches(folder, [m for m in matches if m["score"] >= threshold])
            for folder, matches in found.items()
        ]
        print(f"linemod, threshold {threshold}: {score_photos.summary(outcomes)}")


def run(_build: Path) -> None:
    if not os.environ.get("RETICLE_TEST_DATA"):
        raise SystemExit("Set RETICLE_TEST_DATA to the folder of real data; see docs/testing.md")
    data = Path(os.environ["RETICLE_TEST_DATA"])
    outcomes = []
    for labels in sorted(data.glob("photos/*/expected.json")):
        outcomes.append(score_photos.score_case(labels.parent))
        print(f"{labels.parent.name:24} {outcomes[-1]}", flush=True)
    print(score_photos.summary(outcomes))
    n_screws, n_found, n_false = count_screws(data)
    print(f"Screws, with one model: {n_found}/{n_screws}, {n_false} false", flush=True)
    score_linemod([labels.parent for labels in sorted(data.glob("photos/*/expected.json"))])
