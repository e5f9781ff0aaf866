"""What holds for every call: strides, bad input, threads and fork()."""

import inspect
import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest

import reticle
from support import ROOT, environment, launch
from support.brackets import coverage, model_coverage, paint
from support.runs import FRAMES, write_stack

pytestmark = pytest.mark.filterwarnings("ignore::reticle.DoubtWarning")

PART, SCENE = (paint(each).astype("u2") for each in (model_coverage(), coverage()))
MODEL = reticle.Model(PART)
GEOMETRY = reticle.Geometry(41, 28, 0.01, 1e-4, 1)
# Each takes a frame, and gives what can be compared with ==.
JOBS = {
    "find": lambda frame: MODEL.find(frame, polarity="either"),
    "train": lambda frame: reticle.Model(frame).outline().tobytes(),
    "fold": lambda frame: reticle.fold([frame, frame]).sum.tobytes(),
    "spots": lambda frame: reticle.find_spots(frame).list.tobytes(),
    "profile": lambda frame: reticle.radial_profile(frame, GEOMETRY).intensity.tobytes(),
    "conv3x3": lambda frame: reticle.conv3x3(frame, "blur").tobytes(),
    "dnfr": lambda frame: reticle.dnfr(frame, input="orientation").tobytes(),
    "dnfr-epi": lambda frame: reticle.dnfr(frame, input="epi").tobytes(),
}


def views_of(frame):
    """Yield arrays that equal the frame, and lie in memory in other ways."""
    yield np.pad(frame, 3)[3:-3, 3:-3]
    yield frame[::-1].copy()[::-1]
    yield frame[:, ::-1].copy()[:, ::-1]
    yield np.asfortranarray(frame)
    yield frame.repeat(2, 0).repeat(2, 1)[::2, ::2]
    yield frame.astype(frame.dtype.newbyteorder())
    yield np.frombuffer(b"\0" + frame.tobytes(), frame.dtype, offset=1).reshape(frame.shape)
    yield memoryview(frame)


@pytest.mark.parametrize("job", JOBS)
def test_any_strides_give_the_same_result(job):
    expected = JOBS[job](SCENE)
    for view in views_of(SCENE):
        assert JOBS[job](view) == expected
    repeated = np.broadcast_to(SCENE[90], SCENE.shape)
    if job != "train":
        assert JOBS[job](repeated) == JOBS[job](repeated.copy())


