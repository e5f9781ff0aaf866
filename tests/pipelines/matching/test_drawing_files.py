"""What is read of DXF and SVG files. ezdxf and librsvg are the independent readers."""

import itertools
import re
from pathlib import Path

import cv2
import ezdxf
import numpy as np
import pytest
from scipy.interpolate import CubicSpline
from scipy.spatial import cKDTree

from support.drawings import (
    EVERY_ELEMENT,
    contours_of,
    dxf_bytes,
    every_entity,
    plate,
    section_of,
    stored_drawing,
    train,
)
from support.tool import reticle

PLATE_AREAS = pytest.approx([80 * 50, -np.pi * 36], rel=1e-4)
PLATE_SHAPES = '<path d="M0 0H80V-50H0Z"/><circle cx="20" cy="-30" r="6"/>'


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def svg(body, root='width="100mm" height="60mm" viewBox="-10 -55 100 60"'):
    return f'<svg xmlns="http://www.w3.org/2000/svg" {root}>{body}</svg>'


def areas(contours):
    return [contour.area() for contour in contours]


def curves_by_ezdxf(layout, error):
    """Yield each entity as a polyline of x + iy that lies within `error` of it."""
    for entity in layout:
        kind = entity.dxftype()
        if kind == "INSERT":
            for copy in entity.multi_insert() if entity.mcount > 1 else [entity]:
                for curve in curves_by_ezdxf(copy.block(), error):
                    placed = copy.matrix44().transform_vertices((z.real, z.imag) for z in curve)
                    yield np.array([complex(point.x, point.y) for point in placed])
        elif kind.endswith("POLYLINE"):
            yield from curves_by_ezdxf(entity.virtual_entities(), error)
        elif kind == "LINE":
            yield np.array([complex(p.x, p.y) for p in (entity.dxf.start, entity.dxf.end)])
        elif kind in {"ARC", "CIRCLE", "ELLIPSE", "SPLINE"}:
            yield np.array([complex(point.x, point.y) for point in entity.flattening(error)])


def assert_same_curves(contours, curves, tolerance):
    """Every point of the curves lies on the contours, and both are equally long."""
    ours = [contour.points(np.sqrt(tolerance) / 2) for contour in contours]
    starts, ends = np.concatenate(ours), np.concatenate([np.roll(own, -1) for own in ours])
    theirs = np.concatenate(curves)
    # The tree aborts on a run of zeros once another library has made the process flush subnormal
    # numbers to zero, so the points are moved off the axes.
    tree = cKDTree(np.column_stack([starts.real, starts.imag]) + np.pi)
    near = tree.query(np.column_stack([theirs.real, theirs.imag]) + np.pi, 6)[1]
    chords, offsets = (ends - starts)[near], theirs[:, None] - starts[near]
    distances = abs(offsets - (offsets / chords).real.clip(0, 1) * chords)
    assert distances.min(axis=1).max() < tolerance
    length = sum(abs(np.diff(curve)).sum() for curve in curves)
    assert abs(ends - starts).sum() == pytest.approx(length, rel=5e-4)


# DXF


@pytest.mark.parametrize("seed", range(4))
def test_every_entity_lies_where_ezdxf_puts_it(seed):
    document = every_entity(seed)
    contours = contours_of("a.dxf", dxf_bytes(document, binary=seed % 2))
    assert len(contours) == 18
    assert_same_curves(contours, list(curves_by_ezdxf(document.modelspace(), 1e-3)), 3e-4)


def test_a_spline_of_fit_points_is_the_cubic_spline_through_them():
    points = np.array([(0, 0), (20, 35), (45, 28), (60, 40), (80, 0)])
    document = ezdxf.new(units=4)
    document.modelspace().add_spline(points)
    document.modelspace().add_line(points[0], points[-1])
    knots = np.append(0, np.cumsum(np.hypot(*np.diff(points, axis=0).T)))
    spline = CubicSpline(knots, points, bc_type="natural")
    curves = [spline(np.linspace(0, knots[-1], 500)) @ [1, 1j], np.array([0, 80 + 0j])]
    assert_same_curves(contours_of("a.dxf", dxf_bytes(document)), curves, 1e-3)


RESAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "byte order mark": lambda text: "\ufeff" + text,
    "comment and empty lines": lambda text: f"\n\n999\nby hand\n{text}\n\n\x1a",
    "small letters": str.lower,
    "decimal commas": lambda text: re.sub(r"(?m)^(-?\d+)\.(\d+)$", r"\1,\2", text),
    "no EOF": lambda text: text[: text.rindex("  0\nEOF")],
}


@pytest.mark.parametrize("change", RESAVED)
def test_a_resaved_dxf_file_gives_the_same_model(change):
    text = dxf_bytes(plate()).decode()
    train("a.dxf", text)
    clean = Path("drawing.pm2d").read_bytes()
    train("A.DXF", RESAVED[change](text))
    assert Path("drawing.pm2d").read_bytes() == clean


@pytest.mark.parametrize("binary", [False, True])
def test_autocad_12_has_no_units_until_they_are_given(binary):
    content = dxf_bytes(plate("R12"), binary)
    assert "states no units; set drawing-units" in train("a.dxf", content, status=1)
    assert areas(contours_of("a.dxf", content, "--drawing-units", "mm")) == PLATE_AREAS


@pytest.mark.parametrize(
    ("code", "options", "millimetres"),
    [
        (1, [], 25.4),
        (5, [], 10),
        (6, [], 1000),
        (13, [], 0.001),
        (4, ["--drawing-units", "Inch"], 25.4),
        (0, ["--drawing-units", "0.5 mm"], 0.5),
    ],
)
def test_the_unit_sets_the_models_size(code, options, millimetres):
    document = plate()
    document.header["$INSUNITS"] = code
    train("a.dxf", dxf_bytes(document), "--pixel-size", millimetres / 2, *options)
    assert stored_drawing("drawing.pm2d")[0] == pytest.approx(millimetres)
    (info,), _ = reticle("train", "drawing.pm2d", "-o", "again.pm2d")
    assert (info["width"], info["height"]) == pytest.approx((172, 112), abs=1)


def test_annotations_and_hidden_lines_are_no_edges():
    document = plate()
    space = document.modelspace()
    document.linetypes.add("AXIS", [1.0, 0.7, -0.3])
    document.layers.add("off").off()
    document.layers.add("frozen").freeze()
    document.layers.add("axes", linetype="AXIS")
    space.add_text("part 7")
    space.add_mtext("0\\PSECTION")
    space.add_linear_dim((0, -9), (0, 0), (80, 0)).render()
    space.add_hatch().paths.add_polyline_path([(1, 1), (9, 1), (9, 9)])
    space.add_point((5, 5))
    for own in {"linetype": "AXIS"}, {"color": 77}:
        space.add_line((-5, 30), (90, 30), own)
    for layer in "off", "frozen", "axes", "Defpoints":
        space.add_circle((20, 30), 40, {"layer": layer})
    document.layout().add_line((0, 0), (297, 0))
    document.blocks.new("unused").add_line((0, 0), (9, 9))
    # ezdxf does not write the group that makes a line invisible.
    content = dxf_bytes(document).replace(b" 62\n77\n", b" 60\n1\n")
    assert areas(contours_of("a.dxf", content)) == PLATE_AREAS


