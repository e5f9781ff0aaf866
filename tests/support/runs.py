"""Small runs with known frames, and checks on their projections."""

import subprocess
from contextlib import contextmanager

import h5py
import numpy as np

from kit import make_dataset
from support import command, environment

FRAMES = np.random.default_rng(5).poisson(9, (12, 21, 30)).astype("<u2")
FRAMES[:, 3, 4] = FRAMES[2, 7, 7] = 65535


def write_stack(group, name, frames, codec="bslz4", chunks=None, **options):
    """Write chunk by chunk, so that no filter need be installed."""
    chunks = chunks or (*[1] * (frames.ndim - 2), *frames.shape[-2:])
    size = frames.itemsize
    number = make_dataset.FILTER_LZ4 if codec == "lz4" else make_dataset.FILTER_BITSHUFFLE
    values = {"lz4": (), "bslz4": (0, 2), "bszstd": (0, 3, 3), "bitshuffle": (64,)}[codec]
    if values and not h5py.h5z.filter_avail(number):
        values = (0, 3, size, *values)
    data = group.create_dataset(
        name,
        frames.shape,
        frames.dtype,
        chunks=chunks,
        compression=number,
        compression_opts=values,
        allow_unknown_filter=True,
        **options,
    )
    padded = np.pad(frames, [(0, -n % c) for n, c in zip(frames.shape, chunks, strict=True)])
    for index in np.ndindex(*np.floor_divide(padded.shape, chunks)):
        corner = tuple(np.multiply(index, chunks))
        piece = padded[tuple(map(slice, corner, np.add(corner, chunks)))]
        stored = np.ascontiguousarray(piece, frames.dtype).view(f"u{size}")
        if options.get("shuffle"):
            stored = (
                np.ascontiguousarray(stored.reshape(-1, 1).view("u1").T).ravel().view(f"u{size}")
            )
        if codec == "bitshuffle":
            data.id.write_direct_chunk(
                corner, make_dataset.bitshuffle.bitshuffle(stored.ravel(), 64).tobytes()
            )
        else:
            data.id.write_direct_chunk(corner, make_dataset.encode_chunk(stored, codec))
    return data


def write_file(path, frames, name="entry/data/data", **options):
    with h5py.File(path, "w") as file:
        write_stack(file, name, frames, **options)
    return path


def assert_projection(path, frames, missing=0, index=0):
    limits = np.iinfo(frames.dtype)
    valid = frames != (limits.min or limits.max)
    with h5py.File(path) as file:
        data = file["entry/data"]
        assert (data["frames"][index], data["missing"][index]) == (len(frames), missing)
        np.testing.assert_array_equal(data["sum"][index], frames.sum(0, np.int64, where=valid))
        np.testing.assert_array_equal(data["count"][index], valid.sum(0))
        np.testing.assert_array_equal(
            data["max"][index], frames.max(0, where=valid, initial=limits.min)
        )


def assert_truth(path, master):
    """Assert that the projection file equals the truth that was generated beside `master`."""
    truth = np.load(master.with_name("truth.npz"))
    with h5py.File(path) as file:
        for name in ("sum", "max", "count"):
            ours, expected = file["entry/data"][name][()], truth[name][None]
            assert ours.dtype == expected.dtype
            np.testing.assert_array_equal(ours, expected)


@contextmanager
def running(line, prefix=(), **values):
    """Start a pipeline in the background, and kill it if the test leaves it running."""
    words = [*prefix, *command(line, **values)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, env=environment(), text=True, **pipes) as job:
        try:
            yield job
        finally:
            job.kill()


def finish(job):
    """Return the output of a background pipeline that must succeed."""
    output, complaints = job.communicate(timeout=120)
    assert job.returncode == 0, complaints
    return output
