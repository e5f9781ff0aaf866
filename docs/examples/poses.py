"""Finds parts in a NumPy array, and folds arrays into a projection, through PyGObject alone.

python3 poses.py SCENE.npy MODEL...
"""

import sys
from typing import Any

import gi
import numpy as np

gi.require_version("Gst", "1.0")
from gi.repository import Gst  # noqa: E402


class Graph:
    """A pipeline of the given elements between an appsrc and an appsink."""

    def __init__(self, caps: str, elements: str) -> None:
        self.pipeline = Gst.parse_launch(
            f"appsrc name=in caps={caps} ! {elements} ! appsink name=out sync=false"
        )

    def push(self, frame: Any) -> None:
        self.pipeline.set_state(Gst.State.PLAYING)
        self.pipeline.get_by_name("in").emit("push-buffer", Gst.Buffer.new_wrapped(frame.tobytes()))

    def pull(self) -> Any:
        sample = self.pipeline.get_by_name("out").emit("try-pull-sample", 10 * Gst.SECOND)
        kinds = Gst.MessageType.ERROR | Gst.MessageType.WARNING
        if message := self.pipeline.get_bus().pop_filtered(kinds):
            raise RuntimeError(message.get_structure().get_value("gerror").message)
        return sample.get_buffer()


def print_poses(scene: Any, models: list[str]) -> None:
    height, width = scene.shape
    graph = Graph(
        f"video/x-raw,format=GRAY8,width={width},height={height}",
        "pm2dspread ! pm2dmatch name=matcher",
    )
    for model in models:
        graph.pipeline.get_by_name("matcher").set_property("model", model)
        graph.push(np.pad(scene, ((0, 0), (0, -width % 4))))  # GStreamer pads rows to 4 bytes.
        buffer = graph.pull()  # Keep the buffer while reading the meta, which it owns.
        _, matches = (
            buffer.get_custom_meta("GstReticleMatchMeta").get_structure().get_array("matches")
        )
        for match in map(matches.get_nth, range(matches.n_values)):
            x, y, angle = (match.get_value(name) for name in ("x", "y", "angle"))
            print(f"{match.get_value('model')} x={x:.2f} y={y:.2f} angle={angle:.2f}")
    graph.pipeline.set_state(Gst.State.NULL)


def fold(frames: Any) -> list[Any]:
    """Return the sum, the count and the maximum of 16-bit frames."""
    n, height, width = frames.shape
    graph = Graph(
        f"video/x-scalar,format=U16,width={width},height={height}", f"framefold frames={n}"
    )
    for frame in frames:
        graph.push(frame)
    buffer = graph.pull()
    data, offset, planes = buffer.extract_dup(0, buffer.get_size()), 0, []
    graph.pipeline.set_state(Gst.State.NULL)
    for dtype in "<i8", "<u4", "<u2":
        planes.append(np.frombuffer(data, dtype, height * width, offset).reshape(height, width))
        offset += (planes[-1].nbytes + 63) // 64 * 64
    return planes


if __name__ == "__main__":
    Gst.init(None)
    scene = np.load(sys.argv[1])
    print_poses(scene, sys.argv[2:])
    total, count, maximum = fold(np.array([scene.astype("<u2") * k for k in (1, 2, 3)]))
    print(f"sum={total.sum()} count={count.min()} max={maximum.max()}")
