/* The public functions of an inspection: settings, the order of the stages, and the results. */
#include <stdlib.h>
#include <string.h>

#include "calib/topview_private.h"
#include "core/pixel.h"
#include "inspect/gauges.h"
#include "inspect/surface.h"
#include "inspect/tuning.h"

#define N_SETTINGS (RETICLE_INSPECT_SURFACE_TOLERANCE + 1)
/* How far from the frame's corner a transform may put the model, in pixels. */
#define MAX_COORDINATE 1e6

struct ReticleInspector {
    InspectReference reference;
    InspectSurface *surface;
    double settings[N_SETTINGS];
    InspectGauge gauges[RETICLE_MAX_GAUGES];
    size_t n_gauges;

    InspectPart part;
    bool passed;
    double inspected, deviation;
    ReticleFinding *circles, measured_gauges[RETICLE_MAX_GAUGES], flaws[RETICLE_MAX_FLAWS];
    size_t n_findings[RETICLE_FINDINGS_FLAWS + 1];
};

static void forget_result(ReticleInspector *inspector)
{
    memset(inspector->n_findings, 0, sizeof inspector->n_findings);
    inspector->passed = false;
    inspector->inspected = 0;
    inspector->deviation = NAN;
}

static bool alloc_part(ReticleInspector *inspector, ReticleError *error)
{
    InspectPart *part = &inspector->part;
    const size_t n_points = (size_t)inspector->reference.n_points,
                 n_contours = (size_t)inspector->reference.n_contours;
    part->reference = &inspector->reference;
    part->aimed = reticle_alloc(n_points, sizeof *part->aimed, error);
    part->readings = reticle_alloc(n_points, sizeof *part->readings, error);
    part->measures = reticle_alloc(n_points, sizeof *part->measures, error);
    part->spare = reticle_alloc(n_points, sizeof *part->spare, error);
    part->circles = reticle_alloc_zeroed(n_contours, sizeof *part->circles, error);
    inspector->circles = reticle_alloc(n_contours, sizeof *inspector->circles, error);
    return part->aimed && part->readings && part->measures && part->spare && part->circles &&
           inspector->circles;
}

ReticleInspector *reticle_inspector_new(const ReticlePm2dTrainer *trainer,
                                        const ReticleTopView *view, ReticleError *error)
{
    ReticleInspector *inspector = reticle_alloc_zeroed(1, sizeof *inspector, error);
    if (!inspector)
        return NULL;
    forget_result(inspector);
    inspector->part.placement.view = view;
    if (inspect_reference_init(&inspector->reference, trainer, view, error) &&
        alloc_part(inspector, error))
        inspector->surface = inspect_surface_new(&inspector->reference, error);
    if (inspector->surface)
        return inspector;
    reticle_inspector_free(inspector);
    return NULL;
}

void reticle_inspector_free(ReticleInspector *inspector)
{
    if (!inspector)
        return;
    reticle_inspector_clear_gauges(inspector);
    inspect_surface_free(inspector->surface);
    inspect_reference_clear(&inspector->reference);
    reticle_free(inspector->part.aimed);
    reticle_free(inspector->part.readings);
    reticle_free(inspector->part.measures);
    reticle_free(inspector->part.spare);
    reticle_free(inspector->part.circles);
    reticle_free(inspector->circles);
    reticle_free(inspector);
}

/* Settings */

/* Returns the length of a pixel of the top view, or else of the frame. */
static double pixel_size(const ReticleInspector *inspector)
{
    const ReticleTopView *view = inspector->part.placement.view;
    return view ? reticle_top_view_pixel_size(view) : 1;
}

bool reticle_inspector_set(ReticleInspector *inspector, ReticleInspectSetting setting, double value,
                           ReticleError *error)
{
    static const char *const names[N_SETTINGS] = {"edge-tolerance", "diameter-tolerance",
                                                  "min-flaw-size", "surface-tolerance"};
    if ((unsigned)setting >= N_SETTINGS)
        return RETICLE_FAIL(error, INVALID, "there is no setting %d of an inspection", setting);
    double most = MAX_COORDINATE * pixel_size(inspector);
    if (setting == RETICLE_INSPECT_EDGE_TOLERANCE)
        most = RETICLE_MAX_EDGE_TOLERANCE * pixel_size(inspector);
    if (setting == RETICLE_INSPECT_SURFACE_TOLERANCE)
        most = 1;
    if (!(value >= 0 && value <= most))
        return RETICLE_FAIL(error, INVALID, "%s is %g, and must be from 0 to %g", names[setting],
                            value, most);
    inspector->settings[setting] = value;
    return true;
}

