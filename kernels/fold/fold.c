/* Folds decoded frames and merges projections on the CPU: the argument checks and the threads. */
#include "fold/fold.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "core/parallel.h"
#include "core/pixel.h"
#include "fold/fold_private.h"
#include "fold/variance.h"

/* TASK_PIXELS is the work per task of the parallel-for, enough to outweigh its scheduling.
 * RUN_PIXELS is the work per call of a kernel, chosen so that its part of the projection fits the
 * L1 cache. */
#define TASK_PIXELS ((size_t)64 << 10)
#define RUN_PIXELS ((size_t)1024)

/* The pixels that a thread clears at once. They fill several huge pages of each plane, so two
 * threads seldom fault on the same page. */
#define CLEARED_PIXELS ((size_t)1 << 20)

static void clear_the_rest(void *context)
{
    ReticleFold *fold = context;
    while (fold->next_to_clear < fold->n_pixels) {
        const size_t first = atomic_fetch_add(&fold->next_to_clear, CLEARED_PIXELS);
        if (first < fold->n_pixels)
            fold_clear_pixels(&fold->projection, first,
                              min_size(CLEARED_PIXELS, fold->n_pixels - first));
    }
}

/* The caller shares what is left with the background thread. */
static void wait_until_clear(ReticleFold *fold)
{
    clear_the_rest(fold);
    /* After a fork the thread is gone, and this process has to clear its own copy. */
    if (!background_join(&fold->clearer))
        reticle_projection_clear(&fold->projection);
}

bool fold_check_frames(int width, int height, ReticleFormat format, ReticleError *error)
{
    return reticle_image_check_size(width, height, error) && pixel_check_format(format, error);
}

ReticleFold *reticle_fold_new(void *memory, int width, int height, ReticleFormat format,
                              ReticleError *error)
{
    if (!fold_check_frames(width, height, format, error))
        return NULL;
    if (!memory) {
        reticle_error_set(error, RETICLE_ERROR_INVALID, "the projection's memory is NULL");
        return NULL;
    }
    ReticleFold *fold = reticle_alloc_zeroed(1, sizeof *fold, error);
    if (!fold)
        return NULL;
    fold->projection = reticle_projection_view(memory, width, height, format);
    fold->n_pixels = (size_t)width * (size_t)height;
    fold->limits = fold_no_limits(format);
    reticle_projection_clear_gaps(&fold->projection);
    if (reticle_projection_size(width, height, format) < FOLD_THREADED_SIZE ||
        !background_start(&fold->clearer, clear_the_rest, fold))
        clear_the_rest(fold);
    return fold;
}

void reticle_fold_finish(ReticleFold *fold)
{
    if (!fold)
        return;
    wait_until_clear(fold);
    reticle_free(fold);
}

void reticle_fold_copy(ReticleFold *fold, void *memory)
{
    const ReticleProjection *own = &fold->projection;
    wait_until_clear(fold);
    memcpy(memory, own->sum, reticle_projection_size(own->width, own->height, own->format));
}

uint64_t reticle_fold_frames(const ReticleFold *fold)
{
    return fold->n_frames;
}

uint64_t reticle_fold_overloads(const ReticleFold *fold)
{
    return fold->n_overloads;
}

bool reticle_fold_set_valid_range(ReticleFold *fold, double min, double max, ReticleError *error)
{
    return fold_set_range(&fold->limits, fold->projection.format, min, max, error);
}

bool reticle_fold_keep_squares(ReticleFold *fold, void *squares, ReticleError *error)
{
    const ReticleProjection *own = &fold->projection;
    if (squares && fold->n_frames > 0)
        return RETICLE_FAIL(error, INVALID,
                            "the variance must be asked for before the first frame");
    if ((uintptr_t)squares % sizeof *fold->squares != 0)
        return RETICLE_FAIL(error, INVALID, "the squares' memory is not aligned to 8 bytes");
    if (squares)
        memset(squares, 0, reticle_squares_size(own->width, own->height, own->format));
    fold->squares = squares;
    return true;
}

bool fold_check_shape(const ReticleProjection *own, int width, int height, ReticleFormat format,
                      ReticleError *error)
{
    if (!pixel_check_format(format, error))
        return false;
    if (width != own->width || height != own->height || format != own->format)
        return RETICLE_FAIL(error, INVALID, "%dx%d %s does not fit a projection of %dx%d %s", width,
                            height, reticle_format_info(format)->name, own->width, own->height,
                            reticle_format_info(own->format)->name);
    return true;
}

