/* check-kernels [--seed N] [--bench | --gpu] [PART OF A NAME]
 *
 * The kernel checker's main program. It prints TAP, one line per case and tier. With --bench it
 * times the kernels instead, and with
 * --gpu it checks the CUDA kernels. */
#include "check.h"

#include <assert.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "config.h"
#include "core/cpu.h"
#include "core/cuda/async.h"
#include "core/memory.h"

#if HAVE_NEON
static const char *const tiers[] = {"c", "orc", "neon"};
#else
static const char *const tiers[] = {"c", "orc", "avx2", "avx512-nogfni", "avx512"};
#endif

static struct {
    const CheckCase *cases;
    bool on_gpu;
} lists[128];
static size_t n_lists;

void check_register(const CheckCase *cases, bool on_gpu)
{
    assert(n_lists < N_ELEMENTS(lists));
    lists[n_lists].cases = cases;
    lists[n_lists++].on_gpu = on_gpu;
}

static jmp_buf case_exit;
static char failure[512];
static const char *skip_reason;

void check_fail(const char *file, int line, const char *format, ...)
{
    const int used = snprintf(failure, sizeof failure, "%s:%d: ", file, line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure + used, sizeof failure - (size_t)used, format, arguments);
    va_end(arguments);
    longjmp(case_exit, 1);
}

void check_skip(const char *reason)
{
    skip_reason = reason;
    longjmp(case_exit, 1);
}

/* A child that runs for this many seconds is taken to hang. */
#define CHILD_SECONDS 300

/* Runs `run` in a child, and returns its wait status. `output` receives the start of its output. */
static int run_child(Check *check, void (*run)(Check *), char *output, size_t size)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    fflush(stdout);
    const pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        alarm(CHILD_SECONDS);
        if (setjmp(case_exit)) {
            dprintf(STDERR_FILENO, "%s", skip_reason ? "a child cannot skip" : failure);
            _exit(1);
        }
        run(check);
        _exit(0);
    }
    close(ends[1]);
    FILE *stream = fdopen(ends[0], "r");
    output[fread(output, 1, size - 1, stream)] = '\0';
    while (fgetc(stream) != EOF) {
    }
    fclose(stream);
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    return status;
}

static void *wait_at_barrier(void *barrier)
{
    pthread_barrier_wait(barrier);
    return NULL;
}

static void start_a_thread(Check *check)
{
    pthread_barrier_t barrier;
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 1);
    CHECK(pthread_create(&thread, NULL, wait_at_barrier, &barrier) == 0);
    pthread_join(thread, NULL);
}

/* Returns whether the child of a process that has several threads can start a thread. The probe
 * uses none of the library, so a fault of the library cannot turn into a skip. */
static bool probe_threads_after_fork(Check *check)
{
    pthread_barrier_t barrier;
    pthread_t thread;
    char output[sizeof failure];
    pthread_barrier_init(&barrier, NULL, 2);
    CHECK(pthread_create(&thread, NULL, wait_at_barrier, &barrier) == 0);
    const int status = run_child(check, start_a_thread, output, sizeof output);
    pthread_barrier_wait(&barrier);
    pthread_join(thread, NULL);
    pthread_barrier_destroy(&barrier);
    return status == 0;
}

void check_in_child(Check *check, void (*run)(Check *check))
{
    static bool has_probed, can_start_threads;
    if (!has_probed)
        can_start_threads = probe_threads_after_fork(check);
    has_probed = true;
    if (!can_start_threads)
        check_skip(
            "a forked child cannot start threads here, as under ThreadSanitizer or qemu-user");
    char output[sizeof failure];
    const int status = run_child(check, run, output, sizeof output);
    CHECK_THAT(status == 0, "the child ended with status %#x: %s", status, output);
}

bool check_aborts(Check *check, void (*run)(Check *check), const char *text)
{
    char output[sizeof failure];
    const int status = run_child(check, run, output, sizeof output);
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT && strstr(output, text);
}

static struct {
    ReticleScratch bytes;
    size_t size, compared;
    bool writing;
} records;

void check_record(const void *data, size_t size)
{
    if (size == 0)
        return;
    if (records.writing) {
        CHECK(reticle_scratch_extend(&records.bytes, records.size + size, 1, NULL));
        memcpy((uint8_t *)records.bytes.data + records.size, data, size);
        records.size += size;
        return;
    }
    CHECK_THAT(records.compared + size <= records.size &&
                   memcmp((uint8_t *)records.bytes.data + records.compared, data, size) == 0,
               "the output differs from the C reference's, in the %zu bytes from %zu on", size,
               records.compared);
    records.compared += size;
}

