#include "matchresult.h"

#include <gst/video/video.h>
#include <math.h>

#include "meta/outlinemeta.h"
#include "meta/resultmeta.h"

static void add_world(GstStructure *entry, const ReticlePm2dWorld *world,
                      const ReticlePm2dMatch *match)
{
    const ReticlePm2dPlace place =
        reticle_pm2d_world_place(world, (ReticlePm2dPlace){match->x, match->y, match->angle});
    GValue value = G_VALUE_INIT;
    g_value_take_boxed(g_value_init(&value, GST_TYPE_STRUCTURE),
                       gst_structure_new("world", "x", G_TYPE_DOUBLE, place.x, "y", G_TYPE_DOUBLE,
                                         place.y, "angle", G_TYPE_DOUBLE,
                                         gst_reticle_rounded_angle(place.angle), NULL));
    gst_structure_take_value(entry, "world", &value);
}

void pm2d_outcome_describe(const Pm2dOutcome *outcome, GstStructure *fields)
{
    const Pm2dCommonSettings *common = &outcome->setup->common;
    GValue matches = G_VALUE_INIT;
    gst_value_array_init(&matches, (guint)outcome->found.n_matches);
    for (size_t i = 0; i < outcome->found.n_matches; i++) {
        const ReticlePm2dMatch *match = &outcome->found.matches[i];
        GstStructure *entry = gst_reticle_matches_append(
            &matches, pm2d_setup_entry(outcome->setup, match->model)->name, match);
        gst_reticle_match_set_details(entry, match);
        if (common->has_world)
            add_world(entry, &common->world, match);
        if (outcome->sightings)
            gst_structure_set(entry, "id", G_TYPE_UINT64, outcome->sightings[i].id, "age",
                              G_TYPE_UINT64, outcome->sightings[i].age, NULL);
    }
    gst_structure_take_value(fields, "matches", &matches);
    if (common->track)
        gst_structure_set(fields, "count", G_TYPE_UINT64, outcome->n_tracked, NULL);
    if (outcome->found.timed_out)
        gst_structure_set(fields, "timed-out", G_TYPE_BOOLEAN, TRUE, NULL);
    if (outcome->found.over_budget)
        gst_structure_set(fields, "work-limited", G_TYPE_BOOLEAN, TRUE, NULL);
}

static void attach_box(const Pm2dOutcome *outcome, size_t index, GstBuffer *buffer,
                       ReticleRect frame)
{
    const ReticlePm2dMatch *match = &outcome->found.matches[index];
    const ReticleRect box = reticle_rect_intersect(reticle_pm2d_match_bounds(match), frame);
    if (reticle_rect_is_empty(box))
        return;
    GstVideoRegionOfInterestMeta *meta = gst_buffer_add_video_region_of_interest_meta_id(
        buffer, pm2d_setup_entry(outcome->setup, match->model)->quark, (guint)box.x, (guint)box.y,
        (guint)box.width, (guint)box.height);
    meta->id = (gint)((outcome->sightings ? outcome->sightings[index].id : index) & G_MAXINT);
}

void pm2d_outcome_attach(const Pm2dOutcome *outcome, GstBuffer *buffer, int width, int height)
{
    const Pm2dSetup *setup = outcome->setup;
    g_autoptr(GArray) outlines = gst_reticle_outlines_new((guint)outcome->found.n_matches);
    for (size_t i = 0; i < outcome->found.n_matches; i++) {
        const ReticlePm2dMatch *match = &outcome->found.matches[i];
        const Pm2dEntry *entry = pm2d_setup_entry(setup, match->model);
        const GstReticleOutline outline = {
            g_ref_string_acquire(entry->name),
            g_bytes_ref(entry->trained->outlines[match->evidence.level]), (guint)match->model,
            match->score, match->evidence};
        g_array_append_val(outlines, outline);
        if (setup->common.attach_boxes)
            attach_box(outcome, i, buffer, (ReticleRect){0, 0, width, height});
    }
    gst_reticle_outlines_attach(buffer, outlines, setup->entries->len,
                                reticle_pm2d_matcher_planes(*setup->matcher));
}
