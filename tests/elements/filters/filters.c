/* Tests of conv3x3 and dnfr when their settings and caps change while playing. */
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

static const struct {
    const char *launch, *name, *value, *warning;
} bad_conv_values[] = {
    {"conv3x3", "kernel", "1,2", "kernel has 2 numbers"},
    {"conv3x3", "kernel", "", "kernel has 0 numbers"},
    {"conv3x3", "kernel", "emboss", "\"emboss\" is not a finite number"},
    {"conv3x3", "kernel", "blur,box", "downstream cannot take the channels of 2 kernels"},
    {"conv3x3", "divisor", "0", "divisor is 0"},
    {"conv3x3", "divisor", "1e-300", "over the divisor, is not finite"},
    {"conv3x3", "offset", "1e300", "offset is not finite"},
    {"conv3x3 memory-budget=1", "method", "im2col", "memory-budget 1 is too small"},
};

GST_START_TEST(conv3x3_refuses_a_bad_value_while_playing_and_takes_the_next)
{
    g_autoptr(GstHarness) harness = harness_for(bad_conv_values[__i__].launch, ROW "3");
    gst_harness_set_sink_caps_str(harness, "video/x-scalar,channels=1");
    ASSERT_GIVES(harness, ramp, guint8, 10, 20, 40);
    assert_refuses(harness->element, bad_conv_values[__i__].name, bad_conv_values[__i__].value,
                   bad_conv_values[__i__].warning);
    ASSERT_GIVES(harness, ramp, guint8, 10, 20, 40);
    g_object_set(harness->element, "offset", 1.0, NULL);
    ASSERT_GIVES(harness, ramp, guint8, 11, 21, 41);
}
GST_END_TEST

GST_START_TEST(a_bank_whose_results_would_be_too_large_is_refused_while_playing)
{
    g_autoptr(GstHarness) harness =
        harness_for("conv3x3", "video/x-scalar,format=U8,width=20000,height=10000,channels=3");
    assert_refuses(harness->element, "kernel", "blur,box", "the results of 2 kernels together");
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

GST_START_TEST(setting_edges_again_reads_the_file_again_and_nothing_else_does)
{
    fail_unless(g_file_set_contents("edges", "2,0\n", -1, NULL));
    g_autoptr(GstHarness) harness = harness_for("dnfr input=epi edges=edges", ROW "3");
    ASSERT_GIVES(harness, ramp, float, 30, 0, 0);
    fail_unless(g_file_set_contents("edges", "0,1\n", -1, NULL));
    g_object_set(harness->element, "symmetric", TRUE, NULL);
    ASSERT_GIVES(harness, ramp, float, 30, 0, -30);
    g_object_set(harness->element, "edges", "edges", NULL);
    ASSERT_GIVES(harness, ramp, float, 10, -10, 0);

    fail_unless(g_file_set_contents("edges", "source,target\n", -1, NULL));
    g_object_set(harness->element, "edges", "edges", NULL);
    assert_posted(harness->element, GST_MESSAGE_WARNING, "has no edges");
    ASSERT_GIVES(harness, ramp, float, 0, 0, 0);
    g_object_set(harness->element, "edges", NULL, NULL);
    ASSERT_GIVES(harness, ramp, float, 10, 5, -20);
}
GST_END_TEST

GST_START_TEST(dnfr_refuses_a_bad_edge_list_while_playing_and_keeps_its_graph)
{
    fail_unless(g_file_set_contents("edges", "2,0\n", -1, NULL));
    fail_unless(g_file_set_contents("large", "0,1\n3,0\n", -1, NULL));
    fail_unless(g_file_set_contents("text", "0,1\n1,x\n", -1, NULL));
    g_autoptr(GstHarness) harness = harness_for("dnfr input=epi edges=edges", ROW "3");
    ASSERT_GIVES(harness, ramp, float, 30, 0, 0);
    assert_refuses(harness->element, "edges", "absent", "absent: No such file");
    assert_refuses(harness->element, "edges", ".", "not a regular file");
    assert_refuses(harness->element, "edges", "large", "line 2: node 3 is outside the frame");
    assert_refuses(harness->element, "edges", "text", "line 2: \"x\" is not a whole number");
    g_object_set(harness->element, "w-epi", 2.0, NULL);
    ASSERT_GIVES(harness, ramp, float, 60, 0, 0);
}
GST_END_TEST

static Suite *filters_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("filters", &tests);
    tcase_add_test(tests, the_kernel_and_the_size_of_the_bank_change_while_playing);
    tcase_add_test(tests, an_application_may_give_the_kernel_as_an_array);
    tcase_add_loop_test(tests, conv3x3_refuses_a_bad_value_while_playing_and_takes_the_next, 0,
                        G_N_ELEMENTS(bad_conv_values));
    tcase_add_test(tests, a_bank_whose_results_would_be_too_large_is_refused_while_playing);
    tcase_add_test(tests, the_chosen_method_can_be_read_back);
    tcase_add_test(tests, the_weights_and_the_grid_change_while_playing);
    tcase_add_test(tests, each_buffer_is_one_state_of_the_files_graph);
    tcase_add_test(tests, setting_edges_again_reads_the_file_again_and_nothing_else_does);
    tcase_add_test(tests, dnfr_refuses_a_bad_edge_list_while_playing_and_keeps_its_graph);
    return suite;
}

GST_CHECK_MAIN(filters)
