"""Parts that are not quite their model: the fit, the tolerance and the residual."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from kit.make_scenes import Pose, RoundedBox, Shape, disc
from support import failure
from support.parts import assert_poses, find, lines_for
from support.shapes import box, bracket, model_of, scene_of

CROSS = Shape((RoundedBox(0, 0, 70, 24, 0), RoundedBox(0, 0, 24, 70, 0)))
POSE = Pose(130.3, 128.6, 25)
TILTED = replace(POSE, stretch=0.93, axis=0.6, lean=0.0005)


def frame_of(shape, pose=POSE, size=(260, 260)):
    return scene_of(size, [(shape, pose)])


def grown(shape, pixels):
    return replace(shape, growth=pixels)


def project(transform, points):
    return cv2.perspectiveTransform(np.array([points], float), np.reshape(transform, (3, 3)))[0]


@pytest.mark.parametrize("stretch", [0.96, 1.003, 1.01, 1.03, 1.05])
def test_a_longer_or_shorter_bar_is_placed_at_its_centre_and_shows_its_misfit(stretch):
    poses = [Pose(200.4, 199.7, angle, stretch=stretch) for angle in (7, 46, 85)]
    bar = box(300, 60)
    lines = lines_for([frame_of(bar, pose, (400, 400)) for pose in poses], model_of(bar))
    for line, pose in zip(lines, poses, strict=True):
        (match,) = assert_poses(line["matches"], [pose], 0.05, 0.02, period=180)
        assert abs(match["growth"]) < 0.1
        # The ends are a sixth of the outline, and each lies off by half the change in length.
        assert match["residual"] == pytest.approx(150 * abs(stretch - 1) / 6**0.5, rel=0.25)


@pytest.mark.parametrize("dark", [False, True])
@pytest.mark.usefixtures("backend")
def test_growth_is_measured_outwards_and_lowers_the_score_smoothly(dark):
    growths = [-3, -2.5, -2, -1.5, -1, -0.5, 0, 1, 2, 3]
    pictures = [model_of(CROSS), *(frame_of(grown(CROSS, growth)) for growth in growths)]
    model, *frames = [255 - picture if dark else picture for picture in pictures]
    matches = [
        assert_poses(line["matches"], [POSE], 0.05, 0.04, period=90)[0]
        for line in lines_for(frames, model)
    ]
    assert [match["growth"] for match in matches] == pytest.approx(growths, abs=0.1)
    assert [match["residual"] for match in matches] == pytest.approx(np.abs(growths), abs=0.15)
    rises = np.diff([match["score"] for match in matches[:7]])
    assert rises.min() > -0.005
    assert rises.max() < 0.15
    assert matches[0]["score"] < 0.9 < 0.99 < matches[6]["score"]


def test_growth_keeps_its_sign_when_the_contrast_is_reversed():
    frame = 255 - frame_of(grown(bracket(), 2))
    (match,) = assert_poses(find(frame, model_of(bracket()), "polarity=either"), [POSE])
    assert match["growth"] == pytest.approx(2, abs=0.1)
    assert match["clutter"] < 0.05


@pytest.mark.parametrize("fit", ["auto", "perspective"])
@pytest.mark.usefixtures("backend")
def test_the_transform_takes_the_model_picture_onto_a_tilted_part(fit):
    model = model_of(bracket())
    (match,) = assert_poses(find(frame_of(bracket(), TILTED), model, f"fit={fit}"), [TILTED], 0.06)
    points = np.array([(-70, -50), (70, 50), (-70, 50), (0, 0)], float)
    centre = (np.array(model.shape[::-1]) - 1) / 2
    placed = project(match["transform"], points + centre)
    assert np.transpose(TILTED.to_model(*placed.T)) == pytest.approx(points, abs=0.1)
    assert placed[3] == pytest.approx([match["x"], match["y"]], abs=0.001)
    assert project(match["transform"], [(-0.5, -0.5)])[0] == pytest.approx(
        match["corners"][0], abs=0.002
    )
    assert match["clutter"] < 0.05
    # What the user asks to have fitted is no misfit.
    assert match["residual"] > 1 if fit == "auto" else match["residual"] < 0.1
    assert match["score"] < 0.95 if fit == "auto" else match["score"] > 0.98


def test_the_pose_of_a_tilted_part_is_that_of_its_origin():
    model = model_of(bracket())
    centre = (np.array(model.shape[::-1]) - 1) / 2
    origin = np.add(centre, (-45, -20))
    (match,) = find(frame_of(bracket(), TILTED), model, f"origin=<{origin[0]},{origin[1]}>")
    assert TILTED.to_model(match["x"], match["y"]) == pytest.approx((-45, -20), abs=0.06)
    here, right, down = project(match["transform"], np.add(origin, [(0, 0), (0.01, 0), (0, 0.01)]))
    u, _, v = np.linalg.svd(np.transpose([right - here, down - here]))
    assert match["angle"] == pytest.approx(np.degrees(np.arctan2(*(u @ v)[0, ::-1])), abs=0.002)


def test_each_fit_gives_its_own_kind_of_transform():
    frame, model = (
        frame_of(bracket(), replace(TILTED, stretch=0.98, lean=2e-4)),
        model_of(bracket()),
    )
    rigid, affine = (find(frame, model, f"fit={fit}")[0] for fit in ("rigid", "affine"))
    for match in rigid, affine:
        assert match["transform"][6:] == [0, 0, 1]
    stretches = [
        np.linalg.svd(np.reshape(match["transform"], (3, 3))[:2, :2])[1]
        for match in (rigid, affine)
    ]
    assert stretches[0] == pytest.approx([1, 1], abs=1e-6)
    assert stretches[1] == pytest.approx([1, 0.98], abs=0.006)
    assert rigid["residual"] > 0.4


def test_a_part_that_is_its_model_keeps_a_rigid_transform():
    (match,) = find(frame_of(bracket()), model_of(bracket()))
    a, b, _, c, d, _, *last_row = match["transform"]
    assert (a, b, last_row) == (d, -c, [0, 0, 1])
    assert abs(match["growth"]) < 0.03
    assert match["residual"] < 0.1


@pytest.mark.parametrize("scale", [0.985, 1.015])
def test_a_large_part_that_is_slightly_off_size_is_found(scale):
    shape, pose = bracket().moved(0, 0, 6), Pose(600.2, 590.7, -50, scale)
    (match,) = assert_poses(find(frame_of(shape, pose, (1200, 1200)), model_of(shape)), [pose])
    assert np.linalg.det(np.reshape(match["transform"], (3, 3))) ** 0.5 == pytest.approx(
        scale, abs=0.0003
    )


def test_the_next_size_of_a_disc_is_another_part():
    frames = [frame_of(Shape((disc(0, 0, radius),))) for radius in (60.6, 63, 57)]
    lines = lines_for(frames, model_of(Shape((disc(0, 0, 60),))))
    assert [len(line["matches"]) for line in lines] == [1, 0, 0]


@pytest.mark.parametrize(
    ("tolerance", "within", "beyond"), [(0.3, 0.15, 0.5), (1, 0.7, 1.5), (3, 2.5, 4.2), (7, 6, 10)]
)
def test_the_tolerance_says_how_far_edges_may_lie_from_the_model(tolerance, within, beyond):
    frames = [frame_of(grown(CROSS, growth)) for growth in (within, -within, beyond, -beyond)]
    lines = lines_for(frames, model_of(CROSS), f"tolerance={tolerance}")
    for line in lines[:2]:
        assert_poses(line["matches"], [POSE], period=90)
    assert [line["matches"] for line in lines[2:]] == [[], []]


def test_a_tolerance_near_the_size_of_the_model_is_an_error(tmp_path):
    cv2.imwrite(str(tmp_path / "mark.png"), model_of(CROSS))
    line = "pm2dtestsrc num-buffers=1 ! pm2dmatch model={model} tolerance=200 ! fakesink"
    message = failure(line, model=tmp_path / "mark.png")
    assert 'mark.png": tolerance 200 is too large' in message
    assert "give at most 35" in message


def test_a_dent_beyond_the_reach_of_refinement_raises_the_residual():
    dented = replace(bracket(), cuts=(*bracket().cuts, RoundedBox(10, 60, 30, 7, 0)))
    (match,) = assert_poses(find(frame_of(dented), model_of(bracket())), [POSE])
    assert match["residual"] > 0.4
