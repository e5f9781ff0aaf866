import argparse
import functools
import os
from pathlib import Path

import pytest

import devices
import support
from kit import make_dataset, make_scenes


@pytest.fixture(params=["cpu", "cuda"])
def backend(request, monkeypatch):
    """Run the test twice: the second time, backend=auto finds a GPU."""
    if request.param == "cuda":
        settings = devices.gpu(support.BUILD) or pytest.skip("this build has no CUDA back end")
        monkeypatch.setattr(support, "DEVICE", settings)


@pytest.fixture(scope="session")
def outside_data():
    folder = os.environ.get("RETICLE_TEST_DATA")
    if not folder:
        pytest.skip("RETICLE_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """Return a function that gives the folder of one of the kit's suites. Do not change it."""

    @functools.cache
    def make(suite, seed=1, frames=1):
        folder = tmp_path_factory.mktemp(suite)
        make_scenes.write_suite(suite, seed, frames, folder)
        return folder

    return make


@pytest.fixture
def dataset(tmp_path):
    """Return a function that writes one of the kit's datasets, and gives its master file."""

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
            "out": tmp_path / "run",
        }
        arguments = argparse.Namespace(**defaults | choices)
        make_dataset.write_dataset(arguments)
        return arguments.out / "sim_master.h5"

    return make
