#include "meta/resultmeta.h"

#include <gst/video/video.h>

#include "meta/poses.h"
#include "meta/videotransform.h"

/* Keeps the matches of both matchers, ordered by score, and adds up their counts of parts. */
static void merge_matches(GstStructure *earlier, const GstStructure *added)
{
    GValue merged = G_VALUE_INIT;
    gst_reticle_matches_merge(&merged, gst_structure_get_value(earlier, "matches"),
                              gst_structure_get_value(added, "matches"));
    g_autoptr(GstStructure) sums = gst_structure_new_empty("sums");
    static const char *const counts[] = {"count", "line-count"};
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        guint64 earlier_count, added_count;
        if (gst_structure_get_uint64(earlier, counts[i], &earlier_count) &&
            gst_structure_get_uint64(added, counts[i], &added_count))
            gst_structure_set(sums, counts[i], G_TYPE_UINT64, earlier_count + added_count, NULL);
    }
    gst_reticle_copy_fields(earlier, added);
    gst_reticle_copy_fields(earlier, sums);
    gst_structure_take_value(earlier, "matches", &merged);
}

static const GstReticleResultType standard_types[] = {
    [GST_RETICLE_META_MATCH] = {"GstReticleMatchMeta", .poses_field = "matches",
                                .merge = merge_matches},
    [GST_RETICLE_META_PROJECTION] = {.meta_name = "GstReticleProjectionMeta"},
    [GST_RETICLE_META_TRUTH] = {"GstReticleTruthMeta", .poses_field = "truth"},
    [GST_RETICLE_META_FRAME] = {.meta_name = "GstReticleFrameMeta"},
    [GST_RETICLE_META_SHADOW] = {"GstReticleShadowMeta", .is_binary = true},
};

/* The further types, sorted by name. */
static GSList *registered_types;
static GRWLock registry_lock;

static gboolean copy_field(GQuark field, const GValue *value, gpointer to)
{
    gst_structure_id_set_value(to, field, value);
    return TRUE;
}

void gst_reticle_copy_fields(GstStructure *to, const GstStructure *from)
{
    gst_structure_foreach(from, copy_field, to);
}

GstStructure *gst_reticle_result_get(GstBuffer *buffer, const GstReticleResultType *type)
{
    GstCustomMeta *meta = gst_buffer_get_custom_meta(buffer, type->meta_name);
    return meta ? gst_custom_meta_get_structure(meta) : NULL;
}

/* Returns the buffer's own copy of the fields. */
static GstStructure *replace(GstBuffer *buffer, const GstReticleResultType *type,
                             const GstStructure *fields)
{
    GstStructure *own = gst_reticle_result_get(buffer, type);
    if (!own)
        own = gst_custom_meta_get_structure(gst_buffer_add_custom_meta(buffer, type->meta_name));
    gst_structure_remove_all_fields(own);
    gst_reticle_copy_fields(own, fields);
    return own;
}

/* Moves the point and the pose of a result's `explanation`. Its advice is for the matcher, so it
 * stays in the matcher's pixels. */
static void transform_explanation(GstStructure *result, const GstReticleAffine *map)
{
    g_autoptr(GstStructure) fields = NULL;
    double x, y;
    if (!gst_structure_get(result, "explanation", GST_TYPE_STRUCTURE, &fields, NULL) || !fields ||
        !gst_structure_get(fields, "x", G_TYPE_DOUBLE, &x, "y", G_TYPE_DOUBLE, &y, NULL))
        return;
    gst_structure_set(fields, "x", G_TYPE_DOUBLE, map->xx * x + map->xy * y + map->x0, "y",
                      G_TYPE_DOUBLE, map->yx * x + map->yy * y + map->y0, NULL);
    const GValue *match = gst_structure_get_value(fields, "match");
    if (match && GST_VALUE_HOLDS_STRUCTURE(match) && gst_value_get_structure(match)) {
        g_autoptr(GstStructure) list = gst_structure_new_empty("list");
        GValue poses = G_VALUE_INIT;
        gst_value_array_append_value(gst_value_array_init(&poses, 1), match);
        gst_structure_take_value(list, "poses", &poses);
        gst_reticle_matches_transform(list, "poses", map);
        gst_structure_set_value(
            fields, "match", gst_value_array_get_value(gst_structure_get_value(list, "poses"), 0));
    }
    gst_structure_set(result, "explanation", GST_TYPE_STRUCTURE, fields, NULL);
}

void gst_reticle_result_move(GstBuffer *buffer, const GstReticleResultType *type,
                             const GstReticleAffine *map)
{
    GstStructure *fields = gst_reticle_result_get(buffer, type);
    gst_reticle_matches_transform(fields, type->poses_field, map);
    transform_explanation(fields, map);
}

