"""Draws docs/speed.png from the tables of docs/benchmarks.md."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parents[2] / "docs"
SECTIONS = {
    "Matching": "Matching, against linemod",
    "Decoding and folding": "Folding, against the fastest decoder and C",
    "Spots, profiles and frame files": "Detector frames, against DIALS, pyFAI and fabio",
    "Filters": "Filters, against filter2D and Numba",
}


def ratios(page: str, section: str) -> dict[str, float]:
    """Return the name and the first ratio of each row in the section's first table."""
    text = page.partition(f"\n## {section}\n")[2]
    table = text[text.index("\n|") :].partition("\n\n")[0]
    return {
        name: float(ratio)
        for name, ratio in re.findall(r"\n\| ([^|(]*?) [|(].*?([\d.]+)\u00d7", table)
    }


def run(_build: Path) -> None:
    page = (DOCS / "benchmarks.md").read_text(encoding="utf-8")
    groups = {title: ratios(page, section) for section, title in SECTIONS.items()}
    figure = Figure(figsize=(7.5, 8.5), layout="constrained")
    axes = figure.subplots(
        len(groups), sharex=True, height_ratios=[len(rows) for rows in groups.values()]
    )
    for plot, (title, rows) in zip(axes, groups.items(), strict=True):
        bars = plot.barh(
            list(rows), [ratio - 1 for ratio in rows.values()], left=1, color="#3b78b5"
        )
        plot.bar_label(bars, [f"{ratio:g}\u00d7" for ratio in rows.values()], padding=3)
        plot.set_title(title, loc="left", fontsize=11)
        plot.set(xscale="log", xlim=(1, 200))
        plot.invert_yaxis()
        plot.spines[["top", "right"]].set_visible(False)
    ticks = [1, 3, 10, 30, 100]
    axes[-1].set_xticks(ticks, map(str, ticks))
    axes[-1].set_xlabel("Times as fast as the peer, on one thread")
    figure.savefig(DOCS / "speed.png", dpi=100, metadata={"Software": None})
