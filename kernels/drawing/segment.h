/* The geometry of one line or circular arc. Points are complex numbers, x + iy. The formulas never
 * use an arc's centre, so they stay exact as an arc becomes a line. */
#pragma once

#include <complex.h>
#include <math.h>
#include <stdbool.h>

typedef double complex Point;

typedef struct {
    Point start, end;
    double bulge; /* the tangent of a quarter of the arc's angle, from -1 to 1 */
} Segment;

typedef struct {
    double left, bottom, right, top;
} Box;

#define EMPTY_BOX ((Box){INFINITY, INFINITY, -INFINITY, -INFINITY})

static inline Point point_at(double x, double y)
{
    return x + y * (Point)I;
}

/* Returns the unit vector at an angle in radians, counter-clockwise from +x. */
static inline Point point_towards(double angle)
{
    return point_at(cos(angle), sin(angle));
}

static inline double point_cross(Point a, Point b)
{
    return creal(a) * cimag(b) - cimag(a) * creal(b);
}

static inline Box box_join(Box a, Box b)
{
    return (Box){fmin(a.left, b.left), fmin(a.bottom, b.bottom), fmax(a.right, b.right),
                 fmax(a.top, b.top)};
}

static inline Box box_of_point(Point point)
{
    return (Box){creal(point), cimag(point), creal(point), cimag(point)};
}

static inline double box_size(Box box)
{
    return fmax(box.right - box.left, box.top - box.bottom);
}

static inline Segment segment_reversed(Segment segment)
{
    return (Segment){segment.end, segment.start, -segment.bulge};
}

double segment_length(Segment segment);
Box segment_box(Segment segment);

/* These return the point and the unit tangent at a fraction of the segment's length. */
Point segment_point(Segment segment, double fraction);
Point segment_tangent(Segment segment, double fraction);

/* Returns the fraction of the length at which the segment is nearest to a point. */
double segment_nearest(Segment segment, Point point);

/* Returns the area that a ray from `pivot` sweeps along the segment, positive counter-clockwise. */
double segment_area(Segment segment, Point pivot);

/* Returns whether the ray from a point towards +x crosses the segment an odd number of times. */
bool segment_flips(Segment segment, Point point);
