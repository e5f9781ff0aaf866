"""Runs the benchmark that `./run bench [NAME]` names. `./run bench tuning` has its own package."""

import argparse
import os
import subprocess
from pathlib import Path

# The GPU is hidden from every benchmark but `gpu`.
WITH_GPU = dict(os.environ)
os.environ["CUDA_VISIBLE_DEVICES"] = ""
# The peers get one thread, as we do. They read these variables when they are imported.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

from bench import (
    beamline,
    belt,
    calibrate,
    camera,
    cbf,
    cell,
    chart,
    command,
    conv,
    dnfr,
    explain,
    fold,
    growth,
    match,
    photos,
    python,
    radial,
    readings,
    shadow,
    spots,
    top,
)


def time_kernels(build: Path) -> None:
    subprocess.run([build / "tests" / "check-kernels", "--bench"], check=True)


def time_gpu(build: Path) -> None:
    if (build / "tests" / "cuda" / "time-gpu").exists():
        subprocess.run([build / "tests" / "cuda" / "time-gpu"], env=WITH_GPU, check=True)
    else:
        print("No GPU speed: this build has no CUDA back end")


def main() -> None:
    benchmarks = {
        "match": match.run,
        "photos": photos.run,
        "top": top.run,
        "growth": growth.run,
        "belt": belt.run,
        "explain": explain.run,
        "calibrate": calibrate.run,
        "camera": camera.run,
        "cell": cell.run,
        "command": command.run,
        "fold": fold.run,
        "readings": readings.run,
        "beamline": beamline.run,
        "shadow": shadow.run,
        "cbf": cbf.run,
        "radial": radial.run,
        "spots": spots.run_kernel,
        "spots-stream": spots.run_stream,
        "conv": conv.run,
        "methods": conv.run_methods,
        "dnfr": dnfr.run,
        "python": python.run,
        "kernels": time_kernels,
        "gpu": time_gpu,
        "chart": chart.run,
    }
    parser = argparse.ArgumentParser(prog="./run bench")
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument(
        "name", nargs="?", choices=benchmarks, help="default: match, fold, conv and dnfr"
    )
    args = parser.parse_args()

    lines = Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines()
    models = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    cap = os.environ.get("RETICLE_CPU") or "none"
    print(f"{models[0] if models else 'CPU'}, {len(os.sched_getaffinity(0))} cores, cap: {cap}")
    for name in [args.name] if args.name else ["match", "fold", "conv", "dnfr"]:
        benchmarks[name](args.build)


if __name__ == "__main__":
    main()
