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
        "pm2dinspect": "",
        "resultjson": "",
        "resultcsv": "",
        "resulttext": "",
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


def test_the_man_page_is_valid_and_has_every_option():
    source = output("reticle", "help", "--man-page")
    done = subprocess.run(
        ["groff", "-man", "-ww", "-Tascii", "-P-cbou"],
        input=source,
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stderr == ""
    commands = re.findall(r"(?m)^  (\w+)  ", output("reticle", "--help"))
    sections = dict(re.findall(r"(?ms)^RETICLE (\w+)\n(.*?)(?=^\w)", done.stdout))
    assert [name.lower() for name in sections] == commands
    for command in commands:
        listed = re.findall(r"(?m)^ {7}(?:-\w, )?--([\w-]+)", sections[command.upper()])
        assert options(command) <= set(listed)


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("fo", "fold"),
        ("help ma", "match"),
        ("match --track-", "--track-distance --track-memory"),
        ("train --track-", ""),
        ("scan --no-so", "--no-solid-angle"),
        ("match --polarity ", "same either any"),
        ("match --polarity =", "same either any"),
        ("match --polarity = e", "either"),
        ("match --model pa", ""),  # bash then offers the files
    ],
)
def test_bash_completes_commands_options_and_choices(words, offered):
    script = output("reticle", "help", "--bash-completion")
    script += """COMP_WORDS=("$0" "$@") COMP_CWORD=$#
        _reticle reticle "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}" """
    assert output("bash", "-c", script, "reticle", *words.split(" ")).strip() == offered
