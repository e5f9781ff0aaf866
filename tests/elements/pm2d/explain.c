/* Setting `explain` while frames flow. */
#include "belt.h"

static bool is_explained(GstHarness *harness, GstBuffer *scene)
{
    g_autoptr(GstBuffer) result = gst_harness_push_and_pull(harness, gst_buffer_copy(scene));
    fail_unless_equals_int(n_matches(result), N_PARTS);
    return gst_structure_has_field(gst_reticle_meta_get(result, GST_RETICLE_META_MATCH),
                                   "explanation");
}

GST_START_TEST(a_point_outside_the_frame_is_refused_and_the_run_goes_on)
{
    g_autoptr(GstBuffer) scene = first_of(CAMERA(1));
    g_autoptr(GstHarness) harness = harness_for(MATCH " max-lateness=-1", GREY);
    g_autoptr(GstElement) matcher = gst_harness_find_element(harness, "pm2dmatch");
    fail_if(is_explained(harness, scene));
    assert_refuses(matcher, "explain", "<691,10>", "x from 0 to 690");
    fail_if(is_explained(harness, scene));
    gst_util_set_object_arg(G_OBJECT(matcher), "explain", "<345,115>");
    fail_unless(is_explained(harness, scene));
    gst_util_set_object_arg(G_OBJECT(matcher), "explain", "<>");
    fail_if(is_explained(harness, scene));
}
GST_END_TEST

static Suite *explain_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("explain", &tests);
    tcase_add_test(tests, a_point_outside_the_frame_is_refused_and_the_run_goes_on);
    return suite;
}

GST_CHECK_MAIN(explain)
