/* The GPU functions of a build without CUDA. Such a build has no devices, so no ReticleGpu ever
 * exists. The functions that take one are defined only to satisfy the linker. */
#include <stdlib.h>

#include "core/cuda/launch.h"

int reticle_gpu_count(ReticleError *error)
{
    reticle_error_set(error, RETICLE_ERROR_NOT_FOUND, "this build has no CUDA back end");
    return 0;
}

bool reticle_gpu_describe(int device, ReticleGpuInfo *info, ReticleError *error)
{
    return reticle_gpu_count(error) > 0;
}

ReticleGpu *reticle_gpu_new(int device, ReticleError *error)
{
    return reticle_gpu_new_in(NULL, error);
}

ReticleGpu *reticle_gpu_new_in(void *context, ReticleError *error)
{
    reticle_gpu_count(error);
    return NULL;
}

void reticle_gpu_free(ReticleGpu *gpu)
{
}

#define UNREACHABLE(declaration) \
    declaration                  \
    {                            \
        abort();                 \
    }

UNREACHABLE(void *reticle_gpu_reserve(ReticleGpu *gpu, ReticleGpuBlock *block, size_t count,
                                      size_t size))
UNREACHABLE(void reticle_gpu_release(ReticleGpu *gpu, ReticleGpuBlock *block))
UNREACHABLE(void reticle_gpu_upload(ReticleGpu *gpu, void *to, const void *from, size_t size))
UNREACHABLE(void reticle_gpu_upload_image(ReticleGpu *gpu, const ReticleImage *to,
                                          const ReticleImage *from))
UNREACHABLE(void reticle_gpu_copy(ReticleGpu *gpu, void *to, const void *from, size_t size))
UNREACHABLE(void reticle_gpu_fill(ReticleGpu *gpu, void *to, uint8_t value, size_t size))
UNREACHABLE(bool reticle_gpu_download(ReticleGpu *gpu, void *to, const void *from, size_t size,
                                      ReticleError *error))
UNREACHABLE(bool reticle_gpu_wait(ReticleGpu *gpu, ReticleError *error))
UNREACHABLE(bool reticle_gpu_is_sound(const ReticleGpu *gpu, ReticleError *error))
UNREACHABLE(void gpu_launch(ReticleGpu *gpu, const char *module, const char *kernel,
                            size_t n_blocks, const void *arguments))
UNREACHABLE(void gpu_upload_concurrently(ReticleGpu *gpu, void *to, const void *from, size_t size))
UNREACHABLE(void gpu_join_uploads(ReticleGpu *gpu))
UNREACHABLE(void *gpu_scratch(ReticleGpu *gpu, size_t size))
