"""Run every test on a build folder, and end with "N passed, N failed, N skipped"."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

TESTS = Path(__file__).resolve().parent


def count_programs(build: Path, environment: dict[str, str]) -> Counter[str]:
    """Run the C programs, each of which prints TAP."""
    log = build / "meson-logs" / "testlog.json"
    log.unlink(missing_ok=True)
    command = ["meson", "test", "-C", str(build), "--no-rebuild", "--print-errorlogs"]
    status = subprocess.run(command, env=environment, check=False).returncode
    counts: Counter[str] = Counter()
    for record in log.read_text(encoding="utf-8").splitlines() if log.exists() else []:
        for line in json.loads(record).get("stdout", "").splitlines():
            if line.startswith("not ok "):
                counts["failed"] += 1
            elif line.startswith("ok "):
                counts["skipped" if "# SKIP" in line else "passed"] += 1
    # A crash or a leak fails a program without failing one of its lines.
    counts["failed"] = max(counts["failed"], status != 0)
    return counts


def count_pipelines(build: Path, environment: dict[str, str]) -> Counter[str]:
    report = build / "meson-logs" / "pipelines.xml"
    report.unlink(missing_ok=True)
    command = [sys.executable, "-m", "pytest", "-q", "-rsfE", f"--junitxml={report}"]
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
    if "address" not in str(option(build, "b_sanitize")):
        return {}
    runtime = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()
    return {
        "ASAN_OPTIONS": "allocator_may_return_null=1:fast_unwind_on_malloc=0",
        "LSAN_OPTIONS": f'suppressions="{TESTS}/leaks.supp":print_suppressions=0',
        "UBSAN_OPTIONS": "print_stacktrace=1",
        "G_SLICE": "always-malloc",
        # The stock plugin scanner and gst-launch are not built with the sanitizer.
        "GST_REGISTRY_FORK": "no",
        "RETICLE_TEST_PRELOAD": runtime,
    }


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    environment = os.environ | sanitizer_settings(build) | {"RETICLE_TEST_BUILD": str(build)}
    if environment.get("RETICLE_TEST_DATA"):
        environment["RETICLE_TEST_DATA"] = str(Path(environment["RETICLE_TEST_DATA"]).resolve())
    counts = count_programs(build, environment)
    if not option(build, "kernels_only"):
        counts += count_pipelines(build, environment)
    print(f"{counts['passed']} passed, {counts['failed']:d} failed, {counts['skipped']} skipped")
    return 1 if counts["failed"] or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
