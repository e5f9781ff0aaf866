#include "meta/indexmeta.h"

typedef struct {
    GstMeta meta;
    GstMemory *memory;
    const void *chunk;
    size_t chunk_size, n_pixels, pixel_size;
    const ReticleBslz4Index *index;
} IndexMeta;

static gboolean index_init(GstMeta *meta, gpointer params, GstBuffer *buffer)
{
    if (gst_buffer_n_memory(buffer) != 1 ||
        !gst_memory_lock(gst_buffer_peek_memory(buffer, 0), GST_LOCK_FLAG_EXCLUSIVE))
        return FALSE;
    ((IndexMeta *)meta)->memory = gst_buffer_get_memory(buffer, 0);
    return TRUE;
}

static void index_free(GstMeta *meta, GstBuffer *buffer)
{
    GstMemory *memory = ((IndexMeta *)meta)->memory;
    gst_memory_unlock(memory, GST_LOCK_FLAG_EXCLUSIVE);
    gst_memory_unref(memory);
}

/* The meta has no transform function, so no copy of the buffer gets it. */
static const GstMetaInfo *index_info(void)
{
    static const char *tags[] = {GST_META_TAG_MEMORY_STR, NULL};
    static const GstMetaInfo *info;
    if (g_once_init_enter(&info))
        g_once_init_leave(
            &info, gst_meta_register(gst_meta_api_type_register("GstReticleIndexMetaAPI", tags),
                                     "GstReticleIndexMeta", sizeof(IndexMeta), index_init,
                                     index_free, NULL));
    return info;
}

void gst_reticle_index_attach(GstBuffer *buffer, const void *chunk, const GstReticleLayout *layout,
                              const ReticleBslz4Index *index)
{
    IndexMeta *meta = (IndexMeta *)gst_buffer_add_meta(buffer, index_info(), NULL);
    if (!meta)
        return;
    meta->chunk = chunk;
    meta->chunk_size = gst_buffer_get_size(buffer);
    meta->n_pixels = gst_reticle_layout_pixels(layout);
    meta->pixel_size = gst_reticle_layout_pixel_size(layout);
    meta->index = index;
}

const ReticleBslz4Index *gst_reticle_index_get(GstBuffer *buffer, const GstMapInfo *map,
                                               const GstReticleLayout *layout)
{
    const IndexMeta *meta = (const IndexMeta *)gst_buffer_get_meta(buffer, index_info()->api);
    if (!meta || meta->chunk != map->data || meta->chunk_size != map->size ||
        meta->n_pixels != gst_reticle_layout_pixels(layout) ||
        meta->pixel_size != gst_reticle_layout_pixel_size(layout))
        return NULL;
    return meta->index;
}
