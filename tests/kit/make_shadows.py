#!/usr/bin/env python3
"""Write simulated detector frames of one kind of experiment, with the true shadow of the beam stop.

Output in DIR: frames.h5, which has the beam centre and a pixel mask, and truth.png. In the truth,
255 is the beam stop and an opaque holder, 192 a half-clear holder, 128 another obstruction or an
area with no sensor, and 0 is open. The seed draws the geometry, the exposure and the noise.
"""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import h5py
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

STOP, HOLDER, OBSTRUCTION, OPEN = 255, 192, 128, 0


@dataclass(frozen=True)
class Score:
    overlap: float  # Intersection over union with STOP, among STOP and OPEN. NaN with no stop.
    false: float  # The share of OPEN that is marked.
    holder: float  # The share of HOLDER that is marked. NaN with no half-clear holder.


@dataclass(frozen=True)
class Case:
    frames: Array
    truth: Array
    pixel_mask: Array
    centre: tuple[float, float]
    offset: float = 0
    gain: float = 1

    def write(self, path: Path, bare: bool = False) -> Path:
        """Write the frames, and unless `bare` also the beam centre and the pixel mask."""
        with h5py.File(path, "w") as file:
            file["entry/data/data"] = self.frames
            if not bare:
                detector = file.create_group("entry/instrument/detector")
                detector["beam_center_x"], detector["beam_center_y"] = self.centre
                detector["pixel_mask"] = self.pixel_mask
        return path

    def score(self, marked: Array) -> Score:
        def share(whole: Array, part: Array) -> float:
            return float(part.sum() / whole.sum()) if whole.any() else math.nan

        stop, holder, clear = (
            (self.truth == level) & (self.pixel_mask == 0) for level in (STOP, HOLDER, OPEN)
        )
        overlap = share(stop | (marked & clear), marked & stop) if stop.any() else math.nan
        return Score(overlap, share(clear, marked & clear), share(holder, marked & holder))


def gaussian(distance: Array, sigma: float) -> Array:
    return np.asarray(np.exp(-0.5 * np.minimum((distance / sigma) ** 2, 100)))


