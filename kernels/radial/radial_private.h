/* What the CPU and the GPU versions of the radial profile share. */
#pragma once

#include "radial/bins.h"
#include "radial/radial.h"

/* A band is a block of rows that one task works on. Its sums are its own, and the bands do not
 * depend on the number of threads, so neither does the order of a floating-point sum. */
typedef struct {
    RadialSum *sums;

    /* For each bin, the sum of the weights of the band's pixels that are set in `counted`. Few
     * pixels change between valid and invalid from one frame to the next, so these sums are
     * updated and not recomputed. */
    int64_t *weights;

    double *projection_weights; /* for each bin: the weights times the pixels' counts */
    uint64_t *row_counted;
    void *row_scratch;
} RadialBand;

struct ReticleRadial {
    RadialSettings settings;

    /* The rest is filled by reticle_radial_prepare(). */
    uint64_t serial; /* tells this preparation from any other in the process; 0 if there is none */
    RadialBins map;
    uint64_t *counted; /* a bitmap of the pixels that the last frame on the CPU counted */
    int n_bands;
    RadialBand *bands;
    void *band_memory;
    double *intensity, *sigma;
};

/* Checks a frame against the preparation, and fills `limits`. `*has_values` is false if the format
 * has no valid value. */
bool radial_check_frame(const ReticleRadial *radial, const ReticleImage *frame,
                        ReticleValidRange range, RadialLimits *limits, bool *has_values,
                        ReticleError *error);

/* Stores a bin's result, from the sums of its values and of its weights. */
void radial_finish_bin(ReticleRadial *radial, int bin, double sum, double weight);
