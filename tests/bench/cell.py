"""Calibrates, matches and inspects simulated cells as a user would, and compares with their truth.

RETICLE_BENCH_SEEDS is the number of cells. They are rendered once, into the build folder.
"""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from bench.pipeline import Gst, Pipeline
from kit import make_cell

N_FRAMES = 10
PASSES = 8
EDGE_TOLERANCE = 0.12  # mm
PIXEL_SIZE = 0.17  # mm; the size of the drawing for the search with no calibration
MAX_MISS = 5.0  # pixels between a match and its part
MAX_FLAW_MISS = 0.5  # mm between a reported flaw and the true one
KINDS = {"chip": "missing", "burr": "extra", "plugged": "extra", "spot": "surface"}


@dataclass
class Score:
    parts: int = 0
    found: int = 0
    false: int = 0
    flawed: int = 0
    flaws_found: int = 0
    good: int = 0
    rejected: int = 0
    positions: list[float] = field(default_factory=list)
    angles: list[float] = field(default_factory=list)
    diameters: list[float] = field(default_factory=list)


def rms(values: Iterable[float]) -> float:
    return float(np.sqrt(np.mean(np.square(list(values)))))


def reticle(*arguments: object) -> list[dict[str, Any]]:
    done = subprocess.run(["reticle", *map(str, arguments)], capture_output=True, check=False)
    if done.returncode not in (0, 4):
        raise RuntimeError(done.stderr.decode())
    return [json.loads(line) for line in done.stdout.splitlines()]


def pixel_of(camera: dict[str, Any], part: dict[str, Any]) -> complex:
    """Return where the true camera shows a part's origin."""
    ray = np.array(camera["plane"]) @ [part["x"], part["y"], 1]
    lens = np.array(camera["matrix"]), np.array(camera["distortion"])
    return complex(*cv2.projectPoints(ray[None], np.zeros(3), np.zeros(3), *lens)[0].ravel())


def score_inspection(score: Score, part: dict[str, Any], inspection: dict[str, Any]) -> None:
    for true, circle in zip(part["diameters"], inspection["circles"], strict=True):
        if true is not None:
            score.diameters.append((circle["diameter"] or 0) - true)
    flaw = part["flaw"]
    if flaw is None:
        score.good += 1
        score.rejected += not inspection["pass"]
        return
    score.flaws_found += not inspection["pass"] and any(
        found["kind"] == KINDS[flaw["kind"]]
        and np.hypot(found["x"] - flaw["x"], found["y"] - flaw["y"]) <= MAX_FLAW_MISS
        for found in inspection["flaws"]
    )


def score_poses(score: Score, pairs: list[tuple[dict[str, Any], dict[str, Any]]]) -> None:
    """Add the errors that are left once the measured world is turned and moved onto the true."""
    true, measured = (
        np.array([complex(pose["x"], pose["y"]) for pose in poses])
        for poses in zip(*pairs, strict=True)
    )
    true, measured = true - true.mean(), measured - measured.mean()
    turn = np.angle(np.vdot(measured, true))
    score.positions += list(np.abs(measured * np.exp(1j * turn) - true))
    for part, world in pairs:
        score.angles.append((world["angle"] + np.degrees(turn) - part["angle"] + 180) % 360 - 180)


def score_cell(score: Score, cell: Path, drawing: str, calibration: Path) -> None:
    camera = json.loads((cell / "camera.json").read_text(encoding="utf-8"))
    truths = (cell / "truth.jsonl").read_text(encoding="utf-8").splitlines()
    options = "--calibration", calibration, "--inspect", "--edge-tolerance", EDGE_TOLERANCE
    lines = reticle("match", "--model", cell / drawing, *options, *sorted(cell.glob("frame-*.png")))
    pairs = []
    for truth, line in zip(map(json.loads, truths), lines, strict=True):
        matches = line["matches"]
        for part in truth["parts"]:
            score.parts += 1
            score.flawed += part["flaw"] is not None
            pixel = pixel_of(camera, part)
            near = [m for m in matches if abs(complex(m["x"], m["y"]) - pixel) <= MAX_MISS]
            if near:
                matches.remove(near[0])
                pairs.append((part, near[0]["world"]))
                score_inspection(score, part, near[0]["inspection"])
        score.false += len(matches)
    score.found += len(pairs)
    score_poses(score, pairs)


