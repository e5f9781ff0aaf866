/* Runs both main pipelines live for a long time, and restarts their source half-way. Memory must
 * not grow, and every frame must be accounted for. Prints the latency from frame to result. */
#include "sender.h"
#include "support.h"

#define N_FRAMES 100000
#define PERIOD 1000 /* microseconds */
#define WARM_UP (N_FRAMES / 10)
#define MAX_GROWTH_KB 2048

typedef struct {
    Pipeline *pipeline;
    gint64 made[N_FRAMES], latencies[N_FRAMES];
    gint n_made, n_results;
    guint64 total; /* matches, or counts */
    long warm_kb, last_kb;
} Soak;

static Soak soak;

static long resident_kb(void)
{
    g_autofree char *status = NULL;
    fail_unless(g_file_get_contents("/proc/self/status", &status, NULL, NULL));
    return strtol(strstr(status, "VmRSS:") + strlen("VmRSS:"), NULL, 10);
}

static void note_result(gint64 latency, guint64 amount)
{
    const int n = g_atomic_int_get(&soak.n_results);
    soak.latencies[n] = latency;
    soak.total += amount;
    if (n % 1000 == 0)
        *(n <= WARM_UP ? &soak.warm_kb : &soak.last_kb) = resident_kb();
    g_atomic_int_inc(&soak.n_results);
}

static int compare_latencies(const void *a, const void *b)
{
    return (*(const gint64 *)a > *(const gint64 *)b) - (*(const gint64 *)a < *(const gint64 *)b);
}

static void report(const char *name)
{
    const size_t n = (size_t)soak.n_results;
    qsort(soak.latencies, n, sizeof *soak.latencies, compare_latencies);
    const gint64 median = soak.latencies[n / 2], percentile_999 = soak.latencies[n - n / 1000 - 1];
    g_print("# %s: %zu results of %d frames; latency %.2f ms median, %.2f ms at 99.9%%; memory "
            "from %ld to %ld kB\n",
            name, n, N_FRAMES, (double)median / 1e3, (double)percentile_999 / 1e3, soak.warm_kb,
            soak.last_kb);
    fail_unless(soak.last_kb > 0 && soak.last_kb - soak.warm_kb < MAX_GROWTH_KB);
}

static void start(const char *launch, GstPadProbeCallback on_result)
{
    /* Writing the tables makes their pages resident before memory is first measured. */
    memset(&soak, 0, sizeof soak);
    soak.pipeline = pipeline_new(launch);
    g_autoptr(GstElement) end = gst_bin_get_by_name(GST_BIN(soak.pipeline), "end");
    gst_pad_add_probe(end->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, on_result, NULL, NULL);
}

/* Takes all messages, as an application's loop would. Returns how many frames were dropped. */
static int drain_bus(void)
{
    int n_dropped = 0;
    g_usleep(10000);
    for (GstMessage *message; (message = gst_bus_pop(GST_ELEMENT_BUS(soak.pipeline)));
         gst_message_unref(message)) {
        fail_if(GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR, "%s", text_of(message));
        n_dropped += GST_MESSAGE_TYPE(message) == GST_MESSAGE_QOS;
    }
    return n_dropped;
}

/* Records when each frame was made. Drops EOS, because a camera that is switched off sends none. */
static GstPadProbeReturn on_camera(GstPad *pad, GstPadProbeInfo *info, gpointer unused)
{
    if (info->type & GST_PAD_PROBE_TYPE_BUFFER) {
        soak.made[g_atomic_int_get(&soak.n_made)] = g_get_monotonic_time();
        g_atomic_int_inc(&soak.n_made);
    } else if (GST_EVENT_TYPE(GST_PAD_PROBE_INFO_EVENT(info)) == GST_EVENT_EOS) {
        gst_event_unref(GST_PAD_PROBE_INFO_EVENT(info));
        return GST_PAD_PROBE_HANDLED;
    }
    return GST_PAD_PROBE_OK;
}

static GstPadProbeReturn on_matches(GstPad *pad, GstPadProbeInfo *info, gpointer unused)
{
    GstBuffer *buffer = GST_PAD_PROBE_INFO_BUFFER(info);
    note_result(g_get_monotonic_time() -
                    soak.made[field_of(buffer, GST_RETICLE_META_MATCH, "frame")],
                gst_reticle_match_count(buffer));
    return GST_PAD_PROBE_OK;
}

