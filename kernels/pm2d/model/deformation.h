/* A deformation: how a part in the frame differs from its rotated and scaled model. The CUDA
 * kernels compile the same source.
 *
 * An edge point first moves along its normal by `growth`. Its position v relative to the anchor, in
 * the frame's axes, then becomes (v + S v) / (1 + tilt . v), where S is the symmetric matrix
 *
 *     | size + stretch    shear          |
 *     | shear             size - stretch |
 *
 * Since S is symmetric, the pose's angle stays the rotation of the polar decomposition. */
#pragma once

#include "core/util.h"

/* The groups of a deformation's numbers, as bits of a set. */
enum {
    PM2D_GROWTH = 1,
    PM2D_SIZE = 2, /* only for a target that is sought at a single scale */
    PM2D_STRETCH = 4,
    PM2D_TILT = 8,
    PM2D_ALL_TERMS = 15,
};

typedef struct {
    int terms;    /* the groups that are in use; the numbers of the others are 0 */
    float growth; /* in pixels, towards the side that is bright in the model */
    float size, stretch, shear;
    float tilt_x, tilt_y; /* per pixel */
} Pm2dDeformation;

/* Returns the deformation in the pixels of a pyramid level. */
RETICLE_INLINE Pm2dDeformation pm2d_deformation_at(Pm2dDeformation deformation, int level)
{
    const float factor = (float)(1 << level);
    deformation.growth /= factor;
    deformation.tilt_x *= factor;
    deformation.tilt_y *= factor;
    return deformation;
}

/* Returns the deformation with only the groups in `terms`. */
RETICLE_INLINE Pm2dDeformation pm2d_deformation_only(Pm2dDeformation deformation, int terms)
{
    deformation.terms &= terms;
    if (!(terms & PM2D_GROWTH))
        deformation.growth = 0;
    if (!(terms & PM2D_SIZE))
        deformation.size = 0;
    if (!(terms & PM2D_STRETCH))
        deformation.stretch = deformation.shear = 0;
    if (!(terms & PM2D_TILT))
        deformation.tilt_x = deformation.tilt_y = 0;
    return deformation;
}

/* Applies all but the growth to a position relative to the anchor. */
RETICLE_INLINE void pm2d_deform(const Pm2dDeformation *by, float *x, float *y)
{
    const float u = *x, v = *y, zoom = 1 / (1 + by->tilt_x * u + by->tilt_y * v);
    *x = ((1 + by->size + by->stretch) * u + by->shear * v) * zoom;
    *y = (by->shear * u + (1 + by->size - by->stretch) * v) * zoom;
}

/* The inverse of pm2d_deform(). */
RETICLE_INLINE void pm2d_undeform(const Pm2dDeformation *by, float *x, float *y)
{
    const float xx = 1 + by->size + by->stretch, yy = 1 + by->size - by->stretch;
    const float u = yy * *x - by->shear * *y, v = xx * *y - by->shear * *x;
    const float zoom = 1 / (xx * yy - by->shear * by->shear - by->tilt_x * u - by->tilt_y * v);
    *x = u * zoom;
    *y = v * zoom;
}
