"""framesrc on single files: the pixels and the header of each format, and files that are wrong."""

import bz2
import gzip
import hashlib
import json
import zlib

import fabio
import h5py
import numpy as np
import pytest

from kit import frame_files as files
from kit.frame_files import ADSC_KEYWORDS, DTREK_KEYWORDS, PILATUS_HEADER
from support import failure, launch, warned_results

SHAPE = (37, 61)


def noise(dtype):
    """Return a frame with values of every magnitude that the type holds."""
    random, dtype = np.random.default_rng(3), np.dtype(dtype)
    if dtype.kind == "f":
        return random.normal(0, 100, SHAPE).astype(dtype)
    bits = random.integers(1, 8 * min(dtype.itemsize, 4) - 1, SHAPE)
    signs = random.choice([1, -1] if dtype.kind == "i" else [1], SHAPE)
    return (signs * random.integers(0, 1 << bits)).astype(dtype)


S32, U16 = noise("i4"), noise("u2")


def pixels_of(path):
    return launch("framesrc location={path} ! fdsink", path=path)


def write(folder, content, name="frame"):
    (folder / name).write_bytes(content)
    return folder / name


AS_FABIO_READS = {
    "s32.cbf": lambda: files.cbf(S32),
    "u16.cbf": lambda: files.cbf(U16, files.imgcif_items(U16)),
    "s32.cbf.gz": lambda: gzip.compress(files.cbf(S32)),
    "s32.tif": lambda: files.tiff(S32, rowsperstrip=5, description=PILATUS_HEADER),
    "f32.tif.bz2": lambda: bz2.compress(files.tiff(noise("f4"))),
    "big-endian.tif": lambda: files.tiff(U16, byteorder=">"),
    "bottom-up.tif": lambda: files.tiff(U16, extratags=[(274, "H", 1, 4)]),
    "u16.mccd": lambda: files.marccd(U16, (30, 20)),
    "s16.edf": lambda: files.edf(noise(">i2")),
    "f64.edf": lambda: files.edf(noise(">f8")),
    "zlib.edf": lambda: files.edf(S32, zlib.compress(S32.tobytes()), Compression="ZCompression"),
    "u16.img": lambda: files.smv(noise(">u2")),
    "dtrek.img": lambda: files.smv(noise(">i4"), Data_type="long int"),
    "columns.npy": lambda: files.npy(np.asfortranarray(S32)),
}


@pytest.mark.parametrize("name", AS_FABIO_READS)
def test_pixels_have_the_order_and_the_type_of_fabio(name, tmp_path):
    path = write(tmp_path, AS_FABIO_READS[name](), name)
    expected = fabio.open(str(path)).data
    assert expected.shape == SHAPE
    assert pixels_of(path) == expected.astype(expected.dtype.newbyteorder("<")).tobytes()


def in_two_streams(compress, content):
    return compress(content[:999]) + compress(content[999:])


def edf_with_general_header_and_variances():
    general = b"{\nEDF_DataFormatVersion = 2.42 ;\nByteOrder = LowByteFirst ;\n}\n"
    frame = files.edf(S32, EDF_DataBlockID="1.Image.Psd").replace(b"ByteOrder", b"Something")
    variances = files.edf(S32, EDF_DataBlockID="1.Image.Error", EDF_BinarySize=S32.nbytes)
    return general + frame + variances


EXTREMES = np.resize(np.array([0, -(2**31), 2**31 - 1, -(2**31), 0, 5], "i4"), SHAPE)
FLAT = np.full((700, 700), 7, "i4")
RARER = {
    "differences of 64 bits": (EXTREMES, lambda: files.cbf(EXTREMES)),
    "CBF of 64 bits": (EXTREMES, lambda: files.cbf(EXTREMES.astype("i8"))),
    "CBF with no packing": (noise("f4"), lambda: files.cbf(noise("f4"), "", "x-CBF_NONE")),
    "tiles": (S32, lambda: files.tiff(S32, tile=(16, 32), compression="zlib", bigtiff=True)),
    "TIFF of bits": ((U16 > 9).astype("u1"), lambda: files.tiff(U16 > 9, photometric=1)),
    "TIFF of 64 bits": (S32, lambda: files.tiff(S32.astype("i8"))),
    "npy of 64 bits": (S32, lambda: files.npy(S32.astype(">i8")[None])),
    "npy of booleans": ((U16 > 9).astype("u1"), lambda: files.npy(U16 > 9)),
    "EDF of several blocks": (S32, edf_with_general_header_and_variances),
    "gzip streams": (FLAT, lambda: in_two_streams(gzip.compress, files.edf(FLAT))),
    "bzip2 streams": (FLAT, lambda: in_two_streams(bz2.compress, files.edf(FLAT))),
}


