"""Every command and script in the manual runs. Lines that need hardware are only parsed."""

import re
import shlex
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest

from kit import frame_files
from support import ROOT, boards, environment, launch, surfaces
from support.runs import FRAMES, write_file

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMAND = r"(?m)^    ((?:GST_DEBUG=\S+ )?(?:gst-launch-1.0|reticle|mpirun) (?:.*\\\n)*.*)"
HARDWARE = re.compile(r"v4l2src|/dev/video|aravis|autovideosink|://|cudaupload|backend=cuda|\$1")
PARSE = """
import gi, sys
gi.require_version("Gst", "1.0")
from gi.repository import Gst
Gst.init(None)
Gst.parse_launchv_full(sys.argv[1:], None, Gst.ParseFlags.FATAL_ERRORS)
"""
MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
}


@pytest.fixture(scope="module")
def readers_files(tmp_path_factory):
    """Return a folder with the input files that the pages' commands name."""
    folder = tmp_path_factory.mktemp("manual")
    launch(
        "pm2dtestsrc pattern=model num-buffers=1 ! pngenc ! filesink location={at}/part.png",
        at=folder,
    )
    launch("pm2dtestsrc num-buffers=1 ! pngenc ! filesink location={at}/scene.png", at=folder)
    launch(
        "pm2dtestsrc num-buffers=3 ! videoconvert ! jpegenc ! avimux ! filesink "
        "location={at}/belt.avi",
        at=folder,
    )
    (folder / "photos").mkdir()
    shutil.copy(folder / "scene.png", folder / "photos")
    cv2.imwrite(str(folder / "phase.png"), surfaces.phase_map())
    cv2.imwrite(str(folder / "stripes.png"), surfaces.stripes())
    write_file(folder / "run_master.h5", FRAMES)
    for number, frame in enumerate(FRAMES[:3]):
        (folder / f"run_{number:04}.cbf").write_bytes(frame_files.cbf(frame))
    np.ones((2, 512, 512), "u2").tofile(folder / "frames.raw")
    np.ones((2, 3, 100)).tofile(folder / "states.raw")
    (folder / "links.csv").write_text("source,target\n0,1\n1,99\n")
    cell = boards.Cell()
    cell.write(folder, n_views=4)
    cell.write_part(folder)
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_of_a_page_run_in_turn_and_its_links_resolve(page, readers_files, tmp_path):
    shutil.copytree(readers_files, tmp_path, dirs_exist_ok=True)
    text = page.read_text(encoding="utf-8")
    commands = [
        [sys.executable, "-c", code] for code in re.findall(r"(?s)```python\n(.*?)```", text)
    ]
    for line in re.findall(COMMAND, text):
        words = shlex.split(line.replace("\\\n", ""), comments=True)
        if not HARDWARE.search(line):
            commands.append(["sh", "-c", line])
        elif words[0] == "gst-launch-1.0" and "cudaupload" not in words:
            commands.append(
                [sys.executable, "-c", PARSE, *(word for word in words[1:] if word[0] != "-")]
            )
    for command in commands:
        if "hdf5sink location=run_master.h5" in command[-1]:
            # This line is for a reader with no data, and must not replace a detector's file.
            (tmp_path / "run_master.h5").unlink()
        done = subprocess.run(
            command,
            cwd=tmp_path,
            env=environment(**MPI),
            capture_output=True,
            text=True,
            timeout=180,
            check=False,
        )
        assert done.returncode == 0, f"{command}: {done.stderr}"

    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8").lower())
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings
            ]
