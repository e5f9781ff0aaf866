/* Tests of framefold: when it emits a projection, and how it handles events and queries. */
#include "meta/series.h"
#include "support.h"

#define SIZE "width=3,height=1,framerate=10/1"
#define SCALAR "video/x-scalar,format=U16,channels=1," SIZE
#define FRAME_TIME (GST_SECOND / 10)

/* Frame n holds n, 7 and the default sentinel. */
static GstFlowReturn push_frames(GstHarness *harness, int first, int end)
{
    GstFlowReturn flow = GST_FLOW_OK;
    for (int n = first; n < end && flow == GST_FLOW_OK; n++) {
        const uint16_t pixels[3] = {(uint16_t)n, 7, UINT16_MAX};
        GstBuffer *buffer = gst_buffer_new_memdup(pixels, sizeof pixels);
        GST_BUFFER_PTS(buffer) = (guint64)n * FRAME_TIME;
        flow = gst_harness_push(harness, buffer);
    }
    return flow;
}

typedef struct {
    int64_t sum[3];
    uint32_t count[3];
    uint16_t max[3];
    GstReticleProjectionFacts facts;
    GstClockTime pts;
} Projection;

/* Reads the planes at the offsets that docs/formats.md defines. */
static Projection pull_projection(GstHarness *harness)
{
    g_autoptr(GstBuffer) buffer = gst_harness_try_pull(harness);
    fail_unless(buffer && gst_reticle_meta_get(buffer, GST_RETICLE_META_PROJECTION));
    Projection projection = {.facts = gst_reticle_projection_facts(buffer, NULL),
                             .pts = GST_BUFFER_PTS(buffer)};
    gst_buffer_extract(buffer, 0, projection.sum, sizeof projection.sum);
    gst_buffer_extract(buffer, 64, projection.count, sizeof projection.count);
    gst_buffer_extract(buffer, 128, projection.max, sizeof projection.max);
    return projection;
}

static void assert_pulls_frames(GstHarness *harness, int start, int end)
{
    const Projection projection = pull_projection(harness);
    const int n = end - start;
    fail_unless_equals_int64(projection.sum[0], (start + end - 1) * n / 2);
    fail_unless(projection.max[0] == end - 1 && projection.count[0] == (uint32_t)n &&
                projection.sum[1] == (int64_t)7 * n);
    fail_unless(projection.sum[2] == 0 && projection.count[2] == 0 && projection.max[2] == 0);
    fail_unless(projection.facts.frames == (guint64)n && projection.facts.final);
    fail_unless_equals_uint64(projection.pts, (guint64)(end - 1) * FRAME_TIME);
}

static void end_stream(GstHarness *harness)
{
    fail_unless(gst_harness_push_event(harness, gst_event_new_eos()));
}

GST_START_TEST(a_short_last_projection_loses_no_frame)
{
    for (int batch = 0; batch < 7; batch++) {
        g_autofree char *launch = g_strdup_printf("framefold frames=5 batch=%d", batch);
        g_autoptr(GstHarness) harness = harness_for(launch, SCALAR);
        push_frames(harness, 0, 13);
        assert_pulls_frames(harness, 0, 5);
        assert_pulls_frames(harness, 5, 10);
        fail_unless_equals_int(gst_harness_buffers_in_queue(harness), 0);
        end_stream(harness);
        assert_pulls_frames(harness, 10, 13);
    }
}
GST_END_TEST

GST_START_TEST(no_empty_projection_follows_a_full_one)
{
    g_autoptr(GstHarness) harness = harness_for("framefold frames=4", SCALAR);
    push_frames(harness, 0, 8);
    end_stream(harness);
    fail_unless_equals_int(gst_harness_buffers_received(harness), 2);
}
GST_END_TEST

GST_START_TEST(a_new_shape_closes_the_projection_and_a_new_rate_does_not)
{
    g_autoptr(GstHarness) harness = harness_for("framefold", SCALAR);
    push_frames(harness, 0, 3);
    gst_harness_set_src_caps_str(harness,
                                 "video/x-scalar,format=U16,width=3,height=1,framerate=5/1");
    push_frames(harness, 3, 5);
    gst_harness_set_src_caps_str(harness,
                                 "video/x-scalar,format=U16,width=1,height=3,framerate=5/1");
    assert_pulls_frames(harness, 0, 5);
    push_frames(harness, 5, 6);
    end_stream(harness);
    assert_pulls_frames(harness, 5, 6);
    g_autoptr(GstCaps) caps = gst_pad_get_current_caps(harness->sinkpad);
    g_autoptr(GstCaps) expected =
        gst_caps_from_string("video/x-frame-projection,format=U16,width=1,height=3");
    fail_unless(gst_caps_is_equal(caps, expected));
}
GST_END_TEST

