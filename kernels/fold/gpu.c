#include "fold/gpu.h"

#include <string.h>

#include "bslz4/parcel.h"
#include "fold/fold_cuda.h"
#include "fold/fold_private.h"

/* An arena holds a batch of small frames however they compress, and one large frame at worst. */
#define ARENA_SIZE ((size_t)64 << 20)

/* Chunks on the device. One batch fills while the other is being folded. */
typedef struct {
    FoldChunksJob job;
    Bslz4Layout layout;
    uint64_t tags[FOLD_CUDA_CHUNKS];
    ReticleGpuBlock arena;
    size_t used;
} Batch;

struct ReticleGpuFold {
    ReticleGpu *gpu;
    ReticleProjection projection; /* its planes are NULL until the memory is there */
    uint64_t n_frames;

    ReticleGpuProvider provide;
    void *context, *memory;
    ReticleError refusal; /* the provider's */
    bool providing;
    pthread_t provider;

    Bslz4Parcel parcel;
    Batch batches[2];
    int filling;
    ReticleGpuBlock room;
    uint64_t culprit;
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
    reticle_scratch_clear(&fold->parcel.starts);
    for (size_t i = 0; i < N_ELEMENTS(fold->batches); i++)
        reticle_gpu_release(fold->gpu, &fold->batches[i].arena);
    reticle_gpu_release(fold->gpu, &fold->room);
    reticle_free(fold);
}

static void *call_provider(void *own)
{
    ReticleGpuFold *fold = own;
    fold->memory = fold->provide(fold->context, &fold->refusal);
    return NULL;
}

static void join_provider(ReticleGpuFold *fold)
{
    if (fold->providing)
        pthread_join(fold->provider, NULL);
    fold->providing = false;
}

static size_t n_pixels_of(const ReticleGpuFold *fold)
{
    return (size_t)fold->projection.width * (size_t)fold->projection.height;
}

void reticle_gpu_fold_end(ReticleGpuFold *fold)
{
    join_provider(fold);
    /* The next upload may go to an arena that is still being read. */
    if (fold->batches[!fold->filling].job.n_chunks > 0)
        reticle_gpu_wait(fold->gpu, NULL);
    for (size_t i = 0; i < N_ELEMENTS(fold->batches); i++)
        fold->batches[i].job.n_chunks = 0;
    fold->projection = (ReticleProjection){0};
    fold->n_frames = 0;
}

bool reticle_gpu_fold_begin(ReticleGpuFold *fold, int width, int height, ReticleFormat format,
                            ReticleGpuProvider provide, void *context, ReticleError *error)
{
    reticle_gpu_fold_end(fold);
    if (!fold_check_frames(width, height, format, error))
        return false;
    fold->projection = (ReticleProjection){.width = width, .height = height, .format = format};
    fold->provide = provide;
    fold->context = context;
    fold->providing = reticle_projection_size(width, height, format) >= FOLD_THREADED_SIZE &&
                      pthread_create(&fold->provider, NULL, call_provider, fold) == 0;
    if (!fold->providing)
        call_provider(fold);
    return true;
}

/* Waits for the memory, and queues its clearing the first time. */
static bool prepare(ReticleGpuFold *fold, ReticleError *error)
{
    ReticleProjection *projection = &fold->projection;
    if (projection->sum)
        return true;
    join_provider(fold);
    if (!fold->memory) {
        reticle_error_set(error, fold->refusal.code, "%s", fold->refusal.message);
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
        GPU_LAUNCH(fold->gpu, fold, fold_lower_max, gpu_blocks_for(n_pixels_of(fold)), projection);
    return true;
}

bool reticle_gpu_fold_add(ReticleGpuFold *fold, const ReticleImage *frames, int n_frames,
                          ReticleSentinel sentinel, ReticleError *error)
{
    for (int i = 0; i < n_frames; i++)
        if (!fold_check_shape(&fold->projection, frames[i].width, frames[i].height,
                              frames[i].format, error))
            return false;
    if (!fold_count(&fold->projection, &fold->n_frames, (uint64_t)n_frames, sentinel, error) ||
        !prepare(fold, error))
        return false;
    FoldFramesJob job = {.projection = fold->projection, .sentinel = sentinel};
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
        !fold_count(&fold->projection, &fold->n_frames, n_frames, (ReticleSentinel){0}, error) ||
        !prepare(fold, error))
        return false;
    const FoldMergeJob job = {fold->projection, *other};
    GPU_LAUNCH(fold->gpu, fold, fold_merge, gpu_blocks_for(n_pixels_of(fold)), &job);
    return reticle_gpu_is_sound(fold->gpu, error);
}

