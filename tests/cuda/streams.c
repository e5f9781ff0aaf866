/* Checks the streams, events, graphs and pinned memory of kernels/core/cuda. The program has its
 * own copy of that code, whose only kernel is the one in standin/faulty.cu. */
#include "core/cuda/driver.h"
#include "standin/faulty.h"
#include "support.h"

#define SIZE (GPU_THREADS * sizeof(uint32_t))

static ReticleError error;
#define SUCCEEDS(call) fail_unless(call, "%s", error.message)

/* The increase of one of the stand-in's counts since `before`. */
#define SINCE(before, count) (DRIVER(standin_counts)().count - (before).count)

static ReticleGpu *open_gpu(void)
{
    ReticleGpu *gpu = reticle_gpu_new(0, &error);
    SUCCEEDS(gpu && reticle_gpu_use_own_stream(gpu, &error));
    return gpu;
}

/* Queues a kernel that writes 1, 2, 3 and so on. */
static void count_up(ReticleGpu *gpu, uint32_t *words)
{
    FaultyJob job;
    memset(&job, 0, sizeof job);
    job.words = words;
    GPU_LAUNCH(gpu, faulty, faulty, 1, &job);
}

static uint32_t second_word(ReticleGpu *gpu, const uint32_t *words)
{
    uint32_t word;
    SUCCEEDS(reticle_gpu_download(gpu, &word, words + 1, sizeof word, &error));
    return word;
}

/* core/gpu.h promises the default stream. The stand-in aborts if nothing orders the two. */
GST_START_TEST(two_plain_handles_queue_in_one_order)
{
    ReticleGpu *first = reticle_gpu_new(0, NULL), *second = reticle_gpu_new(0, NULL);
    ReticleGpuBlock block = {0};
    count_up(first, reticle_gpu_reserve(first, &block, SIZE, 1));
    fail_unless_equals_int(second_word(second, block.data), 2);
}
GST_END_TEST

GST_START_TEST(an_event_orders_two_streams_and_one_wait_settles_both)
{
    ReticleGpu *writer = open_gpu(), *reader = open_gpu();
    ReticleGpuBlock block = {0};
    count_up(writer, reticle_gpu_reserve(writer, &block, SIZE, 1));
    ReticleGpuEvent *early = reticle_gpu_event_after_work(writer),
                    *late = reticle_gpu_event_after_work(writer);
    reticle_gpu_await(reader, late);
    fail_if(reticle_gpu_event_has_fired(NULL, early));
    fail_unless_equals_int(second_word(reader, block.data), 2);

    const StandinCounts before = DRIVER(standin_counts)();
    fail_unless(reticle_gpu_event_has_fired(writer, early) &&
                reticle_gpu_event_wait(writer, late, NULL) && reticle_gpu_wait(reader, NULL));
    fail_unless_equals_int(SINCE(before, calls), 0);
    fail_unless(before.waits == 1 && before.null_stream_calls == 0);
    reticle_gpu_event_unref(early);
    reticle_gpu_event_unref(late);
}
GST_END_TEST

GST_START_TEST(an_event_outlives_its_gpu)
{
    ReticleGpu *gpu = open_gpu(), *other = open_gpu();
    count_up(gpu, gpu_scratch(gpu, SIZE));
    ReticleGpuEvent *event = reticle_gpu_event_after_work(gpu);
    reticle_gpu_free(gpu);
    reticle_gpu_await(other, event);
    fail_unless(event && reticle_gpu_event_has_fired(other, event));
    reticle_gpu_free(other);
    fail_unless_equals_int(DRIVER(standin_counts)().alive, 0);
    reticle_gpu_event_unref(event);
}
GST_END_TEST

/* Frame after frame, the kernel writes to one of `n_places` in turn. */
static const struct {
    size_t n_places;
    int n_builds, n_calls;
} rotations[] = {{1, 1, 4}, {4, 4, 4}, {9, 4, 5}};

GST_START_TEST(a_graph_is_built_once_and_follows_its_arguments)
{
    const size_t n_places = rotations[__i__].n_places;
    ReticleGpu *gpu = open_gpu();
    ReticleGpuBlock pinned = {0};
    uint32_t *words = gpu_scratch(gpu, n_places * SIZE),
             *result = gpu_reserve_pinned(gpu, &pinned, n_places, SIZE);
    for (size_t frame = 0; frame < 20; frame++) {
        const StandinCounts before = DRIVER(standin_counts)();
        reticle_gpu_hold(gpu);
        gpu_record(gpu);
        reticle_gpu_fill(gpu, words, 0, n_places * SIZE);
        count_up(gpu, words + frame % n_places * GPU_THREADS);
        gpu_transfer(gpu, result, words, n_places * SIZE);
        gpu_replay(gpu);
        SUCCEEDS(reticle_gpu_wait(gpu, &error));
        reticle_gpu_unhold(gpu);
        for (size_t place = 0; place < n_places; place++)
            fail_unless_equals_int(result[place * GPU_THREADS], place == frame % n_places);
        fail_unless(frame < 4 || SINCE(before, calls) <= (uint64_t)rotations[__i__].n_calls);
    }
    fail_unless_equals_int(DRIVER(standin_counts)().graph_builds, rotations[__i__].n_builds);
    gpu_release_pinned(gpu, &pinned);
    reticle_gpu_free(gpu);
    fail_unless_equals_int(DRIVER(standin_counts)().alive, 0);
}
GST_END_TEST

