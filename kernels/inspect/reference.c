/* Makes a reference from a trainer, and converts between its coordinates and the model's. */
#include "inspect/reference.h"

#include <string.h>

#include "core/convert.h"
#include "inspect/raster.h"
#include "pm2d/train/compose.h"
#include "pm2d/train/trainer_private.h"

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
    if (traced)
        measure_extent(reference);
    return traced;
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
