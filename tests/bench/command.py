"""Measures what `reticle match` costs besides the search: its start, and the memory of a match."""

import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

DOT_ROWS, DOT_COLUMNS = 64, 80
# A child's peak memory starts from that of its parent, so a small process starts each run.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)
"""


def cost(folder: str, options: str) -> tuple[float, float]:
    """Return the CPU seconds and the peak resident bytes of one search."""
    words = [sys.executable, "-c", LAUNCHER, "reticle", "match", "--n-threads=1", *options.split()]
    seconds, size = subprocess.check_output(words, cwd=folder).split()
    return float(seconds), float(size)


def measure_memory(folder: str) -> None:
    dot = cv2.circle(np.zeros((16, 16), np.uint8), (8, 8), 4, (255,), -1)
    cv2.imwrite(f"{folder}/dot.png", dot)
    cv2.imwrite(f"{folder}/dots.png", np.tile(dot, (DOT_ROWS, DOT_COLUMNS)))
    n_matches = DOT_ROWS * DOT_COLUMNS
    print(f"Peak memory for each of {n_matches} matches, above that with --max-matches 1")
    for options in "", "--format csv", "--draw found.jpg":
        line = f"-m dot.png dots.png {options}"
        extra = cost(folder, line)[1] - cost(folder, f"{line} --max-matches 1")[1]
        print(f"  {options or 'JSON':<18}{extra / (n_matches - 1) / 1000:5.2f} kB")


def measure_pictures(folder: str) -> None:
    for name, pattern in ("part", "pattern=model"), ("scene", ""):
        line = f"pm2dtestsrc {pattern} num-buffers=1 ! pngenc ! filesink location={name}.png"
        subprocess.run(["gst-launch-1.0", "-q", *line.split()], cwd=folder, check=True)
    grey = np.tile(cv2.imread(f"{folder}/scene.png", cv2.IMREAD_GRAYSCALE), (3, 4))
    colour = (grey[..., None] * np.array([1, 0.9, 0.8], np.float32)).astype(np.uint8)
    print("CPU time of a whole run on one colour picture, least of 5")
    for width, height in (640, 480), (4000, 3000):
        for suffix in "jpg", "png", "tif":
            cv2.imwrite(f"{folder}/picture.{suffix}", colour[:height, :width])
            seconds = min(cost(folder, f"-m part.png picture.{suffix}")[0] for _ in range(5))
            print(f"  {f'{width}x{height} {suffix}':<18}{1000 * seconds:5.0f} ms")


def run(_build: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        measure_memory(folder)
        measure_pictures(folder)
