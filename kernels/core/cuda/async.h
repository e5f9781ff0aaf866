/* What lets the host run ahead of a ReticleGpu: a stream of its own, events, and pinned memory that
 * is uploaded where it lies. The plugins use these functions, but the header is not installed. */
#pragma once

#include "core/gpu.h"

/* Moves a new ReticleGpu from the default stream to a stream of its own. That stream is still
 * ordered against the default stream, but against any other only by events. */
RETICLE_API bool reticle_gpu_use_own_stream(ReticleGpu *gpu, ReticleError *error);

/* Between these two, all calls share one push of the context. Pairs nest. The thread must not use
 * a ReticleGpu of another context in between. Both accept NULL. */
RETICLE_API void reticle_gpu_hold(ReticleGpu *gpu);
RETICLE_API void reticle_gpu_unhold(ReticleGpu *gpu);

/* Forgets a failure that was only a lack of memory, waits for the work that was queued before it,
 * and returns whether the GPU is sound. The calls since the failure have had no effect. */
RETICLE_API bool reticle_gpu_recover(ReticleGpu *gpu);

/* ---- Pinned memory ---- */

/* Allocates host memory that every GPU can read and write at the same address. `context` is a
 * CUcontext, which must outlive the memory. Any thread may call these three. */
RETICLE_API void *reticle_gpu_pinned_alloc(void *context, size_t size, ReticleError *error);
RETICLE_API void reticle_gpu_pinned_free(void *context, void *memory);
/* Returns whether the bytes lie within one such allocation. It does not call the driver. */
RETICLE_API bool reticle_gpu_is_pinned(const void *memory, size_t size);

/* Like reticle_gpu_upload() and reticle_gpu_upload_image(), but a pinned source is not staged. They
 * then return true, and the source must stay unchanged until the upload has ended. */
RETICLE_API bool reticle_gpu_upload_borrowed(ReticleGpu *gpu, void *to, const void *from,
                                             size_t size);
RETICLE_API bool reticle_gpu_upload_image_borrowed(ReticleGpu *gpu, const ReticleImage *to,
                                                   const ReticleImage *from);

/* ---- Events ---- */

/* A point in a stream's work, which fires once. It may outlive its ReticleGpu, and any thread may
 * use it with any ReticleGpu. NULL stands for an event that has fired. */
typedef struct ReticleGpuEvent ReticleGpuEvent;

/* Return an event that fires when the work queued so far has ended, or the uploads of
 * gpu_upload_concurrently(). They work after a failure too. */
RETICLE_API ReticleGpuEvent *reticle_gpu_event_after_work(ReticleGpu *gpu);
RETICLE_API ReticleGpuEvent *reticle_gpu_event_after_uploads(ReticleGpu *gpu);
RETICLE_API ReticleGpuEvent *reticle_gpu_event_ref(ReticleGpuEvent *event);
RETICLE_API void reticle_gpu_event_unref(ReticleGpuEvent *event);

/* Makes later work wait for the event. The host does not wait. */
RETICLE_API void reticle_gpu_await(ReticleGpu *gpu, ReticleGpuEvent *event);

/* Makes later work wait for the default stream, and so for every blocking stream of the context. */
RETICLE_API void reticle_gpu_await_default_stream(ReticleGpu *gpu);

/* Neither calls the driver if some wait has already covered the event. With a NULL `gpu`,
 * reticle_gpu_event_has_fired() reports only that. */
RETICLE_API bool reticle_gpu_event_has_fired(ReticleGpu *gpu, ReticleGpuEvent *event);
RETICLE_API bool reticle_gpu_event_wait(ReticleGpu *gpu, ReticleGpuEvent *event,
                                        ReticleError *error);

/* ---- Profiling ---- */

/* While `report` is not NULL, every kernel of the process runs alone, outside any graph, and is
 * reported with its time on the GPU. Call it while no ReticleGpu is in use. */
RETICLE_API void reticle_gpu_time_kernels(void (*report)(const char *kernel, double milliseconds));
