#include "meta/resultmeta.h"

#include <gst/video/video.h>
#include <math.h>

static const char *const meta_names[GST_RETICLE_N_METAS] = {
    "GstReticleMatchMeta", "GstReticleProjectionMeta", "GstReticleTruthMeta", "GstReticleFrameMeta",
    "GstReticleShadowMeta"};

GstStructure *gst_reticle_meta_get(GstBuffer *buffer, GstReticleMetaKind kind)
{
    gst_reticle_metas_init();
    GstCustomMeta *meta = gst_buffer_get_custom_meta(buffer, meta_names[kind]);
    return meta ? gst_custom_meta_get_structure(meta) : NULL;
}

static gboolean copy_field(GQuark field, const GValue *value, gpointer to)
{
    gst_structure_id_set_value(to, field, value);
    return TRUE;
}

void gst_reticle_meta_set(GstBuffer *buffer, GstReticleMetaKind kind, const GstStructure *fields)
{
    GstStructure *own = gst_reticle_meta_get(buffer, kind);
    if (!own)
        own = gst_custom_meta_get_structure(gst_buffer_add_custom_meta(buffer, meta_names[kind]));
    gst_structure_remove_all_fields(own);
    gst_structure_foreach(fields, copy_field, own);
}

GstStructure *gst_reticle_result_new(const char *name, guint64 frame, GstBuffer *buffer)
{
    return gst_structure_new(name, "frame", G_TYPE_UINT64, frame, "pts", G_TYPE_UINT64,
                             GST_BUFFER_PTS(buffer), NULL);
}

/* Adding 0 turns -0 into 0. */
static double rounded(double value, double steps_per_unit)
{
    return round(value * steps_per_unit) / steps_per_unit + 0.0;
}

double gst_reticle_rounded_angle(double angle)
{
    return rounded(angle, 1e4) <= -180 ? 180 : rounded(angle, 1e4);
}

static void set_pose(GstStructure *entry, const ReticlePm2dMatch *match)
{
    gst_structure_set(entry, "x", G_TYPE_DOUBLE, rounded(match->x, 1e4), "y", G_TYPE_DOUBLE,
                      rounded(match->y, 1e4), "angle", G_TYPE_DOUBLE,
                      gst_reticle_rounded_angle(match->angle), "scale", G_TYPE_DOUBLE,
                      rounded(match->scale, 1e6), "score", G_TYPE_DOUBLE,
                      rounded(match->score, 1e4), NULL);
}

void gst_reticle_match_set_details(GstStructure *entry, const ReticlePm2dMatch *match)
{
    gst_structure_set(entry, "visible", G_TYPE_DOUBLE, rounded(match->visible, 1e4), "residual",
                      G_TYPE_DOUBLE, rounded(match->residual, 1e4), "clutter", G_TYPE_DOUBLE,
                      rounded(match->clutter, 1e4), NULL);
    GValue corners = G_VALUE_INIT;
    gst_value_array_init(&corners, 4);
    for (int i = 0; i < 4; i++) {
        GValue corner = G_VALUE_INIT;
        gst_value_array_init(&corner, 2);
        for (int axis = 0; axis < 2; axis++) {
            GValue number = G_VALUE_INIT;
            g_value_set_double(g_value_init(&number, G_TYPE_DOUBLE),
                               rounded(match->corners[i][axis], 1e3));
            gst_value_array_append_and_take_value(&corner, &number);
        }
        gst_value_array_append_and_take_value(&corners, &corner);
    }
    gst_structure_take_value(entry, "corners", &corners);
}

static GstStructure *append_entry(GValue *matches, GstStructure *entry)
{
    GValue value = G_VALUE_INIT;
    g_value_take_boxed(g_value_init(&value, GST_TYPE_STRUCTURE), entry);
    gst_value_array_append_and_take_value(matches, &value);
    return entry;
}

GstStructure *gst_reticle_matches_append(GValue *matches, const char *model,
                                         const ReticlePm2dMatch *match)
{
    GstStructure *entry = gst_structure_new("match", "model", G_TYPE_STRING, model, NULL);
    set_pose(entry, match);
    return append_entry(matches, entry);
}