/* GStreamer calls this when an element makes the buffer `to` out of `from`. */
static gboolean transform_poses(GstBuffer *to, GstCustomMeta *meta, GstBuffer *from, GQuark kind,
                                gpointer data, gpointer user_data)
{
    const GstReticleResultType *type = user_data;
    GstReticleAffine map;
    if (!gst_reticle_video_transform_parse(&map, kind, data, from))
        return FALSE;
    replace(to, type, gst_custom_meta_get_structure(meta));
    gst_reticle_result_move(to, type, &map);
    return TRUE;
}

static void register_meta(const GstReticleResultType *type)
{
    static const char *pose_tags[] = {GST_META_TAG_VIDEO_STR, GST_META_TAG_VIDEO_SIZE_STR,
                                      GST_META_TAG_VIDEO_ORIENTATION_STR, NULL};
    static const char *no_tags[] = {NULL};
    if (type->poses_field)
        gst_meta_register_custom(type->meta_name, pose_tags, transform_poses, (gpointer)type, NULL);
    else
        gst_meta_register_custom(type->meta_name, no_tags, NULL, NULL, NULL);
}

void gst_reticle_metas_init(void)
{
    static gsize done;
    if (!g_once_init_enter(&done))
        return;
    for (size_t kind = 0; kind < G_N_ELEMENTS(standard_types); kind++)
        register_meta(&standard_types[kind]);
    g_once_init_leave(&done, 1);
}

const GstReticleResultType *gst_reticle_result_type(GstReticleMetaKind kind)
{
    g_assert(kind < G_N_ELEMENTS(standard_types));
    gst_reticle_metas_init();
    return &standard_types[kind];
}

static gint compare_names(gconstpointer a, gconstpointer b)
{
    return strcmp(((const GstReticleResultType *)a)->meta_name,
                  ((const GstReticleResultType *)b)->meta_name);
}

void gst_reticle_result_type_register(const GstReticleResultType *type)
{
    g_rw_lock_writer_lock(&registry_lock);
    if (!g_slist_find(registered_types, type)) {
        register_meta(type);
        registered_types = g_slist_insert_sorted(registered_types, (gpointer)type, compare_names);
    }
    g_rw_lock_writer_unlock(&registry_lock);
}

GstStructure *gst_reticle_result_new(const char *name, guint64 frame, GstBuffer *buffer)
{
    return gst_structure_new(name, "frame", G_TYPE_UINT64, frame, "pts", G_TYPE_UINT64,
                             GST_BUFFER_PTS(buffer), NULL);
}

void gst_reticle_result_attach(GstBuffer *buffer, const GstReticleResultType *type,
                               const GstStructure *fields)
{
    GstStructure *earlier = type->merge ? gst_reticle_result_get(buffer, type) : NULL;
    if (earlier)
        type->merge(earlier, fields);
    else
        replace(buffer, type, fields);
}

/* Leaves a value that owns nothing in place of the one that it moves. */
static gboolean move_field(GQuark field, GValue *value, gpointer to)
{
    GValue moved = *value;
    *value = (GValue)G_VALUE_INIT;
    g_value_init(value, G_TYPE_BOOLEAN);
    gst_structure_id_take_value(to, field, &moved);
    return TRUE;
}

void gst_reticle_result_attach_and_take(GstBuffer *buffer, const GstReticleResultType *type,
                                        GstStructure *fields)
{
    if (gst_reticle_result_get(buffer, type)) {
        gst_reticle_result_attach(buffer, type, fields);
    } else {
        GstCustomMeta *meta = gst_buffer_add_custom_meta(buffer, type->meta_name);
        gst_structure_map_in_place(fields, move_field, gst_custom_meta_get_structure(meta));
    }
    gst_structure_free(fields);
}

GstStructure *gst_reticle_meta_get(GstBuffer *buffer, GstReticleMetaKind kind)
{
    return gst_reticle_result_get(buffer, gst_reticle_result_type(kind));
}

void gst_reticle_meta_set(GstBuffer *buffer, GstReticleMetaKind kind, const GstStructure *fields)
{
    replace(buffer, gst_reticle_result_type(kind), fields);
}

static void foreach_field(GstBuffer *buffer, const GstReticleResultType *type,
                          GstStructureForeachFunc function, gpointer data)
{
    const GstStructure *fields = type->is_binary ? NULL : gst_reticle_result_get(buffer, type);
    if (fields)
        gst_structure_foreach(fields, function, data);
}

void gst_reticle_results_foreach_field(GstBuffer *buffer, GstStructureForeachFunc function,
                                       gpointer data)
{
    gst_reticle_metas_init();
    for (size_t kind = 0; kind < G_N_ELEMENTS(standard_types); kind++)
        foreach_field(buffer, &standard_types[kind], function, data);
    g_rw_lock_reader_lock(&registry_lock);
    for (const GSList *item = registered_types; item; item = item->next)
        foreach_field(buffer, item->data, function, data);
    g_rw_lock_reader_unlock(&registry_lock);
}
