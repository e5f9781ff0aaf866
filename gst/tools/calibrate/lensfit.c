/* Has OpenCV fit the camera, again and again: to leave out what disagrees, and to find the simplest
 * model that explains the views. Spare terms fit noise, and then go far wrong where no board was.
 */
#include "lensfit.h"

#include <math.h>
#include <string.h>

#include "geometry/geometry.h"
#include "opencv.h"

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

/* What reticle-opencv writes. */
typedef struct {
    double camera[9], distortion[8], focal_deviation;
    double poses[][9];
} Answer;

typedef struct {
    Model model;
    GArray *answer;
    GArray *residuals; /* of all corners, view by view */
    double rms;
    bool covers_frame;
} Fit;

static void fit_clear(Fit *fit)
{
    g_clear_pointer(&fit->answer, g_array_unref);
    g_clear_pointer(&fit->residuals, g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fit, fit_clear)

static const Answer *answer_of(const Fit *fit)
{
    return (const Answer *)&g_array_index(fit->answer, double, 0);
}

double lens_distortion(const ReticleCalibration *calibration)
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
static ReticleCalibration *calibration_of(const Fit *fit, const GArray *views, int index,
                                          ReticleError *error)
{
    const Answer *answer = answer_of(fit);
    const View *first = &g_array_index(views, View, 0);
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
        (ReticleNumbers){answer->distortion, (size_t)MAX(fit->model.n_terms, 5)}, error);
}

static bool fail_as_alike(ReticleError *error)
{
    return RETICLE_FAIL(error, INVALID,
                        "the views are all alike, and do not determine the lens; tilt the board by "
                        "20 to 40 degrees in different directions, or give one view as --plane and "
                        "no others");
}

static bool measure_residuals(Fit *fit, const GArray *views, ReticleError *error)
{
    fit->residuals = g_array_new(FALSE, FALSE, sizeof(Residual));
    double squares = 0;
    for (guint v = 0; v < views->len; v++) {
        const View *view = &g_array_index(views, View, v);
        g_autoptr(ReticleCalibration) calibration = calibration_of(fit, views, (int)v, NULL);
        if (!calibration)
            return fail_as_alike(error);
        fit->covers_frame = isfinite(lens_distortion(calibration));
        for (size_t i = 0; i < view->board.n_corners; i++) {
            Residual residual = residual_of(calibration, view->board.corners[i]);
            residual.is_on_plane = view->is_plane;
            squares += residual.dx * residual.dx + residual.dy * residual.dy;
            g_array_append_val(fit->residuals, residual);
        }
    }
    fit->rms = sqrt(squares / fit->residuals->len);
    return isfinite(fit->rms) ? true : fail_as_alike(error);
}

/* Replaces the contents of `fit`. */
static bool run_fit(Fit *fit, const GArray *views, Model model, ReticleError *error)
{
    fit_clear(fit);
    if (views->len < MIN_VIEWS)
        return RETICLE_FAIL(error, INVALID,
                            "too few views: %u of them can be used, and %d are needed; take about "
                            "15 that are not alike, or give one view as --plane and no others",
                            views->len, MIN_VIEWS);
    g_autoptr(GArray) input = g_array_new(FALSE, FALSE, sizeof(double));
    for (guint v = 0; v < views->len; v++) {
        const ReticleBoard *board = &g_array_index(views, View, v).board;
        const double n = (double)board->n_corners;
        g_array_append_val(input, n);
        g_array_append_vals(input, board->corners, 4 * (guint)board->n_corners);
    }
    const View *first = &g_array_index(views, View, 0);
    fit->model = model;
    fit->answer = opencv_run(input->data, input->len * sizeof(double), error, "fit %d %d %d %d",
                             first->width, first->height, model.n_terms, model.has_square_pixels);
    if (!fit->answer)
        return false;
    if (fit->answer->len * sizeof(double) != sizeof(Answer) + views->len * sizeof(double[9]))
        return RETICLE_FAIL(error, DAMAGED, "reticle-opencv is of another version than reticle");
    return measure_residuals(fit, views, error);
}

/* Changes to another model if its RMS error is below `ratio` times the present one. */
static void try_model(Fit *fit, const GArray *views, Model model, double ratio)
{
    g_auto(Fit) other = {0};
    if (!run_fit(&other, views, model, NULL) || (fit->covers_frame && !other.covers_frame) ||
        !(other.rms < ratio * fit->rms))
        return;
    const Fit before = *fit;
    *fit = other;
    other = before;
}

/* Leaving out */

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_of(const double *values, size_t n)
{
    g_autofree double *sorted = g_memdup2(values, n * sizeof *values);
    qsort(sorted, n, sizeof *sorted, compare_doubles);
    return sorted[n / 2];
}

static double median_error(const Residual *residuals, size_t n)
{
    g_autofree double *errors = g_new(double, n);
    for (size_t i = 0; i < n; i++)
        errors[i] = hypot(residuals[i].dx, residuals[i].dy);
    return median_of(errors, n);
}

/* Returns the median error of each view. */
static double *view_errors(const Fit *fit, const GArray *views)
{
    double *errors = g_new0(double, views->len);
    const Residual *residuals = &g_array_index(fit->residuals, Residual, 0);
    for (guint v = 0; v < views->len; v++) {
        const size_t n = g_array_index(views, View, v).board.n_corners;
        errors[v] = median_error(residuals, n);
        residuals += n;
    }
    return errors;
}

