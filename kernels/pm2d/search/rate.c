/* Rates an aligned model: its score, the edges that it found, and whether the gates accept it. */
#include "pm2d/search/pose.h"

/* A score is a multiple of 1 over this. A GPU sums in another order than the CPU, and the last bits
 * of a sum would otherwise decide the order of parts that fit equally well. */
#define SCORE_STEPS 16384.0F

RETICLE_INLINE float ramp(float value, float low, float high)
{
    return min_float(max_float((value - low) * (1 / (high - low)), 0), 1);
}

/* Returns an edge's share of the score. It falls smoothly from 1, and reaches 0 a little beyond the
 * tolerance. `off` is the edge's distance in tolerances. */
RETICLE_INLINE float credit_for(float off)
{
    const float square = off * off * (1 / (SCORE_ZERO_DISTANCE * SCORE_ZERO_DISTANCE));
    return max_float(1 - square * square, 0);
}

/* Returns the part of the placement's deformation that counts as misfit. */
static RETICLE_PORTABLE Pm2dDeformation misfit_of(const Pm2dPlacement *at)
{
    return pm2d_deformation_only(at->deformation, ~at->required_terms);
}

/* Writes the distance of each point's edge from the model without that misfit. */
static RETICLE_PORTABLE void measure_misfit(const Pm2dAlignment *alignment, const Pm2dPlacement *at,
                                            float *distances)
{
    const int n = thread_block_n_own(alignment->probes.n);
    for (int i = 0; i < n; i++)
        distances[i] = alignment->residual[i];
    pm2d_add_displacements(alignment, misfit_of(at), at->reversed, n, distances);
}

/* Long parts differ slightly from each other, so the automatic tolerance grows with the distance
 * from the anchor. Returns whether it does so within this model. */
static RETICLE_PORTABLE bool allows_strain(const Pm2dPlacement *at, int level)
{
    return STRAIN_FRACTION * pm2d_rim_at_level(at, level) >= ALIGN_INLIER_TOLERANCE;
}

/* Writes each point's distance from its edge, in tolerances, or a large number if it has none. With
 * the user's `tolerance`, that is the distance from the undeformed model. */
static RETICLE_PORTABLE void measure_distances(Pm2dAlignment *alignment, const Pm2dPlacement *at,
                                               double user_tolerance, float *off)
{
    const int level = alignment->level;
    const float tolerance =
        user_tolerance > 0 ? (float)ldexp(user_tolerance, -level) : ALIGN_FOUND_TOLERANCE;
    const bool strained = user_tolerance == 0 && allows_strain(at, level);
    const int reach =
        strained ? STRAIN_REACH
                 : min_int((int)ceilf(SCORE_ZERO_DISTANCE * tolerance - 0.5F), EDGE_MAX_REACH);
    if (reach > alignment->probes.reach)
        pm2d_measure(alignment, at, level, pm2d_points_for(at, level), PM2D_SCORE_POINTS, reach);

    const int n = thread_block_n_own(alignment->probes.n);
    for (int i = 0; i < n; i++)
        off[i] = alignment->residual[i];
    if (user_tolerance > 0)
        pm2d_add_displacements(alignment, misfit_of(at), at->reversed, n, off);
    for (int i = 0; i < n && strained; i++) {
        const float x = alignment->lever_x[i], y = alignment->lever_y[i];
        off[i] /= max_float(STRAIN_FRACTION * sqrtf(x * x + y * y), 1);
    }
    /* A soft edge has no exact position, so any slope in its direction counts. */
    const float per_tolerance = 1 / tolerance;
    for (int i = 0; i < n; i++) {
        const float distance = fabsf(off[i]) * (1 - alignment->soft[i]) * per_tolerance;
        off[i] = alignment->weight[i] > 0 ? distance : EDGE_NO_PEAK;
    }
}

/* Writes each point's slope as a fraction of what the match's own strong edges lead one to expect.
 * An edge that is weak in the model is expected to be as much weaker in the frame. */
