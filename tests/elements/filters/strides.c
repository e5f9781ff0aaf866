/* Tests that the elements which take grey video give the same output however its rows lie in
 * memory: bottom-up, or as a part of a larger frame. */
#include <gst/video/video.h>

#include "config.h"
#include "support.h"

/* Wider than two vectors of the widest instruction set, and no multiple of any. */
#define WIDTH 150
#define HEIGHT 37
/* The margin around the picture in the larger frame. It is odd, so rows start unaligned. */
#define MARGIN 5

static const char *const launches[] = {
    "conv3x3 kernel=1,2,3,-4,5,6,7,-8,9 divisor=30 border=replicate",
    "conv3x3 kernel=sobel-y,blur",
#if HAVE_BLAS
    "conv3x3 kernel=sobel-y,blur method=im2col",
#endif
    "dnfr",
    "dnfr input=epi graph=grid8",
    "dnfr input=orientation",
    "dnfr input=epi edges=edges",
    "framefold frames=1 ! scalarview plane=sum",
    "scalarview",
};

static const GstVideoFormat formats[] = {GST_VIDEO_FORMAT_GRAY8, GST_VIDEO_FORMAT_GRAY16_LE,
                                         GST_VIDEO_FORMAT_GRAY16_BE};

typedef enum {
    ROWS_PLAIN,
    ROWS_BOTTOM_UP,
    ROWS_BEHIND_VIDEOCROP,
} Rows;

/* The picture is the same noise for every kind of rows. */
static GstBuffer *make_frame(const GstVideoInfo *info, Rows rows)
{
    const int margin = rows == ROWS_BEHIND_VIDEOCROP ? MARGIN : 0,
              pixel_size = GST_VIDEO_INFO_COMP_PSTRIDE(info, 0);
    gint strides[GST_VIDEO_MAX_PLANES] = {info->stride[0]};
    gsize offsets[GST_VIDEO_MAX_PLANES] = {0};
    if (rows == ROWS_BOTTOM_UP) {
        offsets[0] = (gsize)(HEIGHT - 1) * (gsize)strides[0];
        strides[0] = -strides[0];
    }
    guint8 *bytes = g_malloc0(info->size);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int y = 0; y < HEIGHT; y++) {
        guint8 *row = bytes + offsets[0] + (ptrdiff_t)(y + margin) * strides[0];
        for (int x = 0; x < WIDTH * pixel_size; x++)
            row[margin * pixel_size + x] = (guint8)g_rand_int(random);
    }
    GstBuffer *frame = gst_buffer_new_wrapped(bytes, info->size);
    gst_buffer_add_video_meta_full(frame, 0, GST_VIDEO_INFO_FORMAT(info), (guint)info->width,
                                   (guint)info->height, 1, offsets, strides);
    return frame;
}

/* The output is scalar frames or RGBA. Neither has row padding, so whole buffers can be compared.
 */
static GstBuffer *output_for(const char *launch, GstVideoFormat format, Rows rows)
{
    const guint margin = rows == ROWS_BEHIND_VIDEOCROP ? MARGIN : 0;
    GstVideoInfo info;
    gst_video_info_set_format(&info, format, WIDTH + 2 * margin, HEIGHT + 2 * margin);
    g_autofree char *line =
        margin ? g_strdup_printf("videocrop left=%u right=%u top=%u bottom=%u ! %s", margin, margin,
                                 margin, margin, launch)
               : g_strdup(launch);
    g_autoptr(GstHarness) harness = harness_for(line, NULL);
    /* With these two on offer, videocrop may attach a crop meta in place of copying. */
    gst_harness_add_propose_allocation_meta(harness, GST_VIDEO_META_API_TYPE, NULL);
    gst_harness_add_propose_allocation_meta(harness, GST_VIDEO_CROP_META_API_TYPE, NULL);
    gst_harness_set_sink_caps_str(harness, "video/x-scalar; video/x-raw,format=RGBA");
    gst_harness_set_src_caps(harness, gst_video_info_to_caps(&info));
    fail_unless(gst_harness_push(harness, make_frame(&info, rows)) == GST_FLOW_OK, "%s", line);
    return gst_harness_pull(harness);
}

static void assert_same_as_plain(const char *launch, Rows rows)
{
    fail_unless(g_file_set_contents("edges", "0,5549\n151,3\n3000,151\n", -1, NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        g_autoptr(GstBuffer) expected = output_for(launch, formats[i], ROWS_PLAIN);
        g_autoptr(GstBuffer) output = output_for(launch, formats[i], rows);
        assert_same_bytes(output, expected);
        fail_if(gst_buffer_get_video_crop_meta(output), "the output would be cropped again");
    }
}

GST_START_TEST(a_bottom_up_frame_gives_what_a_plain_one_gives)
{
    assert_same_as_plain(launches[__i__], ROWS_BOTTOM_UP);
}
GST_END_TEST

GST_START_TEST(a_frame_from_videocrop_gives_what_a_plain_one_gives)
{
    assert_same_as_plain(launches[__i__], ROWS_BEHIND_VIDEOCROP);
}
GST_END_TEST

static Suite *strides_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("strides", &tests);
    tcase_add_loop_test(tests, a_bottom_up_frame_gives_what_a_plain_one_gives, 0,
                        G_N_ELEMENTS(launches));
    tcase_add_loop_test(tests, a_frame_from_videocrop_gives_what_a_plain_one_gives, 0,
                        G_N_ELEMENTS(launches));
    return suite;
}

GST_CHECK_MAIN(strides)
