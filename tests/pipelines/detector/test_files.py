"""HDF5 files that are unusual, damaged or missing."""

import json
import re
import subprocess

import h5py
import numpy as np
import pytest

from support import ROOT, command, environment, failure, launch, run

READ = "hdf5src location={path} ! bslz4decode ! fdsink"
FOLD = "hdf5src location={path} ! framefold ! hdf5sink location={out}"
FRAMES = np.arange(3 * 6 * 10, dtype="<u2").reshape(3, 6, 10)


def error_of(path):
    """Return the error of folding a bad run. The older output must stay, and no file be added."""
    folder = path.parent.parent / "output"
    folder.mkdir()
    older = (ROOT / "tests" / "released" / "projection-1.h5").read_bytes()
    (folder / "projection.h5").write_bytes(older)
    complaint = failure(FOLD, path=path, out=folder / "projection.h5")
    assert [file.read_bytes() for file in folder.iterdir()] == [older]
    return complaint


def data_file(master, number):
    return master.with_name(f"sim_data_{number:06d}.h5")


def cut_in_half(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.mark.parametrize(
    ("number", "spoil", "cause"),
    [
        (0, lambda path: path.unlink(), "No such file"),
        (0, cut_in_half, "cut off"),
        (0, lambda path: path.write_bytes(b""), "not HDF5"),
        (0, lambda path: path.write_text("text\n" * 999), "not HDF5"),
        (1, lambda path: path.unlink(), "No such file"),
        (2, lambda path: path.unlink(), "No such file"),
        (2, cut_in_half, "cut off"),
        (3, cut_in_half, "cut off"),
        (3, lambda path: h5py.File(path, "w").close(), "/entry/data/data"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(dataset, number, spoil, cause):
    master = dataset()
    victim = data_file(master, number) if number else master
    spoil(victim)
    complaint = error_of(master)
    assert victim.name in complaint
    assert cause in complaint


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda chunk: chunk[: len(chunk) // 2], "cut off"),
        (lambda chunk: chunk[:-1], "cut off"),
        (lambda chunk: chunk[:5], "cut off"),
        (lambda chunk: chunk + b"more", "too long"),
        (lambda chunk: chunk[:16] + b"\xff" * 99 + chunk[115:], "damaged"),
        (lambda chunk: b"\x7f" + chunk[1:], "header announces"),
        (lambda chunk: chunk[:8] + b"\0\0\0\x0c" + chunk[12:], "blocks of 12 bytes"),
    ],
)
def test_a_bad_chunk_is_named_by_its_frame(dataset, spoil, cause):
    master = dataset(frames_per_file=4)
    with h5py.File(data_file(master, 2), "r+") as file:
        data = file["entry/data/data"].id
        data.write_direct_chunk((2, 0, 0), spoil(data.read_direct_chunk((2, 0, 0))[1]))
    complaint = error_of(master)
    assert "sim_master.h5: frame 6: " in complaint
    assert cause in complaint


@pytest.mark.parametrize("chunks", [(1, 6, 10), (1, 3, 5), None])
def test_an_unwritten_frame_is_never_read_as_zeros(tmp_path, chunks):
    path = tmp_path / "run" / "holes.h5"
    path.parent.mkdir()
    with h5py.File(path, "w") as file:
        data = file.create_dataset("entry/data/data", FRAMES.shape, FRAMES.dtype, chunks=chunks)
        if chunks:
            data[0], data[2] = FRAMES[0], FRAMES[2]
        if chunks == (1, 3, 5):
            data[1, :3] = 1
    cause = "holes.h5: frame 1: it was never written" if chunks else "holes.h5 were never written"
    assert cause in error_of(path)


def test_an_aborted_run_folds_what_exists_with_a_warning(dataset):
    master = dataset(frames_per_file=3)
    data_file(master, 3).unlink()
    data_file(master, 4).unlink()
    line = "hdf5src location={path} ! bslz4decode ! framefold ! resultjson ! fdsink"
    result = run(line, path=master)
    assert result.returncode == 0
    assert json.loads(result.stdout)["projection"] == {"frames": 6, "missing": 5, "final": True}
    loud = [word for word in command("hdf5src location={p} ! fakesink", p=master) if word != "-q"]
    output = subprocess.check_output(loud, env=environment(), stderr=subprocess.STDOUT, text=True)
    assert "after 6 frames" in output
    assert "sim_data_000003.h5" in output


def test_a_real_master_without_its_data_names_the_missing_file(outside_data):
    master = outside_data / "detector" / "eiger2-9m-master-only" / "example_1_master.h5"
    assert "example_1_data_000001.h5: No such file" in failure(READ, path=master)


def test_data_files_are_looked_for_beside_the_master_only(dataset, tmp_path, monkeypatch):
    master = dataset()
    expected = launch(READ, path=master)
    (tmp_path / "link.h5").symlink_to(master)
    assert launch(READ, path=tmp_path / "link.h5") == expected
    (tmp_path / "copy.h5").write_bytes(master.read_bytes())
    monkeypatch.chdir(master.parent)
    assert "No such file" in failure(READ, path=tmp_path / "copy.h5")


@pytest.mark.parametrize(
    "storage", [{}, {"dtype": ">u2"}, {"chunks": (2, 4, 4), "compression": "gzip", "shuffle": True}]
)
def test_the_only_stack_in_a_file_is_found_at_any_path(tmp_path, storage):
    with h5py.File(tmp_path / "plain.h5", "w") as file:
        file.create_dataset("scan/images", data=FRAMES, **storage)
    assert launch(READ, path=tmp_path / "plain.h5") == FRAMES.tobytes()


def test_several_stacks_are_listed_and_one_can_be_chosen(tmp_path):
    path = tmp_path / "several.h5"
    with h5py.File(path, "w") as file:
        file["dark"], file["light"], file["flat"] = FRAMES, FRAMES + 1, FRAMES[0]
        file["wide"] = FRAMES.astype("i8")
    assert "one of /dark, /light, /wide" in failure(READ, path=path)
    choose = "hdf5src location={path} dataset={name} ! fdsink"
    assert launch(choose, path=path, name="/light") == (FRAMES + 1).tobytes()
    assert launch(choose, path=path, name="flat") == FRAMES[0].tobytes()
    assert "no frames in /grey" in failure(choose, path=path, name="/grey")
    assert "8-byte pixels" in failure(choose, path=path, name="/wide")


def test_the_debug_log_follows_files_series_and_frames(dataset, tmp_path):
    env = {"GST_DEBUG": "hdf5*:6", "GST_DEBUG_NO_COLOR": "1"}
    log = run(FOLD, env=env, path=dataset(frames_per_file=4), out=tmp_path / "out.h5").stderr
    for level, category, text in [
        ("INFO", "hdf5src", "sim_data_000002.h5 from frame 4"),
        ("INFO", "hdf5src", "a series starts"),
        ("LOG", "hdf5src", "frame 10:"),
        ("INFO", "hdf5sink", "out.h5 is complete"),
    ]:
        assert re.search(f"{level} +{category} .*{text}", log.decode())