static RETICLE_PORTABLE void measure_contrasts(const Pm2dAlignment *alignment, const float *off,
                                               float *contrast)
{
    const int n = thread_block_n_own(alignment->probes.n);
    float slopes[PM2D_OWN_SCORE_POINTS], expected[PM2D_OWN_SCORE_POINTS];
    for (int i = 0; i < n; i++) {
        const float counts = off[i] <= 1 ? 1 : 0;
        slopes[i] = counts * alignment->probes.along[i];
        expected[i] = counts * alignment->model_slope[i];
    }
    float sums[4] = {pm2d_own_sum(slopes, n), pm2d_own_dot(slopes, slopes, n),
                     pm2d_own_sum(expected, n), pm2d_own_dot(expected, expected, n)};
    thread_block_sums(sums, 4);
    /* These are the reciprocals of the slope-weighted mean slopes. */
    const float per_strong = sums[1] > 0 ? sums[0] / sums[1] : 0,
                per_model_strong = sums[3] > 0 ? sums[2] / sums[3] : INFINITY;
    for (int i = 0; i < n; i++)
        contrast[i] = alignment->probes.along[i] * per_strong /
                      min_float(alignment->model_slope[i] * per_model_strong, 1);
}

/* Returns how far the faint edges count all the same, from 0 to 1. Those of a part in shadow lie on
 * the model's, while streaks and noise are spread evenly over the tolerance. */
static RETICLE_PORTABLE float trust_in_faint_edges(const Pm2dAlignment *alignment, const float *off,
                                                   const float *contrast)
{
    const int n = thread_block_n_own(alignment->probes.n);
    float squares[PM2D_OWN_SCORE_POINTS];
    int n_faint = 0;
    for (int i = 0; i < n; i++) {
        const bool is_faint = (off[i] <= 1) & (contrast[i] < SCORE_FULL_CONTRAST);
        const float distance = min_float(fabsf(alignment->residual[i]), ALIGN_FOUND_TOLERANCE);
        n_faint += is_faint ? 1 : 0;
        squares[i] = is_faint ? distance * distance : 0;
    }
    float sums[2] = {(float)n_faint, pm2d_own_sum(squares, n)};
    thread_block_sums(sums, 2);
    return 1 - ramp(sqrtf(sums[1] / max_float(sums[0], 1)), CHANCE_MIN_RMS / 2, CHANCE_MIN_RMS);
}

/* Returns the correlation of the grey steps across the model's edges with those in the frame.
 * Unlike the grey levels themselves, the steps survive uneven light and partial occlusion. */
static RETICLE_PORTABLE float correlation_of(const Pm2dAlignment *alignment)
{
    const int n = thread_block_n_own(alignment->probes.n);
    float expected[PM2D_OWN_SCORE_POINTS], steps[PM2D_OWN_SCORE_POINTS];
    for (int i = 0; i < n; i++) {
        expected[i] = alignment->inside[i] * alignment->model_step[i];
        steps[i] = alignment->inside[i] * alignment->probes.step[i];
    }
    for (int i = 0; i < n && alignment->probes.either_sign; i++) {
        expected[i] = fabsf(expected[i]);
        steps[i] = fabsf(steps[i]);
    }
    float sums[3] = {pm2d_own_dot(expected, steps, n), pm2d_own_dot(expected, expected, n),
                     pm2d_own_dot(steps, steps, n)};
    thread_block_sums(sums, 3);
    return sums[0] > 0 ? sums[0] / sqrtf(sums[1] * sums[2]) : 0;
}

RETICLE_INLINE float square_of(float value)
{
    return value * value;
}

