"""Tests of the reticle command, run as a user would run it."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import cv2
import h5py
import numpy as np
import pytest

import devices
from support import BUILD, environment, launch, results
from support.runs import FRAMES, assert_projection, assert_truth, write_file
from support.stream import bound, send, series
from support.tool import reticle, started

ODD = 'it\'s "odd" ! 100%d %s $x é'
BELT = "pm2dtestsrc fill=1 num-buffers={n} ! video/x-raw,width=462,height=232"
# FRAMES is noise, in which the shadow finder would warn that it finds no beam stop.
FOLD = ("fold", "--no-shadow")


def is_coloured(path):
    picture = cv2.imread(str(path))
    return (picture[..., 1] != picture[..., 2]).any()


@pytest.fixture(autouse=True)
def pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    launch("pm2dtestsrc pattern=model num-buffers=1 ! pngenc ! filesink location=part.png")
    launch(BELT + " ! pngenc ! filesink location=scene.png", n=1)


def test_match_gives_what_the_launch_line_gives_whatever_the_names(tmp_path):
    (expected,) = results("filesrc location=scene.png ! pngdec ! pm2dmatch model=part.png")
    model, scene = shutil.copy("part.png", f"{ODD}\n.png"), shutil.copy("scene.png", ODD)
    (line,), complaints = reticle("match", "--model", model, scene, "--draw", f"{ODD}.jpg")
    assert expected["matches"]
    assert line["matches"] == [match | {"model": f"{ODD}\n"} for match in expected["matches"]]
    assert (line["source"], complaints) == (ODD, "")
    assert is_coloured(f"{ODD}.jpg")


def test_a_folder_is_taken_in_the_order_of_its_numbers(tmp_path):
    scene, folder = cv2.imread("scene.png"), tmp_path / "in"
    folder.mkdir()
    deep = scene[:, :-1, 0].astype("u2") * 16
    for name, picture in {"2.bmp": scene, "2.jpg": scene, "10.TIF": deep}.items():
        cv2.imwrite(str(folder / name), picture)
    (folder / "notes.txt").write_text("not a picture")
    lines, _ = reticle("match", "-m", "part.png", "in", "--draw", "out/")
    assert [line["source"] for line in lines] == ["in/2.bmp", "in/2.jpg", "in/10.TIF"]
    assert {len(line["matches"]) for line in lines} == {2}
    assert sorted(path.name for path in tmp_path.glob("out/*")) == ["10.png", "2.png", "2~2.png"]


SCENE_FORMATS = [
    *((extension, "u1") for extension in ("png", "jpg", "bmp", "tif", "pgm")),
    *((extension, "u2") for extension in ("png", "tif", "pgm")),
]


def write_scene(name, dtype):
    scene = cv2.imread("scene.png", cv2.IMREAD_GRAYSCALE).astype(dtype)
    cv2.imwrite(name, scene * (16 if dtype == "u2" else 1))
    return name


@pytest.mark.parametrize(("extension", "dtype"), SCENE_FORMATS)
def test_a_scene_of_any_format_gives_the_same_poses_and_no_complaint(extension, dtype):
    lines, _ = reticle("match", "-m", "part.png", "scene.png", write_scene(f"a.{extension}", dtype))
    expected, found = (sorted((m["x"], m["y"]) for m in line["matches"]) for line in lines)
    assert len(expected) == 2
    np.testing.assert_allclose(found, expected, atol=0.1)


@pytest.mark.parametrize(("extension", "dtype"), SCENE_FORMATS)
def test_a_truncated_scene_is_named_and_the_others_are_still_searched(tmp_path, extension, dtype):
    sound, bad = write_scene(f"sound.{extension}", dtype), tmp_path / f"bad.{extension}"
    bad.write_bytes((tmp_path / sound).read_bytes()[:1999])
    lines, complaint = reticle("match", "-m", "part.png", sound, bad.name, sound, status=1)
    assert [line["source"] for line in lines] == [sound, sound]
    assert re.match(rf"reticle: {bad.name}: the \w+( file)? is cut off", complaint)


def test_a_video_is_tracked_frame_by_frame():
    launch(BELT + " ! videoconvert ! jpegenc ! avimux ! filesink location={f}", n=5, f="belt.avi")
    lines, _ = reticle("match", "-m", "part.png", "--track", shutil.move("belt.avi", ODD))
    assert [line["frame-id"] for line in lines] == list(range(5))
    assert max(match["age"] for match in lines[-1]["matches"]) == 4
    assert lines[4]["pts"] > lines[3]["pts"]


def test_a_camera_runs_until_ctrl_c():
    with started(
        "match", "-m", "part.png", "--source", "pm2dtestsrc is-live=true", "-d", "a.png"
    ) as job:
        assert json.loads(job.stdout.readline())["matches"]
        job.send_signal(signal.SIGINT)
        complaints = job.communicate(timeout=60)[1]
    assert re.fullmatch(r"reticle: interrupted after \d+ frames\n", complaints)
    assert job.returncode == 130
    assert is_coloured("a.png")


def test_options_are_the_matchers_properties():
    best = reticle("match", "-m", "part.png", "scene.png")[0][0]["matches"][0]
    region = f"{best['x'] - 5:.0f},{best['y'] - 5:.0f},10,10"
    search = ["match", "-m", "part.png", "--angle-min", "-180", "--region", region, "scene.png"]
    (line,), _ = reticle(*search, "--expect", 1)
    assert [match["x"] for match in line["matches"]] == [pytest.approx(best["x"], abs=0.01)]
    assert "1 of 1 frames have fewer than 2 matches" in reticle(*search, "--expect", 2, status=3)[1]


def test_train_writes_a_model_file_that_match_reads():
    (chosen,), _ = reticle("train", "part.png", "--origin", "0,0", "-o", ODD, "--draw", "edges.png")
    assert (chosen["file"], chosen["origin-x"], chosen["levels"] > 1) == (ODD, 0, True)
    (line,), _ = reticle("match", "-m", ODD, "part.png")
    assert [round(line["matches"][0][axis]) for axis in "xy"] == [0, 0]
    assert is_coloured("edges.png")


def test_fold_writes_and_draws_the_projection(dataset, tmp_path):
    master = dataset(out=tmp_path / ODD)
    (line,), _ = reticle("fold", master, "--output", f"{ODD}.h5", "--draw", f"{ODD}.png")
    assert line["projection"] == {"frames": 11, "missing": 0, "final": True}
    assert "shadow" in line
    assert_truth(f"{ODD}.h5", master)
    assert is_coloured(f"{ODD}.png")
    _, complaint = reticle("fold", master, "--expect", 12, status=3)
    assert "11 frames were folded, and 12 expected" in complaint


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (0, 2, 1)])
def test_runs_and_partial_projections_make_one_projection(order):
    write_file("a.h5", FRAMES[:8])
    write_file("b.h5", FRAMES[8:])
    for shard in range(2):
        reticle(*FOLD, "a.h5", "--shard", f"{shard}/2", "-o", f"part{shard}.h5")
    inputs = np.array(["part0.h5", "part1.h5", "b.h5"])[list(order)]
    assert len(reticle(*FOLD, *inputs, "-o", "all.h5")[0]) == 1
    assert_projection("all.h5", FRAMES)


def test_a_stream_gives_a_file_for_each_series():
    with (
        bound() as (socket, uri),
        started(*FOLD, uri, "--num-series=2", "--numbered", "-o", "%d.h5") as job,
    ):
        send(socket, series(2) + series(1, FRAMES[:3], number=2))
        output, complaints = job.communicate(timeout=60)
    assert (len(output.splitlines()), job.returncode, complaints) == (2, 0, "")
    assert_projection("0.h5", FRAMES)
    assert_projection("1.h5", FRAMES[:3])


def test_ctrl_c_writes_what_was_folded_and_says_so():
    with bound() as (socket, uri), started(*FOLD, uri, "--frames", 4, "-o", "out.h5") as job:
        send(socket, series(2)[:7])
        job.stdout.readline()
        time.sleep(1)
        job.send_signal(signal.SIGINT)
        output, complaints = job.communicate(timeout=60)
    assert (job.returncode, json.loads(output)["interrupted"]) == (130, True)
    assert complaints == "reticle: interrupted: out.h5 has the 6 frames that were folded\n"
    assert_projection("out.h5", FRAMES[4:6], missing=6, index=1)


def test_ctrl_c_in_mid_file_leaves_an_exact_projection():
    frames = np.tile(FRAMES, (400, 1, 1))
    with h5py.File("long.h5", "w") as file:
        file["entry/data/data"] = frames
    with started("fold", "long.h5", "--frames", 1, "--no-shadow", "-o", "out.h5") as job:
        job.stdout.readline()
        job.send_signal(signal.SIGINT)
        complaints = job.communicate(timeout=60)[1]
    with h5py.File("out.h5") as file:
        n = file["entry/data/frames"][:].sum()
        assert complaints == f"reticle: interrupted: out.h5 has the {n} frames that were folded\n"
        assert (job.returncode, n + file["entry/data/missing"][:].sum()) == (130, len(frames))
        total = file["entry/data/sum"][:].sum(0)
    np.testing.assert_array_equal(total, frames[:n].sum(0, "i8", where=frames[:n] != 65535))


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    command, shown = ["reticle", "fold", write_file("a.h5", FRAMES)], b""
    subprocess.run(command, env=environment(TERM="xterm"), stderr=theirs, check=True)
    os.close(theirs)
    with suppress(OSError), open(ours, "rb", 0) as terminal:  # noqa: PTH123
        while piece := terminal.read(999):
            shown += piece
    assert re.search(rb"\[#+-+\] +8%  1 frames", shown)


@pytest.mark.parametrize(
    ("line", "status", "complaint"),
    [
        ("match scene.png", 2, "needs --model"),
        ("match -m part.png --min-score 2 scene.png", 2, "a number from 0 to 1"),
        ("match -m part.png --polarity up scene.png", 2, "same|either|any"),
        ("match -m part.png --max-matches -1 scene.png", 2, '--max-matches cannot be "-1"'),
        ("match -m part.png scene.png part.png -d out.png", 2, "need a folder"),
        ("match -m part.png scene.png -d scene.png", 1, "would be overwritten"),
        ("match -m part.png scene.png -d .", 1, "would be overwritten"),
        ("match -m part.png scene.png -d no/out.png", 1, "folder cannot be written"),
        ("match -m none.png scene.png", 1, '"none.png": No such file'),
        ("match -m part.png none.avi", 1, "none.avi: No such file"),
        ("match -m part.png /dev/null", 1, "for device '/dev/null'"),
        ("match -m part.png a.h5", 1, "a.h5: it is an HDF5 file"),
        ("train part.png -o scene.png", 1, '"scene.png": it exists'),
        ("fold scene.png -o out.h5", 1, "not HDF5"),
        ("fold a.h5 none.h5 -o out.h5", 1, "none.h5: No such file"),
        ("fold a.h5 -o ./a.h5", 1, "would be overwritten"),
        ("fold a.h5 --subscribe", 2, "--subscribe is not for HDF5 files"),
    ],
)
def test_a_mistake_gets_its_cause_and_its_exit_code(tmp_path, line, status, complaint):
    write_file("a.h5", FRAMES)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert complaint in reticle(*line.split(), status=status)[1]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("words", "start"), [([], "Usage"), (["find"], 'reticle: there is no command "find"\nUsage')]
)
def test_a_missing_or_unknown_command_gets_the_usage(words, start):
    done = subprocess.run(
        ["reticle", *words], env=environment(), capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(start)


def info(**settings):
    return json.loads(subprocess.check_output(["reticle", "info"], env=environment(**settings)))


def test_info_says_what_is_in_use_and_why_not():
    report = info(RETICLE_CPU="c")
    assert report["cpu"]["instruction-set"] == "c"
    assert "RETICLE_CPU" in report["cpu"]["why-not-higher"]
    assert (report["gpu"]["in-use"], bool(report["gpu"]["why-not"])) == (False, True)
    assert report["plugins"]["reticlepm2d"].startswith(str(BUILD))


def test_info_tries_the_gpu():
    standin = devices.standin(BUILD) or pytest.skip("this build has no stand-in driver")
    assert info(**standin)["gpu"]["in-use"]
    assert not info(**standin, RETICLE_STANDIN_BROKEN="1")["gpu"]["in-use"]
