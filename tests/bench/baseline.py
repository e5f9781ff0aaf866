"""Runs a job under this build and under the one that RETICLE_BENCH_BASELINE names."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import numpy as np

from bench.timing import load_library

# Runs a job some number of times under each build. Returns the baseline's ms and ours, by tier.
Comparison = Callable[[Callable[[], list[float]], int], dict[str, tuple[float, float]]]


def use_build(build: Path, registry: Path) -> dict[str, str]:
    """Return the variables under which `reticle` and its plugins are those of another build."""
    folders = {str(plugin.parent) for plugin in build.glob("gst/*/libgstreticle?*.so")}
    if not folders:
        raise SystemExit(f"RETICLE_BENCH_BASELINE: {build} is not a build folder with plugins")
    return {
        "GST_PLUGIN_PATH": ":".join(sorted(folders)),
        "GST_REGISTRY": str(registry),
        "PATH": f"{build / 'gst' / 'tools'}:{os.environ['PATH']}",
    }


def baseline_settings(build: Path) -> dict[str, str] | None:
    """Return the variables that select the baseline, or None if there is none."""
    baseline = os.environ.get("RETICLE_BENCH_BASELINE")
    return use_build(Path(baseline), build / "registry-baseline.bin") if baseline else None


def run_on(core: int, job: Callable[[], list[float]]) -> list[float]:
    os.sched_setaffinity(0, {core})
    return job()


@contextmanager
def comparison(build: Path, baseline: dict[str, str]) -> Iterator[Comparison]:
    """Start a process for each build, at the best tier and at AVX2.

    A job returns the ms of each of its frames. The result is the mean of each frame's best time.
    The processes take turns on the same core, because the speed of a shared machine differs between
    its cores and changes every second.
    """
    best = load_library(build).reticle_cpu_name().decode()
    tiers: dict[str, dict[str, str]] = {best: {}}
    if best.startswith("avx512"):
        tiers["avx2"] = {"RETICLE_CPU": "avx2"}
    cores = sorted(os.sched_getaffinity(0))
    with ExitStack() as stack:
        workers = []
        for cap in tiers.values():
            for settings in baseline, dict[str, str]():
                workers.append(stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"))))
                # A worker starts with its first job, and inherits the variables of that moment.
                with patch.dict(os.environ, settings | cap):
                    workers[-1].submit(os.getpid).result()

        def compare(job: Callable[[], list[float]], rounds: int) -> dict[str, tuple[float, float]]:
            times = [
                [
                    worker.submit(run_on, cores[turn % len(cores)], job).result()
                    for worker in workers
                ]
                for turn in range(rounds)
            ]
            means = np.min(times, axis=0).mean(axis=1).reshape(-1, 2).tolist()
            return {tier: (theirs, ours) for tier, (theirs, ours) in zip(tiers, means, strict=True)}

        yield compare


def print_row(name: str, by_tier: dict[str, tuple[float, float]]) -> None:
    cells = [
        f"{tier}: {theirs:7.2f} {ours:7.2f} {theirs / ours:5.2f}x"
        for tier, (theirs, ours) in by_tier.items()
    ]
    print(f"{name:10} {'    '.join(cells)}", flush=True)
