/* Makes each call of the driver fail in turn, each in a process of its own, and checks that the
 * pipeline gives either a clear error or the right result. Also runs each pipeline on a GPU with
 * too little memory. */
#include <sys/wait.h>
#include <unistd.h>

#include "meta/frameresults.h"
#include "support.h"

#define DETECTOR "detectortestsrc num-buffers=3 ! video/x-bslz4,width=90,height=70"
#define DETECTOR_CAPS "video/x-bslz4,format=U32,width=90,height=70"
#define CAMERA_CAPS "video/x-raw,format=GRAY8,width=96,height=96,framerate=30/1"
#define CAMERA \
    "pm2dtestsrc pattern=model part-size=64 num-buffers=1 ! videobox autocrop=true ! " CAMERA_CAPS
#define SMALL_CAPS "video/x-raw,format=GRAY8,width=16,height=8,framerate=30/1"
#define MATCH "pm2dmatch model=small.png angle-min=-5 angle-max=5 backend=@"

/* Each @ is replaced by the value of the elements' `backend` property. */
static const struct {
    const char *source, *caps, *elements, *backend;
} pipelines[] = {
    {DETECTOR, DETECTOR_CAPS, "framefold backend=@ batch=2 ! video/x-frame-projection ! identity",
     "auto"},
    {DETECTOR, DETECTOR_CAPS, "bslz4decode backend=@ ! framefold backend=@ running-frames=2",
     "cuda"},
    {DETECTOR, DETECTOR_CAPS,
     "radialprofile backend=@ bins=9 unit=pixels beam-x=9 beam-y=9 solid-angle=false", "cuda"},
    {DETECTOR, DETECTOR_CAPS, "spotfind backend=@ list-spots=true", "cuda"},
    {CAMERA, CAMERA_CAPS, MATCH, "auto"},
    {CAMERA, CAMERA_CAPS, "pm2dspread backend=@ ! " MATCH, "cuda"},
    {"videotestsrc num-buffers=1 ! " SMALL_CAPS, SMALL_CAPS,
     "conv3x3 backend=@ kernel=blur,sobel-x,laplace ! dnfr backend=@ w-epi=1", "cuda"},
};

typedef enum {
    RIGHT_RESULT = 10,
    CLEAR_ERROR,
    WARNING_AND_RIGHT_RESULT,
    NO_CALL_LEFT,
    WRONG,
} Outcome;

/* Returns a digest of a result, or NULL if the buffer cannot be read. */
static char *digest_of(GstBuffer *buffer)
{
    const GstStructure *found = gst_reticle_meta_get(buffer, GST_RETICLE_META_MATCH);
    if (found) {
        const GValue *matches = gst_structure_get_value(found, "matches");
        ReticlePm2dMatch match = {0};
        if (gst_value_array_get_size(matches) > 0)
            gst_reticle_matches_get(matches, 0, &match);
        return g_strdup_printf("%u %.2f %.2f", gst_value_array_get_size(matches), match.x, match.y);
    }
    const GstStructure *profile = gst_reticle_result_get(buffer, gst_reticle_profile_type());
    if (profile)
        return gst_structure_to_string(profile);
    GstCustomMeta *spots = gst_buffer_get_custom_meta(buffer, "GstReticleSpotsMeta");
    if (spots)
        return gst_structure_to_string(gst_custom_meta_get_structure(spots));
    /* The size is read first: after a failed map GStreamer maps a copy, which is padded. */
    const gsize size = gst_buffer_get_size(buffer);
    GstMapInfo map;
    if (!gst_buffer_map(buffer, &map, GST_MAP_READ))
        return NULL;
    char *digest = g_compute_checksum_for_data(G_CHECKSUM_MD5, map.data, size);
    gst_buffer_unmap(buffer, &map);
    return digest;
}

static GstPadProbeReturn note_result(GstPad *pad, GstPadProbeInfo *info, gpointer digests)
{
    g_autofree char *digest = digest_of(GST_PAD_PROBE_INFO_BUFFER(info));
    if (!g_str_has_suffix(((GString *)digests)->str, "!"))
        g_string_append(digests, digest ? digest : "!");
    return GST_PAD_PROBE_OK;
}

/* Runs a pipeline entirely in this thread, and returns its bus. `digests` ends in "!" if a result
 * could not be read. */
static GstBus *run_pipeline(int index, const char *backend, const GPtrArray *frames,
                            GString *digests)
{
    g_autoptr(GString) launch = g_string_new(pipelines[index].elements);
    g_string_replace(launch, "@", backend, 0);
    g_string_append(launch, " ! fakesink name=end async=false");
    g_autoptr(GstElement) bin =
        gst_object_ref_sink(gst_parse_bin_from_description(launch->str, TRUE, NULL));
    g_autoptr(GstElement) end = gst_bin_get_by_name(GST_BIN(bin), "end");
    gst_pad_add_probe(end->sinkpads->data, GST_PAD_PROBE_TYPE_BUFFER, note_result, digests, NULL);
    GstBus *bus = gst_bus_new();
    gst_element_set_bus(bin, bus);
    GstPad *pad = bin->sinkpads->data;
    if (gst_element_set_state(bin, GST_STATE_PLAYING) != GST_STATE_CHANGE_FAILURE) {
        g_autoptr(GstCaps) caps = gst_caps_from_string(pipelines[index].caps);
        GstSegment segment;
        gst_segment_init(&segment, GST_FORMAT_TIME);
        bool flows = gst_pad_send_event(pad, gst_event_new_stream_start("frames")) &&
                     gst_pad_send_event(pad, gst_event_new_caps(caps)) &&
                     gst_pad_send_event(pad, gst_event_new_segment(&segment));
        for (guint i = 0; flows && i < frames->len; i++)
            flows = gst_pad_chain(pad, gst_buffer_ref(frames->pdata[i])) == GST_FLOW_OK;
        if (flows)
            gst_pad_send_event(pad, gst_event_new_eos());
    }
    gst_element_set_state(bin, GST_STATE_NULL);
    return bus;
}

