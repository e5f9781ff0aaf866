#include "bslz4/parcel.h"

/* The index adds no more than this share to what crosses the bus. */
#define INDEX_SHARE 50
#define DAMAGE_ROOM 64

bool bslz4_parcel_pack(Bslz4Parcel *parcel, const void *chunk, size_t chunk_size, size_t n_elements,
                       size_t element_size, ReticleError *error)
{
    Bslz4Layout *layout = &parcel->layout;
    if ((element_size != 1 && element_size != 2 && element_size != 4) ||
        n_elements > RETICLE_MAX_PIXELS)
        return RETICLE_FAIL(error, UNSUPPORTED,
                            "the GPU decodes up to 2^30 elements of 1, 2 or 4 bytes");
    if (!bslz4_read_header(chunk, chunk_size, n_elements, element_size, layout, error))
        return false;
    parcel->chunk = chunk;
    parcel->chunk_size = chunk_size;
    layout->blocks_per_task = layout->n_blocks * sizeof(uint64_t) * INDEX_SHARE / chunk_size + 1;
    layout->n_tasks = divide_up(layout->n_blocks, layout->blocks_per_task);
    size_t *starts =
        reticle_scratch_reserve(&parcel->starts, layout->n_tasks + 1, sizeof *starts, error);
    return starts && bslz4_walk(chunk, chunk_size, layout, starts, error);
}

static size_t index_size(const Bslz4Parcel *parcel)
{
    return parcel->layout.n_tasks * sizeof(uint64_t);
}

size_t bslz4_parcel_size(const Bslz4Parcel *parcel)
{
    return round_up(index_size(parcel) + parcel->chunk_size, RETICLE_ALIGNMENT);
}

size_t bslz4_parcel_bound(const Bslz4Parcel *parcel)
{
    const size_t chunk =
                     reticle_bslz4_bound(parcel->layout.n_elements, parcel->layout.element_size, 0),
                 usual = round_up(chunk + chunk / INDEX_SHARE + 1, RETICLE_ALIGNMENT);
    return usual > bslz4_parcel_size(parcel) ? usual : bslz4_parcel_size(parcel);
}

Bslz4CudaChunk bslz4_parcel_send(const Bslz4Parcel *parcel, ReticleGpu *gpu, uint8_t *to)
{
    uint8_t *bytes = to + index_size(parcel);
    gpu_upload_concurrently(gpu, to, parcel->starts.data, index_size(parcel));
    gpu_upload_concurrently(gpu, bytes, parcel->chunk, parcel->chunk_size);
    return (Bslz4CudaChunk){bytes, bytes + parcel->chunk_size - parcel->layout.leftover_size,
                            (const uint64_t *)to, (uint32_t)parcel->layout.blocks_per_task};
}

Bslz4CudaShape bslz4_cuda_shape(const Bslz4Layout *layout, ReticleGpu *gpu, ReticleGpuBlock *room)
{
    const size_t block_elements = min_size(layout->block_elements, round_up(layout->n_elements, 8)),
                 n_fitting = BSLZ4_SHARED_SIZE / (block_elements * layout->element_size);
    uint8_t *memory = reticle_gpu_reserve(
        gpu, room, DAMAGE_ROOM + (n_fitting ? 0 : layout->n_elements * layout->element_size), 1);
    reticle_gpu_fill(gpu, memory, 0xff, sizeof(uint64_t));
    return (Bslz4CudaShape){
        .n_elements = (uint32_t)layout->n_elements,
        .element_size = (uint32_t)layout->element_size,
        .block_elements = (uint32_t)block_elements,
        .n_blocks = (uint32_t)layout->n_blocks,
        .n_slots = n_fitting ? (uint32_t)min_size(n_fitting, GPU_WARPS) : 1,
        .spill = memory && !n_fitting ? memory + DAMAGE_ROOM : NULL,
        .damage = (uint64_t *)memory,
    };
}
