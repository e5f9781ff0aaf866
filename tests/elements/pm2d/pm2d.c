/* pm2dspread, pm2dmatch, pm2doverlay and pm2dtestsrc. */
#include <gst/base/gstbasesink.h>
#include <gst/video/video.h>
#include <math.h>

#include "belt.h"
#include "core/util.h"
#include "meta/matchmeta.h"
#include "meta/pyramidmeta.h"

static bool has_planes(GstBuffer *buffer, ReticlePm2dKind kind, int level)
{
    const GstReticlePyramidMeta *pyramid = gst_reticle_pyramid_get(buffer, WIDTH, HEIGHT);
    return pyramid && pyramid->info.stored.levels[kind] >> level & 1;
}

GST_START_TEST(the_simulated_parts_are_found_with_or_without_spread)
{
    g_autoptr(GstBuffer) with = first_of(CAMERA(1) " ! pm2dspread ! " MATCH);
    g_autoptr(GstBuffer) without = first_of(CAMERA(1) " ! " MATCH " n-threads=1 batch-top=false");
    g_autoptr(GstBuffer) wide = first_of(CAMERA(1) " ! pm2dspread spread-radius=1 ! " MATCH);
    assert_found(with, with, 1);
    assert_found(wide, wide, 1);
    assert_same_matches(with, without);
}
GST_END_TEST

GST_START_TEST(the_matcher_uses_the_attached_pyramid)
{
    g_autoptr(GstBuffer) blind = first_of(CAMERA(1) " ! pm2dspread min-contrast=250 ! " MATCH);
    fail_unless_equals_int(n_matches(blind), 0);
}
GST_END_TEST

GST_START_TEST(every_luma_format_gives_the_same_parts)
{
    const char *const formats[] = {"GRAY16_LE", "GRAY16_BE", "I420", "NV12", "Y42B", "Y444"};
    g_autoptr(GstBuffer) scene = first_of(CAMERA(1));
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        g_autofree char *launch = g_strdup_printf(
            CAMERA(1) " ! videoconvert ! video/x-raw,format=%s ! pm2dspread ! " MATCH
                      " ! pm2doverlay",
            formats[i]);
        g_autoptr(GstBuffer) result = first_of(launch);
        assert_found(result, scene, 1);
    }
}
GST_END_TEST

/* The scene as 10-bit data in GRAY16, with an offset and padded rows. */
static GstBuffer *pad_and_widen(GstBuffer *scene)
{
    enum {
        STRIDE = 2 * WIDTH + 38,
        OFFSET = 10
    };
    uint8_t *bytes = memset(g_malloc(OFFSET + STRIDE * HEIGHT), 0xff, OFFSET + STRIDE * HEIGHT),
            row[WIDTH];
    for (gsize y = 0; y < HEIGHT; y++) {
        gst_buffer_extract(scene, y * GST_ROUND_UP_4(WIDTH), row, WIDTH);
        for (int x = 0; x < WIDTH; x++)
            ((UnalignedU16 *)(bytes + OFFSET + y * STRIDE))[x] = (uint16_t)(4 * row[x]);
    }
    GstBuffer *buffer = gst_buffer_new_wrapped(bytes, OFFSET + STRIDE * HEIGHT);
    gst_buffer_add_video_meta_full(buffer, 0, GST_VIDEO_FORMAT_GRAY16_LE, WIDTH, HEIGHT, 1,
                                   (gsize[GST_VIDEO_MAX_PLANES]){OFFSET},
                                   (gint[GST_VIDEO_MAX_PLANES]){STRIDE});
    return buffer;
}

GST_START_TEST(caps_and_stride_may_change_while_playing)
{
    g_autoptr(GstBuffer) scene = first_of(CAMERA(1));
    g_autoptr(GstHarness) harness = harness_for("pm2dspread ! " MATCH " ! pm2doverlay", NULL);
    for (guint64 round = 0; round < 2; round++) {
        gst_harness_set_src_caps_str(harness,
                                     "video/x-raw,format=GRAY8,width=1,height=1,framerate=30/1");
        g_autoptr(GstBuffer) dot =
            gst_harness_push_and_pull(harness, gst_buffer_new_memdup("1234", 4));
        fail_unless_equals_int(n_matches(dot), 0);
        gst_harness_set_src_caps_str(harness, GREY);
        g_autoptr(GstBuffer) plain = gst_harness_push_and_pull(harness, gst_buffer_ref(scene));
        assert_found(plain, scene, 1);
        gst_harness_set_src_caps_str(harness,
                                     "video/x-raw,format=GRAY16_LE," SIZE ",framerate=30/1");
        g_autoptr(GstBuffer) padded = gst_harness_push_and_pull(harness, pad_and_widen(scene));
        assert_found(padded, scene, 1);
        fail_unless_equals_uint64(field_of(padded, GST_RETICLE_META_MATCH, "frame"), 3 * round + 2);
    }
}
GST_END_TEST

