/* The table of CUDA driver functions, and the definition of ReticleGpu. */
#pragma once

#include <cuda.h>

#include "core/cuda/launch.h"

/* The driver functions that the library uses. Macros in cuda.h map these names to their versioned
 * symbols. */
#define GPU_DRIVER_CALLS(X)      \
    X(cuInit)                    \
    X(cuDriverGetVersion)        \
    X(cuGetErrorString)          \
    X(cuDeviceGetCount)          \
    X(cuDeviceGet)               \
    X(cuDeviceGetName)           \
    X(cuDeviceGetAttribute)      \
    X(cuDevicePrimaryCtxRetain)  \
    X(cuDevicePrimaryCtxRelease) \
    X(cuCtxPushCurrent)          \
    X(cuCtxPopCurrent)           \
    X(cuModuleLoadData)          \
    X(cuModuleUnload)            \
    X(cuModuleGetFunction)       \
    X(cuLaunchKernel)            \
    X(cuMemAlloc)                \
    X(cuMemFree)                 \
    X(cuMemAllocHost)            \
    X(cuMemFreeHost)             \
    X(cuMemcpyHtoDAsync)         \
    X(cuMemcpyDtoHAsync)         \
    X(cuMemcpyDtoDAsync)         \
    X(cuMemsetD8Async)           \
    X(cuStreamCreate)            \
    X(cuStreamDestroy)           \
    X(cuStreamSynchronize)       \
    X(cuStreamWaitEvent)         \
    X(cuEventCreate)             \
    X(cuEventDestroy)            \
    X(cuEventRecord)             \
    X(cuEventSynchronize)

#define GPU_DECLARE_CALL(name) __typeof__(name) *(name);

typedef struct {
    GPU_DRIVER_CALLS(GPU_DECLARE_CALL)
} GpuDriver;

/* The table is valid once reticle_gpu_count() has found a device. */
extern GpuDriver gpu_driver;

/* Returns whether `result` is a success, and fills the error if not. */
bool gpu_succeeded(CUresult result, const char *call, ReticleError *error);
#define GPU_TRY(error, call, ...) gpu_succeeded(gpu_driver.call(__VA_ARGS__), #call, error)

/* The fatbins that embed.py compiles into the library. An entry with a NULL name ends the list. */
typedef struct {
    const char *name;
    const void *fatbin;
} GpuImage;

extern const GpuImage gpu_images[];

/* The capacities of a ReticleGpu's caches of loaded modules and kernels. */
#define GPU_MAX_MODULES 16
#define GPU_MAX_KERNELS 64
/* Transfers pass through a ring of pinned staging buffers. A buffer's size in bytes is a fraction
 * of a frame, so that the bus carries one buffer while the CPU fills the next. */
#define GPU_STAGING_SIZE ((size_t)512 << 10)
#define GPU_STAGING_BUFFERS 8

struct ReticleGpu {
    CUcontext context;
    CUdevice primary_device;
    bool is_primary;
    ReticleError failure; /* the first failure, which is permanent */

    CUmodule modules[GPU_MAX_MODULES];
    struct {
        const char *name;
        CUfunction function;
    } kernels[GPU_MAX_KERNELS];
    ReticleGpuBlock scratch;

    uint8_t *pinned; /* the ring of staging buffers */
    CUevent staging_done[GPU_STAGING_BUFFERS];
    unsigned next_staging;
    CUstream upload_stream;
    CUevent uploads_done;
};

/* GPU_CALL calls the driver only if nothing has failed yet. GPU_ALWAYS calls it in any case, and
 * keeps the first failure. */
#define GPU_CALL(gpu, ...) \
    ((gpu)->failure.code == RETICLE_ERROR_NONE && GPU_TRY(&(gpu)->failure, __VA_ARGS__))
#define GPU_ALWAYS(gpu, ...) \
    GPU_TRY((gpu)->failure.code == RETICLE_ERROR_NONE ? &(gpu)->failure : NULL, __VA_ARGS__)

/* Makes the device's context current until gpu_leave(). If it returns false, do not call
 * gpu_leave(). */
static inline bool gpu_enter(ReticleGpu *gpu)
{
    return GPU_CALL(gpu, cuCtxPushCurrent, gpu->context);
}

static inline void gpu_leave(ReticleGpu *gpu)
{
    CUcontext own;
    GPU_ALWAYS(gpu, cuCtxPopCurrent, &own);
}
