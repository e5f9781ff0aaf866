/* Checks when backend=auto takes a GPU, and which GPU an element takes. */
#include "support.h"

#define DETECTOR "detectortestsrc num-buffers=2 ! video/x-bslz4,width=200,height=150 ! "
#define CAMERA "pm2dtestsrc num-buffers=2 ! video/x-raw,width=400,height=300 ! "
#define RADIAL "radialprofile bins=9 unit=pixels beam-x=9 beam-y=9 solid-angle=false"
#define ON_GPU_FRAMES DETECTOR "bslz4decode backend=cuda ! " ON_DEVICE("video/x-scalar") " ! "
#define ON_GPU_PICTURES CAMERA "conv3x3 backend=cuda ! " ON_DEVICE("video/x-raw") " ! "

static const struct {
    const char *on_host, *on_gpu, *element;
} elements[] = {
    {DETECTOR, NULL, "bslz4decode"},
    /* No caps filter is needed, since framefold asks for GPU memory first. */
    {DETECTOR, DETECTOR "bslz4decode backend=cuda ! ", "framefold"},
    {DETECTOR, ON_GPU_FRAMES "queue ! ", "spotfind"},
    {DETECTOR, ON_GPU_FRAMES, RADIAL},
    {CAMERA, ON_GPU_PICTURES, "pm2dspread"},
    {CAMERA, ON_GPU_PICTURES, "pm2dmatch model=part.png angle-min=0 angle-max=5"},
    {CAMERA, ON_GPU_FRAMES, "conv3x3"},
    {CAMERA, ON_GPU_FRAMES, "dnfr"},
};

/* A neighbour that takes GPU memory, as the second element does, is no reason to upload. */
GST_START_TEST(auto_does_not_start_cuda_for_frames_in_system_memory)
{
    const char *element = elements[__i__].element;
    g_autofree char *launch =
        g_strdup_printf("%s%s ! %s ! fakesink", elements[__i__].on_host, element, element);
    assert_runs(launch);
    fail_unless_equals_uint64(DRIVER(standin_counts)().calls, 0);
}
GST_END_TEST

GST_START_TEST(auto_takes_the_gpu_for_frames_that_are_on_it)
{
    const char *source = elements[__i__].on_gpu, *element = elements[__i__].element;
    g_autofree char *on_cpu = g_strconcat(source, element, " backend=cpu ! fakesink", NULL),
                    *launch = g_strconcat(source, element, " ! fakesink", NULL);
    assert_runs(launch); /* the first run includes the self-tests */
    fail_unless(counts_of(launch).launches[0] > counts_of(on_cpu).launches[0]);
}
GST_END_TEST

GST_START_TEST(auto_takes_the_gpu_if_downstream_takes_nothing_else)
{
    const char *launch = CAMERA "conv3x3 ! " ON_DEVICE("video/x-raw") " ! fakesink";
    if (__i__ == 0) {
        fail_unless(counts_of(launch).launches[0] > 0);
    } else {
        g_setenv("CUDA_VISIBLE_DEVICES", "", TRUE);
        assert_fails(launch, "downstream takes only GPU memory");
    }
}
GST_END_TEST

/* The upstream element's frames still fit, and the second element's results do not. */
GST_START_TEST(auto_leaves_a_full_gpu_even_for_frames_that_are_on_it)
{
#define BANK "conv3x3 kernel=box,blur,sharpen,laplace,sobel-x,sobel-y"
    g_autoptr(GPtrArray) expected = output_of(CAMERA "conv3x3 ! " BANK);
    DRIVER(standin_limit_memory)((uint64_t)5 * 400 * 300);
    g_autoptr(Pipeline) pipeline = pipeline_new(ON_GPU_PICTURES BANK " ! fakesink name=end");
    g_autoptr(GPtrArray) frames = collect_at(pipeline, "end");
    assert_plays(pipeline);
    fail_unless_equals_int(frames->len, 2);
    for (guint i = 0; i < frames->len; i++)
        assert_same_bytes(frames->pdata[i], expected->pdata[i]);
    assert_fails(ON_GPU_PICTURES BANK " backend=cuda ! fakesink", "cannot allocate");
}
GST_END_TEST

GST_START_TEST(an_unknown_value_of_the_variable_is_an_error)
{
    g_setenv("RETICLE_GPU", "yes", TRUE);
    assert_fails(CAMERA "conv3x3 ! fakesink", "RETICLE_GPU: \"yes\"");
}
GST_END_TEST

#define DECODE "bslz4decode backend=cuda"

static const struct {
    const char *variable, *rank, *elements;
    int device;
} ranks[] = {
    {"OMPI_COMM_WORLD_LOCAL_RANK", "1", DECODE " ! framefold", 1},
    {"OMPI_COMM_WORLD_LOCAL_RANK", "2", DECODE, 0},
    {"MPI_LOCALRANKID", "3", DECODE, 1},
    {"SLURM_LOCALID", "1", DECODE, 1},
    {"SLURM_LOCALID", "first", DECODE, 0},
    {"SLURM_LOCALID", "1", DECODE " cuda-device-id=0", 0},
    /* The last element starts first, and the other joins its context. */
    {"SLURM_LOCALID", "1", DECODE " ! framefold backend=cuda cuda-device-id=0", 0},
};

GST_START_TEST(the_ranks_of_a_node_take_its_gpus_in_turn)
{
    g_setenv(ranks[__i__].variable, ranks[__i__].rank, TRUE);
    g_autofree char *launch = g_strconcat(DETECTOR, ranks[__i__].elements, " ! fakesink", NULL);
    const StandinCounts counts = counts_of(launch);
    const int device = ranks[__i__].device;
    fail_unless(counts.launches[device] > 0 && counts.launches[1 - device] == 0);
}
GST_END_TEST

static Suite *choice_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("choice", &tests);
    g_unsetenv("RETICLE_GPU");
    tcase_add_loop_test(tests, auto_does_not_start_cuda_for_frames_in_system_memory, 0,
                        G_N_ELEMENTS(elements));
    tcase_add_loop_test(tests, auto_takes_the_gpu_for_frames_that_are_on_it, 1,
                        G_N_ELEMENTS(elements));
    tcase_add_loop_test(tests, auto_takes_the_gpu_if_downstream_takes_nothing_else, 0, 2);
    tcase_add_test(tests, auto_leaves_a_full_gpu_even_for_frames_that_are_on_it);
    tcase_add_test(tests, an_unknown_value_of_the_variable_is_an_error);
    tcase_add_loop_test(tests, the_ranks_of_a_node_take_its_gpus_in_turn, 0, G_N_ELEMENTS(ranks));
    return suite;
}

CUDA_CHECK_MAIN(choice, is_emulated())
