/* Tells whether a match explains an edge: whether the match's model has an edge at that position,
 * in that direction. Suppression asks this of another fit's edges, and the clutter measure of the
 * frame's. */
#pragma once

#include "pm2d/model/align.h"

/* A transform from the frame to the pixels of a model's map of directions. Positions in the frame
 * are in level-0 pixels from the match's anchor. */
typedef struct {
    const ReticleImage *map;
    Pm2dDeformation deformation; /* its growth is towards the side that is bright in the frame */
    GeoRotation rotation;
    float x, y;
    double angle; /* added to the angle of a normal in the frame, in radians */
    int direction_mask;
} Pm2dExplainer;

/* Makes an explainer from the match's model at `level`. */
RETICLE_INLINE Pm2dExplainer pm2d_explainer(const Pm2dPlacement *match, int level)
{
    const ReticlePm2dModel *model = match->model;
    Pm2dDeformation deformation = match->deformation;
    if (match->reversed)
        deformation.growth = -deformation.growth;
    /* With polarity=any, an edge of the frame does not tell which way it has grown. */
    if (match->either_sign)
        deformation.growth = 0;
    return (Pm2dExplainer){&model->levels[level].directions,
                           deformation,
                           geo_rotation(-match->pose.angle, 1 / (match->pose.scale * (1 << level))),
                           (float)((model->anchor.x + 0.5) / (1 << level) + PM2D_MAP_MARGIN),
                           (float)((model->anchor.y + 0.5) / (1 << level) + PM2D_MAP_MARGIN),
                           match->pose.angle + (match->reversed ? M_PI : 0),
                           RETICLE_PM2D_DIRECTIONS / (match->either_sign ? 2 : 1) - 1};
}

/* Returns the map's pixel for an edge of the frame whose normal has the angle `normal`, or NULL if
 * the edge is masked or outside the model's picture. The eight neighbours of that pixel may be read
 * too. */
RETICLE_INLINE const uint8_t *pm2d_explainer_pixel(const Pm2dExplainer *explainer, float x, float y,
                                                   float normal)
{
    if (explainer->deformation.terms & ~PM2D_GROWTH)
        pm2d_undeform(&explainer->deformation, &x, &y);
    if (fabsf(explainer->deformation.growth) > EXPLAIN_MIN_GROWTH) {
        x -= explainer->deformation.growth * cosf(normal);
        y -= explainer->deformation.growth * sinf(normal);
    }
    const float column = geo_rotate_x(explainer->rotation, x, y) + explainer->x,
                row = geo_rotate_y(explainer->rotation, x, y) + explainer->y;
    if (!(column >= 0 && row >= 0 && column < (float)explainer->map->width &&
          row < (float)explainer->map->height))
        return NULL;
    const uint8_t *pixel =
        (const uint8_t *)reticle_image_row(explainer->map, (int)row) + (int)column;
    return *pixel == PM2D_NOT_MODEL ? NULL : pixel;
}

/* Returns whether a pixel of the map has an edge whose direction is close to `direction`. */
RETICLE_INLINE bool pm2d_explains(const Pm2dExplainer *explainer, uint8_t there, int direction)
{
    return !(there & RETICLE_PM2D_NO_EDGE) &
           (((there - direction + EXPLAIN_MAX_DIRECTION_ERROR) & explainer->direction_mask) <=
            2 * EXPLAIN_MAX_DIRECTION_ERROR);
}

/* The edges of one placement, as seen from another that may explain them. */
typedef struct {
    Pm2dExplainer explainer;
    const Pm2dPlacement *at;
    GeoRotation rotation;
    float x, y;   /* the anchor of `at`, relative to the explaining match's */
    float growth; /* in the model's pixels */
    float angle;  /* added to the angle of a normal in the model, to give the frame's */
} Pm2dOverlap;

RETICLE_INLINE Pm2dOverlap pm2d_overlap(const Pm2dPlacement *at, const Pm2dPlacement *match,
                                        int match_level)
{
    return (Pm2dOverlap){pm2d_explainer(match, match_level),
                         at,
                         geo_rotation(at->pose.angle, at->pose.scale),
                         (float)(at->pose.x - match->pose.x),
                         (float)(at->pose.y - match->pose.y),
                         at->deformation.growth / (float)at->pose.scale,
                         (float)((at->reversed ? M_PI : 0) - at->pose.angle)};
}

/* Returns whether the match explains an edge of the overlap's placement. */
RETICLE_INLINE bool pm2d_overlaps_at(const Pm2dOverlap *overlap, const Edge *edge)
{
    const float u = edge->x + overlap->growth * edge->nx, v = edge->y + overlap->growth * edge->ny;
    float x = geo_rotate_x(overlap->rotation, u, v), y = geo_rotate_y(overlap->rotation, u, v);
    if (overlap->at->deformation.terms)
        pm2d_deform(&overlap->at->deformation, &x, &y);
    const float normal = edge->normal + overlap->angle;
    const uint8_t *there =
        pm2d_explainer_pixel(&overlap->explainer, x + overlap->x, y + overlap->y, normal);
    return there && pm2d_explains(&overlap->explainer, *there,
                                  pm2d_direction(normal + overlap->explainer.angle));
}
