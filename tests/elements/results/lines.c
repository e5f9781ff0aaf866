/* Which lines resultjson, resultcsv and resulttext write, and how they write them. */
#include "support.h"

#define TWO_PARTS                                                                                \
    "r, frame=7, count=2, matches=<"                                                             \
    "[m, model=a, x=1.25, id=1, age=3, corners=<<1.0,2.0>,<3.0,4.0>>, inspection=[i, pass=true," \
    " flaws=<>, gauges=<[g, name=bore, value=8.5], [g, name=width, value=20.0]>]],"              \
    "[m, model=b, x=-0.004, id=2, age=0, corners=<<5.0,6.0>,<7.0,8.0>>, inspection=[i, "         \
    "pass=false,"                                                                                \
    " flaws=<[f, kind=extra]>, gauges=<[g, name=bore, value=nan], [g, name=width, value=21.0]>]]>"
#define NO_PART "r, frame=8, count=2, matches=<>"

static GstBuffer *with_result(const char *fields, GstClockTime pts)
{
    GstBuffer *buffer = gst_buffer_new();
    g_autoptr(GstStructure) result = gst_structure_from_string(fields, NULL);
    fail_unless(result, "%s", fields);
    gst_reticle_meta_set(buffer, GST_RETICLE_META_MATCH, result);
    GST_BUFFER_PTS(buffer) = pts;
    return buffer;
}

/* Pushes a frame, and compares all the lines that it gives. */
static void assert_lines(GstHarness *harness, GstBuffer *frame, const char *expected)
{
    fail_unless_equals_int(gst_harness_push(harness, frame), GST_FLOW_OK);
    g_autoptr(GString) text = g_string_new(NULL);
    for (GstBuffer *line; (line = gst_harness_try_pull(harness)); gst_buffer_unref(line)) {
        const gsize before = text->len, size = gst_buffer_get_size(line);
        gst_buffer_extract(line, 0, g_string_set_size(text, before + size)->str + before, size);
    }
    fail_unless_equals_string(text->str, expected);
}

static const struct {
    const char *launch, *of_two_parts, *of_no_part;
} layouts[] = {
    {"resultjson fields=frame,x,inspection.pass",
     "{\"frame\":7,\"matches\":[{\"x\":1.25,\"inspection\":{\"pass\":true}},"
     "{\"x\":-0.004,\"inspection\":{\"pass\":false}}]}\n",
     "{\"frame\":8,\"matches\":[]}\n"},
    {"resultjson fields=\"<matches.length; matches.1.model >\"",
     "{\"matches.length\":2,\"matches.1.model\":\"b\"}\n",
     "{\"matches.length\":0,\"matches.1.model\":null}\n"},
    {"resultjson per=match fields=matches.id,count,inspection.flaws.kind,timed-out heartbeat=0",
     "{\"id\":1,\"count\":2,\"inspection\":{\"flaws\":[]}}\n"
     "{\"id\":2,\"count\":2,\"inspection\":{\"flaws\":[{\"kind\":\"extra\"}]}}\n",
     "{\"count\":2}\n"},
    {"resultcsv fields=id,inspection.pass,inspection.gauges.bore.value,corners.1 line-end=crlf",
     "\"id\",\"inspection.pass\",\"inspection.gauges.bore.value\",\"corners.1\"\r\n"
     "1,1,8.5,\"[3.0,4.0]\"\r\n2,0,,\"[7.0,8.0]\"\r\n",
     ""},
    {"resultcsv fields=x,id header=false byte-order-mark=true decimal-comma=true",
     "\xEF\xBB\xBF\"1,25\",1\n\"-0,004\",2\n", ""},
    {"resultcsv fields=frame,x header=false decimal-comma=true separator=tab heartbeat=0",
     "7\t1,25\n7\t-0,004\n", "8\t\n"},
    {"resulttext template={STX}{id:03d}{x*100:+05d}{x:6.2f}{model:>3}{{{ETX} line-end=none",
     "\002001+0125  1.25  a{\003\002002+0000  0.00  b{\003", ""},
    {"resulttext template={matches.length};{x:.1f|-1};{inspection.flaws.0.kind|none} per=frame",
     "2;1.2;none\n", "0;-1.0;none\n"},
    {"resulttext template={id} heartbeat-template=idle{count} line-end=cr", "1\r2\r", "idle2\r"},
};

GST_START_TEST(fields_are_chosen_and_laid_out)
{
    g_autoptr(GstHarness) harness = harness_for(layouts[__i__].launch, "video/x-anything");
    assert_lines(harness, with_result(TWO_PARTS, 0), layouts[__i__].of_two_parts);
    assert_lines(harness, with_result(NO_PART, 1), layouts[__i__].of_no_part);
    fail_if(gst_bus_pop_filtered(GST_ELEMENT_BUS(harness->element), GST_MESSAGE_WARNING));
}
GST_END_TEST

static GstBuffer *with_part(int frame, int id, int age)
{
    g_autofree char *fields =
        g_strdup_printf("r, frame=%d, count=9, matches=<[m, id=%d, age=%d]>", frame, id, age);
    return with_result(fields, (GstClockTime)frame * GST_SECOND);
}

