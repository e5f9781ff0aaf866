/* The inside of a model, for the search. */
#pragma once

#include "core/util.h"
#include "edges/edges.h"
#include "geometry/geometry.h"
#include "pm2d/maps.h"
#include "pm2d/model.h"
#include "pm2d/tuning.h"

/* The margin round a level's map of directions, in its pixels. */
#define PM2D_MAP_MARGIN 2
/* In such a map: the margin, and whatever the mask hides. */
#define PM2D_NOT_MODEL (RETICLE_PM2D_NO_EDGE | 0x40)

/* In level-0 pixels from the anchor. */
typedef struct {
    Edge *edges;
    int n;
} Pm2dEdgeSet;

typedef struct {
    Pm2dEdgeSet points;      /* evenly along the contours */
    ReticleImage directions; /* from `scored` up: tells which edges a match explains */
    ReticlePm2dStroke *outline;
    size_t n_strokes;
} Pm2dModelLevel;

/* Motions that leave most of the model on itself, and the edges that tell them apart: a ring's
 * turns and its keyway, or a bar's slides and its ends. The coarse levels cannot choose among them.
 */
typedef struct {
    bool is_rotation;
    GeoPoint axis;  /* the centre of the turns, or the unit vector of the slides */
    float *motions; /* radians or pixels */
    int n_motions;
    int level;
    Pm2dEdgeSet breaking_edges;
} Pm2dAmbiguity;

RETICLE_INLINE GeoPose pm2d_apply_motion(const Pm2dAmbiguity *sweep, GeoPose pose, double motion)
{
    if (sweep->is_rotation)
        return geo_rotate_about(pose, sweep->axis, motion);
    const GeoPoint to =
        geo_transform(pose, (GeoPoint){motion * sweep->axis.x, motion * sweep->axis.y});
    return (GeoPose){to.x, to.y, pose.angle, pose.scale};
}

/* The search places the anchor, the middle of the edges' bounding box, which keeps the features'
 * reach short however the picture was cropped. */
struct ReticlePm2dModel {
    ReticlePm2dModelInfo info;
    GeoPoint anchor; /* in the picture */
    GeoPoint origin; /* from the anchor */
    float radius;    /* from the anchor to the farthest edge */
    int finest, top; /* the levels that have edges */
    int scored;      /* the one whose edges a score counts */
    Pm2dModelLevel levels[RETICLE_PM2D_MAX_MODEL_LEVELS];
    Pm2dAmbiguity rotations,
        translations;      /* `rotations.axis` is also the centre of `info.symmetry` */
    bool has_periodic_rim; /* the coarse levels show a plain ring, whatever the finer ones do */
    bool angle_matters;    /* the user ruled out any symmetry */
};

/* The model's level that looks most like a level of a frame in which it is 2^octave times as large.
 */
RETICLE_INLINE int pm2d_model_level(const ReticlePm2dModel *model, int octave, int frame_level)
{
    return clamp_int(frame_level - octave, model->finest, model->top);
}

/* The direction, as maps.h counts it, of an angle from +x towards +y. */
RETICLE_INLINE int pm2d_direction(double angle)
{
    return (int)floor(angle * (RETICLE_PM2D_DIRECTIONS / (2 * M_PI))) &
           (RETICLE_PM2D_DIRECTIONS - 1);
}
