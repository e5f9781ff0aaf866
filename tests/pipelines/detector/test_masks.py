"""The mask of a projection: what is in it, its files, and what other programs make of them."""

import re

import cv2
import fabio
import h5py
import numpy as np
import pytest
import tifffile

from support import ROOT, failure, launch
from support.tool import reticle

SIZE, CENTRE = 160, (70.5, 84.5)
Y, X = np.indices((SIZE, SIZE))
RADIUS = np.hypot(X + 0.5 - CENTRE[0], Y + 0.5 - CENTRE[1])
STOP = (RADIUS < 14) | ((abs(Y - 84) < 5) & (X > 70))
GAP = (Y >= 30) & (Y < 34)
FLAT = np.full((SIZE, SIZE), 40.0)


def expose(rates, n_frames=20):
    frames = np.random.default_rng(1).poisson(rates, (n_frames, SIZE, SIZE)).astype("i4")
    frames[:, GAP] = -1
    return frames


def write_run(folder, frames, pixel_mask=None):
    with h5py.File(folder / "run.h5", "w") as file:
        file["entry/data/data"] = frames
        detector = file.create_group("entry/instrument/detector")
        detector["beam_center_x"], detector["beam_center_y"] = CENTRE
        if pixel_mask is not None:
            detector["pixel_mask"] = pixel_mask
    return folder / "run.h5"


def fold(path, *options):
    """Return the result, the mask and the shadow."""
    out = path.with_name(f"{path.stem}-folded.h5")
    (line,), _ = reticle("fold", path, "--output", out, *options)
    with h5py.File(out) as file:
        data = file["entry/data"]
        assert (data["mask"].dtype, data["mask"].shape) == (np.uint8, (1, SIZE, SIZE))
        assert data["mask"][0].max() <= 1
        return line, data["mask"][0] == 1, "shadow" in data and data["shadow"][0] == 1


def pixels(mask):
    return {(int(y), int(x)) for y, x in np.argwhere(mask)}


@pytest.fixture
def stopped(tmp_path):
    return write_run(tmp_path, expose(FLAT * ~STOP, 3))


def test_the_mask_joins_the_shadow_the_gaps_and_the_bad_pixels(tmp_path):
    pixel_mask = np.zeros((SIZE, SIZE), "u4")
    pixel_mask[5, 5], pixel_mask[6, 9], pixel_mask[7, 13] = 2, 1 << 8, 1 << 31
    frames = expose(FLAT * ~STOP)
    frames[:, 120, 20], frames[3, 125, 25], frames[:, :, 140:143] = -2, -2, 0
    frames[:, 130, 30] += 500
    line, mask, shadow = fold(write_run(tmp_path, frames, pixel_mask))
    others = shadow | GAP | ((X >= 140) & (X < 143))
    assert (shadow & STOP).sum() > 0.9 * STOP.sum()
    assert mask[others].all()
    assert pixels(mask & ~others) == {(5, 5), (6, 9), (120, 20), (130, 30)}
    counts = line["mask"]
    assert counts["pixels"] == mask.sum() == counts["bad"] + counts["shadow"] + 1


