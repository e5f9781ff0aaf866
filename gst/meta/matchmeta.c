#include "meta/matchmeta.h"

#include "meta/poses.h"
#include "meta/resultmeta.h"

static void outline_clear(gpointer data)
{
    g_ref_string_release(((GstReticleOutline *)data)->model);
    g_bytes_unref(((GstReticleOutline *)data)->strokes);
    g_bytes_unref(((GstReticleOutline *)data)->source);
}

GArray *gst_reticle_outlines_new(guint reserved)
{
    GArray *outlines = g_array_sized_new(FALSE, FALSE, sizeof(GstReticleOutline), reserved);
    g_array_set_clear_func(outlines, outline_clear);
    return outlines;
}

static gboolean outline_meta_init(GstMeta *meta, gpointer params, GstBuffer *buffer)
{
    GstReticleOutlineMeta *own = (GstReticleOutlineMeta *)meta;
    const GstReticleOutlineMeta *source = params;
    own->outlines = g_array_ref(source->outlines);
    own->n_models = source->n_models;
    own->planes = source->planes;
    own->last_id = source->last_id ? g_atomic_rc_box_acquire(source->last_id) : NULL;
    return TRUE;
}

static void outline_meta_free(GstMeta *meta, GstBuffer *buffer)
{
    GstReticleOutlineMeta *own = (GstReticleOutlineMeta *)meta;
    g_array_unref(own->outlines);
    g_clear_pointer(&own->last_id, g_atomic_rc_box_release);
}

/* Outlines are in the model's pixels, so they stay valid whatever happens to the frame. */
static gboolean outline_meta_transform(GstBuffer *to, GstMeta *meta, GstBuffer *from, GQuark type,
                                       gpointer data)
{
    GstMeta *old = gst_buffer_get_meta(to, meta->info->api);
    if (old)
        gst_buffer_remove_meta(to, old);
    return gst_buffer_add_meta(to, meta->info, meta) != NULL;
}

static const GstMetaInfo *outline_meta_info(void)
{
    static const GstMetaInfo *info;
    static const char *no_tags[] = {NULL};
    if (g_once_init_enter(&info))
        g_once_init_leave(
            &info,
            gst_meta_register(gst_meta_api_type_register("GstReticleOutlineMetaAPI", no_tags),
                              "GstReticleOutlineMeta", sizeof(GstReticleOutlineMeta),
                              outline_meta_init, outline_meta_free, outline_meta_transform));
    return info;
}

const GstReticleOutlineMeta *gst_reticle_outlines_get(GstBuffer *buffer)
{
    return (const GstReticleOutlineMeta *)gst_buffer_get_meta(buffer, outline_meta_info()->api);
}

static const GstReticleOutline *outline_at(const GArray *outlines, guint index)
{
    return index < outlines->len ? &g_array_index(outlines, GstReticleOutline, index) : NULL;
}

static void append_copy(GArray *outlines, GstReticleOutline outline, guint first_model_index)
{
    g_ref_string_acquire(outline.model);
    g_bytes_ref(outline.strokes);
    g_bytes_ref(outline.source);
    outline.model_index += first_model_index;
    g_array_append_val(outlines, outline);
}

/* Orders the outlines as gst_reticle_matches_merge() orders the matches. */
static GArray *merge_outlines(const GstReticleOutlineMeta *earlier, const GArray *added)
{
    GArray *merged = gst_reticle_outlines_new(earlier->outlines->len + added->len);
    for (guint in_earlier = 0, in_added = 0;;) {
        const GstReticleOutline *old = outline_at(earlier->outlines, in_earlier),
                                *new = outline_at(added, in_added);
        if (new && (!old || new->score > old->score)) {
            append_copy(merged, *new, earlier->n_models);
            in_added++;
        } else if (old) {
            append_copy(merged, *old, 0);
            in_earlier++;
        } else {
            return merged;
        }
    }
}

static const GValue *public_matches(GstBuffer *buffer)
{
    const GstStructure *fields = gst_reticle_meta_get(buffer, GST_RETICLE_META_MATCH);
    return fields ? gst_structure_get_value(fields, "matches") : NULL;
}

void gst_reticle_outlines_attach(GstBuffer *buffer, const GstReticleOutlineMeta *added)
{
    GstReticleOutlineMeta *own = (GstReticleOutlineMeta *)gst_reticle_outlines_get(buffer);
    /* An element in between may have dropped the earlier matches, which leaves their outlines. */
    if (own && !public_matches(buffer))
        gst_buffer_remove_meta(buffer, &g_steal_pointer(&own)->meta);
    if (!own) {
        gst_buffer_add_meta(buffer, outline_meta_info(), (gpointer)added);
        return;
    }
    GArray *merged = merge_outlines(own, added->outlines);
    g_array_unref(own->outlines);
    own->outlines = merged;
    own->n_models += added->n_models;
    if (!own->last_id && added->last_id)
        own->last_id = g_atomic_rc_box_acquire(added->last_id);
}

guint gst_reticle_match_count(GstBuffer *buffer)
{
    const GValue *matches = public_matches(buffer);
    return matches ? gst_value_array_get_size(matches) : 0;
}

const char *gst_reticle_match_get(GstBuffer *buffer, guint index, ReticlePm2dMatch *match)
{
    if (index >= gst_reticle_match_count(buffer))
        return NULL;
    return gst_reticle_matches_get(public_matches(buffer), index, match);
}

/* The outline at `*next` belongs to the match, unless an application has removed matches from the
 * public meta. Outlines of another model or score are therefore passed over. */
static const GstReticleOutline *take_outline(const GArray *outlines, guint *next,
                                             const GstReticleMatch *match)
{
    for (guint i = *next; i < outlines->len; i++) {
        const GstReticleOutline *outline = outline_at(outlines, i);
        if (outline->score == gst_reticle_rounded_score(match->pose.score) &&
            g_str_equal(outline->model, match->model)) {
            *next = i + 1;
            return outline;
        }
    }
    return NULL;
}

GArray *gst_reticle_matches_read(GstBuffer *buffer)
{
    const GstReticleOutlineMeta *meta = gst_reticle_outlines_get(buffer);
    const GValue *entries = public_matches(buffer);
    const guint n = entries ? gst_value_array_get_size(entries) : 0;
    GArray *matches = g_array_sized_new(FALSE, FALSE, sizeof(GstReticleMatch), n);
    for (guint i = 0, next_outline = 0; i < n; i++) {
        GstReticleMatch match = {0};
        const char *name = gst_reticle_matches_get(entries, i, &match.pose);
        match.model = name ? name : "";
        const GstStructure *entry = gst_value_get_structure(gst_value_array_get_value(entries, i));
        gst_structure_get_uint64(entry, "id", &match.id);
        match.has_details = gst_reticle_match_get_details(entry, &match.details);
        match.mirrored = gst_structure_has_field(entry, "mirrored");
        const GValue *inspection = gst_structure_get_value(entry, "inspection");
        if (inspection && GST_VALUE_HOLDS_STRUCTURE(inspection))
            match.inspection = gst_value_get_structure(inspection);
        if (meta)
            match.outline = take_outline(meta->outlines, &next_outline, &match);
        g_array_append_val(matches, match);
    }
    return matches;
}
