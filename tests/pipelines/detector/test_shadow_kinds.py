"""shadowfind on each kind of experiment, its settings, and the doubts that it reports."""

import dataclasses
import functools
import json
import os
import subprocess
from pathlib import Path

import cv2
import h5py
import numpy as np
import pytest

from kit import make_shadows
from support import environment, failure, warned_results

simulate = functools.cache(make_shadows.simulate)


def fold(source, folder, *options):
    """Return the shadow, the result and the warnings of `reticle fold`."""
    out = folder / "projection.h5"
    out.unlink(missing_ok=True)
    done = subprocess.run(
        ["reticle", "fold", source, "--output", out, *map(str, options)],
        env=environment(),
        capture_output=True,
        text=True,
        check=True,
    )
    with h5py.File(out) as file:
        return file["entry/data/shadow"][0] == 1, json.loads(done.stdout), done.stderr


def find(case, folder, *options, bare=False):
    return fold(case.write(folder / "frames.h5", bare), folder, *options)


@pytest.mark.parametrize("bare", [False, True])
@pytest.mark.parametrize("kind", sorted(make_shadows.KINDS.keys() - {"no-stop"}))
def test_the_stop_and_its_holder_are_found_and_the_pattern_is_not(tmp_path, kind, bare):
    case = simulate(kind, 10)
    shadow, result, warnings = find(case, tmp_path, bare=bare)
    score = case.score(shadow)
    assert score.overlap >= 0.8
    assert score.false < 0.003
    assert np.isnan(score.holder) or score.holder >= 0.8
    fields = result["shadow"]
    assert np.hypot(fields["beam-x"] - case.centre[0], fields["beam-y"] - case.centre[1]) < 5
    assert ("given-beam-x" in fields) != bare
    assert kind == "weak" or ("doubt" not in fields and not warnings)


def test_a_frame_with_no_stop_has_no_shadow_and_says_so(tmp_path):
    _, result, warnings = find(simulate("no-stop", 10), tmp_path)
    assert result["shadow"]["pixels"] == 0
    assert "nothing is masked at the beam" in result["shadow"]["doubt"]
    assert result["shadow"]["doubt"] in warnings


def test_a_wide_faint_band_is_no_holder(tmp_path):
    scene = make_shadows.Experiment(np.random.default_rng(1), (400, 400))
    scene.add_stop(0.04)
    truth = scene.truth.copy()
    scene.add_holder(0.1, clear=0.9)
    case = dataclasses.replace(scene.count([500 * scene.solvent_scattering()]), truth=truth)
    assert case.score(find(case, tmp_path)[0]).false < 0.003


def test_a_crowd_of_spots_does_not_make_the_lanes_between_them_a_shadow(tmp_path):
    case = simulate("crowded", 14)
    assert case.score(find(case, tmp_path)[0]).false < 0.003


def test_a_beam_that_leaks_through_the_stop_leaves_no_hole(tmp_path):
    case = simulate("leak", 10)
    inside = cv2.erode(np.uint8(case.truth == make_shadows.STOP), np.ones((5, 5))) > 0
    assert find(case, tmp_path)[0][inside].all()


def test_the_offset_and_the_gain_are_estimated_unless_they_are_given(tmp_path):
    scene = make_shadows.Experiment(np.random.default_rng(1), (400, 400))
    scene.add_stop(0.05, clear=0)
    case = scene.integrate(50 * scene.solvent_scattering(), offset=1000, gain=8, read_noise=4)
    shadow, result, _ = find(case, tmp_path)
    assert case.score(shadow).overlap >= 0.95
    assert result["shadow"]["offset"] == pytest.approx(1000, abs=20)
    assert result["shadow"]["gain"] == pytest.approx(8, rel=0.15)
    shadow, result, _ = find(case, tmp_path, "--offset", 1000, "--gain", 8)
    assert case.score(shadow).overlap >= 0.95
    assert (result["shadow"]["offset"], result["shadow"]["gain"]) == (1000, 8)
    # With this gain, a pixel has a thousandth of a photon.
    assert "too few counts" in find(case, tmp_path, "--gain", 4e5)[1]["shadow"]["doubt"]


def test_normalised_float_frames_give_the_shadow_of_their_counts(tmp_path):
    case = simulate("powder", 10)
    frames = np.where(case.frames < 0, np.nan, case.frames * 1e-6).astype("f4")
    shadow, result, _ = find(dataclasses.replace(case, frames=frames), tmp_path)
    score = case.score(shadow)
    assert min(score.overlap, score.holder) >= 0.8
    assert 0.7e-6 < result["shadow"]["gain"] < 2e-6


