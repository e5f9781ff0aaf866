"""The search through a calibration, with a model that is cut from a frame of the same camera."""

import cmath
import math
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from kit import make_cell
from support import BUILD, failure, warned_results
from support.parts import find
from support.tool import reticle

WIDTH, HEIGHT = 640, 480
MATRIX = np.array([[700.0, 0, 326], [0, 700, 235], [0, 0, 1]])
DISTORTION = np.array([-0.3, 0.1, 0.001, -0.001])
# Millimetres and degrees. The model is cut out round the first part.
POSES = [(-62 + 42j, 10), (60 + 40j, 130), (55 - 42j, -75), (-55 - 38j, -160)]


def write_calibration(path, plane, size=(WIDTH, HEIGHT)):
    file = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    file.write("image_width", size[0])
    file.write("image_height", size[1])
    file.write("camera_matrix", MATRIX)
    file.write("distortion_coefficients", DISTORTION)
    file.write("homography", np.linalg.inv(MATRIX @ plane))
    file.release()
    return path


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    """Four parts near the corners of a frame, under a camera that is tilted by 25 degrees."""
    folder, rng = tmp_path_factory.mktemp("cell"), np.random.default_rng(3)
    plane, part = make_cell.plane_pose(rng, 25, 250), make_cell.random_part(rng)
    pixels = np.stack(np.meshgrid(np.arange(WIDTH), np.arange(HEIGHT)), -1).reshape(-1, 1, 2)
    until = (cv2.TERM_CRITERIA_COUNT, 20, 0)
    flat = cv2.undistortPointsIter(pixels.astype(float), MATRIX, DISTORTION, None, None, until)
    rays = cv2.convertPointsToHomogeneous(flat).reshape(HEIGHT, WIDTH, 3)
    points = make_cell.seen_points(rays, plane)
    image, rects = np.full((HEIGHT, WIDTH), 60.0), []
    for origin, angle in POSES:
        x, y, w, h = cv2.boundingRect((np.abs(points - origin) < part.reach()).astype(np.uint8))
        local = (points[y : y + h, x : x + w] - origin) * cmath.rect(1, -math.radians(angle))
        image[y : y + h, x : x + w] += 120 * make_cell.coverage(local, part.holds)
        rects.append((x, y, w, h))
    frame = make_cell.photograph(rng, image, points)
    cv2.imwrite(str(folder / "frame.png"), frame)
    (folder / "part.dxf").write_text(make_cell.drawing_dxf(part))
    return SimpleNamespace(
        drawing=folder / "part.dxf",
        frame=frame,
        picture=folder / "frame.png",
        calibration=write_calibration(folder / "camera.yaml", plane),
        plane=plane,
        rects=rects,
        rect=",".join(map(str, rects[0])),
    )


def match(cell, *options, scene=None, calibration=None):
    model = ["--model", cell.picture, "--model-rect", cell.rect]
    calibration = ["--calibration", calibration or cell.calibration]
    return reticle("match", *model, *calibration, *options, scene or cell.picture)[0][0]


def nearest(matches, point):
    return min(matches, key=lambda m: abs(complex(m["world"]["x"], m["world"]["y"]) - point))


def assert_all_parts(matches, millimetres=0.02, degrees=0.04):
    """The model's origin and axes lie somewhere on the part, and its first match tells where."""
    assert len(matches) == len(POSES)
    in_part = []
    for origin, angle in POSES:
        world = nearest(matches, origin)["world"]
        offset = (complex(world["x"], world["y"]) - origin) * cmath.rect(1, -math.radians(angle))
        in_part.append((offset, world["angle"] - angle))
    for offset, turn in in_part[1:]:
        assert abs(offset - in_part[0][0]) < millimetres
        assert abs(math.remainder(turn - in_part[0][1], 360)) < degrees
    assert min(m["score"] for m in matches) > 0.95


def test_a_picture_model_is_measured_anywhere_on_the_plane(cell, backend):
    assert_all_parts(match(cell)["matches"])


def test_the_transform_and_the_corners_are_those_of_the_picture(cell):
    own = nearest(match(cell)["matches"], POSES[0][0])
    x, y, w, h = cell.rects[0]
    assert math.dist((own["x"], own["y"]), (x + (w - 1) / 2, y + (h - 1) / 2)) < 0.05
    corners = np.array([[0, 0], [w, 0], [w, h], [0, h]]) - 0.5
    placed = cv2.perspectiveTransform(corners[None], np.reshape(own["transform"], (3, 3)))[0]
    np.testing.assert_allclose(placed, corners + np.array([x, y]), atol=0.1)
    np.testing.assert_allclose(own["corners"], placed, atol=0.01)


@pytest.mark.parametrize("origin", [(150, 100), (-400, 250)])
def test_a_drawings_origin_may_lie_far_outside_the_frame(cell, origin):
    options = ["-m", cell.drawing, "--calibration", cell.calibration, cell.picture]
    near = reticle("match", *options)[0][0]["matches"]
    far = reticle("match", *options, "--origin={},{}".format(*origin))[0][0]["matches"]
    assert len(far) == len(POSES)
    for (place, angle), match in ((pose, nearest(near, pose[0])) for pose in POSES):
        wanted = place + complex(*origin) * cmath.rect(1, math.radians(angle))
        other = nearest(far, wanted)
        assert abs(complex(other["world"]["x"], other["world"]["y"]) - wanted) < 0.3
        assert abs(math.remainder(other["world"]["angle"] - angle, 360)) < 0.03
        np.testing.assert_allclose(other["corners"], match["corners"], atol=0.05)
        on_part = [np.reshape(m["transform"], (3, 3)) @ [60, 60, 1] for m in (match, other)]
        assert math.dist(*(point[:2] / point[2] for point in on_part)) < 0.6


