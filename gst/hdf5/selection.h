/* The part of a stack that one side of a virtual dataset's mapping selects: a set of planes, and
 * the same rectangle in each. HDF5 pairs the k-th selected plane of one side with the k-th of the
 * other, so a selection converts between k and a plane's coordinates. */
#pragma once

#include "stack.h"

/* The selected indices of one dimension: `n` in all, in blocks of `block` consecutive ones. The
 * first block begins at `start`, and each further one `stride` indices after the one before. */
typedef struct {
    hsize_t start, stride, block, n;
} Hyperslab;

typedef struct {
    int n_axes;      /* the number of leading dimensions */
    Hyperslab *axes; /* one for each */
    /* NULL if `axes` is the selection. Otherwise `axes` is its bounding box, and this lists the
     * planes of the box that are selected. */
    GArray *spans;
    guint64 n_planes;
    Area area;
} Selection;

void selection_clear(Selection *selection);

/* Selects all of a stack. */
void selection_of_stack(Selection *selection, const Stack *stack);

/* Reads a dataspace's hyperslab selection, and leaves out the indices of the first dimension from
 * `limit` on. Returns false if the selection is not one rectangle in each of its planes, is
 * unlimited in another dimension than the first, or is too large. Clear it in either case. */
bool selection_read(Selection *selection, hid_t space, hsize_t limit);

/* Returns false if the plane at `coordinates` is not selected, and otherwise sets `*k`. */
bool selection_find(const Selection *selection, const hsize_t *coordinates, guint64 *k);

/* Sets the coordinates of the k-th selected plane. */
void selection_coordinates(const Selection *selection, guint64 k, hsize_t *coordinates);

/* Returns the number of planes that one block of the first dimension selects. */
guint64 selection_planes_per_block(const Selection *selection);

/* Whether the selection has the stack's rank, and lies within the stack in all dimensions but the
 * first, along which a stack may be short. */
bool selection_fits(const Selection *selection, const Stack *stack);
