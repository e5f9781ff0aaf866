"""The first inputs of each fuzzer, from the project's own generators."""

import json
import struct
from collections.abc import Iterator
from pathlib import Path

import bitshuffle
import cbor2
import numpy as np

from fuzz.frame_seeds import frames
from kit import make_cell, make_dataset, replay_stream
from support.drawings import EVERY_ELEMENT, dxf_bytes, every_entity

RANDOM = np.random.default_rng(1)
RELEASED = Path(__file__).resolve().parents[1] / "released"


def chunks() -> Iterator[bytes]:
    for number, dtype in enumerate(("u1", "u2", "u4")):
        for n, background in (5, 1), (300, 200), (4999, 0.3):
            frame = RANDOM.poisson(background, n).astype(dtype)
            packed = [
                make_dataset.encode_chunk(frame, codec) for codec in ("bslz4", "bszstd", "lz4")
            ]
            packed.insert(2, bitshuffle.bitshuffle(frame).tobytes())
            for packing, chunk in enumerate([frame.tobytes(), *packed, packed[-1][16:]]):
                yield struct.pack("<BBH", packing, number, n - 1) + chunk
    # liblz4 encodes the high planes of a row with gaps as the same few sequences, over and over.
    frame = RANDOM.poisson(0.3, 6300).astype("u4")
    frame[np.arange(frame.size) % 1040 >= 1028] = np.iinfo(frame.dtype).max
    yield struct.pack("<BBH", 1, 2, frame.size - 1) + make_dataset.encode_chunk(frame, "bslz4")


def messages() -> Iterator[bytes]:
    frame = RANDOM.poisson(2, (9, 14)).astype("<u2")
    mask, channels = np.zeros(frame.shape, "<u4"), ["threshold_1", "threshold_2"]
    for codec in "bslz4", "lz4", "none":
        blob = frame.tobytes() if codec == "none" else make_dataset.encode_chunk(frame, codec)
        run = replay_stream.Run(
            (9, 14), frame.dtype, [blob], codec, mask, 999, (7, 4), 0.01, "all", channels
        )
        for make in replay_stream.series_v1, replay_stream.series_v2:
            yield from (b"--part--".join(parts) for parts in make(run, 1))
    yield from rare_messages(frame)
    yield from message_sequences()


def rare_messages(frame: make_dataset.Array) -> Iterator[bytes]:
    raw = frame.tobytes()
    by_bytes = ["bslz4", 1, make_dataset.encode_chunk(frame.view("u1"), "bslz4")]
    for tag, content in (69, raw), (65, cbor2.CBORTag(56500, by_bytes)):
        data = {"threshold_2": cbor2.CBORTag(40, [frame.shape, cbor2.CBORTag(tag, content)])}
        extra = [cbor2.CBORTag(18, []), cbor2.CBORSimpleValue(99)]
        image = cbor2.dumps({"type": "image", "image_id": 0, "data": data, "user_data": extra})
        chunks = b"\x5f" + cbor2.dumps(raw[:9]) + cbor2.dumps(raw[9:]) + b"\xff"
        yield image.replace(cbor2.dumps(raw), chunks).replace(b"eimage", b"\x7fbimcage\xff")
        start = {"type": "start", "channels": ["threshold_2"], "detector_translation": [0, 0, 0.1]}
        yield cbor2.dumps(dict(start, pixel_mask=data))
    form = replay_stream.as_json(shape=[14, 9], type="uint16", encoding="bs16>")
    yield b"--part--".join([b'{"htype":"dimage-1.0","frame":0}', form, raw])
    for mode in "exte", "eies":
        configuration = replay_stream.as_json(trigger_mode=mode, nimages=2, ntrigger=3)
        yield b'{"htype":"dheader-1.0","header_detail":"basic"}--part--' + configuration


