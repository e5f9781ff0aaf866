/* The reference of a drawing or an ideal shape.
 *
 * A lens rounds corners and draws near edges together, which must not count as flaws. So the drawn
 * part is blurred as much as the frame is, and probed as the frame will be. */
#include <string.h>

#include "core/util.h"
#include "drawing/drawing.h"
#include "inspect/raster.h"
#include "inspect/reference.h"
#include "inspect/tuning.h"
#include "pm2d/train/trainer_private.h"
#include "pm2d/train/tuning.h"

/* The longest that all contours may be together, in pixels. */
#define MAX_POINTS (1 << 24)
/* The fewest points of a contour. */
#define MIN_POINTS 8
/* The variance that bilinear sampling adds to a blur, in square pixels. */
#define SAMPLING_VARIANCE (1.0F / 6)

static bool alloc_contours(InspectReference *reference, size_t n_contours, double length,
                           ReticleError *error)
{
    const double most = length + (double)n_contours * (MIN_POINTS + 1);
    if (most > MAX_POINTS)
        return RETICLE_FAIL(error, TOO_LARGE,
                            "the contours are %.0f pixels long, and at most %d can be inspected",
                            most, MAX_POINTS);
    reference->contours = reticle_alloc(n_contours, sizeof *reference->contours, error);
    reference->points = reticle_alloc((size_t)most + 1, sizeof *reference->points, error);
    return reference->contours && reference->points;
}

/* Adds a closed contour, whose points the caller fills. */
static InspectContour *add_contour(InspectReference *reference, double length, bool is_hole)
{
    InspectContour *contour = &reference->contours[reference->n_contours++];
    *contour = (InspectContour){.first = reference->n_points,
                                .n = max_int((int)ceil(length), MIN_POINTS),
                                .is_closed = true,
                                .is_hole = is_hole};
    reference->n_points += contour->n;
    return contour;
}

static bool trace_drawing(InspectReference *reference, const ReticlePm2dTrainer *trainer,
                          ReticleError *error)
{
    const ReticleDrawing *drawing = reticle_pm2d_trainer_drawing(trainer);
    double m[9] = {[8] = 1};
    reticle_pm2d_trainer_drawing_transform(trainer, m);
    m[2] += INSPECT_MARGIN;
    m[5] += INSPECT_MARGIN;
    geo_invert(m, reference->to_model);
    const double scale = hypot(m[0], m[3]);
    const size_t n_contours = reticle_drawing_n_contours(drawing);
    double total = 0;
    for (size_t c = 0; c < n_contours; c++)
        total += scale * reticle_drawing_contour_length(drawing, c);
    if (!alloc_contours(reference, n_contours, total, error))
        return false;
    for (size_t c = 0; c < n_contours; c++) {
        const double length = reticle_drawing_contour_length(drawing, c);
        InspectContour *contour =
            add_contour(reference, scale * length, reticle_drawing_contour_is_hole(drawing, c));
        for (int k = 0; k < contour->n; k++) {
            double at[2], normal[2];
            reticle_drawing_contour_point(drawing, c, (k + 0.5) * length / contour->n, at, normal);
            const GeoPoint point = geo_project(m, (GeoPoint){at[0], at[1]});
            reference->points[contour->first + k] =
                (InspectPoint){(float)point.x, (float)point.y,
                               (float)((m[0] * normal[0] + m[1] * normal[1]) / scale),
                               (float)((m[3] * normal[0] + m[4] * normal[1]) / scale), 0};
        }
        double circle[3];
        contour->is_circle = reticle_drawing_contour_circle(drawing, c, circle);
        if (!contour->is_circle)
            continue;
        const GeoPoint centre = geo_project(m, (GeoPoint){circle[0], circle[1]});
        contour->circle = (InspectCircle){centre.x, centre.y, scale * circle[2] / 2};
    }
    return true;
}

static void trace_circle(InspectReference *reference, GeoPoint centre, double diameter,
                         bool is_hole)
{
    InspectContour *contour = add_contour(reference, M_PI * diameter, is_hole);
    contour->is_circle = true;
    contour->circle = (InspectCircle){centre.x, centre.y, diameter / 2};
    for (int k = 0; k < contour->n; k++) {
        const double angle = 2 * M_PI * k / contour->n, outward = is_hole ? -1 : 1;
        reference->points[contour->first + k] =
            (InspectPoint){(float)(centre.x + diameter / 2 * cos(angle)),
                           (float)(centre.y + diameter / 2 * sin(angle)),
                           (float)(outward * cos(angle)), (float)(outward * sin(angle)), 0};
    }
}

static void trace_rectangle(InspectReference *reference, GeoPoint centre, const double sizes[2])
{
    static const float normals[4][2] = {{0, -1}, {1, 0}, {0, 1}, {-1, 0}};
    const double length = 2 * (sizes[0] + sizes[1]);
    const InspectContour *contour = add_contour(reference, length, false);
    for (int k = 0; k < contour->n; k++) {
        double along = (k + 0.5) * length / contour->n;
        int side = 0;
        for (; side < 3 && along > sizes[side % 2]; side++)
            along -= sizes[side % 2];
        along -= sizes[side % 2] / 2;
        const float nx = normals[side][0], ny = normals[side][1];
        reference->points[contour->first + k] =
            (InspectPoint){(float)(centre.x + nx * sizes[0] / 2 - ny * along),
                           (float)(centre.y + ny * sizes[1] / 2 + nx * along), nx, ny, 0};
    }
}

