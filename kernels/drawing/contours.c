/* CAD programs save an outline as loose lines and arcs, in any order and direction, and sometimes
 * twice. The steps here are:
 *
 *     drop duplicates -> pair the ends -> follow the pairs round -> recognise circles -> nest
 *
 * A contour inside an odd number of others is a hole. */
#include "drawing/contours.h"

#include <stdlib.h>

#include "core/util.h"
#include "drawing/drawing_private.h"
#include "drawing/tuning.h"

#define NONE SIZE_MAX
/* The steps of work that a test against one segment counts for. */
#define WORK_OF_SEGMENT ((size_t)8)

/* A path of the sketch, or a closed contour that was joined from paths. */
typedef struct {
    SketchPath path;
    Box box;
    double length;
    bool is_dropped;
    size_t
        partners[2]; /* the end that meets its start, and its end, as 2 * chain + side; or NONE */
    double area;     /* positive counter-clockwise */
    size_t parent;   /* the smallest contour round it, or NONE */
    size_t depth, part;
} Chain;

/* A list of chains with their segments. */
typedef struct {
    Sketch *sketch;
    double gap; /* the widest gap that is closed, in the drawing's units */
    Chain *chains;
    SketchSegment *segments;
    size_t n, n_segments;
} Chains;

/* An index with the number by which it is sorted. */
typedef struct {
    double key;
    size_t index;
} Ranked;

static int compare_ranked(const void *first, const void *second)
{
    const Ranked *a = first, *b = second;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return a->index < b->index ? -1 : a->index > b->index;
}

/* Returns the key that sorts points along a slanted axis. Points that are near each other have near
 * keys, while those of a row or a column of holes do not. */
static double key_of(Point point)
{
    return 0.8 * creal(point) + 0.55 * cimag(point);
}

static Segment segment_at(const Chains *list, const Chain *chain, size_t index)
{
    return list->segments[chain->path.first + index].segment;
}

static Point end_at(const Chains *list, size_t end)
{
    const Chain *chain = &list->chains[end / 2];
    return end % 2 ? segment_at(list, chain, chain->path.n - 1).end
                   : segment_at(list, chain, 0).start;
}

static size_t *partner_of(const Chains *list, size_t end)
{
    return &list->chains[end / 2].partners[end % 2];
}

static void measure(const Chains *list, Chain *chain)
{
    *chain = (Chain){chain->path, EMPTY_BOX, .partners = {NONE, NONE}, .parent = NONE};
    for (size_t i = 0; i < chain->path.n; i++) {
        const Segment segment = segment_at(list, chain, i);
        chain->box = box_join(chain->box, segment_box(segment));
        chain->length += segment_length(segment);
        chain->area += segment_area(segment, segment_at(list, chain, 0).start);
    }
}

/* Returns the point at a fraction of a chain's length. */
static Point point_along(const Chains *list, const Chain *chain, double fraction)
{
    double left = fraction * chain->length;
    for (size_t i = 0;; i++) {
        const Segment segment = segment_at(list, chain, i);
        const double length = segment_length(segment);
        if (left <= length || i + 1 == chain->path.n)
            return segment_point(segment, left / length);
        left -= length;
    }
}

/* Duplicates */

static bool passes_through(const Chains *list, const Chain *chain, Point point, double tolerance)
{
    for (size_t i = 0; i < chain->path.n && sketch_spend(list->sketch, 10 * WORK_OF_SEGMENT); i++) {
        const Segment segment = segment_at(list, chain, i);
        if (cabs(segment_point(segment, segment_nearest(segment, point)) - point) <= tolerance)
            return true;
    }
    return false;
}

