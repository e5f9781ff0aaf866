/* A live source that is faster than its pipeline, and many pipelines in one process. */
#include "core/parallel.h"
#include "support.h"

#define N_FRAMES 400
#define N_PIPELINES 8
#define FAST_CAMERA                                       \
    "videotestsrc is-live=true num-buffers=" G_STRINGIFY( \
        N_FRAMES) " ! video/x-raw,format=GRAY8,width=32,height=32,framerate=200/1 ! "

/* Messages are posted in the midst of the work on a frame, so this slows any element down. */
static GstBusSyncReply slow_down(GstBus *bus, GstMessage *message, gpointer counts)
{
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ELEMENT)
        g_usleep(15000);
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_QOS &&
        g_str_equal(GST_MESSAGE_SRC_NAME(message), "slow"))
        gst_message_parse_qos_stats(message, NULL, NULL, counts);
    return GST_BUS_PASS;
}

/* Returns the number of drops that it reported. */
static guint64 play_slowly(const char *launch, GPtrArray **output)
{
    g_autoptr(Pipeline) pipeline = pipeline_new(launch);
    guint64 n_dropped = 0;
    *output = collect_at(pipeline, "end");
    gst_bus_set_sync_handler(GST_ELEMENT_BUS(pipeline), slow_down, &n_dropped, NULL);
    assert_plays(pipeline);
    return n_dropped;
}

GST_START_TEST(a_slow_matcher_drops_late_frames_and_reports_each)
{
    g_autoptr(GPtrArray) output = NULL;
    const guint64 n_dropped =
        play_slowly(FAST_CAMERA "queue max-size-buffers=0 max-size-time=0 ! pm2dspread ! pm2dmatch "
                                "name=slow allow-no-model=true ! fakesink name=end",
                    &output);
    fail_unless_equals_uint64(output->len + n_dropped, N_FRAMES);
    /* A third of them fill the two seconds. Every further one is 15 ms of latency at the end. */
    fail_unless(output->len > 1 && output->len < N_FRAMES / 2, "%u frames came through",
                output->len);
    for (guint i = 0; i < output->len; i++)
        fail_unless_equals_uint64(field_of(output->pdata[i], GST_RETICLE_META_MATCH, "frame"),
                                  GST_BUFFER_OFFSET(output->pdata[i]));
}
GST_END_TEST

GST_START_TEST(nothing_is_dropped_from_a_file_or_with_any_lateness_or_by_framefold)
{
    const char *const launches[] = {
        "is-live=false ! video/x-raw,framerate=1000/1 ! pm2dmatch name=slow allow-no-model=true "
        "max-lateness=0 ! fakesink",
        "is-live=true ! video/x-raw,framerate=1000/1 ! pm2dmatch name=slow allow-no-model=true "
        "max-lateness=-1 ! fakesink",
        "is-live=true ! video/x-raw,framerate=1000/1 ! framefold name=slow frames=1 qos=true ! "
        "fakesink sync=true qos=true",
    };
    g_autofree char *launch =
        g_strconcat("videotestsrc num-buffers=40 ", launches[__i__], " name=end", NULL);
    g_autoptr(GPtrArray) output = NULL;
    fail_unless_equals_uint64(play_slowly(launch, &output), 0);
    fail_unless_equals_int(output->len, 40);
}
GST_END_TEST

GST_START_TEST(timestamps_that_lie_far_behind_the_clock_drop_nothing)
{
    g_autoptr(GstHarness) harness = harness_for("pm2dspread ! pm2dmatch allow-no-model=true",
                                                "video/x-raw,format=GRAY8,width=8,height=8");
    gst_harness_use_systemclock(harness);
    for (guint i = 0; i < 100; i++) {
        GstBuffer *frame = gst_buffer_new_memdup((guint8[64]){0}, 64);
        GST_BUFFER_PTS(frame) = i * GST_SECOND;
        gst_harness_push(harness, frame);
    }
    fail_unless_equals_int(gst_harness_buffers_received(harness), 100);
}
GST_END_TEST

static gpointer run_in_thread(gpointer launch)
{
    return output_of(launch);
}

static int count_workers(void)
{
    int n = 0;
    g_autoptr(GDir) threads = g_dir_open("/proc/self/task", 0, NULL);
    for (const char *id; (id = g_dir_read_name(threads));) {
        g_autofree char *path = g_strdup_printf("/proc/self/task/%s/comm", id);
        g_autofree char *name = NULL;
        n += g_file_get_contents(path, &name, NULL, NULL) && g_str_has_prefix(name, "reticle-");
    }
    return n;
}

GST_START_TEST(eight_pipelines_give_their_own_results_and_share_the_workers)
{
    static char launches[][200] = {
        "detectortestsrc num-buffers=6 ! video/x-bslz4,width=700,height=300 ! bslz4decode ! "
        "framefold",
        "pm2dtestsrc num-buffers=2 fill=1 ! video/x-raw,width=461,height=231 ! pm2dspread ! "
        "pm2dmatch model=part.png ! resultjson",
    };
    GThread *threads[N_PIPELINES];
    for (size_t i = 0; i < N_PIPELINES; i++)
        threads[i] = g_thread_new("pipeline", run_in_thread, launches[i % 2]);
    g_autoptr(GPtrArray) folded = output_of(launches[0]);
    g_autoptr(GPtrArray) matched = output_of(launches[1]);
    for (size_t i = 0; i < N_PIPELINES; i++) {
        g_autoptr(GPtrArray) together = g_thread_join(threads[i]);
        const GPtrArray *expected = i % 2 ? matched : folded;
        fail_unless_equals_int(together->len, expected->len);
        for (guint k = 0; k < expected->len; k++)
            assert_same_bytes(together->pdata[k], expected->pdata[k]);
    }
    fail_unless(count_workers() < (int)g_get_num_processors());
    fail_unless(count_workers() > 0 || reticle_parallel_slots(0) == 1);
}
GST_END_TEST

static Suite *live_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("live", &tests);
    tcase_add_test(tests, a_slow_matcher_drops_late_frames_and_reports_each);
    tcase_add_loop_test(tests, nothing_is_dropped_from_a_file_or_with_any_lateness_or_by_framefold,
                        0, 3);
    tcase_add_test(tests, timestamps_that_lie_far_behind_the_clock_drop_nothing);
    tcase_add_test(tests, eight_pipelines_give_their_own_results_and_share_the_workers);
    return suite;
}

GST_CHECK_MAIN(live)
