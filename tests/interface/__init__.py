"""The interface that users write against: its record, and the element reference.

`./run docs` runs this package. headers.py, elements.py and results.py each describe one part of
the interface as facts, which are lines of text. record.py compares the facts with
tests/released/interface.txt, and reference.py writes docs/elements.md.
"""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("RETICLE_TEST_BUILD", ROOT / "build"))