def test_a_crop_that_is_upside_down_is_not_copied():
    frame = np.zeros((700, 700), "u2")[650:50:-1, 50:650]
    out, finder = np.empty(frame.shape, "u2"), reticle.SpotFinder()
    tracemalloc.start()
    MODEL.find(frame), finder.find(frame), reticle.conv3x3(frame, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < frame.nbytes / 4


@pytest.mark.parametrize("job", JOBS)
def test_an_array_of_the_wrong_type_or_rank_raises_an_error_that_says_so(job):
    for wrong in "int64", "complex64", "float16", "bool", "object", "datetime64[s]":
        with pytest.raises(TypeError, match=f"has the type {wrong.partition('[')[0]}"):
            JOBS[job](SCENE.astype(wrong))
    for wrong in None, "frame.png", {}, np.ma.masked_equal(SCENE, 0):
        with pytest.raises(TypeError, match="array"):
            JOBS[job](wrong)
    for wrong in SCENE[0, 0], SCENE[0], SCENE[None, None], np.stack([SCENE] * 2):
        with pytest.raises(reticle.Error, match="has the shape"):
            JOBS[job](wrong)
    for wrong in SCENE[:0], SCENE[:, :0], np.broadcast_to(SCENE[0, 0], (2**33, 2**10)):
        with pytest.raises(reticle.Error, match=r"frame|picture"):
            JOBS[job](wrong)


def test_frames_that_change_within_a_run_raise_an_error_that_names_the_frame():
    with pytest.raises(reticle.Error, match=r"frame 12: .*size.* from \(21, 30\) to \(20, 30\)"):
        reticle.fold(iter([*FRAMES, FRAMES[0, 1:]]))
    with pytest.raises(reticle.Error, match=r"frame 1: .*type.* from uint16 to int32"):
        reticle.fold([FRAMES[0], FRAMES[1].astype("i4")])
    for run in reticle.SpotFinder().find, reticle.RadialIntegrator(GEOMETRY).integrate:
        run(SCENE)
        with pytest.raises(reticle.Error, match="change size within the run"):
            run(SCENE.T)
        assert run(SCENE)


def test_an_error_of_the_frames_own_iterator_passes_through():
    def unplugged():
        yield from FRAMES
        raise ConnectionError

    with pytest.raises(ConnectionError):
        reticle.fold(unplugged())


PROJECTION = reticle.fold(FRAMES)
OUT = np.empty_like(SCENE)
MISTAKES = {
    "min_score=7 is outside": lambda: MODEL.find(SCENE, min_score=7),
    "min_score=nan is outside": lambda: MODEL.find(SCENE, min_score=np.nan),
    "min_score must be a number": lambda: MODEL.find(SCENE, min_score="0.7"),
    "minscore is no setting; is it min_score": lambda: MODEL.find(SCENE, minscore=0.7),
    "region is not kept with a model": lambda: reticle.Model(PART, region=(0, 0, 9, 9)),
    "scale-min": lambda: MODEL.find(SCENE, scale_min=2),
    "polarity='both' is not one of": lambda: MODEL.find(SCENE, polarity="both"),
    "region's width=0": lambda: MODEL.find(SCENE, region=(0, 0, 0, 9)),
    "format='YUV'": lambda: MODEL.find(SCENE, format="YUV"),
    "must be a Calibration": lambda: MODEL.find(SCENE, calibration="camera.yaml"),
    "edges": lambda: reticle.Model(np.zeros((50, 50), "u1")),
    "rect: ": lambda: reticle.Model(PART, rect=(0, 0, 999, 9)),
    "mask": lambda: reticle.Model(PART, mask=np.ones((3, 3), bool)),
    "models is empty": lambda: reticle.Matcher([]),
    "no model file": lambda: reticle.Model.load(__file__),
    "not a regular file": lambda: reticle.Model.load("."),
    "test_calls.py: ": lambda: reticle.Geometry.load(__file__),
    "there are no frames": lambda: reticle.fold([]),
    "must have 3 dimensions": lambda: reticle.fold(SCENE),
    "an h5py dataset, not str": lambda: reticle.fold("run.h5"),
    "above max_valid": lambda: reticle.fold(FRAMES, min_valid=3, max_valid=2),
    "sentinel": lambda: reticle.fold(FRAMES, sentinel=-1),
    "n_threads=-1": lambda: reticle.fold(FRAMES, n_threads=-1),
    "must be a Projection": lambda: reticle.find_shadow(SCENE),
    "count has the shape": lambda: reticle.find_shadow(
        reticle.Projection(PROJECTION.sum, PROJECTION.max, PROJECTION.count[1:])
    ),
    "both beam_x and beam_y": lambda: reticle.find_shadow(PROJECTION, beam_x=3),
    "mask has the shape": lambda: reticle.find_shadow(PROJECTION, mask=SCENE),
    "pixel_mask has the shape": lambda: reticle.find_spots(SCENE, pixel_mask=FRAMES[0]),
    "need a geometry": lambda: reticle.SpotFinder(d_min=2),
    "gives no resolution": lambda: reticle.find_spots(SCENE, reticle.Geometry(1, 1)),
    "unit=q-nm": lambda: reticle.RadialIntegrator(reticle.Geometry(1, 1)),
    "angstrom, not metres": lambda: reticle.Geometry(1, 1, wavelength=1e-10),
    "kernel='edge' is not one of identity": lambda: reticle.conv3x3(SCENE, "edge"),
    "kernel has the shape": lambda: reticle.conv3x3(SCENE, np.ones((5, 5))),
    "divisor": lambda: reticle.conv3x3(SCENE, divisor=0),
    "out overlaps": lambda: reticle.conv3x3(OUT, out=OUT),
    "out has the shape": lambda: reticle.conv3x3(SCENE, out=OUT[1:]),
    "out must be writable": lambda: reticle.conv3x3(SCENE, out=OUT[::-1]),
    "has the node -1": lambda: reticle.Graph([[0, -1]], 5),
    "the graph has 5": lambda: reticle.dnfr(SCENE, reticle.Graph([[0, 1]], 5)),
    "bytes": lambda: reticle.bslz4_decode(reticle.bslz4_encode(PART), (10**6, 10**6), "u2"),
    "must hold numbers": lambda: reticle.bslz4_decode(reticle.bslz4_encode(np.ones(8)), 8, object),
    "multiple of 8": lambda: reticle.bslz4_encode(PART, block_size=3),
    "homography": lambda: reticle.Calibration(np.eye(2)),
    "must both have": lambda: reticle.Calibration.from_points(np.eye(4), np.eye(4)),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_an_error_that_names_it(message):
    with pytest.raises((TypeError, reticle.Error), match=message):
        MISTAKES[message]()


def test_saving_replaces_no_other_file():
    Path("notes.txt").write_text("precious")
    with pytest.raises(reticle.Error, match="exists and is no model file"):
        MODEL.save("notes.txt")
    with pytest.raises(reticle.Error, match="exists and is no calibration file"):
        reticle.Calibration(np.eye(3)).save("notes.txt")
    MODEL.save("part.pm2d")
    MODEL.save("part.pm2d")
    with pytest.raises(FileNotFoundError, match=r"absent/part.pm2d"):
        MODEL.save("absent/part.pm2d")
    assert sorted(os.listdir()) == ["notes.txt", "part.pm2d"]  # noqa: PTH208
    Path("part.pm2d").write_bytes(Path("part.pm2d").read_bytes()[:-9])
    with pytest.raises(reticle.DamagedError, match=r"part.pm2d: "):
        reticle.Model.load("part.pm2d")


def test_a_damaged_chunk_is_an_error_that_names_the_file_and_the_frame():
    with h5py.File("run.h5", "w") as file:
        data = write_stack(file, "data", FRAMES)
        chunk = data.id.read_direct_chunk((7, 0, 0))[1]
        for damaged in chunk[:-3], chunk[:16] + b"\xff" * (len(chunk) - 16):
            data.id.write_direct_chunk((7, 0, 0), damaged)
            for read in reticle.fold, lambda data: list(reticle.read_frames(data)):
                with pytest.raises(reticle.DamagedError, match=r"^run.h5:/data: frame 7: "):
                    read(data)
    with pytest.raises(reticle.Error, match="closed"):
        reticle.fold(data)


def test_a_checksum_finds_a_flipped_bit():
    launch("detectortestsrc num-buffers=1 ! bslz4encode ! hdf5sink location=run.h5")
    with h5py.File("run.h5", "r+") as file:
        data = file["entry/data/data"]
        chunk = bytearray(data.id.read_direct_chunk((0, 0, 0))[1])
        chunk[-6] ^= 1
        data.id.write_direct_chunk((0, 0, 0), bytes(chunk))
        with pytest.raises(reticle.DamagedError, match=r"frame 0: .*checksum"):
            reticle.fold(data)


def test_threads_share_a_model_and_a_finder():
    frames = [np.roll(SCENE, shift, 1) for shift in range(12)]
    finder, integrator = reticle.SpotFinder(), reticle.RadialIntegrator(GEOMETRY, bins=5)

    def job(frame):
        profile = integrator.integrate(frame)
        return MODEL.find(frame), finder.find(frame).strong_pixels, list(profile.intensity)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(job, frames)) == list(map(job, frames))


def run_script(script):
    np.savez("arrays.npz", part=PART, scene=SCENE)
    start = "import numpy as np, reticle\npart, scene = np.load('arrays.npz').values()\n"
    subprocess.run(
        [sys.executable, "-c", start + script], env=environment(), timeout=120, check=True
    )


def test_a_kernel_runs_without_the_gil():
    # With this switch interval, the main thread gets the GIL only when the worker releases it. It
    # then sees a result that is written in part, which it can only do while the kernel runs.
    run_script("""
import sys, threading
frame = np.ones((1500, 1500), "u1")
sys.setswitchinterval(1e4)
for attempt in range(1000):
    out = np.zeros(frame.shape, "f4")
    worker = threading.Thread(target=lambda: reticle.conv3x3(frame, out=out, n_threads=1))
    worker.start()
    while worker.is_alive() and not out[-1, -1]:
        if out[0, 0] and not out[-1, -1]:
            sys.exit()
        worker.join(1e-4)
sys.exit("no thread ran beside the kernel")
""")


def test_children_that_are_forked_in_mid_search_use_the_parents_model():
    run_script("""
import multiprocessing, threading
model = reticle.Model(part)
expected = model.find(scene)
def search(_):
    return model.find(scene), int(reticle.fold([scene]).sum.sum())
def search_for_ever():
    while not done.is_set():
        search(0)
done = threading.Event()
threading.Thread(target=search_for_ever).start()
try:
    with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
        assert pool.map(search, range(6), 1) == [(expected, scene.sum())] * 6
finally:
    done.set()
""")


def test_the_package_loads_no_gstreamer_and_no_h5py():
    run_script("""
import sys
assert reticle.Model(part).find(scene) and "h5py" not in sys.modules
assert not any(name in open("/proc/self/maps").read() for name in ("libgst", "libglib"))
""")


def test_everything_public_has_a_docstring_and_is_in_the_reference():
    reference = (ROOT / "docs" / "python-reference.md").read_text(encoding="utf-8")
    for name in reticle.__all__:
        thing = getattr(reticle, name)
        members = [name for name in vars(thing) if name[0] != "_"] if inspect.isclass(thing) else []
        for member in members:
            value = inspect.getattr_static(thing, member)
            if isinstance(value, property | classmethod) or inspect.isfunction(value):
                assert value.__doc__, f"{name}.{member}"
        assert thing.__doc__, name
        for word in name, *members, *({*getattr(thing, "__annotations__", ())} - {"return"}):
            assert word[0] == "_" or word in reference, f"{name}: {word}"
