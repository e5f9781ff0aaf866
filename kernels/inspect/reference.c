/* Makes a reference from a trainer, and converts between its coordinates and the model's. */
#include "inspect/reference.h"

#include <string.h>

#include "core/convert.h"
#include "inspect/raster.h"
#include "inspect/tuning.h"
#include "pm2d/train/compose.h"
#include "pm2d/train/trainer_private.h"

/* How far from an edge steeper ones are looked for, in pixels. */
#define RIVAL_REACH 16

void inspect_reference_clear(InspectReference *reference)
{
    reticle_free(reference->grey.data);
    reticle_free(reference->mask.data);
    reticle_free(reference->points);
    reticle_free(reference->contours);
    for (int i = 0; i < INSPECT_N_BLURS; i++)
        reticle_free(reference->expected[i]);
    reticle_free(reference->depth.data);
    reticle_free(reference->spread.data);
    *reference = (InspectReference){0};
}

/* Gives the reference the view's picture and mask, with a margin. */
static bool take_view(InspectReference *reference, Pm2dView *view, ReticleError *error)
{
    if (view->grey.format == RETICLE_FORMAT_U16) {
        ReticleImage narrow;
        if (!inspect_alloc_like(&view->grey, 0, &narrow, error))
            return false;
        reticle_convert_to_8bit(&view->grey, &narrow, 1);
        reticle_free(view->grey.data);
        view->grey = narrow;
    }
    if (!view->mask.data && !inspect_alloc_like(&view->grey, 1, &view->mask, error))
        return false;
    /* The ground of a drawn or cut-out part goes on past the picture's border. */
    const bool has_ground = reference->is_exact || view->is_cut_out;
    reference->has_polarity = !has_ground;
    return inspect_pad(&view->grey, INSPECT_MARGIN, has_ground ? view->ground : -1,
                       &reference->grey, error) &&
           inspect_pad(&view->mask, INSPECT_MARGIN, has_ground ? -1 : 0, &reference->mask, error);
}

static void place_pictures(InspectReference *reference, const ReticlePm2dTrainer *trainer,
                           const ReticleTopView *view)
{
    const Pm2dRectified *from = &trainer->rectified;
    const double aspect = trainer->pixel_aspect > 0 ? trainer->pixel_aspect : 1,
                 left = (0.5 - INSPECT_MARGIN) / aspect - 0.5 + from->view_left,
                 top = from->view_top - INSPECT_MARGIN;
    const double to_model[9] = {1 / aspect, 0, left, 0, 1, top, 0, 0, 1};
    memcpy(reference->to_model, to_model, sizeof to_model);
    reference->rectified_in = view;
    reference->corner = (GeoPoint){from->frame_left, from->frame_top};
}

/* Keeps a faint edge from being taken for a steeper one beside it. */
static bool measure_rivalry(InspectReference *reference, ReticleError *error)
{
    const int n = reference->n_points;
    InspectReading *own = reticle_alloc(2 * (size_t)n, sizeof *own, error);
    if (!own)
        return false;
    InspectReading *steepest = own + n;
    const InspectPlacement placement =
        inspect_placement_on(&reference->grey, fmaxf(reference->pitch, 1));
    /* This rivalry makes a probe take the steepest edge within its reach. */
    for (int i = 0; i < n; i++)
        reference->points[i].rivalry = 1 - 1 / INSPECT_RIVAL_SLOPE;
    inspect_probe(&placement, reference->points, n, 1, own);
    inspect_probe(&placement, reference->points, n, RIVAL_REACH, steepest);
    for (int i = 0; i < n; i++) {
        const InspectDirection direction = reference->is_exact
                                               ? INSPECT_FALLING
                                               : inspect_direction(reference->expected[0][i].slope);
        const float slope = fmaxf(own[i].edges[direction].slope, 1);
        reference->points[i].rivalry = 1 - slope / fmaxf(steepest[i].edges[direction].slope, slope);
    }
    reticle_free(own);
    return true;
}

static void measure_extent(InspectReference *reference)
{
    float left = INFINITY, top = INFINITY, right = -INFINITY, bottom = -INFINITY;
    for (int i = 0; i < reference->n_points; i++) {
        left = fminf(left, reference->points[i].x);
        top = fminf(top, reference->points[i].y);
        right = fmaxf(right, reference->points[i].x);
        bottom = fmaxf(bottom, reference->points[i].y);
    }
    reference->centre = (GeoPoint){(left + right) / 2, (top + bottom) / 2};
    reference->size = fmaxf(fmaxf(right - left, bottom - top), 1);
}

bool inspect_reference_init(InspectReference *reference, const ReticlePm2dTrainer *trainer,
                            const ReticleTopView *view, ReticleError *error)
{
    Pm2dView mean = {0}, *samples = NULL;
    size_t n_samples = 0;
    if (!pm2d_compose_views(trainer, &mean, &samples, &n_samples, error))
        return false;
    reference->is_exact = trainer->n_pictures == 0;
    if (!reference->is_exact)
        place_pictures(reference, trainer, view);
    const bool traced =
        take_view(reference, &mean, error) &&
        (reference->is_exact ? inspect_trace_exact(reference, trainer, error)
                             : inspect_trace_pictures(reference, samples, n_samples, error));
    pm2d_view_clear(&mean);
    for (size_t i = 0; i < n_samples; i++)
        pm2d_view_clear(&samples[i]);
    reticle_free(samples);
    if (!traced)
        return false;
    measure_extent(reference);
    return measure_rivalry(reference, error);
}

GeoPoint inspect_to_model(const InspectReference *reference, GeoPoint point)
{
    point = geo_project(reference->to_model, point);
    if (reference->rectified_in)
        reticle_top_view_to_frame(reference->rectified_in, &point.x, &point.y);
    return (GeoPoint){point.x - reference->corner.x, point.y - reference->corner.y};
}

GeoPoint inspect_from_model(const InspectReference *reference, GeoPoint point)
{
    point = (GeoPoint){point.x + reference->corner.x, point.y + reference->corner.y};
    if (reference->rectified_in)
        reticle_top_view_from_frame(reference->rectified_in, &point.x, &point.y);
    double from_model[9];
    geo_invert(reference->to_model, from_model);
    return geo_project(from_model, point);
}
