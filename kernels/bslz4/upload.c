/* The sizes of a chunk and of a launch's workspace on the device, and the upload of a chunk. */
#include "bslz4/upload.h"

#include <assert.h>

/* The bytes at the start of the workspace that hold the damage word. They keep the spill
 * aligned. */
#define DAMAGE_AREA_SIZE 64

bool bslz4_upload_check(size_t n_elements, size_t element_size, ReticleError *error)
{
    if ((element_size != 1 && element_size != 2 && element_size != 4) ||
        n_elements > RETICLE_MAX_PIXELS)
        return RETICLE_FAIL(error, UNSUPPORTED,
                            "the GPU decodes up to 2^30 elements of 1, 2 or 4 bytes");
    return true;
}

static size_t starts_size(const ReticleBslz4Index *index)
{
    return index->n_starts * sizeof(uint64_t);
}

size_t bslz4_upload_size(const ReticleBslz4Index *index)
{
    return round_up(starts_size(index) + index->chunk_size, RETICLE_ALIGNMENT);
}

size_t bslz4_upload_bound(const ReticleBslz4Index *index)
{
    const size_t chunk =
                     reticle_bslz4_bound(index->layout.n_elements, index->layout.element_size, 0),
                 usual = round_up(chunk + bslz4_index_starts_bound(chunk), RETICLE_ALIGNMENT);
    return usual > bslz4_upload_size(index) ? usual : bslz4_upload_size(index);
}

Bslz4CudaChunk bslz4_upload_send(const ReticleBslz4Index *index, ReticleGpu *gpu, uint8_t *to)
{
    assert((uintptr_t)to % sizeof(uint64_t) == 0);
    uint8_t *bytes = to + starts_size(index);
    gpu_upload_concurrently(gpu, to, index->starts, starts_size(index));
    gpu_upload_concurrently(gpu, bytes, index->chunk, index->chunk_size);
    return (Bslz4CudaChunk){bytes, bytes + index->chunk_size - index->layout.leftover_size,
                            (const uint64_t *)to, (uint32_t)index->blocks_per_start};
}

static size_t block_elements_of(const Bslz4Layout *layout)
{
    assert(layout->n_elements > 0 && layout->n_elements <= RETICLE_MAX_PIXELS);
    return min_size(layout->block_elements, round_up(layout->n_elements, 8));
}

/* Returns how many decompressed blocks fit a thread block's shared memory. */
static size_t count_fitting(const Bslz4Layout *layout)
{
    return BSLZ4_SHARED_SIZE / (block_elements_of(layout) * layout->element_size);
}

size_t bslz4_cuda_workspace_size(const Bslz4Layout *layout)
{
    return DAMAGE_AREA_SIZE +
           (count_fitting(layout) ? 0 : layout->n_elements * layout->element_size);
}

Bslz4CudaShape bslz4_cuda_shape(const Bslz4Layout *layout, ReticleGpu *gpu, uint8_t *workspace)
{
    const size_t n_fitting = count_fitting(layout);
    reticle_gpu_fill(gpu, workspace, 0xff, sizeof(uint64_t));
    return (Bslz4CudaShape){
        .n_elements = (uint32_t)layout->n_elements,
        .element_size = (uint32_t)layout->element_size,
        .block_elements = (uint32_t)block_elements_of(layout),
        .n_blocks = (uint32_t)layout->n_blocks,
        .n_slots = n_fitting ? (uint32_t)min_size(n_fitting, GPU_WARPS) : 1,
        .spill = n_fitting ? NULL : workspace + DAMAGE_AREA_SIZE,
        .damage = (uint64_t *)workspace,
    };
}
