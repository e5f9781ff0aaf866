/* What the Python package may call: the installed headers, a few private ones, and the loops that
 * would be too slow in Python. generate.py makes the extension module from this file.
 *
 * A kernel's pass over a frame leaves the interpreter out of the caches, so each step in Python
 * then takes about ten times as long. The calls that are made for every frame therefore have
 * a function here that does their steps at once. */

#include <math.h>
#include <string.h>

#include "camera/mix.h"
#include "config.h"
#include "core/fletcher32.h"
#include "core/validrange.h"
#include "pm2d/results.h"
#include "reticle/reticle.h"

/* One row of the NumPy array of a frame's spots. */
typedef struct {
    double x, y;
    int64_t size;
    double intensity, resolution;
} ReticlePythonSpot;

/* Fills reticle_spot_finder_list_length() rows. Without a geometry, the resolution is NaN. */
static inline void reticle_python_list_spots(const ReticleSpotFinder *finder,
                                             const ReticleGeometry *geometry,
                                             ReticlePythonSpot *spots)
{
    ReticlePythonSpot spot = {.resolution = NAN};
    size_t size;
    for (size_t i = 0;
         reticle_spot_finder_spot(finder, i, &spot.x, &spot.y, &size, &spot.intensity); i++) {
        spot.size = (int64_t)size;
        if (geometry)
            spot.resolution = reticle_geometry_resolution(geometry, spot.x, spot.y);
        spots[i] = spot;
    }
}

/* Moves `n` pairs of x and y from the frame's pixels to the world, or back. */
static inline void reticle_python_move_points(const ReticleCalibration *calibration, bool to_world,
                                              double *points, size_t n)
{
    for (double *x = points; x < points + 2 * n; x += 2)
        (to_world ? reticle_calibration_to_world : reticle_calibration_to_pixel)(calibration, x,
                                                                                 x + 1);
}

/* The arguments of reticle_conv_apply() that stay the same from frame to frame. */
typedef struct {
    ReticleConv conv;
    int width, height;
    ReticleFormat in_format, out_format;
    int n_threads;
} ReticlePythonConv;

static inline bool reticle_python_convolve(const ReticlePythonConv *plan, void *in,
                                           ptrdiff_t stride, void *out, ReticleError *error)
{
    const ReticleImage frame = {in, stride, plan->width, plan->height, plan->in_format},
                       first =
                           reticle_image_packed(out, plan->width, plan->height, plan->out_format);
    return reticle_conv_apply(&plan->conv, &frame, &first, plan->n_threads, error);
}

/* The numbers of a match as a result reports them, in the order of the Python class's fields. */
typedef struct {
    double model, x, y, angle, scale, score, visible, residual, clutter;
    double corners[4][2], transform[9], growth, margin;
} ReticlePythonMatch;

/* How a target's model was made from the user's picture. */
typedef struct {
    double pixel_aspect;
    ReticlePm2dRectification rectification;
} ReticlePythonTarget;

static inline void reticle_python_list_matches(const ReticlePm2dMatch *matches,
                                               const ReticlePm2dDetails *details, size_t n,
                                               const ReticleConverter *converter,
                                               const ReticlePythonTarget *targets,
                                               ReticlePythonMatch *rows)
{
    for (size_t i = 0; i < n; i++) {
        ReticlePm2dMatch match = matches[i];
        ReticlePm2dDetails more = details[i];
        const ReticlePythonTarget *target = &targets[match.model];
        reticle_pm2d_unrectify_match(&target->rectification, &match, &more);
        reticle_converter_transform_to_frame(converter, target->pixel_aspect, more.transform);
        reticle_pm2d_round_match(&match);
        reticle_pm2d_round_details(&more);
        rows[i] = (ReticlePythonMatch){(double)match.model,
                                       match.x,
                                       match.y,
                                       match.angle,
                                       match.scale,
                                       match.score,
                                       match.visible,
                                       match.residual,
                                       match.clutter,
                                       .growth = more.growth,
                                       .margin = more.margin};
        memcpy(rows[i].corners, match.corners, sizeof match.corners);
        memcpy(rows[i].transform, more.transform, sizeof more.transform);
    }
}

/* One pass over a projection folds this many frames, as in framefold. */
#define RETICLE_PYTHON_BATCH 8

/* Folds `n` frames that lie `step` bytes apart. */
static inline bool reticle_python_fold_stack(ReticleFold *fold, ReticleImage frame, ptrdiff_t step,
                                             int n, ReticleSentinel sentinel, int n_threads,
                                             ReticleError *error)
{
    ReticleImage frames[RETICLE_PYTHON_BATCH];
    for (int first = 0; first < n; first += RETICLE_PYTHON_BATCH) {
        const int length = n - first < RETICLE_PYTHON_BATCH ? n - first : RETICLE_PYTHON_BATCH;
        for (int i = 0; i < length; i++) {
            frames[i] = frame;
            frames[i].data = (char *)frame.data + (first + i) * step;
        }
        if (!reticle_fold_add(fold, frames, length, sentinel, n_threads, error))
            return false;
    }
    return true;
}

/* What stays the same for all frames of a run. `frame` has their size and format. */
typedef struct {
    ReticleImage frame;
    ReticleValidRange range;
    int n_threads;
} ReticlePythonRun;

static inline ReticleImage reticle_python_frame(const ReticlePythonRun *run, void *data,
                                                ptrdiff_t stride)
{
    return (ReticleImage){data, stride, run->frame.width, run->frame.height, run->frame.format};
}

static inline bool reticle_python_integrate(ReticleRadial *radial, const ReticlePythonRun *run,
                                            void *data, ptrdiff_t stride, ReticleError *error)
{
    const ReticleImage frame = reticle_python_frame(run, data, stride);
    return reticle_radial_integrate(radial, &frame, run->range.min, run->range.max,
                                    run->range.sentinel, run->n_threads, error);
}

typedef struct {
    int64_t count, strong_pixels, total, overloads, list_length;
    double resolution;
    bool is_hit, can_see_ice, has_ice;
} ReticlePythonSpots;

static inline bool reticle_python_find_spots(ReticleSpotFinder *finder, const ReticlePythonRun *run,
                                             void *data, ptrdiff_t stride,
                                             ReticlePythonSpots *spots, ReticleError *error)
{
    const ReticleImage frame = reticle_python_frame(run, data, stride);
    if (!reticle_spot_finder_find(finder, &frame, run->n_threads, error))
        return false;
    *spots = (ReticlePythonSpots){
        .count = (int64_t)reticle_spot_finder_count(finder),
        .strong_pixels = (int64_t)reticle_spot_finder_strong_pixels(finder),
        .total = reticle_spot_finder_total(finder),
        .overloads = (int64_t)reticle_spot_finder_overloads(finder),
        .list_length = (int64_t)reticle_spot_finder_list_length(finder),
        .resolution = round(reticle_spot_finder_resolution(finder) * 1000) / 1000,
        .is_hit = reticle_spot_finder_is_hit(finder),
        .can_see_ice = reticle_spot_finder_can_see_ice(finder),
        .has_ice = reticle_spot_finder_has_ice(finder),
    };
    return true;
}
