/* Tests of bslz4decode, bslz4encode, detectortestsrc and scalarview. */
#include "support.h"

#define SHAPE "format=U16,width=253,height=251,framerate=100/1"
#define SCALAR "video/x-scalar,channels=1," SHAPE
#define BSLZ4 "video/x-bslz4," SHAPE
#define DETECTOR "detectortestsrc num-buffers=3 ! "

GST_START_TEST(every_format_survives_encoding_and_decoding)
{
    const char *const formats[] = {"U8", "U16", "U32", "S8", "S16", "S32"};
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        g_autofree char *source =
            g_strdup_printf(DETECTOR "video/x-scalar,format=%s,width=253,height=251", formats[i]);
        g_autofree char *round_trip =
            g_strconcat(source, " ! bslz4encode ! bslz4encode ! bslz4decode ! bslz4decode", NULL);
        g_autoptr(GPtrArray) frames = output_of(source);
        g_autoptr(GPtrArray) decoded = output_of(round_trip);
        fail_unless_equals_int(decoded->len, 3);
        for (guint frame = 0; frame < 3; frame++) {
            assert_same_bytes(frames->pdata[frame], decoded->pdata[frame]);
            fail_unless_equals_uint64(GST_BUFFER_PTS(decoded->pdata[frame]),
                                      frame * GST_SECOND / 100);
        }
    }
}
GST_END_TEST

GST_START_TEST(the_simulated_detector_compresses_on_request)
{
    g_autoptr(GPtrArray) own = output_of(DETECTOR BSLZ4);
    g_autoptr(GPtrArray) encoded = output_of(DETECTOR SCALAR " ! bslz4encode");
    assert_same_bytes(own->pdata[2], encoded->pdata[2]);
    fail_unless(gst_buffer_get_size(own->pdata[2]) < 253 * 251 * 2 / 3);
}
GST_END_TEST

GST_START_TEST(decoded_frames_pass_through_and_the_buffer_pool_is_kept)
{
    g_autoptr(GPtrArray) frames = output_of(DETECTOR SCALAR);
    g_autoptr(GPtrArray) chunks = output_of(DETECTOR BSLZ4);
    g_autoptr(GstHarness) harness = harness_for("bslz4decode", NULL);
    g_autoptr(GstMemory) pooled = NULL;
    for (guint i = 0; i < 3; i++) {
        gst_harness_set_src_caps_str(harness, BSLZ4);
        g_autoptr(GstBuffer) decoded =
            gst_harness_push_and_pull(harness, gst_buffer_ref(chunks->pdata[i]));
        assert_same_bytes(decoded, frames->pdata[i]);
        pooled = pooled ? pooled : gst_buffer_get_memory(decoded, 0);
        fail_unless(gst_buffer_peek_memory(decoded, 0) == pooled);

        gst_harness_set_src_caps_str(harness, SCALAR);
        g_autoptr(GstBuffer) passed =
            gst_harness_push_and_pull(harness, gst_buffer_ref(frames->pdata[i]));
        fail_unless(gst_buffer_peek_memory(passed, 0) ==
                    gst_buffer_peek_memory(frames->pdata[i], 0));
    }
}
GST_END_TEST

GST_START_TEST(the_size_may_change_while_playing)
{
    const char *const shapes[] = {"format=U8,width=7,height=1", "format=S32,width=300,height=200",
                                  "format=U16,width=1,height=1"};
    g_autoptr(GstHarness) harness = harness_for("bslz4encode ! bslz4decode", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
        g_autofree char *source = g_strconcat(DETECTOR "video/x-scalar,", shapes[i], NULL);
        g_autoptr(GPtrArray) frames = output_of(source);
        gst_harness_set_src_caps_str(harness, source + strlen(DETECTOR));
        g_autoptr(GstBuffer) decoded =
            gst_harness_push_and_pull(harness, gst_buffer_ref(frames->pdata[0]));
        assert_same_bytes(decoded, frames->pdata[0]);
    }
}
GST_END_TEST

GST_START_TEST(the_sentinel_of_the_caps_is_passed_downstream)
{
    g_autoptr(GPtrArray) frames = output_of(DETECTOR SCALAR);
    g_autoptr(GstHarness) harness =
        harness_for("bslz4encode ! bslz4decode", SCALAR ",sentinel=none");
    gst_harness_push(harness, gst_buffer_ref(frames->pdata[0]));
    g_autoptr(GstCaps) caps = gst_pad_get_current_caps(harness->sinkpad);
    fail_unless_equals_string(gst_structure_get_string(gst_caps_get_structure(caps, 0), "sentinel"),
                              "none");
}
GST_END_TEST