/* `unit` is the length of a pixel of the reference. */
static double setting_for(const ReticleInspector *inspector, ReticleInspectSetting setting,
                          double unit)
{
    if (inspector->settings[setting] > 0)
        return inspector->settings[setting];
    const InspectReference *reference = &inspector->reference;
    const double pixel = fmax(unit, pixel_size(inspector)),
                 size = reference->is_printed ? unit * reference->size : 0;
    const double chosen_edge =
        fmin(fmax(INSPECT_EDGE_TOLERANCE * pixel, INSPECT_PRINTED_EDGE_TOLERANCE * size),
             RETICLE_MAX_EDGE_TOLERANCE * unit);
    const double given_edge = inspector->settings[RETICLE_INSPECT_EDGE_TOLERANCE];
    switch (setting) {
    case RETICLE_INSPECT_EDGE_TOLERANCE:
        return chosen_edge;
    case RETICLE_INSPECT_DIAMETER_TOLERANCE:
        return 2 * (given_edge > 0 ? given_edge : chosen_edge);
    case RETICLE_INSPECT_MIN_FLAW_SIZE:
        return fmax(INSPECT_MIN_FLAW_SIZE * pixel, INSPECT_PRINTED_MIN_FLAW_SIZE * size);
    default:
        return INSPECT_SURFACE_TOLERANCE;
    }
}

double reticle_inspector_get(const ReticleInspector *inspector, ReticleInspectSetting setting)
{
    return (unsigned)setting < N_SETTINGS ? setting_for(inspector, setting, pixel_size(inspector))
                                          : NAN;
}

static bool check_gauge(const ReticleInspector *inspector, const InspectGauge *gauge,
                        ReticleError *error)
{
    if (inspector->n_gauges == RETICLE_MAX_GAUGES)
        return RETICLE_FAIL(error, TOO_LARGE, "a model can have at most %d gauges",
                            RETICLE_MAX_GAUGES);
    if ((unsigned)gauge->kind > RETICLE_GAUGE_ANGLE)
        return RETICLE_FAIL(error, INVALID, "there is no kind %d of gauge", gauge->kind);
    if (!(gauge->min <= gauge->max))
        return RETICLE_FAIL(error, INVALID, "min is %g, which is above max, %g", gauge->min,
                            gauge->max);
    return true;
}

bool reticle_inspector_add_gauge(ReticleInspector *inspector, const char *name,
                                 ReticleGaugeKind kind, const double points[4], double min,
                                 double max, bool is_relative, ReticleError *error)
{
    InspectGauge gauge = {.kind = kind, .min = min, .max = max, .is_relative = is_relative};
    if (!check_gauge(inspector, &gauge, error) ||
        !inspect_gauge_attach(&gauge, &inspector->reference, points, inspector->part.spare, error))
        return RETICLE_FAIL_IN(error, "gauge \"%s\"", name);
    gauge.name = reticle_alloc(strlen(name) + 1, 1, error);
    if (!gauge.name)
        return false;
    memcpy(gauge.name, name, strlen(name) + 1);
    inspector->gauges[inspector->n_gauges++] = gauge;
    return true;
}

void reticle_inspector_clear_gauges(ReticleInspector *inspector)
{
    forget_result(inspector);
    while (inspector->n_gauges > 0)
        reticle_free(inspector->gauges[--inspector->n_gauges].name);
}

/* Running */

static bool check_frame(const ReticleInspector *inspector, const ReticleImage *frame,
                        ReticleError *error)
{
    if (!pixel_check_image(frame, error))
        return false;
    if (frame->format != RETICLE_FORMAT_U8 && frame->format != RETICLE_FORMAT_U16)
        return RETICLE_FAIL(error, UNSUPPORTED, "a frame to inspect must be U8 or U16");
    const ReticleTopView *view = inspector->part.placement.view;
    return !view || top_view_check_frame(view, frame->width, frame->height, error);
}

static bool is_sound(const InspectReference *reference, const double *m)
{
    for (int corner = 0; corner < 4; corner++) {
        const GeoPoint point = {corner & 1 ? reference->grey.width + INSPECT_LANES : 0,
                                corner & 2 ? reference->grey.height + INSPECT_LANES : 0},
                       placed = geo_project(m, point);
        if (!(m[6] * point.x + m[7] * point.y + m[8] > 0) ||
            !(fabs(placed.x) + fabs(placed.y) < MAX_COORDINATE))
            return false;
    }
    return true;
}

