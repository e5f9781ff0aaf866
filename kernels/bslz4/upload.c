/* Indexes a chunk on the host, and uploads it. */
#include "bslz4/upload.h"

#include <assert.h>

/* The index is thinned until the chunk is at least this many times its size, so that it adds at
 * most 2% to the transfer. */
#define CHUNK_TO_INDEX_RATIO 50
/* The bytes at the start of the workspace that hold the damage word. They keep the spill
 * aligned. */
#define DAMAGE_AREA_SIZE 64

bool bslz4_upload_prepare(Bslz4Upload *upload, const void *chunk, size_t chunk_size,
                          size_t n_elements, size_t element_size, ReticleError *error)
{
    Bslz4Layout *layout = &upload->layout;
    if ((element_size != 1 && element_size != 2 && element_size != 4) ||
        n_elements > RETICLE_MAX_PIXELS)
        return RETICLE_FAIL(error, UNSUPPORTED,
                            "the GPU decodes up to 2^30 elements of 1, 2 or 4 bytes");
    if (!bslz4_read_header(chunk, chunk_size, n_elements, element_size, layout, error))
        return false;
    upload->chunk = chunk;
    upload->chunk_size = chunk_size;
    layout->blocks_per_task =
        layout->n_blocks * sizeof(uint64_t) * CHUNK_TO_INDEX_RATIO / chunk_size + 1;
    layout->n_tasks = divide_up(layout->n_blocks, layout->blocks_per_task);
    size_t *starts =
        reticle_scratch_reserve(&upload->starts, layout->n_tasks + 1, sizeof *starts, error);
    return starts && bslz4_walk(chunk, chunk_size, layout, starts, error);
}

static size_t index_size(const Bslz4Upload *upload)
{
    return upload->layout.n_tasks * sizeof(uint64_t);
}

size_t bslz4_upload_size(const Bslz4Upload *upload)
{
    return round_up(index_size(upload) + upload->chunk_size, RETICLE_ALIGNMENT);
}

size_t bslz4_upload_bound(const Bslz4Upload *upload)
{
    const size_t chunk =
                     reticle_bslz4_bound(upload->layout.n_elements, upload->layout.element_size, 0),
                 usual = round_up(chunk + chunk / CHUNK_TO_INDEX_RATIO + 1, RETICLE_ALIGNMENT);
    return usual > bslz4_upload_size(upload) ? usual : bslz4_upload_size(upload);
}

Bslz4CudaChunk bslz4_upload_send(const Bslz4Upload *upload, ReticleGpu *gpu, uint8_t *to)
{
    assert((uintptr_t)to % sizeof(uint64_t) == 0);
    uint8_t *bytes = to + index_size(upload);
    gpu_upload_concurrently(gpu, to, upload->starts.data, index_size(upload));
    gpu_upload_concurrently(gpu, bytes, upload->chunk, upload->chunk_size);
    return (Bslz4CudaChunk){bytes, bytes + upload->chunk_size - upload->layout.leftover_size,
                            (const uint64_t *)to, (uint32_t)upload->layout.blocks_per_task};
}

Bslz4CudaShape bslz4_cuda_shape(const Bslz4Layout *layout, ReticleGpu *gpu,
                                ReticleGpuBlock *workspace)
{
    assert(layout->n_elements > 0 && layout->n_elements <= RETICLE_MAX_PIXELS);
    const size_t block_elements = min_size(layout->block_elements, round_up(layout->n_elements, 8)),
                 n_fitting = BSLZ4_SHARED_SIZE / (block_elements * layout->element_size);
    uint8_t *memory = reticle_gpu_reserve(
        gpu, workspace,
        DAMAGE_AREA_SIZE + (n_fitting ? 0 : layout->n_elements * layout->element_size), 1);
    reticle_gpu_fill(gpu, memory, 0xff, sizeof(uint64_t));
    return (Bslz4CudaShape){
        .n_elements = (uint32_t)layout->n_elements,
        .element_size = (uint32_t)layout->element_size,
        .block_elements = (uint32_t)block_elements,
        .n_blocks = (uint32_t)layout->n_blocks,
        .n_slots = n_fitting ? (uint32_t)min_size(n_fitting, GPU_WARPS) : 1,
        .spill = memory && !n_fitting ? memory + DAMAGE_AREA_SIZE : NULL,
        .damage = (uint64_t *)memory,
    };
}
