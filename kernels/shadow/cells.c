/* Reads the pixels of a projection, without Bragg spots and invalid pixels, and bins them into
 * square cells. */
#include <assert.h>
#include <string.h>

#include "core/memory.h"
#include "core/parallel.h"
#include "shadow/context.h"
#include "shadow/tuning.h"

/* The most pixels of a row that are binned at once, in buffers on the stack. */
#define CHUNK_PIXELS 1024
/* A pixel with more photons than this is invalid, so that their squares fit in a float. */
#define MAX_PHOTONS 1e12F
/* This many adjacent columns are scanned together, because their sums share a cache line. */
#define COLUMNS_PER_SCAN 8

#define READ_MAX(Type)                                                          \
    for (int i = 0; i < n; i++)                                                 \
        largest[i] = (float)((const Type *)projection->max)[first + (size_t)i]; \
    break

/* Converts `n` pixels of the projection's maximum plane to float, starting at index `first`. */
static void read_max(const ReticleProjection *projection, size_t first, int n,
                     float *restrict largest)
{
    switch (projection->format) {
    case RETICLE_FORMAT_U8:
        READ_MAX(uint8_t);
    case RETICLE_FORMAT_U16:
        READ_MAX(uint16_t);
    case RETICLE_FORMAT_U32:
        READ_MAX(uint32_t);
    case RETICLE_FORMAT_S8:
        READ_MAX(int8_t);
    case RETICLE_FORMAT_S16:
        READ_MAX(int16_t);
    case RETICLE_FORMAT_S32:
        READ_MAX(int32_t);
    case RETICLE_FORMAT_F32:
        READ_MAX(float);
    default:
        assert(projection->format == RETICLE_FORMAT_F64);
        READ_MAX(double);
    }
}

/* Converts `n` pixels of the projection's sum plane to float, starting at index `first`. */
static void read_sum(const ReticleProjection *projection, size_t first, int n, float *restrict out)
{
    if (!reticle_format_info(projection->format)->is_integer) {
        const double *sums = reticle_projection_float_sums(projection) + first;
        for (int i = 0; i < n; i++)
            out[i] = (float)sums[i];
        return;
    }
    /* Neither SSE2 nor AVX2 converts 64-bit integers, so a sum is converted in two halves. The low
     * half is signed, which keeps a small negative sum exact. */
    const int64_t *sums = projection->sum + first;
    for (int i = 0; i < n; i++) {
        const uint64_t bits = (uint64_t)sums[i];
        out[i] = (float)(int32_t)((bits + 0x80000000U) >> 32) * 0x1p32F + (float)(int32_t)bits;
    }
}

static inline bool is_masked(uint32_t word)
{
    return (word & RETICLE_MASK_BAD & ~RETICLE_MASK_USER) != 0;
}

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

/* Returns `a` if `condition` is 1, and `b` if it is 0. GCC turns `?:` on floats into branches here,
 * which keeps it from vectorising the loop. */
static inline float select_float(int32_t condition, float a, float b)
{
    union {
        float number;
        int32_t bits;
    } first = {a}, second = {b};
    first.bits = (first.bits & -condition) | (second.bits & ~-condition);
    return first.number;
}

static void read_chunk(const ShadowContext *context, int x, int y, int n, float *restrict photons,
                       float *restrict frames)
{
    const ReticleProjection *projection = context->projection;
    const size_t first = (size_t)y * (size_t)projection->width + (size_t)x;
    const int32_t *counts = (const int32_t *)projection->count + first;
    const uint8_t *dead = context->dead_columns + x;
    const UnalignedU32 *mask = context->pixel_mask ? context->pixel_mask + first : NULL;
    const float offset = (float)context->response.offset,
                scale = (float)(1 / context->response.gain),
                read_variance = context->response.read_variance;
    float maxima[CHUNK_PIXELS];
    read_sum(projection, first, n, photons);
    read_max(projection, first, n, maxima);
    if (mask) {
        for (int i = 0; i < n; i++)
            frames[i] = (float)(counts[i] & -(int32_t)((dead[i] == 0) & !is_masked(mask[i])));
    } else {
        for (int i = 0; i < n; i++)
            frames[i] = (float)(counts[i] & -(int32_t)(dead[i] == 0));
    }

    /* The test for a spot is multiplied through by the number of other frames, to save a division.
     * The conditions are joined with & and not &&, so that the compiler vectorises the loop. */
    for (int i = 0; i < n; i++) {
        const float count = frames[i], n_others = count - 1;
        const float total = (photons[i] - offset * count) * scale,
                    largest = (maxima[i] - offset) * scale, others = total - largest;
        const float excess = (largest - SPOT_PHOTONS) * n_others - others,
                    variance = (others + read_variance * n_others) * n_others;
        const int32_t has_spot = (count >= SPOT_MIN_FRAMES) & (excess > 0) &
                                 (excess * excess > SPOT_DEVIATIONS * SPOT_DEVIATIONS * variance);
        const float kept = total - select_float(has_spot, largest, 0);
        /* The second comparison also fails for NaN. */
        const int32_t is_valid = (count > 0) & (fabsf(kept) < MAX_PHOTONS);
        photons[i] = select_float(is_valid, kept, 0);
        frames[i] = select_float(is_valid, count - select_float(has_spot, 1, 0), 0);
    }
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
    for (int done = 0; done < n; done += CHUNK_PIXELS)
        read_chunk(context, x + done, y, min_int(CHUNK_PIXELS, n - done), photons + done,
                   frames + done);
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
