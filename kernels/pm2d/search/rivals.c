/* Compares a fit with its rivals: the poses at which the model most resembles itself, such as half
 * a turn round or one pin along. */
#include "pm2d/search/pose.h"

RETICLE_PORTABLE bool pm2d_poses_differ(const Pm2dFit *fit, const Pm2dPlacement *other)
{
    const ReticlePm2dModel *model = fit->at.model;
    const GeoPose a = fit->at.pose, b = other->pose;
    const GeoPoint own = geo_transform(a, model->rotations.axis),
                   others = geo_transform(b, model->rotations.axis);
    const double turn = model->info.symmetry == RETICLE_PM2D_ROUND
                            ? 0
                            : remainder(a.angle - b.angle, 2 * M_PI / model->info.symmetry);
    const double distance = hypot(own.x - others.x, own.y - others.y) +
                            model->radius * hypot(turn * a.scale, a.scale - b.scale);
    return distance > RIVAL_MIN_DISTANCE * (1 << fit->level);
}

/* Rates one rival of a fit. Returns false if the rival is outside the range, or falls back onto the
 * fit's own pose. */
static RETICLE_PORTABLE bool rate_rival(const Pm2dContext *context, Pm2dAlignment *alignment,
                                        const Pm2dFit *fit, Pm2dRival rival, Pm2dFit *rated)
{
    const ReticlePm2dModel *model = fit->at.model;
    *rated = *fit;
    rated->at.pose = pm2d_apply_motion(rival.is_rotation ? &model->rotations : &model->translations,
                                       fit->at.pose, rival.motion);
    return pm2d_plan_allows(fit->plan, rated->at.pose.angle, RANGE_ANGLE_SLACK) &&
           pm2d_align_and_rate(context, alignment, rated) && pm2d_poses_differ(fit, &rated->at);
}

RETICLE_PORTABLE_CALL void pm2d_compare_rivals(const Pm2dContext *context, Pm2dAlignment *alignment,
                                               Pm2dFit *fit)
{
    for (int n_moves = 0;; n_moves++) {
        Pm2dFit best = *fit, rated;
        for (int i = 0; i < fit->plan->n_rivals; i++) {
            if (!rate_rival(context, alignment, fit, fit->plan->rivals[i], &rated))
                continue;
            fit->rival_score = max_float(fit->rival_score, rated.score);
            if (rated.score > best.score && pm2d_passes_gates(context, &rated))
                best = rated;
        }
        if (best.score <= fit->score + RIVAL_MIN_GAIN || n_moves == RIVAL_MAX_MOVES)
            return;
        best.rival_score = fit->score;
        *fit = best;
    }
}
