"""Inputs on which other matchers fail, as their users have reported.

Each test names the report in the other project's tracker. shape_based_matching is meiqua's.
"""

import cv2
import numpy as np
import pytest

from kit.make_scenes import Pose, Shape, disc
from support import failure, warned_results
from support.parts import assert_poses, distance, find, lines_for, turn
from support.shapes import (
    FOREGROUND,
    box,
    bracket,
    model_of,
    needle,
    poses_on_grid,
    scene_of,
    texture,
)

PART = bracket()
MODEL = model_of(PART)


def test_a_still_part_does_not_jitter():
    # Reported as shape_based_matching #149.
    pose = Pose(151.3, 139.6, 31.4)
    frames = [scene_of((300, 280), [(PART, pose)], seed, noise=4) for seed in range(30)]
    matches = [assert_poses(line["matches"], [pose])[0] for line in lines_for(frames, MODEL)]
    assert np.sqrt(np.mean([distance(match, pose) ** 2 for match in matches])) <= 0.025
    assert np.sqrt(np.mean([turn(match, pose) ** 2 for match in matches])) <= 0.015


def test_crisp_edges_along_the_pixel_grid_give_no_bias():
    def plate(x, y, shape):
        v, u = np.indices(shape) - np.array([y, x])[:, None, None]
        depth = np.min([50 - abs(u), 30 - abs(v), np.hypot(u - 20, v + 5) - 12], axis=0)
        return (120 + 80 * depth.clip(-1, 1)).astype("u1")

    places = [(100, 120), (103, 120), (106, 121), (109, 123)]
    lines = lines_for([plate(x, y, (240, 320)) for x, y in places], plate(80, 50, (100, 200)))
    found = [(line["matches"][0]["x"] - 19.5, line["matches"][0]["y"] + 0.5) for line in lines]
    np.testing.assert_allclose(found, places, atol=0.02)


@pytest.mark.parametrize("size", [(191, 190), (200, 217), (410, 400), (1023, 193)])
def test_no_frame_size_gives_a_bias(size):
    # Reported as shape_based_matching #220, #52, #169 and opencv #4593.
    poses = [Pose(size[0] - 96 + k / 9, size[1] - 95 - k / 7, 47 * k) for k in range(8)]
    lines = lines_for([scene_of(size, [(PART, pose)]) for pose in poses], MODEL)
    errors = [
        (match["x"] - pose.x, match["y"] - pose.y)
        for line, pose in zip(lines, poses, strict=True)
        for match in assert_poses(line["matches"], [pose])
    ]
    assert np.abs(np.mean(errors, axis=0)).max() < 0.015


@pytest.mark.parametrize(("width", "height"), [(1, 1), (1, 700), (700, 1), (3, 5)])
def test_a_tiny_frame_gets_its_line_and_a_warning(tmp_path, width, height):
    # Reported as shape_based_matching #52.
    cv2.imwrite(str(tmp_path / "part.png"), MODEL)
    lines, (warning,) = warned_results(
        f"videotestsrc num-buffers=2 ! video/x-raw,format=GRAY8,width={width},height={height} ! "
        "pm2dspread ! pm2dmatch model={model}",
        model=tmp_path / "part.png",
    )
    assert "larger than the frame" in warning
    assert [line["matches"] for line in lines] == [[], []]


@pytest.mark.parametrize(
    ("pose", "low", "high"),
    [
        (Pose(76.2, 56.4, 0), 1, 1),
        (Pose(44.3, 150.7, 180), 0.6, 0.9),
        (Pose(200.6, 12.2, 5), 0.6, 0.9),
        (Pose(50.5, 40.5, 95), 0.6, 0.95),
    ],
)
def test_a_part_at_the_top_or_left_edge_is_found(pose, low, high):
    # Reported as opencv_contrib #1522.
    (match,) = assert_poses(find(scene_of((400, 300), [(PART, pose)]), MODEL), [pose])
    assert low <= match["visible"] <= high
    assert match["score"] == pytest.approx(match["visible"], abs=0.08)


def test_a_plain_box_is_not_found_in_dense_texture():
    # Reported as shape_based_matching #88.
    shape, pose = box(160, 90), Pose(140.2, 130.7, 20)
    frame = scene_of((900, 600), [(shape, pose)])
    noise = np.random.default_rng(1).normal(128, 400, (600, 620))
    frame[:, 280:] = cv2.GaussianBlur(noise, (0, 0), 1.2).clip(0, 255)
    frame[:, 280:] = 60 + (frame[:, 280:] - 60.0) * np.linspace(0, 8, 620).clip(0, 1)
    plain, blotchy = lines_for([frame, texture((900, 600), 2)], model_of(shape), "min-score=0.3")
    assert_poses(plain["matches"], [pose], period=180)
    assert blotchy["matches"] == []


@pytest.mark.parametrize(("shape", "period"), [(box(300, 5), 180), (needle(320, 7), 360)])
def test_a_thin_part_gives_one_match(shape, period):
    # Reported as shape_based_matching #22.
    poses = poses_on_grid(3, 3, 2, 350)
    frame = scene_of((1050, 700), [(shape, pose) for pose in poses])
    assert_poses(find(frame, model_of(shape)), poses, pixels=0.25, period=period)


