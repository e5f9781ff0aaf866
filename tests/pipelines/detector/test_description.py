"""What hdf5sink's files say about the experiment. tests/dials checks the same files with DIALS."""

import subprocess

import h5py
import numpy as np
import pytest

from support import command, environment, launch, stream
from support.nxmx import FRAME_TIME, OMEGA, axis, described_series, group, record, write_scan
from support.runs import FRAMES, finish, running, write_file, write_stack

DETECTOR = "entry/instrument/detector"
AXES = "entry/sample/axes"


def copy(source, options="", between="", name="copy.h5"):
    """Copy a run. Return the copy's path and the warnings."""
    out = source.with_name(name)
    line = f"hdf5src location={{source}} {options} {between} ! hdf5sink location={{out}}"
    words = [word for word in command(line, source=source, out=out) if word != "-q"]
    done = subprocess.run(
        words, env=environment(), capture_output=True, text=True, timeout=180, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return out, [text for text in done.stdout.splitlines() if text.startswith("WARNING")]


def plain(value):
    """Return a value as lists, numbers and text, whatever the kind of string it was stored as."""
    value = np.asarray(value)
    if value.dtype.kind in "OS":
        value = np.char.decode(value.astype(bytes)) if value.dtype.kind == "S" else value
        return np.vectorize(lambda v: v.decode() if isinstance(v, bytes) else v, "O")(
            value
        ).tolist()
    return value.tolist()


def contents(node, path=""):
    """Return the value of each field and attribute under a group, except the frames."""
    found = {f"{path}@{key}": plain(value) for key, value in node.attrs.items()}
    if isinstance(node, h5py.Dataset):
        return found | {path: plain(node[()])}
    for name in set(node) - {"data", "accounting"}:
        assert isinstance(node.get(name, getlink=True), h5py.HardLink)
        found |= contents(node[name], f"{path}/{name}")
    return found


def chain(start):
    """Follow depends_on from a group or a transformation, and return each step's numbers."""
    is_group = isinstance(start, h5py.Group)
    target = plain(start["depends_on"][()] if is_group else start.attrs["depends_on"])
    if target == ".":
        return []
    step = (start if is_group else start.parent)[target]
    numbers = [plain(step[()]), plain(step.attrs["units"]), plain(step.attrs["vector"])]
    return [numbers, *chain(step)]


@pytest.fixture
def scan(tmp_path):
    return write_scan(tmp_path / "scan.h5")


# Copies


@pytest.mark.parametrize("between", ["", "! bslz4decode"])
def test_a_copy_keeps_the_description_of_its_source(scan, between):
    out, warnings = copy(scan, between=between)
    assert warnings == []
    with h5py.File(scan) as source, h5py.File(out) as file:
        before, after = contents(source["entry"]), contents(file["entry"])
        for path in ["entry/sample", DETECTOR, f"{DETECTOR}/module1/slow_pixel_direction"]:
            assert chain(file[path]) == chain(source[path])
        assert "data" not in file[DETECTOR]
        np.testing.assert_array_equal(file["entry/data/omega"], OMEGA)
    changed = {key: after.get(key) for key in before if after.get(key) != before[key]}
    assert {key: value for key, value in changed.items() if "depends_on" not in key} == {
        "/instrument/detector/distance": 0.21,
        "/instrument/detector/distance@units": "m",
        "/instrument/beam/incident_wavelength": pytest.approx(0.975),
        "/instrument/beam/incident_wavelength@units": "angstrom",
    }
    added = {key for key in after.keys() - before.keys() if "@reticle_" not in key}
    assert added == {"@default", "@source"}


def test_groups_of_any_name_get_the_documented_paths(tmp_path):
    scan = write_scan(tmp_path / "scan.h5", names=("scan7", "mx1", "eiger", "xrays"))
    with h5py.File(scan, "a") as file:
        group(file["scan7/mx1"], "beam", "NXcollection", note="not the beam")
        group(file["scan7/mx1"], "diode", "NXdetector", counts=np.arange(12))
        group(file["scan7"], "a_plot", "NXdata", y=np.arange(5))
    out, warnings = copy(scan, "first-frame=10")
    assert warnings == []
    with h5py.File(scan) as source, h5py.File(out) as file:
        assert set(file["entry/instrument"]) == {
            "name",
            "arm",
            "beam",
            "beam_",
            "detector",
            "diode",
        }
        assert plain(file["entry/instrument/diode/counts"]) == [10, 11]
        assert "a_plot" not in file["entry"]
        pixel = "module0/fast_pixel_direction"
        assert chain(file[DETECTOR][pixel]) == chain(source["scan7/mx1/eiger"][pixel])


def test_a_copy_stands_alone(scan, tmp_path):
    with h5py.File(scan, "a") as file, h5py.File(tmp_path / "meta.h5", "w") as meta:
        file.copy(AXES, meta, "axes")
        meta["axes/phi"].attrs["depends_on"] = "/axes/omega"
        meta["axes/omega"].attrs["depends_on"] = "/stage/x"
        axis(
            group(meta, "stage", "NXtransformations", x=(OMEGA, "um"))["x"], "translation", [1], "."
        )
        del file[AXES]
        file[AXES] = h5py.ExternalLink("meta.h5", "/axes")
        file["entry/sample/beam"] = h5py.SoftLink("/entry/instrument/beam")
        layout = h5py.VirtualLayout(OMEGA.shape, "f8")
        layout[:] = h5py.VirtualSource("meta.h5", "stage/x", OMEGA.shape)
        file.create_virtual_dataset("entry/sample/temperature", layout)
    with h5py.File(scan) as file:
        expected = chain(file["entry/sample"])
    out, warnings = copy(scan)
    (tmp_path / "meta.h5").unlink()
    scan.unlink()
    with h5py.File(out) as file:
        assert (chain(file["entry/sample"]), warnings) == (expected, [])
        assert len(expected) == 3
        assert contents(file["entry"])["/sample/temperature"] == OMEGA.tolist()
        assert file["entry/sample/beam"] == file["entry/instrument/beam"]


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ("first-frame=3", np.s_[3:]),
        ("frame-step=5", np.s_[::5]),
        ("first-frame=1 frame-step=2 shard=1/2", np.s_[3::4]),
        ("num-buffers=4", np.s_[:4]),
    ],
)
def test_each_frame_keeps_its_own_angle(scan, options, kept):
    out, warnings = copy(scan, options)
    assert ["rotation scan has a gap" in text for text in warnings] == [True] * bool(kept.step)
    with h5py.File(out) as file:
        np.testing.assert_array_equal(file[AXES]["omega"], OMEGA[kept])
        np.testing.assert_array_equal(file[AXES]["omega_end"], OMEGA[kept] + 0.5)
        np.testing.assert_array_equal(
            file["entry/instrument/beam/total_flux"], (1e9 + np.arange(12))[kept]
        )
        assert set(file[AXES]) == {"omega", "omega_end", "omega_increment_set", "phi"}
        assert plain(file[AXES]["phi"]) == [30]
        assert file[DETECTOR]["frame_time"][()] == FRAME_TIME * (kept.step or 1)


