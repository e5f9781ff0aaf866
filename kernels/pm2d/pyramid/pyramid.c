/* Lays out a pyramid's planes in their block, and builds them on the CPU. */
#include "pm2d/pyramid.h"

#include <assert.h>

#include "core/convert.h"
#include "core/memory.h"
#include "pm2d/dsp/pixels.h"
#include "pm2d/pyramid/pyramid_private.h"

ReticlePm2dPlanes reticle_pm2d_planes_union(ReticlePm2dPlanes a, ReticlePm2dPlanes b)
{
    for (int kind = 0; kind < RETICLE_PM2D_N_KINDS; kind++)
        a.levels[kind] |= b.levels[kind];
    return a;
}

/* Returns a plane's size, format and stride, with no data. */
static ReticleImage plane_shape(const ReticlePm2dPyramidInfo *info, int kind, int level)
{
    const size_t factor = (size_t)1 << level;
    ReticleImage plane =
        reticle_image_packed(NULL, (int)divide_up((size_t)info->width, factor),
                             (int)divide_up((size_t)info->height, factor),
                             kind == RETICLE_PM2D_SIGNED ? RETICLE_FORMAT_U16 : RETICLE_FORMAT_U8);
    plane.stride = (ptrdiff_t)round_up((size_t)plane.stride, RETICLE_ALIGNMENT);
    return plane;
}

/* Returns the total size of the planes in `stored`, in bytes. Unless `block` is NULL, also points
 * them into it. */
static size_t lay_out(ReticlePm2dPyramid *pyramid, ReticlePm2dPlanes stored, uint8_t *block)
{
    size_t offset = 0;
    for (int kind = 0; kind < RETICLE_PM2D_N_KINDS; kind++) {
        for (int level = 0; level < RETICLE_PM2D_LEVELS; level++) {
            if (!reticle_pm2d_planes_have(stored, kind, level))
                continue;
            ReticleImage plane = plane_shape(&pyramid->info, kind, level);
            if (block) {
                plane.data = block + offset;
                pyramid->planes[kind][level] = plane;
            }
            offset += (size_t)plane.stride * (size_t)plane.height;
        }
    }
    return offset;
}

/* Returns the absent planes among those wanted and those that they are made from. The loops visit
 * each plane before its source. */
static ReticlePm2dPlanes missing_planes(const ReticlePm2dPyramid *pyramid, ReticlePm2dPlanes wanted)
{
    ReticlePm2dPlanes missing = {0};
    wanted.levels[RETICLE_PM2D_GREY] |= 1;
    for (int kind = RETICLE_PM2D_N_KINDS - 1; kind >= 0; kind--) {
        for (int level = RETICLE_PM2D_LEVELS - 1; level >= 0; level--) {
            if (!reticle_pm2d_planes_have(wanted, kind, level) || pyramid->planes[kind][level].data)
                continue;
            const uint16_t bit = (uint16_t)(1U << level);
            missing.levels[kind] |= bit;
            if (kind > RETICLE_PM2D_DIRECTION)
                wanted.levels[RETICLE_PM2D_DIRECTION] |= bit;
            else
                wanted.levels[RETICLE_PM2D_GREY] |= kind == RETICLE_PM2D_GREY ? bit >> 1 : bit;
        }
    }
    return missing;
}

/* Returns the size of the scratch plane that spreading needs for its input. It lies after the
 * planes in the block. */
static size_t unspread_size(const ReticlePm2dPyramidInfo *info, ReticlePm2dPlanes planes)
{
    const unsigned levels =
        planes.levels[RETICLE_PM2D_UNSIGNED] | planes.levels[RETICLE_PM2D_SIGNED];
    if (info->spread_radius == 0 || levels == 0)
        return 0;
    const ReticleImage largest = plane_shape(info, RETICLE_PM2D_SIGNED, __builtin_ctz(levels));
    return (size_t)largest.stride * (size_t)largest.height;
}

size_t reticle_pm2d_pyramid_size(const ReticlePm2dPyramid *pyramid, ReticlePm2dPlanes wanted)
{
    const ReticlePm2dPlanes missing = missing_planes(pyramid, wanted);
    return lay_out((ReticlePm2dPyramid *)pyramid, missing, NULL) +
           unspread_size(&pyramid->info, missing);
}

/* Sets every level's min_contrast. `given` is in 8-bit grey levels, or 0 to follow the noise. */
static void set_contrasts(ReticlePm2dPyramid *pyramid, float given)
{
    const float noise = given > 0 ? 0 : reticle_pm2d_noise(&pyramid->planes[RETICLE_PM2D_GREY][0]);
    for (int level = 0; level < RETICLE_PM2D_LEVELS; level++)
        pyramid->info.min_contrast[level] = pm2d_min_contrast(given, noise, level);
}

