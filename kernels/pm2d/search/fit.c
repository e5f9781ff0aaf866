/* Fits a candidate: aligns the model, then scores and verifies it. Also refines an accepted fit on
 * the finer levels. */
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

/* Returns whether the fit lies within the range. A pose outside it is moved to the range's end, and
 * accepted if it fits as well there, as a ring does. */
static RETICLE_PORTABLE bool fits_range(Pm2dAlignment *alignment, Pm2dFit *fit)
{
    if (!hold_in_range(fit->plan, &fit->at))
        return true;
    const float free_fraction = pm2d_found_fraction(alignment, ALIGN_FOUND_TOLERANCE),
                free_rms = pm2d_rms_residual(alignment, ALIGN_FOUND_TOLERANCE);
    pm2d_converge(alignment, &fit->at, fit->plan->fit);
    return pm2d_found_fraction(alignment, ALIGN_FOUND_TOLERANCE) >
               free_fraction - RANGE_MAX_SCORE_LOSS &&
           pm2d_rms_residual(alignment, ALIGN_FOUND_TOLERANCE) < free_rms + RANGE_MAX_RMS_GAIN;
}

/* Returns the correlation of the grey steps across the model's edges with those in the frame.
 * Unlike the grey levels themselves, the steps survive uneven light and partial occlusion. */
static RETICLE_PORTABLE float verify(const Pm2dAlignment *alignment)
{
    float product = 0, model_energy = 0, frame_energy = 0;
    for (int i = 0; i < thread_block_n_own(alignment->probes.n); i++) {
        if (!alignment->inside[i])
            continue;
        const float expected = alignment->edge[i]->step, step = alignment->probes.step[i];
        product += alignment->probes.either_sign ? fabsf(expected * step) : expected * step;
        model_energy += expected * expected;
        frame_energy += step * step;
    }
    product = thread_block_sum(product);
    model_energy = thread_block_sum(model_energy);
    frame_energy = thread_block_sum(frame_energy);
    return product > 0 ? product / sqrtf(model_energy * frame_energy) : 0;
}

/* Marks further points as found, with a tolerance that grows with the distance from the anchor,
 * because no two long parts have quite the same shape. The probes' reach bounds it. */
static RETICLE_PORTABLE void allow_strain(Pm2dAlignment *alignment, const Pm2dPlacement *at,
                                          bool *found)
{
    const int level = alignment->level;
    if (STRAIN_FRACTION * pm2d_rim(at) < ALIGN_INLIER_TOLERANCE * (float)(1 << level))
        return;
    pm2d_measure(alignment, at, level, pm2d_points_for(at, level), PM2D_SCORE_POINTS, STRAIN_REACH);
    for (int i = 0; i < thread_block_n_own(alignment->probes.n); i++) {
        const float x = alignment->lever_x[i], y = alignment->lever_y[i];
        found[i] |= pm2d_is_found(alignment, i, STRAIN_FRACTION * sqrtf(x * x + y * y));
    }
}

