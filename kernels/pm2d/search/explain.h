/* Tells whether a match explains an edge: whether the match's model has an edge at that position,
 * in that direction. Suppression asks this of another fit's edges, and the clutter measure of the
 * frame's. */
#pragma once

#include "pm2d/model/align.h"

/* A transform from the coordinates of the edges in question to the pixels of a model's map of
 * directions. */
typedef struct {
    const ReticleImage *map;
    GeoRotation rotation;
    float x, y;
    double angle; /* added to an edge's normal, in radians */
    int direction_mask;
} Pm2dExplainer;

/* Makes an explainer from the match's model at `level`, for edges that `from` places in the frame.
 * `reversed` says that those edges have reversed polarity. */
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

/* Returns the map's pixel for a point, or NULL if the point is masked or outside the model's
 * picture. The eight neighbours of that pixel may be read too. */
RETICLE_INLINE const uint8_t *pm2d_explainer_pixel(const Pm2dExplainer *explainer, float x, float y)
{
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
