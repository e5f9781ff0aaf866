"""The units of the geometry and the times in a NeXus file."""

import subprocess

import h5py
import numpy as np
import pytest

from support import environment, launch, warned_results
from support.runs import FRAMES, write_file

PATHS = {
    "distance": "detector/distance",
    "pixel": "detector/x_pixel_size",
    "beam": "detector/beam_center_x",
    "wavelength": "beam/incident_wavelength",
    "time": "detector/count_time",
    "saturation": "detector/saturation_value",
}
# A projection has only the series' metadata, where a copy also keeps the values that are not in it.
COPY = (
    "hdf5src location={path} num-buffers=1 ! framefold ! tee name=t t. ! queue ! "
    "hdf5sink location={out} t. ! queue"
)


def copied(tmp_path, env=None, **fields):
    """Fold a run whose fields are (value, units). Return the output's values and the warnings."""
    with h5py.File(write_file(tmp_path / "run.h5", FRAMES[:1]), "a") as file:
        # A beam centre is passed on only with both of its coordinates.
        file["entry/instrument/detector/beam_center_y"] = 5.0
        for name, (value, units) in fields.items():
            dataset = file.create_dataset(f"entry/instrument/{PATHS[name]}", data=value)
            if units is not None:
                dataset.attrs["units"] = np.bytes_(units) if isinstance(units, bytes) else units
    _, warnings = warned_results(COPY, env=env, path=tmp_path / "run.h5", out=tmp_path / "out.h5")
    with h5py.File(tmp_path / "out.h5") as file:
        instrument = file["entry/instrument"]
        values = {name: instrument[PATHS[name]][()] for name in fields if PATHS[name] in instrument}
    return values, warnings


@pytest.mark.parametrize(
    ("length", "metres", "time", "seconds"),
    [
        ("m", 1, "s", 1),
        ("cm", 1e-2, "ms", 1e-3),
        ("mm", 1e-3, "us", 1e-6),
        ("MM", 1e-3, "MS", 1e-3),
        ("Mm", 1e-3, "S", 1),
        ("microns", 1e-6, "ns", 1e-9),
        ("nm", 1e-9, "sec", 1),
        ("A", 1e-10, "Seconds", 1),
        ("metres", 1, "min", 60),
        (" millimeter", 1e-3, "milliseconds", 1e-3),
        ("\N{MICRO SIGN}m", 1e-6, "\N{GREEK SMALL LETTER MU}s", 1e-6),
        (b"\xb5m", 1e-6, b"\xb5s", 1e-6),
        ("[m]", 1, "(ms)", 1e-3),
        ("1e-3 m", 1e-3, "0.5 s", 0.5),
    ],
)
def test_lengths_and_times_are_converted_exactly(tmp_path, length, metres, time, seconds):
    assert copied(tmp_path, distance=(0.7, length), wavelength=(0.7, length), time=(0.7, time)) == (
        {"distance": 0.7 * metres, "wavelength": 0.7 * (metres / 1e-10), "time": 0.7 * seconds},
        [],
    )


@pytest.mark.parametrize(
    ("angstrom", "pixel", "count"),
    [
        ("angstrom", "pixel", "counts"),
        ("Angstroem", "pixels", "ADU"),
        ("\N{ANGSTROM SIGN}", "px", "photons"),
        ("Ångström", "Pixel", ""),
        ("A", "", None),
    ],
)
def test_the_usual_units_need_no_database(tmp_path, angstrom, pixel, count):
    values, warnings = copied(
        tmp_path,
        env={"UDUNITS2_XML_PATH": str(tmp_path / "absent.xml")},
        wavelength=(0.97, angstrom),
        beam=(7.5, pixel),
        saturation=(999, count),
        distance=(0.2, "m"),
    )
    assert values == {"wavelength": 0.97, "beam": 7.5, "saturation": 999, "distance": 0.2}
    assert warnings == []


def test_a_missing_database_is_named(tmp_path):
    env = {"UDUNITS2_XML_PATH": str(tmp_path / "absent.xml")}
    values, (warning,) = copied(tmp_path, env=env, distance=(200, "mm"))
    assert values == {}
    assert "absent.xml, cannot be read" in warning


@pytest.mark.parametrize(
    ("name", "units", "cause"),
    [
        ("distance", "Schritte", "unknown"),
        ("distance", "s", "cannot be converted to m"),
        ("distance", "0 m", "unknown"),
        ("wavelength", "keV", "cannot be converted to angstrom"),
        ("time", "Hz", "cannot be converted to s"),
        ("time", "(s since 2000-1-1) @ 3", "unknown"),
        ("beam", "mm", "the pixel size is not known"),
    ],
)
def test_a_value_in_an_unusable_unit_is_left_out_with_a_warning(tmp_path, name, units, cause):
    values, (warning,) = copied(tmp_path, **{name: (12.4, units)})
    assert values == {}
    assert f'run.h5: /entry/instrument/{PATHS[name]} is ignored: units "{units}"' in warning
    assert cause in warning


@pytest.mark.parametrize("units", [None, "", "NX_LENGTH"])
def test_a_length_with_no_unit_is_left_out_with_a_warning(tmp_path, units):
    given = {"pixel": 75e-6, "distance": 8.0, "wavelength": 0.97, "beam": 7.5, "time": 0.1}
    values, warnings = copied(tmp_path, **{name: (value, units) for name, value in given.items()})
    assert values == {"beam": 7.5, "time": 0.1}
    assert len(warnings) == 3
    assert all("no units attribute" in warning for warning in warnings)


def test_units_are_read_alike_in_a_locale_with_a_decimal_comma(tmp_path):
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE"], check=True)
    env = {"LOCPATH": str(tmp_path), "LC_NUMERIC": "de_DE", "LC_ALL": ""}
    assert subprocess.check_output(["locale", "decimal_point"], env=environment(**env)) == b",\n"
    # The database defines the inch with a decimal point.
    values, _ = copied(tmp_path, env=env, distance=(2, "inch"), time=(2, "0.5 s"))
    assert values == pytest.approx({"distance": 0.0508, "time": 1})


def test_a_copy_has_a_frame_time_only_if_its_source_has_one(tmp_path):
    run, name = write_file(tmp_path / "run.h5", FRAMES[:3]), "entry/instrument/detector/frame_time"
    line = "hdf5src location={run} frame-step=2 ! hdf5sink location={out}"
    launch(line, run=run, out=tmp_path / "unknown.h5")
    with h5py.File(run, "a") as file:
        file.create_dataset(name, data=0.1).attrs["units"] = "s"
    launch(line, run=run, out=tmp_path / "known.h5")
    with h5py.File(tmp_path / "unknown.h5") as unknown, h5py.File(tmp_path / "known.h5") as known:
        assert name not in unknown
        assert known[name][()] == 0.2
