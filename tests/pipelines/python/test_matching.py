"""Training and finding from Python give what pm2dmatch gives."""

import dataclasses
import json
import pickle
import re
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

import reticle
from support import BUILD, ROOT, boards, environment, results
from support.brackets import POSE, SIZE, coverage, model_coverage, paint
from support.tool import reticle as command

pytestmark = pytest.mark.filterwarnings("error")

# These two have the same luma.
VIOLET, GREEN = (170, 76, 200), (60, 160, 60)
PART, SCENE = paint(model_coverage()), paint(coverage())
COLOUR_PART, COLOUR_SCENE = paint(model_coverage(), VIOLET, GREEN), paint(coverage(), VIOLET, GREEN)


def save(name, pixels):
    Image.fromarray(pixels).save(name)
    return name


def as_json(value):
    """Return a result as resultjson writes it, where a field that does not apply is absent."""
    if isinstance(value, list):
        return [as_json(each) for each in value]
    if not dataclasses.is_dataclass(value):
        return value
    fields = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    names = {name: name.replace("_", "-").replace("passed", "pass") for name in fields}
    return {names[name]: as_json(it) for name, it in fields.items() if it is not None}


def at_10_digits(value):
    """World coordinates are not rounded, except to the digits that JSON has."""
    return json.loads(json.dumps(value), parse_float=lambda text: float(f"{float(text):.10g}"))


def element(frame, properties, caps=None):
    """Return pm2dmatch's result for an array."""
    height, width = frame.shape[:2]
    name = "RGB" if frame.ndim == 3 else {1: "GRAY8", 2: "GRAY16_LE"}[frame.itemsize]
    frame.tofile("frame.raw")
    (result,) = results(
        f"multifilesrc location=frame.raw num-buffers=1 caps={caps or f'video/x-raw,format={name}'}"
        f",width={width},height={height},framerate=1/1 ! pm2dspread ! pm2dmatch {properties}"
    )
    return result


def assert_same(matches, frame, properties, caps=None):
    assert matches
    assert at_10_digits(as_json(matches)) == at_10_digits(
        element(frame, properties, caps)["matches"]
    )


def test_the_defaults_are_the_elements_on_a_cluttered_scene(scenes):
    folder = scenes("clutter")
    (part,) = (path for path in folder.glob("*.png") if not path.name.startswith("frame"))
    frame = np.asarray(Image.open(folder / "frame-0000.png"))
    matches = reticle.Model(np.asarray(Image.open(part)), name=part.stem).find(frame)
    assert len(matches) > 1
    assert_same(matches, frame, f"model={part}")


def test_the_settings_of_training_and_of_the_search_are_the_elements():
    mask = np.ones(PART.shape, bool)
    mask[:20] = False
    save("mask.png", mask.astype("u1") * 255)
    height, width = PART.shape
    rect, deep = (2, 3, width - 4, height - 5), SCENE.astype("u2") * 16
    model = reticle.Model(PART, SCENE, mask=mask, rect=rect, origin=(10, 20.5), levels=2)
    matches = model.find(deep, scale_min=0.9, scale_max=1.1, fit="affine", region=[0, 0, *SIZE])
    assert_same(
        matches,
        deep,
        f"model={save('model.png', PART)} extra-pictures=<{save('more.png', SCENE)}> mask=mask.png "
        f"model-rect=<2,3,{rect[2]},{rect[3]}> origin=<10,20.5> levels=2 scale-min=0.9 "
        "scale-max=1.1 fit=affine",
    )
    assert model.find(deep, scale_min=0.9, scale_max=1.1, region=(0, 0, 3, 3)) == []


def test_colour_frames_are_searched_in_the_trained_mix_in_any_order_of_channels():
    model = reticle.Model(COLOUR_PART)
    matches = model.find(COLOUR_SCENE)
    assert_same(matches, COLOUR_SCENE, f"model={save('model.png', COLOUR_PART)}")
    backwards = COLOUR_SCENE[..., ::-1].copy()
    planar = np.moveaxis(np.moveaxis(COLOUR_SCENE, 2, 0).copy(), 0, 2)
    padded = np.dstack([COLOUR_SCENE, SCENE])
    assert model.find(backwards, format="BGR") == model.find(backwards[..., ::-1]) == matches
    assert model.find(planar) == model.find(padded) == model.find(padded[..., :3]) == matches
    assert reticle.Model(COLOUR_PART[..., ::-1], format="BGR").find(COLOUR_SCENE) == matches
    deep = padded.astype("u2") * 257
    assert model.find(deep) == model.find(deep[..., :3]) != []
    assert_same(
        model.find(COLOUR_SCENE, channel="red"), COLOUR_SCENE, "model=model.png channel=red"
    )
    with pytest.warns(reticle.DoubtWarning, match="trained on a mix of colours"):
        model.find(SCENE)


