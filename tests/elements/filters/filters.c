/* What conv3x3 and dnfr do when their settings and caps change. */
#include "conv/conv.h"
#include "support.h"

#define ROW "video/x-scalar,format=U8,sentinel=(string)none,height=1,width="

static void assert_gives(GstHarness *harness, const guint8 *in, gsize in_size, const void *out,
                         gsize out_size)
{
    g_autoptr(GstBuffer) result =
        gst_harness_push_and_pull(harness, gst_buffer_new_memdup(in, in_size));
    g_autoptr(GstBuffer) expected = gst_buffer_new_memdup(out, out_size);
    assert_same_bytes(result, expected);
}

#define ASSERT_GIVES(harness, in, Type, ...) \
    assert_gives(harness, in, sizeof(in), (Type[]){__VA_ARGS__}, sizeof((Type[]){__VA_ARGS__}))

static const guint8 ramp[] = {10, 20, 40};

GST_START_TEST(the_kernel_and_the_size_of_the_bank_change_while_playing)
{
    g_autoptr(GstHarness) harness = harness_for("conv3x3", ROW "3");
    ASSERT_GIVES(harness, ramp, guint8, 10, 20, 40);
    g_object_set(harness->element, "kernel", "0 0 0  1 0 1  0 0 0", "divisor", 2.0, "offset", 1.0,
                 NULL);
    ASSERT_GIVES(harness, ramp, guint8, 11, 26, 11);
    g_object_set(harness->element, "kernel", "identity, sobel-x", NULL);
    ASSERT_GIVES(harness, ramp, guint8, 6, 11, 21, 21, 31, 0);
    assert_no_error(harness->element);
}
GST_END_TEST

GST_START_TEST(an_application_may_give_the_kernel_as_an_array)
{
    g_autoptr(GstHarness) harness = harness_for("conv3x3", ROW "3");
    g_auto(GValue) array = G_VALUE_INIT;
    fail_unless(
        gst_value_deserialize(g_value_init(&array, GST_TYPE_ARRAY), "<0,0,0,0,0.5,0,0,0,0>"));
    g_object_set_property(G_OBJECT(harness->element), "kernel", &array);
    ASSERT_GIVES(harness, ramp, guint8, 5, 10, 20);
}
GST_END_TEST

GST_START_TEST(a_bad_kernel_while_playing_is_a_warning_and_the_last_one_stays)
{
    g_autoptr(GstHarness) harness = harness_for("conv3x3 offset=1", ROW "3");
    g_object_set(harness->element, "kernel", "1,2", NULL);
    ASSERT_GIVES(harness, ramp, guint8, 11, 21, 41);
    assert_posted(harness->element, GST_MESSAGE_WARNING, "kernel has 2 numbers");
}
GST_END_TEST

GST_START_TEST(the_chosen_method_can_be_read_back)
{
    g_autoptr(GstHarness) harness = harness_for("conv3x3", ROW "3");
    int before, after;
    g_object_get(harness->element, "chosen-method", &before, NULL);
    ASSERT_GIVES(harness, ramp, guint8, 10, 20, 40);
    g_object_get(harness->element, "chosen-method", &after, NULL);
    fail_unless(before == RETICLE_CONV_AUTO && after == RETICLE_CONV_DIRECT);
}
GST_END_TEST

GST_START_TEST(the_weights_and_the_grid_change_while_playing)
{
    g_autoptr(GstHarness) harness = harness_for("dnfr input=epi", ROW "3");
    ASSERT_GIVES(harness, ramp, float, 10, 5, -20);
    g_object_set(harness->element, "w-epi", 2.0, NULL);
    ASSERT_GIVES(harness, ramp, float, 20, 10, -40);
    gst_harness_set_src_caps_str(harness, ROW "2");
    const guint8 pair[] = {1, 4};
    ASSERT_GIVES(harness, pair, float, 6, -6);
}
GST_END_TEST

GST_START_TEST(each_buffer_is_one_state_of_the_files_graph)
{
    fail_unless(g_file_set_contents("edges", "2,0\n", -1, NULL));
    g_autoptr(GstHarness) harness = harness_for("dnfr input=epi edges=edges", ROW "3");
    ASSERT_GIVES(harness, ramp, float, 30, 0, 0);
    const guint8 later[] = {7, 0, 2};
    ASSERT_GIVES(harness, later, float, -5, 0, 0);
}
GST_END_TEST

static Suite *filters_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("filters", &tests);
    tcase_add_test(tests, the_kernel_and_the_size_of_the_bank_change_while_playing);
    tcase_add_test(tests, an_application_may_give_the_kernel_as_an_array);
    tcase_add_test(tests, a_bad_kernel_while_playing_is_a_warning_and_the_last_one_stays);
    tcase_add_test(tests, the_chosen_method_can_be_read_back);
    tcase_add_test(tests, the_weights_and_the_grid_change_while_playing);
    tcase_add_test(tests, each_buffer_is_one_state_of_the_files_graph);
    return suite;
}

GST_CHECK_MAIN(filters)
