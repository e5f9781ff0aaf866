/* Least-squares fits that outliers do not disturb. */
#pragma once

#include <stdbool.h>

#include "geometry/geometry.h"

#define INSPECT_MAX_TERMS 9
#define INSPECT_MAX_ROWS 256

/* Rows of a linear system: each value is about the sum of its terms times the coefficients. */
typedef struct {
    int n_rows, n_terms;
    float terms[INSPECT_MAX_ROWS][INSPECT_MAX_TERMS];
    float values[INSPECT_MAX_ROWS];
} InspectSystem;

/* Improves the coefficients by `n_rounds` of least squares with Tukey's weights. Residuals up to
 * about `noise` always count fully. A coefficient that the rows leave open keeps its value. Returns
 * the robust standard deviation of the residuals before the last round. */
float inspect_fit(const InspectSystem *system, float noise, int n_rounds, double *coefficients);

typedef struct {
    double x, y, radius;
} InspectCircle;

/* Improves a circle so that it fits `n` points, where `noise` is as above. Of many points, an even
 * selection is used. */
void inspect_fit_circle(const GeoPoint *points, int n, float noise, InspectCircle *circle);

/* Fits a circle with no first guess, and with all points alike. Returns false for a line. */
bool inspect_guess_circle(const GeoPoint *points, int n, InspectCircle *circle);

/* Returns the distance of a point from a circle, which is negative inside. */
static inline double inspect_circle_distance(InspectCircle circle, GeoPoint point)
{
    const double x = point.x - circle.x, y = point.y - circle.y;
    return sqrt(x * x + y * y) - circle.radius;
}

typedef struct {
    GeoPoint centre, normal;
} InspectLine;

/* Fits a line to at least two points, with all of them alike. */
InspectLine inspect_fit_line(const GeoPoint *points, int n);

static inline double inspect_line_distance(InspectLine line, GeoPoint point)
{
    return (point.x - line.centre.x) * line.normal.x + (point.y - line.centre.y) * line.normal.y;
}
