/* Measures one inner corner of a checkerboard to a small fraction of a pixel. */
#pragma once

#include "core/image.h"
#include "geometry/geometry.h"

/* How a picture shows the board around a corner. The point (u, v) squares from the corner is at the
 * pixel `at + u * du + v * dv + u * u * duu + u * v * duv + v * v * dvv`. */
typedef struct {
    GeoPoint at, du, dv, duu, duv, dvv;
    bool is_light; /* the square at positive u and v; corner_measure() sets it */
} CornerMap;

/* Moves `map->at` to the corner near it, in a U8 or U16 picture. Returns false if there is no
 * corner, or if dirt, glare or the picture's border hides too much of it. */
bool corner_measure(const ReticleImage *picture, CornerMap *map);
