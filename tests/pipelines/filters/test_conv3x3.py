"""conv3x3, compared with OpenCV's filter2D."""

import cv2
import numpy as np
import pytest

from support import failure, launch
from support.frames import FORMATS, source, through

RANDOM = np.random.default_rng(3)
TAPS = RANDOM.uniform(-0.2, 0.4, (3, 3))
SOBEL = np.array([[-1.0, 0, 1], [-2, 0, 2], [-1, 0, 1]])
SCHARR = np.array([[-3.0, 0, 3], [-10, 0, 10], [-3, 0, 3]])
LAPLACE = np.array([[0.0, 1, 0], [1, -4, 1], [0, 1, 0]])
AS_FLOATS = "video/x-scalar,format=F32"


def as_property(taps):
    return "<" + ",".join(map(repr, np.ravel(taps).tolist())) + ">"


def some_frame(dtype, shape):
    kind = np.dtype(dtype).kind
    low, high = (0.5, 100) if kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.random.default_rng(shape).uniform(low, high, shape).astype(dtype)


def filtered(frame, taps, border=cv2.BORDER_CONSTANT):
    """Return what filter2D gives. It takes neither 32-bit integers nor signed bytes directly."""
    if frame.dtype in ("u4", "i4", "i1"):
        limits = np.iinfo(frame.dtype)
        return filtered(frame.astype(float), taps, border).clip(limits.min, limits.max)
    return cv2.filter2D(frame, -1, taps, borderType=border)


def assert_close(ours, theirs):
    tolerance = 1e-5 * np.abs(theirs).max() if ours.dtype.kind == "f" else 1
    np.testing.assert_allclose(ours.astype(float), theirs.astype(float), atol=tolerance, rtol=0)


@pytest.mark.parametrize("method", ["direct", "im2col"])
@pytest.mark.parametrize("name", FORMATS)
def test_every_type_gives_what_filter2d_gives(tmp_path, backend, name, method):
    frame = some_frame(FORMATS[name], (23, 131))
    line = f"conv3x3 kernel={as_property(TAPS)} method={method} memory-budget=40000"
    assert_close(through(tmp_path, frame, line), filtered(frame, TAPS))


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (70, 1), (2, 2), (9, 67)])
@pytest.mark.parametrize(
    ("name", "dtype"), [("gray8", "u1"), ("gray16-le", "<u2"), ("gray16-be", ">u2")]
)
def test_grey_video_of_any_size_and_stride_keeps_its_format(tmp_path, backend, shape, name, dtype):
    (height, width), size = shape, np.dtype(dtype).itemsize
    padded = some_frame(dtype, (height, width + 6))
    padded.tofile(tmp_path / "in")
    line = (
        f"filesrc location={tmp_path}/in ! rawvideoparse format={name} width={width} "
        f"height={height} plane-strides=<{padded.strides[0]}> frame-size={padded.nbytes} ! "
        f"conv3x3 kernel={as_property(TAPS)} ! video/x-raw ! fdsink"
    )
    ours = np.frombuffer(launch(line), dtype).reshape(height, -1)[:, :width]
    assert_close(ours, filtered(padded[:, :width].astype(f"u{size}"), TAPS))


def test_the_presets_form_a_bank_in_floats_when_downstream_asks(tmp_path, backend):
    presets = {
        "identity": np.outer([0, 1, 0], [0, 1, 0]),
        "blur": np.outer([1, 2, 1], [1, 2, 1]) / 16,
        "box": np.ones((3, 3)) / 9,
        "sharpen": np.outer([0, 1, 0], [0, 1, 0]) - LAPLACE,
        "sobel-x": SOBEL,
        "sobel-y": SOBEL.T,
        "scharr-x": SCHARR,
        "scharr-y": SCHARR.T,
        "laplace": LAPLACE,
    }
    frame = some_frame("u1", (20, 90))
    line = f"conv3x3 kernel={','.join(presets)} border=replicate divisor=4 offset=-7 ! {AS_FLOATS}"
    for ours, taps in zip(through(tmp_path, frame, line, "f4"), presets.values(), strict=True):
        assert_close(ours, filtered(frame.astype(float), taps / 4, cv2.BORDER_REPLICATE) - 7)


def test_each_channel_gets_the_whole_bank(tmp_path, backend):
    frame = some_frame("f8", (2, 5, 7))
    ours = through(tmp_path, frame, f"conv3x3 kernel={as_property([TAPS, SOBEL])}")
    assert_close(ours, np.array([filtered(plane, k) for plane in frame for k in (TAPS, SOBEL)]))


def test_colour_video_gives_its_luma():
    line = "videotestsrc num-buffers=1 ! video/x-raw,format=NV12,width=72,height=10 !"
    luma = np.frombuffer(launch(f"{line} fdsink")[:720], "u1").reshape(10, 72)
    ours = np.frombuffer(launch(f"{line} conv3x3 kernel=laplace ! fdsink"), "u1").reshape(10, 72)
    assert_close(ours, filtered(luma, LAPLACE))


@pytest.mark.parametrize("method", ["direct", "im2col"])
def test_a_sentinel_is_kept_and_does_not_affect_its_neighbours(tmp_path, backend, method):
    frame = np.full((9, 80), 100, "u4")
    frame[4] = frame[:, 33] = 2**32 - 1
    line = f"conv3x3 kernel=blur border=replicate method={method}"
    assert (through(tmp_path, frame, line, sentinel=2**32 - 1) == frame).all()
    floats = through(tmp_path, frame, f"{line} ! {AS_FLOATS}", "f4", sentinel=2**32 - 1)
    np.testing.assert_array_equal(floats, np.where(frame == 100, 100, np.nan))


@pytest.mark.parametrize("method", ["direct", "im2col"])
def test_a_nan_reaches_only_the_results_that_depend_on_it(tmp_path, backend, method):
    frame = some_frame("f4", (20, 90))
    frame[9, 40] = np.nan
    ours = through(tmp_path, frame, f"conv3x3 kernel=sobel-x method={method}")
    assert np.argwhere(np.isnan(ours)).tolist() == [[y, x] for y in (8, 9, 10) for x in (39, 41)]


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ("kernel=<1,2,3>", "kernel has 3 numbers"),
        ("kernel=<>", "kernel has 0 numbers"),
        ("kernel=<1,2,3,4,nan,6,7,8,9>", 'kernel: "nan" is not a finite number'),
        ("kernel=<1,2,3,4,1e300,6,7,8,9>", "kernel: number 5"),
        ("kernel=1,blur", "blur follows 1 numbers"),
        ("kernel=emboss", "sobel-x"),
        ("kernel=" + "box," * 257, "1 to 256 kernels"),
        ("divisor=0", "divisor is 0"),
        ("method=im2col memory-budget=100", "memory-budget 100 is too small"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_settings_are_named(tmp_path, settings, complaint):
    line = f"{source(tmp_path, some_frame('u1', (4, 9)))} ! conv3x3 {settings} ! fakesink"
    assert complaint in failure(line)


def test_a_bank_whose_results_are_too_large_is_refused():
    line = "fakesrc num-buffers=1 ! video/x-scalar,format=U8,width=30000,height=30000 ! "
    assert "limit" in failure(line + f"conv3x3 kernel={'box,' * 200} ! fakesink")
