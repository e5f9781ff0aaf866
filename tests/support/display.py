"""A virtual X display, with a mouse and a keyboard that send real events."""

import os
import subprocess
import time

import numpy as np
from PIL import ImageGrab

PATIENCE = 60  # seconds, after which something that must happen counts as absent


def wait_for(condition):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.05)
    return value


class Display:
    """It has no window manager, so a window opens at the top left corner with no frame."""

    def __init__(self, size="1400x1100"):
        options = ["-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", f"{size}x24"]
        self.server = subprocess.Popen(
            ["Xvfb", *options], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        )
        self.name = ":" + self.server.stdout.readline().strip()

    def close(self):
        self.server.terminate()
        self.server.communicate()

    def do(self, line):
        """Run xdotool's commands, and return their output."""
        settings = os.environ | {"DISPLAY": self.name}
        return subprocess.check_output(["xdotool", *line.split()], env=settings, text=True)

    def window(self):
        """Return the id of the window in the top left corner."""
        return self.do("mousemove 5 5 getmouselocation").split("window:")[1].strip()

    def drag(self, start, end, release=True):
        self.do("mousemove {} {} mousedown 1 mousemove {} {}".format(*start, *end))
        if release:
            self.do("mouseup 1")

    def click(self, x, y):
        self.do(f"mousemove {x} {y} click 1")

    def screenshot(self, width, height):
        """Return the top left of the screen as RGB."""
        return np.asarray(ImageGrab.grab((0, 0, width, height), xdisplay=self.name)).astype(int)
