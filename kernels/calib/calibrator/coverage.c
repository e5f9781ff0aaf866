/* How much of the frame a calibration's points cover, and whether that is enough. */
#include <math.h>

#include "state.h"

#define N_SAMPLES 100 /* along each side of the frame, to measure the share */
/* A result is doubtful if its points cover less of the frame than this. A lens that is known
 * already leaves only the homography to be extrapolated. A wide angle, which moves a corner by more
 * than WIDE_DISTORTION of its distance from the centre, extrapolates worst. */
#define MIN_COVERAGE 0.3
#define MIN_COVERAGE_WITH_LENS 0.05
#define MIN_COVERAGE_OF_WIDE 0.6
#define WIDE_DISTORTION 0.25

Outline reticle_calibrator_outline(const ReticleCalibrator *calibrator)
{
    Outline outline;
    for (int k = 0; k < N_SIDES; k++) {
        const GeoPoint d = {cos(2 * M_PI * k / N_SIDES), sin(2 * M_PI * k / N_SIDES)};
        outline.directions[k] = d;
        outline.reach[k] = -INFINITY;
        for (size_t i = 0; i < calibrator->n_residuals; i++) {
            const Residual *point = (const Residual *)calibrator->residuals.data + i;
            if (point->is_used)
                outline.reach[k] = fmax(outline.reach[k], point->x * d.x + point->y * d.y);
        }
    }
    return outline;
}

static bool is_inside(const Outline *outline, double x, double y)
{
    for (int k = 0; k < N_SIDES; k++)
        if (x * outline->directions[k].x + y * outline->directions[k].y > outline->reach[k])
            return false;
    return true;
}

double reticle_calibrator_coverage(const ReticleCalibrator *calibrator)
{
    if (calibrator->n_residuals == 0 || !calibrator->calibration)
        return NAN;
    const int width = reticle_calibration_width(calibrator->calibration),
              height = reticle_calibration_height(calibrator->calibration);
    if (width == 0)
        return NAN;
    const Outline outline = reticle_calibrator_outline(calibrator);
    int n = 0;
    for (int row = 0; row < N_SAMPLES; row++)
        for (int column = 0; column < N_SAMPLES; column++)
            n += is_inside(&outline, (column + 0.5) / N_SAMPLES * width,
                           (row + 0.5) / N_SAMPLES * height);
    return (double)n / (N_SAMPLES * N_SAMPLES);
}

const ReticleCalibration *reticle_calibrator_finish(ReticleCalibrator *calibrator)
{
    const double coverage = reticle_calibrator_coverage(calibrator);
    if (isnan(coverage))
        return calibrator->n_residuals > 0 ? calibrator->calibration : NULL;
    const double distortion = calibrator_lens_distortion(calibrator->calibration);
    const bool is_wide = !calibrator->is_lens_given && distortion > WIDE_DISTORTION;
    const double least = calibrator->is_lens_given ? MIN_COVERAGE_WITH_LENS : MIN_COVERAGE;
    if (coverage < (is_wide ? MIN_COVERAGE_OF_WIDE : least))
        calibrator_doubt(
            calibrator,
            "the points cover only %.0f%% of the frame, and the rest is extrapolated; "
            "measure only there, or calibrate with points nearer to the frame's corners",
            100 * coverage);
    else if (isinf(distortion))
        calibrator_doubt(calibrator,
                         "the lens model gives the frame's corners no position; calibrate "
                         "with points nearer to those corners");
    return calibrator->calibration;
}
