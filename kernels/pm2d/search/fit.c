/* Fits a candidate: pulls the model onto the frame's edges, rigidly and if need be deformed, and
 * keeps the better of the two. */
#include "pm2d/search/pose.h"

/* Moves an angle or a scale that has left the range back to the range's end, and holds it there.
 * Returns whether either had left it. */
static RETICLE_PORTABLE bool hold_in_range(const Pm2dPlan *plan, Pm2dPlacement *at)
{
    const ReticlePm2dRange *range = &plan->range;
    const double scale = fmin(fmax(at->pose.scale, range->scale_min), range->scale_max);
    const bool rotated = !pm2d_plan_allows(plan, at->pose.angle, RANGE_ANGLE_SLACK);
    const bool scaled = fabs(at->pose.scale / scale - 1) > RANGE_SCALE_SLACK;
    if (rotated) {
        const double middle = geo_radians(range->angle_min + range->angle_max) / 2;
        at->pose.angle = geo_radians(geo_degrees(at->pose.angle - middle) < 0 ? range->angle_min
                                                                              : range->angle_max);
        at->angle_held = true;
    }
    if (scaled) {
        at->pose.scale = scale;
        at->scale_held = true;
    }
    return rotated || scaled;
}

static RETICLE_PORTABLE_CALL void converge(Pm2dAlignment *alignment, Pm2dPlacement *at, int level)
{
    if (at->deformation.terms)
        pm2d_converge_nonrigid(alignment, at, level, ALIGN_REACH);
    else
        pm2d_converge(alignment, at, level);
}

/* Returns whether the fit lies within the range. A pose outside it is moved to the range's end, and
 * accepted if it fits as well there, as a ring does. */
static RETICLE_PORTABLE_CALL bool fits_range(Pm2dAlignment *alignment, Pm2dFit *fit)
{
    if (!hold_in_range(fit->plan, &fit->at))
        return true;
    const float free_fraction = pm2d_found_fraction(alignment, ALIGN_FOUND_TOLERANCE),
                free_rms = pm2d_rms_residual(alignment, ALIGN_FOUND_TOLERANCE);
    converge(alignment, &fit->at, alignment->level);
    return pm2d_found_fraction(alignment, ALIGN_FOUND_TOLERANCE) >
               free_fraction - RANGE_MAX_SCORE_LOSS &&
           pm2d_rms_residual(alignment, ALIGN_FOUND_TOLERANCE) < free_rms + RANGE_MAX_RMS_GAIN;
}

/* Rates a converged fit. Its score is negative if its pose is outside the range. */
static RETICLE_PORTABLE_CALL void rate_in_range(const Pm2dContext *context,
                                                Pm2dAlignment *alignment, Pm2dFit *fit)
{
    if (fits_range(alignment, fit))
        pm2d_rate(context, alignment, fit);
    else
        fit->score = -1;
}

RETICLE_PORTABLE_CALL bool pm2d_align_and_rate(const Pm2dContext *context, Pm2dAlignment *alignment,
                                               Pm2dFit *fit)
{
    converge(alignment, &fit->at, pm2d_scoring_level(context, fit->plan));
    rate_in_range(context, alignment, fit);
    return fit->score >= 0;
}

RETICLE_PORTABLE_CALL void pm2d_score_fit(const Pm2dContext *context, Pm2dAlignment *alignment,
                                          Pm2dFit *fit)
{
    if (!pm2d_align_and_rate(context, alignment, fit) || !pm2d_passes_gates(context, fit))
        fit->score = -1;
}

/* Fits the deformed model from `start`, with probes of the given reach at first. The fit keeps the
 * higher of the two scores, so that the score does not jump where the deformed fit takes over, and
 * the pose that finds more edges beyond chance. */
static RETICLE_PORTABLE_CALL void try_deformed(const Pm2dContext *context, Pm2dAlignment *alignment,
                                               const Pm2dPlacement *start, int reach, Pm2dFit *fit)
{
    Pm2dFit deformed = *fit;
    deformed.at = *start;
    pm2d_converge_nonrigid(alignment, &deformed.at, pm2d_scoring_level(context, fit->plan), reach);
    rate_in_range(context, alignment, &deformed);
    if (deformed.score < 0 ||
        (deformed.score < fit->score && pm2d_discounted(deformed.credit) < fit->credit))
        return;
    deformed.score = max_float(deformed.score, fit->score);
    *fit = deformed;
}

