/* The fold on a GPU, and its self-test. Chunks are collected in two batches in device memory: one
 * is uploaded while the kernel folds the other. */
#include "fold/gpu.h"

#include <assert.h>
#include <string.h>

#include "bslz4/upload.h"
#include "core/cuda/async.h"
#include "fold/fold_cuda.h"
#include "fold/fold_private.h"

/* An arena has at least this many bytes, or else room for a full batch that does not compress. */
#define MIN_ARENA_SIZE ((size_t)64 << 20)

/* A batch of chunks on the device. An arena is sized for the rest of the batch, as if those chunks
 * were like the current one. If they turn out larger, the batch goes on in the next arena. */
typedef struct {
    FoldChunksJob job;
    Bslz4Layout layout;
    uint64_t tags[FOLD_CUDA_CHUNKS];
    ReticleGpuBlock arenas[FOLD_CUDA_CHUNKS];
    int arena;   /* the one that holds the last chunk */
    size_t used; /* of that arena */
} Batch;

struct ReticleGpuFold {
    ReticleGpu *gpu;
    ReticleProjection projection; /* its planes are NULL until the provider has returned */
    uint64_t n_frames;
    FoldCudaLimits limits; /* its counter is NULL until the projection has had an upper limit */
    ReticleGpuBlock counter;
    uint64_t n_overloads; /* the counter's value when it was last downloaded */

    ReticleGpuProvider provide;
    void *context, *memory;
    ReticleError provider_error; /* why the provider returned NULL */
    BackgroundThread provider;

    ReticleScratch index;
    Batch batches[2];
    int filling; /* the index of the batch that takes new chunks */
    ReticleGpuBlock workspace;
    uint64_t damaged_tag;
    bool launch_failed; /* so the projection is wrong, even if the GPU recovers */
};

ReticleGpuFold *reticle_gpu_fold_new(ReticleGpu *gpu, ReticleError *error)
{
    ReticleGpuFold *fold = reticle_alloc_zeroed(1, sizeof *fold, error);
    if (fold)
        fold->gpu = gpu;
    return fold;
}

void reticle_gpu_fold_free(ReticleGpuFold *fold)
{
    if (!fold)
        return;
    reticle_gpu_fold_end(fold);
    reticle_scratch_clear(&fold->index);
    for (size_t i = 0; i < N_ELEMENTS(fold->batches); i++)
        for (int arena = 0; arena < FOLD_CUDA_CHUNKS; arena++)
            reticle_gpu_release(fold->gpu, &fold->batches[i].arenas[arena]);
    reticle_gpu_release(fold->gpu, &fold->workspace);
    reticle_gpu_release(fold->gpu, &fold->counter);
    reticle_free(fold);
}

static void call_provider(void *context)
{
    ReticleGpuFold *fold = context;
    fold->memory = fold->provide(fold->context, &fold->provider_error);
}

static void join_provider(ReticleGpuFold *fold)
{
    if (background_join(&fold->provider))
        return;
    fold->memory = NULL;
    reticle_error_set(&fold->provider_error, RETICLE_ERROR_DEVICE,
                      "a fold on a GPU cannot go on in a forked child");
}

static size_t n_pixels_of(const ReticleGpuFold *fold)
{
    return (size_t)fold->projection.width * (size_t)fold->projection.height;
}

void reticle_gpu_fold_end(ReticleGpuFold *fold)
{
    join_provider(fold);
    /* Without this wait, the next upload could overwrite an arena that a kernel is still
     * reading. */
    if (fold->batches[!fold->filling].job.n_chunks > 0)
        reticle_gpu_wait(fold->gpu, NULL);
    for (size_t i = 0; i < N_ELEMENTS(fold->batches); i++)
        fold->batches[i].job.n_chunks = 0;
    fold->projection = (ReticleProjection){0};
    fold->n_frames = fold->n_overloads = 0;
    fold->launch_failed = false;
}