def test_angles_follow_the_frames_past_a_damaged_one_and_into_a_second_copy(scan):
    with h5py.File(scan, "a") as file:
        file["entry/data/data"].id.write_direct_chunk((4, 0, 0), b"damaged")
    first, _ = copy(scan, "skip-damaged=true first-frame=1", "! bslz4decode")
    second, _ = copy(first, "first-frame=2", name="second.h5")
    for path, kept in [(first, [1, 2, 3, *range(5, 12)]), (second, [3, *range(5, 12)])]:
        with h5py.File(path) as file:
            np.testing.assert_array_equal(file["entry/data/data"], FRAMES[kept])
            np.testing.assert_array_equal(file[AXES]["omega"], OMEGA[kept])


def test_an_aborted_run_keeps_the_angles_of_the_frames_that_it_has(dataset):
    master = dataset(frames=6, frames_per_file=2)
    master.with_name("sim_data_000003.h5").unlink()
    with h5py.File(master, "a") as file:
        file["entry/sample/temperature"] = 100 + np.arange(6)
    out, _ = copy(master, "first-frame=1")
    with h5py.File(out) as file:
        assert plain(file["entry/sample/transformations/omega"]) == plain(0.1 * np.arange(1, 4))
        assert plain(file["entry/sample/temperature"]) == [101, 102, 103]
        assert "nimages" not in file[DETECTOR]["detectorSpecific"]


