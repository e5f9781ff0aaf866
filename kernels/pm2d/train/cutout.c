/* People use transparency in two ways. They cut a part out along its outline, or they erase what
 * lies in or beside it. The colour that hides under a transparent pixel is arbitrary, so it never
 * makes an edge: it is first replaced by that of the nearest visible pixel. */
#include "pm2d/train/cutout.h"

#include <math.h>
#include <stdlib.h>

#include "core/util.h"
#include "pm2d/maps.h"
#include "pm2d/train/tuning.h"

#define MIN_OPAQUE 128
/* A cut-out's greys keep this far from its ground, so that all of its outline has contrast. */
#define GROUND_DISTANCE 64
/* Antialiased and blurred outlines are this many pixels wide, and are no edges inside the part. */
#define RIM_WIDTH 3

/* Outside the picture, the border repeats. */
static int value_at(const ReticleImage *image, int x, int y)
{
    return *pm2d_pixel(image, clamp_int(x, 0, image->width - 1),
                       clamp_int(y, 0, image->height - 1));
}

static bool is_opaque(const ReticleImage *alpha, int x, int y)
{
    return value_at(alpha, x, y) >= MIN_OPAQUE;
}

/* Returns whether transparency surrounds the part: it takes most of the picture's corners, or most
 * of its border. */
static bool surrounds_part(const ReticleImage *alpha)
{
    const int right = alpha->width - 1, bottom = alpha->height - 1;
    const int n_corners = is_opaque(alpha, 0, 0) + is_opaque(alpha, right, 0) +
                          is_opaque(alpha, 0, bottom) + is_opaque(alpha, right, bottom);
    int n_border = 0;
    for (int x = 0; x <= right; x++)
        n_border += is_opaque(alpha, x, 0) + is_opaque(alpha, x, bottom);
    for (int y = 0; y <= bottom; y++)
        n_border += is_opaque(alpha, 0, y) + is_opaque(alpha, right, y);
    return n_corners <= 1 || n_border < alpha->width + alpha->height;
}

/* The rim is the opaque pixels that have a transparent neighbour. */
typedef struct {
    size_t n;
    size_t n_steps; /* those at which the grey, hidden pixels included, has an edge */
    double grey_sum;
} Rim;

static bool has_edge_at(const ReticleImage *grey, int x, int y, float min_slope)
{
    const int dx = value_at(grey, x + 1, y) - value_at(grey, x - 1, y),
              dy = value_at(grey, x, y + 1) - value_at(grey, x, y - 1);
    return (float)(dx * dx + dy * dy) >= 4 * min_slope * min_slope;
}

static bool is_deep_inside(const ReticleImage *alpha, int x, int y, int depth)
{
    for (int dy = -depth; dy <= depth; dy += depth)
        for (int dx = -depth; dx <= depth; dx += depth)
            if (!is_opaque(alpha, x + dx, y + dy))
                return false;
    return true;
}

static Rim measure_rim(const ReticleImage *grey, const ReticleImage *alpha, float min_slope)
{
    Rim rim = {0};
    for (int y = 0; y < alpha->height; y++) {
        for (int x = 0; x < alpha->width; x++) {
            if (!is_opaque(alpha, x, y) || is_deep_inside(alpha, x, y, 1))
                continue;
            rim.n++;
            rim.n_steps += has_edge_at(grey, x, y, min_slope);
            rim.grey_sum += value_at(grey, x, y);
        }
    }
    return rim;
}

/* Returns how many pixels of edges lie well inside the opaque area. */
static size_t count_inner_edges(const ReticleImage *grey, const ReticleImage *alpha,
                                float min_slope)
{
    size_t n = 0;
    for (int y = 0; y < alpha->height; y++)
        for (int x = 0; x < alpha->width; x++)
            n += is_opaque(alpha, x, y) && has_edge_at(grey, x, y, min_slope) &&
                 is_deep_inside(alpha, x, y, RIM_WIDTH);
    /* A sharp edge shows in the pixels on both of its sides. */
    return n / 2;
}

/* Gives each transparent pixel the grey of the nearest opaque one, by a distance transform of two
 * passes. */
