/* Finds the checkerboard in the pictures that `reticle calibrate` is given. */
#pragma once

#include "calib/board.h"
#include "outcome.h"

typedef struct {
    int columns, rows; /* inner corners */
    double square;     /* the side of a square, in world units */
} BoardSize;

/* A picture in which the board was found. */
typedef struct {
    char *name;
    int width, height;
    ReticleBoard board; /* with the corners' places in world units */
    bool is_plane;      /* the board lies on the work plane */
} View;

/* Returns an array of View: that of `plane` first, unless it is NULL, and then one for each page of
 * `paths` that is usable. All have one size. The other pages are left out in `outcome`. */
GArray *views_find(const char *plane, char *const *paths, BoardSize size, Outcome *outcome,
                   ReticleError *error);
