/* A sketch collects the paths that a reader finds in a file, before they are joined into contours.
 * It turns every curve into lines and arcs, in the drawing's coordinates.
 *
 * The first failure is kept, and every later call does nothing. A reader therefore needs to check
 * `failed` only where it would go on for long. */
#pragma once

#include "core/memory.h"
#include "drawing/drawing.h"
#include "drawing/segment.h"

/* In bytes, with the NUL. Longer names of layers are cut. */
#define SKETCH_MAX_NAME 256
/* How deep blocks, groups and uses may be nested. */
#define SKETCH_MAX_DEPTH 100

/* An affine transform: the point (x, y) goes to origin + x * x_axis + y * y_axis. */
typedef struct {
    Point x_axis, y_axis, origin;
} Affine;

typedef struct {
    Segment segment;
    bool is_fitted; /* its start is a point that fitting a curve added */
} SketchSegment;

/* Segments that follow each other. */
typedef struct {
    size_t first, n;
    int layer;
    bool is_filled; /* it closes with a line, unless other paths continue it */
} SketchPath;

typedef struct {
    char name[SKETCH_MAX_NAME];
    bool is_hidden, is_dashed, has_paths;
} SketchLayer;

typedef struct {
    const char *chosen; /* the names of the layers to read, with commas between them, or NULL */
    double unit;        /* in millimetres, or 0 while it is unknown */
    ReticleScratch segments, paths, layers;
    size_t n_segments, n_paths, n_layers;
    size_t work;
    bool failed;
    ReticleError error;

    /* These apply to the next path. A reader sets them. */
    Affine transform;
    int layer;
    bool is_filled;

    Point pen; /* where the path ends so far, before the transform */
} Sketch;

static inline Affine affine_moving(Point to)
{
    return (Affine){1, point_at(0, 1), to};
}

static inline Affine affine_scaling(double x, double y)
{
    return (Affine){x, point_at(0, y), 0};
}

static inline Affine affine_turning(double radians)
{
    return (Affine){point_towards(radians), point_towards(radians) * point_at(0, 1), 0};
}

static inline Point affine_apply(Affine affine, Point point)
{
    return affine.origin + creal(point) * affine.x_axis + cimag(point) * affine.y_axis;
}

/* Returns the transform that applies `inner` and then `outer`. */
static inline Affine affine_chain(Affine outer, Affine inner)
{
    const Affine linear = {outer.x_axis, outer.y_axis, 0};
    return (Affine){affine_apply(linear, inner.x_axis), affine_apply(linear, inner.y_axis),
                    affine_apply(outer, inner.origin)};
}

void sketch_clear(Sketch *sketch);

/* Keeps an error, unless there is one already. */
#define SKETCH_FAIL(sketch, code, ...)                                              \
    ((void)((sketch)->failed || RETICLE_FAIL(&(sketch)->error, code, __VA_ARGS__)), \
     (void)((sketch)->failed = true))

/* Makes room for `count` items in a list and returns it, or returns NULL after any failure. */
void *sketch_extend(Sketch *sketch, ReticleScratch *list, size_t count, size_t size);

/* Counts steps of work, each about as long as reading a byte, so that no file takes more than
 * seconds. Returns false after any failure. */
bool sketch_spend(Sketch *sketch, size_t steps);

/* Returns the index of the layer with this name in any letter case, and adds it if it is new. The
 * layer of index 0 has no name, and stands in after a failure. */
int sketch_find_layer(Sketch *sketch, const char *name);

static inline SketchLayer *sketch_layer(const Sketch *sketch, int layer)
{
    return (SketchLayer *)sketch->layers.data + layer;
}

/* Returns whether the user named this layer. */
bool sketch_names_layer(const Sketch *sketch, const char *name);

/* Fails if the user named a layer that the file lacks. */
void sketch_check_chosen(Sketch *sketch);

/* Writes the names of the layers that have paths, chosen or not, and returns their number. */
size_t sketch_list_layers(const Sketch *sketch, char *list, size_t size);

/* Starts a path. */
void sketch_move(Sketch *sketch, Point to);

/* Continues the path with an arc of any bulge, or with a line if that is 0. */
void sketch_arc(Sketch *sketch, Point to, double bulge);

/* Continues the path with the points that `axes` makes of the unit circle, from the angle `from`
 * and on by `sweep`, in radians. */
void sketch_ellipse(Sketch *sketch, Affine axes, double from, double sweep);

void sketch_bezier(Sketch *sketch, Point first_control, Point second_control, Point to);

/* Continues the path with a smooth curve, between two values of its parameter. */
typedef Point SketchCurve(const void *curve, double parameter);
void sketch_curve(Sketch *sketch, SketchCurve *evaluate, const void *curve, double from, double to);
