"""Shape matching, X-ray detector frames and two filters, on NumPy arrays.

    matches = reticle.Model(picture).find(frame, min_score=0.7)
    mask = reticle.find_shadow(reticle.fold(frames)).mask

The package calls the kernels of gst-reticle, and gives the results of its GStreamer elements. Every
kernel runs without the GIL. `n_threads` is the most threads that a call uses, and 0 means all
cores. A bad argument raises TypeError or Error, and a result that may be wrong gives a
DoubtWarning.
"""

from ._bitshuffle import bslz4_decode, bslz4_encode
from ._calibration import Calibration
from ._datasets import read_frames
from ._filters import Graph, conv3x3, dnfr
from ._folding import Projection, fold
from ._geometry import Geometry
from ._inspection import Circle, Flaw, Gauge, Inspection, Measurement
from ._kernels import lib
from ._library import DamagedError, DoubtWarning, Error, call, text_of
from ._matches import Explanation, Match, Matches, World
from ._model import Matcher, Model
from ._profiles import Profile, RadialIntegrator, radial_profile
from ._search import ModelSettings, SearchSettings
from ._shadow import Shadow, find_shadow
from ._spots import SpotFinder, Spots, find_spots

__all__ = [
    "Calibration",
    "Circle",
    "DamagedError",
    "DoubtWarning",
    "Error",
    "Explanation",
    "Flaw",
    "Gauge",
    "Geometry",
    "Graph",
    "Inspection",
    "Match",
    "Matcher",
    "Matches",
    "Measurement",
    "Model",
    "ModelSettings",
    "Profile",
    "Projection",
    "RadialIntegrator",
    "SearchSettings",
    "Shadow",
    "SpotFinder",
    "Spots",
    "World",
    "bslz4_decode",
    "bslz4_encode",
    "conv3x3",
    "dnfr",
    "find_shadow",
    "find_spots",
    "fold",
    "radial_profile",
    "read_frames",
]
__version__ = text_of(lib.VERSION)

call(lib.reticle_cpu_check_environment)
del call, lib, text_of
