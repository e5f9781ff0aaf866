"""Run the tests of a build folder, and end with "N passed, N failed, N skipped"."""

import argparse
import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import devices

TESTS = Path(__file__).resolve().parent
# Selects by name the pipeline tests that are most likely to find something under a sanitizer.
BAD_INPUT = "(bad or damaged or error or refused or mistake or edge_lists or skipped) and not cuda"


def run_programs(build: Path, environment: dict[str, str], *suites: str) -> Counter[str]:
    """Run the C programs of these meson suites, and count the TAP lines that they print."""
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
    # A crash or a leak fails a program without failing any of its lines.
    counts["failed"] = max(counts["failed"], status != 0)
    return counts


def run_on_gpu(build: Path, environment: dict[str, str], *, thorough: bool) -> Counter[str]:
    """Run the CUDA tests on a GPU, or on the stand-in if there is none."""
    gpu, standin = devices.gpu(build), devices.standin(build)
    if not gpu:
        return Counter(skipped=1)
    runs = [(gpu, ["cuda", "backends"] if thorough else ["cuda"])]
    if standin and thorough:
        runs += [(standin | devices.OPPOSITE_SCHEDULING, ["cuda", "standin"])]
    counts: Counter[str] = Counter()
    for settings, suites in runs:
        place = "Emulated" if "LD_LIBRARY_PATH" in settings else "On the GPU"
        print(f"{place}: {suites}", flush=True)
        counts += run_programs(build, environment | settings, *suites)
    return counts


def run_pytest(
    build: Path, environment: dict[str, str], folder: str, *options: str
) -> Counter[str]:
    """Run the Python tests in a folder of tests/, and count the outcomes in pytest's report."""
    report = build / "meson-logs" / f"{folder}.xml"
    report.unlink(missing_ok=True)
    command = [sys.executable, "-m", "pytest", "-q", "-rsfE", f"--junitxml={report}"]
    command += [f"tests/{folder}", *options]
    if folder == "pipelines":
        # One worker takes a whole file, so that the data which its tests share is generated once.
        command += [f"--numprocesses={min(len(os.sched_getaffinity(0)), 8)}", "--dist=loadfile"]
        # pytest-xdist waits for ever once it has replaced a worker that crashed.
        command += ["--max-worker-restart=0"]
    status = subprocess.run(command, cwd=TESTS.parent, env=environment, check=False).returncode
    counts: Counter[str] = Counter()
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else []:
        tags = {child.tag for child in case}
        if tags & {"failure", "error"}:
            counts["failed"] += 1
        else:
            counts["skipped" if "skipped" in tags else "passed"] += 1
    counts["failed"] = max(counts["failed"], status != 0)
    return counts


def asan_runtime(build: Path) -> str:
    """Return the path of the AddressSanitizer library that the build uses, gcc's or clang's."""
    libraries = subprocess.check_output(["ldd", build / "tests" / "check-kernels"], text=True)
    return str(re.findall(r"asan\S* => (.*) \(0x", libraries)[0])


def sanitizer_settings(build: Path) -> dict[str, str]:
    """Return the environment variables that the build's sanitizer needs, if it has one."""
    sanitizers = str(devices.build_option(build, "b_sanitize"))
    shared = {
        # GLib's slice allocator would hide allocations from the sanitizer.
        "G_SLICE": "always-malloc",
        # GStreamer's plugin scanner cannot load sanitized plugins, so scan in the process.
        "GST_REGISTRY_FORK": "no",
    }
    if "thread" in sanitizers:
        # die_after_fork=0 lets the tests of fork() start threads in the child.
        options = "ignore_noninstrumented_modules=1:allocator_may_return_null=1:die_after_fork=0"
        return shared | {"TSAN_OPTIONS": options}
    if "address" not in sanitizers:
        return {}
    return shared | {
        "ASAN_OPTIONS": f"allocator_may_return_null=1:{os.environ.get('ASAN_OPTIONS', '')}",
        "LSAN_OPTIONS": f'suppressions="{TESTS}/leaks.supp":print_suppressions=0',
        "UBSAN_OPTIONS": "print_stacktrace=1",
        # gst-launch-1.0 is not built with the sanitizer, so the pipeline tests preload it.
        "RETICLE_TEST_PRELOAD": asan_runtime(build),
    }


