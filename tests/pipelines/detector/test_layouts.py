"""The ways in which real files hold their frames and describe their runs.

Where another reader has failed on such a file, the test names the report in that project's tracker.
"""

import json
import os
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

from support import failure, launch, results, warned_results
from support.runs import FRAMES, assert_projection, finish, running, write_file, write_stack

READ = "hdf5src location={path} ! bslz4decode ! fdsink"
FOLD = "hdf5src location={path} ! framefold ! hdf5sink location={out}"
DETECTOR = "entry/instrument/detector"


@pytest.mark.parametrize("codec", ["bslz4", "bszstd", "bitshuffle", "lz4"])
@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("<u2", {}),
        (">i4", {}),
        ("<f4", {}),
        ("u1", {"chunks": (1, 8, 16)}),
        (">u2", {"chunks": (5, 16, 7)}),
        ("<u4", {"shuffle": True}),
    ],
)
def test_every_filter_is_read_with_no_plugin(tmp_path, codec, dtype, options):
    frames = FRAMES.astype(dtype)
    path = write_file(tmp_path / "run.h5", frames, codec=codec, **options)
    assert launch(READ, path=path) == frames.astype(frames.dtype.newbyteorder("<")).tobytes()


@pytest.mark.parametrize("codec", ["bszstd", "bitshuffle", "lz4"])
@pytest.mark.parametrize(
    "spoil", [lambda c: c[:-9], lambda c: c + b"more", lambda c: c[:7], lambda c: b"\x7f" * 99]
)
@pytest.mark.usefixtures("backend")
def test_a_bad_chunk_of_any_filter_is_named(tmp_path, codec, spoil):
    path = write_file(tmp_path / "run.h5", FRAMES, codec=codec)
    with h5py.File(path, "r+") as file:
        data = file["entry/data/data"].id
        data.write_direct_chunk((4, 0, 0), spoil(data.read_direct_chunk((4, 0, 0))[1]))
    assert "run.h5: frame 4: " in failure(READ, path=path)


def write_virtual(path, shape, pieces, dtype="i8", name="entry/data/data"):
    """Write a virtual dataset. A piece is (target slice, file, dataset, shape, source slice)."""
    layout = h5py.VirtualLayout(shape, dtype)
    for where, file_name, dataset, size, part in pieces:
        layout[where] = h5py.VirtualSource(file_name, dataset, size)[part]
    with h5py.File(path, "a", libver="latest") as file:
        file.create_virtual_dataset(name, layout)
    return path


def in_thirds(folder):
    pieces = []
    for k in range(3):
        write_file(folder / f"part{k}.h5", FRAMES[4 * k : 4 * k + 4], "data")
        pieces.append((np.s_[4 * k : 4 * k + 4], f"part{k}.h5", "data", (4, 21, 30), ...))
    return write_virtual(folder / "master.h5", FRAMES.shape, pieces)


def test_a_virtual_dataset_has_its_sources_type_and_stays_compressed(tmp_path):
    master = in_thirds(tmp_path)
    line = "hdf5src location={path} ! video/x-bslz4 ! framefold ! hdf5sink location={out}"
    launch(line, path=master, out=tmp_path / "out.h5")
    assert_projection(tmp_path / "out.h5", FRAMES)


def test_a_mapping_may_start_in_mid_file_behind_a_link(tmp_path):
    # Reported as dials #1088.
    write_file(tmp_path / "frames.h5", FRAMES, "data")
    with h5py.File(tmp_path / "master.h5", "w") as file:
        file["entry/data/data_000001"] = h5py.ExternalLink("frames.h5", "data")
    piece = (..., ".", "/entry/data/data_000001", FRAMES.shape, np.s_[5:10])
    master = write_virtual(tmp_path / "master.h5", (5, 21, 30), [piece])
    assert launch(READ, path=master) == FRAMES[5:10].tobytes()


def test_interleaved_writers_and_a_virtual_source_are_followed(tmp_path):
    pieces = []
    for k in range(3):
        write_file(tmp_path / f"{k}%.h5", FRAMES[k::3], codec=("bslz4", "lz4", "bszstd")[k])
        pieces.append((np.s_[k::3], f"{k}%%.h5", "entry/data/data", (4, 21, 30), ...))
    write_virtual(tmp_path / "inner.h5", FRAMES.shape, pieces, name="data")
    piece = (..., "inner.h5", "data", FRAMES.shape, np.s_[1::2])
    assert (
        launch(READ, path=write_virtual(tmp_path / "m.h5", (6, 21, 30), [piece]))
        == FRAMES[1::2].tobytes()
    )


