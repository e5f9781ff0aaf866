/* A spline has control points, weights and knots, which define a NURBS curve. A few programs give
 * only the points that the curve passes through. */
#include "drawing/dxf_spline.h"

#define MAX_DEGREE 25
#define FLAG_CLOSED 1
/* Each sweep at least halves the error of the slopes at the fit points. */
#define SWEEPS 50

typedef enum {
    KNOTS,
    WEIGHTS,
    CONTROL_X,
    CONTROL_Y,
    FIT_X,
    FIT_Y,
    N_LISTS
} List;
static const int codes[N_LISTS] = {40, 41, 10, 20, 11, 21};

typedef struct {
    ReticleScratch memory[N_LISTS];
    double *lists[N_LISTS];
    size_t n[N_LISTS];
    size_t degree;
    size_t span; /* the knot at which the piece that is evaluated starts */
} Spline;

static void read_lists(const DxfRecord *record, Spline *spline)
{
    DxfCursor cursor = record->groups;
    for (DxfGroup group; dxf_next_group(&cursor, &group);) {
        for (int i = 0; i < N_LISTS; i++) {
            if (group.code != codes[i])
                continue;
            spline->lists[i] =
                sketch_extend(cursor.sketch, &spline->memory[i], spline->n[i] + 1, sizeof(double));
            if (spline->lists[i])
                spline->lists[i][spline->n[i]++] = dxf_number_of(&cursor, &group);
        }
    }
}

static Point point_of(const Spline *spline, List x, size_t index)
{
    return point_at(spline->lists[x][index], spline->lists[x + 1][index]);
}

/* De Boor's algorithm, in homogeneous coordinates. */
static Point nurbs_point(const void *data, double t)
{
    const Spline *spline = data;
    const size_t degree = spline->degree, first = spline->span - degree;
    const double *knots = spline->lists[KNOTS] + first;
    Point points[MAX_DEGREE + 1];
    double weights[MAX_DEGREE + 1];
    for (size_t i = 0; i <= degree; i++) {
        weights[i] = spline->n[WEIGHTS] ? spline->lists[WEIGHTS][first + i] : 1;
        points[i] = weights[i] * point_of(spline, CONTROL_X, first + i);
    }
    for (size_t round = 1; round <= degree; round++) {
        for (size_t i = degree; i >= round; i--) {
            const double share = (t - knots[i]) / (knots[i + degree + 1 - round] - knots[i]);
            points[i] = (1 - share) * points[i - 1] + share * points[i];
            weights[i] = (1 - share) * weights[i - 1] + share * weights[i];
        }
    }
    return points[degree] / weights[degree];
}

static bool is_nurbs(const Spline *spline)
{
    const size_t n = spline->n[CONTROL_X];
    if (spline->degree < 1 || spline->degree > MAX_DEGREE || n <= spline->degree ||
        spline->n[CONTROL_Y] != n || spline->n[KNOTS] != n + spline->degree + 1 ||
        (spline->n[WEIGHTS] != 0 && spline->n[WEIGHTS] != n))
        return false;
    for (size_t i = 1; i < spline->n[KNOTS]; i++)
        if (spline->lists[KNOTS][i] < spline->lists[KNOTS][i - 1])
            return false;
    for (size_t i = 0; i < spline->n[WEIGHTS]; i++)
        if (spline->lists[WEIGHTS][i] <= 0)
            return false;
    return true;
}

static void add_nurbs(Sketch *sketch, Spline *spline)
{
    const double *knots = spline->lists[KNOTS];
    bool has_started = false;
    for (size_t i = spline->degree; i < spline->n[CONTROL_X] && !sketch->failed; i++) {
        if (knots[i] == knots[i + 1])
            continue;
        spline->span = i;
        if (!has_started)
            sketch_move(sketch, nurbs_point(spline, knots[i]));
        has_started = true;
        const size_t work = sketch->work;
        sketch_curve(sketch, nurbs_point, spline, knots[i], knots[i + 1]);
        sketch_spend(sketch, (sketch->work - work) * (spline->degree * spline->degree / 16));
    }
}

