"""A virtual X display, with a mouse and a keyboard that send real events."""

import os
import subprocess
import time

import numpy as np
from PIL import ImageGrab

PATIENCE = 60  # seconds, after which something that must happen counts as absent


def wait_for(condition, gesture=None):
    """Return the first true value of `condition()`, after calling `gesture()`.

    The gesture is repeated while it has no effect, because ximagesink drops an event that arrives
    while it redraws its window.
    """
    start, repeat_time = time.monotonic(), 0
    while True:
        if gesture and time.monotonic() >= repeat_time:
            gesture()
            repeat_time = time.monotonic() + PATIENCE / 4
        if value := condition():
            return value
        assert time.monotonic() < start + PATIENCE, "it did not happen"
        time.sleep(0.05)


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
        line = "mouseup 1 mousemove {} {} mousedown 1 mousemove {} {}".format(*start, *end)
        self.do(line + " mouseup 1" * release)

    def click(self, x, y):
        self.do(f"mousemove {x} {y} click 1")

    def screenshot(self, width, height):
        """Return the top left of the screen as RGB."""
        return np.asarray(ImageGrab.grab((0, 0, width, height), xdisplay=self.name)).astype(int)
