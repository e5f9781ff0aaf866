"""The CUDA back end: its results beside the CPU's, its transfers and its machine code."""

import json
import re
import shutil
import struct
import subprocess

import h5py
import pytest

import devices
from kit import make_dataset, make_scenes
from support import BUILD, ROOT, environment, failure, launch, run, warned_results
from support.parts import FRAMES, match_suite
from support.runs import assert_truth

FOLD = "hdf5src location={master} ! bslz4decode ! framefold ! hdf5sink location={out}"
COUNTS = (
    r"cuda stand-in: h2d_bytes=(\d+) d2h_bytes=(\d+) launches=(\d+) leaked=(\d+)"
    r" waits=\d+ calls=\d+ staged_bytes=\d+\n"
)


@pytest.fixture
def gpu():
    return devices.gpu(BUILD) or pytest.skip("this build has no CUDA back end")


@pytest.fixture
def standin():
    return devices.standin(BUILD) or pytest.skip("this build has no stand-in driver")


def traffic(standin, line, **values):
    """Return how many bytes were uploaded to the GPU and downloaded from it."""
    done = run(line, env=standin | {"RETICLE_STANDIN_REPORT": "1"}, **values)
    counts = re.fullmatch(COUNTS, done.stderr.decode())
    assert (done.returncode, bool(counts)) == (0, True), done.stderr
    up, down, launches, leaked = map(int, counts.groups())
    assert (launches > 0, leaked) == (True, 0)
    return up, down


@pytest.mark.parametrize("suite", make_scenes.SUITES)
def test_the_gpu_finds_the_same_matches_as_the_cpu(scenes, gpu, suite):
    folder = scenes(suite, 13, 1)
    (expected,), (line,) = match_suite(folder), match_suite(folder, "backend=cuda", env=gpu)
    assert len(line["matches"]) == len(expected["matches"])
    for match in expected["matches"]:
        same = [
            other
            for other in line["matches"]
            if all(abs(other[key] - match[key]) <= 0.01 for key in ("x", "y", "angle", "score"))
        ]
        assert [other["model"] for other in same] == [match["model"]]


def test_a_frame_is_uploaded_once_and_under_a_twentieth_is_downloaded(scenes, standin):
    folder = scenes("clean", 11, 5)
    line = (
        "multifilesrc location={folder}/frame-%04d.png caps=image/png,framerate=30/1 ! pngdec ! "
        "pm2dspread ! queue ! pm2dmatch model={model} ! resultjson ! fakesink"
    )
    up, down = traffic(standin, line, folder=folder, model=next(folder.glob("part-*.png")))
    assert 1 <= up / (5 * 1280 * 1024) <= 1.1
    assert down / (5 * 1280 * 1024) <= 0.05


@pytest.mark.parametrize("suite", ["clutter", "multi"])
def test_a_busy_frame_is_searched_with_no_list_downloaded(scenes, standin, suite):
    """Only a search that runs one stage at a time copies more than its summary to the host."""
    folder = scenes(suite, 13, 1)
    line = (
        FRAMES + " ! pm2dspread backend=cuda ! pm2dmatch backend=cuda models=<{models}> ! fakesink"
    )
    models = ",".join(f'"{path}"' for path in folder.glob("part-*.png"))
    _, down = traffic(standin, line, folder=folder, models=models)
    assert down < 400


@pytest.mark.parametrize("dtype", make_dataset.DTYPES)
@pytest.mark.parametrize("decoder", ["bslz4decode backend=cuda !", ""])
def test_every_type_folds_exactly(dataset, gpu, dtype, decoder):
    master = dataset(dtype=dtype)
    line = FOLD.replace("bslz4decode ! framefold", f"{decoder} framefold backend=cuda")
    launch(line, env=gpu, master=master, out=master.with_name("out.h5"))
    assert_truth(master.with_name("out.h5"), master)


@pytest.mark.parametrize("line", [FOLD, FOLD.replace("bslz4decode !", "")])
@pytest.mark.parametrize(
    ("compression", "background"), [("bslz4", 0.3), ("bslz4", 0), ("mixed", 1)]
)
def test_only_chunks_are_uploaded_and_one_projection_is_downloaded(
    dataset, standin, line, compression, background
):
    master = dataset(detector="1M", frames=6, compression=compression, background=background)
    stored = 0
    with h5py.File(master) as file:
        for stack in file["entry/data"].values():
            if "32008" in stack._filters and stack._filters["32008"][4] == 2:
                stored += stack.id.get_storage_size()
            projection = stack.shape[1] * stack.shape[2] * 16
    up, down = traffic(standin, line, master=master, out=master.with_name("out.h5"))
    assert_truth(master.with_name("out.h5"), master)
    assert 0 < up <= 1.05 * stored + 4096
    assert projection <= down <= projection + 8192


