"""What a call of the Python package costs beyond the C call, on a frame of 1280x1024."""

import statistics
import subprocess
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import reticle
from reticle._arrays import FORMATS, address_of, image_of, members_of, pointer_to
from reticle._camera import as_camera_frame
from reticle._filters import _grid_of
from reticle._folding import ProjectionView
from reticle._kernels import ffi, lib

WIDTH, HEIGHT = 1280, 1024
SECONDS_PER_JOB = 1.5
Job = Callable[[], object]
NULL = ffi.NULL


def generated(source: str, caps: str, dtype: str) -> Any:
    line = f"gst-launch-1.0 -q {source} ! {caps} ! fdsink"
    return np.frombuffer(subprocess.check_output(line.split()), dtype)


def bare(function: Any, *arguments: object) -> Job:
    """Return the C call, with its arguments made beforehand. cffi adds about 0.3 microseconds."""
    if not function(*arguments):
        raise RuntimeError(f"{function.__name__} failed")
    return lambda: function(*arguments)


def compare(name: str, ours: Job, in_c: Job) -> None:
    """Print the medians of calls that take turns, so that a change of load affects both alike."""
    times: list[list[int]] = [[], []]
    end = time.process_time() + SECONDS_PER_JOB
    while time.process_time() < end:
        for job, own in zip((in_c, ours), times, strict=True):
            start = time.thread_time_ns()
            job()
            own.append(time.thread_time_ns() - start)
    base = statistics.median(times[0])
    extra = statistics.median(python - c for c, python in zip(*times, strict=True))
    print(f"{name:34} {base / 1e3:9.0f} {extra / 1e3:9.1f} {extra / base:8.1%}")


def compare_finding() -> None:
    grey = "video/x-raw,format=GRAY8"
    part = generated("pm2dtestsrc pattern=model num-buffers=1", grey, "u1")
    frame = generated("pm2dtestsrc num-buffers=1", f"{grey},width={WIDTH},height={HEIGHT}", "u1")
    model, frame = reticle.Model(part.reshape(round(part.size**0.5), -1)), frame.reshape(HEIGHT, -1)
    # Both calls use the same handle, since where its memory lies changes the time by a few percent.
    engine, pool = model._finder._take(as_camera_frame("frame", frame, "RGB"), {"n_threads": 1})
    pool.put_back(engine)
    matcher = engine.groups[0].matcher
    options = ffi.new("ReticlePm2dOptions *", lib.RETICLE_PM2D_OPTIONS_DEFAULTS)
    result = ffi.new("ReticlePm2dResult *")
    in_c = bare(
        lib.reticle_pm2d_matcher_find, matcher, image_of(frame), NULL, options, result, 1, NULL
    )
    compare(f"Model.find, {result.n_matches} parts", lambda: model.find(frame, n_threads=1), in_c)


def compare_folding(frames: Any) -> None:
    frame, codec = frames[0], lib.reticle_bslz4_new(NULL)
    chunk, out = reticle.bslz4_encode(frame), np.empty_like(frame)
    compare(
        "bslz4_decode",
        lambda: reticle.bslz4_decode(chunk, frame.shape, frame.dtype, out=out, n_threads=1),
        bare(
            *(lib.reticle_bslz4_decode, codec, chunk, len(chunk), ffi.from_buffer(out)),
            *(out.size, out.itemsize, 1, NULL),
        ),
    )

    size = WIDTH, HEIGHT, lib.RETICLE_FORMAT_U16
    first = image_of(frame)[0]

    def fold_in_c() -> None:
        block = np.empty(lib.reticle_projection_size(*size), "u1")
        fold = lib.reticle_fold_new(ffi.from_buffer(block), *size, NULL)
        lib.reticle_python_fold_stack(
            fold, first, frames.strides[0], len(frames), (1, 65535), 1, NULL
        )
        lib.reticle_fold_finish(fold)

    compare(f"fold, {len(frames)} frames", lambda: reticle.fold(frames, n_threads=1), fold_in_c)

    projection = reticle.fold(frames)
    view, hints = ProjectionView(projection), ffi.new("ReticleShadowHints *")
    finder, maker = lib.reticle_shadow_finder_new(NULL), lib.reticle_mask_maker_new(NULL)
    marks, mask = (pointer_to("uint8_t", np.empty(frame.shape, "u1")) for _ in range(2))
    found = ffi.new("ReticleShadow *")
    lib.reticle_mask_maker_set_shadow(maker, marks, 0, NULL)
    find = bare(lib.reticle_shadow_finder_find, finder, view.pointer, hints, marks, found, 1, NULL)
    make = bare(lib.reticle_mask_make, maker, view.pointer, mask, 1, NULL)
    compare(
        "find_shadow",
        lambda: reticle.find_shadow(projection, n_threads=1),
        lambda: (find(), make()),
    )


