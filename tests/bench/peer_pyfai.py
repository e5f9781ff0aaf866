"""Times pyFAI's integrate1d for bench/radial.py. It runs on the Python of pyFAI's environment.

The argument is a folder with geometry.poni, mask.npy and frame-*.npy. For each frame, the output
has a line of JSON with the processor time in ms and the intensities.
"""

import importlib
import json
import sys
import time
from pathlib import Path

import numpy as np

BINS = 1000
PASSES = 4  # The first one builds the sparse matrix.


def main() -> None:
    pyfai = importlib.import_module("pyFAI")
    folder = Path(sys.argv[1])
    integrator = pyfai.load(str(folder / "geometry.poni"))
    mask = np.load(folder / "mask.npy")
    for path in sorted(folder.glob("frame-*.npy")):
        frame, times = np.load(path), []
        for _ in range(PASSES):
            start = time.process_time()
            result = integrator.integrate1d(
                frame, BINS, unit="q_nm^-1", mask=mask, method=("no", "csr", "cython")
            )
            times.append(time.process_time() - start)
        line = {"version": pyfai.version, "ms": min(times) * 1e3}
        print(json.dumps(line | {"intensity": result.intensity.tolist()}))


if __name__ == "__main__":
    main()
