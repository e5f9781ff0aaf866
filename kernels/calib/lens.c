/* Applies the lens model, and inverts it. */
#include "calib/lens.h"

#include "calib/tuning.h"

/* Applies the lens model to a point in normalised coordinates, where its ray meets the plane z = 1.
 * `d` holds the coefficients in OpenCV's order. */
static GeoPoint distort(const double *d, GeoPoint p)
{
    const double r2 = p.x * p.x + p.y * p.y;
    const double radial =
        (1 + r2 * (d[0] + r2 * (d[1] + r2 * d[4]))) / (1 + r2 * (d[5] + r2 * (d[6] + r2 * d[7])));
    const double x =
        p.x * radial + 2 * d[2] * p.x * p.y + d[3] * (r2 + 2 * p.x * p.x) + r2 * (d[8] + r2 * d[9]);
    const double y = p.y * radial + d[2] * (r2 + 2 * p.y * p.y) + 2 * d[3] * p.x * p.y +
                     r2 * (d[10] + r2 * d[11]);
    if (d[12] == 0 && d[13] == 0)
        return (GeoPoint){x, y};
    /* The last two coefficients are the angles of a tilted sensor. */
    const double cx = cos(d[12]), sx = sin(d[12]), cy = cos(d[13]), sy = sin(d[13]);
    const double depth = sy * x - cy * sx * y + cy * cx;
    return (GeoPoint){cx * x / depth, (cy * y - sx * sy * x) / depth};
}

static GeoPoint normalised(const ReticlePm2dWorld *world, GeoPoint pixel)
{
    const double y = (pixel.y - world->cy) / world->fy;
    return (GeoPoint){(pixel.x - world->cx - world->skew * y) / world->fx, y};
}

static GeoPoint pixel_of(const ReticlePm2dWorld *world, GeoPoint p)
{
    return (GeoPoint){world->fx * p.x + world->skew * p.y + world->cx, world->fy * p.y + world->cy};
}

GeoPoint lens_distort(const ReticlePm2dWorld *world, GeoPoint pixel)
{
    if (!world->distorted)
        return pixel;
    return pixel_of(world, distort(world->distortion, normalised(world, pixel)));
}

/* The model has no closed inverse, so this is Newton's method. */
GeoPoint lens_undistort(const ReticlePm2dWorld *world, GeoPoint pixel)
{
    if (!world->distorted)
        return pixel;
    const double h = UNDISTORT_DERIVATIVE_STEP;
    const GeoPoint seen = normalised(world, pixel);
    GeoPoint p = seen;
    for (int iteration = 0; iteration < UNDISTORT_MAX_ITERATIONS; iteration++) {
        const GeoPoint at = distort(world->distortion, p),
                       right = distort(world->distortion, (GeoPoint){p.x + h, p.y}),
                       down = distort(world->distortion, (GeoPoint){p.x, p.y + h});
        const double xx = right.x - at.x, xy = down.x - at.x, yx = right.y - at.y,
                     yy = down.y - at.y;
        const double dx = seen.x - at.x, dy = seen.y - at.y, determinant = xx * yy - xy * yx;
        if (hypot(dx, dy) < UNDISTORT_TOLERANCE && determinant > 0 && xx > 0)
            return pixel_of(world, p);
        p.x += h * (yy * dx - xy * dy) / determinant;
        p.y += h * (xx * dy - yx * dx) / determinant;
    }
    return (GeoPoint){NAN, NAN};
}
