/* Folds decoded frames and merges projections on the CPU: the argument checks and the threads. */
#include "fold/fold.h"

#include <inttypes.h>
#include <string.h>

#include "core/memory.h"
#include "core/parallel.h"
#include "core/pixel.h"
#include "fold/fold_private.h"

/* TASK_PIXELS is the work per task of the parallel-for, enough to outweigh its scheduling.
 * RUN_PIXELS is the work per call of a kernel, chosen so that its part of the projection fits the
 * L1 cache. */
#define TASK_PIXELS ((size_t)64 << 10)
#define RUN_PIXELS ((size_t)1024)

static void clear(void *projection)
{
    reticle_projection_clear(projection);
}

static void wait_until_clear(ReticleFold *fold)
{
    /* After a fork the thread is gone, and this process has to clear its own copy. */
    if (!background_join(&fold->clearer))
        clear(&fold->projection);
}

bool fold_check_frames(int width, int height, ReticleFormat format, ReticleError *error)
{
    if (!reticle_image_check_size(width, height, error) || !pixel_check_format(format, error))
        return false;
    if (!reticle_format_info(format)->is_integer)
        return RETICLE_FAIL(error, UNSUPPORTED, "only integer frames fold exactly, not %s",
                            reticle_format_info(format)->name);
    return true;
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
    if (reticle_projection_size(width, height, format) < FOLD_THREADED_SIZE ||
        !background_start(&fold->clearer, clear, &fold->projection))
        clear(&fold->projection);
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

bool fold_count(const ReticleProjection *projection, uint64_t *total, uint64_t n_frames,
                ReticleSentinel sentinel, ReticleError *error)
{
    const ReticleFormatInfo *info = reticle_format_info(projection->format);
    if (sentinel.enabled && (sentinel.value < info->lowest || sentinel.value > info->highest))
        return RETICLE_FAIL(error, INVALID,
                            "sentinel %" PRId64 " is outside the range of %s pixels",
                            sentinel.value, info->name);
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
    return fold_count(&fold->projection, &fold->n_frames, n_frames, sentinel, error);
}

FoldRun fold_run_at(const ReticleProjection *projection, size_t pixel)
{
    const size_t size = reticle_format_info(projection->format)->size;
    return (FoldRun){projection->sum + pixel, projection->count + pixel,
                     (uint8_t *)projection->max + pixel * size};
}

typedef struct {
    const ReticleFold *fold;
    const ReticleImage *frames;
    int n_frames;
    size_t row_pixels; /* the whole frame counts as one row if no frame has padding */
    ReticleSentinel sentinel;
} Batch;

static void add_pixels(void *context, size_t task, int slot)
{
    const Batch *batch = context;
    const ReticleProjection *projection = &batch->fold->projection;
    const FoldAdd add = batch->fold->dsp.add[projection->format];
    const size_t end = min_size((task + 1) * TASK_PIXELS, batch->fold->n_pixels);
    for (size_t pixel = task * TASK_PIXELS; pixel < end;) {
        const size_t row = pixel / batch->row_pixels, row_start = row * batch->row_pixels;
        const void *rows[FOLD_MAX_BATCH];
        for (int i = 0; i < batch->n_frames; i++)
            rows[i] = reticle_image_row(&batch->frames[i], (int)row);
        const FoldRun run = fold_run_at(projection, row_start);
        const size_t row_end = min_size(row_start + batch->row_pixels, end);
        for (; pixel < row_end; pixel = min_size(pixel + RUN_PIXELS, row_end))
            add(run, rows, batch->n_frames, pixel - row_start,
                min_size(pixel + RUN_PIXELS, row_end) - row_start, batch->sentinel);
    }
}

bool reticle_fold_add(ReticleFold *fold, const ReticleImage *frames, int n_frames,
                      ReticleSentinel sentinel, int n_threads, ReticleError *error)
{
    const ReticleFormatInfo *info = reticle_format_info(fold->projection.format);
    Batch batch = {.fold = fold, .row_pixels = fold->n_pixels, .sentinel = sentinel};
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
    const ReticleFold *fold;
    const ReticleProjection *other;
} Merge;

static void merge_pixels(void *context, size_t task, int slot)
{
    const Merge *merge = context;
    const ReticleFold *fold = merge->fold;
    fold->dsp.merge[fold->projection.format](fold_run_at(&fold->projection, 0),
                                             fold_run_at(merge->other, 0), task * TASK_PIXELS,
                                             min_size((task + 1) * TASK_PIXELS, fold->n_pixels));
}

bool reticle_fold_merge(ReticleFold *fold, const ReticleProjection *other, uint64_t n_frames,
                        int n_threads, ReticleError *error)
{
    if (!fold_check_shape(&fold->projection, other->width, other->height, other->format, error) ||
        !fold_prepare(fold, n_frames, (ReticleSentinel){0}, error))
        return false;
    Merge merge = {fold, other};
    reticle_parallel_for(n_threads, divide_up(fold->n_pixels, TASK_PIXELS), merge_pixels, &merge);
    return true;
}