bool reticle_gpu_fold_begin(ReticleGpuFold *fold, int width, int height, ReticleFormat format,
                            ReticleGpuProvider provide, void *context, ReticleError *error)
{
    reticle_gpu_fold_end(fold);
    if (!fold_check_frames(width, height, format, error))
        return false;
    if (!reticle_format_info(format)->is_integer)
        return RETICLE_FAIL(error, UNSUPPORTED, "a GPU folds only integer frames, not %s",
                            reticle_format_info(format)->name);
    fold->projection = (ReticleProjection){.width = width, .height = height, .format = format};
    fold->limits = (FoldCudaLimits){.values = fold_no_limits(format)};
    fold->provide = provide;
    fold->context = context;
    if (reticle_projection_size(width, height, format) < FOLD_THREADED_SIZE ||
        !background_start(&fold->provider, call_provider, fold))
        call_provider(fold);
    return true;
}

/* Call this after queueing work that the projection needs. */
static bool check_queued(ReticleGpuFold *fold, ReticleError *error)
{
    const bool is_sound = reticle_gpu_is_sound(fold->gpu, error);
    fold->launch_failed |= !is_sound;
    return is_sound;
}

/* On its first call for a projection, waits for the provider and queues the clearing of the
 * memory. */
static bool ensure_memory(ReticleGpuFold *fold, ReticleError *error)
{
    ReticleProjection *projection = &fold->projection;
    if (projection->sum)
        return true;
    join_provider(fold);
    if (!fold->memory) {
        if (error)
            *error = fold->provider_error;
        return false;
    }
    if ((uintptr_t)fold->memory % 16 != 0)
        return RETICLE_FAIL(error, INVALID, "the projection's memory is not aligned to 16 bytes");
    *projection = reticle_projection_view(fold->memory, projection->width, projection->height,
                                          projection->format);
    reticle_gpu_fill(
        fold->gpu, fold->memory, 0,
        reticle_projection_size(projection->width, projection->height, projection->format));
    if (reticle_format_info(projection->format)->lowest < 0)
        GPU_LAUNCH(fold->gpu, fold, fold_reset_max, gpu_blocks_for(n_pixels_of(fold)), projection);
    return check_queued(fold, error);
}

bool reticle_gpu_fold_set_valid_range(ReticleGpuFold *fold, double min, double max,
                                      ReticleError *error)
{
    return fold_set_range(&fold->limits.values, fold->projection.format, min, max, error);
}

uint64_t reticle_gpu_fold_overloads(const ReticleGpuFold *fold)
{
    return fold->n_overloads;
}

/* Sets the sentinel, counts the frames, and starts to count overloads if there can be any. */
static bool prepare(ReticleGpuFold *fold, uint64_t n_frames, ReticleSentinel sentinel,
                    ReticleError *error)
{
    FoldCudaLimits *limits = &fold->limits;
    if (!fold_set_sentinel(&limits->values, fold->projection.format, sentinel, error) ||
        !fold_count(&fold->n_frames, n_frames, error))
        return false;
    if (!limits->values.has_upper || limits->n_overloads)
        return true;
    limits->n_overloads = reticle_gpu_reserve(fold->gpu, &fold->counter, 1, sizeof(uint64_t));
    if (limits->n_overloads)
        reticle_gpu_fill(fold->gpu, limits->n_overloads, 0, sizeof(uint64_t));
    return reticle_gpu_is_sound(fold->gpu, error);
}

bool reticle_gpu_fold_add(ReticleGpuFold *fold, const ReticleImage *frames, int n_frames,
                          ReticleSentinel sentinel, ReticleError *error)
{
    if (!reticle_gpu_is_sound(fold->gpu, error) ||
        !fold_check_batch(&fold->projection, frames, n_frames, error) ||
        !prepare(fold, (uint64_t)n_frames, sentinel, error) || !ensure_memory(fold, error))
        return false;
    FoldFramesJob job = {.projection = fold->projection, .limits = fold->limits};
    for (int done = 0; done < n_frames; done += job.n_frames) {
        job.n_frames = min_int(n_frames - done, FOLD_CUDA_FRAMES);
        memcpy(job.frames, frames + done, (size_t)job.n_frames * sizeof *frames);
        GPU_LAUNCH(fold->gpu, fold, fold_frames, gpu_blocks_for(n_pixels_of(fold)), &job);
    }
    return check_queued(fold, error);
}

