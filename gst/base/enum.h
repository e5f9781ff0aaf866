/* Shorthands for declaring properties. */
#pragma once

#include <gst/gst.h>

#include "core/api.h"

#define GST_RETICLE_PARAM_READY \
    (G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY)
#define GST_RETICLE_PARAM_PLAYING \
    (G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_PLAYING)

/* The enum type of that name, registered if it is new. Call it from class_init, which GLib
 * serialises. `values` is static. */
RETICLE_API GType gst_reticle_enum(const char *name, const GEnumValue *values);