class Experiment:
    """A detector with a beam on it, to which a kind adds its obstacles.

    Lengths without a unit are fractions of `side`, the side of a square of the detector's area.
    """

    def __init__(
        self,
        rng: np.random.Generator,
        shape: tuple[int, int],
        beam: tuple[float, float] | None = None,
        tilt: float = 0,
    ) -> None:
        """`beam` is in fractions of the width and height. `tilt` stretches one side's radii."""
        self.rng, self.shape = rng, shape
        self.side = math.sqrt(shape[0] * shape[1])
        across, down = beam or rng.uniform(0.42, 0.58, 2)
        self.centre = float(across * shape[1]), float(down * shape[0])
        rows, columns = np.indices(shape, np.float32)
        self.x = (columns - self.centre[0]) / self.side
        self.y = (rows - self.centre[1]) / self.side
        self.radius = np.hypot(self.x, self.y) * (1 + tilt * self.turned(self.any_angle())[0])
        self.transmission = np.ones(shape, np.float32)
        self.truth = np.zeros(shape, np.uint8)
        self.gaps = np.zeros(shape, bool)

    def any_angle(self) -> float:
        return self.rng.uniform(0, 2 * math.pi)

    def turned(self, angle: float) -> tuple[Array, Array]:
        """Each pixel's position along and across a direction."""
        cos, sin = math.cos(angle), math.sin(angle)
        return self.x * cos + self.y * sin, self.y * cos - self.x * sin

    def block(self, outside: Array, clear: float, penumbra: float, level: int) -> None:
        """Add an obstacle from the signed distance to its edge. The penumbra is in pixels."""
        lit = np.clip(0.5 + outside * self.side / penumbra, 0, 1)
        self.transmission = np.minimum(self.transmission, clear + (1 - clear) * lit)
        self.truth[(outside < 0) & (self.truth < level)] = level

    def add_stop(self, radius: float, clear: float = 0.02, penumbra: float = 2) -> None:
        dx, dy = radius * self.rng.uniform(-0.2, 0.2, 2)
        self.block(np.hypot(self.x - dx, self.y - dy) - radius, clear, penumbra, STOP)

    def add_holder(
        self, width: float, clear: float = 0.02, bend: float = 0, angle: float | None = None
    ) -> None:
        along, across = self.turned(self.any_angle() if angle is None else angle)
        outside = np.maximum(np.abs(across - bend * along**2) - width / 2, -along)
        self.block(outside, clear, 2, HOLDER if clear > 0.4 else STOP)

    def add_gaps(self) -> None:
        rows, columns = np.indices(self.shape)
        self.gaps = (rows % 212 >= 195) | (columns % 494 >= 487)

    def small_angle_scattering(self, at_tenth: float, power: float) -> Array:
        return np.asarray(at_tenth * (0.1 / np.hypot(self.radius, 0.008)) ** power)

    def solvent_scattering(self) -> Array:
        """Air scatter and a water ring, dimmed left and right by the polarisation."""
        air = self.rng.uniform(0.3, 2) / (1 + (self.radius / 0.12) ** 2)
        water = self.rng.uniform(0.5, 1.5) * gaussian(self.radius - 0.36, 0.06)
        return np.asarray((0.5 + air + water) / (1 + self.radius**2) / (1 + 1.2 * self.x**2))

    def powder_rings(self, strength: float) -> Array:
        """The rings of a face-centred cubic powder, about a pixel wide and grainy."""
        first = self.rng.uniform(0.08, 0.12)
        rings = sum(
            self.rng.uniform(0.2, 1) * gaussian((self.radius - first * n**0.5) * self.side, 1)
            for n in (3, 4, 8, 11, 12, 16, 19, 20, 24, 27, 32, 35)
        )
        grain = cv2.blur(self.rng.exponential(1, self.shape).astype(np.float32), (2, 2))
        return np.asarray(strength * rings * grain)

    def bragg_spots(self, n: int, photons: float) -> Array:
        spots = np.zeros(self.shape, np.float32)
        where = self.rng.integers(0, spots.size, n)
        fading = np.exp(-6 * self.radius.flat[where])
        spots.flat[where] = photons * self.rng.lognormal(0, 1.5, n) * fading
        return np.asarray(cv2.GaussianBlur(spots, (0, 0), 1))

    def count(self, scattering: list[Array], direct: Array | float = 0) -> Case:
        """Frames of a counting detector, which writes -1 in its gaps. No obstacle dims `direct`."""
        frames = [self.rng.poisson(mean * self.transmission + direct) for mean in scattering]
        counts = np.where(self.gaps, -1, frames).astype(np.int32)
        return Case(counts, self.truth, self.gaps.astype(np.uint32), self.centre)

    def integrate(
        self, scattering: Array, offset: float, gain: float, read_noise: float, blur: float = 0
    ) -> Case:
        """One frame of an integrating detector. `blur` is its point spread, in pixels."""
        photons = self.rng.poisson(scattering * self.transmission).astype(np.float32)
        if blur:
            photons = cv2.GaussianBlur(photons, (0, 0), blur)
        values = offset + gain * photons + self.rng.normal(0, read_noise, self.shape)
        frame = np.rint(values).clip(0, 65534).astype(np.uint16)
        mask = np.zeros(self.shape, np.uint32)
        return Case(frame[None], self.truth, mask, self.centre, offset, gain)


def saxs(rng: np.random.Generator) -> Case:
    """Silver behenate: broad rings with deep valleys, on scattering that is steep near the beam."""
    scene = Experiment(rng, (619, 487), (rng.uniform(0.3, 0.7), rng.uniform(0.42, 0.58)))
    scene.add_gaps()
    scene.add_stop(rng.uniform(0.018, 0.035), 1e-4)
    scene.add_holder(rng.uniform(0.012, 0.02), 0.005)
    period = rng.uniform(0.1, 0.25)
    rings = sum(600 / n**2 * gaussian(scene.radius - n * period, period / 18) for n in range(1, 8))
    return scene.count([3 + rings + scene.small_angle_scattering(30, rng.uniform(2, 3.5))])


def leak(rng: np.random.Generator) -> Case:
    """The direct beam shines through a stop that is glued to the window of a flight tube."""
    scene = Experiment(rng, (619, 487), (rng.uniform(0.4, 0.6), rng.uniform(0.42, 0.55)))
    scene.add_gaps()
    radius = rng.uniform(0.025, 0.04)
    scene.add_stop(radius, 0.005)
    scene.block(0.5 - np.hypot(scene.x - 0.03, scene.y + 0.05), 0.01, 3, OBSTRUCTION)
    beam = 1e5 * gaussian(scene.radius, radius / 12)
    return scene.count([15 + scene.small_angle_scattering(40, 1.5)], beam)