GST_START_TEST(other_work_keeps_its_place_among_recorded_steps)
{
    ReticleGpu *gpu = open_gpu();
    uint32_t *words = gpu_scratch(gpu, 2 * SIZE);
    gpu_record(gpu);
    count_up(gpu, words);
    fail_unless_equals_int(second_word(gpu, words), 2);
    reticle_gpu_fill(gpu, words, 0, SIZE);
    reticle_gpu_upload(gpu, words + 1, &(uint32_t){77}, sizeof *words);
    reticle_gpu_copy(gpu, words + GPU_THREADS, words, SIZE);
    count_up(gpu, words);
    gpu_replay(gpu);
    fail_unless_equals_int(second_word(gpu, words + GPU_THREADS), 77);
}
GST_END_TEST

GST_START_TEST(a_kernel_writes_to_pinned_memory)
{
    ReticleGpu *gpu = open_gpu();
    ReticleGpuBlock pinned = {0};
    uint32_t *words = gpu_reserve_pinned(gpu, &pinned, SIZE, 1);
    count_up(gpu, words);
    SUCCEEDS(reticle_gpu_wait(gpu, &error));
    fail_unless(words[1] == 2 && reticle_gpu_is_pinned(words + 1, SIZE - sizeof *words));
    fail_if(reticle_gpu_is_pinned(words + 1, SIZE));
    gpu_release_pinned(gpu, &pinned);
    fail_if(reticle_gpu_is_pinned(words, 1));
}
GST_END_TEST

GST_START_TEST(only_a_borrowed_pinned_source_is_not_staged)
{
    ReticleGpu *gpu = open_gpu();
    ReticleGpuBlock pinned = {0};
    uint32_t *words = gpu_scratch(gpu, SIZE), *source = gpu_reserve_pinned(gpu, &pinned, SIZE, 1);
    for (uint32_t i = 0; i < GPU_THREADS; i++)
        source[i] = 100 + i;
    /* Each row is one word, so the second row is the source's fourth word. */
    const ReticleImage from = {source, 3 * sizeof *words, 1, 8, RETICLE_FORMAT_U32},
                       to = reticle_image_packed(words, 1, 8, RETICLE_FORMAT_U32);
    fail_unless(reticle_gpu_upload_image_borrowed(gpu, &to, &from));
    fail_unless_equals_int(second_word(gpu, words), 103);
    fail_unless(gpu_upload_concurrently(gpu, words, source, SIZE));
    gpu_join_uploads(gpu);
    fail_unless_equals_int(second_word(gpu, words), 101);
    fail_unless(DRIVER(standin_counts)().uploads == 2 && !DRIVER(standin_counts)().staged_bytes);

    /* core/gpu.h lets the caller reuse any source at once. */
    reticle_gpu_upload(gpu, words, source + 5, 8);
    source[6] = 0;
    fail_unless_equals_int(second_word(gpu, words), 106);
    fail_if(reticle_gpu_upload_borrowed(gpu, words, (uint32_t[]){1, 9}, 8));
    fail_unless_equals_int(second_word(gpu, words), 9);
    fail_unless_equals_int(DRIVER(standin_counts)().staged_bytes, 16);
}
GST_END_TEST

GST_START_TEST(only_a_lack_of_memory_can_be_recovered_from)
{
    ReticleGpu *gpu = open_gpu();
    ReticleGpuBlock large = {0};
    uint32_t *words = gpu_scratch(gpu, SIZE);
    DRIVER(standin_limit_memory)(4 * SIZE);
    fail_unless(!gpu_try_reserve(gpu, &large, 4, SIZE) && reticle_gpu_is_sound(gpu, NULL));

    gpu_record(gpu);
    count_up(gpu, words);
    fail_if(reticle_gpu_reserve(gpu, &large, 4, SIZE));
    reticle_gpu_fill(gpu, words, 0, SIZE);
    gpu_replay(gpu);
    fail_unless(!reticle_gpu_wait(gpu, &error) && error.code == RETICLE_ERROR_NO_MEMORY);
    fail_unless(reticle_gpu_recover(gpu));
    fail_unless_equals_int(second_word(gpu, words), 2);

    DRIVER(standin_fail_call)(DRIVER(standin_counts)().calls + 2);
    reticle_gpu_fill(gpu, words, 0, SIZE);
    fail_if(reticle_gpu_recover(gpu));
}
GST_END_TEST

GST_START_TEST(a_driver_of_an_older_major_version_is_refused_before_it_starts)
{
    const bool is_older = __i__ == 0;
    g_autofree char *version = g_strdup_printf("%d", CUDA_VERSION / 1000 * 1000 - is_older * 960);
    g_setenv("RETICLE_STANDIN_VERSION", version, TRUE);
    fail_unless((reticle_gpu_count(&error) == 0) == is_older);
    fail_unless(!is_older || (strstr(error.message, ".4, but this build needs CUDA") &&
                              DRIVER(standin_counts)().calls == 1));
}
GST_END_TEST

static Suite *streams_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("streams", &tests);
    g_unsetenv("RETICLE_STANDIN_SCHEDULE");
    tcase_add_test(tests, two_plain_handles_queue_in_one_order);
    tcase_add_test(tests, an_event_orders_two_streams_and_one_wait_settles_both);
    tcase_add_test(tests, an_event_outlives_its_gpu);
    tcase_add_loop_test(tests, a_graph_is_built_once_and_follows_its_arguments, 0,
                        G_N_ELEMENTS(rotations));
    tcase_add_test(tests, other_work_keeps_its_place_among_recorded_steps);
    tcase_add_test(tests, a_kernel_writes_to_pinned_memory);
    tcase_add_test(tests, only_a_borrowed_pinned_source_is_not_staged);
    tcase_add_test(tests, only_a_lack_of_memory_can_be_recovered_from);
    tcase_add_loop_test(tests, a_driver_of_an_older_major_version_is_refused_before_it_starts, 0,
                        2);
    return suite;
}

CUDA_CHECK_MAIN(streams, is_emulated())
