"""What HDF5 and NeXus say of a file: which frames it means, their axes, and which were written."""

import ctypes
import fcntl
from pathlib import Path

import h5py
import numpy as np
import pytest

from support import failure, launch, warned_results
from support.runs import FRAMES, assert_projection, running, write_file

READ = "hdf5src location={path} ! bslz4decode ! fdsink"
SIZE = FRAMES.shape[1:]
DETECTOR = "entry/instrument/detector"


def add_group(file, path, nexus_class, **attributes):
    group = file.require_group(path)
    group.attrs.update(NX_class=nexus_class, **attributes)
    return group


def add_virtual(file, name, shape, pieces, dtype="u2", **options):
    """A piece is (target slice, file, dataset, shape)."""
    layout = h5py.VirtualLayout(shape, dtype)
    for where, *source in pieces:
        layout[where] = h5py.VirtualSource(*source)
    file.create_virtual_dataset(name, layout, **options)


def fold(path, settings=""):
    """Fold a run into out.h5 beside it. Return that file's path and the warnings."""
    out = path.with_name("out.h5")
    line = (
        f"hdf5src location={{path}} {settings} ! framefold ! tee name=t "
        "t. ! queue ! hdf5sink location={out} t. ! queue"
    )
    return out, warned_results(line, path=path, out=out)[1]


def field_of(path, name):
    with h5py.File(path) as file:
        field = file["entry/instrument"].get(name)
        return None if field is None else field[()]


@pytest.fixture
def master(tmp_path):
    return tmp_path / "master.h5"


def test_the_default_entry_is_read_and_entries_with_no_default_are_named(master):
    with h5py.File(master, "w") as file:
        for k, name in enumerate(["entry", "second"]):
            add_group(file, name, "NXentry")
            add_group(file, f"{name}/data", "NXdata")["data"] = FRAMES[k::2]
    out, (warning,) = fold(master)
    assert_projection(out, FRAMES[::2])
    assert "only /entry/data is read; set dataset to read the frames in /second/data" in warning
    with h5py.File(master, "a") as file:
        file.move("entry", "first")
    assert "set dataset to one of /first/data, /second/data" in failure(READ, path=master)
    with h5py.File(master, "a") as file:
        file.move("first", "entry")
        file.attrs["default"] = "second"
    assert launch(READ, path=master) == FRAMES[1::2].tobytes()


def test_a_default_curve_leads_to_the_camera_and_to_its_own_geometry(master):
    # The layout of ESRF's BLISS.
    with h5py.File(master, "w") as file:
        file.attrs["default"] = "1.1"
        entry = add_group(file, "1.1", "NXentry", default="plot")
        instrument = add_group(entry, "instrument", "NXinstrument")
        for name, data, distance in ("camera", FRAMES, 200), ("detector", np.ones(12), 900):
            detector = add_group(instrument, name, "NXdetector")
            detector["data"], detector["distance"] = data, distance
            detector["distance"].attrs["units"] = "mm"
            entry[f"measurement/{name}"] = h5py.SoftLink(detector["data"].name)
        add_group(entry, "plot", "NXdata", signal="diode")["diode"] = instrument["detector/data"]
    out, warnings = fold(master)
    assert_projection(out, FRAMES)
    assert (field_of(out, "detector/distance"), warnings) == (0.2, [])


def test_a_stack_takes_precedence_over_a_default_image_with_a_warning(master):
    with h5py.File(write_file(master, FRAMES), "a") as file:
        add_group(file, "entry", "NXentry", default="preview")
        add_group(file, "entry/preview", "NXdata", signal="mean")["mean"] = FRAMES[0]
    out, (warning,) = fold(master)
    assert_projection(out, FRAMES)
    assert "set dataset to read the frames in /entry/preview" in warning


def test_the_signal_is_read_with_the_wavelength_of_a_monochromator(master):
    # The layout of APS/NXsas in nexusformat/exampledata.
    with h5py.File(master, "w") as file:
        entry = add_group(file, "entry", "NXentry", default="data")
        instrument = add_group(entry, "instrument", "NXinstrument")
        data = add_group(entry, "data", "NXdata", signal="frames")
        data["frames"], data["data"] = FRAMES, FRAMES[:2]
        add_group(instrument, "mono", "NXmonochromator")["wavelength"] = 0.59
        instrument["mono/wavelength"].attrs["units"] = "Angstroms"
    out, _ = fold(master)
    assert_projection(out, FRAMES)
    assert field_of(out, "beam/incident_wavelength") == 0.59


def test_a_raster_scan_is_read_whole_beside_its_sums(master):
    with h5py.File(master, "w") as file:
        entry = add_group(file, "entry", "NXentry")
        for name, shape in ("camera", SIZE), ("camera_sum", (1, 1)):
            data = add_group(entry, name, "NXdata", signal="data", axes=["y", "x", ".", "."])
            data["data"] = FRAMES[:, : shape[0], : shape[1]].reshape(3, 4, *shape)
    out, warnings = fold(master)
    assert_projection(out, FRAMES)
    assert warnings == []


