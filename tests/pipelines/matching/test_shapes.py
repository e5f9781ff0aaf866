"""Parts that are hard to match: symmetric, periodic, large or overlapping."""

import pytest

from kit.make_scenes import Pose
from support.parts import assert_poses, find, lines_for
from support.shapes import (
    box,
    bracket,
    comb,
    gear,
    model_of,
    paste,
    poses_on_grid,
    ring,
    scene_of,
    texture,
)


@pytest.mark.parametrize(
    ("shape", "period"),
    [
        pytest.param(box(120, 120, 6), 90, id="square"),
        pytest.param(gear(90, 7), 360 / 7, id="7 teeth"),
        pytest.param(gear(100, 48), 7.5, id="48 teeth"),
        pytest.param(gear(100, 24, keyed=True), 360, id="keyed gear"),
        pytest.param(ring(100, keyed=True), 360, id="keyed ring"),
        pytest.param(comb(220, 11), 360, id="comb"),
    ],
)
def test_a_symmetric_part_gives_one_match_at_its_smallest_angle(shape, period):
    poses = poses_on_grid(6, 3, 2, 250)
    matches = find(scene_of((750, 500), [(shape, pose) for pose in poses]), model_of(shape))
    assert_poses(matches, poses, degrees=0.25, period=period)
    assert max(abs(match["angle"]) for match in matches) <= period / 2 + 0.5


def test_a_still_ring_and_gear_keep_their_angle():
    for shape in ring(80), gear(80, 20):
        frames = [scene_of((220, 220), [(shape, Pose(110.3, 108.8, 40))], n) for n in range(8)]
        angles = [
            m["angle"] for line in lines_for(frames, model_of(shape)) for m in line["matches"]
        ]
        assert len(angles) == 8
        assert max(angles) - min(angles) < 0.05


def test_a_large_textured_model_is_found_on_other_texture():
    label, pose = texture((640, 420), 1), Pose(611.4, 502.7, -34.2, 1.04)
    frame = paste(texture((1280, 1024), 2), label, pose)
    (match,) = assert_poses(find(frame, label, "scale-min=0.9 scale-max=1.1"), [pose], 0.05, 0.02)
    assert match["scale"] == pytest.approx(pose.scale, abs=0.0005)


@pytest.mark.usefixtures("backend")
def test_parts_that_lie_on_each_other_are_all_found():
    shape = comb(260, 7)
    poses = [Pose(200.2, 190.5, 10), Pose(205.7, 195.1, 75), Pose(190.4, 200.3, 140)]
    frame = scene_of((400, 400), [(shape, pose) for pose in poses], shadows=True)
    under, _, top = assert_poses(find(frame, model_of(shape)), poses, pixels=0.2)
    assert under["score"] < top["score"] - 0.1
    assert under["clutter"] > 0.1


@pytest.mark.usefixtures("backend")
def test_interlocked_parts_are_both_found():
    poses = [Pose(150.3, 160.2, 0), Pose(208.3, 102.7, 180)]
    frame = scene_of((360, 280), [(bracket(), pose) for pose in poses])
    assert_poses(find(frame, model_of(bracket())), poses, pixels=0.15, degrees=0.15)
