/* The fused graph gradient. Each node has a phase, a value `epi` and a frequency `vf`. Its
 * neighbours are the sources of its incoming edges, each as often as it is listed.
 *
 *     g_phase = wrap(atan2(sum of sin phase[u], sum of cos phase[u]) - phase[v]) / pi, in [-1, 1)
 *     g_epi   = mean epi[u] - epi[v], and likewise g_vf, and g_topo of the nodes' degrees
 *     result  = the weighted sum of the four, or 0 for a node with no neighbours
 *
 * A term whose weight is 0 is left out, so a NaN in it does no harm. The work is in double
 * precision, and every thread count gives the same bits. So do the vector tiers and the GPU; plain
 * C may differ from them in the last places. */
#pragma once

#include "../core/image.h"

#define RETICLE_DNFR_MAX_EDGES UINT32_MAX /* with a symmetric graph's counted twice */

/* A graph, prepared once, and scratch memory. One thread at a time may use it. */
typedef struct ReticleDnfr ReticleDnfr;

typedef struct {
    uint32_t source, target;
} ReticleDnfrEdge;

/* Pixels in row order, with 4 or 8 neighbours; fewer at the border. It needs no edge list. */
RETICLE_API ReticleDnfr *reticle_dnfr_new_grid(int width, int height, int connectivity,
                                               ReticleError *error);
/* In a symmetric graph each edge also counts the other way. */
RETICLE_API ReticleDnfr *reticle_dnfr_new_graph(size_t n_nodes, const ReticleDnfrEdge *edges,
                                                size_t n_edges, bool symmetric,
                                                ReticleError *error);
RETICLE_API void reticle_dnfr_free(ReticleDnfr *graph);

/* Images of the output's size, in any formats, whose pixels are the nodes in row order. One with no
 * data is constant: `vf` 1, and the others 0. */
typedef struct {
    ReticleImage phase; /* radians; of an integer format, the whole range is one turn */
    ReticleImage epi, vf;
    ReticleSentinel sentinel; /* counts as NaN, except in an integer phase */
} ReticleDnfrState;

typedef struct {
    double phase, epi, vf, topo;
    bool scale_by_vf; /* multiplies each result by the node's vf */
} ReticleDnfrWeights;

/* `out` is F32 or F64. */
RETICLE_API bool reticle_dnfr_apply(ReticleDnfr *graph, const ReticleDnfrState *state,
                                    const ReticleDnfrWeights *weights, const ReticleImage *out,
                                    int n_threads, ReticleError *error);

#define RETICLE_DNFR_MAX_SMOOTHING 8.0

/* The scratch memory that the next function needs, in bytes. */
RETICLE_API size_t reticle_dnfr_orientation_size(int width, int height);

/* A phase for a grey picture: twice the angle of its gradient, averaged with a standard deviation
 * of `smoothing` pixels. `phase` becomes an F32 view into `memory`. */
RETICLE_API bool reticle_dnfr_orientation(const ReticleImage *grey, ReticleSentinel sentinel,
                                          double smoothing, void *memory, ReticleImage *phase,
                                          int n_threads, ReticleError *error);
