"""Decoding, folding, masks, spots, profiles and the filters from Python, beside the elements."""

import pickle
import subprocess
import sys

import h5py
import numpy as np
import pytest

import reticle
from kit import make_dataset
from support import environment, launch, results
from support.frames import FORMATS, source, through
from support.runs import FRAMES, write_file, write_stack

pytestmark = pytest.mark.filterwarnings("error::reticle.DoubtWarning")

GEOMETRY = {"beam_x": 41, "beam_y": 28.2, "distance": 0.01, "pixel_size": 1e-4, "wavelength": 1}


def properties(settings):
    return " ".join(f"{name.replace('_', '-')}={value}" for name, value in settings.items())


def assert_folds(projection, frames, valid=None):
    valid = frames != np.iinfo(frames.dtype).max if valid is None else valid
    assert projection.frames == len(frames)
    assert projection.max.dtype == frames.dtype.newbyteorder("=")
    np.testing.assert_array_equal(projection.sum, frames.sum(0, np.int64, where=valid))
    np.testing.assert_array_equal(projection.count, valid.sum(0))
    some = valid.any(0)
    np.testing.assert_array_equal(projection.max[some], frames.max(0, where=valid, initial=0)[some])


@pytest.mark.parametrize("dtype", ["u1", "u2", "i4", "f8"])
def test_chunks_are_those_of_the_bitshuffle_library(dtype):
    frame = FRAMES[0].astype(dtype)
    chunk = make_dataset.encode_chunk(frame.view(f"u{frame.itemsize}"), "bslz4")
    np.testing.assert_array_equal(
        reticle.bslz4_decode(chunk, frame.shape, dtype), frame, strict=True
    )
    ours, out = reticle.bslz4_encode(frame.T, block_size=64), np.empty(frame.T.shape, dtype)
    theirs = make_dataset.bitshuffle.decompress_lz4(
        np.frombuffer(ours[12:], "u1"), out.shape, out.dtype, 64
    )
    np.testing.assert_array_equal(theirs, frame.T)
    assert reticle.bslz4_decode(bytearray(ours), out.shape, dtype, out=out) is out
    np.testing.assert_array_equal(out, frame.T)


def test_an_array_a_list_and_a_camera_that_refills_one_array_fold_alike():
    def camera():
        buffer = np.empty_like(FRAMES[0])
        for frame in FRAMES:
            buffer[...] = frame
            yield buffer

    for frames in FRAMES, list(FRAMES), camera(), FRAMES.astype(">u2"):
        assert_folds(reticle.fold(frames), FRAMES)
    assert_folds(pickle.loads(pickle.dumps(reticle.fold(FRAMES))), FRAMES)


def test_the_valid_range_leaves_marks_out_and_warns_of_overloads():
    frames = np.random.default_rng(1).poisson(9, (5, 40, 60)).astype("i4")
    frames[:, 20], frames[:, 3, 4] = -1, -2
    assert_folds(reticle.fold(frames), frames, frames >= 0)
    with h5py.File(write_file("pilatus.h5", frames)) as file:
        assert_folds(reticle.fold(file["entry/data/data"]), frames, frames >= 0)
    assert reticle.fold(frames, sentinel=None).sum.sum() == frames.sum()
    assert_folds(reticle.fold(frames, sentinel=9), frames, (frames >= 0) & (frames != 9))
    with pytest.warns(reticle.DoubtWarning, match=f"{(frames > 12).sum()} overloaded readings"):
        projection = reticle.fold(frames, min_valid=5, max_valid=12)
    assert_folds(projection, frames, (frames >= 5) & (frames <= 12))
    assert projection.overloads == (frames > 12).sum()


def test_floats_fold_with_their_mean_and_variance():
    frames = np.random.default_rng(2).normal(5, 2, (11, 7, 9)).astype("f4")
    frames[3, 2, 2] = np.nan
    projection = reticle.fold(frames, variance=True)
    np.testing.assert_allclose(projection.mean, np.nanmean(frames.astype(float), 0), rtol=1e-12)
    np.testing.assert_allclose(projection.variance, np.nanvar(frames.astype(float), 0), rtol=1e-9)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"codec": "bszstd"},
        {"codec": "bitshuffle"},
        {"codec": "lz4", "shuffle": True},
        {"chunks": (5, 8, 16)},
        {"frames": FRAMES.astype(">u2")},
    ],
    ids=str,
)
def test_datasets_of_any_chunks_and_compression_are_read(options):
    with h5py.File(write_file("run.h5", **{"frames": FRAMES} | options)) as file:
        assert_folds(reticle.fold(file["entry/data/data"]), FRAMES)
        np.testing.assert_array_equal(list(reticle.read_frames(file["entry/data/data"])), FRAMES)


