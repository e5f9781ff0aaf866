/* A CUDA device. The driver is opened at run time, so nothing links to it.
 *
 * Work is queued in order on the context's default stream. The functions that return nothing keep
 * their failure for the next one that takes an error. A ReticleGpu that has failed stays so, and
 * can then only free things. Each call leaves the thread's current context as it found it.
 *
 * Device addresses are plain pointers, also in a ReticleImage. */
#pragma once

#include "image.h"

/* One thread at a time may use it. */
typedef struct ReticleGpu ReticleGpu;

/* The number of devices, or 0 with the reason. That is RETICLE_ERROR_NOT_FOUND if the machine or
 * this build simply has none. */
RETICLE_API int reticle_gpu_count(ReticleError *error);

typedef struct {
    char name[256];
    int capability; /* 90 for sm_90 */
    int driver;     /* 13000 for CUDA 13.0 */
} ReticleGpuInfo;

RETICLE_API bool reticle_gpu_describe(int device, ReticleGpuInfo *info, ReticleError *error);

/* In the device's primary context, which the CUDA runtime uses too. */
RETICLE_API ReticleGpu *reticle_gpu_new(int device, ReticleError *error);
/* In the caller's CUcontext, which outlives it. */
RETICLE_API ReticleGpu *reticle_gpu_new_in(void *context, ReticleError *error);
RETICLE_API void reticle_gpu_free(ReticleGpu *gpu);

/* Device memory that only grows, since allocating stalls the device. All zeros is an empty block.
 */
typedef struct {
    void *data;
    size_t capacity;
} ReticleGpuBlock;

/* Makes room for `count` items and returns the block, or NULL. The contents do not survive growth.
 */
RETICLE_API void *reticle_gpu_reserve(ReticleGpu *gpu, ReticleGpuBlock *block, size_t count,
                                      size_t size);
RETICLE_API void reticle_gpu_release(ReticleGpu *gpu, ReticleGpuBlock *block);

/* Through pinned memory: the source is free again on return. */
RETICLE_API void reticle_gpu_upload(ReticleGpu *gpu, void *to, const void *from, size_t size);
/* It may write to the padding between the destination's rows. */
RETICLE_API void reticle_gpu_upload_image(ReticleGpu *gpu, const ReticleImage *to,
                                          const ReticleImage *from);
RETICLE_API void reticle_gpu_copy(ReticleGpu *gpu, void *to, const void *from, size_t size);
RETICLE_API void reticle_gpu_fill(ReticleGpu *gpu, void *to, uint8_t value, size_t size);

/* Both wait for all the work so far. */
RETICLE_API bool reticle_gpu_download(ReticleGpu *gpu, void *to, const void *from, size_t size,
                                      ReticleError *error);
RETICLE_API bool reticle_gpu_wait(ReticleGpu *gpu, ReticleError *error);

/* Whether nothing has failed so far. It does not wait. */
RETICLE_API bool reticle_gpu_is_sound(const ReticleGpu *gpu, ReticleError *error);
