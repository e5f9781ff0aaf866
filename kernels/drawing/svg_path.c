/* The chapters "Paths" and "Coordinate Systems" of SVG 1.1 define these languages. */
#include "drawing/svg_path.h"

#include "geometry/geometry.h"

/* An arc whose radius is within this fraction of half its chord is a half circle. Rounding the
 * radius by that much would move the centre by 0.4% of it. */
#define HALF_CIRCLE_TOLERANCE 1e-5

static void skip_separators(Text *rest)
{
    while (rest->start < rest->end && ((unsigned char)*rest->start <= ' ' || *rest->start == ','))
        rest->start++;
}

bool svg_take_number(Text *rest, double *number)
{
    skip_separators(rest);
    return text_take_number(rest, number);
}

/* Transforms */

static bool transform_of(Text name, const double *v, int n, Affine *transform)
{
    const Point pivot = point_at(v[1], v[2]);
    if (text_is(name, "matrix") && n == 6)
        *transform = (Affine){point_at(v[0], v[1]), point_at(v[2], v[3]), point_at(v[4], v[5])};
    else if (text_is(name, "translate") && (n == 1 || n == 2))
        *transform = affine_moving(point_at(v[0], v[1]));
    else if (text_is(name, "scale") && (n == 1 || n == 2))
        *transform = affine_scaling(v[0], v[n - 1]);
    else if (text_is(name, "rotate") && (n == 1 || n == 3))
        *transform =
            affine_chain(affine_chain(affine_moving(pivot), affine_turning(geo_radians(v[0]))),
                         affine_moving(-pivot));
    else if (text_is(name, "skewX") && n == 1)
        *transform = (Affine){1, point_at(tan(geo_radians(v[0])), 1), 0};
    else if (text_is(name, "skewY") && n == 1)
        *transform = (Affine){point_at(1, tan(geo_radians(v[0]))), point_at(0, 1), 0};
    else
        return false;
    return true;
}

bool svg_parse_transform(Text text, Affine *transform)
{
    *transform = affine_moving(0);
    if (text_is(text_trim(text), "none"))
        return true;
    for (skip_separators(&text); text.start < text.end; skip_separators(&text)) {
        const Text name = text_split(&text, '(');
        Text arguments = text_split(&text, ')');
        double values[6] = {0};
        int n = 0;
        while (n < 6 && svg_take_number(&arguments, &values[n])) {
            n++;
            /* CSS writes the units that the attribute implies. */
            if (text_starts_with(arguments, "px"))
                arguments.start += 2;
            else if (text_starts_with(arguments, "deg"))
                arguments.start += 3;
        }
        Affine next;
        if (arguments.start < arguments.end || !transform_of(name, values, n, &next))
            return false;
        *transform = affine_chain(*transform, next);
    }
    return true;
}

/* Path data */

typedef struct {
    Sketch *sketch;
    Point start;   /* of the subpath */
    Point control; /* the last control point of the previous curve */
    char previous; /* the previous command, as a capital, or 0 */
} Pen;

/* The arguments are the two radii, the rotation, the two flags and the end. */
static void add_arc(Sketch *sketch, const double *v, Point to)
{
    if (v[0] == 0 || v[1] == 0 || to == sketch->pen) {
        sketch_arc(sketch, to, 0);
        return;
    }
    /* The ellipse is a unit circle in the coordinates of `axes`. */
    const Point turn = point_towards(geo_radians(v[2])), chord = (to - sketch->pen) * conj(turn);
    const Point half = point_at(creal(chord) / fabs(v[0]), cimag(chord) / fabs(v[1])) / 2;
    const double sine = cabs(half);
    /* Radii that are too small grow until they fit. */
    const bool is_half = sine >= 1 - HALF_CIRCLE_TOLERANCE;
    const double growth = is_half ? sine : 1, small = is_half ? M_PI : 2 * asin(sine);
    const double sweep = (v[3] != 0 ? 2 * M_PI - small : small) * (v[4] != 0 ? 1 : -1);
    const double from = carg(half) - sweep / 2 - copysign(M_PI_2, sweep);
    Affine axes = {turn * fabs(v[0]) * growth, turn * point_at(0, fabs(v[1]) * growth), 0};
    axes.origin = sketch->pen - affine_apply(axes, point_towards(from));
    sketch_ellipse(sketch, axes, from, sweep);
    sketch->pen = to;
}

