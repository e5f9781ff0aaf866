"""Tests of what every subcommand promises: it checks its usage before any work, ends on one signal,
replaces no input, and fails cleanly if memory is short."""

import bisect
import fcntl
import json
import os
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from support import environment, launch
from support.runs import FRAMES, assert_projection, write_file
from support.tool import reticle, started

MATCH = "match -m part.png scene.png"


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    source = "pm2dtestsrc fill=1 num-buffers=1 ! video/x-raw,width=462,height=232"
    sink = " ! pngenc ! filesink location={path}"
    launch("pm2dtestsrc pattern=model num-buffers=1" + sink, path=folder / "part.png")
    launch(source + sink, path=folder / "scene.png")
    cv2.imwrite(str(folder / "mask.png"), np.full((200, 200), 255, "u1"))
    np.save(folder / "mask.npy", np.zeros(FRAMES.shape[1:], "u1"))
    write_file(folder / "a.h5", FRAMES)
    write_file(folder / "narrow.h5", FRAMES[..., 1:])
    (folder / "in").mkdir()
    shutil.copy(folder / "part.png", folder / "in/b.png")
    shutil.copy(folder / "part.png", folder / "in/a.bmp")
    (folder / "link.png").symlink_to("mask.png")
    return folder


@pytest.fixture(autouse=True)
def files(originals, tmp_path, monkeypatch):
    shutil.copytree(originals, tmp_path, symlinks=True, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def run(line, **more):
    words = ["reticle", *line.split()]
    return subprocess.run(
        words, env=environment(), capture_output=True, text=True, timeout=60, check=False, **more
    )


@pytest.mark.parametrize(
    ("line", "status", "complaint"),
    [
        (f"{MATCH} --levels 9", 2, "a whole number from 0 to 8"),
        (f"{MATCH} --max-matches 4294967297", 2, '--max-matches cannot be "4294967297"'),
        (f"{MATCH} --track=maybe", 2, "true|false"),
        (f"{MATCH} --min-sc 0.3", 2, "no option --min-sc, but there is --min-score"),
        (f"{MATCH} --min-score", 2, "--min-score needs a value"),
        (f"{MATCH} --region 1,2,3 --draw new/", 2, "region is empty or malformed"),
        ("match -m part.png --source nothing", 2, 'no element "nothing"'),
        ("train part.png --angle-min 9 --angle-max 5", 2, "angle-min 9 is above"),
        ("train part.png --draw edges.bmp", 2, "ends in .png or .jpg"),
        ("fold a.h5 --numbered -o out.h5", 2, "--numbered needs an --output with %d"),
        ("scan a.h5 --numbered", 2, "--numbered needs an --output with %d"),
        ("fold a.h5 --shard 3/2 -o out.h5", 2, 'shard "3/2"'),
        ("scan a.h5 --d-min 5 --d-max 2", 2, "d-min=5 is not below"),
        ("fold a.h5 typo.h5 --frames 1", 1, "typo.h5: No such file"),
        ("scan a.h5 scene.png", 1, "scene.png: the file is cut off, damaged or not HDF5"),
        ("fold a.h5 narrow.h5", 1, "narrow.h5: its frames are"),
        ("train part.png --mask mask.png --draw link.png", 1, "link.png is an input"),
        ("train in --draw in/b.png", 1, "in/b.png is an input"),
        ("train part.png -o both.png --draw ./both.png", 1, "is both --output and --draw"),
        (f"{MATCH} --mask mask.png --draw mask.png", 1, "mask.png is an input"),
        ("match -m part.png in --draw in", 1, "in/b.png is an input"),
        ("match -m part.png --source filesrc\tlocation=mask.png -d mask.png", 1, "is an input"),
        ("fold a.h5 --mask mask.npy -o mask.npy", 1, "mask.npy is an input"),
        ("fold a.h5 -o both.png --draw both.png", 1, "is both --output and --draw"),
    ],
)
def test_a_mistake_is_found_before_any_result_or_file(line, status, complaint):
    before = contents()
    lines, text = reticle(*line.split(" "), status=status)
    assert complaint in text
    assert (lines, contents()) == ([], before)


@pytest.mark.parametrize(
    ("flags", "tracks"),
    [("--track=true", True), ("--track=false", False), ("--track --no-track", False)],
)
def test_a_flag_can_be_turned_off(flags, tracks):
    (line,), _ = reticle(*f"{MATCH} {flags}".split())
    assert ("id" in line["matches"][0]) == tracks


def test_an_option_with_no_effect_gets_a_warning():
    assert "--track-distance has no effect" in run(f"{MATCH} --track-distance 5").stderr


@pytest.mark.parametrize(
    "source",
    [
        "videotestsrc ! video/x-raw,format=GRAY8,width=400,height=320",
        "filesrc location=scene.png ! decodebin",
        "videotestsrc ! tee name=t ! queue t. ! queue ! fakesink",
    ],
)
def test_a_source_may_end_in_caps_a_decoder_or_a_branch(source):
    assert len(reticle("match", "-m", "part.png", "-n", 1, "--source", source)[0]) == 1


@pytest.mark.parametrize("name", ["photo.png", "photo.jpg"])
def test_draw_replaces_a_drawing_and_keeps_any_other_picture(name):
    photos = [Path(path).read_bytes() for path in ("part.png", "mask.png")]
    for number, photo in enumerate(photos, 1):
        Path(name).write_bytes(photo)
        assert f"is kept as {name}.~{number}~" in run(f"{MATCH} --draw {name}").stderr
    reticle("match", "-m", "part.png", "part.png", "--draw", name)
    assert [path.read_bytes() for path in sorted(Path().glob("*~"))] == photos
    with Image.open(name) as drawing:
        drawing.load()
        assert drawing.size == (200, 200)
        assert "reticle --draw" in str(drawing.info)


def test_a_failed_drawing_leaves_the_older_picture():
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    reticle(*MATCH.split(), "--draw", "found.png")
    before = contents()
    for name in "found.png", "mask.png":
        done = run(f"{MATCH} --draw {name}", preexec_fn=limit)
        assert (done.returncode, contents()) == (1, before)
        assert "File too large" in done.stderr


def test_a_picture_may_come_through_a_pipe():
    with subprocess.Popen(["cat", "scene.png"], stdout=subprocess.PIPE) as feeder:
        done = run("match -m part.png /dev/stdin", stdin=feeder.stdout)
    assert len(json.loads(done.stdout)["matches"]) == 2


def terminate(job):
    job.terminate()
    try:
        return job.wait(30)
    finally:
        job.kill()


@pytest.mark.parametrize("has_writer", [False, True])
def test_one_signal_ends_the_wait_for_a_pipe_and_the_results_are_drawn(has_writer):
    os.mkfifo("pipe")
    writer = os.open("pipe" if has_writer else os.devnull, os.O_RDWR)
    with started(*MATCH.split(), "pipe", "--draw", "out/") as job:
        job.stdout.readline()
        time.sleep(0.3)
        assert terminate(job) == 143
        assert job.stderr.read() == "reticle: interrupted after 1 frames\n"
    os.close(writer)
    assert Path("out/scene.png").exists()


def test_one_signal_ends_a_source_that_is_blocked():
    os.mkfifo("pipe")
    with (
        started("match", "-m", "part.png", "--source", "filesrc location=pipe") as job,
        Path("pipe").open("wb"),
    ):
        time.sleep(0.3)
        assert terminate(job) == 143


def test_one_signal_ends_a_fold_whose_lines_nobody_reads_and_its_file_is_whole():
    write_file("long.h5", np.tile(FRAMES, (20, 1, 1)))
    with started("fold", "long.h5", "--frames", 1, "--no-shadow", "-o", "out.h5") as job:
        fcntl.fcntl(job.stdout, fcntl.F_SETPIPE_SZ, 4096)
        os.read(job.stdout.fileno(), 1)
        time.sleep(0.3)
        assert terminate(job) == 143
        assert "nothing reads standard output" in job.stderr.read()
    assert_projection("out.h5", FRAMES[:1], index=0)


def dots(columns, rows):
    dot = cv2.circle(np.zeros((16, 16), "u1"), (8, 8), 4, 255, -1)
    cv2.imwrite("dot.png", dot)
    cv2.imwrite("dots.pgm", np.tile(dot, (rows, columns)))
    return "match --n-threads 1 -m dot.png dots.pgm"


def test_a_long_line_is_the_same_with_and_without_structures():
    line = dots(25, 20) + " --track --homography 2,0,0,0,2,0,0,0,1"
    plain = run(line).stdout
    assert len(json.loads(plain)["matches"]) == 500
    assert run(f"{line} --draw found.jpg").stdout == plain
    assert run(f"{line} --per frame").stdout == plain


@pytest.mark.skipif("LD_PRELOAD" in environment(), reason="a sanitizer needs more address space")
def test_a_shortage_of_memory_is_an_error_and_never_a_shorter_line():
    line = dots(40, 32) + " --per frame"
    whole = run(line).stdout

    def is_enough(megabytes):
        limits = (megabytes << 20,) * 2
        done = run(line, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, limits))
        assert (done.returncode, done.stdout) in {(0, whole), (1, "")}, done.stderr
        assert done.returncode == 0 or "reticle: " in done.stderr
        return done.returncode == 0

    # The search ends at the limit below which the last allocations fail, those of the results.
    assert 16 < bisect.bisect(range(272), False, lo=16, key=is_enough) < 272
