#include <dirent.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "check.h"
#include "core/convert.h"
#include "core/cpu.h"
#include "core/memory.h"
#include "core/parallel.h"

#define N_TASKS 500

typedef struct {
    int n_threads;
    bool nested;
    atomic_int runs[N_TASKS], in_slot[RETICLE_MAX_THREADS], faults;
} Tally;

static bool tally_is_right(int n_threads, bool nested);

static void tally_task(void *context, size_t index, int slot)
{
    Tally *tally = context;
    tally->faults +=
        slot >= reticle_parallel_slots(tally->n_threads) || tally->in_slot[slot]++ != 0;
    tally->runs[index]++;
    if (tally->nested && index % 50 == 0)
        tally->faults += !tally_is_right(0, false);
    tally->in_slot[slot]--;
}

static bool tally_is_right(int n_threads, bool nested)
{
    Tally tally = {.n_threads = n_threads, .nested = nested};
    reticle_parallel_for(n_threads, N_TASKS, tally_task, &tally);
    for (int i = 0; i < N_TASKS; i++)
        tally.faults += tally.runs[i] != 1;
    return tally.faults == 0;
}

static void *call_repeatedly(void *faults)
{
    for (int i = 0; i < 200; i++)
        *(atomic_int *)faults += !tally_is_right(i % 4, i % 10 == 0);
    return NULL;
}

static int count_threads(void)
{
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks);
    int n = 0;
    for (const struct dirent *entry; (entry = readdir(tasks));)
        n += entry->d_name[0] != '.';
    closedir(tasks);
    return n;
}

static void the_pool_stays_within_the_cores(Check *check)
{
    const int before = count_threads();
    CHECK(tally_is_right(1000, true));
    CHECK(count_threads() - before <= reticle_parallel_slots(0) - 1);
    CHECK(reticle_parallel_slots(1) == 1);
}

static void many_callers_share_the_pool(Check *check)
{
    pthread_t callers[6];
    atomic_int faults = 0;
    for (size_t i = 0; i < N_ELEMENTS(callers); i++)
        CHECK(pthread_create(&callers[i], NULL, call_repeatedly, &faults) == 0);
    for (size_t i = 0; i < N_ELEMENTS(callers); i++)
        pthread_join(callers[i], NULL);
    CHECK(faults == 0);
}

/* Each task waits, for a while, until another one runs at the same time. */
static void meet(void *context, size_t index, int slot)
{
    atomic_int *counts = context;
    const uint64_t deadline = reticle_clock_now() + 20000000000U;
    counts[0]++;
    while (counts[0] < reticle_parallel_slots(2) && !reticle_clock_passed(deadline)) {
    }
    counts[1] += !reticle_clock_passed(deadline);
}

static void tasks_really_run_side_by_side(Check *check)
{
    atomic_int counts[2] = {0};
    reticle_parallel_for(2, 2, meet, counts);
    CHECK(counts[1] == 2);
}

static void allocation_is_aligned_and_checked(Check *check)
{
    for (size_t size = 0; size < 9000000; size = 3 * size + 1) {
        void *memory = reticle_alloc(size, 1, NULL);
        CHECK(memory && (uintptr_t)memory % RETICLE_ALIGNMENT == 0);
        reticle_free(memory);
    }
    ReticleError error;
    CHECK(!reticle_alloc(SIZE_MAX / 2 + 2, 2, &error) && error.code == RETICLE_ERROR_TOO_LARGE);
    CHECK(!reticle_alloc((size_t)1 << 60, 1, &error) && error.code == RETICLE_ERROR_NO_MEMORY);
    CHECK(!reticle_image_check_size(65536, 65536, &error) && error.code == RETICLE_ERROR_TOO_LARGE);
    CHECK(!reticle_image_check_size(0, 5, &error) &&
          reticle_image_check_size(32768, 32768, &error));

    ReticleScratch list = {0};
    for (int n = 1; n < 1000; n++)
        ((int *)reticle_scratch_extend(&list, (size_t)n, sizeof(int), NULL))[n - 1] = n;
    for (int n = 1; n < 1000; n++)
        CHECK(((int *)list.data)[n - 1] == n);
    reticle_scratch_clear(&list);
}

