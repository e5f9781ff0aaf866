"""Searching only where a belt brings parts gives the results of a full search."""

import math

import cv2
import numpy as np
import pytest

from kit.make_scenes import Pose
from support.parts import grey, lines_for
from support.shapes import box, bracket, model_of, scene_of

PART = bracket()
MODEL = model_of(PART)
WIDTH, HEIGHT = 640, 220
POSES = [Pose(x, 110, 0.7 * x) for x in (130, 340, 560, 790, 1000)]
BELT = scene_of((1140, HEIGHT), [(PART, pose) for pose in POSES])
STEADY = [20] * 24
JOGGING = [20] * 9 + [0] * 3 + [-20] * 6 + [35] * 10


def film(belt, steps, width=WIDTH):
    return [belt[:, x : x + width] for x in np.cumsum(steps)]


def is_partial(lines):
    return [line.get("partial-search", False) for line in lines]


def assert_same_parts(frames, model, settings="", **values):
    """Return the results, once each part that is wholly in view is found as by a full search."""
    full = lines_for(frames, model, f"track=true {settings}", **values)
    own = lines_for(frames, model, f"full-search-interval=100 {settings}", **values)
    assert not any(is_partial(full))
    assert sum(is_partial(own)) >= len(frames) / 2
    for wanted, found in zip(full, own, strict=True):
        by_id = {match["id"]: match for match in found["matches"]}
        for match in (match for match in wanted["matches"] if match["visible"] == 1):
            same = by_id[match["id"]]
            assert math.dist((same["x"], same["y"]), (match["x"], match["y"])) < 0.05
            assert abs(math.remainder(same["angle"] - match["angle"], 360)) < 0.05
    assert own[-1]["count"] == full[-1]["count"] > len(full[0]["matches"])
    return own


@pytest.mark.parametrize("steps", [STEADY, JOGGING], ids=["steady", "jogging"])
@pytest.mark.parametrize("settings", ["", "region=<150,0,400,220>", "scale-min=0.5 scale-max=2"])
def test_the_parts_and_their_ids_are_those_of_a_full_search(steps, settings):
    assert "count-doubt" not in assert_same_parts(film(BELT, steps), MODEL, settings)[-1]


def test_a_belt_may_run_down_the_frame_with_reversed_contrast():
    frames = [255 - np.rot90(frame) for frame in film(BELT, STEADY)]
    assert_same_parts(frames, MODEL, "polarity=either")


def test_a_calibrated_search_may_be_partial(tmp_path):
    file = cv2.FileStorage(str(tmp_path / "camera.yaml"), cv2.FILE_STORAGE_WRITE)
    file.write("image_width", WIDTH)
    file.write("image_height", HEIGHT)
    file.write("homography", np.array([[0.1, 0, 0], [0, -0.1, 22], [0, 0, 1]]))
    file.release()
    frames = film(BELT, STEADY)
    settings = "calibration={camera} model-rect=<10,10,200,200>"
    assert_same_parts(frames, frames[0], settings, camera=tmp_path / "camera.yaml")


def test_one_frame_in_the_interval_is_searched_in_full():
    lines = lines_for(film(BELT, [2] * 11), MODEL, "full-search-interval=4")
    # The second frame is the first to show the belt's speed.
    assert [n for n, partial in enumerate(is_partial(lines)) if not partial] == [0, 1, 5, 9]


def test_a_part_that_drops_onto_the_belt_is_found_by_the_next_full_search():
    without = scene_of((1140, HEIGHT), [(PART, pose) for pose in POSES if pose.x != 340])
    frames = film(without, [2] * 8)[:3] + film(BELT, [2] * 8)[3:]
    lines = lines_for(frames, MODEL, "full-search-interval=4")
    assert [line["count"] for line in lines] == [2] * 5 + [3] * 3


def test_a_part_that_is_hidden_for_a_frame_keeps_its_id():
    frames = [frame.copy() for frame in film(BELT, [2] * 16)]
    frames[4][:, 230:440] = 60
    lines = lines_for(frames, MODEL, "full-search-interval=100")
    assert [len(line["matches"]) for line in lines] == [3] * 4 + [2] + [3] * 11
    assert lines[-1]["count"] == 3
    assert is_partial(lines)[3:7] == [True, False, False, True]


def test_small_symmetric_parts_are_counted_at_a_line():
    part = box(44, 26, 3)
    belt = scene_of((540, 80), [(part, Pose(x, 40, x)) for x in (70, 135, 225, 290, 395, 470)])
    frames = film(belt, [12] * 24, width=240)
    assert (
        assert_same_parts(frames, model_of(part), "count-line=<100,0,100,80>")[-1]["line-count"]
        == 3
    )


def test_photographed_parts_are_found_as_by_a_full_search(outside_data):
    folder = outside_data / "jobs/belt-parts"
    photos = [grey(folder / f"{n}.png") for n in (1, 2, 3)]
    width = photos[0].shape[1]
    frames = film(np.hstack(photos), [0, *[width // 12] * 24], width)
    model = grey(folder / "Teach.png")[195:280, 255:370]
    lines = lines_for(frames, model, "full-search-interval=100")
    assert lines[-1]["count"] == 18
    assert sum(is_partial(lines)) > 12
