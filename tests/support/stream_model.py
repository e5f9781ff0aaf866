"""A property test of dectrissrc: faulty streams over real sockets, checked against a model.

Each round draws a few acquisitions from its seed, and then loses, repeats, delays, advances and
damages their messages. The model knows to which acquisition each message belongs, which dectrissrc
has to work out from the ids. The round compares the counts, every projection's sum and what was
forwarded.

    ./run env /usr/bin/python3 tests/support/stream_model.py --rounds 10000
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

import cbor2
import gi
import numpy as np
import zmq

gi.require_version("Gst", "1.0")
from gi.repository import Gst  # noqa: E402

SIDE = 4  # pixels
PATIENCE = 120  # seconds
# A round mostly waits for ZeroMQ to connect and for the relay to see a pause.
PARALLEL_ROUNDS = 16


@dataclass(frozen=True)
class Acquisition:
    order: int  # the truth, which no message carries
    series_id: int
    boot: int  # the number of times that the sender has restarted before it
    n_frames: int


@dataclass(frozen=True)
class Message:
    kind: str  # "start", "image", "end", or one of no series: "calibration" and "garbage"
    of: Acquisition
    frame: int = 0
    damaged: bool = False

    def pixels(self) -> Any:
        return (np.arange(SIDE * SIDE) * (self.frame + 1) + 97 * self.of.order).astype("<u2")


@dataclass(frozen=True)
class Style:
    api: int
    is_unique: bool  # V2 has unique ids, and V1 an arm date; otherwise there is only the series id
    has_plan: bool


def encode_v1(message: Message, style: Style) -> list[bytes]:
    def part(htype: str, **fields: Any) -> bytes:
        return json.dumps({"htype": f"{htype}-1.0", "series": of.series_id} | fields).encode()

    of = message.of
    if message.kind == "start":
        configuration: dict[str, Any] = {"nimages": of.n_frames} if style.has_plan else {}
        if style.is_unique:
            configuration["data_collection_date"] = f"2024-01-01T00:00:{of.order:02d}"
        return [part("dheader", header_detail="basic"), json.dumps(configuration).encode()]
    if message.kind == "image":
        form = part("dimage_d", shape=[SIDE, SIDE], type="uint16", encoding="<")
        pixels = message.pixels().tobytes()[message.damaged :]
        return [part("dimage", frame=message.frame), form, pixels, part("dconfig")]
    return [part("dseries_end" if message.kind == "end" else message.kind)]


def encode_v2(message: Message, style: Style) -> list[bytes]:
    fields: dict[str, Any] = {"type": message.kind, "series_id": message.of.series_id}
    if style.is_unique:
        fields["series_unique_id"] = f"unique-{message.of.order}"
    if message.kind == "start" and style.has_plan:
        fields["number_of_images"] = message.of.n_frames
    if message.kind == "image":
        pixels = cbor2.CBORTag(69, message.pixels().tobytes()[message.damaged :])
        fields["image_id"] = message.frame
        fields["data"] = {"threshold_1": cbor2.CBORTag(40, [[SIDE, SIDE], pixels])}
    return [cbor2.dumps(fields)]


def encode(message: Message, style: Style) -> list[bytes]:
    if message.kind == "garbage":
        return [b"garbage"]
    return encode_v1(message, style) if style.api == 1 else encode_v2(message, style)


def whole(acquisition: Acquisition) -> list[Message]:
    images = [Message("image", acquisition, frame) for frame in range(acquisition.n_frames)]
    return [Message("start", acquisition), *images, Message("end", acquisition)]


def add_fault(messages: list[Message], draw: random.Random) -> None:
    # Starts and ends are few, so the kind is drawn first.
    kind = draw.choice(["start", "image", "image", "end"])
    places = [index for index, message in enumerate(messages) if message.kind == kind]
    if not places:
        return
    index = draw.choice(places)
    message, later = messages[index], index + draw.choice([1, 2, 3, 8, 30])
    fault = draw.choice(["lose", "repeat", "delay", "advance", "damage", "insert"])
    if fault == "lose":
        del messages[index]
    elif fault == "repeat":
        messages.insert(later, message)
    elif fault == "delay":
        messages.insert(later, messages.pop(index))
    elif fault == "advance":
        messages.insert(max(index - draw.randint(1, 3), 0), messages.pop(index))
    elif fault == "damage" and kind == "image":
        messages[index] = replace(message, damaged=True)
    else:
        messages.insert(index, Message(draw.choice(["calibration", "garbage"]), message.of))


def draw_messages(draw: random.Random) -> list[Message]:
    """Return a faulty stream. A restart cuts it off, and makes the ids begin again at 1."""
    stream: list[Message] = []
    order = 0
    for boot in range(draw.choice([1, 1, 2])):
        messages = []
        for series_id in range(1, draw.randint(1, 4) + 1):
            order += 1
            messages += whole(Acquisition(order, series_id, boot, draw.randint(1, 7)))
        for _ in range(draw.randint(0, 8)):
            add_fault(messages, draw)
        joined, cut = (draw.choice([0, 0, draw.randint(1, 5)]) for _ in range(2))
        stream += messages[joined : len(messages) - cut]
    # A last series without faults closes whatever is open, so that the round has a definite end.
    return stream + whole(Acquisition(order + 1, 9, boot, 2))


@dataclass
class Series:
    of: Acquisition
    has_start: bool = False
    images_end: int = 0
    frames: dict[int, Message] = field(default_factory=dict)
    repeated: int = 0
    closed_by: str = ""

    def missing(self, style: Style) -> int:
        planned = self.of.n_frames if self.has_start and style.has_plan else 0
        return max(planned, self.images_end) - len(self.frames)


class AmbiguousError(Exception):
    """No receiver could tell this stream's faults from a restart of the detector."""


