"""pm2dinspect: measurements, flaws and gauges, against drawings and against pictures."""

import functools
import json
import math
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest

from kit.make_cell import Disc, Edge, Part, coverage, drawing_dxf
from support import environment, failure, launch, results, warned_results
from support.brackets import reticle

# A plate in millimetres, with a slanted left side and a round right end of diameter 16.
CORNERS = [-14 - 8j, 8 - 8j, 8 + 8j, -10 + 8j]
HOLES = (Disc(8, 3), Disc(-6 + 1j, 1.5))
WIDTH, HEIGHT = 260, 200
# From pixels to millimetres, for a tilted camera at about 0.17 mm a pixel.
HOMOGRAPHY = np.array([[0.17, 0.01, -23], [0, -0.18, 18], [2e-4, -3e-4, 1]])
CALIBRATED = "--model", "plate.dxf", "--calibration", "camera.yaml", "--inspect"
GAUGES = """<[pitch,kind=distance,from=<8,0>,to=<-6,1>,tolerance=0.1],
[margin,kind=distance,from=<-6,1>,to=<3,-8>],
[width,name="across flats",from=<0,8>,to=<2,-8>,min=15.9,max=16.1],
[end,kind=diameter,at=<16,0>,nominal=16,tolerance=0.1],
[slant,kind=angle,from=<-12,0>,to=<0,-8>,tolerance=0.5]>""".replace("\n", "")


def plate(corners=CORNERS, holes=HOLES, **flaws):
    sides = zip(corners, np.roll(corners, -1), (0, 1, 0, 0), strict=True)
    return Part(tuple(Edge(*side) for side in sides), holes, **flaws)


@functools.cache
def share_of(part, origin, angle):
    pixels = np.dstack(
        [*np.meshgrid(np.arange(WIDTH), np.arange(HEIGHT)), np.ones((HEIGHT, WIDTH))]
    )
    x, y, w = (pixels @ HOMOGRAPHY.T).transpose(2, 0, 1)
    local = ((x + 1j * y) / w - origin) * np.exp(-1j * math.radians(angle))
    return coverage(local, part.holds)


def photograph(part=None, origin=0.3j, angle=25, spot=None, blur=0.8, noise=1.5):
    shares = share_of(part or plate(), origin, angle)
    if spot:
        shares = shares - 0.5 * share_of(spot, origin, angle)
    greys = cv2.GaussianBlur(60 + 130 * shares, (0, 0), blur) + np.linspace(-8, 8, WIDTH)
    return greys + np.random.default_rng(1).normal(0, noise, greys.shape)


def save(greys, name="scene.png"):
    cv2.imwrite(name, np.rint(greys).clip(0, 255).astype("u1"))
    return name


@pytest.fixture(autouse=True)
def cell_in_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plate.dxf").write_text(drawing_dxf(plate()))
    storage = cv2.FileStorage("camera.yaml", cv2.FILE_STORAGE_WRITE)
    storage.write("image_width", WIDTH)
    storage.write("image_height", HEIGHT)
    storage.write("homography", HOMOGRAPHY)
    storage.release()


def inspect(frames, *options, model=CALIBRATED):
    """Return the inspection of the one part in each frame, and check the exit code."""
    names = [save(greys, f"{index}.png") for index, greys in enumerate(frames)]
    lines, complaints, status = reticle("match", *model, *options, *names)
    assert [len(line["matches"]) for line in lines] == [1] * len(frames), complaints
    inspections = [line["matches"][0]["inspection"] for line in lines]
    assert status == (0 if all(each["pass"] for each in inspections) else 4), complaints
    return inspections


def has_only_flaw(inspection, kind, at, within=0.3):
    places = [
        (flaw["kind"], abs(complex(flaw["x"], flaw["y"]) - at) < within)
        for flaw in inspection["flaws"]
    ]
    return places == [(kind, True)] and not inspection["pass"]


def values_of(inspection):
    return {gauge["name"]: gauge["value"] for gauge in inspection["gauges"]}


