/* The GPU decoder of bitshuffle + LZ4, and its self-test. */
#include "bslz4/gpu.h"

#include <string.h>

#include "bslz4/upload.h"

struct ReticleGpuBslz4 {
    ReticleGpu *gpu;
    ReticleScratch index;
    ReticleGpuBlock chunk, workspace;
};

ReticleGpuBslz4 *reticle_gpu_bslz4_new(ReticleGpu *gpu, ReticleError *error)
{
    ReticleGpuBslz4 *decoder = reticle_alloc_zeroed(1, sizeof *decoder, error);
    if (decoder)
        decoder->gpu = gpu;
    return decoder;
}

void reticle_gpu_bslz4_free(ReticleGpuBslz4 *decoder)
{
    if (!decoder)
        return;
    reticle_scratch_clear(&decoder->index);
    reticle_gpu_release(decoder->gpu, &decoder->chunk);
    reticle_gpu_release(decoder->gpu, &decoder->workspace);
    reticle_free(decoder);
}

bool reticle_gpu_bslz4_decode_indexed(ReticleGpuBslz4 *decoder, const ReticleBslz4Index *index,
                                      void *elements, ReticleError *error)
{
    ReticleGpu *gpu = decoder->gpu;
    const Bslz4Layout *layout = &index->layout;
    if ((uintptr_t)elements % 16 != 0)
        return RETICLE_FAIL(error, INVALID, "the frame's memory is not aligned to 16 bytes");
    if (!bslz4_upload_check(layout->n_elements, layout->element_size, error))
        return false;
    if (layout->n_elements == 0)
        return true;
    uint8_t *to = reticle_gpu_reserve(gpu, &decoder->chunk, bslz4_upload_bound(index), 1),
            *workspace =
                reticle_gpu_reserve(gpu, &decoder->workspace, bslz4_cuda_workspace_size(layout), 1);
    if (!to || !workspace)
        return reticle_gpu_is_sound(gpu, error);
    const Bslz4DecodeJob job = {bslz4_cuda_shape(layout, gpu, workspace),
                                bslz4_upload_send(index, gpu, to), elements};
    gpu_join_uploads(gpu);
    /* The first thread block also copies the leftover, so the grid is never empty. */
    GPU_LAUNCH(gpu, bslz4, bslz4_decode, job.shape.n_blocks / job.shape.n_slots + 1, &job);
    uint64_t damage;
    if (!reticle_gpu_download(gpu, &damage, job.shape.damage, sizeof damage, error))
        return false;
    if (damage != BSLZ4_NO_DAMAGE)
        return bslz4_fail_block(layout, damage, error);
    return true;
}

bool reticle_gpu_bslz4_decode(ReticleGpuBslz4 *decoder, const void *chunk, size_t chunk_size,
                              void *elements, size_t n_elements, size_t element_size,
                              ReticleError *error)
{
    if (!bslz4_upload_check(n_elements, element_size, error))
        return false;
    const ReticleBslz4Index *index =
        bslz4_index_in(&decoder->index, chunk, chunk_size, n_elements, element_size, error);
    return index && reticle_gpu_bslz4_decode_indexed(decoder, index, elements, error);
}

#define KNOWN_ELEMENTS 333

bool reticle_gpu_bslz4_check(ReticleGpu *gpu, ReticleError *error)
{
    uint16_t known[KNOWN_ELEMENTS], decoded[KNOWN_ELEMENTS];
    uint8_t chunk[2 * sizeof known];
    for (int i = 0; i < KNOWN_ELEMENTS; i++)
        known[i] = (uint16_t)(i * i % 23);
    ReticleBslz4 *codec = reticle_bslz4_new(error);
    if (!codec)
        return false;
    const size_t size = reticle_bslz4_encode(codec, known, KNOWN_ELEMENTS, 2, 128, chunk, 1, error);
    reticle_bslz4_free(codec);
    if (size == 0)
        return false;
    ReticleGpuBslz4 *decoder = reticle_gpu_bslz4_new(gpu, error);
    void *frame = gpu_scratch(gpu, sizeof known);
    const bool ran =
        decoder &&
        reticle_gpu_bslz4_decode(decoder, chunk, size, frame, KNOWN_ELEMENTS, 2, error) &&
        reticle_gpu_download(gpu, decoded, frame, sizeof decoded, error);
    reticle_gpu_bslz4_free(decoder);
    return ran && gpu_check_agreement(memcmp(known, decoded, sizeof known) == 0, "decoding", error);
}
