/* The homography that stands in for a smooth mapping of a picture, such as one through a lens. */
#pragma once

#include "geometry/geometry.h"

typedef GeoPoint (*GeoMapping)(const void *data, GeoPoint point);

/* Returns the point of a picture of this size that is nearest to `point`. */
static inline GeoPoint geo_nearest_in_picture(GeoPoint point, int width, int height)
{
    return (GeoPoint){fmin(fmax(point.x, -0.5), width - 0.5),
                      fmin(fmax(point.y, -0.5), height - 0.5)};
}

/* Writes a homography that is near to `mapping` over a picture of this size, and equals it at
 * `origin` if that lies in the picture. Its last number is 1. */
void geo_approximate_mapping(GeoMapping mapping, const void *data, int width, int height,
                             GeoPoint origin, double matrix[9]);
