/* The constants that change the pictures of view.h. core/tuning.h explains TUNED(). */
#pragma once

#include "core/tuning.h"

/* Automatic range */

/* The number of evenly spaced pixels from which the range is estimated, at most MAX_RANGE_SAMPLES.
 * Fewer make the range flicker from frame to frame, and below 1000 no outlier is discarded. More
 * take longer to sort. Origin: a prime, so that the samples do not fall into a few columns of a
 * frame whose size is a power of two; 6143 and 10239 change the picture. */
#define RANGE_SAMPLES TUNED(RANGE_SAMPLES, 8191)

/* The fraction of the samples that lies beyond each end of the range. With less, a few hot pixels
 * stretch the range and the picture goes dark. With more, real peaks saturate. Origin: view.h
 * documents the value to users; 0.00075 and 0.00125 change the picture. */
#define RANGE_OUTLIER_FRACTION TUNED(RANGE_OUTLIER_FRACTION, 0.001)

/* Colour scale */

/* The ratio that the log scale spans: a value at fraction f of the range is drawn at log(1 + (ratio
 * - 1) f) / log(ratio). A smaller ratio leaves a faint background black. A larger one spends the
 * colours on noise and flattens the peaks. Origin: three decades; 750 and 1250 change the
 * picture. */
#define LOG_SCALE_RATIO TUNED(LOG_SCALE_RATIO, 1000.0)

/* Outline */

/* An outline is one pixel thick, plus one for each of this many pixels of the picture's shorter
 * side. With less, the line hides the edge that it marks. With more, it vanishes when a large
 * picture is scaled to a screen. Origin: about the height of a window; 525 and 875 change the
 * picture. */
#define OUTLINE_PIXELS_PER_THICKNESS TUNED(OUTLINE_PIXELS_PER_THICKNESS, 700)