static double view_limit(const double *errors, guint n)
{
    return fmax(VIEW_OUTLIER_RATIO * median_of(errors, n), MIN_OUTLIER);
}

/* A bad view also raises the errors of good ones, so only the worst go in one round. */
static bool drop_bad_views(const Fit *fit, GArray *views, Outcome *outcome)
{
    const guint n = views->len;
    g_autofree double *errors = view_errors(fit, views);
    const guint first = g_array_index(views, View, 0).is_plane;
    const double usual = median_of(errors, n);
    double limit = view_limit(errors, n);
    for (guint v = first; v < n; v++)
        limit = fmax(limit, errors[v] / 2);
    for (guint v = n; v-- > first;)
        if (errors[v] > limit) {
            outcome_leave_out(outcome, g_array_index(views, View, v).name, 0,
                              "its corners miss the fit by %.0f times as much as in the others; "
                              "the board was bent or moving, or the lens was changed",
                              errors[v] / usual);
            g_array_remove_index(views, v);
        }
    return views->len < n;
}

static bool drop_bad_corners(const Fit *fit, GArray *views, Outcome *outcome)
{
    g_autofree double *errors = view_errors(fit, views);
    const double usual = median_of(errors, views->len);
    const Residual *next = &g_array_index(fit->residuals, Residual, 0);
    bool has_dropped = false;
    for (guint v = 0; v < views->len; v++) {
        ReticleBoard *board = &g_array_index(views, View, v).board;
        const double limit = fmax(CORNER_OUTLIER_RATIO * fmax(errors[v], usual), MIN_OUTLIER);
        size_t n_kept = 0;
        for (size_t i = 0; i < board->n_corners; i++) {
            Residual residual = *next++;
            residual.is_used = hypot(residual.dx, residual.dy) <= limit;
            if (residual.is_used)
                board->corners[n_kept++] = board->corners[i];
            else
                g_array_append_val(outcome->residuals, residual);
        }
        has_dropped |= n_kept < board->n_corners;
        board->n_corners = n_kept;
    }
    return has_dropped;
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
static guint count_tilts(const Fit *fit, guint n_views)
{
    g_autofree guint *counted = g_new(guint, n_views);
    const Answer *answer = answer_of(fit);
    guint n = 0;
    for (guint v = 0; v < n_views; v++) {
        guint k = 0;
        while (k < n && cosine_between(answer->poses[v], answer->poses[counted[k]]) <
                            cos(geo_radians(MIN_TILT)))
            k++;
        if (k == n)
            counted[n++] = v;
    }
    return n;
}

static bool judge(const Fit *fit, const GArray *views, Outcome *outcome, ReticleError *error)
{
    const Answer *answer = answer_of(fit);
    const double deviation = answer->focal_deviation / answer->camera[4];
    const guint n_tilts = count_tilts(fit, views->len);
    const bool fits_well = fit->rms <= DOUBTFUL_RMS;
    if (n_tilts < 2 || (fits_well && !(deviation < MAX_FOCAL_DEVIATION)))
        return fail_as_alike(error);
    if (!fits_well)
        outcome_doubt(outcome, "the corners fit badly; use a flat, stiff board, hold it still, and "
                               "leave the focus and the zoom alone");
    else if (n_tilts < MIN_VIEWS || deviation > DOUBTFUL_FOCAL_DEVIATION)
        outcome_doubt(outcome, "the views are too much alike to give an exact focal length; tilt "
                               "the board by 20 to 40 degrees in more directions");
    else if (views->len < ADVISED_VIEWS)
        outcome_doubt(outcome, "%u views are few; take about 15", views->len);
    g_autofree double *errors = view_errors(fit, views);
    const View *first = &g_array_index(views, View, 0);
    if (first->is_plane && errors[0] > view_limit(errors, views->len))
        outcome_doubt(outcome,
                      "the board in %s fits much worse than in the views; lay it flat, and leave "
                      "the focus and the zoom alone",
                      first->name);
    return true;
}

bool lens_fit(GArray *views, Outcome *outcome, ReticleError *error)
{
    g_auto(Fit) fit = {0};
    if (!run_fit(&fit, views, (Model){.n_terms = 5}, error))
        return false;
    try_model(&fit, views, (Model){.n_terms = 8}, 1 / RATIONAL_GAIN);
    for (int round = 0; round < MAX_ROUNDS; round++) {
        if (!drop_bad_views(&fit, views, outcome) && !drop_bad_corners(&fit, views, outcome))
            break;
        if (!run_fit(&fit, views, fit.model, error))
            return false;
    }
    if (fit.model.n_terms == 8)
        try_model(&fit, views, (Model){.n_terms = 5}, RATIONAL_GAIN);
    if (fit.model.n_terms == 5)
        try_model(&fit, views, (Model){.n_terms = 4}, TERM_GAIN);
    try_model(&fit, views, (Model){fit.model.n_terms, .has_square_pixels = true}, TERM_GAIN);
    if (!judge(&fit, views, outcome, error))
        return false;
    g_array_append_vals(outcome->residuals, fit.residuals->data, fit.residuals->len);
    outcome->n_views = views->len;
    outcome->calibration =
        calibration_of(&fit, views, g_array_index(views, View, 0).is_plane ? 0 : -1, error);
    return outcome->calibration;
}
