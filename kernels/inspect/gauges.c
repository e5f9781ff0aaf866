/* A gauge is evaluated on points of the contours: the model's own for its nominal value, and those
 * moved by their deviations for a part's. */
#include "inspect/gauges.h"

#include "core/util.h"
#include "inspect/tuning.h"

static double distance_between(GeoPoint a, GeoPoint b)
{
    return hypot(a.x - b.x, a.y - b.y);
}

static double dot(GeoPoint a, GeoPoint b)
{
    return a.x * b.x + a.y * b.y;
}

static GeoPoint moved(GeoPoint point, GeoPoint direction, double distance)
{
    return (GeoPoint){point.x + distance * direction.x, point.y + distance * direction.y};
}

/* Writes a stretch's points, and returns their number. With a `part`, they are the found edges. */
static int gather(const InspectReference *reference, const InspectPart *part,
                  const InspectFeature *feature, GeoPoint *points)
{
    int n = 0;
    for (int k = feature->first; k < feature->first + feature->n; k++) {
        const int i = inspect_point_index(&reference->contours[feature->contour], k);
        const InspectPoint *point = &reference->points[i];
        if (!part || part->measures[i].is_found)
            points[n++] = moved((GeoPoint){point->x, point->y}, (GeoPoint){point->nx, point->ny},
                                part ? part->measures[i].deviation : 0);
    }
    return n;
}

/* Choosing the features */

typedef enum {
    STRAIGHT,
    ROUND,
} Form;

static bool has_form(const InspectReference *reference, const InspectFeature *feature, Form form,
                     GeoPoint *spare)
{
    const double limit =
        reference->is_exact ? INSPECT_EXACT_FORM_ERROR : INSPECT_PICTURE_FORM_ERROR;
    const int n = gather(reference, NULL, feature, spare);
    const InspectLine line = inspect_fit_line(spare, n);
    InspectCircle circle;
    const bool is_round = form == ROUND && inspect_guess_circle(spare, n, &circle);
    for (int k = 0; k < n; k++)
        if (fabs(is_round ? inspect_circle_distance(circle, spare[k])
                          : inspect_line_distance(line, spare[k])) > limit)
            return false;
    return true;
}

/* Lengthens a stretch at both ends for as long as it keeps its form. */
static void extend(const InspectReference *reference, InspectFeature *feature, Form form,
                   GeoPoint *spare)
{
    const InspectContour *contour = &reference->contours[feature->contour];
    for (int step = 1, growing = 0; step > 0;) {
        bool grew = false;
        for (int end = 0; end < 2; end++) {
            InspectFeature longer = *feature;
            longer.first -= end * step;
            longer.n += step;
            const bool fits = longer.n <= contour->n &&
                              (contour->is_closed ||
                               (longer.first >= 0 && longer.first + longer.n <= contour->n));
            if (fits && has_form(reference, &longer, form, spare)) {
                *feature = longer;
                grew = true;
            }
        }
        /* The step follows the length, so that a long edge takes few fits. */
        growing += !grew;
        step = grew && growing == 0 ? feature->n / 8 + 1 : grew ? step : step / 2;
    }
}

/* Finds the point of the contours that is nearest to `point`, as a stretch of one. */
static InspectFeature nearest_edge(const InspectReference *reference, GeoPoint point)
{
    InspectFeature best = {.n = 1};
    double nearest = INFINITY;
    for (int c = 0; c < reference->n_contours; c++) {
        for (int k = 0; k < reference->contours[c].n; k++) {
            const InspectPoint *own = &reference->points[reference->contours[c].first + k];
            const double distance = distance_between(point, (GeoPoint){own->x, own->y});
            if (distance >= nearest)
                continue;
            nearest = distance;
            best = (InspectFeature){c, k, 1, {own->x, own->y}, {own->nx, own->ny}, false};
        }
    }
    return best;
}

static InspectFeature centre_of(const InspectReference *reference, int contour)
{
    const InspectCircle *circle = &reference->contours[contour].circle;
    return (InspectFeature){.contour = contour, .anchor = {circle->x, circle->y}};
}

/* Replaces a feature by the centre of a circle, if one is nearer to `point`. Of concentric circles,
 * the smallest counts. */
static void prefer_centre(const InspectReference *reference, GeoPoint point,
                          InspectFeature *feature)
{
    double nearest = distance_between(point, feature->anchor);
    for (int c = 0; c < reference->n_contours; c++) {
        const InspectFeature centre = centre_of(reference, c);
        const double distance =
            distance_between(point, centre.anchor) + 1e-3 * reference->contours[c].circle.radius;
        if (reference->contours[c].is_circle && distance < nearest) {
            nearest = distance;
            *feature = centre;
        }
    }
}

