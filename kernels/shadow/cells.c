/* Reads the pixels of a projection, without Bragg spots and invalid pixels, and bins them into
 * square cells. */
#include <assert.h>
#include <string.h>

#include "core/memory.h"
#include "core/parallel.h"
#include "core/tiers.h"
#include "shadow/pixels.h"

/* This many adjacent columns are scanned together, because their sums share a cache line. */
#define COLUMNS_PER_SCAN 8

void shadow_read_sums(const ShadowContext *context, int x, int y, int n, double *sums,
                      double *frames)
{
    const ReticleProjection *projection = context->projection;
    const UnalignedU32 *mask = context->pixel_mask;
    assert(x >= 0 && n <= projection->width - x && y >= 0 && y < projection->height);
    for (int i = 0; i < n; i++) {
        const size_t pixel = (size_t)y * (size_t)projection->width + (size_t)(x + i);
        const double sum = reticle_projection_sum(projection, pixel);
        const bool is_valid = !context->dead_rows[y] && !context->dead_columns[x + i] &&
                              !(mask && is_masked(mask[pixel])) && isfinite(sum);
        sums[i] = is_valid ? sum : 0;
        frames[i] = is_valid ? projection->count[pixel] : 0;
    }
}

static ReadChunk *choose_reader(void)
{
    return CPU_HIGHEST_TIER(reticle_cpu_flags(), shadow_read_chunk, read_chunk);
}

void shadow_read_pixels(const ShadowContext *context, int x, int y, int n, float *photons,
                        float *frames)
{
    assert(x >= 0 && n <= context->projection->width - x);
    assert(y >= 0 && y < context->projection->height);
    if (context->dead_rows[y]) {
        memset(photons, 0, (size_t)n * sizeof *photons);
        memset(frames, 0, (size_t)n * sizeof *frames);
        return;
    }
    ReadChunk *read = choose_reader();
    for (int done = 0; done < n; done += CHUNK_PIXELS)
        read(context, x + done, y, min_int(CHUNK_PIXELS, n - done), photons + done, frames + done);
}

/* A gap holds 0, or a negative mark that was folded as if it were a reading. Either way the whole
 * line has no positive sum. The test reads a double as an integer, which has the same sign. */
static inline bool is_empty(const int64_t *sum)
{
    int64_t bits;
    memcpy(&bits, sum, sizeof bits);
    return bits <= 0;
}

void shadow_find_dead_lines(ShadowContext *context)
{
    const size_t width = (size_t)context->projection->width,
                 height = (size_t)context->projection->height;
    const int64_t *sum = context->projection->sum;
    for (size_t y = 0; y < height; y++) {
        size_t x = 0;
        while (x < width && is_empty(sum + y * width + x))
            x++;
        context->dead_rows[y] = x == width;
    }
    for (size_t first = 0; first < width; first += COLUMNS_PER_SCAN) {
        const size_t n = min_size(COLUMNS_PER_SCAN, width - first);
        memset(context->dead_columns + first, 1, n);
        for (size_t y = 0, n_dead = n; y < height && n_dead > 0; y++) {
            n_dead = 0;
            for (size_t x = first; x < first + n; x++) {
                context->dead_columns[x] &= is_empty(sum + y * width + x);
                n_dead += context->dead_columns[x];
            }
        }
    }
}

typedef struct {
    const ShadowContext *context;
    const Grid *grid;
    ReticleRect area;
} BinningJob;

/* Bins one row of cells: first down each column of pixels, then across each cell. */
static void bin_row(void *data, size_t row, int slot)
{
    const BinningJob *job = data;
    const ReticleRect area = job->area;
    const int cell_size = job->grid->cell_size, chunk_width = CHUNK_PIXELS / cell_size * cell_size;
    const int top = area.y + (int)row * cell_size,
              bottom = min_int(top + cell_size, area.y + area.height);
    for (int left = 0; left < area.width; left += chunk_width) {
        const int n = min_int(chunk_width, area.width - left);
        float photons[CHUNK_PIXELS], frames[CHUNK_PIXELS];
        float column_photons[CHUNK_PIXELS] = {0}, column_frames[CHUNK_PIXELS] = {0};
        for (int y = top; y < bottom; y++) {
            shadow_read_pixels(job->context, area.x + left, y, n, photons, frames);
            for (int x = 0; x < n; x++) {
                column_photons[x] += photons[x];
                column_frames[x] += frames[x];
            }
        }
        size_t cell = grid_index(job->grid, left / cell_size, (int)row);
        for (int first = 0; first < n; first += cell_size, cell++) {
            float cell_photons = 0, cell_exposure = 0;
            for (int x = first; x < first + cell_size; x++) {
                cell_photons += column_photons[x];
                cell_exposure += column_frames[x];
            }
            job->grid->photons[cell] = cell_photons;
            job->grid->exposure[cell] = cell_exposure;
        }
    }
}

bool shadow_bin(const ShadowContext *context, ReticleRect area, int cell_size, Grid *grid,
                ReticleError *error)
{
    /* A frame of RETICLE_MAX_PIXELS has cells of 128 pixels. */
    assert(cell_size >= 1 && cell_size <= CHUNK_PIXELS);
    area = reticle_rect_intersect(area, shadow_frame(context));
    *grid = (Grid){.x = area.x,
                   .y = area.y,
                   .cell_size = cell_size,
                   .columns = (int)divide_up((size_t)area.width, (size_t)cell_size),
                   .rows = (int)divide_up((size_t)area.height, (size_t)cell_size)};
    grid->photons = reticle_alloc(2 * grid_size(grid) + 1, sizeof *grid->photons, error);
    if (!grid->photons)
        return false;
    grid->exposure = grid->photons + grid_size(grid);
    reticle_parallel_for(context->n_threads, (size_t)grid->rows, bin_row,
                         &(BinningJob){context, grid, area});
    return true;
}

int shadow_fine_cell_size(const ShadowContext *context)
{
    return max_int((context->cells.cell_size + FINE_CELLS / 2) / FINE_CELLS, 1);
}

void shadow_box_sum(const Grid *grid, float *values, int radius, float *scratch)
{
    assert(radius >= 0 && values != scratch);
    const ptrdiff_t columns = grid->columns;
    const size_t row_size = (size_t)columns * sizeof *values;
    if (radius == 0)
        return;
    for (int row = 0; row < grid->rows; row++) {
        float *restrict out = memset(scratch + row * columns, 0, row_size);
        const int last = min_int(row + radius, grid->rows - 1);
        for (int other = max_int(row - radius, 0); other <= last; other++)
            for (ptrdiff_t x = 0; x < columns; x++)
                out[x] += values[other * columns + x];
    }
    for (int row = 0; row < grid->rows; row++) {
        float *restrict out = memset(values + row * columns, 0, row_size);
        for (int shift = -radius; shift <= radius; shift++)
            for (ptrdiff_t x = max_int(-shift, 0); x < columns - max_int(shift, 0); x++)
                out[x] += scratch[row * columns + x + shift];
    }
}
