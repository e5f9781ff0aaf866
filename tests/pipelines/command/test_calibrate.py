"""Tests of `reticle calibrate`, against a simulated camera and real checkerboards."""

import json
import shutil
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest

from kit import make_cell
from support import BUILD, boards, environment
from support.tool import reticle

BOARD = "--board", "9x6", "--square", 12
needs_opencv = pytest.mark.skipif(
    not (BUILD / "gst/tools/reticle-opencv").exists(), reason="this build has no OpenCV"
)


def calibrate(*arguments):
    """Return the result of a run that may warn. Each warning must be in a field too."""
    words = ["reticle", "calibrate", *map(str, arguments)]
    done = subprocess.run(words, env=environment(), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    reasons = [entry["reason"] for entry in result["left-out"]]
    reasons += result["doubt"].split(". Also, ") if "doubt" in result else []
    assert len(done.stderr.splitlines()) == len(reasons)
    assert all(reason in done.stderr for reason in reasons)
    return result


def refusal(*arguments, status=1):
    words = ["reticle", "calibrate", *map(str, arguments)]
    done = subprocess.run(words, env=environment(), capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (status, "")
    assert not Path("camera.yaml").exists()
    return done.stderr.splitlines()[-1]


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    made = boards.Cell()
    made.folder = tmp_path_factory.mktemp("cell")
    made.write(made.folder)
    return made


@pytest.fixture(autouse=True)
def in_the_cell(cell, tmp_path, monkeypatch):
    shutil.copytree(cell.folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    cell.rng = np.random.default_rng(2)


@needs_opencv
def test_views_give_the_camera_and_bad_ones_are_named(cell):
    glare = cv2.circle(cell.view(3), (300, 250), 30, 255, -1)
    bad = {"bent": cell.view(1, bend=4e-4), "blank": np.zeros((512, 640), "u1")}
    bad["small"] = cv2.resize(glare, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    for name, picture in (bad | {"glare": glare, "cut": cell.view(0, shift=95)}).items():
        cv2.imwrite(f"views/{name}.png", picture)
    Path("views/text.png").write_text("no picture")
    result = calibrate(*BOARD, "--plane", "plane.png", "views", "--draw", "coverage.png")
    assert {Path(entry["file"]).stem for entry in result["left-out"]} == {*bad, "text"}
    assert (result["views"], "doubt" in result) == (10, False)
    assert result["rms"] < 0.02
    assert result["camera-matrix"] == pytest.approx(cell.matrix.ravel(), abs=0.5)
    # No rigid fit is made, so this also tests the world's origin and axes.
    assert cell.error_of("camera.yaml") < 0.005
    blue, _, red = cv2.split(cv2.imread("coverage.png").astype(int))
    assert np.sum(blue - red > 150) > 54 * 20

    # The lens serves again when only the plane has changed.
    calibrate(*BOARD, "--plane", "plane.png", "--lens", "camera.yaml", "--output", "again.yaml")
    assert cell.error_of("again.yaml") < 0.01


@needs_opencv
def test_one_view_of_the_plane_serves_with_a_doubt(cell):
    cv2.imwrite("deep.png", cv2.imread("plane.png").astype("u2") * 16)
    result = calibrate(*BOARD, "--plane", "deep.png")
    assert (result["views"], result["nominal-focal-length"]) == (1, True)
    assert "cover only" in result["doubt"]
    assert cell.error_of("camera.yaml", margin=180) < 0.005


@needs_opencv
def test_views_that_cannot_give_a_lens_are_refused(cell):
    assert "too few views: 3" in refusal(*BOARD, "-p", "plane.png", "views/0.png", "views/1.png")
    for index in range(4):
        parallel = make_cell.plane_pose(cell.rng, 0, cell.distance, shift=30)
        cv2.imwrite(f"flat{index}.png", cell.picture(parallel, index / 10))
    assert "all alike" in refusal(*BOARD, *Path().glob("flat*"))


@needs_opencv
def test_a_board_that_is_not_found_is_explained():
    assert "but one of 9x6" in refusal("--board", "10x7", "views/0.png")
    cv2.imwrite("blank.png", np.zeros((64, 64), "u1"))
    assert "--plane blank.png: no board of 9x6" in refusal(*BOARD, "--plane", "blank.png")
    assert "not found in any view" in refusal(*BOARD, "blank.png")


def test_only_the_board_needs_opencv():
    shutil.copy(BUILD / "gst/tools/reticle", "alone")
    settings = environment(LD_LIBRARY_PATH=f"{BUILD}/gst:{BUILD}/kernels")
    words = ["./alone", "calibrate", "--board", "9x6", "views"]
    done = subprocess.run(words, env=settings, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr.count("needs OpenCV")) == (1, 1)
    subprocess.run([*words[:2], "--points", "pairs.csv"], env=settings, check=True)


def test_points_give_the_plane_and_a_mistyped_one_is_named(cell):
    pairs = cell.pairs()
    pairs[11, 2] *= -1
    np.savetxt("pairs.csv", pairs, header="typed by hand")
    result = calibrate("--points", "pairs.csv", "--size", "640x512")
    assert [entry["line"] for entry in result["left-out"]] == [13]
    assert (result["points"], "doubt" in result) == (29, False)
    assert cell.error_of("camera.yaml") < 0.005


POINTS = [(10, 20, 1.5, -2), (600, 25, 60.5, -2.5), (590, 500, 59.5, -50), (15, 480, 2, -48)]


@pytest.mark.parametrize(
    ("header", "row", "encoding"),
    [
        ("", "{0},{1},{2},{3}\n", "ascii"),
        ("Cell 4, 12 03\r\n\r\nu;v;X [mm];Y [mm]\r\n", "{0};{1};{4};{5};\r\n;;;\r\n", "utf-8-sig"),
        ("id\tRobot X\tRobot Y\tRobot Z\tpx\tpy\n", "7\t{2}\t{3}\t9\t{0}\t{1}\n", "utf-16"),
        ("World,,Image,\nx,y,x,y\n", '"{4}","{5}",{0},{1}\n', "ascii"),
        ("Roboter X;Roboter Y;Bild X;Bild Y\n", "{4};{5};{0};{1}\n", "ascii"),
        ("# pixel_y pixel_x world_x world_y\n", "{1}  {0} {2} {3}\r", "ascii"),
        ("Name, a, b, c, d\n", "Ecke \xe4, {0}, {1}, {2}, {3}\n# 1, 2, 3, 4\n", "latin-1"),
    ],
)
def test_points_are_read_as_people_save_them(header, row, encoding):
    rows = (row.format(*p, *(str(value).replace(".", ",") for value in p[2:])) for p in POINTS)
    Path("saved.csv").write_bytes((header + "".join(rows)).encode(encoding))
    assert "any 4 points fit exactly" in calibrate("--points", "saved.csv")["doubt"]
    world = boards.world_by_file("camera.yaml", np.array([[300, 100]]))
    assert world == pytest.approx(30.5 - 10j)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y,x,y\n", "has no points"),
        ("0,0,0,0\n9,0,1,0\n0,9,0,1\n", "3 points are too few"),
        ("0,0,0,0\n1,1,1,1\n2,2,2,2\n3,3,3,3\n4,4,4,4\n", "collinear: all world points lie"),
        ("0,0,0,0\n1,0,1,0\n2,0,2,0\n3,0,3,0\n1,4,1,4\n", "collinear: all world points but one"),
        ("0,0,0,0\n9,0,1,0\n9,9,0,1\n0,9,1,1\n", "no view of a plane fits"),
        ("0,0,0,0\n9,0,1O,0\n", 'line 2, "9,0,1O,0", does not have four'),
        ("0,0,0,0\n#REF!,0,1,0\n", "line 2, "),
        ("0,0,,0\n9,0,1,0\n", "line 1, "),
        ("1,0,0,0,0\n", "line 1 has 5 numbers"),
        ("px,py,x,y\n1,5,2,5,3,4\n", "line 2 has 6 cells"),
        ("1.234;2;3;4\n1,5;2;3;4\n", "one decimal mark"),
    ],
)
def test_bad_points_are_refused(text, cause):
    Path("bad.csv").write_text(text)
    assert cause in refusal("--points", "bad.csv")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "needs views"),
        ("views", "--board must give"),
        ("--board 9 views", "--board must give"),
        ("--board 9x6 --plane plane.png", "--square must give"),
        ("--points pairs.csv --plane plane.png", "give one"),
    ],
)
def test_a_mistake_in_the_command_line_is_explained(words, cause):
    assert cause in refusal(*words.split(), status=2)