GST_START_TEST(a_flush_discards_the_open_projection)
{
    g_autoptr(GstHarness) harness = harness_for("framefold batch=2", SCALAR);
    GstSegment segment;
    gst_segment_init(&segment, GST_FORMAT_TIME);
    push_frames(harness, 0, 3);
    gst_harness_push_event(harness, gst_event_new_flush_start());
    gst_harness_push_event(harness, gst_event_new_flush_stop(TRUE));
    gst_harness_push_event(harness, gst_event_new_segment(&segment));
    push_frames(harness, 10, 12);
    end_stream(harness);
    assert_pulls_frames(harness, 10, 12);
}
GST_END_TEST

GST_START_TEST(the_end_of_a_series_closes_the_projection)
{
    g_autoptr(GstHarness) harness = harness_for("framefold", SCALAR);
    push_frames(harness, 0, 3);
    gst_harness_push_event(harness, gst_reticle_series_end_new(4));
    fail_unless_equals_uint64(pull_projection(harness).facts.missing, 4);
    push_frames(harness, 3, 5);
    end_stream(harness);
    assert_pulls_frames(harness, 3, 5);
    g_autoptr(GstMessage) message =
        gst_bus_pop_filtered(GST_ELEMENT_BUS(harness->element), GST_MESSAGE_ELEMENT);
    fail_unless(gst_message_has_name(message, "framefold") &&
                gst_structure_has_field(gst_message_get_structure(message), "projection"));
}
GST_END_TEST

GST_START_TEST(the_property_overrides_the_caps_which_override_the_default)
{
    static const struct {
        const char *launch, *caps;
        uint32_t counts[3];
    } cases[] = {
        {"framefold", SCALAR ",sentinel=none", {1, 1, 1}},
        {"framefold", SCALAR ",sentinel=(string)7", {1, 0, 1}},
        {"framefold", SCALAR ",sentinel=7", {1, 0, 1}},
        {"framefold sentinel=0", SCALAR ",sentinel=7", {0, 1, 1}},
        {"framefold sentinel=none", SCALAR, {1, 1, 1}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GstHarness) harness = harness_for(cases[i].launch, cases[i].caps);
        push_frames(harness, 0, 1);
        end_stream(harness);
        const Projection projection = pull_projection(harness);
        fail_unless(memcmp(projection.count, cases[i].counts, sizeof projection.count) == 0,
                    "case %zu", i);
    }
}
GST_END_TEST

GST_START_TEST(queued_frames_keep_the_sentinel_that_they_arrived_with)
{
    g_autoptr(GstHarness) harness = harness_for("framefold batch=8", SCALAR);
    push_frames(harness, 0, 2);
    g_object_set(harness->element, "sentinel", "7", NULL);
    push_frames(harness, 2, 5);
    end_stream(harness);
    const Projection projection = pull_projection(harness);
    fail_unless(projection.count[1] == 2 && projection.count[2] == 3);
}
GST_END_TEST

GST_START_TEST(a_bad_sentinel_while_playing_is_refused_and_the_projection_goes_on)
{
    g_autoptr(GstHarness) harness = harness_for("framefold", SCALAR);
    push_frames(harness, 0, 2);
    assert_refuses(harness->element, "sentinel", "-1", "sentinel -1 is outside the range of U16");
    assert_refuses(harness->element, "sentinel", "65536", "outside the range of U16");
    assert_refuses(harness->element, "sentinel", "max", "neither a whole decimal number nor");
    g_object_set(harness->element, "frames", 5, NULL);
    fail_unless_equals_int(push_frames(harness, 2, 5), GST_FLOW_OK);
    assert_pulls_frames(harness, 0, 5);
}
GST_END_TEST

GST_START_TEST(a_sentinel_that_no_format_holds_is_refused_before_caps_come)
{
    g_autoptr(GstHarness) harness = harness_for("framefold", NULL);
    assert_refuses(harness->element, "sentinel", "4294967296", "outside the range");
    assert_refuses(harness->element, "sentinel", "max", "neither a whole decimal number nor");
    assert_fails("detectortestsrc ! framefold sentinel=max ! fakesink",
                 "sentinel \"max\" is neither");
    assert_runs("detectortestsrc num-buffers=1 ! video/x-scalar,format=S8,width=8,height=8 ! "
                "framefold sentinel=-1 ! fakesink");
}
GST_END_TEST

GST_START_TEST(the_batch_and_the_length_may_drop_below_the_frames_that_are_queued)
{
    g_autoptr(GstHarness) harness = harness_for("framefold batch=8", SCALAR);
    GstBus *bus = GST_ELEMENT_BUS(harness->element);
    push_frames(harness, 0, 5);
    gst_bus_set_flushing(bus, TRUE);
    gst_bus_set_flushing(bus, FALSE);
    g_object_set(harness->element, "batch", 2, "frames", 3, NULL);
    g_autoptr(GstMessage) latency = gst_bus_pop_filtered(bus, GST_MESSAGE_LATENCY);
    fail_unless(latency);
    push_frames(harness, 5, 9);
    assert_pulls_frames(harness, 0, 6);
    assert_pulls_frames(harness, 6, 9);
}
GST_END_TEST