@pytest.mark.parametrize("version", ["R2000", "R2010"])
def test_layers_are_chosen_by_name(version):
    document = plate(version)
    document.layers.add("Löcher Ω").off()
    document.blocks.new("hole").add_circle((0, 0), 5)
    document.modelspace().add_blockref("hole", (60, 20), {"layer": "Löcher Ω"})
    document.modelspace().add_line((0, -9), (80, -9), {"layer": "Notes"})
    content = dxf_bytes(document)
    complaint = train("a.dxf", content, status=1)
    assert 'open at (0, -9) on layer "Notes"' in complaint
    assert 'set layers to the part\'s own among "0", "Notes"' in complaint
    assert areas(contours_of("a.dxf", content, "--layers", "0")) == PLATE_AREAS
    assert contours_of("a.dxf", content, "--layers", "0, löcher Ω")[2].circle() == pytest.approx(
        (60, 20, 10)
    )
    complaint = train("a.dxf", content, "--layers", "0,cut", status=2)
    assert 'layers names "cut", but the drawing has only "0", "Notes"' in complaint


def loose_plate(gap):
    document = ezdxf.new(units=4)
    corners = [(0, 0), (80, 0), (80, 50), (0, 50), (0, gap)]
    for start, end in itertools.pairwise(corners):
        document.modelspace().add_line(start, end)
    document.modelspace().add_circle((20, 30), 6)
    return document


def test_small_gaps_close_and_lines_drawn_twice_count_once():
    document = loose_plate(0.004)
    space = document.modelspace()
    space.add_line((80, 50), (80, 0))
    space.add_line((3, 3), (3, 3))
    space.add_arc((20, 30), 6, 45, 200)
    space.add_arc((20, 30), 6, 200, 45)
    space.add_lwpolyline([(80, 0), (0, 0), (0, 50), (80, 50)], close=True)
    assert areas(contours_of("a.dxf", dxf_bytes(document))) == PLATE_AREAS


def test_circles_are_recognised_however_they_are_drawn():
    k = 4 * 0.5523
    shapes = f"""<path d="M0 0H90V-50H0Z"/>
        <path d="M6-10a4 4 0 0 1 8 0"/><path d="M6-10a4 4 0 0 0 8 0"/>
        <path transform="translate(22 -10)"
              d="M4 0C4 {k} {k} 4 0 4S-4 {k} -4 0 -{k} -4 0 -4 4 -{k} 4 0Z"/>
        <rect x="30" y="-14" width="8" height="8" rx="9"/>
        <ellipse cx="23" cy="-10" rx="2" ry="4" transform="scale(2 1)"/>
        <ellipse cx="58" cy="-10" rx="4" ry="3.95"/>
        <rect x="66" y="-14" width="8.1" height="8" rx="4"/>"""
    contours = contours_of("a.svg", svg(f'<g fill="none" stroke="red">{shapes}</g>'))
    expected = [pytest.approx((x, 10, 8), abs=1e-6) for x in (10, 22, 34, 46)]
    assert [contour.circle() for contour in contours] == [None, *expected, None, None]


def test_one_part_of_a_sheet_is_chosen_with_its_holes():
    document = plate()
    for x, radius in (110, 20), (110, 15), (110, 9), (20, 3):
        document.modelspace().add_circle((x, 30), radius)
    content = dxf_bytes(document)
    whole = contours_of("a.dxf", content)
    assert [contour.part for contour in whole] == [0, 0, 1, 1, 2, 3]
    (info,), _ = reticle("train", "drawing.pm2d", "-o", "again.pm2d")
    counts = {"parts": 4, "contours": 6, "circles": 5}
    assert info["drawing"] == {"unit": 1, "width": 130, "height": 50, **counts}
    assert list(np.sign(areas(whole))) == [1, -1, 1, -1, 1, 1]
    ring = contours_of("a.dxf", content, "--drawing-part", 2)
    assert [contour.circle()[2] for contour in ring] == pytest.approx([40, 30])
    assert "shows only 4 parts" in train("a.dxf", content, "--drawing-part", 5, status=2)


def plate_with(add):
    document = plate()
    add(document)
    return dxf_bytes(document)


def add_endless_block(document):
    document.blocks.new("loop").add_blockref("loop", (1, 1))
    document.modelspace().add_blockref("loop", (0, 0))


def add_huge_array(document):
    document.blocks.new("empty")
    document.modelspace().add_blockref("empty", (0, 0)).grid((30000, 30000), (1, 1))


