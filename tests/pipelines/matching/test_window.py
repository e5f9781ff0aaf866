"""Teaching by hand, with real events in a real video sink on a virtual display."""

import contextlib
import json
import subprocess

import cv2
import numpy as np
import pytest

from support import environment, launch
from support.display import PATIENCE, Display, wait_for
from support.tool import reticle

WIDTH, HEIGHT = 480, 360


@pytest.fixture(scope="module")
def display():
    with contextlib.closing(Display("800x600")) as display:
        yield display


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """Return a picture with a part at (100, 100), its twin, and a smaller one at (350, 250)."""
    folder = tmp_path_factory.mktemp("window")
    launch(
        "pm2dtestsrc pattern=model part-size=100 num-buffers=1 ! pngenc ! filesink location={to}",
        to=folder / "part.png",
    )
    part = cv2.imread(str(folder / "part.png"), cv2.IMREAD_GRAYSCALE)
    picture = np.full((HEIGHT, WIDTH), part[0, 0])
    picture[50:150, 50:150] = part
    picture[50:150, 250:350] = np.rot90(part)
    picture[212:287, 312:387] = cv2.resize(part, (75, 75), interpolation=cv2.INTER_AREA)
    cv2.imwrite(str(folder / "scene.png"), picture)
    return folder / "scene.png"


@contextlib.contextmanager
def window_of(display, *words):
    wait_for(lambda: not display.screenshot(WIDTH, HEIGHT).any())
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, env=environment(DISPLAY=display.name), text=True, **pipes) as run:
        try:
            wait_for(lambda: display.screenshot(WIDTH, HEIGHT).any())
            yield run
        finally:
            run.kill()


def shows(display, colour, left, top, right, bottom):
    """Wait until that part of the window has pixels of the colour."""
    tests = {
        "white": lambda r, g, b: (r > 250) & (g > 250) & (b > 250),
        "light": lambda r, g, b: (r > 150) & (g > 150) & (b > 150),
        "green": lambda r, g, b: (g > r + 100) & (g > b + 100),
        "red": lambda r, g, b: (r > g + 100) & (abs(g - b) < 20),
        "orange": lambda r, g, b: (r > b + 120) & (g > b + 70) & (r > g + 30),
    }

    def count():
        pixels = display.screenshot(right, bottom)[top:, left:]
        return tests[colour](*np.moveaxis(pixels, 2, 0)).sum()

    wait_for(lambda: count() > 20)


def rectangle_of(line):
    return [line[key] for key in ("x", "y", "width", "height")]


def test_the_command_teaches_explains_and_saves(display, scene, tmp_path):
    model = tmp_path / "lever.pm2d"
    with window_of(display, "reticle", "teach", scene, "--output", model) as run:
        display.drag((30, 220), (130, 320))
        shows(display, "red", 30, 318, 130, 322)
        assert not model.exists()

        display.drag((48, 48), (152, 152), release=False)
        shows(display, "white", 48, 150, 152, 154)
        display.do("mouseup 1")
        assert rectangle_of(json.loads(run.stdout.readline())) == [48, 48, 104, 104]
        shows(display, "green", 250, 70, 350, 150)

        display.click(350, 250)
        assert json.loads(run.stdout.readline())["explanation"]["lost-at"] == "scale"
        shows(display, "orange", 312, 212, 387, 287)

        # At two thirds of its size, the picture has borders of 200 pixels.
        display.do(f"windowsize {display.window()} 720 240")
        wait_for(lambda: not display.screenshot(195, 240).any())
        shows(display, "orange", 400, 135, 465, 195)
        display.drag((232, 32), (302, 102))
        display.do("key q")
        output, complaints = run.communicate(timeout=PATIENCE)
    assert run.returncode == 0, complaints
    assert 'cannot teach "lever"' in complaints
    assert rectangle_of(json.loads(output)) == [48, 48, 105, 105]
    (result,), _ = reticle("match", "--model", model, scene)
    assert sorted(round(match["angle"]) for match in result["matches"]) == [0, 90]


def test_a_pipeline_with_a_model_is_taught_only_after_the_enter_key(display, scene, tmp_path):
    model = tmp_path / "new.pm2d"
    line = (
        f"filesrc location={scene} ! pngdec ! imagefreeze is-live=true ! video/x-raw,framerate=10/1 "
        f"! pm2dmatch model={scene.parent}/part.png ! pm2doverlay save-model={model} ! ximagesink "
        "qos=false max-lateness=-1"
    )
    with window_of(display, "gst-launch-1.0", *line.split()):
        display.drag((305, 205), (395, 295))
        shows(display, "white", 305, 293, 395, 297)
        shows(display, "light", 300, 0, 400, 20)  # the end of the question
        assert not model.exists()
        display.do("key Return")
        shows(display, "green", 305, 293, 395, 297)
        assert model.exists()


def test_the_command_fails_if_nothing_was_taught(display, scene, tmp_path):
    model = tmp_path / "old.pm2d"
    model.write_text("an earlier model")
    with window_of(display, "reticle", "teach", scene, "--output", model) as run:
        display.click(100, 100)
        display.do("key q")
        assert "no model was taught" in run.communicate(timeout=PATIENCE)[1]
    assert (run.returncode, model.read_text()) == (1, "an earlier model")


def test_the_command_names_what_keeps_it_from_opening_a_window(scene, tmp_path, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    teach = ["teach", scene, "--output", tmp_path / "part.pm2d"]
    assert "cannot open a window" in reticle(*teach, status=1)[1]
    assert "does not report the mouse" in reticle(*teach, "--sink", "fakesink", status=1)[1]
    assert "needs --output" in reticle("teach", scene, status=2)[1]
