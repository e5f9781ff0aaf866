#include "analytics.h"

#include <gst/analytics/analytics.h>
#include <math.h>

#include "modelset.h"

/* The meta has a byte for each pair of its entries, and every copy of the buffer copies them. */
#define MAX_OBJECTS 500U
/* Enough bytes for any one entry, so that the meta need not grow. */
#define ENTRY_SIZE 128

/* Adds the model picture's rectangle with its rotation, where GStreamer can express that. The stock
 * overlay shifts a box that leaves the frame, before or after its rotation, so none is added then.
 */
static bool add_rotated(GstAnalyticsRelationMeta *meta, GQuark model, const ReticlePm2dMatch *match,
                        ReticleRect frame, GstAnalyticsODMtd *object)
{
#if GST_CHECK_VERSION(1, 26, 0)
    const double(*corner)[2] = match->corners;
    const double width = hypot(corner[1][0] - corner[0][0], corner[1][1] - corner[0][1]),
                 height = hypot(corner[3][0] - corner[0][0], corner[3][1] - corner[0][1]);
    /* A box counts from the first pixel's corner, and a match from its centre. */
    const double left = (corner[0][0] + corner[2][0] - width) / 2 + 0.5,
                 top = (corner[0][1] + corner[2][1] - height) / 2 + 0.5;
    const double clockwise = atan2(corner[1][1] - corner[0][1], corner[1][0] - corner[0][0]);
    const ReticleRect bounds = reticle_pm2d_match_bounds(match),
                      inside = reticle_rect_intersect(bounds, frame);
    if (inside.width == bounds.width && inside.height == bounds.height && left >= 0 && top >= 0 &&
        left + width <= frame.width && top + height <= frame.height)
        return gst_analytics_relation_meta_add_oriented_od_mtd(
            meta, model, (gint)lround(left), (gint)lround(top), (gint)lround(width),
            (gint)lround(height), (gfloat)clockwise, (gfloat)match->score, object);
#endif
    return false;
}

static bool add_object(GstAnalyticsRelationMeta *meta, const Pm2dSearchedFrame *searched,
                       const ReticlePm2dMatch *match, GstAnalyticsODMtd *object)
{
    const GQuark model = pm2d_model_set_entry(searched->settings->model_set, match->model)->quark;
    const ReticleRect frame = {0, 0, searched->width, searched->height},
                      box = reticle_rect_intersect(reticle_pm2d_match_bounds(match), frame);
    if (reticle_rect_is_empty(box))
        return false;
    return add_rotated(meta, model, match, frame, object) ||
           gst_analytics_relation_meta_add_od_mtd(meta, model, box.x, box.y, box.width, box.height,
                                                  (gfloat)match->score, object);
}

static void add_track(GstAnalyticsODMtd *object, guint64 id, GstClockTime first_seen,
                      GstClockTime now)
{
    GstAnalyticsTrackingMtd track;
    if (!gst_analytics_relation_meta_add_tracking_mtd(object->meta, id, first_seen, &track))
        return;
    gst_analytics_tracking_mtd_update_last_seen(&track, now);
    gst_analytics_relation_meta_set_relation(object->meta, GST_ANALYTICS_REL_TYPE_RELATE_TO,
                                             object->id, track.id);
}

void pm2d_attach_analytics(const Pm2dSearchedFrame *searched, const Pm2dPartIds *ids,
                           GstBuffer *buffer)
{
    const size_t n_objects = MIN(searched->found.n_matches, MAX_OBJECTS);
    const bool tracks = searched->settings->track;
    const gsize n_entries = MAX(n_objects, 1) * (tracks ? 2 : 1);
    /* A frame with no match gets an empty meta, or an overlay would show the last boxes again. */
    GstAnalyticsRelationMeta *meta = gst_buffer_get_analytics_relation_meta(buffer);
    if (!meta)
        meta = gst_buffer_add_analytics_relation_meta_full(
            buffer, &(GstAnalyticsRelationMetaInitParams){n_entries, n_entries * ENTRY_SIZE});
    for (size_t i = 0; i < n_objects; i++) {
        GstAnalyticsODMtd object;
        if (add_object(meta, searched, &searched->found.matches[i], &object) && tracks)
            add_track(&object, pm2d_part_ids_get(ids, i), pm2d_part_ids_first_seen(ids, i),
                      GST_BUFFER_PTS(buffer));
    }
}
