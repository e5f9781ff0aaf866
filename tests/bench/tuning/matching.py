"""The cases for shape matching: the kit's suites, awkward shapes, busy frames and real photos."""

import ctypes
import json
import math
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from ctypes import POINTER, Structure, byref, c_bool, c_double, c_int, c_size_t, c_uint64, c_void_p
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from bench.native import image
from bench.tuning.trial import Outcome, Stopwatch, digest
from kit import make_scenes, score_scenes
from kit.make_scenes import Pose, Shape, disc
from support import shapes

FRAMES_PER_SUITE = 5
# A variation is worse if a group finds fewer parts, or if its false matches or its position RMS
# grow by more than this fraction.
TOLERANCE = 0.1
POLARITIES = ["same", "either", "any"]


class Target(Structure):
    _fields_ = (
        ("model", c_void_p),
        *((name, c_double) for name in ("angle_min", "angle_max", "scale_min", "scale_max")),
        ("polarity", c_int),
        ("coarse_angle_factor", c_int),
        ("angle_step", c_double),
        ("scale_step", c_double),
    )


class Criteria(Structure):
    _fields_ = (
        *((name, c_double) for name in ("min_score", "min_visible", "verify_threshold")),
        *((name, c_double) for name in ("scale_penalty", "nms_radius", "max_overlap")),
        ("max_matches", c_size_t),
        ("region", c_int * 4),
    )


class Options(Structure):
    _fields_ = (
        ("criteria", POINTER(Criteria)),
        ("max_matches", c_size_t),
        ("timeout", c_uint64),
        ("work_limit", c_double),
        ("batch_top", c_bool),
    )


class Match(Structure):
    _fields_ = (
        ("model", c_size_t),
        *((name, c_double) for name in ("x", "y", "angle", "scale", "score")),
        *((name, c_double) for name in ("visible", "residual", "clutter")),
        ("corners", c_double * 8),
        ("level", c_int),
        ("n_points", c_int),
        ("found", c_uint64 * 4),
    )


class Result(Structure):
    _fields_ = (
        ("matches", POINTER(Match)),
        ("n_matches", c_size_t),
        ("timed_out", c_bool),
        ("over_budget", c_bool),
        ("work", c_double),
        ("min_contrast", c_double),
    )


@dataclass(frozen=True)
class MatchCase:
    """Models, frames and their truth. Each setting's default is that of the library."""

    name: str
    models: Mapping[str, Any]
    frames: Sequence[Any]
    truth: Sequence[score_scenes.Frame]
    angles: tuple[float, float] = (-180, 180)
    scales: tuple[float, float] = (1, 1)
    polarity: str = "same"
    min_score: float = 0.5
    max_matches: int = 0
    work_limit: float = 50
    region: tuple[int, int, int, int] = (0, 0, 0, 0)
    coarse_angle_factor: int = 2
    gate: tuple[float, float] = (score_scenes.GATE_PIXELS, score_scenes.GATE_DEGREES)

    def make_matcher(self, library: ctypes.CDLL, models: Sequence[int]) -> c_void_p:
        search_range = (
            *self.angles,
            *self.scales,
            POLARITIES.index(self.polarity),
            self.coarse_angle_factor,
        )
        targets = (Target * len(models))(*(Target(model, *search_range) for model in models))
        return c_void_p(library.reticle_pm2d_matcher_new(targets, c_size_t(len(models)), None))

    def search(self, library: ctypes.CDLL) -> Iterator[tuple[list[Match], Result]]:
        """Yield each frame's matches. A model that cannot be trained is found in no frame."""
        library.reticle_pm2d_model_train.restype = c_void_p
        library.reticle_pm2d_matcher_new.restype = c_void_p
        library.reticle_pm2d_matcher_find.restype = c_bool
        models = [
            library.reticle_pm2d_model_train(byref(image(picture)), None, None, None)
            for picture in self.models.values()
        ]
        matcher = self.make_matcher(library, models) if all(models) else c_void_p()
        criteria = (Criteria * len(models))(
            *[Criteria(self.min_score, 0.5, 0.4, 0, 0, 0.5, 0, self.region)] * len(models)
        )
        options = Options(criteria, self.max_matches, 0, self.work_limit, True)
        for frame in self.frames:
            result = Result()
            if matcher and not library.reticle_pm2d_matcher_find(
                matcher, byref(image(frame)), None, byref(options), byref(result), 1, None
            ):
                raise RuntimeError("reticle_pm2d_matcher_find failed")
            yield [Match.from_buffer_copy(m) for m in result.matches[: result.n_matches]], result
        library.reticle_pm2d_matcher_free(matcher)
        for model in models:
            library.reticle_pm2d_model_free(c_void_p(model))

    def run(self, library: ctypes.CDLL, stopwatch: Stopwatch) -> Outcome:
        with stopwatch:
            searches = list(self.search(library))
        names, output = list(self.models), []
        figures = dict.fromkeys(("expected", "found", "false", "squared error", "work"), 0.0)
        for truth, (matches, result) in zip(self.truth, searches, strict=True):
            reported = [
                score_scenes.Match(names[m.model], m.x, m.y, m.angle, m.scale, m.score)
                for m in matches
            ]
            pairs, false = score_scenes.pair_up(truth, reported, *self.gate)
            figures["expected"] += len(truth.matches)
            figures["found"] += len(pairs)
            figures["false"] += len(false)
            figures["squared error"] += sum(true.distance_to(match) ** 2 for true, match in pairs)
            figures["work"] += result.work
            output += [
                *map(bytes, matches),
                repr((result.over_budget, result.min_contrast)).encode(),
            ]
        return Outcome(digest(*output), figures)


