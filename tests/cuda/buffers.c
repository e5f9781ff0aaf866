/* Checks which memory holds the buffers between elements, how many bytes cross the bus, and which
 * CUDA context is used. */
#include "memory/pinned.h"
#include "meta/pyramidmeta.h"
#include "support.h"

#if GST_CHECK_VERSION(1, 24, 0)
#define GST_USE_UNSTABLE_API
#include <gst/cuda/gstcuda.h>
#endif

#define DETECTOR(n) "detectortestsrc num-buffers=" #n " ! video/x-bslz4,width=200,height=150 ! "
#define CAMERA_FRAME ((guint64)640 * 480)
#define CAMERA(n) "pm2dtestsrc num-buffers=" #n " ! video/x-raw,width=640,height=480 ! "
#define MATCH "pm2dmatch model=part.png"

static bool is_negotiated_on_device(Pipeline *pipeline, const char *name)
{
    g_autoptr(GstElement) element = gst_bin_get_by_name(GST_BIN(pipeline), name);
    g_autoptr(GstCaps) caps = gst_pad_get_current_caps(element->sinkpads->data);
    return gst_caps_features_contains(gst_caps_get_features(caps, 0), GST_RETICLE_CUDA_FEATURE);
}

static const struct {
    const char *launch;
    bool on_device;
} links[] = {
    {DETECTOR(2) "bslz4decode ! queue ! framefold name=x ! fakesink", true},
    {DETECTOR(2) "bslz4decode ! framefold name=x ! scalarview ! fakesink", true},
    {DETECTOR(2) "bslz4decode ! framefold backend=cpu name=x ! fakesink", false},
    {DETECTOR(2) "bslz4decode backend=cpu ! framefold name=x ! fakesink", false},
    {DETECTOR(2) "bslz4decode ! fakesink name=x", false},
    {DETECTOR(2) "bslz4decode ! scalarview name=x ! fakesink", false},
    {DETECTOR(2) "framefold ! fakesink name=x", true},
    {DETECTOR(2) "framefold frames=1 ! framefold name=x ! fakesink", true},
    {DETECTOR(2) "framefold ! shadowfind name=x ! fakesink", false},
    {DETECTOR(2) "framefold ! " ON_DEVICE(
         "video/x-frame-projection") " ! shadowfind name=x ! scalarview ! fakesink",
     true},
    {DETECTOR(2) "bslz4decode backend=cpu ! bslz4decode ! " ON_DEVICE(
         "video/x-scalar") " ! fakesink name=x",
     true},
    {CAMERA(1) "pm2dspread ! queue ! " MATCH " name=x ! resultjson ! fakesink", true},
    {CAMERA(1) "pm2dspread ! " MATCH " name=x ! pm2doverlay orientations=true ! fakesink", false},
    {CAMERA(1) "pm2dspread ! " MATCH " backend=cpu name=x ! fakesink", false},
    {CAMERA(1) "videoconvert ! video/x-raw,format=I420 ! pm2dspread ! " MATCH " name=x ! fakesink",
     false},
};

GST_START_TEST(adjacent_gpu_elements_negotiate_device_buffers)
{
    g_autoptr(Pipeline) pipeline = pipeline_new(links[__i__].launch);
    g_autoptr(GPtrArray) passed = collect_at(pipeline, "x");
    assert_plays(pipeline);
    fail_unless(is_negotiated_on_device(pipeline, "x") == links[__i__].on_device);
    fail_unless(gst_memory_is_type(gst_buffer_peek_memory(passed->pdata[0], 0),
                                   "gst.cuda.memory") == links[__i__].on_device);
}
GST_END_TEST

#define SPREAD "pm2dspread spread-radius=1 "
#define DEVICE_VIDEO " ! " ON_DEVICE("video/x-raw")

