"""dectrissrc on loopback, with replayed runs, a captured stream and messages written here."""

import json
import signal
import subprocess
import sys
import time
from contextlib import suppress

import cbor2
import h5py
import numpy as np
import pytest
import zmq

from kit import make_dataset, replay_stream
from support import command, environment, failure
from support.runs import FRAMES, assert_projection, assert_truth, finish, running
from support.stream import bound, free_address, send, series

FOLD = "dectrissrc uri={uri} num-series=1 ! framefold ! hdf5sink location={out}"


def fold(tmp_path, messages, settings=""):
    with (
        bound() as (socket, uri),
        running(FOLD.replace("!", settings + " !", 1), uri=uri, out=tmp_path / "out.h5") as job,
    ):
        send(socket, messages)
        finish(job)
    return tmp_path / "out.h5"


@pytest.mark.parametrize("api", [1, 2])
@pytest.mark.parametrize(
    ("encoding", "detail", "dtype"),
    [
        ("bslz4", "all", "u32"),
        ("bslz4", "none", "u8"),
        ("bslz4", "basic", "i16"),
        ("lz4", "basic", "u16"),
        ("none", "all", "i32"),
    ],
)
def test_the_replayed_run_folds_exactly(dataset, tmp_path, api, encoding, detail, dtype):
    # ADEiger #63, #64 and #69 report streams in these encodings that could not be read.
    master, out = dataset(dtype=dtype), tmp_path / "out.h5"
    uri = free_address()
    words = [str(master), f"--bind={uri}", f"--api={api}", f"--channels={api}"]
    with running(FOLD, uri=uri, out=out) as job:
        replay_stream.main([*words, f"--encoding={encoding}", f"--header-detail={detail}"])
        finish(job)
    assert_truth(out, master)
    truth = np.load(master.with_name("truth.npz"))
    with h5py.File(out) as file:
        detector = file["entry/instrument/detector"]
        assert ("pixel_mask" in detector) == (detail == "all")
        if detail == "all":
            np.testing.assert_array_equal(detector["pixel_mask"], truth["pixel_mask"])
            assert detector["beam_center_y"][()] == truth["beam_center"][1]


def test_the_captured_stream_folds_to_its_totals(outside_data, tmp_path):
    folder = outside_data / "detector" / "eiger4m-stream-v1"
    expected = json.loads((folder / "expected.json").read_text())
    files = [folder / f"streamfile_{n}" for n in range(1, 23)]
    parts = [path.read_bytes() if path.exists() else bytes(4 * 2070 * 2167) for path in files]
    messages = [parts[:9], parts[9:13], parts[13:17], parts[17:21], parts[21:]]
    with h5py.File(fold(tmp_path, messages)) as file:
        data = file["entry/data"]
        assert (data["frames"][0], data["missing"][0]) == (3, 7)
        assert (np.sum(data["sum"]), np.sum(data["count"])) == (
            expected["valid_total"],
            expected["valid_samples"],
        )
        assert "beam_center_x" not in file["entry/instrument/detector"]


def v2_array(frame, tag, content):
    return cbor2.CBORTag(40, [list(frame.shape), cbor2.CBORTag(tag, content)])


