"""Kill hdf5sink, fill its disk and flip bits in its files, at points that a seed chooses.

`./run test crashes [ROUNDS [FIRST]]` runs that many rounds of each kind, from seed FIRST. Each
round runs in a forked child, so that it does not pay for starting GStreamer.
"""

import argparse
import bisect
import ctypes
import functools
import mmap
import os
import pickle
import random
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gi

gi.require_version("Gst", "1.0")
from gi.repository import GObject, Gst  # noqa: E402

# The plugins load before h5py does, because a newer HDF5 needs newer libraries than h5py's brings.
Gst.init(None)
ELEMENTS = [Gst.ElementFactory.make(name) for name in ("hdf5sink", "framefold", "identity")]

import h5py  # noqa: E402
import numpy as np  # noqa: E402

from support.nxmx import write_scan  # noqa: E402

Contents = dict[str, Any]

SIDE = 16  # pixels; at this size a projection's buffer has no gaps between its planes
ROUNDS_PER_RUN = 10  # share one recording, and differ in the fault
FLIPS_PER_CHILD = 25
SECOND = 1_000_000  # in the unit of GLib's clock
TIMEOUT = 120  # seconds, after which a child counts as hanging
PROCESS = ctypes.CDLL(None)
STAGES = [
    "identity",
    "bslz4encode",
    "framefold frames=2 n-threads=1",
    "framefold frames=2 n-threads=1 ! shadowfind n-threads=1",
]


def variable(name: str) -> ctypes.c_int64:
    """Return one of the variables of disk_faults.c."""
    return ctypes.c_int64.in_dll(PROCESS, f"faults_{name}")


def in_child(function: Callable[[], Any]) -> Any:
    """Return what the function returns in a forked child, or None if the child gets SIGKILL."""
    readable, writable = os.pipe()
    if (child := os.fork()) == 0:
        signal.alarm(TIMEOUT)
        try:
            with os.fdopen(writable, "wb") as pipe:
                pickle.dump(function(), pipe)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        PROCESS.exit(0)  # runs HDF5's cleanup, which must not crash either
    os.close(writable)
    with os.fdopen(readable, "rb") as pipe:
        answer = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in {0, -signal.SIGKILL}, f"the child ended with status {status}"
    return pickle.loads(answer) if status == 0 else None


def complaints(pipeline: Any) -> dict[str, str]:
    """Stop the pipeline, and return its first error and its first warning."""
    pipeline.set_state(Gst.State.READY)
    found: dict[str, str] = {}
    while message := pipeline.bus.pop_filtered(Gst.MessageType.ERROR | Gst.MessageType.WARNING):
        if message.type == Gst.MessageType.ERROR:
            found.setdefault("error", message.parse_error()[0].message)
        else:
            found.setdefault("warning", message.parse_warning()[0].message)
    pipeline.set_state(Gst.State.NULL)
    return found


def play(line: str) -> dict[str, str]:
    pipeline = Gst.parse_launch(line)
    ends = Gst.MessageType.ERROR | Gst.MessageType.EOS | Gst.MessageType.WARNING
    if pipeline.set_state(Gst.State.PLAYING) == Gst.StateChangeReturn.FAILURE:
        return complaints(pipeline)
    found = {}
    while (message := pipeline.bus.timed_pop_filtered(Gst.CLOCK_TIME_NONE, ends)).type != (
        Gst.MessageType.EOS
    ):
        if message.type == Gst.MessageType.ERROR:
            found["error"] = message.parse_error()[0].message
            break
        found.setdefault("warning", message.parse_warning()[0].message)
    return complaints(pipeline) | found


