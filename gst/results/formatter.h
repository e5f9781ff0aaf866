/* The base class of the elements that turn each buffer's results into lines. A subclass names its
 * format, and adds that format's properties for a GstReticleLineSettings. */
#pragma once

#include <gst/base/gstbasetransform.h>

#include "base/plugin.h"
#include "base/properties.h"
#include "lines/lines.h"

#define GST_TYPE_RESULT_FORMATTER (gst_result_formatter_get_type())
GType gst_result_formatter_get_type(void);

typedef struct {
    GstBaseTransform parent;

    /* Private. These last from start() to stop(). */
    GstReticleLines *lines;
    guint64 n_received;
    GQueue pending;    /* GstBuffer: the last frame's lines that are not pushed yet */
    GstBuffer *header; /* NULL if the format has none; under the object lock */
} GstResultFormatter;

typedef struct {
    GstBaseTransformClass parent;
    GstReticleLineFormat format;
} GstResultFormatterClass;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstResultFormatter, gst_object_unref)

#define LINE_SETTING(name) GST_RETICLE_MEMBER(GstReticleLineSettings, name)

/* Completes a subclass from its class_init. `properties` are the format's own, and end with {0}. */
void gst_result_formatter_class_setup(gpointer element_class, GstReticleLineFormat format,
                                      const char *caps, const GstReticleProperty *properties);
