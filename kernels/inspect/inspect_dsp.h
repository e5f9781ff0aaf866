/* The inner loops of an inspection, which read a U8 or U16 frame bilinearly. Outside the frame, its
 * border pixels repeat. loops.h defines both. */
#pragma once

#include "core/image.h"

/* The number of probes in a batch, and of pixels between the nodes of a warp. */
#define INSPECT_LANES 16
/* In steps along a probe. */
#define INSPECT_MAX_REACH 64

typedef enum {
    INSPECT_RISING,
    INSPECT_FALLING,
} InspectDirection;

/* The edges of one direction that a batch of probes found. */
typedef struct {
    float offset[INSPECT_LANES]; /* from the probe's point, in steps */
    float slope[INSPECT_LANES];  /* in grey levels per step; 0 if there is no such edge */
    float bend[INSPECT_LANES];   /* the slope's second difference there, negated */
    float level[INSPECT_LANES];  /* the grey level at the edge */
} InspectEdgeLanes;

/* A batch of probes. Each reads the grey profile along a line through a point. */
typedef struct {
    int reach; /* edges are found up to this many steps and a half from the point */
    float x[INSPECT_LANES], y[INSPECT_LANES];
    float dx[INSPECT_LANES], dy[INSPECT_LANES]; /* one step, in pixels */
    /* Of the edges that have this fraction of the steepest one's slope, the nearest counts. */
    float min_share[INSPECT_LANES];

    InspectEdgeLanes edges[2];   /* by InspectDirection */
    float middle[INSPECT_LANES]; /* the grey level at the point */
} InspectProbes;

/* How a row of a frame is lit. Its pixel i has the grey level base(i) + gain(i) * (g - 128), where
 * g is that of the model. Both are polynomials, with the constant term first. */
typedef struct {
    float base[3], gain[2];
} InspectShading;

typedef struct {
    void (*probe)(const ReticleImage *frame, InspectProbes *probes);
    /* Samples `n_cells` times INSPECT_LANES points, and writes them as the model's grey levels.
     * Point k * INSPECT_LANES is (xs[k], ys[k]), and the others lie evenly between those. The
     * arrays include the node that ends the last cell. */
    void (*warp_row)(const ReticleImage *frame, const float *xs, const float *ys,
                     InspectShading shading, uint8_t *out, int n_cells);
} InspectDsp;

/* The C reference. */
extern const InspectDsp inspect_dsp_c;

/* Fills the table for this CPU. */
void inspect_dsp_init(InspectDsp *dsp);
void inspect_dsp_init_neon(InspectDsp *dsp);
void inspect_dsp_init_avx2(InspectDsp *dsp);
void inspect_dsp_init_avx512(InspectDsp *dsp);