def model(stream: list[Message], style: Style) -> tuple[list[Series], int]:
    """Return the series that a receiver should report, and the number of stray messages."""
    messages = [message for message in stream if message.kind in ("start", "image", "end")]
    series: list[Series] = []
    n_strays = 0
    for index, message in enumerate(messages):
        of, newest = message.of, series[-1] if series else None
        current = newest if newest and not newest.closed_by else None
        known = next((one for one in series if one.of == of), None)
        later = messages[index + 1 :]
        later_frames = [one.frame for one in later if one.kind == "image" and one.of == of]
        if not known and newest and of.order < newest.of.order:
            if message.kind != "end" and later_frames:
                raise AmbiguousError("several messages of an older series that never opened")
            n_strays += 1
            continue
        if current and current.of.boot != of.boot and current.of.series_id == of.series_id:
            # Without a unique id, only a start message that differs shows the restart for certain.
            shows_restart = style.is_unique and (style.api == 2 or message.kind == "start")
            if not shows_restart:
                raise AmbiguousError("a restart that reuses the open series' id")
        if not known and message.kind == "image" and current and current.of.boot == of.boot:
            # One image does not cut the open series if that goes on.
            closed = [one.of for one in series if one is not current]
            following = next(one for one in later if one.of not in closed or one.kind == "start")
            if following.of == current.of and following.kind == "image":
                n_strays += 1
                continue
            if following.of == current.of and following.kind == "end":
                current.closed_by, current = "end", None
                del messages[messages.index(following, index)]
        if not known and message.kind != "end":
            if current:
                current.closed_by = "next-series"
            known = current = Series(of)
            series.append(current)

        if not current or known is not current or (message.kind == "start" and current.has_start):
            n_strays += 1
            is_certain = style.is_unique and (style.api == 2 or (known and known.has_start))
            if message.kind == "start" and not is_certain and later_frames:
                numbers = [*(known.frames if known else []), *later_frames]
                if known is not current or len(set(numbers)) < len(numbers):
                    raise AmbiguousError("a repeated start before a repeated or late image")
        elif message.kind == "start":
            current.has_start = True
        elif message.kind == "end":
            current.closed_by = "end"
        else:
            current.images_end = max(current.images_end, message.frame + 1)
            if not message.damaged:
                current.repeated += message.frame in current.frames
                current.frames[message.frame] = message
    return series, n_strays


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the round hangs"
        time.sleep(0.01)


def receive(pipeline: Any) -> tuple[list[Any], list[Any], int]:
    """Play to the end. Return the counts of each series, the projections and the warnings."""
    pipeline.set_state(Gst.State.PLAYING)
    counts, totals, n_warnings = [], [], 0
    kinds = Gst.MessageType
    wanted = kinds.EOS | kinds.ERROR | kinds.WARNING | kinds.ELEMENT
    while True:
        message = pipeline.get_bus().timed_pop_filtered(PATIENCE * Gst.SECOND, wanted)
        assert message, "the round hangs"
        assert message.type != kinds.ERROR, message.parse_error()
        if message.type == kinds.EOS:
            break
        fields = message.get_structure()
        n_warnings += message.type == kinds.WARNING
        if fields.get_name() == "dectrissrc":
            names = ("received", "missing", "repeated", "closed-by")
            counts.append(tuple(fields.get_value(name) for name in names))
        elif fields.get_name() == "framefold":
            projection = fields.get_value("projection")
            totals.append((projection.get_value("frames"), projection.get_value("missing")))
    projections = []
    for frames, missing in totals:
        buffer = pipeline.get_by_name("sink").emit("pull-sample").get_buffer()
        total = np.frombuffer(buffer.extract_dup(0, 8 * SIDE * SIDE), "<i8")
        projections.append((frames, missing, total.tolist()))
    return counts, projections, n_warnings


