/* The part of framefold's open projection that is in device memory, with the input that the GPU may
 * still be reading. */
#pragma once

#include "base/transform.h"
#include "fold/gpu.h"

/* The most compressed frames that the GPU may be copying from upstream's pinned buffers. */
#define GPU_PART_MAX_UPLOADS 4

/* A pinned buffer, which is held until the event says that its copy has ended. */
typedef struct {
    GstBuffer *buffer;
    ReticleGpuEvent *event;
} Upload;

/* A zeroed struct is a closed part. */
typedef struct {
    ReticleGpuFold *fold; /* reused from one projection to the next */
    bool is_open, has_frames;
    GstReticleDevice *device;
    GstReticleLayout layout;
    GstReticleFrame projection;
    Upload uploads[GPU_PART_MAX_UPLOADS]; /* a ring, whose oldest is `next_upload` */
    int next_upload;
} GpuPart;

/* Allocates the memory at once, so that a lack of it shows before the GPU has taken a frame. */
bool gpu_part_open(GpuPart *part, GstReticleTransform *element, ReticleError *error);

/* Holds a compressed frame whose upload has just been queued, if the GPU reads it where it lies. */
void gpu_part_hold_upload(GpuPart *part, GstBuffer *buffer);

/* Waits until the GPU has read the frames that are on the device, and releases them. */
void gpu_part_release_frames(GpuPart *part);

/* The same for all of its input, compressed frames included. */
void gpu_part_release_input(GpuPart *part);

/* Copies the part into a new device buffer. The GPU must have finished folding. */
GstBuffer *gpu_part_copy(GpuPart *part, ReticleError *error);

/* Returns the part's buffer, or NULL if it was not open. */
GstBuffer *gpu_part_close(GpuPart *part);