def test_channels_byte_orders_zstd_and_unknown_messages(tmp_path):
    start, *_, end = series(2, saturation=65535)
    messages = [start, [cbor2.dumps({"type": "calibration", "extra": [1.5, None, {2: b""}]})]]
    for index, frame in enumerate(FRAMES):
        zstd = cbor2.CBORTag(56500, ["bszstd", 2, make_dataset.encode_chunk(frame, "bszstd")])
        data = {
            "low": v2_array(frame, 69, zstd),
            "high": v2_array(frame, 65, (frame // 2).astype(">u2").tobytes()),
        }
        fields = {"type": "image", "series_id": 1, "series_unique_id": "replay-000001"}
        messages.append([cbor2.dumps(fields | {"image_id": index, "data": data})])
    for setting, frames in ("", FRAMES), ("channel=high", FRAMES // 2), ("channel=1", FRAMES // 2):
        assert_projection(fold(tmp_path, [*messages, end], setting), frames)


@pytest.mark.parametrize("api", [1, 2])
def test_missing_late_and_repeated_frames_are_counted(tmp_path, api):
    start, *images, end = series(api)
    order = [0, 1, 1, 4, 2, 6, 7, 2, 8, 9]
    assert_projection(
        fold(tmp_path, [start, *[images[k] for k in order], end]),
        FRAMES[sorted(set(order))],
        missing=4,
    )


@pytest.mark.parametrize("api", [1, 2])
@pytest.mark.usefixtures("backend")
def test_the_source_joins_in_mid_series(tmp_path, api):
    assert_projection(fold(tmp_path, series(api)[6:]), FRAMES[5:], missing=5)


@pytest.mark.usefixtures("backend")
def test_the_source_may_start_first_and_survives_a_restart_of_the_sender(tmp_path):
    uri, other = free_address(), FRAMES[:5, :8].astype("<u4")
    line = (
        "dectrissrc uri={uri} num-series=2 ! tee name=t t. ! queue ! resultjson ! fdsink "
        "t. ! queue ! framefold ! hdf5sink location={out}"
    )
    with running(line, uri=uri, out=tmp_path / "%d.h5") as job:
        time.sleep(0.3)
        with bound(uri=uri) as (socket, _):
            send(socket, series(1)[:4])
            assert [json.loads(job.stdout.readline())["frame-id"] for _ in range(3)] == [0, 1, 2]
        with bound(uri=uri) as (socket, _):
            send(socket, series(2, other, saturation=65535))
            finish(job)
    assert_projection(tmp_path / "0.h5", FRAMES[:3], missing=9)
    assert_projection(tmp_path / "1.h5", other)


@pytest.mark.parametrize("forward", [False, True])
def test_the_source_stops_when_asked_whatever_it_waits_for(forward):
    line = "dectrissrc uri={uri} " + f"forward-uri={free_address()} " * forward
    line += "stop-timeout=1 ! fakesink"
    with bound() as (socket, uri), running(line, uri=uri) as job:
        send(socket, series(2)[:3])
        time.sleep(0.3)
        job.send_signal(signal.SIGINT)
        job.communicate(timeout=120)
    assert job.returncode == (1 if forward else 0)


@pytest.mark.parametrize("api", [1, 2])
def test_every_message_is_passed_on_unchanged_to_a_late_writer(tmp_path, api):
    messages, onward = series(api, detail="all"), free_address()
    messages[0] += [b"", b"an appendix"] * (api == 1)
    line = FOLD.replace("!", f"forward-uri={onward} queue-size=2 !", 1)
    with (
        bound() as (socket, uri),
        running(line, uri=uri, out=tmp_path / "out.h5") as job,
        socket.context.socket(zmq.PULL) as writer,
    ):
        send(socket, messages)
        time.sleep(0.2)
        writer.rcvtimeo = 60_000
        writer.connect(onward)
        assert [writer.recv_multipart() for _ in messages] == messages
        finish(job)
    assert_projection(tmp_path / "out.h5", FRAMES)


def test_the_source_subscribes_to_a_preview(tmp_path):
    line = FOLD.replace("!", "subscribe=true !", 1)
    with bound(zmq.XPUB) as (socket, uri), running(line, uri=uri, out=tmp_path / "out.h5") as job:
        socket.recv()
        start, *images, end = series(2)
        send(socket, [start, *images[::4], end])
        finish(job)
    assert_projection(tmp_path / "out.h5", FRAMES[::4], missing=9)


def test_a_stalled_consumer_holds_the_sender_back():
    frames = np.zeros((300, 1024, 512), "<u2")
    messages = series(1, frames[:1], encoding="none", blobs=[frames[0].tobytes()] * len(frames))
    with (
        bound(queue=4) as (socket, uri),
        running("dectrissrc uri={uri} queue-size=4 ! fdsink", uri=uri),
    ):
        socket.linger = 0
        send(socket, messages[:2])
        socket.sndtimeo = 1500
        with pytest.raises(zmq.Again):
            send(socket, messages[2:100])


APPLICATION = """
import sys, gi
gi.require_version("Gst", "1.0")
from gi.repository import Gst
Gst.init(None)
pipeline = Gst.parse_launch(f"dectrissrc name=source uri={sys.argv[1]} ! appsink name=sink")
pipeline.set_state(Gst.State.PLAYING)
for _ in range(3):
    buffer = pipeline.get_by_name("sink").emit("pull-sample").get_buffer()
    time = buffer.get_reference_timestamp_meta(None)
    print(buffer.offset, buffer.pts != Gst.CLOCK_TIME_NONE, time.timestamp, time.duration)
source = pipeline.get_by_name("source")
print(*source.get_properties("frames-received", "frames-missing", "frames-repeated"))
pipeline.set_state(Gst.State.NULL)
"""


@pytest.mark.parametrize("api", [1, 2])
def test_an_application_reads_times_and_counts_while_playing(api):
    start, *images, _ = series(api)
    with (
        bound() as (socket, uri),
        subprocess.Popen(
            [sys.executable, "-c", APPLICATION, uri],
            env=environment(),
            stdout=subprocess.PIPE,
            text=True,
        ) as job,
    ):
        send(socket, [start, images[0], images[0], images[1], images[7]])
        output = job.communicate(timeout=120)[0]
    assert output.splitlines() == [f"{n} True {n * 10**7} {10**7}" for n in (0, 1, 7)] + ["3 5 1"]


def in_part(index, old, new):
    return lambda parts: [
        part.replace(old, new, 1) if k == index else part for k, part in enumerate(parts)
    ]


DAMAGE = [
    (1, lambda parts: parts[:2], "frame 3: the message ends"),
    (1, lambda parts: [*parts[:2], parts[2][:-5], parts[3]], "frame 3: it is cut off"),
    (
        1,
        lambda parts: [*parts[:2], parts[2][:16] + b"\xff" * (len(parts[2]) - 16)],
        "frame 3: the chunk is",
    ),
    (1, in_part(1, b"[30,21]", b"[30000,21000]"), "frame 3: the chunk's header"),
    (1, in_part(1, b"[30,21]", b"[4000000000,4000000000]"), "frame 3: "),
    (1, in_part(1, b"[30,21]", b"[-30,21]"), "frame 3: its shape"),
    (1, in_part(1, b"bs16", b"bs32"), "frame 3: its encoding"),
    (1, in_part(0, b'"frame":3', b'"frame":-3'), "frame is no whole number"),
    (1, lambda parts: [b'{"a":' * 100_000], "depth"),
    (1, lambda parts: [b""], "empty"),
    (2, lambda parts: [parts[0][:-40]], "frame 3: the CBOR message is cut off"),
    (2, lambda parts: [parts[0] + b"\0"], "frame 3: the CBOR message goes on"),
    (2, in_part(0, b"bslz4", b"bslz5"), "frame 3: its compression"),
    (2, in_part(0, b"\x82\x15\x18\x1e", b"\x82\x15\x1b" + b"\xff" * 8), "frame 3: its shape"),
    (2, lambda parts: [b"\xd9\xd9\xf7" + b"\x81" * 100_000], "nested"),
    (2, lambda parts: [b"\xa1\x61a\x9b" + b"\xff" * 8], "cut off"),
    (2, lambda parts: [b"\xa1\x61a\x5b" + b"\xff" * 8], "cut off"),
]


@pytest.mark.parametrize(("api", "spoil", "cause"), DAMAGE)
def test_a_damaged_message_is_an_error_or_a_counted_skip(tmp_path, api, spoil, cause):
    messages = series(api)
    messages[4] = spoil(messages[4])
    with bound() as (socket, uri), running(FOLD, uri=uri, out=tmp_path / "bad.h5") as job:
        socket.linger = 0
        send(socket, messages[:1])
        socket.sndtimeo = 300
        with suppress(zmq.Again):
            send(socket, messages[1:])
        complaint = job.communicate(timeout=120)[1]
    assert job.returncode > 0
    assert f"{uri}: " in complaint
    assert cause in complaint
    assert not (tmp_path / "bad.h5").exists()
    assert_projection(
        fold(tmp_path, messages, "skip-damaged=true"), np.delete(FRAMES, 3, 0), missing=1
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("", "set uri"),
        ("uri=eiger:31001", "tcp://HOST:PORT"),
        ("uri=tcp://127.0.0.1:1 forward-uri=x", "forward-uri"),
    ],
)
def test_a_bad_address_is_an_error(settings, cause):
    assert cause in failure(f"dectrissrc {settings} ! fakesink")


def with_mask(api, mask, compressed=False):
    """Return the messages of a series whose start message has this pixel mask."""
    messages = series(api, detail="all")
    content = make_dataset.encode_chunk(mask, "bslz4") if compressed else mask.tobytes()
    big_endian = mask.dtype.byteorder == ">"
    if api == 1:
        description = {"htype": "dpixelmask-1.0", "shape": mask.shape[::-1]}
        encoding = f"bs{8 * mask.itemsize}-lz4" * compressed + "<>"[big_endian]
        description |= {"type": mask.dtype.name, "encoding": encoding}
        messages[0][4:6] = json.dumps(description).encode(), content
        return messages
    # The tags of RFC 8746's typed arrays.
    first_tag = {"u": 64, "i": 72, "f": 79}[mask.dtype.kind]
    tag = first_tag + mask.itemsize.bit_length() - 1 + 4 * (mask.itemsize > 1 and not big_endian)
    if compressed:
        content = cbor2.CBORTag(56500, ["bslz4", mask.itemsize, content])
    start = cbor2.loads(messages[0][0])
    masks = {"threshold_1": v2_array(mask, tag, content)}
    return [[cbor2.dumps({**start, "pixel_mask": masks})], *messages[1:]]


@pytest.mark.parametrize("api", [1, 2])
@pytest.mark.parametrize(
    ("dtype", "compressed"),
    [
        ("u1", False),
        ("i1", True),
        ("<i2", False),
        (">u2", False),
        ("<i4", True),
        ("<u8", True),
        (">i8", False),
    ],
)
def test_a_mask_of_any_integer_width_keeps_its_bits(tmp_path, api, dtype, compressed):
    n_bits = min(8 * np.dtype(dtype).itemsize, 32)
    bits = np.random.default_rng(1).integers(0, 2**n_bits, FRAMES.shape[1:])
    with h5py.File(fold(tmp_path, with_mask(api, bits.astype(dtype), compressed))) as file:
        np.testing.assert_array_equal(file["entry/instrument/detector/pixel_mask"], bits)


@pytest.mark.parametrize("api", [1, 2])
@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (np.ones((21, 30), "<f4"), "it holds floating-point numbers"),
        (np.ones((30, 21), "<u4"), "it is 21x30, and the frames are 30x21"),
        (np.ones((5, 5), "u1"), "it is 5x5"),
    ],
)
def test_an_unusable_mask_is_left_out_with_a_warning(tmp_path, api, mask, cause):
    out = tmp_path / "out.h5"
    with bound() as (socket, uri):
        words = [word for word in command(FOLD, uri=uri, out=out) if word != "-q"]
        with subprocess.Popen(words, env=environment(), stdout=subprocess.PIPE, text=True) as job:
            send(socket, with_mask(api, mask))
            output = job.communicate(timeout=120)[0]
    (warning,) = [line for line in output.splitlines() if line.startswith("WARNING")]
    assert f"the pixel mask is ignored: {cause}" in warning
    assert_projection(out, FRAMES)
    with h5py.File(out) as file:
        assert "pixel_mask" not in file["entry/instrument/detector"]


