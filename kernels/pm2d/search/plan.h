/* A plan prepares one model for one octave of scales or less: it holds the model's variants for the
 * top level and for the middle level, one below.
 *
 * Angles and scales lie on a grid that is fine enough for the middle level. The top level, whose
 * pixels are twice the size, scores a subset of that grid. */
#pragma once

#include "pm2d/matcher.h"
#include "pm2d/model/model_private.h"
#include "pm2d/score.h"
#include "pm2d/search/similarity.h"

/* A point of the grid: an index of angle and of scale, and whether the polarity is reversed. */
typedef struct {
    int angle, scale;
    bool reversed;
} Pm2dCell;

typedef struct {
    const ReticlePm2dModel *model;
    size_t model_index; /* the target's */
    ReticlePm2dRange range;
    int octave;           /* the frame's level minus the model's level that looks like it */
    int top, middle, fit; /* levels of the frame; `fit` is where a match gets its score */

    int n_angles, n_scales;
    double first_angle, angle_step; /* radians */
    double first_scale, scale_ratio;
    double typical_scale; /* the geometric mean of the target's whole range of scales */
    bool any_angle; /* the range has every angle; a symmetric model's grid covers one period */
    bool wraps;     /* the grid's last angle is next to its first */

    ReticlePm2dVariants top_variants; /* in rising order of angle */
    Pm2dCell *top_cells;              /* by top variant */
    int n_screened; /* the first so many features of a top variant are spread evenly too */
    int n_top_scales, n_top_angles;
    int top_reach; /* the largest offset of a feature in x or y, in top-level pixels */
    float overhangs[OVERHANG_STEPS]; /* the table of pm2d_plan_overhang(), in even steps from 0 */

    /* The middle level has `n_middle` features for each scale and angle. The angle varies
     * fastest. */
    int n_middle, middle_reach;
    int16_t *middle_dx, *middle_dy;
    uint8_t *middle_directions;
    int32_t *middle_offsets; /* dy * `middle_stride` + dx */
    int middle_stride;

    float outward; /* 1 if the model's normals point out of the part, and -1 if they point in */
    /* The change of size that one pixel of growth along the normals looks like, at scale 1. It is 0
     * for a model whose shape tells the two apart. */
    float size_per_growth;
    Pm2dRivals rivals;
} Pm2dPlan;

/* Plans a target's scales from `scale_min` to `scale_max`. Clear the plan even if this fails. */
bool pm2d_plan_init(Pm2dPlan *plan, const ReticlePm2dTarget *target, size_t model_index,
                    double scale_min, double scale_max, ReticleError *error);
void pm2d_plan_clear(Pm2dPlan *plan);

/* Updates `middle_offsets` for interleaved directions whose rows are `stride` words apart. */
void pm2d_plan_set_stride(Pm2dPlan *plan, int stride);

/* Returns the background's box for one of the top level's scales: the part's size there. */
ReticlePm2dBox pm2d_plan_top_box(const Pm2dPlan *plan, int index);

/* Returns whether the plan ignores polarity, so that directions count modulo half a turn. */
RETICLE_INLINE bool pm2d_plan_is_unsigned(const Pm2dPlan *plan)
{
    return plan->range.polarity == RETICLE_PM2D_POLARITY_ANY;
}

RETICLE_INLINE ReticlePm2dKind pm2d_plan_spread_kind(const Pm2dPlan *plan)
{
    return pm2d_plan_is_unsigned(plan) ? RETICLE_PM2D_UNSIGNED : RETICLE_PM2D_SIGNED;
}

RETICLE_INLINE int pm2d_plan_n_bins(const Pm2dPlan *plan)
{
    return pm2d_plan_is_unsigned(plan) ? 8 : 16;
}

/* Returns the mask that wraps a difference of two directions. */
RETICLE_INLINE uint8_t pm2d_plan_direction_mask(const Pm2dPlan *plan)
{
    return pm2d_plan_is_unsigned(plan) ? RETICLE_PM2D_DIRECTIONS / 2 - 1
                                       : RETICLE_PM2D_DIRECTIONS - 1;
}

/* These return the angle in radians, and the scale, at a possibly fractional index of the grid. */
RETICLE_INLINE double pm2d_plan_angle(const Pm2dPlan *plan, double index)
{
    return plan->first_angle + index * plan->angle_step;
}

RETICLE_INLINE double pm2d_plan_scale(const Pm2dPlan *plan, double index)
{
    return plan->first_scale * pow(plan->scale_ratio, index);
}

/* Returns how far outside the frame the anchor can lie while `fraction` of the edges are inside it,
 * in top-level pixels. */
int pm2d_plan_overhang(const Pm2dPlan *plan, double fraction);

/* Returns whether an angle in radians lies within the user's range, or at most `slack` degrees
 * outside it. */
RETICLE_INLINE bool pm2d_plan_allows(const Pm2dPlan *plan, double angle, double slack)
{
    const double middle = (plan->range.angle_min + plan->range.angle_max) / 2;
    return fabs(geo_degrees(angle - geo_radians(middle))) <= plan->range.angle_max - middle + slack;
}

/* Returns the angle of smallest magnitude within the user's range that differs from `angle` by a
 * whole number of periods, or `angle` if there is none. A `period` of 0 allows any angle. `slack`
 * is in degrees, and the rest in radians. */
RETICLE_INLINE double pm2d_plan_smallest_angle(const Pm2dPlan *plan, double angle, double period,
                                               double slack)
{
    if (period == 0) {
        const double low = geo_radians(plan->range.angle_min),
                     high = geo_radians(plan->range.angle_max);
        if (pm2d_plan_allows(plan, 0, 0))
            return 0;
        return fabs(geo_degrees(low)) < fabs(geo_degrees(high)) ? low : high;
    }
    const double nearest = remainder(angle, period), away = nearest > 0 ? -period : period;
    for (int k = 0; k * period < 2 * M_PI; k++) {
        const int steps = k % 2 ? (k + 1) / 2 : -k / 2;
        if (pm2d_plan_allows(plan, nearest + steps * away, slack))
            return nearest + steps * away;
    }
    return angle;
}
