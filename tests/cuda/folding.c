/* Counts what folding and decoding cost on the stand-in, and checks that they survive a lack of
 * device memory and a writer that refills its frames at once. */
#include "memory/frame.h"
#include "support.h"

#define DETECTOR(n) "detectortestsrc num-buffers=" #n " ! video/x-bslz4,width=200,height=150 ! "
#define FRAME_SIZE ((size_t)200 * 150 * 4)
#define SINK " ! fakesink async=false enable-last-sample=false"
#define ON_HOST " ! video/x-frame-projection"

static void assert_same_output(const GPtrArray *output, const GPtrArray *expected)
{
    fail_unless_equals_int(output->len, expected->len);
    for (guint i = 0; i < expected->len; i++)
        assert_same_bytes(output->pdata[i], expected->pdata[i]);
}

/* The stand-in copies as late as it may, so a buffer that was refilled too early changes the sums.
 */
static const char *const readers[] = {
    "hdf5src location=run.h5 ! framefold backend=cuda",
    "hdf5src location=run.h5 n-threads=1 ! framefold backend=cuda batch=7",
    "hdf5src location=run.h5 ! queue ! bslz4decode backend=cuda ! framefold backend=cuda",
};

GST_START_TEST(a_files_frames_reach_the_gpu_in_two_copies_and_none_is_staged)
{
    assert_runs(DETECTOR(20) "hdf5sink location=run.h5");
    g_autofree char *counted = g_strconcat(readers[__i__], SINK, NULL),
                    *read = g_strconcat(readers[__i__], ON_HOST, NULL);
    assert_runs(counted);
    const StandinCounts counts = DRIVER(standin_counts)();
    fail_unless_equals_uint64(counts.staged_bytes, 0);
    fail_unless_equals_uint64(counts.uploads, (guint64)2 * 20);
    fail_unless_equals_uint64(counts.null_stream_calls, 0);
    g_autoptr(GPtrArray) expected = output_of(DETECTOR(20) "framefold backend=cpu"),
                         folded = output_of(read);
    assert_same_output(folded, expected);
}
GST_END_TEST

#define LARGE_SIDE 640

/* Returns a frame of zeros, or one of noise, which does not compress. */
static GstBuffer *make_large_chunk(bool is_noise)
{
    const size_t n = (size_t)LARGE_SIDE * LARGE_SIDE;
    g_autofree guint32 *pixels = g_new0(guint32, n);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; is_noise && i < n; i++)
        pixels[i] = g_rand_int(random);
    g_autoptr(GstHarness) encoder = harness_for(
        "bslz4encode", "video/x-scalar,format=U32,channels=1,framerate=1/1,width=" G_STRINGIFY(
                           LARGE_SIDE) ",height=" G_STRINGIFY(LARGE_SIDE));
    return gst_harness_push_and_pull(encoder, gst_buffer_new_memdup(pixels, n * sizeof *pixels));
}

/* A batch has about 100 MB, and its first frame gives no hint of that. The kernels are only
 * counted, because emulating them would take a minute. */
GST_START_TEST(one_launch_folds_a_whole_batch)
{
    g_setenv("RETICLE_STANDIN_BROKEN", "1", TRUE);
    g_autoptr(GstBuffer) blank = make_large_chunk(false), noise = make_large_chunk(true);
    g_autoptr(GstHarness) harness =
        harness_for(__i__ ? "framefold backend=cuda batch=60" : "framefold backend=cuda",
                    "video/x-bslz4,format=U32,framerate=1/1,width=" G_STRINGIFY(
                        LARGE_SIDE) ",height=" G_STRINGIFY(LARGE_SIDE));
    for (int i = 0; i < 120; i++)
        fail_unless_equals_int(gst_harness_push(harness, gst_buffer_copy(i == 0 ? blank : noise)),
                               GST_FLOW_OK);
    fail_unless(gst_harness_push_event(harness, gst_event_new_eos()));
    fail_unless_equals_int(gst_harness_buffers_in_queue(harness), 1);
    fail_unless_equals_uint64(DRIVER(standin_counts)().launches[0], 2);
}
GST_END_TEST

static const char *const folds[] = {
    "framefold batch=2",
    "framefold batch=2 frames=4 running-frames=3 max-valid=2",
    "bslz4decode ! framefold batch=2 max-valid=2",
    "bslz4decode ! framefold batch=2 running-frames=3",
    "framefold frames=2 ! framefold",
};

static void note_fallback(GstBus *bus, GstMessage *warning, gpointer has_fallen_back)
{
    g_autofree char *text = text_of(warning);
    *(bool *)has_fallen_back |= strstr(text, "using the CPU") != NULL;
}