def message_sequences() -> Iterator[bytes]:
    data = {"c": cbor2.CBORTag(40, [[1, 1], cbor2.CBORTag(64, b"1")])}
    ids: dict[str, object]
    whole: list[dict[str, object]]
    images: list[dict[str, object]]
    for is_unique in False, True:
        items = []
        for series in 2, 3, 1:
            ids = {"series_id": series}
            if is_unique:
                ids["series_unique_id"] = f"u{series}"
            images = [{"type": "image", "image_id": number, "data": data} for number in range(3)]
            whole = [{"type": "start", "number_of_images": 3}, *images, {"type": "end"}]
            items += [cbor2.dumps(ids | fields) for fields in whole]
        yield b"--next--".join(items)
        for _ in range(12):
            faulty = [item for item in items for _ in range(RANDOM.choice([0, 1, 1, 1, 2]))]
            for extra in b"silence", b"reconnect", items[RANDOM.integers(len(items))]:
                faulty.insert(RANDOM.integers(len(faulty)), extra)
            yield b"--next--".join(faulty)


def model_of_a_drawing() -> bytes:
    """Return a model file with no valid checksum, of an outline that has one arc."""
    content = struct.pack("<2d6I9d", 1, 1, 0, 1, 3, 0, 3, 0, 0, 0, 0, 40, 0, 0.3, 9, 30, 0)
    return (
        b"\x89RPM2D\r\n\2\0\0\0DRAW"
        + struct.pack("<I", len(content))
        + content
        + b"STOP"
        + bytes(12)
    )


def models() -> Iterator[bytes]:
    yield from (path.read_bytes() for path in RELEASED.glob("*.pm2d"))
    yield model_of_a_drawing()
    yield b"P5\n# a comment\n3 2\n1023\n" + bytes(range(12))
    yield b"P3 1 1 255 1 2 3"
    yield b"P6 1 1 9" + b"\0\0\0\4eXIfMM\0*"


def edges() -> Iterator[bytes]:
    for encoding in "utf-8-sig", "utf-16":
        for separator in ",", ";", "\t", " ":
            rows = [("source", "target", '"w"'), *RANDOM.integers(0, 100, (4, 3))]
            lines = ["# a comment", *(separator.join(map(str, row)) for row in rows)]
            yield "\r\n".join(lines).encode(encoding)
    yield b'Pipes 2024\nlabel,u,v\n"two\nlines",0,1 // a\n50% b,1,2\n#N/A,2,3\nTotal,3,6\n'
    yield b"<blur, (double)1, 2, 3, 4, 5e-1, 6, 7, 8, -9>"


def accounting() -> Iterator[bytes]:
    """Yield pairs of provenance texts, and logs of series with their tables of frames."""
    texts = []
    run: dict[str, object]
    for shard, n_shards in (0, 2), (1, 4), (3, 4), (1, 3):
        frames = [[shard, 20, n_shards]]
        split = {"first-frame": 0, "frame-step": 1, "wanted": [[0, 20, 1]], "left-out": []}
        run = {"run-id": "fingerprint:a 0=b 19=c", "source": "run.h5", "frames": frames}
        run |= {"expected": frames, "shards": [split | {"present": [[shard, 2**62, n_shards]]}]}
        texts.append(json.dumps({"runs": [run], "unlisted-missing": 1, "scope": "own"}).encode())
    yield from (b"p" + first + b"\0" + second for first in texts for second in texts)
    for shard, n_shards in (0, 1), (1, 2):
        selection = {"first-frame": 0, "frame-step": 1, "end": 20, "start": 0, "stop": 2**62}
        selection |= {"shard": shard, "shards": n_shards}
        start = {"event": "start", "run-id": "a", "frames": 9, "selection": selection}
        records = [start, {"event": "end", "frames": 3, "missing": 4}, start, {"event": "close"}]
        log = "".join(json.dumps(record) + "\n" for record in records).encode()
        rows = np.array([(1, 0, 0), (7, 0, 2), (3, 0, -1), (5, 1, 2)], "<i8")
        yield b"r" + log + b"\0" + rows.tobytes()


