/* pm2dmatch on colour frames, as an application drives it. */
#include <gst/video/video.h>
#include <math.h>

#include "meta/pyramidmeta.h"
#include "support.h"

#define WIDTH 200
#define HEIGHT 160
#define CAPS(format) "video/x-raw,format=" format ",width=200,height=160,framerate=30/1"

/* An RGB frame with a violet L, whose corner is at (x, y), on a green of the same luma. */
static GstBuffer *violet_on_green(int x, int y)
{
    static const guint8 colours[2][3] = {{60, 160, 60}, {170, 76, 200}};
    guint8 *pixels = g_malloc((gsize)3 * WIDTH * HEIGHT);
    for (int i = 0; i < WIDTH * HEIGHT; i++) {
        const bool is_part =
            reticle_rect_contains((ReticleRect){x, y, 70, 20}, i % WIDTH, i / WIDTH) ||
            reticle_rect_contains((ReticleRect){x, y, 20, 50}, i % WIDTH, i / WIDTH);
        memcpy(pixels + (ptrdiff_t)3 * i, colours[is_part], 3);
    }
    return gst_buffer_new_wrapped(pixels, (gsize)3 * WIDTH * HEIGHT);
}

GST_START_TEST(a_taught_model_gets_its_mix_and_pm2dspread_follows)
{
    g_autoptr(GstHarness) harness =
        harness_for("pm2dspread ! pm2dmatch allow-no-model=true post-messages=false",
                    CAPS("RGB") ",pixel-aspect-ratio=4/5");
    g_autoptr(GstElement) matcher = gst_harness_find_element(harness, "pm2dmatch");
    gboolean accepted;
    g_signal_emit_by_name(matcher, "teach", "violet", 10, 10, 91, 71, &accepted);
    gst_buffer_unref(gst_harness_push_and_pull(harness, violet_on_green(20, 20)));

    g_autoptr(GstBuffer) moved = gst_harness_push_and_pull(harness, violet_on_green(100, 80));
    ReticlePm2dMatch match;
    fail_unless_equals_string(gst_reticle_match_get(moved, 0, &match), "violet");
    fail_unless(hypot(match.x - 135, match.y - 105) < 0.2);
    fail_if(reticle_mix_equal(gst_reticle_pyramid_get(moved, WIDTH, HEIGHT)->mix,
                              reticle_mix_of_channel(RETICLE_CHANNEL_LUMA)));

    /* Violet is the darker in green, and the brighter in red. */
    gst_util_set_object_arg(G_OBJECT(matcher), "channel", "green");
    g_autoptr(GstBuffer) in_green = gst_harness_push_and_pull(harness, violet_on_green(100, 80));
    fail_unless_equals_int(gst_reticle_match_count(in_green), 1);
}
GST_END_TEST

GST_START_TEST(a_chroma_plane_outside_the_buffer_is_an_error)
{
    g_autoptr(GstHarness) harness =
        harness_for("pm2dmatch model=part.png channel=red", CAPS("NV12"));
    const gsize luma_size = (gsize)WIDTH * HEIGHT;
    GstBuffer *frame = gst_buffer_new_wrapped(g_malloc0(luma_size * 3 / 2), luma_size * 3 / 2);
    gst_buffer_add_video_meta_full(frame, 0, GST_VIDEO_FORMAT_NV12, WIDTH, HEIGHT, 2,
                                   (gsize[GST_VIDEO_MAX_PLANES]){0, luma_size},
                                   (gint[GST_VIDEO_MAX_PLANES]){WIDTH, 2 * WIDTH});
    fail_unless_equals_int(gst_harness_push(harness, frame), GST_FLOW_ERROR);
    assert_posted(harness->element, GST_MESSAGE_ERROR, "plane 1");
}
GST_END_TEST

static Suite *colour_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("colour", &tests);
    tcase_add_test(tests, a_taught_model_gets_its_mix_and_pm2dspread_follows);
    tcase_add_test(tests, a_chroma_plane_outside_the_buffer_is_an_error);
    return suite;
}

GST_CHECK_MAIN(colour)
