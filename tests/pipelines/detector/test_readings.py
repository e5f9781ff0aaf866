"""What framefold takes as a reading, and its floats and variance, on every path."""

from fractions import Fraction

import cbor2
import h5py
import numpy as np
import pytest

from support import command, failure, launch, results, warned_results
from support.runs import finish, running, write_file, write_stack
from support.stream import bound, send, series
from support.tool import mpirun, reticle

SHAPE = (6, 40, 53)


def pilatus(mean=20):
    frames = np.random.default_rng(1).poisson(mean, SHAPE).astype("<i4")
    frames[:, 17:20] = -1
    frames[:, 30, 7] = -2
    return frames


def corrected(dtype):
    """Return float frames with a large mean, NaN in a gap, and values that are not finite."""
    frames = np.random.default_rng(2).normal(1e5, 3, SHAPE).astype(dtype)
    frames[:, 17:20] = frames[2, 5, 5] = np.nan
    frames[1, 6, 6] = -np.inf
    return frames


def write_run(path, frames, compressed=True, **detector):
    with h5py.File(path, "w") as file:
        if compressed:
            write_stack(file, "entry/data/data", frames)
        else:
            file["entry/data/data"] = frames
        for name, value in detector.items():
            file[f"entry/instrument/detector/{name}"] = value
    return path


def read(path):
    with h5py.File(path) as file:
        return {name: dataset[0] for name, dataset in file["entry/data"].items()}


def fold(path, settings="", source="", name="out.h5"):
    out = path.with_name(name)
    line = f"hdf5src location={{path}} {source} ! framefold {settings} ! hdf5sink location={{out}}"
    launch(line, path=path, out=out)
    return read(out)


def assert_folded(planes, frames, valid):
    wide = np.float64 if frames.dtype.kind == "f" else np.int64
    lowest = -np.inf if frames.dtype.kind == "f" else np.iinfo(frames.dtype).min
    assert (planes["sum"].dtype, planes["max"].dtype) == (wide, frames.dtype)
    np.testing.assert_array_equal(planes["count"], valid.sum(0))
    np.testing.assert_array_equal(planes["sum"], frames.sum(0, wide, where=valid))
    np.testing.assert_array_equal(planes["max"], frames.max(0, where=valid, initial=lowest))


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("compressed", [False, True])
def test_the_marks_of_a_pilatus_are_left_out_with_no_setting(tmp_path, compressed):
    frames = pilatus()
    assert_folded(fold(write_run(tmp_path / "run.h5", frames, compressed)), frames, frames >= 0)


def test_the_negative_readings_of_a_ccd_stay(tmp_path):
    frames = np.random.default_rng(1).normal(0, 0.5, SHAPE).round().clip(-2).astype("<i4")
    assert (frames[0] == -2).any()
    assert_folded(fold(write_run(tmp_path / "run.h5", frames)), frames, np.full(SHAPE, True))


@pytest.mark.parametrize(
    ("settings", "low", "high"),
    [
        ("min-valid=-1", -1, 25),
        ("min-valid=15.5 max-valid=27", 16, 27),
        ("sentinel=none", -2, 999),
    ],
)
def test_properties_override_the_range_of_the_series(tmp_path, settings, low, high):
    frames = pilatus()
    planes = fold(write_run(tmp_path / "run.h5", frames, saturation_value=25), settings)
    assert_folded(planes, frames, (frames >= low) & (frames <= high))
    assert planes["overloads"] == (frames > high).sum()


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("compressed", [False, True])
def test_overloads_are_left_out_counted_and_warned_of(tmp_path, compressed):
    frames = np.random.default_rng(1).integers(-90, 900, SHAPE).astype("<i2")
    frames[0, 0, :4], frames[3, -1, -1] = (-101, -100, 1000, 1001), 32767
    path = write_run(
        tmp_path / "run.h5", frames, compressed, underload_value=-100, saturation_value=1000
    )
    assert_folded(fold(path), frames, (frames >= -100) & (frames <= 1000))
    with h5py.File(tmp_path / "out.h5") as file:
        assert file["entry/instrument/detector/underload_value"][()] == -100 * len(frames)
    lines, warnings = warned_results("hdf5src location={path} ! framefold", path=path)
    assert lines[0]["projection"]["overloads"] == 2
    assert ["2 overloaded readings" in warning for warning in warnings] == [True]


def test_the_sums_of_a_projection_file_are_no_overloads_when_read_as_frames(tmp_path):
    total = fold(write_run(tmp_path / "run.h5", pilatus() / 2, saturation_value=30))["sum"]
    again = fold(tmp_path / "out.h5", source="dataset=/entry/data/sum", name="again.h5")
    np.testing.assert_array_equal(again["sum"], total)


def test_each_series_of_a_stream_has_its_own_range(tmp_path):
    frames = pilatus()
    frames[1, 1, 1] = 1000
    limited = series(2, frames, 2)
    limited[0] = [cbor2.dumps(cbor2.loads(limited[0][0]) | {"underload_value": 15})]
    line = "dectrissrc uri={uri} num-series=2 ! framefold ! hdf5sink location={out}"
    with bound() as (socket, uri), running(line, uri=uri, out=tmp_path / "%d.h5") as job:
        send(socket, series(2, frames, 1) + limited)
        finish(job)
    assert_folded(read(tmp_path / "0.h5"), frames, (frames >= 0) & (frames <= 999))
    assert_folded(read(tmp_path / "1.h5"), frames, (frames >= 15) & (frames <= 999))


