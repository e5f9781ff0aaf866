/* Matches as C structs, for the elements that follow a matcher.
 *
 * The public GstReticleMatchMeta has the poses, and an application may edit it. This private meta
 * holds what has no place there: each match's contour and the edges that were found. Reading joins
 * the two, so an element such as the overlay needs no model file. matchmeta.c also implements the
 * public gst_reticle_match_get(). */
#pragma once

#include <gst/gst.h>

#include "pm2d/details.h"

/* What a matcher knows about one match beyond its public fields. */
typedef struct {
    char *model;     /* the model's name, as a GRefString */
    GBytes *strokes; /* ReticlePm2dStroke: the contour, in the model's own pixels */
    guint model_index;
    double score; /* rounded as in the public meta */
    ReticlePm2dEvidence evidence;
    bool has_y_up;  /* the model is a drawing, whose y runs against that of its pixels */
    GBytes *source; /* what the matcher tells pm2dinspect, in a struct of their plugin */
} GstReticleOutline;

/* A buffer has at most one, however many matchers it has passed. */
typedef struct {
    GstMeta meta;
    GArray *outlines; /* GstReticleOutline, in the order of the public matches; never modified */
    guint n_models;   /* of all those matchers; `model_index` counts through them */
    ReticlePm2dPlanes planes; /* the pyramid planes that the first matcher read */

    /* The last part id given out, as a reference-counted box, or NULL if no matcher tracks.
     * Matchers in a row share it, so that their ids differ. Access it atomically. */
    guint64 *last_id;
} GstReticleOutlineMeta;

/* An empty array of GstReticleOutline, which owns its items' names, strokes and sources. */
RETICLE_API GArray *gst_reticle_outlines_new(guint reserved);

/* Adds one matcher's outlines to a writable buffer, before its matches are attached. `added->meta`
 * is not read, and the buffer takes references of its own. */
RETICLE_API void gst_reticle_outlines_attach(GstBuffer *buffer, const GstReticleOutlineMeta *added);

/* NULL if no matcher has seen the buffer. */
RETICLE_API const GstReticleOutlineMeta *gst_reticle_outlines_get(GstBuffer *buffer);

typedef struct {
    const char *model;
    ReticlePm2dMatch pose;
    bool has_details; /* false for a match that an application has added */
    ReticlePm2dDetails details;
    guint64 id;    /* 0 unless the part is tracked */
    bool mirrored; /* the picture was flipped after the search: the model's y axis is reversed */
    const GstStructure *inspection;   /* NULL unless the part was inspected */
    const GstReticleOutline *outline; /* NULL for a match that an application has added */
} GstReticleMatch;

/* The buffer's matches, best first, as a new array of GstReticleMatch. Its pointers stay valid as
 * long as the buffer's metas. */
RETICLE_API GArray *gst_reticle_matches_read(GstBuffer *buffer);
