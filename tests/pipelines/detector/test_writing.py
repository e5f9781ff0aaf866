"""What hdf5sink replaces, what survives a failed run, and the checksums of its files."""

import contextlib
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

from support import BUILD, ROOT, command, environment, failure, launch, run

RELEASED = ROOT / "tests" / "released"
SMALL = "video/x-scalar,format=U16,width=24,height=16"
DETECTOR = f"detectortestsrc num-buffers=3 ! {SMALL}"
RECORD = DETECTOR + " ! hdf5sink location={out}"
FOLD = DETECTOR + " ! framefold ! hdf5sink location={out}"
FRAME = np.arange(16 * 24, dtype="<u2").tobytes()


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def names():
    return [path.name for path in Path().iterdir()]


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refusal(line, **values):
    """Return the error of a line that must fail and leave every file as it was."""
    before = snapshot()
    complaint = failure(line, **values)
    assert snapshot() == before
    return complaint


def reticle(line):
    words = ["reticle", *line.split()]
    return subprocess.run(words, env=environment(), capture_output=True, text=True, check=False)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def n_frames_in(pattern):
    """Count the frames that h5py finds in a file, which may be changing or not there yet."""
    unreadable = contextlib.suppress(OSError, KeyError, StopIteration)
    with unreadable, h5py.File(next(Path().glob(pattern))) as file:
        return len(file["entry/data/data"])
    return 0


def heed_signals():
    """Undo what nohup or a shell's background job passes on."""
    for number in signal.SIGHUP, signal.SIGINT:
        signal.signal(number, signal.SIG_DFL)


@contextlib.contextmanager
def recorder(out, n_frames, *flags):
    """Start a recording from a pipe, and send it some frames. The stream then goes quiet."""
    program, *words = command(f"fdsrc blocksize={len(FRAME)} ! {SMALL} ! hdf5sink location={out}")
    options = {
        "stdin": subprocess.PIPE,
        "stderr": subprocess.PIPE,
        "bufsize": 0,
        "preexec_fn": heed_signals,
    }
    with subprocess.Popen([program, *flags, *words], env=environment(), **options) as process:
        try:
            process.stdin.write(FRAME * n_frames)
            yield process
        finally:
            process.kill()


def finish(process):
    complaint = process.communicate(timeout=120)[1].decode()
    return process.returncode, complaint


def write_newer_file(path):
    shutil.copy(RELEASED / "projection-1.h5", path)
    with h5py.File(path, "r+") as file:
        file.attrs["reticle_format_version"] = 3


@pytest.mark.parametrize(
    ("make", "line", "cause"),
    [
        (lambda path: path.write_text("notes"), RECORD, "is not a file that hdf5sink wrote"),
        (lambda path: h5py.File(path, "w").close(), FOLD, "is not a file that hdf5sink wrote"),
        (lambda path: shutil.copy(RELEASED / "frames-1.h5", path), FOLD, "holds frames"),
        (lambda path: shutil.copy(RELEASED / "projection-1.h5", path), RECORD, "holds projections"),
        (write_newer_file, FOLD, "was written by a later release"),
    ],
)
def test_another_kind_of_file_is_refused_before_the_run(make, line, cause):
    make(Path("out.h5"))
    complaint = refusal(line, out="out.h5")
    assert f"out.h5: it exists and {cause}" in complaint
    assert "doesn't want to pause" in complaint or "Failed to set pipeline to PAUSED" in complaint


def test_a_projection_whose_kind_shows_late_is_kept_beside_the_frames():
    shutil.copy(RELEASED / "frames-1.h5", "out.h5")
    line = "hdf5src location={at}/projection-1.h5 ! hdf5sink location=out.h5"
    assert "holds frames" in failure(line, at=RELEASED)
    assert Path("out.h5").read_bytes() == (RELEASED / "frames-1.h5").read_bytes()
    with h5py.File("out.h5.000000.partial") as file:
        assert len(file["entry/data/sum"]) == 1