def strip(rng: np.random.Generator) -> Case:
    """A long, narrow detector with the beam and a square stop near one end."""
    scene = Experiment(rng, (130, 1400), (rng.uniform(0.03, 0.15), rng.uniform(0.35, 0.65)))
    scene.block(np.maximum(np.abs(scene.x) - 0.03, np.abs(scene.y) - 0.045), 0.005, 2, STOP)
    rings = sum(40 / n * gaussian(scene.radius - 0.5 * n, 0.02) for n in range(1, 6))
    return scene.count([4 + rings + scene.small_angle_scattering(100, 1.5)])


def powder(rng: np.random.Generator) -> Case:
    """Sharp, grainy rings on a tilted detector, and a bent, half-clear holder."""
    scene = Experiment(rng, (620, 640), tilt=rng.uniform(0.005, 0.03))
    scene.add_gaps()
    scene.add_stop(rng.uniform(0.03, 0.045), 0.05, rng.uniform(2, 9))
    scene.add_holder(rng.uniform(0.012, 0.035), rng.uniform(0.5, 0.8), rng.uniform(-0.3, 0.3))
    background = 1 / (1 + (scene.radius / 0.5) ** 2) / (1 + scene.x**2)
    return scene.count([rng.uniform(60, 300) * (background + scene.powder_rings(50))])


def crystal(rng: np.random.Generator) -> Case:
    """A few rotation frames of a protein crystal, with a goniometer's shadow at one edge."""
    scene = Experiment(rng, (620, 600))
    scene.add_gaps()
    scene.add_stop(rng.uniform(0.02, 0.045), 0.02, rng.uniform(2, 5))
    angle = rng.integers(4) * math.pi / 2
    scene.add_holder(rng.uniform(0.015, 0.03), angle=angle)
    along, across = scene.turned(angle + rng.uniform(1.5, 4.5))
    scene.block(0.38 - along + np.abs(across), 0.05, 6, OBSTRUCTION)
    background = rng.uniform(2, 10) * scene.solvent_scattering()
    return scene.count([background + scene.bragg_spots(600, 3000) for _ in range(3)])


def ccd(rng: np.random.Generator) -> Case:
    """A crystal on a CCD of four tiles, with an offset, a gain and read noise."""
    scene = Experiment(rng, (600, 600), (rng.uniform(0.48, 0.52), rng.uniform(0.48, 0.52)))
    scene.add_stop(rng.uniform(0.025, 0.045), 0.03, rng.uniform(2, 6))
    scene.add_holder(rng.uniform(0.015, 0.03), rng.choice([0.03, 0.6]))
    mean = rng.uniform(15, 100) * scene.solvent_scattering() + scene.bragg_spots(800, 20000)
    mean[299:301] *= 0.7
    mean[:, 299:301] *= 0.7
    gain = rng.choice([0.5, 2, 8])
    return scene.integrate(mean, rng.choice([40, 500, 1000]), gain, gain * rng.uniform(1, 4))


def crowded(rng: np.random.Generator) -> Case:
    """A crystal with a large unit cell, whose spots cover much of the frame's middle."""
    scene = Experiment(rng, (600, 600))
    scene.add_stop(rng.uniform(0.03, 0.045), 0.1, 4)
    scene.add_holder(rng.uniform(0.02, 0.035), 0.1)
    # What is counted in the shadow is air scatter, so it has no spots.
    spots = scene.bragg_spots(rng.integers(5000, 10000), 20000) * (scene.truth == OPEN)
    return scene.integrate(rng.uniform(10, 60) * scene.solvent_scattering() + spots, 10, 1, 2, 0.7)


def haze(rng: np.random.Generator) -> Case:
    """A stop on a foil. The air behind it scatters more than reaches the open edge of the frame."""
    scene = Experiment(rng, (500, 500))
    scene.add_stop(rng.uniform(0.025, 0.05), 0.02, rng.uniform(2, 4))
    falling = 1 / (1 + (scene.radius / 0.06) ** 2)
    scale = rng.uniform(20, 200)
    air = scale * rng.uniform(3, 6) * (0.2 + falling)
    return scene.count([scale * (3 * falling + scene.solvent_scattering())], air)