def test_a_field_as_long_as_the_run_by_chance_stays_whole(tmp_path):
    scan = write_scan(tmp_path / "scan.h5", FRAMES[:2])
    with h5py.File(scan, "a") as file:
        file["entry/instrument/beam/incident_beam_size"] = [20.0, 50.0]
        file["entry/sample/ub_matrix"] = np.arange(18.0).reshape(2, 3, 3)
        file["entry/sample/notes"] = ["dry", "a little wet"]
    out, _ = copy(scan, "first-frame=1")
    with h5py.File(out) as file:
        assert plain(file[DETECTOR]["module1/data_size"]) == [11, 30]
        assert plain(file["entry/instrument/beam/incident_beam_size"]) == [20, 50]
        assert plain(file["entry/sample/ub_matrix"][()]) == [plain(np.arange(9, 18).reshape(3, 3))]
        assert plain(file["entry/sample/notes"][()]) == ["a little wet"]


def test_frames_past_the_end_of_an_axis_get_no_angle_and_a_warning(scan):
    with h5py.File(scan, "a") as file:
        del file[AXES]["omega_end"]
        file[AXES]["omega_end"] = OMEGA[:10].astype(">f4")
    out, (warning,) = copy(scan, "first-frame=9")
    assert "no value of sample/axes/omega_end" in warning
    with h5py.File(out) as file:
        np.testing.assert_array_equal(file[AXES]["omega_end"], [OMEGA[9], np.nan, np.nan])


def test_a_later_data_file_does_not_get_the_angles_of_the_first(dataset):
    master = dataset(frames=9, frames_per_file=3)
    first, (warning,) = copy(master, "dataset=/entry/data/data_000001", name="first.h5")
    assert "omega (only its last values" in warning
    later, (warning,) = copy(master, "dataset=/entry/data/data_000002", name="later.h5")
    assert "omega (it is not known where in the scan" in warning
    with h5py.File(first) as file, h5py.File(later) as other:
        assert plain(file["entry/sample/transformations/omega"]) == [0, 0.1, 0.2]
        assert "omega" not in other["entry/sample/transformations"]


def test_stacked_modules_are_described_where_they_are_in_the_copy(tmp_path):
    with h5py.File(tmp_path / "run.h5", "w") as file:
        entry = group(file, "entry", "NXentry")
        group(entry, "data", "NXdata", data=FRAMES[:4].reshape(2, 2, 21, 30))
        instrument = group(entry, "instrument", "NXinstrument")
        detector = group(instrument, "detector", "NXdetector", gain=FRAMES[4:6])
        for i in range(2):
            fields = {"data_origin": [i, 0, 0], "data_size": [1, 21, 30]}
            group(detector, f"module{i}", "NXdetector_module", **fields)
    out, warnings = copy(tmp_path / "run.h5", "first-frame=1")
    with h5py.File(out) as file:
        module = file[DETECTOR]["module1"]
        assert (plain(module["data_origin"]), plain(module["data_size"])) == ([21, 0], [21, 30])
        np.testing.assert_array_equal(file[DETECTOR]["gain"], FRAMES[4:6].reshape(42, 30))
    assert warnings == []