GST_START_TEST(a_bad_chunk_is_an_error_that_names_its_frame)
{
    g_autoptr(GPtrArray) chunks = output_of(DETECTOR BSLZ4);
    GstBuffer *whole = chunks->pdata[0], *damaged = gst_buffer_copy_deep(whole);
    g_autoptr(GstHarness) harness = harness_for("bslz4decode", BSLZ4);
    fail_unless_equals_int(gst_harness_push(harness, gst_buffer_ref(whole)), GST_FLOW_OK);

    gst_harness_push(harness, gst_buffer_copy_region(whole, GST_BUFFER_COPY_ALL, 0,
                                                     gst_buffer_get_size(whole) - 1));
    assert_posted(harness->element, GST_MESSAGE_ERROR, "frame 1: the chunk is cut off");
    gst_buffer_memset(damaged, 16, 0xff, 200);
    gst_harness_push(harness, damaged);
    assert_posted(harness->element, GST_MESSAGE_ERROR, "frame 2: the chunk is damaged: block 0");
    gst_harness_push(harness, gst_buffer_new());
    assert_posted(harness->element, GST_MESSAGE_ERROR, "frame 3: the chunk is cut off");
    gst_harness_set_src_caps_str(harness, "video/x-bslz4,format=U32,width=253,height=251");
    fail_unless_equals_int(gst_harness_push(harness, gst_buffer_ref(whole)), GST_FLOW_ERROR);
    assert_posted(harness->element, GST_MESSAGE_ERROR,
                  "frame 4: the chunk's header announces 127006");
    fail_unless_equals_int(gst_harness_buffers_received(harness), 1);
}
GST_END_TEST

static int count_dark(const char *launch)
{
    g_autoptr(GPtrArray) frames = output_of(launch);
    GstMapInfo map;
    int n = 0;
    gst_buffer_map(frames->pdata[0], &map, GST_MAP_READ);
    for (gsize i = 0; i < map.size / 2; i++)
        n += ((const uint16_t *)map.data)[i] < 5;
    gst_buffer_unmap(frames->pdata[0], &map);
    return n;
}

GST_START_TEST(the_beam_stop_casts_a_shadow)
{
    fail_unless(count_dark("detectortestsrc num-buffers=1 background=100 ! " SCALAR) > 500);
    fail_unless(
        count_dark("detectortestsrc num-buffers=1 background=100 beam-stop=false ! " SCALAR) < 5);
}
GST_END_TEST

static uint32_t colour_at(GstBuffer *picture, gsize pixel)
{
    uint8_t bytes[4];
    fail_unless(gst_buffer_extract(picture, 4 * pixel, bytes, 4) == 4);
    return (uint32_t)(bytes[0] << 16 | bytes[1] << 8 | bytes[2]);
}

GST_START_TEST(the_view_follows_its_range_channel_and_colour_order)
{
    const float planes[2][2] = {{0, 0}, {-5, 15}};
    g_autoptr(GstHarness) harness =
        harness_for("scalarview channel=1 min=-5 max=15 colormap=viridis",
                    "video/x-scalar,format=F32,width=2,height=1,channels=2");
    gst_harness_set_sink_caps_str(harness, "video/x-raw,format=RGBA");
    g_autoptr(GstBuffer) rgb =
        gst_harness_push_and_pull(harness, gst_buffer_new_memdup(planes, sizeof planes));
    fail_unless(colour_at(rgb, 0) == 0x440154 && colour_at(rgb, 1) == 0xfde725);
    gst_harness_set_sink_caps_str(harness, "video/x-raw,format=BGRx");
    g_autoptr(GstBuffer) bgr =
        gst_harness_push_and_pull(harness, gst_buffer_new_memdup(planes, sizeof planes));
    fail_unless(colour_at(bgr, 1) == 0x25e7fd);
}
GST_END_TEST

#define ONE_FLOAT "video/x-scalar,format=F32,width=1,height=1"

static guint grey_of(GstHarness *harness, float value)
{
    g_autoptr(GstBuffer) picture =
        gst_harness_push_and_pull(harness, gst_buffer_new_memdup(&value, sizeof value));
    return colour_at(picture, 0) & 0xff;
}

GST_START_TEST(the_view_refuses_a_bad_value_while_playing_and_fails_on_it_at_the_start)
{
    g_autoptr(GstHarness) harness = harness_for("scalarview min=0 max=255", ONE_FLOAT);
    fail_unless_equals_int(grey_of(harness, 51), 51);
    assert_refuses(harness->element, "channel", "1", "channel 1 is past the frame's last, 0");
    assert_refuses(harness->element, "min", "255", "min 255 is not below max 255");
    assert_refuses(harness->element, "max", "-1", "min 0 is not below max -1");
    fail_unless_equals_int(grey_of(harness, 51), 51);
    g_object_set(harness->element, "max", 51.0, NULL);
    fail_unless_equals_int(grey_of(harness, 51), 255);

    assert_fails(DETECTOR "scalarview channel=1 ! fakesink", "channel 1 is past the frame's last");
    assert_fails(DETECTOR "scalarview min=3 max=2 ! fakesink", "min 3 is not below max 2");
}
GST_END_TEST

