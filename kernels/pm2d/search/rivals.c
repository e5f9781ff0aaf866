/* Compares a fit with its rivals: the poses at which the model most resembles itself, such as half
 * a turn round or one pin along. */
#include "pm2d/search/pose.h"

/* Rates one rival of a fit. Returns false if the rival is outside the range, or falls back onto the
 * fit's own pose. */
static RETICLE_PORTABLE bool rate_rival(const Pm2dContext *context, Pm2dAlignment *alignment,
                                        const Pm2dFit *fit, GeoPose motion, Pm2dFit *rated)
{
    const GeoPose pose = fit->at.pose;
    const GeoPoint anchor = geo_transform(pose, (GeoPoint){motion.x, motion.y});
    *rated = *fit;
    rated->at.pose = (GeoPose){anchor.x, anchor.y, pose.angle + motion.angle, pose.scale};
    return pm2d_plan_allows(fit->plan, rated->at.pose.angle, RANGE_ANGLE_SLACK) &&
           pm2d_align_and_rate(context, alignment, rated) && pm2d_poses_differ(fit, &rated->at);
}

RETICLE_PORTABLE_CALL void pm2d_compare_rivals(const Pm2dContext *context, Pm2dAlignment *alignment,
                                               Pm2dFit *fit)
{
    for (int n_moves = 0;; n_moves++) {
        Pm2dFit best = *fit, rated;
        for (int i = 0; i < fit->plan->rivals.n; i++) {
            if (!rate_rival(context, alignment, fit, fit->plan->rivals.rivals[i].motion, &rated))
                continue;
            fit->rival_score = max_float(fit->rival_score, rated.score);
            if (rated.score > best.score)
                best = rated;
        }
        if (best.score <= fit->score + RIVAL_MIN_GAIN || n_moves == RIVAL_MAX_MOVES ||
            !pm2d_passes_gates(context, &best))
            return;
        best.rival_score = fit->score;
        *fit = best;
    }
}
