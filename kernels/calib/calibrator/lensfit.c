/* Has the caller's function fit the camera, again and again: to leave out what disagrees, and to
 * find the simplest model that explains the views. Spare terms fit noise, and then go far wrong
 * where no board was. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "state.h"

#define MIN_VIEWS 4
#define ADVISED_VIEWS 8
/* Boards whose normals differ by less than this many degrees tell the same about the lens. */
#define MIN_TILT 5.0

/* A view or a corner is left out if its error is this many times the median, and at least
 * MIN_OUTLIER pixels. */
#define VIEW_OUTLIER_RATIO 3.0
#define CORNER_OUTLIER_RATIO 5.0
#define MIN_OUTLIER 0.1
#define MAX_ROUNDS 10

/* A term is kept if it lowers the RMS error by this factor. The three terms of the rational model,
 * which is for wide angles, must do more. */
#define TERM_GAIN 1.02
#define RATIONAL_GAIN 1.2

/* The focal length's standard deviation, as a fraction, past which a result is doubtful, and past
 * which it is refused. */
#define DOUBTFUL_FOCAL_DEVIATION 0.005
#define MAX_FOCAL_DEVIATION 0.05
#define DOUBTFUL_RMS 0.5 /* pixels */

typedef struct {
    int n_terms; /* of distortion: 4, 5 or 8 */
    bool has_square_pixels;
} Model;

/* What a ReticleCameraFitter gives. */
typedef struct {
    double camera[9], distortion[8], focal_deviation;
    double poses[][9];
} Answer;

typedef struct {
    Model model;
    Answer *answer;
    Residual *residuals; /* of all corners, view by view */
    size_t n_residuals;
    double *errors; /* the median of each view, and then room to sort in */
    double rms;
    bool covers_frame;
} Fit;