/* Returns the first control point of a smooth curve, which mirrors that of a previous curve of the
 * same kind. */
static Point mirrored_control(const Pen *pen, char curve, char smooth)
{
    const bool follows = pen->previous == curve || pen->previous == smooth;
    return follows ? 2 * pen->sketch->pen - pen->control : pen->sketch->pen;
}

/* Draws one command, which is a capital. Its `n` arguments count from `base`. */
static void draw(Pen *pen, char command, const double *v, int n, Point base)
{
    Sketch *sketch = pen->sketch;
    const Point from = sketch->pen, first = base + point_at(v[0], v[1]),
                to = n >= 2 ? base + point_at(v[n - 2], v[n - 1]) : pen->start;
    switch (command) {
    case 'M':
        pen->start = to;
        sketch_move(sketch, to);
        break;
    case 'Z':
        sketch_arc(sketch, to, 0);
        sketch_move(sketch, to);
        break;
    case 'H':
        sketch_arc(sketch, point_at(creal(base) + v[0], cimag(from)), 0);
        break;
    case 'V':
        sketch_arc(sketch, point_at(creal(from), cimag(base) + v[0]), 0);
        break;
    case 'C':
    case 'S': {
        const Point control = command == 'C' ? first : mirrored_control(pen, 'C', 'S');
        pen->control = base + point_at(v[n - 4], v[n - 3]);
        sketch_bezier(sketch, control, pen->control, to);
        break;
    }
    case 'Q':
    case 'T':
        pen->control = command == 'Q' ? first : mirrored_control(pen, 'Q', 'T');
        sketch_bezier(sketch, (from + 2 * pen->control) / 3, (to + 2 * pen->control) / 3, to);
        break;
    case 'A':
        add_arc(sketch, v, to);
        break;
    default:
        sketch_arc(sketch, to, 0);
    }
    pen->previous = command;
}

static bool take_arguments(Text *rest, char command, double *values, int n)
{
    for (int i = 0; i < n; i++) {
        skip_separators(rest);
        /* An arc's flags are one digit each, and need no separator. */
        const bool is_flag = command == 'A' && (i == 3 || i == 4);
        if (is_flag && (text_starts_with(*rest, "0") || text_starts_with(*rest, "1")))
            values[i] = *rest->start++ - '0';
        else if (is_flag || !text_take_number(rest, &values[i]))
            return false;
    }
    return true;
}

bool svg_add_path(Sketch *sketch, Text data)
{
    static const char commands[] = "MLHVCSQTAZmlhvcsqtaz";
    static const int n_arguments[] = {2, 2, 1, 1, 6, 4, 4, 2, 7, 0};
    const size_t n_commands = N_ELEMENTS(n_arguments);
    Pen pen = {.sketch = sketch};
    sketch->pen = 0;
    size_t index = 0;
    for (skip_separators(&data); data.start < data.end && sketch_spend(sketch, 50);
         skip_separators(&data)) {
        const char *letter = memchr(commands, *data.start, 2 * n_commands);
        if (letter) {
            index = (size_t)(letter - commands);
            data.start++;
        } else if (pen.previous == 0 || pen.previous == 'Z') {
            return false;
        } else if (pen.previous == 'M') {
            index++; /* further points after a move are lines */
        }
        const char command = commands[index % n_commands];
        const int n = n_arguments[index % n_commands];
        double values[7] = {0};
        if ((pen.previous == 0 && command != 'M') || !take_arguments(&data, command, values, n))
            return false;
        draw(&pen, command, values, n, index < n_commands ? 0 : sketch->pen);
    }
    return true;
}
