#include "matchresult.h"

#include <gst/video/video.h>
#include <math.h>

#include "analytics.h"
#include "finder.h"
#include "meta/json.h"
#include "meta/matchmeta.h"
#include "meta/poses.h"

static void add_world(GstStructure *entry, ReticlePm2dPlace place)
{
    GValue value = G_VALUE_INIT;
    g_value_take_boxed(g_value_init(&value, GST_TYPE_STRUCTURE),
                       gst_structure_new("world", "x", G_TYPE_DOUBLE, place.x, "y", G_TYPE_DOUBLE,
                                         place.y, "angle", G_TYPE_DOUBLE,
                                         gst_reticle_rounded_angle(place.angle), NULL));
    gst_structure_take_value(entry, "world", &value);
}

static void append_match(const Pm2dSearchedFrame *searched, const Pm2dPartIds *ids, size_t i,
                         GValue *matches)
{
    const Pm2dSettings *settings = searched->settings;
    const ReticlePm2dMatch *match = &searched->found.matches[i];
    GstStructure *entry = gst_reticle_matches_append(
        matches, pm2d_model_set_entry(settings->model_set, match->model)->name, match);
    gst_reticle_match_set_details(entry, match, &searched->details[i]);
    if (searched->view)
        add_world(entry, searched->details[i].world);
    else if (settings->has_world)
        add_world(entry,
                  reticle_pm2d_world_place(&settings->world,
                                           (ReticlePm2dPlace){match->x, match->y, match->angle}));
    if (settings->track)
        pm2d_part_ids_describe_match(ids, i, entry);
}

static bool append_match_as_text(const Pm2dSearchedFrame *searched, const Pm2dPartIds *ids,
                                 size_t i, GValue *matches, ReticleError *error)
{
    g_auto(GValue) single = G_VALUE_INIT;
    append_match(searched, ids, i, gst_value_array_init(&single, 1));
    return gst_reticle_json_append_text_item(matches, gst_value_array_get_value(&single, 0), error);
}

static bool add_fields(const Pm2dSearchedFrame *searched, const Pm2dPartIds *ids, GstBuffer *buffer,
                       GstStructure *result, ReticleError *error)
{
    const Pm2dSettings *settings = searched->settings;
    g_auto(GValue) matches = G_VALUE_INIT;
    gst_value_array_init(&matches, (guint)searched->found.n_matches);
    for (size_t i = 0; i < searched->found.n_matches; i++) {
        if (!searched->as_text)
            append_match(searched, ids, i, &matches);
        else if (!append_match_as_text(searched, ids, i, &matches, error))
            return false;
    }
    gst_structure_take_value(result, "matches", &matches);
    if (settings->track)
        pm2d_part_ids_describe_frame(ids, result);
    if (searched->found.timed_out)
        gst_structure_set(result, "timed-out", G_TYPE_BOOLEAN, TRUE, NULL);
    if (searched->found.over_budget)
        gst_structure_set(result, "work-limited", G_TYPE_BOOLEAN, TRUE, NULL);
    if (searched->is_partial)
        gst_structure_set(result, "partial-search", G_TYPE_BOOLEAN, TRUE, NULL);
    if (searched->frame_id != GST_BUFFER_OFFSET_NONE)
        gst_structure_set(result, "frame-id", G_TYPE_UINT64, searched->frame_id, NULL);
    const GstReferenceTimestampMeta *capture =
        gst_buffer_get_reference_timestamp_meta(buffer, NULL);
    if (capture)
        gst_structure_set(result, "capture-time", G_TYPE_UINT64, capture->timestamp, NULL);
    return true;
}

