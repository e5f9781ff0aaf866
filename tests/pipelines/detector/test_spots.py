"""spotfind: its results beside the NumPy reference, files of hits, and the shared decoding."""

import json
import re

import h5py
import numpy as np
import pytest
from scipy import ndimage

import devices
from kit import spots_reference
from support import BUILD, failure, launch, results, run, stream, warned_results
from support.frames import FORMATS, source
from support.runs import assert_projection, finish, running, write_file

SMALL = "width=200,height=160"


def spotty_frames(n_spots, dtype="<u2", shape=(60, 90)):
    """Return one frame for each count, with that many spots of two by two pixels."""
    frames = np.random.default_rng(3).poisson(1, (len(n_spots), *shape)).astype(dtype)
    for frame, count in zip(frames, n_spots, strict=True):
        for index in range(count):
            y, x = 5 + index // 8 * 10, 5 + index % 8 * 10
            frame[y : y + 2, x : x + 2] = 60 + index
    return frames


def assert_reference(spots, frame, valid, **options):
    strong = spots_reference.strong_pixels(frame, valid, **options)
    assert (spots["count"], spots["strong-pixels"], spots["total"]) == (
        spots_reference.count_spots(strong),
        strong.sum(),
        frame.sum(where=valid, dtype=np.int64),
    )
    labels = ndimage.label(strong)[0]
    kept = np.flatnonzero(np.bincount(labels.ravel())[1:] >= 3) + 1
    values = np.where(strong, frame, 0).astype(float)
    listed = [[spot[key] for key in ("y", "x", "size", "intensity")] for spot in spots["list"]]
    expected = np.column_stack(
        [
            np.reshape(ndimage.center_of_mass(values, labels, kept), (-1, 2)),
            ndimage.sum_labels(strong, labels, kept),
            ndimage.sum_labels(values, labels, kept),
        ]
    )
    np.testing.assert_allclose(np.reshape(listed, (-1, 4)), expected, rtol=1e-13, atol=1e-9)


@pytest.mark.parametrize("name", [name for name in FORMATS if name[0] != "F"])
def test_the_spots_are_those_of_the_reference_near_the_types_limit(tmp_path, name):
    limits = np.iinfo(FORMATS[name])
    (frame,) = spotty_frames([20], FORMATS[name])
    # On this plateau the squares of 32-bit pixels are rounded.
    depths = np.random.default_rng(4).poisson(3, (25, 90)) * int(limits.max**0.5 / 1.4)
    frame[35:] = limits.max - 1 - depths.clip(0, limits.max - 1)
    frame[20:22, 40:42] = limits.max - 1
    frame[:, 43:46] = sentinel = limits.min or limits.max
    mask = np.zeros(frame.shape, bool)
    mask[4:6, 10:30] = True
    np.save(tmp_path / "mask.npy", mask)
    (line,) = results(
        source(tmp_path, frame, sentinel)
        + " ! spotfind list-spots=true sigma-strong=1 mask={folder}/mask.npy",
        folder=tmp_path,
    )
    assert line["spots"]["count"] > 10
    assert_reference(line["spots"], frame, (frame != sentinel) & ~mask, sigma_strong=1)


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("decoder", ["", "bslz4decode !"])
def test_a_run_is_analysed_with_its_mask_and_passed_on_unchanged(dataset, tmp_path, decoder):
    master, out = dataset(frames=2, dtype="u16"), tmp_path / "copy.h5"
    lines = results(
        f"hdf5src location={{master}} ! {decoder} spotfind list-spots=true ! tee name=t ! queue ! "
        "hdf5sink location={out} t. ! queue",
        master=master,
        out=out,
    )
    raw = launch("hdf5src location={master} ! bslz4decode backend=cpu ! fdsink", master=master)
    assert launch("hdf5src location={out} ! bslz4decode backend=cpu ! fdsink", out=out) == raw
    is_open = np.load(master.with_name("truth.npz"))["pixel_mask"] == 0
    frames = np.frombuffer(raw, "<u2").reshape(-1, *is_open.shape)
    for line, frame in zip(lines, frames, strict=True):
        assert_reference(line["spots"], frame, is_open & (frame != 65535))
        assert line["spots"]["overloads"] == (is_open & (frame == 65535)).sum() > 0


def test_captured_frames_give_the_references_spots(outside_data):
    folder = outside_data / "detector" / "eiger4m-stream-v1"
    expected = json.loads((folder / "expected.json").read_text())
    height, width = expected["shape"]
    line = f"filesrc location={{blob}} ! video/x-bslz4,format=U16,width={width},height={height} ! "
    blob = folder / expected["blobs"][0]
    raw = launch(line + "bslz4decode ! fdsink", blob=blob)
    frame = np.frombuffer(raw, "<u2").reshape(height, width)
    (result,) = results(line + "spotfind list-spots=true", blob=blob)
    assert_reference(result["spots"], frame, frame != expected["sentinel"])