static const struct {
    const char *format, *elements;
} routes[] = {
    {"GRAY8", SPREAD "! " MATCH},
    {"GRAY8", SPREAD "! video/x-raw ! " MATCH},
    {"GRAY8", SPREAD "! video/x-raw ! " MATCH DEVICE_VIDEO},
    {"GRAY8", SPREAD DEVICE_VIDEO " ! " MATCH " ! video/x-raw"},
    {"GRAY8", SPREAD DEVICE_VIDEO " ! " MATCH " backend=cpu"},
    {"GRAY8", SPREAD "backend=cpu ! " MATCH},
    {"GRAY8", "pm2dspread" DEVICE_VIDEO " ! " SPREAD "! video/x-raw ! " MATCH},
    {"GRAY16_LE", SPREAD "! " MATCH},
    {"GRAY16_BE", SPREAD "! " MATCH},
    {"NV12", SPREAD "! " MATCH},
    /* The last two need what not every machine has: nvcodec's cudaupload, and a second GPU. */
    {"NV12", "cudaupload ! " SPREAD "! " MATCH " ! video/x-raw"},
    {"GRAY8", SPREAD "cuda-device-id=1 ! " MATCH " cuda-device-id=0"},
};

GST_START_TEST(every_route_through_memory_gives_the_same_frame_and_matches)
{
    g_autofree char *source =
        g_strdup_printf("pm2dtestsrc num-buffers=1 ! video/x-raw,width=500,height=334 ! "
                        "videoconvert ! video/x-raw,format=%s ! ",
                        routes[__i__].format);
    g_autofree char *on_cpu =
                        g_strconcat(source, SPREAD "backend=cpu ! " MATCH " backend=cpu", NULL),
                    *launch = g_strconcat(source, routes[__i__].elements, NULL);
    g_autoptr(GPtrArray) expected = output_of(on_cpu), frames = output_of(launch);
    assert_same_bytes(frames->pdata[0], expected->pdata[0]);
    assert_same_matches(frames->pdata[0], expected->pdata[0]);
    fail_unless(gst_reticle_pyramid_get(frames->pdata[0], 500, 334));
}
GST_END_TEST

static const char *const folds[] = {
    "framefold",
    "bslz4decode ! framefold batch=3",
    "bslz4decode ! video/x-scalar ! framefold ! " ON_DEVICE("video/x-frame-projection"),
    "framefold frames=2 running-frames=1 ! queue ! framefold",
    "bslz4decode cuda-device-id=0 ! framefold cuda-device-id=1",
};

GST_START_TEST(every_route_through_memory_gives_the_same_projection)
{
    g_autofree char *launch = g_strconcat(DETECTOR(7), folds[__i__], NULL);
    g_autoptr(GPtrArray) expected = output_of(DETECTOR(7) "framefold backend=cpu"),
                         folded = output_of(launch);
    assert_same_bytes(folded->pdata[0], expected->pdata[0]);
}
GST_END_TEST

/* GStreamer sizes a download's staging memory by the buffer, and its copy by the allocation. */
GST_START_TEST(a_buffer_of_any_size_is_mapped_whole)
{
    g_autofree char *source = g_strdup_printf(
        "detectortestsrc num-buffers=1 ! video/x-bslz4,format=U8,width=%d,height=1 ! bslz4decode",
        4096 + __i__);
    g_autofree char *on_cpu = g_strconcat(source, " backend=cpu", NULL),
                    *launch =
                        g_strconcat(source, " ! " ON_DEVICE("video/x-scalar") " ! identity", NULL);
    g_autoptr(GPtrArray) expected = output_of(on_cpu), frames = output_of(launch);
    fail_unless(gst_reticle_cuda_context_of(frames->pdata[0]));
    assert_same_bytes(frames->pdata[0], expected->pdata[0]);
}
GST_END_TEST