/* A shape's frame has its origin at the shape's centre. */
static bool trace_shape(InspectReference *reference, const Pm2dShape *shape, ReticleError *error)
{
    const GeoPoint centre = {(reference->grey.width - 1) / 2.0, (reference->grey.height - 1) / 2.0};
    const double to_model[9] = {1, 0, -centre.x, 0, 1, -centre.y, 0, 0, 1};
    memcpy(reference->to_model, to_model, sizeof to_model);
    const double second = shape->kind == RETICLE_PM2D_SHAPE_CIRCLE ? 0 : shape->sizes[1];
    if (!alloc_contours(reference, 2, M_PI * (shape->sizes[0] + second), error))
        return false;
    if (shape->kind == RETICLE_PM2D_SHAPE_RECTANGLE)
        trace_rectangle(reference, centre, shape->sizes);
    else
        trace_circle(reference, centre, shape->sizes[0], false);
    if (shape->kind == RETICLE_PM2D_SHAPE_RING)
        trace_circle(reference, centre, shape->sizes[1], true);
    return true;
}

bool inspect_trace_exact(InspectReference *reference, const ReticlePm2dTrainer *trainer,
                         ReticleError *error)
{
    const bool traced = trainer->shape.kind ? trace_shape(reference, &trainer->shape, error)
                                            : trace_drawing(reference, trainer, error);
    if (!traced || !inspect_alloc_like(&reference->grey, 0, &reference->depth, error))
        return false;
    for (int c = 0; c < reference->n_contours; c++) {
        const InspectPoint *point = &reference->points[reference->contours[c].first];
        reference->contours[c].is_circle &=
            inspect_pixel_near(&reference->mask, point->x, point->y) != 0;
    }
    const uint8_t *grey = reference->grey.data, *mask = reference->mask.data;
    uint8_t *depth = reference->depth.data;
    for (size_t i = 0; i < inspect_n_pixels(&reference->depth); i++)
        depth[i] = mask[i] && grey[i] > UINT8_MAX / 2;
    /* A hole of a pixel or two is drawn only faintly. */
    for (int i = 0; i < reference->n_points; i++)
        *pm2d_pixel(&reference->depth, (int)lrintf(reference->points[i].x),
                    (int)lrintf(reference->points[i].y)) = 0;
    return inspect_to_depth(&reference->depth, error);
}

/* Probes the drawn part under a blur of this variance. */
static bool simulate(const InspectReference *reference, float variance, InspectExpected *expected,
                     ReticleError *error)
{
    InspectReading *readings = reticle_alloc((size_t)reference->n_points, sizeof *readings, error);
    ReticleImage blurred = {0};
    const float added = sqrtf(max_float(variance - (float)(SHAPE_BLUR * SHAPE_BLUR), 0));
    const bool done = readings && inspect_blur(&reference->grey, added, &blurred, error);
    if (done) {
        const InspectPlacement placement =
            inspect_placement_on(&blurred, inspect_pitch_for(variance));
        inspect_probe(&placement, reference->points, reference->n_points, 2, readings);
    }
    const float per_slope =
        inspect_step_per_slope(variance + SAMPLING_VARIANCE, inspect_pitch_for(variance)) /
        (255 * 256);
    for (int i = 0; done && i < reference->n_points; i++) {
        const InspectPoint *point = &reference->points[i];
        const InspectEdge *edge = &readings[i].edges[INSPECT_FALLING];
        const float slope = edge->slope * per_slope;
        const bool is_checked = slope >= INSPECT_MIN_RESOLVED_SLOPE &&
                                inspect_pixel_near(&reference->mask, point->x, point->y);
        /* The direction of a probe at a sharp corner is a matter of chance, which the weaker slope
         * there tells. */
        const float doubt = fabsf(edge->offset) + sqrtf(variance) * max_float(1 - slope, 0);
        expected[i] = (InspectExpected){edge->offset, -max_float(slope, INSPECT_MIN_RESOLVED_SLOPE),
                                        is_checked ? INSPECT_BLUR_ALLOWANCE * doubt : INFINITY};
    }
    reticle_free(blurred.data);
    reticle_free(readings);
    return done;
}

/* The first blur is that of the drawn part, and each further one has twice the variance. */
const InspectExpected *inspect_expect(InspectReference *reference, float blur_variance,
                                      float *pitch, ReticleError *error)
{
    *pitch = reference->pitch;
    if (!reference->is_exact)
        return reference->expected[0];
    const float first = (float)(SHAPE_BLUR * SHAPE_BLUR),
                ratio = max_float((blur_variance - SAMPLING_VARIANCE) / first, 1);
    const int index = min_int((int)lrintf(log2f(ratio)), INSPECT_N_BLURS - 1);
    *pitch = inspect_pitch_for(ldexpf(first, index));
    if (reference->expected[index])
        return reference->expected[index];
    InspectExpected *expected = reticle_alloc((size_t)reference->n_points, sizeof *expected, error);
    if (!expected || !simulate(reference, ldexpf(first, index), expected, error)) {
        reticle_free(expected);
        return NULL;
    }
    reference->expected[index] = expected;
    return expected;
}
