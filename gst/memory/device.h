/* An element's GPU: its context, its buffer pools, and the uploads and downloads of whole buffers.
 */
#pragma once

#include "core/gpu.h"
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
 * other memory is uploaded, and that copy stays valid until the next call. */
bool gst_reticle_device_map(GstReticleDevice *device, GstReticleFrame *frame,
                            const GstReticleLayout *layout, GstBuffer *buffer,
                            ReticleScratch *scratch, ReticleError *error);

/* Replaces the buffer by a copy in the layout's kind of memory, unless it is already there.
 * Downloading also works when the element has no GPU of its own. */
RETICLE_API bool gst_reticle_device_move(GstReticleDevice *device, const GstReticleLayout *layout,
                                         GstBuffer **buffer, ReticleError *error);
