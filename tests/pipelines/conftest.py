"""The fixtures that the pipeline tests share."""

import argparse
import functools
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import devices
import support
from kit import make_dataset, make_scenes


@pytest.fixture(params=["cpu", "cuda"])
def backend(request, monkeypatch):
    """Run the test on the CPU, and again with a GPU for backend=auto to find."""
    if request.param == "cuda":
        settings = devices.gpu(support.BUILD) or pytest.skip("this build has no CUDA back end")
        monkeypatch.setattr(support, "DEVICE", settings)


@pytest.fixture(params=["c", "orc", "neon", "avx2", "avx512-nogfni", "avx512"])
def tier(request):
    """Run the test once for each CPU tier, with the value for RETICLE_CPU.

    RETICLE_CPU is only an upper limit, so a tier that this machine lacks is skipped. Otherwise the
    test would pass on a lower tier under the wrong name.
    """
    if tier_in_use(request.param) != request.param:
        pytest.skip(f"this machine lacks the {request.param} tier")
    return request.param


@functools.cache
def tier_in_use(limit):
    environment = support.environment(RETICLE_CPU=limit)
    report = json.loads(subprocess.check_output(["reticle", "info"], env=environment))
    return report["cpu"]["instruction-set"]


@pytest.fixture(scope="session")
def outside_data():
    """Return the folder of other people's data, which docs/testing.md describes."""
    folder = os.environ.get("RETICLE_TEST_DATA")
    if not folder:
        pytest.skip("RETICLE_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """Return a function that gives the folder of a generated suite. Tests share these folders."""

    @functools.cache
    def make(suite, seed=1, frames=1):
        folder = tmp_path_factory.mktemp(suite)
        make_scenes.write_suite(suite, seed, frames, folder)
        return folder

    return make


@pytest.fixture(scope="session")
def simulated_runs(tmp_path_factory):
    """Return a function that gives the folder of a simulated detector run, for tests to copy."""

    @functools.cache
    def make(**choices):
        defaults = {
            "detector": "small",
            "dtype": "u32",
            "frames": 11,
            "seed": 7,
            "background": 1.0,
            "layout": "linked",
            "compression": "bslz4",
            "frames_per_file": 0,
            "out": tmp_path_factory.mktemp("run"),
        }
        arguments = argparse.Namespace(**defaults | choices)
        make_dataset.write_dataset(arguments)
        return arguments.out

    return make


@pytest.fixture
def dataset(simulated_runs, tmp_path):
    """Return a function that writes a simulated detector run, and gives its master file."""

    def make(out=tmp_path / "run", **choices):
        shutil.copytree(simulated_runs(**choices), out, dirs_exist_ok=True)
        return out / "sim_master.h5"

    return make
