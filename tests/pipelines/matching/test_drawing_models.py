"""Finding parts from their drawings. The scenes are rendered by the kit, from the part itself."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from kit import make_cell
from support.tool import reticle

PART = make_cell.random_part(np.random.default_rng(4))
PIXEL_SIZE = 0.2
PIXELS = np.arange(420) + 1j * np.arange(400)[:, None]
# From pixels to the world, for a camera that is tilted and turned.
TILTED = np.array([[0.19, 0.03, -45], [0.03, -0.2, 33], [-1e-4, 2e-4, 1]])


@pytest.fixture(autouse=True)
def drawings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("part.dxf").write_text(make_cell.drawing_dxf(PART))
    Path("part.svg").write_text(make_cell.drawing_svg(PART))


def write_scene(points, origin, angle, face=190, mirrored=False):
    """Write scene.png, whose pixels see `points` of a plane that has y up."""
    own = (points - origin) * np.exp(-1j * np.radians(angle))
    share = make_cell.coverage(own.conj() if mirrored else own, PART.holds)
    grey = 120 + (face - 120) * share
    cv2.imwrite("scene.png", make_cell.photograph(np.random.default_rng(0), grey, points))


def write_straight_scene(**look):
    """The drawing's origin lies at the pixel (210.3, 190.6), turned by 37 degrees."""
    write_scene(PIXEL_SIZE * PIXELS.conj(), PIXEL_SIZE * (210.3 - 190.6j), 37, **look)


def write_calibration(**matrices):
    storage = cv2.FileStorage("camera.yaml", cv2.FILE_STORAGE_WRITE)
    for name, matrix in matrices.items():
        storage.write(name, np.array(matrix, float))
    storage.release()


def write_tilted_scene(origin, angle):
    seen = np.dstack([PIXELS.real, PIXELS.imag, np.ones(PIXELS.shape)]) @ TILTED.T
    write_scene((seen[..., 0] + 1j * seen[..., 1]) / seen[..., 2], origin, angle)
    write_calibration(homography=TILTED)


def found(model, *options):
    (line,), _ = reticle("match", "--model", model, *options, "scene.png")
    return line["matches"]


def assert_pose(pose, x, y, angle, distance=0.03):
    assert (pose["x"], pose["y"]) == pytest.approx((x, y), abs=distance)
    assert pose["angle"] == pytest.approx(angle, abs=0.02)


@pytest.mark.parametrize("face", [190, 40])
def test_a_drawing_finds_a_bright_or_dark_part_at_its_origin(face):
    write_straight_scene(face=face)
    for model in "part.dxf", "part.svg":
        (match,) = found(model, "--pixel-size", PIXEL_SIZE)
        assert_pose(match, 210.3, 190.6, 37)
        assert abs(match["growth"]) < 0.03
    matches = found("part.dxf", "--pixel-size", PIXEL_SIZE, "--polarity", "same")
    assert len(matches) == (face > 120)


def test_the_origin_is_given_in_the_drawings_coordinates():
    write_straight_scene()
    (match,) = found("part.dxf", "--pixel-size", PIXEL_SIZE, "--origin", "10,4")
    offset = (10 + 4j) * np.exp(1j * np.radians(37)) / PIXEL_SIZE
    assert_pose(match, 210.3 + offset.real, 190.6 - offset.imag, 37)


def test_a_part_that_lies_face_down_needs_mirror():
    write_straight_scene(mirrored=True)
    assert not found("part.dxf", "--pixel-size", PIXEL_SIZE)
    reticle("train", "part.dxf", "--pixel-size", PIXEL_SIZE, "--mirror")
    for options in [], ["--pixel-size", PIXEL_SIZE]:
        (match,) = found("part.pm2d", *options)
        assert_pose(match, 210.3, 190.6, 37)


def test_a_calibration_gives_the_size_and_the_pose_on_the_plane():
    write_tilted_scene(1.5 - 2.25j, -112)
    reticle("train", "part.dxf", "--pixel-size", 1)
    for model in "part.dxf", "part.svg", "part.pm2d":
        (match,) = found(model, "--calibration", "camera.yaml")
        assert_pose(match["world"], 1.5, -2.25, -112, 0.008)


def test_a_world_with_y_down_does_not_mirror_the_drawing():
    write_straight_scene()
    write_calibration(homography=np.diag([PIXEL_SIZE, PIXEL_SIZE, 1]))
    (match,) = found("part.dxf", "--calibration", "camera.yaml")
    assert_pose(match["world"], 210.3 * PIXEL_SIZE, 190.6 * PIXEL_SIZE, 37, 0.008)


def test_a_calibration_of_the_lens_alone_needs_the_pixel_size():
    write_straight_scene()
    lens = [[900, 0, 210], [0, 900, 200], [0, 0, 1]]
    write_calibration(camera_matrix=lens, distortion_coefficients=np.zeros((1, 5)))
    options = "--calibration", "camera.yaml"
    _, complaint = reticle("match", "-m", "part.dxf", *options, "scene.png", status=1)
    assert "a drawing needs a scale" in complaint
    (match,) = found("part.dxf", *options, "--pixel-size", PIXEL_SIZE)
    assert_pose(match, 210.3, 190.6, 37)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("part.dxf", 1, "needs a scale; set calibration to a file that has a plane, or pixel-size"),
        ("part.svg --layers a", 2, "has no layers"),
        ("part.dxf --pixel-size 1 --drawing-units furlong", 2, '"furlong" is no unit'),
        ("part.dxf --pixel-size 1 --model-rect 0,0,9,9", 2, "applies to a picture"),
    ],
)
def test_settings_that_do_not_fit_a_drawing_are_an_error(arguments, status, cause):
    assert cause in reticle("train", *arguments.split(), status=status)[1]


def test_the_outline_is_drawn_on_the_drawings_contours():
    (info,), _ = reticle("train", "part.dxf", "--pixel-size", 0.08, "--draw", "edges.png")
    blue, green, red = cv2.imread("edges.png").astype(int).transpose(2, 0, 1)
    rows, columns = np.nonzero(green - np.maximum(red, blue) > 100)
    drawn = 0.08 * (columns - info["origin-x"] - 1j * (rows - info["origin-y"]))
    # The label at the top is green too.
    drawn = drawn[rows > 30]
    beside = PART.holds(drawn[:, None] + 0.12 * np.exp(1j * np.arange(0, 6.28, 0.2)))
    assert len(drawn) > 1000
    assert (beside.any(axis=1) & ~beside.all(axis=1)).mean() > 0.99
