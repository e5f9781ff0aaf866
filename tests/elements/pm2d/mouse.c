/* pm2doverlay's teaching and explaining, driven by navigation events. */
#include <gst/video/navigation.h>

#include "belt.h"

#define SMALL "video/x-raw,format=GRAY8,width=320,height=240,framerate=30/1"
#define OVERLAY " post-messages=false ! pm2doverlay "
/* The harness is live, and a slow machine must drop no frame. */
#define UNTAUGHT "pm2dmatch max-lateness=-1 allow-no-model=true"
#define TRAINED "pm2dmatch max-lateness=-1 name=matcher model=small.png"

/* A belt that moves, so that every frame is another picture. */
typedef struct {
    GstHarness *harness;
    GPtrArray *frames;
    guint n_pushed;
    GstBuffer *shown; /* the last output */
} Rig;

static Rig rig_for(const char *launch)
{
    assert_runs("pm2dtestsrc pattern=model part-size=64 num-buffers=1 ! pngenc ! "
                "filesink location=small.png");
    return (Rig){.harness = harness_for(launch, SMALL),
                 .frames =
                     output_of("pm2dtestsrc part-size=64 fill=1 speed=9 num-buffers=8 ! " SMALL)};
}

static void rig_clear(Rig *rig)
{
    harness_free(rig->harness);
    g_ptr_array_unref(rig->frames);
    gst_clear_buffer(&rig->shown);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rig, rig_clear)

static GstBuffer *next_scene(const Rig *rig)
{
    return rig->frames->pdata[rig->n_pushed % rig->frames->len];
}

static void step(Rig *rig)
{
    gst_clear_buffer(&rig->shown);
    rig->shown = gst_harness_push_and_pull(rig->harness, gst_buffer_ref(next_scene(rig)));
    fail_unless(rig->shown);
    rig->n_pushed++;
}

/* Whether two frames in a row give the same picture. */
static bool stands_still(Rig *rig)
{
    step(rig);
    g_autoptr(GstBuffer) before = gst_buffer_ref(rig->shown);
    step(rig);
    GstMapInfo map;
    fail_unless(gst_buffer_map(before, &map, GST_MAP_READ));
    const bool same = gst_buffer_memcmp(rig->shown, 0, map.data, map.size) == 0;
    gst_buffer_unmap(before, &map);
    return same;
}

static void press(Rig *rig, double x, double y)
{
    gst_harness_push_upstream_event(rig->harness,
                                    gst_navigation_event_new_mouse_button_press(1, x, y, 0));
}

static void release(Rig *rig, double x, double y)
{
    gst_harness_push_upstream_event(rig->harness,
                                    gst_navigation_event_new_mouse_button_release(1, x, y, 0));
}

static void type_key(Rig *rig, const char *key)
{
    gst_harness_push_upstream_event(rig->harness, gst_navigation_event_new_key_press(key, 0));
}

static void drag(Rig *rig, ReticleRect rect)
{
    press(rig, rect.x, rect.y);
    release(rig, rect.x + rect.width, rect.y + rect.height);
}

/* Pushes frames until there is a message of that name, or with NULL a warning. */
static GstMessage *await(Rig *rig, const char *name)
{
    for (;;) {
        step(rig);
        GstMessage *message =
            gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(rig->harness->element), 50 * GST_MSECOND,
                                       GST_MESSAGE_ELEMENT | GST_MESSAGE_WARNING);
        if (!message)
            continue;
        if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_WARNING) {
            fail_if(name, "%s", name ? text_of(message) : "");
            return message;
        }
        if (name && gst_message_has_name(message, name))
            return message;
        gst_message_unref(message);
    }
}

static void assert_taught(Rig *rig, ReticleRect expected)
{
    g_autoptr(GstMessage) message = await(rig, "pm2doverlay-taught");
    ReticleRect rect;
    fail_unless(gst_structure_get(gst_message_get_structure(message), "x", G_TYPE_INT, &rect.x, "y",
                                  G_TYPE_INT, &rect.y, "width", G_TYPE_INT, &rect.width, "height",
                                  G_TYPE_INT, &rect.height, NULL));
    fail_unless(memcmp(&rect, &expected, sizeof rect) == 0, "taught %d,%d,%d,%d", rect.x, rect.y,
                rect.width, rect.height);
}

