#include <math.h>
#include <string.h>

#include "core/parallel.h"
#include "shadow/survey.h"

#define CHUNK 1024
/* A pixel's largest frame holds a spot if it is this far above the mean of the others: in standard
 * deviations, and in counts besides. */
#define SPOT_DEVIATIONS 4.0F
#define SPOT_COUNTS 4.0F
/* Fewer frames do not tell a spot from the rest. */
#define LEAST_FRAMES 3

#define READ_MAX(Type)                                                          \
    for (int i = 0; i < n; i++)                                                 \
        largest[i] = (float)((const Type *)projection->max)[first + (size_t)i]; \
    break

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
    default:
        READ_MAX(int32_t);
    }
}

void shadow_read_pixels(const Survey *survey, int x, int y, int n, float *restrict counts,
                        float *restrict frames)
{
    const ReticleProjection *projection = survey->projection;
    const size_t first = (size_t)y * (size_t)projection->width + (size_t)x;
    const int64_t *sums = projection->sum + first;
    const int32_t *n_frames = (const int32_t *)projection->count + first;
    const uint8_t *dead = survey->dead_columns + x;
    read_max(projection, first, n, counts);
    for (int i = 0; i < n; i++) {
        /* In two halves, which vectors can convert. */
        const float sum =
            (float)(int32_t)(sums[i] >> 31) * 0x1p31F + (float)(int32_t)(sums[i] & INT32_MAX);
        const float total = sums[i] >> 63 ? 0 : sum, count = (float)n_frames[i],
                    rest = total - counts[i], mean = max_float(rest, 0) / max_float(count - 1, 1),
                    excess = counts[i] - mean - SPOT_COUNTS;
        const bool spot = (count >= LEAST_FRAMES) & (excess > 0) &
                          (excess * excess > SPOT_DEVIATIONS * SPOT_DEVIATIONS * mean);
        const bool valid = (count > 0) & (dead[i] == 0);
        counts[i] = !valid ? 0 : spot ? max_float(rest, 0) : total;
        frames[i] = !valid ? 0 : spot ? count - 1 : count;
    }
    const LooseU32 *mask = survey->pixel_mask ? survey->pixel_mask + first : NULL;
    for (int i = 0; mask && i < n; i++) {
        const bool bad = mask[i] & RETICLE_MASK_BAD & ~RETICLE_MASK_USER;
        counts[i] = bad ? 0 : counts[i];
        frames[i] = bad ? 0 : frames[i];
    }
    if (survey->dead_rows[y])
        memset(frames, 0, (size_t)n * sizeof *frames);
}

void shadow_find_dead_lines(Survey *survey)
{
    const size_t width = (size_t)survey->projection->width,
                 height = (size_t)survey->projection->height;
    const int64_t *sum = survey->projection->sum;
    for (size_t y = 0; y < height; y++) {
        size_t x = 0;
        while (x < width && sum[y * width + x] == 0)
            x++;
        survey->dead_rows[y] = x == width;
    }
    /* Neighbours go down together, for the cache's sake. */
    for (size_t first = 0; first < width; first += 8) {
        const size_t n = min_size(8, width - first);
        memset(survey->dead_columns + first, 1, n);
        for (size_t y = 0, n_dead = n; y < height && n_dead > 0; y++) {
            n_dead = 0;
            for (size_t x = first; x < first + n; x++)
                n_dead += survey->dead_columns[x] &= sum[y * width + x] == 0;
        }
    }
}

static void fill_row(void *context, size_t row, int slot)
{
    const Survey *survey = context;
    const int cell = survey->cell, width = survey->projection->width, step = CHUNK / cell * cell;
    const int top = (int)row * cell, bottom = min_int(top + cell, survey->projection->height);
    for (int left = 0; left < width; left += step) {
        const int n = min_int(step, width - left);
        float counts[CHUNK], frames[CHUNK], column_counts[CHUNK] = {0}, column_frames[CHUNK] = {0};
        for (int y = top; y < bottom; y++) {
            shadow_read_pixels(survey, left, y, n, counts, frames);
            for (int x = 0; x < n; x++) {
                column_counts[x] += counts[x];
                column_frames[x] += frames[x];
            }
        }
        size_t index = row * (size_t)survey->columns + (size_t)(left / cell);
        for (int first = 0; first < n; first += cell, index++) {
            float photons = 0, exposure = 0;
            for (int x = first; x < first + cell; x++) {
                photons += column_counts[x];
                exposure += column_frames[x];
            }
            survey->counts[index] = photons;
            survey->exposure[index] = exposure;
        }
    }
}

void shadow_fill_cells(Survey *survey)
{
    reticle_parallel_for(survey->n_threads, (size_t)survey->rows, fill_row, survey);
}
