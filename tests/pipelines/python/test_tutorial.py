"""The tutorial in docs/python.md runs as it is written, and its results are right."""

import re
import subprocess
import sys

from support import ROOT, environment

CHECKS = """
assert len(matches) >= 5
drawn = np.asarray(Image.open("found.png").convert("RGB"))
assert (drawn[..., 1] > drawn[..., 0].astype(int) + 100).sum() > 1000

# Left in, the shadow would pull the profile down where the holder crosses each ring.
unmasked = integrator.integrate1d(
    projection.mean, 200, mask=projection.count == 0, radial_range=(q[0], q[-1])
).intensity
assert found.doubt is None and found.shadow[round(found.beam_y), round(found.beam_x)]
assert np.isfinite(intensity).all() and intensity[0] > unmasked[0]
"""


def test_the_tutorial_plots_its_matches_and_masks_the_shadow_for_pyfai():
    text = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    for line in re.findall(r"(?m)^    (gst-launch-1.0 .*)", text):
        subprocess.run(line.split(), env=environment(), check=True)
    code = "".join(re.findall(r"(?s)```py\n(.*?)```", text)) + CHECKS
    subprocess.run([sys.executable, "-c", code], env=environment(MPLBACKEND="agg"), check=True)