def suite_case(name: str, seed: int) -> MatchCase:
    """Render in memory what make_scenes.write_suite() writes to files."""
    suite, entropy = make_scenes.SUITES[name], (seed, zlib.crc32(name.encode()))
    rng = np.random.default_rng((*entropy, 0))
    size = int(rng.integers(*suite.model_size, endpoint=True))
    models = [make_scenes.random_model(rng, "part-a", size)]
    if suite.similar_models:
        models = make_scenes.similar_models(rng, models[0])
    rendered = [
        make_scenes.render_frame(np.random.default_rng((*entropy, index + 1)), suite, models)
        for index in range(2 if name == "many" else FRAMES_PER_SUITE)
    ]
    return MatchCase(
        f"{name}, seed {seed}",
        {model.name: make_scenes.render_model(rng, suite, model) for model in models},
        [frame for frame, _ in rendered],
        [score_scenes.parse_frame({"matches": matches}) for _, matches in rendered],
        scales=suite.scale,
        polarity="either" if suite.reversed_share else "same",
    )


def suite_cases(seeds: Sequence[int]) -> list[MatchCase]:
    return [suite_case(name, seed) for seed in seeds for name in make_scenes.SUITES]


def truth_of(poses: Sequence[Pose], period: float = 360) -> score_scenes.Frame:
    matches = [score_scenes.Match("part", p.x, p.y, p.angle, p.scale, 1) for p in poses]
    return score_scenes.Frame(matches, period)


def shape_case(
    name: str, shape: Shape, poses: Sequence[Pose], period: float = 360, **imaging: Any
) -> MatchCase:
    width = math.ceil(max(pose.x for pose in poses) + shape.reach()) + 20
    height = math.ceil(max(pose.y for pose in poses) + shape.reach()) + 20
    frame = shapes.scene_of((width, height), [(shape, pose) for pose in poses], **imaging)
    return MatchCase(name, {"part": shapes.model_of(shape)}, [frame], [truth_of(poses, period)])


