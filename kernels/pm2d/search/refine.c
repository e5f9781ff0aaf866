/* Refines an accepted fit on the levels below the one where it was rated. */
#include "pm2d/search/pose.h"

static RETICLE_PORTABLE float converged_fraction(Pm2dAlignment *alignment, Pm2dPlacement *at,
                                                 int level)
{
    pm2d_converge(alignment, at, level);
    return pm2d_found_fraction(alignment, ALIGN_FOUND_TOLERANCE);
}

/* Retries the angle on a finer level, which may be the first to show the teeth. A rotated pose is
 * kept only if it finds clearly more edges. */
static RETICLE_PORTABLE_CALL void retry_angle(Pm2dAlignment *alignment, Pm2dFit *fit, int level)
{
    Pm2dPlacement unrotated = fit->at;
    const Pm2dPlacement start = fit->at;
    float best_fraction = converged_fraction(alignment, &unrotated, level);
    for (int side = -1; side <= 1 && best_fraction < ANGLE_RETRY_SCORE * fit->credit; side += 2) {
        Pm2dPlacement rotated = pm2d_rotated_by(start, side * ANGLE_RETRY_PIXELS, level);
        const float fraction = converged_fraction(alignment, &rotated, level);
        if (fraction > best_fraction + (1 - ANGLE_RETRY_SCORE) * fit->credit) {
            best_fraction = fraction;
            fit->at = rotated;
        }
    }
}

/* Solves the last measurement, with a deformation if the placement has one. With `may_deform`, a
 * rigid placement gets one if its residuals call for it. Returns how far the rim moved. */
static RETICLE_PORTABLE float solve_refined(Pm2dAlignment *alignment, Pm2dPlacement *at,
                                            bool may_deform)
{
    const int n_tightenings = alignment->level == 0 ? REFINE_TIGHTENINGS : 0;
    if (!at->deformation.terms) {
        Pm2dPlacement rigid = *at;
        const float moved = pm2d_solve(alignment, &rigid, n_tightenings);
        if (!may_deform || !pm2d_calls_for_deformation(alignment, &rigid)) {
            *at = rigid;
            return moved;
        }
    }
    return pm2d_solve_nonrigid(alignment, at, n_tightenings);
}

/* Refines the pose on one level. Returns the RMS residual in that level's pixels, or infinity if
 * the level shows noise or less than `min_fraction` of the edges. */
static RETICLE_PORTABLE_CALL float refine(Pm2dAlignment *alignment, Pm2dPlacement *at, int level,
                                          int n_points, float min_fraction, bool may_deform)
{
    float rms = INFINITY;
    for (int iteration = 0; iteration < REFINE_MAX_ITERATIONS; iteration++) {
        pm2d_measure(alignment, at, level, pm2d_points_for(at, level), n_points, ALIGN_REACH);
        const float moved = solve_refined(alignment, at, may_deform && iteration == 0);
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
static RETICLE_PORTABLE_CALL bool coarsen(Pm2dAlignment *alignment, Pm2dFit *fit)
{
    int level = fit->level;
    while (level < fit->plan->top && fit->residual > ldexpf(REFINE_COARSER_RMS, level)) {
        Pm2dPlacement coarser = fit->at;
        const float residual = ldexpf(refine(alignment, &coarser, level + 1, PM2D_SCORE_POINTS,
                                             fit->credit / REFINE_COARSER_SCORE_DIVISOR, false),
                                      level + 1);
        if (residual >= fit->residual)
            break;
        fit->at = coarser;
        pm2d_note_residuals(alignment, fit);
        level++;
    }
    return level > fit->level;
}

/* Returns the number of points on which a finer level refines a fit. On short contours,
 * neighbouring probes read nearly the same pixels, and only a noisy fit gains noticeably from all
 * of them. */
static RETICLE_PORTABLE int n_points_for(const Pm2dFit *fit, int level)
{
    const bool is_long = fit->at.model->info.edges * fit->at.pose.scale > REFINE_MAX_SHORT_CONTOUR,
               is_noisy = fit->residual > ldexpf(REFINE_COARSER_RMS, fit->level);
    return level == 0 && (is_long || is_noisy) ? REFINE_POINTS : PM2D_SCORE_POINTS;
}

/* Refines the pose on one of the finer levels, and returns whether that level could be used. */
static RETICLE_PORTABLE_CALL bool refine_on(Pm2dAlignment *alignment, Pm2dFit *fit, int level)
{
    if (pm2d_needs_angle_retry(&fit->at) && level < fit->level)
        retry_angle(alignment, fit, level);
    Pm2dPlacement finer = fit->at;
    if (isinf(refine(alignment, &finer, level, n_points_for(fit, level),
                     fit->credit / REFINE_FINER_SCORE_DIVISOR, true)))
        return false;
    fit->at = finer;
    fit->refined_level = level;
    pm2d_note_residuals(alignment, fit);
    return true;
}

/* Returns whether a few probes show that a level is too noisy to be refined on. */
static RETICLE_PORTABLE_CALL bool shows_noise(Pm2dAlignment *alignment, const Pm2dFit *fit,
                                              int level)
{
    pm2d_measure(alignment, &fit->at, level, pm2d_points_for(&fit->at, level), CAPTURE_POINTS,
                 ALIGN_REACH);
    return pm2d_rms_residual(alignment, ALIGN_FOUND_TOLERANCE) > REFINE_MAX_RMS;
}

RETICLE_PORTABLE_CALL void pm2d_refine_fit(Pm2dAlignment *alignment, Pm2dFit *fit)
{
    if (fit->refined)
        return;
    fit->refined = true;
    fit->refined_level = -1;
    int level = max_int(fit->level - 1, 0);
    const bool is_noisy = fit->residual > ldexpf(REFINE_COARSER_RMS, fit->level) &&
                          shows_noise(alignment, fit, level);
    if (is_noisy && coarsen(alignment, fit))
        return;
    /* A dent raises the residual as noise does, but a finer level sets it apart. */
    Pm2dFit finer = *fit;
    bool is_usable = refine_on(alignment, &finer, level);
    if (!is_noisy && (!is_usable || finer.residual > REFINE_SHARP_RMS_FRACTION * fit->residual) &&
        coarsen(alignment, fit))
        return;
    *fit = finer;
    while (is_usable && level > 0)
        is_usable = refine_on(alignment, fit, --level);
}
