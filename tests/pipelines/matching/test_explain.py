"""The explanation of a missed part: its pose, the stage that lost it, advice and drawing."""

import json
import subprocess

import cv2
import numpy as np
import pytest

from kit.make_scenes import Pose
from support import environment, launch, results
from support.parts import assert_poses, distance
from support.shapes import bracket, model_of, scene_of

PART = bracket()
WHOLE, MISSED = Pose(110.3, 120.6, -70), Pose(330.4, 125.8, 25)
POINT = "--explain=310,140"


def scene(part=PART, pose=MISSED):
    return scene_of((450, 250), [(PART, WHOLE), (part, pose)])


def covered_from(column):
    frame = scene()
    frame[:, column:] = np.median(frame)
    return frame


@pytest.fixture
def match(tmp_path):
    """Return a function that runs `reticle match` on a frame, and gives its line or its error."""
    cv2.imwrite(str(tmp_path / "part.png"), model_of(PART))

    def run(frame, *words, status=0):
        cv2.imwrite(str(tmp_path / "scene.png"), frame)
        done = subprocess.run(
            ["reticle", "match", "-m", "part.png", *words, "scene.png"],
            cwd=tmp_path,
            env=environment(),
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == status, done.stderr
        return done.stderr if status else json.loads(done.stdout)

    return run


def options_of(advice):
    return [
        f"--{name}={','.join(map(str, value)) if isinstance(value, list) else value}"
        for name, value in advice.items()
    ]


SMALL = Pose(330.4, 125.8, 25, 0.7)
DRILLED = bracket([(-45, -20), (35, 25), (-5, 27), (-45, 25)])
MISSES = {
    "small part": (scene(pose=SMALL), "", "scale", ["scale-min"]),
    "large part": (scene(), "--scale-min=0.3 --scale-max=0.4", "scale", ["scale-max"]),
    "angle": (scene(), "--angle-min=-90 --angle-max=-30", "angle", ["angle-max"]),
    "polarity": (255 - scene(), "", "polarity", ["polarity"]),
    "region": (scene(), "--region=0,0,200,250", "region", ["region"]),
    "contrast": (scene(), "--min-contrast=250", "contrast", ["min-contrast"]),
    "score": (covered_from(350), "--min-score=0.9", "score", ["min-score"]),
    "border": (scene()[:, :370], "--min-visible=0.95", "visibility", ["min-visible"]),
    "radius": (covered_from(380), "--nms-radius=300", "suppression", ["nms-radius"]),
    "clutter": (scene(DRILLED), "--max-clutter=0.05", "clutter", ["max-clutter"]),
    "residual": (scene(), "--max-residual=0.001", "residual", ["max-residual"]),
    "best only": (covered_from(380), "--max-matches=1", "selection", ["max-matches"]),
    "timeout": (scene(), "--timeout=1", "limit", ["timeout"]),
    "two causes": (255 - scene(pose=SMALL), "", "polarity", ["polarity", "scale-min"]),
}


@pytest.mark.parametrize("case", MISSES)
def test_the_advice_changes_only_what_lost_the_part_and_finds_it(match, case):
    frame, words, stage, changed = MISSES[case]
    line = match(frame, POINT, *words.split())
    explanation = line["explanation"]
    assert all(distance(m, MISSED) > 20 for m in line["matches"])
    assert_poses([explanation["match"]], [MISSED], pixels=0.3, degrees=0.3)
    assert (explanation["lost-at"], list(explanation["advice"])) == (stage, changed)
    assert "doubtful" not in explanation
    advised = match(frame, *words.split(), *options_of(explanation["advice"]))["matches"]
    assert any(distance(m, MISSED) < 0.3 for m in advised)
    assert len(advised) == len(line["matches"]) + 1 + explanation["other-matches"]


def test_a_found_part_needs_no_advice(match):
    line = match(scene(), POINT)
    explanation = line.pop("explanation")
    assert (explanation["lost-at"], explanation["advice"]) == (None, {})
    assert explanation["match"] in line["matches"]
    assert line == match(scene())


def test_a_blank_place_has_no_pose(match):
    explanation = match(np.full((250, 450), 60, np.uint8), POINT)["explanation"]
    assert (explanation["lost-at"], explanation["match"]) == ("edges", None)


def test_a_pose_on_something_else_is_doubtful(match):
    frame = np.full((250, 450), 60, np.uint8)
    cv2.rectangle(frame, (270, 110), (460, 260), 200, -1)
    assert match(frame, POINT)["explanation"]["doubtful"]


@pytest.mark.parametrize(
    ("point", "status", "text"),
    [
        ("450,10", 1, "x from 0 to 449"),
        ("5,-1", 1, "outside the frame"),
        ("1,2,3", 2, "write <x,y>"),
    ],
)
def test_a_bad_point_is_an_error_that_says_what_to_give(match, point, status, text):
    assert text in match(scene(), f"--explain={point}", status=status)


@pytest.mark.usefixtures("backend")
def test_the_explanation_follows_the_picture_through_scaling(tmp_path):
    cv2.imwrite(str(tmp_path / "part.png"), model_of(PART))
    cv2.imwrite(str(tmp_path / "scene.png"), covered_from(350))
    line = (
        "filesrc location={folder}/scene.png ! pngdec ! videoconvert ! "
        "video/x-raw,format=GRAY16_LE "
        "! pm2dmatch model={folder}/part.png min-score=0.9 explain=<310,140> ! videoscale ! "
        "video/x-raw,width=900,height=500"
    )
    explanation = results(line, folder=tmp_path)[0]["explanation"]
    assert (explanation["x"], explanation["y"]) == (620.5, 280.5)
    assert distance(explanation["match"], Pose(661.3, 252.1)) < 0.6

    launch(
        line + " ! pm2doverlay labels=false axes=false ! videoconvert ! pngenc ! "
        "filesink location={folder}/out.png",
        folder=tmp_path,
    )
    blue, green, red = np.moveaxis(cv2.imread(str(tmp_path / "out.png")).astype(int), 2, 0)
    found = np.argwhere((red > 200) & (green > 140) & (blue < 70))
    missing = np.argwhere((red > 200) & (green < 70))
    assert min(len(found), len(missing)) > 200
    assert 480 < found[:, 1].min() < found[:, 1].max() < 720
    assert missing[:, 1].min() > 680
