"""The environments in which the tests run on each back end."""

import functools
import os
import subprocess
from pathlib import Path

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
OTHER_WAY_ROUND = {"RETICLE_STANDIN_ORDER": "reverse", "RETICLE_STANDIN_SCHEDULE": "eager"}


def standin(build: Path) -> dict[str, str]:
    """Return the settings that put the stand-in driver first, or none if it was not built."""
    folder = build / "tests" / "cuda" / "standin"
    if not (folder / "libcuda.so.1").exists():
        return {}
    paths = [str(folder), os.environ.get("LD_LIBRARY_PATH")]
    return {"LD_LIBRARY_PATH": ":".join(filter(None, paths)), "CUDA_VISIBLE_DEVICES": "0,1"}


@functools.cache
def gpu(build: Path) -> dict[str, str]:
    """Return the settings for a real GPU if there is one, else those of the stand-in."""
    probe = build / "tests" / "cuda" / "probe-gpu"
    command = [str(probe), "--driver"]
    if probe.exists() and subprocess.run(command, capture_output=True, check=False).returncode == 0:
        return {"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0,1")}
    return standin(build)
