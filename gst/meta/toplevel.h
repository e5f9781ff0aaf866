/* Finds the pipeline that an element or a pad belongs to. */
#pragma once

#include <gst/gst.h>

/* Returns a new reference to the outermost ancestor of a GstObject, which is the object itself if
 * it has no parent. */
static inline GstObject *gst_reticle_get_toplevel(gpointer object)
{
    GstObject *top = gst_object_ref(object);
    for (GstObject *parent; (parent = gst_object_get_parent(top)); top = parent)
        gst_object_unref(top);
    return top;
}
