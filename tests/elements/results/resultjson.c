/* resultjson. */
#include "support.h"

static void assert_line(GstBuffer *buffer, const char *line)
{
    GstMapInfo map;
    fail_unless(gst_buffer_map(buffer, &map, GST_MAP_READ));
    g_autofree char *text = g_strndup((const char *)map.data, map.size);
    gst_buffer_unmap(buffer, &map);
    fail_unless_equals_string(text, line);
}

static GstBuffer *with_match(const char *name, const ReticlePm2dMatch *match)
{
    GstBuffer *buffer = gst_buffer_new();
    g_autoptr(GstStructure) fields = gst_reticle_result_new("test", 41, buffer);
    GValue matches = G_VALUE_INIT;
    gst_reticle_matches_append(g_value_init(&matches, GST_TYPE_ARRAY), name, match);
    gst_structure_take_value(fields, "matches", &matches);
    gst_reticle_meta_set(buffer, GST_RETICLE_META_MATCH, fields);
    return buffer;
}

GST_START_TEST(numbers_are_short_and_names_stay_text)
{
    g_autoptr(GstHarness) harness = harness_for("resultjson", "video/x-anything");
    g_autoptr(GstBuffer) line = gst_harness_push_and_pull(
        harness, with_match("Größe \"1\"\n\\", &(ReticlePm2dMatch){.x = 412.318,
                                                                   .y = -0.00001,
                                                                   .angle = -179.99999,
                                                                   .scale = 1,
                                                                   .score = 0.97}));
    assert_line(line, "{\"frame\":41,\"pts\":null,\"matches\":[{\"model\":\"Größe "
                      "\\\"1\\\"\\n\\\\\",\"x\":412.318,\"y\":0.0,\"angle\":180.0,\"scale\":1.0,"
                      "\"score\":0.97}]}\n");
}
GST_END_TEST

GST_START_TEST(a_buffer_with_no_result_still_gets_its_line)
{
    g_autoptr(GPtrArray) lines =
        output_of("videotestsrc num-buffers=2 ! video/x-raw,framerate=4/1 ! resultjson");
    assert_line(lines->pdata[0], "{\"frame\":0,\"pts\":0}\n");
    assert_line(lines->pdata[1], "{\"frame\":1,\"pts\":250000000}\n");
}
GST_END_TEST

GST_START_TEST(a_frame_with_no_match_has_an_empty_list)
{
    g_autoptr(GPtrArray) lines =
        output_of("pm2dtestsrc num-buffers=1 fill=0 ! pm2dmatch model=part.png ! resultjson");
    assert_line(lines->pdata[0],
                "{\"frame\":0,\"pts\":0,\"matches\":[],\"frame-id\":0,\"truth\":[]}\n");
}
GST_END_TEST

GST_START_TEST(projections_are_described)
{
    g_autoptr(GPtrArray) lines =
        output_of("detectortestsrc num-buffers=3 ! video/x-scalar,width=9,height=9 ! framefold "
                  "frames=2 ! resultjson");
    assert_line(lines->pdata[0], "{\"frame\":0,\"pts\":10000000,\"projection\":{\"frames\":2,"
                                 "\"missing\":0,\"final\":true}}\n");
    assert_line(lines->pdata[1], "{\"frame\":1,\"pts\":20000000,\"projection\":{\"frames\":1,"
                                 "\"missing\":0,\"final\":true}}\n");
}
GST_END_TEST

GST_START_TEST(every_type_of_number_is_a_number_and_null_keeps_its_place)
{
    g_autoptr(GstHarness) harness = harness_for("resultjson", "video/x-anything");
    g_autoptr(GstStructure) fields =
        gst_structure_from_string("test, a=(uint)4000000000, b=(gint64)-5000000000, c=(float)0.1, "
                                  "d=(double)<1, nan, inf, 4>, "
                                  "e=(guint64)<18446744073709551615, 2>, f=(int){1, 2}",
                                  NULL);
    GstBuffer *buffer = gst_buffer_new();
    gst_reticle_meta_set(buffer, GST_RETICLE_META_FRAME, fields);
    g_autoptr(GstBuffer) line = gst_harness_push_and_pull(harness, buffer);
    assert_line(line, "{\"frame\":0,\"pts\":null,\"a\":4000000000,\"b\":-5000000000,\"c\":0.1,"
                      "\"d\":[1.0,null,null,4.0],\"e\":[null,2],\"f\":[1,2]}\n");
}
GST_END_TEST

static Suite *resultjson_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("resultjson", &tests);
    tcase_add_test(tests, numbers_are_short_and_names_stay_text);
    tcase_add_test(tests, a_buffer_with_no_result_still_gets_its_line);
    tcase_add_test(tests, a_frame_with_no_match_has_an_empty_list);
    tcase_add_test(tests, projections_are_described);
    tcase_add_test(tests, every_type_of_number_is_a_number_and_null_keeps_its_place);
    return suite;
}

GST_CHECK_MAIN(resultjson)
