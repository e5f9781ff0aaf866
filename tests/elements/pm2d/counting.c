/* The belt's travel, as an application gives it to pm2dmatch. */
#include "belt.h"

/* The camera shows the same picture each time, as one that is triggered once per index of a belt
 * does. Only the application knows that a whole view has passed in between. */
static guint64 count_after(GstHarness *harness, GstBuffer *frame)
{
    g_autoptr(GstBuffer) result = gst_harness_push_and_pull(harness, frame);
    fail_unless(result);
    return field_of(result, GST_RETICLE_META_MATCH, "count");
}

/* Returns the frame with its parts, and a belt meta with these fields. */
static GstBuffer *with_meta(GstBuffer *scene, const char *fields)
{
    GstBuffer *frame = gst_buffer_copy(scene);
    g_autoptr(GstStructure) given = gst_structure_from_string(fields, NULL);
    gst_reticle_copy_fields(
        gst_custom_meta_get_structure(gst_buffer_add_custom_meta(frame, "GstReticleBeltMeta")),
        given);
    return frame;
}

GST_START_TEST(a_meta_gives_the_travel)
{
    g_autoptr(GstBuffer) scene = first_of(CAMERA(1));
    g_autoptr(GstHarness) harness = harness_for(MATCH " track=true max-lateness=-1", GREY);
    fail_unless_equals_uint64(count_after(harness, with_meta(scene, "belt,x=0,y=0")), N_PARTS);
    fail_unless_equals_uint64(count_after(harness, with_meta(scene, "belt,x=0.5,y=0")), N_PARTS);
    fail_unless_equals_uint64(count_after(harness, with_meta(scene, "belt,x=900,y=0")),
                              2UL * N_PARTS);
    fail_unless_equals_uint64(count_after(harness, with_meta(scene, "belt,x=0,y=0")),
                              2UL * N_PARTS);
    fail_unless_equals_int(gst_harness_push(harness, with_meta(scene, "belt,x=far")),
                           GST_FLOW_ERROR);
}
GST_END_TEST

GST_START_TEST(a_property_gives_the_travel)
{
    g_autoptr(GstBuffer) scene = first_of(CAMERA(1));
    g_autoptr(GstHarness) harness =
        harness_for(MATCH " name=matcher track=true max-lateness=-1 belt-travel=<0,0>", GREY);
    g_autoptr(GstElement) matcher = gst_harness_find_element(harness, "pm2dmatch");
    fail_unless_equals_uint64(count_after(harness, gst_buffer_copy(scene)), N_PARTS);
    assert_refuses(matcher, "belt-travel", "<5>", "write <x,y>");
    gst_util_set_object_arg(G_OBJECT(matcher), "belt-travel", "<0,-900>");
    fail_unless_equals_uint64(count_after(harness, gst_buffer_copy(scene)), 2UL * N_PARTS);
}
GST_END_TEST

static Suite *counting_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("counting", &tests);
    tcase_add_test(tests, a_meta_gives_the_travel);
    tcase_add_test(tests, a_property_gives_the_travel);
    return suite;
}

GST_CHECK_MAIN(counting)
