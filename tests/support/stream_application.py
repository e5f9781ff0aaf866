"""An application around dectrissrc, which a test drives with a command on each line of its input.

The argument is a launch line, which begins paused. Each command is answered by a line of JSON.
"""

import json
import sys
import time
from typing import Any

import gi

gi.require_version("Gst", "1.0")
from gi.repository import Gst  # noqa: E402

PATIENCE = 60  # seconds
COUNTS = ("messages-received", "messages-skipped", "messages-lost", "messages-stray")


def read_bus(pipeline: Any, last: str | None) -> dict[str, Any]:
    """Read messages up to EOS, an error or one named `last`. With None, read those that wait."""
    report: dict[str, Any] = {"warnings": [], "errors": [], "series": []}
    while message := pipeline.get_bus().timed_pop(PATIENCE * Gst.SECOND if last else 0):
        if message.type == Gst.MessageType.WARNING:
            report["warnings"].append(message.parse_warning()[0].message)
        elif message.type == Gst.MessageType.ERROR:
            report["errors"].append(message.parse_error()[0].message)
        elif message.has_name("dectrissrc"):
            fields = message.get_structure()
            names = map(fields.nth_field_name, range(fields.n_fields()))
            report["series"].append({name: fields.get_value(name) for name in names})
        ends = message.type in (Gst.MessageType.EOS, Gst.MessageType.ERROR)
        if last and (ends or message.has_name(last)):
            break
    return report


def obey(pipeline: Any, source: Any, command: str, argument: str = "") -> dict[str, Any]:
    if command == "wait":
        return read_bus(pipeline, argument or "eos")
    if command == "stop":
        pipeline.set_state(Gst.State.READY)
        counts = dict(zip(COUNTS, source.get_properties(*COUNTS), strict=True))
        return read_bus(pipeline, None) | counts
    if command == "await":
        deadline = time.monotonic() + PATIENCE
        while source.get_property("messages-received") < int(argument):
            assert time.monotonic() < deadline
            time.sleep(0.01)
    if command in ("play", "eos"):
        pipeline.set_state(Gst.State.PLAYING)
    events = {
        "eos": Gst.Event.new_eos(),
        "flush-start": Gst.Event.new_flush_start(),
        "flush-stop": Gst.Event.new_flush_stop(False),
    }
    if command in events:
        source.send_event(events[command])
    return {}


def main() -> None:
    Gst.init(None)
    pipeline = Gst.parse_launch(sys.argv[1])
    pipeline.set_state(Gst.State.PAUSED)
    for line in sys.stdin:
        answer = obey(pipeline, pipeline.get_by_name("dectrissrc0"), *line.split())
        print(json.dumps(answer), flush=True)
    pipeline.set_state(Gst.State.NULL)


if __name__ == "__main__":
    main()
