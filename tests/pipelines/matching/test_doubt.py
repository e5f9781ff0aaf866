"""How sure a match is: its margin, the limits on clutter and residual, and false matches."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from kit.make_scenes import Pose, RoundedBox, Shape, disc, photograph
from support.parts import assert_poses, find, lines_for
from support.shapes import box, bracket, model_of, poses_on_grid, ring, scene_of

CHIP = Shape(
    (RoundedBox(0, 0, 60, 26, 0), *(RoundedBox(x, 0, 3.5, 44, 0) for x in range(-48, 49, 16)))
)
BALL_GRID = Shape(tuple(disc(x, y, 5) for x in range(-56, 57, 16) for y in range(-40, 41, 16)))
POSE = Pose(130.3, 128.6, 25)


@pytest.mark.parametrize("min_score", [0.5, 0.8])
@pytest.mark.parametrize("shape", [CHIP, BALL_GRID], ids=["chip", "ball grid"])
def test_a_periodic_part_is_never_a_pitch_off(shape, min_score):
    poses = poses_on_grid(3, 6, 4, 180)
    frame = scene_of((1080, 720), [(shape, pose) for pose in poses])
    assert_poses(find(frame, model_of(shape), f"min-score={min_score}"), poses, period=180)


@pytest.mark.parametrize(
    ("shape", "settings", "low", "high"),
    [
        pytest.param(bracket(), "", 0.4, 1, id="asymmetric"),
        pytest.param(box(140, 90), "", 0, 0, id="symmetric"),
        pytest.param(ring(70), "", 0, 0, id="round"),
        pytest.param(ring(70, keyed=True), "", 0.01, 0.1, id="keyed"),
        pytest.param(
            replace(box(140, 90), cuts=(disc(40, 15, 12),)), "", 0.1, 0.2, id="half a turn"
        ),
        pytest.param(BALL_GRID, "angle-min=0 angle-max=50", 0.1, 0.15, id="a column along"),
    ],
)
@pytest.mark.usefixtures("backend")
def test_the_margin_is_the_share_of_the_edges_that_settle_the_pose(shape, settings, low, high):
    (match,) = find(scene_of((260, 260), [(shape, POSE)]), model_of(shape), settings)
    assert low <= match["margin"] <= high


def test_a_hidden_mark_leaves_no_margin():
    marked = replace(box(140, 90), cuts=(disc(40, 15, 12),))
    (match,) = find(scene_of((260, 260), [(box(140, 90), POSE)]), model_of(marked))
    assert match["margin"] < 0.02


def test_a_shaft_without_its_tip_is_no_match():
    shaft = Shape((RoundedBox(-200, 0, 260, 5, 5),))
    tip = scene_of((160, 40), [(shaft, Pose(79.5, 19.5))], noise=0)
    with_tip, without = Pose(260.3, 150.6, 20), Pose(380, 100, 20)
    lines = lines_for([scene_of((400, 320), [(shaft, pose)]) for pose in (with_tip, without)], tip)
    assert_poses(lines[0]["matches"], [with_tip], pixels=0.2)
    assert lines[1]["matches"] == []


def test_faint_streaks_do_not_complete_a_match_round_one_strong_edge():
    rng = np.random.default_rng(5)
    frames = []
    for _ in range(8):
        streaks = cv2.GaussianBlur(rng.standard_normal((300, 400), np.float32), (0, 0), 9, sigmaY=1)
        image = 200 + 4 * streaks / streaks.std()
        image[200:] = 25
        frames.append(photograph(rng, image, 0.7, 0))
    model = model_of(box(222, 100))
    assert any(line["matches"] for line in lines_for(frames, model, "verify-threshold=0"))
    assert not any(line["matches"] for line in lines_for(frames, model))


def test_a_small_model_finds_its_digit_and_no_other():
    sheet = np.full((220, 420), 200, np.uint8)
    for index, digit in enumerate("1234567890" * 3):
        corner = (15 + 40 * (index % 10), 50 + 70 * (index // 10))
        cv2.putText(sheet, digit, corner, cv2.FONT_HERSHEY_SIMPLEX, 1, 40, 2, cv2.LINE_AA)
    for x in range(5, 420, 40):
        cv2.line(sheet, (x, 0), (x, 220), 40, 2)
    for y in range(5, 220, 70):
        cv2.line(sheet, (0, y), (420, y), 40, 2)
    sheet = photograph(np.random.default_rng(1), sheet.astype(np.float32), 0.8, 2)
    model = sheet[22:58, 250:281]
    assert len(find(sheet, model, "verify-threshold=0")) > 10
    assert_poses(find(sheet, model), [Pose(265, 39.5 + 70 * row) for row in range(3)], 0.2, 0.5)


@pytest.mark.usefixtures("backend")
def test_max_clutter_and_max_residual_leave_matches_out_before_max_matches_counts():
    drilled = replace(bracket(), cuts=(*bracket().cuts, disc(-20, 30, 14), disc(-50, 30, 10)))
    chipped = replace(bracket(), cuts=(*bracket().cuts, disc(75, 55, 14)))
    poses = [Pose(110.2, 110.4, 10), Pose(330.5, 110.1, 80, stretch=1.012), Pose(550.7, 110.3, 200)]
    frame = scene_of((660, 220), zip([drilled, bracket(), chipped], poses, strict=True))
    model = model_of(bracket())
    assert_poses(find(frame, model), poses)
    assert_poses(find(frame, model, "max-clutter=0.1"), poses[1:])
    assert_poses(find(frame, model, "max-residual=0.3"), poses[::2])
    assert_poses(find(frame, model, "max-clutter=0.1 max-residual=0.3 max-matches=1"), poses[2:])


def test_the_work_limit_grows_with_the_number_of_models(tmp_path):
    poses = poses_on_grid(2, 4, 3, 200)
    frame = scene_of((800, 600), [(bracket(), pose) for pose in poses])
    rng = np.random.default_rng(0)
    for index in range(20):
        other = Shape((RoundedBox(0, 0, *rng.uniform(30, 60, 2), 3), disc(50, 20, 18)))
        cv2.imwrite(str(tmp_path / f"{index}.png"), model_of(other))
    others = ",".join(f"{tmp_path}/{index}.png" for index in range(20))
    (line,) = lines_for([frame], model_of(bracket()), f"work-limit=4 models=<{others}>")
    assert "work-limited" not in line
    assert_poses([match for match in line["matches"] if match["model"] == "part"], poses)