GST_START_TEST(a_shared_frame_is_not_copied)
{
    g_autoptr(GstBuffer) scene = first_of(CAMERA(1));
    g_autoptr(GstHarness) harness = harness_for("pm2dspread ! " MATCH, GREY);
    gst_harness_set_sink_caps_str(harness, GREY);
    g_autoptr(GstBuffer) result = gst_harness_push_and_pull(harness, gst_buffer_ref(scene));
    fail_unless(gst_buffer_peek_memory(result, 0) == gst_buffer_peek_memory(scene, 0));
    fail_if(gst_reticle_meta_get(scene, GST_RETICLE_META_MATCH));
}
GST_END_TEST

static GstPadProbeReturn note_memory(GstPad *pad, GstPadProbeInfo *info, gpointer seen)
{
    GstBuffer *frame = GST_PAD_PROBE_INFO_BUFFER(info);
    GstBuffer *both[] = {frame, gst_reticle_pyramid_get(frame, WIDTH, HEIGHT)->block};
    /* Holding a reference keeps a fresh allocation from getting the same address. */
    for (size_t i = 0; i < G_N_ELEMENTS(both); i++)
        g_hash_table_add(seen, gst_buffer_get_memory(both[i], 0));
    return GST_PAD_PROBE_OK;
}

GST_START_TEST(frames_and_pyramids_come_from_pools)
{
    g_autoptr(GHashTable) seen =
        g_hash_table_new_full(NULL, NULL, (GDestroyNotify)gst_mini_object_unref, NULL);
    /* Device and pinned memory that is held is not recycled; tests/cuda counts its allocations. */
    g_autoptr(Pipeline) pipeline =
        pipeline_new(CAMERA(12) " ! pm2dspread backend=cpu ! " MATCH
                                " backend=cpu ! fakesink name=end enable-last-sample=false");
    g_autoptr(GstElement) end = gst_bin_get_by_name(GST_BIN(pipeline), "end");
    gst_pad_add_probe(GST_BASE_SINK_PAD(end), GST_PAD_PROBE_TYPE_BUFFER, note_memory, seen, NULL);
    assert_plays(pipeline);
    fail_unless(g_hash_table_size(seen) <= 4, "%u blocks of memory", g_hash_table_size(seen));
}
GST_END_TEST

GST_START_TEST(the_pyramid_goes_when_the_pixels_or_the_size_change)
{
    GstBuffer *spread = gst_buffer_make_writable(first_of(CAMERA(1) " ! pm2dspread"));
    g_autoptr(GstBuffer) copy = gst_buffer_copy(spread);
    fail_unless(has_planes(spread, RETICLE_PM2D_SIGNED, 3) &&
                has_planes(copy, RETICLE_PM2D_SIGNED, 3));
    gst_clear_buffer(&copy);
    gst_buffer_memset(spread, 0, 0, gst_buffer_get_size(spread));
    fail_if(gst_reticle_pyramid_get(spread, WIDTH, HEIGHT));
    gst_buffer_unref(spread);

    g_autoptr(GstBuffer) converted =
        first_of(CAMERA(1) " ! pm2dspread ! videoconvert ! video/x-raw,format=I420");
    g_autoptr(GstBuffer) scaled =
        first_of(CAMERA(1) " ! pm2dspread ! videoscale ! video/x-raw,width=300");
    fail_if(gst_buffer_get_meta(converted, gst_reticle_pyramid_meta_api_get_type()));
    fail_if(gst_buffer_get_meta(scaled, gst_reticle_pyramid_meta_api_get_type()));

    /* This one works in place. */
    g_autoptr(GstBuffer) wiped =
        first_of(CAMERA(1) " ! videoconvert ! video/x-raw,format=I420 ! pm2dspread ! videobalance "
                           "contrast=0 ! " MATCH);
    fail_if(gst_reticle_pyramid_get(wiped, WIDTH, HEIGHT));
    fail_unless_equals_int(n_matches(wiped), 0);
}
GST_END_TEST

