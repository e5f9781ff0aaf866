/* Points, poses and rotations in the image plane. x runs to the right and y down, and pixel centres
 * lie at whole coordinates. Angles are in radians, counter-clockwise on screen. */
#pragma once

#include <math.h>

#include "core/api.h"

typedef struct {
    double x, y;
} GeoPoint;

/* A similarity transform: scale and rotate about the origin, then move the origin to (x, y). */
typedef struct {
    double x, y, angle, scale;
} GeoPose;

RETICLE_INLINE double geo_radians(double degrees)
{
    return degrees * (M_PI / 180);
}

/* Returns the angle in degrees, wrapped into (-180, 180]. */
RETICLE_INLINE double geo_degrees(double radians)
{
    const double degrees = remainder(radians * (180 / M_PI), 360.0);
    return degrees <= -180 ? 180 : degrees;
}

/* A rotation with a scale, in single precision, for transforming many points. */
typedef struct {
    float cosine, sine;
} GeoRotation;

RETICLE_INLINE GeoRotation geo_rotation(double angle, double scale)
{
    return (GeoRotation){(float)(scale * cos(angle)), (float)(scale * sin(angle))};
}

/* These two return the coordinates of (x, y) after the rotation. */
RETICLE_INLINE float geo_rotate_x(GeoRotation rotation, float x, float y)
{
    return x * rotation.cosine + y * rotation.sine;
}

RETICLE_INLINE float geo_rotate_y(GeoRotation rotation, float x, float y)
{
    return y * rotation.cosine - x * rotation.sine;
}

/* Returns where the pose takes a point. */
RETICLE_INLINE GeoPoint geo_transform(GeoPose pose, GeoPoint point)
{
    const double cosine = pose.scale * cos(pose.angle), sine = pose.scale * sin(pose.angle);
    return (GeoPoint){pose.x + point.x * cosine + point.y * sine,
                      pose.y + point.y * cosine - point.x * sine};
}

/* Returns where a homography, of 9 numbers row by row, takes a point. */
RETICLE_INLINE GeoPoint geo_project(const double *matrix, GeoPoint point)
{
    const double w = matrix[6] * point.x + matrix[7] * point.y + matrix[8];
    return (GeoPoint){(matrix[0] * point.x + matrix[1] * point.y + matrix[2]) / w,
                      (matrix[3] * point.x + matrix[4] * point.y + matrix[5]) / w};
}

/* Writes the product of two 3x3 matrices, which applies `second` and then `first`. `product` is
 * neither of them. */
RETICLE_INLINE void geo_multiply(const double *first, const double *second, double *product)
{
    for (int row = 0; row < 9; row += 3)
        for (int column = 0; column < 3; column++)
            product[row + column] = first[row] * second[column] +
                                    first[row + 1] * second[3 + column] +
                                    first[row + 2] * second[6 + column];
}

/* Writes the inverse of a 3x3 matrix that is not singular. `inverse` is another array. */
RETICLE_INLINE void geo_invert(const double *matrix, double *inverse)
{
    for (int row = 0; row < 3; row++) {
        const int next = 3 * ((row + 1) % 3), last = 3 * ((row + 2) % 3);
        for (int column = 0; column < 3; column++) {
            const int right = (column + 1) % 3, left = (column + 2) % 3;
            inverse[3 * column + row] = matrix[next + right] * matrix[last + left] -
                                        matrix[next + left] * matrix[last + right];
        }
    }
    const double determinant =
        matrix[0] * inverse[0] + matrix[1] * inverse[3] + matrix[2] * inverse[6];
    for (int k = 0; k < 9; k++)
        inverse[k] /= determinant;
}

/* Returns the pose rotated by a further `angle`, such that `centre`, given in the pose's own
 * coordinates, stays where it is. */
RETICLE_INLINE GeoPose geo_rotate_about(GeoPose pose, GeoPoint centre, double angle)
{
    const GeoPoint before = geo_transform(pose, centre);
    pose.angle += angle;
    const GeoPoint after = geo_transform(pose, centre);
    pose.x += before.x - after.x;
    pose.y += before.y - after.y;
    return pose;
}

/* Returns the size of a level-0 pixel in the pixels of a pyramid level. A product with it is as
 * exact as the division, which takes a GPU about ten times as many operations on doubles. */
RETICLE_INLINE double geo_level_scale(int level)
{
    return (1 << (30 - level)) * 0x1p-30;
}

/* These convert a coordinate from the pixels of a pyramid level to those of level 0, and back. Each
 * level halves the size of the one before. */
RETICLE_INLINE double geo_from_level(double coordinate, int level)
{
    return (coordinate + 0.5) * (1 << level) - 0.5;
}

RETICLE_INLINE double geo_to_level(double coordinate, int level)
{
    return (coordinate + 0.5) * geo_level_scale(level) - 0.5;
}
