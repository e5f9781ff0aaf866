"""Colour, Bayer and deep frames, and pixels that are not square, straight into the elements."""

import cv2
import numpy as np
import pytest
from PIL import Image

from support import failure, launch, results, warned_results
from support.brackets import POSE, SIZE, coverage, is_at, model_coverage, paint, reticle

# These two have the same luma.
VIOLET, GREEN = (170, 76, 200), (60, 160, 60)
SCENE = paint(coverage(), VIOLET, GREEN)
DECODED = "filesrc location={scene} ! pngdec ! videoconvert"
MATCH = " ! pm2dspread ! pm2dmatch model=violet.png"


def save(name, pixels, **options):
    Image.fromarray(pixels).save(name, **options)
    return name


@pytest.fixture(autouse=True)
def pictures_in_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("violet.png", paint(model_coverage(), VIOLET, GREEN))
    save("grey.png", paint(model_coverage()))
    save("scene.png", SCENE)


def matches_of(line, scene="scene.png"):
    (result,) = results(line, scene=scene)
    return result["matches"]


def raw_source(pixels, caps):
    pixels.tofile("frame.raw")
    return f"multifilesrc location=frame.raw num-buffers=1 caps={caps},framerate=1/1"


def mosaic_of(picture, pattern):
    mosaic = np.empty(picture.shape[:2], picture.dtype)
    for i, colour in enumerate(pattern):
        mosaic[i // 2 :: 2, i % 2 :: 2] = picture[i // 2 :: 2, i % 2 :: 2, "rgb".index(colour)]
    return mosaic


def bayer_source(name, width=SIZE[0], padded_width=SIZE[0]):
    mosaic = mosaic_of(SCENE, name[:4])[:, :padded_width]
    if name[4:]:
        depth, order = int(name[4:6]), "<" if name.endswith("le") else ">"
        mosaic = (mosaic.astype("u2") << depth - 8).astype(order + "u2")
    return raw_source(mosaic, f"video/x-bayer,format={name},width={width},height={SIZE[1]}")


@pytest.mark.parametrize(
    "name", ["RGB", "BGRx", "ARGB", "RGBA64_LE", "YUY2", "UYVY", "I420", "YV12", "NV12"]
)
def test_an_edge_of_colour_alone_is_found_in_any_format(name):
    # videoconvert's subsampling may move chroma by half a pixel.
    (match,) = matches_of(f"{DECODED} ! video/x-raw,format={name}{MATCH}")
    assert is_at(match, within=0.15 if "R" in name else 0.6)
    assert match["score"] > 0.9


@pytest.mark.parametrize(
    ("name", "width", "padded_width"),
    [
        ("rggb", 240, 240),
        ("gbrg", 238, 238),
        ("bggr", 237, 240),
        ("grbg12le", 238, 240),
        ("bggr10be", 238, 238),
    ],
)
def test_a_bayer_frame_of_any_depth_and_padding_is_searched_in_colour(name, width, padded_width):
    (match,) = matches_of(bayer_source(name, width, padded_width) + MATCH)
    assert is_at(match)


def test_the_command_takes_a_bayer_camera():
    (line,), complaints, _ = reticle("match", "-m", "violet.png", "--source", bayer_source("rggb"))
    assert ([is_at(match) for match in line["matches"]], complaints) == ([True], "")


def test_a_short_bayer_frame_and_an_absurd_aspect_are_errors():
    assert "bytes" in failure(bayer_source("rggb", 240, 200) + MATCH + " ! fakesink")
    source = raw_source(SCENE, "video/x-raw,format=RGB,width=240,height=180,pixel-aspect-ratio=9/1")
    assert "pixel-aspect-ratio=9/1" in failure(source + MATCH + " ! fakesink")


def test_the_channel_says_what_is_searched():
    save("blue.png", paint(coverage(), (40, 40, 200), (40, 40, 40)))
    for channel, n_found in (("blue", 1), ("red", 0)):
        line = f"{DECODED} ! pm2dspread ! pm2dmatch model=grey.png channel={channel}"
        assert len(matches_of(line, "blue.png")) == n_found


def test_a_model_file_keeps_its_mix_and_an_ordinary_picture_keeps_luma():
    save("ordinary.png", paint(model_coverage(), (220, 180, 90), (30, 40, 80)))
    (ordinary,), _, _ = reticle("train", "ordinary.png")
    assert ordinary["channel-mix"] == [0.301, 0.586, 0.113]
    reticle("train", "violet.png")
    (line,), _, _ = reticle("match", "-m", "violet.pm2d", "scene.png")
    assert [is_at(match) for match in line["matches"]] == [True]


def test_a_model_of_a_mix_is_trained_again_for_grey_frames():
    # The part is darker than its ground in luma, and brighter in its mix.
    part = (170, 50, 200)
    save("dim.png", paint(model_coverage(), part, GREEN))
    (chosen,), _, _ = reticle("train", "dim.png")
    assert np.dot(chosen["channel-mix"], np.subtract(part, GREEN)) > 90
    grey = cv2.cvtColor(paint(coverage(), part, GREEN), cv2.COLOR_RGB2GRAY)
    lines, _, _ = reticle("match", "-m", "dim.pm2d", save("mono.png", grey), "scene.png")
    assert [[is_at(m, within=0.3) for m in line["matches"]] for line in lines] == [[True], [True]]


def test_a_model_that_grey_frames_cannot_show_is_warned_of():
    cover = model_coverage()[..., None]
    save("clean.png", np.rint(GREEN + cover * np.subtract(VIOLET, GREEN)).astype("u1"))
    line = DECODED + " ! video/x-raw,format=GRAY8 ! pm2dmatch model=clean.png"
    (result,), (warning,) = warned_results(line, scene="scene.png")
    assert result["matches"] == []
    assert '"clean" may be missed' in warning


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("spread", ["", " ! pm2dspread"])
def test_models_with_different_mixes_are_all_found(spread):
    save("both.png", np.hstack([SCENE, paint(coverage(), (240, 240, 240), GREEN)]))
    line = DECODED + spread + " ! pm2dmatch models=<violet.png,grey.png>"
    violet, white = sorted(matches_of(line, "both.png"), key=lambda match: match["x"])
    assert (violet["model"], is_at(violet)) == ("violet", True)
    assert is_at(white, (POSE[0] + SIZE[0], *POSE[1:]))
    assert len(matches_of(line + " max-matches=1", "both.png")) == 1


def test_the_contrast_of_pm2dspread_holds_for_every_mix():
    line = DECODED + " ! pm2dspread min-contrast=250 ! pm2dmatch models=<grey.png,violet.png>"
    assert matches_of(line) == []


def source_of_aspect(ratio):
    aspect = ratio[0] / ratio[1]
    frame = paint(coverage((480, 180), aspect=aspect))
    caps = (
        f"format=GRAY8,width={frame.shape[1]},height=180,pixel-aspect-ratio={ratio[0]}/{ratio[1]}"
    )
    return raw_source(frame, f"video/x-raw,{caps}")


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize(
    ("ratio", "model_aspect", "dpi", "setting"),
    [
        ((8, 9), 1, None, ""),
        ((8, 9), 8 / 9, None, ""),
        ((2, 1), 2, None, "model-pixel-aspect-ratio=2/1"),
        ((1, 1), 0.75, (400, 300), ""),
    ],
    ids=["square picture", "cut from a frame", "stated", "in the file"],
)
def test_poses_are_in_the_frames_own_pixels(ratio, model_aspect, dpi, setting):
    picture, aspect = paint(model_coverage(model_aspect)), ratio[0] / ratio[1]
    save("model.png", picture, dpi=dpi)
    line = f"{source_of_aspect(ratio)} ! pm2dspread ! pm2dmatch model=model.png {setting}"
    (match,) = matches_of(line)
    assert is_at(match, aspect=aspect)
    assert match["score"] > 0.95

    height, width = picture.shape
    points = np.array([[(width - 1) / 2, (height - 1) / 2], [-0.5, -0.5], [width - 0.5, -0.5]])
    placed = cv2.perspectiveTransform(points[None], np.reshape(match["transform"], (3, 3)))[0]
    np.testing.assert_allclose(placed, [(match["x"], match["y"]), *match["corners"][:2]], atol=0.01)


def test_the_region_is_in_the_frames_own_pixels():
    line = source_of_aspect((2, 1)) + " ! pm2dmatch model=grey.png region=<{x},0,20,180>"
    found = [len(results(line, x=x)[0]["matches"]) for x in (45, 95)]
    assert found == [1, 0]


@pytest.mark.usefixtures("backend")
def test_a_glint_does_not_hide_a_part_in_a_deep_frame():
    deep = paint(coverage()).astype("u2") * 2 + 100
    y, x = np.mgrid[: SIZE[1], : SIZE[0]]
    glint = np.minimum(deep + 3e5 * np.exp(-((x - 200) ** 2 + (y - 30) ** 2) / 18), 65535)
    caps = f"video/x-raw,format=GRAY16_LE,width={SIZE[0]},height={SIZE[1]}"
    (match,) = matches_of(raw_source(glint.astype("u2"), caps) + " ! pm2dmatch model=grey.png")
    assert is_at(match, within=0.1)


@pytest.mark.parametrize("name", ["rggb", "gbrg16le", "YUY2", "RGB"])
def test_the_overlay_keeps_the_frames_colours(name):
    source = bayer_source(name) if name.islower() else f"{DECODED} ! video/x-raw,format={name}"
    output = launch(source + MATCH + " ! pm2doverlay ! fdsink", scene="scene.png")
    blue, green, red, _ = np.frombuffer(output, "u1").reshape(SIZE[1], SIZE[0], 4)[170, 230]
    assert green > 140
    assert max(red, blue) < 75


def test_labels_leave_small_parts_visible():
    tile = cv2.resize(paint(model_coverage()), (36, 25), interpolation=cv2.INTER_AREA)
    save("a small part with a long name.png", tile)
    scene = np.pad(np.tile(np.pad(tile, 2, "edge"), (4, 5)), 30, constant_values=40)
    words = ("-m", "a small part with a long name.png", save("many.png", scene))
    (line,), _, _ = reticle("match", *words, "--draw", "drawn.png")
    assert len(line["matches"]) == 20
    drawn = cv2.imread("drawn.png").max(axis=2)
    # A label darkens what lies under it to about a third.
    assert (drawn[scene > 150] > 100).all()
    assert (drawn < 25).any()
