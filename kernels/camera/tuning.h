/* The constants that change the results of kernels/camera. core/tuning.h explains TUNED(). */
#pragma once

#include "core/tuning.h"

/* Pictures of more than 16 bits */

/* The fraction of a picture's values at each end that does not count as its bulk. With less, a few
 * hot pixels squeeze the picture into a few grey levels. With more, a small part on a plain ground
 * is no part of the bulk. Origin: set by design, at 20 of the pixels that are probed. */
#define WIDE_SAMPLE_TAIL TUNED(WIDE_SAMPLE_TAIL, 0.005)

/* How far values beyond the bulk are kept, in widths of the bulk. With less, a small bright part is
 * clipped. With more, outliers leave the bulk too few grey levels. Origin: set by design; the bulk
 * keeps at least 65536 / (2 * 64 + 1), or 508, grey levels. */
#define WIDE_SAMPLE_HEADROOM TUNED(WIDE_SAMPLE_HEADROOM, 64.0)
