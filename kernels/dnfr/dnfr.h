/* The graph gradient of the dnfr element, computed in one fused pass. Each node has a phase, a
 * value `epi` and a frequency `vf`. The neighbours u of a node v are the sources of its incoming
 * edges; an edge that is listed twice counts twice.
 *
 *     g_phase = wrap(atan2(sum of sin phase[u], sum of cos phase[u]) - phase[v]) / pi, in [-1, 1)
 *     g_epi   = mean epi[u] - epi[v], and likewise g_vf, and g_topo of the nodes' degrees
 *     result  = the weighted sum of the four, or 0 for a node with no neighbours
 *
 * A term whose weight is 0 is skipped, so a NaN in it does not reach the result. The arithmetic is
 * in double precision. The result is the same bit for bit for every thread count, and on the vector
 * tiers and the GPU. Plain C may differ from those in the last digits. */
#pragma once

#include "../core/image.h"

#define RETICLE_DNFR_MAX_EDGES UINT32_MAX /* a symmetric graph's edges count twice */

/* A prepared graph, with scratch memory. Only one thread at a time may use it. */
typedef struct ReticleDnfr ReticleDnfr;

typedef struct {
    uint32_t source, target;
} ReticleDnfrEdge;

/* Creates a grid whose nodes are the pixels in row order. Each has `connectivity` (4 or 8)
 * neighbours, or fewer at the border. A grid stores no edge list. */
RETICLE_API ReticleDnfr *reticle_dnfr_new_grid(int width, int height, int connectivity,
                                               ReticleError *error);
/* Creates a graph from a list of edges, which is copied. With `symmetric`, each edge also counts in
 * the opposite direction. */
RETICLE_API ReticleDnfr *reticle_dnfr_new_graph(size_t n_nodes, const ReticleDnfrEdge *edges,
                                                size_t n_edges, bool symmetric,
                                                ReticleError *error);
RETICLE_API void reticle_dnfr_free(ReticleDnfr *graph);

/* The values of the nodes, as images of the output's size in any format, with the nodes in row
 * order. An image whose `data` is NULL is constant: 1 for `vf`, and 0 for the others. */
typedef struct {
    ReticleImage phase; /* radians; an integer format's whole range is one full circle */
    ReticleImage epi, vf;
    ReticleSentinel sentinel; /* counts as NaN, except in an integer phase */
} ReticleDnfrState;

typedef struct {
    double phase, epi, vf, topo;
    bool scale_by_vf; /* multiplies each result by the node's vf */
} ReticleDnfrWeights;

/* Computes the gradient of every node. `out` is F32 or F64. */
RETICLE_API bool reticle_dnfr_apply(ReticleDnfr *graph, const ReticleDnfrState *state,
                                    const ReticleDnfrWeights *weights, const ReticleImage *out,
                                    int n_threads, ReticleError *error);

#define RETICLE_DNFR_MAX_SMOOTHING 8.0

/* Returns the bytes of scratch memory that reticle_dnfr_orientation() needs. */
RETICLE_API size_t reticle_dnfr_orientation_size(int width, int height);

/* Derives a phase from a grey picture: twice the angle of its gradient, averaged over a Gaussian
 * with a standard deviation of `smoothing` pixels. `phase` becomes an F32 view into `memory`. */
RETICLE_API bool reticle_dnfr_orientation(const ReticleImage *grey, ReticleSentinel sentinel,
                                          double smoothing, void *memory, ReticleImage *phase,
                                          int n_threads, ReticleError *error);
