/* A model's contour, so that an overlay can draw matches without loading the model. */
#pragma once

#include <gst/gst.h>

#include "pm2d/model.h"

/* `model` is a GRefString, and `strokes` holds ReticlePm2dStroke. The meta shares both. */
RETICLE_API void gst_reticle_outline_attach(GstBuffer *buffer, char *model, GBytes *strokes);

/* The contour of the model of that name. It has no strokes if the buffer carries none. `rank` is
 * its place among those on the buffer. */
RETICLE_API const ReticlePm2dStroke *gst_reticle_outline_find(GstBuffer *buffer, const char *model,
                                                              size_t *n_strokes, guint *rank);
