"""What a release offered or wrote has to keep working. `./run docs` records what is new."""

import json
import re
import shutil
import struct
import subprocess
import sys

import h5py
import numpy as np
import pytest

from interface import headers, record
from interface.results import file_facts, json_facts
from support import BUILD, ROOT, environment, launch, results

RELEASED = ROOT / "tests" / "released"
RECORD = record.released()


def python(*arguments):
    """Run Python with the build's plugins, and return the JSON that it prints."""
    command = [sys.executable, *arguments]
    return json.loads(subprocess.check_output(command, cwd=ROOT / "tests", env=environment()))


@pytest.fixture(scope="module")
def interface():
    return python("-m", "interface", "--show")


def test_nothing_that_was_released_is_gone_or_changed(interface):
    assert record.broken(RECORD, set(interface["facts"])) == []


def test_new_api_uses_opaque_handles(interface):
    assert record.exposed_fields(set(interface["facts"])) == []
    assert sum(fact.startswith("struct ") for fact in RECORD) == 45


def test_all_that_is_new_is_on_record(interface):
    assert sorted(set(interface["facts"]) - RECORD) == []


def test_the_element_reference_is_true(interface):
    assert interface["page"] == (ROOT / "docs" / "elements.md").read_text(encoding="utf-8")


def test_the_libraries_export_every_released_function():
    libraries = BUILD / "kernels" / "libreticle.so", BUILD / "gst" / "libgstreticle.so"
    exported = subprocess.check_output(["nm", "-D", "--defined-only", "-j", *libraries], text=True)
    names = {fact.split()[1] for fact in RECORD if fact.startswith("function ")}
    assert len(names) > 100
    assert sorted(names - set(exported.split())) == []


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text(encoding="utf-8"))
    assert count > 0, f"{path} has no {pattern}"
    path.write_text(text, encoding="utf-8")


def promised(*starts):
    return {fact for fact in RECORD if fact.startswith(starts)}


DECLARED = promised(
    "header ", "macro ", "struct ", "field ", "enum ", "type ", "function ", "inline "
)


def test_the_guard_reports_each_change_to_the_headers(tmp_path):
    headers.install(tmp_path)
    at = tmp_path / "reticle"
    edit(at / "pm2d/pyramid.h", r"(#define RETICLE_PM2D_LEVELS) \d+", r"\1 12")
    edit(at / "pm2d/tracker.h", r"(ReticlePm2dTracking, 0), 5", r"\1, 6")
    edit(at / "shadow/shadow.h", r"\} ReticleShadow;", r"int spare; \g<0>")
    edit(at / "dnfr/dnfr.h", "uint32_t source, target", "uint32_t target, source")
    edit(at / "core/error.h", "RETICLE_ERROR_READ,", "RETICLE_ERROR_READ = 20,")
    edit(at / "core/error.h", r"#define RETICLE_FAIL_IN\(error,", r"\g<0> more,")
    edit(at / "fold/fold.h", "uint64_t reticle_fold_frames", "int reticle_fold_frames")
    edit(at / "conv/gpu.h", "#pragma once", r"\g<0>\nextern int class;")
    edit(at / "pm2d/world.h", "#pragma once", r"\g<0>\ntypedef struct { int x; } ReticleNew;")
    (at / "bslz4/kindred.h").rename(at / "bslz4/renamed.h")
    edit(at / "reticle.h", "kindred.h", "renamed.h")
    edit(at / "reticle.h", '#include "conv/gpu.h"', "")

    found = headers.facts(tmp_path)
    expected = {
        "macro RETICLE_PM2D_LEVELS int 11",
        "macro RETICLE_PM2D_TRACKING_DEFAULTS ReticlePm2dTracking {distance=0, memory=5}",
        "struct ReticleShadow size 24 align 8",
        "field ReticleDnfrEdge 0 source unsigned int",
        "enum ReticleErrorCode RETICLE_ERROR_READ 7",
        "macro RETICLE_FAIL_IN(_, ...)",
        "function reticle_fold_frames unsigned long (ReticleFold const*)",
        "header reticle/conv/gpu.h compiles as C++",
        "header reticle/bslz4/kindred.h",
        "header reticle/reticle.h includes reticle/conv/gpu.h",
    }
    assert expected - set(record.broken(DECLARED, found)) == set()
    assert "struct ReticleNew size 4 align 4" in record.exposed_fields(found)


def test_the_guard_allows_new_spellings_and_moved_declarations(tmp_path):
    headers.install(tmp_path)
    at = tmp_path / "reticle"
    edit(at / "fold/fold.h", r"ReticleFold \*fold\b", "ReticleFold *accumulator")
    edit(at / "dnfr/dnfr.h", "uint32_t source, target", "unsigned source; uint32_t target")
    edit(at / "pm2d/pyramid.h", r"(#define RETICLE_PM2D_LEVELS) 11", r"\1 (10 + 1)")
    edit(at / "core/api.h", "format_index", "position")
    edit(at / "pm2d/world.h", "#pragma once", r"\g<0>\ntypedef struct ReticleNew ReticleNew;")
    (at / "shadow/shadow.h").rename(at / "shadow/moved.h")
    (at / "shadow/shadow.h").write_text('#include "moved.h"\n')

    found = headers.facts(tmp_path)
    assert (record.broken(DECLARED, found), record.exposed_fields(found)) == ([], [])


