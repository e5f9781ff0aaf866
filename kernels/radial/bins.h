/* Each pixel's bin and correction, for one geometry, mask and choice of bins. radial_dsp.h defines
 * open pixels, runs and the layout of a bitmap. */
#pragma once

#include "radial/radial_dsp.h"
#include "scattering/geometry.h"

/* A correction of 1, which is the largest, is stored as this weight. */
#define RADIAL_UNIT_WEIGHT 2147483648.0

typedef struct {
    ReticleRadialUnit unit;
    int n_bins;
    double min, max; /* NaN: from the pixels */
    bool solid_angle;
    double polarization; /* NaN: none */
} RadialSettings;

typedef struct {
    size_t first_run, n_runs; /* in `run_bins`; a row with no open pixel has no runs */
    int longest_run;
    double min, max; /* of the positions of the row's pixels that are not masked */
} RadialRowInfo;

/* A zeroed struct is an empty map. */
typedef struct {
    int width, height, n_bins;
    size_t row_words; /* of a bitmap */
    double min, max;
    uint16_t *bins;    /* for each pixel */
    uint32_t *weights; /* for each pixel; 0 if and only if it is not open */
    uint64_t *open, *run_ends;
    uint16_t *run_bins;
    RadialRowInfo *rows;
} RadialBins;

/* Fills an empty map. `geometry` must have the frame's size. After a failure the map must still be
 * cleared. */
bool radial_bins_build(RadialBins *map, const RadialSettings *settings,
                       const ReticleGeometry *geometry, int width, int height, const uint8_t *mask,
                       int n_threads, ReticleError *error);
void radial_bins_clear(RadialBins *map);