GST_START_TEST(bad_sentinels_and_sizes_are_errors)
{
    g_autoptr(GstHarness) harness = harness_for("framefold sentinel=65536", SCALAR);
    fail_unless_equals_int(push_frames(harness, 0, 1), GST_FLOW_ERROR);
    assert_posted(harness->element, GST_MESSAGE_ERROR,
                  "sentinel 65536 is outside the range of U16");
    g_object_set(harness->element, "sentinel", "auto", NULL);
    fail_unless_equals_int(gst_harness_push(harness, gst_buffer_new_memdup("two frames..", 12)),
                           GST_FLOW_ERROR);
    assert_posted(harness->element, GST_MESSAGE_ERROR, "frame 1: the buffer holds 12 bytes");
    assert_fails("fakesrc num-buffers=1 ! video/x-scalar,format=U8,width=100000,height=100000 ! "
                 "framefold ! fakesink",
                 "past the limit");
}
GST_END_TEST

GST_START_TEST(video_is_folded_on_arrival_with_no_sentinel)
{
    uint8_t camera_memory[8] = {0, 1, 0, 2, 0xff, 0xff};
    g_autoptr(GstHarness) harness =
        harness_for("framefold batch=8", "video/x-raw,format=GRAY16_BE," SIZE);
    for (int i = 0; i < 3; i++) {
        gst_harness_push(harness,
                         gst_buffer_new_wrapped_full(0, camera_memory, 8, 0, 8, NULL, NULL));
        camera_memory[1] += 10;
    }
    end_stream(harness);
    const Projection projection = pull_projection(harness);
    fail_unless(projection.sum[0] == 1 + 11 + 21 && projection.sum[1] == 6 &&
                projection.sum[2] == (int64_t)3 * 0xffff);
}
GST_END_TEST

GST_START_TEST(merged_projections_equal_one_fold)
{
    g_autoptr(GstHarness) harness = harness_for("framefold frames=3 ! framefold", SCALAR);
    push_frames(harness, 0, 11);
    end_stream(harness);
    assert_pulls_frames(harness, 0, 11);
}
GST_END_TEST

GST_START_TEST(late_frames_are_never_dropped)
{
    g_autoptr(GstHarness) harness = harness_for("framefold qos=true", SCALAR);
    push_frames(harness, 0, 1);
    gst_harness_push_upstream_event(
        harness, gst_event_new_qos(GST_QOS_TYPE_UNDERFLOW, 2, 100 * GST_SECOND, 0));
    push_frames(harness, 1, 6);
    end_stream(harness);
    assert_pulls_frames(harness, 0, 6);
}
GST_END_TEST

GST_START_TEST(the_latency_covers_a_batch)
{
    g_autoptr(GstHarness) harness = harness_for("framefold frames=100 batch=3", SCALAR);
    gst_harness_set_upstream_latency(harness, 5 * GST_MSECOND);
    fail_unless_equals_uint64(gst_harness_query_latency(harness), 5 * GST_MSECOND + 3 * FRAME_TIME);
}
GST_END_TEST

GST_START_TEST(running_projections_shorten_the_latency)
{
    static const struct {
        const char *launch;
        guint64 n_frames;
    } cases[] = {{"framefold batch=8 running-frames=2", 2},
                 {"framefold batch=8 running-frames=20", 8},
                 {"framefold batch=8 running-interval=250000000", 3},
                 {"framefold batch=8 running-interval=9000000000", 8}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GstHarness) harness = harness_for(cases[i].launch, SCALAR);
        fail_unless_equals_uint64(gst_harness_query_latency(harness),
                                  cases[i].n_frames * FRAME_TIME);
        g_object_set(harness->element, "running-frames", 1, NULL);
        g_autoptr(GstMessage) message =
            gst_bus_pop_filtered(GST_ELEMENT_BUS(harness->element), GST_MESSAGE_LATENCY);
        fail_unless(message && gst_harness_query_latency(harness) == FRAME_TIME);
    }
}
GST_END_TEST

