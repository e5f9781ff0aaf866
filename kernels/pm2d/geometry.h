/* Poses, and turning points. Angles are radians, counter-clockwise on screen. */
#pragma once

#include <math.h>

#include "pm2d/maps.h"

typedef struct {
    double x, y;
} Pm2dPoint;

/* Where a model's anchor lies, in the frame's pixels. */
typedef struct {
    double x, y, angle, scale;
} Pm2dPose;

RETICLE_INLINE double pm2d_radians(double degrees)
{
    return degrees * (M_PI / 180);
}

/* In (-180, 180]. */
RETICLE_INLINE double pm2d_degrees(double radians)
{
    const double degrees = remainder(radians * (180 / M_PI), 360.0);
    return degrees <= -180 ? 180 : degrees;
}

/* A rotation with a scale. */
typedef struct {
    float cosine, sine;
} Pm2dTurn;

RETICLE_INLINE Pm2dTurn pm2d_turn(double angle, double scale)
{
    return (Pm2dTurn){(float)(scale * cos(angle)), (float)(scale * sin(angle))};
}

RETICLE_INLINE float pm2d_turn_x(Pm2dTurn turn, float x, float y)
{
    return x * turn.cosine + y * turn.sine;
}

RETICLE_INLINE float pm2d_turn_y(Pm2dTurn turn, float x, float y)
{
    return y * turn.cosine - x * turn.sine;
}

/* Where a point of the model, given from its anchor, lands. */
RETICLE_INLINE Pm2dPoint pm2d_place(Pm2dPose pose, Pm2dPoint point)
{
    const double cosine = pose.scale * cos(pose.angle), sine = pose.scale * sin(pose.angle);
    return (Pm2dPoint){pose.x + point.x * cosine + point.y * sine,
                       pose.y + point.y * cosine - point.x * sine};
}

/* The pose turned further about a point of the model. */
RETICLE_INLINE Pm2dPose pm2d_turn_about(Pm2dPose pose, Pm2dPoint centre, double angle)
{
    const Pm2dPoint before = pm2d_place(pose, centre);
    pose.angle += angle;
    const Pm2dPoint after = pm2d_place(pose, centre);
    pose.x += before.x - after.x;
    pose.y += before.y - after.y;
    return pose;
}

/* From a coordinate of a pyramid level to one of level 0, and back. */
RETICLE_INLINE double pm2d_from_level(double coordinate, int level)
{
    return (coordinate + 0.5) * (1 << level) - 0.5;
}

RETICLE_INLINE double pm2d_to_level(double coordinate, int level)
{
    return (coordinate + 0.5) / (1 << level) - 0.5;
}

/* The direction, as maps.h counts it, of an angle from +x towards +y. */
RETICLE_INLINE int pm2d_direction(double angle)
{
    return (int)floor(angle * (RETICLE_PM2D_DIRECTIONS / (2 * M_PI))) &
           (RETICLE_PM2D_DIRECTIONS - 1);
}
