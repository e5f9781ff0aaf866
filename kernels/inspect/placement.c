#include "inspect/placement.h"

#include "calib/topview_private.h"
#include "core/stats.h"
#include "core/util.h"
#include "edges/edges.h"
#include "inspect/tuning.h"

/* The variance of the Gaussian that flattens a slope's peak as much as a probe's filter does, in
 * square steps. Computed for blurs of 0.7, 1 and 1.4 steps, it is 0.71, 0.68 and 0.64. */
#define FILTER_VARIANCE 0.68F
/* The probes that estimate a blur: their number, and their pitch and reach in pixels. */
#define N_BLUR_PROBES (2 * INSPECT_LANES)
#define BLUR_PITCH 1.5F
#define BLUR_REACH 3

InspectPlacement inspect_placement_on(const ReticleImage *picture, float pitch)
{
    InspectPlacement placement = {
        .frame = picture, .transform = {1, 0, 0, 0, 1, 0, 0, 0, 1}, .pitch = pitch};
    inspect_dsp_init(&placement.dsp);
    return placement;
}

GeoPoint inspect_to_frame(const InspectPlacement *placement, GeoPoint point)
{
    point = geo_project(placement->transform, point);
    if (!placement->view)
        return point;
    const TopViewPoint at = top_view_map(placement->view->grids, (float)point.x, (float)point.y);
    return (GeoPoint){at.x, at.y};
}

/* Aims a batch at `n` points. The spare lanes repeat the last point. */
static void aim(const InspectPlacement *placement, const InspectPoint *points, int n,
                InspectProbes *probes)
{
    InspectPoint lanes[INSPECT_LANES];
    for (int i = 0; i < INSPECT_LANES; i++)
        lanes[i] = points[min_int(i, n - 1)];
    const float pitch = placement->pitch;
    float m[9];
    for (int k = 0; k < 9; k++)
        m[k] = (float)placement->transform[k];
    for (int i = 0; i < INSPECT_LANES; i++) {
        const InspectPoint point = lanes[i];
        const float per_w = 1 / (m[6] * point.x + m[7] * point.y + m[8]),
                    dw = m[6] * point.nx + m[7] * point.ny;
        const float x = (m[0] * point.x + m[1] * point.y + m[2]) * per_w,
                    y = (m[3] * point.x + m[4] * point.y + m[5]) * per_w;
        probes->min_share[i] = INSPECT_RIVAL_SLOPE * (1 - point.rivalry);
        probes->x[i] = x;
        probes->y[i] = y;
        probes->dx[i] = (m[0] * point.nx + m[1] * point.ny - x * dw) * per_w * pitch;
        probes->dy[i] = (m[3] * point.nx + m[4] * point.ny - y * dw) * per_w * pitch;
    }
    if (!placement->view)
        return;
    const TopViewGrid grid = placement->view->grids[0];
    for (int i = 0; i < INSPECT_LANES; i++) {
        const TopViewPoint at = top_view_map(&grid, probes->x[i], probes->y[i]);
        const float dx = probes->dx[i], dy = probes->dy[i];
        probes->x[i] = at.x;
        probes->y[i] = at.y;
        probes->dx[i] = at.xx * dx + at.xy * dy;
        probes->dy[i] = at.yx * dx + at.yy * dy;
    }
}

void inspect_probe(const InspectPlacement *placement, const InspectPoint *points, int n, int reach,
                   InspectReading *readings)
{
    const float pitch = placement->pitch, per_pitch = 1 / pitch;
    InspectProbes probes = {.reach = (int)ceilf((float)reach * per_pitch)};
    for (int first = 0; first < n; first += INSPECT_LANES) {
        const int n_lanes = min_int(n - first, INSPECT_LANES);
        aim(placement, points + first, n_lanes, &probes);
        placement->dsp.probe(placement->frame, &probes);
        for (int i = 0; i < n_lanes; i++) {
            InspectReading *reading = &readings[first + i];
            for (int direction = 0; direction < 2; direction++) {
                const InspectEdgeLanes *edges = &probes.edges[direction];
                reading->edges[direction] =
                    (InspectEdge){edges->offset[i] * pitch, edges->slope[i] * per_pitch,
                                  edges->bend[i] * per_pitch, edges->level[i]};
            }
            reading->middle = probes.middle[i];
            const float dx = INSPECT_FRAME_MARGIN * per_pitch * fabsf(probes.dx[i]),
                        dy = INSPECT_FRAME_MARGIN * per_pitch * fabsf(probes.dy[i]);
            reading->is_in_frame =
                inspect_is_in_frame(placement, probes.x[i] - dx, probes.y[i] - dy) &&
                inspect_is_in_frame(placement, probes.x[i] + dx, probes.y[i] + dy);
        }
    }
}

/* The slope of a blurred step is a Gaussian, which falls to exp(-1 / 2 variance) one step away. */
float inspect_blur_variance(float bend_per_slope, float pitch)
{
    const float ratio = 1 - min_float(max_float(bend_per_slope, 0.02F), 1.5F) / 2;
    return pitch * pitch * max_float(-0.5F / logf(ratio) - FILTER_VARIANCE, 0);
}

float inspect_step_per_slope(float blur_variance, float pitch)
{
    return sqrtf(2 * (float)M_PI * (blur_variance + FILTER_VARIANCE * pitch * pitch));
}

float inspect_estimate_blur(InspectPlacement placement, const InspectPoint *points, int n)
{
    InspectPoint picks[N_BLUR_PROBES];
    InspectReading readings[N_BLUR_PROBES];
    for (int k = 0; k < N_BLUR_PROBES; k++)
        picks[k] = points[edge_pick(k, N_BLUR_PROBES, n)];
    placement.pitch = BLUR_PITCH;
    inspect_probe(&placement, picks, N_BLUR_PROBES, BLUR_REACH, readings);
    float ratios[N_BLUR_PROBES];
    size_t n_ratios = 0;
    for (int k = 0; k < N_BLUR_PROBES; k++) {
        const InspectEdge *edges = readings[k].edges,
                          *edge = &edges[edges[1].slope > edges[0].slope];
        if (readings[k].is_in_frame && edge->slope > 0)
            ratios[n_ratios++] = edge->bend / edge->slope;
    }
    return n_ratios > 0 ? inspect_blur_variance(reticle_median(ratios, n_ratios), BLUR_PITCH) : 1;
}

float inspect_pitch_for(float blur_variance)
{
    return blur_variance < INSPECT_SOFT_VARIANCE
               ? 1
               : min_float(sqrtf(blur_variance), INSPECT_MAX_PITCH);
}
