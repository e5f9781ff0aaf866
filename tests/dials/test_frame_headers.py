"""framesrc reads the same geometry from each kind of header as DIALS does."""

import json
import os
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

from kit import frame_files as files
from support import launch

SQUARE, WIDE = np.ones((64, 64), "u2"), np.ones((40, 64), "i4")
OFFSET_AXES = (
    files.imgcif_items(WIDE, two_theta=20)
    .replace("ELEMENT_Y 0.0 0.2", "ELEMENT_Y 0.1 0.2")
    .replace("0 0 -1 0 0 0", "0 0 -1 1 2 3")
    .replace("1 0 0 . . .", "1 0 0 0 4 5")
)
SATURN = {"CCD_DETECTOR_DIMENSIONS": "64 64", "SCAN_WAVELENGTH": 1.5, "SOURCE_POLARZ": "0.5 1 0 0"}
DENZO = {"DETECTOR_SN": 445, "DENZO_XBEAM": 2, "DENZO_YBEAM": 3}
# The format of dxtbx, and a file for it.
HEADERS = [
    ("FormatCBFMini", files.cbf(WIDE)),
    ("imgCIF", files.cbf(WIDE, OFFSET_AXES)),
    ("imgCIF", files.cbf(WIDE, files.imgcif_items(WIDE, direction="decreasing"))),
    ("FormatSMVADSC", files.smv(SQUARE, **files.ADSC_KEYWORDS)),
    ("FormatSMVADSCSN445", files.smv(SQUARE, **files.ADSC_KEYWORDS, **DENZO)),
    ("FormatSMVJHSim", files.smv(SQUARE, **files.ADSC_KEYWORDS, BEAMLINE="fake")),
    ("FormatSMVRigakuSaturn", files.smv(SQUARE, **files.DTREK_KEYWORDS, **SATURN)),
    ("FormatTIFFRayonix", files.marccd(SQUARE, (30.5, 20))),
    ("FormatTIFFRayonixESRF", files.marccd(SQUARE, (2.4, 1.6))),
]
FIELDS = ["beam_center_x", "beam_center_y", "distance", "x_pixel_size", "y_pixel_size"]


def geometry_of(path):
    copy = path.with_suffix(".h5")
    launch("framesrc location={path} ! hdf5sink location={copy}", path=path, copy=copy)
    with h5py.File(copy) as file:
        names = [*(f"detector/{field}" for field in FIELDS), "beam/incident_wavelength"]
        return [file[f"entry/instrument/{name}"][()].item() for name in names]


def test_each_header_gives_the_geometry_of_dxtbx(dials_python, tmp_path):
    paths, arguments = [tmp_path / f"frame_{i}.img" for i in range(len(HEADERS))], []
    for path, (format_name, content) in zip(paths, HEADERS, strict=True):
        path.write_bytes(content)
        arguments.append(f"{format_name}={path}")
    output = subprocess.check_output(
        [dials_python, Path(__file__).with_name("frame_geometry.py"), *arguments],
        env={key: value for key, value in os.environ.items() if key != "PYTHONPATH"},
    )
    for path, argument, expected in zip(paths, arguments, json.loads(output), strict=True):
        assert geometry_of(path) == pytest.approx(expected), argument