GST_START_TEST(the_camera_pipeline_keeps_running)
{
    assert_runs("pm2dtestsrc pattern=model part-size=40 num-buffers=1 ! pngenc ! filesink "
                "location=small.png");
    start("pm2dtestsrc name=camera is-live=true fill=1 part-size=40 ! "
          "video/x-raw,width=96,height=64,framerate=1000/1 ! "
          "queue ! pm2dspread ! pm2dmatch name=end model=small.png track=true ! resultjson ! "
          "fakesink",
          on_matches);
    g_autoptr(GstElement) camera = gst_bin_get_by_name(GST_BIN(soak.pipeline), "camera");
    g_object_set(camera, "num-buffers", N_FRAMES / 2, NULL);
    gst_pad_add_probe(camera->srcpads->data, GST_PAD_PROBE_TYPE_DATA_DOWNSTREAM, on_camera, NULL,
                      NULL);
    gst_element_set_state(soak.pipeline, GST_STATE_PLAYING);
    int n_dropped = 0;
    while (g_atomic_int_get(&soak.n_made) < N_FRAMES / 2)
        n_dropped += drain_bus();
    n_dropped += drain_bus();
    gst_element_set_state(camera, GST_STATE_NULL);
    gst_element_sync_state_with_parent(camera);
    while (g_atomic_int_get(&soak.n_results) + n_dropped < N_FRAMES)
        n_dropped += drain_bus();
    pipeline_free(soak.pipeline);
    report("camera");
    fail_unless_equals_int(soak.n_results + n_dropped, soak.n_made);
    fail_unless(n_dropped < N_FRAMES / 20 && soak.total > N_FRAMES / 2);
}
GST_END_TEST

static GstPadProbeReturn on_projection(GstPad *pad, GstPadProbeInfo *info, gpointer unused)
{
    g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);
    g_autoptr(GstSample) sample = gst_sample_new(GST_PAD_PROBE_INFO_BUFFER(info), caps, NULL, NULL);
    GstReticleProjectionMap map;
    fail_unless(gst_reticle_projection_map(&map, sample, NULL) && map.facts.missing == 0);
    const guint64 n = (guint64)map.planes.sum[0];
    gst_reticle_projection_unmap(&map);
    note_result(g_get_monotonic_time() - soak.made[soak.total + n - 1], n);
    return GST_PAD_PROBE_OK;
}

GST_START_TEST(the_detector_pipeline_keeps_running)
{
    SenderPlan plan = {1, N_FRAMES / 2, PERIOD, TRUE, soak.made};
    start("dectrissrc name=detector ! framefold name=end frames=1 ! resultjson ! fakesink",
          on_projection);
    g_autoptr(GstElement) detector = gst_bin_get_by_name(GST_BIN(soak.pipeline), "detector");
    Sender *sender = sender_start(NULL, plan);
    g_autofree char *uri = g_strdup(sender_uri(sender));
    g_object_set(detector, "uri", uri, NULL);
    gst_element_set_state(soak.pipeline, GST_STATE_PLAYING);
    while (g_atomic_int_get(&soak.n_results) < N_FRAMES / 2)
        fail_if(drain_bus());
    sender_finish(sender);
    plan.times += N_FRAMES / 2;
    sender = sender_start(uri, plan);
    while (g_atomic_int_get(&soak.n_results) < N_FRAMES)
        fail_if(drain_bus());
    sender_finish(sender);
    guint64 received, missing;
    g_object_get(detector, "frames-received", &received, "frames-missing", &missing, NULL);
    pipeline_free(soak.pipeline);
    report("detector");
    fail_unless(received == N_FRAMES && missing == 0 && soak.total == N_FRAMES);
}
GST_END_TEST

static Suite *soak_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("soak", &tests);
    tcase_set_timeout(tests, 300);
    tcase_add_test(tests, the_camera_pipeline_keeps_running);
    tcase_add_test(tests, the_detector_pipeline_keeps_running);
    return suite;
}

GST_CHECK_MAIN(soak)
