/* Compares a part's contours with the reference's.
 *
 * The probes start from the matcher's transform, which may stretch the model to lie on the part.
 * The edges that they find are then compared with the model under the best rigid pose, so that a
 * part of the wrong size or shape shows as such. */
#include <string.h>

#include "core/stats.h"
#include "core/util.h"
#include "edges/edges.h"
#include "inspect/part.h"
#include "inspect/tuning.h"

/* The number of points from which the part's contrast, noise and pose are estimated. */
#define N_PICKS 128
/* Noise is estimated from the differences of points this far apart, which share no pixel. */
#define NOISE_LAG 3

static int n_picks(const InspectPart *part)
{
    return min_int(part->reference->n_points, N_PICKS);
}

static int pick(const InspectPart *part, int k)
{
    return edge_pick(k, n_picks(part), part->reference->n_points);
}

/* Finding the edges */

/* Returns a number that is negative if these points have the opposite contrast of the reference. */
static float polarity_of(const InspectPart *part, int first, int n)
{
    const int n_voters = min_int(n, N_PICKS);
    float votes = 0;
    for (int k = 0; k < n_voters; k++) {
        const int i = first + edge_pick(k, n_voters, n);
        if (part->readings[i].is_in_frame)
            votes += inspect_vote(&part->readings[i], inspect_direction(part->expected[i].slope));
    }
    return votes / (float)n_voters;
}

/* Takes each point's edge of the right direction. Returns the sign of the part's polarity as a
 * whole. A contour departs from that only on clear evidence, which a thin wall does not give. */
static float choose_edges(InspectPart *part)
{
    const InspectReference *reference = part->reference;
    const float whole = polarity_of(part, 0, reference->n_points);
    for (int c = 0; c < reference->n_contours; c++) {
        const InspectContour *contour = &reference->contours[c];
        const float own =
                        reference->has_polarity ? 0 : polarity_of(part, contour->first, contour->n),
                    sign = copysignf(1, own + INSPECT_POLARITY_BIAS * whole);
        for (int i = contour->first; i < contour->first + contour->n; i++) {
            const InspectDirection direction = inspect_direction(sign * part->expected[i].slope);
            part->measures[i] = (InspectMeasure){.edge = part->readings[i].edges[direction],
                                                 .is_in_frame = part->readings[i].is_in_frame,
                                                 .is_ground_bright = direction == INSPECT_RISING};
        }
    }
    return copysignf(1, whole);
}

static float typical_gain(const InspectPart *part)
{
    float gains[N_PICKS];
    size_t n = 0;
    for (int k = 0; k < n_picks(part); k++) {
        const int i = pick(part, k);
        if (part->measures[i].is_in_frame)
            gains[n++] = part->measures[i].edge.slope / fabsf(part->expected[i].slope);
    }
    return max_float(n > 0 ? reticle_median(gains, n) : 0, 1e-3F);
}

static void locate_edges(InspectPart *part)
{
    const float min_gain =
        fabsf(part->gain) *
        (part->reference->is_printed ? INSPECT_MIN_PRINTED_EDGE_SLOPE : INSPECT_MIN_EDGE_SLOPE);
    float m[9];
    for (int k = 0; k < 9; k++)
        m[k] = (float)part->to_rigid[k];
    part->n_outside = 0;
    for (int i = 0; i < part->reference->n_points; i++) {
        InspectMeasure *measure = &part->measures[i];
        const InspectPoint *aimed = &part->aimed[i], *point = &part->reference->points[i];
        const float x = aimed->x + measure->edge.offset * aimed->nx,
                    y = aimed->y + measure->edge.offset * aimed->ny,
                    per_w = 1 / (m[6] * x + m[7] * y + m[8]);
        measure->is_found = measure->is_in_frame &&
                            measure->edge.slope >= min_gain * fabsf(part->expected[i].slope);
        measure->x = (m[0] * x + m[1] * y + m[2]) * per_w;
        measure->y = (m[3] * x + m[4] * y + m[5]) * per_w;
        measure->deviation = (measure->x - point->x) * point->nx +
                             (measure->y - point->y) * point->ny - part->expected[i].offset;
        part->n_outside += !measure->is_in_frame;
    }
}

/* Returns how far a measured circle's size moves its edge out of the part. */
static float growth_of(const InspectPart *part, int c)
{
    const InspectContour *contour = &part->reference->contours[c];
    if (!contour->is_circle || !part->circles[c].is_found)
        return 0;
    const double growth = part->circles[c].circle.radius - contour->circle.radius;
    return (float)(contour->is_hole ? -growth : growth);
}

