/* Pose disambiguation: chooses among poses that fit nearly or exactly as well as each other.
 *
 * Symmetry analysis (train/symmetry.c) lists the motions that leave most of a model on itself, and
 * the symmetry-breaking edges that tell them apart. This stage looks for those edges at each
 * motion. Of the equivalent angles of an exactly symmetric model, it reports the smallest. */
#include "pm2d/search/pose.h"

/* Returns the support of the pose after a motion: the fraction of the symmetry-breaking edges that
 * are found, each with a weight that falls with its residual. */
static RETICLE_PORTABLE_CALL float support(Pm2dAlignment *alignment, const Pm2dAmbiguity *ambiguity,
                                           Pm2dPlacement at, double motion)
{
    at.pose = pm2d_apply_motion(ambiguity, at.pose, motion);
    pm2d_measure(alignment, &at, max_int(ambiguity->level + at.octave, 0),
                 &ambiguity->breaking_edges, EDGE_MAX_PROBES, ALIGN_REACH);
    float sum = 0;
    for (int i = 0; i < thread_block_n_own(alignment->probes.n); i++) {
        const float off = alignment->residual[i] / DISAMBIGUATION_SUPPORT_WIDTH;
        sum += (float)(alignment->weight[i] > 0) * max_float(1 - off * off, 0);
    }
    return thread_block_sum(sum) / (float)alignment->probes.n;
}

/* Fits the model again from another pose, and keeps that fit unless its score is lower by more than
 * `max_loss`. */
static RETICLE_PORTABLE_CALL void try_pose(const Pm2dContext *context, Pm2dAlignment *alignment,
                                           Pm2dFit *fit, GeoPose pose, float max_loss)
{
    Pm2dFit moved = *fit;
    moved.at.pose = pose;
    moved.at.angle_held = fit->plan->n_angles == 1;
    pm2d_converge(alignment, &moved.at, fit->level);
    pm2d_score_fit(context, alignment, &moved);
    if (moved.score >= 0 && moved.score >= fit->score - max_loss) {
        moved.rival_score = max_float(fit->rival_score, fit->score);
        *fit = moved;
    }
}

/* Measures the support of every motion that stays within the range of angles. Returns the motion to
 * apply, or 0 to keep the pose, whose own support is `own_support`. `*is_undetermined` is set if no
 * motion has enough. */
static RETICLE_PORTABLE float scan_motions(Pm2dAlignment *alignment, const Pm2dAmbiguity *ambiguity,
                                           const Pm2dFit *fit, float own_support,
                                           bool *is_undetermined)
{
    const double angle = fit->at.pose.angle;
    float best_support = own_support, best_motion = 0;
    float upright_motion = 0; /* the rotation that leads to the smallest angle */
    float total_support = 0;
    int n_tried = 0;
    for (int i = 0; i < ambiguity->n_motions; i++) {
        const float motion = ambiguity->motions[i];
        if (ambiguity->is_rotation &&
            !pm2d_plan_allows(fit->plan, angle + motion, RANGE_ANGLE_SLACK))
            continue;
        const float there = support(alignment, ambiguity, fit->at, motion);
        total_support += there;
        n_tried++;
        if (there > best_support) {
            best_support = there;
            best_motion = motion;
        }
        if (ambiguity->is_rotation &&
            fabs(geo_degrees(angle + motion)) < fabs(geo_degrees(angle + upright_motion)))
            upright_motion = motion;
    }
    /* The model's own edges have chosen this pose, and only a whole mark overrules them. */
    const ReticlePm2dModel *model = fit->at.model;
    if (ambiguity == &model->marks && model->marks_overrule) {
        const bool is_clear = best_support >= DISAMBIGUATION_CERTAIN_SUPPORT &&
                              own_support < DISAMBIGUATION_MIN_SUPPORT;
        return is_clear ? best_motion : 0;
    }
    /* On a round part, nearly all motions are wrong, so their mean support is what chance gives. */
    float chance = 0;
    if (ambiguity->is_rotation && n_tried >= DISAMBIGUATION_MIN_CHANCE_MOTIONS)
        chance = DISAMBIGUATION_CHANCE_FACTOR * total_support / (float)n_tried;
    /* Symmetry-breaking edges that are found nowhere were marks on the one part that the model was
     * trained on. The angle is then undetermined, and the smallest one is at least the same from
     * frame to frame. */
    *is_undetermined = best_support < min_float(DISAMBIGUATION_MIN_SUPPORT + chance,
                                                DISAMBIGUATION_CERTAIN_SUPPORT);
    if (*is_undetermined)
        return model->angle_matters ? 0 : upright_motion;
    return best_support > own_support + DISAMBIGUATION_MIN_GAIN ? best_motion : 0;
}

