"""Raw frames that reach an element through a pipe, in pieces of any size."""

import json
import subprocess

import numpy as np
import pytest

from support import command, environment, launch

FRAMES = np.random.default_rng(1).integers(0, 200, (80, 32, 32), np.uint8)
VIDEO = "video/x-raw,format=GRAY8,width=32,height=32,framerate=1/1"
SCALAR = "video/x-scalar,format=U8,width=32,height=32,channels=1"


def piped(line, data):
    return subprocess.run(
        command(line), input=data, env=environment(), capture_output=True, timeout=60, check=False
    )


@pytest.mark.parametrize("caps", [VIDEO, SCALAR])
@pytest.mark.parametrize("source", ["fdsrc", "fdsrc blocksize=700", "filesrc location=/dev/stdin"])
def test_a_pipe_folds_as_a_file_does(source, caps, tmp_path):
    FRAMES.tofile(tmp_path / "frames.raw")
    expected = launch(
        f"filesrc location={{at}}/frames.raw ! {caps} ! framefold ! fdsink", at=tmp_path
    )
    done = piped(f"{source} ! {caps} ! framefold ! fdsink", FRAMES.tobytes())
    assert (done.returncode, done.stdout) == (0, expected)
    assert np.array_equal(np.frombuffer(expected, np.int64, 1024), FRAMES.sum(0).ravel())


def test_every_piped_frame_gets_its_result():
    done = piped(
        f"fdsrc ! {VIDEO} ! pm2dmatch allow-no-model=true ! resultjson ! fdsink", FRAMES.tobytes()
    )
    assert [json.loads(line)["frame"] for line in done.stdout.splitlines()] == list(range(80))


def test_a_pipe_that_ends_inside_a_frame_is_an_error():
    done = piped(f"fdsrc ! {VIDEO} ! framefold ! fakesink", FRAMES.tobytes()[:-24])
    assert done.returncode > 0
    assert b"the buffer holds 1000 bytes" in done.stderr