def test_a_dataset_of_four_dimensions_is_folded_whole_with_a_warning():
    write_file("run.h5", FRAMES.reshape(3, 4, 21, 30), chunks=(2, 3, 21, 30))
    with h5py.File("run.h5") as file, pytest.warns(reticle.DoubtWarning, match="channels"):
        assert_folds(reticle.fold(file), FRAMES)


def test_bitshuffle_chunks_take_the_fused_path_with_no_filter_plugin():
    write_file("run.h5", np.tile(FRAMES, (11, 1, 1)))
    script = """
import h5py, reticle
assert not h5py.h5z.filter_avail(32008)
del reticle._datasets.Chunk.decode, reticle._datasets._decode
print(reticle.fold(h5py.File("run.h5")["entry/data/data"]).sum.sum())
"""
    output = subprocess.check_output([sys.executable, "-c", script], env=environment())
    assert int(output) == 11 * FRAMES.sum(where=FRAMES != 65535)


def test_a_recordings_sentinel_checksums_and_saturation_value_apply():
    FRAMES.tofile("frames.raw")
    launch(
        "filesrc location=frames.raw ! video/x-scalar,format=U16,width=30,height=21,"
        "sentinel=(string)9 ! bslz4encode ! hdf5sink location=run.h5"
    )
    with h5py.File("run.h5", "r+") as file:
        file["entry"].require_group("instrument/detector")["saturation_value"] = 60000
        with pytest.warns(reticle.DoubtWarning, match="13 overloaded"):
            projection = reticle.fold(file["entry/data/data"])
    assert_folds(projection, FRAMES, (FRAMES != 9) & (FRAMES < 60000))


@pytest.mark.parametrize("compression", ["bslz4", "gzip"])
def test_frames_that_were_never_written_count_as_missing(compression):
    with h5py.File("run.h5", "w") as file:
        shapes = {"chunks": (1, 21, 30), "maxshape": (None, 21, 30)}
        if compression == "gzip":
            data = file.create_dataset("data", data=FRAMES, compression="gzip", **shapes)
        else:
            data = write_stack(file, "data", FRAMES, **shapes)
        data.resize(15, 0)
        with pytest.warns(reticle.DoubtWarning, match="3 of 15 frames are missing"):
            projection = reticle.fold(data)
        with pytest.warns(reticle.DoubtWarning, match="frames 12 to 14 are missing"):
            assert len(list(reticle.read_frames(data))) == 12
    assert_folds(projection, FRAMES)
    assert projection.missing == 3


def test_a_virtual_dataset_is_read_from_its_sources_and_an_absent_one_is_missing(tmp_path):
    layout = h5py.VirtualLayout(FRAMES.shape, FRAMES.dtype)
    for first in 0, 1:
        write_file(f"part{first}.h5", FRAMES[first::2])
        layout[first::2] = h5py.VirtualSource(f"part{first}.h5", "entry/data/data", (6, 21, 30))
    with h5py.File("master.h5", "w") as file:
        file.create_virtual_dataset("data", layout)
    with h5py.File("master.h5") as file:
        np.testing.assert_array_equal(list(reticle.read_frames(file["data"])), FRAMES)
        (tmp_path / "part1.h5").unlink()
        with pytest.warns(reticle.DoubtWarning, match="6 of 12 frames are missing"):
            assert_folds(reticle.fold(file["data"]), FRAMES[::2])


