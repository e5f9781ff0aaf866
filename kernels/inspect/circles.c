/* Measures circles in two steps. A few long probes find the circle, even if its size is far off.
 * The contour's own probes then start on it, where their interpolation has no bias. */
#include "core/stats.h"
#include "core/util.h"
#include "edges/edges.h"
#include "inspect/part.h"
#include "inspect/tuning.h"

/* The number of long probes. */
#define N_RAYS INSPECT_LANES

static int long_reach(const InspectPart *part, double radius)
{
    const double reach = fmax(fmin(INSPECT_CIRCLE_REACH * radius, INSPECT_MAX_REACH / 2.0),
                              part->diameter_tolerance / 2 + (float)part->reach);
    return (int)fmin(ceil(reach), INSPECT_MAX_REACH);
}

static bool is_resolved(const InspectPart *part, const InspectContour *contour)
{
    return 2 * contour->circle.radius >= INSPECT_MIN_DIAMETER * sqrtf(part->blur_variance);
}

/* Returns false unless most of the long probes find one circle. */
static bool find_roughly(const InspectPart *part, const InspectContour *contour,
                         InspectCircle *circle)
{
    InspectPoint rays[N_RAYS];
    InspectReading readings[N_RAYS];
    for (int k = 0; k < N_RAYS; k++)
        rays[k] = part->reference->points[contour->first + edge_pick(k, N_RAYS, contour->n)];
    inspect_probe(&part->placement, rays, N_RAYS, long_reach(part, contour->circle.radius),
                  readings);
    float votes = 0;
    for (int k = 0; k < N_RAYS; k++)
        votes += inspect_vote(&readings[k], INSPECT_RISING);

    GeoPoint found[N_RAYS];
    float distances[N_RAYS];
    for (int k = 0; k < N_RAYS; k++) {
        const float offset = readings[k].edges[inspect_direction(votes)].offset;
        found[k] = (GeoPoint){rays[k].x + offset * rays[k].nx, rays[k].y + offset * rays[k].ny};
        distances[k] = (float)inspect_circle_distance(contour->circle, found[k]);
    }
    *circle = contour->circle;
    circle->radius += reticle_median(distances, N_RAYS);
    inspect_fit_circle(found, N_RAYS, INSPECT_EDGE_NOISE, circle);
    int n_near = 0;
    for (int k = 0; k < N_RAYS; k++)
        n_near += fabs(inspect_circle_distance(*circle, found[k])) <= part->edge_tolerance + 1;
    return (float)n_near >= INSPECT_MIN_CIRCLE_FOUND * N_RAYS && circle->radius >= 1;
}

void inspect_aim_at_circle(InspectPart *part, const InspectContour *contour)
{
    InspectCircle found;
    if (!is_resolved(part, contour) || !find_roughly(part, contour, &found))
        return;
    const InspectCircle *model = &contour->circle;
    const double growth = found.radius / model->radius;
    for (int i = contour->first; i < contour->first + contour->n; i++) {
        part->aimed[i].x = (float)(found.x + growth * (part->aimed[i].x - model->x));
        part->aimed[i].y = (float)(found.y + growth * (part->aimed[i].y - model->y));
    }
}

InspectMeasuredCircle inspect_measure_circle(const InspectPart *part, const InspectContour *contour)
{
    InspectMeasuredCircle measured = {.is_in_frame = true,
                                      .is_resolved = is_resolved(part, contour)};
    GeoPoint *found = part->spare;
    int n = 0;
    float slopes = 0, bends = 0;
    for (int i = contour->first; i < contour->first + contour->n; i++) {
        const InspectMeasure *measure = &part->measures[i];
        measured.is_in_frame &= measure->is_in_frame;
        if (!measure->is_found)
            continue;
        found[n++] = (GeoPoint){measure->x, measure->y};
        slopes += measure->edge.slope;
        bends += measure->edge.bend;
    }
    InspectCircle *circle = &measured.circle;
    if (!measured.is_resolved || (float)n < INSPECT_MIN_CIRCLE_FOUND * (float)contour->n ||
        !inspect_guess_circle(found, n, circle))
        return measured;
    inspect_fit_circle(found, n, INSPECT_EDGE_NOISE, circle);
    /* The texture of a face that was never drilled has edges too, but they lie on no circle. */
    int n_near = 0;
    for (int k = 0; k < n; k++)
        n_near += fabs(inspect_circle_distance(*circle, found[k])) <= part->edge_tolerance + 1;
    measured.is_found = (float)n_near >= INSPECT_MIN_CIRCLE_FOUND * (float)contour->n;
    /* Blur draws the steepest slope inwards, by its variance divided by the diameter. */
    circle->radius = sqrt(circle->radius * circle->radius +
                          inspect_blur_variance(bends / slopes, part->placement.pitch));
    return measured;
}
