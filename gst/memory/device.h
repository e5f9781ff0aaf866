/* An element's GPU: its context, its buffers, and their way there and back. */
#pragma once

#include "core/gpu.h"
#include "memory/cuda.h"
#include "memory/devicepool.h"
#include "memory/frame.h"

/* All zeros is none. */
typedef struct {
    GstObject *context; /* a GstCudaContext; it may be there before the rest */
    ReticleGpu *gpu;

    /* Private. */
    GstReticleDevicePool *results, *uploads;
    GstBufferPool *downloads;
    ReticleGpuBlock input;
} GstReticleDevice;

typedef bool (*GstReticleGpuCheck)(ReticleGpu *gpu, ReticleError *error);

/* A `check` that is not NULL has to pass, once for each device in a process. */
bool gst_reticle_device_open(GstReticleDevice *device, GstElement *element, int id,
                             GstReticleGpuCheck check, ReticleError *error);
void gst_reticle_device_close(GstReticleDevice *device);

/* Whether its kernels can read the buffer where it is. */
RETICLE_API bool gst_reticle_device_holds(const GstReticleDevice *device, GstBuffer *buffer);

/* A buffer on the device, from a pool. It does not use `gpu`, so another thread may call it. */
RETICLE_API GstBuffer *gst_reticle_device_acquire(GstReticleDevice *device, gsize size,
                                                  ReticleError *error);

/* As gst_reticle_frame_map() for reading, with `image` on the device. A frame that is anywhere else
 * is copied there, and that copy lasts until the next call. */
bool gst_reticle_device_map(GstReticleDevice *device, GstReticleFrame *frame,
                            const GstReticleLayout *layout, GstBuffer *buffer, ReticleScratch *swap,
                            ReticleError *error);

/* Replaces the buffer by a copy in the layout's kind of memory, unless it is in that already. It
 * needs no GPU to bring one to the host. */
RETICLE_API bool gst_reticle_device_move(GstReticleDevice *device, const GstReticleLayout *layout,
                                         GstBuffer **buffer, ReticleError *error);
