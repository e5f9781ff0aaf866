/* Poses behind the stock elements that move pixels. Each result is compared with a second search of
 * the moved picture. */
#include <gst/video/video.h>

#include "../pm2d/belt.h"

#define SQUARE_PIXELS ",pixel-aspect-ratio=1/1"

/* Elements that move pixels, and the settings that find the parts after them. videoscale's default
 * filter enlarges with a drift of up to half a pixel, so that case uses another. */
static const struct {
    const char *line;
    const char *search;
    bool needs_1_28; /* older versions drop the matches */
} movers[] = {
    {"videoscale ! video/x-raw,width=1001,height=463" SQUARE_PIXELS, "", false},
    {"videoscale ! video/x-raw,width=691,height=700" SQUARE_PIXELS, "", false},
    {"videoconvert ! video/x-raw,format=I420 ! queue ! videoscale ! "
     "video/x-raw,width=1001,height=463" SQUARE_PIXELS,
     "", false},
    {"videoscale method=lanczos ! video/x-raw,width=1600,height=926" SQUARE_PIXELS,
     "scale-min=2 scale-max=2", false},
    {"videoflip video-direction=180", "", true},
    {"videoflip video-direction=90r", "", true},
    {"videoflip video-direction=90l", "", true},
    {"videocrop left=3 top=5", "", true},
    {"videobox left=-30 top=-8", "", true},
};

static bool runs_on_1_28(void)
{
    guint major, minor, micro, nano;
    gst_version(&major, &minor, &micro, &nano);
    return minor >= 28;
}

static ReticlePm2dMatch match_at(GstBuffer *buffer, guint index)
{
    ReticlePm2dMatch match;
    fail_unless(gst_reticle_match_get(buffer, index, &match));
    return match;
}

static void assert_same_poses(GstBuffer *carried, GstBuffer *searched)
{
    fail_unless_equals_int(n_matches(carried), N_PARTS);
    fail_unless_equals_int(n_matches(searched), N_PARTS);
    for (guint i = 0; i < N_PARTS; i++) {
        const ReticlePm2dMatch a = match_at(carried, i);
        double nearest = INFINITY;
        for (guint k = 0; k < N_PARTS; k++) {
            const ReticlePm2dMatch b = match_at(searched, k);
            if (fabs(remainder(a.angle - b.angle, 360)) < 0.1 &&
                hypot(a.corners[1][0] - b.corners[1][0], a.corners[1][1] - b.corners[1][1]) < 0.5)
                nearest = fmin(nearest, hypot(a.x - b.x, a.y - b.y));
        }
        fail_unless(nearest < 0.1, "the match at (%g, %g) is %g pixels from a part", a.x, a.y,
                    nearest);
    }
}

GST_START_TEST(poses_follow_the_picture_or_are_dropped)
{
    g_autofree char *before =
        g_strdup_printf(CAMERA(1) SQUARE_PIXELS " ! " MATCH " ! %s", movers[__i__].line);
    g_autofree char *after = g_strdup_printf(CAMERA(1) SQUARE_PIXELS " ! %s ! " MATCH " %s",
                                             movers[__i__].line, movers[__i__].search);
    g_autoptr(GstBuffer) carried = first_of(before);
    if (movers[__i__].needs_1_28 && !runs_on_1_28()) {
        fail_if(gst_reticle_meta_get(carried, GST_RETICLE_META_MATCH));
    } else {
        g_autoptr(GstBuffer) searched = first_of(after);
        assert_same_poses(carried, searched);
    }
}
GST_END_TEST

GST_START_TEST(poses_follow_a_scaler_that_stretches)
{
    g_autoptr(GstBuffer) plain = first_of(CAMERA(1) " ! " MATCH);
    g_autoptr(GstBuffer) stretched = first_of(
        CAMERA(1) SQUARE_PIXELS
        " ! " MATCH
        " ! videoscale add-borders=false ! video/x-raw,width=1382,height=463" SQUARE_PIXELS);
    for (guint i = 0; i < N_PARTS; i++) {
        fail_unless(fabs(match_at(stretched, i).x - (2 * match_at(plain, i).x + 0.5)) < 1e-3);
        fail_unless(fabs(match_at(stretched, i).y - match_at(plain, i).y) < 1e-3);
    }
}
GST_END_TEST

/* The result of GStreamer 1.28's matrix transform, which this test can apply on any version. */
static GstBuffer *transformed(GstBuffer *buffer, const float matrix[3][3], int out_width,
                              int out_height)
{
    struct {
        const GstVideoInfo *in_info;
        GstVideoRectangle in_rectangle;
        const GstVideoInfo *out_info;
        GstVideoRectangle out_rectangle;
        float matrix[3][3];
    } transform = {.in_rectangle = {0, 0, WIDTH, HEIGHT},
                   .out_rectangle = {0, 0, out_width, out_height}};
    memcpy(transform.matrix, matrix, sizeof transform.matrix);
    GstMeta *meta = &gst_buffer_get_custom_meta(buffer, "GstReticleMatchMeta")->meta;
    GstBuffer *result = gst_buffer_new();
    meta->info->transform_func(result, meta, buffer, g_quark_from_string("gst-video-matrix"),
                               &transform);
    return result;
}

static bool is_mirrored(GstBuffer *buffer)
{
    return gst_structure_has_field(gst_value_get_structure(gst_value_array_get_value(
                                       poses_of(buffer, GST_RETICLE_META_MATCH), 0)),
                                   "mirrored");
}

GST_START_TEST(a_matrix_rotates_and_mirrors_poses_and_a_perspective_drops_them)
{
    static const float clockwise[3][3] = {{0, -1, HEIGHT - 1}, {1, 0, 0}, {0, 0, 1}};
    static const float mirror[3][3] = {{-1, 0, WIDTH - 1}, {0, 1, 0}, {0, 0, 1}};
    static const float perspective[3][3] = {{1, 0, 0}, {0, 1, 0}, {0.001F, 0, 1}};
    g_autoptr(GstBuffer) plain = first_of(CAMERA(1) " ! " MATCH);
    g_autoptr(GstBuffer) rotated = transformed(plain, clockwise, HEIGHT, WIDTH);
    g_autoptr(GstBuffer) searched = first_of(CAMERA(1) " ! videoflip video-direction=90r ! " MATCH);
    assert_same_poses(rotated, searched);
    fail_if(is_mirrored(rotated));

    g_autoptr(GstBuffer) once = transformed(plain, mirror, WIDTH, HEIGHT);
    g_autoptr(GstBuffer) twice = transformed(once, mirror, WIDTH, HEIGHT);
    fail_unless(is_mirrored(once) &&
                fabs(match_at(once, 0).x + match_at(plain, 0).x - (WIDTH - 1)) < 1e-3);
    assert_same_matches(twice, plain);

    g_autoptr(GstBuffer) dropped = transformed(plain, perspective, WIDTH, HEIGHT);
    fail_if(gst_reticle_meta_get(dropped, GST_RETICLE_META_MATCH));
}
GST_END_TEST

static Suite *poses_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("poses", &tests);
    tcase_add_loop_test(tests, poses_follow_the_picture_or_are_dropped, 0, G_N_ELEMENTS(movers));
    tcase_add_test(tests, poses_follow_a_scaler_that_stretches);
    tcase_add_test(tests, a_matrix_rotates_and_mirrors_poses_and_a_perspective_drops_them);
    return suite;
}

GST_CHECK_MAIN(poses)
