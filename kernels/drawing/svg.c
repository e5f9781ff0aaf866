/* Reads the shapes of an SVG file. A shape's edge is its geometry, which is the middle of its
 * stroke. */
#include "drawing/formats.h"
#include "drawing/svg_path.h"
#include "drawing/svg_tree.h"

/* CSS's pixel in millimetres. */
#define PIXEL (25.4 / 96)
/* Inkscape had 90 pixels to the inch before this version, and has CSS's since. */
#define INKSCAPE_CSS_VERSION 0.92
#define OLD_INKSCAPE_PIXEL (25.4 / 90)

/* What an element inherits. */
typedef struct {
    Affine transform;
    Point viewport; /* the width and height that percentages refer to */
    Text fill, stroke, dashes, visibility;
    int layer;
    bool is_chosen; /* the user named it, or a group round it */
    int depth;
} Context;

/* The viewport's side that a percentage refers to. */
typedef enum {
    ACROSS,
    DOWN,
    DIAGONAL
} Side;

static void refuse(const SvgTree *tree, const SvgElement *element, const char *attribute)
{
    SKETCH_FAIL(tree->sketch, DAMAGED,
                "line %lu: the attribute %s of <%.50s> is malformed, or has a unit that is no "
                "length; correct it, or save the drawing again",
                element->line, attribute, element->name);
}

/* Reads a length as a number and the millimetres of its unit, which are 0 for a percentage. Returns
 * false if the element has none. */
static bool read_length(const SvgTree *tree, const SvgElement *element, const char *name,
                        double *number, double *unit)
{
    Text rest = svg_attribute(element, name);
    if (rest.start == rest.end || text_is(rest, "auto"))
        return false;
    const bool has_number = text_take_number(&rest, number);
    *unit = text_is(rest, "%") ? 0 : PIXEL;
    /* An attribute's text ends with a NUL. */
    if (has_number && (rest.start == rest.end || *unit == 0 ||
                       (*rest.start >= 'A' && reticle_drawing_parse_unit(rest.start, unit, NULL))))
        return true;
    refuse(tree, element, name);
    return false;
}

/* Returns a length in user units, or `otherwise` if the element has none. */
static double length_of(const SvgTree *tree, const SvgElement *element, const char *name,
                        const Context *context, Side side, double otherwise)
{
    const double sides[] = {creal(context->viewport), cimag(context->viewport),
                            cabs(context->viewport) / M_SQRT2};
    double number, unit;
    if (!read_length(tree, element, name, &number, &unit))
        return otherwise;
    return number * (unit == 0 ? sides[side] / 100 : unit / PIXEL);
}

static Point point_of(const SvgTree *tree, const SvgElement *element, const char *x, const char *y,
                      const Context *context)
{
    const double across = length_of(tree, element, x, context, ACROSS, 0);
    return point_at(across, length_of(tree, element, y, context, DOWN, 0));
}

/* Returns `rx` and `ry`. If one is missing, it equals the other. */
static Point radii_of(const SvgTree *tree, const SvgElement *element, const Context *context)
{
    const double x = length_of(tree, element, "rx", context, ACROSS,
                               length_of(tree, element, "ry", context, DOWN, 0));
    return point_at(x, length_of(tree, element, "ry", context, DOWN, x));
}

/* Shapes */

static void add_oval(Sketch *sketch, Point centre, Point radii)
{
    if (!(creal(radii) > 0 && cimag(radii) > 0))
        return;
    sketch_move(sketch, centre + creal(radii));
    sketch_ellipse(sketch, (Affine){creal(radii), point_at(0, cimag(radii)), centre}, 0, 2 * M_PI);
}

static void add_circle(const SvgTree *tree, const SvgElement *element, const Context *context)
{
    const double radius = length_of(tree, element, "r", context, DIAGONAL, 0);
    add_oval(tree->sketch, point_of(tree, element, "cx", "cy", context), point_at(radius, radius));
}

static void add_ellipse(const SvgTree *tree, const SvgElement *element, const Context *context)
{
    const Point centre = point_of(tree, element, "cx", "cy", context);
    add_oval(tree->sketch, centre, radii_of(tree, element, context));
}

/* Programs put a white rectangle behind a drawing, as its paper. */
static bool is_paper(const SvgElement *element, const Context *context, Point size)
{
    const bool is_white = text_is(context->fill, "white") || text_is(context->fill, "#fff") ||
                          text_is(context->fill, "#ffffff");
    return text_is(svg_attribute(element, "width"), "100%") ||
           (is_white && text_is(context->stroke, "none") &&
            creal(size) >= 0.99 * creal(context->viewport) &&
            cimag(size) >= 0.99 * cimag(context->viewport));
}