def write_inputs():
    """Write raw.h5, and files that lead to it in every way."""
    shutil.copy(RELEASED / "frames-1.h5", "raw.h5")
    shutil.copy(RELEASED / "frames-1.h5", "other.h5")
    Path("symbolic.h5").symlink_to("raw.h5")
    Path("hard.h5").hardlink_to("raw.h5")
    with h5py.File("linked.h5", "w") as file:
        file["entry/data/data_000001"] = h5py.ExternalLink("other.h5", "/entry/data/data")
        file["entry/data/data_000002"] = h5py.ExternalLink("symbolic.h5", "/entry/data/data")
    with h5py.File("raw.h5") as raw, h5py.File("virtual.h5", "w") as file:
        data = raw["entry/data/data"]
        layout = h5py.VirtualLayout(data.shape, data.dtype)
        layout[:] = h5py.VirtualSource("linked.h5", "entry/data/data_000002", data.shape)
        file.create_virtual_dataset("entry/data/data", layout)


@pytest.mark.parametrize(
    "line",
    [
        "hdf5src location=raw.h5 ! hdf5sink location=./symbolic.h5",
        "hdf5src location=hard.h5 ! hdf5sink location=raw.h5",
        "hdf5src location=linked.h5 ! hdf5sink location=raw.h5",
        "hdf5src location=virtual.h5 ! hdf5sink location=raw.h5",
        "( hdf5src location=linked.h5 ! fakesink ) " + RECORD,
        "filesrc location=raw.h5 ! fakesink " + RECORD,
    ],
)
def test_replacing_an_input_is_refused_through_any_link(line):
    write_inputs()
    assert re.search("input.*would be overwritten", refusal(line, out="raw.h5"))


def test_an_input_that_is_not_open_yet_is_not_replaced():
    for name in "first.h5", "part.h5":
        shutil.copy(RELEASED / "projection-1.h5", name)
    with h5py.File("second.h5", "w") as file:
        file["entry"] = h5py.ExternalLink("part.h5", "/entry")
    before = snapshot()
    result = reticle("fold first.h5 second.h5 -o part.h5")
    assert "part.h5: it is a part of the input second.h5" in result.stderr
    assert (result.returncode, result.stdout, snapshot()) == (1, "", before)


def test_a_second_writer_is_refused():
    both = DETECTOR + " ! tee name=t ! queue ! hdf5sink location=out.h5 t. ! queue ! {sink}"
    for sink in "hdf5sink", "filesink":
        assert "another sink" in failure(both + " location=./out.h5", sink=sink)
    with recorder("out.h5", 1) as first:
        wait_until(lambda: n_frames_in("out.h5.*.partial") == 1)
        assert "another sink is writing it" in failure(RECORD, out="out.h5")
        assert finish(first) == (0, "")
    assert (names(), n_frames_in("out.h5")) == (["out.h5"], 1)


def test_a_file_that_appears_during_the_run_is_not_replaced():
    with recorder("out.h5", 1) as process:
        wait_until(lambda: n_frames_in("out.h5.*.partial") == 1)
        Path("out.h5").write_text("notes")
        status, complaint = finish(process)
    assert status != 0
    assert "out.h5: it exists" in complaint
    assert (Path("out.h5").read_text(), n_frames_in("out.h5.*.partial")) == ("notes", 1)


def test_racing_writers_take_the_free_numbers():
    Path("s0.h5").write_text("notes")
    Path("s2.h5.Xy12Ab.partial").touch()
    before = snapshot()
    branches = " t. ! queue ! hdf5sink location=s%d.h5" * 6
    launch(DETECTOR + " ! tee name=t" + branches)
    assert snapshot().keys() - before.keys() == {Path(f"s{n}.h5") for n in (1, 3, 4, 5, 6, 7)}
    assert before.items() <= snapshot().items()


