"""Models from a rectangle of a picture, their origins, and the model file of docs/formats.md."""

import struct

import cv2
import numpy as np
import pytest

from kit.make_scenes import Pose
from support import failure
from support.parts import assert_poses, find, place
from support.shapes import bracket, model_of, ring, scene_of

PART = bracket()
MODEL = model_of(PART)
POSE = Pose(150.4, 140.8, -130)
FRAME = scene_of((300, 280), [(PART, POSE)])


def checksummed(body):
    fnv = 0xCBF29CE484222325
    for byte in body:
        fnv = (fnv ^ byte) * 0x100000001B3 % 2**64
    return body + struct.pack("<Q", fnv)


def version_1(picture, mask=None, origin=None, levels=0, version=1):
    """Return a model file written from the documented layout, which every release must read."""
    sizes = version, *picture.shape[::-1], picture.itemsize, mask is not None, origin is not None
    header = struct.pack(
        "<8s6I4i3d", b"\x89RPM2D\r\n", *sizes, levels, 0, 0, 0, 0, *origin or (0, 0)
    )
    return checksummed(header + picture.tobytes() + (b"" if mask is None else mask.tobytes()))


def section(tag, content=b""):
    return tag + struct.pack("<I", len(content)) + content


def training_section(origin=None):
    return section(b"TRNG", struct.pack("<4i3d", 0, 0, 0, origin is not None, 0, *origin or (0, 0)))


def picture_section(picture, alignment=(1, 0, 0, 0, 1, 0)):
    header = struct.pack("<6I6d", *picture.shape[::-1], picture.itemsize, 1, 0, 1, *alignment)
    return section(b"PICT", header + picture.tobytes())


def version_2(*sections):
    """Return a model file of tagged sections, written from the documented layout."""
    return checksummed(b"\x89RPM2D\r\n\2\0\0\0" + b"".join(sections) + section(b"STOP"))


def test_a_rectangle_a_mask_and_an_origin_go_into_the_model_file(tmp_path):
    photo = scene_of((500, 400), [(PART, Pose(285, 165)), (ring(12), Pose(320, 125))], noise=0)
    mask = np.full_like(photo, 255)
    mask[105:145, 300:340] = 0
    cv2.imwrite(str(tmp_path / "mask.png"), mask)
    saved = tmp_path / "part.pm2d"
    matches = find(
        FRAME,
        photo,
        "model-rect=<200,100,171,131> mask={mask} origin=<240,145.5> save-model={saved}",
        mask=tmp_path / "mask.png",
        saved=saved,
    )
    (match,) = assert_poses(matches, [Pose(*place(POSE, -45, -19.5), POSE.angle)], pixels=0.05)
    assert match["score"] > 0.98
    assert find(FRAME, saved) == matches
    piece = np.s_[100:231, 200:371]
    assert saved.read_bytes() == version_2(
        training_section((40, 45.5)),
        picture_section(photo[piece]),
        section(b"MASK", (mask[piece] // 255).tobytes()),
        section(b"crop", struct.pack("<4i", 500, 400, 200, 100)),
    )


@pytest.mark.parametrize("picture", [MODEL, MODEL.astype(np.uint16) * 9], ids=["8 bit", "16 bit"])
def test_a_version_1_file_is_read(tmp_path, picture):
    path = tmp_path / "old.pm2d"
    path.write_bytes(version_1(picture, np.ones_like(MODEL), (0, 65), levels=3))
    (match,) = assert_poses(find(FRAME, path), [Pose(*place(POSE, -85, 0), POSE.angle)])
    assert match["model"] == "old"


VALID = version_1(MODEL)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(VALID[:10], "damaged", id="no header"),
        pytest.param(VALID[:5000], "damaged", id="cut off"),
        pytest.param(VALID + b"\n", "damaged", id="too long"),
        pytest.param(VALID[:9000] + b"\1" + VALID[9001:], "damaged", id="one byte"),
        pytest.param(checksummed(VALID[:12] + b"\xff" * 8 + VALID[20:-8]), "damaged", id="size"),
        pytest.param(version_1(MODEL, version=3), "version 3", id="newer"),
        pytest.param(version_1(MODEL, levels=99), "levels=99", id="levels"),
        pytest.param(version_1(MODEL, origin=(np.nan, 0)), "origin", id="origin"),
    ],
)
def test_a_bad_model_file_is_an_error_that_names_file_and_cause(tmp_path, content, cause):
    model = tmp_path / "bad.pm2d"
    model.write_bytes(content)
    complaint = failure("pm2dtestsrc num-buffers=1 ! pm2dmatch model={to} ! fakesink", to=model)
    assert str(model) in complaint
    assert cause in complaint.replace(str(model), "")


