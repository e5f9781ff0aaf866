/* The homography that stands in for a smooth mapping of a picture, such as one through a lens. */
#pragma once

#include "geometry/geometry.h"

typedef GeoPoint (*GeoMapping)(const void *data, GeoPoint point);

/* Writes a homography that is near to `mapping` over a picture of this size, and takes `origin`
 * exactly where `mapping` does. Its last number is 1. */
void geo_approximate_mapping(GeoMapping mapping, const void *data, int width, int height,
                             GeoPoint origin, double matrix[9]);