static void add_rect(const SvgTree *tree, const SvgElement *element, const Context *context)
{
    const Point size = point_of(tree, element, "width", "height", context);
    if (!(creal(size) > 0 && cimag(size) > 0) || is_paper(element, context, size))
        return;
    const Point centre = point_of(tree, element, "x", "y", context) + size / 2;
    const Point radii = radii_of(tree, element, context);
    const bool is_round = creal(radii) > 0 && cimag(radii) > 0;
    const double x = is_round ? fmin(creal(radii), creal(size) / 2) : 0,
                 y = is_round ? fmin(cimag(radii), cimag(size) / 2) : 0;
    const Point reach = size / 2 - point_at(x, y);
    const Point corners[] = {reach, -conj(reach), -reach, conj(reach)};
    sketch_move(tree->sketch, centre + corners[3] + x);
    for (int i = 0; i < 4; i++) {
        const Affine axes = {x, point_at(0, y), centre + corners[i]};
        sketch_arc(tree->sketch, affine_apply(axes, point_towards(i * M_PI_2)), 0);
        if (is_round)
            sketch_ellipse(tree->sketch, axes, i * M_PI_2, M_PI_2);
    }
}

static void add_line(const SvgTree *tree, const SvgElement *element, const Context *context)
{
    if (text_is(context->stroke, "none"))
        return;
    sketch_move(tree->sketch, point_of(tree, element, "x1", "y1", context));
    sketch_arc(tree->sketch, point_of(tree, element, "x2", "y2", context), 0);
}

static void add_points(const SvgTree *tree, const SvgElement *element, const Context *context)
{
    Text rest = svg_attribute(element, "points");
    Point first = 0;
    size_t n = 0;
    for (double x, y; sketch_spend(tree->sketch, 50) && svg_take_number(&rest, &x); n++) {
        if (!svg_take_number(&rest, &y)) {
            refuse(tree, element, "points");
        } else if (n == 0) {
            first = point_at(x, y);
            sketch_move(tree->sketch, first);
        } else {
            sketch_arc(tree->sketch, point_at(x, y), 0);
        }
    }
    if (rest.start < rest.end)
        refuse(tree, element, "points");
    if (n > 0 && strcmp(element->name, "polygon") == 0)
        sketch_arc(tree->sketch, first, 0);
}

static void add_path(const SvgTree *tree, const SvgElement *element, const Context *context)
{
    if (!svg_add_path(tree->sketch, svg_attribute(element, "d")))
        refuse(tree, element, "d");
}

typedef void AddShape(const SvgTree *tree, const SvgElement *element, const Context *context);

static AddShape *function_for(const char *name)
{
    static const struct {
        const char *name;
        AddShape *add;
    } shapes[] = {
        {"path", add_path}, {"circle", add_circle},   {"ellipse", add_ellipse}, {"rect", add_rect},
        {"line", add_line}, {"polyline", add_points}, {"polygon", add_points},
    };
    for (size_t i = 0; i < N_ELEMENTS(shapes); i++)
        if (strcmp(name, shapes[i].name) == 0)
            return shapes[i].add;
    return NULL;
}

/* Viewports */

/* Gives the corner and the size of an element's viewBox. Returns false if it has none. */
static bool read_view_box(const SvgTree *tree, const SvgElement *element, Point *corner,
                          Point *size)
{
    Text rest = svg_attribute(element, "viewBox");
    if (rest.start == rest.end)
        return false;
    double v[4] = {0};
    for (int i = 0; i < 4; i++)
        svg_take_number(&rest, &v[i]);
    *corner = point_at(v[0], v[1]);
    *size = point_at(v[2], v[3]);
    if (rest.start < rest.end || !(v[2] > 0 && v[3] > 0))
        refuse(tree, element, "viewBox");
    return !tree->sketch->failed;
}

/* Returns the scales along x and y with which an element fits its viewBox into a viewport. */
static Point scales_of(const SvgElement *element, Point box, Point viewport)
{
    const char *aspect = svg_attribute(element, "preserveAspectRatio").start;
    const double x = creal(viewport) / creal(box), y = cimag(viewport) / cimag(box);
    if (strstr(aspect, "none"))
        return point_at(x, y);
    return (strstr(aspect, "slice") ? fmax(x, y) : fmin(x, y)) * point_at(1, 1);
}

