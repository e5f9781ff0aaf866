/* Rates an aligned model: its score, the edges that it found, and whether the gates accept it. */
#include "pm2d/search/pose.h"

RETICLE_INLINE float ramp(float value, float low, float high)
{
    return min_float(max_float((value - low) / (high - low), 0), 1);
}

/* Returns an edge's share of the score. It falls smoothly from 1, and reaches 0 a little beyond the
 * tolerance. `off` is the edge's distance in tolerances. */
RETICLE_INLINE float credit_for(float off)
{
    const float square = off * off * (1 / (SCORE_ZERO_DISTANCE * SCORE_ZERO_DISTANCE));
    return max_float(1 - square * square, 0);
}

/* Returns the part of the placement's deformation that counts as misfit, in a level's pixels. */
static RETICLE_PORTABLE Pm2dDeformation misfit_of(const Pm2dPlacement *at, int level)
{
    return pm2d_deformation_at(pm2d_deformation_only(at->deformation, ~at->required_terms), level);
}

/* Long parts differ slightly from each other, so the automatic tolerance grows with the distance
 * from the anchor. Returns whether it does so within this model. */
static RETICLE_PORTABLE bool allows_strain(const Pm2dPlacement *at, int level)
{
    return STRAIN_FRACTION * pm2d_rim_at_level(at, level) >= ALIGN_INLIER_TOLERANCE;
}

/* Writes each point's distance from its edge, in tolerances. With the user's `tolerance`, that is
 * the distance from the undeformed model. */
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

    const Pm2dDeformation misfit = misfit_of(at, level);
    const int n = thread_block_n_own(alignment->probes.n);
    for (int i = 0; i < n; i++)
        off[i] = alignment->residual[i] / tolerance;
    for (int i = 0; i < n && user_tolerance > 0; i++)
        off[i] += pm2d_displacement(alignment, i, &misfit, at->reversed) / tolerance;
    for (int i = 0; i < n && strained; i++) {
        const float x = alignment->lever_x[i], y = alignment->lever_y[i];
        off[i] /= max_float(STRAIN_FRACTION * sqrtf(x * x + y * y), 1);
    }
    /* A soft edge has no exact position, so any slope in its direction counts. */
    for (int i = 0; i < n; i++)
        off[i] = alignment->edge[i]->soft ? 0 : fabsf(off[i]);
}

/* Writes each point's slope as a fraction of what the match's own strong edges lead one to expect.
 * An edge that is weak in the model is expected to be as much weaker in the frame. */
static RETICLE_PORTABLE void measure_contrasts(const Pm2dAlignment *alignment, const float *off,
                                               float *contrast)
{
    const int n = thread_block_n_own(alignment->probes.n);
    float sums[4] = {0};
    for (int i = 0; i < n; i++) {
        const float counts = (float)((alignment->weight[i] > 0) & (off[i] <= 1));
        const float slope = counts * alignment->probes.along[i],
                    expected = counts * alignment->edge[i]->slope;
        sums[0] += slope;
        sums[1] += slope * slope;
        sums[2] += expected;
        sums[3] += expected * expected;
    }
    thread_block_sums(sums, 4);
    /* These are the reciprocals of the slope-weighted mean slopes. */
    const float per_strong = sums[1] > 0 ? sums[0] / sums[1] : 0,
                per_model_strong = sums[3] > 0 ? sums[2] / sums[3] : INFINITY;
    for (int i = 0; i < n; i++)
        contrast[i] = alignment->probes.along[i] * per_strong /
                      min_float(alignment->edge[i]->slope * per_model_strong, 1);
}

/* Returns how far the faint edges count all the same, from 0 to 1. Those of a part in shadow lie on
 * the model's, while streaks and noise are spread evenly over the tolerance. */
static RETICLE_PORTABLE float trust_in_faint_edges(const Pm2dAlignment *alignment, const float *off,
                                                   const float *contrast)
{
    float sums[2] = {0};
    for (int i = 0; i < thread_block_n_own(alignment->probes.n); i++) {
        const float counts = (float)((alignment->weight[i] > 0) & (off[i] <= 1) &
                                     (contrast[i] < SCORE_FULL_CONTRAST));
        sums[0] += counts;
        sums[1] += counts * alignment->residual[i] * alignment->residual[i];
    }
    thread_block_sums(sums, 2);
    return 1 - ramp(sqrtf(sums[1] / max_float(sums[0], 1)), CHANCE_MIN_RMS / 2, CHANCE_MIN_RMS);
}

/* Returns the correlation of the grey steps across the model's edges with those in the frame.
 * Unlike the grey levels themselves, the steps survive uneven light and partial occlusion. */
static RETICLE_PORTABLE float correlation_of(const Pm2dAlignment *alignment)
{
    float sums[3] = {0};
    for (int i = 0; i < thread_block_n_own(alignment->probes.n); i++) {
        if (!alignment->inside[i])
            continue;
        const float expected = alignment->edge[i]->step, step = alignment->probes.step[i];
        sums[0] += alignment->probes.either_sign ? fabsf(expected * step) : expected * step;
        sums[1] += expected * expected;
        sums[2] += step * step;
    }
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
    const Pm2dDeformation *all = &at->deformation, misfit = misfit_of(at, 0);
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
                                            const bool *found, Pm2dFit *fit)
{
    const int level = alignment->level;
    const Pm2dDeformation misfit = misfit_of(&fit->at, level);
    const float factor = (float)(1 << level);
    float sums[3] = {0};
    for (int i = 0; i < thread_block_n_own(alignment->probes.n); i++) {
        const float residual = alignment->residual[i];
        sums[0] += (float)found[i];
        if (fabsf(residual) * factor <= ALIGN_REACH + 0.5F || fabsf(residual) >= EDGE_NO_PEAK / 2 ||
            alignment->weight[i] == 0 || contrast[i] < RESIDUAL_MIN_CONTRAST ||
            alignment->edge[i]->soft)
            continue;
        sums[0] += (float)!found[i];
        sums[1] += 1;
        sums[2] += square_of(
            factor * (residual + pm2d_displacement(alignment, i, &misfit, fit->at.reversed)));
    }
    thread_block_sums(sums, 3);
    fit->far_fraction = sums[1] / max_float(sums[0], 1);
    fit->far_squares = sums[2] / max_float(sums[0], 1);
}

