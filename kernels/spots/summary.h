/* Gathers a frame's spots into what is reported of them: their count, a list of the most intense,
 * the resolution, and whether there is ice. Its memory does not grow with the number of spots. */
#pragma once

#include "spots/ice.h"
#include "spots/label.h"

/* The bins of the histograms of the spots' 1/d, from 0 to the frame's largest. */
#define SPOT_SHELLS 4096

typedef struct {
    size_t min_spot_size, max_spots;
    const ReticleGeometry *geometry; /* or NULL */
    double max_inverse_d;            /* of the frame, in 1/angstrom */
} SpotSummarySettings;

/* A struct of all zeros is ready for spot_summary_start(). */
typedef struct {
    /* The results, once the summary is finished. */
    size_t count;
    SpotComponent *list;
    size_t list_length;
    double resolution;
    bool has_ice;

    /* Private. */
    SpotSummarySettings settings;
    ReticleScratch list_memory;
    bool is_cut, is_out_of_memory;
    SpotComponent weakest; /* of the spots that the last cut kept */
    IceSpots ice_spots;
    uint32_t shells[2][SPOT_SHELLS]; /* of the spots off the ice rings (0), and on them (1) */
} SpotSummary;

void spot_summary_start(SpotSummary *summary, const SpotSummarySettings *settings);

/* A SpotComponentSink for a SpotSummary. */
void spot_summary_add(void *context, const SpotComponent *component);

/* `votes` is NULL if the frame does not show enough of the ice rings. */
bool spot_summary_finish(SpotSummary *summary, const IceVotes *votes, ReticleError *error);

void spot_summary_clear(SpotSummary *summary);
