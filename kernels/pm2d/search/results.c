#include "pm2d/results.h"

#include <math.h>

/* Matches of different matchers are taken for the same part if the intersection of their boxes is
 * this fraction of the union. One matcher compares their edges instead. */
#define SAME_PART_OVERLAP 0.7

/* Rounds to a multiple of 1 / `steps_per_unit`. Adding 0 turns -0 into 0. */
static double rounded(double value, double steps_per_unit)
{
    return round(value * steps_per_unit) / steps_per_unit + 0.0;
}

double reticle_pm2d_round_angle(double angle)
{
    return rounded(angle, 1e4) <= -180 ? 180 : rounded(angle, 1e4);
}

double reticle_pm2d_round_score(double score)
{
    return rounded(score, 1e4);
}

void reticle_pm2d_round_match(ReticlePm2dMatch *match)
{
    match->x = rounded(match->x, 1e4);
    match->y = rounded(match->y, 1e4);
    match->angle = reticle_pm2d_round_angle(match->angle);
    match->scale = rounded(match->scale, 1e6);
    match->score = reticle_pm2d_round_score(match->score);
    match->visible = rounded(match->visible, 1e4);
    match->residual = rounded(match->residual, 1e4);
    match->clutter = rounded(match->clutter, 1e4);
    for (int corner = 0; corner < 4; corner++)
        for (int axis = 0; axis < 2; axis++)
            match->corners[corner][axis] = rounded(match->corners[corner][axis], 1e3);
}

void reticle_pm2d_round_details(ReticlePm2dDetails *details)
{
    /* With these steps, no point of the largest model moves by 0.001 pixels in the largest frame.
     */
    static const double steps_per_unit[9] = {1e8, 1e8, 1e4, 1e8, 1e8, 1e4, 1e13, 1e13, 1};
    for (int i = 0; i < 9; i++)
        details->transform[i] = rounded(details->transform[i], steps_per_unit[i]);
    details->growth = rounded(details->growth, 1e4);
    details->margin = reticle_pm2d_round_score(details->margin);
}

static double area_of(ReticleRect rect)
{
    return (double)rect.width * rect.height;
}

bool reticle_pm2d_is_same_part(const ReticlePm2dMatch *a, const ReticlePm2dMatch *b)
{
    const ReticleRect first = reticle_pm2d_match_bounds(a), second = reticle_pm2d_match_bounds(b);
    const double shared = area_of(reticle_rect_intersect(first, second));
    return shared >= SAME_PART_OVERLAP * (area_of(first) + area_of(second) - shared);
}

bool reticle_pm2d_target_check_frame(const ReticlePm2dTarget *target, const char *name,
                                     ReticleRect region, int width, int height, double pixel_aspect,
                                     ReticleError *error)
{
    const ReticlePm2dModelInfo info = reticle_pm2d_model_info(target->model);
    const double square_width = width * pixel_aspect,
                 part_width = fmin(info.part_width, info.width) * target->range.scale_min,
                 part_height = fmin(info.part_height, info.height) * target->range.scale_min;
    if (fmin(part_width, part_height) > fmin(square_width, height) ||
        fmax(part_width, part_height) > hypot(square_width, height))
        return RETICLE_FAIL(error, INVALID,
                            "model \"%s\" is larger than the frame: its edges span %.0fx%.0f "
                            "at scale-min, and the frame is %dx%d; "
                            "lower scale-min, or choose a smaller piece with model-rect",
                            name, part_width, part_height, width, height);
    if (!reticle_rect_is_empty(region) &&
        reticle_rect_is_empty(reticle_rect_intersect(region, (ReticleRect){0, 0, width, height})))
        return RETICLE_FAIL(error, INVALID,
                            "region <%d,%d,%d,%d> lies outside the frame of %dx%d; write it as "
                            "<x,y,width,height>",
                            region.x, region.y, region.width, region.height, width, height);
    return true;
}