def test_a_copy_of_one_channel_describes_only_that_channel(tmp_path):
    with h5py.File(tmp_path / "run.h5", "w") as file:
        entry = group(file, "entry", "NXentry")
        frames = FRAMES[:4].reshape(2, 2, 21, 30)
        group(entry, "data", "NXdata", data=frames, channel=["low", "high"], image_id=[1, 2])
        detector = group(group(entry, "instrument", "NXinstrument"), "detector", "NXdetector")
        for name, energy in [("low", 4e3), ("high", 9e3)]:
            group(detector, f"{name}_channel", "NXdetector_channel", threshold_energy=energy)
    with h5py.File(copy(tmp_path / "run.h5", "channel=high first-frame=1")[0]) as file:
        assert set(file[DETECTOR]) == {"high_channel"}
        assert set(file["entry/data"]) == {"data", "image_id"}
        assert plain(file["entry/data/image_id"]) == [2]


def test_the_positions_of_a_raster_scan_are_listed_frame_by_frame(tmp_path):
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        entry = group(file, "entry", "NXentry")
        data = group(entry, "data", "NXdata", data=FRAMES.reshape(3, 4, 21, 30))
        data.attrs["signal"] = "data"
        sample = group(entry, "sample", "NXsample", counts=np.arange(12).reshape(3, 4))
        group(sample, "axes", "NXtransformations", y=[0.0, 1, 2], x=[5.0, 6, 7, 8])
    out, _ = copy(tmp_path / "scan.h5", "frame-step=5")
    with h5py.File(out) as file:
        assert plain(file["entry/sample/counts"]) == [0, 5, 10]
        assert (plain(file[AXES]["y"]), plain(file[AXES]["x"])) == ([0, 1, 2], [5, 6, 7])


def test_a_compressed_flat_field_is_copied_once_with_no_plugin(tmp_path):
    scan = write_scan(tmp_path / "scan.h5", np.ones((2, 150, 140), "<u2"))
    flatfield = np.random.default_rng(1).random((150, 140), "f4")
    with h5py.File(scan, "a") as file:
        file["entry/instrument/gain"] = write_stack(file[DETECTOR], "flatfield", flatfield)
    out, warnings = copy(scan)
    with h5py.File(out) as file:
        np.testing.assert_array_equal(file[DETECTOR]["flatfield"], flatfield)
        assert (file["entry/instrument/gain"], warnings) == (file[DETECTOR]["flatfield"], [])


def test_a_bad_description_is_copied_as_far_as_it_can_be(scan):
    with h5py.File(scan, "a") as file:
        sample = file["entry/sample"]
        sample["back"], sample["root"], sample["self"] = file["entry"], file["/"], sample
        sample["frames"] = h5py.SoftLink("/entry/data/data")
        file[AXES]["omega"].attrs["depends_on"] = "phi"
        sample["loop"] = h5py.SoftLink("/entry/sample/loop")
        sample["absent"] = h5py.ExternalLink("absent.h5", "/x")
        sample.create_dataset("huge", (1 << 30, 1 << 30), "f8", chunks=(64, 64))
        sample.create_dataset("crumbs", (1 << 24,), "u1", chunks=(1,))
        sample.create_dataset("ragged", (3,), h5py.vlen_dtype("i4"))
        sample.attrs["reference"] = sample.ref
        sample.create_group("deep/" * 50)
        layout = h5py.VirtualLayout((12,), "f8")
        layout[:] = h5py.VirtualSource("absent.h5", "x", (12,))
        sample.create_virtual_dataset("unmapped", layout)
        # Each level has two names for the next, so there are 2 ** 25 paths to the last.
        level = sample.create_group("doubling")
        for _ in range(25):
            level["b"] = level = level.create_group("a")
    out, (warning,) = copy(scan)
    assert "scan.h5 is copied without /entry/sample@reference" in warning
    assert out.stat().st_size < 1 << 20
    with h5py.File(out) as file:
        np.testing.assert_array_equal(file[AXES]["omega"], OMEGA)
        assert set(file["entry/sample"]) == {"name", "depends_on", "axes", "deep", "doubling"}
        lines = plain(file["entry/reticle_omitted"][()]).splitlines()
    names = {line.split()[0].replace("@", "/").split("/")[3] for line in lines}
    assert names == {"reference", "loop", "absent", "huge", "crumbs", "ragged", "deep", "unmapped"}


