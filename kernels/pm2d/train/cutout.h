/* Turns a picture's transparency into the part's outline, or into a mask. */
#pragma once

#include "pm2d/train/view.h"

/* Replaces what a U8 view with no mask hides under `alpha`, which is U8 from 0 to 255. If the
 * transparent pixels are the ground round the part, the view becomes a cut-out, and
 * `*has_inner_edges` says whether the part shows more than its outline. Otherwise they become the
 * view's mask. */
bool pm2d_apply_alpha(Pm2dView *view, const ReticleImage *alpha, bool *has_inner_edges,
                      ReticleError *error);
