/* Access to a CUDA device. The driver is loaded at run time, so the library does not link to it.
 *
 * Work is queued in order on the context's default stream. If a function that returns nothing
 * fails, the next function that takes a ReticleError reports the failure. A failure is permanent:
 * after it, a ReticleGpu can only free memory. Every call restores the thread's current CUDA
 * context.
 *
 * Device addresses are plain pointers, also in a ReticleImage. */
#pragma once

#include "image.h"

/* A handle to one device. Only one thread at a time may use it. */
typedef struct ReticleGpu ReticleGpu;

/* Returns the number of devices, or 0 and the reason. The code is RETICLE_ERROR_NOT_FOUND if the
 * machine has no GPU or the build has no CUDA, and another code if the driver failed. */
RETICLE_API int reticle_gpu_count(ReticleError *error);

typedef struct {
    char name[256];
    int capability; /* 90 for sm_90 */
    int driver;     /* 13000 for CUDA 13.0 */
} ReticleGpuInfo;

RETICLE_API bool reticle_gpu_describe(int device, ReticleGpuInfo *info, ReticleError *error);

/* Opens a device in its primary context, which the CUDA runtime uses too. */
RETICLE_API ReticleGpu *reticle_gpu_new(int device, ReticleError *error);
/* Opens a device in the caller's CUcontext, which must outlive the ReticleGpu. */
RETICLE_API ReticleGpu *reticle_gpu_new_in(void *context, ReticleError *error);
RETICLE_API void reticle_gpu_free(ReticleGpu *gpu);

/* Reusable device memory. It never shrinks, because allocating stalls the device. A zeroed struct
 * is an empty block. */
typedef struct {
    void *data;
    size_t capacity;
} ReticleGpuBlock;

/* Makes room for `count` items of `size` bytes and returns the memory, or NULL on failure. The
 * contents are lost when the block grows. */
RETICLE_API void *reticle_gpu_reserve(ReticleGpu *gpu, ReticleGpuBlock *block, size_t count,
                                      size_t size);
RETICLE_API void reticle_gpu_release(ReticleGpu *gpu, ReticleGpuBlock *block);

/* Queues a copy from the host to the device. The data is staged in pinned memory, so the caller may
 * reuse the source as soon as the call returns. */
RETICLE_API void reticle_gpu_upload(ReticleGpu *gpu, void *to, const void *from, size_t size);
/* Uploads an image in the same way. The padding between the destination's rows may be
 * overwritten. */
RETICLE_API void reticle_gpu_upload_image(ReticleGpu *gpu, const ReticleImage *to,
                                          const ReticleImage *from);
/* Queue a copy within the device, and a fill of device memory with one byte value. */
RETICLE_API void reticle_gpu_copy(ReticleGpu *gpu, void *to, const void *from, size_t size);
RETICLE_API void reticle_gpu_fill(ReticleGpu *gpu, void *to, uint8_t value, size_t size);

/* reticle_gpu_download() copies from the device to the host. Both functions wait for all the work
 * that has been queued. */
RETICLE_API bool reticle_gpu_download(ReticleGpu *gpu, void *to, const void *from, size_t size,
                                      ReticleError *error);
RETICLE_API bool reticle_gpu_wait(ReticleGpu *gpu, ReticleError *error);

/* Returns true if no operation has failed so far. Queued work is not waited for. */
RETICLE_API bool reticle_gpu_is_sound(const ReticleGpu *gpu, ReticleError *error);
