"""The packages, and installing outside the checkout as a new user would.

Each test compiles the whole project. So with RETICLE_TEST_BRIEF only the .deb is tested, which is
built from the tarball and so proves that too, and it is compiled without optimisation or CUDA.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import cv2
import h5py
import pytest

from support import ROOT

# Other tests cover the optimised code and CUDA, which take long to compile.
QUICK = ["--buildtype=debug", "-Dcuda=disabled", "-Dtests=disabled"]
BRIEF = bool(os.environ.get("RETICLE_TEST_BRIEF"))
MATCH = (
    "filesrc location=scene.png ! decodebin ! videoconvert ! pm2dspread ! pm2dmatch "
    "model=part.png ! resultjson ! fdsink"
)
FOLD = "hdf5src location=run.h5 ! bslz4decode ! framefold ! shadowfind ! hdf5sink location=out.h5"


def run(folder, *command, **settings):
    clean = {
        name: value for name, value in os.environ.items() if not name.startswith(("GST_", "LD_"))
    }
    return subprocess.check_output(
        command,
        cwd=folder,
        env=clean | {"GST_REGISTRY": f"{folder}/registry.bin"} | settings,
        text=True,
    )


def assert_works(prefix, folder):
    (plugins,) = prefix.rglob("gstreamer-1.0")

    def launch(line):
        return run(folder, "gst-launch-1.0", "-q", *line.split(), GST_PLUGIN_PATH=str(plugins))

    launch("pm2dtestsrc pattern=model num-buffers=1 ! pngenc ! filesink location=part.png")
    launch("pm2dtestsrc num-buffers=1 ! pngenc ! filesink location=scene.png")
    launch("detectortestsrc num-buffers=3 ! bslz4encode ! hdf5sink location=run.h5")
    matches = json.loads(launch(MATCH))["matches"]
    assert len(matches) >= 5
    launch(FOLD)
    with h5py.File(folder / "out.h5") as file:
        assert file["entry/data/count"][0].max() == 3
    # The command must find its plugins and libraries without any environment variable, and so must
    # the module that decodes a BMP file.
    cv2.imwrite(str(folder / "scene.bmp"), cv2.imread(str(folder / "scene.png")))
    found = run(
        folder,
        prefix / "bin" / "reticle",
        "match",
        "-m",
        "part.png",
        "scene.bmp",
        GST_REGISTRY=f"{folder}/other.bin",
    )
    assert json.loads(found)["matches"] == matches
    (page,) = prefix.glob("share/man/man1/reticle.1*")
    assert r"\-\-track\-distance" in run(folder, "zcat", "--force", page)
    completion = prefix / "share/bash-completion/completions/reticle"
    assert "--track-distance" in completion.read_text()


def install_and_try(source, folder):
    run(folder, "meson", "setup", "build", source, f"--prefix={folder}/prefix", *QUICK)
    run(folder, "meson", "install", "-C", "build")
    shutil.rmtree(folder / "build")
    shutil.rmtree(source)
    assert_works(folder / "prefix", folder)


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    options = ["-Doptimization=0", "-Dcuda=disabled"] if BRIEF else []
    output = run(folder, ROOT / "run", "package", "with space", *options)
    return [Path(line) for line in output.splitlines()]


@pytest.mark.release
def test_the_tarball_installs(packages, tmp_path):
    shutil.unpack_archive(packages[0], tmp_path)
    install_and_try(next(tmp_path.glob("gst-reticle-*")), tmp_path)


@pytest.mark.release
def test_a_clone_installs(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    run(tmp_path, "git", "clone", "-q", ROOT.as_uri(), "clone")
    install_and_try(tmp_path / "clone", tmp_path)


def test_the_deb_works_and_depends_on_what_it_loads(packages, tmp_path):
    run(tmp_path, "dpkg-deb", "--extract", packages[1], "root")
    assert_works(tmp_path / "root" / "usr", tmp_path)
    depends = run(tmp_path, "dpkg-deb", "--field", packages[1], "Depends")
    for name in "libgstreamer1.0-0", "liblz4", "libhdf5", "libzmq", "libcbor", "liborc", "libcairo":
        assert name in depends
    assert not re.search("gst-reticle|-dev|libcuda|opencv", depends)
    assert "opencv-calib3d" in run(tmp_path, "dpkg-deb", "--field", packages[1], "Recommends")
    run(tmp_path, "apt-get", "satisfy", "--simulate", depends.strip())


@pytest.mark.release
def test_the_project_builds_as_a_subproject(packages, tmp_path):
    shutil.copytree(Path(__file__).with_name("consumer"), tmp_path, dirs_exist_ok=True)
    shutil.unpack_archive(packages[0], tmp_path / "subprojects")
    source = next(tmp_path.glob("subprojects/*")).rename(tmp_path / "subprojects" / "gst-reticle")
    for name in "kernels.c", "poses.c":
        shutil.copy(source / "docs" / "examples" / name, tmp_path)
    run(tmp_path, "meson", "setup", "build")
    run(tmp_path, "ninja", "-C", "build", "kernels", "poses")
    assert run(tmp_path, "build/kernels") == "x=412.3 y=220.7 angle=31.5\n"
