/* Chooses among poses that fit nearly or exactly as well as each other. likeness.c finds them. */
#include "pm2d/search/pose.h"

/* The share of the telltales that were found, each counting for less the further off it lies. */
static RETICLE_PORTABLE_CALL float support(Pm2dAlignment *alignment, const Pm2dSweep *sweep,
                                           Pm2dPlacement at, double motion)
{
    at.pose = pm2d_sweep_pose(sweep, at.pose, motion);
    pm2d_measure(alignment, &at, max_int(sweep->level + at.octave, 0), &sweep->telltales,
                 EDGE_MAX_PROBES, ALIGN_REACH);
    float sum = 0;
    for (int i = 0; i < thread_block_n_own(alignment->probes.n); i++) {
        const float off = alignment->residual[i] / DISAMBIGUATION_SUPPORT_WIDTH;
        sum += (float)(alignment->weight[i] > 0) * max_float(1 - off * off, 0);
    }
    return thread_block_sum(sum) / (float)alignment->probes.n;
}

static RETICLE_PORTABLE_CALL void try_pose(const Pm2dContext *context, Pm2dAlignment *alignment,
                                           Pm2dFit *fit, GeoPose pose)
{
    Pm2dFit moved = *fit;
    moved.at.pose = pose;
    moved.at.angle_held = fit->plan->n_angles == 1;
    pm2d_settle(alignment, &moved.at, fit->plan->fit);
    pm2d_judge_fit(context, alignment, &moved);
    if (moved.score >= 0 && moved.score >= fit->score - DISAMBIGUATION_MAX_SCORE_LOSS)
        *fit = moved;
}

static RETICLE_PORTABLE_CALL void run_sweep(const Pm2dContext *context, Pm2dAlignment *alignment,
                                            const Pm2dSweep *sweep, Pm2dFit *fit)
{
    if (sweep->n_motions == 0 || (sweep->turning && fit->plan->n_angles == 1))
        return;
    pm2d_polish_fit(alignment, fit);
    const double angle = fit->at.pose.angle;
    const float now = support(alignment, sweep, fit->at, 0);
    if (now >= DISAMBIGUATION_CERTAIN_SUPPORT)
        return;
    float most = now, best = 0, most_upright = 0;
    for (int i = 0; i < sweep->n_motions; i++) {
        const float motion = sweep->motions[i];
        if (sweep->turning && !pm2d_plan_allows(fit->plan, angle + motion, RANGE_ANGLE_SLACK))
            continue;
        const float there = support(alignment, sweep, fit->at, motion);
        if (there > most) {
            most = there;
            best = motion;
        }
        if (sweep->turning &&
            fabs(geo_degrees(angle + motion)) < fabs(geo_degrees(angle + most_upright)))
            most_upright = motion;
    }
    /* Telltales that are nowhere were marks on the model's own part. The angle is then open, and
     * the smallest one is at least the same from frame to frame. */
    const float motion = most < DISAMBIGUATION_MIN_SUPPORT
                             ? (fit->at.model->angle_matters ? 0 : most_upright)
                         : most > now + DISAMBIGUATION_MIN_GAIN ? best
                                                                : 0;
    if (motion != 0)
        try_pose(context, alignment, fit, pm2d_sweep_pose(sweep, fit->at.pose, motion));
}

RETICLE_PORTABLE_CALL void pm2d_sweep_fit(const Pm2dContext *context, Pm2dFit *fit)
{
    const ReticlePm2dModel *model = fit->at.model;
    Pm2dAlignment alignment;
    pm2d_alignment_start(&alignment, &context->scene);
    run_sweep(context, &alignment, &model->slides, fit);
    run_sweep(context, &alignment, &model->turns, fit);
    if (model->info.symmetry <= 1)
        return;
    pm2d_polish_fit(&alignment, fit);
    const double period = 2 * M_PI / model->info.symmetry, angle = fit->at.pose.angle;
    const double turn = remainder(
        pm2d_plan_least_angle(fit->plan, angle, period, RANGE_ANGLE_SLACK) - angle, 2 * M_PI);
    if (fabs(turn) > period / 2)
        try_pose(context, &alignment, fit, geo_rotate_about(fit->at.pose, model->turns.axis, turn));
}