static void fit_clear(Fit *fit)
{
    reticle_free(fit->answer);
    reticle_free(fit->residuals);
    reticle_free(fit->errors);
    *fit = (Fit){0};
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Sorts the values. */
static double median_of(double *values, size_t n)
{
    qsort(values, n, sizeof *values, compare_doubles);
    return values[n / 2];
}

double calibrator_lens_distortion(const ReticleCalibration *calibration)
{
    const double right = reticle_calibration_width(calibration) - 1,
                 bottom = reticle_calibration_height(calibration) - 1;
    ReticlePm2dWorld lens = *reticle_calibration_world(calibration);
    memcpy(lens.homography, (double[9]){1, 0, 0, 0, 1, 0, 0, 0, 1}, sizeof lens.homography);
    double most = 0;
    for (int corner = 0; corner < 4; corner++) {
        const ReticlePm2dPlace seen = {corner % 2 ? right : 0, corner < 2 ? 0 : bottom, 0},
                               ideal = reticle_pm2d_world_place(&lens, seen);
        if (isnan(ideal.x))
            return INFINITY;
        most = fmax(most, hypot(ideal.x - seen.x, ideal.y - seen.y));
    }
    return most / hypot(right / 2, bottom / 2);
}

/* Returns the calibration whose world is the board of one view, or with -1 that of the lens. */
static ReticleCalibration *calibration_of(const Fit *fit, const ReticleCalibrator *calibrator,
                                          int index, ReticleError *error)
{
    const Answer *answer = fit->answer;
    const View *first = calibrator->views;
    double to_pixels[9], homography[9];
    if (index >= 0) {
        geo_multiply(answer->camera, answer->poses[index], to_pixels);
        for (int k = 0; k < 9; k++)
            to_pixels[k] /= answer->poses[index][8];
        geo_invert(to_pixels, homography);
    }
    return reticle_calibration_new(
        first->width, first->height, (ReticleNumbers){homography, index >= 0 ? 9 : 0},
        (ReticleNumbers){answer->camera, 9},
        (ReticleNumbers){answer->distortion, fit->model.n_terms > 5 ? 8 : 5}, error);
}

static bool fail_as_alike(ReticleError *error)
{
    return RETICLE_FAIL(error, INVALID,
                        "the views are all alike, and do not determine the lens; tilt the board by "
                        "20 to 40 degrees in different directions, or give one view as --plane and "
                        "no others");
}

static bool measure_residuals(Fit *fit, const ReticleCalibrator *calibrator, ReticleError *error)
{
    Residual *residual = fit->residuals;
    double squares = 0, *distances = fit->errors + calibrator->n_views;
    for (size_t v = 0; v < calibrator->n_views; v++) {
        const View *view = &calibrator->views[v];
        ReticleCalibration *calibration = calibration_of(fit, calibrator, (int)v, NULL);
        if (!calibration)
            return fail_as_alike(error);
        fit->covers_frame = isfinite(calibrator_lens_distortion(calibration));
        for (size_t i = 0; i < view->board.n_corners; i++, residual++) {
            *residual = calibrator_residual(calibration, view->board.corners[i]);
            residual->is_on_plane = view->is_plane;
            squares += residual->dx * residual->dx + residual->dy * residual->dy;
            distances[i] = hypot(residual->dx, residual->dy);
        }
        reticle_calibration_free(calibration);
        fit->errors[v] = median_of(distances, view->board.n_corners);
    }
    fit->rms = sqrt(squares / (double)fit->n_residuals);
    return isfinite(fit->rms) ? true : fail_as_alike(error);
}

static bool call_fitter(Fit *fit, const ReticleCalibrator *calibrator, ReticleError *error)
{
    const size_t n_input = calibrator->n_views + 4 * fit->n_residuals,
                 n_answer = sizeof(Answer) / sizeof(double) + 9 * calibrator->n_views;
    fit->answer = reticle_alloc_zeroed(n_answer, sizeof(double), error);
    double *input = fit->answer ? reticle_alloc(n_input, sizeof *input, error) : NULL,
           *next = input;
    if (!input)
        return false;
    for (size_t v = 0; v < calibrator->n_views; v++) {
        const ReticleBoard *board = &calibrator->views[v].board;
        *next++ = (double)board->n_corners;
        memcpy(next, board->corners, board->n_corners * sizeof *board->corners);
        next += 4 * board->n_corners;
    }
    const bool is_fitted =
        calibrator->fit(calibrator->data, (ReticleNumbers){input, n_input},
                        calibrator->views->width, calibrator->views->height, fit->model.n_terms,
                        fit->model.has_square_pixels, (double *)fit->answer, n_answer, error);
    reticle_free(input);
    return is_fitted;
}

/* Replaces the contents of `fit`. */
static bool run_fit(Fit *fit, const ReticleCalibrator *calibrator, Model model, ReticleError *error)
{
    fit_clear(fit);
    if (calibrator->n_views < MIN_VIEWS)
        return RETICLE_FAIL(error, INVALID,
                            "too few views: %zu of them can be used, and %d are needed; take about "
                            "15 that are not alike, or give one view as --plane and no others",
                            calibrator->n_views, MIN_VIEWS);
    fit->model = model;
    for (size_t v = 0; v < calibrator->n_views; v++)
        fit->n_residuals += calibrator->views[v].board.n_corners;
    fit->residuals = reticle_alloc(fit->n_residuals, sizeof *fit->residuals, error);
    fit->errors = reticle_alloc(calibrator->n_views + fit->n_residuals, sizeof *fit->errors, error);
    return fit->residuals && fit->errors && call_fitter(fit, calibrator, error) &&
           measure_residuals(fit, calibrator, error);
}

/* Changes to another model if its RMS error is below `ratio` times the present one. */
static void try_model(Fit *fit, const ReticleCalibrator *calibrator, Model model, double ratio)
{
    Fit other = {0};
    ReticleError ignored;
    if (run_fit(&other, calibrator, model, &ignored) &&
        (other.covers_frame || !fit->covers_frame) && other.rms < ratio * fit->rms) {
        const Fit before = *fit;
        *fit = other;
        other = before;
    }
    fit_clear(&other);
}

/* Leaving out */

/* Returns the median of the views' errors. */
static double usual_error(const Fit *fit, size_t n_views)
{
    double sorted[RETICLE_CALIBRATOR_MAX_VIEWS + 1];
    memcpy(sorted, fit->errors, n_views * sizeof *sorted);
    return median_of(sorted, n_views);
}

static double view_limit(const Fit *fit, size_t n_views)
{
    return fmax(VIEW_OUTLIER_RATIO * usual_error(fit, n_views), MIN_OUTLIER);
}

/* A bad view also raises the errors of good ones, so only the worst go in one round. */
static bool drop_bad_views(const Fit *fit, ReticleCalibrator *calibrator)
{
    const size_t n = calibrator->n_views, first = calibrator->views->is_plane;
    const double usual = usual_error(fit, n);
    double limit = view_limit(fit, n);
    for (size_t v = first; v < n; v++)
        limit = fmax(limit, fit->errors[v] / 2);
    for (size_t v = n; v-- > first;)
        if (fit->errors[v] > limit)
            calibrator_leave_out(calibrator, v,
                                 "its corners miss the fit by %.0f times as much as in the others; "
                                 "the board was bent or moving, or the lens was changed",
                                 fit->errors[v] / usual);
    return calibrator->n_views < n;
}

/* Moves each corner that is dropped to the calibrator's residuals. */
static bool drop_bad_corners(const Fit *fit, ReticleCalibrator *calibrator, ReticleError *error)
{
    const double usual = usual_error(fit, calibrator->n_views);
    const Residual *next = fit->residuals;
    for (size_t v = 0; v < calibrator->n_views; v++) {
        ReticleBoard *board = &calibrator->views[v].board;
        const double limit = fmax(CORNER_OUTLIER_RATIO * fmax(fit->errors[v], usual), MIN_OUTLIER);
        size_t n_kept = 0;
        for (size_t i = 0; i < board->n_corners; i++) {
            Residual residual = *next++;
            residual.is_used = hypot(residual.dx, residual.dy) <= limit;
            if (residual.is_used)
                board->corners[n_kept++] = board->corners[i];
            else if (!calibrator_add_residuals(calibrator, &residual, 1, error))
                return false;
        }
        board->n_corners = n_kept;
    }
    return true;
}

/* Judging */

/* Returns the cosine of the angle between the boards' normals, by the Binet-Cauchy identity. */
static double cosine_between(const double *a, const double *b)
{
    double dots[2][2] = {0};
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++)
            for (int k = 0; k < 9; k += 3)
                dots[i][j] += a[k + i] * b[k + j];
    return dots[0][0] * dots[1][1] - dots[0][1] * dots[1][0];
}