RETICLE_PORTABLE_CALL void pm2d_score_fit(const Pm2dContext *context, Pm2dAlignment *alignment,
                                          Pm2dFit *fit)
{
    const ReticlePm2dCriteria *criteria = pm2d_criteria(context, fit->plan);
    fit->score = -1;
    fit->refined = false;
    pm2d_converge(alignment, &fit->at, fit->plan->fit);
    if (!fits_range(alignment, fit))
        return;

    const int n = alignment->probes.n;
    fit->evidence = (ReticlePm2dEvidence){
        .level = pm2d_model_level(fit->at.model, fit->at.octave, fit->plan->fit), .n_points = n};
    const float rms = pm2d_rms_residual(alignment, ALIGN_FOUND_TOLERANCE);
    fit->residual = rms * (float)(1 << fit->plan->fit);
    bool found[PM2D_SCORE_POINTS / THREAD_BLOCK_SIZE] = {0};
    for (int i = 0; i < thread_block_n_own(n); i++)
        found[i] = pm2d_is_found(alignment, i, ALIGN_FOUND_TOLERANCE);
    allow_strain(alignment, &fit->at, found);

    thread_block_gather_bits(found, n, fit->evidence.found);
    int n_found = 0, n_inside = 0;
    float slopes = 0;
    for (int i = 0; i < thread_block_n_own(n); i++) {
        n_found += found[i];
        n_inside += alignment->inside[i];
        slopes += (float)found[i] * alignment->probes.along[i];
    }
    n_found = thread_block_count(n_found);
    n_inside = thread_block_count(n_inside);
    const double score =
        (double)n_found / n - criteria->scale_penalty * fabs(fit->at.pose.scale - 1);
    const bool by_chance = (float)n_found < CHANCE_MAX_SCORE * (float)n && rms > CHANCE_MIN_RMS;
    if (score <= 0 || score < criteria->min_score || n_inside < criteria->min_visible * n ||
        (by_chance ? 0 : verify(alignment)) < criteria->verify_threshold)
        return;
    fit->score = (float)score;
    fit->visible = (float)n_inside / (float)n;
    fit->typical_slope = thread_block_sum(slopes) / (float)n_found;
}

/* On a periodic contour, such as a gear's, the fit can converge half a tooth off. Returns whether
 * that can happen to this placement. */
static RETICLE_PORTABLE bool needs_angle_retry(const Pm2dPlacement *at)
{
    return at->model->has_periodic_rim && !at->angle_held;
}

/* Returns the placement rotated about the model's centre of symmetry, such that the rim moves by
 * `pixels` of the level. */
static RETICLE_PORTABLE Pm2dPlacement rotated_by(Pm2dPlacement at, double pixels, int level)
{
    at.pose =
        geo_rotate_about(at.pose, at.model->rotations.axis, pixels * (1 << level) / pm2d_rim(&at));
    return at;
}

/* Pulls the pose in with a few long probes, and scores the fit if enough of them found an edge. */
static RETICLE_PORTABLE_CALL void capture(const Pm2dContext *context, Pm2dAlignment *alignment,
                                          Pm2dFit *fit)
{
    const Pm2dPlan *plan = fit->plan;
    pm2d_measure(alignment, &fit->at, plan->fit, pm2d_points_for(&fit->at, plan->fit),
                 CAPTURE_POINTS, plan->fit < plan->middle ? EDGE_MAX_REACH : CAPTURE_REACH);
    pm2d_solve(alignment, &fit->at, 0);
    if (pm2d_found_fraction(alignment, ALIGN_INLIER_TOLERANCE) >=
        CAPTURE_SCORE_FRACTION * pm2d_criteria(context, plan)->min_score)
        pm2d_score_fit(context, alignment, fit);
}

RETICLE_PORTABLE_CALL uint64_t pm2d_fit_candidate(const Pm2dContext *context,
                                                  const Pm2dCandidate *candidate, Pm2dFit *fit)
{
    const Pm2dPlan *plan = candidate->plan;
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
            },
        .score = -1,
    };
    Pm2dAlignment alignment;
    pm2d_alignment_start(&alignment, &context->scene);
    const Pm2dFit start = *fit;
    capture(context, &alignment, fit);
    for (int side = -1; side <= 1 && needs_angle_retry(&start.at) && fit->score < ANGLE_RETRY_SCORE;
         side += 2) {
        Pm2dFit rotated = start;
        rotated.at = rotated_by(start.at, side * ANGLE_RETRY_PIXELS, plan->fit);
        capture(context, &alignment, &rotated);
        if (rotated.score > fit->score)
            *fit = rotated;
    }
    return pm2d_alignment_work(&alignment);
}

static RETICLE_PORTABLE float converged_fraction(Pm2dAlignment *alignment, Pm2dPlacement *at,
                                                 int level)
{
    pm2d_converge(alignment, at, level);
    return pm2d_found_fraction(alignment, ALIGN_FOUND_TOLERANCE);
}

