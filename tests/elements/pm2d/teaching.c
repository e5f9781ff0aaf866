/* pm2dmatch as an application drives it: teaching, swapping models, and reading its choices. */
#include <gst/video/video.h>
#include <math.h>

#include "belt.h"

static GstBuffer *push(GstHarness *harness, GstBuffer *scene)
{
    return gst_harness_push_and_pull(harness, gst_buffer_ref(scene));
}

static bool teach(GstElement *matcher, const char *name, ReticleRect rect)
{
    gboolean accepted;
    g_signal_emit_by_name(matcher, "teach", name, rect.x, rect.y, rect.width, rect.height,
                          &accepted);
    return accepted;
}

/* A square round the scene's first part. */
static ReticleRect first_part_of(GstBuffer *scene)
{
    ReticlePm2dMatch part;
    gst_reticle_matches_get(poses_of(scene, GST_RETICLE_META_TRUTH), 0, &part);
    return (ReticleRect){(int)part.x - 102, (int)part.y - 102, 205, 205};
}

GST_START_TEST(a_model_is_taught_saved_and_forgotten)
{
    g_autoptr(GstBuffer) scene = first_of(CAMERA(1));
    g_autoptr(GstHarness) harness =
        harness_for("pm2dmatch allow-no-model=true post-messages=false", GREY);
    g_autoptr(GstBuffer) before = push(harness, scene);
    fail_unless_equals_int(n_matches(before), 0);

    fail_unless(teach(harness->element, "lever", first_part_of(scene)));
    g_autoptr(GstBuffer) taught = push(harness, scene);
    fail_unless_equals_int(count_named(taught, "lever"), N_PARTS);
    g_autoptr(GstMessage) message =
        gst_bus_pop_filtered(GST_ELEMENT_BUS(harness->element), GST_MESSAGE_ELEMENT);
    fail_unless(gst_message_has_name(message, "pm2dmatch-taught"));
    fail_unless_equals_string(gst_structure_get_string(gst_message_get_structure(message), "model"),
                              "lever");

    gboolean done;
    g_signal_emit_by_name(harness->element, "save", "lever", "lever.pm2d", &done);
    fail_unless(done);
    g_autoptr(GstBuffer) loaded = first_of(CAMERA(1) " ! pm2dmatch model=lever.pm2d");
    assert_same_matches(loaded, taught);

    g_signal_emit_by_name(harness->element, "forget", "lever", &done);
    g_autoptr(GstBuffer) after = push(harness, scene);
    fail_unless(done && n_matches(after) == 0);
}
GST_END_TEST

GST_START_TEST(a_failed_lesson_or_swap_keeps_the_models)
{
    g_autoptr(GstBuffer) scene = first_of(CAMERA(1));
    g_autoptr(GstHarness) harness = harness_for(MATCH, GREY);
    fail_if(teach(harness->element, "part", (ReticleRect){0, 0, 0, 10}));
    assert_posted(harness->element, GST_MESSAGE_WARNING, "above 0");
    const struct {
        ReticleRect rect;
        const char *cause;
    } lessons[] = {{{600, 400, 200, 200}, "within the picture of 691x463"},
                   {{0, 0, 8, 8}, "too few edges"}};
    for (size_t i = 0; i < G_N_ELEMENTS(lessons); i++) {
        fail_unless(teach(harness->element, "part", lessons[i].rect));
        g_autoptr(GstBuffer) result = push(harness, scene);
        assert_posted(harness->element, GST_MESSAGE_WARNING, lessons[i].cause);
        assert_found(result, scene, 1);
    }
    g_object_set(harness->element, "model", "absent.png", NULL);
    assert_posted(harness->element, GST_MESSAGE_WARNING, "absent.png");
    g_autoptr(GstBuffer) result = push(harness, scene);
    assert_found(result, scene, 1);
}
GST_END_TEST

typedef struct {
    GstElement *matcher;
    gint n_swaps, stop;
} Swapper;

static gpointer swap_models(gpointer data)
{
    Swapper *swapper = data;
    while (!g_atomic_int_get(&swapper->stop)) {
        g_object_set(swapper->matcher, "model", swapper->n_swaps % 2 ? "part.png" : "twin.png",
                     NULL);
        g_atomic_int_inc(&swapper->n_swaps);
    }
    return NULL;
}

