/* The inside of a ReticleSpotFinder, and the steps of an analysis that both back ends share. */
#pragma once

#include "spots/spots.h"
#include "spots/summary.h"

struct ReticleSpotFinder {
    /* The settings. */
    SpotFrame threshold; /* its image and its mask are not set */
    bool has_range;
    size_t min_spot_size, min_spots, max_spots;
    uint8_t *user_mask; /* or NULL */
    int mask_width, mask_height;
    ReticleGeometry *geometry; /* or NULL */
    double d_min, d_max;

    /* What follows from the mask and the geometry for frames of `width` by `height`. */
    int width, height;
    uint64_t plan_id; /* differs for each plan in the process; 0 if one has to be made */
    const uint8_t *mask;
    ReticleScratch range_mask; /* the user's mask with the resolution range */
    IceProbes probes;
    double max_inverse_d;

    /* The last frame. */
    bool has_results;
    ReticleScratch bitmap, scratch;
    SpotLabeller labeller;
    SpotSummary summary;
    SpotTotals totals;
    size_t n_strong;
};

/* Checks the frame against the settings, and forgets the last results. Afterwards `bitmap` has room
 * for the frame, and the labeller waits for its strong pixels. The mask of `frame` is the host's.
 */
bool spot_finder_begin(ReticleSpotFinder *finder, const ReticleImage *image, SpotFrame *frame,
                       int n_threads, ReticleError *error);

/* Completes the results, after the labeller has had every strong pixel. */
bool spot_finder_end(ReticleSpotFinder *finder, const SpotTotals *totals, const IceVotes *votes,
                     size_t n_strong, ReticleError *error);