def test_good_parts_pass_at_any_blur_and_noise_and_their_holes_are_measured():
    part = plate(holes=(Disc(8, 3.03), Disc(-6 + 1j, 1.48)))
    frames = [photograph(part, blur=0.5), photograph(part, blur=1.8), 250 - photograph(part)]
    inspections = inspect([*frames, photograph(part, noise=12)])
    for inspection, limit in zip(inspections, (0.007, 0.02, 0.007, 0.04), strict=True):
        circles = inspection["circles"]
        assert (inspection["pass"], inspection["inspected"], inspection["flaws"]) == (True, 1, [])
        assert [(c["x"], c["y"], c["nominal"]) for c in circles] == [(8, 0, 6), (-6, 1, 3)]
        diameters = [circle["diameter"] for circle in circles]
        assert diameters == pytest.approx([6.06, 2.96], abs=limit)


def test_each_kind_of_flaw_is_found_once_at_its_place():
    flawed = {
        ("missing", 2 + 8j): photograph(plate(chips=(Disc(2 + 8j, 0.4),))),
        ("missing", -3 - 8j): photograph(plate(chips=(Disc(-3 - 8j, 3),))),
        ("missing", 11): photograph(plate(chips=(Disc(11, 0.6),))),
        ("extra", -12): photograph(plate(burrs=(Disc(-12, 0.4),))),
        ("extra", -6 + 1j): photograph(plate(holes=HOLES[:1])),
        ("surface", -4j): photograph(spot=Disc(-4j, 0.4)),
    }
    inspections = inspect(list(flawed.values()), "--edge-tolerance", 0.12)
    for (kind, at), inspection in zip(flawed, inspections, strict=True):
        assert has_only_flaw(inspection, kind, at), (kind, at, inspection["flaws"])
    assert inspections[1]["flaws"][0]["size"] == pytest.approx(6, abs=0.4)
    assert [circle["diameter"] is None for circle in inspections[4]["circles"]] == [False, True]


def test_each_tolerance_lets_its_own_kind_of_deviation_pass():
    frames = [
        photograph(plate(chips=(Disc(2 + 8j, 0.4),))),
        photograph(plate(holes=(Disc(8, 3.5), HOLES[1]))),
        photograph(spot=Disc(-4j, 0.4)),
    ]
    verdicts = {
        (): [False, False, False],
        ("--edge-tolerance", 0.45): [True, False, False],
        ("--diameter-tolerance", 1.1): [False, True, False],
        ("--surface-tolerance", 0.6): [False, False, True],
        ("--min-flaw-size", 1.5): [True, False, True],
    }
    for options, expected in verdicts.items():
        assert [each["pass"] for each in inspect(frames, *options)] == expected, options


@pytest.mark.parametrize("fit", ["auto", "affine"])
def test_a_fit_that_stretches_the_model_hides_no_wrong_size(fit):
    corners = [corner * 1.03 for corner in CORNERS]
    large = plate(corners, tuple(replace(hole, centre=hole.centre * 1.03) for hole in HOLES))
    (inspection,) = inspect([photograph(large)], "--fit", fit)
    assert not inspection["pass"]
    assert inspection["deviation"] > 0.25


def test_gauges_measure_between_the_features_nearest_to_their_points():
    corners = [-14.3 - 8j, *CORNERS[1:]]
    other = plate(corners, (HOLES[0], Disc(-6.2 + 1.1j, 1.5)))
    good, bad = inspect(
        [photograph(), photograph(other)], "--gauges", GAUGES, "--edge-tolerance", 0.5
    )
    expected = {"pitch": abs(14 - 1j), "margin": 9, "across flats": 16, "end": 16}
    expected["slant"] = math.degrees(math.atan2(16, 4))
    assert {g["name"]: g["nominal"] for g in good["gauges"]} == pytest.approx(expected, abs=1e-3)
    assert values_of(good) == pytest.approx(expected, abs=0.02)
    expected |= {
        "pitch": abs(14.2 - 1.1j),
        "margin": 9.1,
        "slant": math.degrees(math.atan2(16, 4.3)),
    }
    assert values_of(bad) == pytest.approx(expected, abs=0.03)
    assert [gauge["pass"] for gauge in bad["gauges"]] == [False, True, True, True, False]
    assert (good["pass"], bad["pass"], bad["flaws"]) == (True, False, [])


