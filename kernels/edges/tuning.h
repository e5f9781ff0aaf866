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

/* The slope that rounding to 8 bits can hide, in grey levels per pixel. It is added to a pixel's
 * slope in quadrature. If it is lower, the steps of smooth shading count as print. If it is higher,
 * faint print is lost. Origin: not measured. */
#define EDGE_ROUNDING_SLOPE TUNED(EDGE_ROUNDING_SLOPE, 0.5F)

/* The distance between the 7x7 pixels at which an edge's ground is sampled, in pixels. If it is
 * lower, a blurred edge covers them all. If it is higher, they reach the plain ground beside a
 * grainy part. Origin: not measured. */
#define EDGE_GROUND_STRIDE TUNED(EDGE_GROUND_STRIDE, 2)

/* ---- Chains: chains.c ---- */

/* The longest link of a chain, in pixels. If it is lower, one missing point breaks a contour. If it
 * is higher, pieces of texture join up. Origin: it bridges one missing point of a diagonal. */
#define CHAIN_MAX_GAP TUNED(CHAIN_MAX_GAP, 2.9F)

/* The smallest cosine between the normals of two linked points. If it is lower, texture joins
 * contours. If it is higher, a sharp corner breaks its contour. Origin: a right angle turns in two
 * links of 45 degrees, whose cosine is 0.71. */
#define CHAIN_MIN_COSINE TUNED(CHAIN_MIN_COSINE, 0.6F)

/* The tangent of the largest angle between a link and its edge. If it is lower, noise breaks
 * contours. If it is higher, a chain jumps to a parallel edge. Origin: tan(35 degrees). */
#define CHAIN_MAX_SLANT TUNED(CHAIN_MAX_SLANT, 0.7F)

/* How far a link may run across its edge however short it is, in pixels. If it is lower, noise
 * breaks contours at close points. If it is higher, a chain jumps to a parallel edge. Origin: below
 * half a pixel, which parallel edges of one polarity never come as close as. */
#define CHAIN_MIN_JITTER TUNED(CHAIN_MIN_JITTER, 0.4F)

/* The cost of a link's length across the edge, where its length along the edge costs 1. If it is
 * lower, chains turn off into texture. If it is higher, they skip noisy points. Origin: not
 * measured. */
#define CHAIN_ACROSS_COST TUNED(CHAIN_ACROSS_COST, 2.0F)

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
