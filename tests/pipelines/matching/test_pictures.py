"""Picture files of every depth, layout and orientation, as scenes and as models."""

import json
import struct
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from support import environment
from support.brackets import coverage, is_at, model_coverage, paint, reticle

SCENE = paint(coverage())
DEEP = SCENE.astype("u2") * 16
COLOUR = paint(coverage(), (220, 180, 90), (30, 40, 80))


@pytest.fixture(autouse=True)
def part_in_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cv2.imwrite("part.png", paint(model_coverage()))


def assert_found_in_each(names, **where):
    lines, complaints, _ = reticle("match", "-m", "part.png", *names)
    assert complaints == ""
    assert [line["source"] for line in lines] == list(names)
    found = {line["source"]: [is_at(m, **where) for m in line["matches"]] for line in lines}
    assert " ".join(name for name in names if found[name] != [True]) == ""


def write_packed_12_bits(name):
    even, odd = DEEP[:, 0::2], DEEP[:, 1::2]
    data = np.dstack([even >> 4, (even & 15) << 4 | odd >> 8, odd & 255]).astype("u1").tobytes()
    tags = {256: 240, 257: 180, 258: 12, 259: 1, 262: 1, 273: 8, 277: 1, 278: 180, 279: len(data)}
    directory = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    with Path(name).open("wb") as file:
        file.write(b"II*\0" + struct.pack("<I", 8 + len(data)) + data)
        file.write(struct.pack("<H", len(tags)) + directory + bytes(4))


def test_a_tiff_of_any_sample_type_and_layout_is_searched():
    flawed = SCENE / np.float32(1e4)
    flawed[3, 3:9] = [np.nan, np.inf, 1e30, 1e30, -1e9, 0]
    planes = np.moveaxis(COLOUR, 2, 0)
    rgb, planar = {"photometric": "rgb"}, {"photometric": "rgb", "planarconfig": "separate"}
    files = {f"{kind}.tif": (SCENE.astype(kind), {}) for kind in ("u4", "i8", "f2", "f4", "f8")} | {
        "i1.tif": ((SCENE - 128.0).astype("i1"), {}),
        "i2.tif": (DEEP.astype("i2") - 2000, {"byteorder": ">", "compression": "zlib"}),
        "wide.tif": (SCENE.astype("u4") << 24, {"rowsperstrip": 7}),
        "flawed.tif": (flawed, {"tile": (32, 48)}),
        "white-8.tif": (255 - SCENE, {"photometric": "miniswhite"}),
        "white-16.tif": (65535 - DEEP, {"photometric": "miniswhite"}),
        "white-float.tif": (1 - SCENE / np.float32(255), {"photometric": "miniswhite"}),
        "big.tif": (SCENE, {"bigtiff": True}),
        "planar-16.tif": (planes.astype("u2") * 4, planar | {"tile": (32, 48)}),
        "planar-float.tif": (planes.astype("f4"), planar),
        "colour-float.tif": (COLOUR.astype("f4"), rgb | {"tile": (64, 64)}),
    }
    for name, (pixels, options) in files.items():
        tifffile.imwrite(name, pixels, **options)
    write_packed_12_bits("packed.tif")
    assert_found_in_each([*files, "packed.tif"])


def test_the_other_formats_are_searched_in_any_colour_space():
    picture = Image.fromarray(COLOUR)
    picture.convert("CMYK").save("cmyk.jpg", quality=95)
    picture.convert("CMYK").save("cmyk.tif")
    picture.save("progressive.jpg", quality=95, progressive=True)
    picture.save("jpeg.tif", compression="jpeg", quality=95)
    picture.save("lossless.webp", lossless=True)
    picture.quantize(128).save("palette.tif")
    picture.quantize(128).save("palette.bmp")
    picture.save("odd [0] %d:name@.ppm")
    cv2.imwrite("deep.ppm", COLOUR.astype("u2") * 4)
    cv2.imwrite("deep.png", COLOUR.astype("u2") * 4)
    with Path("twelve.pgm").open("wb") as file:
        file.write(b"P5 240 180 4095\n" + DEEP.astype(">u2").tobytes())
    names = "cmyk.jpg cmyk.tif progressive.jpg jpeg.tif lossless.webp palette.tif palette.bmp"
    assert_found_in_each(
        [*names.split(), "odd [0] %d:name@.ppm", "deep.ppm", "deep.png", "twelve.pgm"]
    )


def stored_as(orientation, upright):
    """Return the pixels that a file with this orientation tag holds."""
    pixels = np.swapaxes(upright, 0, 1) if orientation >= 5 else upright
    pixels = pixels[:, ::-1] if orientation in {2, 3, 7, 8} else pixels
    return np.ascontiguousarray(pixels[::-1] if orientation in {3, 4, 6, 7} else pixels)


def test_every_orientation_is_turned_upright():
    names = []
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[274] = orientation
        picture = Image.fromarray(stored_as(orientation, COLOUR))
        for suffix in ("jpg", "png", "webp"):
            picture.save(f"{orientation}.{suffix}", quality=98, exif=exif)
        assert abs(cv2.imread(f"{orientation}.jpg")[..., ::-1] - COLOUR.astype(int)).mean() < 3
        for mode in ("YCbCr", "CMYK", "P"):
            converted = picture.quantize(128) if mode == "P" else picture.convert(mode)
            converted.save(f"{orientation}.{mode}.tif", tiffinfo={274: orientation, 278: 16})
        for kind in ("u1", "u2", "f4"):
            pixels, tag = stored_as(orientation, SCENE).astype(kind), (274, "H", 1, orientation, 1)
            tifffile.imwrite(f"{orientation}.{kind}.tif", pixels, extratags=[tag])
        suffixes = [
            "jpg",
            "png",
            "webp",
            "YCbCr.tif",
            "CMYK.tif",
            "P.tif",
            "u1.tif",
            "u2.tif",
            "f4.tif",
        ]
        names += [f"{orientation}.{suffix}" for suffix in suffixes]
    assert_found_in_each(names)