# This script runs the matching pipelines, but gives the guard an altered copy of each meta.
ALTERED_METAS = """
import json
from interface import results

def altered(meta, get_structure=results.Gst.CustomMeta.get_structure):
    fields = get_structure(meta).copy()
    fields.remove_field("count")
    fields.set_value("frame", "zero")
    return fields

results.Gst.CustomMeta.get_structure = altered
print(json.dumps(sorted(results.facts(results.run_matching))))
"""


def test_the_guard_reports_a_dropped_and_a_retyped_field_of_a_meta():
    found = set(python("-c", ALTERED_METAS))
    assert record.broken(promised("meta pm2dmatch "), found) == [
        "meta pm2dmatch GstReticleMatchMeta count guint64",
        "meta pm2dmatch GstReticleMatchMeta frame guint64",
    ]


def test_the_guard_reports_a_dropped_and_a_retyped_field_of_a_json_line():
    (line,) = results("hdf5src location={at}/frames-1.h5 ! framefold", at=RELEASED)
    del line["projection"]["missing"]
    line["projection"]["frames"] = str(line["projection"]["frames"])
    found = json_facts("resultjson", [json.dumps(line)])
    # A run with no overloads has no such field.
    always = promised("json resultjson projection.") - promised(
        "json resultjson projection.overloads"
    )
    assert record.broken(always, found) == [
        "json resultjson projection.frames integer",
        "json resultjson projection.missing integer",
    ]


def test_the_guard_reports_a_dropped_attribute_and_a_retyped_dataset(tmp_path):
    path = shutil.copy(RELEASED / "projection-1.h5", tmp_path)
    before = file_facts("projection", path)
    with h5py.File(path, "r+") as file:
        del file["entry/data"].attrs["signal"]
        counts = file["entry/data"].pop("count")[()]
        file["entry/data/count"] = counts.astype("i8")
    assert record.broken(before & RECORD, file_facts("projection", path)) == [
        "hdf5 projection /entry/data/count uint32 rank 3",
        "hdf5 projection /entry/data@signal text sum",
    ]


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
    stored, again = (RELEASED / "model-1.pm2d").read_bytes(), (tmp_path / "again.pm2d").read_bytes()
    width, height = struct.unpack_from("<2I", stored, 12)
    assert stored[72 : -8 - width * height] in again
    assert stored[-8 - width * height : -8] in again


@pytest.mark.parametrize("name", ["model-2.pm2d", "model-2-ring.pm2d"])
def test_a_model_file_of_version_2_opens_and_is_still_what_is_written(tmp_path, name):
    (line,) = results(
        "filesrc location={at}/model-2.png ! pngdec ! pm2dmatch model={at}/{name} save-model={out}",
        at=RELEASED,
        name=name,
        out=tmp_path / name,
    )
    # The parts are larger than the models, so only the files' own scale-max finds them.
    (match,) = line["matches"]
    expected = [110, 40, 1.2] if "ring" in name else [40, 40, 1.2]
    assert [match["x"], match["y"], match["scale"]] == pytest.approx(expected, abs=0.15)
    assert (tmp_path / name).read_bytes() == (RELEASED / name).read_bytes()


def contents(path):
    found = {}
    with h5py.File(path) as file:
        file.visititems(
            lambda name, node: found.update(
                {name: node[()]} if isinstance(node, h5py.Dataset) else {}
            )
        )
    return found


def assert_same_contents(written, expected, line):
    """Only a shadow that is found anew may differ, and then only along its outline."""
    is_anew = "shadowfind" in line
    moved = written["entry/data/shadow"] != expected["entry/data/shadow"] if is_anew else None
    assert not is_anew or moved.sum() < 0.2 * expected["entry/data/shadow"].sum()
    for name, values in expected.items():
        if is_anew and name.endswith(("/shadow", "/mask", "/pixel_mask")):
            assert ((written[name] == values) | moved).all(), f"{line}: {name}"
        else:
            np.testing.assert_array_equal(written[name], values, f"{line}: {name}")


def test_files_of_version_1_open_whole_and_are_still_what_is_written(tmp_path):
    expected, out = contents(RELEASED / "projection-1.h5"), tmp_path / "out.h5"
    for line in (
        "projection-1.h5",
        "projection-1.h5 ! framefold ! shadowfind",
        "frames-1.h5 ! framefold ! shadowfind",
    ):
        launch("hdf5src location={at}/" + line + " ! hdf5sink location={out}", at=RELEASED, out=out)
        assert_same_contents(contents(out), expected, line)
    assert expected["entry/data/shadow"].any()


@pytest.mark.parametrize(
    ("line", "sample"),
    [
        ("frames-2.h5 ! hdf5sink", "frames-2.h5"),
        ("projection-2.h5 ! hdf5sink", "projection-2.h5"),
        ("frames-2.h5 ! framefold ! shadowfind ! hdf5sink compress=true", "projection-2.h5"),
    ],
)
def test_files_of_version_2_open_whole_and_are_still_what_is_written(tmp_path, line, sample):
    out = tmp_path / "out.h5"
    launch("hdf5src location={at}/" + line + " location={out}", at=RELEASED, out=out)
    written, expected = contents(out), contents(RELEASED / sample)
    # These two are lines of JSON, which also name the file that was read.
    for name in expected.keys() & {"entry/accounting/series", "entry/accounting/provenance"}:
        run_id = re.search(rb'"run-id":"[^"]+"', expected.pop(name).tobytes())[0]
        assert run_id in written[name].tobytes()
    assert_same_contents(written, expected, line)


def test_both_versions_of_the_sample_hold_the_same_frames():
    read = "hdf5src location={at}/frames-{version}.h5 ! bslz4decode ! fdsink"
    assert launch(read, at=RELEASED, version=2) == launch(read, at=RELEASED, version=1)
