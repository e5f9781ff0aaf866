"""What scalarview draws on a frame: spots, the beam centre and resolution rings."""

import numpy as np
import pytest

from support import failure, launch, warned_results
from support.frames import source

SHAPE = (120, 150)
GEOMETRY = "beam-x=60.5 beam-y=70.5 distance=0.01 pixel-size=1e-4 wavelength=1"
RED, GREEN, BLUE = range(3)


def view(folder, frame, line, order="RGBA"):
    """Return the picture as [y, x, RGB]."""
    output = launch(f"{source(folder, frame)} ! {line} ! video/x-raw,format={order} ! fdsink")
    pixels = np.frombuffer(output, "u1").reshape(*SHAPE, 4).astype(int)
    assert (pixels[..., 3] == 255).all()
    return pixels[..., [order.index(colour) for colour in "RGB"]]


def where_coloured(picture, channel):
    """Return the rows and columns of the pixels in which that channel stands out."""
    return np.nonzero(picture[..., channel] > np.delete(picture, channel, axis=2).max(axis=2) + 30)


@pytest.mark.parametrize("order", ["RGBA", "BGRA"])
def test_the_beam_and_a_ring_lie_where_the_geometry_puts_them(tmp_path, order):
    line = f"scalarview min=0 max=9 beam=true rings=2.5 {GEOMETRY}"
    picture = view(tmp_path, np.zeros(SHAPE, "u1"), line, order)
    rows, columns = where_coloured(picture, RED)
    assert (rows.mean(), columns.mean()) == pytest.approx((70, 60), abs=0.1)
    rows, columns = where_coloured(picture, BLUE)
    radii = np.hypot(rows - 70, columns - 60)[rows > 70]  # The label is in the upper half.
    assert radii.size > 100
    assert radii == pytest.approx(100 * np.tan(2 * np.arcsin(1 / 5)), abs=1)


def test_a_listed_spot_gets_a_circle_through_the_decoder(tmp_path):
    frame = np.zeros(SHAPE, "<u2")
    frame[29:32, 99:102] = 50
    line = "bslz4encode ! spotfind list-spots=true ! bslz4decode ! scalarview"
    rows, columns = where_coloured(view(tmp_path, frame, line), GREEN)
    assert (rows.mean(), columns.mean()) == pytest.approx((30, 100), abs=0.1)
    assert where_coloured(view(tmp_path, frame, f"{line} spots=false"), GREEN)[0].size == 0


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("rings=auto", "no geometry"),
        ("rings=3 beam-x=1 beam-y=1", "distance"),
        ("spots=true", "list"),
    ],
)
def test_what_cannot_be_drawn_gives_one_warning(tmp_path, settings, words):
    frames = source(tmp_path, np.zeros(SHAPE, "u1")).replace("height=120", "height=60")
    lines, (warning,) = warned_results(f"{frames} ! scalarview {settings}")
    assert (len(lines), words in warning) == (2, True)


def test_bad_rings_are_an_error():
    assert "rings=2,-1" in failure("detectortestsrc ! scalarview rings=2,-1 ! fakesink")