static bool are_alike(const Chains *list, const Chain *a, const Chain *b)
{
    const double tolerance = fmin(list->gap, a->length / 100);
    if (fabs(a->box.left - b->box.left) + fabs(a->box.bottom - b->box.bottom) +
            fabs(a->box.right - b->box.right) + fabs(a->box.top - b->box.top) +
            fabs(a->length - b->length) >
        2 * tolerance)
        return false;
    sketch_spend(list->sketch, 40 * WORK_OF_SEGMENT * a->path.n);
    for (int i = 0; i < 4; i++)
        if (!passes_through(list, b, point_along(list, a, 0.1 + 0.27 * i), tolerance))
            return false;
    return true;
}

/* Of chains that lie on each other, keeps the first in the file. */
static void drop_duplicates(const Chains *list, Ranked *ranks)
{
    Chain *chains = list->chains;
    for (size_t i = 0; i < list->n; i++)
        ranks[i] = (Ranked){key_of(point_at(chains[i].box.left, chains[i].box.bottom)), i};
    qsort(ranks, list->n, sizeof *ranks, compare_ranked);
    for (size_t i = 0; i < list->n; i++) {
        Chain *chain = &chains[ranks[i].index];
        for (size_t k = i + 1; k < list->n && !chain->is_dropped; k++) {
            Chain *other = &chains[ranks[k].index];
            if (ranks[k].key - ranks[i].key > 2 * list->gap || !sketch_spend(list->sketch, 4))
                break;
            if (!other->is_dropped && are_alike(list, chain, other))
                (other > chain ? other : chain)->is_dropped = true;
        }
    }
}

/* Joining */

static bool is_free(const Chains *list, size_t end)
{
    return !list->chains[end / 2].is_dropped && *partner_of(list, end) == NONE;
}

static void pair(const Chains *list, size_t end, size_t other)
{
    *partner_of(list, end) = other;
    *partner_of(list, other) = end;
}

/* Pairs the free ends that lie within `gap`. A chain that closes by itself does so first, in case
 * another one touches it there. */
static void pair_within(const Chains *list, const Ranked *ranks, double gap)
{
    for (size_t end = 0; end < 2 * list->n; end += 2)
        if (is_free(list, end) && is_free(list, end + 1) &&
            list->chains[end / 2].length > 4 * gap &&
            cabs(end_at(list, end) - end_at(list, end + 1)) <= gap)
            pair(list, end, end + 1);
    for (size_t i = 0; i < 2 * list->n; i++) {
        const size_t end = ranks[i].index;
        if (!is_free(list, end))
            continue;
        size_t nearest = NONE;
        double least = gap;
        for (size_t k = i + 1; k < 2 * list->n; k++) {
            const size_t other = ranks[k].index;
            if (ranks[k].key - ranks[i].key > gap || !sketch_spend(list->sketch, 8))
                break;
            const double distance = cabs(end_at(list, other) - end_at(list, end));
            if (other / 2 != end / 2 && is_free(list, other) && distance < least) {
                least = distance;
                nearest = other;
            }
        }
        if (nearest != NONE)
            pair(list, end, nearest);
    }
}

/* The closest ends are paired first, so that lines shorter than the gap keep their order. */
static void pair_ends(const Chains *list, Ranked *ranks)
{
    for (size_t end = 0; end < 2 * list->n; end++)
        ranks[end] = (Ranked){key_of(end_at(list, end)), end};
    qsort(ranks, 2 * list->n, sizeof *ranks, compare_ranked);
    for (int power = -4; power <= 0; power++)
        pair_within(list, ranks, list->gap * pow(10, power));
    for (size_t end = 0; end < 2 * list->n; end += 2) {
        Chain *chain = &list->chains[end / 2];
        if (!is_free(list, end) || !is_free(list, end + 1))
            continue;
        if (chain->length <= 4 * list->gap)
            chain->is_dropped = true;
        else if (chain->path.is_filled && fabs(chain->area) > list->gap * chain->length)
            pair(list, end, end + 1);
    }
}

