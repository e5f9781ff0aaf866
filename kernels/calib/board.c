/* Follows a checkerboard's grid from corner to corner. Each corner is predicted from its
 * neighbours, so no model of the camera is needed. */
#include "calib/board.h"

#include <limits.h>
#include <stdlib.h>

#include "calib/corner.h"
#include "calib/leastsquares.h"
#include "calib/tuning.h"
#include "core/memory.h"
#include "core/util.h"

/* The neighbours that predict a corner lie up to this many squares from it. Three rows on one side
 * are the fewest that give a curvature. */
#define NEIGHBOURHOOD 3
#define MIN_NEIGHBOURS 4
/* Fewer corners than this are a chance pattern, and not a board. */
#define MIN_CORNERS 6
/* The grid has room for the largest board on every side of the first corners. */
#define MIDDLE (RETICLE_BOARD_MAX_SIDE + NEIGHBOURHOOD + 1)
#define GRID_SIDE (2 * MIDDLE + 1)

typedef struct {
    GeoPoint at;
    bool is_known;
    int n_neighbours; /* when it was last tried */
} Cell;

typedef struct {
    const ReticleImage *picture;
    Cell (*cells)[GRID_SIDE];
    int left, top, right, bottom; /* the known cells lie within these, inclusive */
    bool is_light;                /* the square after the corner in the middle of the grid */
    bool is_cut;
} Grid;

static int count_neighbours(const Grid *grid, int column, int row)
{
    int n = 0;
    for (int v = -1; v <= 1; v++)
        for (int u = -1; u <= 1; u++)
            n += grid->cells[row + v][column + u].is_known;
    return n;
}

/* Fits a quadratic map to the known corners around a cell, with more weight on the near ones. */
static bool predict(const Grid *grid, int column, int row, CornerMap *map)
{
    LeastSquares x = {.n = 6}, y = {.n = 6};
    int n = 0;
    for (int v = -NEIGHBOURHOOD; v <= NEIGHBOURHOOD; v++)
        for (int u = -NEIGHBOURHOOD; u <= NEIGHBOURHOOD; u++) {
            const Cell *cell = &grid->cells[row + v][column + u];
            if (!cell->is_known)
                continue;
            const double w = 1.0 / (2 + u * u + v * v);
            const double terms[LEAST_SQUARES_MAX_UNKNOWNS] = {w,         w * u,     w * v,
                                                              w * u * u, w * u * v, w * v * v};
            least_squares_add(&x, terms, w * cell->at.x);
            least_squares_add(&y, terms, w * cell->at.y);
            n++;
        }
    /* A curvature that the neighbours do not determine comes out as 0. */
    for (int k = 3; k < 6; k++) {
        x.matrix[k][k] += 1e-6;
        y.matrix[k][k] += 1e-6;
    }
    double a[LEAST_SQUARES_MAX_UNKNOWNS], b[LEAST_SQUARES_MAX_UNKNOWNS];
    if (n < MIN_NEIGHBOURS || !least_squares_solve(&x, 0, a) || !least_squares_solve(&y, 0, b))
        return false;
    *map = (CornerMap){{a[0], b[0]}, {a[1], b[1]}, {a[2], b[2]}, {a[3], b[3]},
                       {a[4], b[4]}, {a[5], b[5]}, false};
    return true;
}

/* Measures a cell's corner, whose colours must alternate with its neighbours'. */
static bool measure(const Grid *grid, int column, int row, CornerMap *map)
{
    return corner_measure(grid->picture, map) &&
           map->is_light == (grid->is_light ^ ((column + row) % 2 == 1));
}

/* Measures each known corner again from where it is, and forgets those that are no corners. */
static void measure_known(Grid *grid)
{
    for (int row = grid->top; row <= grid->bottom; row++)
        for (int column = grid->left; column <= grid->right; column++) {
            Cell *cell = &grid->cells[row][column];
            CornerMap map;
            if (!cell->is_known)
                continue;
            const bool is_predicted = predict(grid, column, row, &map);
            map.at = cell->at;
            cell->is_known = is_predicted && measure(grid, column, row, &map);
            cell->at = map.at;
        }
}