bool fold_check_batch(const ReticleProjection *own, const ReticleImage *frames, int n_frames,
                      ReticleError *error)
{
    if (n_frames < 0)
        return RETICLE_FAIL(error, INVALID, "a batch cannot have %d frames", n_frames);
    for (int i = 0; i < n_frames; i++)
        if (!fold_check_shape(own, frames[i].width, frames[i].height, frames[i].format, error) ||
            !pixel_check_image(&frames[i], error))
            return false;
    return true;
}

/* Whether a format has a value from `first` to `last` that is not the sentinel. */
static bool has_value(int64_t first, int64_t last, ReticleSentinel sentinel)
{
    return first < last || (first == last && !reticle_is_sentinel(sentinel, (double)first));
}

static bool set_limits(FoldLimits *limits, ReticleFormat format, ReticleValidRange range,
                       ReticleError *error)
{
    const ReticleFormatInfo *info = reticle_format_info(format);
    FoldLimits set = {
        .range = {fmax(range.min, -DBL_MAX), fmin(range.max, DBL_MAX), range.sentinel}};
    if (!(range.min <= range.max) ||
        (info->is_integer && !reticle_valid_range_bounds(range, format, &set.lowest, &set.highest)))
        return RETICLE_FAIL(error, INVALID,
                            "the valid range, from %.10g to %.10g, holds no %s value", range.min,
                            range.max, info->name);
    set.has_lower = has_value(info->lowest, set.lowest - 1, range.sentinel);
    set.has_upper = has_value(set.highest + 1, info->highest, range.sentinel);
    *limits = set;
    return true;
}

FoldLimits fold_no_limits(ReticleFormat format)
{
    FoldLimits limits = {0};
    set_limits(&limits, format, reticle_valid_range_all((ReticleSentinel){0}), NULL);
    return limits;
}

bool fold_set_range(FoldLimits *limits, ReticleFormat format, double min, double max,
                    ReticleError *error)
{
    return set_limits(limits, format, (ReticleValidRange){min, max, limits->range.sentinel}, error);
}

bool fold_set_sentinel(FoldLimits *limits, ReticleFormat format, ReticleSentinel sentinel,
                       ReticleError *error)
{
    const ReticleFormatInfo *info = reticle_format_info(format);
    if (info->is_integer && sentinel.enabled &&
        (sentinel.value < info->lowest || sentinel.value > info->highest))
        return RETICLE_FAIL(error, INVALID,
                            "sentinel %" PRId64 " is outside the range of %s pixels",
                            sentinel.value, info->name);
    ReticleValidRange range = limits->range;
    range.sentinel = sentinel;
    return set_limits(limits, format, range, error);
}

bool fold_count(uint64_t *total, uint64_t n_frames, ReticleError *error)
{
    if (n_frames > RETICLE_FOLD_MAX_FRAMES - *total)
        return RETICLE_FAIL(error, TOO_LARGE, "a projection holds %d frames at most",
                            RETICLE_FOLD_MAX_FRAMES);
    *total += n_frames;
    return true;
}

bool fold_prepare(ReticleFold *fold, uint64_t n_frames, ReticleSentinel sentinel,
                  ReticleError *error)
{
    wait_until_clear(fold);
    /* The tiers in use can change during a fold: a forked child loses ORC. */
    fold_dsp_init(&fold->dsp);
    return fold_set_sentinel(&fold->limits, fold->projection.format, sentinel, error) &&
           fold_count(&fold->n_frames, n_frames, error);
}

FoldRun fold_run_at(const ReticleProjection *projection, uint64_t *squares, size_t pixel)
{
    const size_t size = reticle_format_info(projection->format)->size,
                 n_pixels = (size_t)projection->width * (size_t)projection->height;
    FoldRun run = {.sum = projection->sum + pixel,
                   .count = projection->count + pixel,
                   .max = (uint8_t *)projection->max + pixel * size};
    if (squares)
        run.squares = squares + pixel;
    if (squares && reticle_squares_size(1, 1, projection->format) > sizeof *squares)
        run.upper_squares = squares + n_pixels + pixel;
    return run;
}

typedef struct {
    ReticleFold *fold;
    const ReticleImage *frames;
    int n_frames;
    size_t row_pixels; /* the whole frame counts as one row if no frame has padding */
} Batch;

