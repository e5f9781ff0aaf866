/* Hands one of a matcher's frames to an overlay downstream, so that the mouse works on a picture
 * that stands still.
 *
 * The overlay asks with an upstream event. The nearest matcher then attaches a copy of its next
 * frame as a meta. The meta also has the frame's corners as a pose, which follows the picture
 * through scaling, and so tells how the overlay's pixels relate to the matcher's. */
#pragma once

#include <stdbool.h>

#include "meta/videotransform.h"

void pm2d_held_frame_register_meta(void);

GstEvent *pm2d_held_frame_request_new(void);
bool pm2d_is_held_frame_request(GstEvent *event);

/* Attaches the copy to a writable buffer, which has none of this matcher's results yet. */
void pm2d_held_frame_attach(GstElement *matcher, GstBuffer *buffer);

typedef struct {
    GstElement *matcher;
    GstSample *sample; /* the frame as it reached the matcher */
    guint64 frame;     /* its number there */
    int width, height;
    GstReticleAffine to_picture; /* from its pixels to those of the buffer that has the meta */
} Pm2dHeldFrame;

/* Fills `held`, which starts as all zeros. Returns false if the buffer has no such meta. */
bool pm2d_held_frame_read(GstBuffer *buffer, Pm2dHeldFrame *held);
void pm2d_held_frame_clear(Pm2dHeldFrame *held);

/* Takes a point of the picture to the matcher's frame. */
void pm2d_held_frame_locate(const Pm2dHeldFrame *held, double *x, double *y);
