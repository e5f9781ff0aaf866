"""shadowfind on simulated runs, and how hdf5sink and scalarview pass on its result."""

import argparse

import cv2
import h5py
import numpy as np
import pytest

from kit import make_dataset
from support import failure, launch, results


def write_projection(path, scene, mean, frames=60):
    """Write a projection with a Poisson-distributed sum, and a maximum that holds no spot."""
    rng = np.random.default_rng(1)
    count = np.where(scene.pixel_mask == 0, frames, 0).astype("u4")
    total = rng.poisson(mean * count)
    with h5py.File(path, "w") as file:
        planes = {"sum": total, "count": count, "max": np.ceil(total / frames).astype("u2")}
        for name, plane in planes.items():
            file[f"entry/data/{name}"] = plane[None]
        file["entry/data/frames"] = [frames]
    return path


def make_scene(seed, background=0.3):
    return make_dataset.Scene(make_dataset.DETECTORS["1M"], np.dtype("u2"), background, seed)


def shadow_of(path, settings=""):
    out = path.with_name("shadow.h5")
    (line,) = results(
        f"hdf5src location={{path}} ! shadowfind {settings} ! tee name=t "
        "t. ! queue ! hdf5sink location={out} t. ! queue",
        path=path,
        out=out,
    )
    with h5py.File(out) as file:
        shadow, seen = file["entry/data/shadow"][0] == 1, file["entry/data/count"][0] > 0
    assert line["shadow"]["pixels"] == shadow.sum()
    return shadow, seen, line["shadow"]


def overlap(shadow, truth, seen):
    return (shadow & truth & seen).sum() / ((shadow | truth) & seen).sum()


@pytest.fixture(scope="module", params=[(21, "u32", 3), (22, "i16", 30)])
def folded(request, tmp_path_factory):
    (seed, dtype, background), folder = request.param, tmp_path_factory.mktemp("run")
    choices = {"detector": "1M", "frames": 6, "layout": "single", "compression": "bslz4"}
    make_dataset.write_dataset(
        argparse.Namespace(seed=seed, dtype=dtype, background=background, out=folder, **choices)
    )
    launch(
        "hdf5src location={at}/sim_master.h5 ! framefold ! hdf5sink location={at}/p.h5", at=folder
    )
    return folder / "p.h5", np.load(folder / "truth.npz")


def test_the_shadow_is_found_whatever_is_known_of_the_centre(folded):
    path, truth = folded
    x, y = truth["beam_center"]
    for settings in "", f"beam-x={x + 5} beam-y={y - 4}", "beam-x=0 beam-y=0":
        shadow, seen, fields = shadow_of(path, settings)
        assert overlap(shadow, truth["shadow"], seen) >= 0.97
    assert np.hypot(fields["beam-x"] - x, fields["beam-y"] - y) < 3


def test_the_mask_has_the_shadow_in_its_user_bit_and_threads_change_nothing(folded):
    path, truth = folded
    shadow = shadow_of(path, "n-threads=1")[0]
    with h5py.File(path.with_name("shadow.h5")) as file:
        mask = file["entry/instrument/detector/pixel_mask"][()]
        assert file["entry/instrument/beam/incident_wavelength"][()] == 1
        assert file.attrs["creator"].startswith(b"gst-reticle ")
    np.testing.assert_array_equal(mask, truth["pixel_mask"] | shadow.astype("u4") << 8)
    again = path.with_name("shadow.h5").rename(path.with_name("again.h5"))
    np.testing.assert_array_equal(shadow_of(again, "n-threads=2")[0], shadow)


def test_the_view_outlines_the_shadow(folded):
    path, truth = folded
    line = "hdf5src location={path} ! shadowfind ! scalarview scale=log ! pngenc"
    launch(line + " ! filesink location={out}", path=path, out=path.with_name("view.png"))
    blue, _, red = np.moveaxis(cv2.imread(str(path.with_name("view.png"))).astype(int), 2, 0)
    border = cv2.morphologyEx(truth["shadow"].astype("u1"), cv2.MORPH_GRADIENT, np.ones((9, 9))) > 0
    line = (blue - red > 200) & (cv2.erode(np.uint8(truth["count"] > 0), np.ones((9, 9))) > 0)
    assert line.sum() > 1000
    assert border[line].mean() > 0.98


@pytest.mark.parametrize("background", [0.002, 0.3, 100])
def test_no_beam_stop_gives_no_shadow(tmp_path, monkeypatch, background):
    monkeypatch.setattr(make_dataset.Scene, "_shadow", lambda self, x, y: np.ones(self.shape, "f4"))
    scene = make_scene(3, background)
    assert shadow_of(write_projection(tmp_path / "p.h5", scene, scene.mean))[0].mean() < 0.0005


def test_ice_rings_polarisation_and_unmarked_gaps_are_no_shadow(tmp_path):
    scene = make_scene(4, 1)
    y, x = np.indices(scene.shape) - np.reshape(scene.center[::-1], (2, 1, 1))
    ice = 1 + sum(3 * np.exp(-0.5 * ((np.hypot(x, y) - r) / 3) ** 2) for r in (210, 330, 345))
    mean = scene.mean * ice * (1 - 0.4 * (x / 550) ** 2) * (scene.pixel_mask == 0)
    scene.pixel_mask[:] = 0
    shadow, _, _ = shadow_of(write_projection(tmp_path / "p.h5", scene, mean))
    assert overlap(shadow, scene.transmission < 0.5, mean > 0) >= 0.95
    assert shadow[(mean == 0) & (scene.transmission == 1)].mean() < 0.01


def test_low_counts_still_give_most_of_the_shadow(tmp_path):
    scene = make_scene(5, 0.02)
    shadow, seen, _ = shadow_of(write_projection(tmp_path / "p.h5", scene, scene.mean))
    assert overlap(shadow, scene.transmission < 0.5, seen) >= 0.85


@pytest.mark.parametrize(
    "size", ["width=1,height=1", "width=3000,height=1", "width=2,height=777", "width=99,height=64"]
)
@pytest.mark.parametrize("pattern", ["black", "snow"])
def test_any_projection_is_accepted(size, pattern):
    (line,) = results(
        f"videotestsrc num-buffers=9 pattern={pattern} ! video/x-raw,format=GRAY8,{size} ! "
        "framefold ! shadowfind"
    )
    assert line["shadow"]["pixels"] == 0


def test_an_absurd_centre_is_an_error():
    line = "detectortestsrc num-buffers=1 ! framefold ! shadowfind beam-x=1e30 ! fakesink"
    assert "beam centre" in failure(line)