def test_saving_never_overwrites_a_picture(tmp_path):
    model = tmp_path / "part.png"
    cv2.imwrite(str(model), MODEL)
    before = model.read_bytes()
    line = "pm2dtestsrc num-buffers=1 ! pm2dmatch model={model} save-model={model} ! fakesink"
    assert "is no model file" in failure(line, model=model)
    assert model.read_bytes() == before


def setting(name, value):
    return section(b"SRCH", f"{name}\0{value}\0".encode())


def test_a_version_2_file_is_read_and_its_optional_sections_are_skipped(tmp_path):
    path = tmp_path / "new.pm2d"
    moved = np.pad(MODEL, ((3, 0), (7, 0)), mode="edge")
    path.write_bytes(
        version_2(
            section(b"note", b"from a later release"),
            training_section((0, 65)),
            picture_section(MODEL),
            picture_section(moved, (1, 0, 7, 0, 1, 3)),
        )
    )
    (match,) = assert_poses(find(FRAME, path), [Pose(*place(POSE, -85, 0), POSE.angle)])
    assert match["score"] > 0.98


PICTURE = picture_section(MODEL)
VALID_2 = version_2(PICTURE)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(VALID_2[:5000], "cut off", id="cut off"),
        pytest.param(VALID_2[:-16], "cut off", id="no end"),
        pytest.param(VALID_2 + b"\n", "longer", id="too long"),
        pytest.param(VALID_2[:13] + b"X" + VALID_2[14:], "checksum", id="one byte"),
        pytest.param(version_2(), "no picture", id="empty"),
        pytest.param(version_2(PICTURE, section(b"NEWS")), '"NEWS"', id="later section"),
        pytest.param(version_2(section(b"MASK"), PICTURE), "mask", id="mask first"),
        pytest.param(version_2(picture_section(MODEL, [np.nan] * 6)), "damaged", id="alignment"),
        pytest.param(version_2(PICTURE, setting("model", "x")), '"model"', id="no search setting"),
        pytest.param(version_2(PICTURE, setting("min-score", 7)), "min-score=7", id="range"),
    ],
)
def test_a_bad_version_2_file_is_an_error_that_names_file_and_cause(tmp_path, content, cause):
    test_a_bad_model_file_is_an_error_that_names_file_and_cause(tmp_path, content, cause)


def test_a_file_keeps_the_search_settings_that_were_set_and_a_set_property_wins(tmp_path):
    small = Pose(150.4, 140.8, -130, 0.7)
    frame, saved = 255 - scene_of((300, 280), [(PART, small)]), tmp_path / "part.pm2d"
    settings = "scale-min=0.65 polarity=either region=<0,0,9,9> save-model={saved}"
    assert find(frame, MODEL, settings, saved=saved) == []
    assert setting("scale-min", 0.65) + setting("polarity", "either") in saved.read_bytes()
    assert_poses(find(frame, saved), [small])
    assert_poses(find(frame, saved, "scale-max=0.8"), [small])
    assert find(frame, saved, "polarity=same") == []
    assert find(frame, None, "models=<[part,model={saved},scale-min=1]>", saved=saved) == []


def test_settings_that_cannot_be_searched_with_are_not_saved(tmp_path):
    line = "pm2dtestsrc num-buffers=1 ! pm2dmatch circle=40 scale-min=2 save-model={to} ! fakesink"
    assert "scale-min 2" in failure(line, to=tmp_path / "hole.pm2d")
    assert not (tmp_path / "hole.pm2d").exists()
