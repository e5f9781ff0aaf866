/* GstReticleAnalyzer, the property table and the registry of results, through a small analyser that
 * only this test knows. It doubles as the example of how to write one. */
#include "base/analyzer.h"

#include <math.h>

#include "support.h"

/* `pixelprobe` reports the value of the pixels from column `first` to `last` of the top row. */

static const GstReticleResultType probe_result = {.meta_name = "TestPixelProbeMeta"};

typedef struct {
    GstReticleAnalyzerSettings parent;
    int first, last;
    float gain;
    const char *label;
} Settings;

G_DECLARE_FINAL_TYPE(TestPixelProbe, test_pixel_probe, TEST, PIXEL_PROBE, GstReticleAnalyzer)

struct _TestPixelProbe {
    GstReticleAnalyzer parent;
};

GST_ELEMENT_REGISTER_DECLARE(pixelprobe)
GST_RETICLE_ELEMENT_DEFINE(pixelprobe, TestPixelProbe, test_pixel_probe, GST_TYPE_RETICLE_ANALYZER)

static bool check_settings(GstElement *element, void *data, const void *previous,
                           ReticleError *error)
{
    const Settings *settings = data;
    if (settings->first > settings->last)
        return RETICLE_FAIL(error, INVALID, "first is past last");
    if (settings->gain == 0)
        return RETICLE_FAIL(error, INVALID, "gain is 0");
    return true;
}

static bool analyze(GstReticleAnalyzer *self, GstBuffer *buffer, GstStructure *result,
                    ReticleError *error)
{
    const Settings *settings = self->parent.settings;
    const GstReticleFrame *frame = gst_reticle_analyzer_map(self, error);
    if (!frame)
        return false;
    if (settings->last >= frame->image.width)
        return RETICLE_FAIL(error, INVALID, "last is outside the frame");
    const guint8 *row = reticle_image_row(&frame->image, 0);
    GValue values = G_VALUE_INIT;
    g_value_init(&values, GST_TYPE_ARRAY);
    for (int x = settings->first; x <= settings->last; x++) {
        GValue value = G_VALUE_INIT;
        g_value_set_float(g_value_init(&value, G_TYPE_FLOAT),
                          row[x] ? (float)row[x] * settings->gain : NAN);
        gst_value_array_append_and_take_value(&values, &value);
    }
    gst_structure_take_value(result, "values", &values);
    return true;
}