/* Returns the fraction of the measured points that have an edge anywhere within reach. */
static RETICLE_PORTABLE float reached_fraction(const Pm2dAlignment *alignment)
{
    return pm2d_found_fraction(alignment, EDGE_NO_PEAK / 2);
}

/* Solves the capture's measurement again with a deformation, and returns whether that brings
 * clearly more edges close than the rigid solution, which `alignment` holds. */
static RETICLE_PORTABLE_CALL bool captures_deformed(Pm2dAlignment *alignment, Pm2dPlacement *at)
{
    const float needed = max_float(pm2d_found_fraction(alignment, CAPTURE_CLOSE_DISTANCE) +
                                       CAPTURE_MIN_NONRIGID_GAIN,
                                   CAPTURE_MIN_NONRIGID_FRACTION);
    if (!at->allowed_terms || reached_fraction(alignment) < needed)
        return false;
    pm2d_solve_nonrigid(alignment, at, 0);
    return at->deformation.terms &&
           pm2d_found_fraction(alignment, CAPTURE_CLOSE_DISTANCE) >= needed;
}

/* Returns whether no deformation could change a rigid fit's score. Refinement then looks for one.
 */
static RETICLE_PORTABLE bool fits_closely(const Pm2dFit *fit)
{
    return !fit->at.required_terms && fit->credit > WIDE_MAX_SCORE &&
           fit->residual < ldexpf(CAPTURE_CLOSE_RMS, fit->level);
}

/* Pulls the pose in with a few long probes, and rates the fit if enough of them found an edge. */
static RETICLE_PORTABLE_CALL void capture(const Pm2dContext *context, Pm2dAlignment *alignment,
                                          Pm2dFit *fit)
{
    const Pm2dPlan *plan = fit->plan;
    const int level = pm2d_scoring_level(context, plan);
    const bool loose = pm2d_fit_settings(context, plan)->tolerance > 1 << level;
    const int reach = level < plan->middle || loose ? EDGE_MAX_REACH : CAPTURE_REACH;
    Pm2dPlacement deformed = fit->at;
    pm2d_measure(alignment, &fit->at, level, pm2d_points_for(&fit->at, level), CAPTURE_POINTS,
                 reach);
    pm2d_solve(alignment, &fit->at, 0);
    const bool is_near = (loose ? reached_fraction(alignment)
                                : pm2d_found_fraction(alignment, ALIGN_INLIER_TOLERANCE)) >=
                         CAPTURE_SCORE_FRACTION * pm2d_criteria(context, plan)->min_score;
    const bool is_deformed = captures_deformed(alignment, &deformed);

    const bool is_rated = is_near && pm2d_align_and_rate(context, alignment, fit);
    if (is_deformed) {
        try_deformed(context, alignment, &deformed, reach, fit);
    } else if (is_rated && fit->credit >= CAPTURE_MIN_NONRIGID_FRACTION && !fits_closely(fit) &&
               pm2d_calls_for_deformation(alignment, &fit->at)) {
        deformed = fit->at;
        try_deformed(context, alignment, &deformed, CAPTURE_REACH, fit);
    }
}

RETICLE_PORTABLE_CALL void pm2d_seek_far_edges(const Pm2dContext *context, Pm2dAlignment *alignment,
                                               Pm2dFit *fit)
{
    if (!fit->at.allowed_terms || fit->credit > WIDE_MAX_SCORE)
        return;
    const int level = min_int(fit->level + 1, fit->plan->top);
    Pm2dFit deformed = *fit;
    pm2d_measure(alignment, &fit->at, level, pm2d_points_for(&fit->at, level),
                 PM2D_SCORE_POINTS / 2, EDGE_MAX_REACH);
    const float needed = pm2d_found_fraction(alignment, CAPTURE_CLOSE_DISTANCE) + WIDE_MIN_GAIN;
    if (reached_fraction(alignment) < needed)
        return;
    pm2d_solve_nonrigid(alignment, &deformed.at, 0);
    if (pm2d_found_fraction(alignment, CAPTURE_CLOSE_DISTANCE) < needed)
        return;
    pm2d_converge_nonrigid(alignment, &deformed.at, fit->level, CAPTURE_REACH);
    rate_in_range(context, alignment, &deformed);
    if (deformed.score > fit->score + WIDE_MIN_GAIN && pm2d_passes_gates(context, &deformed))
        *fit = deformed;
}