/* Waits for the batch that is being folded, which frees its arena. */
static bool collect(ReticleGpuFold *fold, ReticleError *error)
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
    fold->culprit = batch->tags[(damage >> 32) % FOLD_CUDA_CHUNKS];
    return bslz4_fail_block(&batch->layout, (uint32_t)damage, error);
}

static bool launch_batch(ReticleGpuFold *fold, ReticleError *error)
{
    Batch *batch = &fold->batches[fold->filling];
    if (batch->job.n_chunks == 0)
        return true;
    if (!collect(fold, error) || !prepare(fold, error))
        return false;
    batch->job.projection = fold->projection;
    batch->job.shape = bslz4_cuda_shape(&batch->layout, fold->gpu, &fold->room);
    gpu_join_uploads(fold->gpu);
    GPU_LAUNCH(fold->gpu, fold, fold_chunks, batch->layout.n_blocks + 1, &batch->job);
    fold->filling = !fold->filling;
    return reticle_gpu_is_sound(fold->gpu, error);
}

static bool may_join(const Batch *batch, const Bslz4Parcel *parcel, ReticleSentinel sentinel)
{
    return batch->layout.block_elements == parcel->layout.block_elements &&
           reticle_sentinel_equal(batch->job.sentinel, sentinel) &&
           bslz4_parcel_size(parcel) <= batch->arena.capacity - batch->used;
}

static bool open_batch(ReticleGpuFold *fold, ReticleSentinel sentinel, ReticleError *error)
{
    const size_t bound = bslz4_parcel_bound(&fold->parcel),
                 size = bound > ARENA_SIZE ? bound : min_size(FOLD_CUDA_CHUNKS * bound, ARENA_SIZE);
    /* Both at once, so that nothing is allocated later. */
    for (size_t i = 0; i < N_ELEMENTS(fold->batches); i++)
        if (fold->batches[i].job.n_chunks == 0)
            reticle_gpu_reserve(fold->gpu, &fold->batches[i].arena, size, 1);
    Batch *batch = &fold->batches[fold->filling];
    batch->layout = fold->parcel.layout;
    batch->job.sentinel = sentinel;
    batch->used = 0;
    return reticle_gpu_is_sound(fold->gpu, error);
}

bool reticle_gpu_fold_add_chunk(ReticleGpuFold *fold, const void *chunk, size_t chunk_size,
                                uint64_t tag, int batch_size, ReticleSentinel sentinel,
                                ReticleError *error)
{
    Bslz4Parcel *parcel = &fold->parcel;
    fold->culprit = tag;
    if (!bslz4_parcel_pack(parcel, chunk, chunk_size, n_pixels_of(fold),
                           reticle_format_info(fold->projection.format)->size, error) ||
        !fold_count(&fold->projection, &fold->n_frames, 1, sentinel, error) ||
        (!may_join(&fold->batches[fold->filling], parcel, sentinel) && !launch_batch(fold, error)))
        return false;
    Batch *batch = &fold->batches[fold->filling];
    if (batch->job.n_chunks == 0 && !open_batch(fold, sentinel, error))
        return false;
    batch->tags[batch->job.n_chunks] = tag;
    batch->job.chunks[batch->job.n_chunks++] =
        bslz4_parcel_send(parcel, fold->gpu, (uint8_t *)batch->arena.data + batch->used);
    batch->used += bslz4_parcel_size(parcel);
    return (int)batch->job.n_chunks < min_int(batch_size, FOLD_CUDA_CHUNKS)
               ? reticle_gpu_is_sound(fold->gpu, error)
               : launch_batch(fold, error);
}

uint64_t reticle_gpu_fold_culprit(const ReticleGpuFold *fold)
{
    return fold->culprit;
}

bool reticle_gpu_fold_settle(ReticleGpuFold *fold, ReticleError *error)
{
    return launch_batch(fold, error) && collect(fold, error) && prepare(fold, error) &&
           reticle_gpu_wait(fold->gpu, error);
}