/* The application reads on a stream that nothing orders against ours. */
GST_START_TEST(a_frame_is_complete_when_another_element_gets_it)
{
    const char *const lines[] = {"pm2dspread", "pm2dspread ! queue ! pm2dspread", "conv3x3"};
    g_autofree char *launch = g_strconcat(lines[__i__], DEVICE_VIDEO " ! identity", NULL);
    g_autoptr(GPtrArray) frames = output_of(CAMERA(1) "identity");
    g_autoptr(GstHarness) harness =
        harness_for(launch, "video/x-raw,format=GRAY8,width=640,height=480,framerate=0/1");
    g_autoptr(GstBuffer) result =
        gst_harness_push_and_pull(harness, gst_buffer_ref(frames->pdata[0]));
    GstMapInfo map;
    CUstream stream;
    g_autofree guint8 *pixels = g_malloc(CAMERA_FRAME);
    fail_unless(gst_buffer_map(result, &map, GST_MAP_READ | GST_RETICLE_MAP_DEVICE));
    DRIVER(cuCtxPushCurrent)(gst_reticle_cuda_handle(gst_reticle_cuda_context_of(result)));
    DRIVER(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING);
    DRIVER(cuMemcpyDtoHAsync)(pixels, (CUdeviceptr)map.data, CAMERA_FRAME, stream);
    DRIVER(cuStreamSynchronize)(stream);
    DRIVER(cuStreamDestroy)(stream);
    DRIVER(cuCtxPopCurrent)(&(CUcontext){NULL});
    gst_buffer_unmap(result, &map);
    fail_unless(gst_buffer_memcmp(frames->pdata[0], 0, pixels, CAMERA_FRAME) == 0);
}
GST_END_TEST

/* The application pushes a frame that its blocking stream is still writing. */
GST_START_TEST(an_applications_blocking_stream_is_waited_for)
{
    g_autoptr(GstHarness) harness = harness_for("conv3x3 ! video/x-raw ! identity", NULL);
    g_autoptr(GstQuery) query = gst_query_new_context("gst.cuda.context");
    g_autoptr(GstObject) context = NULL;
    GstContext *shared;
    fail_unless(gst_pad_peer_query(harness->srcpad, query));
    gst_query_parse_context(query, &shared);
    context = g_value_dup_object(
        gst_structure_get_value(gst_context_get_structure(shared), "gst.cuda.context"));

    GstBuffer *frame = gst_buffer_new();
    gst_buffer_append_memory(frame, gst_reticle_cuda_alloc(context, 1024));
    GstMapInfo map;
    CUstream stream;
    fail_unless(gst_buffer_map(frame, &map, GST_MAP_WRITE | GST_RETICLE_MAP_DEVICE));
    DRIVER(cuCtxPushCurrent)(gst_reticle_cuda_handle(context));
    DRIVER(cuStreamCreate)(&stream, CU_STREAM_DEFAULT);
    DRIVER(cuMemsetD8Async)((CUdeviceptr)map.data, 7, 1024, stream);
    gst_buffer_unmap(frame, &map);

    gst_harness_set_src_caps_str(
        harness, ON_DEVICE("video/x-raw") ",format=GRAY8,width=32,height=32,framerate=0/1");
    g_autoptr(GstBuffer) result = gst_harness_push_and_pull(harness, frame);
    fail_unless(gst_buffer_memcmp(result, 1020, "\7\7\7\7", 4) == 0);
    DRIVER(cuStreamDestroy)(stream);
    DRIVER(cuCtxPopCurrent)(&(CUcontext){NULL});
}
GST_END_TEST

