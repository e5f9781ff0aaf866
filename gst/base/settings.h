/* Properties that are kept as the fields of a structure, under the element's object lock. */
#pragma once

#include <gst/gst.h>

#include "core/api.h"

RETICLE_API void gst_reticle_settings_set(gpointer element, GstStructure *settings,
                                          const GParamSpec *spec, const GValue *value);

/* One that was never set has its default. */
RETICLE_API void gst_reticle_settings_get(gpointer element, const GstStructure *settings,
                                          GParamSpec *spec, GValue *value);

/* With a field for each property of the element's own class. */
RETICLE_API GstStructure *gst_reticle_settings_copy(gpointer element, const GstStructure *settings);

/* NULL for an empty string too. */
RETICLE_API const char *gst_reticle_settings_text(const GstStructure *settings, const char *name);