/* The first rigid pose has the transform's position and angle at the reference's centre. */
static bool place(ReticleInspector *inspector, const ReticleImage *frame, const double *transform,
                  double scale, ReticleError *error)
{
    InspectPart *part = &inspector->part;
    InspectPlacement *placement = &part->placement;
    const double from_reference[9] = {1, 0, -INSPECT_MARGIN, 0, 1, -INSPECT_MARGIN, 0, 0, 1};
    const double *m = placement->transform;
    geo_multiply(transform, from_reference, placement->transform);
    if (!is_sound(part->reference, m) || !(scale >= 1 / 64.0 && scale <= 64))
        return RETICLE_FAIL(error, INVALID, "the transform and the scale are not those of a match");
    placement->frame = frame;
    inspect_dsp_init(&placement->dsp);
    /* The vector tiers address pixels with 32 bits. */
    if (frame->stride < 0 || (int64_t)frame->stride * frame->height > INT32_MAX)
        placement->dsp = inspect_dsp_c;

    scale = placement->view ? 1 : scale;
    part->unit = scale * pixel_size(inspector);
    const GeoPoint centre = part->reference->centre, at = geo_project(m, centre);
    const double angle = atan2((m[3] - at.y * m[6]) - (m[1] - at.x * m[7]),
                               (m[0] - at.x * m[6]) + (m[4] - at.y * m[7]));
    const double cosine = cos(angle) / scale, sine = sin(angle) / scale;
    const double back[9] = {cosine, sine,   centre.x - cosine * at.x - sine * at.y,
                            -sine,  cosine, centre.y + sine * at.x - cosine * at.y,
                            0,      0,      1};
    geo_multiply(back, m, part->to_rigid);
    return true;
}

static void apply_settings(ReticleInspector *inspector)
{
    InspectPart *part = &inspector->part;
    const double unit = part->unit;
    part->edge_tolerance =
        (float)(setting_for(inspector, RETICLE_INSPECT_EDGE_TOLERANCE, unit) / unit);
    part->diameter_tolerance =
        (float)(setting_for(inspector, RETICLE_INSPECT_DIAMETER_TOLERANCE, unit) / unit);
    part->min_flaw_size =
        (float)(setting_for(inspector, RETICLE_INSPECT_MIN_FLAW_SIZE, unit) / unit);
    part->surface_tolerance =
        (float)setting_for(inspector, RETICLE_INSPECT_SURFACE_TOLERANCE, unit);
    part->chooses_edge_tolerance = inspector->settings[RETICLE_INSPECT_EDGE_TOLERANCE] == 0;
    part->chooses_surface_tolerance = inspector->settings[RETICLE_INSPECT_SURFACE_TOLERANCE] == 0;
    double reach = part->edge_tolerance;
    for (size_t i = 0; i < inspector->n_gauges; i++)
        reach = fmax(reach, inspect_gauge_reach(&inspector->gauges[i], unit));
    part->reach = (int)fmin(ceil(reach) + INSPECT_EXTRA_REACH, INSPECT_MAX_REACH);
    part->n_flaws = 0;
}

/* Starts the finding of something at `centre` that `extent` holds. */
static ReticleFinding finding_at(const InspectPart *part, GeoPoint centre, InspectCircle extent)
{
    const GeoPoint at = inspect_to_model(part->reference, centre),
                   middle = inspect_to_frame(&part->placement, (GeoPoint){extent.x, extent.y}),
                   right = inspect_to_frame(&part->placement, (GeoPoint){extent.x + 1, extent.y}),
                   down = inspect_to_frame(&part->placement, (GeoPoint){extent.x, extent.y + 1});
    const double half_width = extent.radius * hypot(right.x - middle.x, down.x - middle.x),
                 half_height = extent.radius * hypot(right.y - middle.y, down.y - middle.y);
    return (ReticleFinding){.x = at.x,
                            .y = at.y,
                            .inspected = true,
                            .pixels = {middle.x - half_width, middle.y - half_height,
                                       middle.x + half_width, middle.y + half_height}};
}

