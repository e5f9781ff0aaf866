"""The interface as one fact a line. What was released has to stay among them."""

import re
import subprocess
from collections.abc import Iterator

from interface import ROOT, elements

PATH = ROOT / "tests" / "released" / "interface.txt"
PUBLIC = [
    ROOT / "kernels" / "public" / "reticle" / "reticle.h",
    ROOT / "gst" / "public" / "reticle" / "gst.h",
]


def declarations() -> Iterator[str]:
    included = re.findall(r'#include "(.*)"', PUBLIC[0].read_text(encoding="utf-8"))
    for header in [*(ROOT / "kernels" / name for name in included), PUBLIC[1]]:
        text = re.sub(r"(?s)/\*.*?\*/", "", header.read_text(encoding="utf-8"))
        yield from (f"macro {name}" for name in re.findall(r"#define (\w+)", text))
        code = " ".join(re.sub(r"(?m)^#(.*\\\n)*.*", "", text).split()).replace("( ", "(")
        yield from (f"function {found}" for found in re.findall(r"RETICLE_API (.*?);", code))
        yield from (
            f"inline {found}"
            for found in re.findall(r"(?:RETICLE_INLINE|static inline) (.*?) \{", code)
        )
        yield from (
            f"struct {name} {{{fields}}}"
            for fields, name in re.findall(r"typedef struct \{(.*?)\} (\w+);", code)
        )
        for values, name in re.findall(r"typedef enum \{(.*?)\} (\w+);", code):
            for index, value in enumerate(values.strip(" ,").split(", ")):
                yield f"enum {name} {index} {value}"


def element_facts() -> Iterator[str]:
    for plugin in elements.PLUGINS:
        for element in elements.all_of(plugin):
            yield f"element {element.name} reticle{plugin}"
            yield from (f"signal {element.name} {signal}" for signal in elements.signals(element))
            for pad, name, formats in elements.media(element):
                yield from (
                    f"caps {element.name} {pad} {name} {one}".strip() for one in formats or [""]
                )
            for spec in elements.properties(element):
                start = f"property {element.name} {spec.name}"
                limits = [
                    elements.spelled(getattr(spec, end, None)) for end in ("minimum", "maximum")
                ]
                words = [
                    start,
                    elements.kind(spec),
                    elements.access(spec),
                    elements.default(element, spec),
                    *limits,
                ]
                yield " ".join(filter(None, words))
                for number, value in elements.choices(spec).items():
                    yield f"{start} choice {number} {value.value_nick}"


def options() -> Iterator[str]:
    for command in "train", "match", "fold", "info":
        usage = subprocess.check_output(["reticle", command, "--help"], text=True)
        yield from (
            f"option {command} {name}" for name in re.findall(r"(?m)^  ((?:-\w, )?--[\w-]+)", usage)
        )


def facts() -> set[str]:
    return {*declarations(), *element_facts(), *options()}


def released() -> set[str]:
    return set(PATH.read_text(encoding="utf-8").splitlines())
