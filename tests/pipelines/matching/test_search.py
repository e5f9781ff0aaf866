"""The properties that steer the search, and its limits."""

import cv2
import numpy as np
import pytest

from kit.make_scenes import Pose
from support import failure, warned_results
from support.parts import assert_poses, find, lines_for
from support.shapes import box, bracket, model_of, poses_on_grid, ring, scene_of, texture

PART = bracket()
MODEL = model_of(PART)
POSES = [Pose(100.3 + 200 * k, 100.7, angle) for k, angle in enumerate((-8, 12, 100, 175, -172))]
FRAME = scene_of((1000, 200), [(PART, pose) for pose in POSES])


@pytest.fixture
def model(tmp_path):
    cv2.imwrite(str(tmp_path / "part.png"), MODEL)
    return tmp_path / "part.png"


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ("angle-min=-20 angle-max=20", [0, 1]),
        ("angle-min=340 angle-max=380", [0, 1]),
        ("angle-min=170 angle-max=190", [3, 4]),
        ("angle-min=100 angle-max=100", [2]),
        ("region=<250,0,300,200>", [1, 2]),
        ("region=<-100,95,205,10>", [0]),
        ("levels=3 features=40 angle-step=2 model-contrast=30", [0, 1, 2, 3, 4]),
    ],
)
def test_a_range_keeps_the_parts_within_it(settings, kept):
    assert_poses(find(FRAME, MODEL, settings), [POSES[k] for k in kept])


def test_a_wide_scale_range_finds_each_size():
    poses = [Pose(70.2, 80.4, 30, 0.5), Pose(260.7, 200.1, -100, 1.1), Pose(600.5, 220.3, 170, 2.1)]
    frame = scene_of((830, 440), [(PART, pose) for pose in poses])
    matches = assert_poses(find(frame, MODEL, "scale-min=0.4 scale-max=2.5"), poses, 0.15, 0.15)
    assert [m["scale"] for m in matches] == pytest.approx([p.scale for p in poses], abs=0.002)


@pytest.mark.parametrize(("polarity", "n_whole"), [("same", 1), ("either", 2), ("any", 3)])
@pytest.mark.usefixtures("backend")
def test_polarity_selects_which_contrast_reversals_match(polarity, n_whole):
    frame = FRAME[:, :600].copy()
    frame[:, 200:500] = 250 - frame[:, 200:500]
    assert_poses(find(frame, MODEL, f"polarity={polarity} min-score=0.8"), POSES[:n_whole])


def test_min_visible_finds_a_part_that_is_less_than_half_in_the_frame():
    pose = Pose(-18.4, 120.3, 0)
    frame = scene_of((300, 240), [(PART, pose)])
    assert find(frame, MODEL) == []
    (match,) = assert_poses(find(frame, MODEL, "min-score=0.3 min-visible=0.3"), [pose], 0.2, 0.2)
    assert 0.3 < match["visible"] < 0.5


@pytest.mark.usefixtures("backend")
def test_each_model_may_have_its_own_name_ranges_score_and_count(model, tmp_path):
    cv2.imwrite(str(tmp_path / "ring.png"), model_of(ring(50)))
    rings = [(ring(50), Pose(100 + 200 * k, 100, 0, 1.4)) for k in range(5)]
    frame = np.vstack([FRAME, scene_of((1000, 200), rings)])
    frame[:40, :200] = frame[-30:].mean()
    frame[:100, 200:300] = frame[-30:].mean()
    entries = (
        f'[upright,model="{model}",angle-min=-30,angle-max=30,min-score=0.85],'
        f'[turned,model="{model}",angle-min=90,angle-max=270,region=<600,0,400,200>],'
        f'[washer,model="{tmp_path}/ring.png",scale-min=1.3,scale-max=1.5,max-matches=3]'
    )
    names = [m["model"] for m in find(frame, None, "models=<{all}>", all=entries)]
    assert sorted(names) == ["turned"] * 2 + ["upright"] + ["washer"] * 3


def test_max_overlap_lets_matches_share_edges():
    frame = scene_of((400, 200), [(box(300, 80), Pose(200, 100))])
    end = model_of(box(200, 80))
    assert len(find(frame, end, "min-score=0.7 max-overlap=0.1")) == 1
    assert len(find(frame, end, "min-score=0.7 max-overlap=1")) >= 2


def busy_frames():
    y, x = np.mgrid[:768, :1024]
    pictures = {
        "noise": np.kron(np.random.default_rng(1).integers(0, 256, (384, 512)), np.ones((2, 2))),
        "checkerboard": (x // 16 + y // 16) % 2 * 255,
        "stripes": (x + y // 3) // 12 % 2 * 255,
        "texture": texture((1024, 768), 3),
    }
    return [pytest.param(picture.astype(np.uint8), id=name) for name, picture in pictures.items()]


@pytest.mark.parametrize("frame", busy_frames())
def test_the_work_limit_ends_a_busy_search_alike_on_any_threads(frame):
    settings = "min-score=0.2 polarity=any scale-min=0.5 scale-max=2 work-limit=3 n-threads="
    one, two = (lines_for([frame], model_of(box(48, 32)), settings + n) for n in "12")
    assert one == two
    assert one[0]["work-limited"]


def test_a_full_tray_is_within_the_default_limit():
    small = ring(14, keyed=True)
    poses = poses_on_grid(7, 25, 20, 50)
    (line,) = lines_for([scene_of((1250, 1000), [(small, p) for p in poses])], model_of(small))
    assert "work-limited" not in line
    assert_poses(line["matches"], poses, pixels=0.2, degrees=180)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("angle-min=30 angle-max=-30", "angle-min 30 is above angle-max -30"),
        ("scale-min=1.2", "scale-min 1.2 is above scale-max 1"),
        ("region=<10,10,0,50>", "region is empty"),
        ("region=<10,10,50>", "<x,y,width,height>"),
        ("model-rect=<100,100,500,500>", "model-rect"),
        ("origin=<1,two>", 'origin has "two"'),
        ("homography=<1,2,3,2,4,6,0,0,1>", "homography is singular"),
        ("homography=<1,0,0,0,1,0>", "homography has 6"),
        ("distortion=<0.1,0,0,0>", "camera-matrix"),
        ("angle-step=0.01 scale-min=0.7 scale-step=0.0002", "angle-step"),
        ("models=<[a,min-score=0.7]>", "entry 1 of models: it names no file"),
        ("models=<[a,model=a.png,min-scor=0.7]>", '"min-scor" is no property'),
        ("models=<[a,model=a.png,min-score=7]>", "min-score=7 is outside its range"),
    ],
)
def test_a_bad_setting_is_an_error_that_names_it(model, settings, cause):
    line = "pm2dtestsrc num-buffers=1 ! pm2dmatch model={model} " + settings + " ! fakesink"
    assert cause in failure(line, model=model)


def test_a_region_off_the_frame_is_a_warning(model):
    line = "pm2dtestsrc num-buffers=1 ! pm2dmatch model={model} region=<2000,0,10,10>"
    (result,), (warning,) = warned_results(line, model=model)
    assert result["matches"] == []
    assert "outside the frame" in warning