def scan_plugins(build: Path, environment: dict[str, str]) -> None:
    """Fill the registries now, or the first test would be blamed for other plugins' leaks."""
    settings = environment | {
        "LD_PRELOAD": environment["RETICLE_TEST_PRELOAD"],
        "ASAN_OPTIONS": "detect_leaks=0",
        "GST_PLUGIN_PATH": ":".join(str(p.parent) for p in build.glob("gst/*/libgstreticle?*.so")),
    }
    registries = {"registry": devices.NO_GPU}
    if gpu := devices.gpu(build):
        registries["registry-cuda"] = gpu
    for name, device in registries.items():
        registry = {"GST_REGISTRY": str(build / f"{name}.bin")}
        command = ["gst-inspect-1.0", "framefold"]
        subprocess.run(command, env=settings | device | registry, capture_output=True, check=True)


def run_suites(build: Path, environment: dict[str, str], suites: list[str]) -> Counter[str]:
    """Run only the C programs of these suites."""
    on_cpu = environment | devices.NO_GPU
    if "TSAN_OPTIONS" in environment:
        # Scanning plugins starts threads, and ThreadSanitizer checks nothing in the forked children
        # of a process that has threads. So a run with no test fills the registry first.
        run_programs(build, on_cpu | {"GST_CHECKS": "none"}, "rounds")
    counts = run_programs(build, on_cpu, *(set(suites) - {"cuda"}))
    if "cuda" in suites:
        counts += run_on_gpu(build, environment, thorough=False)
    return counts


def run_everything(build: Path, environment: dict[str, str], *, brief: bool) -> Counter[str]:
    if "RETICLE_TEST_PRELOAD" in environment:
        scan_plugins(build, environment)
    counts = run_on_gpu(build, environment, thorough=not brief)
    suites = ["kernels", "elements"] if brief else ["kernels", "elements", "rounds"]
    counts += run_programs(build, environment | devices.NO_GPU, *suites)
    if not devices.build_option(build, "kernels_only"):
        counts += run_pytest(build, environment, "pipelines", "-k", BAD_INPUT if brief else "")
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--brief", action="store_true", help="fewer rounds, and no slow tests")
    parser.add_argument("--suite", action="append", help="only the C programs of this suite")
    parser.add_argument("--install", action="store_true", help="only packaging and installing")
    parser.add_argument("--detector", action="store_true", help="only elements and detector jobs")
    parser.add_argument("--dials", action="store_true", help="only the tests that run DIALS")
    args = parser.parse_args()
    build = args.build.resolve()

    environment = os.environ | {"RETICLE_TEST_BUILD": str(build)}
    if environment.get("RETICLE_TEST_DATA"):
        environment["RETICLE_TEST_DATA"] = str(Path(environment["RETICLE_TEST_DATA"]).resolve())
    if args.brief:
        environment["RETICLE_TEST_BRIEF"] = "1"

    if args.install:
        selection = "not release" if args.brief else ""
        counts = run_pytest(build, environment | devices.NO_GPU, "install", "-m", selection)
    elif args.detector:
        counts = run_suites(build, environment, ["elements"])
        counts += run_pytest(build, environment, "pipelines", "-k", "detector and not cuda")
    elif args.dials:
        counts = run_pytest(build, environment | devices.NO_GPU, "dials")
    elif args.suite:
        counts = run_suites(build, environment | sanitizer_settings(build), args.suite)
    else:
        counts = run_everything(build, environment | sanitizer_settings(build), brief=args.brief)
    print(f"{counts['passed']} passed, {counts['failed']:d} failed, {counts['skipped']} skipped")
    return 1 if counts["failed"] or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
