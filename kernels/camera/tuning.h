/* The constants that change the results of kernels/camera. core/tuning.h explains TUNED(). */
#pragma once

#include "core/tuning.h"

/* The choice of a mix. Steps are in the 8-bit grey levels of mix.c's thumbnail. */

/* The fraction of the steps within a region that are smaller than its texture. With less, glints
 * and grain do not count. With more, a printed mark counts as texture. Origin: chosen on colour
 * photos of screws, nuts, circuit boards and sweets. */
#define MIX_TEXTURE_QUANTILE TUNED(MIX_TEXTURE_QUANTILE, 0.85F)

/* The texture that every mix is taken to have. With less, a mix with little contrast wins because
 * compression has smoothed it. With more, faint colour edges are left to luma. Origin: about the
 * step between two blocks of chroma in a JPEG photo. */
#define MIX_MIN_TEXTURE TUNED(MIX_MIN_TEXTURE, 4.0F)

/* How many times its texture a mix's step must be to show. With less, luma is kept for a part that
 * is as bright as its ground. With more, no mix shows a textured part. Origin: chosen on the same
 * photos. */
#define MIX_MIN_STEP_OVER_TEXTURE TUNED(MIX_MIN_STEP_OVER_TEXTURE, 2.0F)

/* The fraction of a mix's range at which a step shows whatever the texture. With less, glints keep
 * a part with luma. With more, a densely printed part leaves it. Origin: the share of a typical
 * edge that training asks of a model's edges. */
#define MIX_STRONG_STEP TUNED(MIX_STRONG_STEP, 0.3F)

/* The fraction of a step in colour that a mix must keep to show it. With less, luma is kept for an
 * edge that a change of the light would erase. With more, strong colours leave luma needlessly.
 * Origin: luma keeps 0.45 of a step from black to red, and 0.17 of one to blue. */
#define MIX_MIN_SHARE_OF_STEP TUNED(MIX_MIN_SHARE_OF_STEP, 0.25F)

/* The fraction of the step between two regions that must be chroma. With less, a noisy grey part
 * leaves luma for a mix with slightly less noise. With more, a dark part on wood stays with luma.
 * Origin: set by design. */
#define MIX_MIN_CHROMA TUNED(MIX_MIN_CHROMA, 0.2F)

/* The fraction of a boundary that a mix must show and luma miss. With less, ordinary parts leave
 * luma. With more, a shadow along one side keeps a part with luma. Origin: chosen on the same
 * photos. */
#define MIX_MIN_MISSED_FRACTION TUNED(MIX_MIN_MISSED_FRACTION, 0.4F)

/* The missed length, as a fraction of the boundary that luma shows best. With less, a coloured
 * detail decides the mix. With more, print on a part outweighs its outline. Origin: set by design.
 */
#define MIX_MIN_GAIN_IN_LENGTH TUNED(MIX_MIN_GAIN_IN_LENGTH, 0.5F)

/* The missed length in the thumbnail's pixels. With less, chroma noise decides the mix. With more,
 * the smallest parts stay with luma. Origin: the outline of a square of 6 pixels. */
#define MIX_MIN_BOUNDARY_LENGTH TUNED(MIX_MIN_BOUNDARY_LENGTH, 24.0F)

/* The texture below which the choice among mixes goes by contrast. With less, the smoothest mix
 * wins although its edge is too faint to trace. With more, grain and glints come back. Origin:
 * chosen on photos of screws in wood. */
#define MIX_TOLERATED_TEXTURE TUNED(MIX_TOLERATED_TEXTURE, 8.0F)

/* The fraction of the ground's light that a shadow or a dent takes. With less, a mix is chosen in
 * which those look like the part. With more, contrast is given up to hide them. Origin: set by
 * design; with 0, models of screws also fit empty holes. */
#define MIX_SHADOW_DEPTH TUNED(MIX_SHADOW_DEPTH, 0.25F)

/* The fraction of the steps within the regions that every mix is credited with keeping. With less,
 * a few noisy steps decide the mix of a plain part. With more, inner detail counts for less.
 * Origin: set by design. */
#define MIX_LEAST_KEPT TUNED(MIX_LEAST_KEPT, 0.02F)

/* How many times brighter than its picture a frame may be before a mix clips. With less, edges are
 * cut off. With more, faint edges get fewer grey levels. Origin: one stop of exposure. */
#define MIX_EXPOSURE_HEADROOM TUNED(MIX_EXPOSURE_HEADROOM, 2.0F)

/* The most that the magnitudes of a chosen mix's weights add up to. With less, a faint colour edge
 * is lost to rounding. With more, other colours in the frame are clipped. Origin: the plain
 * difference of two channels. */
#define MIX_MAX_GAIN TUNED(MIX_MAX_GAIN, 2.0F)

/* Pictures of more than 16 bits */

/* The fraction of a picture's values at each end that does not count as its bulk. With less, a few
 * hot pixels squeeze the picture into a few grey levels. With more, a small part on a plain ground
 * is no part of the bulk. Origin: set by design, at 20 of the pixels that are probed. */
#define WIDE_SAMPLE_TAIL TUNED(WIDE_SAMPLE_TAIL, 0.005)

/* How far values beyond the bulk are kept, in widths of the bulk. With less, a small bright part is
 * clipped. With more, outliers leave the bulk too few grey levels. Origin: set by design; the bulk
 * keeps at least 65536 / (2 * 64 + 1), or 508, grey levels. */
#define WIDE_SAMPLE_HEADROOM TUNED(WIDE_SAMPLE_HEADROOM, 64.0)