def test_frames_of_another_size_do_not_get_the_description(tmp_path):
    scan = write_scan(tmp_path / "scan.h5", np.ones((2, 16, 32), "<u2"))
    between = "! bslz4decode ! capssetter caps=video/x-scalar,width=16,height=32"
    out, (warning,) = copy(scan, between=between)
    assert "it describes frames of 32x16, and these are 16x32" in warning
    with h5py.File(out) as file:
        assert "definition" not in file["entry"]


def test_a_followed_run_keeps_the_angles_that_were_written_after_its_first_frame(tmp_path):
    def write(name, n_frames):
        """Replace the run by one that has got as far as `n_frames`."""
        with h5py.File(write_scan(tmp_path / name), "a") as file:
            del file["entry/data/data"], file[DETECTOR]["data"]
            write_stack(file["entry/data"], "data", FRAMES[:n_frames], maxshape=(None, 21, 30))
            file[DETECTOR]["detectorSpecific/nimages"] = 12
            file[AXES]["omega"][n_frames:] = 0
        (tmp_path / name).replace(tmp_path / "scan.h5")

    write("early.h5", 3)
    line = (
        "hdf5src location={tmp}/scan.h5 follow=true follow-timeout=0 ! tee name=t ! "
        "hdf5sink async=false location={tmp}/copy.h5 t. ! resultjson ! fdsink async=false"
    )
    with running(line, tmp=tmp_path) as job:
        for _ in range(3):
            job.stdout.readline()
        write("late.h5", 12)
        finish(job)
    with h5py.File(tmp_path / "copy.h5") as file:
        np.testing.assert_array_equal(file[AXES]["omega"], OMEGA)


def test_a_value_with_no_unit_or_an_unknown_one_is_copied_as_it_is(tmp_path):
    run = write_file(tmp_path / "run.h5", FRAMES)
    with h5py.File(run, "a") as file:
        file[DETECTOR + "/distance"] = 0.3
        file[DETECTOR + "/x_pixel_size"] = 75e-6
        file[DETECTOR + "/count_time"] = 3
        file[DETECTOR + "/count_time"].attrs["units"] = "Takte"
        expected = contents(file[DETECTOR]) | {"@NX_class": "NXdetector"}
    with h5py.File(copy(run)[0]) as file:
        assert contents(file[DETECTOR]) == expected
    with h5py.File(copy(run, between="! framefold", name="sum.h5")[0]) as file:
        assert not [key for key in contents(file[DETECTOR]) if key.endswith("@units")]


# Projections


def test_the_saturation_value_of_a_projection_is_that_of_its_sum(scan):
    first, _ = copy(scan, "num-buffers=5", "! framefold", name="first.h5")
    rest, _ = copy(scan, "first-frame=5", "! framefold frames=4", name="rest.h5")
    merged, _ = copy(rest, "", "! framefold", name="merged.h5")
    for path, n_frames in [(first, 5), (rest, 4), (merged, 7)]:
        with h5py.File(path) as file:
            assert file[DETECTOR]["saturation_value"][()] == 999 * n_frames
            assert file[DETECTOR]["frame_saturation_value"][()] == 999
            assert "definition" not in file["entry"]


# Recordings of a stream


def corner(file, entry="entry"):
    steps = chain(file[entry]["instrument/detector/module/fast_pixel_direction"])
    return sum(value * np.array(vector) for value, _, vector in steps)


CORNER = [9.5 * 75e-6, 7.5 * 75e-6, 0.2]