@pytest.mark.parametrize("older", [b"", (RELEASED / "frames-1.h5").read_bytes()], ids=len)
def test_a_replaced_file_keeps_its_mode_and_its_link(older):
    Path("real.h5").write_bytes(older)
    Path("real.h5").chmod(0o640)
    Path("out.h5").symlink_to("real.h5")
    with recorder("out.h5", 1) as process:
        wait_until(lambda: n_frames_in("real.h5.*.partial") == 1)
        assert Path("real.h5.000000.partial").stat().st_mode & 0o777 == 0o640
        assert finish(process) == (0, "")
    assert Path("out.h5").is_symlink()
    assert (Path("real.h5").stat().st_mode & 0o777, n_frames_in("real.h5")) == (0o640, 1)


def test_a_saved_model_keeps_the_mode_of_the_one_it_replaces():
    Path("part.pm2d").touch(0o600)
    launch(
        "filesrc location={at}/model-1.png ! pngdec ! "
        "pm2dmatch model={at}/model-1.pm2d save-model=part.pm2d ! fakesink",
        at=RELEASED,
    )
    assert names() == ["part.pm2d"]
    assert Path("part.pm2d").stat().st_mode & 0o777 == 0o600
    assert Path("part.pm2d").read_bytes()[1:6] == b"RPM2D"


def test_a_name_that_is_too_long_is_refused_before_the_run():
    longest = os.pathconf(".", "PC_NAME_MAX") - len(".000000.partial")
    launch(FOLD, out="x" * longest)
    assert f"too long: it may have {longest} bytes" in refusal(FOLD, out="x" * (longest + 1))


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_the_frames_of_a_quiet_stream_survive_and_a_restart_keeps_them(stop):
    with recorder("out.h5", 5) as process:
        wait_until(lambda: n_frames_in("out.h5.*.partial") == 5)
        process.send_signal(stop)
        process.wait(120)
    (partial,) = Path().iterdir()
    with h5py.File(partial) as file:
        assert file.attrs["reticle_complete"] == 0
    launch(RECORD, out="out.h5")
    assert run("hdf5src location={p} ! fdsink", p=partial).stdout == FRAME * 5
    partial.replace("out.h5")
    assert "an interrupted run" in refusal(RECORD, out="out.h5")


def test_ctrl_c_with_e_gives_the_finished_file():
    with recorder("out.h5", 5, "-e") as process:
        wait_until(lambda: n_frames_in("out.h5.*.partial") == 5)
        process.send_signal(signal.SIGINT)
        process.wait(120)
    assert (names(), n_frames_in("out.h5")) == (["out.h5"], 5)


def test_a_hang_up_ends_the_command_as_sigterm_does():
    with recorder("run.h5", 5) as writer:
        wait_until(lambda: n_frames_in("run.h5.*.partial") == 5)
        line = "reticle fold run.h5.000000.partial --follow --frames 3 --no-shadow -o out.h5"
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "preexec_fn": heed_signals}
        with subprocess.Popen(line.split(), env=environment(), **options) as process:
            assert b'"frames":3' in process.stdout.readline()
            process.send_signal(signal.SIGHUP)
            assert finish(process)[0] == 128 + signal.SIGHUP
        assert finish(writer) == (0, "")
    with h5py.File("out.h5") as file:
        assert file["entry/data/frames"][0] == 3


@pytest.mark.parametrize("limit", [100, 400_000])
def test_a_full_disk_is_an_error_and_keeps_every_frame_that_fitted(limit):
    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    launch("fakesrc num-buffers=1 ! fakesink")  # writes the registry before the limit applies
    line = "detectortestsrc ! video/x-scalar,format=U32,width=200,height=100 ! hdf5sink location=o"
    complaint = failure(line, preexec_fn=fill_disk)
    n_fitted = 4 if limit > 100 else 0
    assert "o: writing failed (File too large)" in complaint
    assert ("is in o.000000.partial (4 frames)" in complaint) == (n_fitted > 0)
    assert (len(names()), n_frames_in("o.*.partial")) == (min(n_fitted, 1), n_fitted)


