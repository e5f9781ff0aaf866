/* Tells whether a match accounts for an edge: whether its model has one there, in that direction.
 */
#pragma once

#include "pm2d/model/align.h"

/* From some coordinates to the pixels of a model's map of directions. */
typedef struct {
    const ReticleImage *map;
    GeoRotation turn;
    float x, y;
    double angle; /* takes a normal along */
    int direction_mask;
} Pm2dExplainer;

/* For edges whose coordinates `from` places in the frame, and the match's model at `level`. */
RETICLE_INLINE Pm2dExplainer pm2d_explainer(const Pm2dPlacement *match, int level, GeoPose from,
                                            bool reversed)
{
    const ReticlePm2dModel *model = match->model;
    const double zoom = 1 / (match->pose.scale * (1 << level)),
                 angle = from.angle - match->pose.angle;
    const GeoPose back = {(model->anchor.x + 0.5) / (1 << level) + PM2D_MAP_MARGIN,
                          (model->anchor.y + 0.5) / (1 << level) + PM2D_MAP_MARGIN,
                          -match->pose.angle, zoom};
    const GeoPoint start =
        geo_transform(back, (GeoPoint){from.x - match->pose.x, from.y - match->pose.y});
    return (Pm2dExplainer){&model->levels[level].directions,
                           geo_rotation(angle, from.scale * zoom),
                           (float)start.x,
                           (float)start.y,
                           (reversed != match->reversed ? M_PI : 0) - angle,
                           RETICLE_PM2D_DIRECTIONS / (match->either_sign ? 2 : 1) - 1};
}

/* The map's pixel for a point, or NULL if that is no part of the model's picture. The pixels next
 * to it may be read too. */
RETICLE_INLINE const uint8_t *pm2d_explainer_pixel(const Pm2dExplainer *explainer, float x, float y)
{
    const float column = geo_rotate_x(explainer->turn, x, y) + explainer->x,
                row = geo_rotate_y(explainer->turn, x, y) + explainer->y;
    if (!(column >= 0 && row >= 0 && column < (float)explainer->map->width &&
          row < (float)explainer->map->height))
        return NULL;
    const uint8_t *pixel =
        (const uint8_t *)reticle_image_row(explainer->map, (int)row) + (int)column;
    return *pixel == PM2D_NOT_MODEL ? NULL : pixel;
}

RETICLE_INLINE bool pm2d_explains(const Pm2dExplainer *explainer, uint8_t there, int direction)
{
    return !(there & RETICLE_PM2D_NO_EDGE) &
           (((there - direction + EXPLAIN_MAX_DIRECTION_ERROR) & explainer->direction_mask) <=
            2 * EXPLAIN_MAX_DIRECTION_ERROR);
}
