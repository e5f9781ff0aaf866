#include "meta/pyramidmeta.h"

#include <gst/video/video.h>

#include "pm2d/gpu_queued.h"

#define REQUEST "GstReticlePyramidRequest"

static const char *const kind_names[RETICLE_PM2D_N_KINDS] = {"grey", "direction", "unsigned",
                                                             "signed"};

GType gst_reticle_pyramid_meta_api_get_type(void)
{
    /* The memory tag keeps elements that make a new frame from copying it over. */
    static const char *tags[] = {
        GST_META_TAG_MEMORY_STR,           GST_META_TAG_VIDEO_STR,
        GST_META_TAG_VIDEO_SIZE_STR,       GST_META_TAG_VIDEO_ORIENTATION_STR,
        GST_META_TAG_VIDEO_COLORSPACE_STR, NULL};
    static GType type;
    if (g_once_init_enter(&type))
        g_once_init_leave(&type, gst_meta_api_type_register("GstReticlePyramidMetaAPI", tags));
    return type;
}

static gboolean pyramid_init(GstMeta *meta, gpointer params, GstBuffer *buffer)
{
    GstReticlePyramidMeta *pyramid = (GstReticlePyramidMeta *)meta;
    const GstReticlePyramidMeta *source = params;
    if (gst_buffer_n_memory(buffer) == 0 ||
        !gst_memory_lock(gst_buffer_peek_memory(buffer, 0), GST_LOCK_FLAG_EXCLUSIVE))
        return FALSE;
    const GstMeta header = *meta;
    *pyramid = *source;
    pyramid->meta = header;
    pyramid->pixels = gst_buffer_get_memory(buffer, 0);
    gst_buffer_ref(pyramid->block);
    if (pyramid->grey)
        gst_buffer_ref(pyramid->grey);
    return TRUE;
}

static void pyramid_free(GstMeta *meta, GstBuffer *buffer)
{
    GstReticlePyramidMeta *pyramid = (GstReticlePyramidMeta *)meta;
    gst_memory_unlock(pyramid->pixels, GST_LOCK_FLAG_EXCLUSIVE);
    gst_memory_unref(pyramid->pixels);
    gst_buffer_unref(pyramid->block);
    gst_clear_buffer(&pyramid->grey);
}

static bool is_current(const GstReticlePyramidMeta *pyramid, GstBuffer *buffer)
{
    return gst_buffer_n_memory(buffer) > 0 && gst_buffer_peek_memory(buffer, 0) == pyramid->pixels;
}

/* The pyramid is kept only by a copy of the buffer that shares the same pixels. */
static gboolean pyramid_transform(GstBuffer *to, GstMeta *meta, GstBuffer *from, GQuark type,
                                  gpointer data)
{
    const GstReticlePyramidMeta *pyramid = (const GstReticlePyramidMeta *)meta;
    if (GST_META_TRANSFORM_IS_COPY(type) && is_current(pyramid, from) && is_current(pyramid, to))
        gst_buffer_add_meta(to, meta->info, meta);
    return TRUE;
}

static const GstMetaInfo *pyramid_info(void)
{
    static const GstMetaInfo *info;
    if (g_once_init_enter(&info))
        g_once_init_leave(&info,
                          gst_meta_register(gst_reticle_pyramid_meta_api_get_type(),
                                            "GstReticlePyramidMeta", sizeof(GstReticlePyramidMeta),
                                            pyramid_init, pyramid_free, pyramid_transform));
    return info;
}

void gst_reticle_pyramid_attach(GstBuffer *buffer, const GstReticlePyramidMeta *source)
{
    GstMeta *old = gst_buffer_get_meta(buffer, pyramid_info()->api);
    if (old)
        gst_buffer_remove_meta(buffer, old);
    gst_buffer_add_meta(buffer, pyramid_info(), (gpointer)source);
}