/* Attaches a bounding box for each match, for elements that know nothing of our metas. */
static void attach_boxes(const Pm2dSearchedFrame *searched, const Pm2dPartIds *ids,
                         GstBuffer *buffer)
{
    const ReticleRect frame = {0, 0, searched->width, searched->height};
    for (size_t i = 0; i < searched->found.n_matches; i++) {
        const ReticlePm2dMatch *match = &searched->found.matches[i];
        const ReticleRect box = reticle_rect_intersect(reticle_pm2d_match_bounds(match), frame);
        if (reticle_rect_is_empty(box))
            continue;
        GstVideoRegionOfInterestMeta *meta = gst_buffer_add_video_region_of_interest_meta_id(
            buffer, pm2d_model_set_entry(searched->settings->model_set, match->model)->quark,
            (guint)box.x, (guint)box.y, (guint)box.width, (guint)box.height);
        meta->id = (gint)((searched->settings->track ? pm2d_part_ids_get(ids, i) : i) & G_MAXINT);
    }
}

static void source_free(gpointer data)
{
    Pm2dMatchSource *source = data;
    pm2d_trained_unref(source->trained);
    g_clear_pointer(&source->view, pm2d_view_box_unref);
    g_free(source);
}

static GBytes *source_of(const Pm2dSearchedFrame *searched, size_t index, const Pm2dEntry *entry)
{
    Pm2dMatchSource *source = g_new(Pm2dMatchSource, 1);
    *source = (Pm2dMatchSource){
        .trained = pm2d_trained_ref((Pm2dTrained *)searched->trained[index]),
        .view = searched->view ? g_atomic_rc_box_acquire(searched->view) : NULL,
        .mix = pm2d_entry_mix(entry),
        .width = searched->width,
        .height = searched->height,
        .x = searched->found.matches[index].x,
        .y = searched->found.matches[index].y,
    };
    memcpy(source->transform, searched->details[index].top_view_transform,
           sizeof source->transform);
    return g_bytes_new_with_free_func(source, sizeof *source, source_free, source);
}

static bool has_y_up(const Pm2dTrained *trained)
{
    double transform[6];
    return reticle_pm2d_trainer_drawing_transform(trained->trainer, transform) && transform[4] < 0;
}

static void attach_outlines(const Pm2dSearchedFrame *searched, const Pm2dPartIds *ids,
                            GstBuffer *buffer)
{
    const Pm2dModelSet *models = searched->settings->model_set;
    g_autoptr(GArray) outlines = gst_reticle_outlines_new((guint)searched->found.n_matches);
    for (size_t i = 0; i < searched->found.n_matches; i++) {
        const ReticlePm2dMatch *match = &searched->found.matches[i];
        const Pm2dEntry *entry = pm2d_model_set_entry(models, match->model);
        const GstReticleOutline outline = {
            g_ref_string_acquire(entry->name),
            g_bytes_ref(searched->trained[i]->outlines[match->evidence.level]),
            (guint)match->model,
            gst_reticle_rounded_score(match->score),
            match->evidence,
            has_y_up(searched->trained[i]),
            source_of(searched, i, entry)};
        g_array_append_val(outlines, outline);
    }
    gst_reticle_outlines_attach(
        buffer, &(GstReticleOutlineMeta){
                    .outlines = outlines,
                    .n_models = models->entries->len,
                    .planes = searched->planes,
                    .last_id = searched->settings->track ? pm2d_part_ids_counter(ids) : NULL,
                });
}

bool pm2d_report_matches(const Pm2dSearchedFrame *searched, Pm2dPartIds *ids, GstBuffer *buffer,
                         GstStructure *result, ReticleError *error)
{
    if (!pm2d_part_ids_update(ids, searched, buffer, error) ||
        !add_fields(searched, ids, buffer, result, error))
        return false;
    if (searched->settings->attach_boxes)
        attach_boxes(searched, ids, buffer);
#if HAVE_ANALYTICS
    if (searched->settings->attach_boxes)
        pm2d_attach_analytics(searched, ids, buffer);
#endif
    if (!searched->as_text)
        attach_outlines(searched, ids, buffer);
    return true;
}