bool reticle_gpu_fold_merge(ReticleGpuFold *fold, const ReticleProjection *other, uint64_t n_frames,
                            ReticleError *error)
{
    if (!fold_check_shape(&fold->projection, other->width, other->height, other->format, error) ||
        !fold_count(&fold->n_frames, n_frames, error) || !ensure_memory(fold, error))
        return false;
    const FoldMergeJob job = {fold->projection, *other};
    GPU_LAUNCH(fold->gpu, fold, fold_merge, gpu_blocks_for(n_pixels_of(fold)), &job);
    return check_queued(fold, error);
}

/* Waits for the batch that is being folded, and reports any damage in it. Its arenas are then
 * free. */
static bool finish_batch(ReticleGpuFold *fold, ReticleError *error)
{
    Batch *batch = &fold->batches[!fold->filling];
    const uint32_t n_chunks = batch->job.n_chunks;
    uint64_t damage = BSLZ4_NO_DAMAGE;
    if (n_chunks > 0 &&
        !reticle_gpu_download(fold->gpu, &damage, batch->job.shape.damage, sizeof damage, error))
        return false;
    batch->job.n_chunks = 0;
    if (damage == BSLZ4_NO_DAMAGE)
        return true;
    fold->damaged_tag = batch->tags[(damage >> 32) % FOLD_CUDA_CHUNKS];
    return bslz4_fail_block(&batch->layout, (uint32_t)damage, error);
}

static bool launch_batch(ReticleGpuFold *fold, ReticleError *error)
{
    Batch *batch = &fold->batches[fold->filling];
    if (batch->job.n_chunks == 0)
        return true;
    if (!finish_batch(fold, error) || !ensure_memory(fold, error))
        return false;
    batch->job.projection = fold->projection;
    batch->job.shape = bslz4_cuda_shape(&batch->layout, fold->gpu, fold->workspace.data);
    gpu_join_uploads(fold->gpu);
    gpu_launch(fold->gpu, "fold", batch->job.shape.spill ? "fold_spilled_chunks" : "fold_chunks",
               batch->layout.n_blocks + 1, &batch->job);
    fold->filling = !fold->filling;
    return check_queued(fold, error);
}

/* Returns whether a chunk can be folded in the same launch as the chunks already in `batch`. */
static bool suits_batch(const Batch *batch, const Bslz4Layout *layout, ReticleValidRange range)
{
    return batch->layout.block_elements == layout->block_elements &&
           reticle_valid_range_equal(batch->job.limits.values.range, range);
}

/* The workspace is reserved before a batch takes a chunk, so that its launch needs no memory. */
static bool reserve_workspace(ReticleGpuFold *fold, const Bslz4Layout *layout, ReticleError *error)
{
    const size_t size = bslz4_cuda_workspace_size(layout);
    if (size <= fold->workspace.capacity)
        return true;
    if (!finish_batch(fold, error))
        return false;
    reticle_gpu_reserve(fold->gpu, &fold->workspace, size, 1);
    return reticle_gpu_is_sound(fold->gpu, error);
}

/* Moves the filling batch on to an arena with room for the chunk. Returns false, and leaves the GPU
 * sound, if there is no memory for that. */
static bool find_room(ReticleGpuFold *fold, const ReticleBslz4Index *index, int batch_size)
{
    Batch *batch = &fold->batches[fold->filling];
    const size_t size = bslz4_upload_size(index);
    const bool is_empty = batch->job.n_chunks == 0;
    if (!is_empty && size <= batch->arenas[batch->arena].capacity - batch->used)
        return true;
    const int next = is_empty ? 0 : batch->arena + 1;
    ReticleGpuBlock *arena = &batch->arenas[next];
    if (arena->capacity < size) {
        const size_t n_left = (size_t)max_int(batch_size - (int)batch->job.n_chunks, 1),
                     rest = n_left * (size + size / 8),
                     least = min_size(FOLD_CUDA_CHUNKS * bslz4_upload_bound(index),
                                      size > MIN_ARENA_SIZE ? size : MIN_ARENA_SIZE);
        if (!(rest > least && gpu_try_reserve(fold->gpu, arena, rest, 1)) &&
            !gpu_try_reserve(fold->gpu, arena, least, 1))
            return false;
    }
    batch->arena = next;
    batch->used = 0;
    return true;
}