@pytest.mark.parametrize("name", RARER)
def test_rarer_files_give_the_pixels_that_were_written(name, tmp_path):
    frame, make = RARER[name]
    assert pixels_of(write(tmp_path, make())) == frame.tobytes()


def test_real_files_give_the_pixels_of_fabio(outside_data):
    folder = outside_data / "frames"
    for name, expected in json.loads((folder / "expected.json").read_text())["files"].items():
        digest = hashlib.sha256(pixels_of(folder / name)).hexdigest()
        assert digest == expected["sha256_of_little_endian_pixels"], name


# Headers

FIELDS = [
    "beam_center_x",
    "beam_center_y",
    "distance",
    "x_pixel_size",
    "y_pixel_size",
    "count_time",
]


def geometry_of(path):
    """Return the values of FIELDS and the wavelength, as a copy of the frame states them."""
    copy = path.with_name("copy.h5")
    launch("framesrc location={path} ! hdf5sink location={copy}", path=path, copy=copy)
    with h5py.File(copy) as file:
        names = [*(f"detector/{field}" for field in FIELDS), "beam/incident_wavelength"]
        found = [file.get(f"entry/instrument/{name}") for name in names]
        return [None if dataset is None else dataset[()].item() for dataset in found]


def minicbf(old, new):
    assert old in PILATUS_HEADER
    return files.cbf(S32, files.minicbf_items(PILATUS_HEADER.replace(old, new)))


PILATUS = [31.5, 12.25, 0.25, 172e-6, 172e-6, 0.097, 0.9795]
SAXS_KEYWORDS = {
    "Center_1": 130.5,
    "Offset_1": 100,
    "center_2": 12,
    "PSize_1": 75e-6,
    "PSize_2": "0.15_mm",
    "SampleDistance": 2.5,
    "WaveLength": 1e-10,
    "ExposureTime": "3 s (Seconds)",
}
# An arm that swings by 1 degree moves the centre by the tangent of that, times the distance.
SWING = np.tan(np.radians(1))
GEOMETRIES = {
    "miniCBF": (lambda: files.cbf(S32), PILATUS),
    "other units": (lambda: minicbf("distance 0.25000 m", "distance: 250 mm"), PILATUS),
    "values not set": (lambda: minicbf("0.97950 A", "(nil)"), [*PILATUS[:6], None]),
    "PILATUS TIFF": (lambda: files.tiff(S32, description=PILATUS_HEADER), PILATUS),
    "imgCIF": (
        lambda: files.cbf(S32, files.imgcif_items(S32, two_theta=1)),
        [30, 10 + 160 * SWING / 0.2, 0.16, 1e-4, 2e-4, 2.5, 0.6889],
    ),
    "imgCIF over a miniCBF's header": (
        lambda: files.cbf(S32, files.imgcif_items(S32) + files.minicbf_items()),
        [30, 10, 0.16, 1e-4, 2e-4, 2.5, 0.6889],
    ),
    "header in comments": (lambda: files.cbf(S32, PILATUS_HEADER), PILATUS),
    "EDF": (lambda: files.edf(U16, **SAXS_KEYWORDS), [30.5, 12, 2.5, 75e-6, 15e-5, 3, 1]),
    "ADSC": (lambda: files.smv(U16, **ADSC_KEYWORDS), [40, 15, 0.18, 1e-4, 1e-4, 2, 1.1]),
    "d*TREK": (
        lambda: files.smv(U16, **DTREK_KEYWORDS),
        [30 + (0.18 + 50 * SWING) / 0.09, 20, 0.05, 9e-5, 9e-5, 30, 1.54178],
    ),
    "MarCCD": (
        lambda: files.marccd(noise(">u2"), (30.5, 20)),
        [30.5, 20, 0.15, 8e-5, 8e-5, 1.5, 0.9795],
    ),
    "no header": (lambda: files.tiff(U16), [None] * 7),
}