@pytest.mark.parametrize("contrast", [1, 0.15])
@pytest.mark.parametrize(("width", "height"), [(40, 30), (130, 110), (500, 380)])
def test_a_model_cut_from_the_scene_needs_no_tuning(width, height, contrast):
    # Reported as shape_based_matching #65.
    frame = (texture((800, 600), width) * contrast + 20).astype(np.uint8)
    pose = Pose(207 + (width - 1) / 2, 113 + (height - 1) / 2)
    best = find(frame, frame[113 : 113 + height, 207 : 207 + width])[0]
    assert_poses([best], [pose], pixels=0.03)
    assert best["score"] > 0.95


def test_six_similar_models_compete_in_a_blurred_frame(tmp_path):
    # Reported as shape_based_matching #95.
    a, b, c = (-47, -30), (45, 27), (-5, 27)
    shapes = [bracket(holes) for holes in ([a], [b], [a, b], [a, c], [b, c], [a, b, c])]
    for index, shape in enumerate(shapes):
        cv2.imwrite(str(tmp_path / f"{index}.png"), model_of(shape))
    poses = poses_on_grid(4, 4, 3, 200)
    frame = scene_of((800, 600), zip(shapes * 2, poses, strict=True), blur=2.5, noise=3)
    models = ",".join(f'"{tmp_path}/{index}.png"' for index in range(6))
    matches = assert_poses(find(frame, None, "models=<{all}>", all=models), poses, 0.3, 0.3)
    assert [match["model"] for match in matches] == list("012345") * 2


def test_blurred_concentric_circles_give_their_centre_once():
    # Reported as shape_based_matching #139.
    rings = [Shape((disc(0, 0, radius),), (disc(0, 0, radius - 13),)) for radius in (30, 56, 82)]
    model = scene_of((191, 191), [(ring, Pose(95, 95)) for ring in rings], noise=0)
    poses = poses_on_grid(5, 3, 2, 200)
    frame = scene_of((600, 400), [(ring, pose) for ring in rings for pose in poses], blur=3)
    matches = assert_poses(find(frame, model), poses, pixels=0.08, degrees=180)
    assert {match["angle"] for match in matches} == {0}


def test_a_mask_is_honoured_and_one_that_leaves_nothing_is_named(tmp_path):
    # Reported as opencv_contrib #3372.
    pose = Pose(150.4, 140.8, -70)
    frame = scene_of((300, 280), [(bracket([(-45, -20)]), pose)])
    mask = np.full_like(MODEL, 255)
    cv2.circle(mask, (MODEL.shape[1] // 2 + 35, MODEL.shape[0] // 2 + 25), 18, 0, -1)
    for name, picture in {"part": MODEL, "mask": mask, "inverse": 255 - mask}.items():
        cv2.imwrite(str(tmp_path / f"{name}.png"), picture)
    assert find(frame, MODEL)[0]["score"] < 0.94
    (match,) = assert_poses(find(frame, MODEL, "mask={mask}", mask=tmp_path / "mask.png"), [pose])
    assert match["score"] > 0.98

    cv2.imwrite(
        str(tmp_path / "corner.png"), np.pad(mask[:3, :3], [(0, n - 3) for n in mask.shape])
    )
    complaint = failure(
        "pm2dtestsrc num-buffers=1 ! pm2dmatch model={model} mask={mask} ! fakesink",
        model=tmp_path / "part.png",
        mask=tmp_path / "corner.png",
    )
    assert "too few edges" in complaint
    assert "mask" in complaint


def test_a_huge_frame_needs_no_more_work_per_pixel():
    """work-limit counts per pixel, and the search of one tile stays well below a limit of 1."""
    # Reported as shape_based_matching #45, #155.
    pose = Pose(500.3, 600.6, 77)
    tile = scene_of((1024, 1024), [(PART, pose)])
    (line,) = lines_for([np.tile(tile, (5, 5))], MODEL, "work-limit=1")
    assert "work-limited" not in line
    poses = [Pose(pose.x + 1024 * i, pose.y + 1024 * j, 77) for i, j in np.ndindex(5, 5)]
    assert_poses(line["matches"], poses, pixels=0.04)


def test_a_partly_hidden_part_scores_its_visible_fraction():
    # Reported as Fastest_Image_Pattern_Matching #3.
    shape, pose = box(200, 120, 10), Pose(150.2, 130.6, 0)
    frames = [scene_of((300, 260), [(shape, pose)]) for _ in range(3)]
    for frame, cut in zip(frames, (220, 170, 115), strict=True):
        frame[:, cut:] = FOREGROUND - 70
    lines = lines_for(frames, model_of(shape), "min-score=0.3")
    for line, cut in zip(lines, (220, 170, 115), strict=True):
        (match,) = assert_poses(line["matches"], [pose], pixels=0.15, period=180)
        assert match["score"] == pytest.approx((120 + 2 * (cut - 50)) / 640, abs=0.05)