#if GST_CHECK_VERSION(1, 24, 0)
/* Upstream pushes a frame that its own stream is still writing, and says so in a flag. */
GST_START_TEST(the_stream_of_gstreamers_memory_is_waited_for)
{
    g_autoptr(GstHarness) harness = harness_for("conv3x3 ! video/x-raw ! identity", NULL);
    g_autoptr(GstQuery) query = gst_query_new_context(GST_CUDA_CONTEXT_TYPE);
    GstCudaContext *context = NULL;
    GstContext *shared;
    fail_unless(gst_pad_peer_query(harness->srcpad, query));
    gst_query_parse_context(query, &shared);
    gst_structure_get(gst_context_get_structure(shared), GST_CUDA_CONTEXT_TYPE,
                      GST_TYPE_CUDA_CONTEXT, &context, NULL);

    GstVideoInfo row;
    gst_video_info_set_format(&row, GST_VIDEO_FORMAT_RGBA, 256, 1);
    GstCudaStream *stream = gst_cuda_stream_new(context);
    GstMemory *memory = gst_cuda_allocator_alloc(NULL, context, stream, &row);
    GstMapInfo map;
    fail_unless(gst_memory_map(memory, &map, GST_MAP_WRITE | GST_RETICLE_MAP_DEVICE));
    gst_cuda_context_push(context);
    DRIVER(cuMemsetD8Async)((CUdeviceptr)map.data, 7, 1024, gst_cuda_stream_get_handle(stream));
    gst_cuda_context_pop(NULL);
    gst_memory_unmap(memory, &map);
    GST_MINI_OBJECT_FLAG_SET(memory, GST_CUDA_MEMORY_TRANSFER_NEED_SYNC);
    gst_cuda_stream_unref(stream);
    gst_object_unref(context);

    GstBuffer *frame = gst_buffer_new();
    gst_buffer_append_memory(frame, memory);
    gst_harness_set_src_caps_str(
        harness, ON_DEVICE("video/x-raw") ",format=GRAY8,width=32,height=32,framerate=0/1");
    g_autoptr(GstBuffer) result = gst_harness_push_and_pull(harness, frame);
    fail_unless(gst_buffer_memcmp(result, 1020, "\7\7\7\7", 4) == 0);
}
GST_END_TEST
#endif

/* Upstream has a single pinned buffer, and waits for it before it makes the next frame. */
GST_START_TEST(a_limited_pool_gets_its_buffer_back)
{
    const char *text = "video/x-raw,format=GRAY8,width=640,height=480,framerate=0/1";
    g_autoptr(GstHarness) harness = harness_for("pm2dspread ! video/x-raw ! identity", text);
    g_autoptr(GstCaps) caps = gst_caps_from_string(text);
    g_autoptr(GstQuery) query = gst_query_new_allocation(caps, TRUE);
    g_autoptr(GstBufferPool) pool = NULL;
    fail_unless(gst_pad_peer_query(harness->srcpad, query));
    gst_query_parse_nth_allocation_pool(query, 0, &pool, NULL, NULL, NULL);
    GstStructure *config = gst_buffer_pool_get_config(pool);
    gst_buffer_pool_config_set_params(config, caps, CAMERA_FRAME, 1, 1);
    fail_unless(gst_buffer_pool_set_config(pool, config) && gst_buffer_pool_set_active(pool, TRUE));
    gst_harness_set_drop_buffers(harness, TRUE);
    GstBufferPoolAcquireParams at_once = {.flags = GST_BUFFER_POOL_ACQUIRE_FLAG_DONTWAIT};
    for (int i = 0; i < 3; i++) {
        GstBuffer *frame;
        fail_unless_equals_int(gst_buffer_pool_acquire_buffer(pool, &frame, &at_once), GST_FLOW_OK);
        fail_unless(gst_reticle_buffer_is_pinned(frame));
        gst_buffer_memset(frame, 0, (guint8)i, CAMERA_FRAME);
        fail_unless_equals_int(gst_harness_push(harness, frame), GST_FLOW_OK);
    }
    gst_buffer_pool_set_active(pool, FALSE);
}
GST_END_TEST

GST_START_TEST(a_pipeline_shares_one_context)
{
    g_autoptr(Pipeline) pipeline =
        pipeline_new(DETECTOR(1) "bslz4decode ! framefold name=in ! fakesink name=out");
    g_autoptr(GPtrArray) in = collect_at(pipeline, "in"), out = collect_at(pipeline, "out");
    assert_plays(pipeline);
    fail_unless(gst_reticle_cuda_context_of(in->pdata[0]) ==
                gst_reticle_cuda_context_of(out->pdata[0]));
}
GST_END_TEST

