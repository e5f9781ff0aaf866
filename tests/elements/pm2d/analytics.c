/* pm2dmatch's GstAnalytics metadata. It is built only on GStreamer 1.24 and later. */
#include <gst/analytics/analytics.h>

#include "belt.h"

/* It has parts in the middle, and parts whose rectangles reach past the edge. */
#define WIDE_BELT "pm2dtestsrc fill=1 num-buffers=1 ! video/x-raw,width=900,height=700 ! " MATCH
#define STOCK_OVERLAY "objectdetectionoverlay"

/* Returns the buffer's object detections, as an array of GstAnalyticsODMtd. */
static GArray *objects_of(GstBuffer *buffer)
{
    GstAnalyticsRelationMeta *meta = gst_buffer_get_analytics_relation_meta(buffer);
    fail_unless(meta);
    GArray *objects = g_array_new(FALSE, FALSE, sizeof(GstAnalyticsODMtd));
    gpointer state = NULL;
    for (GstAnalyticsMtd object; gst_analytics_relation_meta_iterate(
             meta, &state, gst_analytics_od_mtd_get_mtd_type(), &object);)
        g_array_append_val(objects, object);
    return objects;
}

GST_START_TEST(each_match_is_an_object_with_its_name_score_and_place)
{
    g_autoptr(GstBuffer) buffer =
        first_of(__i__ ? CAMERA(1) " ! " MATCH " ! videoscale ! video/x-raw,width=1382,height=926"
                       : CAMERA(1) " ! " MATCH);
    g_autoptr(GArray) objects = objects_of(buffer);
    fail_unless_equals_int(objects->len, N_PARTS);
    for (guint i = 0; i < N_PARTS; i++) {
        GstAnalyticsODMtd *object = &g_array_index(objects, GstAnalyticsODMtd, i);
        ReticlePm2dMatch match;
        gst_reticle_match_get(buffer, i, &match);
        fail_unless_equals_string(g_quark_to_string(gst_analytics_od_mtd_get_obj_type(object)),
                                  "part");
        int x, y, width, height;
        float score;
        fail_unless(gst_analytics_od_mtd_get_location(object, &x, &y, &width, &height, &score));
        fail_unless(fabs(score - match.score) < 1e-3);
        const int zoom = __i__ + 1;
        const ReticleRect frame = {0, 0, zoom * WIDTH, zoom * HEIGHT},
                          expected =
                              reticle_rect_intersect(reticle_pm2d_match_bounds(&match), frame),
                          box = reticle_rect_intersect((ReticleRect){x, y, width, height}, frame);
        fail_unless(abs(box.x - expected.x) <= 3 * zoom && abs(box.y - expected.y) <= 3 * zoom &&
                        abs(box.width - expected.width) <= 3 * zoom &&
                        abs(box.height - expected.height) <= 3 * zoom,
                    "%d,%d,%d,%d for %d,%d,%d,%d", box.x, box.y, box.width, box.height, expected.x,
                    expected.y, expected.width, expected.height);
    }
}
GST_END_TEST

#if GST_CHECK_VERSION(1, 26, 0)
GST_START_TEST(a_box_inside_the_frame_turns_clockwise_with_its_part)
{
    g_autoptr(GstBuffer) buffer = first_of(WIDE_BELT);
    g_autoptr(GArray) objects = objects_of(buffer);
    guint n_rotated = 0;
    for (guint i = 0; i < objects->len; i++) {
        ReticlePm2dMatch match;
        gst_reticle_match_get(buffer, i, &match);
        int x, y, width, height;
        float rotation, score;
        gst_analytics_od_mtd_get_oriented_location(&g_array_index(objects, GstAnalyticsODMtd, i),
                                                   &x, &y, &width, &height, &rotation, &score);
        fail_unless(x >= 0 && y >= 0);
        if (rotation == 0)
            continue;
        n_rotated++;
        fail_unless(width == 200 && height == 200);
        fail_unless(hypot(x + 99.5 - match.x, y + 99.5 - match.y) < 0.8);
        fail_unless(fabs(remainder(rotation * 180 / G_PI + match.angle, 360)) < 0.01);
    }
    fail_unless(n_rotated > 0 && n_rotated < objects->len);
}
GST_END_TEST
#endif

