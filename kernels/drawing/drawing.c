/* Makes a drawing from its contours, and answers questions about it. */
#include <assert.h>
#include <string.h>

#include "core/memory.h"
#include "drawing/drawing_private.h"
#include "drawing/segment.h"

static Segment segment_of(const ReticleDrawing *drawing, size_t contour, size_t index)
{
    const DrawingVertex *vertices = drawing->vertices + drawing->measures[contour].first;
    const DrawingVertex from = vertices[index],
                        to = vertices[(index + 1) % drawing->contours[contour].n_vertices];
    return (Segment){point_at(from.x, from.y), point_at(to.x, to.y), from.bulge};
}

static bool is_sound(Segment segment)
{
    return cabs(segment.start) <= DRAWING_MAX_COORDINATE &&
           cabs(segment.end - segment.start) >= 1 / DRAWING_MAX_COORDINATE &&
           fabs(segment.bulge) <= 1;
}

/* Fills what follows from the contours. Returns false if they make no sense. */
static bool measure(ReticleDrawing *drawing)
{
    Box box = EMPTY_BOX;
    size_t first = 0;
    for (size_t contour = 0; contour < drawing->n_contours; contour++) {
        const DrawingContour *given = &drawing->contours[contour];
        if (given->n_vertices < 2 || given->n_vertices > drawing->n_vertices - first ||
            given->part >= drawing->n_contours)
            return false;
        DrawingMeasures *measures = &drawing->measures[contour];
        measures->first = first;
        const Point pivot = segment_of(drawing, contour, 0).start;
        double area = 0;
        for (size_t i = 0; i < given->n_vertices; i++) {
            const Segment segment = segment_of(drawing, contour, i);
            if (!is_sound(segment))
                return false;
            drawing->distances[first++] = measures->length;
            measures->length += segment_length(segment);
            area += segment_area(segment, pivot);
            box = box_join(box, segment_box(segment));
        }
        measures->is_hole = area < 0;
        if (given->part >= drawing->n_parts)
            drawing->n_parts = given->part + 1;
    }
    memcpy(drawing->bounds, (double[]){box.left, box.bottom, box.right, box.top},
           sizeof drawing->bounds);
    return first > 0 && first == drawing->n_vertices && drawing->unit > 0 &&
           isfinite(drawing->unit);
}

static bool fill(ReticleDrawing *drawing, const void *contours, const void *vertices,
                 ReticleError *error)
{
    const size_t n_contours = drawing->n_contours, n_vertices = drawing->n_vertices;
    drawing->contours = reticle_alloc(n_contours, sizeof *drawing->contours, error);
    drawing->measures = reticle_alloc_zeroed(n_contours, sizeof *drawing->measures, error);
    drawing->vertices = reticle_alloc(n_vertices, sizeof *drawing->vertices, error);
    drawing->distances = reticle_alloc(n_vertices, sizeof *drawing->distances, error);
    if (!drawing->contours || !drawing->measures || !drawing->vertices || !drawing->distances)
        return false;
    memcpy(drawing->contours, contours, n_contours * sizeof *drawing->contours);
    memcpy(drawing->vertices, vertices, n_vertices * sizeof *drawing->vertices);
    if (!measure(drawing))
        return RETICLE_FAIL(error, DAMAGED, "the drawing's contours make no sense");
    return true;
}

ReticleDrawing *drawing_new(double unit, const void *contours, size_t n_contours,
                            const void *vertices, size_t n_vertices, ReticleError *error)
{
    ReticleDrawing *drawing = reticle_alloc(1, sizeof *drawing, error);
    if (!drawing)
        return NULL;
    *drawing = (ReticleDrawing){.unit = unit, .n_contours = n_contours, .n_vertices = n_vertices};
    if (fill(drawing, contours, vertices, error))
        return drawing;
    reticle_drawing_free(drawing);
    return NULL;
}

ReticleDrawing *reticle_drawing_copy(const ReticleDrawing *drawing, ReticleError *error)
{
    return drawing_new(drawing->unit, drawing->contours, drawing->n_contours, drawing->vertices,
                       drawing->n_vertices, error);
}

void reticle_drawing_free(ReticleDrawing *drawing)
{
    if (!drawing)
        return;
    reticle_free(drawing->contours);
    reticle_free(drawing->measures);
    reticle_free(drawing->vertices);
    reticle_free(drawing->distances);
    reticle_free(drawing);
}

size_t reticle_drawing_n_parts(const ReticleDrawing *drawing)
{
    return drawing->n_parts;
}