@functools.cache
def origin_fields(scan: Path) -> dict[str, Any]:
    """Return the fields of hdf5src's start event that lead hdf5sink to the file's description."""
    pipeline = Gst.parse_launch(f"hdf5src location={scan} ! fakesink name=sink")
    pipeline.set_state(Gst.State.PAUSED)
    pipeline.get_state(Gst.CLOCK_TIME_NONE)
    pad = pipeline.get_by_name("sink").sinkpads[0]
    event = pad.get_sticky_event(Gst.EventType.CUSTOM_DOWNSTREAM_STICKY, 0)
    fields = event.get_structure()
    names = map(fields.nth_field_name, range(fields.n_fields()))
    found = {
        name: GObject.Value(fields.get_field_type(name), fields.get_value(name))
        for name in names
        if name.startswith("nexus-")
    }
    pipeline.set_state(Gst.State.NULL)
    return found


@dataclass(frozen=True)
class Run:
    """A recording: one or two series of random frames."""

    seed: int
    stage: str
    compress: bool
    numbered: bool
    n_series: int
    has_mask: bool
    is_described: bool  # by an NXmx file, which a second series makes the writer rearrange
    n_frames: int  # in each series

    @staticmethod
    def draw(seed: int) -> "Run":
        chance = random.Random(seed)
        # Parts of the chunk index span pages only after 2,000 frames.
        is_long = seed % 30 == 5
        return Run(
            seed,
            stage=STAGES[seed % len(STAGES)],
            compress=chance.random() < 0.5,
            numbered=not is_long and chance.random() < 0.3,
            n_series=1 if is_long else chance.randint(1, 2),
            is_described=chance.random() < 0.6,
            has_mask=chance.random() < 0.5,
            n_frames=chance.randint(2100, 2600) if is_long else chance.randint(1, 12),
        )

    @property
    def folds(self) -> bool:
        return "framefold" in self.stage

    @property
    def n_files(self) -> int:
        return self.n_series if self.numbered else 1

    @functools.cached_property
    def frames(self) -> Any:
        shape = self.n_series, self.n_frames, SIDE, SIDE
        return np.random.default_rng(self.seed).integers(0, 999, shape, dtype="<u2")

    def expected(self, index: int) -> Any:
        """Return the frames that a file gets, or the sums of its projections."""
        rows = self.frames
        if self.folds:
            rows = np.add.reduceat(rows, range(0, self.n_frames, 2), axis=1, dtype="i8")
        return rows[index] if self.numbered else np.concatenate(rows)

    def start_event(self, series: int, scan: Path) -> Any:
        fields = Gst.Structure.new_from_string(
            f"GstReticleSeriesStart, frames=(guint64){self.n_frames}, beam-x=8.0, beam-y=7.0, "
            f"distance={series + 0.5}, wavelength=1.0, pixel-size-x=0.001, pixel-size-y=0.001"
        )
        for key, value in origin_fields(scan).items() if self.is_described else ():
            fields.set_value(key, value)
        if self.has_mask:
            mask = np.eye(SIDE, dtype="<u4") << 31
            fields.set_value("pixel-mask", Gst.Buffer.new_wrapped(mask.tobytes()))
        return Gst.Event.new_custom(Gst.EventType.CUSTOM_DOWNSTREAM_STICKY, fields)

    def record(self, folder: Path, promised: Any, **faults: int) -> dict[str, Any]:
        """Write the run, and keep in `promised` how much of each file must survive a fault."""
        name = "out-%d.h5" if self.numbered else "out.h5"
        pipeline = Gst.parse_launch(
            f"identity name=first ! {self.stage} ! "
            f"hdf5sink name=sink async=false compress={self.compress} location={folder / name}"
        )
        clock = variable("time")
        clock.value = int(time.monotonic() + 10 * TIMEOUT) * SECOND
        arrivals: list[int] = []
        # An error for the projection that an event ends does not show in the next frame's push.
        errors: list[Any] = []
        pipeline.bus.enable_sync_message_emission()
        pipeline.bus.connect("sync-message::error", lambda bus, _: errors.append(bus))

        def note_arrival(*_: Any) -> Any:
            arrivals.append(clock.value)
            return Gst.PadProbeReturn.OK

        def send(series: int) -> bool:
            if self.numbered:
                arrivals.clear()
            chance = random.Random(self.seed)
            pad.push_event(self.start_event(series, folder.parent / "scan.h5"))
            for frame in self.frames[series]:
                if chance.random() < (0.3 if self.n_frames < 100 else 0.01):
                    clock.value += chance.randint(1, 12) * SECOND // 10
                if pad.push(Gst.Buffer.new_wrapped(frame.tobytes())) != Gst.FlowReturn.OK or errors:
                    return False
                limit = clock.value if self.folds else clock.value - SECOND
                promised[series if self.numbered else 0] = bisect.bisect_right(arrivals, limit)
            end = Gst.Structure.new_from_string("GstReticleSeriesEnd, missing=(guint64)0")
            return bool(pad.push_event(Gst.Event.new_custom(Gst.EventType.CUSTOM_DOWNSTREAM, end)))

        pipeline.get_by_name("sink").sinkpads[0].add_probe(Gst.PadProbeType.BUFFER, note_arrival)
        pad = Gst.Pad.new("source", Gst.PadDirection.SRC)
        pad.link_full(pipeline.get_by_name("first").sinkpads[0], Gst.PadLinkCheck.NOTHING)
        pad.set_active(True)
        for key, value in faults.items():
            variable(key).value = value
        if pipeline.set_state(Gst.State.PLAYING) != Gst.StateChangeReturn.FAILURE:
            segment = Gst.Segment()
            segment.init(Gst.Format.TIME)
            caps = f"video/x-scalar,format=U16,width={SIDE},height={SIDE},channels=1,framerate=10/1"
            pad.push_event(Gst.Event.new_stream_start("run"))
            pad.push_event(Gst.Event.new_caps(Gst.Caps.from_string(caps)))
            pad.push_event(Gst.Event.new_segment(segment))
            all(send(series) for series in range(self.n_series))
            pad.push_event(Gst.Event.new_eos())
        found: dict[str, Any] = complaints(pipeline)
        commits = (ctypes.c_int64 * variable("n_commits").value).in_dll(PROCESS, "faults_commits")
        found["commits"] = list(commits)
        return found | {key: variable(key).value for key in ("calls", "used", "last_direct")}