@pytest.mark.parametrize(
    ("gauges", "complaint"),
    [
        ("<5>", "entry 1 of gauges is no gauge"),
        ("<[a,kind=length]>", 'gauge "a": kind must be'),
        ("<[a,kind=width,from=<0,8>]>", "as to=<x,y>"),
        ("<[a,kind=diameter,at=<8,0>,mx=3]>", 'cannot have "mx"'),
        ("<[a,kind=diameter,at=<8,0>,min=3,max=2]>", "min is above max"),
        ("<[a,kind=diameter,at=<8,0>,min=3,tolerance=2]>", "either min and max"),
        ("<[diameter,at=<8,0>],[diameter,at=<-6,1>]>", 'two gauges have the name "diameter"'),
        ("<[a,kind=diameter,at=<80,0>]>", "no edge near (80, 0)"),
        ("<[a,kind=diameter,at=<0,8>]>", "no circle or arc near"),
        ("<[a,kind=width,from=<0,8>,to=<-12,0>]>", "parallel"),
        ("<[a,kind=diameter,at=<8,0>,model=plat]>", 'the model "plat", which is not searched'),
    ],
)
def test_a_bad_gauge_is_an_error_that_names_the_cause(gauges, complaint):
    _, complaints, status = reticle("match", *CALIBRATED, "--gauges", gauges, save(photograph()))
    assert status in (1, 2)
    assert complaint in complaints


def test_what_lies_outside_the_frame_is_not_inspected_and_does_not_pass():
    scene = save(photograph(origin=11, angle=0))
    line = f"filesrc location={scene} ! pngdec ! pm2dmatch model=plate.dxf calibration=camera.yaml"
    (result,), warnings = warned_results(
        line + " ! pm2dinspect gauges={gauges}", gauges=GAUGES.replace("across flats", "flats")
    )
    inspection = result["matches"][0]["inspection"]
    assert (inspection["pass"], inspection["flaws"]) == (False, [])
    assert 0.5 < inspection["inspected"] < 0.9
    assert [(c["inspected"], c["diameter"] is None) for c in inspection["circles"]] == [
        (False, True),
        (True, False),
    ]
    assert [gauge["inspected"] for gauge in inspection["gauges"]] == [
        False,
        True,
        True,
        False,
        True,
    ]
    assert ["outside the frame" in warning for warning in warnings] == [True]


def test_a_hole_too_small_to_measure_fails_the_part_unless_it_is_below_the_smallest_flaw(tmp_path):
    part = plate(holes=(*HOLES, Disc(-4j, 0.25)))
    (tmp_path / "plate.dxf").write_text(drawing_dxf(part))
    for options, passes in ((), False), (("--min-flaw-size", 0.6), True):
        (line,), complaints, _ = reticle("match", *CALIBRATED, *options, save(photograph(part)))
        inspection = line["matches"][0]["inspection"]
        assert (inspection["pass"], inspection["flaws"]) == (passes, [])
        assert [circle["inspected"] for circle in inspection["circles"]] == [True, True, False]
        assert "too small to be measured" in complaints


def test_the_command_fails_a_frame_with_no_part_unless_none_is_expected():
    empty = save(np.full((HEIGHT, WIDTH), 60))
    assert reticle("match", *CALIBRATED, empty)[2] == 4
    assert reticle("match", *CALIBRATED, "--expect", 0, empty)[2] == 0
    _, complaints, status = reticle("match", "-m", "plate.dxf", "--edge-tolerance", 1, empty)
    assert (status, "needs --inspect" in complaints) == (2, True)


def test_a_picture_model_through_a_calibration_has_world_lengths_and_its_own_pixels():
    model = (
        "--model",
        save(photograph(), "good.png"),
        "--model-rect",
        "20,10,230,180",
        *CALIBRATED[2:],
    )
    chipped = photograph(plate(chips=(Disc(2 + 8j, 0.6),)), origin=-1, angle=-170)
    good, bad = inspect([photograph(origin=-1, angle=-170), chipped], model=model)
    assert good["pass"]
    assert sorted(circle["diameter"] for circle in good["circles"]) == pytest.approx(
        [3, 6], abs=0.01
    )
    world = 0.3j + (2 + 8j) * np.exp(1j * math.radians(25))
    x, y, w = np.linalg.solve(HOMOGRAPHY, [world.real, world.imag, 1])
    assert has_only_flaw(bad, "missing", complex(x / w - 20, y / w - 10), within=1.5)


