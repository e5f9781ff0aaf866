/* What the element tests share. */
#pragma once

#include <gst/check/gstcheck.h>
#include <gst/check/gstharness.h>

#include "meta/poses.h"
#include "meta/projectionmeta.h"
#include "meta/resultmeta.h"

/* Returns a suite in which each test runs in a temporary folder. The folder holds part.png, the
 * model of pm2dtestsrc's parts. */
Suite *make_suite(const char *name, TCase **tests);

/* Returns a harness around a launch line, with a bus. `caps` are its input caps, or NULL. */
GstHarness *harness_for(const char *launch, const char *caps);
void harness_free(GstHarness *harness);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstHarness, harness_free)

/* Returns the text of an error or a warning. */
char *text_of(GstMessage *message);

/* Asserts that the next error or warning on the element's bus contains `text`. */
void assert_posted(GstElement *element, GstMessageType type, const char *text);
void assert_no_error(GstElement *element);

/* Sets a property from text, and asserts that the element posts a warning that contains `text` and
 * keeps the property's previous value. */
void assert_refuses(GstElement *element, const char *name, const char *value, const char *text);

/* A pipeline that g_autoptr() stops. */
typedef GstElement Pipeline;
Pipeline *pipeline_new(const char *launch);
void pipeline_free(Pipeline *pipeline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pipeline, pipeline_free)

/* Plays until EOS or an error, and returns the error's text or NULL. */
char *play(Pipeline *pipeline);
void assert_plays(Pipeline *pipeline);
void assert_runs(const char *launch);
void assert_fails(const char *launch, const char *text);

/* Returns an array that collects the buffers which reach the element named `name`. */
GPtrArray *collect_at(Pipeline *pipeline, const char *name);

/* Plays a launch line that starts with a source, and returns the buffers that come out. */
GPtrArray *output_of(const char *launch);

/* Plays a pipeline that must fail, and returns the buffers that reach the element `end` before the
 * EOS that follows the error. Its sources must be live and its sinks must have async=false, or the
 * error could keep it from reaching PLAYING. */
GPtrArray *output_after_error(const char *launch);

void assert_same_bytes(GstBuffer *a, GstBuffer *b);
guint64 field_of(GstBuffer *buffer, GstReticleMetaKind kind, const char *name);
