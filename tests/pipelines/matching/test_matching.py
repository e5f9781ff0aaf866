"""The matching pipeline on generated scenes and on real photos."""

import json

import cv2
import numpy as np
import pytest

from kit import score_photos, score_scenes
from support import environment, failure, results
from support.parts import grey, lines_for, match_suite

SCENE = "filesrc location={scene} ! decodebin ! videoconvert ! pm2dspread ! pm2dmatch model={model}"


def score(truth_file, lines):
    found = {line["frame"]: score_scenes.parse_frame(line) for line in lines}
    return score_scenes.score(score_scenes.read_frames(truth_file), found)


@pytest.mark.parametrize(
    ("suite", "pixels", "degrees"),
    [
        ("clean", 0.025, 0.01),
        ("clutter", 0.04, 0.025),
        ("occlusion", 0.04, 0.025),
        ("lighting", 0.04, 0.025),
        ("border", 0.04, 0.025),
        ("multi", 0.04, 0.025),
        ("scale", 0.04, 0.025),
        ("many", 0.04, 0.025),
        ("noise", 0.13, 0.07),
        ("stretch", 0.04, 0.025),
        ("etch", 0.04, 0.025),
        ("tilt", 0.04, 0.025),
        ("grain", 0.15, 0.12),
    ],
)
def test_every_part_is_found_and_measured_with_no_tuning(scenes, suite, pixels, degrees):
    folder = scenes(suite, 11, 5)
    lines = match_suite(folder)
    report = score(folder / "truth.jsonl", lines)
    assert report.precision == 1
    # On the coarsest level, at 1/8 scale, an occluder along a part can hide over half its edges.
    assert report.expected - report.found <= (1 if suite == "occlusion" else 0)
    assert report.position_error_px.rms <= pixels
    assert report.angle_error_deg.rms <= degrees
    assert report.scale_error.rms <= 0.0005
    assert not any("work-limited" in line for line in lines)


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_frames_of_more_than_8_bits_are_measured_as_well(scenes, bits):
    folder = scenes("clutter", 11, 5)
    frames = [grey(path).astype(np.uint16) << bits - 8 for path in sorted(folder.glob("frame-*"))]
    report = score(folder / "truth.jsonl", lines_for(frames, folder / "part-a.png"))
    assert (report.recall, report.precision) == (1, 1)
    assert report.position_error_px.rms <= 0.04


def test_clutter_alone_gives_no_match(scenes):
    assert [line["matches"] for line in match_suite(scenes("empty", 11, 4))] == [[]] * 4


def test_every_tier_and_thread_count_gives_the_same_line(scenes, tier):
    folder = scenes("clutter", 11, 5)
    expected = match_suite(folder)
    for settings in "n-threads=1 batch-top=true", "n-threads=2 batch-top=false":
        assert match_suite(folder, settings, env={"RETICLE_CPU": tier}) == expected


def test_an_unknown_tier_is_an_error():
    line = "pm2dtestsrc num-buffers=1 ! pm2dspread ! fakesink"
    assert 'RETICLE_CPU: "avx3"' in failure(line, env={"RETICLE_CPU": "avx3"})


def test_raw_frames_from_a_file_need_no_timestamps(scenes, tmp_path):
    folder = scenes("clean", 11, 5)
    frames = [cv2.imread(str(path), 0) for path in sorted(folder.glob("frame-*.png"))]
    (tmp_path / "raw").write_bytes(b"".join(frame.tobytes() for frame in frames))
    lines = results(
        "filesrc location={raw} ! video/x-raw,format=GRAY8,width=1280,height=1024"
        " ! pm2dspread ! pm2dmatch model={model}",
        raw=tmp_path / "raw",
        model=folder / "part-a.png",
    )
    assert [list(line) for line in lines] == [["frame", "pts", "matches"]] * 5
    assert lines[4]["pts"] is None
    assert score(folder / "truth.jsonl", lines).recall == 1


def match_photo(folder):
    expected = json.loads((folder / "expected.json").read_text())
    lines = results(
        SCENE + " scale-min={low} scale-max={high}",
        scene=folder / "scene.png",
        model=folder / "model.png",
        low=expected["scale_min"],
        high=expected["scale_max"],
    )
    return score(folder / "expected.json", lines)


@pytest.mark.parametrize(
    "name", ["e-clips-overlap", "pipe-fitting", "no-clip-on-board", "bearing-gaps"]
)
def test_a_photo_gives_its_labelled_parts_and_nothing_else(outside_data, name):
    report = match_photo(outside_data / "photos" / name)
    assert (report.found, report.false_positives) == (report.expected, 0)


def test_nearly_all_parts_of_all_photos_are_found_with_few_false_matches(outside_data):
    labels = sorted(outside_data.glob("photos/*/expected.json"))
    outcomes = [score_photos.score_case(each.parent, env=environment()) for each in labels]
    expected = sum(outcome.expected for outcome in outcomes)
    assert sum(len(outcome.true_scores) for outcome in outcomes) >= 0.96 * expected > 0
    assert sum(len(outcome.false_scores) for outcome in outcomes) <= 0.1 * expected
    assert sum(outcome.ranked for outcome in outcomes) >= 0.85 * len(outcomes)


def test_a_small_digit_has_few_lookalikes(outside_data):
    report = match_photo(outside_data / "photos" / "sudoku-sevens")
    assert report.recall == 1
    # A 1 that is turned by 27 degrees shares two thirds of its edges with the 7.
    assert report.false_positives <= 1


def test_repeating_rows_are_told_apart(outside_data):
    report = match_photo(outside_data / "photos" / "led-board")
    assert report.recall >= 0.95
    assert report.false_positives <= report.expected - report.found