def test_a_runs_projection_and_mask_are_the_elements(dataset):
    master = dataset(frames=9, compression="mixed", background=8.0)
    with h5py.File(master) as file:
        projection = reticle.fold(file, variance=True)
        assert (reticle.fold(file["entry/data"].values()).sum == projection.sum).all()
    mask = np.zeros(projection.sum.shape, "u1")
    mask[5:9, 30:40] = 1
    found = reticle.find_shadow(projection, margin=2, mask=mask)
    np.save("mask.npy", mask)
    (result,) = results(
        f"hdf5src location={master} ! framefold variance=true ! shadowfind margin=2 mask=mask.npy "
        "! tee name=t ! queue ! hdf5sink location=out.h5 t. ! queue"
    )
    with h5py.File("out.h5") as file:
        stored = {name: plane[0] for name, plane in file["entry/data"].items() if plane.ndim == 3}
    for name in "sum", "max", "count", "variance":
        np.testing.assert_array_equal(getattr(projection, name), stored[name], strict=True)
    np.testing.assert_array_equal(found.mask, stored["mask"])
    assert found.masked == result["mask"]
    assert found.pixels == found.shadow.sum() > 100
    for name in "pixels", "beam_x", "beam_y", "offset", "gain":
        assert getattr(found, name) == result["shadow"][name.replace("_", "-")]
    again = reticle.Projection(stored["sum"], stored["max"], stored["count"])
    (x, y), pixel_mask = projection.beam, projection.pixel_mask
    same = reticle.find_shadow(again, beam_x=x, beam_y=y, mask=mask, pixel_mask=pixel_mask)
    np.testing.assert_array_equal(same.shadow, found.shadow)
    master.with_name("sim_data_000002.h5").unlink()
    with h5py.File(master) as file, pytest.raises(reticle.Error, match="data_000002 is no dataset"):
        reticle.fold(file)


@pytest.mark.parametrize("name", ["saxs-bsa-300k", "saxs-protein-edge-100k"])
def test_the_mask_of_real_frames_is_the_elements(outside_data, name):
    path = outside_data / "shadows" / name / "frames.h5"
    launch("hdf5src location={path} ! framefold ! shadowfind ! hdf5sink location=out.h5", path=path)
    with h5py.File(path) as frames, h5py.File("out.h5") as expected:
        mask = reticle.find_shadow(reticle.fold(frames)).mask
        np.testing.assert_array_equal(mask, expected["entry/data/mask"][0])


def test_a_doubtful_shadow_says_so_in_a_field_and_a_warning():
    frames = np.random.default_rng(1).poisson(0.002, (1, 200, 200)).astype("u2")
    with pytest.warns(reticle.DoubtWarning, match="the shadow may be wrong") as caught:
        found = reticle.find_shadow(reticle.fold(frames))
    assert found.doubt in str(caught[0].message)


def spotty_frame():
    frame = np.random.default_rng(3).poisson(2, (60, 90)).astype("i4")
    for index in range(30):
        y, x = 5 + index // 8 * 13, 5 + index % 8 * 10
        frame[y : y + 2, x : x + 2] = 60 + index
    frame[28] = -1
    return frame


@pytest.mark.parametrize(
    "settings",
    [{}, {"sigma_strong": 4, "kernel_radius": 2, "min_spots": 40, "d_min": 2.6}],
    ids=str,
)
def test_spots_are_the_elements(tmp_path, settings):
    frame, mask = spotty_frame(), np.zeros((60, 90), bool)
    mask[:10, :30] = True
    np.save("mask.npy", mask)
    (result,) = results(
        f"{source(tmp_path, frame, -(2**31))} ! spotfind list-spots=true mask=mask.npy "
        + properties(GEOMETRY | settings)
    )
    spots = reticle.find_spots(frame, reticle.Geometry(**GEOMETRY), mask=mask, **settings)
    listed = result["spots"].pop("list")
    assert result["spots"] == {
        name: getattr(spots, name.replace("-", "_")) for name in result["spots"]
    }
    assert len(listed) == spots.count > 10
    for ours, theirs in zip(spots.list, listed, strict=True):
        assert {name: getattr(ours, name) if name != "size" else ours[name] for name in theirs} == (
            theirs | {"resolution": pytest.approx(theirs["resolution"], abs=5e-4)}
        )
    with pytest.warns(reticle.DoubtWarning, match="cut to the 3 most intense"):
        assert reticle.find_spots(frame, max_spots=3).truncated


def test_an_eigers_sentinel_is_an_overload_outside_its_pixel_mask():
    pixel_mask = np.zeros(FRAMES.shape[1:], "u4")
    pixel_mask[3, 4] = 1
    assert reticle.SpotFinder(pixel_mask=pixel_mask).find(FRAMES[2]).overloads == 1
    assert reticle.SpotFinder(mask=pixel_mask).find(FRAMES[2]).overloads == 0