@pytest.mark.parametrize(
    ("api", "fields", "expected"),
    [
        (1, {"detector_distance": 0.2}, CORNER),
        (1, {"detector_translation": [0, 0, -0.2]}, CORNER),
        (
            1,
            {"detector_distance": 0.2, "detector_orientation": [0, 1, 0, -1, 0, 0]},
            [CORNER[1], -CORNER[0], 0.2],
        ),
        (1, {}, None),
        (1, {"detector_distance": 0.2, "two_theta_start": 5, "two_theta_increment": 0}, None),
        (2, {"detector_translation": CORNER}, CORNER),
        (2, {"detector_translation": [*CORNER[:2], -0.2]}, CORNER),
        (2, {"detector_translation": [-CORNER[0], CORNER[1], 0.2]}, None),
        (2, {"detector_translation": ["x", None, []], "goniometer": {"omega": 3}}, None),
    ],
)
def test_a_recording_is_nxmx_if_the_stream_says_where_the_detector_is(
    tmp_path, api, fields, expected
):
    messages = described_series(api, FRAMES[:1], wavelength=1.0, incident_wavelength=1.0, **fields)
    with h5py.File(record(tmp_path / "out.h5", messages)) as file:
        assert plain(file[DETECTOR]["sensor_material"][()]) == "Si"
        is_nxmx = expected is not None
        assert ("definition" in file["entry"], "module" in file[DETECTOR]) == (is_nxmx, is_nxmx)
        if is_nxmx:
            np.testing.assert_allclose(corner(file), expected)
            assert plain(file[DETECTOR]["module/data_size"]) == [21, 30]


@pytest.mark.parametrize(
    ("api", "fields", "place"),
    [
        (1, {"omega_start": 10, "omega_increment": 0.5, "phi_start": 0, "phi_increment": 0}, 0),
        (2, {"goniometer": {"omega": {"start": 10, "increment": 0.5}}}, 0),
        (2, {"goniometer": {"omega": {"start": 10, "increment": 0.5, "axis": [0, 2, 0]}}}, 1),
    ],
)
def test_recorded_angles_go_by_frame_number_and_no_direction_is_invented(
    tmp_path, api, fields, place
):
    start, *images, end = described_series(api, **fields)
    order = [1, 2, 6, 5, 11]
    record(tmp_path / "out.h5", [start, *(images[i] for i in order), end])
    with h5py.File(tmp_path / "out.h5") as file:
        sample = file["entry/sample"]
        axes = sample[["goniometer", "transformations"][place]]
        assert set(axes) == {"omega", "omega_end", "omega_increment_set"}
        np.testing.assert_array_equal(axes["omega"], OMEGA[order])
        if place:
            assert chain(sample) == [[plain(OMEGA[order]), "deg", [0, 1, 0]]]
        else:
            assert "depends_on" not in sample
            assert "vector" not in axes["omega"].attrs


def test_a_killed_recording_has_its_description(tmp_path):
    goniometer = {"omega": {"start": 10, "increment": 0.5}}
    messages = described_series(2, detector_translation=CORNER, goniometer=goniometer)
    line = (
        "dectrissrc uri={uri} ! tee name=t ! hdf5sink async=false location={out} "
        "t. ! resultjson ! fdsink async=false"
    )
    with stream.bound() as (socket, uri), running(line, uri=uri, out=tmp_path / "out.h5") as job:
        stream.send(socket, messages[:2])
        job.stdout.readline()
    (partial,) = tmp_path.glob("*.partial")
    with h5py.File(partial) as file:
        np.testing.assert_allclose(corner(file), CORNER)
        assert plain(file["entry/sample/goniometer/omega"]) == [10]


# Several series in one file


def three_series():
    """Return the messages of series that differ in beam centre and angles, and the masks too."""
    masks = [np.zeros((21, 30), "<u4") for _ in range(3)]
    masks[0][1, 1] = masks[1][1, 1] = masks[2][2, 2] = 2
    messages = []
    for i, mask in enumerate(masks):
        messages += described_series(
            2,
            FRAMES[3 * i : 3 * i + 2 + i],
            i + 1,
            run={"center": (5.0 + i, 7.5), "detail": "all", "pixel_mask": mask},
            detector_translation=[0, 0, 0.2],
            incident_wavelength=1.0,
            frame_time=0.01 * (i + 1),
            goniometer={"omega": {"start": 90 * i, "increment": 1}},
        )
    return messages, masks


