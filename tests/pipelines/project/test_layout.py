"""Each rule of tests/layout.py, broken in a small tree that otherwise keeps all of them."""

import pytest

import layout

TREE = {
    "kernels/public/reticle/reticle.h": '#include "fold/fold.h"',
    "kernels/core/util.h": '#include <stdint.h>\n#include "config.h"',
    "kernels/fold/fold.h": '#include "../core/util.h"',
    "kernels/fold/fold.c": '#include "fold/fold.h"\n#include "fold_rows.h"\n#include "fold/dsp.h"',
    "kernels/fold/fold_rows.orc": "",
    "kernels/fold/dsp.h": "",
    "kernels/shadow/shadow.c": '#include "fold/fold.h"',
    "gst/meta/caps.h": "#include <gst/gst.h>",
    "gst/memory/pool.h": '#include "meta/caps.h"',
    "gst/base/transform.h": '#include "memory/pool.h"',
    "gst/hdf5/stack.h": '#include "base/transform.h"',
    "gst/hdf5/hdf5src.c": '#include "stack.h"',
    "gst/mpi/mpireduce.c": '#include "fold/fold.h"',
    "gst/tools/main.c": '#include "base/transform.h"',
}
TABLE = {folder: layout.MAY_INCLUDE[folder] for folder in {p.rpartition("/")[0] for p in TREE}}


@pytest.fixture
def problems(tmp_path):
    """Return a function that adds or replaces files in the tree, and checks it."""

    def check(files, table=TABLE):
        for name, text in (TREE | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return list(layout.check(tmp_path, table))

    return check


def test_a_tree_that_keeps_the_rules_passes(problems):
    assert problems({}) == []


@pytest.mark.parametrize(
    ("folder", "line", "target"),
    [
        ("kernels/core", '#include "fold/fold.h"', "kernels/fold/fold.h"),
        ("kernels/shadow", '#include "fold/dsp.h"', "kernels/fold/dsp.h"),
        ("kernels/shadow", "#  include <fold/dsp.h>", "kernels/fold/dsp.h"),
        ("kernels/shadow", '#define BODY "fold/dsp.h"', "kernels/fold/dsp.h"),
        ("kernels/shadow", '#include "../../gst/meta/caps.h"', "gst/meta/caps.h"),
        ("gst/meta", '#include "memory/pool.h"', "gst/memory/pool.h"),
        ("gst/memory", '#include "base/transform.h"', "gst/base/transform.h"),
        ("gst/base", '#include "hdf5/stack.h"', "gst/hdf5/stack.h"),
        ("gst/mpi", '#include "hdf5/stack.h"', "gst/hdf5/stack.h"),
        ("gst/mpi", '#include "fold/dsp.h"', "kernels/fold/dsp.h"),
    ],
)
def test_an_include_that_the_table_does_not_allow_is_named(problems, folder, line, target):
    assert problems({f"{folder}/new.c": f"\n{line}"}) == [
        f"{folder}/new.c:2: {folder} may not include {target}"
    ]


@pytest.mark.parametrize("header", ["<glib.h>", "<glib-object.h>", "<gst/gst.h>", '"gio/gio.h"'])
def test_a_kernel_may_not_include_glib_or_gstreamer(problems, header):
    (problem,) = problems({"kernels/fold/new.cu": f"#include {header}"})
    assert "may not use GLib or GStreamer" in problem


def test_a_kernel_cannot_reach_the_elements_headers(problems):
    (problem,) = problems({"kernels/fold/new.c": '#include "meta/caps.h"'})
    assert "meta/caps.h is not on the include path of kernels/fold" in problem


def test_a_plugin_includes_its_own_headers_by_bare_name(problems):
    (problem,) = problems({"gst/hdf5/hdf5src.c": '#include "hdf5/stack.h"'})
    assert 'by its bare name, "stack.h"' in problem


def test_a_circle_through_source_files_is_named_in_order(problems):
    files = {f"gst/mpi/{name}.h": "" for name in "abc"}
    files |= {f"gst/mpi/{user}.c": f'#include "{used}.h"' for user, used in ("ab", "bc", "ca")}
    assert problems(files) == [
        "gst/mpi/a.c:1: includes form a circle: gst/mpi/a -> gst/mpi/b -> gst/mpi/c -> gst/mpi/a"
    ]


def test_a_private_header_may_use_the_installed_one_but_not_the_other_way(problems):
    assert problems({"kernels/fold/dsp.h": '#include "fold/fold.h"'}) == []
    both = {
        "kernels/fold/dsp.h": '#include "fold/fold.h"',
        "kernels/fold/fold.h": '#include "dsp.h"',
    }
    (problem,) = problems(both)
    assert "includes form a circle" in problem


def test_every_circle_is_named(problems):
    pairs = "ab", "ba", "cd", "dc"
    files = {f"gst/mpi/{user}.h": f'#include "{used}.h"' for user, used in pairs}
    assert len(problems(files)) == 2


def test_a_folder_holds_at_most_thirty_source_files(problems):
    assert problems({f"gst/mpi/{n}.c": "" for n in range(29)} | {"gst/mpi/meson.build": ""}) == []
    (problem,) = problems({"gst/mpi/one_more.h": ""})
    assert problem.startswith("gst/mpi: 31 source files")


def test_a_folder_needs_a_row_in_the_table(problems):
    (problem,) = problems({"kernels/fold/new/new.c": '#include "core/util.h"'})
    assert problem.startswith("kernels/fold/new: the folder has no row")


def test_a_row_needs_a_folder(problems):
    (problem,) = problems({}, TABLE | {"gst/gone": ""})
    assert problem.startswith("gst/gone: the folder has a row")