/* A harness runs the elements in this thread, so their effect on its context shows. */
GST_START_TEST(the_callers_context_stays_current)
{
    const bool folding = __i__ == 0;
    g_autoptr(GPtrArray) frames =
        output_of(folding ? DETECTOR(2) "identity" : CAMERA(2) "identity");
    CUcontext own = push_own_context();
    GstHarness *harness =
        folding ? harness_for("bslz4decode ! framefold frames=1",
                              "video/x-bslz4,format=U32,width=200,height=150")
                : harness_for("pm2dspread ! " MATCH,
                              "video/x-raw,format=GRAY8,width=640,height=480,framerate=0/1");
    fail_unless(is_current(own));
    GstBuffer *result = gst_harness_push_and_pull(harness, gst_buffer_ref(frames->pdata[0]));
    fail_unless(is_current(own) && gst_reticle_cuda_context_of(result));
    fail_unless_equals_int(gst_harness_push(harness, gst_buffer_new_allocate(NULL, 99, NULL)),
                           GST_FLOW_ERROR);
    fail_unless(is_current(own));
    harness_free(harness);
    fail_unless(is_current(own));
    gst_buffer_unref(result);
    fail_unless(is_current(own));
}
GST_END_TEST

GST_START_TEST(a_device_that_is_not_there_is_an_error_or_a_warning)
{
    assert_fails(DETECTOR(1) "framefold backend=cuda cuda-device-id=99 ! fakesink",
                 "cuda-device-id 99");
    g_autoptr(GstHarness) harness = harness_for("framefold cuda-device-id=99", NULL);
    assert_posted(harness->element, GST_MESSAGE_WARNING, "using the CPU: cuda-device-id 99");
}
GST_END_TEST

/* The remaining tests need the stand-in's counters. */

static const struct {
    const char *few, *more;
} runs[] = {
#define SINK " ! fakesink async=false enable-last-sample=false"
#define FEW_AND_MORE(source, rest)                \
    {                                             \
        source(5) rest SINK, source(10) rest SINK \
    }
    FEW_AND_MORE(DETECTOR, "bslz4decode ! framefold batch=2 frames=4"),
    FEW_AND_MORE(DETECTOR,
                 "framefold batch=2 frames=4 running-frames=3 ! video/x-frame-projection"),
    FEW_AND_MORE(CAMERA, "pm2dspread ! " MATCH),
    FEW_AND_MORE(CAMERA, MATCH),
    FEW_AND_MORE(CAMERA, "pm2dspread ! tee name=t ! " MATCH SINK " t. ! " MATCH),
};

GST_START_TEST(nothing_is_allocated_once_running_and_nothing_leaks)
{
    assert_runs(runs[__i__].few); /* the first run includes the self-tests */
    const StandinCounts few = counts_of(runs[__i__].few), more = counts_of(runs[__i__].more);
    fail_unless(more.launches[0] > few.launches[0]);
    fail_unless_equals_uint64(more.allocations, few.allocations);
}
GST_END_TEST

static const char *const cameras[] = {
    "pm2dspread ! queue ! " MATCH " ! fakesink",
    "pm2dspread ! " MATCH " ! pm2doverlay ! fakesink",
    "pm2dspread ! tee name=t ! queue ! " MATCH " ! fakesink t. ! queue ! " MATCH
    " angle-min=0 angle-max=5 ! fakesink",
    "videoconvert ! video/x-raw,format=NV12 ! cudaupload ! pm2dspread ! " MATCH " ! fakesink",
};

