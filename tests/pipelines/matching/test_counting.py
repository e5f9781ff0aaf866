"""Counting the parts on a belt that stops, starts, jogs back and goes dark."""

import cv2
import numpy as np
import pytest

from kit.make_scenes import Pose
from support import failure, warned_results
from support.parts import FRAMES, grey, lines_for
from support.shapes import box, model_of, scene_of

PART = box(44, 26, 3)
MODEL = model_of(PART)
VIEW = 240
INDEXING = ([24] * 3 + [0] * 3) * 4
JOGGING = [24] * 9 + [-24] * 7 + [0] * 2 + [24] * 10


def film(belt, steps, dark=(), view=VIEW):
    """Return the frames of a camera that moves along the belt. Those in `dark` are nearly black."""
    frames = [belt[:, x : x + view] for x in np.cumsum(steps)]
    return [np.full_like(f, 3) if n in dark else f for n, f in enumerate(frames)]


def belt_with(poses):
    return scene_of((540, 80), [(PART, pose) for pose in poses])


EVEN = belt_with([Pose(x, 40, 0) for x in range(70, 500, 80)])
SCATTERED = belt_with([Pose(x, 40, x) for x in (70, 135, 225, 290, 395, 470)])


@pytest.mark.parametrize("belt", [EVEN, SCATTERED], ids=["even", "scattered"])
@pytest.mark.parametrize("steps", [INDEXING, JOGGING], ids=["indexing", "jogging"])
def test_each_part_counts_once(belt, steps):
    lines = lines_for(film(belt, steps), MODEL, "count-line=<100,0,100,80>")
    assert (lines[-1]["count"], lines[-1]["line-count"]) == (6, 3)
    assert "count-doubt" not in lines[-1]
    crossed = [m["id"] for line in lines for m in line["matches"] if m.get("crossed")]
    assert len(crossed) == len(set(crossed)) == 3


def test_parts_keep_their_ids_while_the_light_is_off():
    lines = lines_for(film(SCATTERED, [0] * 12 + [8] * 36, dark=range(3, 20)), MODEL, "track=true")
    assert lines[-1]["count"] == 6


def test_evenly_spaced_parts_in_the_dark_raise_a_doubt(tmp_path):
    for n, frame in enumerate(film(EVEN, [10] * 20, dark=range(5, 15))):
        cv2.imwrite(str(tmp_path / f"frame-{n:04d}.png"), frame)
    cv2.imwrite(str(tmp_path / "part.png"), MODEL)
    lines, warnings = warned_results(
        FRAMES + " ! pm2dmatch model={folder}/part.png track=true", folder=tmp_path
    )
    assert "count-doubt" not in lines[14]
    assert lines[-1]["count-doubt"] == {"reason": "ambiguous-travel", "frame": 15, "times": 1}
    (warning,) = warnings
    assert "the count may be wrong from frame 15" in warning


@pytest.mark.parametrize("line", ["<1,2,3>", "<5,5,5,5>", "<0,0,a,1>"])
def test_a_malformed_line_is_refused(line):
    assert "count-line" in failure(f"pm2dtestsrc ! pm2dmatch count-line={line} ! fakesink")


def test_photographed_parts_count_once(outside_data):
    folder = outside_data / "jobs/belt-parts"
    photos = [grey(folder / f"{n}.png") for n in (1, 2, 3)]
    width = photos[0].shape[1]
    step = width // 6
    steps = [0, *[step] * 7, 0, 0, *[-step] * 4, 0, *[step] * 9]
    model = grey(folder / "Teach.png")[195:280, 255:370]
    frames = film(np.hstack(photos), steps, dark=(3, 4), view=width)
    assert lines_for(frames, model, "track=true")[-1]["count"] == 18
