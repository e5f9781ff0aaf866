"""Runs the matcher on pictures that a test has drawn, and compares poses."""

import json
import math
import tempfile
from pathlib import Path

import cv2

from kit.make_scenes import Pose
from support import results

FRAMES = "multifilesrc location={folder}/frame-%04d.png caps=image/png,framerate=30/1 ! pngdec"


def lines_for(frames, model, settings="", **values):
    """Return each frame's result. `model` is an array, a path, or None if `settings` names it."""
    with tempfile.TemporaryDirectory() as folder:
        for index, frame in enumerate(frames):
            cv2.imwrite(f"{folder}/frame-{index:04d}.png", frame, [cv2.IMWRITE_PNG_COMPRESSION, 0])
        if model is not None:
            settings += " model={model}"
            values["model"] = model if isinstance(model, Path) else f"{folder}/part.png"
        if not isinstance(model, Path | None):
            cv2.imwrite(values["model"], model)
        lines = results(FRAMES + " ! pm2dspread ! pm2dmatch " + settings, folder=folder, **values)
    assert len(lines) == len(frames)
    return lines


def find(frame, model, settings="", **values):
    return lines_for([frame], model, settings, **values)[0]["matches"]


def match_suite(folder, settings="", **values):
    """Match a generated suite with the defaults, and the ranges that its suite.json gives."""
    suite = json.loads((folder / "suite.json").read_text())
    models = ",".join(f'"{folder}/{name}.png"' for name in suite["models"])
    polarity = "either" if suite["polarity_may_reverse"] else "same"
    return results(
        FRAMES + " ! pm2dspread ! pm2dmatch models=<{models}> scale-min={low} scale-max={high} "
        f"polarity={polarity} {settings}",
        folder=folder,
        models=models,
        low=suite["scale_min"],
        high=suite["scale_max"],
        **values,
    )


def grey(path):
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)


def true_poses(folder):
    """Return the true poses in the first frame of a generated suite."""
    line = json.loads((folder / "truth.jsonl").read_text().splitlines()[0])
    return [Pose(m["x"], m["y"], m["angle"], m["scale"]) for m in line["matches"]]


def place(pose, u, v):
    """Return the frame position of the model's point (u, v), measured from its centre."""
    cos, sin = math.cos(math.radians(pose.angle)), math.sin(math.radians(pose.angle))
    return pose.x + pose.scale * (u * cos + v * sin), pose.y + pose.scale * (v * cos - u * sin)


def distance(match, pose):
    return math.hypot(match["x"] - pose.x, match["y"] - pose.y)


def turn(match, pose, period=360):
    return math.remainder(match["angle"] - pose.angle, period)


def assert_poses(matches, poses, pixels=0.1, degrees=0.1, period=360):
    """Assert that there is one match for each pose and no other. Return them in that order."""
    paired = [
        match
        for pose in poses
        for match in matches
        if distance(match, pose) <= pixels and abs(turn(match, pose, period)) <= degrees
    ]
    found = [(m["x"], m["y"], m["angle"], m["score"]) for m in matches]
    assert len(paired) == len(poses) == len(matches), f"{found} for {poses}"
    assert all(match in paired for match in matches)
    return paired