/* Returns the terms of a deformation that `fit` always uses. */
static RETICLE_PORTABLE int terms_required_by(ReticlePm2dFit fit)
{
    switch (fit) {
    case RETICLE_PM2D_FIT_AFFINE:
        return PM2D_SIZE | PM2D_STRETCH;
    case RETICLE_PM2D_FIT_PERSPECTIVE:
        return PM2D_SIZE | PM2D_STRETCH | PM2D_TILT;
    default:
        return 0;
    }
}

/* Returns the terms of a deformation that a plan's fits may use. A range of scales states the
 * part's size, so the deformation has none. */
static RETICLE_PORTABLE int terms_allowed_by(ReticlePm2dFit fit, const Pm2dPlan *plan)
{
    if (fit == RETICLE_PM2D_FIT_RIGID)
        return 0;
    const int terms =
        fit == RETICLE_PM2D_FIT_AUTO ? PM2D_ALL_TERMS : terms_required_by(fit) | PM2D_GROWTH;
    return plan->range.scale_min == plan->range.scale_max ? terms : terms & ~PM2D_SIZE;
}

/* Places the model where the descent left a candidate. */
static RETICLE_PORTABLE_CALL void start_fit(const Pm2dContext *context,
                                            const Pm2dCandidate *candidate, Pm2dFit *fit)
{
    const Pm2dPlan *plan = candidate->plan;
    const ReticlePm2dFit kind = pm2d_fit_settings(context, plan)->fit;
    const int allowed_terms = terms_allowed_by(kind, plan);
    *fit = (Pm2dFit){
        .plan = plan,
        .at =
            {
                .model = plan->model,
                .octave = plan->octave,
                .pose = {geo_from_level(candidate->x, plan->middle),
                         geo_from_level(candidate->y, plan->middle),
                         pm2d_plan_angle(plan,
                                         (double)candidate->cell.angle + candidate->angle_shift),
                         pm2d_plan_scale(plan, candidate->cell.scale)},
                .reversed = candidate->cell.reversed,
                .either_sign = pm2d_plan_is_unsigned(plan),
                .angle_held = plan->n_angles == 1,
                .scale_held = plan->range.scale_min == plan->range.scale_max,
                .allowed_terms = allowed_terms,
                .required_terms = terms_required_by(kind) & allowed_terms,
            },
        .score = -1,
    };
}

/* Fits a candidate again with its rim rotated to one side, and keeps the better fit. */
static RETICLE_PORTABLE_CALL void retry_rotated(const Pm2dContext *context,
                                                Pm2dAlignment *alignment,
                                                const Pm2dCandidate *candidate, int side,
                                                Pm2dFit *fit)
{
    Pm2dFit rotated;
    start_fit(context, candidate, &rotated);
    rotated.at = pm2d_rotated_by(rotated.at, side * ANGLE_RETRY_PIXELS, candidate->plan->fit);
    capture(context, alignment, &rotated);
    if (rotated.score > fit->score)
        *fit = rotated;
}

RETICLE_PORTABLE_CALL uint64_t pm2d_fit_candidate(const Pm2dContext *context,
                                                  const Pm2dCandidate *candidate, Pm2dFit *fit)
{
    Pm2dAlignment alignment;
    pm2d_alignment_start(&alignment, &context->scene);
    start_fit(context, candidate, fit);
    const bool may_retry = pm2d_needs_angle_retry(&fit->at);
    capture(context, &alignment, fit);
    for (int side = -1; side <= 1 && may_retry && fit->score < ANGLE_RETRY_SCORE; side += 2)
        retry_rotated(context, &alignment, candidate, side, fit);
    /* The coarse levels may have kept only a neighbour of a periodic part's true pose, and that
     * neighbour may score too low to be followed any further. */
    const float min_score = (float)pm2d_criteria(context, candidate->plan)->min_score;
    if (fit->score < min_score && fit->score >= RIVAL_MIN_START_SCORE)
        pm2d_compare_rivals(context, &alignment, fit);
    if (fit->score >= 0 && !pm2d_passes_gates(context, fit))
        fit->score = -1;
    return pm2d_alignment_work(&alignment);
}
