/* The base class of the simulated sources. It owns `seed`, `is-live` and `n-threads`, and the
 * timestamps, seeking, latency and buffers. */
#pragma once

#include <gst/base/gstpushsrc.h>

#include "base/enum.h"
#include "base/plugin.h"
#include "memory/frame.h"

RETICLE_API GType gst_reticle_test_src_get_type(void);
#define GST_TYPE_RETICLE_TEST_SRC (gst_reticle_test_src_get_type())
#define GST_RETICLE_TEST_SRC(object) \
    G_TYPE_CHECK_INSTANCE_CAST(object, GST_TYPE_RETICLE_TEST_SRC, GstReticleTestSrc)
#define GST_RETICLE_TEST_SRC_CLASS(klass) \
    G_TYPE_CHECK_CLASS_CAST(klass, GST_TYPE_RETICLE_TEST_SRC, GstReticleTestSrcClass)

#define GST_RETICLE_FRAMERATE ", framerate = (fraction) [ 0/1, MAX ]"

typedef struct {
    guint seed, n_threads;
} GstReticleTestSrcSettings;

typedef struct {
    GstPushSrc parent;
    GstReticleLayout layout; /* for subclasses, in the streaming thread */

    /* Private. */
    GstReticleTestSrcSettings settings; /* under the object lock */
    GstBufferPool *pool;
    guint64 next_frame;
    /* Where the current frame rate took over. */
    guint64 first_frame;
    GstClockTime first_time;
} GstReticleTestSrc;

typedef struct {
    GstPushSrcClass parent;

    /* Draws frame number `index`, and may add metas to the buffer. */
    bool (*draw)(GstReticleTestSrc *self, GstReticleTestSrcSettings settings, guint64 index,
                 GstReticleFrame *frame, ReticleError *error);
} GstReticleTestSrcClass;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstReticleTestSrc, gst_object_unref)

/* For the subclass's GstBaseSrc fixate method. */
RETICLE_API GstCaps *gst_reticle_test_src_fixate(GstCaps *caps, const char *format, int width,
                                                 int height, int rate);
