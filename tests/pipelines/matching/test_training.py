"""Which edges training keeps: of one picture, of several, of a cut-out and of an ideal shape."""

import cv2
import numpy as np
import pytest

from bench.photos import count_screws
from kit.make_scenes import Pose, Shape, disc, photograph, rasterise
from support import environment
from support.parts import assert_poses, find, grey, place, true_poses
from support.shapes import box, bracket, gear, model_of, poses_on_grid, ring, scene_of, texture
from support.tool import reticle

PART = bracket()
POSE = Pose(150.4, 140.8, -130)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(name, picture):
    cv2.imwrite(name, picture)
    return name


def painted(size, ground, layers, seed=0, blur=0.7, noise=2.0):
    """Paint (shape, pose, face) in turn. The ground and a face are a grey level or a picture."""
    image = np.zeros(size[::-1], np.float32) + ground
    for shape, pose, face in layers:
        rasterise(shape, pose, 4).paint(image, face)
    return photograph(np.random.default_rng(seed), image, blur, noise)


def matches_in(frame, *options):
    (line,), _ = reticle("match", *options, saved("frame.png", frame))
    return line["matches"]


def grain(size, seed, cell=4):
    field = np.random.default_rng(seed).standard_normal((size[1] // cell, size[0] // cell))
    return cv2.resize(field, size, interpolation=cv2.INTER_CUBIC).astype(np.float32)


# One picture


@pytest.mark.parametrize("seed", [1, 2])
def test_a_part_is_found_whatever_its_grain_and_glints(scenes, seed):
    folder = scenes("grain", seed)
    matches = find(grey(folder / "frame-0000.png"), folder / "part-a.png")
    assert_poses(matches, true_poses(folder), pixels=0.3, degrees=0.3)


def test_glints_do_not_lower_the_score():
    def picture(size, pose, spots, seed):
        glints = [(Shape((disc(u, v, 5),)), pose, 255.0) for u, v in spots]
        return painted(size, 60, [(box(140, 100), pose, 130.0), *glints], seed)

    model = picture((161, 121), Pose(80, 60), [(-40, 20), (0, -25), (30, 10), (50, -30)], 0)
    frame = picture((300, 280), POSE, [(-20, 0), (45, 30)], 1)
    (match,) = assert_poses(find(frame, model), [POSE], period=180)
    assert match["score"] > 0.97


def test_model_contrast_keeps_every_edge_above_it():
    size = (191, 151)
    saved("part.png", painted(size, 60, [(PART, Pose(95, 75), 150 + 16 * grain(size, 1))]))
    (salient,), _ = reticle("train", "part.png")
    (every,), _ = reticle("train", "part.png", "--model-contrast", salient["model-contrast"])
    assert every["edges"] > 1.4 * salient["edges"]


def label(*lines):
    picture = np.full((150, 220), 60, np.uint8)
    picture[10:-10, 10:-10] = 190
    for row, text in enumerate(lines):
        cv2.putText(picture, text, (22, 45 + 35 * row), 0, 0.8, 60, 2, cv2.LINE_AA)
    return photograph(np.random.default_rng(0), picture.astype(np.float32), 0.7, 2)


def test_print_stays_in_the_model():
    own, other = label("GREEN TEA", "250 g net", "lot 4711"), label("  coffee", "1 KG", "  BEST BY")
    matches = find(np.hstack([own, other]), own, "min-score=0.2")
    assert matches[0]["x"] == pytest.approx(109.5, abs=0.1)
    assert matches[0]["score"] > 0.98
    assert all(match["score"] < 0.6 for match in matches[1:])


def test_a_part_that_is_all_texture_keeps_it():
    (chosen,), _ = reticle("train", saved("part.png", texture((200, 150), 3)))
    assert chosen["edges"] > 2000


def test_a_blurred_outline_in_a_noisy_picture_stays_whole():
    shape = Shape((disc(0, 0, 45),))
    model = painted((121, 121), 100, [(shape, Pose(60, 60), 140.0)], blur=2.5, noise=3)
    (chosen,), _ = reticle("train", saved("part.png", model))
    assert chosen["edges"] > 0.8 * 4 * np.sqrt(2) * 45


def test_a_ragged_outline_is_found():
    def thresholded(size, pose, seed):
        soft = painted(size, 0, [(box(120, 76, 30), pose, 255.0)], blur=3, noise=0)
        rough = cv2.GaussianBlur(grain(size, seed, 1), (0, 0), 1.2)
        return np.uint8(soft + 25 * rough / rough.std() > 127) * 255

    model = thresholded((151, 131), Pose(75, 65), 0)
    poses = poses_on_grid(1, 3, 2, 170)
    frame = np.max([thresholded((510, 340), pose, i + 1) for i, pose in enumerate(poses)], axis=0)
    assert_poses(find(frame, model), poses, pixels=1, degrees=2, period=180)


# Faint marks


def marked(shape, size, poses, contrast, seed=0):
    mark = Shape((disc(-34, 12, 5),))
    faces = (shape, 190.0), (mark, 190.0 + contrast)
    return painted(size, 60, [(s, pose, face) for pose in poses for s, face in faces], seed)


SYMMETRIC = {
    "rectangle": (box(110, 60), 2),
    "square": (box(96, 96), 4),
    "gear": (gear(56, 7), 7),
    "disc": (Shape((disc(0, 0, 58),)), -1),
}


@pytest.mark.parametrize("contrast", [-20, 8])
@pytest.mark.parametrize("name", SYMMETRIC)
def test_a_faint_mark_settles_the_angle(name, contrast):
    shape, _ = SYMMETRIC[name]
    poses = poses_on_grid(2, 3, 2, 170)
    model = marked(shape, (141, 141), [Pose(70, 70)], contrast)
    matches = find(marked(shape, (510, 340), poses, contrast, seed=1), model)
    assert_poses(matches, poses, degrees=1.5 if name == "disc" else 0.1)


@pytest.mark.parametrize("name", SYMMETRIC)
def test_noise_and_a_speck_beside_the_part_break_no_symmetry(name):
    shape, order = SYMMETRIC[name]
    layers = [(shape, Pose(80, 80), 190.0), (Shape((disc(0, 0, 4),)), Pose(12, 14), 75.0)]
    (chosen,), _ = reticle("train", saved("part.png", painted((161, 161), 60, layers, noise=4)))
    assert chosen["symmetry"] == order


def test_a_part_without_the_models_mark_is_found_at_its_smallest_angle():
    shape = box(110, 60)
    model = marked(shape, (141, 141), [Pose(70, 70)], 12)
    assert_poses(find(marked(shape, (300, 280), [POSE], 0), model), [Pose(POSE.x, POSE.y, 50)])


# Several pictures


def among_clutter(pose, seed, size=(260, 240)):
    """Return the part on bars of its own, with a scratch of its own."""
    rng = np.random.default_rng(seed)

    def anywhere(spread):
        dx, dy = rng.uniform(-spread, spread, 2)
        return Pose(pose.x + dx, pose.y + dy, rng.uniform(0, 180))

    bars = [(box(200, 14), anywhere(100), 120.0) for _ in range(5)]
    return painted(size, 50, [*bars, (PART, pose, 200.0), (box(70, 4), anywhere(15), 90.0)], seed)


def several(depth=np.uint8):
    poses = Pose(129.5, 119.5), Pose(125.3, 122.6, 70), Pose(134.8, 117.1, -160, 1.04)
    pictures = [among_clutter(pose, seed) for seed, pose in enumerate(poses)]
    pictures[1] = (pictures[1] * (0.6 if depth == np.uint8 else 14.0)).astype(depth)
    return [saved(f"{name}.png", picture) for name, picture in zip("abc", pictures, strict=True)]


@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
def test_several_pictures_keep_the_edges_that_they_share(depth):
    frame = scene_of((300, 280), [(PART, POSE)])
    (chosen,), _ = reticle("train", *several(depth), "--output", "part.pm2d", "--draw", "edges.png")
    assert chosen["pictures"] == 3
    (match,) = assert_poses(matches_in(frame, "-m", "part.pm2d"), [POSE], pixels=0.15)
    assert match["score"] > 0.93
    assert all(match["score"] < 0.65 for match in matches_in(frame, "-m", "a.png"))


def test_a_model_file_gives_the_same_model_as_its_pictures(tmp_path):
    several()
    frame = scene_of((300, 280), [(PART, POSE)])
    source = "model=a.png model-rect=<30,40,200,160> extra-pictures=<b.png,c.png>"
    matches = find(frame, None, source + " save-model=a.pm2d")
    assert_poses(matches, [POSE], pixels=0.15)
    assert find(frame, tmp_path / "a.pm2d") == matches


@pytest.mark.parametrize(
    "other",
    [np.full((200, 200), 90, np.uint8), texture((260, 240), 1), model_of(gear(70, 9))],
    ids=["blank", "texture", "another part"],
)
def test_a_picture_that_shares_no_edges_is_named(tmp_path, other):
    names = saved("a.png", model_of(PART)), saved("b.png", model_of(PART)), saved("odd.png", other)
    _, complaint = reticle("train", *names, status=1)
    assert '"a.png" and "odd.png" share no edges; leave the second out' in complaint
    assert not (tmp_path / "a.pm2d").exists()


def test_a_further_picture_that_cannot_be_read_is_named():
    _, complaint = reticle("train", saved("a.png", model_of(PART)), "absent.png", status=1)
    assert 'picture "absent.png"' in complaint


# Transparency


def cut_out(face, alpha, hidden):
    colour = np.where(alpha > 0, face, hidden).astype(np.uint8)
    return saved("cut.png", np.dstack([colour] * 3 + [alpha]))


def alpha_of(shape, size):
    centre = Pose((size[0] - 1) / 2, (size[1] - 1) / 2)
    return painted(size, 0, [(shape, centre, 255.0)], blur=0.01, noise=0)


@pytest.mark.parametrize("ground", [40, 250], ids=["dark ground", "bright ground"])
def test_a_cut_out_gives_its_outline_whatever_hides_under_it(ground):
    alpha = alpha_of(PART, (181, 141))
    frame = painted((300, 280), ground, [(PART, POSE, 170.0)])
    hidden = 0, 170, 255, np.random.default_rng(0).integers(0, 256, alpha.shape)
    found = [matches_in(frame, "-m", cut_out(170, alpha, colour)) for colour in hidden]
    (match,) = assert_poses(found[0], [POSE], pixels=0.05)
    assert match["score"] > 0.98
    assert found[1:] == found[:-1]


def test_a_cut_out_that_is_trimmed_to_its_outline_keeps_its_sides():
    shape = box(120, 80, 12)
    model = cut_out(30, alpha_of(shape, (120, 80)), 30)
    (chosen,), _ = reticle("train", model, "--draw", "edges.png")
    assert chosen["edges"] > 340
    frame = scene_of((300, 280), [(shape, POSE)])
    assert_poses(matches_in(frame, "-m", "cut.pm2d"), [POSE], pixels=0.05, period=180)


@pytest.mark.parametrize("ground", [20, 250], ids=["dark ground", "bright ground"])
def test_a_cut_out_with_print_is_found_on_either_ground(ground):
    def picture(size, pose, grey_of_ground):
        faces = (box(140, 90, 10), 170.0), (Shape((disc(-30, 10, 20),)), 80.0)
        return painted(
            size, grey_of_ground, [(shape, pose, face) for shape, face in faces], noise=0
        )

    model = cut_out(
        picture((161, 111), Pose(80, 55), 170), alpha_of(box(140, 90, 10), (161, 111)), 0
    )
    (match,) = assert_poses(matches_in(picture((300, 280), POSE, ground), "-m", model), [POSE])
    assert match["score"] > 0.95


def test_an_erased_patch_inside_the_picture_makes_no_edges():
    picture = model_of(PART)
    alpha = np.full_like(picture, 255)
    alpha[50:80, 65:100] = 0
    matches = matches_in(scene_of((300, 280), [(PART, POSE)]), "-m", cut_out(picture, alpha, 0))
    assert assert_poses(matches, [POSE])[0]["score"] > 0.98


# Ideal shapes


@pytest.mark.parametrize(
    ("option", "shape", "period"),
    [
        ("--circle=40", Shape((disc(0, 0, 20),)), 1),
        ("--circle=13.5", Shape((disc(0, 0, 6.75),)), 1),
        ("--ring=90,50.5", Shape((disc(0, 0, 45),), (disc(0, 0, 25.25),)), 1),
        ("--ring=50.5,90", Shape((disc(0, 0, 45),), (disc(0, 0, 25.25),)), 1),
        ("--rectangle=81.4,37", box(81.4, 37), 180),
        ("--rectangle=60x60", box(60, 60), 90),
    ],
)
def test_an_ideal_shape_is_exact_in_either_polarity(option, shape, period):
    poses = poses_on_grid(3, 2, 2, 120)
    layers = [(shape, pose, 120.0 + 90 * (-1) ** i) for i, pose in enumerate(poses)]
    reticle("train", option, "--output", "shape.pm2d")
    frame = painted((240, 240), 120, layers, noise=1)
    matches = matches_in(frame, "-m", "shape.pm2d", "--scale-min=0.95", "--scale-max=1.05")
    for match in assert_poses(matches, poses, pixels=0.03, degrees=0.5, period=period):
        assert match["score"] > 0.95
        assert abs(match["scale"] - 1) * shape.reach() < 0.06


def test_a_shapes_polarity_and_origin_can_be_set():
    bright, dark = Pose(60.3, 60.6, 20), Pose(170.2, 58.9, -35)
    frame = painted((240, 120), 120, [(box(70, 30), bright, 200.0), (box(70, 30), dark, 40.0)])
    matches = find(frame, None, "rectangle=<70,30> polarity=same origin=<35,-15>")
    (match,) = assert_poses(matches, [Pose(*place(bright, 35, -15), bright.angle)])
    assert match["model"] == "rectangle"


def test_shapes_and_pictures_are_entries_of_one_list():
    frame = scene_of((400, 280), [(PART, POSE), (ring(40), Pose(330, 100))])
    saved("part.png", model_of(PART))
    matches = find(frame, None, "models=<part.png,[washer,circle=80]>")
    assert {match["model"] for match in matches} == {"part", "washer"}


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ("--circle 2", 1, "diameter is 2, and must be from 5"),
        ("--ring 40,39", 1, "wall is 0.5"),
        ("--ring 40", 2, "two diameters"),
        ("--rectangle 40,nan", 1, "height is nan"),
        ("--circle 40 --ring 40,20", 2, "only one of"),
        ("--circle 40 --model-rect 0,0,9,9", 2, "applies to a picture"),
        ("--circle 40 part.png", 2, "either pictures, or"),
    ],
)
def test_a_bad_shape_is_an_error_that_says_why(options, status, cause):
    assert cause in reticle("train", *options.split(), status=status)[1]


