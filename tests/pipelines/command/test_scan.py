"""Tests of `reticle scan`, run as a user would run it."""

import json
import signal
from pathlib import Path

import cv2
import h5py
import numpy as np
import pytest

from support import results
from support.runs import write_file
from support.stream import bound, send, series
from support.tool import mpirun, reticle, started

GEOMETRY = ["--beam-x=20", "--beam-y=9", "--distance=0.01", "--pixel-size=1e-4", "--wavelength=1"]
COUNTS = [0, 3, 0, 0, 12, 1]


def frames_with(counts):
    """Return frames that have these numbers of spots, which is at most 16."""
    frames = np.zeros((len(counts), 40, 41), "<u2")
    for frame, count in zip(frames, counts, strict=True):
        for spot in range(count):
            y, x = 4 + 10 * (spot // 4), 4 + 10 * (spot % 4)
            frame[y : y + 2, x : x + 2] = 40 + spot
    return frames


def counts_of(lines):
    return [line["spots"]["count"] for line in lines]


def accounting(path):
    with h5py.File(path) as file:
        log = bytes(file["entry/accounting/series"][()]).splitlines()
        ends = [record for record in map(json.loads, log) if record["event"] == "end"]
    return [(end["frames"], end["missing"]) for end in ends]


@pytest.fixture(autouse=True)
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_file("run.h5", frames_with(COUNTS))


def test_the_lines_and_the_table_have_what_the_elements_give():
    options = ["--bins=7", "--list-spots", "--min-spots=3", *GEOMETRY]
    lines, _ = reticle("scan", "run.h5", *options, "-o", "scan.h5", "-o", "mean.dat")
    geometry = " ".join(word[2:] for word in GEOMETRY)
    assert lines == results(
        f"hdf5src location=run.h5 ! spotfind list-spots=true min-spots=3 {geometry} ! "
        f"radialprofile bins=7 {geometry}"
    )
    assert counts_of(lines) == COUNTS
    assert np.loadtxt("mean.dat").shape == (7, 3)
    with h5py.File("scan.h5") as file:
        assert (file.attrs["reticle_complete"], "data" in file["entry"]) == (1, False)
        table = file["entry/frame_analysis"]
        for field in "count", "strong-pixels", "hit", "total", "overloads":
            column = table["spots"][field.replace("-", "_")]
            assert list(column) == [line["spots"][field] for line in lines]
        assert list(table["spot_list/frame_id"]) == list(np.repeat(range(6), COUNTS))
        assert list(table["spot_list/x"]) == [s["x"] for n in lines for s in n["spots"]["list"]]
        expected = [line["profile"]["intensity"] for line in lines]
        np.testing.assert_allclose(table["profile/intensity"], expected)


def test_hits_keep_their_numbers_and_the_other_frames_are_not_missing():
    lines, _ = reticle("scan", "run.h5", "--hits-only", "--min-spots=3", "-o", "scan.h5")
    assert [line["frame-id"] for line in lines] == [1, 4]
    assert accounting("scan.h5") == [(2, 0)]
    assert reticle("scan", "run.h5", "--hits-only", "--min-spots=99")[0] == []
    reticle("scan", "run.h5", "--expect=7", status=3)


def test_frame_files_and_a_projection_are_inputs_too():
    for number, frame in enumerate(frames_with(COUNTS), 1):
        cv2.imwrite(f"frame_{number:03}.tif", frame)
    assert counts_of(reticle("scan", "frame_###.tif")[0]) == COUNTS
    reticle("fold", "run.h5", "--no-shadow", "-o", "sum.h5")
    (line,), _ = reticle("scan", "sum.h5", "--bins=1", "--no-solid-angle", *GEOMETRY)
    assert line["profile"]["intensity"] == [pytest.approx(frames_with(COUNTS).mean())]


def test_runs_with_other_bins_get_a_group_each():
    write_file("wide.h5", np.ones((2, 40, 60), "<u2"))
    lines, _ = reticle("scan", "run.h5", "wide.h5", "--bins=4", *GEOMETRY, "-o", "scan.h5")
    assert [line["source"] for line in lines] == ["run.h5"] * 6 + ["wide.h5"] * 2
    assert accounting("scan.h5") == [(6, 0), (2, 0)]
    with h5py.File("scan.h5") as file:
        assert list(file["entry/frame_analysis/profile_2/row"]) == [6, 7]
    _, complaint = reticle("scan", "run.h5", "wide.h5", *GEOMETRY, "-p", "-d", "p.png", status=1)
    assert "different bins" in complaint


def test_a_stream_is_scanned_until_ctrl_c_and_its_table_is_complete():
    frames = frames_with(COUNTS)
    with bound() as (socket, uri), started("scan", uri, "--num-series=0", "-o", "scan.h5") as job:
        send(socket, series(2, frames) + series(1, frames, number=2)[:3])
        lines = [json.loads(job.stdout.readline()) for _ in range(8)]
        job.send_signal(signal.SIGINT)
        _, complaints = job.communicate(timeout=60)
    assert (job.returncode, counts_of(lines)) == (130, COUNTS + COUNTS[:2])
    assert complaints.endswith("reticle: interrupted after 8 frames\n")
    assert [line["series-id"] for line in lines] == [1] * 6 + [2] * 2
    assert accounting("scan.h5") == [(6, 0), (2, 4)]


@pytest.mark.parametrize(
    "options", [["--bins=5", "--list-spots"], ["--hits-only", "--min-spots=3"]]
)
def test_ranks_give_the_lines_and_the_table_of_one_process(options):
    """Rank 1 has nearly all the hits, so with --hits-only the ranks drift apart."""
    counts = np.resize([0, 5, 0], 330)
    counts[::50] = 4
    write_file("long.h5", frames_with(counts))
    words = ["scan", "long.h5", "run.h5", *options, *GEOMETRY]
    expected, _ = reticle(*words, "-o", "one.h5", "-d", "one.png")
    job = mpirun((3, ["reticle", *words, "--shard=mpi", "-o", "all.h5", "-d", "all.png"]))
    assert (job.returncode, job.stderr) == (0, "")
    lines = [json.loads(line) for line in job.stdout.splitlines()]
    assert [line | {"frame": 0} for line in lines] == [line | {"frame": 0} for line in expected]
    assert (np.diff([line["frame"] for line in lines]) > 0).all()
    assert accounting("all.h5") == accounting("one.h5")
    assert Path("all.png").read_bytes() == Path("one.png").read_bytes()


def test_a_damaged_frame_fails_all_ranks_or_is_counted_as_missing():
    with h5py.File("run.h5", "r+") as file:
        file["entry/data/data"].id.write_direct_chunk((3, 0, 0), b"rubbish")
    words = ["reticle", "scan", "run.h5", "--shard=mpi", "-o", "scan.h5"]
    job = mpirun((2, words))
    assert (job.returncode != 0, "frame 3" in job.stderr) == (True, True)
    assert not Path("scan.h5").exists()
    assert mpirun((2, [*words, "--skip-damaged"])).returncode == 0
    assert accounting("scan.h5") == [(5, 1)]


@pytest.mark.parametrize(("snake", "cell"), [([], (3, 0)), (["--snake"], (3, 1))])
def test_the_heat_map_is_brightest_at_the_cell_with_most_spots(snake, cell):
    write_file("grid.h5", frames_with([0, 0, 0, 0, 0, 0, 9, 0]))
    reticle("scan", "grid.h5", "-q", "--grid=2x4", *snake, "--draw=map.png")
    picture = cv2.imread("map.png")[70:640].astype(int)
    # The map is the wide block of colours, left of the narrow colour bar.
    is_map = cv2.morphologyEx(
        (picture.min(axis=2) < 200).astype("u1"), cv2.MORPH_OPEN, np.ones((40, 40))
    )
    left, top, width, height = cv2.boundingRect(is_map)
    cells = cv2.resize(
        picture[top : top + height, left : left + width].sum(axis=2).astype("f4"), (2, 4)
    )
    assert np.unravel_index(cells.argmax(), cells.shape) == cell


def test_one_hit_in_more_frames_than_the_plot_has_pixels_is_drawn():
    frames = np.zeros((4200, 8, 8), "u1")
    frames[2100, 3:5, 3:5] = 90
    with h5py.File("long.h5", "w") as file:
        file["entry/data/data"] = frames
    reticle("scan", "long.h5", "-q", "--min-spots=1", "--draw=spots.png")
    blue, _, red = cv2.split(cv2.imread("spots.png").astype("i2"))
    columns = np.nonzero(blue > red + 100)[1]
    assert (columns.mean(), np.ptp(columns) < 10) == (pytest.approx(630, abs=2), True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "needs a file"),
        ("run.h5 --grid 4 -d a.png", "columns and rows"),
        ("run.h5 --grid 4x0 -d a.png", "columns and rows"),
        ("run.h5 --grid 2x3", "needs --draw"),
        ("run.h5 --snake", "needs --grid"),
        ("run.h5 --no-spots --hits-only", "--hits-only"),
        ("run.h5 -o scan.csv", "scan.csv"),
        ("run.h5 --unit furlongs", "q-nm"),
    ],
)
def test_a_mistake_in_the_command_line_is_named(arguments, words):
    assert words in reticle("scan", *arguments.split(), status=2)[1]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("-o run.h5", "is an input"),
        ("-o link.h5", "is an input"),
        ("-o sum.h5", "holds pixels"),
        ("-o a.h5 -o ./a.h5", "two outputs"),
        ("-o absent/a.h5", "absent"),
        ("-o geometry.txt --poni geometry.txt", "is an input"),
        ("-d mask.png --mask mask.png", "is an input"),
    ],
)
def test_an_output_that_would_destroy_a_file_is_refused_before_any_work(arguments, words):
    Path("link.h5").symlink_to("run.h5")
    Path("geometry.txt").touch()
    Path("mask.png").touch()
    if "sum.h5" in arguments:
        reticle("fold", "run.h5", "--no-shadow", "-o", "sum.h5")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    lines, complaint = reticle("scan", "run.h5", *arguments.split(), status=1)
    assert (lines, words in complaint) == ([], True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_table_replaces_only_a_table_and_pixels_are_refused_its_name():
    for _ in range(2):
        reticle("scan", "run.h5", "-o", "scan.h5")
    assert "table of results" in reticle("fold", "run.h5", "-o", "scan.h5", status=1)[1]