GST_START_TEST(a_matcher_asks_for_its_planes_in_the_allocation_query)
{
    g_autoptr(GstBuffer) first =
        first_of(CAMERA(1) " ! pm2dspread ! queue ! " MATCH " polarity=any");
    fail_unless(has_planes(first, RETICLE_PM2D_UNSIGNED, 3));
    fail_if(has_planes(first, RETICLE_PM2D_SIGNED, 3));
    assert_found(first, first, 1);
}
GST_END_TEST

GST_START_TEST(one_spread_serves_the_branches_of_a_tee)
{
    g_autoptr(Pipeline) pipeline =
        pipeline_new(CAMERA(3) " ! pm2dspread ! tee name=t  t. ! " MATCH
                               " polarity=any ! fakesink name=a async=false  t. ! " MATCH
                               " ! fakesink name=b async=false");
    g_autoptr(GPtrArray) a = collect_at(pipeline, "a");
    g_autoptr(GPtrArray) b = collect_at(pipeline, "b");
    assert_plays(pipeline);
    for (guint i = 0; i < 3; i++) {
        assert_found(a->pdata[i], a->pdata[i], 1);
        assert_found(b->pdata[i], b->pdata[i], 1);
    }
    fail_unless(has_planes(a->pdata[2], RETICLE_PM2D_UNSIGNED, 3) &&
                has_planes(a->pdata[2], RETICLE_PM2D_SIGNED, 3));
    fail_unless(gst_reticle_pyramid_get(a->pdata[2], WIDTH, HEIGHT)->block ==
                gst_reticle_pyramid_get(b->pdata[2], WIDTH, HEIGHT)->block);
}
GST_END_TEST

GST_START_TEST(matches_survive_conversion_and_scaling)
{
    g_autoptr(GstBuffer) scene = first_of(CAMERA(1));
    g_autoptr(GstBuffer) result =
        first_of(CAMERA(1) " ! " MATCH " ! videoconvert ! video/x-raw,format=RGB ! videoscale ! "
                           "video/x-raw,width=1382,height=926");
    assert_found(result, scene, 2);
}
GST_END_TEST

GST_START_TEST(the_message_has_the_fields_of_the_meta)
{
    GstBuffer *scene = gst_buffer_make_writable(first_of(CAMERA(1)));
    g_autoptr(GstCaps) clock = gst_caps_new_empty_simple("timestamp/x-camera");
    gst_buffer_add_reference_timestamp_meta(scene, clock, 12345, GST_CLOCK_TIME_NONE);
    GST_BUFFER_OFFSET(scene) = 77;
    GST_BUFFER_OFFSET_END(scene) = 78;
    g_autoptr(GstHarness) harness = harness_for(MATCH, GREY);
    g_autoptr(GstBuffer) result = gst_harness_push_and_pull(harness, scene);
    g_autoptr(GstMessage) message =
        gst_bus_pop_filtered(GST_ELEMENT_BUS(harness->element), GST_MESSAGE_ELEMENT);
    fail_unless(gst_message_has_name(message, "pm2dmatch"));
    g_autoptr(GstStructure) fields = gst_structure_copy(
        gst_custom_meta_get_structure(gst_buffer_get_custom_meta(result, "GstReticleMatchMeta")));
    gst_structure_set_name(fields, "pm2dmatch");
    fail_unless(gst_structure_is_equal(fields, gst_message_get_structure(message)));
    fail_unless_equals_uint64(field_of(result, GST_RETICLE_META_MATCH, "frame-id"), 77);
    fail_unless_equals_uint64(field_of(result, GST_RETICLE_META_MATCH, "capture-time"), 12345);
}
GST_END_TEST

GST_START_TEST(a_dropped_frame_leaves_a_gap)
{
    g_autoptr(GPtrArray) frames = output_of(CAMERA(3));
    g_autoptr(GstHarness) harness = harness_for(MATCH " qos=true", GREY);
    gst_buffer_unref(gst_harness_push_and_pull(harness, gst_buffer_ref(frames->pdata[0])));
    gst_harness_push_upstream_event(
        harness, gst_event_new_qos(GST_QOS_TYPE_UNDERFLOW, 2, 50 * GST_MSECOND, 0));
    gst_harness_push(harness, gst_buffer_ref(frames->pdata[1]));
    g_autoptr(GstBuffer) next =
        gst_harness_push_and_pull(harness, gst_buffer_ref(frames->pdata[2]));
    fail_unless_equals_uint64(field_of(next, GST_RETICLE_META_MATCH, "frame"), 2);
}
GST_END_TEST

