"""./run bench tuning [--seeds N] [FAMILY | NAME | NAME=VALUE[,NAME=VALUE...]]..."""

import argparse
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2

from bench.tuning import calibration, matching, shadows, tracking, viewing
from bench.tuning.constants import Constant, all_constants
from bench.tuning.trial import Case, Outcome, Trial, run_trial

FIRST_SEED = 101
BASELINE_RUNS = 3
# A trial counts as hung after this many times the CPU time of the baseline, plus the seconds below.
HANG_FACTOR = 10
HANG_SECONDS = 5
BASELINE_CPU_SECONDS = 600

Outcomes = Mapping[str, Outcome]


@dataclass(frozen=True)
class Group:
    """Cases of one kind, whose figures are reported together."""

    name: str
    cases: Sequence[Case]
    summarise: Callable[[Outcomes], str]
    regressions: Callable[[Outcomes, Outcomes], list[str]]

    def select(self, outcomes: Outcomes) -> Outcomes:
        return {case.name: outcomes[case.name] for case in self.cases}


def prepare(families: set[str], seeds: range, data: Path | None) -> list[Group]:
    """Make the inputs for these families. Any family with no cases of its own gets matching's."""
    groups = []
    if "shadow" in families:
        scoring = shadows.summarise, shadows.regressions
        groups.append(Group("simulated shadows", shadows.simulated_cases(seeds), *scoring))
        groups.append(Group("real shadows", shadows.real_cases(data) if data else [], *scoring))
    if "track" in families:
        scoring = tracking.summarise, tracking.regressions
        groups.append(Group("belts", tracking.belt_cases(seeds), *scoring))
    if "calib" in families:
        scoring = calibration.summarise, calibration.regressions
        groups.append(Group("lenses", calibration.lens_cases(), *scoring))
    if "view" in families:
        groups.append(
            Group("pictures", viewing.view_cases(), viewing.summarise, viewing.regressions)
        )
    if families - {"shadow", "track", "calib", "view"}:
        scoring = matching.summarise, matching.regressions
        groups.append(Group("suites", matching.suite_cases(seeds), *scoring))
        for name, make in (
            ("shapes", matching.repeating_shapes),
            ("hard searches", matching.hard_searches),
        ):
            groups.append(Group(name, matching.for_each_seed(make, seeds), *scoring))
        groups.append(Group("photos", matching.photo_cases(data) if data else [], *scoring))
    return [group for group in groups if group.cases]


class Benchmark:
    def __init__(self, library: Path, groups: Sequence[Group]) -> None:
        """Run the baseline: first each case alone, to learn which constants it reads."""
        self.library, self.groups = library, groups
        self.cases = [case for group in groups for case in group.cases]
        self.read = {case.name: self.run_unchanged([case]).read for case in self.cases}
        self.values = {name: value for read in self.read.values() for name, value in read.items()}
        runs = [self.run_unchanged(self.cases).outcomes for _ in range(BASELINE_RUNS)]
        self.baseline = {}
        for case in self.cases:
            outcomes = sorted((run[case.name] for run in runs), key=lambda o: o.seconds)
            if len({outcome.digest for outcome in outcomes}) > 1:
                raise SystemExit(f"{case.name} gives another output on each run")
            self.baseline[case.name] = outcomes[BASELINE_RUNS // 2]
        for group in groups:
            summary = group.summarise(group.select(self.baseline))
            print(f"{group.name}, {len(group.cases)} cases: {summary}", flush=True)

    def run_unchanged(self, cases: Sequence[Case]) -> Trial:
        trial = run_trial(self.library, cases, {}, BASELINE_CPU_SECONDS)
        if trial.failure:
            raise SystemExit(f"With no constant changed, {trial.failure}")
        return trial

    def vary(self, overrides: Mapping[str, float]) -> list[str]:
        """Run the cases that read any of the overridden constants, and return the report."""
        cases = [case for case in self.cases if overrides.keys() & self.read[case.name].keys()]
        if not cases:
            return ["not read"]
        seconds = sum(self.baseline[case.name].seconds for case in cases)
        trial = run_trial(self.library, cases, overrides, HANG_FACTOR * seconds + HANG_SECONDS)
        if trial.failure:
            return [f"failed: {trial.failure}"]

        after = {**self.baseline, **trial.outcomes}
        n_changed = sum(after[name].digest != old.digest for name, old in self.baseline.items())
        details, regressions = [], []
        for group in self.groups:
            old, new = group.select(self.baseline), group.select(after)
            if group.summarise(new) != group.summarise(old):
                details.append(f"{group.name}: {group.summarise(new)}")
            regressions += [f"worse in {group.name}: {r}" for r in group.regressions(old, new)]

        verdict = "identical"
        if n_changed:
            verdict = "worse" if regressions else "passed"
        time_ratio = sum(outcome.seconds for outcome in trial.outcomes.values()) / seconds
        headline = f"{verdict}, {n_changed} of {len(cases)} outputs changed, time x{time_ratio:.2f}"
        return [headline, *details, *regressions]

    def report(self, overrides: Mapping[str, float]) -> None:
        label = ",".join(f"{name}={value:.10g}" for name, value in overrides.items())
        print(f"  {label}: " + "\n      ".join(self.vary(overrides)), flush=True)

    def sweep(self, constant: Constant) -> None:
        title = f"\n{constant.family} {constant.name} = {constant.literal}"
        if constant.name not in self.values:
            print(f"{title}: not read", flush=True)
            return
        print(title)
        for value in constant.values_to_try(self.values[constant.name]):
            self.report({constant.name: value})


def parse_overrides(word: str) -> dict[str, float]:
    pairs = (item.partition("=") for item in word.split(","))
    return {name: float(value) for name, _, value in pairs}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run bench tuning")
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument(
        "words",
        nargs="*",
        metavar="FAMILY|NAME|NAME=VALUE",
        help="the constants to vary, or values to try, joined by commas to try them together; "
        "default: every constant",
    )
    parser.add_argument("--seeds", type=int, default=2, help="of the simulated inputs; default: 2")
    args = parser.parse_intermixed_args()
    if args.seeds < 1:
        parser.error("--seeds must be at least 1")

    constants = all_constants()
    family_of = {constant.name: constant.family for constant in constants}
    selectors = {word for word in args.words if "=" not in word}
    try:
        trials = [parse_overrides(word) for word in args.words if "=" in word]
    except ValueError as error:
        parser.error(f"NAME=VALUE needs a number: {error}")
    named = {name for overrides in trials for name in overrides}
    if unknown := (named | (selectors - set(family_of.values()))) - family_of.keys():
        parser.error(f"no tuning.h has {', '.join(sorted(unknown))}")
    swept = [c for c in constants if not args.words or {c.family, c.name} & selectors]

    data = os.environ.get("RETICLE_TEST_DATA")
    if not data:
        print("RETICLE_TEST_DATA is not set, so the real photos and shadows are left out")
    # Threads do not survive the fork that starts each trial.
    cv2.setNumThreads(0)
    families = {constant.family for constant in swept} | {family_of[name] for name in named}
    seeds = range(FIRST_SEED, FIRST_SEED + args.seeds)
    groups = prepare(families, seeds, Path(data) if data else None)
    benchmark = Benchmark(args.build / "kernels" / "libreticle.so", groups)
    for constant in swept:
        benchmark.sweep(constant)
    for overrides in trials:
        benchmark.report(overrides)


if __name__ == "__main__":
    main()