static void report_circles(ReticleInspector *inspector)
{
    const InspectPart *part = &inspector->part;
    for (int c = 0; c < inspector->reference.n_contours; c++) {
        const InspectCircle model = inspector->reference.contours[c].circle;
        const InspectMeasuredCircle *measured = &part->circles[c];
        if (!inspector->reference.contours[c].is_circle)
            continue;
        const bool has_value = measured->is_in_frame && measured->is_found;
        ReticleFinding finding =
            finding_at(part, (GeoPoint){model.x, model.y}, has_value ? measured->circle : model);
        finding.name = "circle";
        finding.nominal = 2 * model.radius * part->unit;
        finding.value = has_value ? 2 * measured->circle.radius * part->unit : NAN;
        finding.inspected = measured->is_in_frame && measured->is_resolved;
        finding.passed =
            fabs(finding.value - finding.nominal) <= part->diameter_tolerance * part->unit;
        inspector->passed &=
            finding.passed || (!measured->is_resolved && 2 * model.radius < part->min_flaw_size);
        inspector->circles[inspector->n_findings[RETICLE_FINDINGS_CIRCLES]++] = finding;
    }
}

static int compare_flaws(const void *first, const void *second)
{
    const InspectFlaw *a = first, *b = second;
    if (a->size != b->size)
        return a->size < b->size ? 1 : -1;
    if (a->extent.y != b->extent.y)
        return a->extent.y > b->extent.y ? 1 : -1;
    return (a->extent.x > b->extent.x) - (a->extent.x < b->extent.x);
}

static void report_flaws(ReticleInspector *inspector)
{
    static const char *const kinds[] = {"missing", "extra", "surface"};
    InspectPart *part = &inspector->part;
    qsort(part->flaws, (size_t)part->n_flaws, sizeof *part->flaws, compare_flaws);
    for (int i = 0; i < part->n_flaws; i++) {
        const InspectFlaw *flaw = &part->flaws[i];
        inspector->flaws[i] =
            finding_at(part, (GeoPoint){flaw->extent.x, flaw->extent.y}, flaw->extent);
        inspector->flaws[i].name = kinds[flaw->kind];
        inspector->flaws[i].value = flaw->size * part->unit;
    }
    inspector->n_findings[RETICLE_FINDINGS_FLAWS] = (size_t)part->n_flaws;
}

bool reticle_inspector_run(ReticleInspector *inspector, const ReticleImage *frame,
                           const double transform[9], double scale, ReticleError *error)
{
    InspectPart *part = &inspector->part;
    forget_result(inspector);
    if (!check_frame(inspector, frame, error) || !place(inspector, frame, transform, scale, error))
        return false;
    apply_settings(inspector);
    if (!inspect_contours(part, error) || !inspect_surface(inspector->surface, part, error))
        return false;
    inspector->inspected = 1 - (double)part->n_outside / inspector->reference.n_points;
    inspector->deviation = part->worst_deviation * part->unit;
    inspector->passed = part->n_outside == 0 && part->n_flaws == 0;
    report_circles(inspector);
    report_flaws(inspector);
    for (size_t i = 0; i < inspector->n_gauges; i++) {
        inspector->measured_gauges[i] = inspect_gauge_measure(&inspector->gauges[i], part);
        inspector->passed &= inspector->measured_gauges[i].passed;
    }
    inspector->n_findings[RETICLE_FINDINGS_GAUGES] = inspector->n_gauges;
    return true;
}

/* Results */

bool reticle_inspector_passed(const ReticleInspector *inspector)
{
    return inspector->passed;
}

double reticle_inspector_inspected(const ReticleInspector *inspector)
{
    return inspector->inspected;
}

double reticle_inspector_deviation(const ReticleInspector *inspector)
{
    return inspector->deviation;
}

const ReticleFinding *reticle_inspector_finding(const ReticleInspector *inspector,
                                                ReticleFindings list, size_t index)
{
    const ReticleFinding *const lists[] = {inspector->circles, inspector->measured_gauges,
                                           inspector->flaws};
    if ((unsigned)list >= N_ELEMENTS(lists) || index >= inspector->n_findings[list])
        return NULL;
    return &lists[list][index];
}

const char *reticle_finding_name(const ReticleFinding *finding)
{
    return finding->name;
}

void reticle_finding_position(const ReticleFinding *finding, double *x, double *y)
{
    *x = finding->x;
    *y = finding->y;
}

double reticle_finding_value(const ReticleFinding *finding)
{
    return finding->value;
}

double reticle_finding_nominal(const ReticleFinding *finding)
{
    return finding->nominal;
}

bool reticle_finding_passed(const ReticleFinding *finding)
{
    return finding->passed;
}

bool reticle_finding_inspected(const ReticleFinding *finding)
{
    return finding->inspected;
}

const double *reticle_finding_pixels(const ReticleFinding *finding)
{
    return finding->pixels;
}
