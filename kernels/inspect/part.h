/* What the stages of an inspection know about one part. Lengths are in the reference's pixels. */
#pragma once

#include "core/memory.h"
#include "inspect/inspector.h"
#include "inspect/reference.h"

struct ReticleFinding {
    const char *name;
    double x, y; /* in the model's frame */
    double value, nominal;
    bool passed, inspected;
    double pixels[4];
};

typedef enum {
    INSPECT_MISSING,
    INSPECT_EXTRA,
    INSPECT_SURFACE,
} InspectFlawKind;

typedef struct {
    InspectFlawKind kind;
    InspectCircle extent; /* holds the flaw */
    double size;
} InspectFlaw;

/* What was measured at one point of the reference. */
typedef struct {
    InspectEdge edge; /* of the direction that the point has in this frame */
    bool is_found, is_in_frame;
    bool is_ground_bright;
    float x, y;      /* where the edge lies, with the part at its true size and shape */
    float deviation; /* outwards from the model's contour, after the best rigid fit */
} InspectMeasure;

/* What was measured of one contour that is a circle. */
typedef struct {
    bool is_found, is_in_frame;
    bool is_resolved;     /* the frame is sharp enough for a circle of this size */
    InspectCircle circle; /* after the best rigid fit */
} InspectMeasuredCircle;

typedef struct {
    InspectReference *reference;
    InspectPlacement placement;
    double unit; /* the length of a pixel of the reference, in the units of the result */
    /* From the reference as the placement deforms it, to the reference as a rigid pose lays it. */
    double to_rigid[9];

    float edge_tolerance, diameter_tolerance, min_flaw_size, surface_tolerance;
    bool chooses_edge_tolerance, chooses_surface_tolerance;
    int reach; /* of the probes along the contour */

    /* By point. */
    InspectPoint *aimed; /* where the probes start */
    InspectReading *readings;
    InspectMeasure *measures;
    GeoPoint *spare;
    const InspectExpected *expected;
    /* By contour. */
    InspectMeasuredCircle *circles;

    float blur_variance;
    float gain; /* the frame's slopes per expected slope; negative if the contrast is reversed */
    int n_outside;
    float worst_deviation;

    InspectFlaw flaws[RETICLE_MAX_FLAWS];
    int n_flaws;
} InspectPart;

/* Adds a flaw, unless it is below the smallest size. A full list loses its smallest flaw. */
static inline void inspect_add_flaw(InspectPart *part, InspectFlaw flaw)
{
    if (flaw.size < part->min_flaw_size)
        return;
    if (part->n_flaws < RETICLE_MAX_FLAWS) {
        part->flaws[part->n_flaws++] = flaw;
        return;
    }
    InspectFlaw *smallest = part->flaws;
    for (int i = 1; i < part->n_flaws; i++)
        if (part->flaws[i].size < smallest->size)
            smallest = &part->flaws[i];
    if (flaw.size > smallest->size)
        *smallest = flaw;
}

/* Returns how much more a reading speaks for an edge of this direction than for the opposite one.
 * Nearer edges count more, because a thin wall has both. */
static inline float inspect_vote(const InspectReading *reading, InspectDirection direction)
{
    const InspectEdge *same = &reading->edges[direction], *opposite = &reading->edges[!direction];
    return same->slope / (1 + fabsf(same->offset)) -
           opposite->slope / (1 + fabsf(opposite->offset));
}

/* contour.c: measures every point and every circle, and adds the contour's flaws. */
bool inspect_contours(InspectPart *part, ReticleError *error);

/* circles.c: looks far round a circle of the model, and moves its `aimed` points to the one found.
 */
void inspect_aim_at_circle(InspectPart *part, const InspectContour *contour);

/* circles.c: fits a circle to a contour's measures. */
InspectMeasuredCircle inspect_measure_circle(const InspectPart *part,
                                             const InspectContour *contour);
