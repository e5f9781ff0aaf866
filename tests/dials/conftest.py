"""Finds DIALS, and gives the tests a function that imports files with it."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def dials_python():
    """Return the Python of the DIALS installation that is on the PATH."""
    program = shutil.which("dials.import") or pytest.skip("dials.import is not on the PATH")
    folder = Path(program).parent
    return shutil.which("dials.python", path=folder) or folder / "python"


@pytest.fixture
def dials_import(dials_python, tmp_path):
    """Return a function that gives, for each file, what report.py prints."""

    def run(*paths, options=()):
        script = Path(__file__).with_name("report.py")
        done = subprocess.run(
            [dials_python, script, *paths, *options],
            cwd=tmp_path,
            env={key: value for key, value in os.environ.items() if key != "PYTHONPATH"},
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads((tmp_path / "report.json").read_text())

    return run