/* Returns the share of the spare room that lies before a viewBox: 0, a half or 1. */
static double alignment_of(const SvgElement *element, const char *at_start, const char *at_end)
{
    const char *aspect = svg_attribute(element, "preserveAspectRatio").start;
    if (strstr(aspect, at_start))
        return 0;
    return strstr(aspect, at_end) ? 1 : 0.5;
}

/* Enters an inner <svg> or a <symbol>. `use` is the element that places it, or NULL. */
static void enter_viewport(const SvgTree *tree, const SvgElement *element, const SvgElement *use,
                           Context *context)
{
    double width = length_of(tree, element, "width", context, ACROSS, creal(context->viewport)),
           height = length_of(tree, element, "height", context, DOWN, cimag(context->viewport));
    if (use) {
        width = length_of(tree, use, "width", context, ACROSS, width);
        height = length_of(tree, use, "height", context, DOWN, height);
    }
    Affine inner = affine_moving(point_of(tree, element, "x", "y", context));
    Point corner, box;
    context->viewport = point_at(width, height);
    if (read_view_box(tree, element, &corner, &box)) {
        const Point scales = scales_of(element, box, context->viewport);
        inner.origin +=
            point_at((width - creal(scales) * creal(box)) * alignment_of(element, "xMin", "xMax"),
                     (height - cimag(scales) * cimag(box)) * alignment_of(element, "YMin", "YMax"));
        inner = affine_chain(affine_chain(inner, affine_scaling(creal(scales), cimag(scales))),
                             affine_moving(-corner));
        context->viewport = box;
    }
    context->transform = affine_chain(context->transform, inner);
}

/* Returns the root's width or height in millimetres, or 0 if it is no true length. Programs differ
 * on the size of a pixel, so that counts only if `pixel` is known. */
static double page_side(const SvgTree *tree, const char *name, double pixel)
{
    double number, unit;
    if (!read_length(tree, tree->root, name, &number, &unit))
        return 0;
    return fmax(number, 0) * (unit == PIXEL ? pixel : unit);
}

/* The drawing's coordinates are the root's user units, with y reversed. This finds their length. */
static void enter_root(const SvgTree *tree, Context *context)
{
    Text inkscape = svg_attribute(tree->root, "inkscape:version");
    double version, pixel = 0;
    if (text_take_number(&inkscape, &version))
        pixel = version < INKSCAPE_CSS_VERSION ? OLD_INKSCAPE_PIXEL : PIXEL;
    const double width = page_side(tree, "width", pixel), height = page_side(tree, "height", pixel);
    Point corner, scales = 0;
    if (!read_view_box(tree, tree->root, &corner, &context->viewport)) {
        context->viewport = point_of(tree, tree->root, "width", "height", context);
        if (width > 0 || height > 0)
            scales = pixel > 0 ? pixel : PIXEL;
    } else if (width > 0 && height > 0) {
        scales = scales_of(tree->root, context->viewport, point_at(width, height));
    } else {
        scales = width / creal(context->viewport) + height / cimag(context->viewport);
    }
    context->transform = affine_scaling(1, cimag(scales) > 0 ? -cimag(scales) / creal(scales) : -1);
    if (tree->sketch->unit == 0)
        tree->sketch->unit = creal(scales);
}

/* The tree */

/* A group at the top is a layer, as is any that Inkscape marks as one. The user may name any other
 * element too. Returns whether the user named this one. */
static bool find_layer(const SvgTree *tree, const SvgElement *element, Context *context)
{
    static const char *const attributes[] = {"inkscape:label", "data-name", "id"};
    bool is_layer =
        strcmp(element->name, "g") == 0 &&
        (context->layer == 0 || text_is(svg_attribute(element, "inkscape:groupmode"), "layer"));
    bool is_chosen = false;
    for (size_t i = 0; i < N_ELEMENTS(attributes); i++) {
        const char *name = svg_attribute(element, attributes[i]).start;
        const bool is_named = sketch_names_layer(tree->sketch, name);
        if (is_named || (is_layer && *name)) {
            context->layer = sketch_find_layer(tree->sketch, name);
            is_layer = false;
        }
        is_chosen |= is_named;
    }
    context->is_chosen |= is_chosen;
    return is_chosen;
}