def test_only_a_calibration_is_replaced():
    assert "is no calibration file" in refusal("--points", "pairs.csv", "--output", "views/0.png")
    for size in "640x512", "1280x1024":
        calibrate("--points", "pairs.csv", "--size", size)
    _, complaint = reticle(
        "match", "--calibration", "camera.yaml", "--model", "plane.png", "plane.png", status=1
    )
    assert "for frames of 1280x1024, and these are 640x512" in complaint


@needs_opencv
def test_real_views_give_the_published_focal_length(outside_data):
    result = calibrate("--board", "9x6", outside_data / "jobs/checkerboard-left")
    assert (result["views"], "doubt" in result) == (13, False)
    assert result["rms"] < 0.2
    assert result["camera-matrix"][0] == pytest.approx(535.92, rel=0.01)


@needs_opencv
def test_a_real_board_past_the_frame_gives_a_coins_diameter(outside_data):
    folder = outside_data / "jobs/coins-in-millimetres"
    assert calibrate("-b", "15x11", "-s", 166 / 11, "-p", folder / "pose.png")["points"] > 130
    picture = cv2.imread(str(folder / "coins.png"), cv2.IMREAD_GRAYSCALE)
    _, dark = cv2.threshold(picture, 0, 255, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    diameters = []
    for outline in cv2.findContours(dark, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
        world = boards.world_by_file("camera.yaml", outline)
        area = abs(np.vdot(world, np.roll(world, 1)).imag) / 2
        diameters.append(2 * np.sqrt(area / np.pi))
    # The coins' height and shadow add a little.
    assert sum(abs(diameter - 19.75) < 0.4 for diameter in diameters) == 2, diameters