/* Retries the angle on a finer level, which may be the first to show the teeth. A rotated pose is
 * kept only if it finds clearly more edges. */
static RETICLE_PORTABLE void retry_angle(Pm2dAlignment *alignment, Pm2dFit *fit, int level)
{
    Pm2dPlacement unrotated = fit->at;
    const Pm2dPlacement start = fit->at;
    float best_fraction = converged_fraction(alignment, &unrotated, level);
    for (int side = -1; side <= 1 && best_fraction < ANGLE_RETRY_SCORE * fit->score; side += 2) {
        Pm2dPlacement rotated = rotated_by(start, side * ANGLE_RETRY_PIXELS, level);
        const float fraction = converged_fraction(alignment, &rotated, level);
        if (fraction > best_fraction + (1 - ANGLE_RETRY_SCORE) * fit->score) {
            best_fraction = fraction;
            fit->at = rotated;
        }
    }
}

/* Refines the pose on one level. Returns the RMS residual in that level's pixels, or infinity if
 * the level shows noise or less than `min_fraction` of the edges. */
static RETICLE_PORTABLE_CALL float refine(Pm2dAlignment *alignment, Pm2dPlacement *at, int level,
                                          float min_fraction)
{
    float rms = INFINITY;
    for (int iteration = 0; iteration < REFINE_MAX_ITERATIONS; iteration++) {
        pm2d_measure(alignment, at, level, pm2d_points_for(at, level),
                     level == 0 ? REFINE_POINTS : PM2D_SCORE_POINTS, ALIGN_REACH);
        const float moved = pm2d_solve(alignment, at, level == 0 ? REFINE_TIGHTENINGS : 0);
        rms = pm2d_rms_residual(alignment, ALIGN_FOUND_TOLERANCE);
        if (rms > REFINE_MAX_RMS ||
            pm2d_found_fraction(alignment, ALIGN_FOUND_TOLERANCE) < min_fraction)
            return INFINITY;
        /* At level 0, a further iteration pays as long as the move exceeds the RMS residual. */
        if (moved < REFINE_MAX_CONVERGED_MOVE &&
            (level > 0 || moved < max_float(rms, REFINE_MIN_CONVERGED_MOVE)))
            break;
    }
    return rms;
}

/* Refines the pose on coarser levels for as long as that lowers the residual, and returns whether
 * it did. In a blurred, noisy frame, averaging more pixels can more than make up for their size. */
static RETICLE_PORTABLE bool coarsen(Pm2dAlignment *alignment, Pm2dFit *fit)
{
    int level = fit->plan->fit;
    while (level < fit->plan->top && fit->residual > ldexpf(REFINE_COARSER_RMS, level)) {
        Pm2dPlacement coarser = fit->at;
        const float residual = ldexpf(
            refine(alignment, &coarser, level + 1, fit->score / REFINE_COARSER_SCORE_DIVISOR),
            level + 1);
        if (residual >= fit->residual)
            break;
        fit->at = coarser;
        fit->residual = residual;
        level++;
    }
    return level > fit->plan->fit;
}

RETICLE_PORTABLE_CALL void pm2d_refine_fit(Pm2dAlignment *alignment, Pm2dFit *fit)
{
    const bool done = fit->refined || coarsen(alignment, fit);
    fit->refined = true;
    for (int level = max_int(fit->plan->fit - 1, 0); level >= 0 && !done; level--) {
        if (needs_angle_retry(&fit->at) && level < fit->plan->fit)
            retry_angle(alignment, fit, level);
        Pm2dPlacement finer = fit->at;
        const float rms = refine(alignment, &finer, level, fit->score / REFINE_FINER_SCORE_DIVISOR);
        if (isinf(rms))
            break;
        fit->at = finer;
        fit->residual = rms * (float)(1 << level);
    }
}
