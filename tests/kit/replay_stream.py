#!/usr/bin/env python3
"""Serve an HDF5 dataset on a loopback ZeroMQ PUSH socket as SIMPLON stream V1 or V2.

DATASET is a directory written by make_dataset.py, or an EIGER master or data file.
Stored bslz4 chunks are sent as they are; other frames are encoded again.
All frames are held in memory, compressed, so the disk does not limit the rate.

The first line on stdout is the bound address, once it can be connected to
(use port * to get a free one); the last is a JSON summary. The program exits 0
after the last series, or 1 if the receiver takes nothing for --timeout seconds.
A slow receiver slows the replay down; no frame is dropped.

DECTRIS streams are unsigned. Signed data is sent as "int16"/"int32" (V1) or
with the RFC 8746 tags 77/78 (V2). Run it as `python3 -m kit.replay_stream`.
"""

from __future__ import annotations

import argparse
import ctypes
import hashlib
import ipaddress
import json
import re
import struct
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import bitshuffle
import cbor2
import h5py
import numpy as np
import zmq

from kit.make_dataset import FILTER_BITSHUFFLE, FILTER_LZ4, Array, encode_chunk, library, lz4_block

Message = list[bytes]

SELF_DESCRIBED_CBOR = b"\xd9\xd9\xf7"
TAG_DATE, TAG_ARRAY, TAG_COMPRESSED = 0, 40, 56500
TYPED_ARRAY_TAGS = {
    "uint8": 64,
    "uint16": 69,
    "uint32": 70,
    "int16": 77,
    "int32": 78,
    "float32": 85,
}
NANOSECONDS = 10**9
LINGER_MARGIN_S = 0.05
DETECTOR = "/entry/instrument/detector"


def stacks(master: h5py.File) -> Iterator[h5py.Dataset]:
    """The datasets that hold the frames, in order."""
    group = master["/entry/data"]
    links = sorted(name for name in group if re.fullmatch(r"data_\d{6}", name))
    if links:
        yield from (group[name] for name in links)
    elif not group["data"].is_virtual:
        yield group["data"]
    else:
        position = 0
        for source in sorted(
            group["data"].virtual_sources(), key=lambda s: s.vspace.get_select_bounds()
        ):
            path = Path(master.filename)
            with h5py.File(
                path if source.file_name == "." else path.parent / source.file_name
            ) as part:
                stack = part[source.dset_name]
                if (
                    source.vspace.get_select_bounds()[0][0] != position
                    or source.vspace.get_select_npoints() != stack.size
                ):
                    raise ValueError("only virtual datasets that join whole stacks are supported")
                position += len(stack)
                yield stack


def stored_codec(stack: h5py.Dataset) -> str | None:
    """The codec of a stack with one filter and one chunk per frame, if it is handled here."""
    plist = stack.id.get_create_plist()
    if stack.chunks != (1, *stack.shape[1:]) or plist.get_nfilters() != 1:
        return None
    number, _, values, _ = plist.get_filter(0)
    if number == FILTER_BITSHUFFLE and len(values) > 4:
        return {2: "bslz4", 3: "bszstd"}.get(values[4])
    return "lz4" if number == FILTER_LZ4 else None


def expand_block(block: bytes, size: int, codec: str) -> bytes:
    out = ctypes.create_string_buffer(size)
    if codec == "bszstd":
        got = library("zstd").ZSTD_decompress(
            out, ctypes.c_size_t(size), block, ctypes.c_size_t(len(block))
        )
    elif len(block) == size:
        return block
    else:
        got = library("lz4").LZ4_decompress_safe(block, out, len(block), size)
    if got != size:
        raise ValueError(f"damaged {codec} block")
    return out.raw


