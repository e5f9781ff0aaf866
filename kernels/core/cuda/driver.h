/* The table of CUDA driver functions, and the definition of ReticleGpu. */
#pragma once

#include <cuda.h>

#include "core/cuda/async.h"
#include "core/cuda/launch.h"

/* The driver functions that the library uses. Macros in cuda.h map these names to their versioned
 * symbols. */
#define GPU_DRIVER_CALLS(X)           \
    X(cuInit)                         \
    X(cuDriverGetVersion)             \
    X(cuGetErrorString)               \
    X(cuDeviceGetCount)               \
    X(cuDeviceGet)                    \
    X(cuDeviceGetName)                \
    X(cuDeviceGetAttribute)           \
    X(cuDevicePrimaryCtxRetain)       \
    X(cuDevicePrimaryCtxRelease)      \
    X(cuCtxPushCurrent)               \
    X(cuCtxPopCurrent)                \
    X(cuModuleLoadData)               \
    X(cuModuleUnload)                 \
    X(cuModuleGetFunction)            \
    X(cuLaunchKernel)                 \
    X(cuMemAlloc)                     \
    X(cuMemFree)                      \
    X(cuMemAllocHost)                 \
    X(cuMemHostAlloc)                 \
    X(cuMemFreeHost)                  \
    X(cuMemcpyHtoDAsync)              \
    X(cuMemcpyDtoHAsync)              \
    X(cuMemcpyDtoDAsync)              \
    X(cuMemcpy2DAsync)                \
    X(cuMemsetD8Async)                \
    X(cuStreamCreate)                 \
    X(cuStreamDestroy)                \
    X(cuStreamSynchronize)            \
    X(cuStreamWaitEvent)              \
    X(cuEventCreate)                  \
    X(cuEventDestroy)                 \
    X(cuEventRecord)                  \
    X(cuEventQuery)                   \
    X(cuEventSynchronize)             \
    X(cuEventElapsedTime)             \
    X(cuGraphCreate)                  \
    X(cuGraphDestroy)                 \
    X(cuGraphAddKernelNode)           \
    X(cuGraphAddMemcpyNode)           \
    X(cuGraphAddMemsetNode)           \
    X(cuGraphInstantiate)             \
    X(cuGraphExecDestroy)             \
    X(cuGraphExecKernelNodeSetParams) \
    X(cuGraphLaunch)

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

/* The number of other streams whose awaited events one wait can mark as fired. */
#define GPU_MAX_AWAITED 4

typedef struct GpuTimeline GpuTimeline;
typedef struct GpuRecorder GpuRecorder;

typedef struct {
    CUstream handle;       /* NULL for the default stream */
    GpuTimeline *timeline; /* the stream's events; NULL until there is one */
    bool is_busy;          /* work has been queued since the host last waited for the stream */
    bool is_marked;        /* no work has been queued since `last_event` */
    ReticleGpuEvent *last_event;
} GpuStream;

struct ReticleGpu {
    CUcontext context;
    CUdevice primary_device;
    bool is_primary;
    ReticleError failure; /* the first failure, which only reticle_gpu_recover() clears */
    int depth;            /* the number of open holds and gpu_enter() calls */
    bool is_pushed;

    GpuStream work, uploads; /* `uploads` has no handle until it is needed */
    ReticleGpuEvent *awaited[GPU_MAX_AWAITED];
    CUevent default_stream_event; /* NULL until it is needed */
    GpuRecorder *recorder;

    CUmodule modules[GPU_MAX_MODULES];
    struct {
        const char *name;
        CUfunction function;
    } kernels[GPU_MAX_KERNELS];
    ReticleGpuBlock scratch;

    uint8_t *pinned; /* the ring of staging buffers */
    ReticleGpuEvent *staging_done[GPU_STAGING_BUFFERS];
    unsigned next_staging;
};

/* GPU_CALL calls the driver only if nothing has failed yet. GPU_ALWAYS calls it in any case, and
 * keeps the first failure. */
#define GPU_CALL(gpu, ...) \
    ((gpu)->failure.code == RETICLE_ERROR_NONE && GPU_TRY(&(gpu)->failure, __VA_ARGS__))
#define GPU_ALWAYS(gpu, ...) \
    GPU_TRY((gpu)->failure.code == RETICLE_ERROR_NONE ? &(gpu)->failure : NULL, __VA_ARGS__)

/* ---- context.c ---- */

/* Both make the device's context current until gpu_leave(); gpu_enter() only if nothing has failed
 * yet. If they return false, do not call gpu_leave(). */
bool gpu_enter(ReticleGpu *gpu);
bool gpu_enter_always(ReticleGpu *gpu);
void gpu_leave(ReticleGpu *gpu);

/* ---- stream.c. The context must be current. ---- */

static inline void gpu_stream_note_work(GpuStream *stream)
{
    stream->is_busy = true;
    stream->is_marked = false;
}

/* Returns the handle of one of the GPU's two streams, to queue work on it. */
CUstream gpu_stream_use(ReticleGpu *gpu, GpuStream *stream);
bool gpu_ensure_upload_stream(ReticleGpu *gpu);
ReticleGpuEvent *gpu_stream_mark(ReticleGpu *gpu, GpuStream *stream);
/* Waits for both streams, even after a failure. */
void gpu_drain(ReticleGpu *gpu);
/* Destroys the drained streams and their events. */
void gpu_close_streams(ReticleGpu *gpu);

/* ---- graph.c ---- */

typedef enum {
    GPU_STEP_KERNEL,
    GPU_STEP_FILL,
    GPU_STEP_COPY,
    GPU_STEP_UPLOAD,
    GPU_STEP_DOWNLOAD,
} GpuStepKind;

/* A piece of work that can be a node of a graph. */
typedef struct {
    GpuStepKind kind;
    size_t size; /* the bytes to write, or those of a kernel's arguments */
    void *to;
    const void *from; /* a copy's source, or a kernel's arguments */
    uint8_t value;    /* for a fill */
    const char *name; /* the last three are for a kernel */
    CUfunction function;
    unsigned n_blocks;
} GpuStep;

/* Queues a step, or records it between gpu_record() and gpu_replay(). */
void gpu_submit(ReticleGpu *gpu, const GpuStep *step);
bool gpu_has_recorded(const ReticleGpu *gpu);
/* Queues the recorded steps one by one. The context must be current for these three. */
void gpu_flush(ReticleGpu *gpu);
void gpu_forget_graphs(ReticleGpu *gpu);
void gpu_free_recorder(ReticleGpu *gpu);