/* The rigid pose */

/* Fits a shift and a small rotation to the deviations, and takes them out. A circle's size has a
 * tolerance of its own, and must not pull at the pose. */
static void fit_pose(InspectPart *part)
{
    const InspectReference *reference = part->reference;
    const float centre_x = (float)reference->centre.x, centre_y = (float)reference->centre.y,
                per_radius = 2 / reference->size;
    InspectSystem system;
    system.n_rows = 0;
    system.n_terms = 3;
    for (int k = 0, c = 0; k < n_picks(part); k++) {
        const int i = pick(part, k);
        const InspectPoint *point = &reference->points[i];
        while (i >= reference->contours[c].first + reference->contours[c].n)
            c++;
        if (!part->measures[i].is_found)
            continue;
        float *terms = system.terms[system.n_rows];
        terms[0] = point->nx;
        terms[1] = point->ny;
        terms[2] =
            ((point->x - centre_x) * point->ny - (point->y - centre_y) * point->nx) * per_radius;
        system.values[system.n_rows++] = part->measures[i].deviation - growth_of(part, c);
    }
    double pose[3] = {0};
    inspect_fit(&system, INSPECT_EDGE_NOISE, 3, pose);

    const float dx = (float)pose[0], dy = (float)pose[1], turn = (float)pose[2] * per_radius;
    for (int i = 0; i < reference->n_points; i++) {
        const InspectPoint *point = &reference->points[i];
        part->measures[i].deviation -= (dx - turn * (point->y - centre_y)) * point->nx +
                                       (dy + turn * (point->x - centre_x)) * point->ny;
    }
    for (int c = 0; c < reference->n_contours; c++) {
        InspectCircle *circle = &part->circles[c].circle;
        *circle = (InspectCircle){circle->x - dx + turn * (circle->y - centre_y),
                                  circle->y - dy - turn * (circle->x - centre_x), circle->radius};
    }
}

/* Raises a chosen tolerance above the noise of the edges' positions. */
static void allow_for_noise(InspectPart *part)
{
    float differences[N_PICKS];
    size_t n = 0;
    for (int k = 0; k < n_picks(part); k++) {
        const int i = pick(part, k);
        const InspectMeasure *measure = &part->measures[i];
        if (i >= NOISE_LAG && measure->is_found && measure[-NOISE_LAG].is_found)
            differences[n++] = fabsf(measure->deviation - measure[-NOISE_LAG].deviation);
    }
    /* The median of such differences is about the standard deviation of one position. */
    const float noise = n > 0 ? reticle_median(differences, n) : 0;
    part->edge_tolerance = min_float(max_float(part->edge_tolerance, INSPECT_NOISE_FACTOR * noise),
                                     INSPECT_MAX_NOISE_ALLOWANCE * part->edge_tolerance);
}

/* Flaws */

/* Consecutive points that deviate to one side. */
typedef struct {
    int side; /* 1 outwards, -1 inwards, or 0 for no run */
    int first, last;
    float depth;
} Run;

/* The grey level halfway between the part and the ground, and which of the two is the brighter. */
typedef struct {
    float level;
    bool is_ground_bright;
} Threshold;

static Threshold usual_threshold(const InspectPart *part)
{
    float levels[N_PICKS];
    size_t n = 0, n_bright = 0;
    for (int k = 0; k < n_picks(part); k++) {
        const InspectMeasure *measure = &part->measures[pick(part, k)];
        if (!measure->is_found)
            continue;
        levels[n++] = measure->edge.level;
        n_bright += measure->is_ground_bright;
    }
    return (Threshold){n > 0 ? reticle_median(levels, n) : 0, 2 * n_bright > n};
}

static void end_run(InspectPart *part, const InspectContour *contour, Run *run)
{
    if (run->side == 0)
        return;
    const InspectPoint *points = part->reference->points,
                       *middle =
                           &points[inspect_point_index(contour, (run->first + run->last) / 2)];
    float left = INFINITY, top = INFINITY, right = -INFINITY, bottom = -INFINITY;
    for (int k = run->first; k <= run->last; k++) {
        const InspectPoint *point = &points[inspect_point_index(contour, k)];
        left = min_float(left, point->x);
        top = min_float(top, point->y);
        right = max_float(right, point->x);
        bottom = max_float(bottom, point->y);
    }
    /* Each point stands for a pixel of the contour. */
    const int n = run->last - run->first + 1;
    const float size = min_float(hypotf(right - left, bottom - top), (float)(n - 1)) + 1,
                length = max_float(size, min_float((float)n, part->min_flaw_size));
    inspect_add_flaw(part, (InspectFlaw){run->side > 0 ? INSPECT_EXTRA : INSPECT_MISSING,
                                         {middle->x, middle->y, max_float(size / 2, run->depth)},
                                         n > 1 ? max_float(length, run->depth) : length});
    run->side = 0;
}

