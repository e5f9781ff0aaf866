"""Which threads read and index a run's chunks, and how many of them framefold holds."""

import os
import re

import h5py
import numpy as np
import pytest

from kit import make_dataset
from support import failure, launch, run

READ = "hdf5src location={path} n-threads={threads} ! bslz4decode ! fdsink"


def log_of(line, **values):
    """Return the thread and the text of each line that hdf5src and framefold log."""
    settings = {"GST_DEBUG": "hdf5src:6,framefold:6", "GST_DEBUG_NO_COLOR": "1"}
    result = run(line, env=settings, **values)
    assert result.returncode == 0
    return [(text.split()[2], text) for text in result.stderr.decode().splitlines()]


def write_chunks(path, frames, maxshape=None, **options):
    """Store the frames in reverse order, so that a chunk's address does not follow its number."""
    with h5py.File(path, "w", **options) as file:
        data = file.create_dataset(
            "entry/data/data",
            frames.shape,
            frames.dtype,
            chunks=(1, *frames.shape[1:]),
            maxshape=maxshape,
            compression=make_dataset.FILTER_BITSHUFFLE,
            compression_opts=(0, 2),
        )
        for index in reversed(range(len(frames))):
            chunk = make_dataset.encode_chunk(frames[index], "bslz4")
            data.id.write_direct_chunk((index, 0, 0), chunk)


def noise(*shape):
    """Return frames that do not compress, so that all their chunks have the same size."""
    return np.random.default_rng(5).integers(0, 1 << 16, shape, dtype="<u2")


@pytest.mark.parametrize("layout", ["single", "linked", "vds"])
@pytest.mark.parametrize("threads", [1, 2])
def test_only_a_pipeline_with_one_thread_reads_on_the_streaming_thread(dataset, layout, threads):
    if len(os.sched_getaffinity(0)) < threads:
        pytest.skip("this machine has one core")
    line = "hdf5src location={path} ! framefold n-threads={threads} ! fakesink"
    log = log_of(line, path=dataset(detector="1M", frames=7, layout=layout), threads=threads)
    (streaming,) = {thread for thread, text in log if ": adding " in text}
    readers = [thread for thread, text in log if "read and indexed frame" in text]
    assert len(readers) == 8  # The run's fingerprint reads the last frame once more.
    assert readers.count(streaming) == (8 if threads == 1 else 0)
    assert not [text for _, text in log if "indexing a frame" in text]


def test_small_frames_are_soon_read_by_the_streaming_thread(dataset):
    log = log_of("hdf5src location={path} ! framefold ! fakesink", path=dataset())
    (streaming,) = {thread for thread, text in log if ": adding " in text}
    assert [thread for thread, text in log if "indexed frame 9" in text] == [streaming]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"userblock_size": 4096},
        {"libver": "latest"},
        {"libver": "latest", "maxshape": (None, 100, 90)},
        {"libver": "latest", "maxshape": (9, None, 90)},
        {"libver": "latest", "maxshape": (9, 300, 90)},
        {"libver": "latest", "maxshape": (None, None, 90)},
    ],
)
def test_every_kind_of_chunk_index_gives_the_right_frames(tmp_path, options):
    frames = noise(9, 100, 90)
    write_chunks(tmp_path / "run.h5", frames, **options)
    for threads in 1, 2:
        assert launch(READ, path=tmp_path / "run.h5", threads=threads) == frames.tobytes()


def test_the_frames_before_a_damaged_one_are_output_before_its_error(tmp_path):
    frames, path = noise(9, 400, 350), tmp_path / "run.h5"
    write_chunks(tmp_path / "plain.h5", frames)
    launch(
        "hdf5src location={plain} ! hdf5sink location={path}",
        plain=tmp_path / "plain.h5",
        path=path,
    )
    with h5py.File(path) as file:
        offset = file["entry/data/data"].id.get_chunk_info_by_coord((5, 0, 0)).byte_offset
    damaged = bytearray(path.read_bytes())
    damaged[offset + 999] ^= 1
    path.write_bytes(damaged)
    for threads in 1, 2:
        result = run(READ, path=path, threads=threads)
        assert result.stdout == frames[:5].tobytes()
        assert b"run.h5: frame 5: it is damaged: its checksum does not match" in result.stderr


@pytest.mark.parametrize("storage", [{}, {"shuffle": True, "fletcher32": True}, {"dtype": ">u2"}])
def test_large_gzip_tiles_are_put_in_their_places(tmp_path, storage):
    frames = noise(2, 350, 310)
    with h5py.File(tmp_path / "run.h5", "w") as file:
        file.create_dataset("data", data=frames, chunks=(1, 100, 90), compression="gzip", **storage)
    for threads in 1, 2:
        assert launch(READ, path=tmp_path / "run.h5", threads=threads) == frames.tobytes()


@pytest.mark.parametrize("width", [30, 3000])
def test_a_damaged_gzip_chunk_is_an_error(tmp_path, width):
    with h5py.File(tmp_path / "run.h5", "w") as file:
        data = file.create_dataset(
            "data", data=noise(3, 20, width), chunks=(1, 10, width), compression="gzip"
        )
        chunk = bytearray(data.id.read_direct_chunk((1, 10, 0))[1])
        chunk[99] ^= 1
        data.id.write_direct_chunk((1, 10, 0), bytes(chunk))
    complaint = failure(READ, path=tmp_path / "run.h5", threads=2)
    assert "run.h5: frame 1: it is cut off or damaged" in complaint


@pytest.mark.parametrize(("batch", "lengths"), [(0, [5, 5, 5, 5]), (16, [16, 4])])
def test_a_short_run_of_large_frames_is_folded_in_four_batches(tmp_path, batch, lengths):
    write_chunks(tmp_path / "frame.h5", noise(1, 2048, 2100))
    with h5py.File(tmp_path / "master.h5", "w") as file:
        for number in range(1, 21):
            file[f"entry/data/data_{number:06d}"] = h5py.ExternalLink("frame.h5", "entry/data/data")
    line = "hdf5src location={path} ! framefold batch={batch} ! fakesink"
    log = "".join(text for _, text in log_of(line, path=tmp_path / "master.h5", batch=batch))
    assert [int(n) for n in re.findall(r"folding (\d+) compressed", log)] == lengths
