/* Compares a fit with its rivals: the poses at which the model most resembles itself, such as half
 * a turn round or one pin along. */
#include "pm2d/search/pose.h"

/* A CUDA compiler would keep a plain copy in some 60 registers during the calls that follow, and
 * then have to spill. */
static RETICLE_PORTABLE_CALL void copy_fit(Pm2dFit *to, const Pm2dFit *from)
{
    *to = *from;
}

/* Rates one rival of a fit. Returns false if the rival is outside the range, or falls back onto the
 * fit's own pose. */
static RETICLE_PORTABLE_CALL bool rate_rival(const Pm2dContext *context, Pm2dAlignment *alignment,
                                             const Pm2dFit *fit, GeoPose motion, Pm2dFit *rated)
{
    const GeoPose pose = fit->at.pose;
    const GeoPoint anchor = geo_transform(pose, (GeoPoint){motion.x, motion.y});
    *rated = *fit;
    rated->at.pose = (GeoPose){anchor.x, anchor.y, pose.angle + motion.angle, pose.scale};
    return pm2d_plan_allows(fit->plan, rated->at.pose.angle, RANGE_ANGLE_SLACK) &&
           pm2d_align_and_rate(context, alignment, rated) && pm2d_poses_differ(fit, &rated->at);
}

/* Moves a pose along the model's lattice for as long as its score rises clearly. */
static RETICLE_PORTABLE_CALL void climb_lattice(const Pm2dContext *context,
                                                Pm2dAlignment *alignment, Pm2dFit *fit)
{
    const Pm2dRivals *list = &fit->plan->rivals;
    for (int i = 0, n_moves = 0; i < list->n && n_moves < RIVAL_MAX_MOVES; i++) {
        Pm2dFit rated;
        if (list->rivals[i].motion.angle != 0 ||
            !rate_rival(context, alignment, fit, list->rivals[i].motion, &rated) ||
            rated.score <= fit->score + RIVAL_MIN_GAIN)
            continue;
        *fit = rated;
        n_moves++;
        i = -1;
    }
}

RETICLE_PORTABLE_CALL void pm2d_compare_rivals(const Pm2dContext *context, Pm2dAlignment *alignment,
                                               Pm2dFit *fit)
{
    const Pm2dRivals *list = &fit->plan->rivals;
    for (int n_moves = 0;; n_moves++) {
        Pm2dFit best, rated;
        copy_fit(&best, fit);
        for (int i = 0; i < list->n; i++) {
            const Pm2dRival *rival = &list->rivals[i];
            if (!rate_rival(context, alignment, fit, rival->motion, &rated))
                continue;
            /* If the fit itself is the rotated pose, the true one may lie any number of pitches
             * from this rival. The fit then scores no more than the rival's overlap. */
            if (list->is_periodic && rival->motion.angle != 0 &&
                fit->credit < rival->overlap + RIVAL_MIN_DIP)
                climb_lattice(context, alignment, &rated);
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
