/* Puts a mask together from its causes, and converts masks from and to other forms. */
#include "mask/mask.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "core/memory.h"
#include "core/parallel.h"
#include "core/pixel.h"
#include "mask/defects.h"
#include "mask/tuning.h"

#define ROWS_PER_TASK 16

struct ReticleMaskMaker {
    const uint32_t *pixel_mask;
    const uint8_t *shadow;
    const void *squares;
    int margin;
    _Atomic uint64_t counts[N_MASK_CAUSES];
    ReticleScratch distances, lines, rows;
};

ReticleMaskMaker *reticle_mask_maker_new(ReticleError *error)
{
    return reticle_alloc_zeroed(1, sizeof(ReticleMaskMaker), error);
}

void reticle_mask_maker_free(ReticleMaskMaker *maker)
{
    if (!maker)
        return;
    reticle_scratch_clear(&maker->distances);
    reticle_scratch_clear(&maker->lines);
    reticle_scratch_clear(&maker->rows);
    reticle_free(maker);
}

void reticle_mask_maker_set_pixel_mask(ReticleMaskMaker *maker, const uint32_t *pixel_mask)
{
    maker->pixel_mask = pixel_mask;
}

bool reticle_mask_maker_set_shadow(ReticleMaskMaker *maker, const uint8_t *shadow, int margin,
                                   ReticleError *error)
{
    if (margin < 0 || margin > RETICLE_MASK_MAX_MARGIN)
        return RETICLE_FAIL(error, INVALID, "margin %d is not from 0 to %d pixels", margin,
                            RETICLE_MASK_MAX_MARGIN);
    maker->shadow = shadow;
    maker->margin = margin;
    return true;
}

void reticle_mask_maker_set_squares(ReticleMaskMaker *maker, const void *squares)
{
    maker->squares = squares;
}

uint64_t reticle_mask_count(const ReticleMaskMaker *maker, ReticleMaskCause cause)
{
    return (unsigned)cause < N_MASK_CAUSES ? maker->counts[cause] : 0;
}

/* Gaps of zeros. Some detectors and converters fill the gaps between modules with 0. */

/* Counts the pixels that are not 0 in a row or column, up to GAP_MIN_NEIGHBOURS. */
static int count_lit(const ReticleProjection *projection, size_t first, size_t step, int length)
{
    int n_lit = 0;
    for (int i = 0; i < length && n_lit < GAP_MIN_NEIGHBOURS; i++)
        n_lit += reticle_projection_sum(projection, first + (size_t)i * step) != 0;
    return n_lit;
}

/* Replaces each line's result of count_lit() by whether the line is in a gap. */
static void keep_gaps(int *lines, int n)
{
    bool follows_lit = true;
    for (int first = 0, end; first < n; first = end + 1) {
        for (end = first; end < n && lines[end] == 0;)
            end++;
        const bool precedes_lit = end == n ? first > 0 : lines[end] == GAP_MIN_NEIGHBOURS;
        for (int i = first; i < end; i++)
            lines[i] = follows_lit && precedes_lit;
        follows_lit = precedes_lit;
        if (end < n)
            lines[end] = false;
    }
}

static void find_gaps(const ReticleProjection *projection, int *rows, int *columns)
{
    const size_t width = (size_t)projection->width;
    for (int y = 0; y < projection->height; y++)
        rows[y] = count_lit(projection, (size_t)y * width, 1, projection->width);
    for (size_t x = 0; x < width; x++)
        columns[x] = count_lit(projection, x, width, projection->height);
    keep_gaps(rows, projection->height);
    keep_gaps(columns, projection->width);
}

/* The margin */

/* Finds each pixel's distance to the nearest marked pixel of its column, up to `margin` + 1. */
static void find_distances(const uint8_t *marks, size_t width, size_t n_pixels, int margin,
                           uint16_t *distances)
{
    for (size_t i = 0; i < n_pixels; i++) {
        const int above = i < width ? margin : min_int(distances[i - width], margin);
        distances[i] = marks[i] ? 0 : (uint16_t)(above + 1);
    }
    for (size_t i = n_pixels - width; i-- > 0;)
        distances[i] = (uint16_t)min_int(distances[i], distances[i + width] + 1);
}