def text_only():
    document = ezdxf.new(units=4)
    document.modelspace().add_text("to do")
    return dxf_bytes(document)


BAD_DXF = {
    'open at (0, 0) on layer "0", 0.3 from the nearest': lambda: dxf_bytes(loose_plate(0.3)),
    "there is nothing in the drawing": text_only,
    "the file is empty": lambda: b"",
    "does not start as a drawing does": lambda: b"part 7, 80 by 50\n",
    "DWG file cannot be read": lambda: b"AC1027" + bytes(100),
    "cut off": lambda: dxf_bytes(plate()).split(b"CIRCLE")[0],
    "is cut off": lambda: dxf_bytes(plate(), binary=True).split(b"AcDbCircle")[0] + b"\0\12\0\1",
    "no group code": lambda: dxf_bytes(plate()).replace(b"AcDbCircle\n", b""),
    '"six" is not a number': lambda: dxf_bytes(plate()).replace(b" 40\n6.0", b" 40\nsix"),
    "outlines cross each other near (8": lambda: plate_with(
        lambda document: document.modelspace().add_circle((80, 25), 5)
    ),
    "CIRCLE does not lie flat": lambda: plate_with(
        lambda document: document.modelspace().add_circle((0, 0), 5, {"extrusion": (0, 1, 0)})
    ),
    "REGION cannot be read": lambda: plate_with(
        lambda document: document.modelspace().add_region()
    ),
    '"other" is not in the file': lambda: plate_with(
        lambda document: document.modelspace().add_blockref("other", (0, 0))
    ),
    "holds itself": lambda: plate_with(add_endless_block),
    "too complex": lambda: plate_with(add_huge_array),
}


@pytest.mark.parametrize("cause", BAD_DXF)
def test_a_bad_dxf_file_is_an_error(cause):
    complaint = train("a.dxf", BAD_DXF[cause](), status=1)
    assert '"a.dxf"' in complaint
    assert cause in complaint
    assert not Path("drawing.pm2d").exists()


# SVG


def test_every_element_lies_where_librsvg_paints_it():
    contours = contours_of("a.svg", EVERY_ELEMENT, "--drawing-units", "mm")
    # With no scale, the file is a picture.
    reticle("train", "a.svg", "-o", "picture.pm2d")
    picture = section_of("picture.pm2d", b"PICT")
    painted = np.frombuffer(picture, np.uint8, 900 * 1200, 72).reshape(900, 1200) > 127
    points = [10 * contour.points(0.1) for contour in contours]
    corners = [np.int32(16 * (np.column_stack([own.real, -own.imag]) - 0.5)) for own in points]
    filled = cv2.fillPoly(np.zeros(painted.shape, np.uint8), corners, 1, shift=4)
    assert len(contours) == 14
    assert not cv2.erode(np.uint8(filled != painted), np.ones((3, 3))).any()


@pytest.mark.parametrize(
    ("root", "millimetres"),
    [
        ('width="4in" height="3in" viewBox="0 0 400 300"', 0.254),
        ('width="20cm" height="90cm" viewBox="0,0,100,100"', 2),
        ('height="144pt" viewBox="0 0 10 100"', 0.508),
        ('width="210mm" height="297mm"', 25.4 / 96),
        ('width="744" height="1052" xmlns:inkscape="i" inkscape:version="0.48.4"', 25.4 / 90),
        ('width="744" height="1052" xmlns:inkscape="i" inkscape:version="1.2"', 25.4 / 96),
    ],
)
def test_an_svg_files_unit_follows_from_its_page(root, millimetres):
    train("a.svg", svg(PLATE_SHAPES, root))
    unit, contours = stored_drawing("drawing.pm2d")
    assert unit == pytest.approx(millimetres)
    assert contours[1].circle() == pytest.approx((20, 30, 12))