def test_the_captured_eiger_frames_decode_and_fold_as_on_the_cpu(outside_data, gpu, tmp_path):
    folder = outside_data / "detector" / "eiger4m-stream-v1"
    for number, blob in enumerate(json.loads((folder / "expected.json").read_text())["blobs"]):
        (tmp_path / f"chunk-{number}").symlink_to(folder / blob)
    source = "multifilesrc location={at}/chunk-%d ! video/x-bslz4,format=U16,width=2070,height=2167"
    for element in "bslz4decode", "framefold":
        line = f"{source} ! {element} backend={{backend}} ! fdsink"
        on_gpu = launch(line, env=gpu, at=tmp_path, backend="cuda")
        assert on_gpu == launch(line, at=tmp_path, backend="cpu")


def test_a_driver_that_fails_to_start_is_a_warning_or_an_error(standin):
    line = "detectortestsrc num-buffers=2 ! framefold"
    env = standin | {"RETICLE_STANDIN_FAIL": "2"}  # the first call asks for the version
    assert "backend=cuda: CUDA: cuInit failed" in failure(
        line + " backend=cuda ! fakesink", env=env
    )
    (result,), (warning,) = warned_results(line, env=env)
    assert result["projection"]["frames"] == 2
    assert "using the CPU" in warning


def test_a_driver_that_is_too_old_is_named_before_any_frame(standin):
    line = "detectortestsrc num-buffers=1 ! framefold backend=cuda ! fakesink"
    message = failure(line, env=standin | {"RETICLE_STANDIN_VERSION": "11080"})
    assert "the driver supports CUDA 11.8, but this build needs CUDA" in message


def test_a_machine_with_no_gpu_gets_no_warning(standin):
    _, warnings = warned_results(
        "detectortestsrc num-buffers=1 ! framefold", env=standin | devices.NO_GPU
    )
    assert warnings == []


@pytest.mark.parametrize(("backend", "works"), [("cuda", True), ("cpu", False)])
def test_emulate_prints_the_counts_once(standin, backend, works):
    line = "gst-launch-1.0 -q detectortestsrc num-buffers=1 ! video/x-bslz4,width=99,height=99"
    line += f" ! framefold backend={backend} ! fakesink"
    if BUILD != ROOT / "build":
        pytest.skip("./run uses the optimised build")
    done = subprocess.run(
        [ROOT / "run", "emulate", *line.split()], capture_output=True, text=True, check=True
    )
    ((_, _, launches, leaked),) = re.findall(COUNTS, done.stderr)
    assert (int(launches) > 0, leaked) == (works, "0")


def test_the_benchmark_runs_on_the_stand_in_and_gives_no_time(standin):
    output = subprocess.check_output(
        [BUILD / "tests" / "cuda" / "time-gpu"], env=environment(**standin), text=True
    )
    assert re.search(r"hdf5src\n  CPU +ran\n  GPU +ran\n +fold_chunks", output)
    assert " ms" not in output


@pytest.mark.parametrize("source", sorted(ROOT.glob("kernels/**/*.cu")), ids=lambda path: path.stem)
def test_the_fatbins_hold_each_chosen_architecture_and_ptx(gpu, source):
    """Each entry's header has its kind (1 for PTX, 2 for machine code), sizes and architecture."""
    data, at, entries = (BUILD / "kernels" / f"{source.stem}.fatbin").read_bytes(), 16, set()
    while at < len(data):
        kind, header, size, architecture = struct.unpack_from("<H2xIQ12xI", data, at)
        entries.add((kind, architecture))
        at += header + size
    chosen = devices.build_option(BUILD, "gpu_architectures")
    known = subprocess.check_output([nvcc(), "--list-gpu-code"], text=True).split()
    wanted = {(2, int(sm)) for sm in chosen if f"sm_{sm}" in known}
    assert entries == wanted | {(1, 75)}


def nvcc():
    return shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"