static void the_cap_lowers_the_tier(Check *check)
{
    ReticleError error;
    CHECK(reticle_cpu_set_cap("avx2", &error) &&
          !(reticle_cpu_flags() & (RETICLE_CPU_AVX512 | RETICLE_CPU_GFNI)));
    CHECK(reticle_cpu_set_cap("c", &error) && reticle_cpu_flags() == 0);
    CHECK(!reticle_cpu_set_cap("sse9", &error) && strstr(error.message, "sse9") &&
          reticle_cpu_flags() == 0);
}

static void a_long_context_leaves_the_cause(Check *check)
{
    char path[5000] = {0};
    memset(path, 'x', sizeof path - 1);
    ReticleError error;
    reticle_error_set(&error, RETICLE_ERROR_READ, "the cause");
    reticle_error_prefix(&error, "%s", path);
    CHECK(error.code == RETICLE_ERROR_READ && strstr(error.message, "xxx: the cause"));
}

static void sentinels_are_parsed_strictly(Check *check)
{
    ReticleSentinel sentinel;
    CHECK(reticle_sentinel_parse("-32768", RETICLE_FORMAT_S16, &sentinel, NULL) &&
          sentinel.enabled && sentinel.value == -32768);
    CHECK(reticle_sentinel_parse("4294967295", RETICLE_FORMAT_U32, &sentinel, NULL) &&
          sentinel.value == UINT32_MAX);
    CHECK(reticle_sentinel_parse("none", RETICLE_FORMAT_U8, &sentinel, NULL) && !sentinel.enabled);
    const char *const refused[] = {"", "256", "-1", "0x10", "12abc", "1.5", "99999999999999999999"};
    for (size_t i = 0; i < N_ELEMENTS(refused); i++)
        CHECK_THAT(!reticle_sentinel_parse(refused[i], RETICLE_FORMAT_U8, &sentinel, NULL),
                   "took \"%s\"", refused[i]);
}

static void ten_bit_data_keeps_its_contrast(Check *check)
{
    /* With a hot pixel and a dead one. */
    uint16_t wide[] = {40, 40, 550, 65535, 550, 0, 550, 1060, 1060};
    uint8_t narrow[N_ELEMENTS(wide)];
    const ReticleImage source = reticle_image_packed(wide, N_ELEMENTS(wide), 1, RETICLE_FORMAT_U16),
                       destination =
                           reticle_image_packed(narrow, N_ELEMENTS(wide), 1, RETICLE_FORMAT_U8);
    CHECK(reticle_convert_to_8bit(&source, &destination, 1) == 0.25F);
    CHECK(memcmp(narrow, (uint8_t[]){0, 0, 128, 255, 128, 0, 128, 255, 255}, sizeof narrow) == 0);
}

static void narrowing_keeps_to_its_gain(Check *check)
{
    const int width = check_awkward(check, 200) + 3, height = check_awkward(check, 300),
              span = (1 << (4 + check->round % 13)) - 1,
              low = check_int(check, 0, UINT16_MAX - span);
    const ReticleImage wide = check_image(check, width, height, RETICLE_FORMAT_U16),
                       narrow = check_image(check, width, height, RETICLE_FORMAT_U8);
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            PIXEL(&wide, LooseU16, x, y) =
                (uint16_t)(low + (x < 4 ? x / 2 * span : check_int(check, 0, span)));
    const float gain = reticle_convert_to_8bit(&wide, &narrow, check->n_threads);
    check_record_image(&narrow);
    CHECK(gain <= 1 && gain * (float)max_int(span, UINT8_MAX) > 254);
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            CHECK(fabsf((float)(PIXEL(&wide, LooseU16, x, y) - low) * gain -
                        (float)PIXEL(&narrow, uint8_t, x, y)) <= 1);
}

static const CheckCase core_cases[] = {
    {"core: the pool stays within the cores", the_pool_stays_within_the_cores, 0},
    {"core: many callers share the pool, nested too", many_callers_share_the_pool, 0},
    {"core: tasks really run side by side", tasks_really_run_side_by_side, 0},
    {"core: allocation is aligned and checked", allocation_is_aligned_and_checked, 0},
    {"core: the cap lowers the tier", the_cap_lowers_the_tier, 0},
    {"core: a long context leaves the cause", a_long_context_leaves_the_cause, 0},
    {"core: sentinels are parsed strictly", sentinels_are_parsed_strictly, 0},
    {"core: 10-bit data keeps its contrast", ten_bit_data_keeps_its_contrast, 0},
    {"core: narrowing keeps to its gain", narrowing_keeps_to_its_gain, 39},
    {0},
};
CHECK_REGISTER(core_cases)
