"""How dectrissrc matches messages to series, and when it closes a series that has no end."""

import json
import subprocess
import sys
import time

import pytest
import zmq

from support import ROOT, environment
from support.runs import FRAMES, assert_projection
from support.stream import application, bound, free_address, read_until, send, series, started

MILLISECOND = 10**6


def counts(report):
    return [(one["received"], one["missing"], one["closed-by"]) for one in report["series"]]


def test_faulty_streams_give_the_counts_of_the_model():
    done = subprocess.run(
        [sys.executable, ROOT / "tests/support/stream_model.py", "--rounds=200"],
        env=environment(),
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    tally = json.loads(done.stdout)
    assert tally["passed"] == 200
    assert min(tally[name] for name in ("missing", "repeated", "strays", "restarts")) > 20


def test_a_series_with_its_last_frame_closes_without_an_end_message(tmp_path):
    with (
        bound() as (socket, uri),
        started(f"reticle fold {uri} --no-shadow -o {tmp_path}/out.h5") as job,
    ):
        start, *images, _ = series(1)
        send(socket, [start, *images[1:]])
        read_until(job, "no end message followed its last planned frame")
        job.communicate(timeout=60)
    assert job.returncode == 0
    assert_projection(tmp_path / "out.h5", FRAMES[1:], missing=1)


def test_a_timeout_closes_a_series_for_good_and_says_so_but_not_before_its_first_frame():
    first, second = series(2), series(2, number=2)
    with bound() as (socket, uri):
        line = f"dectrissrc uri={uri} series-timeout={MILLISECOND} num-series=2 ! fakesink"
        with application(line) as run:
            send(socket, first[:1])
            run("await 1")
            run("play")
            time.sleep(0.3)  # The series must outlast this, however much longer it turns out.
            send(socket, first[1:2])
            report = run("wait dectrissrc")
            assert counts(report) == [(1, 11, "timeout")]
            assert "nothing came for series-timeout" in report["warnings"][0]
            send(socket, [*first[2:], second[0], second[-1]])
            report = run("wait")
            assert counts(report) == [(0, 12, "end")]
            assert "12 late or repeated messages were left out" in report["warnings"][1]
            assert run("stop")["messages-stray"] == 12


def test_the_time_in_which_a_stalled_receiver_holds_the_sender_back_is_no_silence():
    onward = free_address()
    with bound() as (socket, uri):
        line = f"dectrissrc uri={uri} forward-uri={onward} series-timeout={MILLISECOND} ! fakesink"
        with application(line) as run:
            send(socket, series(2)[1:])
            run("await 1")
            run("play")
            time.sleep(0.3)
            with socket.context.socket(zmq.PULL) as writer:
                writer.connect(onward)
                assert counts(run("wait dectrissrc")) == [(12, 0, "end")]


@pytest.mark.parametrize("api", [1, 2])
@pytest.mark.parametrize("reconnects", [False, True])
def test_a_sender_that_restarts_with_the_same_id_begins_a_new_series(api, reconnects):
    # Only a new connection or another start message can outweigh V2's unique id.
    first = series(api)
    second = first if reconnects or api == 1 else series(api, saturation=5)
    uri = free_address()
    with application(f"dectrissrc uri={uri} num-series=3 ! fakesink") as run:
        run("play")
        parts = [first[:4], second, second] if reconnects else [first[:4] + second + first]
        n_sent = 0
        for part in parts:
            with bound(uri=uri) as (socket, _):
                send(socket, part)
                n_sent += len(part)
                run(f"await {n_sent}")
        assert counts(run("wait")) == [(3, 9, "next-series"), (12, 0, "end"), (12, 0, "end")]


def test_a_detector_that_is_initialised_again_may_count_from_1_on_the_same_connection():
    messages = [one for number in (5, 6, 1, 5) for one in series(1, number=number)]
    with (
        bound() as (socket, uri),
        application(f"dectrissrc uri={uri} num-series=4 ! fakesink") as run,
    ):
        send(socket, messages)
        run("play")
        report = run("wait")
    assert (counts(report), report["warnings"]) == ([(12, 0, "end")] * 4, [])


def test_a_whole_series_that_is_repeated_with_its_unique_id_is_left_out():
    first = series(2)
    with (
        bound() as (socket, uri),
        application(f"dectrissrc uri={uri} num-series=2 ! fakesink") as run,
    ):
        send(socket, first + first + series(2, FRAMES[:3], number=2))
        run("play")
        assert counts(run("wait")) == [(12, 0, "end"), (3, 0, "end")]
        assert run("stop")["messages-stray"] == len(first)
