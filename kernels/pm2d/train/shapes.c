/* Each pixel is the shape convolved with a Gaussian, evaluated at the pixel's centre. Nothing is
 * resampled, so the picture is exactly symmetric about its centre, and its edges lie where the
 * sizes say. */
#include "pm2d/train/shapes.h"

#include <math.h>

#include "geometry/spatial_hash.h"
#include "pm2d/model/model_private.h"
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

/* Outlines of drawings */

/* These are in the pixels of a level: the distance between the points of a contour that a stroke
 * may move to, and how far it may move. */
#define TRACE_SPACING 0.5
#define TRACE_REACH 2.0
/* A stroke of a coarse level becomes this many, so that it can follow a curve. */
#define TRACE_PIECES 4

/* A point of a drawing's contours. */
typedef struct {
    size_t contour;
    double distance;    /* along the contour, in the drawing's units */
    float x, y, nx, ny; /* in the picture, with the normal that points into the material */
} ContourPoint;

typedef struct {
    const ReticleDrawing *drawing;
    const double *transform;
    ReticleScratch points; /* ContourPoint */
    SpatialHash hash;
} Tracer;

static ContourPoint contour_point(const Tracer *tracer, size_t contour, double distance)
{
    const double *m = tracer->transform;
    double at[2], normal[2];
    reticle_drawing_contour_point(tracer->drawing, contour, distance, at, normal);
    return (ContourPoint){contour,
                          distance,
                          (float)(m[0] * at[0] + m[2]),
                          (float)(m[4] * at[1] + m[5]),
                          (float)-normal[0],
                          (float)(-normal[1] * m[4] / m[0])};
}

static bool index_contours(Tracer *tracer, int level, ReticleError *error)
{
    const double spacing = ldexp(TRACE_SPACING, level) / tracer->transform[0];
    size_t n = 0;
    ContourPoint *points = NULL;
    for (size_t contour = 0; contour < reticle_drawing_n_contours(tracer->drawing); contour++) {
        const double length = reticle_drawing_contour_length(tracer->drawing, contour);
        const size_t n_own = 1 + (size_t)(length / spacing);
        points = reticle_scratch_extend(&tracer->points, n + n_own, sizeof *points, error);
        if (!points)
            return false;
        for (size_t i = 0; i < n_own; i++)
            points[n++] = contour_point(tracer, contour, length * (double)i / (double)n_own);
    }
    if (!spatial_hash_reset(&tracer->hash, n, ldexpf(TRACE_REACH, level), error))
        return false;
    for (size_t i = 0; i < n; i++)
        spatial_hash_add(&tracer->hash, (int32_t)i, points[i].x, points[i].y);
    return true;
}

/* Returns the nearest point of the contours that faces the same way as a stroke, or NULL. */
static const ContourPoint *nearest_point(const Tracer *tracer, ReticlePm2dStroke stroke)
{
    const ContourPoint *points = tracer->points.data, *nearest = NULL;
    float least = tracer->hash.radius;
    SPATIAL_HASH_FOR_NEARBY (i, &tracer->hash, stroke.x, stroke.y) {
        const float distance = hypotf(points[i].x - stroke.x, points[i].y - stroke.y);
        if (distance < least && points[i].nx * stroke.dy > points[i].ny * stroke.dx) {
            least = distance;
            nearest = &points[i];
        }
    }
    return nearest;
}

/* Every stroke becomes equally many, so each still tells which edge point it stands for. */
static bool trace_level(Tracer *tracer, ReticlePm2dModel *model, int level, ReticleError *error)
{
    Pm2dModelLevel *own = &model->levels[level];
    const size_t n_pieces = min_size((size_t)1 << level, TRACE_PIECES);
    if (!index_contours(tracer, level, error))
        return false;
    ReticlePm2dStroke *traced = reticle_alloc(own->n_strokes * n_pieces, sizeof *traced, error);
    if (!traced)
        return false;
    const double piece = ldexp(2, level) / (double)n_pieces / tracer->transform[0];
    const float left = (float)model->info.origin_x, top = (float)model->info.origin_y;
    for (size_t i = 0; i < own->n_strokes; i++) {
        const ReticlePm2dStroke stroke = own->outline[i];
        const ContourPoint *point = nearest_point(
            tracer, (ReticlePm2dStroke){stroke.x + left, stroke.y + top, stroke.dx, stroke.dy});
        for (size_t k = 0; k < n_pieces; k++) {
            traced[i * n_pieces + k] = stroke;
            if (!point)
                continue;
            const double start = point->distance + ((double)k - (double)n_pieces / 2) * piece;
            const ContourPoint a = contour_point(tracer, point->contour, start),
                               b = contour_point(tracer, point->contour, start + piece);
            /* A stroke runs with the bright side on the same hand, in a mirrored drawing too. */
            const float half = tracer->transform[4] < 0 ? 0.5F : -0.5F;
            traced[i * n_pieces + k] =
                (ReticlePm2dStroke){(a.x + b.x) / 2 - left, (a.y + b.y) / 2 - top,
                                    half * (b.x - a.x), half * (b.y - a.y)};
        }
    }
    reticle_free(own->outline);
    own->outline = traced;
    own->n_strokes *= n_pieces;
    return true;
}

bool pm2d_trace_drawing(const ReticleDrawing *drawing, const DrawingLayout *layout,
                        ReticlePm2dModel *model, ReticleError *error)
{
    Tracer tracer = {.drawing = drawing, .transform = layout->transform};
    bool traced = true;
    for (int level = model->finest; traced && level <= model->top; level++)
        traced = trace_level(&tracer, model, level, error);
    reticle_scratch_clear(&tracer.points);
    reticle_scratch_clear(&tracer.hash.memory);
    return traced;
}
