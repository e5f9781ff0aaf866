/* A linear GStreamer pipeline. It is built element by element and never from a launch line, so that
 * no character in a file's name has a special meaning. */
#pragma once

#include <gst/gst.h>

#include "core/error.h"

/* To initialise one, zero it. The first failure is kept in `error`, and later calls then do
 * nothing, so a caller may make several calls and check once. */
typedef struct {
    GstElement *bin; /* the GstPipeline, or NULL until an element is added */
    GstElement *first, *last;
    bool ended; /* EOS has reached the bus */
    ReticleError error;
} Pipeline;

/* Stops and frees the pipeline. */
void pipeline_clear(Pipeline *pipeline);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pipeline, pipeline_clear)

static inline bool pipeline_failed(const Pipeline *pipeline)
{
    return pipeline->error.code != RETICLE_ERROR_NONE;
}

/* Creates an element with a NULL-terminated list of properties, and links it to the end. Returns
 * the element, which the pipeline owns, or NULL on failure. */
GstElement *pipeline_add(Pipeline *pipeline, const char *factory, const char *property, ...);

/* Links an existing element to the end, and takes ownership of it. */
GstElement *pipeline_append(Pipeline *pipeline, GstElement *element);

bool pipeline_play(Pipeline *pipeline);

/* Handles the messages on the bus: prints warnings, and records an error or EOS. With `wait`, it
 * waits up to 20 ms for the first message. Returns whether there was an application message. */
bool pipeline_poll(Pipeline *pipeline, bool wait);

/* Waits for a sample from the appsink at the end. Returns NULL at EOS, after a failure and, with
 * `stop_on_signal`, after Ctrl-C. */
GstSample *pipeline_pull(Pipeline *pipeline, bool stop_on_signal);

/* Pushes a sample into the appsrc at the start, and returns the resulting sample or NULL. */
GstSample *pipeline_convert(Pipeline *pipeline, GstSample *sample);
