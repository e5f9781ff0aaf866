/* The constants that change which edges are found, and where. core/tuning.h explains TUNED(). */
#pragma once

#include "core/tuning.h"

/* ---- Edge detection: edges.c ---- */

/* The automatic threshold on an edge's slope, as a fraction of the picture's slope-weighted median
 * slope. If it is lower, surface texture and shading become edges. If it is higher, faint contours
 * of the part are lost. Origin: 0.225 loses 1 part; 0.375 passed. */
#define EDGE_MIN_SLOPE_FRACTION TUNED(EDGE_MIN_SLOPE_FRACTION, 0.3F)

/* The resolution of the histogram that gives that median, in bins per grey level per pixel. If it
 * is lower, the threshold of a faint picture is rounded down coarsely. If it is higher than 7.1,
 * the steepest slopes share the last bin. Origin: 3 loses 1 part; 5 passed. */
#define EDGE_BINS_PER_SLOPE TUNED(EDGE_BINS_PER_SLOPE, 4.0F)

/* The shortest contour that is kept, in pixels. If it is lower, specks of noise become edges. If it
 * is higher, small holes and marks are lost, most of all at coarse levels. Origin: 3 and 5
 * passed. */
#define EDGE_MIN_CONTOUR_LENGTH TUNED(EDGE_MIN_CONTOUR_LENGTH, 4)

/* ---- Edge probes: probe.h ---- */

/* The distance from a probe's axis to each of its two profiles, in pixels; at most 2. If it is
 * lower, both profiles read the same pixels, so noise is not averaged and the edge's direction is
 * uncertain. If it is higher, tight curves and corners bias the edge's position. Origin: 0.4688
 * loses 3 parts and raises the RMS of the photos by 26%; 0.7812 raises the RMS of the hard searches
 * by 55%. */
#define PROBE_SIDE_OFFSET TUNED(PROBE_SIDE_OFFSET, 0.625F)

/* How far ahead of a probe's point, and behind it, the grey step is sampled, in pixels; 1 to 3. If
 * it is lower, only part of a blurred edge's step is seen. If it is higher, the samples cross the
 * neighbouring edge of a thin feature. Origin: 1 loses 1 part; 3 passed. */
#define PROBE_STEP_DISTANCE TUNED(PROBE_STEP_DISTANCE, 2)

/* Of several slope peaks on one probe, the one with the largest product of slope and weight wins.
 * This is the weight 1 pixel from the point, where the weight at the point is 1. If it is lower, a
 * weak peak of noise at the point beats the true edge beside it. If it is higher, a strong
 * neighbouring edge captures the probe. Origin: 0.6375 passed; 1.063 raises the RMS of the hard
 * searches by 51%. */
#define PROBE_WEIGHT_AT_1 TUNED(PROBE_WEIGHT_AT_1, 0.85F)

/* The weight of a slope peak 2 pixels from the probe's point, where the weight at the point is 1.
 * If it is lower, a fit that starts 2 pixels off locks onto nearer texture. If it is higher, a
 * strong neighbouring edge captures the probe. Origin: 0.4125 and 0.6875 passed. */
#define PROBE_WEIGHT_AT_2 TUNED(PROBE_WEIGHT_AT_2, 0.55F)

/* The weight of a slope peak 3 pixels from the probe's point, where the weight at the point is 1.
 * If it is lower, a fit that starts 3 pixels off locks onto nearer texture. If it is higher, a
 * strong neighbouring edge captures the probe. Origin: 0.2625 and 0.4375 passed. */
#define PROBE_WEIGHT_AT_3 TUNED(PROBE_WEIGHT_AT_3, 0.35F)