GST_START_TEST(properties_may_change_while_playing)
{
    assert_runs("pm2dtestsrc pattern=model part-size=120 num-buffers=1 ! pngenc ! filesink "
                "location=small.v2.png");
    g_autoptr(GstBuffer) scene = first_of(CAMERA(1));
    g_autoptr(GstHarness) harness = harness_for("pm2dmatch model=small.v2.png", GREY);
    g_autoptr(GstBuffer) too_small = gst_harness_push_and_pull(harness, gst_buffer_ref(scene));
    fail_unless_equals_int(n_matches(too_small), 0);

    g_object_set(harness->element, "scale-min", 1.5, NULL);
    gst_buffer_unref(gst_harness_push_and_pull(harness, gst_buffer_ref(scene)));
    assert_posted(harness->element, GST_MESSAGE_WARNING, "scale-min 1.5 is above scale-max 1");
    g_object_set(harness->element, "scale-max", 1.8, "max-matches", 4, NULL);
    g_autoptr(GstBuffer) scaled = gst_harness_push_and_pull(harness, gst_buffer_ref(scene));
    fail_unless_equals_int(count_named(scaled, "small.v2"), 4);

    g_object_set(harness->element, "model", "part.png", "scale-min", 1.0, "scale-max", 1.0,
                 "max-matches", 0, NULL);
    g_autoptr(GstBuffer) swapped = gst_harness_push_and_pull(harness, gst_buffer_ref(scene));
    fail_unless_equals_int(count_named(swapped, "part"), N_PARTS);
}
GST_END_TEST

GST_START_TEST(models_compete_in_one_matcher_and_add_up_in_two)
{
    assert_runs("pm2dtestsrc pattern=model num-buffers=1 ! pngenc ! filesink location=twin.png");
    g_autoptr(GstBuffer) one = first_of(CAMERA(1) " ! pm2dmatch models=<part.png,twin.png>");
    g_autoptr(GstBuffer) two = first_of(CAMERA(1) " ! " MATCH " ! pm2dmatch model=twin.png");
    fail_unless_equals_int(n_matches(one), N_PARTS);
    fail_unless(count_named(two, "part") == N_PARTS && count_named(two, "twin") == N_PARTS);
}
GST_END_TEST

GST_START_TEST(a_timeout_is_reported)
{
    g_autoptr(GstBuffer) result = first_of(CAMERA(1) " ! " MATCH " timeout=1");
    fail_unless(
        gst_structure_has_field(gst_reticle_meta_get(result, GST_RETICLE_META_MATCH), "timed-out"));
}
GST_END_TEST

GST_START_TEST(a_buffer_that_belies_its_caps_is_an_error)
{
    g_autoptr(GstHarness) harness = harness_for("pm2dspread", GREY);
    fail_unless_equals_int(gst_harness_push(harness, gst_buffer_new_allocate(NULL, 4096, NULL)),
                           GST_FLOW_ERROR);
    assert_posted(harness->element, GST_MESSAGE_ERROR, "frame 0: the buffer holds 4096 bytes");
    GstBuffer *buffer = gst_buffer_new_allocate(NULL, (gsize)GST_ROUND_UP_4(WIDTH) * HEIGHT, NULL);
    gst_buffer_add_video_meta_full(buffer, 0, GST_VIDEO_FORMAT_GRAY8, WIDTH, HEIGHT, 1,
                                   (gsize[GST_VIDEO_MAX_PLANES]){0},
                                   (gint[GST_VIDEO_MAX_PLANES]){2 * WIDTH});
    fail_unless_equals_int(gst_harness_push(harness, buffer), GST_FLOW_ERROR);
    assert_posted(harness->element, GST_MESSAGE_ERROR, "frame 1");
}
GST_END_TEST