def test_each_recorded_series_keeps_its_own_description(tmp_path):
    messages, masks = three_series()
    recording = record(tmp_path / "all.h5", messages, 3)
    with h5py.File(recording) as file:
        assert plain(file["entry/series_first_row"]) == [0, 2, 5]
        assert plain(file[DETECTOR]["beam_center_x"]) == [5] * 2 + [6] * 3 + [7] * 4
        assert file[DETECTOR]["beam_center_y"][()] == 7.5
        assert not {"definition", "sample"} & set(file["entry"])
        assert not {"module", "pixel_mask"} & set(file[DETECTOR])
        mask_0, mask_1 = (file[f"entry/series_{i}/instrument/detector/pixel_mask"] for i in (0, 1))
        assert mask_0 == mask_1

    launch("hdf5src location={all} ! hdf5sink location={tmp}/%d.h5", all=recording, tmp=tmp_path)
    again, _ = copy(recording)
    places = [(recording, "entry/series_{i}"), (again, "entry/series_{i}")]
    for path, entry in [*places, (tmp_path / "{i}.h5", "entry")]:
        for i, mask in enumerate(masks):
            with h5py.File(str(path).format(i=i)) as file:
                own = file[entry.format(i=i)]
                np.testing.assert_allclose(corner(file, own.name), [(5 + i) * 75e-6, *CORNER[1:]])
                np.testing.assert_array_equal(own["instrument/detector/pixel_mask"], mask)
                assert own["instrument/detector/beam_center_x"][()] == 5 + i
                assert own["instrument/detector/frame_time"][()] == 0.01 * (i + 1)
                assert plain(own["sample/goniometer/omega"]) == [90 * i + n for n in range(2 + i)]


def test_each_folded_series_keeps_its_own_metadata_and_mask(tmp_path):
    messages, masks = three_series()
    folded = record(tmp_path / "all.h5", messages, 3, "! framefold frames=3")
    launch("hdf5src location={all} ! hdf5sink location={tmp}/%d.h5", all=folded, tmp=tmp_path)
    with h5py.File(folded) as file:
        assert plain(file[DETECTOR]["beam_center_x"]) == [5, 6, 7, 7]
        assert "saturation_value" not in file[DETECTOR]
    for i, (mask, frames) in enumerate(zip(masks, ([2], [3], [3, 1]), strict=True)):
        with h5py.File(tmp_path / f"{i}.h5") as file:
            assert plain(file["entry/data/frames"]) == frames
            assert file[DETECTOR]["beam_center_x"][()] == 5 + i
            assert file[DETECTOR]["saturation_value"][()] == 999 * frames[0]
            np.testing.assert_array_equal(file[DETECTOR]["pixel_mask"], mask)


def test_merging_series_of_different_geometries_gives_a_warning(tmp_path):
    folded = record(tmp_path / "all.h5", three_series()[0], 3, "! framefold")
    _, warnings = copy(folded, between="! framefold")
    assert len(warnings) == 2
    assert "different geometries: beam-x is 5 in a series of" in warnings[0]


def test_two_runs_in_one_file_keep_their_own_angles(scan, tmp_path):
    other = write_scan(tmp_path / "other.h5", FRAMES[:4])
    launch(
        "concat name=c ! hdf5sink location={out} hdf5src location={scan} first-frame=9 ! c. "
        "hdf5src location={other} ! c.",
        out=tmp_path / "both.h5",
        scan=scan,
        other=other,
    )
    with h5py.File(tmp_path / "both.h5") as file:
        for name, angles in [("series_0", OMEGA[9:]), ("series_1", OMEGA[:4])]:
            assert chain(file["entry"][name]["sample"])[1][0] == plain(angles)
        assert file[DETECTOR]["distance"][()] == 0.21
        assert "pixel_mask" in file[DETECTOR]
        assert "omega" not in file["entry/data"]
