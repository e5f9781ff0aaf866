/* The CUDA driver table, and the inside of a ReticleGpu. */
#pragma once

#include <cuda.h>

#include "core/launch.h"

/* cuda.h turns these names into those of their current versions. */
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

/* Filled once reticle_gpu_count() has found a device. */
extern GpuDriver gpu_driver;

/* Returns whether `result` is a success, and fills the error if not. */
bool gpu_succeeded(CUresult result, const char *call, ReticleError *error);
#define GPU_TRY(error, call, ...) gpu_succeeded(gpu_driver.call(__VA_ARGS__), #call, error)

/* The embedded fatbins. The list ends with an empty one. */
typedef struct {
    const char *name;
    const void *fatbin;
} GpuImage;

extern const GpuImage gpu_images[];

#define GPU_MAX_MODULES 8
#define GPU_MAX_KERNELS 64
/* Small enough that the bus carries one piece of a frame while the next is being staged. */
#define GPU_PIECE_SIZE ((size_t)512 << 10)
#define GPU_PIECES 8

struct ReticleGpu {
    CUcontext context;
    CUdevice primary_of;
    bool is_primary;
    ReticleError failure;

    CUmodule modules[GPU_MAX_MODULES];
    struct {
        const char *name;
        CUfunction function;
    } kernels[GPU_MAX_KERNELS];
    ReticleGpuBlock scratch;

    uint8_t *pinned; /* a ring of pieces */
    CUevent piece_done[GPU_PIECES];
    unsigned next_piece;
    CUstream beside;
    CUevent beside_done;
};

/* A call that is made only while nothing has failed, and one that is made in any case. */
#define GPU_CALL(gpu, ...) \
    ((gpu)->failure.code == RETICLE_ERROR_NONE && GPU_TRY(&(gpu)->failure, __VA_ARGS__))
#define GPU_ALWAYS(gpu, ...) \
    GPU_TRY((gpu)->failure.code == RETICLE_ERROR_NONE ? &(gpu)->failure : NULL, __VA_ARGS__)

/* If it returns true, the context is current until gpu_leave(). */
static inline bool gpu_enter(ReticleGpu *gpu)
{
    return GPU_CALL(gpu, cuCtxPushCurrent, gpu->context);
}

static inline void gpu_leave(ReticleGpu *gpu)
{
    CUcontext own;
    GPU_ALWAYS(gpu, cuCtxPopCurrent, &own);
}
