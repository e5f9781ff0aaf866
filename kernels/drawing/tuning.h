/* The constants that change what is read of a drawing. docs/tuning.md describes an entry. */
#pragma once

#include "core/tuning.h"

/* How far an arc may lie from the spline or ellipse that it stands for, as a fraction of the size
 * of that piece of the curve. If it is lower, a curve takes more arcs. If it is higher, edges move.
 * Origin: 0.01 pixels on a curve that spans 1000. Not measured. */
#define DRAWING_CURVE_TOLERANCE TUNED(DRAWING_CURVE_TOLERANCE, 1e-5)

/* The widest gap between two ends that is closed, in millimetres. If it is lower, files with
 * rounded numbers have open outlines. If it is higher, a missing line goes unnoticed. Origin: two
 * numbers that were rounded to 0.01 mm differ by up to 0.014 mm. Not measured. */
#define DRAWING_MAX_GAP TUNED(DRAWING_MAX_GAP, 0.02)

/* The same as a fraction of the drawing's size, which is the tighter limit for a part under 20 mm.
 * Origin: a pixel, if the part spans 1000. Not measured. */
#define DRAWING_MAX_GAP_FRACTION TUNED(DRAWING_MAX_GAP_FRACTION, 1e-3)

/* How far a contour may lie from a circle and still be one, as a fraction of the radius. If it is
 * lower, circles of Bezier curves with rounded numbers are not measured. If it is higher, short
 * slots count as round. Origin: four Bezier curves are off by 0.0003, and rounding to 0.01 mm moves
 * a radius of 2.5 mm by 0.002. Not measured. */
#define DRAWING_CIRCLE_TOLERANCE TUNED(DRAWING_CIRCLE_TOLERANCE, 2.5e-3)
