"""What a build offers, and the environment variables that select each of its back ends."""

import functools
import json
import os
import subprocess
from pathlib import Path
from typing import Any

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
# With this, a launch line that names no back end runs on the GPU too.
PREFER_GPU = {"RETICLE_GPU": "prefer"}
# The stand-in then runs GPU threads in reverse order, and runs work as soon as it is queued.
OPPOSITE_SCHEDULING = {"RETICLE_STANDIN_ORDER": "reverse", "RETICLE_STANDIN_SCHEDULE": "eager"}


def build_option(build: Path, name: str) -> Any:
    """Return the value of a meson option."""
    options = json.loads((build / "meson-info" / "intro-buildoptions.json").read_text())
    return next(entry["value"] for entry in options if entry["name"] == name)


def standin(build: Path) -> dict[str, str]:
    """Return the variables that select the CUDA stand-in, or none if it was not built."""
    folder = build / "tests" / "cuda" / "standin"
    if not (folder / "libcuda.so.1").exists():
        return {}
    paths = [str(folder), os.environ.get("LD_LIBRARY_PATH")]
    library_path = ":".join(filter(None, paths))
    return PREFER_GPU | {"LD_LIBRARY_PATH": library_path, "CUDA_VISIBLE_DEVICES": "0,1"}


@functools.cache
def gpu(build: Path) -> dict[str, str]:
    """Return the variables for a real GPU if there is one, else those of the stand-in."""
    probe = build / "tests" / "cuda" / "probe-gpu"
    command = [str(probe), "--driver"]
    if probe.exists() and subprocess.run(command, capture_output=True, check=False).returncode == 0:
        return PREFER_GPU | {"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0,1")}
    return standin(build)
