/* The constants that change the spot finder's resolution and its verdict on ice. The strong pixels
 * and the spots depend on none of them. core/tuning.h explains TUNED().
 *
 * Distances between rings are differences of 1/d, in 1/angstrom. */
#pragma once

#include "core/tuning.h"

/* Resolution */

/* The share of the spots that may lie beyond the resolution. With less, a few zingers or hot
 * clusters near the frame's corners decide it. With more, it understates how far the crystal
 * diffracts. Origin: spots.h documents the value to users. */
#define RESOLUTION_OUTLIER_FRACTION TUNED(RESOLUTION_OUTLIER_FRACTION, 0.05)

/* The outermost spots that never decide the resolution, however few the frame has. With fewer, one
 * stray spot decides it for a weak hit. Origin: a judgement, not measured. */
#define RESOLUTION_MIN_OUTLIERS TUNED(RESOLUTION_MIN_OUTLIERS, 2)

/* The fewest spots that give a resolution, which must exceed RESOLUTION_MIN_OUTLIERS. Origin:
 * spots.h documents the value to users. */
#define RESOLUTION_MIN_SPOTS TUNED(RESOLUTION_MIN_SPOTS, 5)

/* Ice */

/* A ring is looked for at its nominal place and this far to each side. A smaller step misses a
 * sharp ring when the distance is a little off, and a larger one misses it in between. Origin:
 * 0.7% of 1/d at 3.67 angstrom, which is more than a beamline's distance is usually off. */
#define ICE_RING_STEP TUNED(ICE_RING_STEP, 0.002)

/* The distance from a ring to the two circles that give its background. A smaller one lies in a
 * broad ring's wings, and a larger one in the next ring's. Origin: half the distance between the
 * rings at 3.90 and 3.67 angstrom. */
#define ICE_BACKGROUND_OFFSET TUNED(ICE_BACKGROUND_OFFSET, 0.008)

/* Spots within this distance of a ring count as on it. A smaller one misses a ring's spots when the
 * distance is a little off, and a larger one adds the crystal's own. Origin: one and a half
 * ICE_RING_STEP. */
#define ICE_SPOT_BAND TUNED(ICE_SPOT_BAND, 0.003)

/* Spots from ICE_SPOT_BAND to this distance from a ring give the number to expect by chance. A
 * smaller one leaves too few, and a larger one takes in the next ring's. Origin: the distance
 * between the two nearest rings, less ICE_SPOT_BAND. */
#define ICE_SPOT_BACKGROUND TUNED(ICE_SPOT_BACKGROUND, 0.013)

/* The standard deviations by which a ring must exceed its background. With fewer, noise gives ice,
 * and with more, faint rings are missed. Origin: chance passes one such test in 30,000, and ice
 * needs two rings to pass. */
#define ICE_SIGNIFICANCE TUNED(ICE_SIGNIFICANCE, 4.0)