def test_a_bayer_mosaic_is_searched():
    mosaic = np.empty(SCENE.shape, "u1")
    for i, channel in enumerate((1, 0, 2, 1)):
        mosaic[i // 2 :: 2, i % 2 :: 2] = COLOUR_SCENE[i // 2 :: 2, i % 2 :: 2, channel]
    matches = reticle.Model(COLOUR_PART).find(mosaic, format="grbg")
    save("model.png", COLOUR_PART)
    assert_same(matches, mosaic, "model=model.png", "video/x-bayer,format=grbg")


def test_a_transparent_picture_is_a_cut_out():
    cut_out = np.dstack([PART] * 3 + [(model_coverage() * 255).astype("u1")])
    model = reticle.Model(cut_out)
    assert model.settings == {"polarity": "either"}
    assert_same(model.find(255 - SCENE), 255 - SCENE, f"model={save('model.png', cut_out)}")


def test_models_of_different_mixes_compete_as_in_the_element():
    frame = np.hstack([COLOUR_SCENE, np.dstack([SCENE] * 3)])
    models = [reticle.Model(COLOUR_PART, name="violet"), reticle.Model(PART, name="grey")]
    matcher = reticle.Matcher(models, polarity="either")
    properties = f"models=<{save('violet.png', COLOUR_PART)},{save('grey.png', PART)}>"
    assert len(matcher.find(frame)) == 2
    assert_same(matcher.find(frame), frame, f"{properties} polarity=either")
    assert matcher.find(frame, max_matches=1) == matcher.find(frame)[:1]
    assert pickle.loads(pickle.dumps(matcher)).find(frame) == matcher.find(frame)


def test_an_ideal_shape_is_a_model():
    y, x = np.indices((120, 160))
    radius = np.hypot(x - 70.3, y - 55.6)
    frame = (200 - 150 * np.clip(15.5 - abs(radius - 25), 0, 1)).astype("u1")
    assert_same(reticle.Model.ring(80, 20).find(frame), frame, "ring=<80,20>")
    (circle,) = reticle.Model.circle(80).find(frame)
    assert (circle.model, circle.x, circle.y) == pytest.approx(("circle", 70.3, 55.6), abs=0.05)
    assert reticle.Model.rectangle(60, 30).symmetry == 2


def test_model_files_carry_their_settings_both_ways():
    reticle.Model(PART, scale_min=0.8, scale_max=1.25, min_score=0.7, fit="rigid").save("ours.pm2d")
    options = ["--scale-min=0.8", "--scale-max=1.25", "--min-score=0.7", "--fit=rigid"]
    command("train", save("part.png", PART), *options, "--output", "theirs.pm2d")
    theirs = reticle.Model.load("theirs.pm2d", name="ours")
    assert theirs.settings == {
        "scale_min": 0.8,
        "scale_max": 1.25,
        "min_score": 0.7,
        "fit": "rigid",
    }
    frame = np.asarray(Image.fromarray(SCENE).resize((276, round(SIZE[1] * 276 / SIZE[0]))))
    assert_same(theirs.find(frame), frame, "model=ours.pm2d")
    assert theirs.find(frame, scale_max=1) == []
    assert pickle.loads(pickle.dumps(theirs)).find(frame) == theirs.find(frame)


@pytest.mark.parametrize("version", [1, 2])
def test_released_model_files_load(version):
    shutil.copy(ROOT / "tests" / "released" / f"model-{version}.pm2d", "old.pm2d")
    picture = np.asarray(Image.open(ROOT / "tests" / "released" / f"model-{version}.png"))
    padding = [(20, -(picture.shape[1] + 20) % 4 + 20)] * 2 + [(0, 0)] * (picture.ndim - 2)
    frame = np.pad(picture, padding, "edge")
    frame = frame[..., :3] if frame.ndim == 3 else frame
    assert_same(reticle.Model.load("old.pm2d").find(frame), frame, "model=old.pm2d")


def test_the_explanation_is_the_elements_and_its_advice_finds_the_part():
    model, frame = reticle.Model(PART), 255 - SCENE
    explanation = model.explain(frame, (100, 90), region=(0, 0, 20, 20))
    expected = element(
        frame, f"model={save('model.png', PART)} explain=<100,90> region=<0,0,20,20>"
    )
    assert as_json(explanation) == expected["explanation"] | {"doubtful": False}
    assert explanation.advice.keys() == {"polarity", "region"}
    assert len(model.find(frame, **explanation.advice)) == 1


def test_the_outline_of_a_match_lies_on_the_parts_edges():
    model = reticle.Model(PART)
    x, y = model.outline(*model.find(SCENE)).mean(1).T
    assert len(x) > 50
    inside = coverage()[np.rint(y).astype(int), np.rint(x).astype(int)]
    assert np.mean((inside > 0.01) & (inside < 0.99)) > 0.8


def test_a_search_that_may_be_incomplete_warns_at_the_callers_line():
    model = reticle.Model(PART)
    with pytest.warns(reticle.DoubtWarning, match="ended at its timeout") as caught:
        assert model.find(SCENE, timeout=1).timed_out
    assert caught[0].filename == __file__
    with pytest.warns(reticle.DoubtWarning, match="larger than the frame"):
        assert model.find(SCENE[:20, :20]) == []


def test_every_setting_has_the_limits_of_its_property():
    listing = subprocess.check_output(
        ["gst-inspect-1.0", "pm2dmatch"], env=environment(), text=True
    )
    ranges = re.findall(r"(?m)^  (\S+) *:.*\n.*\n.*Range: *(\S+) - +(\S+)", listing)
    settings, n_compared = reticle._search.SETTINGS, 0
    for name, *limits in ranges:
        name = name.replace("-", "_")
        if name in settings and name not in ("n_threads", "timeout"):
            n_compared += 1
            for text, step in zip(limits, (-1, 1), strict=True):
                limit = int(text) if re.fullmatch(r"-?\d+", text) else float(text)
                settings[name][1](name, limit)
                with pytest.raises(reticle.Error, match=name):
                    settings[name][1](name, limit + step)
    assert n_compared >= 18
    assert set(reticle.SearchSettings.__annotations__) == set(settings)


def test_a_calibration_from_points_is_searched_through_as_in_the_element():
    truth = reticle.Calibration(
        [[0.1, 0.002, -12], [0.001, -0.1, 9], [2e-5, 1e-5, 1]],
        [[300, 0, SIZE[0] / 2 - 0.5], [0, 300, SIZE[1] / 2 - 0.5], [0, 0, 1]],
        [-0.08, 0, 0, 0],
    )
    pixels = np.random.default_rng(1).uniform(0, SIZE, (40, 2))
    world = truth.to_world(pixels)
    np.testing.assert_allclose(truth.to_pixel(world), pixels, atol=1e-6)
    calibration = reticle.Calibration.from_points(pixels, world, size=SIZE)
    assert (calibration.rms < 0.02, calibration.points, calibration.doubt) == (True, 40, None)
    calibration.save("camera.yaml")

    rect = 30, 10, SIZE[0] - 60, SIZE[1] - 20
    model = reticle.Model(SCENE, rect=rect, origin=POSE[:2])
    model.save("model.pm2d")
    (match,) = model.find(SCENE, calibration=reticle.Calibration.load("camera.yaml"))
    assert_same([match], SCENE, "model=model.pm2d calibration=camera.yaml")
    assert [match.world.x, match.world.y] == pytest.approx(truth.to_world(POSE[:2]), abs=0.01)
    assert model.find(SCENE, calibration=pickle.loads(pickle.dumps(calibration))) == [match]
    with pytest.raises(reticle.Error, match=f"{SIZE[0]}x{SIZE[1]}"):
        model.find(SCENE[1:], calibration=calibration)
    world[7] += 5
    with pytest.warns(reticle.DoubtWarning, match="point 7 is left out"):
        assert list(reticle.Calibration.from_points(pixels, world, size=SIZE).left_out) == [7]


def test_a_calibration_from_a_board_is_the_commands(tmp_path):
    if not (BUILD / "gst" / "tools" / "reticle-opencv").exists():
        pytest.skip("this build has no OpenCV")
    boards.Cell().write(tmp_path, n_views=4)
    plane, *views = (
        np.asarray(Image.open(name)) for name in ["plane.png", *sorted(tmp_path.glob("views/*"))]
    )
    with pytest.warns(reticle.DoubtWarning) as caught:
        ours = reticle.Calibration.from_board([*views, SCENE], board=(9, 6), square=12, plane=plane)
    assert str(caught[0].message).startswith("view 4 is left out: no board of 9x6")
    arguments = ["reticle", "calibrate", "--board=9x6", "--square=12", "--plane=plane.png", "views"]
    theirs = json.loads(subprocess.check_output(arguments, env=environment()))
    assert (ours.views, ours.points, ours.doubt) == (5, theirs["points"], theirs["doubt"])
    for name in "rms", "coverage", "camera-matrix", "homography":
        np.testing.assert_allclose(
            np.ravel(getattr(ours, name.replace("-", "_"))), theirs[name], 1e-6
        )

    flat = reticle.Calibration.from_board(board=(9, 6), square=12, plane=plane, lens=ours)
    np.testing.assert_allclose(flat.to_world([300, 200]), ours.to_world([300, 200]), atol=0.01)
    assert 0 < ours.at_height(10).pixel_size < ours.pixel_size
    with pytest.raises(reticle.Error, match="too few views: 2"):
        reticle.Calibration.from_board(views[:2], board=(9, 6))


def flawed_scene():
    """Return the scene with a bite out of the bracket's long arm."""
    y, x = np.indices(SCENE.shape)
    return paint(coverage() * np.clip(np.hypot(x - 75, y - 59) - 5, 0, 1))


def test_the_inspection_is_the_elements():
    gauges = [
        reticle.Gauge("arm", "width", (95, 9.5), (95, 39.5), tolerance=0.5),
        reticle.Gauge("bore", "diameter", [111.5, 24.5], min=15, max=16),
    ]
    model, frame = reticle.Model(PART), flawed_scene()
    (match,) = model.find(frame, edge_tolerance=1.5, gauges=gauges)
    assert_same(
        [match],
        frame,
        f"model={save('model.png', PART)} ! pm2dinspect edge-tolerance=1.5 gauges=<"
        "[arm,kind=width,from=<95,9.5>,to=<95,39.5>,tolerance=0.5],"
        "[bore,kind=diameter,at=<111.5,24.5>,min=15,max=16]>",
    )
    assert [flaw.kind for flaw in match.inspection.flaws] == ["missing"]
    assert [gauge.passed for gauge in match.inspection.gauges] == [True, False]
    assert model.find(SCENE, inspect=True)[0].inspection.passed
    assert model.find(SCENE)[0].inspection is None
    with pytest.warns(reticle.DoubtWarning, match="not wholly inspected"):
        assert model.find(SCENE[:, 60:], inspect=True)[0].inspection.inspected < 1


def test_a_drawing_is_found_and_measured_in_millimetres_as_by_the_elements(tmp_path):
    (tmp_path / "part.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" width="16mm" height="10mm" viewBox="-8 -5 16 10">'
        '<path d="M-6-4H6V-1H-3V4H-6Z"/><circle cx="4" cy="-2.5" r="0.7"/></svg>'
    )
    calibration = reticle.Calibration([[0.1, 0, 0], [0, -0.1, 0], [0, 0, 1]], size=SIZE)
    calibration.save("camera.yaml")
    model = reticle.Model.load("part.svg", calibration=calibration)
    (match,) = model.find(SCENE, inspect=True)
    assert_same([match], SCENE, "model=part.svg calibration=camera.yaml ! pm2dinspect")
    assert match.inspection.circles[0].diameter == pytest.approx(1.4, abs=0.02)

    reticle.Model.load("part.svg", pixel_size=0.2).save("part.pm2d")
    mirrored = reticle.Model.load("part.pm2d", pixel_size=0.1, mirror=True)
    assert_same(
        mirrored.find(SCENE[::-1]), SCENE[::-1], "model=part.svg pixel-size=0.1 mirror=true"
    )
    (same,) = model.find(np.flipud(np.flipud(SCENE).copy()), inspect=True)  # a negative stride
    assert (same.world, same.inspection) == (match.world, match.inspection)
    with pytest.raises(reticle.Error, match=r"part.svg: a drawing needs a scale"):
        reticle.Model.load("part.svg")
