/* What pm2dmatch knows of a frame once it has searched it. */
#pragma once

#include "modelset.h"

typedef struct {
    const Pm2dSettings *settings;
    ReticlePm2dResult found;
    const ReticlePm2dDetails *details; /* one for each match */
    const Pm2dTrained *const *trained; /* for each match, the model that found it */
    ReticlePm2dPlanes planes;          /* those that the search read */
    struct Pm2dFinder *finder;         /* gives the frame's pixels as grey */
    int width, height;
    guint64 frame;    /* its number among the element's buffers */
    guint64 frame_id; /* the camera's sequence number, or GST_BUFFER_OFFSET_NONE */
    bool as_text;     /* the sink has asked for the matches as JSON text */

    /* The belt's expected travel since the last frame, in pixels, if a partial search may do. */
    bool has_travel;
    double travel[2];
    bool is_partial; /* `found` comes from a partial search */

    /* A reference-counted box with the top view of a calibrated search, or NULL. */
    ReticleTopView **view;
} Pm2dSearchedFrame;

/* What pm2dinspect needs to know of one match. It travels as the `source` of the match's outline,
 * and holds references to the model and the top view. */
typedef struct {
    Pm2dTrained *trained;
    ReticleTopView **view; /* as above */
    ReticleMix mix;
    double transform[9]; /* from the model's square pixels to those that were searched */
    int width, height;   /* of the frame */
    double x, y;         /* of the match */
} Pm2dMatchSource;
