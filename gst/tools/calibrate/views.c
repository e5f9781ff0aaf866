/* Reads the pictures, has OpenCV find the board roughly, and measures its corners. */
#include "views.h"

#include "base/files.h"
#include "camera/mix.h"
#include "core/memory.h"
#include "imageio/reader.h"
#include "opencv.h"
#include "tools/cli/terminal.h"

/* OpenCV's time to fit grows with the cube of the number of views. */
#define MAX_VIEWS 300
/* OpenCV looks in a copy whose longer side has this many pixels, because it is slow and misses
 * blurred corners in large pictures. A small board needs a larger copy, so the side is doubled
 * until one is found. */
#define FIRST_SEARCH_SIDE 640
#define LAST_SEARCH_SIDE 5120
#define MIN_PICTURE_SIDE 32
/* The fewest corners of a board that is partly outside the picture. */
#define MIN_CORNERS_OF_PART 16

typedef struct {
    BoardSize size;
    GArray *views;
    Outcome *outcome;
    guint n_pages, n_other_boards;
    ReticleError other_board; /* why the last board of another size was refused */
} Search;

static void clear_view(void *data)
{
    View *view = data;
    g_free(view->name);
    reticle_free(view->board.corners);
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
           MIN(board->columns, board->rows) >= 3;
}

/* Replaces `board` if this search finds a better one. */
static bool search_at(const ReticleImage *grey, BoardSize size, int side, ReticleBoard *board,
                      ReticleError *error)
{
    g_autoptr(GArray) found =
        opencv_run(grey->data, (size_t)grey->stride * (size_t)grey->height, error,
                   "find %d %d %zu %d %d %d", grey->width, grey->height,
                   reticle_format_info(grey->format)->size, size.columns, size.rows, side);
    if (!found)
        return false;
    const double *numbers = &g_array_index(found, double, 0);
    if (found->len < 2 || found->len != 2 + 2 * numbers[0] * numbers[1])
        return true;
    ReticleBoard measured;
    if (!reticle_board_measure(grey, numbers + 2, (int)numbers[0], (int)numbers[1], &measured,
                               error))
        return false;
    if (is_wanted(&measured, size) || measured.n_corners > board->n_corners) {
        reticle_free(board->corners);
        *board = measured;
    } else {
        reticle_free(measured.corners);
    }
    return true;
}

static bool find_board(Search *search, const ReticleImage *grey, ReticleBoard *board,
                       ReticleError *error)
{
    const BoardSize size = search->size;
    for (int side = FIRST_SEARCH_SIDE;
         side <= LAST_SEARCH_SIDE && MIN(grey->width, grey->height) >= MIN_PICTURE_SIDE;
         side *= 2) {
        if (!search_at(grey, size, side, board, error))
            return false;
        if (is_wanted(board, size))
            return true;
        if (side >= MAX(grey->width, grey->height))
            break;
    }
    if (board->n_corners < MIN_CORNERS_OF_PART || has_size(board, size))
        return RETICLE_FAIL(error, NOT_FOUND,
                            "no board of %dx%d inner corners was found; it must be in focus, free "
                            "of glare, and have squares of 8 pixels or more",
                            size.columns, size.rows);
    reticle_error_set(error, RETICLE_ERROR_NOT_FOUND,
                      "no board of %dx%d inner corners was found, but one of %dx%d; --board counts "
                      "the points where four squares meet, and none may be hidden",
                      size.columns, size.rows, MAX(board->columns, board->rows),
                      MIN(board->columns, board->rows));
    search->n_other_boards++;
    search->other_board = *error;
    return false;
}

static bool add_page(Search *search, PictureFile *file, unsigned page, const char *name,
                     ReticleError *error)
{
    g_auto(Picture) picture = {0};
    ReticleImage grey;
    if (!picture_file_read(file, page, &picture, error) ||
        !reticle_camera_picture(picture.planes, reticle_mix_of_channel(RETICLE_CHANNEL_LUMA), 0,
                                &grey, error))
        return false;
    View view = {.width = grey.width, .height = grey.height};
    const bool is_found = find_board(search, &grey, &view.board, error);
    reticle_free(grey.data);
    if (!is_found) {
        clear_view(&view);
        return false;
    }
    for (size_t i = 0; i < view.board.n_corners; i++) {
        view.board.corners[i].world_x *= search->size.square;
        view.board.corners[i].world_y *= search->size.square;
    }
    view.name = g_strdup(name);
    g_array_append_val(search->views, view);
    return true;
}

