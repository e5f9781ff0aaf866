/* Video buffers whose picture does not lie where the caps alone would put it. */
#include <gst/video/video.h>

#include "../pm2d/belt.h"

#define STRIDE GST_ROUND_UP_4(WIDTH)

static const char *const lines[] = {
    "pm2dspread ! " MATCH " ! pm2doverlay",
    MATCH " ! resultjson",
    "conv3x3 kernel=sobel-y offset=128 ! framefold frames=1",
    "framefold frames=1",
};

static void add_video_meta(GstBuffer *buffer, guint width, guint height, gsize offset, int stride)
{
    gst_buffer_add_video_meta_full(buffer, 0, GST_VIDEO_FORMAT_GRAY8, width, height, 1,
                                   (gsize[GST_VIDEO_MAX_PLANES]){offset},
                                   (gint[GST_VIDEO_MAX_PLANES]){stride});
}

static void add_crop_meta(GstBuffer *buffer, guint x, guint y)
{
    GstVideoCropMeta *crop = gst_buffer_add_video_crop_meta(buffer);
    crop->x = x;
    crop->y = y;
    crop->width = WIDTH;
    crop->height = HEIGHT;
}

/* A zeroed buffer of `size` bytes, with the scene's row y at `offset` + y * `stride`. */
static GstBuffer *rearranged(GstBuffer *scene, gsize size, gssize offset, gssize stride)
{
    guint8 *bytes = g_malloc0(size);
    for (gssize y = 0; y < HEIGHT; y++)
        gst_buffer_extract(scene, (gsize)y * STRIDE, bytes + offset + y * stride, WIDTH);
    return gst_buffer_new_wrapped(bytes, size);
}

static void assert_same_output(const char *line, GstBuffer *scene, GstBuffer *unusual)
{
    g_autoptr(GstHarness) one = harness_for(line, GREY);
    g_autoptr(GstHarness) other = harness_for(line, GREY);
    g_autoptr(GstBuffer) expected =
        gst_harness_push_and_pull(one, rearranged(scene, (gsize)STRIDE * HEIGHT, 0, STRIDE));
    g_autoptr(GstBuffer) output = gst_harness_push_and_pull(other, unusual);
    assert_same_bytes(output, expected);
    fail_if(gst_buffer_get_video_crop_meta(output));
}

GST_START_TEST(a_bottom_up_frame_gives_the_same_output)
{
    g_autoptr(GstBuffer) scene = first_of(CAMERA(1));
    const gssize top_row = (gssize)WIDTH * (HEIGHT - 1);
    GstBuffer *bottom_up = rearranged(scene, (gsize)WIDTH * HEIGHT, top_row, -WIDTH);
    add_video_meta(bottom_up, WIDTH, HEIGHT, (gsize)top_row, -WIDTH);
    assert_same_output(lines[__i__], scene, bottom_up);
}
GST_END_TEST

GST_START_TEST(a_crop_meta_selects_the_picture)
{
    enum {
        WHOLE = 800,
        LEFT = 31,
        TOP = 17
    };
    g_autoptr(GstBuffer) scene = first_of(CAMERA(1));
    GstBuffer *uncropped = rearranged(scene, (gsize)WHOLE * WHOLE, TOP * WHOLE + LEFT, WHOLE);
    add_video_meta(uncropped, WHOLE, WHOLE, 0, WHOLE);
    add_crop_meta(uncropped, LEFT, TOP);
    assert_same_output(lines[__i__], scene, uncropped);
}
GST_END_TEST

GST_START_TEST(a_sink_that_can_crop_does_not_change_the_matches)
{
#define CROPPED CAMERA(1) " ! videocrop left=9 top=5 ! pm2dspread ! " MATCH
    g_autoptr(GstBuffer) expected = first_of(CROPPED);
    g_autoptr(Pipeline) pipeline =
        pipeline_new(CROPPED " ! identity name=end ! videocrop left=2 ! fakesink");
    g_autoptr(GPtrArray) output = collect_at(pipeline, "end");
    assert_plays(pipeline);
    fail_unless_equals_int(n_matches(expected), N_PARTS);
    assert_same_matches(output->pdata[0], expected);
    fail_if(gst_buffer_get_video_crop_meta(output->pdata[0]));
}
GST_END_TEST

