/* Checks pairs of points, finds those that disagree with the rest, and chooses how many terms of
 * distortion they support. planemodel.c does the fitting. */
#include "calib/planefit.h"

#include <stdio.h>

#include "calib/calibration_private.h"
#include "calib/planemodel.h"
#include "calib/tuning.h"
#include "core/memory.h"
#include "core/random.h"
#include "core/stats.h"
#include "core/util.h"

#define MIN_PAIRS 4
/* With fewer pairs, a homography can bend to a wrong one about as well as to the right ones. */
#define MIN_PAIRS_TO_LEAVE_OUT 7
#define MIN_SPARE_EQUATIONS 3 /* beyond the unknowns, to fit a term of distortion */
#define MAX_COORDINATE 1e12
#define MAX_ROUNDS 6
#define N_SUBSETS 200

struct ReticlePlaneFit {
    ReticleCalibration *calibration;
    double rms;
    size_t n_pairs;
    bool *is_used;
    char doubt[256];
};

typedef struct {
    const ReticlePointPair *pairs;
    size_t n;
    bool fits_lens;
    PlaneModel blank;       /* before any fit */
    ReticlePointPair *used; /* the pairs that agree */
    size_t n_used;
    bool *is_used;
    float *errors; /* room for one of each pair */
} Work;

/* The shape of the points */

/* Sums over points. */
typedef struct {
    double n, x, y, xx, xy, yy;
} Moments;

static GeoPoint point_of(ReticlePointPair pair, bool is_world)
{
    return is_world ? (GeoPoint){pair.world_x, pair.world_y}
                    : (GeoPoint){pair.pixel_x, pair.pixel_y};
}

static Moments add_moments(Moments sums, GeoPoint point, GeoPoint origin, double weight)
{
    const double x = point.x - origin.x, y = point.y - origin.y;
    return (Moments){sums.n + weight,          sums.x + weight * x,      sums.y + weight * y,
                     sums.xx + weight * x * x, sums.xy + weight * x * y, sums.yy + weight * y * y};
}

static bool is_line(Moments m)
{
    const double xx = m.xx - m.x * m.x / m.n, xy = m.xy - m.x * m.y / m.n,
                 yy = m.yy - m.y * m.y / m.n;
    const double mean = (xx + yy) / 2, deviation = hypot((xx - yy) / 2, xy);
    return !(mean - deviation > PLANE_MIN_WIDTH * PLANE_MIN_WIDTH * (mean + deviation));
}

/* Fails if all the pixels or world points, or all but one, lie on a line. */
static bool check_spread(const ReticlePointPair *pairs, size_t n, bool is_world,
                         ReticleError *error)
{
    const GeoPoint origin = point_of(pairs[0], is_world);
    Moments all = {0};
    for (size_t i = 0; i < n; i++)
        all = add_moments(all, point_of(pairs[i], is_world), origin, 1);
    const char *which = is_line(all) ? "" : NULL;
    for (size_t i = 0; i < n && !which; i++)
        if (is_line(add_moments(all, point_of(pairs[i], is_world), origin, -1)))
            which = " but one";
    if (!which)
        return true;
    return RETICLE_FAIL(error, INVALID,
                        "the points are collinear: all %s%s lie on one line; spread them over the "
                        "plane, so that four have no three in line",
                        is_world ? "world points" : "pixels", which);
}

/* Returns the mean of the two quartiles of `work->errors`. */
static double midhinge(const Work *work)
{
    const double low = reticle_select(work->errors, work->n, work->n / 4);
    return (low + reticle_select(work->errors, work->n, work->n - 1 - work->n / 4)) / 2;
}

