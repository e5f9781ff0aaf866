/* Each pixel is the shape convolved with a Gaussian, evaluated at the pixel's centre. Nothing is
 * resampled, so the picture is exactly symmetric about its centre, and its edges lie where the
 * sizes say. */
#include "pm2d/train/shapes.h"

#include <math.h>

#include "pm2d/train/tuning.h"

/* The ground on each side of a shape, in pixels. The blur has faded within it. */
#define MARGIN 4
/* In standard deviations. Further from an edge, the blur changes no 8-bit value. */
#define BLUR_REACH 4

/* Returns the blurred value, from 0 to 1, of a point that lies `depth` pixels inside an edge. */
static double blurred(double depth)
{
    if (fabs(depth) > BLUR_REACH * SHAPE_BLUR)
        return depth > 0;
    return 0.5 + 0.5 * erf(depth / (M_SQRT2 * SHAPE_BLUR));
}

/* Does the same for a band of the given width, at a distance from its middle. */
static double blurred_band(double width, double distance)
{
    return blurred(width / 2 - distance) - blurred(-width / 2 - distance);
}

static double coverage_at(const Pm2dShape *shape, double x, double y)
{
    if (shape->kind == RETICLE_PM2D_SHAPE_RECTANGLE)
        return blurred_band(shape->sizes[0], fabs(x)) * blurred_band(shape->sizes[1], fabs(y));
    const double radius = sqrt(x * x + y * y), disc = blurred(shape->sizes[0] / 2 - radius);
    if (shape->kind == RETICLE_PM2D_SHAPE_RING)
        return disc - blurred(shape->sizes[1] / 2 - radius);
    return disc;
}

bool pm2d_draw_shape(const Pm2dShape *shape, Pm2dView *view, ReticleError *error)
{
    const bool is_round = shape->kind != RETICLE_PM2D_SHAPE_RECTANGLE;
    const int width = (int)ceil(shape->sizes[0]) + 2 * MARGIN,
              height = is_round ? width : (int)ceil(shape->sizes[1]) + 2 * MARGIN;
    view->gain = 1;
    if (!reticle_image_alloc(&view->grey, width, height, RETICLE_FORMAT_U8, error))
        return false;
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            *pm2d_pixel(&view->grey, x, y) = (uint8_t)lrint(
                UINT8_MAX * coverage_at(shape, x - (width - 1) / 2.0, y - (height - 1) / 2.0));
    return true;
}

int pm2d_shape_symmetry(const Pm2dShape *shape)
{
    if (shape->kind != RETICLE_PM2D_SHAPE_RECTANGLE)
        return RETICLE_PM2D_ROUND;
    return shape->sizes[0] == shape->sizes[1] ? 4 : 2;
}
