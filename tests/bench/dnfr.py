"""Times the graph gradient on a million nodes against a Numba loop over the edges."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import numba
import numpy as np

from bench import native
from bench.timing import best_ms, load_library
from kit.dnfr_reference import grid_edges

SIDE = 1000
WEIGHTS = (0.5, 0.3, 0.15, 0.05)
ROUNDS = 5


@numba.njit
def over_edges(edges: Any, phase: Any, epi: Any, vf: Any, degree: Any, out: Any) -> None:
    sums = np.zeros((5, len(out)))
    for edge in range(len(edges)):
        source, target = edges[edge, 0], edges[edge, 1]
        sums[0, target] += math.sin(phase[source])
        sums[1, target] += math.cos(phase[source])
        sums[2, target] += epi[source]
        sums[3, target] += vf[source]
        sums[4, target] += degree[source]
    for node in range(len(out)):
        n = max(degree[node], 1)
        phase_step = math.atan2(sums[0, node], sums[1, node]) - phase[node]
        out[node] = (degree[node] > 0) * (
            WEIGHTS[0] * ((phase_step + math.pi) % (2 * math.pi) - math.pi) / math.pi
            + WEIGHTS[1] * (sums[2, node] / n - epi[node])
            + WEIGHTS[2] * (sums[3, node] / n - vf[node])
            + WEIGHTS[3] * (sums[4, node] / n - degree[node])
        )


def run(build: Path) -> None:
    library, random = load_library(build), np.random.default_rng(1)
    state = random.uniform(-math.pi, math.pi, (3, SIDE, SIDE))
    grid = grid_edges(SIDE, SIDE)
    graphs = {
        "4-connected grid": (np.concatenate((grid, grid[:, ::-1])), True),
        "8 million random edges": (random.integers(0, SIDE * SIDE, (8_000_000, 2)), False),
    }
    print("\nA million nodes, F64, one thread, ms     Numba     ours")
    for name, (edges, is_grid) in graphs.items():
        theirs, ours = np.empty(SIDE * SIDE), np.empty((SIDE, SIDE))
        degree = np.bincount(edges[:, 1], minlength=SIDE * SIDE).astype(float)
        peer = partial(over_edges, edges, *state.reshape(3, -1), degree, theirs)
        own = native.dnfr_caller(library, None if is_grid else edges, state, WEIGHTS, ours)
        peer_ms, own_ms = np.min(
            [(best_ms(peer, 1), best_ms(own, 5)) for _ in range(ROUNDS)], axis=0
        )
        np.testing.assert_allclose(ours.ravel(), theirs, atol=1e-9)
        print(f"{name:36} {peer_ms:9.1f} {own_ms:8.2f} {peer_ms / own_ms:6.1f}x")
