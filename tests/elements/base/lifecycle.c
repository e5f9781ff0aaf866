/* What every element owes GStreamer: restarts, seeks, live timing and the common properties. */
#include "support.h"

#define GREY "video/x-raw,width=461,height=231"
#define SCALAR "video/x-scalar,width=67,height=45"

static const char *const launches[] = {
    "pm2dtestsrc name=source fill=1 ! " GREY " ! pm2dspread ! queue ! pm2dmatch model=part.png ! "
    "pm2dinspect ! pm2doverlay ! resultjson ! fakesink name=end",
    "detectortestsrc name=source ! " SCALAR
    " ! bslz4encode ! queue ! bslz4decode ! framefold frames=3 ! scalarview ! fakesink name=end",
    "detectortestsrc name=source ! " SCALAR
    " ! conv3x3 kernel=blur,sobel-x,box ! queue ! dnfr ! fakesink name=end",
};

static void seek_to_frames(Pipeline *pipeline, GstClockTime start, GstClockTime stop)
{
    fail_unless(gst_element_seek(pipeline, 1, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH,
                                 GST_SEEK_TYPE_SET, (gint64)start, GST_SEEK_TYPE_SET,
                                 (gint64)stop));
}

GST_START_TEST(a_restart_gives_the_same_output)
{
    for (size_t i = 0; i < G_N_ELEMENTS(launches); i++) {
        g_autoptr(Pipeline) pipeline = pipeline_new(launches[i]);
        g_autoptr(GstElement) source = gst_bin_get_by_name(GST_BIN(pipeline), "source");
        g_autoptr(GPtrArray) output = collect_at(pipeline, "end");
        g_object_set(source, "num-buffers", 4, NULL);
        for (int round = 0; round < 10; round++) {
            assert_plays(pipeline);
            gst_element_set_state(pipeline, round % 2 ? GST_STATE_READY : GST_STATE_NULL);
        }
        const guint per_round = output->len / 10;
        fail_unless(per_round >= 2 && output->len % 10 == 0);
        for (guint n = per_round; n < output->len; n++)
            assert_same_bytes(output->pdata[n], output->pdata[n % per_round]);
    }
}
GST_END_TEST

GST_START_TEST(a_seek_gives_the_frames_of_that_time)
{
    g_autoptr(GPtrArray) all =
        output_of("detectortestsrc num-buffers=9 ! " SCALAR " ! framefold frames=3");
    g_autoptr(Pipeline) pipeline =
        pipeline_new("detectortestsrc ! " SCALAR " ! framefold ! fakesink name=end");
    g_autoptr(GPtrArray) sought = collect_at(pipeline, "end");
    gst_element_set_state(pipeline, GST_STATE_PAUSED);
    gst_element_get_state(pipeline, NULL, NULL, GST_CLOCK_TIME_NONE);
    seek_to_frames(pipeline, 60 * GST_MSECOND, 90 * GST_MSECOND);
    assert_plays(pipeline);
    fail_unless_equals_int(sought->len, 1);
    assert_same_bytes(sought->pdata[0], all->pdata[2]);
}
GST_END_TEST

GST_START_TEST(a_live_pipeline_reports_its_latency_and_delivers_all)
{
    g_autoptr(Pipeline) pipeline = pipeline_new(
        "detectortestsrc is-live=true num-buffers=20 ! " SCALAR
        " ! framefold frames=5 batch=2 ! fakesink name=end sync=true processing-deadline=0");
    g_autoptr(GPtrArray) projections = collect_at(pipeline, "end");
    g_autoptr(GstQuery) query = gst_query_new_latency();
    assert_plays(pipeline);
    gboolean live;
    GstClockTime latency;
    fail_unless(gst_element_query(pipeline, query));
    gst_query_parse_latency(query, &live, &latency, NULL);
    fail_unless(live && projections->len == 4);
    fail_unless_equals_uint64(latency, 30 * GST_MSECOND);
}
GST_END_TEST

GST_START_TEST(cuda_with_no_gpu_is_an_error_in_every_computing_element)
{
    g_setenv("CUDA_VISIBLE_DEVICES", "", TRUE);
    const char *const elements[] = {"pm2dspread",  "pm2dmatch", "pm2doverlay", "bslz4decode",
                                    "bslz4encode", "framefold", "scalarview",  "shadowfind",
                                    "conv3x3",     "dnfr"};
    for (size_t i = 0; i < G_N_ELEMENTS(elements); i++) {
        g_autofree char *launch = g_strdup_printf(
            "fakesrc ! %s backend=cuda cuda-device-id=0 n-threads=1 ! fakesink", elements[i]);
        assert_fails(launch, "backend=cuda");
    }
}
GST_END_TEST

static Suite *lifecycle_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("lifecycle", &tests);
    tcase_add_test(tests, a_restart_gives_the_same_output);
    tcase_add_test(tests, a_seek_gives_the_frames_of_that_time);
    tcase_add_test(tests, a_live_pipeline_reports_its_latency_and_delivers_all);
    tcase_add_test(tests, cuda_with_no_gpu_is_an_error_in_every_computing_element);
    return suite;
}

GST_CHECK_MAIN(lifecycle)