typedef struct {
    Point point, slope; /* the slope is the derivative by the distance along the chords */
} FitPoint;

/* Returns the slope at `here` that makes the curvature continuous. A neighbour is NULL at an end of
 * the curve, where the curvature is then 0. */
static Point smooth_slope(const FitPoint *before, const FitPoint *here, const FitPoint *after)
{
    Point sum = 0;
    double weight = 0;
    for (int side = 0; side < 2; side++) {
        const FitPoint *other = side ? after : before;
        if (!other)
            continue;
        const Point chord = side ? other->point - here->point : here->point - other->point;
        const double length = cabs(chord);
        sum += (3 * chord / length - other->slope) / length;
        weight += 2 / length;
    }
    return sum / weight;
}

/* Adds the cubic spline through n points, parametrised by the lengths of the chords. `tangents` are
 * its directions at the ends, or 0. */
static void add_through(Sketch *sketch, FitPoint *points, size_t n, bool is_closed,
                        const Point tangents[2])
{
    for (int sweep = 0; sweep < SWEEPS && sketch_spend(sketch, 10 * n); sweep++) {
        for (size_t i = 0; i < n; i++) {
            const bool is_first = i == 0 && !is_closed, is_last = i == n - 1 && !is_closed;
            if ((is_first || is_last) && tangents[is_last] != 0)
                points[i].slope = tangents[is_last] / cabs(tangents[is_last]);
            else
                points[i].slope = smooth_slope(is_first ? NULL : &points[(i + n - 1) % n],
                                               &points[i], is_last ? NULL : &points[(i + 1) % n]);
        }
    }
    sketch_move(sketch, points[0].point);
    for (size_t i = 0; i < n - !is_closed; i++) {
        const FitPoint from = points[i], to = points[(i + 1) % n];
        const double third = cabs(to.point - from.point) / 3;
        sketch_bezier(sketch, from.point + third * from.slope, to.point - third * to.slope,
                      to.point);
    }
}

static void add_fit_points(const DxfRecord *record, const Spline *spline)
{
    Sketch *sketch = record->groups.sketch;
    ReticleScratch memory = {0};
    FitPoint *points = sketch_extend(sketch, &memory, spline->n[FIT_X], sizeof *points);
    size_t n = 0;
    for (size_t i = 0; points && i < spline->n[FIT_X]; i++)
        if (n == 0 || point_of(spline, FIT_X, i) != points[n - 1].point)
            points[n++] = (FitPoint){point_of(spline, FIT_X, i), 0};
    const bool is_closed = dxf_integer(record, 70) & FLAG_CLOSED;
    if (is_closed && n > 1 && points[n - 1].point == points[0].point)
        n--;
    if (n > 1)
        add_through(sketch, points, n, is_closed,
                    (Point[]){dxf_point(record, 12), dxf_point(record, 13)});
    reticle_scratch_clear(&memory);
}

void dxf_add_spline(const DxfRecord *record)
{
    Sketch *sketch = record->groups.sketch;
    Spline spline = {.degree = (size_t)dxf_integer(record, 71)};
    read_lists(record, &spline);
    if (!sketch->failed && is_nurbs(&spline))
        add_nurbs(sketch, &spline);
    else if (spline.n[CONTROL_X] == 0 && spline.n[FIT_X] > 1 && spline.n[FIT_X] == spline.n[FIT_Y])
        add_fit_points(record, &spline);
    else
        DXF_FAIL(&record->groups, DAMAGED,
                 "the degree, knots, weights and points of a SPLINE do not fit together; save the "
                 "drawing again, or convert the spline to a polyline");
    for (int i = 0; i < N_LISTS; i++)
        reticle_scratch_clear(&spline.memory[i]);
}
