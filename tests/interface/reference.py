"""Writes docs/elements.md from the elements and from the comments that head their sources."""

import re
from collections.abc import Iterator
from typing import Any

from interface import ROOT, elements

PATH = ROOT / "docs" / "elements.md"
HEAD = """\
# Elements

`./run docs` writes this page from the elements. Times are in nanoseconds. A property marked ▶
may be changed while the pipeline plays. Set the others before the element starts.
`gst-inspect-1.0` shows each property's range.
"""
# This class's properties are listed once. Those of other base classes are listed with each element.
SHARED = "GstReticleTransform"


def manual(name: str) -> Iterator[str]:
    """Yield the description and the example from the element's SECTION comment."""
    (source,) = ROOT.glob(f"gst/**/{name}.c")
    comment = re.sub(r"(?m)^ \* ?", "", source.read_text(encoding="utf-8").partition("\n */")[0])
    text, _, example = comment.partition(f"SECTION:element-{name}\n\n")[2].partition("|[\n")
    yield text.rstrip() + "\n"
    yield from (f"    {line}" for line in example.removesuffix("]|").splitlines())


def cell(text: str) -> str:
    return re.sub(r"<[^ ]*>", r"`\g<0>`", text).replace("|", r"\|")


def table(element: Any, specs: list[Any]) -> Iterator[str]:
    if specs:
        yield "\n| Property | Type | Default | Meaning |\n|---|---|---|---|"
    for spec in specs:
        mark = {"playing": " ▶", "ready": "", "read-only": ", read-only"}[elements.access(spec)]
        nicks = ", ".join(f"`{value.value_nick}`" for value in elements.choices(spec).values())
        yield (
            f"| `{spec.name}`{mark} | {nicks or elements.kind(spec)} | "
            f"{elements.default(element, spec)} | {cell(spec.blurb)} |"
        )


def pad_rows(element: Any) -> list[str]:
    rows = [
        f"| {pad} | `{name}` | {', '.join(formats)} |"
        for pad, name, formats in elements.media(element)
    ]
    if not elements.has_cuda():
        # This build has no CUDA caps, so keep the ones that the page already lists.
        written = PATH.read_text(encoding="utf-8").partition(f"\n## {element.name}\n")[2]
        rows += re.findall(rf"(?m)^\| \w+ \| `\S+{elements.ON_GPU}.*", written.split("\n## ")[0])
    return sorted(rows, key=lambda row: (row.split()[1], elements.ON_GPU in row))


def section(plugin: str, element: Any) -> Iterator[str]:
    yield f"\n## {element.name}\n"
    yield from manual(element.name)
    specs = elements.properties(element)
    own = [spec for spec in specs if spec.owner_type.name != SHARED]
    shared = " It has [the common properties](#common-properties)." if own != specs else ""
    yield f"\nPlugin `reticle{plugin}`.{shared}\n\n| Pad | Media | Formats |\n|---|---|---|"
    yield from pad_rows(element)
    yield from table(element, own)
    if signals := list(elements.signals(element)):
        yield "\nAction signals: " + ", ".join(f"`{signal}`" for signal in signals) + "."


def page() -> str:
    found = [
        (plugin, element) for plugin in elements.PLUGINS for element in elements.all_of(plugin)
    ]
    lines = [HEAD, "| Element | Job |\n|---|---|"]
    lines += [
        f"| [{element.name}](#{element.name}) | {element.get_metadata('description')} |"
        for _, element in found
    ]
    first = found[0][1]
    lines += [
        "\n## Common properties",
        *table(
            first, [spec for spec in elements.properties(first) if spec.owner_type.name == SHARED]
        ),
    ]
    for plugin, element in found:
        lines += section(plugin, element)
    return "\n".join(lines) + "\n"