static void test_pixel_probe_class_init(TestPixelProbeClass *klass)
{
    enum {
        GROUP_COLUMNS = 1
    };
    const GParamFlags flags = GST_RETICLE_PARAM_PLAYING;
    const GstReticleProperty properties[] = {
        {g_param_spec_int("first", "First", "The first column", 0, 99, 0, flags),
         GST_RETICLE_MEMBER(Settings, first), GROUP_COLUMNS},
        {g_param_spec_int("last", "Last", "The last column", 0, 99, 1, flags),
         GST_RETICLE_MEMBER(Settings, last), GROUP_COLUMNS},
        {g_param_spec_double("gain", "Gain", "The factor for each value", 0, 9, 1, flags),
         GST_RETICLE_MEMBER(Settings, gain)},
        {g_param_spec_string("label", "Label", "Any text", NULL, flags),
         GST_RETICLE_MEMBER(Settings, label)},
        gst_reticle_analyzer_post_messages_property("Post the values on the bus"),
        {0},
    };
    gst_reticle_properties_install(klass, &(GstReticlePropertyTable){.size = sizeof(Settings),
                                                                     .properties = properties,
                                                                     .check = check_settings});
    gst_element_class_set_static_metadata(GST_ELEMENT_CLASS(klass), "Pixel probe",
                                          "Filter/Analyzer/Video", "Reports pixel values",
                                          GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template(klass, GST_PAD_SINK, GST_RETICLE_VIDEO_CAPS("GRAY8"));
    gst_reticle_add_pad_template(klass, GST_PAD_SRC, GST_RETICLE_VIDEO_CAPS("GRAY8"));

    gst_reticle_result_type_register(&probe_result);
    GstReticleAnalyzerClass *analyzer_class = GST_RETICLE_ANALYZER_CLASS(klass);
    analyzer_class->result_type = &probe_result;
    analyzer_class->message_name = "pixelprobe";
    analyzer_class->analyze = analyze;
}

static void test_pixel_probe_init(TestPixelProbe *self)
{
}

/* The tests */

#define CAPS "video/x-raw,format=GRAY8,width=4,height=1,framerate=30/1"

static GstBuffer *frame_new(void)
{
    return gst_buffer_new_memdup((guint8[]){1, 0, 3, 4}, 4);
}

/* Asserts what the element reports for the next frame, as the text of a GStreamer array. */
static void assert_reports(GstHarness *harness, const char *expected)
{
    g_autoptr(GstBuffer) buffer = gst_harness_push_and_pull(harness, frame_new());
    g_autofree char *values = gst_value_serialize(
        gst_structure_get_value(gst_reticle_result_get(buffer, &probe_result), "values"));
    fail_unless_equals_string(values, expected);
}

static int int_property(GstElement *element, const char *name)
{
    int value;
    g_object_get(element, name, &value, NULL);
    return value;
}

GST_START_TEST(a_new_result_reaches_json_with_no_change_to_resultjson)
{
    g_autoptr(GstHarness) harness = harness_for("pixelprobe last=2 gain=0.1 ! resultjson", CAPS);
    g_autoptr(GstBuffer) line = gst_harness_push_and_pull(harness, frame_new());
    const char expected[] = "{\"frame\":0,\"pts\":null,\"values\":[0.1,null,0.3]}\n";
    fail_unless_equals_int(gst_buffer_get_size(line), strlen(expected));
    fail_unless(gst_buffer_memcmp(line, 0, expected, strlen(expected)) == 0);
}
GST_END_TEST

GST_START_TEST(the_result_is_posted_unless_that_is_turned_off)
{
    g_autoptr(GstHarness) harness = harness_for("pixelprobe last=0", CAPS);
    GstBus *bus = GST_ELEMENT_BUS(harness->element);
    assert_reports(harness, "< (float)1 >");
    g_autoptr(GstMessage) message = gst_bus_pop_filtered(bus, GST_MESSAGE_ELEMENT);
    fail_unless(gst_message_has_name(message, "pixelprobe"));
    fail_unless(gst_structure_has_field(gst_message_get_structure(message), "values"));

    g_object_set(harness->element, "post-messages", FALSE, NULL);
    assert_reports(harness, "< (float)1 >");
    fail_if(gst_bus_pop_filtered(bus, GST_MESSAGE_ELEMENT));
}
GST_END_TEST

GST_START_TEST(a_refused_value_is_not_stored_and_blocks_no_later_change)
{
    g_autoptr(GstHarness) harness = harness_for("pixelprobe last=0", CAPS);
    assert_refuses(harness->element, "gain", "0",
                   "cannot change gain; keeping the previous settings: gain is 0");
    assert_reports(harness, "< (float)1 >");
    g_object_set(harness->element, "first", 2, "last", 3, NULL);
    assert_reports(harness, "< (float)3, (float)4 >");
}
GST_END_TEST

GST_START_TEST(the_values_of_one_call_are_taken_or_refused_together)
{
    g_autoptr(GstHarness) harness = harness_for("pixelprobe last=0", CAPS);
    g_object_set(harness->element, "last", 3, "gain", 0.0, NULL);
    assert_posted(harness->element, GST_MESSAGE_WARNING, "cannot change last, gain");
    fail_unless_equals_int(int_property(harness->element, "last"), 0);
}
GST_END_TEST

GST_START_TEST(the_ends_of_a_range_may_be_set_one_at_a_time)
{
    g_autoptr(GstHarness) harness = harness_for("pixelprobe last=0", CAPS);
    assert_refuses(harness->element, "first", "2", "first is past last");
    g_object_set(harness->element, "last", 3, NULL);
    assert_reports(harness, "< (float)3, (float)4 >");
}
GST_END_TEST

GST_START_TEST(a_refused_value_does_not_come_back_after_another_change)
{
    g_autoptr(GstHarness) harness = harness_for("pixelprobe last=0", CAPS);
    assert_refuses(harness->element, "first", "2", "first is past last");
    g_object_set(harness->element, "gain", 2.0, NULL);
    g_object_set(harness->element, "last", 3, NULL);
    fail_unless_equals_int(int_property(harness->element, "first"), 0);
}
GST_END_TEST

GST_START_TEST(values_are_unchecked_until_the_start)
{
    g_autoptr(GstElement) element =
        gst_object_ref_sink(gst_element_factory_make_full("pixelprobe", "first", 3, NULL));
    fail_unless_equals_int(int_property(element, "first"), 3);
    assert_fails("videotestsrc ! pixelprobe first=3 ! fakesink", "first is past last");
    assert_runs("videotestsrc num-buffers=1 ! pixelprobe first=3 last=4 ! fakesink");
}
GST_END_TEST

GST_START_TEST(a_snapshot_never_changes_and_keeps_any_bytes)
{
    g_autoptr(GstHarness) harness = harness_for("pixelprobe", CAPS);
    g_object_set(harness->element, "label",
                 "gr\xf6\xdf"
                 "e",
                 NULL);
    GST_RETICLE_AUTO_SETTINGS const Settings *before =
        gst_reticle_settings_get_snapshot(harness->element);
    g_object_set(harness->element, "label", "", "gain", 2.0, NULL);
    GST_RETICLE_AUTO_SETTINGS const Settings *after =
        gst_reticle_settings_get_snapshot(harness->element);
    fail_unless(g_str_equal(before->label, "gr\xf6\xdf"
                                           "e") &&
                before->gain == 1);
    fail_unless(!after->label && after->gain == 2);
    fail_unless(gst_reticle_settings_is_set(after, "gain") &&
                !gst_reticle_settings_is_set(before, "gain"));
    fail_unless(gst_reticle_settings_changed(after, "gain") &&
                !gst_reticle_settings_changed(after, "last"));
}
GST_END_TEST

GST_START_TEST(frozen_values_read_back_and_change_together)
{
    g_autoptr(GstHarness) harness = harness_for("pixelprobe last=0", CAPS);
    g_object_freeze_notify(G_OBJECT(harness->element));
    g_object_set(harness->element, "first", 3, NULL);
    fail_unless_equals_int(int_property(harness->element, "first"), 3);
    assert_reports(harness, "< (float)1 >");
    g_object_set(harness->element, "last", 3, NULL);
    g_object_thaw_notify(G_OBJECT(harness->element));
    assert_reports(harness, "< (float)4 >");
    fail_if(gst_bus_pop_filtered(GST_ELEMENT_BUS(harness->element), GST_MESSAGE_WARNING));
}
GST_END_TEST

GST_START_TEST(an_error_names_the_place_that_raised_it)
{
    g_autoptr(GstHarness) harness = harness_for("pixelprobe last=9", CAPS);
    fail_unless_equals_int(gst_harness_push(harness, frame_new()), GST_FLOW_ERROR);
    g_autoptr(GstMessage) message =
        gst_bus_pop_filtered(GST_ELEMENT_BUS(harness->element), GST_MESSAGE_ERROR);
    g_autofree char *debug = NULL;
    gst_message_parse_error(message, NULL, &debug);
    fail_unless(
        g_regex_match_simple("base/analyzer\\.c\\([1-9]\\d*\\): analyze \\(\\)", debug, 0, 0), "%s",
        debug);
}
GST_END_TEST

static GstBusSyncReply quit_on_error(GstBus *bus, GstMessage *message, gpointer loop)
{
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR)
        g_main_loop_quit(loop);
    return GST_BUS_PASS;
}