GST_START_TEST(the_view_range_can_move_past_itself_one_end_at_a_time)
{
    g_autoptr(GstHarness) harness = harness_for("scalarview min=0 max=255", ONE_FLOAT);
    g_object_set(harness->element, "min", 1000.0, NULL);
    g_object_set(harness->element, "max", 1255.0, NULL);
    fail_unless_equals_int(grey_of(harness, 1051), 51);
}
GST_END_TEST

GST_START_TEST(skip_damaged_takes_effect_at_the_next_frame)
{
    g_autoptr(GstHarness) harness = harness_for("bslz4decode", BSLZ4);
    g_object_set(harness->element, "skip-damaged", TRUE, NULL);
    fail_unless_equals_int(gst_harness_push(harness, gst_buffer_new()), GST_FLOW_OK);
    assert_posted(harness->element, GST_MESSAGE_WARNING, "frame 0");
    g_object_set(harness->element, "skip-damaged", FALSE, NULL);
    fail_unless_equals_int(gst_harness_push(harness, gst_buffer_new()), GST_FLOW_ERROR);
    fail_unless_equals_int(gst_harness_buffers_received(harness), 0);
}
GST_END_TEST

static GstPadProbeReturn brighten(GstPad *pad, GstPadProbeInfo *info, gpointer source)
{
    g_object_set(source, "background", 100.0, "beam-stop", FALSE, NULL);
    return GST_PAD_PROBE_REMOVE;
}

GST_START_TEST(the_simulated_detector_follows_its_properties_from_the_next_frame)
{
    g_autoptr(Pipeline) pipeline =
        pipeline_new("detectortestsrc name=source num-buffers=2 ! " SCALAR " ! fakesink name=end");
    g_autoptr(GstElement) source = gst_bin_get_by_name(GST_BIN(pipeline), "source");
    g_autoptr(GPtrArray) frames = collect_at(pipeline, "end");
    gst_pad_add_probe(source->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, brighten, source, NULL);
    assert_plays(pipeline);
    g_autoptr(GPtrArray) before = output_of(DETECTOR SCALAR);
    g_autoptr(GPtrArray) after =
        output_of("detectortestsrc num-buffers=2 background=100 beam-stop=false ! " SCALAR);
    assert_same_bytes(frames->pdata[0], before->pdata[0]);
    assert_same_bytes(frames->pdata[1], after->pdata[1]);
}
GST_END_TEST

GST_START_TEST(a_viewed_projection_keeps_its_meta)
{
    g_autoptr(GPtrArray) pictures =
        output_of(DETECTOR SCALAR " ! framefold frames=2 ! scalarview plane=count min=0 max=2 ! "
                                  "videoconvert ! video/x-raw,format=xRGB");
    fail_unless_equals_int(pictures->len, 2);
    fail_unless_equals_int(colour_at(pictures->pdata[0], 0) & 0xff, 0xff);
    fail_unless_equals_int(colour_at(pictures->pdata[1], 0) & 0xff, 0x80);
    fail_unless_equals_uint64(field_of(pictures->pdata[1], GST_RETICLE_META_PROJECTION, "frame"),
                              1);
}
GST_END_TEST

static Suite *detector_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("detector", &tests);
    tcase_add_test(tests, every_format_survives_encoding_and_decoding);
    tcase_add_test(tests, the_simulated_detector_compresses_on_request);
    tcase_add_test(tests, decoded_frames_pass_through_and_the_buffer_pool_is_kept);
    tcase_add_test(tests, the_size_may_change_while_playing);
    tcase_add_test(tests, the_sentinel_of_the_caps_is_passed_downstream);
    tcase_add_test(tests, a_bad_chunk_is_an_error_that_names_its_frame);
    tcase_add_test(tests, the_beam_stop_casts_a_shadow);
    tcase_add_test(tests, the_view_follows_its_range_channel_and_colour_order);
    tcase_add_test(tests, a_viewed_projection_keeps_its_meta);
    tcase_add_test(tests, the_view_refuses_a_bad_value_while_playing_and_fails_on_it_at_the_start);
    tcase_add_test(tests, the_view_range_can_move_past_itself_one_end_at_a_time);
    tcase_add_test(tests, skip_damaged_takes_effect_at_the_next_frame);
    tcase_add_test(tests, the_simulated_detector_follows_its_properties_from_the_next_frame);
    return suite;
}

GST_CHECK_MAIN(detector)