ReticleDrawing *reticle_drawing_part(const ReticleDrawing *drawing, size_t part,
                                     ReticleError *error)
{
    if (part >= drawing->n_parts) {
        reticle_error_set(error, RETICLE_ERROR_INVALID, "the drawing shows only %zu part%s",
                          drawing->n_parts, drawing->n_parts == 1 ? "" : "s");
        return NULL;
    }
    ReticleDrawing *kept = reticle_drawing_copy(drawing, error);
    if (!kept)
        return NULL;
    kept->n_contours = kept->n_vertices = 0;
    for (size_t i = 0; i < drawing->n_contours; i++) {
        const uint32_t n = drawing->contours[i].n_vertices;
        if (drawing->contours[i].part != part)
            continue;
        kept->contours[kept->n_contours++] = (DrawingContour){n, 0};
        memcpy(kept->vertices + kept->n_vertices, drawing->vertices + drawing->measures[i].first,
               n * sizeof *kept->vertices);
        kept->n_vertices += n;
    }
    ReticleDrawing *measured = reticle_drawing_copy(kept, error);
    reticle_drawing_free(kept);
    return measured;
}

double reticle_drawing_unit(const ReticleDrawing *drawing)
{
    return drawing->unit;
}

void reticle_drawing_bounds(const ReticleDrawing *drawing, double bounds[4])
{
    memcpy(bounds, drawing->bounds, sizeof drawing->bounds);
}

size_t reticle_drawing_n_contours(const ReticleDrawing *drawing)
{
    return drawing->n_contours;
}

bool reticle_drawing_contour_is_hole(const ReticleDrawing *drawing, size_t contour)
{
    return contour < drawing->n_contours && drawing->measures[contour].is_hole;
}

double reticle_drawing_contour_length(const ReticleDrawing *drawing, size_t contour)
{
    return contour < drawing->n_contours ? drawing->measures[contour].length : 0;
}

static void give(Point point, double *coordinates)
{
    if (!coordinates)
        return;
    coordinates[0] = creal(point);
    coordinates[1] = cimag(point);
}

/* The material lies on a contour's left. */
static Point outward_normal(Segment segment, double fraction)
{
    return segment_tangent(segment, fraction) * point_at(0, -1);
}

void reticle_drawing_contour_point(const ReticleDrawing *drawing, size_t contour, double distance,
                                   double point[2], double normal[2])
{
    if (contour >= drawing->n_contours) {
        give(point_at(NAN, NAN), point);
        give(point_at(NAN, NAN), normal);
        return;
    }
    const DrawingMeasures *measures = &drawing->measures[contour];
    const double *distances = drawing->distances + measures->first;
    distance -= floor(distance / measures->length) * measures->length;
    size_t low = 0, high = drawing->contours[contour].n_vertices;
    while (high - low > 1) {
        const size_t middle = (low + high) / 2;
        *(distances[middle] <= distance ? &low : &high) = middle;
    }
    const Segment segment = segment_of(drawing, contour, low);
    const double fraction = (distance - distances[low]) / segment_length(segment);
    give(segment_point(segment, fraction), point);
    if (normal)
        give(outward_normal(segment, fraction), normal);
}

bool reticle_drawing_contour_vertex(const ReticleDrawing *drawing, size_t contour, size_t index,
                                    double vertex[4])
{
    if (contour >= drawing->n_contours || index >= drawing->contours[contour].n_vertices)
        return false;
    index += drawing->measures[contour].first;
    const DrawingVertex *found = &drawing->vertices[index];
    memcpy(vertex, (double[]){found->x, found->y, found->bulge, drawing->distances[index]},
           4 * sizeof *vertex);
    return true;
}

/* Reading stores every circle as two half circles. */
bool reticle_drawing_contour_circle(const ReticleDrawing *drawing, size_t contour, double circle[3])
{
    if (contour >= drawing->n_contours || drawing->contours[contour].n_vertices != 2)
        return false;
    const Segment half = segment_of(drawing, contour, 0);
    if (fabs(half.bulge + segment_of(drawing, contour, 1).bulge) != 2)
        return false;
    give((half.start + half.end) / 2, circle);
    circle[2] = cabs(half.end - half.start);
    return true;
}

double reticle_drawing_nearest(const ReticleDrawing *drawing, double x, double y, double point[2],
                               double normal[2], size_t *contour)
{
    assert(drawing->n_contours > 0);
    const Point from = point_at(x, y);
    Segment best = segment_of(drawing, 0, 0);
    size_t best_contour = 0;
    double distance = INFINITY;
    bool is_inside = false;
    for (size_t i = 0; i < drawing->n_contours; i++) {
        for (size_t k = 0; k < drawing->contours[i].n_vertices; k++) {
            const Segment segment = segment_of(drawing, i, k);
            is_inside ^= segment_flips(segment, from);
            /* An arc of at most a half turn lies within the circle on its chord. */
            const Point away = from - (segment.start + segment.end) / 2;
            if (cabs(away) - cabs(segment.end - segment.start) / 2 >= distance)
                continue;
            const double gap = cabs(segment_point(segment, segment_nearest(segment, from)) - from);
            if (gap < distance) {
                distance = gap;
                best = segment;
                best_contour = i;
            }
        }
    }
    const double fraction = segment_nearest(best, from);
    give(segment_point(best, fraction), point);
    give(outward_normal(best, fraction), normal);
    if (contour)
        *contour = best_contour;
    return is_inside ? -distance : distance;
}
