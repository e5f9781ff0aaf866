/* The fold on a GPU, and its self-test. Chunks are collected in two batches in device memory: one
 * is uploaded while the kernel folds the other. */
#include "fold/gpu.h"

#include <assert.h>
#include <string.h>

#include "bslz4/upload.h"
#include "fold/fold_cuda.h"
#include "fold/fold_private.h"

/* The size in bytes of a batch's device memory. A full batch of small frames fits however badly
 * they compress. An arena grows beyond this only to hold a single larger chunk. */
#define ARENA_SIZE ((size_t)64 << 20)

/* A batch of chunks on the device. */
typedef struct {
    FoldChunksJob job;
    Bslz4Layout layout;
    uint64_t tags[FOLD_CUDA_CHUNKS];
    ReticleGpuBlock arena;
    size_t used;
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

    Bslz4Upload upload;
    Batch batches[2];
    int filling; /* the index of the batch that takes new chunks */
    ReticleGpuBlock workspace;
    uint64_t damaged_tag;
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
    reticle_scratch_clear(&fold->upload.starts);
    for (size_t i = 0; i < N_ELEMENTS(fold->batches); i++)
        reticle_gpu_release(fold->gpu, &fold->batches[i].arena);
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
    return true;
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
    return reticle_gpu_is_sound(fold->gpu, error);
}

bool reticle_gpu_fold_merge(ReticleGpuFold *fold, const ReticleProjection *other, uint64_t n_frames,
                            ReticleError *error)
{
    if (!fold_check_shape(&fold->projection, other->width, other->height, other->format, error) ||
        !fold_count(&fold->n_frames, n_frames, error) || !ensure_memory(fold, error))
        return false;
    const FoldMergeJob job = {fold->projection, *other};
    GPU_LAUNCH(fold->gpu, fold, fold_merge, gpu_blocks_for(n_pixels_of(fold)), &job);
    return reticle_gpu_is_sound(fold->gpu, error);
}

/* Waits for the batch that is being folded, and reports any damage in it. Its arena is then
 * free. */
static bool finish_batch(ReticleGpuFold *fold, ReticleError *error)
{
    Batch *batch = &fold->batches[!fold->filling];
    const uint32_t n_chunks = batch->job.n_chunks;
    uint64_t damage = BSLZ4_NO_DAMAGE;
    batch->job.n_chunks = 0;
    if (n_chunks > 0 &&
        !reticle_gpu_download(fold->gpu, &damage, batch->job.shape.damage, sizeof damage, error))
        return false;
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
    batch->job.shape = bslz4_cuda_shape(&batch->layout, fold->gpu, &fold->workspace);
    gpu_join_uploads(fold->gpu);
    GPU_LAUNCH(fold->gpu, fold, fold_chunks, batch->layout.n_blocks + 1, &batch->job);
    fold->filling = !fold->filling;
    return reticle_gpu_is_sound(fold->gpu, error);
}

/* Returns whether a chunk can be folded in the same launch as the chunks already in `batch`. */
static bool fits_batch(const Batch *batch, const Bslz4Upload *upload, ReticleValidRange range)
{
    return batch->layout.block_elements == upload->layout.block_elements &&
           reticle_valid_range_equal(batch->job.limits.values.range, range) &&
           bslz4_upload_size(upload) <= batch->arena.capacity - batch->used;
}

static bool open_batch(ReticleGpuFold *fold, ReticleError *error)
{
    const size_t bound = bslz4_upload_bound(&fold->upload),
                 size = bound > ARENA_SIZE ? bound : min_size(FOLD_CUDA_CHUNKS * bound, ARENA_SIZE);
    /* Both arenas are reserved at once, so that no allocation stalls the device in mid-run. */
    for (size_t i = 0; i < N_ELEMENTS(fold->batches); i++)
        if (fold->batches[i].job.n_chunks == 0)
            reticle_gpu_reserve(fold->gpu, &fold->batches[i].arena, size, 1);
    Batch *batch = &fold->batches[fold->filling];
    batch->layout = fold->upload.layout;
    batch->job.limits = fold->limits;
    batch->used = 0;
    return reticle_gpu_is_sound(fold->gpu, error);
}

bool reticle_gpu_fold_add_chunk(ReticleGpuFold *fold, const void *chunk, size_t chunk_size,
                                uint64_t tag, int batch_size, ReticleSentinel sentinel,
                                ReticleError *error)
{
    Bslz4Upload *upload = &fold->upload;
    fold->damaged_tag = tag;
    if (fold->projection.width == 0)
        return RETICLE_FAIL(error, INVALID, "call reticle_gpu_fold_begin() before adding chunks");
    if (!bslz4_upload_prepare(upload, chunk, chunk_size, n_pixels_of(fold),
                              reticle_format_info(fold->projection.format)->size, error) ||
        !prepare(fold, 1, sentinel, error))
        return false;
    if (!fits_batch(&fold->batches[fold->filling], upload, fold->limits.values.range) &&
        !launch_batch(fold, error))
        return false;
    Batch *batch = &fold->batches[fold->filling];
    if (batch->job.n_chunks == 0 && !open_batch(fold, error))
        return false;
    /* A batch is still full only if its launch failed. */
    if (batch->job.n_chunks == FOLD_CUDA_CHUNKS)
        return RETICLE_FAIL(error, INVALID, "the projection has failed; begin another");
    assert(batch->used + bslz4_upload_size(upload) <= batch->arena.capacity);
    batch->tags[batch->job.n_chunks] = tag;
    batch->job.chunks[batch->job.n_chunks++] =
        bslz4_upload_send(upload, fold->gpu, (uint8_t *)batch->arena.data + batch->used);
    batch->used += bslz4_upload_size(upload);
    if ((int)batch->job.n_chunks >= min_int(batch_size, FOLD_CUDA_CHUNKS))
        return launch_batch(fold, error);
    return reticle_gpu_is_sound(fold->gpu, error);
}

uint64_t reticle_gpu_fold_culprit(const ReticleGpuFold *fold)
{
    return fold->damaged_tag;
}

bool reticle_gpu_fold_settle(ReticleGpuFold *fold, ReticleError *error)
{
    if (!launch_batch(fold, error) || !finish_batch(fold, error) || !ensure_memory(fold, error))
        return false;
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
