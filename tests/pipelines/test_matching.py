"""The matching pipeline on the kit's scenes and on real photos."""

import json

import cv2
import pytest
from support import TIERS, failure, launch, results

from kit import score_scenes

SCENE = "filesrc location={scene} ! decodebin ! videoconvert ! pm2dspread ! pm2dmatch model={model}"
FRAMES = "multifilesrc location={folder}/frame-%04d.png caps=image/png,framerate=30/1 ! pngdec"


def score(truth_file, lines):
    found = {line["frame"]: score_scenes.parse_frame(line) for line in lines}
    return score_scenes.score(score_scenes.read_frames(truth_file), found)


def match_suite(folder, settings="", **values):
    """Default settings, but for what suite.json tells a matcher."""
    suite = json.loads((folder / "suite.json").read_text())
    models = ",".join(f'"{folder}/{name}.png"' for name in suite["models"])
    polarity = "either" if suite["polarity_may_reverse"] else "same"
    return results(
        FRAMES + " ! pm2dspread ! pm2dmatch models=<{models}> scale-min={low} scale-max={high} "
        f"polarity={polarity} {settings}",
        folder=folder,
        models=models,
        low=suite["scale_min"],
        high=suite["scale_max"],
        **values,
    )


@pytest.mark.parametrize("seed", [11, 12, 13])
@pytest.mark.parametrize("suite", ["clean", "clutter"])
def test_every_part_is_found_to_a_fraction_of_a_pixel(scenes, suite, seed):
    folder = scenes(suite, seed, 5)
    report = score(folder / "truth.jsonl", match_suite(folder))
    assert (report.recall, report.precision) == (1, 1)
    assert report.position_error_px.rms <= 0.05
    assert report.angle_error_deg.rms <= 0.04


@pytest.mark.parametrize(
    "suite", ["occlusion", "lighting", "noise", "scale", "many", "border", "multi"]
)
def test_harder_scenes_need_no_tuning(scenes, suite):
    folder = scenes(suite, 11, 3)
    report = score(folder / "truth.jsonl", match_suite(folder))
    assert (report.recall, report.precision) == (1, 1)
    assert report.position_error_px.rms <= (0.25 if suite == "noise" else 0.06)


def test_clutter_alone_gives_no_match(scenes):
    assert [line["matches"] for line in match_suite(scenes("empty", 11, 4))] == [[]] * 4


def test_every_tier_and_thread_count_gives_the_same_line(scenes):
    folder = scenes("clutter", 11, 5)
    expected = match_suite(folder)
    for number, tier in enumerate(TIERS):
        settings = f"n-threads={number % 3} batch-top={number % 2}"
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


@pytest.mark.parametrize("name", ["e-clips-overlap", "pipe-fitting", "no-clip-on-board"])
def test_a_photo_gives_its_labelled_parts_and_nothing_else(outside_data, name):
    report = match_photo(outside_data / "photos" / name)
    assert (report.found, report.false_positives) == (report.expected, 0)


@pytest.mark.parametrize("name", ["bearing-gaps", "sudoku-sevens"])
def test_a_small_models_parts_rank_above_its_lookalikes(outside_data, name):
    report = match_photo(outside_data / "photos" / name)
    assert report.recall == 1
    assert report.lowest_true_score > (report.highest_false_score or 0)


def test_the_overlay_is_a_colour_picture_of_the_scene(scenes, tmp_path):
    folder = scenes("clean")
    launch(
        SCENE + " ! pm2doverlay ! videoconvert ! pngenc ! filesink location={out}",
        scene=folder / "frame-0000.png",
        model=folder / "part-a.png",
        out=tmp_path / "out.png",
    )
    picture = cv2.imread(str(tmp_path / "out.png"))
    changed = (picture != cv2.imread(str(folder / "frame-0000.png"))).any(axis=2)
    assert 0.001 < changed.mean() < 0.05
    assert (picture[..., 1].astype(int) - picture[..., 2] > 150).sum() > 500