GST_START_TEST(a_frame_is_uploaded_once_and_never_downloaded)
{
    g_autofree char *one = g_strconcat(CAMERA(1), cameras[__i__], NULL),
                    *three = g_strconcat(CAMERA(3), cameras[__i__], NULL);
    assert_runs(one); /* the first run includes the self-tests */
    const StandinCounts few = counts_of(one), more = counts_of(three);
    const double frames = strstr(one, "NV12") ? 3.0 * CAMERA_FRAME : 2.0 * CAMERA_FRAME,
                 up = (double)(more.h2d_bytes - few.h2d_bytes) / frames,
                 down = (double)(more.d2h_bytes - few.d2h_bytes) / frames;
    fail_unless(up > 0.97 && up < 1.1 && down < 0.1, "%g frames up, %g down", up, down);
}
GST_END_TEST

#define VIDEO(n) \
    "videotestsrc num-buffers=" #n " ! video/x-raw,format=GRAY8,width=640,height=480 ! "

/* The limits are for each frame, once the pipeline runs. A second upload is the search's parameters
 * or a compressed frame's index. Only that index is staged. */
static const struct {
    struct {
        const char *few, *more;
    } run;
    guint64 max_uploads, max_staged_bytes;
} pinned_runs[] = {
    {FEW_AND_MORE(CAMERA, "pm2dspread ! " MATCH), 2, 0},
    {FEW_AND_MORE(VIDEO, "queue ! pm2dspread ! video/x-raw"), 1, 0},
    {FEW_AND_MORE(VIDEO, "dnfr"), 1, 0},
    {FEW_AND_MORE(DETECTOR, "bslz4decode"), 2, 128},
};

GST_START_TEST(frames_in_the_offered_memory_are_not_staged)
{
    assert_runs(pinned_runs[__i__].run.few); /* the first run includes the self-tests */
    const StandinCounts few = counts_of(pinned_runs[__i__].run.few),
                        more = counts_of(pinned_runs[__i__].run.more);
    fail_unless(more.h2d_bytes - few.h2d_bytes > 50000);
    fail_unless(more.uploads - few.uploads <= 5 * pinned_runs[__i__].max_uploads);
    fail_unless(more.staged_bytes - few.staged_bytes <= 5 * pinned_runs[__i__].max_staged_bytes);
    fail_unless_equals_uint64(more.null_stream_calls, 0);
}
GST_END_TEST

/* The first element only uploads. The second computes, and waits once for its result. */
#define UPLOAD_AND_USE                                    \
    "bslz4decode backend=cpu ! bslz4decode ! " ON_DEVICE( \
        "video/x-scalar") " ! queue ! conv3x3 ! " ON_DEVICE("video/x-scalar")

GST_START_TEST(an_upload_for_one_of_our_elements_is_not_waited_for)
{
    assert_runs(DETECTOR(1) UPLOAD_AND_USE SINK);
    const StandinCounts few = counts_of(DETECTOR(2) UPLOAD_AND_USE SINK),
                        more = counts_of(DETECTOR(7) UPLOAD_AND_USE SINK);
    fail_unless_equals_uint64(more.waits - few.waits, 5);
}
GST_END_TEST

GST_START_TEST(a_projection_is_downloaded_only_when_read)
{
    const guint64 size = reticle_projection_size(200, 150, RETICLE_FORMAT_U32);
    fail_unless(counts_of(DETECTOR(4) "framefold backend=cuda ! resultjson ! fakesink").d2h_bytes <
                100);
    const guint64 read =
        counts_of(DETECTOR(4) "framefold backend=cuda ! scalarview ! fakesink").d2h_bytes;
    fail_unless(read >= size && read < size + 100);
    fail_unless_equals_uint64(
        counts_of(DETECTOR(4) "bslz4decode backend=cpu ! framefold backend=cuda ! fakesink")
            .h2d_bytes,
        0);
}
GST_END_TEST