GST_START_TEST(metas_that_reach_outside_the_buffer_are_errors)
{
    g_autoptr(GstHarness) harness = harness_for(MATCH, GREY);
    const gsize size = (gsize)WIDTH * HEIGHT;
    GstBuffer *before_start = gst_buffer_new_allocate(NULL, size, NULL);
    add_video_meta(before_start, WIDTH, HEIGHT, (gsize)WIDTH * (HEIGHT - 1) - 1, -WIDTH);
    fail_unless_equals_int(gst_harness_push(harness, before_start), GST_FLOW_ERROR);
    assert_posted(harness->element, GST_MESSAGE_ERROR, "disagrees with the caps");

    GstBuffer *past_end = gst_buffer_new_allocate(NULL, size, NULL);
    add_video_meta(past_end, WIDTH, HEIGHT, size - 1, -WIDTH);
    fail_unless_equals_int(gst_harness_push(harness, past_end), GST_FLOW_ERROR);
    assert_posted(harness->element, GST_MESSAGE_ERROR, "the buffer holds");

    GstBuffer *cropped = gst_buffer_new_allocate(NULL, size, NULL);
    add_video_meta(cropped, WIDTH, HEIGHT, 0, WIDTH);
    add_crop_meta(cropped, 1, 0);
    fail_unless_equals_int(gst_harness_push(harness, cropped), GST_FLOW_ERROR);
    assert_posted(harness->element, GST_MESSAGE_ERROR, "crop meta");

    GstBuffer *split = gst_buffer_append(gst_buffer_new_allocate(NULL, WIDTH, NULL),
                                         gst_buffer_new_allocate(NULL, size - WIDTH, NULL));
    add_video_meta(split, WIDTH, HEIGHT, 0, WIDTH);
    fail_unless_equals_int(gst_harness_push(harness, split), GST_FLOW_ERROR);
    assert_posted(harness->element, GST_MESSAGE_ERROR, "several memories");
}
GST_END_TEST

GST_START_TEST(a_buffer_with_room_for_two_frames_gets_one_warning)
{
    g_autoptr(GstHarness) harness =
        harness_for("pm2dspread", "video/x-raw,format=GRAY8,width=8,height=8");
    GstBus *bus = GST_ELEMENT_BUS(harness->element);
    fail_unless_equals_int(gst_harness_push(harness, gst_buffer_new_wrapped(g_malloc0(127), 127)),
                           GST_FLOW_OK);
    fail_if(gst_bus_pop_filtered(bus, GST_MESSAGE_WARNING));
    for (int i = 0; i < 2; i++)
        fail_unless_equals_int(
            gst_harness_push(harness, gst_buffer_new_wrapped(g_malloc0(128), 128)), GST_FLOW_OK);
    assert_posted(harness->element, GST_MESSAGE_WARNING, "only its first frame is read");
    fail_if(gst_bus_pop_filtered(bus, GST_MESSAGE_WARNING));
}
GST_END_TEST

static Suite *frame_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("frame", &tests);
    tcase_add_loop_test(tests, a_bottom_up_frame_gives_the_same_output, 0, G_N_ELEMENTS(lines));
    tcase_add_loop_test(tests, a_crop_meta_selects_the_picture, 0, G_N_ELEMENTS(lines));
    tcase_add_test(tests, a_sink_that_can_crop_does_not_change_the_matches);
    tcase_add_test(tests, metas_that_reach_outside_the_buffer_are_errors);
    tcase_add_test(tests, a_buffer_with_room_for_two_frames_gets_one_warning);
    return suite;
}

GST_CHECK_MAIN(frame)