const char *gst_reticle_matches_get(const GValue *matches, guint index, ReticlePm2dMatch *match)
{
    const GstStructure *entry = gst_value_get_structure(gst_value_array_get_value(matches, index));
    *match = (ReticlePm2dMatch){0};
    gst_structure_get(entry, "x", G_TYPE_DOUBLE, &match->x, "y", G_TYPE_DOUBLE, &match->y, "angle",
                      G_TYPE_DOUBLE, &match->angle, "scale", G_TYPE_DOUBLE, &match->scale, "score",
                      G_TYPE_DOUBLE, &match->score, NULL);
    const GValue *corners = gst_structure_get_value(entry, "corners");
    if (corners)
        gst_structure_get(entry, "visible", G_TYPE_DOUBLE, &match->visible, "residual",
                          G_TYPE_DOUBLE, &match->residual, "clutter", G_TYPE_DOUBLE,
                          &match->clutter, NULL);
    for (guint i = 0; corners && i < 8; i++)
        match->corners[i / 2][i % 2] = g_value_get_double(
            gst_value_array_get_value(gst_value_array_get_value(corners, i / 2), i % 2));
    return gst_structure_get_string(entry, "model");
}

/* -1 past the end. */
static double score_at(const GValue *matches, guint index)
{
    ReticlePm2dMatch match = {.score = -1};
    if (matches && index < gst_value_array_get_size(matches))
        gst_reticle_matches_get(matches, index, &match);
    return match.score;
}

void gst_reticle_meta_add_matches(GstBuffer *buffer, const GstStructure *fields)
{
    GstStructure *earlier = gst_reticle_meta_get(buffer, GST_RETICLE_META_MATCH);
    if (!earlier) {
        gst_reticle_meta_set(buffer, GST_RETICLE_META_MATCH, fields);
        return;
    }
    const GValue *lists[2] = {gst_structure_get_value(earlier, "matches"),
                              gst_structure_get_value(fields, "matches")};
    GValue merged = G_VALUE_INIT;
    g_value_init(&merged, GST_TYPE_ARRAY);
    for (guint next[2] = {0};
         score_at(lists[0], next[0]) >= 0 || score_at(lists[1], next[1]) >= 0;) {
        const int better = score_at(lists[1], next[1]) > score_at(lists[0], next[0]);
        gst_value_array_append_value(&merged,
                                     gst_value_array_get_value(lists[better], next[better]++));
    }
    gst_structure_foreach(fields, copy_field, earlier);
    gst_structure_take_value(earlier, "matches", &merged);
}

/* If x and y are scaled differently, the model's x axis still points the right way. */
static void rescale_poses(GstStructure *fields, const char *name,
                          const GstVideoMetaTransform *scaling)
{
    const double zoom_x = (double)scaling->out_info->width / scaling->in_info->width,
                 zoom_y = (double)scaling->out_info->height / scaling->in_info->height;
    const GValue *before = gst_structure_get_value(fields, name);
    if (!before || (zoom_x == 1 && zoom_y == 1))
        return;
    GValue after = G_VALUE_INIT;
    g_value_init(&after, GST_TYPE_ARRAY);
    for (guint i = 0; i < gst_value_array_get_size(before); i++) {
        ReticlePm2dMatch match;
        gst_reticle_matches_get(before, i, &match);
        const double angle = match.angle * (G_PI / 180);
        match.x = (match.x + 0.5) * zoom_x - 0.5;
        match.y = (match.y + 0.5) * zoom_y - 0.5;
        match.angle = atan2(sin(angle) * zoom_y, cos(angle) * zoom_x) * (180 / G_PI);
        match.scale *= sqrt(zoom_x * zoom_y);
        match.residual *= sqrt(zoom_x * zoom_y);
        for (int corner = 0; corner < 4; corner++) {
            match.corners[corner][0] = (match.corners[corner][0] + 0.5) * zoom_x - 0.5;
            match.corners[corner][1] = (match.corners[corner][1] + 0.5) * zoom_y - 0.5;
        }
        GstStructure *entry = append_entry(&after, gst_structure_copy(gst_value_get_structure(
                                                       gst_value_array_get_value(before, i))));
        set_pose(entry, &match);
        if (gst_structure_has_field(entry, "corners"))
            gst_reticle_match_set_details(entry, &match);
    }
    gst_structure_take_value(fields, name, &after);
}

