"""The demo, and what the libraries export."""

import json
import subprocess

import cv2
import pytest

from support import BUILD, PLUGINS, ROOT, environment


def test_the_demo_prints_results_and_draws_pictures(tmp_path):
    demo = [ROOT / "docs" / "examples" / "demo.sh", tmp_path]
    with (tmp_path / "log").open("w") as log:
        subprocess.run(demo, env=environment(), stdout=log, check=True)
    output = (tmp_path / "log").read_text()
    matching, folding = (
        json.loads((tmp_path / name).read_text()) for name in ("matches.json", "projection.json")
    )
    assert len(output) < 2000
    assert output.count(" score ") == len(matching["matches"])
    assert "60 frames folded, 0 missing" in output
    assert len(matching["matches"]) >= 5
    assert folding["projection"] == {"frames": 60, "missing": 0, "final": True}
    assert folding["shadow"]["pixels"] > 1000
    for name in ("matches.png", "projection.png"):
        assert str(tmp_path / name) in output
        picture = cv2.imread(str(tmp_path / name))
        assert picture.std() > 15
        assert (picture[..., 1] != picture[..., 2]).any()


@pytest.mark.parametrize(
    ("pattern", "prefix"),
    [
        ("kernels/libreticle.so", "reticle_"),
        ("gst/libgstreticle.so", "gst_reticle_"),
        (PLUGINS, "gst_plugin_reticle"),
    ],
)
def test_a_library_exports_only_its_own_names(pattern, prefix):
    libraries = list(BUILD.glob(pattern))
    assert libraries
    for library in libraries:
        table = subprocess.check_output(["nm", "-D", "--defined-only", "-j", library], text=True)
        names = [name for name in table.split() if not name.startswith("_")]
        assert names
        assert [name for name in names if not name.startswith(prefix)] == []


def test_the_kernels_link_to_no_glib():
    table = subprocess.check_output(["readelf", "-d", BUILD / "kernels/libreticle.so"], text=True)
    assert "liblz4" in table
    assert "glib" not in table
    assert "gst" not in table.replace(str(ROOT), "")