/* Takes quantiles, so that a wrong pair does not change the scale. */
static PlaneScale scale_of(const Work *work, bool is_world)
{
    const GeoPoint first = point_of(work->pairs[0], is_world);
    PlaneScale scale = {0};
    for (size_t i = 0; i < work->n; i++)
        work->errors[i] = (float)(point_of(work->pairs[i], is_world).x - first.x);
    scale.centre.x = first.x + midhinge(work);
    for (size_t i = 0; i < work->n; i++)
        work->errors[i] = (float)(point_of(work->pairs[i], is_world).y - first.y);
    scale.centre.y = first.y + midhinge(work);
    for (size_t i = 0; i < work->n; i++) {
        const GeoPoint point = point_of(work->pairs[i], is_world);
        work->errors[i] = (float)hypot(point.x - scale.centre.x, point.y - scale.centre.y);
    }
    scale.size = reticle_select(work->errors, work->n, work->n * 2 / 3);
    return scale;
}

static bool check_pairs(const ReticlePointPair *pairs, size_t n, int width, int height,
                        ReticleError *error)
{
    if (n < MIN_PAIRS)
        return RETICLE_FAIL(error, INVALID,
                            "%zu points are too few; give at least %d, and better 20 or more that "
                            "are spread over the frame",
                            n, MIN_PAIRS);
    if (n > RETICLE_PLANE_FIT_MAX_PAIRS)
        return RETICLE_FAIL(error, TOO_LARGE, "%zu points are more than the limit of %d", n,
                            RETICLE_PLANE_FIT_MAX_PAIRS);
    for (size_t i = 0; i < n; i++) {
        const ReticlePointPair p = pairs[i];
        if (!(fabs(p.pixel_x) + fabs(p.pixel_y) + fabs(p.world_x) + fabs(p.world_y) <
              MAX_COORDINATE))
            return RETICLE_FAIL(error, INVALID, "point %zu is not finite, or is past %g", i + 1,
                                MAX_COORDINATE);
        if (width > 0 &&
            (fmin(p.pixel_x, p.pixel_y) < -1 || p.pixel_x > width || p.pixel_y > height))
            return RETICLE_FAIL(error, INVALID,
                                "the pixel of point %zu lies outside the frame of %dx%d; the order "
                                "is pixel x, pixel y, world x, world y",
                                i + 1, width, height);
    }
    return true;
}

/* Fitting */

static float error_of_rank(const Work *work, const PlaneModel *model, size_t rank)
{
    for (size_t i = 0; i < work->n; i++)
        work->errors[i] = (float)plane_model_error(model, work->pairs[i]);
    return reticle_select(work->errors, work->n, rank);
}

/* Uses the pairs whose error is within `limit`, or the best three quarters if that is more. Returns
 * whether the choice has changed. */
static bool choose_pairs(Work *work, const PlaneModel *model, double limit)
{
    limit = fmax(limit, error_of_rank(work, model, work->n - 1 - work->n / 4));
    bool has_changed = false;
    work->n_used = 0;
    for (size_t i = 0; i < work->n; i++) {
        const bool is_used = (float)plane_model_error(model, work->pairs[i]) <= limit;
        has_changed |= is_used != work->is_used[i];
        work->is_used[i] = is_used;
        if (is_used)
            work->used[work->n_used++] = work->pairs[i];
    }
    return has_changed;
}

/* Makes a first choice that no wrong pair can spoil, by least median of squares: of the
 * homographies through four pairs, it takes the one that suits most of the others best. */
static void choose_first_pairs(Work *work)
{
    ReticleRandom random = {0};
    PlaneModel best = work->blank;
    double least = INFINITY;
    for (int subset = 0; subset < N_SUBSETS; subset++) {
        ReticlePointPair four[MIN_PAIRS];
        for (int k = 0; k < MIN_PAIRS; k++)
            four[k] = work->pairs[reticle_random_bits(&random) % work->n];
        PlaneModel model = work->blank;
        if (!plane_model_start(&model, four, MIN_PAIRS))
            continue;
        const double median = error_of_rank(work, &model, (work->n + MIN_PAIRS) / 2);
        if (median < least) {
            least = median;
            best = model;
        }
    }
    choose_pairs(work, &best,
                 fmax(PLANE_OUTLIER_RATIO * least, PLANE_FIRST_LIMIT * best.pixels.size));
}

