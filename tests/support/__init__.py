"""Helpers for the Python tests. This module runs gst-launch-1.0 as a user would."""

import json
import os
import subprocess
from pathlib import Path

import devices

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("RETICLE_TEST_BUILD", ROOT / "build"))
PLUGINS = "gst/*/libgstreticle?*.so"
# The folder from which `import reticle` finds the build's Python package.
PACKAGE = BUILD / "kernels" / "python"

# The variables that select the back end. The `backend` fixture replaces them.
DEVICE = dict(devices.NO_GPU)


def environment(**extra):
    """Return the environment in which a program uses the build under test."""
    settings = DEVICE | {
        "GST_PLUGIN_PATH": ":".join(str(plugin.parent) for plugin in BUILD.glob(PLUGINS)),
        "GST_REGISTRY": str(BUILD / "registry.bin"),
        "PATH": f"{BUILD}/gst/tools:{os.environ['PATH']}",
        "PYTHONPATH": os.pathsep.join(filter(None, [str(PACKAGE), os.environ.get("PYTHONPATH")])),
        "G_DEBUG": "fatal-criticals",
        # The elements must decode every filter without HDF5's filter plugins.
        "HDF5_PLUGIN_PATH": str(BUILD / "no-plugins"),
    }
    if preload := os.environ.get("RETICLE_TEST_PRELOAD"):
        # gst-launch-1.0 has leaks of its own, so only the element tests check for leaks.
        settings["LD_PRELOAD"] = preload
        settings["ASAN_OPTIONS"] = "detect_leaks=0:allocator_may_return_null=1:abort_on_error=1"
        settings["UBSAN_OPTIONS"] = "abort_on_error=1:print_stacktrace=1"
    return os.environ | settings | extra


def command(line, **values):
    """Split the line at spaces, and only then fill in the values, which may hold any text."""
    return ["gst-launch-1.0", "-q", "-f", *(word.format(**values) for word in line.split())]


def run(line, env=None, preexec_fn=None, **values):
    return subprocess.run(
        command(line, **values),
        env=environment(**(env or {})),
        preexec_fn=preexec_fn,
        capture_output=True,
        timeout=180,
        check=False,
    )


def launch(line, **values):
    """Return the standard output of a launch line that must succeed with nothing on stderr."""
    result = run(line, **values)
    assert (result.returncode, result.stderr.decode()) == (0, "")
    return result.stdout


def results(line, **values):
    """Return the result of each frame, as resultjson writes it."""
    output = launch(line + " ! resultjson ! fdsink", **values)
    return [json.loads(text) for text in output.splitlines()]


def failure(line, **values):
    """Return the error output of a launch line that must fail without crashing."""
    result = run(line, **values)
    assert result.returncode > 0, result.stderr.decode()
    return result.stderr.decode()


def warned_results(line, env=None, **values):
    """Return the results and the warnings, which gst-launch-1.0 prints only without -q."""
    words = [w for w in command(line + " ! resultjson ! fdsink fd=2", **values) if w != "-q"]
    done = subprocess.run(
        words, env=environment(**(env or {})), capture_output=True, text=True, check=True
    )
    warnings = [text for text in done.stdout.splitlines() if text.startswith("WARNING")]
    return [json.loads(text) for text in done.stderr.splitlines()], warnings