static void report_open_end(const Chains *list, size_t end)
{
    const Point at = end_at(list, end);
    double gap = INFINITY;
    for (size_t other = 0; other < 2 * list->n; other++)
        if (other != end && is_free(list, other))
            gap = fmin(gap, cabs(end_at(list, other) - at));
    char names[2 * SKETCH_MAX_NAME];
    const bool has_choice = sketch_list_layers(list->sketch, names, sizeof names) > 1;
    const char *layer = sketch_layer(list->sketch, list->chains[end / 2].path.layer)->name;
    SKETCH_FAIL(
        list->sketch, INVALID,
        "the outline is open at (%.6g, %.6g)%s%s%s, %.3g from the nearest loose end; close "
        "it, or remove the line if it is no edge of the part%s%s",
        creal(at) + 0.0, cimag(at) + 0.0, *layer ? " on layer \"" : "", layer, *layer ? "\"" : "",
        gap, has_choice ? ", or set layers to the part's own among " : "", has_choice ? names : "");
}

/* Continues the last contour with a segment, which is moved to start where the contour ends. */
static void append(Chains *contours, SketchSegment next)
{
    SketchPath *path = &contours->chains[contours->n - 1].path;
    if (path->n > 0)
        next.segment.start = contours->segments[contours->n_segments - 1].segment.end;
    /* So short a segment has no direction that could be trusted. */
    if (cabs(next.segment.end - next.segment.start) < 1e-4 * contours->gap)
        return;
    contours->segments[contours->n_segments++] = next;
    path->n++;
}

static void append_chain(Chains *contours, const Chains *list, size_t entry)
{
    const SketchPath *path = &list->chains[entry / 2].path;
    const SketchSegment *segments = list->segments + path->first;
    for (size_t i = 0; i < path->n; i++) {
        const size_t back = path->n - 1 - i;
        append(contours, entry % 2 ? (SketchSegment){segment_reversed(segments[back].segment),
                                                     i > 0 && segments[back + 1].is_fitted}
                                   : segments[i]);
    }
}

/* Adds the contour that starts with a chain, and drops the chains that it uses. */
static void follow(Chains *contours, const Chains *list, size_t first)
{
    Chain *contour = &contours->chains[contours->n++];
    contour->path = (SketchPath){.first = contours->n_segments};
    for (size_t entry = 2 * first; !list->chains[entry / 2].is_dropped;
         entry = *partner_of(list, entry ^ 1)) {
        append_chain(contours, list, entry);
        list->chains[entry / 2].is_dropped = true;
    }
    if (contour->path.n > 0) {
        const Point start = segment_at(contours, contour, 0).start;
        Segment *last = &contours->segments[contours->n_segments - 1].segment;
        if (cabs(last->end - start) > list->gap)
            append(contours, (SketchSegment){{last->end, start, 0}, false});
        else if (cabs(last->start - start) >= 1e-4 * list->gap)
            last->end = start;
    }
    measure(contours, contour);
    /* A line that is drawn there and back encloses nothing. */
    contour->is_dropped = fabs(contour->area) <= list->gap * contour->length / 100 &&
                          contour->length <= 2.01 * hypot(contour->box.right - contour->box.left,
                                                          contour->box.top - contour->box.bottom);
    contour->is_dropped |= contour->path.n < 2;
}

/* Circles */

/* Returns the centroid of the contour as a wire. */
static Point centroid_of(const Chains *list, const Chain *contour)
{
    const Point pivot = segment_at(list, contour, 0).start;
    Point sum = 0;
    for (size_t i = 0; i < contour->path.n; i++) {
        const Segment segment = segment_at(list, contour, i);
        const Point chord = segment.end - segment.start;
        /* An arc's centroid lies this many chord lengths beside the chord. */
        const double half = 2 * atan(segment.bulge),
                     beside = fabs(half) < 1e-4 ? half / 6 : (1 / half - 1 / tan(half)) / 2;
        sum += segment_length(segment) * (segment.start - pivot + chord * point_at(0.5, -beside));
    }
    return pivot + sum / contour->length;
}

/* Replaces a contour that is nearly a circle with two half circles. The radius is that of the
 * points which the file gives, since Bezier curves and chords are exact only there. */