/* Returns the factor by which a deformation lowers the score under the automatic tolerance. */
static RETICLE_PORTABLE float deformation_factor(const Pm2dPlan *plan, const Pm2dPlacement *at)
{
    const Pm2dDeformation *all = &at->deformation, misfit = misfit_of(at);
    const float rim = (float)pm2d_rim(at);
    /* Tilting a part shortens one of its axes and leaves the other. Only what both axes share makes
     * it a part of another size. For a disc or a square, so does growth. */
    const float size = all->size + all->growth * plan->size_per_growth / (float)at->pose.scale;
    const float shared = max_float(fabsf(size) - hypotf(all->stretch, all->shear), 0);
    const float max_size = at->required_terms ? SCORE_MAX_REQUIRED_SIZE : SCORE_MAX_SIZE;
    const float sum = square_of(shared / max_size) +
                      square_of(misfit.growth / (rim * SCORE_MAX_GROWTH)) +
                      square_of(2 * hypotf(misfit.stretch, misfit.shear) / SCORE_MAX_STRETCH) +
                      square_of(rim * hypotf(misfit.tilt_x, misfit.tilt_y) / SCORE_MAX_TILT);
    return max_float(1 - sum / 2, 0);
}

/* Notes the distances of the found edges that are too far from the model for level 0's probes. */
static RETICLE_PORTABLE void note_far_edges(const Pm2dAlignment *alignment, const float *contrast,
                                            const float *found, Pm2dFit *fit)
{
    const int n = thread_block_n_own(alignment->probes.n);
    const float factor = (float)(1 << alignment->level), near = (ALIGN_REACH + 0.5F) / factor;
    float distances[PM2D_OWN_SCORE_POINTS];
    measure_misfit(alignment, &fit->at, distances);
    int n_far = 0, n_all = 0;
    for (int i = 0; i < n; i++) {
        const float residual = fabsf(alignment->residual[i]);
        const bool is_far = (fabsf(distances[i]) > near) & (residual < EDGE_NO_PEAK / 2) &
                            (alignment->weight[i] > 0) & (alignment->soft[i] == 0) &
                            (contrast[i] >= RESIDUAL_MIN_CONTRAST);
        n_far += is_far ? 1 : 0;
        n_all += (is_far | (found[i] > 0)) ? 1 : 0;
        distances[i] = is_far ? distances[i] : 0;
    }
    float sums[3] = {(float)n_all, (float)n_far, pm2d_own_dot(distances, distances, n)};
    thread_block_sums(sums, 3);
    fit->far_fraction = sums[1] / max_float(sums[0], 1);
    fit->far_squares = factor * factor * sums[2] / max_float(sums[0], 1);
}

RETICLE_PORTABLE_CALL void pm2d_note_residuals(const Pm2dAlignment *alignment, Pm2dFit *fit)
{
    const int n = thread_block_n_own(alignment->probes.n);
    const float factor = (float)(1 << alignment->level), reach = ALIGN_REACH + 0.5F;
    float distances[EDGE_OWN_PROBES], offsets[EDGE_OWN_PROBES];
    measure_misfit(alignment, &fit->at, distances);
    int n_reached = 0, n_near = 0;
    for (int i = 0; i < n; i++) {
        const float residual = alignment->residual[i];
        const bool is_reached = (alignment->weight[i] > 0) & (fabsf(residual) <= reach),
                   is_near = is_reached & (fabsf(distances[i]) * factor <= reach);
        n_reached += is_reached ? 1 : 0;
        n_near += is_near ? 1 : 0;
        offsets[i] = is_reached ? residual : 0;
        distances[i] = is_near ? distances[i] : 0;
    }
    float sums[4] = {(float)n_reached, pm2d_own_sum(offsets, n), (float)n_near,
                     pm2d_own_dot(distances, distances, n)};
    thread_block_sums(sums, 4);
    fit->mean_offset = (fit->at.reversed ? -factor : factor) * sums[1] / max_float(sums[0], 1);
    fit->near_squares = factor * factor * sums[3] / max_float(sums[2], 1);
    fit->residual = factor * pm2d_rms_residual(alignment, ALIGN_FOUND_TOLERANCE);
}

RETICLE_PORTABLE_CALL float pm2d_credit_within(const Pm2dAlignment *alignment,
                                               const Pm2dPlacement *at, double tolerance)
{
    const int n = thread_block_n_own(alignment->probes.n);
    const float per_tolerance = (float)(1 / ldexp(tolerance, -alignment->level));
    float values[EDGE_OWN_PROBES];
    measure_misfit(alignment, at, values);
    for (int i = 0; i < n; i++) {
        const float credit = credit_for(values[i] * (1 - alignment->soft[i]) * per_tolerance);
        values[i] = alignment->weight[i] > 0 ? credit : 0;
    }
    return thread_block_sum(pm2d_own_sum(values, n)) / (float)alignment->probes.n;
}