GST_START_TEST(a_tracked_part_has_a_track_with_its_id_and_times)
{
    g_autoptr(GPtrArray) frames = output_of(CAMERA(3) " ! " MATCH " track=true");
    GstBuffer *last = frames->pdata[2];
    g_autoptr(GArray) objects = objects_of(last);
    fail_unless_equals_int(objects->len, N_PARTS);
    for (guint i = 0; i < N_PARTS; i++) {
        const GstAnalyticsODMtd *object = &g_array_index(objects, GstAnalyticsODMtd, i);
        GstAnalyticsTrackingMtd track;
        fail_unless(gst_analytics_relation_meta_get_direct_related(
            object->meta, object->id, GST_ANALYTICS_REL_TYPE_RELATE_TO,
            gst_analytics_tracking_mtd_get_mtd_type(), NULL, &track));
        guint64 id, expected;
        GstClockTime first_seen, last_seen;
        gboolean is_lost;
        gst_analytics_tracking_mtd_get_info(&track, &id, &first_seen, &last_seen, &is_lost);
        const GValue *match = gst_value_array_get_value(poses_of(last, GST_RETICLE_META_MATCH), i);
        gst_structure_get_uint64(gst_value_get_structure(match), "id", &expected);
        fail_unless(id == expected && !is_lost);
        fail_unless(first_seen == 0 && last_seen == GST_BUFFER_PTS(last));
    }
}
GST_END_TEST

GST_START_TEST(matchers_share_one_meta_which_an_empty_frame_has_too)
{
    g_autoptr(GstBuffer) twice = first_of(CAMERA(1) " ! " MATCH " ! " MATCH);
    g_autoptr(GArray) both = objects_of(twice);
    fail_unless_equals_int(both->len, 2 * N_PARTS);
    g_autoptr(GstBuffer) empty = first_of("pm2dtestsrc fill=0 num-buffers=1 ! " GREY " ! " MATCH);
    g_autoptr(GArray) none = objects_of(empty);
    fail_unless_equals_int(none->len, 0);
    g_autoptr(GstBuffer) plain = first_of(CAMERA(1) " ! " MATCH " attach-boxes=false");
    fail_if(gst_buffer_get_analytics_relation_meta(plain));
}
GST_END_TEST

/* Whether a pixel within two of the point is red, in a frame of RGBx. */
static bool is_red_near(const guint8 *pixels, double x, double y)
{
    for (int row = (int)lround(y) - 2; row <= lround(y) + 2; row++) {
        for (int column = (int)lround(x) - 2; column <= lround(x) + 2; column++) {
            const guint8 *pixel = pixels + 4 * (gsize)(CLAMP(row, 0, HEIGHT - 1) * WIDTH +
                                                       CLAMP(column, 0, WIDTH - 1));
            if (pixel[0] > pixel[1] + 100)
                return true;
        }
    }
    return false;
}

GST_START_TEST(the_stock_overlay_draws_each_parts_rectangle)
{
    g_autoptr(GstBuffer) buffer =
        first_of(CAMERA(1) " ! " MATCH " ! videoconvert ! video/x-raw,format=RGBx ! " STOCK_OVERLAY
                           " object-detection-outline-color=0xffff0000 ! video/x-raw");
    GstMapInfo map;
    fail_unless(gst_buffer_map(buffer, &map, GST_MAP_READ));
    ReticlePm2dMatch match;
    fail_unless_equals_int(gst_reticle_match_count(buffer), N_PARTS);
    for (guint i = 0; gst_reticle_match_get(buffer, i, &match); i++) {
        /* A corner lies on the rotated box, and on the upright one that older overlays draw. */
        for (int corner = 0; corner < 4; corner++)
            fail_unless(is_red_near(map.data, match.corners[corner][0], match.corners[corner][1]));
        fail_if(is_red_near(map.data, match.x, match.y));
    }
    gst_buffer_unmap(buffer, &map);
}
GST_END_TEST

static Suite *analytics_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("analytics", &tests);
    tcase_add_loop_test(tests, each_match_is_an_object_with_its_name_score_and_place, 0, 2);
    tcase_add_test(tests, a_tracked_part_has_a_track_with_its_id_and_times);
    tcase_add_test(tests, matchers_share_one_meta_which_an_empty_frame_has_too);
#if GST_CHECK_VERSION(1, 26, 0)
    tcase_add_test(tests, a_box_inside_the_frame_turns_clockwise_with_its_part);
#endif
    /* Not every build of gst-plugins-bad has the overlay. */
    if (gst_registry_check_feature_version(gst_registry_get(), STOCK_OVERLAY, 1, 24, 0))
        tcase_add_test(tests, the_stock_overlay_draws_each_parts_rectangle);
    return suite;
}

GST_CHECK_MAIN(analytics)
