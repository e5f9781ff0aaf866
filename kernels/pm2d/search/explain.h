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

/* Finds the map's pixels for `n` edges of the frame, whose normals have the angles `normal`, and
 * overwrites their positions. Writes each pixel's offset in the map. The pixel is PM2D_NOT_MODEL if
 * the edge is masked or outside the model's picture. Otherwise its eight neighbours may be read
 * too. */
RETICLE_INLINE void pm2d_explainer_offsets(const Pm2dExplainer *explainer, float *x, float *y,
                                           const float *normal, int n, int *offsets)
{
    const Pm2dExplainer by = *explainer;
    for (int i = 0; i < n && by.deformation.terms & ~PM2D_GROWTH; i++)
        pm2d_undeform(&by.deformation, &x[i], &y[i]);
    for (int i = 0; i < n && fabsf(by.deformation.growth) > EXPLAIN_MIN_GROWTH; i++) {
        x[i] -= by.deformation.growth * cosf(normal[i]);
        y[i] -= by.deformation.growth * sinf(normal[i]);
    }
    const float width = (float)by.map->width, height = (float)by.map->height;
    const int stride = (int)by.map->stride;
    for (int i = 0; i < n; i++) {
        const float column = geo_rotate_x(by.rotation, x[i], y[i]) + by.x,
                    row = geo_rotate_y(by.rotation, x[i], y[i]) + by.y;
        /* The map's first pixel is on its border, and stands for those outside. */
        const bool is_inside = (column >= 0) & (row >= 0) & (column < width) & (row < height);
        offsets[i] = (int)(is_inside ? row : 0) * stride + (int)(is_inside ? column : 0);
    }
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

/* Gives an edge's position relative to the anchor of the overlap's placement, and the angle of its
 * normal, both in the frame. They do not depend on the explaining match. */
RETICLE_INLINE void pm2d_place_edge(const Pm2dOverlap *overlap, const Edge *edge, float *x,
                                    float *y, float *normal)
{
    const float u = edge->x + overlap->growth * edge->nx, v = edge->y + overlap->growth * edge->ny;
    *x = geo_rotate_x(overlap->rotation, u, v);
    *y = geo_rotate_y(overlap->rotation, u, v);
    if (overlap->at->deformation.terms)
        pm2d_deform(&overlap->at->deformation, x, y);
    *normal = edge->normal + overlap->angle;
}

/* Returns whether the map's pixel at `offset` explains an edge whose normal has the given angle. */
RETICLE_INLINE bool pm2d_explains_normal(const Pm2dExplainer *explainer, int offset, float normal)
{
    const uint8_t there = ((const uint8_t *)explainer->map->data)[offset];
    return !(there & RETICLE_PM2D_NO_EDGE) &&
           pm2d_explains(explainer, there, pm2d_direction(normal + explainer->angle));
}

/* Returns whether the match explains an edge of the overlap's placement. */
RETICLE_INLINE bool pm2d_overlaps_at(const Pm2dOverlap *overlap, const Edge *edge)
{
    float x, y, normal;
    int offset;
    pm2d_place_edge(overlap, edge, &x, &y, &normal);
    x += overlap->x;
    y += overlap->y;
    pm2d_explainer_offsets(&overlap->explainer, &x, &y, &normal, 1, &offset);
    return pm2d_explains_normal(&overlap->explainer, offset, normal);
}