static double spare_equations(size_t n_pairs, const PlaneModel *model)
{
    return 2 * (double)n_pairs - PLANE_HOMOGRAPHY_TERMS - model->n_lens_terms;
}

/* Fits the used pairs, and returns the sum of their squared errors. Terms of distortion are added
 * if they pass an F-test, because terms that only fit noise go far wrong outside the points. */
static double fit_used(const Work *work, PlaneModel *model)
{
    static const int lens_terms[] = {1, 3, 4, 6, PLANE_MAX_LENS_TERMS};
    *model = work->blank;
    if (!plane_model_start(model, work->used, work->n_used))
        return INFINITY;
    double squares = plane_model_refine(model, work->used, work->n_used);
    for (size_t k = 0; work->fits_lens && k < N_ELEMENTS(lens_terms); k++) {
        PlaneModel richer = *model;
        richer.n_lens_terms = lens_terms[k];
        richer.lens.distorted = true;
        const double spare = spare_equations(work->n_used, &richer);
        if (spare < MIN_SPARE_EQUATIONS)
            break;
        const double rest = plane_model_refine(&richer, work->used, work->n_used);
        const double gain = (squares - rest) / (richer.n_lens_terms - model->n_lens_terms);
        const double least =
            lens_terms[k] == PLANE_MAX_LENS_TERMS ? PLANE_MIN_F_OF_K3 : PLANE_MIN_F;
        if (gain > least * fmax(rest / spare, PLANE_MIN_NOISE * PLANE_MIN_NOISE)) {
            *model = richer;
            squares = rest;
        }
    }
    return squares;
}

/* Takes back the pairs that the first choice left out only because the lens bends them far from a
 * homography. Returns the sum of the squared errors. */
static double fit_robustly(Work *work, PlaneModel *model)
{
    double squares = fit_used(work, model);
    for (int round = 0; round < MAX_ROUNDS && isfinite(squares); round++) {
        /* A fit's own pairs lie nearer to it than a new pair does, the more so the fewer they are.
         */
        const double widening = 2 * (double)work->n_used / spare_equations(work->n_used, model);
        const double limit =
            PLANE_OUTLIER_RATIO * widening * error_of_rank(work, model, work->n / 2);
        if (!choose_pairs(work, model, fmax(limit, PLANE_MIN_OUTLIER)))
            break;
        squares = fit_used(work, model);
    }
    return squares;
}

/* Sets the scales, and the lens that the fit starts from. A nominal camera first looks at the
 * middle of the frame, or of the points; the tangential terms take up most of what that is wrong
 * by. */
static void prepare_model(Work *work, int width, int height, const ReticleCalibration *lens)
{
    PlaneModel *model = &work->blank;
    model->world = scale_of(work, true);
    model->pixels = scale_of(work, false);
    if (lens) {
        model->lens = *reticle_calibration_world(lens);
        return;
    }
    model->lens.fx = model->lens.fy = width > 0 ? max_int(width, height) : 3 * model->pixels.size;
    model->lens.cx = width > 0 ? (width - 1) / 2.0 : model->pixels.centre.x;
    model->lens.cy = width > 0 ? (height - 1) / 2.0 : model->pixels.centre.y;
}

static ReticleCalibration *calibration_of(const PlaneModel *model, int width, int height,
                                          const ReticleCalibration *lens, ReticleError *error)
{
    double homography[9], camera[9];
    plane_model_to_world(model, homography);
    calibration_camera_matrix(&model->lens, camera);
    ReticleCalibration *calibration =
        reticle_calibration_new(width, height, (ReticleNumbers){homography, 9},
                                (ReticleNumbers){camera, lens || model->lens.distorted ? 9 : 0},
                                calibration_distortion(&model->lens), error);
    if (calibration && (!lens || !reticle_calibration_has_focal_length(lens)))
        calibration_mark_nominal(calibration);
    return calibration;
}