def play_round(seed: int, folder: str, context: Any) -> Counter[str]:
    """Check one round, and return a tally of what it had."""
    draw, tally = random.Random(seed), Counter[str]()
    style = Style(1 + seed % 2, draw.random() < 0.6, draw.random() < 0.8)
    while True:
        stream = draw_messages(draw)
        try:
            series, n_strays = model(stream, style)
            break
        except AmbiguousError:
            tally["ambiguous streams redrawn"] += 1
    # Some rounds end early, and leave the later series to be forwarded only.
    n_series = draw.choice([len(series), len(series), draw.randint(1, len(series))])
    uri, onward = f"ipc://{folder}/{seed}-in", f"ipc://{folder}/{seed}-out"
    pipeline = Gst.parse_launch(
        f"dectrissrc name=source uri={uri} forward-uri={onward} skip-damaged=true "
        f"num-series={n_series} queue-size={draw.choice([1, 32])} "
        "! framefold backend=cpu n-threads=1 ! appsink name=sink sync=false wait-on-eos=false"
    )
    source = pipeline.get_by_name("source")
    sent = [encode(message, style) for message in stream]
    try:
        with context.socket(zmq.PULL) as writer:
            writer.rcvtimeo = PATIENCE * 1000
            # The whole stream arrives while the pipeline is paused, so no round depends on timing.
            pipeline.set_state(Gst.State.PAUSED)
            writer.connect(onward)
            n_sent = 0
            for boot in sorted({message.of.boot for message in stream}):
                with context.socket(zmq.PUSH) as sender:
                    sender.sndtimeo, sender.linger = PATIENCE * 1000, 0
                    sender.bind(uri)
                    while n_sent < len(stream) and stream[n_sent].of.boot == boot:
                        sender.send_multipart(sent[n_sent])
                        n_sent += 1
                    wait_until(lambda n=n_sent: source.get_property("messages-received") == n)  # type: ignore[misc]
                    endpoint_closed = sender.get_monitor_socket(zmq.EVENT_CLOSED)
                # ZeroMQ removes the socket's file in the background, and must not remove the next.
                with endpoint_closed:
                    assert endpoint_closed.poll(PATIENCE * 1000)
                    endpoint_closed.recv_multipart()
            counts, projections, n_warnings = receive(pipeline)
            assert [writer.recv_multipart() for _ in sent] == sent
            assert not writer.poll(0)
    finally:
        pipeline.set_state(Gst.State.NULL)

    ended = series[:n_series]
    expected: list[Any] = [
        (len(one.frames), one.missing(style), one.repeated, one.closed_by) for one in ended
    ]
    assert counts == expected, f"counts {counts}, and the model has {expected}"
    sums = [
        (len(one.frames), one.missing(style), sum(m.pixels() for m in one.frames.values()).tolist())
        for one in ended
        if one.frames
    ]
    assert projections == sums, f"projections {projections}, and the model has {sums}"
    names = ("frames-received", "frames-missing", "frames-repeated", "messages-lost")
    totals = (*(sum(one[column] for one in expected) for column in range(3)), 0)
    assert source.get_properties(*names) == totals
    is_faultless = all(one[1:] == (0, 0, "end") for one in expected)
    if n_series == len(series):
        n_damaged = sum(message.damaged or message.kind == "garbage" for message in stream)
        seen = source.get_properties("messages-stray", "frames-damaged", "messages-skipped")
        assert seen == (n_strays, n_damaged, 0), f"strays, damaged and skipped are {seen}"
        is_faultless &= n_strays == n_damaged == 0
    else:
        assert source.get_property("messages-skipped") > 0
        is_faultless = False
    assert is_faultless or n_warnings > 0
    tally.update(messages=len(sent), series=n_series, frames=totals[0], missing=totals[1])
    tally.update(repeated=totals[2], strays=source.get_property("messages-stray"))
    tally.update(restarts=stream[-1].of.boot)
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description="Check dectrissrc against a model.")
    parser.add_argument("--rounds", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first round")
    args = parser.parse_args()
    Gst.init(None)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, zmq.Context() as context:

        def check(seed: int) -> Counter[str]:
            try:
                return play_round(seed, folder, context) + Counter(passed=1)
            except (AssertionError, zmq.ZMQError) as failure:
                print(f"--seed {seed} --rounds 1 fails: {failure!r}", file=sys.stderr)
                return Counter(failed=1)

        # PyGObject makes each class at its first use, which is not safe in several threads at once.
        for name in "Buffer", "Sample", "Message", "Structure":
            getattr(Gst, name)
        tally = check(args.seed)
        with ThreadPoolExecutor(PARALLEL_ROUNDS) as pool:
            seeds = range(args.seed + 1, args.seed + args.rounds)
            tally = sum(pool.map(check, seeds), tally)
    print(json.dumps({"passed": 0, "failed": 0} | tally))
    return tally["failed"] > 0


if __name__ == "__main__":
    sys.exit(main())
