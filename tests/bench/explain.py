"""Spoils one setting at a time on real photos, and follows the advice of `explain` for each miss.

A part is used only if the search finds it with the right settings. The point that is given is the
labelled position, moved by up to 15% of the model's shorter side, as a click would be.
"""

import json
import math
import os
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

PARTS_PER_PHOTO = 2
Settings = Mapping[str, Any]
Match = Mapping[str, Any]


@dataclass(frozen=True)
class Photo:
    folder: Path
    truth: Mapping[str, Any]
    model_size: tuple[int, ...]

    def search(self, settings: Settings, scene: Path | None = None) -> Any:
        words = [
            f"--{name}={','.join(map(str, value)) if isinstance(value, list) else value}"
            for name, value in settings.items()
        ]
        files = self.folder / "model.png", scene or self.folder / "scene.png"
        command = ["reticle", "match", "--n-threads=1", *words, "--model", *map(str, files)]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    def match_of(self, label: Match, result: Any) -> Match | None:
        """Return the match that lies within 5 degrees and 3 px of the label, or 2% of the model."""
        gate, period = max(3, 0.02 * max(self.model_size)), self.truth.get("symmetry_degrees", 360)
        for match in result["matches"]:
            distance = math.hypot(match["x"] - label["x"], match["y"] - label["y"])
            if (
                distance <= gate
                and abs(math.remainder(match["angle"] - label["angle"], period)) <= 5
            ):
                return dict(match)
        return None


def spoilings(match: Match, rng: np.random.Generator) -> Iterator[tuple[str, Settings]]:
    """Yield settings that should lose the match. For "polarity", the caller inverts the scene."""
    scale = round(match["scale"] * rng.choice([0.6, 0.8, 1.25, 1.6]), 2)
    yield "scale", {"scale-min": scale, "scale-max": scale}
    angle = round(match["angle"] + rng.choice([-1, 1]) * rng.uniform(25, 150))
    yield "angle", {"angle-min": angle - 10, "angle-max": angle + 10}
    yield "polarity", {}
    yield "score", {"min-score": min(round(match["score"] + rng.uniform(0.03, 0.3), 2), 1)}


def run(_build: Path) -> None:
    data = os.environ.get("RETICLE_TEST_DATA")
    if not data:
        print("No figures for explain: RETICLE_TEST_DATA is not set")
        return
    rng = np.random.default_rng(int(os.environ.get("RETICLE_TEST_SEED", "1")))
    counts: Counter[tuple[str, str]] = Counter()
    seconds = []
    for path in sorted(Path(data).glob("photos/*/expected.json")):
        truth = json.loads(path.read_text())
        photo = Photo(path.parent, truth, cv2.imread(str(path.parent / "model.png")).shape[:2])
        right = {"scale-min": truth["scale_min"], "scale-max": truth["scale_max"]}
        result, picture = photo.search(right), cv2.imread(str(path.parent / "scene.png"))
        found = [(m, own) for m in truth["matches"] if (own := photo.match_of(m, result))]
        with tempfile.TemporaryDirectory() as folder:
            inverted = Path(folder) / "inverted.png"
            cv2.imwrite(str(inverted), 255 - picture)
            for index in rng.permutation(len(found))[:PARTS_PER_PHOTO]:
                label, match = found[index]
                for kind, wrong in spoilings(match, rng):
                    scene = inverted if kind == "polarity" else None
                    slip = rng.uniform(-0.15, 0.15, 2) * min(photo.model_size) * match["scale"]
                    clicked = np.add(slip, (label["x"], label["y"]))
                    point = np.clip(clicked, 0, np.subtract(picture.shape[1::-1], 1))
                    settings, start = {**right, **wrong}, time.perf_counter()
                    spoilt = photo.search({**settings, "explain": point.round().tolist()}, scene)
                    if photo.match_of(label, spoilt):
                        continue
                    seconds.append(time.perf_counter() - start)
                    explanation = spoilt["explanation"]
                    advised = photo.search({**settings, **explanation["advice"]}, scene)
                    cured = photo.match_of(label, advised) is not None
                    counts[kind, "misses"] += 1
                    counts[kind, "found"] += cured
                    counts[kind, "named"] += explanation["lost-at"] == kind
                    counts[kind, "single"] += cured and len(explanation["advice"]) == 1
                    if not cured or explanation["lost-at"] != kind:
                        print(
                            f"{'Other stage' if cured else 'Not found'}: {path.parent.name} at "
                            f"{point.round()}, {kind} {wrong}: {explanation['lost-at']}, "
                            f"{explanation['advice']}"
                        )

    columns = "misses", "found", "named", "single"
    print("| Spoilt | Misses | Found with the advice | `lost-at` names it | One setting advised |")
    print("|---|---|---|---|---|")
    kinds = "scale", "angle", "polarity", "score"
    for name, group in *((kind, [kind]) for kind in kinds), ("all", list(kinds)):
        row = (sum(counts[kind, column] for kind in group) for column in columns)
        print(f"| {name} | " + " | ".join(map(str, row)) + " |")
    print(
        f"A command with --explain: median {np.median(seconds):.2f} s, longest {max(seconds):.1f} s"
    )
