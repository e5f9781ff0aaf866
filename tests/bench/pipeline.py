"""Runs a GStreamer pipeline, and records when its buffers reach an element."""

import time
from collections.abc import Callable
from typing import Any

import gi

gi.require_version("Gst", "1.0")
from gi.repository import GLib, Gst  # noqa: E402

Gst.init(None)


class Pipeline:
    def __init__(self, description: str) -> None:
        self.pipeline = Gst.parse_launch(description)

    def set(self, element: str, name: str, value: str | None) -> None:
        self.pipeline.get_by_name(element).set_property(name, value)

    def get(self, element: str, name: str) -> Any:
        return self.pipeline.get_by_name(element).get_property(name)

    def set_list(self, element: str, name: str, texts: list[str]) -> None:
        items = ",".join(f'"{GLib.strescape(text, None)}"' for text in texts)
        Gst.util_set_object_arg(self.pipeline.get_by_name(element), name, f"<{items}>")

    def stopwatch(
        self, element: str, clock: Callable[[], float] = time.perf_counter
    ) -> list[float]:
        """Return a list that gets the time in ms at which each buffer reaches the element."""
        times: list[float] = []

        def note(_pad: Any, _info: Any) -> Any:
            times.append(clock() * 1e3)
            return Gst.PadProbeReturn.OK

        pad = self.pipeline.get_by_name(element).get_static_pad("sink")
        pad.add_probe(Gst.PadProbeType.BUFFER, note)
        return times

    def start_and_stop(self) -> None:
        started = self.pipeline.set_state(Gst.State.PAUSED)
        self.pipeline.set_state(Gst.State.READY)
        if started != Gst.StateChangeReturn.SUCCESS:
            raise RuntimeError("the pipeline did not start")

    def run(self) -> None:
        self.pipeline.set_state(Gst.State.PLAYING)
        ends = Gst.MessageType.EOS | Gst.MessageType.ERROR
        message = self.pipeline.get_bus().timed_pop_filtered(Gst.CLOCK_TIME_NONE, ends)
        self.pipeline.set_state(Gst.State.NULL)
        if message.type == Gst.MessageType.ERROR:
            raise RuntimeError(message.parse_error().gerror.message)
