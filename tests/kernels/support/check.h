/* The kernel checker.
 *
 * A case draws its input from `check->random`, and records its output with check_record(). It runs
 * first on the C reference with one thread, and then with the same seed on each tier and thread
 * count, where it must record the same bytes. A case also checks the output against the kernel's
 * definition. */
#pragma once

#include <stdbool.h>

#include "core/clock.h"
#include "core/gpu.h"
#include "core/random.h"
#include "core/util.h"

typedef struct {
    ReticleRandom random;
    int round; /* counts from 0; a case may use early rounds to go through small sizes */
    int n_threads;
    bool is_reference;
    ReticleGpu *gpu; /* NULL except in GPU cases */
} Check;

typedef struct {
    const char *name;
    void (*run)(Check *check);
    int n_rounds; /* 0 for a plain test that runs once, on the best tier */
} CheckCase;

/* A test file adds its cases to the checker by naming their list, which ends with an empty case.
 * GPU cases run only with --gpu, and each compares the GPU with the C reference by itself. */
#define CHECK_REGISTER(cases) CHECK_REGISTER_LIST(cases, false)
#define CHECK_REGISTER_GPU(cases) CHECK_REGISTER_LIST(cases, true)
#define CHECK_REGISTER_LIST(cases, on_gpu)                          \
    __attribute__((constructor)) static void register_##cases(void) \
    {                                                               \
        check_register(cases, on_gpu);                              \
    }
void check_register(const CheckCase *cases, bool on_gpu);

/* Ends the case as failed. */
__attribute__((noreturn, format(printf, 3, 4))) void check_fail(const char *file, int line,
                                                                const char *format, ...);

/* Ends the case as skipped. `reason` must be a string literal. */
__attribute__((noreturn)) void check_skip(const char *reason);

/* Runs part of a case in a forked child. The case fails if the child fails, crashes or hangs. It is
 * skipped where a forked child cannot start threads, as under ThreadSanitizer and qemu-user 7. */
void check_in_child(Check *check, void (*run)(Check *check));

/* Returns whether `run`, in a forked child, aborts and prints `text` to stderr. */
bool check_aborts(Check *check, void (*run)(Check *check), const char *text);

#define CHECK_THAT(condition, ...) \
    ((condition) ? (void)0 : check_fail(__FILE__, __LINE__, __VA_ARGS__))
#define CHECK(condition) CHECK_THAT(condition, "%s", #condition)

/* On the C reference, these store output. On every other run, they compare it with what was
 * stored. */
void check_record(const void *data, size_t size);
void check_record_image(const ReticleImage *image);

/* Returns random bytes that are freed after the round. A guard page lies directly after or before
 * them. */
void *check_alloc(Check *check, size_t size);
/* Like check_alloc(), for an image with a random stride. */
ReticleImage check_image(Check *check, int width, int height, ReticleFormat format);

/* Both return device memory that is freed after the round. The image is a copy with a random
 * stride. */
void *check_gpu_alloc(Check *check, size_t size);
ReticleImage check_gpu_image(Check *check, const ReticleImage *image);
void check_gpu_free_all(ReticleGpu *gpu);
/* These functions download `device`, and return it or compare it with `host`. */
void *check_gpu_fetch(Check *check, const void *device, size_t size);
bool check_gpu_equals(Check *check, const void *device, const void *host, size_t size);
bool check_gpu_same_image(Check *check, const ReticleImage *device, const ReticleImage *host);

/* Returns the total of the bytes that the library has allocated so far. */
size_t check_allocated(void);

/* Returns a random integer from `low` to `high`, both included. */
int check_int(Check *check, int low, int high);
/* Returns a size from 1 to `max`. Half of the time it is close to a power of two, where vector
 * loops have their edge cases. */
int check_awkward(Check *check, int max);

#define PIXEL(image, Type, x, y) (((Type *)reticle_image_row(image, y))[x])

/* The benchmarks of --bench. Each function runs once per tier. */
void bench_bslz4(Check *check);
void bench_fold(Check *check);
void bench_maps(Check *check);
void bench_score(Check *check);
void bench_search(Check *check);

/* Records the time of one run, and returns whether to run again. */
bool bench_again(const char *name, uint64_t start);

#define BENCH(name, statement)                      \
    for (bool again = true; again;) {               \
        const uint64_t start = reticle_clock_now(); \
        statement;                                  \
        again = bench_again(name, start);           \
    }