GST_START_TEST(the_overlay_draws_in_colour_on_the_edges)
{
    g_autoptr(GstBuffer) scene = first_of(CAMERA(1));
    g_autoptr(GstBuffer) drawn =
        first_of(CAMERA(1) " ! " MATCH " ! pm2doverlay axes=false labels=false");
    g_autoptr(GstBuffer) labelled =
        first_of(CAMERA(1) " ! " MATCH " ! pm2doverlay outlines=false axes=false");
    int n_green = 0, n_on_edge = 0, n_unchanged = 0, n_label = 0;
    for (gsize i = 0; i < (gsize)WIDTH * HEIGHT; i++) {
        uint8_t grey, colour[4], label[4];
        gst_buffer_extract(scene, i / WIDTH * GST_ROUND_UP_4(WIDTH) + i % WIDTH, &grey, 1);
        gst_buffer_extract(drawn, 4 * i, colour, 4);
        gst_buffer_extract(labelled, 4 * i, label, 4);
        const bool green = colour[1] > colour[2] + 180;
        n_green += green;
        n_on_edge += green && grey > 85 && grey < 180;
        n_unchanged += colour[0] == grey && colour[1] == grey && colour[2] == grey;
        n_label += label[1] > label[2] + 100;
    }
    fail_unless(n_green > 1000 && n_on_edge > 0.9 * n_green, "%d green, %d on an edge", n_green,
                n_on_edge);
    fail_unless(n_unchanged > 0.9 * WIDTH * HEIGHT && n_label > 200);
}
GST_END_TEST

GST_START_TEST(the_simulated_camera_follows_its_seed)
{
    g_autoptr(GstBuffer) first = first_of("pm2dtestsrc num-buffers=1 seed=5 n-threads=1");
    g_autoptr(GstBuffer) again = first_of("pm2dtestsrc num-buffers=1 seed=5");
    g_autoptr(GstBuffer) other = first_of("pm2dtestsrc num-buffers=1 seed=6");
    assert_same_bytes(first, again);
    fail_if(gst_value_compare(poses_of(first, GST_RETICLE_META_TRUTH),
                              poses_of(other, GST_RETICLE_META_TRUTH)) == GST_VALUE_EQUAL);
}
GST_END_TEST

GST_START_TEST(matchers_in_a_row_give_distinct_lasting_ids_and_count_all_parts)
{
    g_autoptr(GPtrArray) results =
        output_of(CAMERA(3) " ! " MATCH " track=true region=<0,0,691,231> ! queue ! " MATCH
                            " track=true region=<0,231,691,232>");
    double x_of_id[N_PARTS + 1] = {0};
    for (guint frame = 0; frame < results->len; frame++) {
        g_autoptr(GArray) matches = gst_reticle_matches_read(results->pdata[frame]);
        fail_unless_equals_int(matches->len, N_PARTS);
        fail_unless_equals_uint64(field_of(results->pdata[frame], GST_RETICLE_META_MATCH, "count"),
                                  N_PARTS);
        guint seen = 0;
        for (guint i = 0; i < matches->len; i++) {
            const GstReticleMatch *match = &g_array_index(matches, GstReticleMatch, i);
            fail_unless(match->id >= 1 && match->id <= N_PARTS && !(seen & 1U << match->id));
            fail_unless(frame == 0 || fabs(x_of_id[match->id] - match->pose.x) < 0.1);
            fail_unless(match->outline && match->outline->model_index == (match->pose.y > 231));
            seen |= 1U << match->id;
            x_of_id[match->id] = match->pose.x;
        }
    }
}
GST_END_TEST

static Suite *pm2d_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("pm2d", &tests);
    tcase_add_test(tests, the_simulated_parts_are_found_with_or_without_spread);
    tcase_add_test(tests, the_matcher_uses_the_attached_pyramid);
    tcase_add_test(tests, every_luma_format_gives_the_same_parts);
    tcase_add_test(tests, caps_and_stride_may_change_while_playing);
    tcase_add_test(tests, a_shared_frame_is_not_copied);
    tcase_add_test(tests, frames_and_pyramids_come_from_pools);
    tcase_add_test(tests, the_pyramid_goes_when_the_pixels_or_the_size_change);
    tcase_add_test(tests, a_matcher_asks_for_its_planes_in_the_allocation_query);
    tcase_add_test(tests, one_spread_serves_the_branches_of_a_tee);
    tcase_add_test(tests, matches_survive_conversion_and_scaling);
    tcase_add_test(tests, the_message_has_the_fields_of_the_meta);
    tcase_add_test(tests, a_dropped_frame_leaves_a_gap);
    tcase_add_test(tests, properties_may_change_while_playing);
    tcase_add_test(tests, models_compete_in_one_matcher_and_add_up_in_two);
    tcase_add_test(tests, a_timeout_is_reported);
    tcase_add_test(tests, a_buffer_that_belies_its_caps_is_an_error);
    tcase_add_test(tests, the_overlay_draws_in_colour_on_the_edges);
    tcase_add_test(tests, the_simulated_camera_follows_its_seed);
    tcase_add_test(tests, matchers_in_a_row_give_distinct_lasting_ids_and_count_all_parts);
    return suite;
}

GST_CHECK_MAIN(pm2d)