void check_record_image(const ReticleImage *image)
{
    for (int y = 0; y < image->height; y++)
        check_record(reticle_image_row(image, y),
                     (size_t)image->width * reticle_format_info(image->format)->size);
}

static struct {
    void *start;
    size_t size;
} mappings[1024];
static size_t n_mappings;

void *check_alloc(Check *check, size_t size)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), usable = round_up(size + 1, page);
    uint8_t *start = mmap(NULL, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED && n_mappings < N_ELEMENTS(mappings) &&
          mprotect(start + page, usable, PROT_READ | PROT_WRITE) == 0);
    mappings[n_mappings].start = start;
    mappings[n_mappings++].size = usable + 2 * page;
    for (size_t i = 0; i < usable / 8; i++)
        ((uint64_t *)(start + page))[i] = reticle_random_bits(&check->random);
    return start + page + (check_int(check, 0, 3) ? usable - size : 0);
}

static void free_all(void)
{
    for (; n_mappings > 0; n_mappings--)
        munmap(mappings[n_mappings - 1].start, mappings[n_mappings - 1].size);
}

ReticleImage check_image(Check *check, int width, int height, ReticleFormat format)
{
    ReticleImage image = reticle_image_packed(NULL, width, height, format);
    const ptrdiff_t row_size = image.stride;
    if (check_int(check, 0, 1))
        image.stride += (ptrdiff_t)reticle_format_info(format)->size * check_int(check, 1, 9);
    image.data = check_alloc(check, (size_t)(image.stride * (height - 1) + row_size));
    return image;
}

static atomic_size_t allocated;

/* The linker's --wrap option redirects the library's calls to __wrap_posix_memalign(). */
int __real_posix_memalign(void **memory, size_t alignment, size_t size);
int __wrap_posix_memalign(void **memory, size_t alignment, size_t size);

int __wrap_posix_memalign(void **memory, size_t alignment, size_t size)
{
    allocated += size;
    return __real_posix_memalign(memory, alignment, size);
}

size_t check_allocated(void)
{
    return allocated;
}

int check_int(Check *check, int low, int high)
{
    return low + (int)(reticle_random_bits(&check->random) % (uint64_t)(high - low + 1));
}

int check_awkward(Check *check, int max)
{
    const int power = 1 << check_int(check, 0, 8), near = power + check_int(check, -1, 2),
              any = check_int(check, 1, max);
    return check_int(check, 0, 1) ? clamp_int(near, 1, max) : any;
}

/* Returns false if this machine lacks the tier. A lower one is then in use. */
static bool use_tier(size_t tier)
{
    return reticle_cpu_set_cap(tiers[tier], NULL) && strcmp(reticle_cpu_name(), tiers[tier]) == 0;
}

/* Runs one round, and returns false if it failed. If it was skipped, `skip_reason` is set. */
static bool passes(void (*run)(Check *), Check check)
{
    skip_reason = NULL;
    records.writing = check.is_reference;
    records.compared = 0;
    if (records.writing)
        records.size = 0;
    if (setjmp(case_exit)) {
        free_all();
        return skip_reason != NULL;
    }
    run(&check);
    CHECK_THAT(records.writing || records.compared == records.size,
               "there is less output than the C reference's");
    free_all();
    return true;
}

static int n_reported, n_failed;

static void report(const CheckCase *test, const char *tier, const char *problem,
                   const char *skipped)
{
    n_failed += problem != NULL;
    printf("%sok %d - %s", problem ? "not " : "", ++n_reported, test->name);
    if (tier)
        printf(", %s", tier);
    if (skipped && !problem)
        printf(" # SKIP %s", skipped);
    putchar('\n');
    if (problem)
        printf("# %s\n", problem);
    fflush(stdout);
}

static int rounds_of(const CheckCase *test)
{
    return getenv("RETICLE_TEST_BRIEF") ? (test->n_rounds + 3) / 4 : test->n_rounds;
}