/* A square around a part that lies wholly in the next frame, with even numbers. */
static ReticleRect next_part(const Rig *rig)
{
    const GValue *truth = poses_of(next_scene(rig), GST_RETICLE_META_TRUTH);
    for (guint i = 0; i < gst_value_array_get_size(truth); i++) {
        ReticlePm2dMatch part;
        gst_reticle_matches_get(truth, i, &part);
        if (part.x > 60 && part.x < 260 && part.y > 60 && part.y < 180)
            return (ReticleRect){(int)part.x / 2 * 2 - 32, (int)part.y / 2 * 2 - 32, 66, 66};
    }
    ck_abort_msg("no part lies in the middle of the frame");
    return (ReticleRect){0};
}

/* Whether the live result has a match of that model at the rectangle's centre. */
static bool finds_at(Rig *rig, const char *model, ReticleRect rect)
{
    rig->n_pushed = 0;
    step(rig);
    ReticlePm2dMatch match;
    const char *name;
    for (guint i = 0; (name = gst_reticle_match_get(rig->shown, i, &match)); i++)
        if (g_str_equal(name, model) && match.score > 0.95 && fabs(match.angle) < 0.2 &&
            hypot(match.x - rect.x - (rect.width - 1) / 2.0,
                  match.y - rect.y - (rect.height - 1) / 2.0) < 0.2)
            return true;
    return false;
}

GST_START_TEST(a_drag_teaches_the_frame_of_the_press_while_the_belt_moves_on)
{
    g_auto(Rig) rig =
        rig_for("pm2dspread ! " UNTAUGHT OVERLAY "model-name=lever save-model=l.pm2d");
    const ReticleRect part = next_part(&rig);
    press(&rig, part.x + part.width, part.y + part.height);
    fail_unless(stands_still(&rig) && stands_still(&rig));
    release(&rig, part.x, part.y);
    assert_taught(&rig, part);
    fail_unless(finds_at(&rig, "lever", part));
    g_autoptr(GstBuffer) loaded = first_of("pm2dtestsrc part-size=64 fill=1 num-buffers=1 ! " SMALL
                                           " ! pm2dmatch model=l.pm2d model-name=lever");
    assert_same_matches(loaded, rig.shown);

    type_key(&rig, "Delete");
    while (gst_reticle_match_count(rig.shown) > 0)
        step(&rig);
}
GST_END_TEST

GST_START_TEST(a_matcher_with_a_model_is_taught_only_after_the_enter_key)
{
    g_auto(Rig) rig = rig_for(TRAINED OVERLAY);
    const ReticleRect part = next_part(&rig);
    drag(&rig, (ReticleRect){10, 10, 200, 200});
    fail_unless(stands_still(&rig));
    type_key(&rig, "Escape");
    type_key(&rig, "Return");
    type_key(&rig, "Delete");
    fail_if(stands_still(&rig));

    rig.n_pushed = 0;
    drag(&rig, part);
    type_key(&rig, "Return");
    assert_taught(&rig, part);
    g_autoptr(GstElement) matcher = gst_bin_get_by_name(GST_BIN(rig.harness->element), "matcher");
    g_autoptr(GstStructure) chosen = NULL;
    g_object_get(matcher, "chosen", &chosen, NULL);
    fail_unless_equals_int(gst_value_array_get_size(gst_structure_get_value(chosen, "models")), 2);
}
GST_END_TEST

GST_START_TEST(a_failed_drag_warns_and_keeps_the_taught_model)
{
    g_auto(Rig) rig = rig_for(UNTAUGHT OVERLAY "teach=at-once");
    const ReticleRect part = next_part(&rig);
    drag(&rig, part);
    assert_taught(&rig, part);
    drag(&rig, (ReticleRect){-50, -50, 54, 54});
    g_autoptr(GstMessage) warning = await(&rig, NULL);
    g_autofree char *text = text_of(warning);
    fail_unless(strstr(text, "cannot teach \"taught\""), "%s", text);
    fail_unless(finds_at(&rig, "taught", part));
}
GST_END_TEST