/* Folds one of two shards of eight frames, without the frame `dropped`, which no event reports. */
static GstBuffer *fold_shard(guint64 shard, guint64 dropped)
{
    g_autoptr(GstHarness) harness = harness_for("framefold", SCALAR);
    GstStructure *metadata =
        gst_structure_new(GST_RETICLE_SERIES_START, "run-id", G_TYPE_STRING, "a run", NULL);
    gst_reticle_series_set_selection(
        metadata,
        &(GstReticleSelection){.step = 1, .end = 8, .shard = shard, .n_shards = 2, .stop = 8});
    gst_harness_push_event(harness, gst_reticle_series_start_new(metadata));
    for (guint64 number = shard; number < 8; number += 2) {
        if (number == dropped)
            continue;
        GstBuffer *frame = gst_buffer_new_memdup("123456", 6);
        gst_reticle_series_set_frame_number(frame, number);
        gst_harness_push(harness, frame);
    }
    gst_harness_push_event(harness, gst_reticle_series_end_new(0));
    return gst_harness_pull(harness);
}

GST_START_TEST(a_frame_that_a_filter_drops_without_a_report_is_not_missing_from_a_merge)
{
    g_autoptr(GstHarness) harness =
        harness_for("framefold", "video/x-frame-projection,format=U16,width=3,height=1");
    gst_harness_push_event(
        harness, gst_reticle_series_start_new(gst_structure_new(GST_RETICLE_SERIES_START, "partial",
                                                                G_TYPE_BOOLEAN, TRUE, NULL)));
    gst_harness_push(harness, fold_shard(0, 2));
    gst_harness_push(harness, fold_shard(1, 7));
    end_stream(harness);
    const GstReticleProjectionFacts facts = pull_projection(harness).facts;
    fail_unless(facts.frames == 6 && facts.missing == 0);
}
GST_END_TEST

GST_START_TEST(a_drain_gives_upstream_its_buffers_back)
{
    g_autoptr(GstHarness) harness = harness_for("framefold batch=8", SCALAR);
    g_autoptr(GstBuffer) frame = gst_buffer_new_memdup("123456", 6);
    g_autoptr(GstQuery) drain = gst_query_new_drain();
    gst_harness_push(harness, gst_buffer_ref(frame));
    ASSERT_BUFFER_REFCOUNT(frame, "frame", 2);
    gst_pad_peer_query(harness->srcpad, drain);
    ASSERT_BUFFER_REFCOUNT(frame, "frame", 1);
}
GST_END_TEST

GST_START_TEST(another_branch_of_a_tee_is_not_held_up)
{
    g_autoptr(GPtrArray) projections =
        output_of("detectortestsrc num-buffers=30 ! video/x-scalar,width=20,height=20 ! tee name=t "
                  " t. ! queue max-size-buffers=2 ! fakesink  t. ! queue ! framefold");
    fail_unless_equals_int(projections->len, 1);
}
GST_END_TEST

GST_START_TEST(a_projection_cut_short_by_an_error_is_not_final)
{
    g_autoptr(GPtrArray) projections = output_after_error(
        "detectortestsrc is-live=true ! video/x-scalar,width=20,height=20 ! identity error-after=4 "
        "! queue ! framefold ! fakesink name=end async=false");
    fail_unless_equals_int(projections->len, 1);
    const GstReticleProjectionFacts facts =
        gst_reticle_projection_facts(projections->pdata[0], NULL);
    fail_unless(facts.frames == 3 && !facts.final);
}
GST_END_TEST

static Suite *framefold_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("framefold", &tests);
    tcase_add_test(tests, a_short_last_projection_loses_no_frame);
    tcase_add_test(tests, no_empty_projection_follows_a_full_one);
    tcase_add_test(tests, a_new_shape_closes_the_projection_and_a_new_rate_does_not);
    tcase_add_test(tests, a_flush_discards_the_open_projection);
    tcase_add_test(tests, the_end_of_a_series_closes_the_projection);
    tcase_add_test(tests, the_property_overrides_the_caps_which_override_the_default);
    tcase_add_test(tests, queued_frames_keep_the_sentinel_that_they_arrived_with);
    tcase_add_test(tests, a_bad_sentinel_while_playing_is_refused_and_the_projection_goes_on);
    tcase_add_test(tests, a_sentinel_that_no_format_holds_is_refused_before_caps_come);
    tcase_add_test(tests, the_batch_and_the_length_may_drop_below_the_frames_that_are_queued);
    tcase_add_test(tests, bad_sentinels_and_sizes_are_errors);
    tcase_add_test(tests, video_is_folded_on_arrival_with_no_sentinel);
    tcase_add_test(tests, merged_projections_equal_one_fold);
    tcase_add_test(tests, late_frames_are_never_dropped);
    tcase_add_test(tests, the_latency_covers_a_batch);
    tcase_add_test(tests, running_projections_shorten_the_latency);
    tcase_add_test(tests, a_frame_that_a_filter_drops_without_a_report_is_not_missing_from_a_merge);
    tcase_add_test(tests, a_drain_gives_upstream_its_buffers_back);
    tcase_add_test(tests, another_branch_of_a_tee_is_not_held_up);
    tcase_add_test(tests, a_projection_cut_short_by_an_error_is_not_final);
    return suite;
}

GST_CHECK_MAIN(framefold)
