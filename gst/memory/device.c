#include "memory/device.h"

#include "memory/cuda.h"
#include "memory/pool.h"
#include "meta/pyramidmeta.h"

/* Runs `check`, unless it has already passed on this GPU. */
static bool pass_self_test(const GstReticleDevice *device, GstReticleGpuCheck check,
                           ReticleError *error)
{
    static GMutex lock;
    static GHashTable *passed;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    if (!passed)
        passed = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree char *key =
        g_strdup_printf("%p %d", (void *)check, gst_reticle_cuda_device(device->context));
    if (g_hash_table_contains(passed, key))
        return true;
    if (!check(device->gpu, error))
        return false;
    g_hash_table_add(passed, g_steal_pointer(&key));
    return true;
}

bool gst_reticle_device_open(GstReticleDevice *device, GstElement *element, int id,
                             GstReticleGpuCheck check, ReticleError *error)
{
    if (gst_reticle_cuda_find_context(element, id, &device->context, error))
        device->gpu = reticle_gpu_new_in(gst_reticle_cuda_handle(device->context), error);
    if (device->gpu && (!check || pass_self_test(device, check, error)))
        return true;
    gst_reticle_device_close(device);
    return false;
}

void gst_reticle_device_close(GstReticleDevice *device)
{
    if (device->gpu)
        reticle_gpu_release(device->gpu, &device->input);
    g_clear_pointer(&device->gpu, reticle_gpu_free);
    gst_reticle_device_pool_clear(&device->results);
    gst_reticle_device_pool_clear(&device->uploads);
    gst_reticle_pool_clear(&device->downloads);
    gst_clear_object(&device->context);
}

bool gst_reticle_device_holds(const GstReticleDevice *device, GstBuffer *buffer)
{
    return device->gpu && gst_reticle_cuda_context_of(buffer) == device->context;
}

GstBuffer *gst_reticle_device_acquire(GstReticleDevice *device, gsize size, ReticleError *error)
{
    return gst_reticle_device_pool_acquire(&device->results, device->context, size, error);
}

/* Memory of another context is copied by way of the host, which works without peer access between
 * GPUs. */
bool gst_reticle_device_map(GstReticleDevice *device, GstReticleFrame *frame,
                            const GstReticleLayout *layout, GstBuffer *buffer,
                            ReticleScratch *scratch, ReticleError *error)
{
    if (gst_reticle_device_holds(device, buffer))
        return gst_reticle_frame_map(frame, layout, buffer, GST_MAP_READ | GST_RETICLE_MAP_DEVICE,
                                     NULL, error);
    if (!gst_reticle_frame_map(frame, layout, buffer, GST_MAP_READ, scratch, error))
        return false;
    ReticleImage channels = frame->image;
    channels.height *= layout->channels;
    ReticleImage copy =
        reticle_image_packed(NULL, channels.width, channels.height, channels.format);
    copy.data =
        reticle_gpu_reserve(device->gpu, &device->input, (size_t)copy.height, (size_t)copy.stride);
    reticle_gpu_upload_image(device->gpu, &copy, &channels);
    copy.height = layout->height;
    frame->image = copy;
    return reticle_gpu_is_sound(device->gpu, error);
}

/* Whether the buffer's planes have the strides and offsets that the caps imply. */
static bool has_default_strides(const GstReticleFrame *frame, const GstReticleLayout *layout)
{
    const GstVideoInfo *own = &frame->video.info;
    return !frame->is_video ||
           (memcmp(own->stride, layout->video.stride, sizeof own->stride) == 0 &&
            memcmp(own->offset, layout->video.offset, sizeof own->offset) == 0);
}

/* Only grey video is uploaded, so its first plane is the whole frame. */
static bool upload(GstReticleDevice *device, const GstReticleLayout *layout, GstBuffer *from,
                   GstBuffer *to, ReticleError *error)
{
    g_auto(GstReticleFrame) host = {0};
    g_auto(GstReticleFrame) copy = {0};
    if (!gst_reticle_frame_map(&host, layout, from, GST_MAP_READ, NULL, error) ||
        !gst_reticle_frame_map(&copy, layout, to, GST_MAP_WRITE | GST_RETICLE_MAP_DEVICE, NULL,
                               error))
        return false;
    if (has_default_strides(&host, layout))
        reticle_gpu_upload(device->gpu, gst_reticle_frame_bytes(&copy),
                           gst_reticle_frame_bytes(&host),
                           MIN(gst_reticle_layout_size(layout), gst_buffer_get_size(from)));
    else
        reticle_gpu_upload_image(device->gpu, &copy.image, &host.image);
    return reticle_gpu_wait(device->gpu, error);
}

static bool download(GstReticleDevice *device, const GstReticleLayout *layout, GstBuffer *from,
                     GstBuffer *to, ReticleError *error)
{
    const gsize size = gst_reticle_layout_size(layout);
    const bool direct = gst_reticle_device_holds(device, from) && !gst_buffer_get_video_meta(from);
    g_auto(GstReticleFrame) source = {0};
    g_auto(GstReticleFrame) copy = {0};
    if (!gst_reticle_frame_map(&source, layout, from,
                               GST_MAP_READ | (direct ? GST_RETICLE_MAP_DEVICE : 0), NULL, error) ||
        !gst_reticle_frame_map(&copy, layout, to, GST_MAP_WRITE, NULL, error))
        return false;
    if (direct)
        return reticle_gpu_download(device->gpu, gst_reticle_frame_bytes(&copy),
                                    gst_reticle_frame_bytes(&source), size, error);
    if (copy.is_video)
        gst_video_frame_copy(&copy.video, &source.video);
    else
        memcpy(copy.map.data, source.map.data, size);
    return true;
}

bool gst_reticle_device_move(GstReticleDevice *device, const GstReticleLayout *layout,
                             GstBuffer **buffer, ReticleError *error)
{
    const bool to_device = layout->on_device;
    /* An element with no GPU cannot upload. Under device caps it passes on whatever it was given.
     */
    if (to_device == (gst_reticle_cuda_context_of(*buffer) != NULL) ||
        (to_device && (!device->gpu || !gst_reticle_layout_can_upload(layout))))
        return true;
    const gsize size = gst_reticle_layout_size(layout);
    g_autoptr(GstBuffer) copy =
        to_device ? gst_reticle_device_pool_acquire(&device->uploads, device->context, size, error)
                  : gst_reticle_pool_acquire(&device->downloads, size, error);
    if (!copy || !(to_device ? upload : download)(device, layout, *buffer, copy, error))
        return false;
    gst_buffer_copy_into(copy, *buffer, GST_BUFFER_COPY_METADATA, 0, (gsize)-1);
    GstMeta *crop = gst_buffer_get_meta(copy, GST_VIDEO_CROP_META_API_TYPE);
    if (crop)
        gst_buffer_remove_meta(copy, crop); /* the copy holds the cropped picture */
    const GstReticlePyramidMeta *pyramid =
        gst_reticle_pyramid_get(*buffer, layout->width, layout->height);
    if (pyramid)
        gst_reticle_pyramid_attach(copy, pyramid);
    gst_buffer_unref(*buffer);
    *buffer = g_steal_pointer(&copy);
    return true;
}
