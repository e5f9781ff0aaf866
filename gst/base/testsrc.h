/* The base class of the simulated sources. It owns the properties `seed`, `is-live` and
 * `n-threads`, and handles timestamps, seeking, latency and buffers. */
#pragma once

#include <gst/base/gstpushsrc.h>

#include "base/plugin.h"
#include "base/properties.h"
#include "memory/frame.h"

RETICLE_API GType gst_reticle_test_src_get_type(void);
#define GST_TYPE_RETICLE_TEST_SRC (gst_reticle_test_src_get_type())
#define GST_RETICLE_TEST_SRC(object) \
    G_TYPE_CHECK_INSTANCE_CAST(object, GST_TYPE_RETICLE_TEST_SRC, GstReticleTestSrc)
#define GST_RETICLE_TEST_SRC_CLASS(klass) \
    G_TYPE_CHECK_CLASS_CAST(klass, GST_TYPE_RETICLE_TEST_SRC, GstReticleTestSrcClass)

#define GST_RETICLE_FRAMERATE ", framerate = (fraction) [ 0/1, MAX ]"

/* The first member of a subclass's settings struct (see base/properties.h). */
typedef struct {
    guint seed, n_threads;
    bool is_live;
} GstReticleTestSrcSettings;

typedef struct {
    GstPushSrc parent;

    /* For subclasses, in the streaming thread. */
    const void *settings;    /* the snapshot for the current frame, during `draw` */
    int n_threads;           /* the property, limited to what the kernels accept */
    GstReticleLayout layout; /* other threads read it under the object lock */

    /* Private. */
    GstBufferPool *pool;
    GstAllocator *pinned; /* takes the place of the pool if a GPU element offers it */
    guint64 next_frame;
    /* The first frame at the current frame rate, and its time. */
    guint64 first_frame;
    GstClockTime first_time;
} GstReticleTestSrc;

typedef struct {
    GstPushSrcClass parent;

    /* Draws frame number `index`, and may add metas to the buffer. */
    bool (*draw)(GstReticleTestSrc *self, guint64 index, GstReticleFrame *frame,
                 ReticleError *error);
} GstReticleTestSrcClass;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstReticleTestSrc, gst_object_unref)

/* Fixates `caps`, which it takes, as near to these values as they allow. `rate` is in frames per
 * second. It serves the subclass's GstBaseSrc fixate method. */
RETICLE_API GstCaps *gst_reticle_test_src_fixate(GstCaps *caps, const char *format, int width,
                                                 int height, int rate);
