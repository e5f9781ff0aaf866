#include "deviceshard.h"

static void *acquire_mapped(DeviceShard *shard, GstReticleFrame *frame, ReticleError *error)
{
    GstBuffer *buffer =
        gst_reticle_device_acquire(shard->device, gst_reticle_layout_size(&shard->layout), error);
    if (buffer && gst_reticle_frame_map(frame, &shard->layout, buffer,
                                        GST_MAP_READWRITE | GST_RETICLE_MAP_DEVICE, NULL, error))
        return frame->map.data;
    gst_clear_buffer(&buffer);
    return NULL;
}

static void *provide(void *shard, ReticleError *error)
{
    return acquire_mapped(shard, &((DeviceShard *)shard)->projection, error);
}

bool device_shard_begin(DeviceShard *shard, GstReticleTransform *element, ReticleError *error)
{
    const GstReticleLayout *out = &element->out;
    if (shard->begun)
        return true;
    if (!shard->fold)
        shard->fold = reticle_gpu_fold_new(element->gpu, error);
    shard->device = &element->device;
    shard->layout = *out;
    shard->begun = shard->fold && reticle_gpu_fold_begin(shard->fold, out->width, out->height,
                                                         out->format, provide, shard, error);
    return shard->begun;
}

GstBuffer *device_shard_copy(DeviceShard *shard, ReticleError *error)
{
    GstReticleFrame copy;
    if (!acquire_mapped(shard, &copy, error))
        return NULL;
    g_autoptr(GstBuffer) buffer = copy.buffer;
    reticle_gpu_copy(shard->device->gpu, copy.map.data, shard->projection.map.data,
                     gst_reticle_layout_size(&shard->layout));
    gst_reticle_frame_unmap(&copy);
    return reticle_gpu_wait(shard->device->gpu, error) ? g_steal_pointer(&buffer) : NULL;
}

GstBuffer *device_shard_end(DeviceShard *shard)
{
    if (shard->begun)
        reticle_gpu_fold_end(shard->fold);
    shard->begun = false;
    GstBuffer *buffer = shard->projection.buffer;
    gst_reticle_frame_unmap(&shard->projection);
    return buffer;
}

void device_shard_clear(DeviceShard *shard)
{
    g_clear_pointer(&shard->fold, reticle_gpu_fold_free);
}