/* Makes a feature the straight edge that it lies on. Returns false if there is none. */
static bool take_line(const InspectReference *reference, GeoPoint point, InspectFeature *feature,
                      GeoPoint *spare)
{
    InspectFeature edge = *feature;
    extend(reference, &edge, STRAIGHT, spare);
    if (edge.n < INSPECT_MIN_LINE_LENGTH || reference->contours[edge.contour].is_circle)
        return false;
    /* The corners at its ends are rounded by blur. */
    edge.first += INSPECT_CORNER_LENGTH;
    edge.n -= 2 * INSPECT_CORNER_LENGTH;
    const InspectLine line = inspect_fit_line(spare, gather(reference, NULL, &edge, spare));
    edge.anchor = moved(point, line.normal, -inspect_line_distance(line, point));
    edge.normal = moved((GeoPoint){0}, line.normal, copysign(1, dot(line.normal, feature->normal)));
    edge.is_line = true;
    *feature = edge;
    return true;
}

/* Makes a feature the short stretch round it, as the jaw of a caliper covers it. */
static void take_jaw(const InspectReference *reference, GeoPoint point, InspectFeature *feature,
                     GeoPoint *spare)
{
    const InspectContour *contour = &reference->contours[feature->contour];
    InspectFeature line = *feature;
    int first = feature->first - INSPECT_JAW_REACH, end = feature->first + INSPECT_JAW_REACH + 1;
    if (take_line(reference, point, &line, spare)) {
        first = min_int(max_int(first, line.first), line.first + line.n - 1);
        end = max_int(min_int(end, line.first + line.n), first + 1);
        feature->normal = line.normal;
        feature->anchor = line.anchor;
    } else if (!contour->is_closed) {
        first = max_int(first, 0);
        end = min_int(end, contour->n);
    }
    feature->first = first;
    feature->n = min_int(end - first, contour->n);
}

static bool take_arc(const InspectReference *reference, InspectFeature *feature, GeoPoint *spare)
{
    if (reference->contours[feature->contour].is_circle) {
        *feature = centre_of(reference, feature->contour);
        return true;
    }
    extend(reference, feature, ROUND, spare);
    InspectCircle circle;
    return inspect_guess_circle(spare, gather(reference, NULL, feature, spare), &circle) &&
           feature->n >= INSPECT_MIN_LINE_LENGTH &&
           feature->n >= geo_radians(INSPECT_MIN_ARC_ANGLE) * circle.radius;
}

static bool choose_feature(InspectGauge *gauge, const InspectReference *reference, size_t index,
                           const double given[2], GeoPoint *spare, ReticleError *error)
{
    const GeoPoint point = inspect_from_model(reference, (GeoPoint){given[0], given[1]});
    InspectFeature *feature = &gauge->features[index];
    *feature = nearest_edge(reference, point);
    if (gauge->kind == RETICLE_GAUGE_DISTANCE || gauge->kind == RETICLE_GAUGE_DIAMETER)
        prefer_centre(reference, point, feature);
    const char *lacking = NULL;
    if (!(distance_between(point, feature->anchor) <= INSPECT_MAX_GAUGE_MISS * reference->size))
        lacking = "edge";
    else if (gauge->kind == RETICLE_GAUGE_ANGLE)
        lacking = take_line(reference, point, feature, spare) ? NULL : "straight edge";
    else if (gauge->kind == RETICLE_GAUGE_DIAMETER)
        lacking = take_arc(reference, feature, spare) ? NULL : "circle or arc";
    if (!lacking)
        return true;
    return RETICLE_FAIL(error, INVALID,
                        "the model has no %s near (%g, %g); give the point in the drawing's units, "
                        "or in the pixels of the model's picture",
                        lacking, given[0], given[1]);
}

/* Evaluating */

typedef struct {
    const InspectReference *reference;
    const InspectPart *part; /* NULL for the model itself */
    GeoPoint *spare;
    GeoPoint ends[2];
} Evaluation;

static InspectCircle circle_of(const Evaluation *evaluation, const InspectFeature *feature)
{
    const InspectPart *part = evaluation->part;
    if (feature->n == 0)
        return part ? part->circles[feature->contour].circle
                    : evaluation->reference->contours[feature->contour].circle;
    const int n = gather(evaluation->reference, part, feature, evaluation->spare);
    InspectCircle circle = {feature->anchor.x, feature->anchor.y, NAN};
    if (inspect_guess_circle(evaluation->spare, n, &circle))
        inspect_fit_circle(evaluation->spare, n, INSPECT_EDGE_NOISE, &circle);
    return circle;
}