def test_the_margin_grows_the_shadow_alone(stopped):
    _, mask, shadow = fold(stopped, "--margin", 4)
    distance = cv2.distanceTransform((~shadow).astype("u1"), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    np.testing.assert_array_equal(mask, (distance <= 4) | GAP)


def test_a_given_mask_is_part_of_the_mask(stopped, tmp_path):
    given = (X < 9) & (Y > 140)
    np.save(tmp_path / "given.npy", given * 7.5)
    _, mask, shadow = fold(stopped, "--mask", tmp_path / "given.npy")
    np.testing.assert_array_equal(mask, shadow | GAP | given)
    np.save(tmp_path / "given.npy", given[:50])
    _, complaint = reticle("fold", stopped, "--mask", tmp_path / "given.npy", status=1)
    assert "given.npy: the mask is 160x50, but the frames are 160x160" in complaint


@pytest.mark.parametrize("options", [[], ["--compress"]])
def test_a_projection_file_serves_as_a_mask(stopped, tmp_path, options):
    _, mask, _ = fold(stopped, "--margin", 5, *options)
    (line, *_), _ = reticle("scan", stopped, "--mask", tmp_path / "run-folded.h5")
    assert line["spots"]["total"] == expose(FLAT * ~STOP, 3)[0][~mask].sum()


def test_an_hdf5_file_with_no_mask_is_refused_as_a_mask(stopped):
    _, complaint = reticle("scan", stopped, "--mask", stopped, status=1)
    assert re.search("mask: .*run.h5.*/entry/data/mask", complaint)


def test_a_stored_shadow_does_not_stay_in_the_mask_of_a_merge(tmp_path):
    pixel_mask = ((X == 3) & (Y == 3)).astype("u4") << 8
    fold(write_run(tmp_path, expose(FLAT * ~STOP, 3), pixel_mask))
    _, mask, _ = fold(tmp_path / "run-folded.h5", "--no-shadow")
    np.testing.assert_array_equal(mask, GAP | (pixel_mask != 0))


@pytest.mark.parametrize(("offset", "gain", "dtype"), [(0, 1, "i4"), (1000, 8, "f4")])
def test_hot_stuck_and_noisy_pixels_are_found(tmp_path, offset, gain, dtype):
    rng = np.random.default_rng(2)
    frames = offset + gain * rng.poisson(200 * np.exp(-RADIUS / 60), (40, SIZE, SIZE))
    hot, stuck, noisy = {(0, 0), (50, 60), (100, 159)}, {(20, 100), (140, 30)}, {(70, 20), (9, 80)}
    for y, x in hot:
        frames[:, y, x] += gain * rng.poisson(150, 40)
    frames[:, 20, 100], frames[:, 140, 30] = frames[0, 20, 100], 0
    frames[:, 70, 20] += gain * 50 * (-1) ** np.arange(40)
    frames[::3, 9, 80] += gain * 900
    path = write_run(tmp_path, frames.astype(dtype))
    _, mask, _ = fold(path, "--no-shadow", "--variance")
    assert pixels(mask) == hot | stuck | noisy
    _, mask, _ = fold(path, "--no-shadow")
    assert pixels(mask) == hot


def spots(sigma, heights, lasts):
    """Return the rates of 20 frames with spots that each last for the given number of frames."""
    rng = np.random.default_rng(3)
    rates = np.zeros((20, SIZE, SIZE))
    for y, x in np.mgrid[6:SIZE:12, 6:SIZE:12].reshape(2, -1).T + rng.uniform(-0.5, 0.5, (169, 2)):
        first = rng.integers(0, 21 - lasts)
        shape = np.exp(-((X - x) ** 2 + (Y - y) ** 2) / (2 * sigma**2))
        rates[first : first + lasts] += np.exp(rng.uniform(*np.log(heights))) * shape
    return rates


@pytest.mark.parametrize("background", [0.02, 30])
@pytest.mark.parametrize("scene", ["passing spots", "still spots", "cosmic rays", "sharp rings"])
def test_what_x_rays_cause_is_no_defect(tmp_path, scene, background):
    rates = {
        "passing spots": lambda: spots(0.5, (3, 3e4), 3),
        "still spots": lambda: spots(0.6, (3, 3e4), 20),
        "cosmic rays": lambda: spots(0.15, (30, 3e4), 1),
        "sharp rings": lambda: 4e3 / RADIUS.clip(5) * np.exp(-((RADIUS % 11 - 5) ** 2) / 0.125),
    }[scene]()
    path = write_run(tmp_path, expose((rates + background) * ~STOP))
    _, mask, _ = fold(path, "--no-shadow", "--variance")
    assert pixels(mask & ~GAP) == set()


def read_xds(path):
    covered = np.zeros((SIZE, SIZE), "u1")
    for line in path.read_text().splitlines()[1:]:
        keyword, *limits = line.split()
        x1, x2, y1, y2 = map(int, limits)
        assert keyword == "UNTRUSTED_RECTANGLE="
        covered += (x1 < X + 1) & (x2 > X + 1) & (y1 < Y + 1) & (y2 > Y + 1)
    return covered


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("mask.edf", lambda path: fabio.open(str(path)).data),
        ("MASK.TIF", tifffile.imread),
        ("mask.npy", np.load),
        ("mask.xds", read_xds),
    ],
)
def test_a_mask_file_holds_the_mask_and_replaces_an_older_one(stopped, tmp_path, name, read):
    path = tmp_path / name
    launch("hdf5src location={run} ! framefold ! masksink location={out}", run=stopped, out=path)
    np.testing.assert_array_equal(read(path), GAP)
    _, mask, _ = fold(stopped, "--mask-output", path)
    assert read(path).dtype == np.uint8
    np.testing.assert_array_equal(read(path), mask)
    assert not list(tmp_path.glob("*.partial"))


