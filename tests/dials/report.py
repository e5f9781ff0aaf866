"""Run dials.import on each file, and write the models and the pixels' hashes to report.json.

This runs under DIALS's own Python. One process takes all the files, because DIALS starts slowly.
An argument with "=" in it is an option for dials.import.
"""

import hashlib
import json
import sys
from pathlib import Path
from typing import Any

from dials.command_line import dials_import
from dxtbx.model.experiment_list import ExperimentListFactory


def digest(panels: Any) -> str:
    return hashlib.sha256(b"".join(p.as_numpy_array().tobytes() for p in panels)).hexdigest()


def report(path: str, options: list[str]) -> dict[str, Any]:
    dials_import.run([path, *options, "output.experiments=imported.expt"])
    stored = json.loads(Path("imported.expt").read_text())
    images = [
        (imageset, index)
        for imageset in ExperimentListFactory.from_json_file("imported.expt").imagesets()
        for index in range(len(imageset))
    ]
    return {name: stored[name] for name in ("beam", "detector", "goniometer", "scan")} | {
        "pixels": [digest(imageset.get_raw_data(index)) for imageset, index in images],
        "mask": digest(images[0][0].get_mask(0)),
    }


if __name__ == "__main__":
    options = [word for word in sys.argv[1:] if "=" in word]
    reports = [report(word, options) for word in sys.argv[1:] if "=" not in word]
    Path("report.json").write_text(json.dumps(reports))
