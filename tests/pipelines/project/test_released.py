"""What a release offered or wrote has to keep working. `./run docs` records what is new."""

import json
import re
import subprocess
import sys

import h5py
import numpy as np
import pytest

from support import BUILD, ROOT, environment, launch, results

RELEASED = ROOT / "tests" / "released"
RECORD = set((RELEASED / "interface.txt").read_text(encoding="utf-8").splitlines())
HAS_CUDA = "HAVE_CUDA 1" in (BUILD / "config.h").read_text()


@pytest.fixture(scope="module")
def interface():
    command = [sys.executable, "-m", "interface", "--show"]
    return json.loads(subprocess.check_output(command, cwd=ROOT / "tests", env=environment()))


def test_nothing_that_was_released_is_gone_or_changed(interface):
    promised = {fact for fact in RECORD if HAS_CUDA or "CUDAMemory" not in fact}
    assert sorted(promised - set(interface["facts"])) == []


def test_all_that_is_new_is_on_record(interface):
    assert sorted(set(interface["facts"]) - RECORD) == []


def test_the_element_reference_is_true(interface):
    page = (ROOT / "docs" / "elements.md").read_text(encoding="utf-8")
    assert interface["page"] == (
        page if HAS_CUDA else re.sub(r"(?m)^\| \w+ \| .*CUDAMemory.*\n", "", page)
    )


def test_the_libraries_export_every_released_function():
    libraries = BUILD / "kernels" / "libreticle.so", BUILD / "gst" / "libgstreticle.so"
    exported = subprocess.check_output(["nm", "-D", "--defined-only", "-j", *libraries], text=True)
    names = {
        re.findall(r"(\w*reticle_\w+)\(", fact)[0] for fact in RECORD if fact.startswith("function")
    }
    assert len(names) > 100
    assert sorted(names - set(exported.split())) == []


def test_a_model_file_of_version_1_keeps_its_mask_and_origin(tmp_path):
    (line,) = results(
        "filesrc location={at}/model-1.png ! pngdec ! pm2dmatch model={at}/model-1.pm2d "
        "save-model={out}",
        at=RELEASED,
        out=tmp_path / "again.pm2d",
    )
    (match,) = line["matches"]
    assert [match["x"], match["y"], match["angle"]] == pytest.approx([10.5, 20, 0], abs=0.1)
    # The pixels and the mask.
    assert (RELEASED / "model-1.pm2d").read_bytes()[72:-8] in (tmp_path / "again.pm2d").read_bytes()


def contents(path):
    found = {}
    with h5py.File(path) as file:
        file.visititems(
            lambda name, node: found.update(
                {name: node[()]} if isinstance(node, h5py.Dataset) else {}
            )
        )
    return found


def test_files_of_version_1_open_whole_and_are_still_what_is_written(tmp_path):
    expected, out = contents(RELEASED / "projection-1.h5"), tmp_path / "out.h5"
    for line in (
        "projection-1.h5",
        "projection-1.h5 ! framefold ! shadowfind",
        "frames-1.h5 ! framefold ! shadowfind",
    ):
        launch("hdf5src location={at}/" + line + " ! hdf5sink location={out}", at=RELEASED, out=out)
        written = contents(out)
        for name, values in expected.items():
            np.testing.assert_array_equal(written[name], values, f"{line}: {name}")
    assert expected["entry/data/shadow"].any()
