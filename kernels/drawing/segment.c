#include "drawing/segment.h"

/* An arc with a smaller bulge lies within rounding error of its chord. */
#define MIN_BULGE 1e-12

static bool is_line(Segment segment)
{
    return fabs(segment.bulge) < MIN_BULGE;
}

static double half_angle(Segment segment)
{
    return 2 * atan(segment.bulge);
}

double segment_length(Segment segment)
{
    const double chord = cabs(segment.end - segment.start), half = half_angle(segment);
    return is_line(segment) ? chord : chord * half / sin(half);
}

Point segment_point(Segment segment, double fraction)
{
    const Point chord = segment.end - segment.start;
    if (is_line(segment))
        return segment.start + fraction * chord;
    const double half = half_angle(segment);
    return segment.start +
           chord * point_towards(half * (fraction - 1)) * (sin(half * fraction) / sin(half));
}

Point segment_tangent(Segment segment, double fraction)
{
    return point_towards(carg(segment.end - segment.start) +
                         half_angle(segment) * (2 * fraction - 1));
}

Box segment_box(Segment segment)
{
    Box box = box_join(box_of_point(segment.start), box_of_point(segment.end));
    if (is_line(segment))
        return box;
    /* An arc reaches furthest where its tangent runs along an axis. */
    const double half = half_angle(segment), direction = carg(segment.end - segment.start);
    for (int quarter = 0; quarter < 4; quarter++) {
        const double turn = remainder(quarter * M_PI_2 - direction, 2 * M_PI) / half;
        if (fabs(turn) < 1)
            box = box_join(box, box_of_point(segment_point(segment, (turn + 1) / 2)));
    }
    return box;
}

/* Returns a point's coordinates in chord lengths from the middle of the arc, with x along the
 * chord. The arc's curvature is 2 sin(half_angle) there, and its centre lies on the y axis. */
static Point from_middle(Segment segment, Point point)
{
    return (point - segment.start) / (segment.end - segment.start) -
           point_at(0.5, -segment.bulge / 2);
}

double segment_nearest(Segment segment, Point point)
{
    const Point local = from_middle(segment, point);
    double along = creal(local);
    if (!is_line(segment)) {
        const double half = half_angle(segment), curvature = 2 * sin(half);
        along = atan2(curvature * creal(local), 1 - curvature * cimag(local)) / (2 * half);
    }
    return fmin(fmax(along + 0.5, 0), 1);
}

double segment_area(Segment segment, Point pivot)
{
    const double triangle = point_cross(segment.start - pivot, segment.end - pivot) / 2;
    if (is_line(segment))
        return triangle;
    const double half = half_angle(segment);
    const double radius = cabs(segment.end - segment.start) / (2 * sin(half));
    /* For a flat arc, the difference of the exact formula would cancel. */
    const double cap = fabs(half) < 1e-3 ? 2 * half * half * half / 3 : half - sin(2 * half) / 2;
    return triangle + radius * radius * cap;
}

/* The ray crosses the arc as often as it crosses the chord, unless the point lies between the two.
 * A point on the chord counts as lying just above it. */
bool segment_flips(Segment segment, Point point)
{
    const Point chord = segment.end - segment.start;
    const double side = point_cross(chord, point - segment.start);
    const bool is_left = side == 0 ? creal(chord) > 0 : side > 0;
    const bool is_level =
        (cimag(segment.start) > cimag(point)) != (cimag(segment.end) > cimag(point));
    const bool crosses_chord = is_level && is_left == (cimag(chord) > 0);
    if (is_line(segment) || is_left == (segment.bulge > 0))
        return crosses_chord;
    const Point local = from_middle(segment, point);
    const double sine = 2 * segment.bulge / (1 + segment.bulge * segment.bulge);
    const double power = sine * creal(local * conj(local)) - cimag(local);
    return crosses_chord != (power * sine < 0);
}