GST_START_TEST(each_element_stays_on_its_own_device)
{
#define DECODE_ON(id) DETECTOR(3) "bslz4decode backend=cuda cuda-device-id=" #id " ! fakesink "
    const StandinCounts second = counts_of(DECODE_ON(1)),
                        both = counts_of(DECODE_ON(1) DECODE_ON(0) DECODE_ON(1));
    fail_unless(second.launches[0] == 0 && second.launches[1] == 3);
    fail_unless(both.launches[0] == 3 && both.launches[1] == 6);
}
GST_END_TEST

GST_START_TEST(auto_avoids_a_gpu_that_fails_a_self_test)
{
    const char *const elements[] = {"bslz4decode", "framefold", "pm2dspread", MATCH};
    g_setenv("RETICLE_STANDIN_BROKEN", "1", TRUE);
    for (size_t i = 0; i < G_N_ELEMENTS(elements); i++) {
        g_autoptr(GstHarness) harness = harness_for(elements[i], NULL);
        assert_posted(harness->element, GST_MESSAGE_WARNING,
                      "using the CPU: the GPU and the CPU disagree");
    }
    g_autoptr(GPtrArray) expected = output_of(DETECTOR(3) "framefold backend=cpu"),
                         folded = output_of(DETECTOR(3) "bslz4decode ! framefold");
    assert_same_bytes(folded->pdata[0], expected->pdata[0]);
}
GST_END_TEST

static Suite *buffers_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("buffers", &tests);
    g_autoptr(GstElementFactory) upload = gst_element_factory_find("cudaupload");
    const int n_routes = G_N_ELEMENTS(routes), has_two = count_gpus() > 1;
    tcase_add_loop_test(tests, adjacent_gpu_elements_negotiate_device_buffers, 0,
                        G_N_ELEMENTS(links));
    tcase_add_loop_test(tests, every_route_through_memory_gives_the_same_frame_and_matches, 0,
                        n_routes - 1 - !(upload || is_emulated()));
    if (has_two)
        tcase_add_loop_test(tests, every_route_through_memory_gives_the_same_frame_and_matches,
                            n_routes - 1, n_routes);
    tcase_add_loop_test(tests, every_route_through_memory_gives_the_same_projection, 0,
                        G_N_ELEMENTS(folds) - !has_two);
    tcase_add_loop_test(tests, a_buffer_of_any_size_is_mapped_whole, 0, 4);
    tcase_add_loop_test(tests, a_frame_is_complete_when_another_element_gets_it, 0, 3);
#if GST_CHECK_VERSION(1, 24, 0)
    tcase_add_test(tests, the_stream_of_gstreamers_memory_is_waited_for);
#endif
    tcase_add_test(tests, an_applications_blocking_stream_is_waited_for);
    tcase_add_test(tests, a_limited_pool_gets_its_buffer_back);
    tcase_add_test(tests, a_pipeline_shares_one_context);
    tcase_add_loop_test(tests, the_callers_context_stays_current, 0, 2);
    tcase_add_test(tests, a_device_that_is_not_there_is_an_error_or_a_warning);
    if (!is_emulated())
        return suite;
    tcase_add_loop_test(tests, nothing_is_allocated_once_running_and_nothing_leaks, 0,
                        G_N_ELEMENTS(runs));
    tcase_add_loop_test(tests, a_frame_is_uploaded_once_and_never_downloaded, 0,
                        G_N_ELEMENTS(cameras));
    tcase_add_loop_test(tests, frames_in_the_offered_memory_are_not_staged, 0,
                        G_N_ELEMENTS(pinned_runs));
    tcase_add_test(tests, an_upload_for_one_of_our_elements_is_not_waited_for);
    tcase_add_test(tests, a_projection_is_downloaded_only_when_read);
    tcase_add_test(tests, each_element_stays_on_its_own_device);
    tcase_add_test(tests, auto_avoids_a_gpu_that_fails_a_self_test);
    return suite;
}

CUDA_CHECK_MAIN(buffers, count_gpus() > 0)