def compare_analyses(frame: Any) -> None:
    finder = reticle.SpotFinder(list_spots=True, n_threads=1)
    count = finder.find(frame).count
    handle, _, run, summary, _ = finder._handles._idle[0]
    pixels = address_of(frame), frame.strides[0]
    in_c = bare(lib.reticle_python_find_spots, handle, run, *pixels, summary, NULL)
    compare(f"SpotFinder.find, {count} spots listed", lambda: finder.find(frame), in_c)

    geometry = reticle.Geometry(WIDTH / 2, HEIGHT / 2, 0.1, 75e-6, 1)
    integrator = reticle.RadialIntegrator(geometry, n_threads=1)
    integrator.integrate(frame)
    in_c = bare(lib.reticle_python_integrate, *integrator._handles._idle[0][:2], *pixels, NULL)
    compare("RadialIntegrator.integrate", lambda: integrator.integrate(frame), in_c)


def compare_filters(frame: Any) -> None:
    out, taps = np.empty_like(frame), ffi.new("double[9]")
    lib.reticle_conv_preset(b"sobel-x", taps)
    sizes = WIDTH, HEIGHT, FORMATS[frame.dtype], FORMATS[frame.dtype], 1
    plan = ffi.new("ReticlePythonConv *", (lib.RETICLE_CONV_DEFAULTS, *sizes))
    plan.conv.kernels = taps
    compare(
        f"conv3x3, {frame.dtype}",
        lambda: reticle.conv3x3(frame, "sobel-x", out=out, n_threads=1),
        bare(
            lib.reticle_python_convolve,
            plan,
            address_of(frame),
            frame.strides[0],
            address_of(out),
            NULL,
        ),
    )
    gradient, grid = reticle.dnfr(frame, n_threads=1), _grid_of(frame.shape, 4)._handles._idle[0]
    state = ffi.new("ReticleDnfrState *", [members_of(frame)])
    compare(
        f"dnfr, {frame.dtype}",
        lambda: reticle.dnfr(frame, out=gradient, n_threads=1),
        bare(
            *(lib.reticle_dnfr_apply, grid, state),
            *(ffi.new("ReticleDnfrWeights *", [1]), image_of(gradient), 1, NULL),
        ),
    )


def run(build: Path) -> None:
    warnings.simplefilter("ignore", reticle.DoubtWarning)
    caps = f"video/x-scalar,format=U16,width={WIDTH},height={HEIGHT}"
    frames = generated("detectortestsrc num-buffers=8", caps, "u2").reshape(-1, HEIGHT, WIDTH)
    print(f"The Python package on {WIDTH}x{HEIGHT} pixels and one thread, in CPU microseconds")
    print(f"{'call':34} {'in C':>9} {'added':>9} {'share':>8}")
    compare_finding()
    compare_folding(np.tile(frames, (8, 1, 1)))
    compare_analyses(frames[0])
    for dtype in "u1", "f4":
        compare_filters(frames[0].astype(dtype))
