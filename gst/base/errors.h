/* Posts errors and warnings, and tells the end of a failed run from a normal end.
 *
 * After an error, GStreamer's sources and queues still send EOS. An element that completes its work
 * at EOS would then present part of a run as the whole, so it watches for errors upstream. */
#pragma once

#include <gst/gst.h>

#include "core/error.h"

/* Posts the error, and returns GST_FLOW_ERROR. Call it from a streaming thread or a state change.
 * The message's debug text names the file, line and function that raised the error. */
RETICLE_API GstFlowReturn gst_reticle_post_error(gpointer element, const ReticleError *error);

/* Cancels the repeat of an early error (see errors.c), which must not reach the element's next run.
 * gst_reticle_settings_start() calls it. */
void gst_reticle_forget_error(gpointer element);

/* Posts the error as a warning, from any thread. */
RETICLE_API void gst_reticle_post_warning(gpointer element, const ReticleError *error);

typedef struct {
    GstBus *bus;
    gulong handler;
    gint *failed; /* reference-counted, since a handler may still run after it is disconnected */
} GstReticleWatch;

/* Watches for errors of the element that owns `sinkpad`, and of everything upstream of it. */
RETICLE_API void gst_reticle_watch_start(GstReticleWatch *watch, GstPad *sinkpad);
RETICLE_API void gst_reticle_watch_stop(GstReticleWatch *watch);

/* Passes the watch an event. Call it for each event that reaches the sink pad. */
RETICLE_API void gst_reticle_watch_event(GstReticleWatch *watch, GstEvent *event);

/* Whether there was such an error since the start or the last flush. */
RETICLE_API bool gst_reticle_watch_failed(const GstReticleWatch *watch);
