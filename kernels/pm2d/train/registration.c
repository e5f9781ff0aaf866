/* Aligns views with the search itself, and resamples them with the Catmull-Rom kernel. */
#include "pm2d/train/registration.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#include "core/util.h"
#include "pm2d/train/tuning.h"

static ReticlePm2dMatcher *make_matcher(const ReticlePm2dModel *model, ReticlePm2dPolarity polarity,
                                        double scale_min, double scale_max, ReticleError *error)
{
    ReticlePm2dTarget target = {model, RETICLE_PM2D_RANGE_DEFAULTS};
    target.range.scale_min = scale_min;
    target.range.scale_max = scale_max;
    target.range.polarity = polarity;
    ReticlePm2dMatcher *matcher = reticle_pm2d_matcher_new(&target, 1, error);
    /* A free fit would bend the part to reach what lies beside it in the first view. */
    if (matcher && reticle_pm2d_matcher_set_fit(matcher, 0, RETICLE_PM2D_FIT_RIGID, 0, error))
        return matcher;
    reticle_pm2d_matcher_free(matcher);
    return NULL;
}

bool pm2d_registration_init(Pm2dRegistration *registration, const ReticlePm2dModel *model,
                            ReticlePm2dPolarity polarity, ReticleError *error)
{
    const double smallest = 1 / REGISTRATION_MAX_SCALE;
    const double too_small = smallest * REGISTRATION_CONTROL_SCALE;
    registration->matcher = make_matcher(model, polarity, smallest, REGISTRATION_MAX_SCALE, error);
    if (registration->matcher)
        registration->control =
            make_matcher(model, polarity, too_small * smallest, too_small, error);
    return registration->control != NULL;
}

void pm2d_registration_clear(Pm2dRegistration *registration)
{
    reticle_pm2d_matcher_free(registration->matcher);
    reticle_pm2d_matcher_free(registration->control);
    *registration = (Pm2dRegistration){0};
}

/* Gives the score of the best match, or 0 if none reaches `min_score`. */
static bool best_score(ReticlePm2dMatcher *matcher, const Pm2dView *view, double min_score,
                       double *score, ReticleError *error)
{
    ReticlePm2dCriteria criteria = RETICLE_PM2D_CRITERIA_DEFAULTS;
    criteria.min_score = min_score;
    criteria.verify_threshold = 0;
    ReticlePm2dOptions options = RETICLE_PM2D_OPTIONS_DEFAULTS;
    options.criteria = &criteria;
    options.work_limit = REGISTRATION_WORK_LIMIT;
    options.max_matches = 1;
    ReticlePm2dResult result;
    if (!reticle_pm2d_matcher_find(matcher, &view->grey, NULL, &options, &result, 0, error))
        return false;
    *score = result.n_matches > 0 ? result.matches[0].score : 0;
    return true;
}

bool pm2d_register_view(const Pm2dRegistration *registration, const Pm2dView *view,
                        Pm2dAffine *alignment, bool *found, ReticleError *error)
{
    double score, chance = 0;
    if (!best_score(registration->matcher, view, REGISTRATION_SURE_SCORE, &score, error))
        return false;
    /* The first view's model holds its surroundings too, so the right pose may score low. It counts
     * if it clearly beats the control, which shows what the same edges reach by chance. */
    if (score == 0 &&
        (!best_score(registration->matcher, view, REGISTRATION_MIN_SCORE, &score, error) ||
         (score > 0 && !best_score(registration->control, view, score / REGISTRATION_CHANCE_FACTOR,
                                   &chance, error))))
        return false;
    *found = score > 0 && chance == 0;
    /* The last row of a rigid fit's transform is 0, 0, 1. */
    if (*found)
        memcpy(alignment->m, reticle_pm2d_matcher_transform(registration->matcher, 0),
               sizeof alignment->m);
    return true;
}

/* Gives the weights of the four pixels round a point that lies `t` past the second. */
static void cubic_weights(double t, double weights[4])
{
    weights[0] = ((2 - t) * t - 1) * t / 2;
    weights[1] = ((3 * t - 5) * t * t + 2) / 2;
    weights[2] = ((4 - 3 * t) * t + 1) * t / 2;
    weights[3] = (t - 1) * t * t / 2;
}

static int grey_at(const Pm2dView *view, int x, int y)
{
    const ReticleImage *grey = &view->grey;
    if (view->is_cut_out && !reticle_rect_contains(reticle_image_bounds(grey), x, y))
        return view->ground;
    return *pm2d_pixel(grey, clamp_int(x, 0, grey->width - 1), clamp_int(y, 0, grey->height - 1));
}

