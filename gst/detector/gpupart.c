/* Allocates the GPU's part of a projection, and holds its input until events have fired. */
#include "gpupart.h"

#include "memory/pinned.h"

/* Maps a new device buffer of the projection's size into `frame`, and returns its address. */
static void *gpu_part_allocate(GpuPart *part, GstReticleFrame *frame, ReticleError *error)
{
    GstBuffer *buffer =
        gst_reticle_device_acquire(part->device, gst_reticle_layout_size(&part->layout), error);
    if (buffer && gst_reticle_frame_map(frame, &part->layout, buffer,
                                        GST_MAP_READWRITE | GST_RETICLE_MAP_DEVICE, NULL, error))
        return frame->map.data;
    gst_clear_buffer(&buffer);
    return NULL;
}

/* A ReticleGpuProvider. */
static void *provide_gpu_memory(void *memory, ReticleError *error)
{
    return memory;
}

bool gpu_part_open(GpuPart *part, GstReticleTransform *element, ReticleError *error)
{
    const GstReticleLayout *out = &element->out;
    if (!part->fold)
        part->fold = reticle_gpu_fold_new(element->gpu, error);
    part->device = &element->device;
    part->layout = *out;
    void *memory = part->fold ? gpu_part_allocate(part, &part->projection, error) : NULL;
    part->is_open =
        memory && reticle_gpu_fold_begin(part->fold, out->width, out->height, out->format,
                                         provide_gpu_memory, memory, error);
    return part->is_open;
}

/* A failure of the wait stays with the GPU, and the next work reports it. */
static void upload_finish(Upload *upload, ReticleGpu *gpu)
{
    if (upload->buffer)
        reticle_gpu_event_wait(gpu, upload->event, NULL);
    g_clear_pointer(&upload->event, reticle_gpu_event_unref);
    gst_clear_buffer(&upload->buffer);
}

void gpu_part_hold_upload(GpuPart *part, GstBuffer *buffer)
{
    if (!gst_reticle_buffer_is_pinned(buffer))
        return;
    ReticleGpu *gpu = part->device->gpu;
    Upload *slot = &part->uploads[part->next_upload];
    upload_finish(slot, gpu);
    *slot = (Upload){gst_buffer_ref(buffer), reticle_gpu_event_after_uploads(gpu)};
    part->next_upload = (part->next_upload + 1) % GPU_PART_MAX_UPLOADS;
    /* A pool may have no other buffer for the next frame. */
    if (buffer->pool)
        upload_finish(slot, gpu);
}

void gpu_part_release_frames(GpuPart *part)
{
    reticle_gpu_wait(part->device->gpu, NULL);
    gst_reticle_device_release_kept(part->device);
}

void gpu_part_release_input(GpuPart *part)
{
    if (!part->is_open)
        return;
    for (int i = 0; i < GPU_PART_MAX_UPLOADS; i++)
        upload_finish(&part->uploads[i], part->device->gpu);
    gpu_part_release_frames(part);
}

GstBuffer *gpu_part_copy(GpuPart *part, ReticleError *error)
{
    GstReticleFrame copy;
    if (!gpu_part_allocate(part, &copy, error))
        return NULL;
    g_autoptr(GstBuffer) buffer = copy.buffer;
    reticle_gpu_copy(part->device->gpu, copy.map.data, part->projection.map.data,
                     gst_reticle_layout_size(&part->layout));
    gst_reticle_frame_unmap(&copy);
    return reticle_gpu_wait(part->device->gpu, error) ? g_steal_pointer(&buffer) : NULL;
}

GstBuffer *gpu_part_close(GpuPart *part)
{
    gpu_part_release_input(part);
    if (part->is_open)
        reticle_gpu_fold_end(part->fold);
    part->is_open = part->has_frames = false;
    GstBuffer *buffer = part->projection.buffer;
    gst_reticle_frame_unmap(&part->projection);
    return buffer;
}
