"""Model pictures in the formats that users have, both valid and damaged."""

import json
import os

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from support import failure, results

LINE = "filesrc location={scene} ! decodebin ! videoconvert ! pm2dspread ! pm2dmatch model={model}"


@pytest.fixture
def part(scenes):
    return cv2.imread(str(scenes("clean") / "part-a.png"), cv2.IMREAD_GRAYSCALE)


def matches_of(scenes, model):
    (line,) = results(LINE, scene=scenes("clean") / "frame-0000.png", model=model)
    return line["matches"]


def assert_all_found(scenes, matches, min_score=0.95):
    truth = json.loads((scenes("clean") / "truth.jsonl").read_text())["matches"]
    assert len(matches) == len(truth)
    for true in truth:
        (match,) = [m for m in matches if np.hypot(m["x"] - true["x"], m["y"] - true["y"]) < 0.15]
        assert match["score"] >= min_score


def in_colour(part):
    return np.dstack([part // 2, part, part // 3])


@pytest.mark.parametrize(
    ("name", "convert"),
    [
        ("colour.png", in_colour),
        ("ten-bit.png", lambda part: part.astype(np.uint16) * 3),
        ("sixteen-bit-colour.png", lambda part: in_colour(part).astype(np.uint16) * 257),
        ("photo.jpg", in_colour),
        ("windows.bmp", np.copy),
        ("scan.tiff", np.copy),
        ("plain.pgm", np.copy),
        ("ten-bit.tiff", lambda part: part.astype(np.uint16) * 3),
        ("ten-bit-colour.tiff", lambda part: in_colour(part).astype(np.uint16) * 3),
        ("ten-bit.pgm", lambda part: part.astype(np.uint16) * 3),
    ],
)
def test_any_common_picture_is_a_model(scenes, part, tmp_path, name, convert):
    cv2.imwrite(str(tmp_path / name), convert(part))
    assert_all_found(scenes, matches_of(scenes, tmp_path / name))


def write_text_pgm(path, deep):
    with path.open("w", newline="\r\n") as file:
        file.write("P2\n# a comment\n{1} {0}\n1023\n".format(*deep.shape))
        np.savetxt(file, deep, "%d")


@pytest.mark.parametrize(
    "write",
    [
        lambda path, deep: tifffile.imwrite(path, deep, byteorder=">", compression="zlib"),
        lambda path, deep: tifffile.imwrite(path, np.dstack([deep] * 3), tile=(48, 64)),
        lambda path, deep: Image.fromarray(np.uint8(deep // 3)).quantize(64).save(path, "PNG"),
        write_text_pgm,
    ],
    ids=["big-endian TIFF", "tiled TIFF", "palette PNG", "text PGM"],
)
def test_rarer_layouts_are_read_whatever_the_name(scenes, part, tmp_path, write):
    write(tmp_path / "model", part.astype(np.uint16) * 3)
    assert_all_found(scenes, matches_of(scenes, tmp_path / "model"))


def test_alpha_masks_what_lies_beside_the_part(scenes, part, tmp_path):
    picture = np.pad(part, 60, mode="edge")
    stripes = np.ones(picture.shape, bool)
    stripes[55:-55, 55:-55] = False
    picture[stripes & (np.arange(picture.shape[1]) % 24 < 12)] = 200
    alpha = np.zeros_like(picture)
    alpha[62:-62, 62:-62] = 255
    cv2.imwrite(str(tmp_path / "plain.png"), picture)
    cv2.imwrite(str(tmp_path / "masked.png"), np.dstack([picture] * 3 + [alpha]))
    assert matches_of(scenes, tmp_path / "plain.png") == []
    assert_all_found(scenes, matches_of(scenes, tmp_path / "masked.png"))


def test_the_pose_is_that_of_the_pictures_centre(scenes, part, tmp_path):
    cv2.imwrite(str(tmp_path / "off-centre.png"), np.pad(part, ((0, 0), (0, 200)), mode="edge"))
    matches = matches_of(scenes, tmp_path / "off-centre.png")
    for match in matches:
        match["x"] -= 100 * np.cos(np.radians(match["angle"]))
        match["y"] += 100 * np.sin(np.radians(match["angle"]))
    assert_all_found(scenes, matches)


def test_a_models_name_is_any_text(scenes, tmp_path):
    name = "Größe 'B' 100%d v1.2"
    (tmp_path / f"{name}.png").write_bytes((scenes("clean") / "part-a.png").read_bytes())
    matches = matches_of(scenes, tmp_path / f"{name}.png")
    assert {match["model"] for match in matches} == {name}


def encoded(picture, extension=".png"):
    return cv2.imencode(extension, picture)[1].tobytes()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path, part: None, "No such file"),
        (lambda path, part: path.mkdir(), "not a regular file"),
        (lambda path, part: os.mkfifo(path), "not a regular file"),
        (lambda path, part: path.write_bytes(b""), "empty"),
        (lambda path, part: path.write_text("no picture\n"), "no readable PNG"),
        (lambda path, part: path.write_bytes(encoded(part)[:900]), "cut off or damaged"),
        (lambda path, part: path.write_bytes(encoded(part, ".jpg")[:2500]), "cut off"),
        (lambda path, part: path.write_bytes(encoded(part, ".bmp")[:15000]), "cut off"),
        (lambda path, part: path.write_bytes(encoded(part, ".pgm")[:15000]), "cut off"),
        (lambda path, part: path.write_bytes(encoded(part, ".tif")[:2500]), "cut off"),
        (lambda path, part: path.write_bytes(encoded(np.uint16(part), ".pgm")[:15000]), "cut off"),
        (lambda path, part: path.write_bytes(b"P5 2 1 1023\r\n" + bytes(4)), "a byte too long"),
        (lambda path, part: path.write_bytes(b"P5 2 -1 1023\n"), "PGM header"),
        (lambda path, part: tifffile.imwrite(path, np.complex64(part)), "real numbers"),
        (lambda path, part: path.write_bytes(encoded(part * 0 + 128)), "blank"),
        (lambda path, part: path.write_bytes(encoded(part[:1, :1])), "too few edges"),
        (lambda path, part: path.write_bytes(encoded(np.zeros((1, 20000), "u1"))), "limit"),
        (lambda path, part: path.write_bytes(b"P5 60000 60000 255 " + bytes(5000)), "limit"),
    ],
)
def test_a_bad_model_is_an_error_that_names_file_and_cause(part, tmp_path, spoil, cause):
    model = tmp_path / "bad.png"
    spoil(model, part)
    line = "pm2dtestsrc num-buffers=1 ! pm2dmatch model={model} ! fakesink"
    complaint = failure(line, model=model)
    assert str(model) in complaint
    assert cause in complaint


def test_no_model_is_an_error():
    assert "set model=" in failure("pm2dtestsrc num-buffers=1 ! pm2dmatch ! fakesink")
