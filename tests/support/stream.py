"""Sends a detector's stream messages over a loopback socket."""

import dataclasses
import json
import subprocess
import sys
import threading
from contextlib import contextmanager

import numpy as np
import zmq

from kit import make_dataset, replay_stream
from support import ROOT, environment
from support.runs import FRAMES


@contextmanager
def bound(kind=zmq.PUSH, uri="tcp://127.0.0.1:*", queue=1000):
    """Yield a bound socket and its address."""
    with zmq.Context() as context, context.socket(kind) as socket:
        socket.sndtimeo = socket.rcvtimeo = 60_000
        socket.linger, socket.sndhwm = 1000, queue
        socket.ipv6 = "[" in uri
        socket.bind(uri)
        yield socket, socket.last_endpoint.decode()


def free_address(form="tcp://127.0.0.1:*"):
    with bound(uri=form) as (_, uri):
        return uri


def series(api, frames=FRAMES, number=1, **changes):
    """Return the messages of one series: its start, its images and its end."""
    blobs = [make_dataset.encode_chunk(frame, "bslz4") for frame in frames]
    mask = np.zeros(frames.shape[1:], "<u4")
    run = replay_stream.Run(
        mask.shape,
        frames.dtype,
        blobs,
        "bslz4",
        mask,
        999,
        (9.5, 7.5),
        0.01,
        "basic",
        ["threshold_1"],
    )
    make = replay_stream.series_v1 if api == 1 else replay_stream.series_v2
    return list(make(dataclasses.replace(run, **changes), number))


def send(socket, messages):
    for parts in messages:
        socket.send_multipart(parts)


@contextmanager
def started(words, **options):
    """Start a program with both outputs in one pipe, and kill it if it hangs or is left running."""
    words = words.split() if isinstance(words, str) else words
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | options
    with subprocess.Popen(words, env=environment(), text=True, **options) as job:
        watchdog = threading.Timer(120, job.kill)
        watchdog.start()
        try:
            yield job
        finally:
            watchdog.cancel()
            job.kill()


def read_until(job, text):
    assert any(text in line for line in iter(job.stdout.readline, "")), f"{text} never came"


@contextmanager
def application(line):
    """Yield a function that gives stream_application.py a command and returns its answer."""
    words = [sys.executable, ROOT / "tests/support/stream_application.py", line]
    with started(words, stdin=subprocess.PIPE, stderr=None) as job:

        def run(command):
            print(command, file=job.stdin, flush=True)
            return json.loads(job.stdout.readline())

        yield run
