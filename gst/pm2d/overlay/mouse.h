/* Teaching and explaining with the mouse, from the navigation events of a video sink.
 *
 * A press holds the picture: the overlay shows one frame again and again, while the matcher goes on
 * with the live ones. A drag then teaches from that frame, and a click explains a point in it.
 * Events are queued in the sink's thread, and all else happens in the streaming thread. */
#pragma once

#include <gst/gst.h>

#include "core/image.h"

typedef enum {
    PM2D_TEACH_OFF,
    PM2D_TEACH_CONFIRM,
    PM2D_TEACH_AT_ONCE,
} Pm2dTeachMode;

typedef struct {
    Pm2dTeachMode teach;
    bool explain;
    const char *model_name, *save_path;
} Pm2dMouseSettings;

typedef struct Pm2dMouse Pm2dMouse;

/* `overlay` is a GstBaseTransform, and owns the result. */
Pm2dMouse *pm2d_mouse_new(GstElement *overlay);
void pm2d_mouse_free(Pm2dMouse *mouse);

/* Takes note of an event that goes upstream, from any thread. */
void pm2d_mouse_event(Pm2dMouse *mouse, const Pm2dMouseSettings *settings, GstEvent *event);

/* Returns to the live picture, and waits for any teaching or explaining. Call it when the caps
 * change and when the element stops. */
void pm2d_mouse_reset(Pm2dMouse *mouse);

/* Acts on the queued events. `picture` is the BGRx copy of `buffer` with no drawing yet, and the
 * held picture replaces it if there is one. Returns the buffer whose results belong on the picture,
 * which is valid until the next call, or NULL on failure. */
GstBuffer *pm2d_mouse_update(Pm2dMouse *mouse, const Pm2dMouseSettings *settings, GstBuffer *buffer,
                             const ReticleImage *picture, ReticleError *error);

/* Draws the rectangle and the message, if there are any. */
void pm2d_mouse_draw(const Pm2dMouse *mouse, const ReticleImage *picture);