/* Gives the fit the sum of its points' credits, and what follows from the points that it found. */
static RETICLE_PORTABLE void note_evidence(const Pm2dAlignment *alignment, const float *credits,
                                           const float *contrast, Pm2dFit *fit)
{
    const int n_points = alignment->probes.n, n = thread_block_n_own(n_points);
    float found[PM2D_OWN_SCORE_POINTS];
    bool flags[PM2D_OWN_SCORE_POINTS] = {0};
    for (int i = 0; i < n; i++) {
        flags[i] = credits[i] >= 0.5F;
        found[i] = credits[i] >= 0.5F ? 1 : 0;
    }
    float sums[4] = {pm2d_own_sum(credits, n), pm2d_own_sum(found, n),
                     pm2d_own_dot(found, alignment->probes.along, n),
                     pm2d_own_sum(alignment->inside, n)};
    thread_block_sums(sums, 4);
    fit->evidence = (ReticlePm2dEvidence){
        .level = pm2d_model_level(fit->at.model, fit->at.octave, alignment->level),
        .n_points = n_points};
    thread_block_gather_bits(flags, n_points, fit->evidence.found);
    fit->credit = sums[0] / (float)n_points;
    fit->typical_slope = sums[2] / max_float(sums[1], 1);
    fit->visible = sums[3] / (float)n_points;
    note_far_edges(alignment, contrast, found, fit);
}

RETICLE_PORTABLE_CALL void pm2d_rate(const Pm2dContext *context, Pm2dAlignment *alignment,
                                     Pm2dFit *fit)
{
    const double tolerance = pm2d_scoring_tolerance(context, fit->plan);
    fit->level = alignment->level;
    fit->refined = false;
    pm2d_note_residuals(alignment, fit);

    float off[PM2D_OWN_SCORE_POINTS], contrast[PM2D_OWN_SCORE_POINTS],
        credits[PM2D_OWN_SCORE_POINTS];
    measure_distances(alignment, &fit->at, tolerance, off);
    measure_contrasts(alignment, off, contrast);
    const float trust = pm2d_criteria(context, fit->plan)->verify_threshold > 0
                            ? trust_in_faint_edges(alignment, off, contrast)
                            : 1;
    const int n = thread_block_n_own(alignment->probes.n);
    for (int i = 0; i < n; i++)
        credits[i] = credit_for(off[i]) *
                     max_float(ramp(contrast[i], SCORE_ZERO_CONTRAST, SCORE_FULL_CONTRAST), trust);
    note_evidence(alignment, credits, contrast, fit);
    const bool by_chance =
        fit->credit < CHANCE_MAX_SCORE && fit->residual > ldexpf(CHANCE_MIN_RMS, fit->level);
    fit->correlation = by_chance ? 0 : correlation_of(alignment);

    fit->score = fit->at.deformation.terms & ~fit->at.required_terms ? pm2d_discounted(fit->credit)
                                                                     : fit->credit;
    if (fit->at.deformation.terms && tolerance == 0)
        fit->score *= deformation_factor(fit->plan, &fit->at);
    fit->score -=
        (float)(pm2d_criteria(context, fit->plan)->scale_penalty * fabs(fit->at.pose.scale - 1));
    fit->score = rintf(max_float(fit->score, 0) * SCORE_STEPS) / SCORE_STEPS;
}

RETICLE_PORTABLE bool pm2d_passes_gates(const Pm2dContext *context, const Pm2dFit *fit)
{
    const ReticlePm2dCriteria *criteria = pm2d_criteria(context, fit->plan);
    return fit->score > 0 && fit->score >= (float)criteria->min_score &&
           fit->visible >= (float)criteria->min_visible &&
           fit->correlation >= criteria->verify_threshold;
}