def test_a_mask_never_replaces_an_input(tmp_path):
    frame, given = tmp_path / "run_1.npy", tmp_path / "given.npy"
    np.save(frame, expose(FLAT, 1)[0])
    np.save(given, GAP)
    (tmp_path / "link.npy").symlink_to(given)
    before = frame.read_bytes(), given.read_bytes()
    for arguments, complaint in [
        ([given, "--mask-output", given], "is an input"),
        ([tmp_path / "run_#.npy", "--mask-output", frame], "would be overwritten"),
        ([given, "--mask-output", frame], "holds a frame"),
        ([frame, "--mask", given, "--mask-output", tmp_path / "link.npy"], "is an input"),
        ([frame, "--output", tmp_path / "a.tif", "--mask-output", tmp_path / "a.tif"], "is both"),
        ([frame, "--mask-output", tmp_path / "mask.png"], "must end in .edf"),
        ([frame, "--mask-output", tmp_path / "absent" / "mask.edf"], "folder cannot be written"),
    ]:
        lines, text = reticle("fold", *arguments, status=1)
        assert lines == []
        assert complaint in text
    line = "framesrc location={frame} ! framefold ! shadowfind mask={given} ! "
    line += "masksink location={given}"
    assert "would be overwritten" in failure(line, frame=frame, given=given)
    assert (frame.read_bytes(), given.read_bytes()) == before


def test_a_run_that_fails_leaves_the_older_mask(stopped, tmp_path):
    np.save(tmp_path / "mask.npy", STOP)
    reticle(
        "fold", stopped, tmp_path / "absent.h5", "--mask-output", tmp_path / "mask.npy", status=1
    )
    np.testing.assert_array_equal(np.load(tmp_path / "mask.npy"), STOP)


def test_pyfai_gives_a_flat_profile_only_with_the_mask(tmp_path):
    pyfai = pytest.importorskip("pyFAI.azimuthalIntegrator")
    frames = expose(FLAT * ~STOP)
    frames[:, 130, 30] += 50000
    fold(write_run(tmp_path, frames), "--margin", 1, "--mask-output", tmp_path / "mask.edf")
    x, y = np.multiply(CENTRE, 1e-4)
    geometry = pyfai.AzimuthalIntegrator(dist=1, poni1=y, poni2=x, pixel1=1e-4, pixel2=1e-4)

    def profile(mask):
        method, mean = ("no", "histogram", "cython"), frames.mean(0)
        return geometry.integrate1d(
            mean, 25, mask=mask, unit="r_mm", radial_range=(1.7, 6.7), method=method
        ).intensity

    unmasked = profile(None)
    assert unmasked[0] < 38
    assert unmasked.max() > 80
    np.testing.assert_allclose(profile(fabio.open(str(tmp_path / "mask.edf")).data), 40, rtol=0.01)


def test_the_recipe_for_pyfai_in_the_manual_runs(stopped, tmp_path, monkeypatch):
    pytest.importorskip("pyFAI")
    monkeypatch.chdir(tmp_path)
    reticle("fold", stopped, "--output", "projection.h5", "--mask-output", "mask.edf")
    (recipe,) = re.findall(r"(?s)```py\n(.*?)```", (ROOT / "docs" / "masks.md").read_text())
    names = {}
    exec(recipe, names)
    assert np.median(names["profile"].intensity) > 40


def test_floats_give_the_shadow_of_the_same_integers(stopped, tmp_path):
    _, _, of_integers = fold(stopped)
    frames = expose(FLAT * ~STOP, 3)
    _, mask, shadow = fold(write_run(tmp_path, np.where(frames < 0, np.nan, frames).astype("f4")))
    assert (shadow != of_integers).sum() < 0.02 * STOP.sum()
    np.testing.assert_array_equal(mask, shadow | GAP)
