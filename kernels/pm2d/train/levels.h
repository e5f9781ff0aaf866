/* The grey pyramid of a view, padded so that edges can be found up to its border. */
#pragma once

#include "edges/edges.h"
#include "pm2d/model.h"
#include "pm2d/train/view.h"

/* All zeros is an empty pyramid. */
typedef struct {
    const Pm2dView *view; /* must outlive the pyramid */
    int n_levels;
    int padding;       /* on every side, in pixels of level 0 */
    float noise, gain; /* the noise in 8-bit grey levels, and those per grey level of the picture */
    ReticleImage grey[RETICLE_PM2D_MAX_MODEL_LEVELS]; /* U8 */
} Pm2dLevels;

bool pm2d_levels_build(Pm2dLevels *levels, const Pm2dView *view, int n_levels, ReticleError *error);
void pm2d_levels_clear(Pm2dLevels *levels);

/* Returns a search for all of a level's edges that stand out from the noise. */
EdgeSearch pm2d_levels_search(const Pm2dLevels *levels, int level);

/* Drops the edges of a level that too few of the `n` other pyramids show. Those are of views that
 * are aligned with the edges' own, in position and in contrast. */
bool pm2d_keep_shared(EdgeContours *contours, int level, const Pm2dLevels *others, size_t n,
                      ReticleError *error);
