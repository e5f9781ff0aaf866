#include "common/outlinemeta.h"

typedef struct {
    GstMeta meta;
    char *model;
    GBytes *strokes;
} OutlineMeta;

static gboolean outline_init(GstMeta *meta, gpointer params, GstBuffer *buffer)
{
    const OutlineMeta *source = params;
    ((OutlineMeta *)meta)->model = g_ref_string_acquire(source->model);
    ((OutlineMeta *)meta)->strokes = g_bytes_ref(source->strokes);
    return TRUE;
}

static void outline_free(GstMeta *meta, GstBuffer *buffer)
{
    g_ref_string_release(((OutlineMeta *)meta)->model);
    g_bytes_unref(((OutlineMeta *)meta)->strokes);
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
        g_once_init_leave(&info, gst_meta_register(gst_meta_api_type_register(
                                                       "GstReticleOutlineMetaAPI", no_tags),
                                                   "GstReticleOutlineMeta", sizeof(OutlineMeta),
                                                   outline_init, outline_free, outline_transform));
    return info;
}

void gst_reticle_outline_attach(GstBuffer *buffer, char *model, GBytes *strokes)
{
    gst_buffer_add_meta(buffer, outline_info(), &(OutlineMeta){.model = model, .strokes = strokes});
}

const ReticlePm2dStroke *gst_reticle_outline_find(GstBuffer *buffer, const char *model,
                                                  size_t *n_strokes, guint *rank)
{
    gpointer state = NULL;
    *rank = 0;
    for (GstMeta *meta;
         (meta = gst_buffer_iterate_meta_filtered(buffer, &state, outline_info()->api)); ++*rank) {
        const OutlineMeta *outline = (const OutlineMeta *)meta;
        if (g_strcmp0(outline->model, model) == 0) {
            *n_strokes = g_bytes_get_size(outline->strokes) / sizeof(ReticlePm2dStroke);
            return g_bytes_get_data(outline->strokes, NULL);
        }
    }
    *n_strokes = 0;
    return NULL;
}