def record(run: Run, folder: Path, **faults: int) -> tuple[dict[str, Any] | None, Any]:
    """Record in a child. Return its report, and how much of each file must have survived."""
    promised = np.frombuffer(mmap.mmap(-1, 16), np.int64)
    return in_child(lambda: run.record(folder, promised, **faults)), promised


def contents(path: Path, *, attributes: bool = False) -> Contents:
    """Read every dataset with plain h5py, which verifies the checksums."""
    found: Contents = {}

    def add(name: str, node: Any) -> None:
        if attributes or not name:
            found.update({f"{name}@{key}": value for key, value in node.attrs.items()})
        if isinstance(node, h5py.Dataset):
            found[name] = node[()]

    with h5py.File(path) as file:
        add("", file)
        file.visititems(add)
    return found


def snapshot(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def read_back(path: Path, scratch: Path, *, folds: bool) -> tuple[dict[str, str], bytes]:
    decoder = "" if folds else "! bslz4decode n-threads=1"
    found = play(f"hdf5src location={path} {decoder} ! filesink location={scratch}")
    return found, scratch.read_bytes()


def check_file(run: Run, index: int, path: Path, promised: int, scratch: Path) -> bool:
    """Check a file that a run has left, and return whether it is complete."""
    if promised == 0 and path.suffix == ".partial" and not h5py.is_hdf5(path):
        return False  # The writer died before it had finished anything.
    found, expected = contents(path), run.expected(index)
    planes = [
        found[f"entry/data/{key}"] for key in (("sum", "count", "max") if run.folds else ["data"])
    ]
    n_stored, is_complete = len(planes[-1]), bool(found["@reticle_complete"])
    assert n_stored >= promised, f"{path.name} holds {n_stored}, and {promised} were promised"
    assert (planes[0] == expected[: len(planes[0])]).all(), "h5py reads wrong pixels"
    assert is_complete or path.suffix == ".partial", "an unfinished file has its final name"
    assert not is_complete or n_stored == len(expected), "a file passes for complete"
    masks = [value for name, value in found.items() if name.endswith("/pixel_mask")]
    assert not run.has_mask or any(mask[3, 3] >> 31 for mask in masks), "the mask is lost"

    said, buffers = in_child(lambda: read_back(path, scratch, folds=run.folds))
    assert "error" not in said, said
    assert (path.name in said.get("warning", "")) != is_complete, said
    stored = b"".join(plane[i].tobytes() for i in range(n_stored) for plane in planes)
    assert buffers == stored, "hdf5src reads other pixels than h5py"
    return is_complete


@functools.lru_cache(maxsize=1)
def rehearse(run: Run, work: Path) -> tuple[dict[str, Any], bytes]:
    """Return the report of a run with no fault, and a file of its kind to be replaced."""
    chance = random.Random(run.seed)
    with h5py.File(write_scan(work / "scan.h5", run.frames[0, :12]), "r+") as file:
        # More fields move the links of a group to other places in its header.
        for group in "entry", "entry/instrument", "entry/instrument/detector":
            for number in range(chance.randint(0, 20)):
                file[group][f"{'n' * chance.randint(1, 30)}{number}"] = number
    with tempfile.TemporaryDirectory(dir=work) as folder:
        report, _ = record(run, Path(folder))
        assert report is not None
        assert "error" not in report, report
        copied = contents(max(Path(folder).iterdir()))
        assert any("omega" in name for name in copied) == (run.is_described and not run.folds)
    released = Path(__file__).parents[1] / "released"
    return report, (released / ("projection-1.h5" if run.folds else "frames-1.h5")).read_bytes()


def draw_fault(chance: random.Random, rehearsal: dict[str, Any]) -> dict[str, int]:
    kind = chance.choice(["kill_at", "kill_at", "capacity", "fail_at"])
    if kind == "capacity":
        return {kind: chance.randint(1, rehearsal["used"])}
    # Most calls only add to the file, so half of the faults aim at the rewrites of a commit.
    if chance.random() < 0.5:
        aim = rehearsal["last_direct"] or chance.choice(rehearsal["commits"])
        return {kind: max(aim + chance.randint(-6, 12), 1)}
    return {kind: chance.randint(1, rehearsal["calls"])}


def crash_round(seed: int, work: Path) -> str:
    """Run one recording with one fault. Check that nothing older is lost, nor anything finished."""
    chance, run = random.Random(seed), Run.draw(seed // ROUNDS_PER_RUN)
    rehearsal, older = rehearse(run, work)
    folder = work / "output"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    names = ["out-0.h5", "out-1.h5.Xy12Ab.partial", "out-3.h5"] if run.numbered else ["out.h5"]
    for name in names:
        if chance.random() < 0.5:
            (folder / name).write_bytes(older)
    before = snapshot(folder)
    free = [f"out-{n}.h5" for n in range(5) if not any(f"out-{n}." in name for name in before)]
    fault = draw_fault(chance, rehearsal)
    report, promised = record(run, folder, **fault)

    after = snapshot(folder)
    changed = {name for name, data in after.items() if before.get(name) != data}
    assert before.keys() <= after.keys(), "an older file is gone"
    n_named = 0
    for index, name in enumerate(free[: run.n_files] if run.numbered else ["out.h5"]):
        left = {each for each in changed if each.startswith(name)}
        changed -= left
        assert len(left) <= 1, f"one file became {left}"
        assert left or promised[index] == 0, f"nothing is left of {name}"
        for each in left:
            check_file(run, index, folder / each, promised[index], work / "buffers")
            n_named += each == name
    assert not changed, f"{changed} should not have been written"
    assert report is None or ("error" in report) == (n_named < run.n_files), report

    if chance.random() < 0.2 and run.n_frames < 100:
        report, _ = record(run, folder)
        assert report is not None
        assert "error" not in report, report
        after.pop("out.h5", None)
        assert after.items() <= snapshot(folder).items(), "a restart changed what was left"
    return next(iter(fault))


def same_contents(first: Contents, second: Contents) -> bool:
    return first.keys() == second.keys() and all(
        np.asarray(first[key]).tobytes() == np.asarray(second[key]).tobytes() for key in first
    )


def flip_bits(sound: bytes, seeds: range, work: Path, current: Any) -> Counter[str]:
    """Copy the file with one bit flipped for each seed. A copy has all that hdf5src reads."""
    source, copy = work / "flipped.h5", work / "copy.h5"

    def make_copy(data: bytes) -> dict[str, str]:
        for path in source, *work.glob("copy.h5*"):
            path.unlink(missing_ok=True)
        source.write_bytes(data)
        return play(f"hdf5src location={source} ! hdf5sink location={copy}")

    assert make_copy(sound) == {}
    right_bytes, right = copy.read_bytes(), contents(copy, attributes=True)
    outcomes: Counter[str] = Counter()
    for current[0] in seeds:
        bit = random.Random(int(current[0])).randrange(8 * len(sound))
        data = bytearray(sound)
        data[bit // 8] ^= 1 << bit % 8
        said = make_copy(bytes(data))
        if "error" in said:
            assert source.name in said["error"], said
            outcomes["refused"] += 1
        else:
            assert said == {}, said
            assert copy.read_bytes() == right_bytes or same_contents(
                contents(copy, attributes=True), right
            )
            outcomes["right"] += 1
    return outcomes


def flip_rounds(seeds: range, work: Path) -> Counter[str]:
    chance = random.Random(seeds[0])
    stage = STAGES[seeds[0] // FLIPS_PER_CHILD % len(STAGES)]
    frames = np.random.default_rng(seeds[0]).integers(0, 999, (6, SIDE, SIDE), dtype="<u2")
    scan, path = write_scan(work / "scan.h5", frames), work / "sound.h5"
    sink = f"hdf5sink compress={chance.random() < 0.5} location={path}"
    # shadowfind warns that noise has no beam stop.
    said = in_child(lambda: play(f"hdf5src location={scan} ! bslz4decode ! {stage} ! {sink}"))
    assert "error" not in said, said
    sound = path.read_bytes()
    path.unlink()
    current = np.frombuffer(mmap.mmap(-1, 8), np.int64)
    try:
        return Counter(in_child(lambda: flip_bits(sound, seeds, work, current)))
    except AssertionError as error:
        error.add_note(f"in the flip of seed {current[0]}, in the batch from {seeds[0]}")
        raise


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rounds", type=int, nargs="?", default=10_000)
    parser.add_argument("first", type=int, nargs="?", default=0)
    parser.add_argument("--only", choices=["crashes", "flips"])
    args = parser.parse_args()
    seeds = range(args.first, args.first + args.rounds)
    outcomes: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for seed in seeds if args.only != "flips" else []:
            try:
                outcomes[crash_round(seed, Path(folder))] += 1
            except Exception as error:
                error.add_note(f"in the crash of seed {seed}: {Run.draw(seed // ROUNDS_PER_RUN)}")
                raise
        for start in range(0, len(seeds), FLIPS_PER_CHILD) if args.only != "crashes" else []:
            outcomes += flip_rounds(seeds[start : start + FLIPS_PER_CHILD], Path(folder))
    print(dict(outcomes), file=sys.stderr)
    print(f"{outcomes.total()} passed, 0 failed, 0 skipped")


if __name__ == "__main__":
    main()