/* Marks the pixels of a row that are within `margin` of a marked pixel, in one sweep from each
 * side. `reach` is how many more pixels the columns so far cover. */
static void grow_row(const uint16_t *distances, int width, int margin, uint8_t *row)
{
    memset(row, 0, (size_t)width);
    for (int step = 1; step >= -1; step -= 2) {
        int reach = -1;
        for (int i = 0, x = step > 0 ? 0 : width - 1; i < width; i++, x += step, reach--) {
            const int distance = distances[x];
            if (distance <= margin)
                reach = max_int(reach, (int)sqrt(margin * margin - distance * distance));
            row[x] |= reach >= 0;
        }
    }
}

/* The mask */

typedef struct {
    ReticleMaskMaker *maker;
    DefectInput input;
    const int *gap_rows, *gap_columns;
    const uint16_t *distances; /* NULL unless there is a margin */
    double *scratch;           /* `width` + DEFECTS_PADDING numbers for each slot */
    uint8_t *mask;
} Job;

/* Returns the number of bad pixels. */
static uint32_t mark_bad_pixels(const Job *job, int y, uint8_t *restrict row)
{
    const size_t width = (size_t)job->input.projection->width, first = (size_t)y * width;
    const uint32_t *count = job->input.projection->count + first;
    const int *gap_columns = job->gap_columns, is_gap = job->gap_rows[y];
    /* Without a pixel mask, any words will do, because none of their bits is tested. */
    const UnalignedU32 *words = job->input.pixel_mask ? job->input.pixel_mask + first : count;
    const uint32_t bits = job->input.pixel_mask ? UINT16_MAX : 0;
    uint32_t n_bad = 0;
    for (size_t x = 0; x < width; x++) {
        row[x] = (uint8_t)((count[x] == 0) | ((words[x] & bits) != 0) | gap_columns[x] | is_gap);
        n_bad += row[x];
    }
    return n_bad;
}

/* Returns the number of pixels that were not marked before. */
static uint32_t mark_shadow(const Job *job, int y, uint8_t *restrict row, uint8_t *scratch)
{
    const int width = job->input.projection->width;
    const size_t first = (size_t)y * (size_t)width;
    const uint8_t *shadow = job->maker->shadow + first;
    if (job->distances) {
        grow_row(job->distances + first, width, job->maker->margin, scratch);
        shadow = scratch;
    }
    uint32_t n_new = 0;
    for (int x = 0; x < width; x++) {
        n_new += (shadow[x] != 0) > row[x];
        row[x] |= shadow[x] != 0;
    }
    return n_new;
}

static void make_rows(void *context, size_t task, int slot)
{
    const Job *job = context;
    const ReticleProjection *projection = job->input.projection;
    double *scratch = job->scratch + (size_t)slot * ((size_t)projection->width + DEFECTS_PADDING);
    uint64_t counts[N_MASK_CAUSES] = {0};
    const int first = (int)task * ROWS_PER_TASK;
    for (int y = first; y < min_int(first + ROWS_PER_TASK, projection->height); y++) {
        uint8_t *row = job->mask + (size_t)y * (size_t)projection->width;
        counts[RETICLE_MASKED_BAD] += mark_bad_pixels(job, y, row);
        if (job->maker->shadow)
            counts[RETICLE_MASKED_SHADOW] += mark_shadow(job, y, row, (uint8_t *)scratch);
        defects_mark_row(&job->input, y, row, scratch, counts);
    }
    for (int cause = 0; cause < N_MASK_CAUSES; cause++)
        job->maker->counts[cause] += counts[cause];
}