def test_an_svg_files_annotations_are_no_edges():
    notes = """<rect x="-10" y="-55" width="100" height="60" fill="#FFF"/><text>7</text>
        <path d="M-5-30H90" stroke="red" stroke-dasharray="4 1"/>
        <marker id="arrow"><path d="M0 0L9 3V-3Z"/></marker>
        <g style="display:none"><circle r="9"/></g>"""
    for encoding in "utf-8-sig", "utf-16":
        content = svg(notes + PLATE_SHAPES).encode(encoding)
        assert areas(contours_of("a.svg", content)) == PLATE_AREAS


def test_an_svg_files_layers_are_its_groups():
    content = svg(
        f"""<g id="layer1" xmlns:inkscape="i" inkscape:label="Cut">
        {PLATE_SHAPES}<circle display="none" cx="40" cy="-9" r="5"/></g>
        <g id="notes"><line x2="9" y1="4" y2="4" stroke="red"/></g>
        <g id="spare" display="none"><circle cx="60" cy="-20" r="5"/></g>"""
    )
    assert 'open at (0, -4) on layer "notes"' in train("a.svg", content, status=1)
    assert areas(contours_of("a.svg", content, "--layers", "cut")) == PLATE_AREAS
    assert len(contours_of("a.svg", content, "--layers", "layer1,spare")) == 3


BAD_SVG = {
    "states no units": svg(PLATE_SHAPES, 'width="100" height="60"'),
    "no units; set drawing-units": svg(PLATE_SHAPES, 'viewBox="0 0 100 60"'),
    "there is nothing in the drawing": svg("<text>to do</text>"),
    "open at (0, 0)": svg('<path d="M0 0H80V-50H0" fill="none" stroke="red"/>'),
    "XML is damaged": svg(PLATE_SHAPES)[:-20],
    "attribute d of <path>": svg('<path d="M0 0H80V-50L0"/>'),
    "attribute transform of <g>": svg(f'<g transform="turn(3)">{PLATE_SHAPES}</g>'),
    "attribute r of <circle>": svg('<circle r="6,5"/>'),
    '"b.svg#hole", which is not in the file': svg('<use href="b.svg#hole"/>'),
    "leads back to itself": svg('<g id="a"><use href="#a"/></g>'),
    "too small for a model": svg('<circle r="0.1"/>'),
    "too large for a model": svg('<circle r="9000"/>'),
    "set origin to a point near it": svg('<circle cx="1e7" r="20"/>'),
}


@pytest.mark.parametrize("cause", BAD_SVG)
def test_a_bad_svg_file_is_an_error(cause):
    complaint = train("a.svg", BAD_SVG[cause], status=2 if "for a model" in cause else 1)
    assert '"a.svg"' in complaint
    assert cause in complaint


# Real drawings


def test_real_dxf_files_have_the_curves_that_ezdxf_reads(outside_data):
    paths = sorted((outside_data / "jobs" / "drawings").glob("*.[dD][xX][fF]"))
    assert paths
    for path in paths:
        space = ezdxf.readfile(path).modelspace()
        contours = contours_of("a.dxf", path.read_bytes(), "--pixel-size", 1)
        assert_same_curves(contours, list(curves_by_ezdxf(space, 1e-4)), 1e-5)
        circles = [contour.circle() for contour in contours if contour.circle()]
        drawn = [
            (*circle.dxf.center.vec2, 2 * circle.dxf.radius) for circle in space.query("CIRCLE")
        ]
        assert np.array(circles) == pytest.approx(np.array(drawn))


def test_a_real_svg_file_has_its_holes(outside_data):
    content = (outside_data / "jobs" / "drawings" / "tray-easy1.svg").read_text()
    contours = contours_of("a.svg", content)
    radii = re.findall(r'A ([\d.]+),[^"]* z"', content[content.index("</defs>") :])
    diameters = [contour.circle()[2] for contour in contours if contour.circle()]
    assert diameters == pytest.approx([2 * float(radius) for radius in radii], abs=1e-4)