static void include(Grid *grid, int column, int row)
{
    grid->left = min_int(grid->left, column);
    grid->right = max_int(grid->right, column);
    grid->top = min_int(grid->top, row);
    grid->bottom = max_int(grid->bottom, row);
}

/* Looks for the corner of an unknown cell, if it has gained a neighbour since the last try. */
static bool try_cell(Grid *grid, int column, int row)
{
    Cell *cell = &grid->cells[row][column];
    const int n_neighbours = count_neighbours(grid, column, row);
    CornerMap map;
    if (cell->is_known || n_neighbours < 2 || n_neighbours <= cell->n_neighbours ||
        abs(column - MIDDLE) >= RETICLE_BOARD_MAX_SIDE ||
        abs(row - MIDDLE) >= RETICLE_BOARD_MAX_SIDE || !predict(grid, column, row, &map))
        return false;
    cell->n_neighbours = n_neighbours;
    if (!measure(grid, column, row, &map)) {
        const double margin = CORNER_REACH / 2 * hypot(map.du.x, map.du.y);
        grid->is_cut |= fmin(map.at.x, grid->picture->width - 1 - map.at.x) < margin ||
                        fmin(map.at.y, grid->picture->height - 1 - map.at.y) < margin;
        return false;
    }
    cell->at = map.at;
    cell->is_known = true;
    include(grid, column, row);
    return true;
}

static void grow(Grid *grid)
{
    for (bool has_grown = true; has_grown;) {
        const Grid before = *grid;
        has_grown = false;
        for (int row = before.top - 1; row <= before.bottom + 1; row++)
            for (int column = before.left - 1; column <= before.right + 1; column++)
                has_grown |= try_cell(grid, column, row);
    }
}

/* Shrinks the bounds to the known cells, and returns their number. `du` and `dv` become the sums of
 * the steps between neighbours. */
static size_t survey(Grid *grid, GeoPoint *du, GeoPoint *dv)
{
    const Grid before = *grid;
    grid->left = grid->top = INT_MAX;
    grid->right = grid->bottom = 0;
    size_t n = 0;
    for (int row = before.top; row <= before.bottom; row++)
        for (int column = before.left; column <= before.right; column++) {
            const Cell *cell = &grid->cells[row][column], *right = &grid->cells[row][column + 1],
                       *below = &grid->cells[row + 1][column];
            if (!cell->is_known)
                continue;
            n++;
            include(grid, column, row);
            if (right->is_known)
                *du =
                    (GeoPoint){du->x + right->at.x - cell->at.x, du->y + right->at.y - cell->at.y};
            if (below->is_known)
                *dv =
                    (GeoPoint){dv->x + below->at.x - cell->at.x, dv->y + below->at.y - cell->at.y};
        }
    return n;
}

static bool list_corners(Grid *grid, ReticleBoard *board, ReticleError *error)
{
    GeoPoint du = {0}, dv = {0};
    const size_t n = survey(grid, &du, &dv);
    board->corners = reticle_alloc(n, sizeof *board->corners, error);
    if (!board->corners)
        return false;
    const bool is_swapped = fabs(dv.x) * hypot(du.x, du.y) > fabs(du.x) * hypot(dv.x, dv.y);
    const GeoPoint dx = is_swapped ? dv : du, dy = is_swapped ? du : dv;
    const double x_sign = copysign(1, dx.x),
                 y_sign = x_sign * copysign(1, dx.y * dy.x - dx.x * dy.y);
    for (int row = grid->top; row <= grid->bottom; row++)
        for (int column = grid->left; column <= grid->right; column++) {
            const Cell *cell = &grid->cells[row][column];
            const double u = column - (grid->left + grid->right) / 2.0,
                         v = row - (grid->top + grid->bottom) / 2.0;
            if (cell->is_known)
                board->corners[board->n_corners++] =
                    (ReticlePointPair){cell->at.x, cell->at.y, x_sign * (is_swapped ? v : u),
                                       y_sign * (is_swapped ? u : v)};
        }
    const int width = grid->right - grid->left + 1, height = grid->bottom - grid->top + 1;
    board->columns = is_swapped ? height : width;
    board->rows = is_swapped ? width : height;
    board->is_cut = grid->is_cut;
    return true;
}