GST_START_TEST(a_part_gets_one_line_though_frames_are_dropped_or_repeated)
{
    g_autoptr(GstHarness) harness =
        harness_for("resulttext template={id} per=new-part min-age=1", "video/x-anything");
    assert_lines(harness, with_part(0, 1, 0), "");
    assert_lines(harness, with_part(1, 1, 1), "1\n");
    assert_lines(harness, with_part(1, 1, 1), "");
    assert_lines(harness, with_part(2, 1, 2), "");
    assert_lines(harness, with_part(9, 2, 5), "2\n");
    assert_lines(harness, with_part(10, 2, 6), "");
    /* The matcher was restarted, and counts from 1 again. */
    assert_lines(harness, with_part(4, 1, 1), "1\n");
}
GST_END_TEST

GST_START_TEST(a_heartbeat_follows_the_last_line_by_its_interval)
{
    g_autoptr(GstHarness) harness = harness_for(
        "resulttext template={frame}:{id} per=new-part heartbeat=2000000000", "video/x-anything");
    static const char *const lines[] = {"0:1\n", "", "2:\n", "3:2\n", "", "5:\n"};
    for (int frame = 0; frame < 6; frame++)
        assert_lines(harness, with_part(frame, 1 + frame / 3, frame % 3), lines[frame]);
}
GST_END_TEST

GST_START_TEST(a_pipeline_with_no_line_yet_starts_to_play)
{
    g_autoptr(Pipeline) pipeline =
        pipeline_new("pm2dtestsrc fill=0 part-size=32 ! video/x-raw,width=64,height=48 ! "
                     "pm2dmatch allow-no-model=true ! resulttext template={x} ! fakesink");
    gst_element_set_state(pipeline, GST_STATE_PAUSED);
    fail_unless_equals_int(gst_element_get_state(pipeline, NULL, NULL, 60 * GST_SECOND),
                           GST_STATE_CHANGE_SUCCESS);
}
GST_END_TEST

static const struct {
    const char *launch, *text;
} warnings[] = {
    {"resultjson fields=scroe", "no field \"scroe\""},
    {"resultcsv fields=inspection.gauges.Bore.value", "there are name, value, bore, width"},
    {"resulttext template={x.y}", "the path must end"},
    {"resulttext template={x*1000:3d}", "is 1250, which is wider than 3"},
};

GST_START_TEST(a_wrong_field_or_a_shifted_line_warns_once)
{
    g_autoptr(GstHarness) harness = harness_for(warnings[__i__].launch, "video/x-anything");
    for (int i = 0; i < 2; i++)
        gst_harness_push(harness, with_result(TWO_PARTS, 0));
    assert_posted(harness->element, GST_MESSAGE_WARNING, warnings[__i__].text);
    fail_if(gst_bus_pop_filtered(GST_ELEMENT_BUS(harness->element), GST_MESSAGE_WARNING));
}
GST_END_TEST

GST_START_TEST(a_wrong_setting_is_an_error_that_names_it)
{
    static const struct {
        const char *element, *text;
    } cases[] = {
        {"resulttext", "set template"},
        {"resulttext template={x", "template: the { at \"{x\" has no partner"},
        {"resulttext template={}", "is no field"},
        {"resulttext template={x:%n}", "{x:%n}: \"%n\" is no format"},
        {"resulttext template={x:99999d}", "at most 999"},
        {"resulttext template={x:.2}", "needs the letter"},
        {"resulttext template={x*1,5}", "the factor \"1,5\""},
        {"resulttext template={x}\\\\r", "{CR}"},
        {"resulttext template=a heartbeat-template=}", "heartbeat-template: the }"},
        {"resulttext template={model:d}", "\"model\": it is a text"},
        {"resultjson fields=matches[0].x", "fields: \"matches[0].x\" is no field"},
        {"resultcsv fields=,", "fields: the list is empty"},
        {"resultcsv min-age=2", "min-age goes with per=new-part"},
        {"resultjson per=new-part", "track=true"},
        {"resultjson per=crossing", "count-line"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *launch = g_strdup_printf(
            "pm2dtestsrc part-size=32 fill=1 num-buffers=1 ! video/x-raw,width=96,height=64 ! "
            "pm2dmatch model=part.png scale-min=0.16 scale-max=0.16 ! %s ! fakesink",
            cases[i].element);
        assert_fails(launch, cases[i].text);
    }
}
GST_END_TEST

static Suite *lines_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("lines", &tests);
    tcase_add_loop_test(tests, fields_are_chosen_and_laid_out, 0, G_N_ELEMENTS(layouts));
    tcase_add_test(tests, a_part_gets_one_line_though_frames_are_dropped_or_repeated);
    tcase_add_test(tests, a_heartbeat_follows_the_last_line_by_its_interval);
    tcase_add_test(tests, a_pipeline_with_no_line_yet_starts_to_play);
    tcase_add_loop_test(tests, a_wrong_field_or_a_shifted_line_warns_once, 0,
                        G_N_ELEMENTS(warnings));
    tcase_add_test(tests, a_wrong_setting_is_an_error_that_names_it);
    return suite;
}

GST_CHECK_MAIN(lines)
