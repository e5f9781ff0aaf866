/* The table of the graph gradient's row kernels, and the definition of ReticleDnfr. The kernels
 * apply node.h to a run of nodes that is stored as one array per field. */
#pragma once

#include "core/memory.h"
#include "dnfr/node.h"

/* The maximum number of nodes in a run, chosen so that a few runs fit the cache. */
#define DNFR_RUN 256
/* The spare entries at each end of an array. They hold a grid's left and right neighbours, and keep
 * the arrays from lying a multiple of 4 KiB apart, where they would alias in the cache. */
#define DNFR_MARGIN 8
typedef double DnfrArray[DNFR_MARGIN + DNFR_RUN + DNFR_MARGIN]
    __attribute__((aligned(RETICLE_ALIGNMENT)));

typedef struct {
    DnfrArray sine, cosine, linear, angle, degree, vf;
} DnfrRun;

/* The kernels process the entries [first, end) of the arrays. */
typedef struct {
    /* Reads the state from pixel (x, y) on, and applies dnfr_node(). `run->degree` must be filled
     * already. */
    void (*prepare)(const DnfrJob *job, int x, int y, DnfrRun *run, int first, int end);
    /* Sums each node's neighbours into `sums->angle` and `sums->linear`. */
    void (*sum_on_grid)(const DnfrRun *const rows[3], bool diagonals, DnfrRun *sums, int first,
                        int end);
    /* Does the same for a general graph, from `node` on, and also fills the angle, linear and
     * degree of `own`. */
    void (*sum_on_graph)(const DnfrJob *job, size_t node, DnfrRun *sums, DnfrRun *own, int end);
    void (*read)(const DnfrChannel *channel, int x, int y, double *values, int n);
    /* Applies dnfr_result(), and stores the results from pixel (x, y) on. */
    void (*finish)(const DnfrJob *job, int x, int y, const DnfrRun *sums, const DnfrRun *own,
                   int first, int end);
} DnfrDsp;

extern const DnfrDsp dnfr_dsp_neon, dnfr_dsp_avx2, dnfr_dsp_avx512;

struct ReticleDnfr {
    DnfrGraph graph;
    ReticleScratch nodes;
};

/* Checks the arguments and fills `job`, except for `job->nodes`, which the caller provides. */
bool dnfr_job_init(DnfrJob *job, const DnfrGraph *graph, const ReticleDnfrState *state,
                   const ReticleDnfrWeights *weights, const ReticleImage *out, ReticleError *error);