static Outcome try_failing(int index, uint64_t call, const GPtrArray *frames, const char *expected)
{
    CUcontext own = push_own_context();
    DRIVER(standin_fail_call)(DRIVER(standin_counts)().calls + call);
    g_autoptr(GString) digests = g_string_new(NULL);
    g_autoptr(GstBus) bus = run_pipeline(index, pipelines[index].backend, frames, digests);
    bool failed = g_str_has_suffix(digests->str, "!"), warned = false, clear = true;
    g_string_truncate(digests, digests->len - failed);
    for (GstMessage *message;
         (message = gst_bus_pop_filtered(bus, GST_MESSAGE_ERROR | GST_MESSAGE_WARNING));
         gst_message_unref(message)) {
        g_autofree char *text = text_of(message);
        clear &= strstr(text, "CUDA") || strstr(text, "GPU");
        failed |= GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR;
        warned |= GST_MESSAGE_TYPE(message) == GST_MESSAGE_WARNING;
    }
    const StandinCounts counts = DRIVER(standin_counts)();
    /* GStreamer's own library pops a context even after it has failed to push one. */
    const bool restored = is_current(own) || (counts.failed_call && !counts.failed_for_us);
    if (!clear || !restored ||
        !(failed ? g_str_has_prefix(expected, digests->str)
                 : g_str_equal(expected, digests->str))) {
        g_printerr("%s failed: clear %d, context %d, result \"%s\"\n", counts.failed_call, clear,
                   restored, digests->str);
        return WRONG;
    }
    if (!counts.failed_call)
        return NO_CALL_LEFT;
    if (failed)
        return CLEAR_ERROR;
    return warned ? WARNING_AND_RIGHT_RESULT : RIGHT_RESULT;
}

/* Returns the frames for a pipeline, and appends the CPU's results to `expected`. */
static GPtrArray *prepare(int index, GString *expected)
{
    assert_runs("pm2dtestsrc pattern=model part-size=64 num-buffers=1 ! pngenc ! filesink "
                "location=small.png");
    GPtrArray *frames = output_of(pipelines[index].source);
    g_autoptr(GstBus) bus = run_pipeline(index, "cpu", frames, expected);
    gst_bus_set_flushing(bus, TRUE);
    fail_unless(expected->len > 0 && !g_str_has_prefix(expected->str, "0 "));
    return frames;
}

/* The GPU's memory grows until the pipeline fits, so that one allocation after another fails. */
GST_START_TEST(auto_gives_the_right_result_however_little_memory_the_gpu_has)
{
    g_autoptr(GString) expected = g_string_new(NULL);
    g_autoptr(GPtrArray) frames = prepare(__i__, expected);
    int n_fallbacks = 0;
    /* The first run has no limit. The self-tests pass in it, and are not run again. */
    for (uint64_t limit = 0;; limit = MAX(limit + limit / 3, 64)) {
        DRIVER(standin_limit_memory)(limit);
        g_autoptr(GString) digests = g_string_new(NULL);
        g_autoptr(GstBus) bus = run_pipeline(__i__, "auto", frames, digests);
        g_autoptr(GstMessage) message =
            gst_bus_pop_filtered(bus, GST_MESSAGE_ERROR | GST_MESSAGE_WARNING);
        g_autofree char *text = message ? text_of(message) : NULL;
        gst_bus_set_flushing(bus, TRUE);
        fail_unless(g_str_equal(digests->str, expected->str) &&
                        (!text || strstr(text, "using the CPU")),
                    "with %" G_GUINT64_FORMAT " bytes: %s", limit, text);
        if (limit > 0 && !message)
            break;
        n_fallbacks += message != NULL;
    }
    fail_unless(n_fallbacks > 5);
}
GST_END_TEST

GST_START_TEST(a_failing_call_gives_an_error_or_the_right_result)
{
    g_autoptr(GString) expected = g_string_new(NULL);
    g_autoptr(GPtrArray) frames = prepare(__i__, expected);
    int seen[WRONG + 1] = {0};
    for (uint64_t call = 1; !seen[NO_CALL_LEFT]; call++) {
        const pid_t child = fork();
        if (child == 0)
            _exit(try_failing(__i__, call, frames, expected->str));
        int status;
        waitpid(child, &status, 0);
        fail_unless(WIFEXITED(status) && WEXITSTATUS(status) >= RIGHT_RESULT &&
                        WEXITSTATUS(status) < WRONG,
                    "call %" G_GUINT64_FORMAT " ends with status %#x", call, status);
        seen[WEXITSTATUS(status)]++;
    }
    fail_unless(seen[CLEAR_ERROR] > 20);
    fail_unless((seen[WARNING_AND_RIGHT_RESULT] > 20) ==
                g_str_equal(pipelines[__i__].backend, "auto"));
}
GST_END_TEST

static Suite *faults_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("faults", &tests);
    tcase_add_loop_test(tests, a_failing_call_gives_an_error_or_the_right_result, 0,
                        G_N_ELEMENTS(pipelines));
    tcase_add_loop_test(tests, auto_gives_the_right_result_however_little_memory_the_gpu_has, 0,
                        G_N_ELEMENTS(pipelines));
    return suite;
}

CUDA_CHECK_MAIN(faults, is_emulated())