def test_every_page_of_a_tiff_is_searched_but_no_thumbnail(tmp_path):
    with tifffile.TiffWriter("pages.tif") as file:
        file.write(SCENE[::4, ::4], subfiletype=1)
        for pixels in (SCENE * 0, DEEP, COLOUR, SCENE.astype("f4")[:170]):
            file.write(pixels)
    lines, complaints, _ = reticle("match", "-m", "part.png", "pages.tif", "--draw", "out/")
    assert [(line["frame-id"], len(line["matches"])) for line in lines] == [
        (0, 0),
        (1, 1),
        (2, 1),
        (3, 1),
    ]
    assert (complaints, len(list(tmp_path.glob("out/pages-*.png")))) == ("", 4)


def test_equal_pages_give_equal_matches():
    tifffile.imwrite("white.tif", np.stack([255 - SCENE] * 2), photometric="miniswhite")
    tifffile.imwrite("deep.tif", np.stack([COLOUR.astype("u2") * 4] * 2), photometric="rgb")
    lines, _, _ = reticle("match", "-m", "part.png", "white.tif", "deep.tif")
    white, white_again, deep, deep_again = (line["matches"] for line in lines)
    assert (len(white), len(deep), white_again, deep_again) == (1, 1, white, deep)


def test_a_tiff_that_is_cut_off_gives_its_whole_pages_and_names_the_next(tmp_path):
    with tifffile.TiffWriter("pages.tif") as file:
        for _ in range(4):
            file.write(SCENE)
    data = (tmp_path / "pages.tif").read_bytes()
    (tmp_path / "pages.tif").write_bytes(data[: len(data) * 5 // 8])
    lines, complaints, status = reticle("match", "-m", "part.png", "pages.tif")
    assert (len(lines), status) == (2, 1)
    assert complaints.startswith("reticle: pages.tif: page 3: the TIFF file is cut off")
    assert "save it again" in complaints


def test_an_extra_sample_that_is_not_alpha_hides_nothing():
    part = cv2.imread("part.png")
    spare = np.dstack([part, part[..., 0] * 0])
    tifffile.imwrite("part.tif", spare, photometric="rgb", extrasamples=["unspecified"])
    cv2.imwrite("scene.png", SCENE)
    (line,), _, _ = reticle("match", "-m", "part.tif", "scene.png")
    assert [is_at(match) for match in line["matches"]] == [True]


def test_a_scene_with_unequal_resolutions_has_pixels_that_are_not_square():
    picture = Image.fromarray(paint(coverage(aspect=0.75)))
    names = ["scene.png", "scene.jpg", "scene.tif"]
    for name in names:
        picture.save(name, dpi=(400, 300), **({"quality": 98} if "jpg" in name else {}))
    assert_found_in_each(names, aspect=0.75)


def test_an_svg_file_is_a_picture(tmp_path):
    (tmp_path / "part.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" width="144" height="100">'
        '<rect width="144" height="100"/><path d="M12 10H132V40H42V90H12Z" fill="white"/></svg>'
    )
    cv2.imwrite("scene.png", SCENE)
    lines, complaints, _ = reticle("match", "-m", "part.svg", "scene.png")
    if "recognize the image file format" in complaints or "Unrecognized" in complaints:
        pytest.skip("GdkPixbuf has no loader for SVG")
    assert [is_at(match) for match in lines[0]["matches"]] == [True]


def test_common_files_need_no_graphicsmagick_and_give_what_it_gives():
    colour, grey = Image.fromarray(COLOUR), Image.fromarray(SCENE)
    pictures = {"rgb": colour, "rgba": colour.convert("RGBA"), "l": grey, "la": grey.convert("LA")}
    twins = {}
    for name, picture in pictures.items():
        picture.save(f"{name}.png")
        picture.save(twins.setdefault(f"{name}.png", f"{name}.tif"))
    for name, pixels in {"deep": DEEP, "deep-rgb": COLOUR.astype("u2") * 4}.items():
        cv2.imwrite(f"{name}.png", pixels)
        cv2.imwrite(twins.setdefault(f"{name}.png", f"{name}.tif"), pixels)
    for name, picture in {"rgb": colour, "l": grey, "drab": grey.convert("RGB")}.items():
        picture.save(f"{name}.jpg")
        Image.open(f"{name}.jpg").save(twins.setdefault(f"{name}.jpg", f"{name}.bmp"))

    def search(names):
        words = ["reticle", "match", "-m", "part.png", *names]
        settings = environment(LD_DEBUG="files")
        done = subprocess.run(words, env=settings, capture_output=True, text=True, check=True)
        matches = [json.loads(line)["matches"] for line in done.stdout.splitlines()]
        return matches, "libGraphicsMagick" in done.stderr

    expected, used_it = search(twins.values())
    assert used_it
    assert all(expected)
    assert search(twins) == (expected, False)