static void recognise_circle(const Chains *list, Chain *contour)
{
    const Point centre = centroid_of(list, contour);
    SketchSegment *segments = list->segments + contour->path.first;
    double sum = 0, n_given = 0;
    for (size_t i = 0; i < contour->path.n; i++) {
        if (i == 0 || !segments[i].is_fitted) {
            sum += cabs(segments[i].segment.start - centre);
            n_given++;
        }
    }
    const double radius = sum / n_given, tolerance = DRAWING_CIRCLE_TOLERANCE * radius;
    if (!(fabs(sqrt(fabs(contour->area) / M_PI) - radius) <= tolerance))
        return;
    for (size_t i = 0; i < contour->path.n; i++)
        for (int quarter = 0; quarter < 4; quarter++)
            if (fabs(cabs(segment_point(segments[i].segment, quarter / 4.0) - centre) - radius) >
                tolerance)
                return;
    segments[0].segment = (Segment){centre + radius, centre - radius, 1};
    segments[1].segment = (Segment){centre - radius, centre + radius, 1};
    contour->path.n = 2;
    measure(list, contour);
}

/* Nesting */

static bool encloses(const Chains *list, const Chain *contour, Point point)
{
    const Box *box = &contour->box;
    if (creal(point) < box->left || creal(point) > box->right || cimag(point) < box->bottom ||
        cimag(point) > box->top || !sketch_spend(list->sketch, 2 * contour->path.n))
        return false;
    bool is_inside = false;
    for (size_t i = 0; i < contour->path.n; i++)
        is_inside ^= segment_flips(segment_at(list, contour, i), point);
    return is_inside;
}

/* Finds each contour's parent and depth, and numbers the parts in the order of their outlines. */
static void nest(const Chains *list, Ranked *ranks)
{
    Chain *contours = list->chains;
    size_t n = 0, n_parts = 0;
    for (size_t i = 0; i < list->n; i++)
        if (!contours[i].is_dropped)
            ranks[n++] = (Ranked){-fabs(contours[i].area), i};
    if (n > RETICLE_DRAWING_MAX_CONTOURS)
        SKETCH_FAIL(list->sketch, TOO_LARGE, "the drawing has more than %d outlines and holes",
                    RETICLE_DRAWING_MAX_CONTOURS);
    qsort(ranks, n, sizeof *ranks, compare_ranked);
    for (size_t i = 0; i < n && sketch_spend(list->sketch, i); i++) {
        Chain *contour = &contours[ranks[i].index];
        /* Contours that touch do so at corners or at simple fractions of their length. */
        const Point point = point_along(list, contour, 1 / M_PI);
        for (size_t k = i; k > 0 && contour->parent == NONE; k--)
            if (encloses(list, &contours[ranks[k - 1].index], point))
                contour->parent = ranks[k - 1].index;
        contour->depth = contour->parent == NONE ? 0 : contours[contour->parent].depth + 1;
    }
    for (size_t i = 0; i < list->n; i++)
        if (!contours[i].is_dropped && contours[i].depth % 2 == 0)
            contours[i].part = n_parts++;
    for (size_t i = 0; i < list->n; i++)
        if (contours[i].depth % 2 == 1)
            contours[i].part = contours[contours[i].parent].part;
}

/* The whole */

static void report_nothing(Sketch *sketch)
{
    char names[2 * SKETCH_MAX_NAME];
    const bool has_layers = sketch_list_layers(sketch, names, sizeof names) > 0;
    SKETCH_FAIL(sketch, INVALID,
                "there is nothing in %s: no closed outline of solid, visible lines; text, "
                "dimensions, hatches and pictures do not count%s%s",
                sketch->chosen ? "the chosen layers" : "the drawing",
                has_layers ? "; draw the part, or set layers to some of " : "; draw the part",
                names);
}

