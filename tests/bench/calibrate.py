"""Measures the error of `reticle calibrate` on simulated cells, beside OpenCV's usual recipe.

The error is that of world positions after a rigid fit. It is measured where a whole part can lie,
and over the whole frame. Rendering takes about 8 seconds for each cell.
"""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from kit import make_cell

SEEDS = range(1, 11)
MARGINS = (150, 0)  # pixels from the frame's border
Matrix = NDArray[np.float64]
Calibration = tuple[Matrix, Matrix, Matrix]  # the camera matrix, the distortion and the homography


def to_world(calibration: Calibration, pixels: Matrix) -> Any:
    matrix, distortion, homography = calibration
    until = (cv2.TERM_CRITERIA_COUNT, 60, 0)
    ideal = cv2.undistortPointsIter(pixels, matrix, distortion, None, matrix, until)
    return cv2.perspectiveTransform(ideal, homography).reshape(-1, 2) @ [1, 1j]


def error(calibration: Calibration, truth: Calibration, margin: int) -> float:
    x = np.linspace(margin, make_cell.WIDTH - 1 - margin, 20)
    y = np.linspace(margin, make_cell.HEIGHT - 1 - margin, 16)
    pixels = np.stack(np.meshgrid(x, y), -1).reshape(-1, 1, 2)
    found, true = to_world(calibration, pixels), to_world(truth, pixels)
    found, true = found - found.mean(), true - true.mean()
    turn = np.exp(1j * np.angle(np.vdot(found, true)))
    return float(np.sqrt(np.mean(np.abs(found * turn - true) ** 2)))


def ours(folder: Path, *views: str) -> Calibration:
    words = ["reticle", "calibrate", "--board=9x6", "--square=12", "--plane=plane.png", *views]
    line = json.loads(subprocess.run(words, cwd=folder, capture_output=True, check=True).stdout)
    matrix, homography = (np.reshape(line[key], (3, 3)) for key in ("camera-matrix", "homography"))
    return matrix, np.array(line["distortion"]), homography


def opencv(folder: Path) -> Calibration:
    """Calibrate as OpenCV's tutorial does, with its window of 11 pixels for cornerSubPix."""
    columns, rows = make_cell.BOARD_CORNERS
    places = np.array([(x, -y, 0) for y in range(rows) for x in range(columns)], np.float32)
    places *= make_cell.BOARD_SQUARE
    until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 0.001)
    views = []
    for path in [folder / "plane.png", *sorted(folder.glob("views/*.png"))]:
        picture = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        # With its default flags, the detector takes minutes on the noise of some pictures.
        is_found, corners = cv2.findChessboardCorners(picture, (columns, rows), flags=0)
        if is_found:
            views.append(cv2.cornerSubPix(picture, corners, (11, 11), (-1, -1), until))
    size = make_cell.WIDTH, make_cell.HEIGHT
    _, matrix, distortion, turns, shifts = cv2.calibrateCamera(
        [places] * len(views), views, size, None, None
    )
    pose = np.column_stack([cv2.Rodrigues(turns[0])[0][:, :2], shifts[0]])
    return matrix, distortion, np.linalg.inv(matrix @ pose)


def measure(folder: Path) -> list[float]:
    camera = json.loads((folder / "camera.json").read_text(encoding="utf-8"))
    matrix, distortion, plane = (np.array(camera[key]) for key in ("matrix", "distortion", "plane"))
    truth = matrix, distortion, np.linalg.inv(matrix @ plane)
    results = ours(folder, "views"), opencv(folder), ours(folder)
    return [error(result, truth, margin) for result in results for margin in MARGINS]


def run(_build: Path) -> None:
    print("RMS error on the plane in mm, 150 px inside the frame and over all of it")
    print(f"{'seed':6}{'views':>18}{'OpenCV':>18}{'plane alone':>18}")
    rows = []
    for seed in SEEDS:
        with tempfile.TemporaryDirectory() as folder:
            make_cell.write_cell(seed, 0, Path(folder))
            rows.append(measure(Path(folder)))
        print(f"{seed:<6}" + "".join(f"{value:9.4f}" for value in rows[-1]), flush=True)
    for name, values in ("median", np.median(rows, axis=0)), ("worst", np.max(rows, axis=0)):
        print(f"{name:6}" + "".join(f"{value:9.4f}" for value in values))
