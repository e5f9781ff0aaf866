"""Parts that tests/kit does not generate, drawn with its rasteriser so that poses are exact."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from kit.make_scenes import Pose, RoundedBox, Shape, disc, photograph, rasterise

BACKGROUND = 60
FOREGROUND = 190


@dataclass(frozen=True)
class Teeth:
    """A disc with trapezoid teeth, one of which points along +x."""

    radius: float
    count: int

    @property
    def depth(self):
        return min(0.5 * math.pi * self.radius / self.count, 0.15 * self.radius)

    def distance(self, x, y):
        wave = np.clip(1.5 * np.cos(self.count * np.arctan2(y, x)), -1, 1)
        return (np.hypot(x, y) - self.radius - self.depth * wave) / 2.6

    def reach(self):
        return self.radius + self.depth


def keyway(bore):
    return RoundedBox(bore, 0, 0.12 * bore + 2, 0.1 * bore + 2, 0)


def ring(radius, keyed=False):
    bore = 0.6 * radius
    return Shape((disc(0, 0, radius),), (disc(0, 0, bore), *[keyway(bore)] * keyed))


def gear(radius, teeth, keyed=False):
    return Shape((Teeth(radius, teeth),), ring(radius, keyed).cuts)


def box(length, width, corner=0.0):
    return Shape((RoundedBox(0, 0, length / 2, width / 2, corner),))


def needle(length, width):
    """A rod with a small head."""
    head = RoundedBox(length / 2 - width / 2, 0, width / 2, 0.8 * width, 1)
    return Shape((*box(length, width, 1).solids, head))


def comb(length, teeth):
    """A strip with a row of equal slots."""
    places = (np.arange(teeth) - (teeth - 1) / 2) * length / teeth
    return Shape(
        box(length, 44).solids,
        tuple(RoundedBox(x, 22, 0.22 * length / teeth, 18, 0) for x in places),
    )


def bracket(holes=((-45, -20), (35, 25))):
    """An L of 150x110 with small holes."""
    arms = RoundedBox(0, 27, 75, 28, 4), RoundedBox(-47, 0, 28, 55, 4)
    return Shape(arms, tuple(disc(x, y, 10) for x, y in holes))


def poses_on_grid(seed, columns, rows, pitch):
    """Return one pose near the centre of each cell, at any angle."""
    rng = np.random.default_rng(seed)
    return [
        Pose(*(np.add(cell, 0.5) * pitch + rng.uniform(-4, 4, 2)), rng.uniform(-180, 180))
        for cell in np.ndindex(columns, rows)
    ]


def model_of(shape, margin=10):
    """Return a picture whose centre is the shape's own origin."""
    sprite = rasterise(shape, Pose(0, 0))
    rows, columns = np.nonzero(sprite.coverage)
    width, height = (
        2 * (np.abs(at + start).max() + margin) + 1
        for at, start in ((columns, sprite.left), (rows, sprite.top))
    )
    return scene_of((width, height), [(shape, Pose(width // 2, height // 2))], noise=0)


def scene_of(size, parts, seed=0, blur=0.7, noise=2.0, shadows=False):
    """Paint (shape, pose) pairs in turn. With `shadows`, each darkens the parts below it."""
    image = np.full(size[::-1], BACKGROUND, np.float32)
    for shape, pose in parts:
        sprite = rasterise(shape, pose)
        if shadows:
            wider = cv2.GaussianBlur(sprite.coverage, (0, 0), 2).clip(0, 0.5) * 2
            type(sprite)(sprite.left, sprite.top, wider).paint(image, BACKGROUND)
        sprite.paint(image, FOREGROUND)
    return photograph(np.random.default_rng(seed), image, blur, noise)


def texture(size, seed):
    """Return blotches of all sizes, as on a casting or a printed label."""
    rng = np.random.default_rng(seed)
    image = np.zeros(size[::-1], np.float32)
    for cell in (3, 7, 17, 41):
        field = rng.standard_normal((size[1] // cell + 2, size[0] // cell + 2), np.float32)
        image += np.tanh(3 * cv2.resize(field, size, interpolation=cv2.INTER_CUBIC))
    return photograph(rng, 125 + 25 * image, 0.8, 0)


def paste(frame, picture, pose):
    """Return the frame with the picture's centre at the pose."""
    centre = (np.array(picture.shape[::-1]) - 1) / 2
    turn = cv2.getRotationMatrix2D(tuple(centre), pose.angle, pose.scale)
    turn[:, 2] += np.array([pose.x, pose.y]) - centre
    return cv2.warpAffine(
        picture, turn, frame.shape[::-1], frame.copy(), cv2.INTER_CUBIC, cv2.BORDER_TRANSPARENT
    )