/* Takes the element's own properties into the context. Returns false if it is not displayed. */
static bool enter(const SvgTree *tree, const SvgElement *element, Context *context)
{
    Sketch *sketch = tree->sketch;
    if (++context->depth > SKETCH_MAX_DEPTH)
        SKETCH_FAIL(sketch, INVALID, "line %lu: a <use> leads back to itself", element->line);
    const bool is_named = find_layer(tree, element, context);
    const Text none = text_of("none");
    if (text_is(svg_property(tree, element, "display", text_of("")), "none") && !is_named)
        return false;
    context->fill = svg_property(tree, element, "fill", context->fill);
    context->stroke = svg_property(tree, element, "stroke", context->stroke);
    context->dashes = svg_property(tree, element, "stroke-dasharray", context->dashes);
    context->visibility = svg_property(tree, element, "visibility", context->visibility);
    const Text transform = svg_property(tree, element, "transform", none);
    Affine own;
    if (!svg_parse_transform(transform, &own))
        refuse(tree, element, "transform");
    context->transform = affine_chain(context->transform, own);
    return sketch_spend(sketch, 100 + 10 * text_length(transform));
}

static void add_shape(const SvgTree *tree, const SvgElement *element, const Context *context)
{
    Sketch *sketch = tree->sketch;
    sketch->transform = context->transform;
    sketch->layer = context->layer;
    sketch->is_filled = !text_is(context->fill, "none") && strcmp(element->name, "line") != 0;
    sketch_layer(sketch, context->layer)->has_paths = true;
    /* Centre lines, hidden edges and bend lines are drawn with dashes. */
    const bool is_dashed = !text_is(context->dashes, "none") && !text_is(context->dashes, "0");
    const bool has_stroke = !text_is(context->stroke, "none") && !is_dashed;
    const bool has_fill = sketch->is_filled && !(is_dashed && text_length(context->fill) == 0);
    if ((has_stroke || has_fill) && text_is(context->visibility, "visible") &&
        (!sketch->chosen || context->is_chosen))
        function_for(element->name)(tree, element, context);
}

static void add_element(const SvgTree *tree, const SvgElement *element, const SvgElement *use,
                        Context context);

static void add_use(const SvgTree *tree, const SvgElement *use, Context context)
{
    Text link = svg_attribute(use, "href");
    if (link.start == link.end)
        link = svg_attribute(use, "xlink:href");
    const SvgElement *target =
        text_starts_with(link, "#") ? svg_find(tree, (Text){link.start + 1, link.end}) : NULL;
    if (!target) {
        SKETCH_FAIL(tree->sketch, INVALID,
                    "line %lu: a <use> refers to \"%.*s\", which is not in the file; embed it",
                    use->line, TEXT_ARGUMENTS(link));
        return;
    }
    context.transform =
        affine_chain(context.transform, affine_moving(point_of(tree, use, "x", "y", &context)));
    add_element(tree, target, use, context);
}

/* `use` is the element that refers to this one, or NULL. Definitions, text, pictures and markers
 * are passed over. */
static void add_element(const SvgTree *tree, const SvgElement *element, const SvgElement *use,
                        Context context)
{
    const Text name = text_of(element->name);
    const bool is_viewport = text_is(name, "svg") || (use && text_is(name, "symbol"));
    const bool is_group =
        is_viewport || text_is(name, "g") || text_is(name, "a") || text_is(name, "switch");
    const bool is_shape = function_for(element->name) != NULL;
    if (!sketch_spend(tree->sketch, 20) || !(is_group || is_shape || text_is(name, "use")) ||
        !enter(tree, element, &context))
        return;
    if (is_shape)
        add_shape(tree, element, &context);
    else if (!is_group)
        add_use(tree, element, context);
    if (is_viewport && element->parent)
        enter_viewport(tree, element, use, &context);
    for (const SvgElement *child = is_group ? element->first_child : NULL;
         child && !tree->sketch->failed; child = child->next_sibling)
        add_element(tree, child, NULL, context);
}

void svg_read(Sketch *sketch, Text file)
{
    SvgTree tree;
    svg_tree_parse(&tree, sketch, file);
    if (!sketch->failed) {
        /* The fill that no element states is black. */
        Context context = {.fill = text_of(""),
                           .stroke = text_of("none"),
                           .dashes = text_of("none"),
                           .visibility = text_of("visible")};
        enter_root(&tree, &context);
        add_element(&tree, tree.root, NULL, context);
    }
    svg_tree_clear(&tree);
}
