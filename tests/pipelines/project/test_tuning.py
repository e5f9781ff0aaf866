"""The kernels' tuning.h files, and the parts of the benchmark that varies their constants."""

import os
import re
import signal
from collections import Counter
from dataclasses import dataclass

import pytest

from bench.tuning.constants import KERNELS, Constant, all_constants, constants_in, headers
from bench.tuning.trial import Outcome, run_trial


def without_comments(path):
    return re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.DOTALL)


def test_the_benchmark_finds_every_tuned_constant():
    assert headers()
    for path in KERNELS.rglob("*.[ch]"):
        if path != KERNELS / "core" / "tuning.h":
            n_found = len(constants_in(path)) if path in headers() else 0
            assert without_comments(path).count("TUNED(") == n_found, path


def test_each_constant_is_overridden_by_its_own_name():
    constants = all_constants()
    assert [c.name for c in constants if c.tag != c.name] == []
    assert [name for name, n in Counter(c.name for c in constants).items() if n > 1] == []


def test_each_constant_states_its_meaning_and_its_origin():
    assert [c.name for c in all_constants() if not re.search(r"\S Origin: \S", c.comment)] == []


def test_each_constant_is_used():
    sources = [path for path in KERNELS.rglob("*") if path.suffix in {".c", ".h", ".cu", ".cuh"}]
    uses = Counter(word for path in sources for word in re.findall(r"\w+", without_comments(path)))
    # The definition itself names a constant twice.
    assert [c.name for c in all_constants() if uses[c.name] <= 2] == []


@pytest.mark.parametrize(
    ("literal", "comment", "expected"),
    [
        ("2.0F", "", [1.5, 2.5]),
        ("2e-3", "", [0.0015, 0.0025]),
        ("64", "", [48, 80]),
        ("1", "", [0, 2]),
        ("0", "", [1]),
        ("0.9F", "In pixels.", [0.675, 1.125]),
        ("0.9F", "A fraction of the edges.", [0.675, 0.95]),
    ],
)
def test_a_constant_is_varied_by_a_quarter_within_its_range(literal, comment, expected):
    constant = Constant("family", "NAME", "NAME", literal, comment)
    assert constant.values_to_try(float(literal.rstrip("F"))) == expected


@dataclass
class FragileCase:
    """Stands in for a kernel that dies if its constant is 1, and spins if it is 2."""

    name: str

    def run(self, library, stopwatch):
        value = os.environ.get(f"RETICLE_TUNE_{self.name}", "0")
        if value == "1":
            signal.raise_signal(signal.SIGTERM)
        while value == "2":
            pass
        return Outcome(value, {})


@pytest.mark.parametrize(("value", "failure"), [(1, "B crashed with SIGTERM"), (2, "B hung")])
def test_a_trial_reports_the_case_that_crashes_or_hangs(value, failure):
    trial = run_trial("libc.so.6", [FragileCase("A"), FragileCase("B")], {"A": 7, "B": value}, 1)
    assert trial.failure.startswith(failure)
    assert trial.outcomes["A"].digest == "7"