static bool is_checked(const InspectPart *part, int i)
{
    return part->measures[i].is_in_frame && part->expected[i].allowance < INFINITY;
}

static bool is_good(const InspectPart *part, int i, float growth)
{
    return part->measures[i].is_found && fabsf(part->measures[i].deviation - growth) <=
                                             part->edge_tolerance + part->expected[i].allowance;
}

/* Where no edge is within reach, the grey level tells whether the part or the ground is there. */
static void check_contour(InspectPart *part, int c, Threshold threshold)
{
    const InspectContour *contour = &part->reference->contours[c];
    const float growth = growth_of(part, c);
    /* A closed contour is walked from a good point, so that no flaw is cut in two. */
    int start = 0;
    while (contour->is_closed && start < contour->n - 1 &&
           !(is_checked(part, contour->first + start) &&
             is_good(part, contour->first + start, growth)))
        start++;
    Run run = {0};
    int gap = 0;
    for (int k = start; k < start + contour->n; k++) {
        const int i = contour->first + (k < contour->n ? k : k - contour->n);
        const InspectMeasure *measure = &part->measures[i];
        if (!is_checked(part, i)) {
            if (k - run.last > INSPECT_MAX_UNCHECKED_GAP)
                end_run(part, contour, &run);
            continue;
        }
        const float deviation = measure->is_found ? measure->deviation - growth : 0;
        if (measure->is_found && !(fabsf(deviation) <= fabsf(part->worst_deviation)))
            part->worst_deviation = deviation;
        if (is_good(part, i, growth)) {
            threshold = (Threshold){measure->edge.level, measure->is_ground_bright};
            if (++gap > INSPECT_MAX_GOOD_GAP)
                end_run(part, contour, &run);
            continue;
        }
        const bool is_ground =
            (part->readings[i].middle > threshold.level) == threshold.is_ground_bright;
        const int side = (measure->is_found ? deviation > 0 : !is_ground) ? 1 : -1;
        if (side != run.side) {
            end_run(part, contour, &run);
            run = (Run){.side = side, .first = k};
        }
        run.last = k;
        run.depth = max_float(run.depth, fabsf(deviation));
        gap = 0;
    }
    end_run(part, contour, &run);
}

static void find_flaws(InspectPart *part)
{
    const Threshold threshold = usual_threshold(part);
    part->worst_deviation = NAN;
    for (int c = 0; c < part->reference->n_contours; c++) {
        const InspectContour *contour = &part->reference->contours[c];
        if (contour->is_circle && !part->circles[c].is_resolved)
            continue;
        if (contour->is_circle && part->circles[c].is_in_frame && !part->circles[c].is_found)
            inspect_add_flaw(part, (InspectFlaw){contour->is_hole ? INSPECT_EXTRA : INSPECT_MISSING,
                                                 contour->circle, 2 * contour->circle.radius});
        else
            check_contour(part, c, threshold);
    }
}

bool inspect_contours(InspectPart *part, ReticleError *error)
{
    InspectReference *reference = part->reference;
    part->blur_variance =
        inspect_estimate_blur(part->placement, reference->points, reference->n_points);
    part->expected = inspect_expect(reference, part->blur_variance, &part->placement.pitch, error);
    if (!part->expected)
        return false;
    memcpy(part->aimed, reference->points, (size_t)reference->n_points * sizeof *part->aimed);
    for (int c = 0; c < reference->n_contours; c++)
        if (reference->contours[c].is_circle)
            inspect_aim_at_circle(part, &reference->contours[c]);
    inspect_probe(&part->placement, part->aimed, reference->n_points, part->reach, part->readings);
    const float polarity = choose_edges(part);
    part->gain = polarity * typical_gain(part);
    locate_edges(part);
    for (int c = 0; c < reference->n_contours; c++)
        if (reference->contours[c].is_circle)
            part->circles[c] = inspect_measure_circle(part, &reference->contours[c]);
    fit_pose(part);
    if (part->chooses_edge_tolerance)
        allow_for_noise(part);
    find_flaws(part);
    return true;
}