def image_plate(rng: np.random.Generator) -> Case:
    """A round plate with zeros in the frame's corners, a wide point spread and a soft shadow."""
    scene = Experiment(rng, (600, 600), (rng.uniform(0.49, 0.51), rng.uniform(0.49, 0.51)))
    scene.add_stop(rng.uniform(0.03, 0.06), 0.08, rng.uniform(4, 10))
    scene.add_holder(rng.uniform(0.02, 0.05), rng.choice([0.08, 0.7]))
    mean = rng.uniform(50, 300) * scene.solvent_scattering() + scene.bragg_spots(1500, 50000)
    case = scene.integrate(mean, 10, rng.uniform(0.7, 3), 3, blur=0.8)
    corners = np.hypot(*(np.indices(scene.shape) - 299.5)) > 299
    case.frames[:, corners] = 0
    case.truth[corners] = OBSTRUCTION
    return case


def fibre(rng: np.random.Generator) -> Case:
    """Wide lobes, arcs, layer lines and an equatorial streak, with dim sectors between them."""
    scene = Experiment(rng, (560, 560))
    scene.add_stop(rng.uniform(0.025, 0.04), 0.002)
    scene.add_holder(rng.uniform(0.015, 0.025), 0.01)
    along, across = scene.turned(scene.any_angle())
    from_equator = np.arctan2(np.abs(along), np.abs(across))
    lobes = gaussian(from_equator, rng.uniform(0.3, 0.6)) * 300 / (1 + (scene.radius / 0.15) ** 2)
    arcs = sum(
        200 * gaussian(scene.radius - at, 0.012) * gaussian(from_equator - middle, 0.45)
        for at, middle in ((0.2, 0), (0.33, math.pi / 2), (0.42, 0.5))
    )
    lines = sum(40 * gaussian(np.abs(along) - 0.09 * n, 0.004) for n in range(1, 5))
    streak = scene.small_angle_scattering(300, 2) * gaussian(along, 0.01)
    even = 4 + scene.small_angle_scattering(10, 2)
    return scene.count([even + lobes + arcs + lines * gaussian(across, 0.15) + streak])


def wire(rng: np.random.Generator) -> Case:
    """A stop on a thin, half-clear wire that crosses the whole detector."""
    scene = Experiment(rng, (600, 600), tilt=0.005)
    scene.add_stop(rng.uniform(0.035, 0.05), 0.05)
    angle, clear = scene.any_angle(), rng.uniform(0.45, 0.7)
    for side in 0, math.pi:
        scene.add_holder(rng.uniform(0.005, 0.008), clear, angle=angle + side)
    return scene.count([150 * (scene.solvent_scattering() + scene.powder_rings(10))])


def weak(rng: np.random.Generator) -> Case:
    """A small detector with one or two counts in a pixel."""
    scene = Experiment(rng, (256, 256))
    scene.add_stop(rng.uniform(0.04, 0.06))
    scene.add_holder(rng.uniform(0.03, 0.06))
    return scene.count([rng.uniform(1, 2) * scene.solvent_scattering()])


def no_stop(rng: np.random.Generator) -> Case:
    """Rings and spots round an attenuated direct beam, with nothing in the way."""
    scene = Experiment(rng, (500, 520), tilt=0.01)
    scene.add_gaps()
    rings = scene.powder_rings(20) + rng.uniform(0, 20) * gaussian(scene.radius - 0.12, 0.01)
    mean = 10 ** rng.uniform(0, 2.5) * (scene.solvent_scattering() + rings)
    return scene.count([mean + scene.bragg_spots(300, 3000)], 1e4 * gaussian(scene.radius, 0.003))


KINDS: dict[str, Callable[[np.random.Generator], Case]] = {
    draw.__name__.replace("_", "-"): draw
    for draw in (
        *(saxs, leak, strip, powder, crystal, ccd, crowded, haze),
        *(image_plate, fibre, wire, weak, no_stop),
    )
}


def simulate(kind: str, seed: int) -> Case:
    return KINDS[kind](np.random.default_rng([seed, *kind.encode()]))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    args = parser.parse_args()
    if args.seed < 0:
        parser.error("need seed >= 0")
    case = simulate(args.kind, args.seed)
    args.out.mkdir(parents=True, exist_ok=True)
    case.write(args.out / "frames.h5")
    cv2.imwrite(str(args.out / "truth.png"), case.truth)


if __name__ == "__main__":
    main()
