"""Print as JSON the geometry that dxtbx reads from each frame file. DIALS's Python runs this.

The files are too small and too bare for `dials.import`, so the formats' own code is called.
"""

import importlib
import json
import sys
from typing import Any


def models_of(format_name: str, path: str) -> tuple[Any, Any]:
    if format_name == "imgCIF":
        model = importlib.import_module("dxtbx.model")
        return model.DetectorFactory.imgCIF(path, "CCD"), model.BeamFactory.imgCIF(path)
    base = getattr(importlib.import_module(f"dxtbx.format.{format_name}"), format_name)
    changes = {"understand": staticmethod(lambda _: True), "setup": lambda self: self._start()}
    reader = type(format_name, (base,), changes)(path)
    return reader._detector(), reader._beam()


def describe(format_name: str, path: str) -> list[float]:
    detector, beam = models_of(format_name, path)
    panel = detector[0]
    centre, size = panel.get_ray_intersection(beam.get_s0()), panel.get_pixel_size()
    lengths = [length / 1000 for length in (abs(panel.get_distance()), *size)]
    return [centre[0] / size[0], centre[1] / size[1], *lengths, beam.get_wavelength()]


if __name__ == "__main__":
    print(json.dumps([describe(*argument.split("=", 1)) for argument in sys.argv[1:]]))
