/* The GPU functions of a build without CUDA. Such a build has no devices, so no ReticleGpu ever
 * exists. The functions that take one are defined only to satisfy the linker. */
#include <stdlib.h>

#include "core/cuda/async.h"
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

void reticle_gpu_hold(ReticleGpu *gpu)
{
}

void reticle_gpu_unhold(ReticleGpu *gpu)
{
}

bool reticle_gpu_is_pinned(const void *memory, size_t size)
{
    return false;
}

ReticleGpuEvent *reticle_gpu_event_ref(ReticleGpuEvent *event)
{
    return event;
}

void reticle_gpu_event_unref(ReticleGpuEvent *event)
{
}

void reticle_gpu_time_kernels(void (*report)(const char *kernel, double milliseconds))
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
UNREACHABLE(void gpu_launch_sized(ReticleGpu *gpu, const char *module, const char *kernel,
                                  size_t n_blocks, const void *arguments, size_t arguments_size))
UNREACHABLE(bool gpu_upload_concurrently(ReticleGpu *gpu, void *to, const void *from, size_t size))
UNREACHABLE(void gpu_join_uploads(ReticleGpu *gpu))
UNREACHABLE(void *gpu_scratch(ReticleGpu *gpu, size_t size))
UNREACHABLE(void gpu_record(ReticleGpu *gpu))
UNREACHABLE(void gpu_replay(ReticleGpu *gpu))
UNREACHABLE(void *gpu_try_reserve(ReticleGpu *gpu, ReticleGpuBlock *block, size_t count,
                                  size_t size))
UNREACHABLE(void *gpu_reserve_pinned(ReticleGpu *gpu, ReticleGpuBlock *block, size_t count,
                                     size_t size))
UNREACHABLE(void gpu_release_pinned(ReticleGpu *gpu, ReticleGpuBlock *block))
UNREACHABLE(void gpu_transfer(ReticleGpu *gpu, void *to, const void *from, size_t size))
UNREACHABLE(bool reticle_gpu_use_own_stream(ReticleGpu *gpu, ReticleError *error))
UNREACHABLE(bool reticle_gpu_recover(ReticleGpu *gpu))
UNREACHABLE(void *reticle_gpu_pinned_alloc(void *context, size_t size, ReticleError *error))
UNREACHABLE(void reticle_gpu_pinned_free(void *context, void *memory))
UNREACHABLE(bool reticle_gpu_upload_borrowed(ReticleGpu *gpu, void *to, const void *from,
                                             size_t size))
UNREACHABLE(bool reticle_gpu_upload_image_borrowed(ReticleGpu *gpu, const ReticleImage *to,
                                                   const ReticleImage *from))
UNREACHABLE(ReticleGpuEvent *reticle_gpu_event_after_work(ReticleGpu *gpu))
UNREACHABLE(ReticleGpuEvent *reticle_gpu_event_after_uploads(ReticleGpu *gpu))
UNREACHABLE(void reticle_gpu_await(ReticleGpu *gpu, ReticleGpuEvent *event))
UNREACHABLE(void reticle_gpu_await_default_stream(ReticleGpu *gpu))
UNREACHABLE(bool reticle_gpu_event_has_fired(ReticleGpu *gpu, ReticleGpuEvent *event))
UNREACHABLE(bool reticle_gpu_event_wait(ReticleGpu *gpu, ReticleGpuEvent *event,
                                        ReticleError *error))