def label(seed, shift=(0, 0), blot=None, text="RETICLE"):
    """Return a printed label, whose lower right has a stamp that differs from label to label."""
    rng = np.random.default_rng(seed)
    greys = np.full((HEIGHT, WIDTH), 30, "u1")
    greys[30:170, 40:220] = 120
    greys[30:80, 40:220] = 200
    cv2.putText(greys, text, (55, 65), cv2.FONT_HERSHEY_SIMPLEX, 1, 20, 2, cv2.LINE_AA)
    cv2.putText(greys, "lot 47 b", (50, 110), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 240, 1, cv2.LINE_AA)
    greys[130:150, 170:200] = 40 + 50 * (seed % 4)
    if blot:
        cv2.circle(greys, blot, 4, 190, -1)
    greys = cv2.GaussianBlur(np.roll(greys, shift, (1, 0)).astype("f4"), (0, 0), 0.8)
    return greys * rng.uniform(0.8, 1) + rng.normal(0, 1.5, greys.shape)


def test_a_surface_is_compared_with_the_mean_and_the_spread_of_good_parts():
    pictures = [save(label(seed, (seed, -seed)), f"good-{seed}.png") for seed in range(4)]
    assert reticle("train", *pictures, "--output", "label.pm2d")[2] == 0
    frames = [label(7, (9, 4)), label(5, (-6, 3), blot=(90, 140)), label(6, text="RETICL")]
    good, blotted, misprinted = inspect(frames, model=("--model", "label.pm2d", "--inspect"))
    assert good["pass"]
    assert has_only_flaw(blotted, "surface", 90 + 140j, within=1)
    assert has_only_flaw(misprinted, "surface", 167 + 55j, within=8)
    # One picture does not show that the stamp varies.
    (stamped,) = inspect(frames[:1], model=("--model", pictures[0], "--inspect"))
    assert has_only_flaw(stamped, "surface", 185 + 140j, within=2)


def raw_frame(name):
    """Return a chipped plate's frame in a format, and its media type."""
    greys = photograph(plate(chips=(Disc(2 + 8j, 0.6),)))
    colours = np.dstack([greys, 250 - greys, np.full_like(greys, 100)])
    if name == "GRAY16_LE":
        return np.rint(greys * 8 + 1000).astype("<u2"), "video/x-raw"
    if name == "RGB":
        return np.rint(colours).astype("u1"), "video/x-raw"
    rows, columns = np.indices(greys.shape)
    return np.rint(np.dstack([greys] * 3)[rows, columns, rows % 2 + columns % 2]).astype(
        "u1"
    ), "video/x-bayer"


@pytest.mark.parametrize(
    ("name", "channel"), [("GRAY16_LE", "auto"), ("RGB", "red"), ("rggb", "auto")]
)
def test_deep_colour_and_bayer_frames_are_inspected_as_they_are_searched(backend, name, channel):
    pixels, media = raw_frame(name)
    pixels.tofile("frame.raw")
    caps = f"{media},format={name},width={WIDTH},height={HEIGHT},framerate=1/1"
    (result,) = results(
        f"multifilesrc location=frame.raw num-buffers=1 caps={caps} ! pm2dspread"
        f" ! pm2dmatch model=plate.dxf calibration=camera.yaml channel={channel} ! pm2dinspect"
    )
    inspection = result["matches"][0]["inspection"]
    assert has_only_flaw(inspection, "missing", 2 + 8j)
    assert [circle["diameter"] for circle in inspection["circles"]] == pytest.approx(
        [6, 3], abs=0.015
    )


BELT = (
    "pm2dtestsrc flawed=0.6 fill=1 part-size=150 speed=700 num-buffers=3"
    " ! video/x-raw,width=700,height=520"
)
INSPECTED_BELT = f"{BELT} ! pm2dmatch model=part.png ! pm2dinspect"


def save_belt_model():
    launch(
        "pm2dtestsrc pattern=model part-size=150 num-buffers=1"
        " ! pngenc ! filesink location=part.png"
    )


def test_the_test_sources_flaws_are_those_that_its_truth_states():
    save_belt_model()
    kinds = {"chip": "missing", "burr": "extra", "spot": "surface", "plugged": "extra"}
    seen = set()
    for result in warned_results(INSPECTED_BELT)[0]:
        for match in result["matches"]:
            inspection = match["inspection"]
            true = min(
                result["truth"], key=lambda t, m=match: math.hypot(t["x"] - m["x"], t["y"] - m["y"])
            )
            flaw = true.get("flaw")
            if inspection["inspected"] < 1:
                assert not inspection["pass"]
            elif flaw:
                seen.add(flaw["kind"])
                assert has_only_flaw(
                    inspection, kinds[flaw["kind"]], complex(flaw["x"], flaw["y"]), 2
                )
            else:
                seen.add("none")
                assert inspection["pass"]
    assert seen == {*kinds, "none"}