def test_values_above_the_saturation_are_overloads_and_no_counts(tmp_path):
    frames = spotty_frames([12])
    frames[0, 50, 10:13], frames[0, 50, 60] = 1000, 65535
    with stream.bound() as (socket, uri):
        line = "dectrissrc uri={uri} num-series=1 ! spotfind list-spots=true ! resultjson ! fdsink"
        with running(line, uri=uri) as job:
            stream.send(socket, stream.series(2, frames))
            spots = json.loads(finish(job))["spots"]
    assert spots["overloads"] == 3
    assert_reference(spots, frames[0], frames[0] <= 999)


def test_the_gain_undoes_a_detectors_amplification(tmp_path):
    (frame,) = spotty_frames([15])
    (photons,) = results(source(tmp_path, frame) + " ! spotfind")
    (wrong,) = results(source(tmp_path, frame * 8) + " ! spotfind")
    (right,) = results(source(tmp_path, frame * 8) + " ! spotfind gain=8")
    assert right["spots"] == photons["spots"] | {"total": 8 * photons["spots"]["total"]}
    assert wrong["spots"]["strong-pixels"] > 2 * photons["spots"]["strong-pixels"]


def test_a_cut_list_has_the_most_intense_spots_and_says_so(tmp_path):
    run_file = write_file(tmp_path / "run.h5", spotty_frames([3, 20, 20]))
    lines, warnings = warned_results(
        "hdf5src location={run} ! spotfind list-spots=true max-spots=3", run=run_file
    )
    assert [(line["spots"]["count"], line["spots"]["truncated"]) for line in lines] == [
        (3, False),
        (20, True),
        (20, True),
    ]
    assert [spot["intensity"] for spot in lines[1]["spots"]["list"]] == [308, 312, 316]
    (warning,) = warnings
    assert "frame 1: the list was cut to the 3 most intense of 20 spots" in warning


@pytest.mark.parametrize("powder", ["none", "ice", "lab6"])
def test_simulated_hits_and_ice_are_recognised(powder):
    lines = results(
        f"detectortestsrc num-buffers=6 hit-rate=0.5 spots=80 powder={powder} distance=0.03 "
        "background=0.2 truth=true ! video/x-scalar,width=500,height=500 ! spotfind list-spots=true"
    )
    assert {line["truth"]["hit"] for line in lines} == {True, False}
    for line in lines:
        spots, truth = line["spots"], line["truth"]
        assert (spots["hit"], spots["ice"]) == (truth["hit"], powder == "ice")
        if powder == "none" and truth["hit"]:
            true = np.array([[spot["x"], spot["y"]] for spot in truth["spots"]])
            errors = [np.hypot(*(true - [s["x"], s["y"]]).T).min() for s in spots["list"]]
            assert np.median(errors) < 0.25
            # The simulated spots reach 275 pixels from the beam, which is 1.69 angstrom.
            assert 1.69 < spots["resolution"] < 2.2


def test_without_a_geometry_the_resolution_and_the_ice_are_null():
    (line,), (warning,) = warned_results(
        f"detectortestsrc num-buffers=1 ! video/x-scalar,{SMALL} ! spotfind distance=0.1 "
        "pixel-size=75e-6"
    )
    assert (line["spots"]["resolution"], line["spots"]["ice"]) == (None, None)
    assert re.search("the spots have no resolution: .*wavelength", warning)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("d-min=5 d-max=2", "the resolution range is empty: d-min=5 is not below d-max=2"),
        ("d-min=2", "d-min and d-max need a geometry"),
        ("distance=0.1 pixel-size=75e-6 wavelength=1 d-max=2", "no pixel lies within"),
        ("mask={folder}/mask.npy", "mask.npy: the mask is 4x3, but the frames are 200x160"),
    ],
)
def test_a_setting_that_cannot_work_is_named(tmp_path, options, message):
    np.save(tmp_path / "mask.npy", np.zeros((3, 4), "u1"))
    line = f"detectortestsrc num-buffers=1 ! video/x-bslz4,{SMALL} ! spotfind {options} ! fakesink"
    assert message in failure(line, folder=tmp_path)


# Files of hits

N_SPOTS = [0, 12, 0, 0, 15, 11, 0, 20, 0, 0]
HITS = [1, 4, 5, 7]


def numbers(path):
    return [line["frame-id"] for line in results("hdf5src location={path}", path=path)]


def fold(line, out, **values):
    launch(line + " ! framefold ! hdf5sink location={out}", out=out, **values)
    return out


def test_hits_keep_their_numbers_and_only_a_lost_frame_is_missing(tmp_path):
    frames, hits = spotty_frames(N_SPOTS), tmp_path / "hits.h5"
    messages = stream.series(2, frames)
    del messages[1 + 2]
    line = (
        "dectrissrc uri={uri} num-series=1 ! spotfind hits-only=true ! tee name=t ! queue ! "
        "hdf5sink location={hits} t. ! queue ! framefold ! hdf5sink location={live}"
    )
    with (
        stream.bound() as (socket, uri),
        running(line, uri=uri, hits=hits, live=tmp_path / "live.h5") as job,
    ):
        stream.send(socket, messages)
        finish(job)
    assert numbers(hits) == HITS
    assert_projection(tmp_path / "live.h5", frames[HITS], missing=1)
    replayed = fold("hdf5src location={hits}", tmp_path / "sum.h5", hits=hits)
    assert_projection(replayed, frames[HITS], missing=1)


