"""Writes drawings, and reads back the contours that a model file keeps of them."""

import io
import struct
from dataclasses import dataclass
from pathlib import Path

import ezdxf
import numpy as np

from support.tool import reticle

# The test drawings span about 100 mm, so their models train in a moment at this size.
PIXEL_SIZE = 0.5


@dataclass(frozen=True)
class Contour:
    vertices: np.ndarray  # x + iy
    bulges: np.ndarray
    part: int

    def points(self, spacing):
        """Return points along the contour. Each arc is sampled round its centre."""
        pieces = []
        ends = np.roll(self.vertices, -1)
        for start, end, bulge in zip(self.vertices, ends, self.bulges, strict=True):
            n = max(1.6 * abs(end - start) / spacing, 200 * abs(bulge))
            steps = np.linspace(0, 1, int(n) + 2)[:-1]
            if abs(bulge) < 1e-7:
                pieces.append(start + (end - start) * steps)
            else:
                centre = start + (end - start) * complex(0.5, (1 - bulge**2) / (4 * bulge))
                pieces.append(centre + (start - centre) * np.exp(4j * np.arctan(bulge) * steps))
        return np.concatenate(pieces)

    def area(self):
        """Return the area, which is negative for a hole."""
        points = self.points(np.abs(self.vertices - self.vertices[0]).max() / 500)
        return (points.conj() * np.roll(points, -1)).imag.sum() / 2

    def circle(self):
        """Return x, y and the diameter, or None if the contour is no circle."""
        if len(self.vertices) != 2 or abs(self.bulges.sum()) != 2:
            return None
        centre = self.vertices.mean()
        return centre.real, centre.imag, abs(self.vertices[1] - self.vertices[0])


def section_of(path, tag):
    """Return a model file from the start of a section's content."""
    data, at = Path(path).read_bytes(), 12
    while data[at : at + 4] != tag:
        at += 8 + struct.unpack_from("<I", data, at + 4)[0]
    return data[at + 8 :]


def stored_drawing(path):
    """Return the unit and the contours in a model file, as docs/formats.md lays them out."""
    data = section_of(path, b"DRAW")
    unit, _, _, n_contours, n_vertices, _ = struct.unpack_from("<2d4I", data)
    heads = np.frombuffer(data, "<u4", 2 * n_contours, 32).reshape(-1, 2)
    rows = np.frombuffer(data, "<f8", 3 * n_vertices, 32 + heads.nbytes).reshape(-1, 3)
    owns = np.split(rows, np.cumsum(heads[:-1, 0]))
    return unit, [
        Contour(own[:, 0] + 1j * own[:, 1], own[:, 2], part)
        for own, part in zip(owns, heads[:, 1], strict=True)
    ]


def train(name, content, *options, status=0):
    """Write a drawing, and train drawing.pm2d on it. Return the complaint."""
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    scale = [] if "--pixel-size" in options else ["--pixel-size", PIXEL_SIZE]
    return reticle("train", name, "-o", "drawing.pm2d", *scale, *options, status=status)[1]


def contours_of(name, content, *options):
    train(name, content, *options)
    return stored_drawing("drawing.pm2d")[1]


def dxf_bytes(document, binary=False):
    stream = io.BytesIO() if binary else io.StringIO()
    document.write(stream, fmt="bin" if binary else "asc")
    return stream.getvalue() if binary else document.encode(stream.getvalue())


def plate(version="R2010"):
    """Return a DXF document in millimetres: a plate of 80x50 with a hole of 12 at (20, 30)."""
    document = ezdxf.new(version, units=4)
    document.modelspace().add_polyline2d([(0, 0), (80, 0), (80, 50), (0, 50)], close=True)
    document.modelspace().add_circle((20, 30), 6)
    return document