def test_max_transmission_leaves_a_half_clear_holder_open(tmp_path):
    case = simulate("powder", 10)
    score = case.score(find(case, tmp_path, "--max-transmission", 0.4)[0])
    assert score.overlap >= 0.9
    assert score.holder < 0.05


def test_a_wrong_centre_is_doubted_and_the_estimate_is_used(tmp_path):
    case = simulate("saxs", 10)
    x, y = case.centre
    shadow, result, warnings = find(case, tmp_path, "--beam-x", x + 95)
    fields = result["shadow"]
    assert case.score(shadow).overlap >= 0.9
    assert (fields["given-beam-x"], fields["given-beam-y"]) == pytest.approx((x + 95, y), abs=0.01)
    assert (fields["beam-x"], fields["beam-y"]) == pytest.approx((x, y), abs=1)
    assert "95 pixels from the centre" in fields["doubt"]
    assert fields["doubt"] in warnings


def test_an_implausible_share_is_doubted(tmp_path):
    scene = make_shadows.Experiment(np.random.default_rng(1), (300, 300), (0.5, 0.5))
    scene.add_stop(0.05)
    scene.block(0.17 - scene.x, 0.01, 2, make_shadows.OBSTRUCTION)
    result = find(scene.count([50 * scene.solvent_scattering()]), tmp_path)[1]
    assert "% of the pixels are masked" in result["shadow"]["doubt"]


@pytest.mark.parametrize("seed", range(4))
def test_a_weak_small_frame_with_no_stop_gets_no_marks(tmp_path, seed):
    scene = make_shadows.Experiment(np.random.default_rng(seed), (200, 200))
    case = scene.count([0.003 * 6**seed * scene.solvent_scattering()])
    fields = find(case, tmp_path, bare=seed % 2)[1]["shadow"]
    assert fields["pixels"] == 0
    assert "too few counts" in fields["doubt"]


def test_a_lasting_doubt_is_in_every_result_and_gives_one_warning():
    lines, warnings = warned_results(
        "videotestsrc num-buffers=3 pattern=black ! video/x-raw,format=GRAY8,width=64,height=64 ! "
        "framefold frames=1 ! shadowfind"
    )
    assert ["doubt" in line["shadow"] for line in lines] == [True] * 3
    assert len(warnings) == 1


def test_masked_pixels_are_no_shadow_and_the_margin_widens_only_the_mask(tmp_path):
    scene = make_shadows.Experiment(np.random.default_rng(1), (300, 300), (0.5, 0.5))
    scene.add_stop(0.05)
    case = scene.count([50 * scene.solvent_scattering()])
    broken = np.zeros(scene.shape, "u1")
    broken[20:70, 30:90] = 1
    case.frames[:, broken == 1] = 0
    np.save(tmp_path / "broken.npy", broken)
    assert find(case, tmp_path)[0][broken == 1].any()
    shadow, result, _ = find(case, tmp_path, "--mask", tmp_path / "broken.npy", "--margin", 5)
    assert case.score(shadow).overlap >= 0.95
    assert result["mask"]["bad"] == broken.sum()
    assert result["mask"]["shadow"] == pytest.approx(np.pi * (15 + 5) ** 2, rel=0.06)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [("gain=0", "gain=0"), ("offset=1e40", "offset=1e+40"), ("mask=absent.npy", "absent.npy")],
)
def test_a_bad_setting_is_an_error_that_names_it(setting, cause):
    line = f"detectortestsrc num-buffers=1 ! framefold ! shadowfind {setting} ! fakesink"
    assert cause in failure(line)


def test_real_frames_lose_no_open_area_and_most_stops_are_outlined(tmp_path):
    truths = sorted(Path(os.environ.get("RETICLE_TEST_DATA", "")).glob("shadows/*/truth.png"))
    if not truths:
        pytest.skip("RETICLE_TEST_DATA has no shadows")
    scores = []
    for truth in truths:
        source = truth.with_name("frames.h5")
        with h5py.File(source) as file:
            mask = file["entry/instrument/detector/pixel_mask"][()]
        case = make_shadows.Case(mask[None], cv2.imread(str(truth), 0), mask, (0, 0))
        words = ["reticle", "fold", source, "--mask-output", tmp_path / "mask.npy"]
        subprocess.run(words, env=environment(), capture_output=True, check=True)
        scores.append(case.score(np.load(tmp_path / "mask.npy") == 1))
    assert max(score.false for score in scores) < 0.01
    assert np.mean([score.overlap >= 0.8 for score in scores]) >= 0.85