@pytest.mark.parametrize("name", GEOMETRIES)
def test_the_geometry_comes_from_the_header(name, tmp_path):
    make, expected = GEOMETRIES[name]
    assert geometry_of(write(tmp_path, make())) == pytest.approx(expected)


DOUBTFUL = {
    "not a number in a known unit": (lambda: minicbf("0.25000 m", "0,25 m"), 2, None),
    "2-theta angle is not 0": (lambda: minicbf("2theta 0.0", "2theta 20.0"), 0, None),
    "WaveLength is not in metres": (lambda: files.edf(U16, wavelength=1.54), 6, None),
    "said to decrease": (lambda: files.cbf(S32, files.imgcif_items(S32, 0, "decreasing")), 1, 10),
    "taken to be in mm": (lambda: files.marccd(U16, (2.4, 1.6)), 0, 30),
}


@pytest.mark.parametrize("warning", DOUBTFUL)
def test_a_doubtful_value_in_a_header_gives_a_warning(warning, tmp_path):
    make, field, expected = DOUBTFUL[warning]
    path = write(tmp_path, make())
    _, (text,) = warned_results("framesrc location={path}", path=path)
    assert str(path) in text and warning in text
    assert geometry_of(path)[field] == pytest.approx(expected)


SIGNED = np.array([[-11, -10, -2, -1, 0, 59999, 60000, 1048500, 1048501]], "i4")
UNSIGNED = np.array([[0, 40, 65534, 65535]], "u2")
# Each file, and what its pixels are: marks, readings or overloads.
MEANINGS = {
    "PILATUS": (lambda: files.cbf(SIGNED), "mmmmrrrro"),
    "EIGER TIFF": (lambda: files.tiff(SIGNED, extratags=[(272, "s", 0, "EIGER2")]), "mmmmrrrrr"),
    "CCD in imgCIF": (lambda: files.cbf(SIGNED, files.imgcif_items(SIGNED)), "mmrrrrooo"),
    "CCD in EDF": (lambda: files.edf(SIGNED), "rrrrrrrrr"),
    "Dummy": (lambda: files.edf(SIGNED, Dummy=-10, DDummy=0.1), "rmrrrrrrr"),
    "ADSC": (lambda: files.smv(UNSIGNED, IMAGE_PEDESTAL=40), "mrro"),
    "MarCCD": (lambda: files.marccd(UNSIGNED, (2, 1)), "rrro"),
}


@pytest.mark.parametrize("name", MEANINGS)
def test_the_header_says_which_pixels_are_marks_and_overloads(name, tmp_path):
    make, meanings = MEANINGS[name]
    line = "framesrc location={path} ! framefold ! tee name=t ! queue ! hdf5sink location={out} t."
    path, out = write(tmp_path, make()), tmp_path / "out.h5"
    (result,), _ = warned_results(line + " ! queue", path=path, out=out)
    with h5py.File(out) as file:
        counts = file["entry/data/count"][0, 0]
    assert all(n == (kind == "r") for n, kind in zip(counts, meanings, strict=True) if kind != "o")
    assert result["projection"].get("overloads", 0) == meanings.count("o")


# Bad input

WHOLE = {
    "CBF": lambda: files.cbf(S32),
    "TIFF": lambda: files.tiff(S32),
    "EDF": lambda: files.edf(S32),
    "SMV": lambda: files.smv(U16),
    "npy": lambda: files.npy(S32),
    "gzip": lambda: gzip.compress(files.edf(S32)),
    "bzip2": lambda: bz2.compress(files.edf(S32)),
}