bool pm2d_pyramid_start(ReticlePm2dPyramid *pyramid, const ReticleImage *frame,
                        ReticlePm2dSpreadSettings settings, ReticleError *error)
{
    if (frame->format != RETICLE_FORMAT_U8 && frame->format != RETICLE_FORMAT_U16)
        return RETICLE_FAIL(error, UNSUPPORTED, "matching takes U8 or U16 frames, not %s",
                            reticle_format_info(frame->format)->name);
    if (!reticle_image_check_size(frame->width, frame->height, error))
        return false;
    if (max_int(frame->width, frame->height) > RETICLE_PM2D_MAX_SIDE ||
        frame->stride > INT32_MAX / frame->height)
        return RETICLE_FAIL(
            error, TOO_LARGE,
            "a frame of %dx%d is past the limit for matching: %d pixels a side and 2 GiB",
            frame->width, frame->height, RETICLE_PM2D_MAX_SIDE);
    if (settings.spread_radius > RETICLE_PM2D_MAX_SPREAD_RADIUS)
        return RETICLE_FAIL(error, INVALID, "spread-radius %d is over %d", settings.spread_radius,
                            RETICLE_PM2D_MAX_SPREAD_RADIUS);

    *pyramid = (ReticlePm2dPyramid){
        .info = {
            .width = frame->width,
            .height = frame->height,
            .spread_radius =
                settings.spread_radius < 0 ? SPREAD_AUTOMATIC_RADIUS : settings.spread_radius,
            .gain = 1,
            .min_contrast = {settings.min_contrast}, /* provisional, until level 0 exists */
        }};
    return true;
}

bool reticle_pm2d_pyramid_init(ReticlePm2dPyramid *pyramid, const ReticleImage *frame,
                               ReticlePm2dSpreadSettings settings, ReticleError *error)
{
    if (!pm2d_pyramid_start(pyramid, frame, settings, error))
        return false;
    if (frame->format == RETICLE_FORMAT_U8) {
        pyramid->planes[RETICLE_PM2D_GREY][0] = *frame;
        set_contrasts(pyramid, settings.min_contrast);
    }
    return true;
}

size_t pm2d_pyramid_place(ReticlePm2dPyramid *pyramid, ReticlePm2dPlanes wanted, void *block)
{
    pyramid->info.stored = missing_planes(pyramid, wanted);
    return lay_out(pyramid, pyramid->info.stored, block);
}

size_t pm2d_pyramid_stored_size(const ReticlePm2dPyramidInfo *info)
{
    return lay_out(&(ReticlePm2dPyramid){.info = *info}, info->stored, NULL);
}

static void build_spread(ReticlePm2dPyramid *pyramid, int kind, int level, void *unspread,
                         int n_threads)
{
    const ReticleImage *spread = &pyramid->planes[kind][level];
    ReticleImage bits = *spread;
    if (pyramid->info.spread_radius > 0)
        bits.data = unspread;
    reticle_pm2d_quantise(&pyramid->planes[RETICLE_PM2D_DIRECTION][level],
                          kind == RETICLE_PM2D_SIGNED, &bits, n_threads);
    pyramid->info.bit_active[kind][level] =
        reticle_pm2d_spread(&bits, pyramid->info.spread_radius, spread, n_threads);
}

void reticle_pm2d_pyramid_build(ReticlePm2dPyramid *pyramid, const ReticleImage *frame,
                                ReticlePm2dPlanes wanted, void *block, int n_threads)
{
    assert(!frame ||
           (frame->width == pyramid->info.width && frame->height == pyramid->info.height));
    ReticlePm2dPyramidInfo *info = &pyramid->info;
    const ReticleImage *grey = pyramid->planes[RETICLE_PM2D_GREY];
    const size_t size = pm2d_pyramid_place(pyramid, wanted, block);

    if (reticle_pm2d_planes_have(info->stored, RETICLE_PM2D_GREY, 0)) {
        info->gain = reticle_convert_to_8bit(frame, &grey[0], n_threads);
        set_contrasts(pyramid, info->min_contrast[0] * info->gain);
    }
    for (int level = 0; level < RETICLE_PM2D_LEVELS; level++) {
        if (level > 0 && reticle_pm2d_planes_have(info->stored, RETICLE_PM2D_GREY, level))
            reticle_pm2d_halve(&grey[level - 1], &grey[level], n_threads);
        if (reticle_pm2d_planes_have(info->stored, RETICLE_PM2D_DIRECTION, level))
            reticle_pm2d_orient(&grey[level], info->min_contrast[level],
                                &pyramid->planes[RETICLE_PM2D_DIRECTION][level], n_threads);
        for (int kind = RETICLE_PM2D_UNSIGNED; kind <= RETICLE_PM2D_SIGNED; kind++)
            if (reticle_pm2d_planes_have(info->stored, kind, level))
                build_spread(pyramid, kind, level, (uint8_t *)block + size, n_threads);
    }
}

void reticle_pm2d_pyramid_open(ReticlePm2dPyramid *pyramid, const ReticlePm2dPyramidInfo *info,
                               const ReticleImage *frame, const void *block)
{
    *pyramid = (ReticlePm2dPyramid){.info = *info};
    pyramid->planes[RETICLE_PM2D_GREY][0] = *frame; /* replaced if the block has its own level 0 */
    lay_out(pyramid, info->stored, (uint8_t *)block);
}
