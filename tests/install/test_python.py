"""Each way to install the Python package gives `import reticle` outside the checkout.

Each compiles the kernels, and pip fetches meson-python, so only `./run test install all` runs them.
"""

import os
import shutil
import subprocess
import sys

import pytest

from support import ROOT

pytestmark = pytest.mark.release

USE = """
import importlib.resources, sys
import numpy as np, reticle
assert reticle.__file__.startswith(sys.prefix)
assert (importlib.resources.files(reticle) / "py.typed").is_file()
y, x = np.indices((120, 160))
frame = (40 + 150 * np.clip(30.5 - np.hypot(x - 70.3, y - 55.6), 0, 1)).astype("u1")
(match,) = reticle.Model.circle(60).find(frame)
assert abs(match.x - 70.3) < 0.05 and abs(match.y - 55.6) < 0.05
assert reticle.fold([frame, frame]).sum.sum() == 2 * frame.sum()
libraries = open("/proc/self/maps").read()
assert not any(name in libraries for name in ("libgst", "libglib", "libreticle"))
"""


def run(folder, *command):
    clean = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    subprocess.run(command, cwd=folder, env=clean, check=True)


def new_python(folder):
    run(folder, sys.executable, "-m", "venv", "venv")
    return folder / "venv" / "bin" / "python"


@pytest.fixture
def clone(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    run(tmp_path, "git", "clone", "-q", ROOT.as_uri(), "source")
    return tmp_path / "source"


@pytest.mark.parametrize("way", ["folder", "git URL", "sdist", "wheel"])
def test_the_package_installs_and_works_without_its_source(clone, tmp_path, way):
    python = new_python(tmp_path)
    what = {"folder": ".", "git URL": f"git+{clone.as_uri()}"}.get(way)
    if not what:
        run(tmp_path, python, "-m", "pip", "install", "-q", "build")
        run(clone, python, "-m", "build", f"--{way}", "--outdir", tmp_path / "dist")
        (what,) = (tmp_path / "dist").iterdir()
    run(clone, python, "-m", "pip", "install", "-q", what)
    shutil.rmtree(clone)
    run(tmp_path, python, "-c", USE)