const GstReticlePyramidMeta *gst_reticle_pyramid_get(GstBuffer *buffer, int width, int height)
{
    const GstReticlePyramidMeta *pyramid =
        (const GstReticlePyramidMeta *)gst_buffer_get_meta(buffer, pyramid_info()->api);
    return pyramid && is_current(pyramid, buffer) && pyramid->frame_width == width &&
                   pyramid->info.height == height
               ? pyramid
               : NULL;
}

bool gst_reticle_pyramid_map(GstReticlePyramidView *view, GstBuffer *buffer,
                             const ReticleImage *frame)
{
    const GstReticlePyramidMeta *meta =
        gst_reticle_pyramid_get(buffer, frame->width, frame->height);
    const bool fits = meta && meta->pixel_aspect == 1;
    view->block =
        fits && gst_buffer_map(meta->block, &view->map, GST_MAP_READ) ? meta->block : NULL;
    if (view->block)
        reticle_gpu_pm2d_open_on_host(&view->pyramid, &meta->info, frame, view->map.data);
    return view->block != NULL;
}

void gst_reticle_pyramid_unmap(GstReticlePyramidView *view)
{
    if (view->block)
        gst_buffer_unmap(g_steal_pointer(&view->block), &view->map);
}

static GstStructure *request_new(GstReticlePyramidRequest request)
{
    GstStructure *fields =
        gst_structure_new(REQUEST, "red", G_TYPE_FLOAT, request.mix.red, "green", G_TYPE_FLOAT,
                          request.mix.green, "blue", G_TYPE_FLOAT, request.mix.blue, NULL);
    for (int kind = 0; kind < RETICLE_PM2D_N_KINDS; kind++)
        gst_structure_set(fields, kind_names[kind], G_TYPE_UINT, (guint)request.planes.levels[kind],
                          NULL);
    return fields;
}

static GstReticlePyramidRequest request_parse(const GstStructure *fields)
{
    GstReticlePyramidRequest request = {.mix = reticle_mix_of_channel(RETICLE_CHANNEL_LUMA)};
    if (!fields)
        return request;
    gst_structure_get(fields, "red", G_TYPE_FLOAT, &request.mix.red, "green", G_TYPE_FLOAT,
                      &request.mix.green, "blue", G_TYPE_FLOAT, &request.mix.blue, NULL);
    for (int kind = 0; kind < RETICLE_PM2D_N_KINDS; kind++) {
        guint levels = 0;
        gst_structure_get_uint(fields, kind_names[kind], &levels);
        request.planes.levels[kind] = (uint16_t)(levels & ((1U << RETICLE_PM2D_LEVELS) - 1));
    }
    return request;
}

GstReticlePyramidRequest gst_reticle_pyramid_query_parse(GstQuery *query)
{
    const GstStructure *fields = NULL;
    guint index;
    if (gst_query_find_allocation_meta(query, gst_reticle_pyramid_meta_api_get_type(), &index))
        gst_query_parse_nth_allocation_meta(query, index, &fields);
    return request_parse(fields);
}

void gst_reticle_pyramid_query_add(GstQuery *query, GstReticlePyramidRequest request)
{
    request.planes =
        reticle_pm2d_planes_union(request.planes, gst_reticle_pyramid_query_parse(query).planes);
    g_autoptr(GstStructure) fields = request_new(request);
    guint index;
    if (gst_query_find_allocation_meta(query, gst_reticle_pyramid_meta_api_get_type(), &index))
        gst_query_remove_nth_allocation_meta(query, index);
    gst_query_add_allocation_meta(query, gst_reticle_pyramid_meta_api_get_type(), fields);
}

GstEvent *gst_reticle_pyramid_event_new(GstReticlePyramidRequest request)
{
    return gst_event_new_custom(GST_EVENT_CUSTOM_UPSTREAM, request_new(request));
}

bool gst_reticle_pyramid_event_parse(GstEvent *event, GstReticlePyramidRequest *request)
{
    if (!gst_event_has_name(event, REQUEST))
        return false;
    *request = request_parse(gst_event_get_structure(event));
    return true;
}
