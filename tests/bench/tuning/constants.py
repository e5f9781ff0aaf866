"""Finds the tuned constants in the kernels' tuning.h files, and chooses the values to try."""

import re
from dataclasses import dataclass
from pathlib import Path

KERNELS = Path(__file__).resolve().parents[3] / "kernels"
VARIATION = 0.25
ENTRY = re.compile(
    r"(?:/\*(?P<comment>(?:(?!\*/).)*)\*/\n)?"
    r"^#define (?P<name>\w+)[\s\\]+TUNED\((?P<tag>\w+),[\s\\]+(?P<literal>[^\n]*)\)$",
    re.DOTALL | re.MULTILINE,
)
# A constant below 1 whose name or comment has one of these words must stay below 1.
FRACTION = re.compile("fraction|quantile|cosine|score|correlation", re.IGNORECASE)


@dataclass(frozen=True)
class Constant:
    family: str
    name: str
    tag: str  # The first argument of TUNED(), which names the environment variable.
    literal: str
    comment: str

    def values_to_try(self, value: float) -> list[float]:
        """Return a lower and a higher value. A constant that is 0 gets no lower one."""
        if re.search(r"\.|\d[eE]-?\d", self.literal):
            low, high = value * (1 - VARIATION), value * (1 + VARIATION)
            if value < 1 <= high and FRACTION.search(f"{self.name} {self.comment}"):
                high = (value + 1) / 2
            low, high = float(f"{low:.4g}"), float(f"{high:.4g}")
        else:
            step = max(1, round(abs(value) * VARIATION))
            low, high = value - step, value + step
        if value == 0:
            return [high or VARIATION]
        return [low, high]


def headers() -> list[Path]:
    return sorted(path for path in KERNELS.rglob("tuning.h") if path.parent.name != "core")


def constants_in(header: Path) -> list[Constant]:
    return [
        Constant(
            header.relative_to(KERNELS).parts[0],
            entry["name"],
            entry["tag"],
            entry["literal"],
            " ".join((entry["comment"] or "").replace("\n *", " ").split()),
        )
        for entry in ENTRY.finditer(header.read_text(encoding="utf-8"))
    ]


def all_constants() -> list[Constant]:
    return [constant for header in headers() for constant in constants_in(header)]
