"""How .ci/run counts, with a ./run that only prints and exits."""

import re
import shutil
import subprocess

import pytest

from support import ROOT

RUN = """#!/bin/sh
echo "$* with $RETICLE_MESON_OPTIONS" >>calls
case $* in
"{stage}") {action} ;;
test*) echo "3 passed, 0 failed, 1 skipped" ;;
esac
"""


def run_ci(folder, *arguments, stage="none", action=":"):
    """Return the exit status, and the lines that have the form of totals."""
    (folder / ".ci").mkdir()
    for name in ".ci/run", "meson_options.txt":
        shutil.copy(ROOT / name, folder / name)
    (folder / "run").write_text(RUN.format(stage=stage, action=action))
    (folder / "run").chmod(0o755)
    done = subprocess.run(
        [folder / ".ci/run", *arguments], capture_output=True, text=True, timeout=120, check=False
    )
    totals = re.findall(r"(?m)^\d+ passed.*", done.stdout)
    assert totals == done.stdout.splitlines()[-1:]
    return done.returncode, totals[0]


def test_the_last_line_adds_up_the_stages(tmp_path):
    assert run_ci(tmp_path) == (0, "16 passed, 0 failed, 5 skipped")


@pytest.mark.parametrize(
    ("stage", "action", "totals"),
    [
        ("test sanitize", "exit 1", "13 passed, 1 failed, 4 skipped"),
        ("test arm", "kill -9 $$", "13 passed, 1 failed, 4 skipped"),
        ("test arm", "exit 0", "13 passed, 1 failed, 4 skipped"),
        ("test", "echo 1 passed, 2 failed, 0 skipped; exit 1", "14 passed, 2 failed, 4 skipped"),
        ("test", "echo 3 passed, 0 failed, 1 skipped; exit 1", "16 passed, 1 failed, 5 skipped"),
        ("lint", "exit 1", "15 passed, 1 failed, 5 skipped"),
        ("setup", "exit 1", "16 passed, 1 failed, 5 skipped"),
    ],
)
def test_a_stage_that_ends_in_any_other_way_counts_as_failed(tmp_path, stage, action, totals):
    assert run_ci(tmp_path, stage=stage, action=action) == (1, totals)


def test_a_release_adds_stages_and_every_gpu_architecture(tmp_path):
    assert run_ci(tmp_path, "release")[0] == 0
    calls = (tmp_path / "calls").read_text()
    architectures = "75,80,87,90,100,110,120"
    assert f"test with -Dwerror=true -Ddebug=false -Dgpu_architectures={architectures}\n" in calls
    for stage in "test threads all", "test newest", "test arm all", "test install all", "lint":
        assert f"{stage} with" in calls