CHANGE_GAUGES = """
import gi, json, sys
gi.require_version("Gst", "1.0")
from gi.repository import Gst
Gst.init(None)
pipeline = Gst.parse_launch(sys.argv[1] + " name=inspector ! fakesink name=end")
gauges = [f"<[{name},kind=diameter,at=<{x},36>]>" for name, x in (("bad", 900), ("good", 43))]
def change(pad, info):
    if gauges:
        Gst.util_set_object_arg(pipeline.get_by_name("inspector"), "gauges", gauges.pop())
    return Gst.PadProbeReturn.OK
pipeline.get_by_name("end").get_static_pad("sink").add_probe(Gst.PadProbeType.BUFFER, change)
pipeline.set_state(Gst.State.PLAYING)
kinds = Gst.MessageType.EOS | Gst.MessageType.ERROR
while not (message := pipeline.get_bus().timed_pop(60 * Gst.SECOND)).type & kinds:
    if message.type == Gst.MessageType.WARNING:
        print(json.dumps(message.parse_warning().gerror.message))
    elif message.has_name("pm2dinspect"):
        print(json.dumps("good" in message.get_structure().to_string()))
pipeline.set_state(Gst.State.NULL)
sys.exit(message.type == Gst.MessageType.ERROR)
"""


def test_gauges_change_while_playing_and_a_bad_change_keeps_the_old_ones():
    save_belt_model()
    command = [sys.executable, "-c", CHANGE_GAUGES, INSPECTED_BELT]
    output = subprocess.check_output(command, env=environment(), timeout=120)
    events = [json.loads(line) for line in output.splitlines()]
    assert [event for event in events if isinstance(event, bool)] == [False, True, True]
    assert sum('keeps its settings: gauge "bad"' in str(event) for event in events) == 1


def test_an_inspector_must_follow_a_matcher_on_the_same_pixels():
    save_belt_model()
    assert "put pm2dmatch before" in failure(f"{BELT} ! pm2dinspect ! fakesink")
    scaled = "pm2dmatch model=part.png ! videoscale ! video/x-raw,width=350,height=260"
    assert "was scaled" in failure(f"{BELT} ! {scaled} ! pm2dinspect ! fakesink")


def test_the_overlay_rings_a_flaw_and_colours_the_verdict_also_after_scaling():
    def drawn(greys):
        line = (
            f"filesrc location={save(greys)} ! pngdec ! pm2dmatch model=plate.dxf"
            " calibration=camera.yaml ! pm2dinspect ! videoscale ! video/x-raw,width=520,height=400"
            " ! pm2doverlay axes=false labels=false ! fdsink"
        )
        picture = np.frombuffer(launch(line), "u1").reshape(400, 520, 4).astype(int)
        return picture[..., 2] - picture[..., 1]

    assert drawn(photograph()).max() < 10
    redness = drawn(photograph(spot=Disc(-4j, 0.4)))
    world = 0.3j - 4j * np.exp(1j * math.radians(25))
    x, y, w = np.linalg.solve(HOMOGRAPHY, [world.real, world.imag, 1])
    rows, columns = np.nonzero(redness > 100)
    distances = np.hypot(columns - 2 * x / w - 0.5, rows - 2 * y / w - 0.5)
    assert 30 < np.count_nonzero(distances < 15) < np.count_nonzero(distances > 15)
    assert distances.min() > 5


@pytest.mark.parametrize(
    ("job", "taught", "frames", "flawed"),
    [
        ("plate-hole-gauge", "Teach.png", "*.png", {"1"}),
        ("sachet-variants", "Teach.png", "*.png", {"2", "3"}),
        ("carton-flaws", "ok/*.png", "mix/*.png", {"1", "4", "6"}),
    ],
)
def test_real_jobs_get_their_verdicts_with_no_setting(outside_data, job, taught, frames, flawed):
    folder = outside_data / "jobs" / job
    assert reticle("train", *sorted(folder.glob(taught)), "--output", "part.pm2d")[2] == 0
    paths = sorted(folder.glob(frames))
    lines, _, status = reticle("match", "--model", "part.pm2d", "--inspect", *paths)
    verdicts = [[match["inspection"]["pass"] for match in line["matches"]] for line in lines]
    assert (verdicts, status) == ([[path.stem not in flawed] for path in paths], 4)
