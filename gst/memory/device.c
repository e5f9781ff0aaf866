#include "memory/device.h"

#include "memory/cuda.h"
#include "memory/pinned.h"
#include "memory/pool.h"
#include "meta/pyramidmeta.h"

/* The host runs at most this many events ahead of the GPU, which bounds the buffers that are kept.
 */
#define MAX_KEPT_EVENTS 8

typedef struct {
    GstBuffer *buffer;
    ReticleGpuEvent *work, *uploads;
} Kept;

static void kept_free(gpointer data)
{
    Kept *kept = data;
    gst_buffer_unref(kept->buffer);
    reticle_gpu_event_unref(kept->work);
    reticle_gpu_event_unref(kept->uploads);
    g_free(kept);
}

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
    if (device->gpu && reticle_gpu_use_own_stream(device->gpu, error) &&
        (!check || pass_self_test(device, check, error)))
        return true;
    gst_reticle_device_close(device);
    return false;
}

void gst_reticle_device_close(GstReticleDevice *device)
{
    if (device->gpu)
        reticle_gpu_release(device->gpu, &device->input);
    g_clear_pointer(&device->gpu, reticle_gpu_free);
    g_queue_clear_full(&device->kept, kept_free);
    gst_clear_object(&device->pinned);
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

bool gst_reticle_device_offer_pinned(GstReticleDevice *device, GstQuery *allocation)
{
    if (!device->pinned)
        device->pinned = gst_reticle_pinned_allocator_new(device->context);
    return gst_reticle_pinned_offer(device->pinned, allocation);
}

/* Ordering */

static GQuark event_quark(void)
{
    return g_quark_from_static_string("ReticleGpuEvent");
}

static ReticleGpuEvent *published_event(GstBuffer *buffer)
{
    if (!gst_reticle_cuda_context_of(buffer))
        return NULL;
    return gst_mini_object_get_qdata(GST_MINI_OBJECT(gst_buffer_peek_memory(buffer, 0)),
                                     event_quark());
}

bool gst_reticle_device_publish(GstReticleDevice *device, GstBuffer *buffer, ReticleError *error)
{
    ReticleGpuEvent *event = reticle_gpu_event_after_work(device->gpu);
    gst_mini_object_set_qdata(GST_MINI_OBJECT(gst_buffer_peek_memory(buffer, 0)), event_quark(),
                              event, event ? (GDestroyNotify)reticle_gpu_event_unref : NULL);
    return reticle_gpu_is_sound(device->gpu, error);
}

void gst_reticle_device_await(GstReticleDevice *device, GstBuffer *buffer)
{
    /* An application may still be writing its own memory, on any blocking stream. */
    if (!gst_reticle_cuda_finish_writes(buffer) && !gst_reticle_device_pool_made(buffer))
        reticle_gpu_await_default_stream(device->gpu);
    reticle_gpu_await(device->gpu, published_event(buffer));
}

bool gst_reticle_device_complete(GstReticleDevice *device, GstBuffer *buffer, ReticleError *error)
{
    return !device->gpu || reticle_gpu_event_wait(device->gpu, published_event(buffer), error);
}

void gst_reticle_device_keep(GstReticleDevice *device, GstBuffer *buffer)
{
    if (!device->gpu ||
        !(gst_reticle_device_holds(device, buffer) || gst_reticle_buffer_is_pinned(buffer)))
        return;
    Kept kept = {buffer, reticle_gpu_event_after_work(device->gpu),
                 reticle_gpu_event_after_uploads(device->gpu)};
    if (!kept.work && !kept.uploads)
        return;
    gst_buffer_ref(buffer);
    g_queue_push_tail(&device->kept, g_memdup2(&kept, sizeof kept));
}

/* Only our own memory is known to be plentiful, unless upstream has put it in a limited pool. */
static bool may_be_scarce(GstBuffer *buffer)
{
    guint max_buffers = 0;
    if (buffer->pool) {
        g_autoptr(GstStructure) config = gst_buffer_pool_get_config(buffer->pool);
        gst_buffer_pool_config_get_params(config, NULL, NULL, NULL, &max_buffers);
    }
    return max_buffers > 0 ||
           (gst_reticle_cuda_context_of(buffer) && !gst_reticle_device_pool_made(buffer));
}

static int count_kept_events(const GstReticleDevice *device)
{
    int n_events = 0;
    for (const GList *link = device->kept.head; link; link = link->next)
        n_events += !link->next || ((Kept *)link->data)->work != ((Kept *)link->next->data)->work;
    return n_events;
}

/* A failure of a wait stays with the GPU, and the next frame reports it. */
void gst_reticle_device_release_kept(GstReticleDevice *device)
{
    int n_excess = count_kept_events(device) - MAX_KEPT_EVENTS;
    for (GList *link = device->kept.head, *next; link; link = next) {
        next = link->next;
        Kept *kept = link->data;
        const bool has_ended = reticle_gpu_event_has_fired(NULL, kept->work) &&
                               reticle_gpu_event_has_fired(NULL, kept->uploads);
        if (n_excess-- <= 0 && !has_ended && !may_be_scarce(kept->buffer))
            continue;
        reticle_gpu_event_wait(device->gpu, kept->work, NULL);
        reticle_gpu_event_wait(device->gpu, kept->uploads, NULL);
        g_queue_delete_link(&device->kept, link);
        kept_free(kept);
    }
}

/* Transfers */

static bool map_on_device(GstReticleDevice *device, GstReticleFrame *frame,
                          const GstReticleLayout *layout, GstBuffer *buffer, ReticleError *error)
{
    if (!gst_reticle_frame_map(frame, layout, buffer, GST_MAP_READ | GST_RETICLE_MAP_DEVICE, NULL,
                               error))
        return false;
    gst_reticle_device_await(device, buffer);
    return true;
}

/* Memory of another context is copied by way of the host, which works without peer access between
 * GPUs. */
bool gst_reticle_device_map(GstReticleDevice *device, GstReticleFrame *frame,
                            const GstReticleLayout *layout, GstBuffer *buffer,
                            ReticleScratch *scratch, ReticleError *error)
{
    if (gst_reticle_device_holds(device, buffer))
        return map_on_device(device, frame, layout, buffer, error);
    if (!gst_reticle_frame_map(frame, layout, buffer, GST_MAP_READ, scratch, error))
        return false;
    ReticleImage channels = frame->image;
    channels.height *= layout->channels;
    ReticleImage copy =
        reticle_image_packed(NULL, channels.width, channels.height, channels.format);
    copy.data =
        reticle_gpu_reserve(device->gpu, &device->input, (size_t)copy.height, (size_t)copy.stride);
    reticle_gpu_upload_image_borrowed(device->gpu, &copy, &channels);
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
        reticle_gpu_upload_borrowed(
            device->gpu, gst_reticle_frame_bytes(&copy), gst_reticle_frame_bytes(&host),
            MIN(gst_reticle_layout_size(layout), gst_buffer_get_size(from)));
    else
        reticle_gpu_upload_image_borrowed(device->gpu, &copy.image, &host.image);
    return reticle_gpu_is_sound(device->gpu, error);
}

static bool download(GstReticleDevice *device, const GstReticleLayout *layout, GstBuffer *from,
                     GstBuffer *to, ReticleError *error)
{
    const gsize size = gst_reticle_layout_size(layout);
    const bool direct = gst_reticle_device_holds(device, from) && !gst_buffer_get_video_meta(from);
    g_auto(GstReticleFrame) source = {0};
    g_auto(GstReticleFrame) copy = {0};
    const bool is_mapped =
        direct ? map_on_device(device, &source, layout, from, error)
               : gst_reticle_frame_map(&source, layout, from, GST_MAP_READ, NULL, error);
    if (!is_mapped || !gst_reticle_frame_map(&copy, layout, to, GST_MAP_WRITE, NULL, error))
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