/* The limit rises in steps of under a frame, so each allocation in turn is the first to fail. */
GST_START_TEST(auto_folds_exactly_with_any_amount_of_device_memory)
{
    g_autofree char *launch = g_strconcat(DETECTOR(5), folds[__i__], ON_HOST, NULL);
    g_autofree char *with_sink = g_strconcat(launch, " ! fakesink name=end", NULL);
    assert_runs(with_sink); /* this run includes the self-tests */
    g_unsetenv("RETICLE_GPU");
    g_autoptr(GPtrArray) expected = output_of(launch);
    g_setenv("RETICLE_GPU", "prefer", TRUE);
    int n_fallbacks = 0;
    bool has_fallen_back = true;
    for (guint64 limit = 1; has_fallen_back; limit += FRAME_SIZE * 3 / 4) {
        DRIVER(standin_limit_memory)(limit);
        g_autoptr(Pipeline) pipeline = pipeline_new(with_sink);
        g_autoptr(GPtrArray) folded = collect_at(pipeline, "end");
        g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);
        has_fallen_back = false;
        gst_bus_enable_sync_message_emission(bus);
        g_signal_connect(bus, "sync-message::warning", G_CALLBACK(note_fallback), &has_fallen_back);
        assert_plays(pipeline);
        assert_same_output(folded, expected);
        n_fallbacks += has_fallen_back;
    }
    fail_unless(n_fallbacks > 4);
}
GST_END_TEST

typedef struct {
    CUcontext context;
    CUdeviceptr address;
} Refill;

/* Overwrites a frame on a stream that no other is ordered against, as an application might. */
static void refill(gpointer data, GstMiniObject *released)
{
    g_autofree Refill *frame = data;
    CUstream stream;
    CUcontext popped;
    fail_if(DRIVER(cuCtxPushCurrent)(frame->context) ||
            DRIVER(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING) ||
            DRIVER(cuMemsetD8Async)(frame->address, 1, FRAME_SIZE, stream) ||
            DRIVER(cuStreamSynchronize)(stream) || DRIVER(cuStreamDestroy)(stream) ||
            DRIVER(cuCtxPopCurrent)(&popped));
}

static GstPadProbeReturn refill_on_release(GstPad *pad, GstPadProbeInfo *info, gpointer n_frames)
{
    g_autoptr(GstBuffer) frame = GST_PAD_PROBE_INFO_BUFFER(info);
    GstObject *context = gst_reticle_cuda_context_of(frame);
    g_auto(GstReticleBytes) mapped = {0};
    fail_unless(context &&
                gst_reticle_bytes_map(&mapped, frame, GST_MAP_READ | GST_RETICLE_MAP_DEVICE));
    const Refill own = {gst_reticle_cuda_handle(context), (CUdeviceptr)mapped.map.data};
    info->data = gst_buffer_copy(frame);
    gst_buffer_add_parent_buffer_meta(info->data, frame);
    gst_mini_object_weak_ref(info->data, refill, g_memdup2(&own, sizeof own));
    ++*(int *)n_frames;
    return GST_PAD_PROBE_OK;
}

static const char *const device_sources[] = {"bslz4decode", "framefold frames=1"};

GST_START_TEST(device_frames_are_held_until_the_kernel_has_read_them)
{
    g_autofree char *launch =
        g_strconcat(DETECTOR(5), device_sources[__i__],
                    " ! framefold name=fold batch=2" ON_HOST " ! fakesink name=end", NULL);
    g_autoptr(Pipeline) pipeline = pipeline_new(launch);
    g_autoptr(GstElement) fold = gst_bin_get_by_name(GST_BIN(pipeline), "fold");
    int n_frames = 0;
    gst_pad_add_probe(fold->sinkpads->data, GST_PAD_PROBE_TYPE_BUFFER, refill_on_release, &n_frames,
                      NULL);
    g_autoptr(GPtrArray) folded = collect_at(pipeline, "end"),
                         expected = output_of(DETECTOR(5) "framefold backend=cpu");
    assert_plays(pipeline);
    fail_unless_equals_int(n_frames, 5);
    assert_same_output(folded, expected);
}
GST_END_TEST

static Suite *folding_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("folding", &tests);
    g_autoptr(GstElementFactory) reader = gst_element_factory_find("hdf5src");
    if (reader)
        tcase_add_loop_test(tests, a_files_frames_reach_the_gpu_in_two_copies_and_none_is_staged, 0,
                            G_N_ELEMENTS(readers));
    tcase_add_loop_test(tests, one_launch_folds_a_whole_batch, 0, 2);
    tcase_add_loop_test(tests, auto_folds_exactly_with_any_amount_of_device_memory, 0,
                        G_N_ELEMENTS(folds));
    tcase_add_loop_test(tests, device_frames_are_held_until_the_kernel_has_read_them, 0,
                        G_N_ELEMENTS(device_sources));
    return suite;
}

CUDA_CHECK_MAIN(folding, is_emulated())
