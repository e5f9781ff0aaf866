"""Runs the reticle command, alone or on several ranks."""

import json
import subprocess

from support import environment


def reticle(*arguments, status=0):
    """Return the lines of JSON and the complaint.

    A run that succeeds must print no complaint, and one that fails exactly one, so that the failure
    which a test expects cannot hide another.
    """
    done = subprocess.run(
        ["reticle", *map(str, arguments)],
        env=environment(),
        capture_output=True,
        timeout=120,
        check=False,
    )
    complaints = done.stderr.decode(errors="replace")
    assert done.returncode == status, complaints
    assert len(complaints.splitlines()) == (status != 0), complaints
    return [json.loads(line) for line in done.stdout.splitlines()], complaints


def started(*arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(
        ["reticle", *map(str, arguments)], env=environment(), text=True, **pipes
    )


def mpirun(*programs):
    """Run mpirun. Each program is a number of ranks and their command line."""
    words = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader"]
    # These spare each process the search for network cards and GPUs.
    words += ["--mca", "pml", "ob1"]
    settings = environment(HWLOC_PLUGINS_PATH="/nonexistent")
    # A sanitizer is preloaded into the ranks, but not into mpirun itself.
    preload = ["env", f"LD_PRELOAD={settings.pop('LD_PRELOAD', '')}"]
    for n_ranks, program in programs:
        words += ["-n", str(n_ranks), *preload, *program, ":"]
    return subprocess.run(
        words[:-1], env=settings, capture_output=True, text=True, timeout=120, check=False
    )