static void add_pixels(void *context, size_t task, int slot)
{
    const Batch *batch = context;
    ReticleFold *fold = batch->fold;
    const size_t end = min_size((task + 1) * TASK_PIXELS, fold->n_pixels);
    uint64_t n_overloads = 0;
    for (size_t pixel = task * TASK_PIXELS; pixel < end;) {
        const size_t row = pixel / batch->row_pixels, row_start = row * batch->row_pixels;
        const void *rows[FOLD_MAX_BATCH];
        for (int i = 0; i < batch->n_frames; i++)
            rows[i] = reticle_image_row(&batch->frames[i], (int)row);
        const FoldRun run = fold_run_at(&fold->projection, fold->squares, row_start);
        const size_t row_end = min_size(row_start + batch->row_pixels, end);
        for (; pixel < row_end; pixel = min_size(pixel + RUN_PIXELS, row_end))
            n_overloads += fold_dsp_add(
                &fold->dsp, fold->projection.format, run, rows, batch->n_frames, pixel - row_start,
                min_size(pixel + RUN_PIXELS, row_end) - row_start, &fold->limits);
    }
    fold->n_overloads += n_overloads;
}

bool reticle_fold_add(ReticleFold *fold, const ReticleImage *frames, int n_frames,
                      ReticleSentinel sentinel, int n_threads, ReticleError *error)
{
    const ReticleFormatInfo *info = reticle_format_info(fold->projection.format);
    Batch batch = {.fold = fold, .row_pixels = fold->n_pixels};
    if (!fold_check_batch(&fold->projection, frames, n_frames, error))
        return false;
    for (int i = 0; i < n_frames; i++)
        if (frames[i].stride != (ptrdiff_t)info->size * frames[i].width)
            batch.row_pixels = (size_t)frames[i].width;
    if (!fold_prepare(fold, (uint64_t)n_frames, sentinel, error))
        return false;
    for (int done = 0; done < n_frames; done += batch.n_frames) {
        batch.frames = frames + done;
        batch.n_frames = min_int(n_frames - done, FOLD_MAX_BATCH);
        reticle_parallel_for(n_threads, divide_up(fold->n_pixels, TASK_PIXELS), add_pixels, &batch);
    }
    return true;
}

typedef struct {
    FoldDsp dsp;
    ReticleFormat format;
    FoldRun own, other;
    size_t n_pixels;
} Merge;

static void merge_pixels(void *context, size_t task, int slot)
{
    const Merge *merge = context;
    fold_dsp_merge(&merge->dsp, merge->format, merge->own, merge->other, task * TASK_PIXELS,
                   min_size((task + 1) * TASK_PIXELS, merge->n_pixels));
}

static bool check_merge(const ReticleProjection *projection, const void *squares,
                        const ReticleProjection *other, const void *other_squares,
                        ReticleError *error)
{
    if (squares && !other_squares)
        return RETICLE_FAIL(error, INVALID, "the projection was folded without its variance");
    return fold_check_shape(projection, other->width, other->height, other->format, error);
}

bool reticle_projection_merge(const ReticleProjection *projection, void *squares,
                              const ReticleProjection *other, const void *other_squares,
                              int n_threads, ReticleError *error)
{
    if (!check_merge(projection, squares, other, other_squares, error))
        return false;
    Merge merge = {.format = projection->format,
                   .own = fold_run_at(projection, squares, 0),
                   .other = fold_run_at(other, (uint64_t *)other_squares, 0),
                   .n_pixels = (size_t)projection->width * (size_t)projection->height};
    fold_dsp_init(&merge.dsp);
    reticle_parallel_for(n_threads, divide_up(merge.n_pixels, TASK_PIXELS), merge_pixels, &merge);
    return true;
}

bool reticle_fold_merge_with_squares(ReticleFold *fold, const ReticleProjection *other,
                                     const void *other_squares, uint64_t n_frames, int n_threads,
                                     ReticleError *error)
{
    wait_until_clear(fold);
    return check_merge(&fold->projection, fold->squares, other, other_squares, error) &&
           fold_count(&fold->n_frames, n_frames, error) &&
           reticle_projection_merge(&fold->projection, fold->squares, other, other_squares,
                                    n_threads, error);
}

bool reticle_fold_merge(ReticleFold *fold, const ReticleProjection *other, uint64_t n_frames,
                        int n_threads, ReticleError *error)
{
    return reticle_fold_merge_with_squares(fold, other, NULL, n_frames, n_threads, error);
}
