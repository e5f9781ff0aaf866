"""Teaching by hand, with real events in a real video sink on a virtual display."""

import contextlib
import json
import select
import subprocess

import cv2
import numpy as np
import pytest

from support import environment, launch
from support.display import Display, wait_for
from support.tool import reticle

WIDTH, HEIGHT = 480, 360
COLOURS = {
    "white": lambda r, g, b: (r > 250) & (g > 250) & (b > 250),
    "light": lambda r, g, b: (r > 150) & (g > 150) & (b > 150),
    "green": lambda r, g, b: (g > r + 100) & (g > b + 100),
    "red": lambda r, g, b: (r > g + 100) & (abs(g - b) < 20),
    "orange": lambda r, g, b: (r > b + 120) & (g > b + 70) & (r > g + 30),
}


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
    with subprocess.Popen(words, env=environment(DISPLAY=display.name), bufsize=0, **pipes) as run:
        try:
            wait_for(lambda: display.screenshot(WIDTH, HEIGHT).any())
            yield run
        finally:
            run.kill()


def shows(display, colour, box, gesture=None):
    """Wait until the box, which is left, top, right and bottom, has pixels of the colour."""
    left, top, right, bottom = box

    def count():
        pixels = display.screenshot(right, bottom)[top:, left:]
        return COLOURS[colour](*np.moveaxis(pixels, 2, 0)).sum()

    wait_for(lambda: count() > 20, gesture)


def printed(run, key, gesture):
    """Return the next line of JSON that has the key."""

    def read():
        is_ready = select.select([run.stdout], [], [], 0)[0]
        line = json.loads(run.stdout.readline()) if is_ready else {}
        return key in line and line

    return wait_for(read, gesture)


def rectangle_of(line):
    return [line[key] for key in ("x", "y", "width", "height")]


def quit_window(display, run):
    """Return the complaints."""
    wait_for(lambda: run.poll() is not None, lambda: display.do("key q"))
    return run.stderr.read().decode()


def test_the_command_teaches_explains_and_saves(display, scene, tmp_path):
    model = tmp_path / "lever.pm2d"
    with window_of(display, "reticle", "teach", scene, "--output", model) as run:
        shows(display, "red", (30, 318, 130, 322), lambda: display.drag((30, 220), (130, 320)))
        assert not model.exists()

        corners = (48, 48), (152, 152)
        shows(display, "white", (48, 150, 152, 154), lambda: display.drag(*corners, release=False))
        taught = printed(run, "file", lambda: display.drag(*corners))
        assert rectangle_of(taught) == [48, 48, 104, 104]
        shows(display, "green", (250, 70, 350, 150))

        explained = printed(run, "explanation", lambda: display.click(350, 250))
        assert explained["explanation"]["lost-at"] == "scale"
        shows(display, "orange", (312, 212, 387, 287))

        # At two thirds of its size, the picture has borders of 200 pixels.
        window = display.window()
        wait_for(
            lambda: (
                display.screenshot(520, 240)[200, [195, 205, 515]].any(axis=1).tolist()
                == [False, True, True]
            ),
            lambda: display.do(f"windowsize {window} 722 240 windowsize {window} 720 240"),
        )
        taught = printed(run, "file", lambda: display.drag((232, 32), (302, 102)))
        assert rectangle_of(taught) == [48, 48, 105, 105]
        assert 'cannot teach "lever"' in quit_window(display, run)
    assert run.returncode == 0
    (result,), _ = reticle("match", "--model", model, scene)
    assert sorted(round(match["angle"]) for match in result["matches"]) == [0, 90]


def test_a_pipeline_with_a_model_is_taught_only_after_the_enter_key(display, scene, tmp_path):
    model = tmp_path / "new.pm2d"
    line = (
        f"filesrc location={scene} ! pngdec ! imagefreeze is-live=true ! "
        f"video/x-raw,framerate=10/1 ! pm2dmatch model={scene.parent}/part.png ! "
        f"pm2doverlay save-model={model} ! ximagesink qos=false max-lateness=-1"
    )
    with window_of(display, "gst-launch-1.0", *line.split()):
        # Only the question is so long a message.
        shows(display, "light", (300, 0, 400, 20), lambda: display.drag((305, 205), (395, 295)))
        assert not model.exists()

        def confirm():
            display.drag((305, 205), (395, 295))
            display.do("key Return")

        wait_for(model.exists, confirm)


def test_the_command_fails_if_nothing_was_taught(display, scene, tmp_path):
    model = tmp_path / "old.pm2d"
    model.write_text("an earlier model")
    with window_of(display, "reticle", "teach", scene, "--output", model) as run:
        display.click(100, 100)
        assert "no model was taught" in quit_window(display, run)
    assert (run.returncode, model.read_text()) == (1, "an earlier model")


def test_the_command_names_what_keeps_it_from_opening_a_window(scene, tmp_path, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    teach = ["teach", scene, "--output", tmp_path / "part.pm2d"]
    assert "cannot open a window" in reticle(*teach, status=1)[1]
    assert "does not report the mouse" in reticle(*teach, "--sink", "fakesink", status=1)[1]
    assert "needs --output" in reticle("teach", scene, status=2)[1]