/* Makes the drawing, with each contour turned so that the material is on its left. */
static ReticleDrawing *make_drawing(const Chains *list)
{
    Sketch *sketch = list->sketch;
    ReticleScratch memory[2] = {0};
    DrawingContour *contours = sketch_extend(sketch, &memory[0], list->n + 1, sizeof *contours);
    DrawingVertex *vertices =
        sketch_extend(sketch, &memory[1], list->n_segments + 1, sizeof *vertices);
    size_t n_contours = 0, n_vertices = 0;
    for (const Chain *chain = list->chains; vertices && chain < list->chains + list->n; chain++) {
        if (chain->is_dropped)
            continue;
        const size_t n = chain->path.n;
        contours[n_contours++] = (DrawingContour){(uint32_t)n, (uint32_t)chain->part};
        const bool turns = (chain->area < 0) != (chain->depth % 2 == 1);
        for (size_t i = 0; i < n; i++) {
            const Segment segment = turns ? segment_reversed(segment_at(list, chain, n - 1 - i))
                                          : segment_at(list, chain, i);
            vertices[n_vertices++] =
                (DrawingVertex){creal(segment.start), cimag(segment.start), segment.bulge};
        }
    }
    if (n_contours == 0)
        report_nothing(sketch);
    ReticleDrawing *drawing = sketch->failed ? NULL
                                             : drawing_new(sketch->unit, contours, n_contours,
                                                           vertices, n_vertices, &sketch->error);
    reticle_scratch_clear(&memory[0]);
    reticle_scratch_clear(&memory[1]);
    return drawing;
}

/* Fills an empty list with the sketch's paths, and chooses the gap. */
static void list_paths(Chains *list)
{
    const Sketch *sketch = list->sketch;
    Box box = EMPTY_BOX;
    for (size_t i = 0; i < sketch->n_paths; i++) {
        Chain *chain = &list->chains[list->n];
        chain->path = ((const SketchPath *)sketch->paths.data)[i];
        measure(list, chain);
        box = box_join(box, chain->box);
        list->n += chain->path.n > 0;
    }
    list->gap = fmin(DRAWING_MAX_GAP / sketch->unit, DRAWING_MAX_GAP_FRACTION * box_size(box));
}

static ReticleDrawing *join(Chains *paths, Chains *contours, Ranked *ranks)
{
    list_paths(paths);
    drop_duplicates(paths, ranks);
    pair_ends(paths, ranks);
    for (size_t end = 0; end < 2 * paths->n && !paths->sketch->failed; end++)
        if (is_free(paths, end))
            report_open_end(paths, end);
    if (paths->sketch->failed)
        return NULL;
    contours->gap = paths->gap;
    for (size_t i = 0; i < paths->n; i++)
        if (!paths->chains[i].is_dropped)
            follow(contours, paths, i);
    for (size_t i = 0; i < contours->n; i++)
        if (!contours->chains[i].is_dropped)
            recognise_circle(contours, &contours->chains[i]);
    drop_duplicates(contours, ranks);
    nest(contours, ranks);
    return make_drawing(contours);
}

ReticleDrawing *sketch_finish(Sketch *sketch)
{
    const size_t n = sketch->n_paths + 1;
    ReticleScratch memory[4] = {0};
    Chains paths = {.sketch = sketch, .segments = sketch->segments.data};
    Chains contours = {.sketch = sketch};
    paths.chains = sketch_extend(sketch, &memory[0], n, sizeof(Chain));
    contours.chains = sketch_extend(sketch, &memory[1], n, sizeof(Chain));
    /* Each contour may gain a line that closes it. */
    contours.segments =
        sketch_extend(sketch, &memory[2], sketch->n_segments + n, sizeof(SketchSegment));
    Ranked *ranks = sketch_extend(sketch, &memory[3], 2 * n, sizeof *ranks);
    ReticleDrawing *drawing = ranks ? join(&paths, &contours, ranks) : NULL;
    for (size_t i = 0; i < N_ELEMENTS(memory); i++)
        reticle_scratch_clear(&memory[i]);
    return drawing;
}
