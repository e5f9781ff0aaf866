"""Runs cases in a child process, with some constants overridden.

The library reads each constant once per process. The parent therefore prepares the inputs but never
calls the library, and forks a child for each trial. A crash or a hang ends only that child.
"""

import ctypes
import hashlib
import math
import os
import resource
import signal
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Protocol

PREFIX = "RETICLE_TUNE_"
# A child that uses no CPU time, as in a deadlock, is ended after this many times its CPU limit.
WALL_PER_CPU = 20


@dataclass
class Outcome:
    """What one case gave."""

    digest: str  # A hash of the whole output.
    figures: dict[str, float]  # The measures of quality, which depend on the kind of case.
    seconds: float = 0  # The CPU time that the library took.


class Case(Protocol):
    @property
    def name(self) -> str: ...

    def run(self, library: ctypes.CDLL, stopwatch: "Stopwatch") -> Outcome: ...


class Stopwatch:
    """Adds up the CPU time of its `with` blocks. The cases call the library on one thread."""

    def __init__(self) -> None:
        self.seconds = 0.0

    def __enter__(self) -> None:
        self.seconds -= time.thread_time()

    def __exit__(self, *_: object) -> None:
        self.seconds += time.thread_time()


@dataclass
class Trial:
    outcomes: dict[str, Outcome] = field(default_factory=dict)  # By the name of the case.
    read: dict[str, float] = field(default_factory=dict)  # The constants read, with their values.
    failure: str = ""  # How the child ended, if it did not finish.


def digest(*parts: Any) -> str:
    """Return a hash of byte strings and contiguous arrays."""
    hashed = hashlib.sha1()
    for part in parts:
        hashed.update(part)
    return hashed.hexdigest()


def run_in_child(
    library: Path,
    cases: Sequence[Case],
    overrides: Mapping[str, float],
    cpu_limit: int,
    log: int,
    pipe: Connection,
) -> None:
    os.dup2(log, 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGXCPU, signal.SIG_DFL)  # An imported library may have a handler.
    resource.setrlimit(resource.RLIMIT_CPU, (cpu_limit, cpu_limit + 1))
    signal.alarm(WALL_PER_CPU * cpu_limit)
    for variable in [variable for variable in os.environ if variable.startswith(PREFIX)]:
        del os.environ[variable]
    os.environ.update({PREFIX + name: repr(value) for name, value in overrides.items()})
    os.environ["RETICLE_TRACE_TUNING"] = "1"
    loaded = ctypes.CDLL(str(library))
    for case in cases:
        stopwatch = Stopwatch()
        outcome = case.run(loaded, stopwatch)
        outcome.seconds = stopwatch.seconds
        pipe.send(outcome)


def describe_exit(code: int, last_line: str) -> str:
    if -code in (signal.SIGXCPU, signal.SIGALRM):
        return "hung"
    cause = signal.Signals(-code).name if code < 0 else f"exit status {code}"
    return f"crashed with {cause}" + (f" ({last_line})" if last_line else "")


def run_trial(
    library: Path, cases: Sequence[Case], overrides: Mapping[str, float], cpu_seconds: float
) -> Trial:
    """Run the cases in turn, in one child that may use `cpu_seconds`."""
    trial, context = Trial(), get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    with tempfile.TemporaryFile("w+", errors="replace") as log, receiver:
        arguments = library, cases, overrides, math.ceil(cpu_seconds), log.fileno(), sender
        child = context.Process(target=run_in_child, args=arguments)
        child.start()
        sender.close()
        for case in cases:
            try:
                trial.outcomes[case.name] = receiver.recv()
            except EOFError:
                break
        child.join()
        log.seek(0)
        last_line = ""
        for line in log.read().splitlines():
            if line.startswith(PREFIX):
                name, _, value = line.removeprefix(PREFIX).partition("=")
                trial.read[name] = float(value)
            else:
                last_line = line
    if len(trial.outcomes) < len(cases):
        ending = describe_exit(child.exitcode or 0, last_line)
        trial.failure = f"{cases[len(trial.outcomes)].name} {ending}"
    return trial