def test_limits_of_a_series_that_hold_no_value_are_ignored_with_a_warning(tmp_path):
    path = write_run(tmp_path / "run.h5", pilatus(), underload_value=50, saturation_value=5)
    lines, warnings = warned_results("hdf5src location={path} ! framefold", path=path)
    assert "overloads" not in lines[0]["projection"]
    assert ["saturation values are ignored" in warning for warning in warnings] == [True]


def test_a_range_that_holds_no_value_is_an_error(tmp_path):
    line = "hdf5src location={path} ! framefold {settings} ! fakesink"
    path = write_file(tmp_path / "run.h5", pilatus().astype("u1"))
    for settings, complaint in [
        ("min-valid=3 max-valid=2", "min-valid=3 is above max-valid=2"),
        ("min-valid=300", "no U8 value"),
    ]:
        assert complaint in failure(line.replace("{settings}", settings), path=path)


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("dtype", ["<f4", "<f8"])
def test_floats_fold_to_the_same_bits_for_any_threads_and_batches(tmp_path, dtype):
    frames = corrected(dtype)
    path = write_run(tmp_path / "run.h5", frames, compressed=dtype == "<f4")
    first, second = (fold(path, f"variance=true n-threads={n} batch={n}") for n in (1, 4))
    assert {k: v.tobytes() for k, v in first.items()} == {k: v.tobytes() for k, v in second.items()}
    assert_folded(first, frames, np.isfinite(frames))
    variance = np.ma.masked_invalid(frames.astype("f8")).var(0).filled(np.nan)
    np.testing.assert_allclose(first["variance"], variance, rtol=1e-9)


def test_a_projection_of_floats_is_drawn_as_one_of_the_same_integers(tmp_path):
    frames = pilatus()
    line = "hdf5src location={path} ! framefold ! scalarview ! fdsink"
    floats = write_run(tmp_path / "f.h5", np.where(frames < 0, np.nan, frames), compressed=False)
    assert launch(line, path=floats) == launch(line, path=write_run(tmp_path / "i.h5", frames))


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("dtype", ["<u4", "<i2"])
def test_the_variance_of_integers_is_exact(tmp_path, dtype):
    limits = np.iinfo(dtype)
    frames = (limits.max - np.random.default_rng(3).integers(1, 9, (7, 3, 11))).astype(dtype)
    frames[:, 0, 0] = frames[2, 0, 1] = limits.min or limits.max
    variance = fold(write_run(tmp_path / "run.h5", frames), "variance=true")["variance"]
    assert np.isnan(variance[0, 0])
    for y, x in list(np.ndindex(variance.shape))[1:]:
        readings = [int(value) for value in frames[:, y, x] if value != frames[0, 0, 0]]
        mean = Fraction(sum(readings), len(readings))
        assert variance[y, x] == float(sum((v - mean) ** 2 for v in readings) / len(readings))


def merge_files(path, settings):
    parts = [f"part{shard}.h5" for shard in range(3)]
    for shard, name in enumerate(parts):
        fold(path, settings, f"shard={shard}/3", name)
    files = " ".join(f"hdf5src location={{at}}/{name} ! c." for name in parts)
    launch(
        f"concat name=c ! framefold ! hdf5sink location={{at}}/merged.h5 {files}", at=path.parent
    )


def merge_ranks(path, settings):
    line = f"hdf5src location={{path}} shard=mpi ! framefold {settings} ! mpireduce ! hdf5sink"
    job = mpirun((3, command(line + " location={at}/merged.h5", path=path, at=path.parent)))
    assert job.returncode == 0, job.stderr


@pytest.mark.parametrize("merge", [merge_files, merge_ranks])
@pytest.mark.parametrize("kind", ["integers", "floats"])
def test_shards_merge_with_their_variance_and_overloads(tmp_path, merge, kind):
    frames = corrected("<f4") if kind == "floats" else pilatus(2e9)
    limit = int(np.nanpercentile(frames, 99))
    path = write_run(tmp_path / "run.h5", frames, saturation_value=limit)
    whole = fold(path, "variance=true")
    merge(path, "variance=true")
    merged = read(tmp_path / "merged.h5")
    assert merged.keys() == whole.keys()
    assert merged["overloads"] == (frames > limit).sum() > 0
    for name, plane in whole.items():
        if kind == "floats":
            np.testing.assert_allclose(merged[name], plane, rtol=1e-9, err_msg=name)
        else:
            np.testing.assert_array_equal(merged[name], plane, name)


def test_a_merge_has_a_variance_only_if_all_its_parts_have(tmp_path):
    path = write_run(tmp_path / "run.h5", pilatus())
    parts = tmp_path / "with.h5", tmp_path / "without.h5"
    fold(path, "variance=true", "shard=0/2", parts[0].name)
    fold(path, "", "shard=1/2", parts[1].name)
    reticle("fold", *parts, "--no-shadow", "--output", tmp_path / "out.h5")
    assert "variance" not in read(tmp_path / "out.h5")
    _, complaint = reticle("fold", *parts, "--variance", status=1)
    assert "without.h5" in complaint
    assert "without its variance" in complaint


def test_a_running_projection_leaves_the_variance_and_overloads_as_they_are(tmp_path):
    path = write_run(tmp_path / "run.h5", pilatus(), saturation_value=30)
    plain, with_running = (fold(path, f"variance=true running-frames={n}") for n in (0, 2))
    np.testing.assert_equal(with_running, plain)
    lines = results("hdf5src location={path} ! framefold running-frames=4", path=path)
    counts = [line["projection"]["overloads"] for line in lines]
    assert counts == [(pilatus()[:n] > 30).sum() for n in (4, 6)]