/* On a GPU that is short of memory, batches end early, and take turns in the arenas that exist. */
static bool make_room(ReticleGpuFold *fold, const ReticleBslz4Index *index, int batch_size,
                      ReticleError *error)
{
    if (find_room(fold, index, batch_size))
        return true;
    if (!launch_batch(fold, error) || !finish_batch(fold, error))
        return false;
    const size_t size = bslz4_upload_size(index);
    if (fold->batches[fold->filling].arenas[0].capacity < size)
        fold->filling = !fold->filling;
    Batch *batch = &fold->batches[fold->filling];
    reticle_gpu_reserve(fold->gpu, &batch->arenas[0], size, 1);
    batch->arena = 0;
    batch->used = 0;
    return reticle_gpu_is_sound(fold->gpu, error);
}

static bool check_begun(const ReticleGpuFold *fold, ReticleError *error)
{
    if (fold->projection.width == 0)
        return RETICLE_FAIL(error, INVALID, "call reticle_gpu_fold_begin() before adding chunks");
    return true;
}

bool reticle_gpu_fold_add_indexed(ReticleGpuFold *fold, const ReticleBslz4Index *index,
                                  uint64_t tag, int batch_size, ReticleSentinel sentinel,
                                  ReticleError *error)
{
    const Bslz4Layout *layout = &index->layout;
    batch_size = min_int(batch_size, FOLD_CUDA_CHUNKS);
    if (!check_begun(fold, error))
        return false;
    if (layout->n_elements != n_pixels_of(fold) ||
        layout->element_size != reticle_format_info(fold->projection.format)->size)
        return RETICLE_FAIL(error, INVALID, "the chunk does not fit the projection");
    if (!prepare(fold, 1, sentinel, error))
        return false;
    if (!suits_batch(&fold->batches[fold->filling], layout, fold->limits.values.range) &&
        !launch_batch(fold, error))
        return false;
    /* A batch is still full only if its launch failed. */
    if (fold->batches[fold->filling].job.n_chunks == FOLD_CUDA_CHUNKS)
        return RETICLE_FAIL(error, INVALID, "the projection has failed; begin another");
    if (!reserve_workspace(fold, layout, error) || !make_room(fold, index, batch_size, error))
        return false;

    Batch *batch = &fold->batches[fold->filling];
    const ReticleGpuBlock *arena = &batch->arenas[batch->arena];
    assert(batch->used + bslz4_upload_size(index) <= arena->capacity);
    batch->layout = *layout;
    batch->job.limits = fold->limits;
    batch->tags[batch->job.n_chunks] = tag;
    batch->job.chunks[batch->job.n_chunks] =
        bslz4_upload_send(index, fold->gpu, (uint8_t *)arena->data + batch->used);
    if (!reticle_gpu_is_sound(fold->gpu, error))
        return false;
    batch->used += bslz4_upload_size(index);
    if ((int)++batch->job.n_chunks < batch_size || launch_batch(fold, error))
        return true;
    /* The caller takes this chunk for refused, but it is in the batch. */
    fold->launch_failed = true;
    return false;
}

bool reticle_gpu_fold_add_chunk(ReticleGpuFold *fold, const void *chunk, size_t chunk_size,
                                uint64_t tag, int batch_size, ReticleSentinel sentinel,
                                ReticleError *error)
{
    fold->damaged_tag = tag;
    if (!check_begun(fold, error))
        return false;
    const ReticleBslz4Index *index =
        bslz4_index_in(&fold->index, chunk, chunk_size, n_pixels_of(fold),
                       reticle_format_info(fold->projection.format)->size, error);
    if (!index)
        return false;
    const bool added = reticle_gpu_fold_add_indexed(fold, index, tag, batch_size, sentinel, error);
    if (!reticle_gpu_is_pinned(chunk, chunk_size))
        return added;
    /* The caller may reuse the chunk's memory on return. */
    ReticleGpuEvent *uploaded = reticle_gpu_event_after_uploads(fold->gpu);
    const bool has_ended = reticle_gpu_event_wait(fold->gpu, uploaded, added ? error : NULL);
    reticle_gpu_event_unref(uploaded);
    return added && has_ended;
}

uint64_t reticle_gpu_fold_culprit(const ReticleGpuFold *fold)
{
    return fold->damaged_tag;
}

