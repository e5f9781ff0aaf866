/* From a candidate to a match: its pose, its score and its verification. */
#include "pm2d/align.h"

/* An edge is found if it lies this close, in pixels of the level where matches are scored. */
#define FOUND_TOLERANCE 1.0F
#define FIT_TOLERANCE 1.25F
#define CAPTURE_POINTS 64
/* A candidate that shows less than this share of min-score in its first look is dropped. */
#define CAPTURE_SHARE 0.7F
/* Measuring again pays while the rim moves by more than this many pixels. */
#define SETTLED 0.6F
#define POLISHED 0.25F
#define MAX_LOOKS 4
#define SHARPENINGS 2
/* Residuals that scatter this widely within a probe's reach are noise, not edges. */
#define NOISE_RMS 0.45F
/* A pose may lie this far outside the range: degrees, and relative scale. */
#define ANGLE_SLACK 0.5
#define SCALE_SLACK 0.005

const Pm2dEdge *pm2d_fit_edge(const Pm2dFit *fit, int point)
{
    const Pm2dModelLevel *level =
        &fit->plan->model->levels[pm2d_plan_model_level(fit->plan, fit->plan->fit)];
    return &level->edges[pm2d_pick(point, fit->n_points, level->n)];
}

Pm2dPoint pm2d_fit_origin(const Pm2dFit *fit)
{
    const ReticlePm2dModel *model = fit->plan->model;
    const Pm2dTurn turn = pm2d_turn(fit->pose.angle, fit->pose.scale);
    return (Pm2dPoint){fit->pose.x + pm2d_turn_x(turn, model->origin_x, model->origin_y),
                       fit->pose.y + pm2d_turn_y(turn, model->origin_x, model->origin_y)};
}

static float inlier_share(const Pm2dAlignment *alignment, float tolerance, float *rms)
{
    return (float)pm2d_count_inliers(alignment, tolerance, rms) / (float)alignment->probes.n;
}

static void settle(Pm2dAlignment *alignment, const Pm2dSearch *search, Pm2dFit *fit)
{
    for (int look = 0; look < MAX_LOOKS; look++) {
        pm2d_measure(alignment, search, fit, fit->plan->fit, PM2D_SCORE_POINTS, 1);
        if (pm2d_solve(alignment, fit, FIT_TOLERANCE, 0) < SETTLED)
            break;
    }
}

/* Moves a pose that has left the range back to its end, and holds it there. */
static bool hold_in_range(Pm2dFit *fit)
{
    const ReticlePm2dRange *range = &fit->plan->range;
    const double angle =
        fmin(fmax(fit->pose.angle, pm2d_radians(range->angle_min)), pm2d_radians(range->angle_max));
    const double scale = fmin(fmax(fit->pose.scale, range->scale_min), range->scale_max);
    const bool turned =
        !fit->plan->full_turn && fabs(angle - fit->pose.angle) > pm2d_radians(ANGLE_SLACK);
    const bool grown = fabs(fit->pose.scale / scale - 1) > SCALE_SLACK;
    if (turned) {
        fit->pose.angle = angle;
        fit->angle_held = true;
    }
    if (grown) {
        fit->pose.scale = scale;
        fit->scale_held = true;
    }
    return turned || grown;
}

/* A part outside the range is no match, unless it fits as well at the range's end, as a ring does.
 */
static bool fits_range(Pm2dAlignment *alignment, const Pm2dSearch *search, Pm2dFit *fit)
{
    if (!hold_in_range(fit))
        return true;
    float free_rms, held_rms;
    const float free_share = inlier_share(alignment, FOUND_TOLERANCE, &free_rms);
    settle(alignment, search, fit);
    return inlier_share(alignment, FOUND_TOLERANCE, &held_rms) > free_share - 0.05F &&
           held_rms < free_rms + 0.05F;
}

