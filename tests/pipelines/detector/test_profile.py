"""radialprofile beside pyFAI, and the files that hold profiles."""

import re

import h5py
import numpy as np
import pytest

import devices
from support import BUILD, failure, launch, results, run, warned_results
from support.frames import FORMATS, source
from support.runs import FRAMES, write_file

SHAPE = (70, 93)
PYFAI_UNITS = {"q-nm": "q_nm^-1", "q-angstrom": "q_A^-1", "2theta": "2th_deg"}
GEOMETRY = "beam-x=11 beam-y=8.2 distance=0.01 pixel-size=1e-4 wavelength=1"
POSITION = "Distance: 0.01\nPoni1: 0.002\nPoni2: 0.007\nRot1: 0.3\nRot2: -0.2\nRot3: 1.1\n"
PROFILE = f"radialprofile {GEOMETRY} bins=12"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def pyfai():
    return pytest.importorskip("pyFAI")


def write_poni(path, config="", detector="Detector", position=POSITION):
    path.write_text(
        f"poni_version: 2\nDetector: {detector}\n"
        f'Detector_config: {{"pixel1": 1e-4, "pixel2": 1.5e-4{config}}}\n'
        f"{position}Wavelength: 9e-11\n"
    )
    return path


def values(profile, name="intensity"):
    return np.array(profile[name], float)


def assert_equals_pyfai(profile, integrator, frame, invalid, **options):
    theirs = integrator.integrate1d(
        frame,
        len(profile["intensity"]),
        unit=PYFAI_UNITS[profile["unit"]],
        mask=invalid,
        variance=frame,
        radial_range=(profile["min"] * (1 - 1e-12), profile["max"]),
        method=("no", "csr", "cython"),
        **options,
    )
    for name in "intensity", "sigma":
        expected = np.where(theirs.count > 0, getattr(theirs, name), np.nan)
        np.testing.assert_allclose(values(profile, name), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("kind", "settings", "options"),
    [
        ("U8", "", {}),
        ("U16", "unit=2theta polarization=0.95", {"polarization_factor": 0.95}),
        ("S32", "unit=q-angstrom solid-angle=false", {"correctSolidAngle": False}),
        ("U32", "min=0.2 max=70 polarization=-0.5", {"polarization_factor": -0.5}),
        ("F32", "polarization=0", {"polarization_factor": 0}),
    ],
)
def test_a_tilted_detector_gives_pyfais_profile(pyfai, tmp_path, kind, settings, options):
    poni = write_poni(tmp_path / "a.poni")
    frame = np.random.default_rng(1).poisson(30, SHAPE).astype(FORMATS[kind])
    (line,) = results(
        f"{source(tmp_path, frame, 30)} ! radialprofile poni={poni} bins=90 {settings}"
    )
    assert_equals_pyfai(line["profile"], pyfai.load(str(poni)), frame, frame == 30, **options)


def test_a_series_gives_pyfais_profile_with_its_own_geometry_and_mask(pyfai, dataset, backend):
    master = dataset(dtype="u16", frames=2, compression="none")
    with h5py.File(master) as file:
        detector = file["entry/instrument/detector"]
        frame, mask = file["entry/data/data_000001"][0], detector["pixel_mask"][()]
        pixel = detector["x_pixel_size"][()]
        centre = [detector[f"beam_center_{axis}"][()] * pixel for axis in "yx"]
        invalid = (mask & 0xFFFF != 0) | (frame > detector["saturation_value"][()])
    integrator = pytest.importorskip("pyFAI.azimuthalIntegrator").AzimuthalIntegrator(
        0.15, *centre, pixel1=pixel, pixel2=pixel, wavelength=1e-10
    )
    lines = results(
        "hdf5src location={master} ! bslz4encode ! radialprofile bins=50", master=master
    )
    assert_equals_pyfai(lines[0]["profile"], integrator, frame, invalid | (frame == 65535))


@pytest.mark.parametrize(("orientation", "axes"), [(1, (0, 1)), (2, 0), (4, 1)])
def test_an_orientation_flips_the_frame(tmp_path, orientation, axes):
    frame = np.random.default_rng(2).poisson(30, SHAPE).astype("u1")
    plain = write_poni(tmp_path / "plain.poni")
    turned = write_poni(tmp_path / "turned.poni", f', "orientation": {orientation}')
    expected = results(f"{source(tmp_path, np.flip(frame, axes))} ! radialprofile poni={plain}")
    assert results(f"{source(tmp_path, frame)} ! radialprofile poni={turned}") == expected


def test_a_projection_gives_the_profile_of_all_readings(tmp_path, backend):
    write_file("run.h5", FRAMES)
    settings = "radialprofile beam-x=0 beam-y=0 unit=pixels solid-angle=false bins=1"
    (line,) = results(f"hdf5src location=run.h5 ! framefold ! {settings}")
    readings = FRAMES[FRAMES != 65535]
    assert line["profile"]["intensity"] == [pytest.approx(readings.mean())]
    assert line["profile"]["sigma"] == [pytest.approx(readings.sum() ** 0.5 / readings.size)]


def test_a_mask_file_leaves_its_pixels_out(tmp_path):
    frame = np.full(SHAPE, 5, "u1")
    frame[20:30, 10:50] = 200
    np.save("mask.npy", frame > 5)
    (line,) = results(f"{source(tmp_path, frame)} ! {PROFILE} solid-angle=false mask=mask.npy")
    assert line["profile"]["intensity"] == [5] * 12


def test_compressed_frames_pass_unchanged(backend):
    line = "detectortestsrc num-buffers=2 ! video/x-bslz4,width=90,height=70 ! {} fdsink"
    assert launch(line.format(f"{PROFILE} !")) == launch(line.format(""))


