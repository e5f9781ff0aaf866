/* The decoder of the frame analysers, and the meta in which they share its output. */
#include "memory/decoded.h"

#include "memory/codec.h"
#include "memory/pool.h"

#define READERS_QUERY "GstReticleDecodedReaders"

/* One decoder shares frames of about this many bytes at a time, within the two limits on their
 * number. */
#define SHARED_BYTES ((gsize)256 << 20)
#define MIN_SHARED_FRAMES 2
#define MAX_SHARED_FRAMES 64

/* A decoded frame on its way to the analysers. The copies of a buffer that a tee causes all refer
 * to the same one, from several threads. */
typedef struct {
    GMutex lock;
    GstMemory *chunk;  /* what was decoded; a buffer with other memory is another frame */
    GstBuffer *pixels; /* NULL once every reader has taken them */
    guint n_readers;   /* the analysers that have not taken the pixels yet */
    gint *n_shared;    /* the decoder's count */
} SharedFrame;

typedef struct {
    GstMeta meta;
    SharedFrame *frame;
} DecodedMeta;

static void release_pixels(SharedFrame *frame)
{
    if (!frame->pixels)
        return;
    gst_clear_buffer(&frame->pixels);
    g_atomic_int_add(frame->n_shared, -1);
}

static void shared_frame_clear(gpointer data)
{
    SharedFrame *frame = data;
    release_pixels(frame);
    gst_memory_unref(frame->chunk);
    g_atomic_rc_box_release(frame->n_shared);
    g_mutex_clear(&frame->lock);
}

static gboolean meta_init(GstMeta *meta, gpointer parameters, GstBuffer *buffer)
{
    ((DecodedMeta *)meta)->frame = g_atomic_rc_box_acquire(parameters);
    return TRUE;
}

static void meta_free(GstMeta *meta, GstBuffer *buffer)
{
    g_atomic_rc_box_release_full(((DecodedMeta *)meta)->frame, shared_frame_clear);
}

static gboolean meta_transform(GstBuffer *to, GstMeta *meta, GstBuffer *from, GQuark kind,
                               gpointer data)
{
    if (!GST_META_TRANSFORM_IS_COPY(kind) || ((GstMetaTransformCopy *)data)->region)
        return FALSE;
    return gst_buffer_add_meta(to, meta->info, ((DecodedMeta *)meta)->frame) != NULL;
}

static const GstMetaInfo *meta_info(void)
{
    /* The tag keeps the meta off a buffer that has other memory, such as a decoder's output. */
    static const char *tags[] = {GST_META_TAG_MEMORY_STR, NULL};
    static const GstMetaInfo *info;
    if (g_once_init_enter(&info)) {
        const GType api = gst_meta_api_type_register("GstReticleDecodedMetaAPI", tags);
        g_once_init_leave(&info,
                          gst_meta_register(api, "GstReticleDecodedMeta", sizeof(DecodedMeta),
                                            meta_init, meta_free, meta_transform));
    }
    return info;
}

GstBuffer *gst_reticle_decoded_take(GstBuffer *chunk)
{
    const DecodedMeta *meta = (DecodedMeta *)gst_buffer_get_meta(chunk, meta_info()->api);
    if (!meta || gst_buffer_n_memory(chunk) == 0 ||
        gst_buffer_peek_memory(chunk, 0) != meta->frame->chunk)
        return NULL;
    SharedFrame *frame = meta->frame;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&frame->lock);
    if (!frame->pixels)
        return NULL;
    GstBuffer *pixels = gst_buffer_ref(frame->pixels);
    if (--frame->n_readers == 0)
        release_pixels(frame);
    return pixels;
}

void gst_reticle_decoded_count_reader(GstQuery *query)
{
    const GstStructure *fields =
        GST_QUERY_TYPE(query) == GST_QUERY_CUSTOM ? gst_query_get_structure(query) : NULL;
    guint n_readers;
    if (fields && gst_structure_has_name(fields, READERS_QUERY) &&
        gst_structure_get_uint(fields, "readers", &n_readers))
        gst_structure_set(gst_query_writable_structure(query), "readers", G_TYPE_UINT,
                          n_readers + 1, NULL);
}