def test_modules_are_put_together_with_sentinels_between(tmp_path):
    write_file(tmp_path / "all.h5", FRAMES, "data")
    areas = np.s_[:, :9], np.s_[:, 12:, 2:]
    master = write_virtual(
        tmp_path / "m.h5", FRAMES.shape, [(a, "all.h5", "data", FRAMES.shape, a) for a in areas]
    )
    expected = np.full_like(FRAMES, 65535)
    for area in areas:
        expected[area] = FRAMES[area]
    assert launch(READ, path=master) == expected.tobytes()


def test_a_missing_source_is_never_read_as_zeros(tmp_path):
    # Reported as dials #605, #1088.
    master = in_thirds(tmp_path)
    (tmp_path / "part1.h5").rename(tmp_path / "away")
    assert "part1.h5: No such file" in failure(READ, path=master)
    line = "hdf5src location={path} skip-damaged=true ! framefold ! hdf5sink location={out}"
    launch(line, path=master, out=tmp_path / "out.h5")
    assert_projection(tmp_path / "out.h5", FRAMES[np.r_[:4, 8:12]], missing=4)

    (tmp_path / "part2.h5").unlink()
    write_file(tmp_path / "part1.h5", FRAMES[4:6], "data")
    (line,), (warning,) = warned_results("hdf5src location={path} ! framefold", path=master)
    assert line["projection"] == {"frames": 6, "missing": 6, "final": True}
    assert "after 6 frames" in warning
    assert "part1.h5" in warning


def test_a_virtual_dataset_that_refers_to_itself_is_an_error(tmp_path):
    piece = (..., ".", "entry/data/data", FRAMES.shape, ...)
    assert "circle" in failure(READ, path=write_virtual(tmp_path / "m.h5", FRAMES.shape, [piece]))


