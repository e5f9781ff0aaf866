/* Poses, and turning points. Angles are radians, counter-clockwise on screen. */
#pragma once

#include <math.h>

#include "core/api.h"

typedef struct {
    double x, y;
} GeoPoint;

/* Where a model's anchor lies, in the frame's pixels. */
typedef struct {
    double x, y, angle, scale;
} GeoPose;

RETICLE_INLINE double geo_radians(double degrees)
{
    return degrees * (M_PI / 180);
}

/* In (-180, 180]. */
RETICLE_INLINE double geo_degrees(double radians)
{
    const double degrees = remainder(radians * (180 / M_PI), 360.0);
    return degrees <= -180 ? 180 : degrees;
}

/* A rotation with a scale. */
typedef struct {
    float cosine, sine;
} GeoRotation;

RETICLE_INLINE GeoRotation geo_rotation(double angle, double scale)
{
    return (GeoRotation){(float)(scale * cos(angle)), (float)(scale * sin(angle))};
}

RETICLE_INLINE float geo_rotate_x(GeoRotation turn, float x, float y)
{
    return x * turn.cosine + y * turn.sine;
}

RETICLE_INLINE float geo_rotate_y(GeoRotation turn, float x, float y)
{
    return y * turn.cosine - x * turn.sine;
}

/* Where a point of the model, given from its anchor, lands. */
RETICLE_INLINE GeoPoint geo_transform(GeoPose pose, GeoPoint point)
{
    const double cosine = pose.scale * cos(pose.angle), sine = pose.scale * sin(pose.angle);
    return (GeoPoint){pose.x + point.x * cosine + point.y * sine,
                      pose.y + point.y * cosine - point.x * sine};
}

/* The pose turned further about a point of the model. */
RETICLE_INLINE GeoPose geo_rotate_about(GeoPose pose, GeoPoint centre, double angle)
{
    const GeoPoint before = geo_transform(pose, centre);
    pose.angle += angle;
    const GeoPoint after = geo_transform(pose, centre);
    pose.x += before.x - after.x;
    pose.y += before.y - after.y;
    return pose;
}

/* From a coordinate of a pyramid level to one of level 0, and back. */
RETICLE_INLINE double geo_from_level(double coordinate, int level)
{
    return (coordinate + 0.5) * (1 << level) - 0.5;
}

RETICLE_INLINE double geo_to_level(double coordinate, int level)
{
    return (coordinate + 0.5) / (1 << level) - 0.5;
}