static void run_case(const CheckCase *test, uint64_t seed)
{
    if (test->n_rounds == 0) {
        use_tier(N_ELEMENTS(tiers) - 1);
        const bool passed = passes(test->run, (Check){{seed}, 0, 0, true, NULL});
        report(test, NULL, passed ? NULL : failure, skip_reason);
        return;
    }
    char problems[N_ELEMENTS(tiers)][sizeof failure + 64] = {0};
    for (int round = 0; round < rounds_of(test) && !problems[0][0]; round++) {
        for (size_t run = 0; run < 2 * N_ELEMENTS(tiers); run++) {
            const size_t tier = run / 2;
            const Check check = {reticle_random_fork((ReticleRandom){seed}, (uint64_t)round), round,
                                 run % 2 ? 3 : 1, run == 0, NULL};
            if (!problems[tier][0] && use_tier(tier) && !passes(test->run, check))
                snprintf(problems[tier], sizeof problems[tier], "round %d, %d threads: %s", round,
                         check.n_threads, failure);
        }
    }
    for (size_t tier = 0; tier < N_ELEMENTS(tiers); tier++)
        report(test, tiers[tier], problems[tier][0] ? problems[tier] : NULL,
               use_tier(tier) ? skip_reason : "not on this machine");
}

static void run_gpu_case(const CheckCase *test, uint64_t seed)
{
    ReticleGpu *gpu = reticle_gpu_new(0, NULL);
    char problem[sizeof failure + 64] = "";
    use_tier(0);
    /* The elements run the kernels on such a stream. If this fails, so does the case. */
    if (gpu)
        reticle_gpu_use_own_stream(gpu, NULL);
    for (int round = 0; gpu && round < test->n_rounds && !*problem; round++) {
        const ReticleRandom random = reticle_random_fork((ReticleRandom){seed}, (uint64_t)round);
        if (!passes(test->run, (Check){random, round, 1, true, gpu}))
            snprintf(problem, sizeof problem, "round %d: %s", round, failure);
        check_gpu_free_all(gpu);
    }
    report(test, NULL, *problem ? problem : NULL, gpu ? skip_reason : "not on this machine");
    reticle_gpu_free(gpu);
}

/* Each benchmark runs for at least this long and this often, and its fastest run is reported. */
#define BENCH_NANOSECONDS 60000000
#define BENCH_MIN_RUNS 3

static struct {
    const char *name;
    uint64_t best[N_ELEMENTS(tiers)], spent;
    int n_runs;
} timings[64];
static size_t bench_tier;

bool bench_again(const char *name, uint64_t start)
{
    const uint64_t elapsed = reticle_clock_now() - start;
    size_t row = 0;
    while (timings[row].name && strcmp(timings[row].name, name) != 0)
        row++;
    uint64_t *best = &timings[row].best[bench_tier];
    if (*best == 0)
        timings[row].spent = (uint64_t)(timings[row].n_runs = 0);
    timings[row].name = name;
    *best = *best && *best < elapsed ? *best : elapsed + 1;
    timings[row].spent += elapsed;
    return ++timings[row].n_runs < BENCH_MIN_RUNS || timings[row].spent < BENCH_NANOSECONDS;
}

static int run_benchmarks(uint64_t seed)
{
    void (*const benchmarks[])(Check *) = {bench_bslz4, bench_fold, bench_maps, bench_score,
                                           bench_search};
    printf("\n%-46s", "Kernels, one thread unless said; best us");
    for (bench_tier = 0; bench_tier < N_ELEMENTS(tiers); bench_tier++) {
        printf("%14s", tiers[bench_tier]);
        for (size_t i = 0; use_tier(bench_tier) && i < N_ELEMENTS(benchmarks); i++) {
            if (!passes(benchmarks[i], (Check){{seed}, 0, 1, true, NULL})) {
                puts(failure);
                return 1;
            }
        }
    }
    for (size_t row = 0; timings[row].name; row++) {
        printf("\n%-46s", timings[row].name);
        for (size_t tier = 0; tier < N_ELEMENTS(tiers); tier++)
            if (timings[row].best[tier])
                printf("%14.1f", (double)timings[row].best[tier] / 1e3);
    }
    puts("");
    return 0;
}

int main(int argc, char **argv)
{
    uint64_t seed = 1;
    const char *filter = "";
    bool bench = false, on_gpu = false;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--seed") == 0 && i + 1 < argc)
            seed = strtoull(argv[++i], NULL, 10);
        else if (strcmp(argv[i], "--bench") == 0)
            bench = true;
        else if (strcmp(argv[i], "--gpu") == 0)
            on_gpu = true;
        else
            filter = argv[i];
    }
    if (bench)
        return run_benchmarks(seed);
    for (size_t i = 0; i < n_lists; i++) {
        if (lists[i].on_gpu != on_gpu)
            continue;
        for (const CheckCase *test = lists[i].cases; test->name; test++)
            if (strstr(test->name, filter))
                (on_gpu ? run_gpu_case : run_case)(test, seed);
    }
    printf("1..%d\n", n_reported);
    return n_failed > 0 || n_reported == 0;
}
