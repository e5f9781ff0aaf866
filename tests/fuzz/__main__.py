"""Run each fuzzer of a build for a given time. An input that fails is kept in BUILD/corpus."""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fuzz.seeds import SEEDS

TESTS = Path(__file__).resolve().parents[1]


def fuzz(build: Path, name: str, seconds: int) -> bool:
    corpus = build / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[name]()):
        (corpus / f"seed-{number}").write_bytes(seed)
    options = [
        f"-max_total_time={seconds}",
        "-timeout=60",
        "-malloc_limit_mb=8192",
        f"-artifact_prefix={corpus}-",
    ]
    settings = {
        # libFuzzer links libstdc++ ahead of the sanitizer, but libstdc++ replaces no malloc().
        "ASAN_OPTIONS": "allocator_may_return_null=1:verify_asan_link_order=0",
        "LSAN_OPTIONS": f'suppressions="{TESTS}/leaks.supp":print_suppressions=0',
        "G_DEBUG": "fatal-warnings",
        "G_SLICE": "always-malloc",
        "GST_REGISTRY_DISABLE": "yes",
    }
    command = [str(build / "tests" / "fuzz" / f"fuzz-{name}"), *options, str(corpus)]
    done = subprocess.run(
        command,
        env=os.environ | settings,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    lines = done.stderr.splitlines()
    print(
        f"{name}:",
        "\n".join(lines[-60:] if done.returncode else [line for line in lines if "DONE" in line]),
        flush=True,
    )
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("seconds", type=int, nargs="?", default=10)
    args = parser.parse_args()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = sum(pool.map(lambda name: fuzz(args.build, name, args.seconds), SEEDS))
    print(f"{passed} passed, {len(SEEDS) - passed} failed, 0 skipped")
    return passed < len(SEEDS)


if __name__ == "__main__":
    sys.exit(main())
