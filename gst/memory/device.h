/* An element's GPU: its context, its buffer pools, and the uploads and downloads of whole buffers.
 *
 * Each element has a stream of its own, and two rules order the streams. The writer of a device
 * buffer waits for its work, or else publishes the buffer. A reader awaits the buffer, and holds on
 * to it until its own work has ended. */
#pragma once

#include "core/cuda/async.h"
#include "memory/cuda.h"
#include "memory/devicepool.h"
#include "memory/frame.h"

/* A struct of all zeros means that the element has no GPU. */
typedef struct {
    GstObject *context; /* a GstCudaContext, which may be offered before the device is opened */
    ReticleGpu *gpu;

    /* Private. */
    GstReticleDevicePool *results, *uploads;
    GstBufferPool *downloads;
    ReticleGpuBlock input;
    GstAllocator *pinned;
    GQueue kept; /* the buffers that queued work may still read, oldest first */
} GstReticleDevice;

/* A self-test: runs a family's CUDA kernels on a known input, and checks the output. */
typedef bool (*GstReticleGpuCheck)(ReticleGpu *gpu, ReticleError *error);

/* Opens GPU `id`, or any for -1. Unless `check` is NULL, it must pass; it runs once per GPU and
 * process. */
bool gst_reticle_device_open(GstReticleDevice *device, GstElement *element, int id,
                             GstReticleGpuCheck check, ReticleError *error);
void gst_reticle_device_close(GstReticleDevice *device);

/* Whether the buffer is in this GPU's context, so that its kernels can read it with no copy. */
RETICLE_API bool gst_reticle_device_holds(const GstReticleDevice *device, GstBuffer *buffer);

/* Takes a device buffer from the pool. This does not use `gpu`, so any thread may call it. */
RETICLE_API GstBuffer *gst_reticle_device_acquire(GstReticleDevice *device, gsize size,
                                                  ReticleError *error);

/* Maps a frame for reading like gst_reticle_frame_map(), with `image` on the device. A frame in
 * other memory is uploaded, and that copy stays valid until the next call. The caller waits for its
 * work, or keeps the buffer, before it releases it. */
bool gst_reticle_device_map(GstReticleDevice *device, GstReticleFrame *frame,
                            const GstReticleLayout *layout, GstBuffer *buffer,
                            ReticleScratch *scratch, ReticleError *error);

/* Replaces the buffer by a copy in the layout's kind of memory, unless it is already there.
 * Downloading also works when the element has no GPU of its own. An upload is only queued:
 * the caller waits for it, or keeps the old buffer and publishes the copy. */
RETICLE_API bool gst_reticle_device_move(GstReticleDevice *device, const GstReticleLayout *layout,
                                         GstBuffer **buffer, ReticleError *error);

/* Offers pinned memory upstream. Returns false if the query has another offer. */
bool gst_reticle_device_offer_pinned(GstReticleDevice *device, GstQuery *allocation);

/* Marks a device buffer as complete once the work queued so far has ended. Only this project's
 * elements know that mark, but a map on the host waits for the work too. */
RETICLE_API bool gst_reticle_device_publish(GstReticleDevice *device, GstBuffer *buffer,
                                            ReticleError *error);

/* Makes later work wait for the writer of a device buffer. Call it after mapping the buffer, which
 * may start an upload. gst_reticle_device_map() does so itself. */
RETICLE_API void gst_reticle_device_await(GstReticleDevice *device, GstBuffer *buffer);

/* The host waits until a published buffer is complete. */
bool gst_reticle_device_complete(GstReticleDevice *device, GstBuffer *buffer, ReticleError *error);

/* Holds a reference to a device buffer or a pinned one until the work queued so far has ended. It
 * does nothing for any other buffer, since the GPU does not read those. */
RETICLE_API void gst_reticle_device_keep(GstReticleDevice *device, GstBuffer *buffer);

/* Releases the kept buffers that the GPU has finished with. It waits for those that upstream may
 * need back before it can deliver another frame. */
RETICLE_API void gst_reticle_device_release_kept(GstReticleDevice *device);
