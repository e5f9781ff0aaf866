/* A calibrator's life, its warnings, the fit of a plane, and the results. */
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "calib/planefit.h"
#include "state.h"

#define MAX_REASON 2048

ReticleCalibrator *reticle_calibrator_new(ReticleCalibratorWarning warn, void *data,
                                          ReticleError *error)
{
    ReticleCalibrator *calibrator = reticle_alloc_zeroed(1, sizeof *calibrator, error);
    if (calibrator) {
        calibrator->warn = warn;
        calibrator->data = data;
    }
    return calibrator;
}

static void clear_view(View *view)
{
    free(view->name);
    reticle_free(view->board.corners);
}

void reticle_calibrator_free(ReticleCalibrator *calibrator)
{
    if (!calibrator)
        return;
    for (size_t i = 0; i < calibrator->n_views; i++)
        clear_view(&calibrator->views[i]);
    reticle_calibration_free(calibrator->calibration);
    reticle_scratch_clear(&calibrator->residuals);
    reticle_free(calibrator);
}

static bool replace_calibration(ReticleCalibrator *calibrator, const ReticleCalibration *other,
                                ReticleError *error)
{
    reticle_calibration_free(calibrator->calibration);
    calibrator->calibration = reticle_calibration_copy(other, error);
    return calibrator->calibration;
}

bool reticle_calibrator_set_lens(ReticleCalibrator *calibrator, const ReticleCalibration *lens,
                                 ReticleError *error)
{
    calibrator->is_lens_given = true;
    return replace_calibration(calibrator, lens, error);
}

__attribute__((format(printf, 4, 0))) static void warn_with(const ReticleCalibrator *calibrator,
                                                            const char *name, size_t point,
                                                            const char *format, va_list values)
{
    char reason[MAX_REASON];
    vsnprintf(reason, sizeof reason, format, values);
    if (calibrator->warn)
        calibrator->warn(calibrator->data, name, point, reason);
}

void calibrator_doubt(ReticleCalibrator *calibrator, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    warn_with(calibrator, NULL, SIZE_MAX, format, values);
    va_end(values);
}

void calibrator_leave_out(ReticleCalibrator *calibrator, size_t view, const char *format, ...)
{
    View *own = &calibrator->views[view];
    va_list values;
    va_start(values, format);
    warn_with(calibrator, own->name, SIZE_MAX, format, values);
    va_end(values);
    clear_view(own);
    memmove(own, own + 1, (--calibrator->n_views - view) * sizeof *own);
}

RETICLE_PRINTF(4)
static void leave_out_point(ReticleCalibrator *calibrator, const char *name, size_t point,
                            const char *format, ...)
{
    va_list values;
    va_start(values, format);
    warn_with(calibrator, name, point, format, values);
    va_end(values);
}

Residual calibrator_residual(const ReticleCalibration *calibration, ReticlePointPair pair)
{
    double x = pair.world_x, y = pair.world_y;
    reticle_calibration_to_pixel(calibration, &x, &y);
    return (Residual){pair.pixel_x, pair.pixel_y, x - pair.pixel_x, y - pair.pixel_y,
                      .is_used = true};
}

bool calibrator_add_residuals(ReticleCalibrator *calibrator, const Residual *residuals, size_t n,
                              ReticleError *error)
{
    Residual *all = reticle_scratch_extend(&calibrator->residuals, calibrator->n_residuals + n,
                                           sizeof *all, error);
    if (!all)
        return false;
    memcpy(all + calibrator->n_residuals, residuals, n * sizeof *all);
    calibrator->n_residuals += n;
    return true;
}

bool calibrator_fit_plane(ReticleCalibrator *calibrator, const ReticlePointPair *pairs, size_t n,
                          int width, int height, const char *name, bool names_points,
                          ReticleError *error)
{
    ReticlePlaneFit *fit = reticle_plane_fit_new((const double *)pairs, n, width, height,
                                                 calibrator->calibration, error);
    if (!fit)
        return RETICLE_FAIL_IN(error, "%s", name);
    bool is_done = replace_calibration(calibrator, reticle_plane_fit_calibration(fit), error);
    for (size_t i = 0; is_done && i < n; i++) {
        Residual residual = calibrator_residual(calibrator->calibration, pairs[i]);
        residual.is_used = reticle_plane_fit_uses(fit, i);
        residual.is_on_plane = true;
        is_done = calibrator_add_residuals(calibrator, &residual, 1, error);
        if (names_points && !residual.is_used)
            leave_out_point(calibrator, name, i,
                            "its point lies %.0f px from where the others put it",
                            ceil(hypot(residual.dx, residual.dy)));
    }
    if (reticle_plane_fit_doubt(fit))
        calibrator_doubt(calibrator, "%s", reticle_plane_fit_doubt(fit));
    reticle_plane_fit_free(fit);
    return is_done;
}

bool reticle_calibrator_fit_points(ReticleCalibrator *calibrator, const double *pairs,
                                   size_t n_pairs, int width, int height, const char *name,
                                   ReticleError *error)
{
    return calibrator_fit_plane(calibrator, (const ReticlePointPair *)pairs, n_pairs, width, height,
                                name ? name : "the points", true, error);
}

const Residual *reticle_calibrator_residuals(const ReticleCalibrator *calibrator, size_t *n)
{
    *n = calibrator->n_residuals;
    return calibrator->residuals.data;
}

size_t reticle_calibrator_n_views(const ReticleCalibrator *calibrator)
{
    return calibrator->n_views_used;
}

size_t reticle_calibrator_n_points(const ReticleCalibrator *calibrator)
{
    const Residual *residuals = calibrator->residuals.data;
    size_t n = 0;
    for (size_t i = 0; i < calibrator->n_residuals; i++)
        n += residuals[i].is_used;
    return n;
}

double reticle_calibrator_rms(const ReticleCalibrator *calibrator)
{
    const Residual *residuals = calibrator->residuals.data;
    double squares = 0;
    for (size_t i = 0; i < calibrator->n_residuals; i++)
        if (residuals[i].is_used)
            squares += residuals[i].dx * residuals[i].dx + residuals[i].dy * residuals[i].dy;
    return sqrt(squares / (double)reticle_calibrator_n_points(calibrator));
}