/* gst-launch-1.0 quits its loop in this way. The test would time out if the error were lost. */
GST_START_TEST(an_error_before_the_main_loop_starts_still_ends_the_loop)
{
    g_autoptr(GMainLoop) loop = g_main_loop_new(NULL, FALSE);
    g_autoptr(GstHarness) harness = harness_for("pixelprobe last=9", CAPS);
    gst_bus_set_sync_handler(GST_ELEMENT_BUS(harness->element), quit_on_error, loop, NULL);
    fail_unless_equals_int(gst_harness_push(harness, frame_new()), GST_FLOW_ERROR);
    assert_posted(harness->element, GST_MESSAGE_ERROR, "last is outside the frame");
    g_main_loop_run(loop);
    assert_posted(harness->element, GST_MESSAGE_ERROR, "last is outside the frame");
}
GST_END_TEST

GST_START_TEST(an_error_is_not_repeated_once_the_element_has_stopped)
{
    g_autoptr(GstHarness) harness = harness_for("pixelprobe last=9", CAPS);
    fail_unless_equals_int(gst_harness_push(harness, frame_new()), GST_FLOW_ERROR);
    assert_posted(harness->element, GST_MESSAGE_ERROR, "last is outside the frame");
    gst_element_set_state(harness->element, GST_STATE_READY);
    fail_unless(g_main_context_iteration(NULL, TRUE));
    assert_no_error(harness->element);
}
GST_END_TEST

static void register_element(void)
{
    fail_unless(GST_ELEMENT_REGISTER(pixelprobe, NULL));
}

static Suite *analyzer_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("analyzer", &tests);
    tcase_add_checked_fixture(tests, register_element, NULL);
    tcase_add_test(tests, a_new_result_reaches_json_with_no_change_to_resultjson);
    tcase_add_test(tests, the_result_is_posted_unless_that_is_turned_off);
    tcase_add_test(tests, a_refused_value_is_not_stored_and_blocks_no_later_change);
    tcase_add_test(tests, the_values_of_one_call_are_taken_or_refused_together);
    tcase_add_test(tests, the_ends_of_a_range_may_be_set_one_at_a_time);
    tcase_add_test(tests, a_refused_value_does_not_come_back_after_another_change);
    tcase_add_test(tests, values_are_unchecked_until_the_start);
    tcase_add_test(tests, a_snapshot_never_changes_and_keeps_any_bytes);
    tcase_add_test(tests, frozen_values_read_back_and_change_together);
    tcase_add_test(tests, an_error_names_the_place_that_raised_it);
    tcase_add_test(tests, an_error_before_the_main_loop_starts_still_ends_the_loop);
    tcase_add_test(tests, an_error_is_not_repeated_once_the_element_has_stopped);
    return suite;
}

GST_CHECK_MAIN(analyzer)
