"""What a match reports besides its pose: details, world coordinates, ids and the overlay."""

from collections import defaultdict

import cv2
import numpy as np
import pytest

from kit.make_scenes import Pose
from support import launch, results
from support.parts import assert_poses, find, place
from support.shapes import bracket, model_of, poses_on_grid, scene_of

PART = bracket()
MODEL = model_of(PART)
POSE = Pose(150.4, 140.8, 25)
FRAME = scene_of((300, 280), [(PART, POSE)])


def test_the_corners_are_those_of_the_picture():
    (match,) = find(FRAME, MODEL)
    half = np.array(MODEL.shape[::-1]) / 2
    corners = [place(POSE, *half * signs) for signs in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
    assert np.abs(np.subtract(match["corners"], corners)).max() < 0.1


def test_the_residual_shows_a_deformed_part():
    stretched = cv2.warpAffine(FRAME, np.array([[1.012, 0, -1.8], [0, 0.988, 1.7]]), (300, 280))
    assert find(FRAME, MODEL)[0]["residual"] < 0.08
    assert 0.15 < find(stretched[5:-5, 5:-5], MODEL)[0]["residual"] < 1


def test_clutter_shows_edges_that_the_model_lacks():
    drilled = scene_of((300, 280), [(bracket([(-45, -20), (35, 25), (-5, 27), (-45, 25)]), POSE)])
    assert find(FRAME, MODEL)[0]["clutter"] < 0.02
    (match,) = find(drilled, MODEL)
    assert match["score"] > 0.98
    assert match["clutter"] == pytest.approx(2 * 63 / (520 + 4 * 63), abs=0.05)


def listed(numbers):
    return "<" + ",".join(repr(float(number)) for number in np.ravel(numbers)) + ">"


@pytest.mark.parametrize("n_coefficients", [0, 4, 5, 8, 12, 14])
def test_world_coordinates_agree_with_opencv(n_coefficients):
    homography = np.array([[0.21, 0.03, -40], [-0.02, 0.19, 12], [1e-4, -2e-4, 1]])
    camera = np.array([[700, 0, 310], [0, 690, 190], [0, 0, 1.0]])
    lens = np.array([-25, 8, 0.2, -0.3, -1, 2, 1, 0.5, 0.2, -0.1, 0.1, 0.2, 2, -1]) / 100
    lens[n_coefficients:] = 0
    settings = f"homography={listed(homography)}"
    if n_coefficients:
        settings += f" camera-matrix={listed(camera)} distortion={listed(lens[:n_coefficients])}"
    frame = scene_of((600, 400), [(PART, pose) for pose in poses_on_grid(1, 3, 2, 200)])
    matches = find(frame, MODEL, settings)
    assert len(matches) == 6
    for match in matches:
        pose = Pose(match["x"], match["y"], match["angle"])
        pixels = np.array([[place(pose, u, 0)] for u in (0, 0.01)])
        until = (cv2.TERM_CRITERIA_COUNT, 200, 0)
        straight = cv2.undistortPointsIter(pixels, camera, lens, None, camera, until)
        (origin,), (ahead,) = cv2.perspectiveTransform(straight, homography)
        angle = np.degrees(np.arctan2(origin[1] - ahead[1], ahead[0] - origin[0]))
        world = match["world"]
        assert (world["x"], world["y"]) == pytest.approx(tuple(origin), abs=1e-4)
        assert world["angle"] == pytest.approx(angle, abs=1e-3)


@pytest.mark.parametrize(("speed", "between"), [(12, ""), (45, ""), (20, "drop-probability=0.25")])
def test_each_part_on_a_belt_keeps_one_id(tmp_path, speed, between):
    model = tmp_path / "part.png"
    source = "pm2dtestsrc part-size=100"
    launch(source + " pattern=model num-buffers=1 ! pngenc ! filesink location={to}", to=model)
    lines = results(
        f"{source} speed={speed} fill=0.7 num-buffers=60 ! video/x-raw,width=640,height=360 ! "
        f"identity {between} ! pm2dmatch track=true model={{model}}",
        model=model,
    )
    ids, ages = defaultdict(set), defaultdict(list)
    for line in lines:
        for match in line["matches"]:
            true = min(
                line["truth"], key=lambda t: np.hypot(t["x"] - match["x"], t["y"] - match["y"])
            )
            ids[true["y"], true["angle"]].add(match["id"])
            ages[match["id"]].append(match["age"])
    assert len(ids) > 15
    assert sorted(i for own in ids.values() for i in own) == list(range(1, len(ids) + 1))
    assert lines[-1]["count"] == len(ids)
    assert all(seen == list(range(len(seen))) for seen in ages.values())


def draw(tmp_path, frame, settings=""):
    cv2.imwrite(str(tmp_path / "scene.png"), frame)
    cv2.imwrite(str(tmp_path / "part.png"), MODEL)
    launch(
        "filesrc location={folder}/scene.png ! pngdec ! pm2dspread ! "
        "pm2dmatch model={folder}/part.png ! pm2doverlay " + settings + " ! videoconvert ! "
        "pngenc ! filesink location={folder}/out.png",
        folder=tmp_path,
    )
    return cv2.imread(str(tmp_path / "out.png")).astype(int)


def test_the_overlay_tells_found_edges_from_missing_ones(tmp_path):
    frame = FRAME.copy()
    frame[:, 185:] = 60
    assert_poses(find(frame, MODEL), [POSE])
    _, green, red = np.moveaxis(draw(tmp_path, frame, "axes=false labels=false"), 2, 0)
    found, missing = (np.argwhere(lead > 100) for lead in (green - red, red - green))
    assert len(found) > 300
    assert len(missing) > 80
    assert found[:, 1].max() < 192
    assert missing[:, 1].min() > 178
    near_edges = cv2.morphologyEx(FRAME, cv2.MORPH_GRADIENT, np.ones((5, 5))) > 60
    assert near_edges[tuple(np.vstack([found, missing]).T)].all()


def test_the_overlay_shows_orientations_where_the_edges_are(tmp_path):
    picture = draw(tmp_path, FRAME, "orientations=true outlines=false axes=false labels=false")
    coloured = np.ptp(picture, axis=2) > 40
    edges = cv2.morphologyEx(FRAME, cv2.MORPH_GRADIENT, np.ones((3, 3))) > 60
    assert coloured[edges].mean() > 0.9
    assert coloured[cv2.dilate(edges.astype(np.uint8), np.ones((41, 41))) == 0].mean() < 0.02