def test_compressed_projections_are_smaller_and_read_the_same():
    # At this size, `sum` has two bands, of which the second is padded.
    launch(
        "detectortestsrc num-buffers=2 ! video/x-bslz4,width=640,height=411 ! hdf5sink location=run"
    )
    for options in "-o plain", "--compress -o small":
        assert reticle(f"fold run {options}").returncode == 0
    assert Path("small").stat().st_size < Path("plain").stat().st_size / 4
    with h5py.File("plain") as plain, h5py.File("small") as small:
        assert plain["entry/data/sum"].chunks == (1, 206, 640)
        for name in "sum", "max", "count", "shadow", "../instrument/detector/pixel_mask":
            path = os.path.normpath(f"/entry/data/{name}")
            np.testing.assert_array_equal(small[path], plain[path])
    read = "hdf5src location={name} ! fdsink"
    assert launch(read, name="small") == launch(read, name="plain")


@pytest.mark.parametrize("stage", ["bslz4encode", "framefold ! shadowfind"])
def test_nothing_is_stored_without_a_checksum(dataset, stage):
    launch(f"hdf5src location={{m}} ! bslz4decode ! {stage} ! hdf5sink location=o", m=dataset())
    stored = Path("o").read_bytes()
    # These are the signatures of the global heap, the local heap, and the first kind of B-tree.
    assert not re.search(b"GCOL|HEAP|TREE", stored)
    with h5py.File("o") as file:
        nodes = []
        file.visititems(lambda _, node: nodes.append(node))
        for node in (node for node in nodes if isinstance(node, h5py.Dataset)):
            layout = node.id.get_create_plist().get_layout()
            assert node.fletcher32 or layout == h5py.h5d.COMPACT, node.name


def test_a_damaged_frame_is_named_and_can_be_skipped():
    launch(DETECTOR + " ! bslz4encode ! hdf5sink location=o")
    with h5py.File("o") as file:
        chunk = file["entry/data/data"].id.get_chunk_info(1)
    stored = bytearray(Path("o").read_bytes())
    stored[chunk.byte_offset + chunk.size // 2] ^= 1
    Path("o").write_bytes(stored)
    assert re.search("o: frame 1: .*checksum", failure("hdf5src location=o ! fakesink"))
    assert '"frames":2,"missing":1' in reticle("fold o --skip-damaged --no-shadow").stdout


def test_compressed_frames_are_written_beside_the_filters_of_hdf5plugin():
    folder = os.environ.get("RETICLE_TEST_HDF5PLUGIN") or pytest.skip("./run test hdf5 sets it up")
    launch(DETECTOR + " ! bslz4encode ! hdf5sink location=o", env={"HDF5_PLUGIN_PATH": folder})
    with h5py.File("o") as file:
        assert file["entry/data/data"][()].tobytes() == launch(DETECTOR + " ! fdsink")


def test_the_plugin_leaves_the_cleanup_of_hdf5_to_its_host():
    plugin = BUILD / "gst" / "hdf5" / "libgstreticlehdf5.so"
    imported = subprocess.check_output(["nm", "-D", "--undefined-only", plugin], text=True)
    assert "H5Fcreate" in imported
    assert "H5dont_atexit" not in imported


# These seeds have frames and projections, and one recording of over 2,000 frames.
@pytest.mark.parametrize(("kind", "n_rounds"), [("crashes", 30), ("flips", 100)])
def test_random_faults_lose_nothing_and_misread_nothing(kind, n_rounds):
    settings = environment(PYTHONPATH=str(ROOT / "tests"))
    settings["LD_PRELOAD"] = f"{settings.get('LD_PRELOAD', '')} {BUILD}/tests/libdiskfaults.so"
    del settings["HDF5_PLUGIN_PATH"]  # h5py needs the bitshuffle filter
    words = [sys.executable, "-m", "stress.crashes", str(n_rounds), "30", "--only", kind]
    result = subprocess.run(words, env=settings, capture_output=True, text=True, check=False)
    assert result.stdout == f"{n_rounds} passed, 0 failed, 0 skipped\n", result.stderr