static InspectLine line_of(const Evaluation *evaluation, const InspectFeature *feature)
{
    return inspect_fit_line(evaluation->spare, gather(evaluation->reference, evaluation->part,
                                                      feature, evaluation->spare));
}

/* Returns where a centre or a jaw lies. */
static GeoPoint point_of(const Evaluation *evaluation, const InspectFeature *feature)
{
    if (feature->n == 0) {
        const InspectCircle circle = circle_of(evaluation, feature);
        return (GeoPoint){circle.x, circle.y};
    }
    if (!evaluation->part)
        return feature->anchor;
    double sum = 0, n = 0;
    for (int k = feature->first; k < feature->first + feature->n; k++) {
        const InspectContour *contour = &evaluation->reference->contours[feature->contour];
        const InspectMeasure *measure =
            &evaluation->part->measures[inspect_point_index(contour, k)];
        sum += measure->is_found ? measure->deviation : 0;
        n += measure->is_found;
    }
    return moved(feature->anchor, feature->normal, sum / n);
}

/* From a centre to a straight edge, the distance is taken at right angles to the edge. */
static double distance_of(Evaluation *evaluation, const InspectFeature *features)
{
    GeoPoint *ends = evaluation->ends;
    const int other = features[1].is_line;
    ends[!other] = point_of(evaluation, &features[!other]);
    if (features[other].is_line) {
        const InspectLine line = line_of(evaluation, &features[other]);
        ends[other] = moved(ends[!other], line.normal, -inspect_line_distance(line, ends[!other]));
    } else {
        ends[other] = point_of(evaluation, &features[other]);
    }
    return distance_between(ends[0], ends[1]);
}

static double width_of(Evaluation *evaluation, const InspectFeature *features)
{
    GeoPoint across = moved(features[0].normal, features[1].normal,
                            copysign(1, dot(features[0].normal, features[1].normal)));
    across = moved((GeoPoint){0}, across, 1 / sqrt(dot(across, across)));
    const GeoPoint first = point_of(evaluation, &features[0]);
    const double width = dot(moved(point_of(evaluation, &features[1]), first, -1), across);
    evaluation->ends[0] = first;
    evaluation->ends[1] = moved(first, across, width);
    return fabs(width);
}

static double diameter_of(Evaluation *evaluation, const InspectFeature *feature)
{
    const InspectCircle circle = circle_of(evaluation, feature);
    const GeoPoint centre = {circle.x, circle.y},
                   direction = feature->n > 0 ? feature->normal : (GeoPoint){1, 0};
    evaluation->ends[0] = moved(centre, direction, -circle.radius);
    evaluation->ends[1] = moved(centre, direction, circle.radius);
    return 2 * circle.radius;
}

/* The angle is the one that has the two edges as its legs. Each leg is directed away from where the
 * model's lines cross, and parallel edges have the same direction. */
static double angle_of(Evaluation *evaluation, const InspectFeature *features)
{
    const GeoPoint between = moved(features[1].anchor, features[0].anchor, -1);
    GeoPoint legs[2];
    for (int k = 0; k < 2; k++)
        legs[k] = (GeoPoint){-features[k].normal.y, features[k].normal.x};
    const double sine = legs[0].x * legs[1].y - legs[0].y * legs[1].x;
    double signs[2] = {1, dot(legs[0], legs[1])};
    if (fabs(sine) > 1e-3)
        for (int k = 0; k < 2; k++)
            signs[k] = (between.y * legs[!k].x - between.x * legs[!k].y) / sine;
    for (int k = 0; k < 2; k++) {
        const InspectLine line = line_of(evaluation, &features[k]);
        const GeoPoint along = {-line.normal.y, line.normal.x};
        legs[k] = moved((GeoPoint){0}, along, copysign(1, signs[k] * dot(along, legs[k])));
        evaluation->ends[k] = features[k].anchor;
    }
    return atan2(fabs(legs[0].x * legs[1].y - legs[0].y * legs[1].x), dot(legs[0], legs[1])) *
           (180 / M_PI);
}

static double evaluate(Evaluation *evaluation, const InspectGauge *gauge)
{
    switch (gauge->kind) {
    case RETICLE_GAUGE_DISTANCE:
        return distance_of(evaluation, gauge->features);
    case RETICLE_GAUGE_WIDTH:
        return width_of(evaluation, gauge->features);
    case RETICLE_GAUGE_DIAMETER:
        return diameter_of(evaluation, gauge->features);
    default:
        return angle_of(evaluation, gauge->features);
    }
}