static double interpolate(const Pm2dView *view, double x, double y)
{
    const int left = (int)floor(x), top = (int)floor(y);
    double across[4], down[4], sum = 0;
    cubic_weights(x - left, across);
    cubic_weights(y - top, down);
    for (int row = 0; row < 4; row++)
        for (int column = 0; column < 4; column++)
            sum += down[row] * across[column] * grey_at(view, left + column - 1, top + row - 1);
    return sum;
}

static bool is_visible(const Pm2dView *view, int x, int y)
{
    if (!reticle_rect_contains(reticle_image_bounds(&view->grey), x, y))
        return view->is_cut_out;
    return !view->mask.data || *pm2d_pixel(&view->mask, x, y);
}

static uint8_t to_grey(double value)
{
    return (uint8_t)clamp_int((int)lrint(value), 0, UINT8_MAX);
}

/* Gives a warped view the mean and the standard deviation that `first` has where both are visible.
 * If the two are anticorrelated and may be, it also reverses the contrast. */
static void match_contrast(const Pm2dView *warped, const Pm2dView *first)
{
    double n = 0, sums[2] = {0}, squares[2] = {0}, products = 0;
    for (int y = 0; y < first->grey.height; y++) {
        for (int x = 0; x < first->grey.width; x++) {
            if (!is_visible(warped, x, y) || !is_visible(first, x, y))
                continue;
            const double greys[2] = {grey_at(warped, x, y), grey_at(first, x, y)};
            n++;
            products += greys[0] * greys[1];
            for (int i = 0; i < 2; i++) {
                sums[i] += greys[i];
                squares[i] += greys[i] * greys[i];
            }
        }
    }
    const double spread = n * squares[0] - sums[0] * sums[0];
    if (!(spread > 0))
        return;
    const bool reversed = warped->is_cut_out && n * products < sums[0] * sums[1];
    const double gain =
        (reversed ? -1 : 1) * sqrt(fmax(n * squares[1] - sums[1] * sums[1], 0) / spread);
    for (int y = 0; y < first->grey.height; y++) {
        for (int x = 0; x < first->grey.width; x++) {
            uint8_t *pixel = pm2d_pixel(&warped->grey, x, y);
            *pixel = to_grey(sums[1] / n + gain * (*pixel - sums[0] / n));
        }
    }
}

/* Makes an empty view like `first`, with uninitialised grey and mask. */
static bool alloc_like(const Pm2dView *first, Pm2dView *view, ReticleError *error)
{
    const int width = first->grey.width, height = first->grey.height;
    *view =
        (Pm2dView){.gain = first->gain, .is_cut_out = first->is_cut_out, .ground = first->ground};
    return reticle_image_alloc(&view->grey, width, height, RETICLE_FORMAT_U8, error) &&
           reticle_image_alloc(&view->mask, width, height, RETICLE_FORMAT_U8, error);
}

bool pm2d_warp_view(const Pm2dView *view, const Pm2dAffine *alignment, const Pm2dView *first,
                    Pm2dView *warped, ReticleError *error)
{
    assert(view->grey.format == RETICLE_FORMAT_U8 && first->grey.format == RETICLE_FORMAT_U8);
    if (!alloc_like(first, warped, error))
        return false;
    const double *m = alignment->m;
    for (int y = 0; y < first->grey.height; y++) {
        for (int x = 0; x < first->grey.width; x++) {
            const double from_x = m[0] * x + m[1] * y + m[2], from_y = m[3] * x + m[4] * y + m[5];
            *pm2d_pixel(&warped->grey, x, y) = to_grey(interpolate(view, from_x, from_y));
            *pm2d_pixel(&warped->mask, x, y) =
                is_visible(view, (int)lrint(from_x), (int)lrint(from_y));
        }
    }
    match_contrast(warped, first);
    return true;
}

bool pm2d_average_views(const Pm2dView *views, size_t n, Pm2dView *mean, ReticleError *error)
{
    if (!alloc_like(views, mean, error))
        return false;
    for (int y = 0; y < mean->grey.height; y++) {
        for (int x = 0; x < mean->grey.width; x++) {
            /* The first view stands in for what another does not show, so that the mean has no step
             * there. */
            double sum = 0;
            for (size_t i = 0; i < n; i++)
                sum += grey_at(is_visible(&views[i], x, y) ? &views[i] : views, x, y);
            *pm2d_pixel(&mean->grey, x, y) = to_grey(sum / (double)n);
            *pm2d_pixel(&mean->mask, x, y) = is_visible(views, x, y);
        }
    }
    return true;
}