def changed_v2(message, **fields):
    return [cbor2.dumps({**cbor2.loads(message[0]), **fields})]


def in_chunks(message, value):
    """Replace a string in a CBOR message by one of indefinite length."""
    head = b"\x5f" if isinstance(value, bytes) else b"\x7f"
    chunks = head + b"".join(map(cbor2.dumps, (value[:3], value[:0], value[3:]))) + b"\xff"
    assert cbor2.dumps(value) in message[0]
    return [message[0].replace(cbor2.dumps(value), chunks)]


def rare_image_v2(image, index, frame):
    """Return an image in a form that the specification allows and detectors seldom use."""
    order = "<>"[index // 4 % 2]
    raw = frame.astype(f"{order}u2").tobytes()
    size = [1, 4, None, None][index % 4]
    content = raw
    if size:
        chunk = make_dataset.encode_chunk(np.frombuffer(raw, f"u{size}"), "bslz4")
        content = cbor2.CBORTag(56500, ["bslz4", size, chunk])
    extra = [cbor2.CBORTag(tag, []) for tag in (6, 18, 20)]
    extra += [cbor2.CBORSimpleValue(value) for value in (0, 19, 32, 255)]
    data = {"threshold_1": v2_array(frame, 69 if order == "<" else 65, content)}
    image = changed_v2(image, data=data, user_data=extra)
    return in_chunks(in_chunks(image, raw), "image") if index % 4 == 2 else image


def test_v2s_rarer_encodings_fold_exactly(tmp_path):
    start, *images, end = series(2)
    images = map(rare_image_v2, images, range(len(FRAMES)), FRAMES)
    assert_projection(fold(tmp_path, [start, *images, end]), FRAMES)


def test_v1s_rarer_encodings_fold_exactly(tmp_path):
    start, *images, end = series(1)
    for index, (image, frame) in enumerate(zip(images, FRAMES, strict=True)):
        encoding = ["bs16<", "bs16>", "bs16lz4<", "bs16-lz4>"][index % 4]
        stored = frame.astype(f"{encoding[-1]}u2").view("u2").ravel()
        image[2] = make_dataset.bitshuffle.bitshuffle(stored).tobytes()
        if "lz4" in encoding:
            image[2] = make_dataset.encode_chunk(stored, "bslz4")
        form = json.loads(image[1]) | {"encoding": encoding, "size": len(image[2])}
        image[1] = json.dumps(form).encode()
    assert_projection(fold(tmp_path, [start, *images, end]), FRAMES)


@pytest.mark.parametrize(
    ("mode", "n_planned"), [("exts", 45), ("exte", 15), ("inte", 15), ("eies", 14)]
)
def test_v1s_plan_follows_the_trigger_mode(tmp_path, mode, n_planned):
    messages = series(1)
    messages[0][1] = json.dumps({"trigger_mode": mode, "nimages": 3, "ntrigger": 15}).encode()
    assert_projection(fold(tmp_path, messages), FRAMES, missing=n_planned - len(FRAMES))


@pytest.mark.parametrize(("setting", "bit"), [("", 4), ("channel=1", 2), ("channel=low", 2)])
def test_v2_gives_the_distance_and_the_mask_of_the_chosen_channel(tmp_path, setting, bit):
    messages = series(2, channels=["high", "low"])
    masks = {
        name: v2_array(FRAMES[0], 70, np.full(FRAMES[0].shape, value, "<u4").tobytes())
        for name, value in (("off", 1), ("low", 2), ("high", 4))
    }
    messages[0] = changed_v2(messages[0], pixel_mask=masks, detector_translation=[0.01, 0.02, 0.15])
    with h5py.File(fold(tmp_path, messages, setting)) as file:
        assert np.all(file["entry/instrument/detector/pixel_mask"][()] == bit)
        assert file["entry/instrument/detector/distance"][()] == 0.15