static size_t n_features(const InspectGauge *gauge)
{
    return gauge->kind == RETICLE_GAUGE_DIAMETER ? 1 : 2;
}

bool inspect_gauge_attach(InspectGauge *gauge, const InspectReference *reference,
                          const double points[4], GeoPoint *spare, ReticleError *error)
{
    InspectFeature *features = gauge->features;
    for (size_t k = 0; k < n_features(gauge); k++)
        if (!choose_feature(gauge, reference, k, points + 2 * k, spare, error))
            return false;
    const bool has_jaws =
        gauge->kind == RETICLE_GAUGE_DISTANCE || gauge->kind == RETICLE_GAUGE_WIDTH;
    for (size_t k = 0; has_jaws && k < 2; k++) {
        const GeoPoint point =
            inspect_from_model(reference, (GeoPoint){points[2 * k], points[2 * k + 1]});
        if (features[k].n > 0 &&
            !(features[!k].n == 0 && take_line(reference, point, &features[k], spare)))
            take_jaw(reference, point, &features[k], spare);
    }
    if (gauge->kind == RETICLE_GAUGE_WIDTH &&
        fabs(dot(features[0].normal, features[1].normal)) < cos(geo_radians(INSPECT_MAX_TAPER)))
        return RETICLE_FAIL(error, INVALID,
                            "a width needs two edges that are parallel to within %g degrees; use a "
                            "distance for others",
                            INSPECT_MAX_TAPER);
    gauge->nominal = evaluate(&(Evaluation){.reference = reference, .spare = spare}, gauge);
    return true;
}

double inspect_gauge_reach(const InspectGauge *gauge, double unit)
{
    const bool is_angle = gauge->kind == RETICLE_GAUGE_ANGLE;
    const double per_unit = is_angle ? 1 : 1 / unit, from = gauge->is_relative ? 0 : gauge->nominal;
    const double below = isfinite(gauge->min) ? fabs(gauge->min * per_unit - from) : 0,
                 above = isfinite(gauge->max) ? fabs(gauge->max * per_unit - from) : 0;
    const int length = max_int(gauge->features[0].n, gauge->features[1].n);
    return is_angle ? geo_radians(fmax(below, above)) * length : fmax(below, above);
}

/* Clears `*is_in_frame` or `*is_found` if the frame lacks a feature. */
static void check_feature(const InspectPart *part, const InspectFeature *feature, bool *is_in_frame,
                          bool *is_found)
{
    if (feature->n == 0) {
        *is_in_frame &= part->circles[feature->contour].is_in_frame &&
                        part->circles[feature->contour].is_resolved;
        *is_found &= part->circles[feature->contour].is_found;
        return;
    }
    int n_found = 0;
    for (int k = feature->first; k < feature->first + feature->n; k++) {
        const int i = inspect_point_index(&part->reference->contours[feature->contour], k);
        *is_in_frame &= part->measures[i].is_in_frame;
        n_found += part->measures[i].is_found;
    }
    *is_found &= 2 * n_found > feature->n;
}

ReticleFinding inspect_gauge_measure(const InspectGauge *gauge, const InspectPart *part)
{
    const double unit = gauge->kind == RETICLE_GAUGE_ANGLE ? 1 : part->unit;
    ReticleFinding finding = {
        .name = gauge->name, .nominal = unit * gauge->nominal, .inspected = true};
    bool is_found = true;
    for (size_t k = 0; k < n_features(gauge); k++)
        check_feature(part, &gauge->features[k], &finding.inspected, &is_found);
    Evaluation model = {.reference = part->reference, .spare = part->spare}, own = model;
    evaluate(&model, gauge);
    own.part = part;
    finding.value = finding.inspected && is_found ? unit * evaluate(&own, gauge) : NAN;
    const double from = gauge->is_relative ? finding.nominal : 0;
    finding.passed = finding.value >= from + gauge->min && finding.value <= from + gauge->max;

    const GeoPoint middle =
        inspect_to_model(part->reference, (GeoPoint){(model.ends[0].x + model.ends[1].x) / 2,
                                                     (model.ends[0].y + model.ends[1].y) / 2});
    finding.x = middle.x;
    finding.y = middle.y;
    for (size_t k = 0; k < 2; k++) {
        const GeoPoint end = inspect_to_frame(&part->placement, model.ends[k]);
        finding.pixels[2 * k] = end.x;
        finding.pixels[2 * k + 1] = end.y;
    }
    return finding;
}