static bool add_plane(Search *search, const char *path, ReticleError *error)
{
    g_autoptr(PictureFile) file = picture_file_open(path, error);
    if (!file || !add_page(search, file, 0, path, error))
        return RETICLE_FAIL_IN(error, "--plane %s", path);
    g_array_index(search->views, View, 0).is_plane = true;
    return true;
}

/* Fails only for what would fail every file. */
static bool add_file(Search *search, const char *path, ReticleError *error)
{
    if (!gst_reticle_check_regular_file(path, NULL, error))
        return RETICLE_FAIL_IN(error, "%s", path);
    g_autoptr(PictureFile) file = picture_file_open(path, error);
    if (!file) {
        outcome_leave_out(search->outcome, path, 0, "%s", error->message);
        return true;
    }
    const unsigned n_pages = picture_file_count_pages(file);
    search->n_pages += n_pages;
    if (search->n_pages > MAX_VIEWS)
        return RETICLE_FAIL(error, TOO_LARGE, "there are over %d views; 15 to 30 are enough",
                            MAX_VIEWS);
    for (unsigned page = 0; page < n_pages; page++) {
        g_autofree char *name =
            n_pages > 1 ? g_strdup_printf("%s, page %u", path, page + 1) : g_strdup(path);
        if (add_page(search, file, page, name, error))
            continue;
        if (opencv_is_missing(error))
            return false;
        outcome_leave_out(search->outcome, name, 0, "%s", error->message);
    }
    return true;
}

static guint count_of_size(const GArray *views, const View *model)
{
    guint n = 0;
    for (guint i = 0; i < views->len; i++) {
        const View *view = &g_array_index(views, View, i);
        n += view->width == model->width && view->height == model->height;
    }
    return n;
}

static bool is_copy(const GArray *views, guint index)
{
    const ReticleBoard *board = &g_array_index(views, View, index).board;
    for (guint i = 0; i < index; i++) {
        const ReticleBoard *other = &g_array_index(views, View, i).board;
        if (other->n_corners == board->n_corners &&
            other->corners->pixel_x == board->corners->pixel_x &&
            other->corners->pixel_y == board->corners->pixel_y)
            return true;
    }
    return false;
}

/* Keeps the views of the most common size, and each picture once. */
static bool drop_misfits(GArray *views, Outcome *outcome, ReticleError *error)
{
    View usual = g_array_index(views, View, 0);
    for (guint i = 1; i < views->len; i++)
        if (count_of_size(views, &g_array_index(views, View, i)) > count_of_size(views, &usual))
            usual = g_array_index(views, View, i);
    for (guint i = 0; i < views->len;) {
        const View *view = &g_array_index(views, View, i);
        const bool fits = view->width == usual.width && view->height == usual.height;
        if (!fits && view->is_plane)
            return RETICLE_FAIL(error, INVALID,
                                "--plane %s has %dx%d pixels, and the views %dx%d; take all "
                                "pictures with the same camera settings",
                                view->name, view->width, view->height, usual.width, usual.height);
        if (!fits)
            outcome_leave_out(outcome, view->name, 0, "it has %dx%d pixels, and the others %dx%d",
                              view->width, view->height, usual.width, usual.height);
        else if (is_copy(views, i))
            outcome_leave_out(outcome, view->name, 0, "it is a copy of another view");
        else {
            i++;
            continue;
        }
        g_array_remove_index(views, i);
    }
    return true;
}

static bool find_all(Search *search, const char *plane, char *const *paths, ReticleError *error)
{
    if (plane && !add_plane(search, plane, error))
        return false;
    const guint n_paths = g_strv_length((char **)paths);
    for (guint i = 0; i < n_paths; i++) {
        terminal_progress(i, n_paths, "views");
        if (!(plane && gst_reticle_is_same_file(plane, paths[i])) &&
            !add_file(search, paths[i], error))
            return false;
    }
    terminal_end_progress();
    if (search->n_other_boards > search->views->len) {
        *error = search->other_board;
        return RETICLE_FAIL_IN(error, "in most views");
    }
    if (search->views->len == 0)
        return RETICLE_FAIL(error, NOT_FOUND,
                            "the board was not found in any view; check --board, and that the "
                            "pictures show a checkerboard");
    return drop_misfits(search->views, search->outcome, error);
}

GArray *views_find(const char *plane, char *const *paths, BoardSize size, Outcome *outcome,
                   ReticleError *error)
{
    g_autoptr(GArray) views = g_array_new(FALSE, FALSE, sizeof(View));
    g_array_set_clear_func(views, clear_view);
    Search search = {.size = size, .views = views, .outcome = outcome};
    return find_all(&search, plane, paths, error) ? g_steal_pointer(&views) : NULL;
}