/* Counts the views whose tilt differs from that of all earlier ones that count. */
static size_t count_tilts(const Fit *fit, size_t n_views)
{
    size_t counted[RETICLE_CALIBRATOR_MAX_VIEWS + 1];
    const Answer *answer = fit->answer;
    size_t n = 0;
    for (size_t v = 0; v < n_views; v++) {
        size_t k = 0;
        while (k < n && cosine_between(answer->poses[v], answer->poses[counted[k]]) <
                            cos(geo_radians(MIN_TILT)))
            k++;
        if (k == n)
            counted[n++] = v;
    }
    return n;
}

static bool judge(const Fit *fit, ReticleCalibrator *calibrator, ReticleError *error)
{
    const Answer *answer = fit->answer;
    const double deviation = answer->focal_deviation / answer->camera[4];
    const size_t n_tilts = count_tilts(fit, calibrator->n_views);
    const bool fits_well = fit->rms <= DOUBTFUL_RMS;
    if (n_tilts < 2 || (fits_well && !(deviation < MAX_FOCAL_DEVIATION)))
        return fail_as_alike(error);
    if (!fits_well)
        calibrator_doubt(calibrator,
                         "the corners fit badly; use a flat, stiff board, hold it still, and "
                         "leave the focus and the zoom alone");
    else if (n_tilts < MIN_VIEWS || deviation > DOUBTFUL_FOCAL_DEVIATION)
        calibrator_doubt(calibrator,
                         "the views are too much alike to give an exact focal length; tilt "
                         "the board by 20 to 40 degrees in more directions");
    else if (calibrator->n_views < ADVISED_VIEWS)
        calibrator_doubt(calibrator, "%zu views are few; take about 15", calibrator->n_views);
    const View *first = calibrator->views;
    if (first->is_plane && fit->errors[0] > view_limit(fit, calibrator->n_views))
        calibrator_doubt(
            calibrator,
            "the board in %s fits much worse than in the views; lay it flat, and leave "
            "the focus and the zoom alone",
            first->name);
    return true;
}

static bool fit_and_judge(Fit *fit, ReticleCalibrator *calibrator, ReticleError *error)
{
    if (!run_fit(fit, calibrator, (Model){.n_terms = 5}, error))
        return false;
    try_model(fit, calibrator, (Model){.n_terms = 8}, 1 / RATIONAL_GAIN);
    for (int round = 0; round < MAX_ROUNDS; round++) {
        const size_t n_dropped = calibrator->n_residuals;
        if (!drop_bad_views(fit, calibrator)) {
            if (!drop_bad_corners(fit, calibrator, error))
                return false;
            if (calibrator->n_residuals == n_dropped)
                break;
        }
        if (!run_fit(fit, calibrator, fit->model, error))
            return false;
    }
    if (fit->model.n_terms == 8)
        try_model(fit, calibrator, (Model){.n_terms = 5}, RATIONAL_GAIN);
    if (fit->model.n_terms == 5)
        try_model(fit, calibrator, (Model){.n_terms = 4}, TERM_GAIN);
    try_model(fit, calibrator, (Model){fit->model.n_terms, .has_square_pixels = true}, TERM_GAIN);
    if (!judge(fit, calibrator, error) ||
        !calibrator_add_residuals(calibrator, fit->residuals, fit->n_residuals, error))
        return false;
    calibrator->n_views_used = calibrator->n_views;
    reticle_calibration_free(calibrator->calibration);
    calibrator->calibration =
        calibration_of(fit, calibrator, calibrator->views->is_plane ? 0 : -1, error);
    return calibrator->calibration;
}

bool calibrator_fit_lens(ReticleCalibrator *calibrator, ReticleError *error)
{
    Fit fit = {0};
    const bool is_fitted = fit_and_judge(&fit, calibrator, error);
    fit_clear(&fit);
    return is_fitted;
}
