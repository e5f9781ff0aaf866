/* Has the caller's function find the board roughly, measures its corners, and sifts the views. */
#include <stdlib.h>
#include <string.h>

#include "core/pixel.h"
#include "core/util.h"
#include "state.h"

/* The finder looks in a copy whose longer side has this many pixels, because it is slow and misses
 * blurred corners in large pictures. A small board needs a larger copy, so the side is doubled
 * until one is found. */
#define FIRST_SEARCH_SIDE 640
#define LAST_SEARCH_SIDE 5120
#define MIN_PICTURE_SIDE 32
/* The fewest corners of a board that is partly outside the picture. */
#define MIN_CORNERS_OF_PART 16

bool reticle_calibrator_set_board(ReticleCalibrator *calibrator, int columns, int rows,
                                  double square, ReticleBoardFinder find, ReticleCameraFitter fit,
                                  ReticleError *error)
{
    if (min_int(columns, rows) < 3 || max_int(columns, rows) > RETICLE_BOARD_MAX_SIDE)
        return RETICLE_FAIL(error, INVALID,
                            "a board has from 3 to %d inner corners along each side",
                            RETICLE_BOARD_MAX_SIDE);
    if (!(square >= 1e-9 && square <= 1e9))
        return RETICLE_FAIL(error, INVALID, "the side of a square must be from 1e-9 to 1e9");
    if (!find || !fit)
        return RETICLE_FAIL(error, INVALID, "the finder or the fitter is NULL");
    calibrator->size = (BoardSize){columns, rows, square};
    calibrator->find = find;
    calibrator->fit = fit;
    return true;
}

static bool has_size(const ReticleBoard *board, BoardSize size)
{
    return (board->columns == size.columns && board->rows == size.rows) ||
           (board->columns == size.rows && board->rows == size.columns);
}

/* A whole board of another size is refused, because its squares may have another size too. */
static bool is_wanted(const ReticleBoard *board, BoardSize size)
{
    if (has_size(board, size))
        return 2 * board->n_corners > (size_t)board->columns * (size_t)board->rows;
    return board->is_cut && board->n_corners >= MIN_CORNERS_OF_PART &&
           min_int(board->columns, board->rows) >= 3;
}

/* Replaces `board` if this search finds a better one. */
static bool search_at(const ReticleCalibrator *calibrator, const ReticleImage *grey, int side,
                      ReticleBoard *board, ReticleError *error)
{
    const BoardSize size = calibrator->size;
    int grid[2] = {size.columns, size.rows};
    ReticleBoard measured = {0};
    double *rough = reticle_alloc((size_t)RETICLE_BOARD_MAX_SIDE * RETICLE_BOARD_MAX_SIDE,
                                  sizeof(double[2]), error);
    const bool has_run =
        rough && calibrator->find(calibrator->data, grey, side, grid, rough, error) &&
        (grid[0] == 0 || reticle_board_measure(grey, rough, grid[0], grid[1], &measured, error));
    reticle_free(rough);
    if (!has_run)
        return false;
    if (is_wanted(&measured, size) || measured.n_corners > board->n_corners) {
        reticle_free(board->corners);
        *board = measured;
    } else {
        reticle_free(measured.corners);
    }
    return true;
}

static bool find_board(ReticleCalibrator *calibrator, const ReticleImage *grey, ReticleBoard *board,
                       ReticleError *error)
{
    const BoardSize size = calibrator->size;
    for (int side = FIRST_SEARCH_SIDE;
         side <= LAST_SEARCH_SIDE && min_int(grey->width, grey->height) >= MIN_PICTURE_SIDE;
         side *= 2) {
        if (!search_at(calibrator, grey, side, board, error))
            return false;
        if (is_wanted(board, size))
            return true;
        if (side >= max_int(grey->width, grey->height))
            break;
    }
    if (board->n_corners < MIN_CORNERS_OF_PART || has_size(board, size))
        return RETICLE_FAIL(error, NOT_FOUND,
                            "no board of %dx%d inner corners was found; it must be in focus, free "
                            "of glare, and have squares of 8 pixels or more",
                            size.columns, size.rows);
    reticle_error_set(&calibrator->other_board, RETICLE_ERROR_NOT_FOUND,
                      "no board of %dx%d inner corners was found, but one of %dx%d; --board counts "
                      "the points where four squares meet, and none may be hidden",
                      size.columns, size.rows, max_int(board->columns, board->rows),
                      min_int(board->columns, board->rows));
    calibrator->n_other_boards++;
    if (error)
        *error = calibrator->other_board;
    return false;
}

