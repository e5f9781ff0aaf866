"""The detector pipeline on simulated runs and on other people's data."""

import hashlib
import json
import subprocess

import h5py
import numpy as np
import pytest

from kit import make_dataset
from support import BUILD, environment, failure, launch, results
from support.runs import assert_truth


def assert_folds_exactly(master, threads_and_batches=((0, 0),), **values):
    """Fold the compressed chunks directly, and again through bslz4decode.

    One process runs all the chains, because its start takes longer than a chain does.
    """
    chains = [
        f"hdf5src location={{master}} ! {decoder} framefold n-threads={threads} batch={batch}"
        for threads, batch in threads_and_batches
        for decoder in ("", f"bslz4decode n-threads={threads} !")
    ]
    line = " ".join(f"{chain} ! hdf5sink location={{at}}/{i}.h5" for i, chain in enumerate(chains))
    launch(line, master=master, at=master.parent, **values)
    for i in range(len(chains)):
        assert_truth(master.with_name(f"{i}.h5"), master)


@pytest.mark.parametrize("dtype", make_dataset.DTYPES)
def test_the_projection_is_exact_for_every_tier_thread_count_and_batch(dataset, dtype, tier):
    threads_and_batches = (1, 1), (2, 4), (0, 0), (7, 100)
    assert_folds_exactly(dataset(dtype=dtype), threads_and_batches, env={"RETICLE_CPU": tier})


@pytest.mark.parametrize(("dtype", "background"), [("u32", 0.3), ("i16", 200)])
def test_a_megapixel_detector_folds_exactly_on_several_threads(dataset, dtype, background):
    master = dataset(detector="1M", dtype=dtype, background=background, frames=5)
    assert_folds_exactly(master, [(2, 3)])


@pytest.mark.parametrize("layout", ["single", "linked", "vds"])
@pytest.mark.parametrize("compression", ["bslz4", "bszstd", "lz4", "gzip", "none", "mixed"])
def test_each_layout_gives_the_frames_and_their_projection(dataset, layout, compression):
    master = dataset(layout=layout, compression=compression, dtype="u16")
    assert_folds_exactly(master)
    frames = launch("hdf5src location={master} ! bslz4decode ! fdsink", master=master)
    expected = np.load(master.with_name("truth.npz"))["frames_sha256"]
    assert hashlib.sha256(frames).hexdigest() == expected


@pytest.mark.usefixtures("backend")
def test_each_projection_is_a_slice_and_the_last_is_short(dataset, tmp_path):
    master, out = dataset(), tmp_path / "out.h5"
    line = "hdf5src location={master} ! bslz4decode ! framefold frames=4 ! hdf5sink location={out}"
    launch(line, master=master, out=out)
    truth = np.load(master.with_name("truth.npz"))
    with h5py.File(out) as file:
        data = file["entry/data"]
        assert list(data["frames"]) == [4, 4, 3]
        assert list(data["missing"]) == [0, 0, 0]
        np.testing.assert_array_equal(np.sum(data["sum"], axis=0), truth["sum"])
        assert file.attrs["reticle_format_version"] == 2
        assert (file["entry"].attrs["NX_class"], data.attrs["signal"]) == (b"NXentry", b"sum")
        assert file["entry"].attrs["source"] == bytes(master)
        assert file["entry/instrument/detector/beam_center_x"][()] == truth["beam_center"][0]


@pytest.mark.parametrize("plugin", [False, True])
def test_bitshuffles_own_filter_reads_what_we_encode(dataset, tmp_path, plugin):
    master, out = dataset(compression="none", dtype="i32"), tmp_path / "out.h5"
    folder = h5py.h5pl.get(0).decode() if plugin else str(tmp_path)
    line = "hdf5src location={master} ! bslz4encode ! hdf5sink location={out}"
    launch(line, master=master, out=out, env={"HDF5_PLUGIN_PATH": folder})
    with h5py.File(out) as file:
        data = file["entry/data/data"]
        assert data.id.get_create_plist().get_filter(0)[2][2:] == (4, 0, 2)
        digest = hashlib.sha256(data[()].tobytes()).hexdigest()
    assert digest == np.load(master.with_name("truth.npz"))["frames_sha256"]


