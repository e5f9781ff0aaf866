"""Tests of the table from which the command's parser, help, man page and completion are made."""

import functools
import re
import subprocess

import pytest

from support import environment

# Each command's elements, with the properties that are no option of it, because the command sets
# them itself or its job has no use for them.
SOURCES = {"hdf5src": "location", "framesrc": "location locations", "dectrissrc": "uri"}
JOBS = {
    "match": {
        "pm2dmatch": "models extra-pictures save-model allow-no-model max-lateness attach-boxes",
        "pm2dspread": "max-lateness",
    },
    "fold": SOURCES | {"framefold": "", "shadowfind": "", "hdf5sink": "location pixels"},
    "scan": SOURCES | {"spotfind": "", "radialprofile": ""},
}


@functools.cache
def output(*words):
    return subprocess.check_output(words, env=environment(), text=True)


def options(command):
    return set(re.findall(r"(?m)^  (?:-\w, )?--([\w-]+)", output("reticle", command, "--help")))


def writable_properties(element):
    listing = output("gst-inspect-1.0", element)
    return set(re.findall(r"(?m)^  ([\w-]+) *: .*\n +flags: .*writable", listing))


@pytest.mark.parametrize("command", JOBS)
def test_every_property_that_a_job_uses_is_an_option(command):
    stock = {"post-messages"}.union(*map(writable_properties, ("identity", "fakesrc", "fakesink")))
    offered = {name.removeprefix("no-") for name in options(command)}
    for element, unused in JOBS[command].items():
        properties = writable_properties(element) - stock
        assert properties
        assert properties - offered <= set(unused.split()), element


def test_train_has_the_options_of_a_model_and_not_those_of_a_frame():
    assert {"model-contrast", "features", "min-score", "max-residual"} <= options("train")
    assert not {"track", "timeout", "explain"} & options("train")
    assert {"model-contrast", "track-distance", "belt-travel"} <= options("match")
