/* The data of a trained model. train/ fills it, and the search reads it. */
#pragma once

#include "core/util.h"
#include "edges/edges.h"
#include "geometry/geometry.h"
#include "pm2d/maps.h"
#include "pm2d/model.h"
#include "pm2d/tuning.h"

/* The margin round a level's map of directions, in that level's pixels. */
#define PM2D_MAP_MARGIN 2
/* The value of such a map on its outermost pixels, and wherever the mask hides the picture. */
#define PM2D_NOT_MODEL (RETICLE_PM2D_NO_EDGE | 0x40)

/* Edge points, in level-0 pixels from the model's anchor. */
typedef struct {
    Edge *edges;
    int n;
} Pm2dEdgeSet;

typedef struct {
    Pm2dEdgeSet points; /* at most EDGE_MAX_PROBES, spread evenly along the contours */
    /* The picture's gradient directions, which tell the edges that a match explains. Only the
     * levels from `scored` up have them. */
    ReticleImage directions;
    ReticlePm2dStroke *outline;
    size_t n_strokes;
} Pm2dModelLevel;

/* An ambiguity of the pose: the motions that leave most of the model on itself, and the
 * symmetry-breaking edges that tell them apart. Examples are a ring's rotations with its keyway,
 * and a bar's translations with its ends. The coarse levels cannot choose among such poses. */
typedef struct {
    bool is_rotation;
    GeoPoint axis;  /* the centre of the rotations, or the unit vector of the translations */
    float *motions; /* in radians, or in level-0 pixels */
    int n_motions;  /* 0 if the model has no such ambiguity */
    int level;      /* the model's level that `breaking_edges` come from */
    Pm2dEdgeSet breaking_edges;
} Pm2dAmbiguity;

/* Returns the pose after a rotation about the ambiguity's centre, or a translation along its
 * axis. */
RETICLE_INLINE GeoPose pm2d_apply_motion(const Pm2dAmbiguity *ambiguity, GeoPose pose,
                                         double motion)
{
    if (ambiguity->is_rotation)
        return geo_rotate_about(pose, ambiguity->axis, motion);
    const GeoPoint to =
        geo_transform(pose, (GeoPoint){motion * ambiguity->axis.x, motion * ambiguity->axis.y});
    return (GeoPose){to.x, to.y, pose.angle, pose.scale};
}

/* The pose that the search works with is that of the anchor, the centre of the edges' bounding box.
 * That keeps the features' offsets short, however the picture was cropped. */
struct ReticlePm2dModel {
    ReticlePm2dModelInfo info;
    GeoPoint anchor; /* in the picture's pixels */
    GeoPoint origin; /* the point that matches report, relative to the anchor */
    float radius;    /* from the anchor to the rim, the farthest edge point, in pixels */
    int finest, top; /* the first and the last level that have edges */
    int scored;      /* the level whose edges a score counts */
    Pm2dModelLevel levels[RETICLE_PM2D_MAX_MODEL_LEVELS];
    Pm2dAmbiguity rotations; /* their axis is also the centre of `info.symmetry` */
    Pm2dAmbiguity translations;
    /* The rotations that only marks tell apart, such as a chip's dot at pin 1. A mark may be far
     * fainter than the model's edges, and no score counts it. */
    Pm2dAmbiguity marks;
    bool marks_overrule;      /* the model's own edges tell those rotations apart too */
    bool resembles_rotations; /* some rotation leaves most of the model on itself */
    bool has_periodic_rim; /* the top level shows a plain ring, and finer levels may show teeth */
    bool angle_matters;    /* the user set a symmetry of 1: never substitute the smallest angle */
};

/* Returns the model's level that looks most like `frame_level` of a frame in which the part is
 * 2^octave times as large as the model. */
RETICLE_INLINE int pm2d_model_level(const ReticlePm2dModel *model, int octave, int frame_level)
{
    return clamp_int(frame_level - octave, model->finest, model->top);
}

/* Converts an angle in radians, from +x towards +y, to a direction of pm2d/maps.h. */
RETICLE_INLINE int pm2d_direction(double angle)
{
    return (int)floor(angle * (RETICLE_PM2D_DIRECTIONS / (2 * M_PI))) &
           (RETICLE_PM2D_DIRECTIONS - 1);
}
