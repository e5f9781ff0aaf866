"""framesrc on runs of many files: their order, gaps, shards and growth, and the command on them."""

import gzip
import json
import os
import subprocess

import numpy as np
import pytest

from kit import frame_files as files
from support import command, environment, failure, launch, results, warned_results
from support.runs import assert_projection

# The files differ in size, so the MD5s of a batch end at different blocks.
FRAMES = np.random.default_rng(5).poisson(np.arange(1, 21)[:, None, None] * 900, (20, 19, 33))
FRAMES = FRAMES.astype("i4")


def write_run(folder, indices=range(20), name="run_{:04}.cbf", first=1):
    """Write FRAMES[i] to the file with the number `first + i`."""
    paths = [folder / name.format(first + index) for index in indices]
    for path, index in zip(paths, indices, strict=True):
        path.write_bytes(files.cbf(FRAMES[index]))
    return paths


def indices_in(output):
    frames = np.frombuffer(output, "i4").reshape(-1, *FRAMES.shape[1:])
    return [next(i for i, known in enumerate(FRAMES) if (known == frame).all()) for frame in frames]


def read(settings, **values):
    return indices_in(launch(f"framesrc {settings} ! fdsink", **values))


def reticle(folder, *arguments):
    words = ["reticle", *map(str, arguments)]
    return subprocess.run(
        words, cwd=folder, env=environment(), capture_output=True, text=True, check=False
    )


def totals(line):
    return line["projection"]["frames"], line["projection"]["missing"]


@pytest.mark.parametrize("location", ["run_##.cbf", "run_%02d.cbf", "run_*.cbf*"])
def test_files_come_in_the_order_of_their_numbers(location, tmp_path):
    paths = write_run(tmp_path, name="run_{:02}.cbf", first=90)
    for path in paths[3:5]:
        path.with_suffix(".cbf.gz").write_bytes(gzip.compress(path.read_bytes()))
    paths[4].unlink()
    (tmp_path / "run_95.log").write_text("not a frame")
    assert read("location={at}/" + location, at=tmp_path) == list(range(20))


def test_locations_keep_their_order_and_a_name_may_have_any_characters(tmp_path):
    paths = write_run(tmp_path, [7, 2, 4], "run#[1]*_{:03}.cbf")
    listed = "<" + ",".join(f'"{path}"' for path in paths) + ">"
    assert read("locations={listed}", listed=listed) == [7, 2, 4]
    (line,) = results("framesrc locations={listed} ! framefold", listed=listed)
    assert totals(line) == (3, 0)


@pytest.mark.parametrize("n_threads", [1, 3])
def test_shards_and_steps_select_by_the_numbers_of_the_files(n_threads, tmp_path):
    write_run(tmp_path, [i for i in range(20) if i != 9])
    line = f"location={{at}}/run_####.cbf first-frame=3 frame-step=2 n-threads={n_threads} shard="
    assert read(line + "0/2", at=tmp_path) == [3, 7, 11, 15, 19]
    assert read(line + "1/2", at=tmp_path) == [5, 13, 17]


def test_gaps_count_as_missing_and_the_shards_of_such_a_run_merge(tmp_path):
    present = [0, 2, 3, 5, 6, 12]  # Shard 1 of 3 has no file at all.
    write_run(tmp_path, present)
    (line,), (warning,) = warned_results(
        "framesrc location={at}/run_####.cbf ! framefold", at=tmp_path
    )
    assert totals(line) == (6, 7)
    assert "7 of the run's 13 files are missing" in warning and "run_0003.cbf" in warning
    parts = [f"part{shard}.h5" for shard in range(3)]
    for shard, part in enumerate(parts):
        options = "--no-shadow", "--shard", f"{shard}/3", "--output", part
        assert reticle(tmp_path, "fold", "run_####.cbf", *options).returncode == 0
    assert reticle(tmp_path, "fold", *parts, "--no-shadow", "--output", "all.h5").returncode == 0
    assert_projection(tmp_path / "all.h5", FRAMES[present], missing=7)
    assert reticle(tmp_path, "fold", parts[0], parts[2], parts[0]).returncode == 1


def test_a_gap_of_any_length_is_passed_at_once(tmp_path):
    write_run(tmp_path, [0], "run_{:012}.cbf")
    write_run(tmp_path, [1], "run_{:012}.cbf", first=10**9)
    (line,) = results("framesrc location={at}/run_*.cbf ! framefold", at=tmp_path)
    assert totals(line) == (2, 10**9 - 1)


def test_numbers_that_are_no_counters_leave_no_gaps(tmp_path):
    write_run(tmp_path, [0, 10], "a_{}K.cbf", first=100)
    write_run(tmp_path, [1, 11], "b_{}.cbf", first=164012)
    write_run(tmp_path, [2, 3], "c_{:04}.cbf", first=500)
    (line,) = results("framesrc location={at}/*.cbf ! framefold", at=tmp_path)
    assert totals(line) == (6, 0)


def test_damaged_files_can_be_skipped_wherever_they_are_in_a_batch(tmp_path):
    paths = write_run(tmp_path)
    paths[0].write_bytes(b"")
    paths[8].write_bytes(paths[8].read_bytes()[:-500])
    paths[13].write_bytes(paths[13].read_bytes()[:-500] + bytes(500))
    sound = [i for i in range(20) if i not in (0, 8, 13)]
    assert read("location={at}/*.cbf skip-damaged=true", at=tmp_path) == sound
    text = failure("framesrc location={at}/*.cbf first-frame=9 ! fakesink", at=tmp_path)
    assert "run_0014.cbf: it is damaged" in text