def poni() -> Iterator[bytes]:
    position = b"Distance: 0.2\nPoni1: 0.01\nPoni2: 4e-2\nRot1: 0.1\nRot2: -0.2\nRot3: 0\n"
    yield b"# a comment\r\nPixelSize1: 1e-4\nPixelSize2: 1e-4\nSplineFile: None\n" + position
    yield b"poni_version: 2\nDetector: Pilatus100k\nDetector_config: {}\n" + position
    config = {"pixel1": 1e-4, "pixel2": 2e-4, "max_shape": [195, 487], "orientation": 2}
    sensor = {"sensor": {"material": "Si", "thickness": 4.5e-4}, "splineFile": None}
    detector = f"Detector: RayonixMx225\nDetector_config: {json.dumps(config | sensor)}\n"
    yield detector.encode() + position + b"Wavelength: 1e-10\nParallax: False\n"


def lines() -> Iterator[bytes]:
    """Yield templates and lists of fields, each with a result."""
    checks = {"pass": True, "flaws": [], "gauges": [{"name": "bore", "value": None}]}
    match = {"model": "=é\n", "x": -1.5, "id": 1, "age": 0, "crossed": True, "inspection": checks}
    result = {"frame": 0, "pts": 5, "count": 1, "line-count": 1, "matches": [match, {"c": [[1]]}]}
    for text in (
        "{STX}{id:04d};{x*1e3:+09.2f|0};{model:>8.4s}{{{inspection}}}",
        "frame,x,matches.length,matches.1.c.0.0,inspection.gauges.bore.value,inspection.flaws.x",
    ):
        yield f"{text}\0{json.dumps(result)}".encode()


def calibrations() -> Iterator[bytes]:
    camera = b"camera_matrix: !!opencv-matrix\n  rows: 3\n  cols: 3\n  dt: d\n"
    camera += b"  data: [ 9.0e+02, 0., 320., 0., 900., 240., 0., 0., 1. ]\n"
    lens = b"distortion_model: plumb_bob\ndistortion_coefficients: [-0.2, 0.1, 0, 0, 0]\n"
    yield b"%YAML:1.0\n---\nimage_width: 640\nimage_height: 480\n" + camera + lens
    yield b"nominal_focal_length: 1\nhomography: [[2, 0, 1], [0, -2, 5], [0, 1e-4, 1]]\n"
    points = [(x, y, x / 4 + x * y * 1e-5, -y / 4) for x in (9, 310, 600) for y in (7, 220, 470)]
    rows = "".join(f"{x},{y},{u},{v}\n" for x, y, u, v in points)
    yield rows.encode()
    yield b"Robot;;Pixel\r\nx;y;x;y\r\n" + rows.replace(",", ";").replace(".", ",").encode()
    yield b"# pixel_x pixel_y world_x world_y\n" + rows.replace(",", " ").encode()


def drawings() -> Iterator[bytes]:
    part = make_cell.random_part(RANDOM)
    texts = make_cell.drawing_dxf(part), make_cell.drawing_svg(part), EVERY_ELEMENT
    head = (
        "0 SECTION 2 TABLES 0 LTYPE 2 A 73 2 0 LAYER 2 \\U+03A9 6 A 0 ENDSEC 0 SECTION 2 ENTITIES"
    )
    fitted = "0 SPLINE 70 1 11 0 21 0 11 9 21 1 11 4 21 7 0 ENDSEC"
    # The fuzzer takes the unit from the file if its size is odd.
    for text in *texts, f"{head} {fitted}".replace(" ", "\n"):
        yield from (text.encode(), text.encode() + b"\n")
    yield from (dxf_bytes(every_entity(0), binary) for binary in (False, True))


SEEDS = {
    "drawings": drawings,
    "calibrations": calibrations,
    "lines": lines,
    "poni": poni,
    "accounting": accounting,
    "chunks": chunks,
    "messages": messages,
    "frames": frames,
    "models": models,
    "edges": edges,
}