bool reticle_gpu_fold_settle(ReticleGpuFold *fold, ReticleError *error)
{
    if (!launch_batch(fold, error) || !finish_batch(fold, error) || !ensure_memory(fold, error) ||
        !reticle_gpu_is_sound(fold->gpu, error))
        return false;
    if (fold->launch_failed)
        return RETICLE_FAIL(error, DEVICE, "the GPU has failed to fold some of the frames");
    if (!fold->limits.n_overloads)
        return reticle_gpu_wait(fold->gpu, error);
    return reticle_gpu_download(fold->gpu, &fold->n_overloads, fold->limits.n_overloads,
                                sizeof fold->n_overloads, error);
}

/* The self-test folds one frame twice: once decoded, and once as a chunk. */
#define CHECK_WIDTH 19
#define CHECK_HEIGHT 11
#define CHECK_PIXELS ((size_t)CHECK_WIDTH * CHECK_HEIGHT)
#define CHECK_FORMAT RETICLE_FORMAT_S16
/* The number of 64-bit words that is enough for the projection. */
#define CHECK_WORDS (2 * CHECK_PIXELS)

static void *provide_given(void *memory, ReticleError *error)
{
    return memory;
}

static bool fold_on_gpu(ReticleGpu *gpu, const ReticleImage *frame, void *result, size_t size,
                        ReticleError *error)
{
    uint64_t *memory = gpu_scratch(gpu, 2 * CHECK_WORDS * sizeof *memory);
    if (!memory)
        return reticle_gpu_is_sound(gpu, error);
    const ReticleImage copy =
        reticle_image_packed(memory + CHECK_WORDS, CHECK_WIDTH, CHECK_HEIGHT, CHECK_FORMAT);
    reticle_gpu_upload_image(gpu, &copy, frame);
    const ReticleSentinel sentinel = reticle_sentinel_default(CHECK_FORMAT);
    uint8_t chunk[4 * CHECK_PIXELS];
    ReticleBslz4 *codec = reticle_bslz4_new(error);
    if (!codec)
        return false;
    const size_t chunk_size =
        reticle_bslz4_encode(codec, frame->data, CHECK_PIXELS, 2, 128, chunk, 1, error);
    ReticleGpuFold *fold = reticle_gpu_fold_new(gpu, error);
    const bool ran = fold && chunk_size > 0 &&
                     reticle_gpu_fold_begin(fold, CHECK_WIDTH, CHECK_HEIGHT, CHECK_FORMAT,
                                            provide_given, memory, error) &&
                     reticle_gpu_fold_add(fold, &copy, 1, sentinel, error) &&
                     reticle_gpu_fold_add_chunk(fold, chunk, chunk_size, 0, 1, sentinel, error) &&
                     reticle_gpu_fold_settle(fold, error) &&
                     reticle_gpu_download(gpu, result, memory, size, error);
    reticle_gpu_fold_free(fold);
    reticle_bslz4_free(codec);
    return ran;
}

bool reticle_gpu_fold_check(ReticleGpu *gpu, ReticleError *error)
{
    int16_t pixels[CHECK_PIXELS];
    for (size_t i = 0; i < CHECK_PIXELS; i++)
        pixels[i] = (int16_t)(i % 17 ? (int)(i * i % 23) - 3 : INT16_MIN);
    const ReticleImage frame =
        reticle_image_packed(pixels, CHECK_WIDTH, CHECK_HEIGHT, CHECK_FORMAT);
    uint64_t on_cpu[CHECK_WORDS], on_gpu[CHECK_WORDS];
    const size_t size = reticle_projection_size(CHECK_WIDTH, CHECK_HEIGHT, CHECK_FORMAT);
    ReticleFold *fold = reticle_fold_new(on_cpu, CHECK_WIDTH, CHECK_HEIGHT, CHECK_FORMAT, error);
    const bool folded = fold && reticle_fold_add(fold, (ReticleImage[]){frame, frame}, 2,
                                                 reticle_sentinel_default(CHECK_FORMAT), 1, error);
    reticle_fold_finish(fold);
    return folded && fold_on_gpu(gpu, &frame, on_gpu, size, error) &&
           gpu_check_agreement(memcmp(on_cpu, on_gpu, size) == 0, "folding", error);
}
