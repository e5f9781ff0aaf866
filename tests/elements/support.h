/* What the element tests share. */
#pragma once

#include <gst/check/gstcheck.h>
#include <gst/check/gstharness.h>

#include "meta/resultmeta.h"

/* A suite whose tests each have a folder of their own as the current one, which holds part.png:
 * the model of pm2dtestsrc's parts. */
Suite *make_suite(const char *name, TCase **tests);

/* A harness round a launch line, with a bus and these input caps (or NULL). */
GstHarness *harness_for(const char *launch, const char *caps);
void harness_free(GstHarness *harness);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstHarness, harness_free)

/* Of an error or a warning. */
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

/* An array that gets the buffers which reach the element named `name`. */
GPtrArray *collect_at(Pipeline *pipeline, const char *name);

/* The buffers that come out of a launch line, which starts with a source. */
GPtrArray *output_of(const char *launch);

/* The buffers that reach `end` in a pipeline that fails, up to the EOS that follows the error. Its
 * sources are live and its sinks not async, or the error could keep it from playing. */
GPtrArray *output_after_error(const char *launch);

void assert_same_bytes(GstBuffer *a, GstBuffer *b);
guint64 field_of(GstBuffer *buffer, GstReticleMetaKind kind, const char *name);
