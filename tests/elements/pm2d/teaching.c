/* pm2dmatch as an application drives it: teaching, swapping models, and reading its choices. */
#include <glib/gstdio.h>
#include <gst/video/video.h>
#include <math.h>

#include "base/properties.h"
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

GST_START_TEST(a_failed_teach_or_swap_keeps_the_models)
{
    g_autoptr(GstBuffer) scene = first_of(CAMERA(1));
    g_autoptr(GstHarness) harness = harness_for(MATCH, GREY);
    fail_if(teach(harness->element, "part", (ReticleRect){0, 0, 0, 10}));
    assert_posted(harness->element, GST_MESSAGE_WARNING, "above 0");
    const struct {
        ReticleRect rect;
        const char *cause;
    } requests[] = {{{600, 400, 200, 200}, "within the picture of 691x463"},
                    {{0, 0, 8, 8}, "too few edges"}};
    for (size_t i = 0; i < G_N_ELEMENTS(requests); i++) {
        fail_unless(teach(harness->element, "part", requests[i].rect));
        g_autoptr(GstBuffer) result = push(harness, scene);
        assert_posted(harness->element, GST_MESSAGE_WARNING, requests[i].cause);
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

static gpointer hold_settings_lock(gpointer data)
{
    GAsyncQueue **queues = data;
    GstElement *matcher = g_async_queue_pop(queues[0]);
    gst_reticle_settings_lock(matcher);
    g_async_queue_push(queues[1], matcher);
    g_async_queue_pop(queues[0]);
    gst_reticle_settings_unlock(matcher);
    return NULL;
}

/* The other thread stands for one that is loading a large model. */
GST_START_TEST(teaching_does_not_wait_for_a_thread_that_loads_a_model)
{
    g_autoptr(GstBuffer) scene = first_of(CAMERA(1));
    g_autoptr(GstBuffer) empty = first_of("pm2dtestsrc fill=0 num-buffers=1 ! " GREY);
    g_autoptr(GstHarness) harness = harness_for("pm2dmatch allow-no-model=true", GREY);
    g_autoptr(GAsyncQueue) to_holder = g_async_queue_new();
    g_autoptr(GAsyncQueue) from_holder = g_async_queue_new();
    GAsyncQueue *queues[] = {to_holder, from_holder};
    GThread *holder = g_thread_new("holder", hold_settings_lock, queues);
    g_async_queue_push(to_holder, harness->element);
    g_async_queue_pop(from_holder);

    fail_unless(teach(harness->element, "lever", first_part_of(scene)));
    g_autoptr(GstBuffer) while_locked = push(harness, scene);
    fail_unless_equals_int(n_matches(while_locked), 0);
    g_async_queue_push(to_holder, harness->element);
    g_thread_join(holder);

    /* The model comes from the frame that followed the signal, not from this empty one. */
    gst_buffer_unref(push(harness, empty));
    g_autoptr(GstBuffer) later = push(harness, scene);
    fail_unless_equals_int(count_named(later, "lever"), N_PARTS);
}
GST_END_TEST

GST_START_TEST(taught_models_outlast_a_refused_model_and_a_restart_but_not_a_new_model)
{
    g_autoptr(GstBuffer) scene = first_of(CAMERA(1));
    g_autoptr(GstHarness) harness = harness_for("pm2dmatch allow-no-model=true", GREY);
    fail_unless(teach(harness->element, "lever", first_part_of(scene)));
    gst_buffer_unref(push(harness, scene));
    assert_refuses(harness->element, "model", "absent.png", "absent.png");
    g_object_set(harness->element, "max-matches", 2, NULL);
    g_autoptr(GstBuffer) limited = push(harness, scene);
    fail_unless_equals_int(count_named(limited, "lever"), 2);

    gboolean saved;
    gst_element_set_state(harness->element, GST_STATE_READY);
    gst_element_set_state(harness->element, GST_STATE_PLAYING);
    g_signal_emit_by_name(harness->element, "save", "lever", "lever.pm2d", &saved);
    fail_unless(saved);
    g_object_set(harness->element, "model", "part.png", NULL);
    g_signal_emit_by_name(harness->element, "save", "lever", "lever.pm2d", &saved);
    fail_if(saved);
}
GST_END_TEST

GST_START_TEST(setting_a_file_property_again_reads_or_writes_the_file_again)
{
    assert_runs(
        "videotestsrc num-buffers=1 pattern=white ! video/x-raw,format=GRAY8,width=200,height=200 "
        "! pngenc ! filesink location=mask.png");
    g_autoptr(GstHarness) harness = harness_for(MATCH " mask=mask.png save-model=part.pm2d", GREY);
    fail_unless(g_remove("part.pm2d") == 0);
    g_object_set(harness->element, "save-model", "part.pm2d", NULL);
    fail_unless(g_file_test("part.pm2d", G_FILE_TEST_EXISTS));

    fail_unless(g_file_set_contents("mask.png", "no picture", -1, NULL));
    g_object_set(harness->element, "min-score", 0.6, NULL);
    fail_if(gst_bus_pop_filtered(GST_ELEMENT_BUS(harness->element), GST_MESSAGE_WARNING));
    g_object_set(harness->element, "mask", "mask.png", NULL);
    assert_posted(harness->element, GST_MESSAGE_WARNING, "mask \"mask.png\"");
}
GST_END_TEST

GST_START_TEST(file_names_need_not_be_utf8)
{
    const char *name = "gr\xf6\xdf"
                       "e.png";
    fail_unless(g_rename("part.png", name) == 0);
    g_autoptr(GstBuffer) scene = first_of(CAMERA(1));
    g_autoptr(GstHarness) harness = harness_for("pm2dmatch allow-no-model=true", GREY);
    g_object_set(harness->element, "model", name, "save-model", "\xf6.pm2d", NULL);
    g_autoptr(GstBuffer) result = push(harness, scene);
    fail_unless_equals_int(count_named(result, "gr\uFFFD\uFFFDe"), N_PARTS);
    fail_unless(g_file_test("\xf6.pm2d", G_FILE_TEST_EXISTS));
}
GST_END_TEST

static Suite *teaching_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("teaching", &tests);
    tcase_add_test(tests, a_model_is_taught_saved_and_forgotten);
    tcase_add_test(tests, a_failed_teach_or_swap_keeps_the_models);
    tcase_add_test(tests, swapping_from_another_thread_loses_no_frame);
    tcase_add_test(tests, choices_are_read_back_and_overridden);
    tcase_add_test(tests, each_match_has_a_box_that_scales_with_its_corners);
    tcase_add_test(tests, teaching_does_not_wait_for_a_thread_that_loads_a_model);
    tcase_add_test(tests, taught_models_outlast_a_refused_model_and_a_restart_but_not_a_new_model);
    tcase_add_test(tests, setting_a_file_property_again_reads_or_writes_the_file_again);
    tcase_add_test(tests, file_names_need_not_be_utf8);
    return suite;
}

GST_CHECK_MAIN(teaching)
