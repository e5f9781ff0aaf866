"""Times DIALS's DispersionThreshold for bench/spots.py. It runs on the Python of DIALS.

Each line on stdin names a folder with frame.npy and valid.npy. The answer is a line with the
processor time in ms, and the folder gets the strong pixels as strong.npy.
"""

import importlib
import sys
import time
from pathlib import Path

import numpy as np

PASSES = 3


def main() -> None:
    flex = importlib.import_module("dials.array_family.flex")
    threshold = importlib.import_module("dials.algorithms.image.threshold")
    for line in sys.stdin:
        folder = Path(line.rstrip("\n"))
        frame, valid = np.load(folder / "frame.npy"), np.load(folder / "valid.npy")
        counts = np.where(valid, frame, 0)
        mask, strong = flex.bool(valid), flex.bool(np.zeros_like(valid))
        algorithm = threshold.DispersionThreshold(frame.shape, (3, 3), 6, 3, 0, 2)
        times = []
        # The faster of its two types counts. Doubles come last, because its integer sums overflow.
        for image in flex.int(counts.astype(np.int32)), flex.double(counts.astype(np.float64)):
            for _ in range(PASSES):
                start = time.thread_time()
                algorithm(image, mask, strong)
                times.append(time.thread_time() - start)
        np.save(folder / "strong.npy", strong.as_numpy_array())
        print(min(times) * 1e3, flush=True)


if __name__ == "__main__":
    main()