@pytest.mark.parametrize("blocksize", [35, 8, 4096])
def test_raw_frames_from_a_file_need_no_timestamps(tmp_path, blocksize):
    frames = np.random.default_rng(1).integers(-128, 128, (6, 5, 7), np.int8)
    (tmp_path / "raw").write_bytes(frames.tobytes())
    source = "filesrc location={raw} blocksize={size} ! video/x-scalar,format=S8,width=7,height=5"
    values = {"size": blocksize, "raw": tmp_path / "raw", "out": tmp_path / "out.h5"}
    launch(source + " ! bslz4encode ! bslz4decode ! framefold ! hdf5sink location={out}", **values)
    with h5py.File(tmp_path / "out.h5") as file:
        expected = frames.sum(axis=0, where=frames != -128)
        np.testing.assert_array_equal(file["entry/data/sum"][0], expected)
    assert results(source + " ! framefold", **values) == [
        {"frame": 0, "pts": None, "projection": {"frames": 6, "missing": 0, "final": True}}
    ]


@pytest.mark.parametrize("media", ["video/x-scalar", "video/x-bslz4"])
@pytest.mark.parametrize("stage", ["identity", "bslz4decode ! framefold", "framefold"])
@pytest.mark.usefixtures("backend")
def test_a_file_of_frames_is_cut_up_and_a_short_last_one_is_an_error(tmp_path, media, stage):
    caps = f"{media},format=U16,width=253,height=251"
    values = {"raw": tmp_path / "raw", "out": tmp_path / "out.h5"}
    source = f"detectortestsrc num-buffers=3 ! {caps}"
    values["raw"].write_bytes(launch(source + " ! fdsink"))
    line = f"filesrc location={{raw}} ! {caps} ! {stage} ! hdf5sink location={{out}}"
    launch(line, **values)
    launch(f"{source} ! {stage} ! hdf5sink location={{out}}", out=tmp_path / "direct.h5")
    with h5py.File(values["out"]) as ours, h5py.File(tmp_path / "direct.h5") as direct:
        for name, expected in direct["entry/data"].items():
            np.testing.assert_array_equal(ours["entry/data"][name], expected)

    values["out"].unlink()
    values["raw"].write_bytes(values["raw"].read_bytes()[:-1])
    assert "frame 2: " in failure(line, **values)
    assert not values["out"].exists()


EIGER = (
    "filesrc location={blob} ! video/x-bslz4,format=U16,width=2070,height={height} ! bslz4decode"
)


def test_the_captured_eiger_frames_decode_to_their_checksum(outside_data, tier):
    folder = outside_data / "detector" / "eiger4m-stream-v1"
    expected = json.loads((folder / "expected.json").read_text())
    digest = hashlib.sha256()
    for blob in expected["blobs"]:
        values = {"blob": folder / blob, "height": 2167, "env": {"RETICLE_CPU": tier}}
        digest.update(launch(EIGER + " ! fdsink", **values))
    assert digest.hexdigest() == expected["sha256"]


def test_the_captured_eiger_frames_fold_to_their_totals(outside_data, tmp_path):
    folder = outside_data / "detector" / "eiger4m-stream-v1"
    expected = json.loads((folder / "expected.json").read_text())
    for number, blob in enumerate(expected["blobs"]):
        (tmp_path / f"chunk-{number}").symlink_to(folder / blob)
    launch(
        "multifilesrc location={folder}/chunk-%d ! video/x-bslz4,format=U16,width=2070,height=2167"
        " ! framefold ! hdf5sink location={folder}/out.h5",
        folder=tmp_path,
    )
    with h5py.File(tmp_path / "out.h5") as file:
        data = file["entry/data"]
        totals = np.sum(data["sum"]), np.sum(data["count"]), np.max(data["max"])
    assert totals == (expected["valid_total"], expected["valid_samples"], expected["valid_max"])


def test_a_captured_chunk_under_wrong_caps_is_an_error(outside_data):
    blob = outside_data / "detector" / "eiger4m-stream-v1" / "streamfile_12"
    complaint = failure(EIGER + " ! fakesink", blob=blob, height=2166)
    assert "frame 0: the chunk's header announces 8971380" in complaint


def test_bitshuffles_regression_data_decodes_to_its_checksums(outside_data, tier):
    folder = outside_data / "detector" / "bitshuffle-regression"
    checked = 0
    for key, expected in json.loads((folder / "expected.json").read_text()).items():
        _, _, size, _, compression, *_ = expected["filters"][0]["cd_values"]
        if compression != 2:
            continue
        name, path = key.split(":")
        with h5py.File(folder / name) as file:
            _, chunk = file[path].id.read_direct_chunk((0,))
        decoded = subprocess.check_output(
            [BUILD / "tests" / "decode-chunk", str(expected["shape"][0]), str(size)],
            input=chunk,
            env=environment(RETICLE_CPU=tier),
        )
        assert hashlib.sha256(decoded).hexdigest() == expected["sha256"], key
        checked += 1
    assert checked >= 40