def test_a_small_part_in_a_whole_dusty_frame_is_a_model():
    rng = np.random.default_rng(5)
    dust = np.zeros((480, 640), np.float32)
    for x, y in rng.integers(30, (610, 450), (20, 2)):
        cv2.circle(dust, (int(x), int(y)), 22, 1, -1)
    ground = 225 - 30 * cv2.GaussianBlur(dust, (0, 0), 7)
    part = gear(40, 7, keyed=True)
    poses = [Pose(120.3, 110.6, 40), Pose(500.1, 350.2, -100), Pose(150.7, 380.4, 170)]
    model = painted((640, 480), ground, [(part, Pose(319.5, 239.5), 30)])
    frame = painted((640, 480), ground, [(part, pose, 30) for pose in poses], seed=1)
    assert_poses(find(frame, model), poses, degrees=0.2)


# Real photos


def test_a_whole_frame_with_one_part_finds_them_all(outside_data):
    job = outside_data / "jobs/belt-parts"
    lines, _ = reticle("match", "-m", job / "Teach.png", *(job / f"{i}.png" for i in (1, 2, 3)))
    assert [len(line["matches"]) for line in lines] == [7, 6, 5]


def test_one_screw_finds_the_others_and_no_empty_hole(outside_data):
    n_screws, n_found, n_false = count_screws(outside_data, environment())
    assert n_false == 0
    assert n_found >= 0.9 * n_screws > 0