def test_on_a_gpu_only_the_bins_come_down():
    standin = devices.standin(BUILD) or pytest.skip("this build has no stand-in driver")
    line = "detectortestsrc num-buffers=4 ! video/x-bslz4,width=300,height=200 ! bslz4decode {0} ! "
    line += f"{PROFILE} {{0}} ! resultjson ! fdsink"
    done = run(line.format("backend=cuda"), env=standin | {"RETICLE_STANDIN_REPORT": "1"})
    assert done.stdout == launch(line.format("backend=cpu"))
    downloaded, leaked = re.search(rb"d2h_bytes=(\d+).*leaked=(\d+)", done.stderr).groups()
    assert (int(downloaded) < 4 * (12 * 16 + 64), leaked) == (True, b"0")


def test_a_profile_in_pixels_says_that_it_lacks_the_solid_angle(tmp_path):
    frame = np.full(SHAPE, 7, "u1")
    (line,), (warning,) = warned_results(
        f"{source(tmp_path, frame)} ! radialprofile unit=pixels beam-x=3 beam-y=4 bins=2"
    )
    assert (line["profile"]["intensity"], line["profile"]["uncorrected"]) == ([7, 7], True)
    assert "solid angle" in warning


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("", "no geometry"),
        ("beam-x=1 beam-y=1", "no detector distance"),
        ("beam-x=1 beam-y=1 distance=1 pixel-size=1e-4", "no wavelength"),
        ("beam-x=1 beam-y=1 unit=pixels polarization=1", "polarization: the geometry has no"),
        (f"{GEOMETRY} min=3 max=3", "min=3 to max=3 is empty"),
        (f"{GEOMETRY} min=900", "is empty: the pixels lie from"),
        (f"{GEOMETRY} polarization=2", "polarization=2"),
        (f"{GEOMETRY} mask=small.npy", "small.npy"),
        ("poni=absent.poni", "poni=absent.poni"),
        ("poni=frame.raw", "not a PONI file"),
        ("poni=sized.poni", "sized.poni: the geometry is for a detector of 70x93"),
        ("poni=spline.poni", "distortion correction in splineFile"),
        ("poni=sized.poni beam-x=4", "beam-x"),
    ],
)
def test_a_mistake_is_an_error_that_names_it(tmp_path, settings, words):
    write_poni(tmp_path / "sized.poni", ', "max_shape": [93, 70]')
    write_poni(tmp_path / "spline.poni", ', "splineFile": "ccd.spline"')
    np.save("small.npy", np.zeros((3, 3), bool))
    frames = source(tmp_path, np.zeros(SHAPE, "u1"))
    assert words in failure(f"{frames} ! radialprofile {settings} ! fakesink")


def test_text_has_the_mean_profile_without_its_empty_bins():
    line = f"hdf5src location={write_file('run.h5', FRAMES)} ! {PROFILE} min=0 max=30"
    profiles = [each["profile"] for each in results(line)]
    for _ in range(2):
        launch(f"{line} ! profilesink location=mean.dat")
    intensity = np.mean([values(each) for each in profiles], axis=0)
    sigma = np.linalg.norm([values(each, "sigma") for each in profiles], axis=0) / len(FRAMES)
    expected = np.column_stack([np.arange(1.25, 30, 2.5), intensity, sigma])
    assert 0 < np.isnan(intensity).sum() < 12
    np.testing.assert_allclose(np.loadtxt("mean.dat"), expected[~np.isnan(intensity)], rtol=1e-7)


def test_numbered_text_files_have_the_frames_numbers(tmp_path):
    line = f"hdf5src location={write_file('run.h5', FRAMES)} frame-step=5 ! {PROFILE}"
    launch(f"{line} ! profilesink location=p%02d.xye")
    assert sorted(path.stem for path in tmp_path.glob("*.xye")) == ["p00", "p05", "p10"]
    np.testing.assert_allclose(np.loadtxt("p05.xye")[:, 1], values(results(line)[1]["profile"]))


def test_replacing_another_programs_text_is_refused(tmp_path):
    (tmp_path / "theirs.dat").write_text("1 2 3\n")
    line = f"hdf5src location={write_file('run.h5', FRAMES)} ! {PROFILE}"
    assert "theirs.dat: it exists" in failure(f"{line} ! profilesink location=theirs.dat")
    assert (tmp_path / "theirs.dat").read_text() == "1 2 3\n"


@pytest.mark.parametrize("fold", ["", "framefold frames=6 !"])
def test_hdf5sink_stores_each_profile_beside_the_pixels_and_a_copy_gets_its_own(fold):
    line = f"hdf5src location={write_file('run.h5', FRAMES)} ! {fold} {PROFILE}"
    launch(f"{line} ! hdf5sink location=out.h5")
    launch(f"hdf5src location=out.h5 ! {PROFILE} bins=3 unit=2theta ! hdf5sink location=copy.h5")
    profiles = [each["profile"] for each in results(line)]
    with h5py.File("out.h5") as file, h5py.File("copy.h5") as copy:
        group = file["entry/frame_analysis/profile"]
        for name in "intensity", "sigma":
            np.testing.assert_allclose(group[name], [values(each, name) for each in profiles])
        edges = np.linspace(profiles[0]["min"], profiles[0]["max"], 13)
        np.testing.assert_allclose(group["q"], (edges[1:] + edges[:-1]) / 2)
        assert copy["entry/frame_analysis/profile/intensity"].shape == (len(profiles), 3)
        assert copy["entry/frame_analysis/profile/two_theta"].attrs["units"] == b"degree"
