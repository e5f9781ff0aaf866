"""dectrissrc's forwarding on every way out, and what it reports when it cannot deliver."""

import json
import re
import signal
import socket as os_socket
import threading
from contextlib import contextmanager, suppress

import numpy as np
import pytest
import zmq

from support.runs import FRAMES, assert_projection
from support.stream import application, bound, free_address, read_until, send, series, started

# The images are large enough that most of a series waits in ZeroMQ's queues and not in TCP's.
LARGE = np.ones((1, 512, 512), "<u2")


def large_series(n_frames, api=1):
    return series(api, LARGE, encoding="none", blobs=[LARGE.tobytes()] * n_frames)


@contextmanager
def receiver(address, queue=1):
    with zmq.Context() as context, context.socket(zmq.PULL) as socket:
        socket.rcvtimeo, socket.linger, socket.rcvhwm = 60_000, 0, queue
        socket.ipv6 = "[" in address
        socket.connect(address)
        yield socket


def take(socket, n_messages):
    return [socket.recv_multipart() for _ in range(n_messages)]


@pytest.mark.parametrize(
    ("line", "interrupt", "code"),
    [
        ("dectrissrc {source} num-buffers=2 ! fakesink", False, 0),
        ("dectrissrc {source} ! fakesink", True, 0),
        ("-e dectrissrc {source} ! fakesink", True, 0),
        ("dectrissrc {source} ! identity error-after=2 ! fakesink", False, 1),
        ("dectrissrc {source} ! identity eos-after=2 ! fakesink", False, 0),
        ("dectrissrc {source} channel=none ! fakesink", False, 1),
    ],
)
def test_all_that_was_queued_is_forwarded_after_an_end_or_an_error(line, interrupt, code):
    messages, onward = large_series(40), free_address()
    with bound() as (socket, uri), receiver(onward) as writer:
        source = f"uri={uri} forward-uri={onward} queue-size=2 stop-timeout={60 * 10**9}"
        with started("gst-launch-1.0 -f " + line.format(source=source)) as job:
            send(socket, messages)
            if interrupt:
                read_until(job, "New clock")
                job.send_signal(signal.SIGINT)
                read_until(job, "Interrupt: Stopping")
            assert take(writer, len(messages)) == messages
            output = job.communicate(timeout=60)[0]
    assert job.returncode == code, output
    assert "not forwarded" not in output


def test_a_damaged_message_and_all_after_it_are_forwarded():
    messages, onward = series(2), free_address()
    messages.insert(3, [b"damaged"])
    with (
        bound() as (socket, uri),
        started(f"reticle fold {uri} --no-shadow --forward-uri {onward}") as job,
    ):
        send(socket, messages)
        with receiver(onward) as writer:
            assert take(writer, len(messages)) == messages
        assert "is not the JSON" in job.communicate(timeout=60)[0]
    assert job.returncode == 1


@pytest.mark.parametrize("forwards", [False, True])
def test_what_was_taken_of_the_next_series_is_counted(forwards):
    messages, onward = series(2) + series(2, number=2), free_address()
    with bound() as (socket, uri), receiver(onward, queue=100) as writer:
        line = f"dectrissrc uri={uri} num-series=1 " + f"forward-uri={onward} " * forwards
        with application(line + "! fakesink") as run:
            send(socket, messages)
            run("play")
            warnings = run("wait")["warnings"]
            counts = run("stop")
        if forwards:
            assert take(writer, len(messages)) == messages
    fate = "not analysed" if forwards else "dropped"
    assert (counts["messages-received"], counts["messages-skipped"]) == (28, 14)
    assert len(warnings) == 1
    assert re.search(f"14 more messages had been taken .* were {fate}$", warnings[0])


def test_forwarding_goes_on_through_a_pause_a_flush_and_an_error():
    messages, onward = series(1), free_address()
    with (
        bound() as (socket, uri),
        receiver(onward) as writer,
        application(
            f"dectrissrc uri={uri} forward-uri={onward} ! identity error-after=2 ! fakesink async=0"
        ) as run,
    ):
        steps = [[], ["play", "flush-start"], ["flush-stop"], ["wait"]]
        for commands, part in zip(steps, np.split(np.arange(14), [1, 2, 8]), strict=True):
            for one in commands:
                run(one)
            send(socket, [messages[k] for k in part])
            assert take(writer, len(part)) == [messages[k] for k in part]
        assert run("stop")["messages-lost"] == 0


def test_a_stalled_analysis_skips_images_and_counts_them_as_missing():
    messages = [*large_series(30, api=2)[1:], *series(2, number=2)]
    onward = free_address()
    with bound() as (socket, uri), receiver(onward) as writer:
        line = f"dectrissrc uri={uri} forward-uri={onward} max-backlog=2000000 num-series=2"
        with application(line + " ! fakesink") as run:
            send(socket, messages)
            assert take(writer, len(messages)) == messages
            run("play")
            report, counts = run("wait"), run("stop")
    # Four images fit, and of each series' others only the last is kept.
    assert [(one["received"], one["missing"]) for one in report["series"]] == [(5, 25), (1, 11)]
    assert (counts["messages-skipped"], counts["messages-lost"]) == (36, 0)
    assert "more than max-backlog" in report["warnings"][0]


def test_with_no_backlog_a_stalled_analysis_holds_the_sender_back_and_loses_nothing():
    messages, onward = large_series(30), free_address()
    with bound() as (socket, uri), receiver(onward, queue=100) as writer:
        line = f"dectrissrc uri={uri} forward-uri={onward} max-backlog=0 num-series=1 ! fakesink"
        with application(line) as run:
            send(socket, messages)
            assert take(writer, 2) == messages[:2]
            assert not writer.poll(200)
            run("play")
            assert take(writer, 30) == messages[2:]
            assert run("wait")["series"][0]["received"] == 30


