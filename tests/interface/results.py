"""The fields of every result, with their types, from real runs of the pipelines and the command.

Results are metas, bus messages, events, JSON lines and HDF5 files. A field is seen only if a run
here makes it appear, so a feature that adds a field has to be switched on here too.
"""

import contextlib
import json
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cbor2
import h5py
import numpy as np
import zmq

import devices
from interface import BUILD
from interface.elements import Gst

METAS = [
    f"GstReticle{kind}Meta"
    for kind in (
        "Match",
        "Profile",
        "Projection",
        "Provenance",
        "Shadow",
        "Mask",
        "Variance",
        "Truth",
        "Frame",
    )
]
JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "text", type(None): "null"}
# These attributes of an HDF5 file differ between runs or releases, so only their type is recorded.
VARYING_ATTRIBUTES = {"creator", "source"}
# Event fields with this prefix are private to hdf5src and hdf5sink, as docs/formats.md says.
PRIVATE_PREFIX = "nexus-"
PATIENCE = 120  # seconds, after which a run counts as hung
BELT = "pm2dtestsrc num-buffers=1 part-size=60 ! video/x-raw,width=320,height=240"
WORLD = "0.1,0,0,0,0.1,0,0,0,1"


def structure_fields(structure: Any, prefix: str = "") -> Iterator[str]:
    """Yield the path and the GType of each field of a GstStructure, nested ones included."""
    for name in map(structure.nth_field_name, range(structure.n_fields())):
        kind = structure.get_field_type(name).name
        yield f"{prefix}{name} {kind}"
        if kind == "GstStructure":
            yield from structure_fields(structure.get_value(name), f"{prefix}{name}.")
        elif kind == "GstValueArray":
            yield from array_fields(structure, name, prefix)


def array_fields(structure: Any, name: str, prefix: str) -> Iterator[str]:
    # PyGObject cannot read an array of arrays, so the items' type is read from the serialised
    # text, such as `corners=(double)< < (double)1, ...`.
    text = structure.serialize(Gst.SerializeFlags.NONE)
    kind, opening = re.findall(rf", {name}=\((\w+)\)((?:< ?)+)", text)[0]
    _, items = structure.get_array(name)
    if kind != "structure" and items.n_values:
        yield f"{prefix}{name}{'[]' * opening.count('<')} {kind}"
        return
    for item in map(items.get_nth, range(items.n_values)):
        yield from structure_fields(item, f"{prefix}{name}[].")


