/* The row kernels of the graph gradient: node.h on a run of nodes, with an array for each field. */
#pragma once

#include "core/memory.h"
#include "dnfr/node.h"

#define DNFR_RUN 256
/* Room for a grid's neighbours, which also keeps the arrays from lying a multiple of 4 KiB apart.
 */
#define DNFR_MARGIN 8
typedef double DnfrArray[DNFR_MARGIN + DNFR_RUN + DNFR_MARGIN]
    __attribute__((aligned(RETICLE_ALIGNMENT)));

typedef struct {
    DnfrArray sine, cosine, linear, angle, degree, vf;
} DnfrRun;

/* Each takes the places from `first` up to `end` of the arrays. */
typedef struct {
    /* From (x, y) on in the frame. `degree` has to be there. */
    void (*prepare)(const DnfrJob *job, int x, int y, DnfrRun *run, int first, int end);
    /* Into angle and linear. */
    void (*sum_on_grid)(const DnfrRun *const rows[3], bool diagonals, DnfrRun *sums, int first,
                        int end);
    /* The same from `node` on, and it fills the rest of `own` but vf. */
    void (*sum_on_graph)(const DnfrJob *job, size_t node, DnfrRun *sums, DnfrRun *own, int end);
    void (*read)(const DnfrChannel *channel, int x, int y, double *values, int n);
    void (*finish)(const DnfrJob *job, int x, int y, const DnfrRun *sums, const DnfrRun *own,
                   int first, int end);
} DnfrDsp;

extern const DnfrDsp dnfr_dsp_neon, dnfr_dsp_avx2, dnfr_dsp_avx512;

struct ReticleDnfr {
    DnfrGraph graph;
    ReticleScratch nodes;
};

/* Checks the arguments. `nodes` is left to the caller. */
bool dnfr_job_init(DnfrJob *job, const DnfrGraph *graph, const ReticleDnfrState *state,
                   const ReticleDnfrWeights *weights, const ReticleImage *out, ReticleError *error);
