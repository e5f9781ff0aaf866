/* A plan: one model over at most an octave of scales, as variants for the top two levels.
 *
 * Angles and scales lie on a grid that is fine enough for the middle level. The top level, with
 * pixels twice the size, scores a subset of it. */
#pragma once

#include "pm2d/matcher.h"
#include "pm2d/model/model_private.h"
#include "pm2d/score.h"

/* A point of the grid. */
typedef struct {
    int angle, scale;
    bool reversed;
} Pm2dCell;

typedef struct {
    const ReticlePm2dModel *model;
    size_t model_index;
    ReticlePm2dRange range;
    int octave;           /* frame level less model level */
    int top, middle, fit; /* frame levels; `fit` is where a match gets its score */

    int n_angles, n_scales;
    double first_angle, angle_step; /* radians */
    double first_scale, scale_ratio;
    double typical_scale; /* of the whole range, so the same in all of a target's plans */
    bool any_angle; /* the range is a whole turn; a symmetric model's grid covers one period */
    bool wraps;     /* the grid's last angle is next to its first */

    ReticlePm2dVariants top_variants; /* in rising order of angle */
    Pm2dCell *top_cells;
    int n_top_scales, n_top_angles, top_reach;
    float overhangs[OVERHANG_STEPS]; /* by share, in even steps from 0 */

    /* The middle level: `n_middle` features for each scale and angle, angles fastest. */
    int n_middle, middle_reach;
    int16_t *middle_dx, *middle_dy;
    uint8_t *middle_directions;
    int32_t *middle_offsets; /* for rows of `middle_stride` */
    int middle_stride;
} Pm2dPlan;

bool pm2d_plan_init(Pm2dPlan *plan, const ReticlePm2dTarget *target, size_t model_index,
                    double scale_min, double scale_max, ReticleError *error);
void pm2d_plan_clear(Pm2dPlan *plan);
void pm2d_plan_set_stride(Pm2dPlan *plan, int stride);

/* The background's box for the top level's scale `index`. */
ReticlePm2dBox pm2d_plan_top_box(const Pm2dPlan *plan, int index);

/* With any polarity, directions count over half a turn only. */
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

/* Differences of direction count modulo this plus one. */
RETICLE_INLINE uint8_t pm2d_plan_direction_mask(const Pm2dPlan *plan)
{
    return pm2d_plan_is_unsigned(plan) ? RETICLE_PM2D_DIRECTIONS / 2 - 1
                                       : RETICLE_PM2D_DIRECTIONS - 1;
}

RETICLE_INLINE double pm2d_plan_angle(const Pm2dPlan *plan, double index)
{
    return plan->first_angle + index * plan->angle_step;
}

RETICLE_INLINE double pm2d_plan_scale(const Pm2dPlan *plan, double index)
{
    return plan->first_scale * pow(plan->scale_ratio, index);
}

/* How far outside the frame the anchor can lie, in top-level pixels, while that share of the edges
 * is inside. */
int pm2d_plan_overhang(const Pm2dPlan *plan, double share);

/* Whether an angle lies within the range that the user gave, or `slack` degrees outside. */
RETICLE_INLINE bool pm2d_plan_allows(const Pm2dPlan *plan, double angle, double slack)
{
    const double middle = (plan->range.angle_min + plan->range.angle_max) / 2;
    return fabs(geo_degrees(angle - geo_radians(middle))) <= plan->range.angle_max - middle + slack;
}

/* The smallest angle of that range that is `period` times a whole number from `angle`, or any angle
 * if `period` is 0. It is `angle` if there is none. */
RETICLE_INLINE double pm2d_plan_smallest_angle(const Pm2dPlan *plan, double angle, double period,
                                               double slack)
{
    if (period == 0) {
        const double low = geo_radians(plan->range.angle_min),
                     high = geo_radians(plan->range.angle_max);
        return pm2d_plan_allows(plan, 0, 0)                       ? 0
               : fabs(geo_degrees(low)) < fabs(geo_degrees(high)) ? low
                                                                  : high;
    }
    const double nearest = remainder(angle, period), away = nearest > 0 ? -period : period;
    for (int k = 0; k * period < 2 * M_PI; k++) {
        const int steps = k % 2 ? (k + 1) / 2 : -k / 2;
        if (pm2d_plan_allows(plan, nearest + steps * away, slack))
            return nearest + steps * away;
    }
    return angle;
}