static gboolean transform_poses(GstBuffer *to, GstCustomMeta *meta, GstBuffer *from, GQuark type,
                                gpointer data, gpointer user_data)
{
    const GstReticleMetaKind kind = (GstReticleMetaKind)GPOINTER_TO_INT(user_data);
    if (!GST_META_TRANSFORM_IS_COPY(type) && !GST_VIDEO_META_TRANSFORM_IS_SCALE(type))
        return FALSE;
    gst_reticle_meta_set(to, kind, gst_custom_meta_get_structure(meta));
    if (GST_VIDEO_META_TRANSFORM_IS_SCALE(type))
        rescale_poses(gst_reticle_meta_get(to, kind),
                      kind == GST_RETICLE_META_MATCH ? "matches" : "truth", data);
    return TRUE;
}

void gst_reticle_metas_init(void)
{
    static const char *pose_tags[] = {GST_META_TAG_VIDEO_STR, GST_META_TAG_VIDEO_SIZE_STR,
                                      GST_META_TAG_VIDEO_ORIENTATION_STR, NULL};
    static const char *no_tags[] = {NULL};
    static gsize done;
    if (!g_once_init_enter(&done))
        return;
    for (int kind = 0; kind < GST_RETICLE_N_METAS; kind++) {
        const bool has_poses = kind == GST_RETICLE_META_MATCH || kind == GST_RETICLE_META_TRUTH;
        gst_meta_register_custom(meta_names[kind], has_poses ? pose_tags : no_tags,
                                 has_poses ? transform_poses : NULL, GINT_TO_POINTER(kind), NULL);
    }
    g_once_init_leave(&done, 1);
}

void gst_reticle_result_set_projection(GstStructure *result, const GstReticleProjectionFacts *facts)
{
    g_autoptr(GstStructure) fields = gst_structure_new(
        "projection", "frames", G_TYPE_UINT64, facts->frames, "missing", G_TYPE_UINT64,
        facts->missing, "final", G_TYPE_BOOLEAN, facts->final, NULL);
    gst_structure_set(result, "projection", GST_TYPE_STRUCTURE, fields, NULL);
}

GstStructure *gst_reticle_projection_describe(GstBuffer *buffer, const char *name, guint64 frame,
                                              const GstReticleProjectionFacts *facts)
{
    GstStructure *fields = gst_reticle_result_new(name, frame, buffer);
    gst_reticle_result_set_projection(fields, facts);
    gst_reticle_meta_set(buffer, GST_RETICLE_META_PROJECTION, fields);
    return fields;
}

GstBuffer *gst_reticle_shadow_get(GstBuffer *projection, size_t n_pixels)
{
    const GstStructure *fields = gst_reticle_meta_get(projection, GST_RETICLE_META_SHADOW);
    const GValue *value = fields ? gst_structure_get_value(fields, "mask") : NULL;
    GstBuffer *mask = value && GST_VALUE_HOLDS_BUFFER(value) ? gst_value_get_buffer(value) : NULL;
    return mask && gst_buffer_get_size(mask) == n_pixels ? mask : NULL;
}

void gst_reticle_shadow_set(GstBuffer *projection, GstBuffer *mask)
{
    g_autoptr(GstStructure) fields =
        gst_structure_new("shadow", "mask", GST_TYPE_BUFFER, mask, NULL);
    gst_reticle_meta_set(projection, GST_RETICLE_META_SHADOW, fields);
}

GstReticleProjectionFacts gst_reticle_projection_facts(GstBuffer *buffer,
                                                       const ReticleProjection *projection)
{
    GstReticleProjectionFacts facts = {.final = TRUE};
    const GstStructure *result = gst_reticle_meta_get(buffer, GST_RETICLE_META_PROJECTION);
    g_autoptr(GstStructure) fields = NULL;
    if (!result || !gst_structure_get(result, "projection", GST_TYPE_STRUCTURE, &fields, NULL) ||
        !gst_structure_get(fields, "frames", G_TYPE_UINT64, &facts.frames, "missing", G_TYPE_UINT64,
                           &facts.missing, "final", G_TYPE_BOOLEAN, &facts.final, NULL))
        facts.frames = reticle_projection_largest_count(projection);
    return facts;
}