def json_fields(value: Any, path: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from json_fields(item, f"{path}.{name}".lstrip("."))
    elif isinstance(value, list):
        yield f"{path} list"
        for item in value:
            yield from json_fields(item, f"{path}[]")
    else:
        yield f"{path} {JSON_TYPES[type(value)]}"


def json_facts(writer: str, lines: list[str]) -> set[str]:
    return {f"json {writer} {field}" for line in lines for field in json_fields(json.loads(line))}


def file_facts(kind: str, path: Path) -> set[str]:
    """Describe the groups, datasets and attributes of an HDF5 file."""
    found = set()

    def describe(_: str, node: Any) -> None:
        shape = f"{node.dtype} rank {node.ndim}" if isinstance(node, h5py.Dataset) else "group"
        found.add(f"hdf5 {kind} {node.name} {shape}")
        for name, stored in node.attrs.items():
            value = np.asarray(stored)
            is_text = value.dtype.kind in "OSU"
            words = [f"hdf5 {kind} {node.name}@{name}", "text" if is_text else str(value.dtype)]
            # A real number, such as an axis vector, is a measurement and not part of the layout.
            if name not in VARYING_ATTRIBUTES and value.dtype.kind != "f":
                words += value.astype(str).ravel().tolist()
            found.add(" ".join(words))
            if name == "reticle_format_version":
                # A later version has all that the earlier ones had, as the other facts show.
                found.update(" ".join([*words[:-1], str(earlier)]) for earlier in range(1, stored))

    with h5py.File(path) as file:
        describe("", file)
        file.visititems(describe)
    return found


def buffer_facts(buffer: Any, element: str) -> Iterator[str]:
    for name in METAS:
        if meta := buffer.get_custom_meta(name):
            fields = structure_fields(meta.get_structure())
            yield from (f"meta {element} {name} {field}" for field in fields)
    boxes = Gst.Meta.get_info("GstVideoRegionOfInterestMeta")
    if boxes and buffer.get_n_meta(boxes.api):
        yield f"meta {element} GstVideoRegionOfInterestMeta"
    if buffer.get_reference_timestamp_meta(Gst.Caps.from_string("timestamp/x-detector")):
        yield f"meta {element} GstReferenceTimestampMeta timestamp/x-detector"


class Runs:
    """Runs pipelines and commands in the current folder, and collects the facts that they show."""

    def __init__(self) -> None:
        Gst.init(None)
        self.facts: set[str] = set()

    def on_data(self, _: Any, info: Any, element: str) -> Any:
        if info.type & Gst.PadProbeType.BUFFER:
            self.facts.update(buffer_facts(info.get_buffer(), element))
        elif (fields := info.get_event().get_structure()) and "Reticle" in fields.get_name():
            start = f"event {element} {fields.get_name()}"
            self.facts.add(f"{start} is {Gst.EventType.get_name(info.get_event().type)}")
            for field in structure_fields(fields):
                if not field.startswith(PRIVATE_PREFIX):
                    self.facts.add(f"{start} {field}")
        return Gst.PadProbeReturn.OK

    def watch(self, pipeline: Any) -> None:
        """Record the metas and events that leave each of this project's elements."""
        kinds = Gst.PadProbeType.BUFFER | Gst.PadProbeType.EVENT_DOWNSTREAM
        for element in pipeline.children:
            factory = element.get_factory()
            if factory.get_plugin_name().startswith("reticle"):
                for pad in element.srcpads:
                    pad.add_probe(kinds, self.on_data, factory.get_name())

    def read_bus(self, pipeline: Any) -> None:
        kinds = Gst.MessageType.ELEMENT | Gst.MessageType.EOS | Gst.MessageType.ERROR
        while message := pipeline.get_bus().timed_pop_filtered(PATIENCE * Gst.SECOND, kinds):
            if message.type == Gst.MessageType.EOS:
                return
            if message.type == Gst.MessageType.ERROR:
                raise RuntimeError(message.parse_error())
            fields = message.get_structure()
            self.facts.update(
                f"message {fields.get_name()} {field}" for field in structure_fields(fields)
            )
        raise TimeoutError("a pipeline did not end")

    def launch(self, line: str, feed: Callable[[Any], object] | None = None) -> None:
        """Run a pipeline to its end. `feed` gets the pipeline once that has started."""
        pipeline = Gst.parse_launch(line)
        self.watch(pipeline)
        try:
            pipeline.set_state(Gst.State.PLAYING)
            if feed:
                feed(pipeline)
            self.read_bus(pipeline)
            if matcher := pipeline.get_by_name("matcher"):
                fields = structure_fields(matcher.get_property("chosen"))
                self.facts.update(f"property pm2dmatch chosen has {field}" for field in fields)
        finally:
            pipeline.set_state(Gst.State.NULL)

    def launch_to_json(self, line: str, feed: Callable[[Any], object] | None = None) -> None:
        self.launch(f"{line} ! resultjson ! filesink location=lines.json", feed)
        self.facts |= json_facts("resultjson", Path("lines.json").read_text().splitlines())

    def command(self, line: str, **settings: str) -> None:
        words = line.split()
        output = subprocess.check_output(
            ["reticle", *words], env=os.environ | settings, text=True, timeout=PATIENCE
        )
        lines = [output] if words[0] == "info" else output.splitlines()
        self.facts |= json_facts(f"reticle-{words[0]}", lines)


def feed_camera_frame(pipeline: Any) -> None:
    """Teach a model, and push a frame with a sequence number and a capture time."""
    pipeline.get_by_name("matcher").emit("teach", "taught", 60, 60, 120, 120)
    frame = Gst.Buffer.new_wrapped(Path("scene.raw").read_bytes())
    frame.offset = 7
    frame.add_reference_timestamp_meta(Gst.Caps.from_string("timestamp/x-ntp"), 1, 1)
    camera = pipeline.get_by_name("camera")
    camera.emit("push-buffer", frame)
    camera.emit("end-of-stream")


def run_matching(runs: Runs) -> None:
    runs.launch(
        "pm2dtestsrc pattern=model num-buffers=1 part-size=60 ! pngenc ! filesink location=part.png"
    )
    runs.launch(f"{BELT} ! pngenc ! filesink location=scene.png")
    runs.launch(f"{BELT} ! filesink location=scene.raw")
    matcher = "pm2dmatch name=matcher model=part.png"
    for settings in (
        f"count-line=<100,0,100,240> homography=<{WORLD}>",
        "timeout=1",
        "work-limit=0.0001",
    ):
        runs.launch_to_json(f"{BELT} ! {matcher} {settings}")
    runs.launch_to_json(
        f"appsrc name=camera caps=video/x-raw,format=GRAY8,width=320,height=240 ! {matcher}",
        feed_camera_frame,
    )
    runs.command("train part.png --output part.pm2d")
    runs.command(f"match --model part.pm2d --track --homography {WORLD} scene.png")
    runs.command("match --model part.pm2d --timeout 1 --source pm2dtestsrc --num-frames 1")
    runs.command("match --model part.pm2d --work-limit 0.0001 scene.png")
    runs.command("match --model part.pm2d --explain 160,120 scene.png")


def simplon_series() -> list[bytes]:
    """Return a SIMPLON V2 series that has all the metadata, and that lacks frame 1 of 4."""

    def array(tag: int, dtype: str, value: int) -> dict[str, Any]:
        pixels = cbor2.CBORTag(tag, np.full((32, 32), value, dtype).tobytes())
        return {"threshold_1": cbor2.CBORTag(40, [[32, 32], pixels])}  # RFC 8746's tags

    quantities = "beam_center_x beam_center_y detector_distance pixel_size_x pixel_size_y "
    quantities += "incident_wavelength count_time frame_time"
    start = dict.fromkeys(quantities.split(), 0.5) | {
        "type": "start",
        "number_of_images": 4,
        "saturation_value": 999,
        "underload_value": 0,
        "error_value": 65535,
        "pixel_mask": array(70, "<u4", 0),
    }
    image = {"type": "image", "start_time": [1, 100], "data": array(69, "<u2", 30)}
    images = [image | {"image_id": number} for number in (0, 2, 3)]
    messages: list[dict[str, Any]] = [start, *images, {"type": "end"}]
    return [cbor2.dumps(one | {"series_id": 1, "series_unique_id": "one"}) for one in messages]


@contextlib.contextmanager
def detector(messages: list[bytes]) -> Iterator[tuple[str, Callable[..., object]]]:
    """Yield the address of a simulated detector, and a function that sends the messages."""
    with zmq.Context() as context, context.socket(zmq.PUSH) as socket:
        socket.sndtimeo, socket.linger = PATIENCE * 1000, 0
        socket.bind("tcp://127.0.0.1:*")
        uri = socket.getsockopt_string(zmq.LAST_ENDPOINT)
        yield uri, lambda *_: [socket.send(one) for one in messages]


def run_interrupted_fold(runs: Runs) -> None:
    """Send Ctrl-C to `reticle fold` once its forwarded messages show that it holds a frame."""
    messages = simplon_series()[:-1]
    with detector(messages) as (uri, send), zmq.Context() as context:
        words = ["reticle", "fold", uri, "--no-shadow", "--forward-uri", "ipc://forward"]
        with (
            context.socket(zmq.PULL) as writer,
            subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as job,
        ):
            try:
                writer.rcvtimeo = PATIENCE * 1000
                writer.connect("ipc://forward")
                send()
                for _ in messages:
                    writer.recv()
                job.send_signal(signal.SIGINT)
                output, _ = job.communicate(timeout=PATIENCE)
            finally:
                job.kill()
    runs.facts |= json_facts("reticle-fold", output.decode().splitlines())


def run_folding(runs: Runs) -> None:
    with detector(simplon_series()) as (uri, send):
        runs.launch(f"dectrissrc uri={uri} num-series=1 ! hdf5sink location=frames.h5", send)
    runs.launch("hdf5src location=frames.h5 ! framefold ! shadowfind ! hdf5sink location=sum.h5")
    runs.facts |= file_facts("frames", Path("frames.h5")) | file_facts("projection", Path("sum.h5"))
    runs.launch_to_json("hdf5src location=frames.h5")
    runs.launch_to_json("hdf5src location=sum.h5 ! mpireduce")
    runs.command("fold frames.h5")
    varying = "hdf5src location=frames.h5 ! framefold variance=true max-valid=1 ! shadowfind"
    runs.launch_to_json(varying)
    runs.launch(f"{varying} ! hdf5sink location=variance.h5")
    runs.facts |= file_facts("projection", Path("variance.h5"))
    run_interrupted_fold(runs)

    # Raw frames have no beam centre, so shadowfind estimates one and reports it.
    caps = "video/x-scalar,format=U16,width=256,height=256"
    runs.launch(f"detectortestsrc num-buffers=2 background=50 ! {caps} ! filesink location=raw")
    runs.launch_to_json(f"filesrc location=raw ! {caps} ! framefold ! shadowfind")
    runs.launch(f"filesrc location=raw ! {caps} ! hdf5sink location=bare.h5")
    runs.command("fold bare.h5")


def run_scanning(runs: Runs) -> None:
    caps = "video/x-bslz4,format=U16,width=128,height=128"
    runs.launch(f"detectortestsrc num-buffers=2 distance=0.02 ! {caps} ! hdf5sink location=run.h5")
    runs.launch_to_json("hdf5src location=run.h5 ! radialprofile bins=4 ! mpigather")
    runs.command("scan run.h5 --bins 4 --list-spots --output scan.h5")
    runs.facts |= file_facts("table", Path("scan.h5"))
    simulated = f"detectortestsrc num-buffers=1 powder=ice truth=true ! {caps}"
    runs.launch_to_json(f"{simulated} ! spotfind list-spots=true")
    bare = "radialprofile unit=pixels bins=4 beam-x=9 beam-y=9"
    runs.launch_to_json(f"detectortestsrc num-buffers=1 ! {caps} ! {bare}")


def run_info(runs: Runs) -> None:
    # With the lowest instruction set and no GPU, it gives the reasons for both.
    runs.command("info", RETICLE_CPU="c", **devices.NO_GPU)
    if gpu := devices.gpu(BUILD):
        runs.command("info", **gpu)


def facts(*parts: Callable[[Runs], None]) -> set[str]:
    """Run the given parts, or all of them, in a temporary folder."""
    runs = Runs()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for part in parts or (run_matching, run_folding, run_scanning, run_info):
            part(runs)
    return runs.facts