@pytest.mark.parametrize("name", WHOLE)
def test_a_cut_off_file_is_an_error(name, tmp_path):
    content = WHOLE[name]()
    for size in 50, len(content) - 100:
        path = write(tmp_path, content[:size])
        assert f"{path}: " in (text := failure("framesrc location={path} ! fakesink", path=path))
        assert "cut off" in text


def cbf_with_height(height):
    content = files.cbf(S32).replace(b"Dimension: 37", b"Dimension: %d" % height)
    return content.replace(b"Elements: %d" % S32.size, b"Elements: %d" % (61 * height))


def flipped(content, offset):
    return content[:offset] + bytes([content[offset] ^ 1]) + content[offset:][1:]


def with_tag(content, tag, value):
    """Return a little-endian TIFF with another value below 256 in one of its tags."""
    at = content.index(tag.to_bytes(2, "little") + b"\x04\0\x01\0\0\0") + 8
    return content[:at] + bytes([value]) + content[at + 1 :]


WRONG = [
    (lambda: b"", "it is empty"),
    (lambda: b"some notes\n", "not CBF, TIFF, EDF, SMV"),
    (lambda: b"\x89HDF\r\n", "hdf5src reads"),
    (lambda: cbf_with_height(38), "data ends after 2257 of the header's 61x38 pixels"),
    (lambda: cbf_with_height(36), "bytes after the header's 61x36 pixels"),
    (lambda: cbf_with_height(9_000_000), "cannot hold 61x9000000 pixels"),
    (lambda: files.cbf(S32).replace(b"Dimension: 37", b"Dimension: 36"), "but 2257 elements"),
    (lambda: files.cbf(S32, packing="x-CBF_PACKED_V2"), "packing, x-CBF_PACKED_V2, cannot be"),
    (lambda: files.cbf(S32).replace(b": BINARY", b": BASE64"), "encoding, BASE64, cannot be"),
    (lambda: flipped(files.cbf(S32), -999), "does not match the MD5"),
    (lambda: files.cbf(np.array([[1, 1 << 31]])), "pixel at (1, 0) does not fit"),
    (lambda: files.cbf(S32) * 2, "several frames"),
    (lambda: files.edf(S32, Dim_2=36), "header disagrees with its data"),
    (lambda: files.edf(S32, Dim_1="6l"), 'Dim_1 is "6l"'),
    (lambda: files.edf(S32, DataType="Complex"), 'type "Complex"'),
    (lambda: files.edf(S32, Compression="Wavelet"), "packing, Wavelet, cannot be"),
    (lambda: files.edf(S32) * 2, "more than one frame"),
    (lambda: files.smv(U16, SIZE1=60), "header disagrees with its data"),
    (lambda: files.smv(U16, COMPRESSION="PCK"), "packing, PCK, cannot be"),
    (lambda: with_tag(files.tiff(S32), 256, 60), "header disagrees with its data"),
    (lambda: files.tiff(np.stack([U16, U16])), "more than one frame"),
    (lambda: files.tiff(np.zeros((9, 9, 3), "u1")), "3 values for each pixel"),
    (lambda: files.npy(np.full((2, 2), 1 << 40)), "does not fit in 32 bits"),
    (lambda: flipped(gzip.compress(files.edf(S32)), -999), "gzip data is cut off or damaged"),
]


@pytest.mark.parametrize(("make", "cause"), WRONG, ids=[cause for _, cause in WRONG])
def test_a_bad_file_gives_its_name_and_the_cause(make, cause, tmp_path):
    path = write(tmp_path, make())
    text = failure("framesrc location={path} ! fakesink", path=path)
    assert f"{path}: " in text and cause in text


def test_the_md5_check_can_be_turned_off(tmp_path):
    path = write(tmp_path, files.cbf(S32).replace(b"Content-MD5: ", b"Content-MD5: x"))
    assert "MD5" in failure("framesrc location={path} ! fakesink", path=path)
    assert launch("framesrc location={path} ignore-md5=true ! fdsink", path=path) == S32.tobytes()
