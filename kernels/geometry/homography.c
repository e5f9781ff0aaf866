#include "geometry/homography.h"

#include <string.h>

/* Writes the homography that takes the unit square's corners to four points, clockwise from
 * the top left one. */
static void map_square(const GeoPoint *to, double *matrix)
{
    const GeoPoint a = {to[1].x - to[2].x, to[1].y - to[2].y},
                   b = {to[3].x - to[2].x, to[3].y - to[2].y},
                   rest = {to[0].x - to[1].x - b.x, to[0].y - to[1].y - b.y};
    const double determinant = a.x * b.y - a.y * b.x;
    const double g = (rest.x * b.y - rest.y * b.x) / determinant,
                 h = (a.x * rest.y - a.y * rest.x) / determinant;
    const double result[9] = {to[1].x * (1 + g) - to[0].x,
                              to[3].x * (1 + h) - to[0].x,
                              to[0].x,
                              to[1].y * (1 + g) - to[0].y,
                              to[3].y * (1 + h) - to[0].y,
                              to[0].y,
                              g,
                              h,
                              1};
    memcpy(matrix, result, sizeof result);
}

void geo_approximate_mapping(GeoMapping mapping, const void *data, int width, int height,
                             GeoPoint origin, double matrix[9])
{
    /* The two agree at four points halfway to the corners, where a lens's curvature averages out.
     */
    const double from_square[9] = {
        width / 2.0, 0, width / 4.0 - 0.5, 0, height / 2.0, height / 4.0 - 0.5, 0, 0, 1};
    GeoPoint points[4];
    for (int k = 0; k < 4; k++)
        points[k] = mapping(data, geo_project(from_square, (GeoPoint){k == 1 || k == 2, k >= 2}));
    double to_square[9], to_points[9], near[9];
    geo_invert(from_square, to_square);
    map_square(points, to_points);
    geo_multiply(to_points, to_square, near);

    double shift[9] = {1, 0, 0, 0, 1, 0, 0, 0, 1};
    const GeoPoint nearest = geo_nearest_in_picture(origin, width, height);
    if (nearest.x == origin.x && nearest.y == origin.y) {
        const GeoPoint wanted = mapping(data, origin), placed = geo_project(near, origin);
        shift[2] = wanted.x - placed.x;
        shift[5] = wanted.y - placed.y;
    }
    geo_multiply(shift, near, matrix);
    for (int k = 0; k < 9; k++)
        matrix[k] /= matrix[8];
}