/* The correlation of the grey steps across the model's edges with those in the frame. Unlike the
 * grey levels themselves, the steps survive uneven light and whatever covers part of the model. */
static float verify(const Pm2dAlignment *alignment)
{
    float product = 0, model_energy = 0, frame_energy = 0;
    for (int i = 0; i < alignment->probes.n; i++) {
        if (!alignment->inside[i])
            continue;
        const float expected = pm2d_alignment_edge(alignment, i)->step,
                    step = alignment->probes.step[i];
        product += alignment->probes.either_sign ? fabsf(expected * step) : expected * step;
        model_energy += expected * expected;
        frame_energy += step * step;
    }
    return product > 0 ? product / sqrtf(model_energy * frame_energy) : 0;
}

static void judge(const Pm2dAlignment *alignment, const ReticlePm2dOptions *options, Pm2dFit *fit)
{
    int n_found = 0, n_inside = 0;
    fit->n_points = alignment->probes.n;
    for (int i = 0; i < fit->n_points; i++) {
        const bool found = pm2d_is_inlier(alignment, i, FOUND_TOLERANCE);
        fit->found[i / 64] |= (uint64_t)found << i % 64;
        n_found += found;
        n_inside += alignment->inside[i];
    }
    const double score =
        (double)n_found / fit->n_points - options->scale_penalty * fabs(fit->pose.scale - 1);
    if (score > 0 && score >= options->min_score &&
        n_inside >= options->min_visible * fit->n_points &&
        verify(alignment) >= options->verify_threshold)
        fit->score = (float)score;
}

void pm2d_fit_candidate(const Pm2dSearch *search, const Pm2dPlan *plan,
                        const Pm2dCandidate *candidate, Pm2dFit *fit)
{
    *fit = (Pm2dFit){
        .plan = plan,
        .pose = {ldexp(candidate->x + 0.5, plan->middle) - 0.5,
                 ldexp(candidate->y + 0.5, plan->middle) - 0.5,
                 pm2d_plan_angle(plan, (double)candidate->cell.angle + candidate->angle_shift),
                 pm2d_plan_scale(plan, candidate->cell.scale)},
        .reversed = candidate->cell.reversed,
        .angle_held = plan->range.angle_min == plan->range.angle_max,
        .scale_held = plan->range.scale_min == plan->range.scale_max,
        .score = -1,
    };
    Pm2dAlignment alignment;
    float rms;
    pm2d_measure(&alignment, search, fit, plan->fit, CAPTURE_POINTS,
                 plan->fit < plan->middle ? PM2D_MAX_REACH : 2);
    pm2d_solve(&alignment, fit, FIT_TOLERANCE, 0);
    if (inlier_share(&alignment, FIT_TOLERANCE, &rms) < CAPTURE_SHARE * search->options->min_score)
        return;
    settle(&alignment, search, fit);
    if (fits_range(&alignment, search, fit))
        judge(&alignment, search->options, fit);
}

void pm2d_polish_fit(const Pm2dSearch *search, Pm2dFit *fit)
{
    Pm2dAlignment alignment;
    for (int level = max_int(fit->plan->fit - 1, 0); level >= 0; level--) {
        Pm2dFit finer = *fit;
        float rms, share;
        int looks = 0;
        for (float moved = POLISHED; moved >= POLISHED && looks < MAX_LOOKS; looks++) {
            pm2d_measure(&alignment, search, &finer, level,
                         level == 0 ? PM2D_MAX_POINTS : PM2D_SCORE_POINTS, 1);
            moved = pm2d_solve(&alignment, &finer, FIT_TOLERANCE, level == 0 ? SHARPENINGS : 0);
            share = inlier_share(&alignment, FOUND_TOLERANCE, &rms);
            /* In a blurred, noisy frame the coarser level knows better. */
            if (rms > NOISE_RMS || share < fit->score / 3)
                return;
        }
        fit->pose = finer.pose;
    }
}