def test_outlines_are_drawn_on_the_edges(cell, tmp_path):
    match(cell, "--draw", tmp_path / "drawn.png")
    drawn = cv2.imread(str(tmp_path / "drawn.png")).astype(int)
    edges = cv2.Canny(cell.frame, 100, 200) > 0
    is_green = drawn[..., 1] - drawn[..., 2] > 40
    assert is_green[edges].mean() > 0.9


def test_a_model_file_keeps_the_place_of_its_picture(cell, tmp_path):
    reticle("train", cell.picture, "--model-rect", cell.rect, "--output", tmp_path / "part.pm2d")
    lines, _ = reticle(
        "match", "-m", tmp_path / "part.pm2d", "--calibration", cell.calibration, cell.picture
    )
    assert_all_parts(lines[0]["matches"])


def test_a_picture_from_an_unknown_place_gets_a_warning(cell, tmp_path):
    x, y, w, h = cell.rects[0]
    cv2.imwrite(str(tmp_path / "part.png"), cell.frame[y : y + h, x : x + w])
    _, warnings = warned_results(
        "filesrc location={scene} ! pngdec ! pm2dmatch model={model} calibration={calibration}",
        scene=cell.picture,
        model=tmp_path / "part.png",
        calibration=cell.calibration,
    )
    assert "model-rect" in str(warnings)


@pytest.mark.parametrize("kind", ["deep", "colour"])
def test_deep_and_colour_frames_are_measured_as_well(cell, tmp_path, kind):
    frame = cell.frame.astype(np.uint16) * 16 if kind == "deep" else np.dstack([cell.frame] * 3)
    cv2.imwrite(str(tmp_path / "scene.png"), frame)
    assert_all_parts(match(cell, scene=tmp_path / "scene.png")["matches"])


def test_pm2dspread_may_come_first(cell):
    settings = f"model-rect=<{cell.rect}> calibration={{calibration}}"
    assert_all_parts(find(cell.frame, cell.picture, settings, calibration=cell.calibration))


def test_a_region_is_in_the_frames_pixels(cell):
    (found,) = match(cell, "--region", ",".join(map(str, cell.rects[2])))["matches"]
    assert abs(complex(found["world"]["x"], found["world"]["y"]) - POSES[2][0]) < 10


def test_a_missed_part_is_explained_and_the_advice_finds_it(cell):
    missed = nearest(match(cell)["matches"], POSES[2][0])
    ranges = {"angle-min": -10, "angle-max": 10}
    options = [f"--{name}={value}" for name, value in ranges.items()]
    explanation = match(cell, *options, f"--explain={missed['x']},{missed['y']}")["explanation"]
    assert explanation["lost-at"] == "angle"
    np.testing.assert_allclose(explanation["match"]["corners"], missed["corners"], atol=0.3)
    options = [f"--{name}={value}" for name, value in (ranges | explanation["advice"]).items()]
    found = nearest(match(cell, *options)["matches"], POSES[2][0])
    assert math.dist((found["x"], found["y"]), (missed["x"], missed["y"])) < 0.01


def test_a_part_height_measures_above_the_calibrated_plane(cell, tmp_path):
    table = cell.plane.copy()
    table[:, 2] -= 12 * np.cross(table[:, 0], table[:, 1])
    calibration = write_calibration(tmp_path / "table.yaml", table)
    assert_all_parts(match(cell, "--part-height", 12, calibration=calibration)["matches"])
    with pytest.raises(AssertionError):
        assert_all_parts(match(cell, calibration=calibration)["matches"])


def test_a_calibration_for_another_frame_size_is_an_error(cell, tmp_path):
    other = write_calibration(tmp_path / "other.yaml", cell.plane, (1280, 960))
    options = ["-m", cell.picture, "--model-rect", cell.rect, "--calibration", other]
    complaint = reticle("match", *options, cell.picture, status=1)[1]
    assert all(text in complaint for text in ("other.yaml", "1280x960", "640x480"))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("calibration={calibration} homography=<1,0,0,0,1,0,0,0,1>", "set the one or the others"),
        ("part-height=3", "part-height goes with calibration"),
        ("calibration=absent.yaml", "absent.yaml"),
    ],
)
def test_bad_settings_are_an_error_that_says_why(cell, settings, cause):
    line = f"pm2dtestsrc num-buffers=1 ! pm2dmatch circle=40 {settings} ! fakesink"
    assert cause in failure(line, calibration=cell.calibration)


def test_a_real_coin_with_a_shadow_is_placed_at_its_centre(outside_data, tmp_path):
    """Perspective could bend a circle onto the shadow, but only by moving its origin."""
    if not any(BUILD.rglob("reticle-opencv")):
        pytest.skip("this build has no OpenCV")
    job, calibration = outside_data / "jobs/coins-in-millimetres", tmp_path / "plane.yaml"
    board = ["--board", "9x6", "--square", 166 / 11]
    reticle("calibrate", *board, "--plane", job / "pose.png", "--output", calibration)
    (tmp_path / "coin.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" width="30mm" height="30mm" viewBox="0 0 30 30">'
        '<circle r="9.875"/></svg>'
    )
    options = ["--model", tmp_path / "coin.svg", "--calibration", calibration]
    matches = reticle("match", *options, job / "coins.png")[0][0]["matches"]
    is_dark = cv2.imread(str(job / "coins.png"), cv2.IMREAD_GRAYSCALE) < 150
    outlines, _ = cv2.findContours(np.uint8(is_dark), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    centres = [cv2.fitEllipse(outline)[0] for outline in outlines if 250 < len(outline) < 400]
    assert len(matches) == 2
    for match in matches:
        assert min(math.dist((match["x"], match["y"]), centre) for centre in centres) < 1
