/* The inside of a model, for the search. */
#pragma once

#include "pm2d/edges.h"
#include "pm2d/model.h"

#define PM2D_MODEL_LEVELS 8
/* The margin round a level's map of directions, in its pixels. */
#define PM2D_MAP_MARGIN 2

typedef struct {
    Pm2dEdge *edges; /* evenly along the contours; in level-0 pixels from the anchor */
    int n;
    ReticleImage directions; /* of the whole picture: tells which edges a match explains */
} Pm2dModelLevel;

/* The search places the anchor, the middle of the edges' bounding box, which keeps the features'
 * reach short however the picture was cropped. */
struct ReticlePm2dModel {
    float anchor_x, anchor_y; /* in the picture */
    float origin_x, origin_y; /* from the anchor */
    float box_width, box_height;
    float radius;    /* from the anchor to the farthest edge */
    int finest, top; /* the levels that have edges */
    Pm2dModelLevel levels[PM2D_MODEL_LEVELS];
    ReticlePm2dStroke *outline;
    size_t n_strokes;
};
