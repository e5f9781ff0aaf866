/* A view is a picture as training reads it: grey, with square pixels, and with a mask in place of
 * transparency. */
#pragma once

#include "core/image.h"
#include "core/memory.h"

/* A view owns its images. All zeros is an empty view. */
typedef struct {
    ReticleImage grey; /* U8 or U16 */
    ReticleImage mask; /* U8, and 0 where edges are ignored; its `data` is NULL if none are */
    float gain;        /* the grey levels of the view per grey level of the user's picture */
    bool is_cut_out;   /* the part lies on a ground of one grey, which goes on past the border */
    uint8_t ground;    /* that grey */
} Pm2dView;

static inline void pm2d_view_clear(Pm2dView *view)
{
    reticle_free(view->grey.data);
    reticle_free(view->mask.data);
    *view = (Pm2dView){0};
}

/* Returns the address of a pixel of a U8 image. */
static inline uint8_t *pm2d_pixel(const ReticleImage *image, int x, int y)
{
    return (uint8_t *)reticle_image_row(image, y) + x;
}
