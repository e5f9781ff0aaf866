/* Allocates, turns and frees the planes of a decoded picture. */
#include "imageio/picture.h"

#include <math.h>
#include <string.h>

#include "camera/camera.h"
#include "camera/samples.h"
#include "core/memory.h"
#include "pm2d/pyramid.h"

/* Files round their resolutions, so two that differ by less than this fraction count as equal. */
#define RESOLUTION_TOLERANCE 0.002

void picture_clear(Picture *picture)
{
    for (int c = 0; c < 3; c++)
        reticle_free(picture->planes[c].data);
    reticle_free(picture->alpha.data);
    *picture = (Picture){0};
}

bool picture_check_size(int64_t width, int64_t height, ReticleError *error)
{
    if (MAX(width, height) > RETICLE_PM2D_MAX_SIDE)
        return RETICLE_FAIL(error, TOO_LARGE,
                            "the picture is past the limit of %d pixels a side; crop or shrink it",
                            RETICLE_PM2D_MAX_SIDE);
    return reticle_image_check_size(width, height, error);
}

bool picture_alloc(Picture *picture, int64_t width, int64_t height, int n_planes,
                   ReticleFormat format, ReticleError *error)
{
    if (!picture_check_size(width, height, error))
        return false;
    for (int c = 0; c < n_planes; c++)
        if (!reticle_image_alloc(&picture->planes[c], (int)width, (int)height, format, error))
            return false;
    return true;
}

bool picture_alloc_alpha(Picture *picture, ReticleError *error)
{
    return reticle_image_alloc(&picture->alpha, picture->planes[0].width, picture->planes[0].height,
                               RETICLE_FORMAT_U8, error);
}

bool picture_from_rgb(Picture *picture, const ReticleImage *pixels, int n_samples, bool has_alpha,
                      ReticleError *error)
{
    if (!picture_alloc(picture, pixels->width, pixels->height, 3, RETICLE_FORMAT_U8, error) ||
        (has_alpha && !picture_alloc_alpha(picture, error)))
        return false;
    for (int c = 0; c < 3; c++)
        reticle_samples_extract(pixels, n_samples, c, &picture->planes[c]);
    if (has_alpha)
        reticle_samples_extract(pixels, n_samples, 3, &picture->alpha);
    return true;
}

void picture_set_row(Picture *picture, int y, void *pixels)
{
    const int n_planes = picture->planes[1].data ? 3 : 1;
    const int n_samples = n_planes + (picture->alpha.data ? 1 : 0);
    for (int c = 0; c < n_samples; c++) {
        const ReticleImage *plane = c < n_planes ? &picture->planes[c] : &picture->alpha;
        const ReticleImage in = {pixels, 0, plane->width, 1, plane->format};
        const ReticleImage out = {reticle_image_row(plane, y), 0, plane->width, 1, plane->format};
        reticle_samples_extract(&in, n_samples, c, &out);
    }
}

void picture_reduce_to_grey(Picture *picture)
{
    ReticleImage *planes = picture->planes;
    const size_t size = (size_t)planes->stride * (size_t)planes->height;
    if (!planes[1].data || memcmp(planes[0].data, planes[1].data, size) != 0 ||
        memcmp(planes[0].data, planes[2].data, size) != 0)
        return;
    for (int c = 1; c < 3; c++) {
        reticle_free(planes[c].data);
        planes[c] = (ReticleImage){0};
    }
}

/* A ratio that no camera has comes from a program that filled in only one of the two fields. */
void picture_set_resolution(Picture *picture, double horizontal, double vertical)
{
    const double aspect = horizontal > 0 ? vertical / horizontal : 0;
    const bool is_plausible =
        aspect >= RETICLE_MIN_PIXEL_ASPECT && aspect <= RETICLE_MAX_PIXEL_ASPECT;
    picture->pixel_aspect = is_plausible && fabs(aspect - 1) > RESOLUTION_TOLERANCE ? aspect : 0;
}

static bool turn_plane(ReticleImage *plane, int orientation, ReticleError *error)
{
    if (!plane->data)
        return true;
    const bool transposes = orientation >= 5;
    ReticleImage upright;
    if (!reticle_image_alloc(&upright, transposes ? plane->height : plane->width,
                             transposes ? plane->width : plane->height, plane->format, error))
        return false;
    reticle_samples_orient(plane, orientation, &upright);
    reticle_free(plane->data);
    *plane = upright;
    return true;
}

bool picture_turn_upright(Picture *picture, int orientation, ReticleError *error)
{
    /* Viewers show a picture as it is stored if its tag has no defined value. */
    if (orientation < 2 || orientation > 8)
        return true;
    if (orientation >= 5 && picture->pixel_aspect > 0)
        picture->pixel_aspect = 1 / picture->pixel_aspect;
    for (int c = 0; c < 3; c++)
        if (!turn_plane(&picture->planes[c], orientation, error))
            return false;
    return turn_plane(&picture->alpha, orientation, error);
}
