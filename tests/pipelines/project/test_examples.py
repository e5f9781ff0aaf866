"""The examples of the manual, built against the installed headers and pkg-config files."""

import json
import re
import shlex
import subprocess
import sys

import cv2
import numpy as np
import pytest

from support import BUILD, ROOT, environment, launch

EXAMPLES = ROOT / "docs" / "examples"
STRICT = ["-Wall", "-Wextra", "-Werror", "-Wno-unused-parameter"]
LANGUAGES = {"c": ["cc", "-std=gnu99", *STRICT], "c++": ["c++", "-xc++", "-std=c++11", *STRICT]}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Return the environment for a copy that is installed in a folder of its own."""
    stage = tmp_path_factory.mktemp("installed")
    subprocess.run(
        ["meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir", stage], check=True
    )
    for path in stage.rglob("*.pc"):
        path.write_text(path.read_text().replace("prefix=", f"prefix={stage}", 1))
    libraries = path.parents[1]
    return environment(
        PKG_CONFIG_PATH=str(path.parent),
        LD_LIBRARY_PATH=str(libraries),
        GST_PLUGIN_PATH=str(libraries / "gstreamer-1.0"),
        GST_REGISTRY=str(stage / "registry.bin"),
    )


def output_of(installed, folder, *command):
    return subprocess.check_output(command, env=installed, cwd=folder, text=True, timeout=120)


def build(installed, folder, name, language="c"):
    """Compile an example with the command that its opening comment gives."""
    line = re.search(r"cc \w+\.c (.*?)( &&.*)?\n", (EXAMPLES / name).read_text())[1]
    command = f"{shlex.join([*LANGUAGES[language], str(EXAMPLES / name)])} {line}"
    subprocess.run(command, shell=True, env=installed | {"LD_PRELOAD": ""}, cwd=folder, check=True)
    return folder / "a.out"


@pytest.fixture
def poses(tmp_path):
    """Write a scene and two models, and return the lines that an example has to print."""
    launch(
        "pm2dtestsrc pattern=model num-buffers=1 ! pngenc ! filesink location={at}/a.png",
        at=tmp_path,
    )
    model = cv2.imread(str(tmp_path / "a.png"), cv2.IMREAD_GRAYSCALE)
    cv2.imwrite(str(tmp_path / "b.png"), np.rot90(model))
    scene = np.pad(model, ((20, 40), (30, 51)), mode="edge")
    cv2.imwrite(str(tmp_path / "scene.pgm"), scene)
    np.save(tmp_path / "scene.npy", scene)
    lines = []
    for name in "ab":
        found = output_of(
            environment(), tmp_path, "reticle", "match", "-m", f"{name}.png", "scene.pgm"
        )
        (match,) = json.loads(found)["matches"]
        lines.append("{model} x={x:.2f} y={y:.2f} angle={angle:.2f}".format(**match))
    return lines


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_kernels_need_no_gstreamer(installed, tmp_path, language):
    program = build(installed, tmp_path, "kernels.c", language)
    assert output_of(installed, tmp_path, program) == "x=412.3 y=220.7 angle=31.5\n"
    assert "libgst" not in output_of(installed | {"LD_PRELOAD": ""}, tmp_path, "ldd", program)


@pytest.mark.parametrize("language", LANGUAGES)
def test_an_application_reads_poses_and_swaps_models(installed, tmp_path, poses, language):
    program = build(installed, tmp_path, "poses.c", language)
    assert (
        output_of(installed, tmp_path, program, "scene.pgm", "a.png", "b.png").splitlines() == poses
    )


def test_python_reads_poses_and_a_projection(installed, tmp_path, poses):
    output = output_of(
        installed, tmp_path, sys.executable, EXAMPLES / "poses.py", "scene.npy", "a.png", "b.png"
    )
    scene = np.load(tmp_path / "scene.npy").astype(int)
    assert output.splitlines() == [*poses, f"sum={6 * scene.sum()} count=3 max={3 * scene.max()}"]


def test_a_part_is_taught_and_followed_on_a_simulated_camera(installed, tmp_path):
    output = output_of(installed, tmp_path, build(installed, tmp_path, "camera.c"))
    places = np.array(re.findall(r"plate x=(\S+) y=(\S+)", output), float)
    steps = np.diff(places, axis=0)
    assert len(places) == 20
    np.testing.assert_allclose(steps, np.round(steps / 3) * [3, 0], atol=0.03)
    assert np.median(steps[:, 0]) > 2


@pytest.mark.parametrize("language", LANGUAGES)
def test_each_header_stands_alone_in_strict_c_and_cpp(installed, language):
    folder = output_of(installed, ROOT, "pkg-config", "--variable=includedir", "reticle").strip()
    headers = list((ROOT / folder).glob("reticle/*/*.h"))
    assert len(headers) > 20
    source = "".join(f'#include "{header}"\n' for header in headers)
    for text in [*source.splitlines(), source]:
        command = [*LANGUAGES[language], "-x", language, "-pedantic", "-fsyntax-only", "-"]
        subprocess.run(command, input=f"{text}\nextern int not_empty;\n", text=True, check=True)