/* Resolves one kind of ambiguity: the model's rotations, its translations or its marks. */
static RETICLE_PORTABLE_CALL void resolve(const Pm2dContext *context, Pm2dAlignment *alignment,
                                          const Pm2dAmbiguity *ambiguity, Pm2dFit *fit,
                                          bool may_scan)
{
    if (ambiguity->n_motions == 0 || (ambiguity->is_rotation && fit->plan->n_angles == 1))
        return;
    pm2d_refine_fit(alignment, fit);
    const float own_support = support(alignment, ambiguity, fit->at, 0);
    if (own_support >= DISAMBIGUATION_CERTAIN_SUPPORT)
        return;
    if (!may_scan) {
        fit->ambiguous = true;
        return;
    }
    bool is_undetermined = false;
    const float motion = scan_motions(alignment, ambiguity, fit, own_support, &is_undetermined);
    if (motion != 0) {
        try_pose(context, alignment, fit, pm2d_apply_motion(ambiguity, fit->at.pose, motion),
                 is_undetermined ? DISAMBIGUATION_MAX_UPRIGHT_LOSS : DISAMBIGUATION_MAX_SCORE_LOSS);
    } else if (!ambiguity->is_rotation && own_support < DISAMBIGUATION_MIN_POSITION_SUPPORT &&
               pm2d_criteria(context, fit->plan)->verify_threshold > 0) {
        /* Nothing fixes the position along the axis: this is a needle's shaft without its tip. */
        fit->score = -1;
    }
}

/* Rotates a symmetric model by whole periods to the smallest angle within the range. */
static RETICLE_PORTABLE_CALL void normalise_angle(const Pm2dContext *context,
                                                  Pm2dAlignment *alignment, Pm2dFit *fit)
{
    const ReticlePm2dModel *model = fit->at.model;
    pm2d_refine_fit(alignment, fit);
    const double period = 2 * M_PI / model->info.symmetry, angle = fit->at.pose.angle;
    const double rotation = remainder(
        pm2d_plan_smallest_angle(fit->plan, angle, period, RANGE_ANGLE_SLACK) - angle, 2 * M_PI);
    if (fabs(rotation) > period / 2)
        try_pose(context, alignment, fit,
                 geo_rotate_about(fit->at.pose, model->rotations.axis, rotation),
                 DISAMBIGUATION_MAX_SCORE_LOSS);
}

RETICLE_PORTABLE_CALL uint64_t pm2d_disambiguate(const Pm2dContext *context, Pm2dFit *fit,
                                                 bool may_scan)
{
    const ReticlePm2dModel *model = fit->at.model;
    Pm2dAlignment alignment;
    pm2d_alignment_start(&alignment, &context->scene);
    if (may_scan)
        pm2d_compare_rivals(context, &alignment, fit);
    else
        fit->ambiguous = fit->plan->rivals.n > 0;
    resolve(context, &alignment, &model->translations, fit, may_scan);
    if (fit->score < 0)
        return pm2d_alignment_work(&alignment);
    resolve(context, &alignment, &model->rotations, fit, may_scan);
    resolve(context, &alignment, &model->marks, fit, may_scan);
    if (model->info.symmetry > 1)
        normalise_angle(context, &alignment, fit);
    return pm2d_alignment_work(&alignment);
}
