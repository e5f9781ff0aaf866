#include "meta/outlinemeta.h"

static void outline_clear(gpointer data)
{
    g_ref_string_release(((GstReticleOutline *)data)->model);
    g_bytes_unref(((GstReticleOutline *)data)->strokes);
}

GArray *gst_reticle_outlines_new(guint reserved)
{
    GArray *outlines = g_array_sized_new(FALSE, FALSE, sizeof(GstReticleOutline), reserved);
    g_array_set_clear_func(outlines, outline_clear);
    return outlines;
}

static gboolean outline_init(GstMeta *meta, gpointer params, GstBuffer *buffer)
{
    GstReticleOutlineMeta *own = (GstReticleOutlineMeta *)meta;
    const GstReticleOutlineMeta *source = params;
    own->outlines = g_array_ref(source->outlines);
    own->n_models = source->n_models;
    own->planes = source->planes;
    return TRUE;
}

static void outline_free(GstMeta *meta, GstBuffer *buffer)
{
    g_array_unref(((GstReticleOutlineMeta *)meta)->outlines);
}

/* It is in the model's own pixels, so whatever happens to the frame leaves it true. */
static gboolean outline_transform(GstBuffer *to, GstMeta *meta, GstBuffer *from, GQuark type,
                                  gpointer data)
{
    return gst_buffer_add_meta(to, meta->info, meta) != NULL;
}

static const GstMetaInfo *outline_info(void)
{
    static const GstMetaInfo *info;
    static const char *no_tags[] = {NULL};
    if (g_once_init_enter(&info))
        g_once_init_leave(
            &info,
            gst_meta_register(gst_meta_api_type_register("GstReticleOutlineMetaAPI", no_tags),
                              "GstReticleOutlineMeta", sizeof(GstReticleOutlineMeta), outline_init,
                              outline_free, outline_transform));
    return info;
}

void gst_reticle_outlines_attach(GstBuffer *buffer, GArray *outlines, guint n_models,
                                 ReticlePm2dPlanes planes)
{
    gst_buffer_add_meta(
        buffer, outline_info(),
        &(GstReticleOutlineMeta){.outlines = outlines, .n_models = n_models, .planes = planes});
}

const GstReticleOutlineMeta *gst_reticle_outlines_next(GstBuffer *buffer, gpointer *state)
{
    return (const GstReticleOutlineMeta *)gst_buffer_iterate_meta_filtered(buffer, state,
                                                                           outline_info()->api);
}
