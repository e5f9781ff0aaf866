#include "drawing/sketch.h"

#include <stdio.h>
#include <string.h>

#include "core/text/text.h"
#include "drawing/drawing_private.h"
#include "drawing/tuning.h"

#define MAX_WORK ((size_t)1 << 29)
#define MAX_LAYERS 10000
/* The steps of work that fitting one arc to a curve counts for. */
#define WORK_OF_FIT 200
/* A curve is halved at most this often, which only a cusp needs. */
#define MAX_HALVINGS 12

void sketch_clear(Sketch *sketch)
{
    reticle_scratch_clear(&sketch->segments);
    reticle_scratch_clear(&sketch->paths);
    reticle_scratch_clear(&sketch->layers);
}

void *sketch_extend(Sketch *sketch, ReticleScratch *list, size_t count, size_t size)
{
    if (sketch->failed)
        return NULL;
    void *items = reticle_scratch_extend(list, count, size, &sketch->error);
    sketch->failed = !items;
    return items;
}

bool sketch_spend(Sketch *sketch, size_t steps)
{
    sketch->work += steps;
    if (sketch->work > MAX_WORK)
        SKETCH_FAIL(sketch, TOO_LARGE,
                    "the drawing is too complex to read; save the part's outline alone");
    return !sketch->failed;
}

/* Layers */

int sketch_find_layer(Sketch *sketch, const char *name)
{
    for (size_t i = 0; i < sketch->n_layers && sketch_spend(sketch, 4); i++)
        if (text_is(text_of(sketch_layer(sketch, (int)i)->name), name))
            return (int)i;
    if (sketch->n_layers == MAX_LAYERS)
        SKETCH_FAIL(sketch, TOO_LARGE, "the drawing has more than %d layers", MAX_LAYERS);
    SketchLayer *layers =
        sketch_extend(sketch, &sketch->layers, sketch->n_layers + 1, sizeof *layers);
    if (!layers)
        return 0;
    layers[sketch->n_layers] = (SketchLayer){0};
    snprintf(layers[sketch->n_layers].name, SKETCH_MAX_NAME, "%s", name);
    return (int)sketch->n_layers++;
}

bool sketch_names_layer(const Sketch *sketch, const char *name)
{
    if (!sketch->chosen || !*name)
        return false;
    for (Text rest = text_of(sketch->chosen); rest.start < rest.end;)
        if (text_is(text_split(&rest, ','), name))
            return true;
    return false;
}

size_t sketch_list_layers(const Sketch *sketch, char *list, size_t size)
{
    size_t n = 0, length = 0;
    *list = '\0';
    for (size_t i = 0; i < sketch->n_layers; i++) {
        const SketchLayer *layer = sketch_layer(sketch, (int)i);
        if (!layer->has_paths || !*layer->name)
            continue;
        if (length + strlen(layer->name) + sizeof ", \"\", ..." <= size)
            length += (size_t)sprintf(list + length, "%s\"%s\"", n ? ", " : "", layer->name);
        else if (length > 0 && list[length - 1] == '"')
            length += (size_t)sprintf(list + length, ", ...");
        n++;
    }
    return n;
}

void sketch_check_chosen(Sketch *sketch)
{
    for (Text rest = text_of(sketch->chosen ? sketch->chosen : ""); rest.start < rest.end;) {
        const Text name = text_split(&rest, ',');
        bool is_found = false;
        for (size_t i = 0; i < sketch->n_layers && !is_found; i++)
            is_found = text_is(name, sketch_layer(sketch, (int)i)->name);
        if (is_found)
            continue;
        char list[2 * SKETCH_MAX_NAME];
        const size_t n = sketch_list_layers(sketch, list, sizeof list);
        SKETCH_FAIL(sketch, INVALID, "layers names \"%.*s\", but the drawing has %s%s",
                    TEXT_ARGUMENTS(name), n ? "only " : "no layers", list);
    }
}

/* Paths */

void sketch_move(Sketch *sketch, Point to)
{
    SketchPath *paths = sketch_extend(sketch, &sketch->paths, sketch->n_paths + 1, sizeof *paths);
    if (!paths)
        return;
    if (sketch->n_paths > 0 && paths[sketch->n_paths - 1].n == 0)
        sketch->n_paths--;
    paths[sketch->n_paths++] =
        (SketchPath){sketch->n_segments, 0, sketch->layer, sketch->is_filled};
    sketch->pen = to;
}

/* Adds a segment that is already transformed. */
static void add_segment(Sketch *sketch, Segment segment, bool is_fitted)
{
    if (!(cabs(segment.start) + cabs(segment.end) <= DRAWING_MAX_COORDINATE / 4) ||
        isnan(segment.bulge))
        SKETCH_FAIL(sketch, INVALID, "a point lies more than %g units from the origin",
                    DRAWING_MAX_COORDINATE / 10);
    if (segment.start == segment.end)
        return;
    if (sketch->n_segments == RETICLE_DRAWING_MAX_SEGMENTS)
        SKETCH_FAIL(sketch, TOO_LARGE,
                    "the drawing has more than %d lines and arcs; choose the part's layers with "
                    "layers",
                    RETICLE_DRAWING_MAX_SEGMENTS);
    SketchSegment *segments =
        sketch_extend(sketch, &sketch->segments, sketch->n_segments + 1, sizeof *segments);
    if (!segments)
        return;
    segments[sketch->n_segments++] = (SketchSegment){segment, is_fitted};
    ((SketchPath *)sketch->paths.data)[sketch->n_paths - 1].n++;
}