static bool fill_hidden(const ReticleImage *grey, const ReticleImage *alpha, ReticleError *error)
{
    const int width = grey->width, height = grey->height;
    int *distances = reticle_alloc((size_t)width * (size_t)height, sizeof *distances, error);
    if (!distances)
        return false;
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            distances[y * width + x] = is_opaque(alpha, x, y) ? 0 : width + height;
    for (int step = 1; step >= -1; step -= 2) {
        for (int y = step > 0 ? 0 : height - 1; y >= 0 && y < height; y += step) {
            for (int x = step > 0 ? 0 : width - 1; x >= 0 && x < width; x += step) {
                const int from[2][2] = {{clamp_int(x - step, 0, width - 1), y},
                                        {x, clamp_int(y - step, 0, height - 1)}};
                for (int k = 0; k < 2; k++) {
                    const int distance = distances[from[k][1] * width + from[k][0]] + 1;
                    if (distance >= distances[y * width + x])
                        continue;
                    distances[y * width + x] = distance;
                    *pm2d_pixel(grey, x, y) = *pm2d_pixel(grey, from[k][0], from[k][1]);
                }
            }
        }
    }
    reticle_free(distances);
    return true;
}

/* Returns how much of a pixel the part covers, from 0 to 1, with the blur of a sharp lens. The blur
 * also smooths the steps of an alpha that has only two values. */
static float coverage_at(const ReticleImage *alpha, int x, int y)
{
    int sum = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            sum += (2 - abs(dx)) * (2 - abs(dy)) * value_at(alpha, x + dx, y + dy);
    return (float)sum / (16 * UINT8_MAX);
}

/* Lays the part on black or on white, whichever its rim differs from more. */
static void lay_on_ground(Pm2dView *view, const ReticleImage *alpha, const Rim *rim)
{
    const bool on_black = rim->grey_sum >= (double)rim->n * UINT8_MAX / 2;
    const float gain = 1 - (float)GROUND_DISTANCE / UINT8_MAX;
    view->is_cut_out = true;
    view->ground = on_black ? 0 : UINT8_MAX;
    view->gain *= gain;
    for (int y = 0; y < alpha->height; y++) {
        for (int x = 0; x < alpha->width; x++) {
            uint8_t *pixel = pm2d_pixel(&view->grey, x, y);
            const float ground = view->ground,
                        part = gain * (float)*pixel + (float)(on_black ? GROUND_DISTANCE : 0);
            *pixel = (uint8_t)lrintf(ground + coverage_at(alpha, x, y) * (part - ground));
        }
    }
}

static bool make_mask(Pm2dView *view, const ReticleImage *alpha, ReticleError *error)
{
    if (!reticle_image_alloc(&view->mask, alpha->width, alpha->height, RETICLE_FORMAT_U8, error))
        return false;
    for (int y = 0; y < alpha->height; y++)
        for (int x = 0; x < alpha->width; x++)
            *pm2d_pixel(&view->mask, x, y) = is_opaque(alpha, x, y);
    return true;
}

bool pm2d_apply_alpha(Pm2dView *view, const ReticleImage *alpha, bool *has_inner_edges,
                      ReticleError *error)
{
    const float min_slope =
        max_float(CUTOUT_MIN_SLOPE, TRAIN_NOISE_FACTOR * reticle_pm2d_noise(&view->grey));
    const Rim rim = measure_rim(&view->grey, alpha, min_slope);
    if (rim.n == 0)
        return is_opaque(alpha, 0, 0) || make_mask(view, alpha, error);
    const double n_rim = (double)rim.n,
                 n_inner = (double)count_inner_edges(&view->grey, alpha, min_slope);
    *has_inner_edges = n_inner > CUTOUT_MAX_PLAIN_FRACTION * n_rim;
    /* A selection drawn loosely round a photo's part runs through the photo's own ground, and holds
     * the part's outline. */
    const bool is_loose = (double)rim.n_steps < CUTOUT_MAX_LOOSE_STEPS * n_rim &&
                          n_inner > CUTOUT_MIN_LOOSE_EDGES * n_rim;
    if (!fill_hidden(&view->grey, alpha, error))
        return false;
    if (is_loose || !surrounds_part(alpha))
        return make_mask(view, alpha, error);
    lay_on_ground(view, alpha, &rim);
    return true;
}
