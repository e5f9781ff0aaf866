/* Posting errors, and telling the end of a failed run from a real end.
 *
 * After an error, GStreamer's sources and queues still send EOS. An element that closes its work
 * at EOS would then pass off part of a run as the whole, so it keeps a watch. */
#pragma once

#include <gst/gst.h>

#include "core/error.h"

/* Posts the error, and returns GST_FLOW_ERROR. Call it from a streaming thread or a state change.
 */
RETICLE_API GstFlowReturn gst_reticle_post_error(gpointer element, const ReticleError *error);
RETICLE_API void gst_reticle_post_warning(gpointer element, const ReticleError *error);

typedef struct {
    GstBus *bus;
    gulong handler;
    gint *failed; /* reference-counted, since a handler may still run after it is disconnected */
} GstReticleWatch;

/* Watches for errors of the element that owns `sinkpad`, and of everything upstream of it. */
RETICLE_API void gst_reticle_watch_start(GstReticleWatch *watch, GstPad *sinkpad);
RETICLE_API void gst_reticle_watch_stop(GstReticleWatch *watch);

/* Call it with each event that reaches the pad. */
RETICLE_API void gst_reticle_watch_event(GstReticleWatch *watch, GstEvent *event);

/* Whether there was such an error since the start or the last flush. */
RETICLE_API bool gst_reticle_watch_failed(const GstReticleWatch *watch);