static void find_doubt(ReticlePlaneFit *fit, size_t n_used)
{
    if (n_used == MIN_PAIRS)
        snprintf(fit->doubt, sizeof fit->doubt,
                 "any 4 points fit exactly, so neither a wrong one nor the lens's distortion would "
                 "show; give 20 or more");
    else if (fit->rms > PLANE_DOUBTFUL_RMS)
        snprintf(fit->doubt, sizeof fit->doubt,
                 "the points fit badly, by about %.0f px; check them, and that they lie on one "
                 "plane. To fit a lens that distorts, give 20 or more",
                 fit->rms);
}

static bool fit_pairs(ReticlePlaneFit *fit, Work *work, int width, int height,
                      const ReticleCalibration *lens, ReticleError *error)
{
    prepare_model(work, width, height, lens);
    const bool may_leave_out = work->n >= MIN_PAIRS_TO_LEAVE_OUT;
    if (may_leave_out)
        choose_first_pairs(work);
    else
        choose_pairs(work, &work->blank, INFINITY);
    if (!check_spread(work->used, work->n_used, true, error) ||
        !check_spread(work->used, work->n_used, false, error))
        return false;
    PlaneModel model;
    const double squares = may_leave_out ? fit_robustly(work, &model) : fit_used(work, &model);
    fit->rms = sqrt(squares / (double)work->n_used);
    if (!(fit->rms < PLANE_MAX_RMS * model.pixels.size))
        return RETICLE_FAIL(error, INVALID,
                            "no view of a plane fits these points; check that each pixel stands "
                            "beside its own world point, and that no point is given twice");
    find_doubt(fit, work->n_used);
    fit->calibration = calibration_of(&model, width, height, lens, error);
    return fit->calibration;
}

static bool check_lens(const ReticleCalibration *lens, int *width, int *height, ReticleError *error)
{
    if (reticle_calibration_world(lens)->fx == 0)
        return RETICLE_FAIL(error, INVALID, "the calibration of the lens has no camera matrix");
    if (*width != 0)
        return reticle_calibration_check_size(lens, *width, *height, error);
    *width = reticle_calibration_width(lens);
    *height = reticle_calibration_height(lens);
    return true;
}

ReticlePlaneFit *reticle_plane_fit_new(const double *numbers, size_t n_pairs, int width, int height,
                                       const ReticleCalibration *lens, ReticleError *error)
{
    const ReticlePointPair *pairs = (const ReticlePointPair *)numbers;
    if ((lens && !check_lens(lens, &width, &height, error)) ||
        !check_pairs(pairs, n_pairs, width, height, error))
        return NULL;
    ReticlePlaneFit *fit = reticle_alloc_zeroed(1, sizeof *fit, error);
    if (!fit)
        return NULL;
    fit->n_pairs = n_pairs;
    fit->is_used = reticle_alloc_zeroed(n_pairs, sizeof *fit->is_used, error);
    Work work = {.pairs = pairs,
                 .n = n_pairs,
                 .fits_lens = !lens,
                 .used = reticle_alloc(n_pairs, sizeof *work.used, error),
                 .is_used = fit->is_used,
                 .errors = reticle_alloc(n_pairs, sizeof *work.errors, error)};
    if (!work.is_used || !work.used || !work.errors ||
        !fit_pairs(fit, &work, width, height, lens, error)) {
        reticle_plane_fit_free(fit);
        fit = NULL;
    }
    reticle_free(work.used);
    reticle_free(work.errors);
    return fit;
}

void reticle_plane_fit_free(ReticlePlaneFit *fit)
{
    if (!fit)
        return;
    reticle_calibration_free(fit->calibration);
    reticle_free(fit->is_used);
    reticle_free(fit);
}

const ReticleCalibration *reticle_plane_fit_calibration(const ReticlePlaneFit *fit)
{
    return fit->calibration;
}

double reticle_plane_fit_rms(const ReticlePlaneFit *fit)
{
    return fit->rms;
}

bool reticle_plane_fit_uses(const ReticlePlaneFit *fit, size_t pair)
{
    return pair < fit->n_pairs && fit->is_used[pair];
}

const char *reticle_plane_fit_doubt(const ReticlePlaneFit *fit)
{
    return fit->doubt[0] ? fit->doubt : NULL;
}