GST_START_TEST(swapping_from_another_thread_loses_no_frame)
{
    assert_runs("pm2dtestsrc pattern=model num-buffers=1 ! pngenc ! filesink location=twin.png");
    g_autoptr(GstBuffer) scene = first_of(CAMERA(1));
    g_autoptr(GstHarness) harness = harness_for(MATCH " post-messages=false", GREY);
    Swapper swapper = {.matcher = harness->element};
    GThread *thread = g_thread_new("swapper", swap_models, &swapper);
    int n_frames[2] = {0};
    while (MIN(n_frames[0], n_frames[1]) < 10 || g_atomic_int_get(&swapper.n_swaps) < 10) {
        g_autoptr(GstBuffer) result = push(harness, scene);
        assert_found(result, scene, 1);
        n_frames[count_named(result, "twin") == N_PARTS]++;
    }
    g_atomic_int_set(&swapper.stop, TRUE);
    g_thread_join(thread);
}
GST_END_TEST

static GstStructure *chosen_with(const char *settings)
{
    g_autofree char *launch = g_strconcat(MATCH " ", settings, NULL);
    g_autoptr(GstHarness) harness = harness_for(launch, GREY);
    gst_buffer_unref(gst_harness_push_and_pull(harness, first_of(CAMERA(1))));
    g_autoptr(GstStructure) chosen = NULL;
    g_object_get(harness->element, "chosen", &chosen, NULL);
    double contrast = 0;
    fail_unless(gst_structure_get_double(chosen, "min-contrast", &contrast) && contrast > 3 &&
                contrast < 8);
    return gst_structure_copy(gst_value_get_structure(
        gst_value_array_get_value(gst_structure_get_value(chosen, "models"), 0)));
}

static double number_of(const GstStructure *fields, const char *name)
{
    g_auto(GValue) number = G_VALUE_INIT;
    fail_unless(g_value_transform(gst_structure_get_value(fields, name),
                                  g_value_init(&number, G_TYPE_DOUBLE)));
    return g_value_get_double(&number);
}

GST_START_TEST(choices_are_read_back_and_overridden)
{
    g_autoptr(GstStructure) usual = chosen_with("scale-max=1.2");
    g_autoptr(GstStructure) given = chosen_with("scale-max=1.2 levels=3 features=40 angle-step=1 "
                                                "scale-step=0.01 model-contrast=20 symmetry=2");
    const struct {
        const char *name;
        double least, most, given;
    } choices[] = {{"levels", 4, 5, 3},
                   {"features", 41, 64, 40},
                   {"angle-step", 2, 6, 1},
                   {"scale-step", 0.02, 0.1, 0.01},
                   {"model-contrast", 25, 60, 20},
                   {"symmetry", 1, 1, 2}};
    for (size_t i = 0; i < G_N_ELEMENTS(choices); i++) {
        const double automatic = number_of(usual, choices[i].name),
                     overridden = number_of(given, choices[i].name);
        fail_unless(automatic >= choices[i].least && automatic <= choices[i].most &&
                        fabs(overridden / choices[i].given - 1) < 0.1,
                    "%s is %g, and %g when given", choices[i].name, automatic, overridden);
    }
}
GST_END_TEST

GST_START_TEST(each_match_has_a_box_that_scales_with_its_corners)
{
    g_autoptr(GstBuffer) result =
        first_of(CAMERA(1) " ! " MATCH " ! videoscale ! video/x-raw,width=1382,height=926");
    fail_unless_equals_int(
        gst_buffer_get_n_meta(result, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE), N_PARTS);
    for (guint i = 0; i < N_PARTS; i++) {
        ReticlePm2dMatch match;
        gst_reticle_matches_get(poses_of(result, GST_RETICLE_META_MATCH), i, &match);
        const ReticleRect bounds = reticle_rect_intersect(
            reticle_pm2d_match_bounds(&match), (ReticleRect){0, 0, 2 * WIDTH, 2 * HEIGHT});
        const GstVideoRegionOfInterestMeta *box =
            gst_buffer_get_video_region_of_interest_meta_id(result, (gint)i);
        fail_unless_equals_string(g_quark_to_string(box->roi_type), "part");
        fail_unless(abs((int)box->x - bounds.x) <= 1 && abs((int)box->y - bounds.y) <= 1 &&
                    abs((int)box->w - bounds.width) <= 2 && abs((int)box->h - bounds.height) <= 2);
        fail_unless(fabs(match.corners[0][0] + match.corners[2][0] - 2 * match.x) < 0.01);
    }
    g_autoptr(GstBuffer) bare = first_of(CAMERA(1) " ! " MATCH " attach-boxes=false");
    fail_if(gst_buffer_get_meta(bare, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE));
}
GST_END_TEST

static Suite *teaching_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("teaching", &tests);
    tcase_add_test(tests, a_model_is_taught_saved_and_forgotten);
    tcase_add_test(tests, a_failed_lesson_or_swap_keeps_the_models);
    tcase_add_test(tests, swapping_from_another_thread_loses_no_frame);
    tcase_add_test(tests, choices_are_read_back_and_overridden);
    tcase_add_test(tests, each_match_has_a_box_that_scales_with_its_corners);
    return suite;
}

GST_CHECK_MAIN(teaching)