GST_START_TEST(the_mouse_does_nothing_when_it_is_off_or_there_is_no_matcher)
{
    g_auto(Rig) rig =
        rig_for(__i__ ? "pm2doverlay" : UNTAUGHT OVERLAY "teach=off explain-clicks=false");
    press(&rig, 20, 20);
    fail_if(stands_still(&rig));
    release(&rig, NAN, 1e300);
    fail_if(stands_still(&rig));
}
GST_END_TEST

/* Each shows the frame at half its size. */
#define HALF(width, height)                                                                  \
    "videoscale ! video/x-raw,pixel-aspect-ratio=1/1,width=" #width ",height=" #height " ! " \
    "identity"
static const struct {
    const char *launch;
    int left, top; /* the borders */
} scalings[] = {
    {UNTAUGHT OVERLAY "! " HALF(160, 120), 0, 0},
    {UNTAUGHT OVERLAY "! " HALF(260, 120), 50, 0},
    {UNTAUGHT OVERLAY "! tee ! identity ! " HALF(160, 200), 0, 40},
    {UNTAUGHT " post-messages=false ! " HALF(160, 120) " ! pm2doverlay", 0, 0},
};

GST_START_TEST(the_rectangle_is_in_the_matchers_pixels_through_any_scaling)
{
    g_auto(Rig) rig = rig_for(scalings[__i__].launch);
    step(&rig);
    rig.n_pushed = 0;
    const ReticleRect part = next_part(&rig);
    drag(&rig, (ReticleRect){part.x / 2 + scalings[__i__].left, part.y / 2 + scalings[__i__].top,
                             part.width / 2, part.height / 2});
    assert_taught(&rig, part);
}
GST_END_TEST

GST_START_TEST(a_click_is_explained_with_the_settings_upstream_and_changes_no_result)
{
    g_auto(Rig) rig = rig_for("pm2dspread min-contrast=250 ! " TRAINED OVERLAY);
    const ReticleRect part = next_part(&rig);
    drag(&rig, (ReticleRect){part.x + 32, part.y + 32, 1, 0});
    g_autoptr(GstMessage) message = await(&rig, "pm2doverlay-explained");
    const GstStructure *explanation = gst_value_get_structure(
        gst_structure_get_value(gst_message_get_structure(message), "explanation"));
    fail_unless_equals_string(gst_structure_get_string(explanation, "lost-at"), "contrast");
    step(&rig);
    fail_if(gst_structure_has_field(gst_reticle_meta_get(rig.shown, GST_RETICLE_META_MATCH),
                                    "explanation"));
}
GST_END_TEST

GST_START_TEST(the_element_stops_while_it_teaches)
{
    g_auto(Rig) rig = rig_for(UNTAUGHT OVERLAY "save-model=late.pm2d");
    drag(&rig, next_part(&rig));
    step(&rig);
    gst_element_set_state(rig.harness->element, GST_STATE_NULL);
    fail_unless(g_file_test("late.pm2d", G_FILE_TEST_EXISTS));
}
GST_END_TEST

GST_START_TEST(a_file_that_cannot_be_written_is_refused_at_the_start)
{
    assert_fails("videotestsrc ! pm2doverlay save-model=absent/part.pm2d ! fakesink",
                 "save-model: absent/part.pm2d");
}
GST_END_TEST

static Suite *mouse_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("mouse", &tests);
    tcase_add_test(tests, a_drag_teaches_the_frame_of_the_press_while_the_belt_moves_on);
    tcase_add_test(tests, a_matcher_with_a_model_is_taught_only_after_the_enter_key);
    tcase_add_test(tests, a_failed_drag_warns_and_keeps_the_taught_model);
    tcase_add_loop_test(tests, the_mouse_does_nothing_when_it_is_off_or_there_is_no_matcher, 0, 2);
    tcase_add_loop_test(tests, the_rectangle_is_in_the_matchers_pixels_through_any_scaling, 0,
                        G_N_ELEMENTS(scalings));
    tcase_add_test(tests, a_click_is_explained_with_the_settings_upstream_and_changes_no_result);
    tcase_add_test(tests, the_element_stops_while_it_teaches);
    tcase_add_test(tests, a_file_that_cannot_be_written_is_refused_at_the_start);
    return suite;
}

GST_CHECK_MAIN(mouse)