/* No element says that it has answered the query, so a tee sends it down every branch. */
static guint count_readers(GstPad *srcpad)
{
    g_autoptr(GstQuery) query = gst_query_new_custom(
        GST_QUERY_CUSTOM, gst_structure_new(READERS_QUERY, "readers", G_TYPE_UINT, 0, NULL));
    gst_pad_peer_query(srcpad, query);
    guint n_readers = 0;
    gst_structure_get_uint(gst_query_get_structure(query), "readers", &n_readers);
    return n_readers;
}

void gst_reticle_decoder_share(GstReticleDecoder *decoder, GstPad *srcpad, GstBuffer *chunk,
                               GstBuffer *pixels)
{
    GstMeta *earlier = gst_buffer_get_meta(chunk, meta_info()->api);
    if (earlier)
        gst_buffer_remove_meta(chunk, earlier);
    if (!decoder->n_shared)
        decoder->n_shared = g_atomic_rc_box_new0(gint);
    const gsize max_shared =
        CLAMP(SHARED_BYTES / gst_buffer_get_size(pixels), MIN_SHARED_FRAMES, MAX_SHARED_FRAMES);
    if ((gsize)g_atomic_int_get(decoder->n_shared) >= max_shared)
        return;
    const guint n_readers = count_readers(srcpad);
    if (n_readers == 0)
        return;

    SharedFrame *frame = g_atomic_rc_box_new0(SharedFrame);
    g_mutex_init(&frame->lock);
    frame->chunk = gst_buffer_get_memory(chunk, 0);
    frame->pixels = gst_buffer_ref(pixels);
    frame->n_readers = n_readers;
    frame->n_shared = g_atomic_rc_box_acquire(decoder->n_shared);
    g_atomic_int_inc(frame->n_shared);
    gst_buffer_add_meta(chunk, meta_info(), frame);
    g_atomic_rc_box_release_full(frame, shared_frame_clear);
}

GstReticleLayout gst_reticle_decoded_layout(const GstReticleLayout *compressed)
{
    GstReticleLayout decoded = *compressed;
    decoded.media = GST_RETICLE_MEDIA_SCALAR;
    return decoded;
}

GstBuffer *gst_reticle_decoder_decode(GstReticleDecoder *decoder, const GstReticleLayout *layout,
                                      GstBuffer *chunk, GstReticleDevice *device, int n_threads,
                                      ReticleError *error)
{
    const GstReticleLayout decoded = gst_reticle_decoded_layout(layout);
    const size_t size = gst_reticle_layout_size(&decoded),
                 n_pixels = gst_reticle_layout_pixels(layout),
                 pixel_size = gst_reticle_layout_pixel_size(layout);
    g_autoptr(GstBuffer) pixels = device ? gst_reticle_device_acquire(device, size, error)
                                         : gst_reticle_pool_acquire(&decoder->pool, size, error);
    g_auto(GstReticleFrame) in = {0};
    g_auto(GstReticleFrame) out = {0};
    const GstMapFlags flags = GST_MAP_READWRITE | (device ? GST_RETICLE_MAP_DEVICE : 0);
    if (!pixels || !gst_reticle_frame_map(&in, layout, chunk, GST_MAP_READ, NULL, error) ||
        !gst_reticle_frame_map(&out, &decoded, pixels, flags, NULL, error))
        return NULL;

    bool is_decoded;
    if (device) {
        if (!decoder->gpu_codec)
            decoder->gpu_codec = reticle_gpu_bslz4_new(device->gpu, error);
        is_decoded = decoder->gpu_codec &&
                     reticle_gpu_bslz4_decode(decoder->gpu_codec, in.map.data, in.map.size,
                                              out.map.data, n_pixels, pixel_size, error);
    } else {
        is_decoded = gst_reticle_codec_ensure(&decoder->codec, error) &&
                     reticle_bslz4_decode(decoder->codec, in.map.data, in.map.size, out.map.data,
                                          n_pixels, pixel_size, n_threads, error);
    }
    return is_decoded ? g_steal_pointer(&pixels) : NULL;
}

void gst_reticle_decoder_clear(GstReticleDecoder *decoder)
{
    g_clear_pointer(&decoder->codec, reticle_bslz4_free);
    g_clear_pointer(&decoder->gpu_codec, reticle_gpu_bslz4_free);
    gst_reticle_pool_clear(&decoder->pool);
    g_clear_pointer(&decoder->n_shared, g_atomic_rc_box_release);
}
