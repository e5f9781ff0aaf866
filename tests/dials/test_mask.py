"""The manual's recipe gives DIALS the mask that `reticle fold` has written."""

import os
import re
import subprocess
from pathlib import Path

import h5py
import numpy as np

from support import ROOT
from support.nxmx import write_scan
from support.runs import FRAMES
from support.tool import reticle

SAVE_MASK = """
import numpy
from dxtbx.model import ExperimentList
imageset = ExperimentList.from_file("imported.expt")[0].imageset
numpy.save("used.npy", imageset.get_mask(0)[0].as_numpy_array())
"""


def test_dials_leaves_out_the_pixels_of_the_mask(tmp_path, dials_python):
    frames, run = FRAMES.copy(), tmp_path / "run_master.h5"
    frames[:, 15, 20] += 500
    write_scan(run, frames)
    with h5py.File(run, "r+") as file:
        del file["entry/instrument/detector/module1"]
        file["entry/instrument/detector/module0/data_size"][:] = frames.shape[1:]
    reticle("fold", run, "--no-shadow", "--mask-output", tmp_path / "mask.npy")
    (recipe,) = re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "docs" / "masks.md").read_text())
    settings = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    settings["PATH"] = f"{Path(dials_python).parent}:{settings['PATH']}"
    for words in ["sh", "-ec", recipe], [dials_python, "-c", SAVE_MASK]:
        subprocess.run(words, cwd=tmp_path, env=settings, check=True)
    masked = np.load(tmp_path / "mask.npy") == 1
    assert masked[15, 20]
    np.testing.assert_array_equal(~np.load(tmp_path / "used.npy"), masked)
