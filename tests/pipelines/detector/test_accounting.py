"""Every frame is accounted for by its number: in recordings, in projections and in merges."""

import json
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

from support import ROOT, environment, launch, results
from support.runs import FRAMES, assert_projection, finish, running, write_file
from support.stream import bound, send, series


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fold(line, status=0):
    """Return each projection's frames and missing frames, and the error output."""
    words = ["reticle", "fold", "--no-shadow", *line.split()]
    done = subprocess.run(words, env=environment(), capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    counts = [json.loads(text)["projection"] for text in done.stdout.splitlines()]
    return [(count["frames"], count["missing"]) for count in counts], done.stderr


def make_shards(n_shards, options=""):
    write_file("run.h5", FRAMES)
    for shard in range(n_shards):
        counts, complaints = fold(f"run.h5 {options} --shard {shard}/{n_shards} -o {shard}.h5")
        assert ({missing for _, missing in counts}, complaints) == ({0}, "")


def read_lines(path, name):
    with h5py.File(path) as file:
        return list(map(json.loads, file["entry/accounting"][name][:].tobytes().splitlines()))


def test_an_absent_shard_is_missing_until_a_later_merge_brings_it():
    make_shards(3)
    counts, complaints = fold("0.h5 1.h5 -o most.h5")
    assert counts == [(8, 4)]
    assert "no input lists frames 2 to 11 in steps of 3 of run.h5" in complaints
    assert fold("0.h5 1.h5 --frames 100")[0] == [(8, 4)]
    assert fold("0.h5 1.h5 2.h5 --frames 8") == ([(8, 0), (4, 0)], "")
    assert fold("2.h5 most.h5 -o all.h5") == ([(12, 0)], "")
    assert_projection("all.h5", FRAMES)
    assert read_lines("all.h5", "provenance")[0]["runs"][0]["frames"] == [[0, 12, 1]]


def test_a_repeat_is_refused_with_both_inputs_and_the_frames():
    make_shards(2)
    fold("run.h5 --shard 0/3 -o third.h5")
    for inputs, message in {
        "1.h5 0.h5 third.h5": "1.h5 and third.h5 both hold frames 3, 9 of run.h5",
        "1.h5 run.h5": "1.h5 and run.h5 both hold frame 1 of run.h5",
        "run.h5 run.h5": "run.h5 and run.h5 both hold frame 0 of run.h5",
    }.items():
        assert message in fold(f"{inputs} -o out.h5", status=1)[1]
        assert not Path("out.h5").exists()


def test_a_run_is_recognised_under_any_name_and_in_any_copy():
    make_shards(2)
    Path("elsewhere").mkdir()
    shutil.copy("run.h5", "elsewhere/copy.h5")
    Path("link.h5").symlink_to("run.h5")
    launch("hdf5src location=run.h5 ! bslz4decode ! hdf5sink location=rewritten.h5")
    for name in "elsewhere/copy.h5", "link.h5", "rewritten.h5":
        assert fold(f"{name} --shard 1/2 -o other.h5")[0] == [(6, 0)]
        assert fold("0.h5 other.h5") == ([(12, 0)], "")
    assert "both hold" in fold("1.h5 other.h5", status=1)[1]


@pytest.mark.parametrize("difference", ["first frame", "last frame", "length", "start time"])
def test_two_runs_of_the_same_name_are_told_apart(difference):
    frames = np.zeros_like(FRAMES)
    fold(f"{write_file('run.h5', frames)} -o first.h5")
    frames[0, 5, 5], frames[-1, 5, 5] = difference == "first frame", difference == "last frame"
    write_file("run.h5", frames[:7] if difference == "length" else frames)
    if difference == "start time":
        with h5py.File("run.h5", "r+") as file:
            file["entry/start_time"] = "2025-03-01T12:00:00Z"
    assert fold("first.h5 run.h5") == ([(19 if difference == "length" else 24, 0)], "")


def test_a_run_that_has_grown_is_still_the_same_run():
    write_file("run.h5", FRAMES[:5], maxshape=(None, *FRAMES.shape[1:]))
    fold("run.h5 -o early.h5")
    write_file("run.h5", FRAMES, maxshape=(None, *FRAMES.shape[1:]))
    assert "both hold frame 0" in fold("early.h5 run.h5", status=1)[1]


def test_frames_that_were_left_out_on_purpose_are_not_missing():
    make_shards(2, "--first-frame 1 --frame-step 2 --frames 2")
    assert fold("0.h5 1.h5") == ([(6, 0)], "")
    assert fold("1.h5")[0] == [(3, 3)]
    shard = "hdf5src location=run.h5 shard={n}/2 {rest} ! framefold ! hdf5sink location={n}.h5"
    launch(shard.replace("{rest}", "num-buffers=2"), n=0)
    launch(shard.replace("{rest}", "num-buffers=5"), n=1)
    assert fold("0.h5 1.h5") == ([(7, 0)], "")
    [result] = results("hdf5src location=run.h5 shard=0/2 ! framefold frames=2 ! framefold")
    assert result["projection"] == {"frames": 6, "missing": 0, "final": True}


def test_projections_of_version_1_merge_with_themselves_and_with_newer_ones():
    old = ROOT / "tests" / "released" / "projection-1.h5"
    shutil.copy(old, "old.h5")
    [(n_frames, n_missing)], _ = fold("old.h5")
    assert fold("old.h5 old.h5 -o both.h5") == ([(2 * n_frames, 2 * n_missing)], "")
    assert fold("both.h5 old.h5") == ([(3 * n_frames, 3 * n_missing)], "")
    make_shards(3)
    with h5py.File("2.h5", "r+") as file:
        del file["entry/accounting"]
    counts, complaints = fold("0.h5 1.h5 2.h5")
    assert (counts, "are taken to hold them" in complaints) == ([(12, 0)], True)
    assert fold("0.h5 2.h5")[0] == [(8, 4)]


def test_a_recording_of_a_stream_keeps_its_numbers_its_series_and_its_losses():
    first, second = series(2), series(2, FRAMES[:5], number=2)
    messages = [first[i] for i in (0, 1, 2, 5, 4, 8, -1)] + second[:3] + second[-1:]
    line = (
        "dectrissrc uri={uri} num-series=2 ! tee name=t ! queue ! hdf5sink location=run.h5 "
        "t. ! queue ! framefold ! hdf5sink location=live.h5"
    )
    with bound() as (socket, uri), running(line, uri=uri) as job:
        send(socket, messages)
        finish(job)
    with h5py.File("run.h5") as file:
        table = file["entry/accounting/frames"][:]
    assert table.T.tolist() == [[0, 1, 4, 3, 7, 0, 1], [0] * 5 + [1] * 2, [0, 0, 2, -1, 2, 0, 0]]
    assert [line.get("series-id") for line in read_lines("run.h5", "series")[:3]] == [1, None, 2]
    assert fold("run.h5 -o replayed.h5") == ([(5, 7), (2, 3)], "")
    for path in "live.h5", "replayed.h5":
        assert_projection(path, FRAMES[[0, 1, 3, 4, 7]], missing=7)
        assert_projection(path, FRAMES[:2], missing=3, index=1)
    assert "live.h5 and run.h5 both hold" in fold("live.h5 run.h5", status=1)[1]


def test_a_recording_that_was_cut_off_counts_the_rest_as_missing():
    write_file("run.h5", FRAMES)
    line = "hdf5src location=run.h5 ! identity error-after=6 ! hdf5sink location=copy.h5"
    with running(line) as job:
        assert job.wait(60) != 0
    [partial] = Path().glob("copy.h5*")
    counts, complaints = fold(partial.name)
    assert counts == [(5, 7)]
    assert "the recording ends after 5 frames, in the middle of a series" in complaints


@pytest.mark.parametrize("is_found_at_once", [True, False])
def test_a_damaged_frame_is_blamed_on_its_own_input(is_found_at_once):
    for index, name in enumerate(["a.h5", "b.h5", "c.h5"]):
        write_file(name, FRAMES[4 * index :][:4])
    with h5py.File("b.h5", "r+") as file:
        data = file["entry/data/data"].id
        chunk = data.read_direct_chunk((1, 0, 0))[1]
        # With its lengths intact, a chunk is found to be damaged only when its batch is folded.
        damaged = chunk[:7] if is_found_at_once else chunk[:16] + b"\xff" * 40 + chunk[56:]
        data.write_direct_chunk((1, 0, 0), damaged)
    assert "b.h5: frame 1" in fold("a.h5 b.h5 c.h5", status=1)[1]
    counts, complaints = fold("a.h5 b.h5 c.h5 --skip-damaged")
    assert (counts, "b.h5: frame 1" in complaints) == ([(11, 1)], True)


@pytest.mark.parametrize("name", ["frames", "series", "provenance"])
def test_accounting_that_does_not_fit_the_images_is_an_error(name):
    fold_or_not = "! framefold" if name == "provenance" else ""
    write_file("run.h5", FRAMES)
    launch(f"hdf5src location=run.h5 {fold_or_not} ! hdf5sink location=cut.h5")
    with h5py.File("cut.h5", "r+") as file:
        file["entry/accounting"][name].resize(3, axis=0)
    assert "cut.h5: /entry/accounting" in fold("cut.h5", status=1)[1]
