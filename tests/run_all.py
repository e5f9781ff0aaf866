"""Run the tests of a build folder, and end with "N passed, N failed, N skipped"."""

import argparse
import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import devices

TESTS = Path(__file__).resolve().parent
# The launch lines that are most likely to find something under a sanitizer.
BAD_INPUT = "(bad or damaged or error or refused or mistake or edge_lists or skipped) and not cuda"


def count_programs(build: Path, environment: dict[str, str], *suites: str) -> Counter[str]:
    """Run the C programs of those suites, each of which prints TAP."""
    log = build / "meson-logs" / "testlog.json"
    log.unlink(missing_ok=True)
    command = ["meson", "test", "-C", str(build), "--no-rebuild", "--print-errorlogs"]
    command += [f"--suite={suite}" for suite in suites]
    status = subprocess.run(command, env=environment, check=False).returncode
    counts: Counter[str] = Counter()
    for record in log.read_text(encoding="utf-8").splitlines() if log.exists() else []:
        for line in json.loads(record).get("stdout", "").splitlines():
            if line.startswith("not ok "):
                counts["failed"] += 1
            elif line.startswith("# ") and "soak" in suites:
                print(line)
            elif line.startswith("ok "):
                counts["skipped" if "# SKIP" in line else "passed"] += 1
    # A crash or a leak fails a program without failing one of its lines.
    counts["failed"] = max(counts["failed"], status != 0)
    return counts


def count_on_gpu(build: Path, environment: dict[str, str], *, thorough: bool) -> Counter[str]:
    """Run the CUDA tests on a GPU, or on the stand-in."""
    gpu, standin = devices.gpu(build), devices.standin(build)
    if not gpu:
        return Counter(skipped=1)
    runs = [(gpu, ["cuda", "elements"] if thorough else ["cuda"])]
    if standin and thorough:
        runs += [(standin | devices.OTHER_WAY_ROUND, ["cuda", "standin"])]
    counts: Counter[str] = Counter()
    for settings, suites in runs:
        print(
            f"{'Emulated' if 'LD_LIBRARY_PATH' in settings else 'On the GPU'}: {suites}", flush=True
        )
        counts += count_programs(build, environment | settings, *suites)
    return counts


def count_scripts(
    build: Path, environment: dict[str, str], folder: str, *options: str
) -> Counter[str]:
    report = build / "meson-logs" / f"{folder}.xml"
    report.unlink(missing_ok=True)
    command = [sys.executable, "-m", "pytest", "-q", "-rsfE", f"--junitxml={report}"]
    command += [f"tests/{folder}", *options]
    if folder == "pipelines":
        command.append(f"--numprocesses={min(len(os.sched_getaffinity(0)), 8)}")
    status = subprocess.run(command, cwd=TESTS.parent, env=environment, check=False).returncode
    counts: Counter[str] = Counter()
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else []:
        tags = {child.tag for child in case}
        failed = tags & {"failure", "error"}
        counts["failed" if failed else "skipped" if "skipped" in tags else "passed"] += 1
    counts["failed"] = max(counts["failed"], status != 0)
    return counts


def option(build: Path, name: str) -> object:
    options = json.loads((build / "meson-info" / "intro-buildoptions.json").read_text())
    return next(entry["value"] for entry in options if entry["name"] == name)


def sanitizer_settings(build: Path) -> dict[str, str]:
    if "thread" in str(option(build, "b_sanitize")):
        return {
            "TSAN_OPTIONS": "ignore_noninstrumented_modules=1",
            "G_SLICE": "always-malloc",
            "GST_REGISTRY_FORK": "no",
        }
    if "address" not in str(option(build, "b_sanitize")):
        return {}
    runtime = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()
    return {
        "ASAN_OPTIONS": "allocator_may_return_null=1:fast_unwind_on_malloc=0:malloc_context_size=7",
        "LSAN_OPTIONS": f'suppressions="{TESTS}/leaks.supp":print_suppressions=0',
        "UBSAN_OPTIONS": "print_stacktrace=1",
        "G_SLICE": "always-malloc",
        # The stock plugin scanner and gst-launch are not built with the sanitizer.
        "GST_REGISTRY_FORK": "no",
        "RETICLE_TEST_PRELOAD": runtime,
    }


def scan_plugins(build: Path, environment: dict[str, str]) -> None:
    """Fill the registries now, or the first test would be blamed for other plugins' leaks."""
    settings = environment | {
        "LD_PRELOAD": environment["RETICLE_TEST_PRELOAD"],
        "ASAN_OPTIONS": "detect_leaks=0",
        "GST_PLUGIN_PATH": ":".join(str(p.parent) for p in build.glob("gst/*/libgstreticle?*.so")),
    }
    for name, device in ("registry", devices.NO_GPU), ("registry-cuda", devices.gpu(build)):
        registry = {"GST_REGISTRY": str(build / f"{name}.bin")}
        command = ["gst-inspect-1.0", "framefold"]
        subprocess.run(command, env=settings | device | registry, capture_output=True, check=True)


def count_build(build: Path, suites: list[str] | None, *, brief: bool) -> Counter[str]:
    environment = os.environ | sanitizer_settings(build) | {"RETICLE_TEST_BUILD": str(build)}
    if environment.get("RETICLE_TEST_DATA"):
        environment["RETICLE_TEST_DATA"] = str(Path(environment["RETICLE_TEST_DATA"]).resolve())
    if brief:
        environment["RETICLE_TEST_BRIEF"] = "1"
    if "TSAN_OPTIONS" in environment:
        # Scanning plugins starts threads, and it is blind in the children of such a process.
        count_programs(build, environment | devices.NO_GPU | {"GST_CHECKS": "none"}, "rounds")
    if suites:
        on_cpu = count_programs(build, environment | devices.NO_GPU, *(set(suites) - {"cuda"}))
        return (
            on_cpu + count_on_gpu(build, environment, thorough=False)
            if "cuda" in suites
            else on_cpu
        )
    sanitized = "RETICLE_TEST_PRELOAD" in environment
    if sanitized:
        scan_plugins(build, environment)
    counts = count_on_gpu(build, environment, thorough=not brief)
    suites = ["kernels", "elements"] if brief else ["kernels", "elements", "rounds"]
    counts += count_programs(build, environment | devices.NO_GPU, *suites)
    if not option(build, "kernels_only"):
        counts += count_scripts(build, environment, "pipelines", "-k", BAD_INPUT if brief else "")
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--brief", action="store_true", help="leave out the longest")
    parser.add_argument("--suite", action="append", help="only the C programs of this suite")
    parser.add_argument("--install", action="store_true", help="only packaging and installing")
    args = parser.parse_args()
    build = args.build.resolve()
    if args.install:
        counts = count_scripts(build, os.environ | devices.NO_GPU, "install")
    else:
        counts = count_build(build, args.suite, brief=args.brief)
    print(f"{counts['passed']} passed, {counts['failed']:d} failed, {counts['skipped']} skipped")
    return 1 if counts["failed"] or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
