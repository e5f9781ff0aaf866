/* What an overlay needs beyond the poses, so that it can draw matches without loading a model. */
#pragma once

#include <gst/gst.h>

#include "pm2d/matcher.h"

/* One match's contour, in its model's own pixels. */
typedef struct {
    char *model;     /* a GRefString */
    GBytes *strokes; /* ReticlePm2dStroke */
    guint rank;      /* of the model, among its matcher's */
    double score;    /* with the name, it tells which match this is */
    ReticlePm2dEvidence evidence;
} GstReticleOutline;

/* One per matcher that the frame has passed. */
typedef struct {
    GstMeta meta;
    GArray *outlines; /* GstReticleOutline, best first; it never changes once attached */
    guint n_models;
    ReticlePm2dPlanes planes; /* that the matcher read */
} GstReticleOutlineMeta;

/* An array that owns its items' names and strokes. */
RETICLE_API GArray *gst_reticle_outlines_new(guint reserved);

RETICLE_API void gst_reticle_outlines_attach(GstBuffer *buffer, GArray *outlines, guint n_models,
                                             ReticlePm2dPlanes planes);

/* `state` starts as NULL. */
RETICLE_API const GstReticleOutlineMeta *gst_reticle_outlines_next(GstBuffer *buffer,
                                                                   gpointer *state);