typedef struct {
    Sketch *sketch;
    SketchCurve *evaluate;
    const void *curve;
    double from, tolerance;
} Fit;

static Point fit_point(const Fit *fit, double parameter)
{
    return affine_apply(fit->sketch->transform, fit->evaluate(fit->curve, parameter));
}

/* Adds the arc through the ends and the middle of a piece of the curve if it follows the curve, and
 * otherwise does so for each half. */
static void fit_arcs(const Fit *fit, double from, double to, int halvings)
{
    if (!sketch_spend(fit->sketch, WORK_OF_FIT))
        return;
    const double middle = (from + to) / 2;
    const Point through = fit_point(fit, middle);
    Segment arc = {fit_point(fit, from), fit_point(fit, to), 0};
    arc.bulge = tan(carg((arc.end - through) * conj(through - arc.start)) / 2);
    bool follows = fabs(arc.bulge) <= 1 && arc.start != arc.end;
    for (int eighth = 1; follows && eighth < 8; eighth += 2) {
        const Point point = fit_point(fit, from + (to - from) * eighth / 8);
        follows = cabs(segment_point(arc, segment_nearest(arc, point)) - point) <= fit->tolerance;
    }
    if (follows || halvings == MAX_HALVINGS) {
        arc.bulge = follows ? arc.bulge : 0;
        add_segment(fit->sketch, arc, from != fit->from);
        return;
    }
    fit_arcs(fit, from, middle, halvings + 1);
    fit_arcs(fit, middle, to, halvings + 1);
}

void sketch_curve(Sketch *sketch, SketchCurve *evaluate, const void *curve, double from, double to)
{
    Fit fit = {sketch, evaluate, curve, from, 0};
    Box box = EMPTY_BOX;
    for (int third = 0; third <= 3; third++)
        box = box_join(box, box_of_point(fit_point(&fit, from + (to - from) * third / 3)));
    fit.tolerance = DRAWING_CURVE_TOLERANCE * box_size(box);
    /* A curve that is one point, within rounding, would be halved to the limit. */
    if (!(box_size(box) <= 1e-12 * cabs(fit_point(&fit, from))))
        fit_arcs(&fit, from, to, 0);
    sketch->pen = evaluate(curve, to);
}

/* Returns whether a transform keeps circles round. */
static bool is_similarity(Affine affine)
{
    const Point turned = affine.x_axis * point_at(0, 1);
    return fmin(cabs(affine.y_axis - turned), cabs(affine.y_axis + turned)) <= 1e-9 * cabs(turned);
}

static Point arc_point(const void *arc, double fraction)
{
    return segment_point(*(const Segment *)arc, fraction);
}

static void add_short_arc(Sketch *sketch, Point to, double bulge)
{
    const Affine transform = sketch->transform;
    if (bulge != 0 && !is_similarity(transform)) {
        sketch_curve(sketch, arc_point, &(Segment){sketch->pen, to, bulge}, 0, 1);
    } else {
        const bool mirrors = point_cross(transform.x_axis, transform.y_axis) < 0;
        add_segment(sketch,
                    (Segment){affine_apply(transform, sketch->pen), affine_apply(transform, to),
                              mirrors ? -bulge : bulge},
                    false);
    }
    sketch->pen = to;
}

void sketch_arc(Sketch *sketch, Point to, double bulge)
{
    if (fabs(bulge) > 1) {
        const Point middle = sketch->pen + (to - sketch->pen) * point_at(0.5, -bulge / 2);
        bulge = tan(atan(bulge) / 2);
        add_short_arc(sketch, middle, bulge);
    }
    add_short_arc(sketch, to, bulge);
}

void sketch_ellipse(Sketch *sketch, Affine axes, double from, double sweep)
{
    const Affine outer = sketch->transform;
    sketch->transform = affine_chain(outer, axes);
    sketch->pen = point_towards(from);
    const int n = fabs(sweep) > M_PI ? 4 : 2;
    for (int i = 1; i <= n; i++)
        add_short_arc(sketch, point_towards(from + sweep * i / n), tan(sweep / n / 4));
    sketch->pen = affine_apply(axes, sketch->pen);
    sketch->transform = outer;
}

static Point bezier_point(const void *controls, double t)
{
    const Point *p = controls;
    const double s = 1 - t;
    return s * s * (s * p[0] + 3 * t * p[1]) + t * t * (3 * s * p[2] + t * p[3]);
}

void sketch_bezier(Sketch *sketch, Point first_control, Point second_control, Point to)
{
    sketch_curve(sketch, bezier_point, (Point[]){sketch->pen, first_control, second_control, to}, 0,
                 1);
}