def test_a_merge_of_shards_of_hits_lacks_only_an_absent_shard(tmp_path):
    run_file = write_file(tmp_path / "run.h5", spotty_frames(N_SPOTS))
    # The first of the three shards has no hit at all.
    shards = [
        fold(
            f"hdf5src location={{run}} shard={shard}/3 ! spotfind hits-only=true",
            tmp_path / f"shard{shard}.h5",
            run=run_file,
        )
        for shard in range(3)
    ]
    for n_shards, expected in (3, (4, 0)), (2, (3, 3)):
        sources = " ".join(f"hdf5src location={path} ! all." for path in shards[:n_shards])
        (line,), _ = warned_results(f"{sources} concat name=all ! framefold")
        assert (line["projection"]["frames"], line["projection"]["missing"]) == expected


def test_hits_of_a_source_with_no_frame_numbers_get_them(tmp_path):
    line = f"detectortestsrc num-buffers=12 hit-rate=0.4 truth=true ! video/x-bslz4,{SMALL}"
    expected = [result["frame"] for result in results(line) if result["truth"]["hit"]]
    hits = tmp_path / "hits.h5"
    launch(line + " ! spotfind hits-only=true min-spots=3 ! hdf5sink location={hits}", hits=hits)
    assert numbers(hits) == expected != list(range(len(expected)))


def test_a_cut_off_file_of_hits_lacks_only_the_frames_after_its_last(tmp_path):
    run_file = write_file(tmp_path / "run.h5", spotty_frames(N_SPOTS))
    with h5py.File(run_file, "r+") as file:
        file["entry/data/data"].id.write_direct_chunk((8, 0, 0), bytes(40))
    line = "hdf5src location={run} ! spotfind hits-only=true ! hdf5sink location={hits}"
    assert "frame 8" in failure(line, run=run_file, hits=tmp_path / "hits.h5")
    (partial,) = tmp_path.glob("hits.h5.*.partial")
    lines, _ = warned_results("hdf5src location={hits} ! framefold", hits=partial)
    assert [(p["projection"]["frames"], p["projection"]["missing"]) for p in lines] == [(4, 2)]


def test_a_skipped_damaged_frame_is_missing_among_the_hits(tmp_path):
    run_file = write_file(tmp_path / "run.h5", spotty_frames(N_SPOTS))
    with h5py.File(run_file, "r+") as file:
        data = file["entry/data/data"].id
        chunk = bytearray(data.read_direct_chunk((4, 0, 0))[1])
        chunk[16:20] = b"\x0f\xff\xff\xff"  # The first block starts with a match, and no literal.
        data.write_direct_chunk((4, 0, 0), bytes(chunk))
    (line,), (warning,) = warned_results(
        "hdf5src location={run} ! spotfind hits-only=true skip-damaged=true ! framefold",
        run=run_file,
    )
    assert (line["projection"]["frames"], line["projection"]["missing"]) == (3, 1)
    assert "frame 4" in warning


# Decoding


@pytest.mark.parametrize(
    "followers",
    [
        "spotfind ! spotfind ! fakesink",
        "queue ! spotfind ! framefold ! fakesink",
        "tee name=t ! queue ! spotfind ! fakesink t. ! queue ! spotfind ! fakesink",
    ],
)
def test_a_frame_is_decoded_once_however_many_analysers_follow(followers):
    done = run(
        f"detectortestsrc num-buffers=5 ! video/x-bslz4,{SMALL} ! spotfind ! {followers}",
        env={"GST_DEBUG": "spotfind:LOG"},
    )
    log = done.stderr.decode()
    counts = re.findall(r"frame (\d+: \d+) spots", log)
    assert (log.count(": decoding"), len(set(counts))) == (5, 5)
    assert len(counts) == 5 * (1 + followers.count("spotfind"))


@pytest.mark.parametrize("decoder", ["", "bslz4decode !"])
def test_only_results_come_down_from_the_gpu(decoder):
    standin = devices.standin(BUILD) or pytest.skip("this build has no stand-in driver")
    line = (
        f"detectortestsrc num-buffers=2 ! video/x-bslz4,{SMALL} ! {decoder} spotfind ! "
        "resultjson ! fdsink"
    )
    done = run(line, env=standin | {"RETICLE_STANDIN_REPORT": "1"})
    assert done.stdout == launch(line)
    up, down = map(int, re.search(rb"h2d_bytes=(\d+) d2h_bytes=(\d+)", done.stderr).groups())
    decoded_size = 2 * 200 * 160 * 4
    assert (0 < up < decoded_size / 3, 0 < down < decoded_size / 10) == (True, True)
