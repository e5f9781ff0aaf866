"""Huge sizes, little memory, and another locale."""

import json
import resource
import shutil
import subprocess

import cv2
import numpy as np
import pytest

from support import environment, failure, launch, results
from support.frames import through
from support.runs import FRAMES, assert_projection, write_file

ELEMENTS = {
    "video/x-raw,format=GRAY8,framerate=1/1": [
        "pm2dspread",
        "pm2dmatch allow-no-model=true",
        "pm2doverlay",
    ],
    "video/x-scalar,format=U32": [
        "framefold",
        "bslz4encode",
        "scalarview",
        "conv3x3",
        "dnfr",
        "hdf5sink location={out} fakesrc num-buffers=0",
    ],
    "video/x-bslz4,format=U32": ["bslz4decode", "framefold", "spotfind"],
    "video/x-frame-projection,format=U32": ["shadowfind", "scalarview"],
}


@pytest.fixture
def cap_memory():
    if "LD_PRELOAD" in environment():
        pytest.skip("the sanitizer needs terabytes of address space")
    return lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))


@pytest.mark.parametrize("side", [40000, 2**31 - 1])
@pytest.mark.parametrize(
    ("caps", "element"), [(caps, one) for caps, some in ELEMENTS.items() for one in some]
)
def test_a_size_past_the_limit_is_refused(cap_memory, tmp_path, caps, element, side):
    line = (
        f"fakesrc num-buffers=1 sizetype=fixed ! {caps},width={side},height={side} ! {element} ! "
        "fakesink"
    )
    assert "limit" in failure(line, preexec_fn=cap_memory, out=tmp_path / "out.h5")


@pytest.mark.parametrize("source", ["pm2dtestsrc ! video/x-raw", "detectortestsrc ! video/x-bslz4"])
def test_a_simulator_refuses_a_size_past_the_limit(cap_memory, source):
    assert "limit" in failure(
        f"{source},width=40000,height=40000 ! fakesink", preexec_fn=cap_memory
    )


@pytest.mark.parametrize(
    "element",
    [
        "framefold",
        "pm2doverlay",
        "dnfr",
        "dnfr input=orientation",
        "conv3x3 ! video/x-scalar,format=F32",
        "pm2dmatch model={at}/tiny.png scale-min=0.125",
    ],
)
def test_an_allocation_that_fails_is_an_error(cap_memory, tmp_path, element):
    launch(
        "pm2dtestsrc pattern=model num-buffers=1 ! pngenc ! filesink location={at}/tiny.png",
        at=tmp_path,
    )
    line = (
        "fakesrc num-buffers=1 sizetype=fixed sizemax=900000000 ! "
        "video/x-raw,format=GRAY8,width=30000,height=30000,framerate=1/1"
    )
    assert "memory" in failure(f"{line} ! {element} ! fakesink", preexec_fn=cap_memory, at=tmp_path)


def test_a_line_scans_strip_is_searched_and_drawn_on(tmp_path):
    launch(
        "pm2dtestsrc pattern=model num-buffers=1 ! pngenc ! filesink location={at}/part.png",
        at=tmp_path,
    )
    model = cv2.imread(str(tmp_path / "part.png"), cv2.IMREAD_GRAYSCALE)
    strip = np.pad(model, ((0, 0), (36800, 40000 - 36800 - model.shape[1])), mode="edge")
    strip.tofile(tmp_path / "strip")
    line = (
        f"filesrc location={{at}}/strip ! "
        f"video/x-raw,format=GRAY8,width=40000,height={len(strip)},framerate=1/1 ! pm2dmatch "
        f"model={{at}}/part.png"
    )
    (found,) = results(line, at=tmp_path)
    assert [match["x"] for match in found["matches"]] == [
        pytest.approx(36800 + (model.shape[1] - 1) / 2, abs=0.05)
    ]
    drawn = np.frombuffer(launch(f"{line} ! pm2doverlay ! fdsink", at=tmp_path), "u1").reshape(
        *strip.shape, 4
    )
    coloured = np.flatnonzero((drawn[..., 1] != drawn[..., 2]).any(axis=0))
    assert 36700 < coloured.min() < 9 * 4096 < coloured.max() < 37100


@pytest.fixture(
    scope="module", params=[("de_DE", ","), ("ps_AF", "\u066b")], ids=["de_DE", "ps_AF"]
)
def foreign(request, tmp_path_factory):
    """A locale whose decimal point is a comma, or a character of two bytes."""
    name, decimal_point = request.param
    folder = tmp_path_factory.mktemp("locale")
    subprocess.run(["localedef", "-i", name, "-f", "UTF-8", folder / f"{name}.UTF-8"], check=True)
    settings = {"LOCPATH": str(folder), "LC_ALL": f"{name}.UTF-8"}
    shown = subprocess.check_output(["locale", "decimal_point"], env=environment(**settings))
    assert shown.decode().strip() == decimal_point
    return settings


def test_another_locale_changes_no_number_and_no_name(foreign, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    launch("pm2dtestsrc pattern=model num-buffers=1 ! pngenc ! filesink location=Größe.png")
    launch("pm2dtestsrc num-buffers=1 ! pngenc ! filesink location=場面.png")
    name = 'Maß "1,5"\n\\'
    line = (
        "filesrc location=場面.png ! pngdec ! pm2dmatch model=Größe.png min-score=0.75 "
        "origin=<1.5,2.5> homography=<0.1,0,0,0,0.1,0,0,0,1>"
    )
    (expected,) = results(line)
    assert (len(expected["matches"]) > 4, results(line, env=foreign)) == (True, [expected])
    shutil.copy("Größe.png", f"{name}.png")
    options = [
        "--min-score",
        "0.75",
        "--origin",
        "1.5,2.5",
        "--homography",
        "0.1,0,0,0,0.1,0,0,0,1",
    ]
    output = subprocess.check_output(
        ["reticle", "match", "-m", f"{name}.png", *options, "場面.png"], env=environment(**foreign)
    )
    assert json.loads(output)["matches"] == [
        match | {"model": name} for match in expected["matches"]
    ]


def test_another_locale_changes_no_table_and_no_template(foreign):
    line = (
        "pm2dtestsrc num-buffers=1 ! video/x-raw,width=64,height=48 ! pm2dmatch circle=20 ! "
        "resulttext per=frame template={template} ! fdsink"
    )
    template = "{count|1.5};{count:.2f|0.25};{matches.length*0.5:+.1e}"
    assert launch(line, template=template, env=foreign) == b"1.5;0.25;+0.0e+00\n"
    line = "pm2dtestsrc num-buffers=1 ! resultcsv fields=truth.0.x,truth.0.y ! fdsink"
    assert launch(line, env=foreign) == launch(line)


def test_another_locale_changes_no_projection_and_no_filter(foreign, tmp_path):
    run, out = write_file(tmp_path / "Messung-ü.h5", FRAMES), tmp_path / "Ergebnis-ß.h5"
    launch(
        "hdf5src location={run} ! framefold ! shadowfind beam-x=9.5 beam-y=7.5 ! hdf5sink "
        "location={out}",
        env=foreign,
        run=run,
        out=out,
    )
    assert_projection(out, FRAMES)
    (tmp_path / "Kanten-ä").write_text("0.0;1.0;2,5\n")
    line = (
        f"conv3x3 kernel=<0,0,0,0,0.5,0,0,0,0> ! dnfr input=epi w-epi=0.5 edges={tmp_path}/Kanten-ä"
    )
    assert through(tmp_path, np.array([[7.0, 1.0]]), line, env=foreign).tolist() == [[0, 1.5]]