def test_messages_that_no_receiver_takes_are_an_error_and_the_projection_survives(tmp_path):
    out = tmp_path / "out.h5"
    options = f"--no-shadow --forward-uri {free_address()} --stop-timeout 1 -o {out}"
    with bound() as (socket, uri), started(f"reticle fold {uri} {options}") as job:
        send(socket, series(2))
        job.send_signal(signal.SIGINT)
        output = job.communicate(timeout=60)[0]
    assert job.returncode == 1
    assert "14 of 14 messages were not forwarded" in output.splitlines()[-1]
    assert_projection(out, FRAMES)


def test_a_forwarding_loss_is_reported_beside_an_earlier_error():
    options = f"--no-shadow --forward-uri {free_address()} --stop-timeout 1"
    with bound() as (socket, uri), started(f"reticle fold {uri} {options}") as job:
        send(socket, [[b"damaged"], *series(2)])
        output = job.communicate(timeout=60)[0]
    assert "is not the JSON" in output
    assert "15 of 15 messages were not forwarded" in output


def test_a_receiver_that_leaves_its_queue_behind_is_an_error():
    messages, onward = large_series(60), free_address()
    with (
        bound() as (socket, uri),
        application(f"dectrissrc uri={uri} forward-uri={onward} num-series=1 ! fakesink") as run,
    ):
        with receiver(onward) as writer:
            send(socket, messages)
            run("play")
            run("await 33")
        with receiver(onward) as writer:
            rest = [writer.recv_multipart()]
            while rest[-1] != messages[-1]:
                rest.append(writer.recv_multipart())
        warnings, counts = run("wait")["warnings"], run("stop")
    assert rest == messages[-len(rest) :]
    assert "the receiver disconnected" in warnings[0]
    assert 0 < counts["messages-lost"] <= len(messages) - len(rest)
    assert "were not forwarded" in counts["errors"][0]


def test_a_check_that_the_port_is_open_is_not_taken_for_a_receiver_that_left():
    messages, onward = large_series(60), free_address()
    with (
        bound() as (socket, uri),
        application(f"dectrissrc uri={uri} forward-uri={onward} num-series=1 ! fakesink") as run,
        receiver(onward) as writer,
    ):
        send(socket, messages)
        run("await 33")
        with os_socket.create_connection(("127.0.0.1", int(onward.rpartition(":")[2]))) as check:
            check.shutdown(os_socket.SHUT_WR)
            while check.recv(100):
                pass
        run("play")
        assert take(writer, len(messages)) == messages
        assert (run("wait")["warnings"], run("stop")["errors"]) == ([], [])


def test_a_stop_while_the_detector_sends_is_an_error_and_forwards_all_that_was_taken():
    image, onward, done = series(2)[1], free_address(), threading.Event()

    def send_for_ever():
        socket.sndtimeo, socket.linger = 10, 0
        while not done.wait(0.002):
            with suppress(zmq.Again):
                socket.send_multipart(image)

    with bound() as (socket, uri), receiver(onward, queue=0) as writer:
        sender = threading.Thread(target=send_for_ever)
        line = f"dectrissrc uri={uri} forward-uri={onward} stop-timeout={10**8} ! fakesink"
        with application(line) as run:
            sender.start()
            try:
                run("await 3")
                counts = run("stop")
            finally:
                done.set()
                sender.join()
        take(writer, counts["messages-received"])
    assert counts["messages-lost"] == 0
    assert "the detector was still sending" in counts["errors"][0]


def test_an_eos_folds_what_was_taken_and_counts_the_rest_as_missing(tmp_path):
    with bound() as (socket, uri):
        line = f"dectrissrc uri={uri} ! framefold ! hdf5sink async=0 location={tmp_path}/out.h5"
        with application(line) as run:
            send(socket, series(2)[:8])
            run("await 2")
            run("eos")
            report = run("wait")
            run("stop")
    assert [one["closed-by"] for one in report["series"]] == ["stop"]
    assert_projection(tmp_path / "out.h5", FRAMES[:7], missing=5)


def has_ipv6_loopback():
    with suppress(OSError), os_socket.socket(os_socket.AF_INET6) as probe:
        probe.bind(("::1", 0))
        return True
    return False


@pytest.mark.skipif(not has_ipv6_loopback(), reason="this machine has no IPv6 loopback address")
def test_both_addresses_may_be_ipv6():
    messages, onward = series(2), free_address("tcp://[::1]:*")
    with (
        bound(uri="tcp://[::1]:*") as (socket, uri),
        receiver(onward) as writer,
        started(f"reticle fold {uri} --no-shadow --forward-uri {onward}") as job,
    ):
        send(socket, messages)
        assert take(writer, len(messages)) == messages
        assert json.loads(job.communicate(timeout=60)[0])["projection"]["frames"] == len(FRAMES)


@pytest.mark.parametrize(
    ("wrong", "right", "option", "advice"),
    [(zmq.PUB, zmq.PUSH, "", " set subscribe"), (zmq.PUSH, zmq.XPUB, "--subscribe", "unset subs")],
)
def test_a_sender_of_the_wrong_type_gives_advice_and_may_be_replaced(wrong, right, option, advice):
    uri = free_address()
    with started(f"reticle fold {uri} --no-shadow {option}") as job:
        with bound(wrong, uri):
            read_until(job, advice)
        with bound(right, uri) as (socket, _):
            if right == zmq.XPUB:
                socket.recv()
            send(socket, series(2))
            read_until(job, '"frames":12')
            job.communicate(timeout=60)
    assert job.returncode == 0