@pytest.mark.parametrize("source_rank", [3, 4])
def test_a_channel_is_chosen_by_name_or_index_with_its_mask(tmp_path, source_rank):
    both, master = np.stack([FRAMES, FRAMES // 2], 1), tmp_path / "master.h5"
    with h5py.File(tmp_path / "frames.h5", "w") as file:
        write_stack(file, "both", both)
        for k in range(2):
            write_stack(file, f"c{k}", both[:, k])
    apart = [(np.s_[:, k], "frames.h5", f"c{k}", FRAMES.shape, ...) for k in range(2)]
    write_virtual(
        master,
        both.shape,
        apart if source_rank == 3 else [(..., "frames.h5", "both", both.shape, ...)],
    )
    with h5py.File(master, "a") as file:
        file["entry/data/channel"] = ["threshold_1", "threshold_2"]
        for k in 1, 2:
            file[f"{DETECTOR}/threshold_{k}_channel/pixel_mask"] = np.full((21, 30), k, "u4")
    out = tmp_path / "out.h5"
    for setting, k in ("", 0), ("channel=1", 1), ("channel=threshold_2", 1):
        launch(FOLD.replace("!", setting + " !", 1), path=master, out=out)
        assert_projection(out, both[:, k])
        with h5py.File(out) as file:
            assert (file[DETECTOR]["pixel_mask"][()] == k + 1).all()
    assert "threshold_1, threshold_2" in failure(
        "hdf5src location={p} channel=x ! fakesink", p=master
    )
    assert "past its 2 channels" in failure("hdf5src location={p} channel=2 ! fakesink", p=master)


@pytest.mark.parametrize("target", ["/data", "entry/data/data"])
def test_a_link_may_point_anywhere_and_data_is_not_counted_twice(tmp_path, target):
    write_file(tmp_path / "frames.h5", FRAMES, target)
    with h5py.File(tmp_path / "master.h5", "w") as file:
        for name in "data", "data_000001":
            file[f"entry/data/{name}"] = h5py.ExternalLink("frames.h5", target)
    assert launch(READ, path=tmp_path / "master.h5") == FRAMES.tobytes()


def described(tmp_path, fields, readings=FRAMES):
    """Fold a run with these fields of the detector, and return those of the projection."""
    with h5py.File(write_file(tmp_path / "run.h5", FRAMES), "a") as file:
        for name, field in fields.items():
            value, units = field if isinstance(field, tuple) else (field, None)
            file[f"{DETECTOR}/{name}"] = value
            if units:
                file[f"{DETECTOR}/{name}"].attrs["units"] = units
    launch(FOLD, path=tmp_path / "run.h5", out=tmp_path / "out.h5")
    assert_projection(tmp_path / "out.h5", readings)
    with h5py.File(tmp_path / "out.h5") as file:
        return {name: field[()] for name, field in file[DETECTOR].items()}


@pytest.mark.parametrize(
    "place",
    [
        "saturation_value",
        "detectorSpecific/countrate_correction_count_cutoff",
        "detectorSpecific/detectorModule_000/countrate_correction_count_cutoff",
    ],
)
@pytest.mark.parametrize("value", [12, 65535])
def test_the_saturation_value_is_found_and_what_exceeds_it_is_no_reading(tmp_path, place, value):
    # Reported as dials #113.
    readings = np.where(value < FRAMES, 65535, FRAMES).astype(FRAMES.dtype)
    assert described(tmp_path, {place: value}, readings)["frame_saturation_value"] == value


def test_misleading_fields_do_no_harm(tmp_path):
    # Reported as dials #2239.
    fields = {"module/data_size": [30, 21], "bit_depth_readout": 12, "pixel_mask_applied": 1}
    fields |= {"beam_center_x": 0.0, "beam_center_y": 0.0, "detector_distance": 0.0}
    assert list(described(tmp_path, fields)) == []
    assert "pixel_mask" not in described(tmp_path, {"pixel_mask": np.ones((30, 21), "u4")})


def test_geometry_and_mask_travel_in_their_own_units(tmp_path):
    mask = np.arange(21 * 30, dtype="i2").reshape(21, 30)
    fields = {"x_pixel_size": (0.075, "mm"), "y_pixel_size": (75, "um"), "distance": (150, "mm")}
    fields |= {"beam_center_x": (0.75, "mm"), "beam_center_y": (8.5, "pixel")}
    written = described(tmp_path, fields | {"detectorSpecific/pixel_mask": mask})
    assert [written[name] for name in fields] == pytest.approx([75e-6, 75e-6, 0.15, 10, 8.5])
    np.testing.assert_array_equal(written["pixel_mask"], mask)


@pytest.mark.parametrize(
    "line",
    [
        "hdf5src location={path} skip-damaged=true ! framefold",
        "hdf5src location={path} skip-damaged=true ! bslz4decode ! framefold",
        "hdf5src location={path} ! framefold skip-damaged=true",
        "hdf5src location={path} ! bslz4decode skip-damaged=true ! framefold",
    ],
)
@pytest.mark.usefixtures("backend")
def test_a_skipped_frame_leaves_no_trace(tmp_path, line):
    # Reported as bitshuffle #127.
    frames = np.tile(FRAMES, (1, 9, 3))
    path = write_file(tmp_path / "run.h5", frames)
    with h5py.File(path, "r+") as file:
        data = file["entry/data/data"].id
        for index in 0, 5, 11:
            chunk = data.read_direct_chunk((index, 0, 0))[1]
            data.write_direct_chunk((index, 0, 0), chunk[:-60] + b"\xff" * 60)
    launch(line + " ! hdf5sink location={out}", path=path, out=tmp_path / "out.h5")
    assert_projection(tmp_path / "out.h5", np.delete(frames, [0, 5, 11], 0), missing=3)
    assert "frame 0: " in failure(line.replace("=true", "=false") + " ! fakesink", path=path)


@pytest.mark.usefixtures("backend")
def test_running_projections_leave_the_final_one_alone(tmp_path):
    lines = results(
        "hdf5src location={path} ! framefold running-frames=5 ! tee name=t "
        "t. ! queue ! hdf5sink location={out} t. ! queue",
        path=write_file(tmp_path / "run.h5", FRAMES),
        out=tmp_path / "out.h5",
    )
    facts = [(line["projection"]["frames"], line["projection"]["final"]) for line in lines]
    assert facts == [(5, False), (10, False), (12, True)]
    assert_projection(tmp_path / "out.h5", FRAMES)


@pytest.mark.usefixtures("backend")
def test_several_sources_and_sinks_run_in_one_process(tmp_path):
    branch = (
        "hdf5src location={{path}} first-frame={0} frame-step=3 ! framefold ! "
        "hdf5sink location={{out}}{0} "
    )
    launch("".join(map(branch.format, range(3))), path=in_thirds(tmp_path), out=tmp_path / "out")
    for k in range(3):
        assert_projection(tmp_path / f"out{k}", FRAMES[k::3])


FOLLOW = (
    "hdf5src location={path} follow=true ! tee name=t t. ! queue ! resultjson ! fdsink "
    "t. ! queue ! framefold ! hdf5sink location={out}"
)


def wait_for_frames(job, first, end):
    for number in range(first, end):
        line = job.stdout.readline()
        assert line, job.stderr.read()
        assert json.loads(line)["frame-id"] == number


def test_following_waits_for_the_master_and_for_late_data_files(tmp_path):
    with running(FOLLOW, path=tmp_path / "master.h5", out=tmp_path / "out.h5") as job:
        time.sleep(0.3)
        with h5py.File(tmp_path / "master.h5", "w") as file:
            file[f"{DETECTOR}/detectorSpecific/nimages"] = 12
            for k in range(3):
                file[f"entry/data/data_{k + 1:06d}"] = h5py.ExternalLink(f"{k}.h5", "data")
        for k in range(3):
            content = write_file(tmp_path / "whole", FRAMES[4 * k : 4 * k + 4], "data").read_bytes()
            with (tmp_path / f"{k}.h5").open("wb", buffering=0) as file:
                file.write(content[:3000])
                time.sleep(0.15)
                file.write(content[3000:])
            wait_for_frames(job, 4 * k, 4 * k + 4)
        finish(job)
    assert_projection(tmp_path / "out.h5", FRAMES)


def test_following_keeps_up_with_a_swmr_writer(tmp_path):
    with h5py.File(tmp_path / "run.h5", "w", libver="latest") as file:
        data = file.create_dataset(
            "entry/data/data", (0, 21, 30), "u2", chunks=(1, 21, 30), maxshape=(None, 21, 30)
        )
        file.swmr_mode = True
        with running(FOLLOW, path=tmp_path / "run.h5", out=tmp_path / "out.h5") as job:
            for first in range(0, 12, 4):
                data.resize(first + 4, 0)
                data.flush()
                time.sleep(0.15)
                data[first:] = FRAMES[first : first + 4]
                data.flush()
                wait_for_frames(job, first, first + 4)
            file.close()
            finish(job)
    assert_projection(tmp_path / "out.h5", FRAMES)


def test_following_gives_up_after_its_timeout(tmp_path):
    master = in_thirds(tmp_path)
    (tmp_path / "part2.h5").unlink()
    source = "hdf5src location={path} follow=true follow-timeout=200000000"
    (line,), (warning,) = warned_results(source + " ! framefold", path=master)
    assert line["projection"] == {"frames": 8, "missing": 4, "final": True}
    assert "part2.h5" in warning
    assert "No such file" in failure(source + " ! fakesink", path=tmp_path / "never.h5")


def test_n_threads_and_the_affinity_mask_limit_the_threads(dataset):
    # Reported as dials #2862.
    def n_workers(job):
        names = [path.read_text() for path in Path(f"/proc/{job.pid}/task").glob("*/comm")]
        return names.count("reticle-worker\n")

    def assert_workers(prefix, threads, expected):
        line = f"hdf5src location={{path}} ! framefold frames=1 n-threads={threads} ! "
        with running(
            line + "resultjson ! fdsink videotestsrc is-live=true ! fakesink",
            path=master,
            prefix=prefix,
        ) as job:
            job.stdout.readline()
            # A worker names itself when it first runs, which may be later on a busy machine.
            deadline = time.monotonic() + 60
            while n_workers(job) < expected and time.monotonic() < deadline:
                time.sleep(0.01)
            assert n_workers(job) == expected

    master = dataset(detector="1M", frames=1)
    assert_workers([], 1, 0)
    assert_workers(["taskset", "-c", str(min(os.sched_getaffinity(0)))], 0, 0)
    assert_workers([], 2, min(len(os.sched_getaffinity(0)) - 1, 1))


def test_progressreport_sees_the_position_and_the_duration(tmp_path):
    path = write_file(tmp_path / "run.h5", FRAMES)
    line = "hdf5src location={path} ! progressreport format=time ! framefold ! fakesink"
    assert "(100.0 %)" in launch(line, path=path).decode()