RETICLE_PORTABLE_CALL void pm2d_note_residuals(const Pm2dAlignment *alignment, Pm2dFit *fit)
{
    const int level = alignment->level;
    const Pm2dDeformation misfit = misfit_of(&fit->at, level);
    float sums[3] = {0};
    for (int i = 0; i < thread_block_n_own(alignment->probes.n); i++) {
        const float residual = alignment->residual[i];
        const float counts =
            (float)((alignment->weight[i] > 0) & (fabsf(residual) <= ALIGN_REACH + 0.5F));
        const float distance =
            misfit.terms ? residual + pm2d_displacement(alignment, i, &misfit, fit->at.reversed)
                         : residual;
        sums[0] += counts;
        sums[1] += counts * residual;
        sums[2] += counts * distance * distance;
    }
    thread_block_sums(sums, 3);
    const float factor = (float)(1 << level), n = max_float(sums[0], 1);
    fit->mean_offset = (fit->at.reversed ? -factor : factor) * sums[1] / n;
    fit->near_squares = factor * factor * sums[2] / n;
    fit->residual = factor * pm2d_rms_residual(alignment, ALIGN_FOUND_TOLERANCE);
}

RETICLE_PORTABLE_CALL float pm2d_credit_within(const Pm2dAlignment *alignment,
                                               const Pm2dPlacement *at, double tolerance)
{
    const Pm2dDeformation misfit = misfit_of(at, alignment->level);
    const float per_tolerance = (float)(1 / ldexp(tolerance, -alignment->level));
    float sum = 0;
    for (int i = 0; i < thread_block_n_own(alignment->probes.n); i++) {
        const float distance =
            alignment->residual[i] + pm2d_displacement(alignment, i, &misfit, at->reversed);
        sum += (float)(alignment->weight[i] > 0) *
               (alignment->edge[i]->soft ? 1 : credit_for(distance * per_tolerance));
    }
    return thread_block_sum(sum) / (float)alignment->probes.n;
}

RETICLE_PORTABLE_CALL void pm2d_rate(const Pm2dContext *context, Pm2dAlignment *alignment,
                                     Pm2dFit *fit)
{
    const double tolerance = pm2d_scoring_tolerance(context, fit->plan);
    const float rms = pm2d_rms_residual(alignment, ALIGN_FOUND_TOLERANCE);
    float off[PM2D_OWN_SCORE_POINTS], contrast[PM2D_OWN_SCORE_POINTS];
    measure_distances(alignment, &fit->at, tolerance, off);
    measure_contrasts(alignment, off, contrast);
    const float trust = pm2d_criteria(context, fit->plan)->verify_threshold > 0
                            ? trust_in_faint_edges(alignment, off, contrast)
                            : 1;

    const int n = alignment->probes.n;
    bool found[PM2D_OWN_SCORE_POINTS] = {0};
    float sums[4] = {0};
    for (int i = 0; i < thread_block_n_own(n); i++) {
        const float credit =
            (float)(alignment->weight[i] > 0) * credit_for(off[i]) *
            max_float(ramp(contrast[i], SCORE_ZERO_CONTRAST, SCORE_FULL_CONTRAST), trust);
        found[i] = credit >= 0.5F;
        sums[0] += credit;
        sums[1] += (float)found[i];
        sums[2] += (float)found[i] * alignment->probes.along[i];
        sums[3] += (float)alignment->inside[i];
    }
    thread_block_sums(sums, 4);
    fit->evidence = (ReticlePm2dEvidence){
        .level = pm2d_model_level(fit->at.model, fit->at.octave, alignment->level), .n_points = n};
    thread_block_gather_bits(found, n, fit->evidence.found);
    fit->level = alignment->level;
    fit->refined = false;
    fit->credit = fit->score = sums[0] / (float)n;
    fit->typical_slope = sums[2] / max_float(sums[1], 1);
    fit->visible = sums[3] / (float)n;
    const bool by_chance = fit->credit < CHANCE_MAX_SCORE && rms > CHANCE_MIN_RMS;
    fit->correlation = by_chance ? 0 : correlation_of(alignment);
    pm2d_note_residuals(alignment, fit);
    note_far_edges(alignment, contrast, found, fit);

    /* A deformed model finds more edges by chance, so its missing edges count for more. */
    if (fit->at.deformation.terms & ~fit->at.required_terms)
        fit->score -= SCORE_NONRIGID_DISCOUNT * (1 - fit->score);
    if (fit->at.deformation.terms && tolerance == 0)
        fit->score *= deformation_factor(fit->plan, &fit->at);
    fit->score -=
        (float)(pm2d_criteria(context, fit->plan)->scale_penalty * fabs(fit->at.pose.scale - 1));
    fit->score = max_float(fit->score, 0);
}

RETICLE_PORTABLE bool pm2d_passes_gates(const Pm2dContext *context, const Pm2dFit *fit)
{
    const ReticlePm2dCriteria *criteria = pm2d_criteria(context, fit->plan);
    return fit->score > 0 && fit->score >= (float)criteria->min_score &&
           fit->visible >= (float)criteria->min_visible &&
           fit->correlation >= criteria->verify_threshold;
}