def repeating_shapes(seed: int) -> Iterator[MatchCase]:
    """Yield symmetric, nearly symmetric and periodic parts, in a sharp and in a noisy frame."""
    parts = {
        "square": (shapes.box(120, 120, 6), 90),
        "bar": (shapes.box(200, 24), 180),
        "ring": (shapes.ring(80), 1),
        "7 teeth": (shapes.gear(90, 7), 360 / 7),
        "48 teeth": (shapes.gear(100, 48), 7.5),
        "keyed gear": (shapes.gear(100, 24, keyed=True), 360),
        "keyed ring": (shapes.ring(100, keyed=True), 360),
        "comb": (shapes.comb(220, 11), 360),
        "needle": (shapes.needle(220, 8), 360),
        "small gear": (shapes.gear(16, 5), 72),
        "120 teeth": (shapes.gear(100, 120), 3),
        "notched disc": (Shape((disc(0, 0, 70),), (disc(70, 0, 4),)), 360),
    }
    for index, (name, (shape, period)) in enumerate(parts.items()):
        poses = shapes.poses_on_grid(100 * seed + index, 3, 2, 2 * shape.reach() + 30)
        sharp = shape_case(name, shape, poses, period, seed=seed)
        noisy = shape_case(name, shape, poses, period, seed=seed, blur=1.5, noise=12)
        yield replace(sharp, frames=[*sharp.frames, *noisy.frames], truth=[*sharp.truth] * 2)