@pytest.mark.parametrize(
    "settings",
    [{}, {"bins": 17, "unit": "2theta", "min": 5, "max": 30, "polarization": 0.9}],
    ids=str,
)
def test_profiles_of_frames_and_projections_are_the_elements(tmp_path, settings):
    poni = tmp_path / "tilted.poni"
    poni.write_text(
        'poni_version: 2\nDetector: Detector\nDetector_config: {"pixel1": 1e-4, "pixel2": 1e-4}\n'
        "Distance: 0.01\nPoni1: 0.002\nPoni2: 0.007\nRot1: 0.3\nRot2: -0.2\nRot3: 1\n"
        "Wavelength: 9e-11\n"
    )
    frame = spotty_frame()
    integrator = reticle.RadialIntegrator(poni, **settings)
    for given, between in (frame, ""), (reticle.fold([frame]), "framefold ! "):
        (result,) = results(
            f"{source(tmp_path, frame, -(2**31))} ! {between}radialprofile poni={poni} "
            + properties(settings)
        )
        profile = pickle.loads(pickle.dumps(integrator)).integrate(given)
        assert result["profile"].pop("unit") == profile.unit
        for name, expected in result["profile"].items():
            # The JSON has 14 digits.
            np.testing.assert_allclose(getattr(profile, name), np.array(expected, float), 1e-13)
    assert profile.centres[0] - profile.min == pytest.approx(profile.max - profile.centres[-1])


def test_a_profile_with_no_solid_angle_says_so():
    with pytest.warns(reticle.DoubtWarning, match="not corrected for solid angle"):
        profile = reticle.radial_profile(FRAMES[0], reticle.Geometry(9, 9), unit="pixels", bins=3)
    assert profile.uncorrected
    assert profile.intensity == pytest.approx(9, abs=1)


@pytest.mark.parametrize("name", ["U8", "S32", "F32"])
def test_conv3x3_is_the_elements(tmp_path, name):
    frame, taps = FRAMES[0].astype(FORMATS[name]), np.arange(9).reshape(3, 3) - 3
    line = "conv3x3 kernel=sobel-x,-3,-2,-1,0,1,2,3,4,5 divisor=2 offset=40 border=replicate"
    ours = reticle.conv3x3(frame, ["Sobel-X", taps], divisor=2, offset=40, border="replicate")
    np.testing.assert_array_equal(ours, through(tmp_path, frame, line), strict=True)


def test_conv3x3_keeps_a_sentinel_and_gives_floats(tmp_path):
    theirs = through(
        tmp_path, FRAMES[0], "conv3x3 kernel=blur ! video/x-scalar,format=F32", "f4", sentinel=65535
    )
    out = np.empty(theirs.shape, "f4")
    assert reticle.conv3x3(FRAMES[0], "blur", sentinel="auto", out=out) is out
    np.testing.assert_array_equal(out, theirs)
    assert np.isnan(out).sum() == 1


def test_dnfr_is_the_elements_on_grids_and_graphs(tmp_path):
    state = np.random.default_rng(5).uniform(-3, 3, (3, 6, 7))
    edges = np.random.default_rng(6).integers(0, 42, (100, 2))
    np.savetxt("edges", edges, "%d")
    graph, weights = reticle.Graph(edges, 42, symmetric=True), {"w_epi": 2, "w_topo": 0.5}
    cases = [
        (FRAMES[0], "grid4", {}, ""),
        (FRAMES[0], "grid8", {"input": "orientation", "smoothing": 1}, "graph=grid8"),
        (state[0], "grid4", {"input": "epi"}, ""),
        (state, graph, weights | {"scale_by_vf": True}, "edges=edges symmetric=true"),
    ]
    for frame, nodes, settings, more in cases:
        ours = reticle.dnfr(frame, nodes, **settings)
        theirs = through(tmp_path, frame, f"dnfr {properties(settings)} {more}", ours.dtype)
        np.testing.assert_array_equal(ours, theirs)
    flat = reticle.dnfr(state.reshape(3, 42), graph, **settings)
    np.testing.assert_array_equal(flat, theirs.ravel())