bool reticle_mask_make(ReticleMaskMaker *maker, const ReticleProjection *projection, uint8_t *mask,
                       int n_threads, ReticleError *error)
{
    if (!reticle_image_check_size(projection->width, projection->height, error) ||
        !pixel_check_format(projection->format, error))
        return false;
    if (!projection->sum || !projection->count || !projection->max || !mask)
        return RETICLE_FAIL(error, INVALID, "the mask or a plane of the projection is NULL");
    const size_t width = (size_t)projection->width, height = (size_t)projection->height;
    int *lines = reticle_scratch_reserve(&maker->lines, width + height, sizeof *lines, error);
    double *scratch = reticle_scratch_reserve(
        &maker->rows, (size_t)reticle_parallel_slots(n_threads) * (width + DEFECTS_PADDING),
        sizeof *scratch, error);
    if (!lines || !scratch)
        return false;
    find_gaps(projection, lines, lines + height);
    Job job = {.maker = maker,
               .input = {projection, maker->squares, maker->pixel_mask},
               .gap_rows = lines,
               .gap_columns = lines + height,
               .scratch = scratch,
               .mask = mask};
    if (maker->shadow && maker->margin > 0) {
        uint16_t *distances =
            reticle_scratch_reserve(&maker->distances, width * height, sizeof *distances, error);
        if (!distances)
            return false;
        find_distances(maker->shadow, width, width * height, maker->margin, distances);
        job.distances = distances;
    }
    for (int cause = 0; cause < N_MASK_CAUSES; cause++)
        maker->counts[cause] = 0;
    reticle_parallel_for(n_threads, divide_up(height, ROWS_PER_TASK), make_rows, &job);
    return true;
}

/* Other forms of a mask */

bool reticle_mask_from_image(const ReticleImage *image, uint8_t *mask, ReticleError *error)
{
    if (!pixel_check_image(image, error))
        return false;
    for (int y = 0; y < image->height; y++, mask += image->width) {
        const void *row = reticle_image_row(image, y);
        WITH_FORMAT(image->format,
                    for (int x = 0; x < image->width; x++) mask[x] = ((const Pixel *)row)[x] != 0)
    }
    return true;
}

bool reticle_image_is_mask(const ReticleImage *image)
{
    if (!pixel_check_image(image, NULL))
        return false;
    for (int y = 0; y < image->height; y++) {
        for (int x = 0; x < image->width; x++) {
            const double value = pixel_read(image->format, reticle_image_row(image, y), x);
            if (value != 0 && value != 1)
                return false;
        }
    }
    return true;
}

void reticle_pixel_mask_edit(const uint32_t *pixel_mask, const uint8_t *unmarked, uint32_t cleared,
                             const uint8_t *marked, uint32_t set, uint32_t *out, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        uint32_t word = pixel_mask ? ((const UnalignedU32 *)pixel_mask)[i] : 0;
        if (unmarked && unmarked[i])
            word &= ~cleared;
        out[i] = marked && marked[i] ? word | set : word;
    }
}

/* Whether the pixels from `x` up to `end` are a whole run of marked pixels in the row. */
static bool has_run(const uint8_t *row, int width, int x, int end)
{
    return (x == 0 || !row[x - 1]) && (end == width || !row[end]) &&
           !memchr(row + x, 0, (size_t)(end - x));
}

/* Each run of marked pixels in a row makes a rectangle with the same runs in the rows below. */
bool reticle_mask_to_rectangles(const uint8_t *mask, int width, int height,
                                void (*visit)(void *context, ReticleRect rectangle), void *context,
                                ReticleError *error)
{
    if (!reticle_image_check_size(width, height, error))
        return false;
    const ReticleImage image = reticle_image_packed((void *)mask, width, height, RETICLE_FORMAT_U8);
    for (int y = 0; y < height; y++) {
        const uint8_t *row = reticle_image_row(&image, y);
        for (int x = 0, end; x < width; x = end + 1) {
            for (end = x; end < width && row[end];)
                end++;
            if (end == x || (y > 0 && has_run(row - width, width, x, end)))
                continue;
            int bottom = y + 1;
            while (bottom < height && has_run(reticle_image_row(&image, bottom), width, x, end))
                bottom++;
            visit(context, (ReticleRect){x, y, end - x, bottom - y});
        }
    }
    return true;
}