/* Forgets the grid, and starts it again from one square of the rough grid: `upper` and `lower` each
 * have two of its corners. Returns false if that is no square of a board. */
static bool start_from(Grid *grid, const double *upper, const double *lower)
{
    for (int row = grid->top - 1; row <= grid->bottom + 1; row++)
        for (int column = grid->left - 1; column <= grid->right + 1; column++)
            grid->cells[row][column] = (Cell){0};
    grid->left = grid->top = MIDDLE;
    grid->right = grid->bottom = MIDDLE + 1;
    grid->is_cut = false;
    for (size_t k = 0; k < 2; k++) {
        grid->cells[MIDDLE][MIDDLE + k] =
            (Cell){{upper[2 * k], upper[2 * k + 1]}, .is_known = true};
        grid->cells[MIDDLE + 1][MIDDLE + k] =
            (Cell){{lower[2 * k], lower[2 * k + 1]}, .is_known = true};
    }
    CornerMap map;
    if (!predict(grid, MIDDLE, MIDDLE, &map) || !corner_measure(grid->picture, &map))
        return false;
    grid->is_light = map.is_light;
    measure_known(grid);
    return count_neighbours(grid, MIDDLE, MIDDLE) == 4;
}

static bool is_board(Grid grid)
{
    GeoPoint du = {0}, dv = {0};
    return survey(&grid, &du, &dv) >= MIN_CORNERS;
}

/* A rough grid may skip a row or run off the board, so only one of its squares is trusted. */
static bool follow(Grid *grid, const double *rough, size_t columns, size_t rows)
{
    for (size_t k = 0; k < (columns - 1) * (rows - 1); k++) {
        const size_t column = (k + (columns - 1) / 2) % (columns - 1),
                     row = (k / (columns - 1) + (rows - 1) / 2) % (rows - 1);
        const double *upper = rough + 2 * (row * columns + column);
        if (!start_from(grid, upper, upper + 2 * columns))
            continue;
        grow(grid);
        /* Only now does every corner have the neighbours that give it its curvature. */
        measure_known(grid);
        if (is_board(*grid))
            return true;
    }
    return false;
}

bool reticle_board_measure(const ReticleImage *picture, const double *rough, int columns, int rows,
                           ReticleBoard *board, ReticleError *error)
{
    *board = (ReticleBoard){0};
    if (picture->format != RETICLE_FORMAT_U8 && picture->format != RETICLE_FORMAT_U16)
        return RETICLE_FAIL(error, INVALID, "a board's picture must have 8 or 16 bits");
    if (min_int(columns, rows) < 2 || max_int(columns, rows) > RETICLE_BOARD_MAX_SIDE)
        return RETICLE_FAIL(error, INVALID, "a board has 2 to %d corners a side, and not %dx%d",
                            RETICLE_BOARD_MAX_SIDE, columns, rows);
    Grid grid = {.picture = picture,
                 .cells = reticle_alloc_zeroed(GRID_SIDE, sizeof *grid.cells, error),
                 .left = MIDDLE,
                 .top = MIDDLE,
                 .right = MIDDLE,
                 .bottom = MIDDLE};
    if (!grid.cells)
        return false;
    const bool is_listed =
        !follow(&grid, rough, (size_t)columns, (size_t)rows) || list_corners(&grid, board, error);
    reticle_free(grid.cells);
    return is_listed;
}
