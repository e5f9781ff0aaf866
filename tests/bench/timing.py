"""Times a job, and loads libreticle so that its instruction set can be capped."""

import ctypes
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


def best_ms(
    job: Callable[[], object], passes: int, clock: Callable[[], float] = time.perf_counter
) -> float:
    """Return the shortest of the job's times, in ms."""
    times = []
    for _ in range(passes):
        start = clock()
        job()
        times.append((clock() - start) * 1e3)
    return min(times)


def load_library(build: Path) -> ctypes.CDLL:
    """Return the same instance of the library that the plugins in this process use."""
    library = ctypes.CDLL(str(build / "kernels" / "libreticle.so"))
    library.reticle_cpu_name.restype = ctypes.c_char_p
    return library


@contextmanager
def capped(library: ctypes.CDLL, tier: str) -> Iterator[None]:
    """Within the block, the kernels use no instruction set above `tier`."""
    library.reticle_cpu_set_cap(tier.encode(), None)
    try:
        yield
    finally:
        library.reticle_cpu_set_cap((os.environ.get("RETICLE_CPU") or "avx512").encode(), None)
