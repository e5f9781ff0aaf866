/* Measures all inner corners of a checkerboard in a picture, given a rough grid of some of them. */
#pragma once

#include "calib/calibrator.h"
#include "calib/pointpair.h"
#include "core/image.h"

typedef struct {
    /* Each corner's pixel, and its place on the board in squares. The origin is the middle of the
     * corners that were found. x runs along the side of the board that is nearer to the picture's
     * rows, to the right, and y runs up. */
    ReticlePointPair *corners;
    size_t n_corners;
    int columns, rows; /* the extent of the corners */
    bool is_cut;       /* the board may go on outside the picture */
} ReticleBoard;

/* `rough` has x and y for `columns` by `rows` neighbouring corners, row by row, each within about a
 * tenth of a square. The grid is followed from one true square of these to
 * the board's ends. `picture` is U8 or U16. The caller frees `board->corners` with
 * reticle_free(). A board with no corner is no error. */
RETICLE_API bool reticle_board_measure(const ReticleImage *picture, const double *rough,
                                       int columns, int rows, ReticleBoard *board,
                                       ReticleError *error);