def every_entity(seed):
    """Return a DXF document with a closed shape of each kind, placed by mirrored, nested blocks."""
    rng = np.random.default_rng(seed)
    document = ezdxf.new("R2010", units=4)

    def ring(n):
        angles = (np.arange(n) + rng.uniform(-0.2, 0.2, n)) * 2 * np.pi / n
        return [(z.real, z.imag) for z in rng.uniform(4, 5, n) * np.exp(1j * angles)]

    def side():
        return {"extrusion": (0, 0, rng.choice([-1, 1]))}

    def bulged():
        return [(*point, rng.uniform(-0.2, 0.4)) for point in ring(5)]

    def with_chord(block, entity):
        block.add_line(entity.start_point, entity.end_point)

    def loose_lines(block):
        points = ring(6)
        for i in rng.permutation(6):
            block.add_line(*[points[i], points[i - 1]][:: rng.choice([-1, 1])])

    def open_spline(block):
        points = ring(7)
        block.add_rational_spline(points, rng.uniform(0.5, 2, 7), degree=int(rng.integers(2, 6)))
        block.add_line(points[0], points[-1])

    start = rng.uniform(0, 6)
    shapes = [
        loose_lines,
        open_spline,
        lambda block: block.add_circle((1, 0.5), 4, side()),
        lambda block: with_chord(block, block.add_arc((1, 0), 4, 300, 200, dxfattribs=side())),
        lambda block: block.add_ellipse((1, 0), (3, 2), 0.6, dxfattribs=side()),
        lambda block: with_chord(
            block, block.add_ellipse((1, 0), (3, 2), 0.6, start, start + 4, side())
        ),
        lambda block: block.add_lwpolyline(bulged(), "xyb", close=True, dxfattribs=side()),
        lambda block: block.add_polyline2d(bulged(), "xyb", close=True, dxfattribs=side()),
        lambda block: block.add_spline().set_closed([(*point, 0) for point in ring(6)]),
    ]
    row = document.blocks.new("row")
    for i, add in enumerate(shapes):
        add(document.blocks.new(f"shape{i}", base_point=rng.uniform(-0.5, 0.5, 2)))
        x = rng.choice([-1, 1]) * rng.uniform(0.7, 1.1)
        scales = {"xscale": x, "yscale": abs(x) if rng.random() < 0.5 else rng.uniform(0.7, 1.1)}
        row.add_blockref(f"shape{i}", (16 * i, 0), {"rotation": rng.uniform(0, 360), **scales})
    array = document.modelspace().add_blockref("row", (9, 4), {"rotation": 30, **side()})
    array.grid((2, 1), (18, 1))
    return document


EVERY_ELEMENT = """<?xml version="1.0"?>
<!DOCTYPE svg [<!ENTITY size "9">]>
<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"
     width="1200" height="900" viewBox="0 0 120 90">
  <style>/* a { comment } */ .off, #gone { display: none } g.part { fill: white }</style>
  <defs>
    <path id="leaf" d="M0 0q5-8 10 0t-2 8T0 9z"/>
    <symbol id="tile" viewBox="1 1 4 2"><polygon points="1,1 5,1.5 2,3"/></symbol>
  </defs>
  <rect width="100%" height="100%"/>
  <g class="part" fill-rule="evenodd">
    <rect x="3" y="3" width="20" height="14" rx="6" ry="3"/>
    <rect x="-5" y="-4" width="10" height="8" transform="translate(36 10),rotate(25)skewX(20)"/>
    <circle cx="50%" cy="10" r="&size;"/>
    <ellipse cx="85" cy="10" rx="10" ry="5" transform="rotate(-30 85 10)"/>
    <polyline points="100,3 117,5 110,20 105,9"/>
    <path d="M5 30c5-9 15-9 20 0s-5 15-10 12C9 45 3 38 5 30Zm8 0h5v5H13z"/>
    <path d="M35 30a9 5 30 1 1 10 8A20 20 0 0 0 35 30"/>
    <path d="M60 30a1 1 0 0012 6l.5-1e1-6,0z" style="fill: white"/>
    <use xlink:href="#leaf" x="85" y="30"/>
    <use href="#leaf" transform="matrix(-1 .2 .1 1.3 115 28) skewY(10)"/>
    <use xlink:href="#tile" x="5" y="55" width="24" height="24"/>
    <svg x="40" y="55" width="30" height="24" viewBox="0 0 10 10" preserveAspectRatio="xMaxYMin">
      <g transform="scale(1 .8)"><circle cx="5" cy="6" r="4"/></g>
    </svg>
    <svg x="80" y="55" width="30" height="24" viewBox="0 0 10 10" preserveAspectRatio="none">
      <a><path d="M1 1H9V9Z"/></a>
    </svg>
    <circle class="other off" cx="60" cy="45" r="40"/>
    <circle id="gone" cx="60" cy="45" r="30"/>
    <circle visibility="hidden" cx="60" cy="45" r="20"/>
    <circle fill="none" cx="60" cy="45" r="25"/>
  </g>
</svg>
"""