bool reticle_calibrator_add_view(ReticleCalibrator *calibrator, const ReticleImage *grey,
                                 const char *name, bool is_plane, ReticleError *error)
{
    if (!pixel_check_image(grey, error))
        return false;
    if (grey->format != RETICLE_FORMAT_U8 && grey->format != RETICLE_FORMAT_U16)
        return RETICLE_FAIL(error, INVALID, "a view must be U8 or U16");
    if (!calibrator->find || (is_plane && calibrator->n_views > 0))
        return RETICLE_FAIL(error, INVALID, "the board must come first, and then the plane's view");
    if (calibrator->n_views - calibrator->views->is_plane >= RETICLE_CALIBRATOR_MAX_VIEWS)
        return RETICLE_FAIL(error, TOO_LARGE, "there are over %d views; 15 to 30 are enough",
                            RETICLE_CALIBRATOR_MAX_VIEWS);
    View view = {strdup(name ? name : "a view"), grey->width, grey->height, .is_plane = is_plane};
    if (!view.name)
        return RETICLE_FAIL(error, NO_MEMORY, "no memory for a view's name");
    if (!find_board(calibrator, grey, &view.board, error)) {
        free(view.name);
        reticle_free(view.board.corners);
        return false;
    }
    for (size_t i = 0; i < view.board.n_corners; i++) {
        view.board.corners[i].world_x *= calibrator->size.square;
        view.board.corners[i].world_y *= calibrator->size.square;
    }
    calibrator->views[calibrator->n_views++] = view;
    return true;
}

static size_t count_of_size(const ReticleCalibrator *calibrator, const View *model)
{
    size_t n = 0;
    for (size_t i = 0; i < calibrator->n_views; i++) {
        const View *view = &calibrator->views[i];
        n += view->width == model->width && view->height == model->height;
    }
    return n;
}

static bool is_copy(const ReticleCalibrator *calibrator, size_t index)
{
    const ReticleBoard *board = &calibrator->views[index].board;
    for (size_t i = 0; i < index; i++) {
        const ReticleBoard *other = &calibrator->views[i].board;
        if (other->n_corners == board->n_corners &&
            other->corners->pixel_x == board->corners->pixel_x &&
            other->corners->pixel_y == board->corners->pixel_y)
            return true;
    }
    return false;
}

/* Keeps the views of the most common size, and each picture once. */
static bool drop_misfits(ReticleCalibrator *calibrator, ReticleError *error)
{
    View usual = calibrator->views[0];
    for (size_t i = 1; i < calibrator->n_views; i++)
        if (count_of_size(calibrator, &calibrator->views[i]) > count_of_size(calibrator, &usual))
            usual = calibrator->views[i];
    for (size_t i = 0; i < calibrator->n_views;) {
        const View *view = &calibrator->views[i];
        const bool fits = view->width == usual.width && view->height == usual.height;
        if (!fits && view->is_plane)
            return RETICLE_FAIL(error, INVALID,
                                "--plane %s has %dx%d pixels, and the views %dx%d; take all "
                                "pictures with the same camera settings",
                                view->name, view->width, view->height, usual.width, usual.height);
        if (!fits)
            calibrator_leave_out(calibrator, i, "it has %dx%d pixels, and the others %dx%d",
                                 view->width, view->height, usual.width, usual.height);
        else if (is_copy(calibrator, i))
            calibrator_leave_out(calibrator, i, "it is a copy of another view");
        else
            i++;
    }
    return true;
}

bool reticle_calibrator_fit_views(ReticleCalibrator *calibrator, bool fits_lens,
                                  ReticleError *error)
{
    if (calibrator->n_other_boards > calibrator->n_views)
        return RETICLE_FAIL(error, NOT_FOUND, "in most views: %s", calibrator->other_board.message);
    if (calibrator->n_views == 0)
        return RETICLE_FAIL(error, NOT_FOUND,
                            "the board was not found in any view; check --board, and that the "
                            "pictures show a checkerboard");
    if (!drop_misfits(calibrator, error))
        return false;
    if (fits_lens)
        return calibrator_fit_lens(calibrator, error);
    const View *view = calibrator->views;
    calibrator->n_views_used = 1;
    return calibrator_fit_plane(calibrator, view->board.corners, view->board.n_corners, view->width,
                                view->height, view->name, false, error);
}