def test_no_geometry_is_taken_from_one_of_two_equal_detectors(master):
    with h5py.File(write_file(master, FRAMES), "a") as file:
        for name in "left", "right":
            detector = add_group(file, f"entry/instrument/{name}", "NXdetector")
            detector["pixel_mask"] = np.ones(SIZE, "u4")
    out, (warning,) = fold(master)
    assert field_of(out, "detector/pixel_mask") is None
    assert "/entry/instrument/left or /entry/instrument/right" in warning


def test_an_unnamed_second_axis_is_a_scan_with_a_warning_unless_a_channel_is_set(master):
    write_file(master, FRAMES.reshape(4, 3, *SIZE))
    out, (warning,) = fold(master)
    assert_projection(out, FRAMES)
    assert "set channel" in warning
    assert fold(master, "channel=1") == (out, [])
    assert_projection(out, FRAMES[1::3])


def test_the_modules_of_nxmx_make_one_frame(master):
    mask = np.arange(21 * 30, dtype="u4").reshape(3, 7, 30)
    with h5py.File(write_file(master, FRAMES.reshape(12, 3, 7, 30)), "a") as file:
        add_group(file, f"{DETECTOR}/module0", "NXdetector_module")["data_origin"] = [0, 0, 0]
        file[f"{DETECTOR}/pixel_mask"] = mask
    out, warnings = fold(master)
    assert_projection(out, FRAMES)
    np.testing.assert_array_equal(field_of(out, "detector/pixel_mask"), mask.reshape(SIZE))
    assert warnings == []
    fold(master, "channel=2")
    assert_projection(out, FRAMES[:, 14:])
    np.testing.assert_array_equal(field_of(out, "detector/pixel_mask"), mask[2])


def test_a_virtual_mask_has_its_fill_value_and_an_unusable_mask_is_named(master):
    with h5py.File(write_file(master, FRAMES), "a") as file:
        file["module"] = np.zeros((9, 30), bool)
        piece = np.s_[:9], ".", "module", (9, 30)
        add_virtual(file, f"{DETECTOR}/pixel_mask", SIZE, [piece], "i2", fillvalue=-32767)
        file[f"{DETECTOR}/pixel_mask_2"] = h5py.ExternalLink("gone.h5", "mask")
    out, (warning,) = fold(master)
    assert field_of(out, "detector/pixel_mask")[:, 0].tolist() == [0] * 9 + [0x8001] * 12
    assert "pixel_mask_2 is ignored" in warning
    assert "gone.h5: No such file" in warning


def test_a_broken_chain_of_links_is_named(master):
    with h5py.File(master, "w") as file:
        file["entry/data"] = h5py.ExternalLink("middle.h5", "group")
    with h5py.File(master.with_name("middle.h5"), "w") as file:
        file["group/data"] = h5py.ExternalLink("gone.h5", "data")
    assert "gone.h5: No such file" in failure(READ, path=master)
    with h5py.File(master.with_name("gone.h5"), "w") as file:
        file["data"] = h5py.ExternalLink("master.h5", "entry/data/data")
    assert "circle" in failure(READ, path=master)


def test_a_broken_default_is_named_and_does_not_hide_the_usual_frames(master):
    with h5py.File(write_file(master, FRAMES), "a") as file:
        file["entry"].attrs["default"] = "plot"
        file["entry/plot"] = h5py.ExternalLink("gone.h5", "/")
        add_group(file, DETECTOR, "NXcollection")["saturation_value"] = 99
    out, (warning,) = fold(master)
    assert_projection(out, FRAMES)
    assert "gone.h5: No such file" in warning
    assert field_of(out, "detector/frame_saturation_value") == 99
    with h5py.File(master, "a") as file:
        del file["entry/data"], file["entry"].attrs["default"]
    assert "/entry/plot leads to " in failure(READ, path=master)


def test_the_prefixes_of_hdf5_are_searched(master, tmp_path):
    (tmp_path / "links").mkdir()
    (tmp_path / "links/sources").mkdir()
    write_file(tmp_path / "links/sources/raw.h5", FRAMES, "data")
    with h5py.File(tmp_path / "links/virtual.h5", "w") as file:
        add_virtual(file, "data", FRAMES.shape, [(..., "raw.h5", "data", FRAMES.shape)])
    with h5py.File(master, "w") as file:
        file["entry/data/data"] = h5py.ExternalLink("virtual.h5", "data")
    env = {"HDF5_EXT_PREFIX": f"/none:{tmp_path}/links", "HDF5_VDS_PREFIX": "${ORIGIN}/sources"}
    assert launch(READ, path=master, env=env) == FRAMES.tobytes()


def test_narrow_pixels_and_unfiltered_edge_chunks_are_read_as_hdf5_reads_them(master):
    frames = FRAMES[:3].astype("i2") - 9
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_chunk((2, *SIZE))
    properties.set_fletcher32()
    # h5py has no call for H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS.
    ctypes.CDLL(h5py.h5p.__file__).H5Pset_chunk_opts(ctypes.c_int64(properties.id), 2)
    twelve_bits = h5py.h5t.STD_I16BE.copy()
    twelve_bits.set_precision(12)
    with h5py.File(master, "w", libver="latest") as file:
        space = h5py.h5s.create_simple(frames.shape)
        h5py.Dataset(h5py.h5d.create(file.id, b"data", twelve_bits, space, properties))[:] = frames
    assert launch(READ, path=master) == frames.tobytes()