def test_a_change_of_geometry_within_a_run_gives_a_warning(tmp_path):
    paths = write_run(tmp_path, range(4))
    for path in paths[2:]:
        path.write_bytes(path.read_bytes().replace(b"0.25000 m", b"0.30000 m"))
    _, (warning,) = warned_results("framesrc location={at}/*.cbf", at=tmp_path)
    assert "run_0003.cbf: its distance differs" in warning


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("", "set location or locations"),
        ("location=a locations=<b>", "not both"),
        ("location={at}/run_###.cbf", "run_###.cbf: no file matches it with a number of 3 digits"),
        ("location={at}/*.edf", "*.edf: no file matches it"),
        ("location={at}/absent.cbf", "absent.cbf: No such file"),
        ("location={at}/pipe", "pipe: it is not a regular file"),
        ("location={at}/*.cbf", "run_0003.cbf: it has 33x18 pixels of S32, but"),
        ('locations=<"{at}/run_0001.cbf","{at}/./run_0001.cbf">', "is the same frame as"),
    ],
)
def test_a_bad_run_is_refused_with_its_cause(settings, cause, tmp_path):
    write_run(tmp_path, range(3))[2].write_bytes(files.cbf(FRAMES[2, 1:]))
    os.mkfifo(tmp_path / "pipe")
    assert cause in failure(f"framesrc {settings} ! fakesink", at=tmp_path)


# Following


def follow(folder, settings):
    """Start following the run. The element's log, on stderr, tells when it waits."""
    line = f"framesrc location={{at}}/run_####.cbf follow=true {settings} ! fdsink"
    return subprocess.Popen(
        command(line, at=folder),
        env=environment(GST_DEBUG="framesrc:LOG"),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )


def wait_until_it_waits_for(job, frame):
    assert any(line.endswith(b"waiting for frame %d\n" % frame) for line in job.stderr)


def test_following_waits_for_files_that_are_absent_unfinished_or_out_of_order(tmp_path):
    with follow(tmp_path, "follow-timeout=0 num-buffers=5") as job:
        try:
            wait_until_it_waits_for(job, 0)
            write_run(tmp_path, [0, 1])
            wait_until_it_waits_for(job, 2)
            content = files.cbf(FRAMES[2])
            with (tmp_path / "run_0003.cbf").open("wb", buffering=0) as file:
                for part in content[:300], content[300:-200]:
                    file.write(part)
                    # That is more tries than hdf5src gives a damaged frame.
                    for _ in range(12):
                        wait_until_it_waits_for(job, 2)
                file.write(content[-200:])
            write_run(tmp_path, [4])
            for _ in range(2):
                wait_until_it_waits_for(job, 3)
            write_run(tmp_path, [3])
            output, _ = job.communicate(timeout=120)
        finally:
            job.kill()
    assert (job.returncode, indices_in(output)) == (0, [0, 1, 2, 3, 4])


def test_at_the_timeout_a_gap_is_missing_and_an_unfinished_file_is_an_error(tmp_path):
    paths = write_run(tmp_path, [0, 2, 3])
    source = "framesrc location={at}/run_####.cbf follow=true follow-timeout=100000000"
    (line,), (warning,) = warned_results(source + " ! framefold", at=tmp_path)
    assert totals(line) == (3, 1) and "1 of the run's 4 files is missing" in warning
    paths[2].write_bytes(paths[2].read_bytes()[:-200])
    assert "run_0004.cbf: it is cut off" in failure(source + " ! fakesink", at=tmp_path)


def test_following_goes_on_past_a_gap_and_a_damaged_file_that_later_files_leave_behind(tmp_path):
    write_run(tmp_path, [0, 1, 3])[1].write_bytes(b"")
    line = "location={at}/run_####.cbf follow=true follow-timeout=0 skip-damaged=true num-buffers=2"
    assert read(line, at=tmp_path) == [0, 3]


# The command


def test_the_command_folds_the_names_that_a_shell_gives_it(tmp_path):
    present = [i for i in range(20) if i != 6]
    names = sorted(path.name for path in write_run(tmp_path, present, "run_{}.cbf", first=5))
    done = reticle(tmp_path, "fold", *names, "--no-shadow", "--output", "sum.h5")
    assert (done.returncode, totals(json.loads(done.stdout))) == (0, (19, 1))
    assert "between run_10.cbf and run_12.cbf" in done.stderr
    assert_projection(tmp_path / "sum.h5", FRAMES[present], missing=1)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("run_0001.cbf part.h5", 2, "either frame files or HDF5 files"),
        ("run_0001.cbf --dataset data", 2, "--dataset is not for frame files"),
        ("run_####.cbf --output run_0002.cbf", 1, "is an input"),
        ("other_*.cbf", 1, "other_*.cbf: no file matches it"),
    ],
)
def test_a_mistake_in_the_command_is_named(arguments, status, cause, tmp_path):
    write_run(tmp_path, range(2))
    done = reticle(tmp_path, "fold", *arguments.split())
    assert done.returncode == status and cause in done.stderr