def decode_chunk(chunk: bytes, codec: str, dtype: np.dtype[Any]) -> Array:
    """The pixels of one chunk, flat. Debian 12's h5py has no filter for lz4 or bszstd."""
    total, block_bytes = struct.unpack_from(">QI", chunk)
    if codec == "bslz4":
        payload = np.frombuffer(chunk, np.uint8, offset=12)
        return np.asarray(
            bitshuffle.decompress_lz4(
                payload, (total // dtype.itemsize,), dtype, block_bytes // dtype.itemsize
            )
        )
    in_blocks = total if codec == "lz4" else total - total % (8 * dtype.itemsize)
    out, position = bytearray(), 12
    while len(out) < in_blocks:
        end = position + 4 + struct.unpack_from(">I", chunk, position)[0]
        out += expand_block(
            chunk[position + 4 : end], min(block_bytes, in_blocks - len(out)), codec
        )
        position = end
    pixels = np.frombuffer(out + chunk[position : position + total - in_blocks], dtype)
    return (
        pixels
        if codec == "lz4"
        else np.asarray(bitshuffle.bitunshuffle(pixels, block_bytes // dtype.itemsize))
    )


def wire_blob(stack: h5py.Dataset, index: int, encoding: str, api: int) -> bytes:
    codec = stored_codec(stack)
    if codec is None:
        pixels = stack[index]
    else:
        filter_mask, chunk = stack.id.read_direct_chunk((index, 0, 0))
        if filter_mask:
            pixels = np.frombuffer(chunk, stack.dtype)
        elif codec == encoding == "bslz4":
            return bytes(chunk)
        else:
            pixels = decode_chunk(chunk, codec, stack.dtype)
    if encoding == "lz4" and api == 1:
        return lz4_block(pixels.tobytes())  # V1 sends one bare block, without the HDF5 framing.
    return encode_chunk(pixels, encoding)


@dataclass(frozen=True)
class Run:
    """One series, ready to send."""

    shape: tuple[int, int]
    dtype: np.dtype[Any]
    blobs: list[bytes]
    encoding: str
    pixel_mask: Array
    saturation: int
    center: tuple[float, float]
    frame_time: float
    detail: str
    channels: list[str]

    def common_config(self) -> dict[str, Any]:
        return {
            "beam_center_x": self.center[0],
            "beam_center_y": self.center[1],
            "count_time": self.frame_time,
            "frame_time": self.frame_time,
            "sensor_material": "Si",
            "sensor_thickness": 450e-6,
        }

    def times(self, index: int) -> dict[str, int]:
        period = round(self.frame_time * NANOSECONDS)
        return {
            "real_time": period,
            "start_time": index * period,
            "stop_time": (index + 1) * period,
        }


def load(args: argparse.Namespace) -> Run:
    with h5py.File(
        args.dataset / "sim_master.h5" if args.dataset.is_dir() else args.dataset
    ) as master:
        blobs: list[bytes] = []
        for stack in stacks(master):
            if (
                stack.ndim != 3
                or stack.dtype.name not in TYPED_ARRAY_TAGS
                or stack.dtype.kind == "f"
            ):
                raise ValueError(f"{stack.name} is not a stack of integer frames")
            shape, dtype = stack.shape[1:], stack.dtype
            blobs += (
                wire_blob(stack, index, args.encoding, args.api) for index in range(len(stack))
            )
        if not blobs:
            raise ValueError("no frames")

        def field(default: Any, *names: str) -> Any:
            paths = (f"{DETECTOR}/{name}" for name in names)
            return next((master[path][()] for path in paths if path in master), default)

        limit = np.iinfo(dtype).max - 1
        return Run(
            shape=shape,
            dtype=dtype,
            blobs=blobs,
            encoding=args.encoding,
            pixel_mask=field(np.zeros(shape), "pixel_mask", "detectorSpecific/pixel_mask").astype(
                "<u4"
            ),
            saturation=int(
                field(
                    limit, "saturation_value", "detectorSpecific/countrate_correction_count_cutoff"
                )
            ),
            center=(float(field(0, "beam_center_x")), float(field(0, "beam_center_y"))),
            frame_time=1 / args.fps if args.fps else float(field(0.01, "frame_time")),
            detail=args.header_detail,
            channels=[f"threshold_{n + 1}" for n in range(args.channels)],
        )


def as_json(**fields: Any) -> bytes:
    return json.dumps(fields, sort_keys=True, separators=(",", ":")).encode()


def series_v1(run: Run, series: int) -> Iterator[Message]:
    rows, cols = run.shape
    bits = 8 * run.dtype.itemsize
    header = [as_json(htype="dheader-1.0", series=series, header_detail=run.detail)]
    if run.detail != "none":
        header.append(
            as_json(
                **run.common_config(),
                bit_depth_image=bits,
                countrate_correction_count_cutoff=run.saturation,
                description="Replayed EIGER",
                nimages=len(run.blobs),
                ntrigger=1,
                pixel_mask_applied=True,
                x_pixel_size=75e-6,
                y_pixel_size=75e-6,
                x_pixels_in_detector=cols,
                y_pixels_in_detector=rows,
            )
        )
    if run.detail == "all":
        for htype, table in (
            ("dflatfield-1.0", np.ones(run.shape, "<f4")),
            ("dpixelmask-1.0", run.pixel_mask),
            ("dcountrate_table-1.0", np.arange(1000, dtype="<f4").repeat(2).reshape(-1, 2)),
        ):
            header += [
                as_json(htype=htype, shape=table.shape[::-1], type=table.dtype.name),
                table.tobytes(),
            ]
    yield header

    encoding = {"bslz4": f"bs{bits}-lz4<", "lz4": "lz4<", "none": "<"}[run.encoding]
    for index, blob in enumerate(run.blobs):
        layout = as_json(
            htype="dimage_d-1.0",
            shape=[cols, rows],
            type=run.dtype.name,
            encoding=encoding,
            size=len(blob),
        )
        digest = hashlib.md5(layout, usedforsecurity=False).hexdigest()
        yield [
            as_json(htype="dimage-1.0", series=series, frame=index, hash=digest),
            layout,
            blob,
            as_json(htype="dconfig-1.0", **run.times(index)),
        ]
    yield [as_json(htype="dseries_end-1.0", series=series)]


def series_v2(run: Run, series: int) -> Iterator[Message]:
    def message(kind: str, **fields: Any) -> Message:
        body = {
            "type": kind,
            "series_id": series,
            "series_unique_id": f"replay-{series:06d}",
            **fields,
        }
        return [SELF_DESCRIBED_CBOR + cbor2.dumps(body)]

    def per_channel(dtype: str, content: Any) -> dict[str, Any]:
        array = cbor2.CBORTag(
            TAG_ARRAY, [list(run.shape), cbor2.CBORTag(TYPED_ARRAY_TAGS[dtype], content)]
        )
        return dict.fromkeys(run.channels, array)

    date = cbor2.CBORTag(TAG_DATE, datetime.now(UTC).isoformat(timespec="milliseconds"))
    tables = {}
    if run.detail == "all":
        tables["flatfield"] = per_channel("float32", np.ones(run.shape, "<f4").tobytes())
        tables["pixel_mask"] = per_channel("uint32", run.pixel_mask.tobytes())
    yield message(
        "start",
        **run.common_config(),
        **tables,
        arm_date=date,
        channels=run.channels,
        detector_description="Replayed EIGER",
        detector_serial_number="0",
        image_dtype=run.dtype.name,
        image_size_x=run.shape[1],
        image_size_y=run.shape[0],
        number_of_images=len(run.blobs),
        pixel_mask_enabled=True,
        pixel_size_x=75e-6,
        pixel_size_y=75e-6,
        saturation_value=run.saturation,
        threshold_energy={name: 6000.0 * (n + 1) for n, name in enumerate(run.channels)},
        user_data=None,
    )
    modifier = run.dtype.itemsize if run.encoding == "bslz4" else 0
    for index, blob in enumerate(run.blobs):
        content = (
            blob
            if run.encoding == "none"
            else cbor2.CBORTag(TAG_COMPRESSED, [run.encoding, modifier, blob])
        )
        yield message(
            "image",
            image_id=index,
            series_date=date,
            **{key: [value, NANOSECONDS] for key, value in run.times(index).items()},
            user_data=None,
            data=per_channel(run.dtype.name, content),
        )
    yield message("end")


def serve(run: Run, args: argparse.Namespace) -> None:
    messages = series_v1 if args.api == 1 else series_v2
    context = zmq.Context()
    socket = context.socket(zmq.PUSH)
    socket.sndhwm = 16
    socket.sndtimeo = socket.linger = round(args.timeout * 1000)
    try:
        socket.bind(args.bind)
        print(socket.getsockopt_string(zmq.LAST_ENDPOINT), flush=True)
        starts: list[float] = []
        for series in range(1, args.series + 1):
            for position, parts in enumerate(messages(run, series)):
                if args.fps and position > 1:
                    time.sleep(max(0.0, starts[-1] + (position - 1) / args.fps - time.monotonic()))
                socket.send_multipart(parts, copy=False)
                if position == 0:  # The first send returns once a receiver has connected.
                    starts.append(time.monotonic())
    except BaseException:
        context.destroy(linger=0)
        raise
    closing = time.monotonic()
    context.destroy()  # Waits until the queue is empty or the linger time is over.
    if time.monotonic() - closing >= args.timeout - LINGER_MARGIN_S:
        raise zmq.Again()
    seconds = round(time.monotonic() - starts[0], 3)
    print(
        json.dumps(
            {"series": args.series, "frames": args.series * len(run.blobs), "seconds": seconds}
        )
    )


def loopback(address: str) -> str:
    match = re.fullmatch(r"tcp://([\d.]+):(\d+|\*)", address)
    if match is None or not ipaddress.ip_address(match[1]).is_loopback:
        raise argparse.ArgumentTypeError("expected tcp://127.0.0.1:PORT")
    return address


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("dataset", type=Path, metavar="DATASET")
    parser.add_argument("--api", type=int, choices=(1, 2), default=2, help="default: 2")
    parser.add_argument(
        "--bind", type=loopback, default="tcp://127.0.0.1:*", help="default: tcp://127.0.0.1:*"
    )
    parser.add_argument(
        "--fps", type=float, default=0, metavar="N", help="default: 0, as fast as possible"
    )
    parser.add_argument(
        "--series", type=int, default=1, metavar="N", help="times to send the dataset; default: 1"
    )
    parser.add_argument(
        "--encoding", choices=("bslz4", "lz4", "none"), default="bslz4", help="default: bslz4"
    )
    parser.add_argument(
        "--header-detail",
        choices=("all", "basic", "none"),
        default="basic",
        help="all adds the pixel mask and flatfield; default: basic",
    )
    parser.add_argument(
        "--channels",
        type=int,
        choices=(1, 2),
        default=1,
        help="V2: send each frame as two thresholds",
    )
    parser.add_argument("--timeout", type=float, default=30, metavar="SECONDS", help="default: 30")
    args = parser.parse_args(words)
    if args.fps < 0 or args.series < 1 or args.timeout < 1 or args.channels > args.api:
        parser.error("need fps >= 0, series >= 1, timeout >= 1, and --api 2 for two channels")
    try:
        serve(load(args), args)
    except zmq.Again:
        raise SystemExit(f"no receiver took a message for {args.timeout:g} s") from None
    except (OSError, KeyError, ValueError, zmq.ZMQError) as error:
        raise SystemExit(f"{parser.prog}: {error}") from None


if __name__ == "__main__":
    main()
