/* A reference is what good parts of a model look like: contours, circles and a surface.
 *
 * It is exact if it comes from a drawing or an ideal shape. One from pictures is plain if they show
 * two grey levels, as a backlit part does, and otherwise printed. Its coordinates are the model's
 * square pixels, with a margin round them. */
#pragma once

#include "inspect/fit.h"
#include "inspect/placement.h"
#include "pm2d/train/view.h"
#include "pm2d/trainer.h"

/* In pixels. */
#define INSPECT_MARGIN 12
/* An exact reference serves frames of this many amounts of blur. */
#define INSPECT_N_BLURS 5

/* Consecutive points of a reference, about a pixel apart. */
typedef struct {
    int first, n;
    bool is_closed, is_hole;
    bool is_circle;
    InspectCircle circle;
} InspectContour;

/* What a probe finds at one point of a good part. */
typedef struct {
    float offset;    /* blur moves the edge near a corner, a tight curve or another edge */
    float slope;     /* along the normal; about -1 for an exact reference */
    float allowance; /* adds to the edge tolerance; infinite if the point is not checked */
} InspectExpected;

typedef struct {
    bool is_exact, is_printed;
    bool has_polarity; /* if false, the contrast of each contour may be reversed on its own */
    ReticleImage grey; /* U8: the part drawn bright, or the mean of its pictures */
    ReticleImage mask; /* U8: 0 where the user's mask hides the part, or outside its picture */

    InspectPoint *points;
    int n_points;
    InspectContour *contours;
    int n_contours;
    GeoPoint centre; /* of the points' bounding box */
    float size;      /* that box's longer side */
    /* By blur, each made when it is first needed. Pictures have only the first. */
    InspectExpected *expected[INSPECT_N_BLURS];
    float pitch; /* of the probes, for pictures */

    ReticleImage depth;  /* U8: how far each pixel lies inside the surface that is inspected */
    ReticleImage spread; /* U8: how far good parts differ from `grey`; no data if exact */
    float contrast;      /* of the pictures' edges, in grey levels */

    /* From the reference to the model's frame. For rectified pictures, it leads only to the top
     * view, and the model's frame is the camera's less `corner`. */
    double to_model[9];
    const ReticleTopView *rectified_in;
    GeoPoint corner;
} InspectReference;

/* Fills a zeroed reference, which the caller clears even after a failure. */
bool inspect_reference_init(InspectReference *reference, const ReticlePm2dTrainer *trainer,
                            const ReticleTopView *view, ReticleError *error);
void inspect_reference_clear(InspectReference *reference);

GeoPoint inspect_to_model(const InspectReference *reference, GeoPoint point);
GeoPoint inspect_from_model(const InspectReference *reference, GeoPoint point);

/* Returns the index of a contour's point `k`, which wraps round a closed contour. */
static inline int inspect_point_index(const InspectContour *contour, int k)
{
    return contour->first + (k % contour->n + contour->n) % contour->n;
}

static inline InspectDirection inspect_direction(float slope)
{
    return slope < 0 ? INSPECT_FALLING : INSPECT_RISING;
}

/* exact.c: fills in the contours and the surface of a drawing or a shape. */
bool inspect_trace_exact(InspectReference *reference, const ReticlePm2dTrainer *trainer,
                         ReticleError *error);

/* exact.c: returns what to expect in a frame whose blur has this variance, or NULL on failure.
 * Gives the pitch of the probes that it holds for. */
const InspectExpected *inspect_expect(InspectReference *reference, float blur_variance,
                                      float *pitch, ReticleError *error);

/* picture.c: fills in the contours and the surface from `grey`, and from the `n_samples` pictures
 * that it is the mean of. Those have no margin. */
bool inspect_trace_pictures(InspectReference *reference, const Pm2dView *samples, size_t n_samples,
                            ReticleError *error);
