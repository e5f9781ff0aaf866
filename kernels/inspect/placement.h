/* Reads a frame at points of a reference: along probes, and as a patch with the reference's own
 * pixels. Either way, each value is interpolated once, from the frame's own pixels. */
#pragma once

#include "calib/topview.h"
#include "geometry/geometry.h"
#include "inspect/inspect_dsp.h"

/* Where a reference lies in a frame. */
typedef struct {
    const ReticleImage *frame;
    const ReticleTopView *view; /* NULL without a calibration */
    double transform[9];        /* from the reference to the top view, or else to the frame */
    float pitch;                /* the length of a probe's step, in pixels of the reference */
    InspectDsp dsp;
} InspectPlacement;

/* Places a reference on a picture that has its pixels. */
InspectPlacement inspect_placement_on(const ReticleImage *picture, float pitch);

GeoPoint inspect_to_frame(const InspectPlacement *placement, GeoPoint point);

static inline bool inspect_is_in_frame(const InspectPlacement *placement, float x, float y)
{
    return x >= 0 && y >= 0 && x <= (float)(placement->frame->width - 1) &&
           y <= (float)(placement->frame->height - 1);
}

/* A point of a contour, with the unit normal that points out of the part. */
typedef struct {
    float x, y, nx, ny;
    /* How much steeper than its own edge another is that good parts have on the normal, from 0 for
     * not at all to 1. */
    float rivalry;
} InspectPoint;

/* An edge on a point's normal. inspect_dsp.h describes the members, which here count in pixels of
 * the reference and not in steps. */
typedef struct {
    float offset, slope, bend, level;
} InspectEdge;

typedef struct {
    InspectEdge edges[2]; /* by InspectDirection */
    float middle;         /* the grey level at the point */
    bool is_in_frame;
} InspectReading;

/* Probes along the normals of `n` points, up to `reach` pixels of the reference. */
void inspect_probe(const InspectPlacement *placement, const InspectPoint *points, int n, int reach,
                   InspectReading *readings);

/* Returns the variance of the Gaussian blur, in square pixels, that gives edges this ratio of
 * `bend` to `slope`. It includes the blur of bilinear sampling, but not that of the probe's filter.
 */
float inspect_blur_variance(float bend_per_slope, float pitch);

/* Returns that variance for a frame, from a few of `n` points. The placement's pitch is not used.
 */
float inspect_estimate_blur(InspectPlacement placement, const InspectPoint *points, int n);

/* Returns the pitch for such a blur. The peak of a soft edge's slope is flat, so short steps would
 * place it by noise. */
float inspect_pitch_for(float blur_variance);

/* Returns the grey step of an edge that has a slope of 1 under such a blur. */
float inspect_step_per_slope(float blur_variance, float pitch);