def test_a_short_raw_file_is_never_read_as_zeros(master):
    raw = master.with_name("pixels.raw")
    raw.write_bytes(FRAMES.tobytes())
    with h5py.File(master, "w") as file:
        file.create_dataset("data", FRAMES.shape, "u2", external=[(raw, 0, FRAMES.nbytes)])
    assert launch(READ, path=master) == FRAMES.tobytes()
    raw.write_bytes(FRAMES.tobytes()[:-1])
    assert "pixels.raw is cut off" in failure(READ, path=master)


def write_aborted(path, n_planned, frames, chunks=None):
    with h5py.File(path, "w") as file:
        size = frames.shape[1:]
        data = file.create_dataset("data", (n_planned, *size), "u2", chunks=chunks or (1, *size))
        data[: len(frames)] = frames


@pytest.mark.parametrize("chunks", [(1, 21, 30), (4, 8, 16)])
def test_the_unwritten_end_of_a_stack_is_missing(master, chunks):
    write_aborted(master, 100, FRAMES[:7], chunks)
    out, (warning,) = fold(master)
    assert_projection(out, FRAMES[:7], missing=93)
    assert "the last 93 of the 100 images" in warning


def test_an_abort_leaves_one_data_file_short_one_empty_and_one_absent(master):
    with h5py.File(master, "w") as file:
        file[f"{DETECTOR}/detectorSpecific/nimages"] = 20
        for k in range(4):
            file[f"entry/data/data_{k + 1:06d}"] = h5py.ExternalLink(f"{k}.h5", "data")
    for k in range(3):
        write_aborted(master.with_name(f"{k}.h5"), 5, FRAMES[:7][5 * k : 5 * k + 5])
    out, (_,) = fold(master)
    assert_projection(out, FRAMES[:7], missing=13)

    write_aborted(master.with_name("2.h5"), 5, FRAMES[10:])
    assert "1.h5: frame 7: it was never written" in failure(READ, path=master)
    fold(master, "skip-damaged=true")
    assert_projection(out, FRAMES[np.r_[:7, 10:12]], missing=11)


def test_a_frame_that_only_some_modules_wrote_is_missing(master):
    write_aborted(master.with_name("top.h5"), 12, FRAMES[:8, :9])
    write_aborted(master.with_name("bottom.h5"), 12, FRAMES[:6, 9:])
    pieces = [
        (np.s_[:, :9], "top.h5", "data", (12, 9, 30)),
        (np.s_[:, 9:], "bottom.h5", "data", (12, 12, 30)),
    ]
    with h5py.File(master, "w") as file:
        add_virtual(file, "entry/data/data", FRAMES.shape, pieces)
    out, (warning,) = fold(master)
    assert_projection(out, FRAMES[:6], missing=6)
    assert "bottom.h5" in warning


def test_a_series_of_numbered_sources_is_read(master):
    for k in range(3):
        write_file(master.with_name(f"part{k}.h5"), FRAMES[4 * k : 4 * k + 4], "data")
    space = h5py.h5s.create_simple((0, *SIZE), (h5py.h5s.UNLIMITED, *SIZE))
    space.select_hyperslab((0, 0, 0), (h5py.h5s.UNLIMITED, 1, 1), (4, 1, 1), (4, *SIZE))
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_virtual(space, b"part%b.h5", b"data", h5py.h5s.create_simple((4, *SIZE)))
    with h5py.File(master, "w") as file:
        h5py.h5d.create(file.id, b"data", h5py.h5t.STD_U16LE, space, properties)
    assert launch(READ, path=master) == FRAMES.tobytes()


def test_a_writer_can_append_while_the_reader_has_the_file_open(master):
    # Each frame is larger than a pipe's buffer, so the reader stalls with the file open.
    frames = np.tile(FRAMES[:4], (1, 10, 10))
    with h5py.File(master, "w") as file:
        file[f"{DETECTOR}/detectorSpecific/nimages"] = 4
        file.create_dataset("entry/data/data", data=frames[:2], maxshape=frames.shape)
    with running("hdf5src location={path} follow=true ! fdsink", path=master) as job:
        first_byte = job.stdout.buffer.read(1)
        with h5py.File(master, "a") as file:
            file["entry/data/data"].resize(4, 0)
            file["entry/data/data"][2:] = frames[2:]
        assert first_byte + job.stdout.buffer.read() == frames.tobytes()
        assert job.wait() == 0


def test_a_file_that_a_writer_has_locked_is_refused(master):
    with write_file(master, FRAMES).open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        if f":{master.stat().st_ino} " not in Path("/proc/locks").read_text():
            pytest.skip("this kernel does not list file locks")
        assert "master.h5: the file is in use" in failure(READ, path=master)
        assert launch(READ, path=master, env={"HDF5_USE_FILE_LOCKING": "FALSE"}) == FRAMES.tobytes()