def time_elements(cell: Path, elements: str) -> np.ndarray:
    """Return the processor time in ms that the elements `first` and `last` take for each frame."""
    frames = f'location="{cell}/frame-%04d.png" loop=true num-buffers={PASSES * N_FRAMES}'
    pipeline = Pipeline(
        f"multifilesrc {frames} caps=image/png ! pngdec ! {elements} ! fakesink name=end"
    )
    times: list[float] = []

    def note(_pad: Any, _info: Any) -> Any:
        times.append(time.thread_time() * 1e3)
        return Gst.PadProbeReturn.OK

    for name in ("first", "last", "end"):
        pad = pipeline.pipeline.get_by_name(name).get_static_pad("sink")
        pad.add_probe(Gst.PadProbeType.BUFFER, note)
    pipeline.run()
    return np.diff(np.reshape(times, (PASSES, N_FRAMES, 3))).min(axis=0)


def time_cell(cell: Path, calibration: Path) -> np.ndarray:
    """Return each frame's time in ms for a plain search, a calibrated one, and the inspection."""
    quiet = "n-threads=1 post-messages=false"
    matcher = f'pm2dmatch name=first model="{cell}/part.dxf" {quiet}'
    plain = time_elements(cell, f"{matcher} pixel-size={PIXEL_SIZE} ! identity name=last")
    inspector = f"pm2dinspect name=last edge-tolerance={EDGE_TOLERANCE} {quiet}"
    whole = time_elements(cell, f'{matcher} calibration="{calibration}" ! {inspector}')
    return np.column_stack([plain[:, 0], whole])


def describe(score: Score) -> dict[str, str]:
    return {
        "parts found": f"{score.found} of {score.parts}",
        "false matches": str(score.false),
        "position, RMS in mm": f"{rms(score.positions):.4f}",
        "angle, RMS in degrees": f"{rms(score.angles):.4f}",
        "hole diameter, RMS in mm": f"{rms(score.diameters):.4f}",
        "flaws found at the right place": f"{score.flaws_found} of {score.flawed}",
        "good parts rejected": f"{score.rejected} of {score.good}",
    }


def run(build: Path) -> None:
    n_cells = int(os.environ.get("RETICLE_BENCH_SEEDS", "2"))
    scores = {"part.dxf": Score(), "part.svg": Score()}
    times = []
    for seed in range(1, n_cells + 1):
        cell = build / "bench-cells" / str(seed)
        if not (cell / f"frame-{N_FRAMES - 1:04d}.png").exists():
            make_cell.write_cell(seed, N_FRAMES, cell)
        with tempfile.TemporaryDirectory() as folder:
            calibration = Path(folder) / "camera.yaml"
            board = "--board", "9x6", "--square", make_cell.BOARD_SQUARE
            plane = "--plane", cell / "plane.png"
            reticle("calibrate", *board, *plane, cell / "views", "--output", calibration)
            for drawing, score in scores.items():
                score_cell(score, cell, drawing, calibration)
            times.append(time_cell(cell, calibration))

    print(f"\n{n_cells} simulated cells of {N_FRAMES} frames, at about {PIXEL_SIZE} mm a pixel")
    print(f"{'':32}{'from the DXF':>14}{'from the SVG':>14}")
    dxf, svg = map(describe, scores.values())
    for name, value in dxf.items():
        print(f"{name:32}{value:>14}{svg[name]:>14}")
    plain, search, inspection = np.concatenate(times).mean(axis=0)
    print("\nProcessor time for a frame on one thread, in ms")
    print(f"{'search with no calibration':32}{plain:14.2f}")
    print(f"{'calibrated search':32}{search:14.2f}")
    print(f"{'inspection':32}{inspection:14.2f}")
    print(f"{'the last two, per the first':32}{(search + inspection) / plain:13.2f}x")