def hard_searches(seed: int) -> Iterator[MatchCase]:
    """Yield heaps, a textured model, and settings and frames that take other paths."""
    heap = [Pose(200.2, 190.5, 10), Pose(205.7, 195.1, 75), Pose(190.4, 200.3, 140)]
    yield shape_case("heap", shapes.comb(260, 7), heap, seed=seed, shadows=True)
    interlocked = [Pose(150.3, 160.2, 0), Pose(208.3, 102.7, 180)]
    yield shape_case("interlocked", shapes.bracket(), interlocked, seed=seed)

    crossed = [Pose(150.2, 150.5, 10), Pose(150.7, 151.1, 32)]
    yield shape_case("crossed", shapes.needle(240, 8), crossed, seed=seed, shadows=True)
    # This rod bends away from its model, by 4 pixels at its ends. A crossbar fixes its position.
    cross = Shape((*shapes.box(500, 5).solids, *shapes.box(5, 24).solids))
    rod = shape_case("bent", cross, [Pose(280.3, 30.6, 0)], 180, seed=seed)
    y, x = np.indices(rod.frames[0].shape, np.float32)
    bent = cv2.remap(rod.frames[0], x, y - 4 * ((x - 280) / 250) ** 4, cv2.INTER_CUBIC)
    yield replace(rod, frames=[bent], min_score=0.8)

    label, pose = shapes.texture((400, 300), seed), Pose(411.4, 302.7, -34.2, 1.04)
    frame = shapes.paste(shapes.texture((800, 600), seed + 1), label, pose)
    yield MatchCase("texture", {"part": label}, [frame], [truth_of([pose])], scales=(0.9, 1.1))

    poses = shapes.poses_on_grid(seed, 3, 2, 220)
    plain = shape_case("", shapes.bracket(), poses, seed=seed)
    yield replace(plain, name="any polarity", frames=[255 - plain.frames[0]], polarity="any")
    yield replace(plain, name="12 bits", frames=[plain.frames[0].astype(np.uint16) << 4])
    yield replace(plain, name="best two", max_matches=2)
    yield replace(plain, name="coarse angles", coarse_angle_factor=6)
    left, top = math.floor(poses[0].x), math.floor(poses[0].y)
    yield replace(plain, name="region", truth=[truth_of(poses[:1])], region=(left, top, 60, 60))
    picture = plain.models["part"][6:-6, 6:-6]
    middle = Pose((picture.shape[1] - 1) / 2, (picture.shape[0] - 1) / 2)
    yield replace(plain, name="tight frame", frames=[picture], truth=[truth_of([middle])])
    scaled = [Pose(p.x, p.y, p.angle, 0.35 + 0.15 * i) for i, p in enumerate(poses)]
    yield replace(shape_case("wide scales", shapes.bracket(), scaled, seed=seed), scales=(0.3, 1.2))
    soft = cv2.GaussianBlur(plain.models["part"], (0, 0), 2.5)
    blurred = shape_case("blurred model", shapes.bracket(), poses, seed=seed, blur=2.5)
    yield replace(blurred, models={"part": soft})
    rng = np.random.default_rng(seed)
    faint = make_scenes.photograph(rng, 100 + plain.models["part"].astype("f4") / 8, 0.7, 3)
    yield replace(plain, name="faint, noisy model", models={"part": faint})
    # Texture hides about half of each part, so that the scores lie near the lowered min-score.
    hidden, cover = plain.frames[0].copy(), shapes.texture(plain.frames[0].shape[::-1], seed)
    covered = np.arange(hidden.shape[1]) % 220 > 100
    hidden[:, covered] = cover[:, covered]
    yield replace(plain, name="half hidden", frames=[hidden], min_score=0.3)
    yield replace(
        plain, name="half hidden, any polarity", frames=[hidden], min_score=0.3, polarity="any"
    )
    # These poses reach a little past both ends of the ranges.
    steps = np.linspace(-1, 1, len(poses))
    near = [Pose(p.x, p.y, 20.4 * at, 1 + 0.054 * at) for p, at in zip(poses, steps, strict=True)]
    limited = shape_case("limited range", shapes.bracket(), near, seed=seed)
    yield replace(limited, angles=(-20, 20), scales=(0.95, 1.05))

    # The parts lie on patterns that cause more work than the limit allows.
    y, x = np.indices(plain.frames[0].shape)
    noise = np.random.default_rng(seed).integers(0, 120, x.shape)
    is_part = cv2.dilate(np.uint8(plain.frames[0] > 100), np.ones((5, 5), np.uint8)) > 0
    patterns = noise[y // 6, x // 6], (x // 16 + y // 16) % 2 * 120
    busy = [np.where(is_part, plain.frames[0], pattern).astype(np.uint8) for pattern in patterns]
    yield replace(
        plain, name="busy", frames=busy, truth=[*plain.truth] * 2, min_score=0.2, work_limit=2
    )


def for_each_seed(
    make: Callable[[int], Iterator[MatchCase]], seeds: Sequence[int]
) -> list[MatchCase]:
    return [
        replace(case, name=f"{case.name}, seed {seed}") for seed in seeds for case in make(seed)
    ]


def photo_case(folder: Path) -> MatchCase:
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    model, scene = (
        cv2.imread(str(folder / name), cv2.IMREAD_GRAYSCALE) for name in ("model.png", "scene.png")
    )
    return MatchCase(
        folder.name,
        {"model": model},
        [scene],
        [score_scenes.parse_frame(expected)],
        scales=(expected["scale_min"], expected["scale_max"]),
        # The photos are model-labelled, and less exactly than the simulated frames.
        gate=(max(3, 0.02 * max(model.shape)), 5),
    )


def photo_cases(data: Path) -> list[MatchCase]:
    return [photo_case(path.parent) for path in sorted(data.glob("photos/*/expected.json"))]


def total(outcomes: Mapping[str, Outcome], figure: str) -> float:
    return sum(outcome.figures[figure] for outcome in outcomes.values())


def position_rms(outcomes: Mapping[str, Outcome]) -> float:
    return math.sqrt(total(outcomes, "squared error") / max(total(outcomes, "found"), 1))


def summarise(outcomes: Mapping[str, Outcome]) -> str:
    return (
        f"found {total(outcomes, 'found'):.0f} of {total(outcomes, 'expected'):.0f}, "
        f"{total(outcomes, 'false'):.0f} false, RMS {position_rms(outcomes):.4f} px, "
        f"work {total(outcomes, 'work'):.2f}"
    )


def regressions(before: Mapping[str, Outcome], after: Mapping[str, Outcome]) -> list[str]:
    def describe(figure: str) -> str:
        changes = {
            name: after[name].figures[figure] - before[name].figures[figure] for name in after
        }
        cases = "; ".join(f"{name} {change:+.0f}" for name, change in changes.items() if change)
        return f"{figure} {total(before, figure):.0f} -> {total(after, figure):.0f} ({cases})"

    found = []
    if total(after, "found") < total(before, "found"):
        found.append(describe("found"))
    if total(after, "false") > (1 + TOLERANCE) * total(before, "false"):
        found.append(describe("false"))
    if position_rms(after) > (1 + TOLERANCE) * position_rms(before):
        found.append(f"RMS {position_rms(before):.4f} -> {position_rms(after):.4f} px")
    return found
