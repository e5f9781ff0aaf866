"""One run on several processes: with MPI, and through partial files."""

import h5py
import numpy as np
import pytest

from support import BUILD, command, failure, launch, run
from support.runs import FRAMES, assert_projection, assert_truth, write_file
from support.tool import mpirun

REDUCE = "hdf5src location={path} shard=mpi ! framefold ! mpireduce ! hdf5sink location={out}"


@pytest.mark.parametrize(("n_ranks", "dtype"), [(1, "u32"), (2, "u32"), (3, "i16"), (3, "u8")])
def test_ranks_give_the_projection_of_one_process_once(dataset, tmp_path, n_ranks, dtype):
    master, out = dataset(dtype=dtype, compression="mixed"), tmp_path / "out" / "p.h5"
    out.parent.mkdir()
    job = mpirun((n_ranks, [w for w in command(REDUCE, path=master, out=out) if w != "-q"]))
    assert job.returncode == 0, job.stderr
    assert "WARNING" not in job.stdout
    assert list(out.parent.iterdir()) == [out]
    assert_truth(out, master)


@pytest.mark.parametrize("empty", [0, 2])
def test_a_rank_may_have_no_frames(tmp_path, empty):
    values = {"path": write_file(tmp_path / "run.h5", FRAMES[:2]), "out": tmp_path / "out.h5"}
    idle = command(REDUCE.replace("shard=mpi", "num-buffers=0"), **values)
    busy = [(1, command(REDUCE.replace("mpi ", f"{k}/2 "), **values)) for k in range(2)]
    job = mpirun((3, command(REDUCE, **values))) if empty else mpirun((1, idle), *busy)
    assert job.returncode == 0, job.stderr
    assert_projection(values["out"], FRAMES[:2])


@pytest.mark.parametrize("fault", ["chunk", "file", "shape"])
def test_a_failing_rank_ends_the_job(tmp_path, fault):
    sound, bad = write_file(tmp_path / "run.h5", FRAMES), tmp_path / "bad.h5"
    if fault != "file":
        write_file(bad, FRAMES[:, :20] if fault == "shape" else FRAMES)
    if fault == "chunk":
        with h5py.File(bad, "r+") as file:
            file["entry/data/data"].id.write_direct_chunk((8, 0, 0), b"rubbish")
    out = tmp_path / "out.h5"
    job = mpirun((2, command(REDUCE, path=sound, out=out)), (1, command(REDUCE, path=bad, out=out)))
    assert job.returncode != 0
    assert {"chunk": "frame 8", "file": "No such file", "shape": "30x20"}[fault] in job.stderr
    assert not out.exists()


def ranks(shards, tmp_path, line=REDUCE):
    """Run a job in which each rank reads the given shard of FRAMES, and writes out.h5."""
    values = {"path": write_file(tmp_path / "run.h5", FRAMES), "out": tmp_path / "out.h5"}
    lines = [command(line.replace("mpi ", f"{shard} "), **values) for shard in shards]
    return mpirun(*((1, [word for word in words if word != "-q"]) for words in lines))


def test_a_shard_that_no_rank_has_is_missing(tmp_path):
    job = ranks(["0/3", "2/3"], tmp_path)
    assert job.returncode == 0, job.stderr
    assert "no input lists frames 1 to 10 in steps of 3" in job.stdout
    assert_projection(tmp_path / "out.h5", FRAMES[np.arange(12) % 3 != 1], missing=4)


def test_two_ranks_with_the_same_frames_end_the_job(tmp_path):
    job = ranks(["0/2", "1/2", "1/4"], tmp_path)
    assert job.returncode != 0
    assert "rank 1 and rank 2 both hold frames 1 to 9 in steps of 4" in job.stderr
    assert not (tmp_path / "out.h5").exists()


def test_ranks_that_get_out_of_step_or_end_early_are_not_absent(tmp_path):
    job = ranks(["0/2", "1/4", "3/4"], tmp_path, REDUCE.replace("framefold", "framefold frames=2"))
    assert (job.returncode, "WARNING" in job.stdout) == (0, False), job.stderr
    with h5py.File(tmp_path / "out.h5") as file:
        assert file["entry/data/frames"][:].tolist() == [6, 4, 2]
        assert not file["entry/data/missing"][:].any()


def test_the_launcher_of_another_mpi_is_an_error(tmp_path):
    values = {"path": write_file(tmp_path / "run.h5", FRAMES), "out": tmp_path / "out.h5"}
    job = run(REDUCE, env={"PMI_RANK": "0", "PMI_SIZE": "3"}, **values)
    assert job.returncode > 0
    assert "made this process rank 0/3, but MPI takes it for rank 0/1" in job.stderr.decode()
    assert not values["out"].exists()


def test_elements_take_turns_under_mpi_thread_serialized():
    job = mpirun((2, [str(BUILD / "tests" / "serialized-mpi")]))
    assert job.returncode == 0, job.stderr


@pytest.mark.parametrize("joiner", ["concat", "funnel"])
@pytest.mark.parametrize("n_frames", [12, 2])
def test_partial_files_merge_to_the_whole(tmp_path, joiner, n_frames):
    path = write_file(tmp_path / "run.h5", FRAMES[:n_frames])
    for k in range(3):
        line = (
            f"hdf5src location={{path}} shard={k}/3 ! framefold ! hdf5sink location={{at}}/{k}.h5"
        )
        launch(line, path=path, at=tmp_path)
    sources = " ".join(f"hdf5src location={{at}}/{k}.h5 ! all." for k in range(3))
    launch(
        f"{joiner} name=all ! framefold ! hdf5sink location={{at}}/out.h5 {sources}", at=tmp_path
    )
    assert_projection(tmp_path / "out.h5", FRAMES[:n_frames])


@pytest.mark.parametrize("shard", ["3/3", "1", "-1/2", "0/0", "a/b"])
def test_a_bad_shard_is_an_error(tmp_path, shard):
    path = write_file(tmp_path / "run.h5", FRAMES)
    assert f'shard "{shard}"' in failure(f"hdf5src location={{p}} shard={shard} ! fakesink", p=path)


def test_a_newer_projection_file_is_refused(tmp_path):
    launch("detectortestsrc num-buffers=1 ! framefold ! hdf5sink location={p}", p=tmp_path / "p.h5")
    with h5py.File(tmp_path / "p.h5", "r+") as file:
        file.attrs["reticle_format_version"] = 3
    assert "format version 3" in failure("hdf5src location={p} ! fakesink", p=tmp_path / "p.h5")
