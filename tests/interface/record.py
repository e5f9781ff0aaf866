"""The record of the interface, with one fact a line. A fact that was released has to stay true."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import devices
from interface import BUILD, ROOT, elements, headers, results

PATH = ROOT / "tests" / "released" / "interface.txt"


def option_facts() -> Iterator[str]:
    for command in "train", "match", "fold", "scan", "info":
        usage = subprocess.check_output(["reticle", command, "--help"], text=True)
        yield from (
            f"option {command} {name}" for name in re.findall(r"(?m)^  ((?:-\w, )?--[\w-]+)", usage)
        )


def facts() -> set[str]:
    """Describe the build."""
    with tempfile.TemporaryDirectory() as folder:
        headers.install(Path(folder))
        declared = headers.facts(Path(folder))
    return {*declared, *elements.facts(), *option_facts(), *results.facts()}


def released() -> set[str]:
    return set(PATH.read_text(encoding="utf-8").splitlines())


def can_show(fact: str) -> bool:
    """Whether this build can show the fact. Some need the CUDA back end, or a GPU too."""
    if elements.ON_GPU in fact:
        return elements.has_cuda()
    return "gpu.devices[]" not in fact or bool(devices.gpu(BUILD))


def broken(promised: set[str], found: set[str]) -> list[str]:
    """Return the promised facts that are not true of `found`."""
    return sorted(filter(can_show, promised - found - headers.implied(found)))


def exposed_fields(found: set[str]) -> list[str]:
    """Return the structs and fields that break the rule that new API uses opaque handles.

    Callers allocate a struct whose fields they can see, so it can never grow once it is released.
    """
    return sorted(fact for fact in found - released() if fact.startswith(("struct ", "field ")))
