/* The kernel checker.
 *
 * A case draws its input from `check->random` and records its output. It runs first on the C
 * reference with one thread, and then on each tier and thread count with the same seed, where the
 * records must be the same bytes. A case also asserts what the kernel's definition says. */
#pragma once

#include <stdbool.h>

#include "core/clock.h"
#include "core/gpu.h"
#include "core/random.h"
#include "core/util.h"

typedef struct {
    ReticleRandom random;
    int round; /* counts from 0, so a case can use it to go through small sizes in turn */
    int n_threads;
    bool is_reference;
    ReticleGpu *gpu; /* for the GPU cases */
} Check;

typedef struct {
    const char *name;
    void (*run)(Check *check);
    int n_rounds; /* 0: a plain test that runs once, on the best tier */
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

#define CHECK_THAT(condition, ...) \
    ((condition) ? (void)0 : check_fail(__FILE__, __LINE__, __VA_ARGS__))
#define CHECK(condition) CHECK_THAT(condition, "%s", #condition)

/* Records output on the reference run, and compares it with that record on the other runs. */
void check_record(const void *data, size_t size);
void check_record_image(const ReticleImage *image);

/* Returns random bytes that are freed after the round. An inaccessible page lies right after or
 * right before them, so that an overrun crashes. */
void *check_alloc(Check *check, size_t size);
/* Returns such bytes as an image with a random stride. */
ReticleImage check_image(Check *check, int width, int height, ReticleFormat format);

/* These return device memory that is freed after the round. check_gpu_image() uploads `image`,
 * with a random stride. */
void *check_gpu_alloc(Check *check, size_t size);
ReticleImage check_gpu_image(Check *check, const ReticleImage *image);
void check_gpu_free_all(ReticleGpu *gpu);
/* These download the device memory `there`. The last two compare it with the host memory `here`. */
void *check_gpu_fetch(Check *check, const void *there, size_t size);
bool check_gpu_equals(Check *check, const void *there, const void *here, size_t size);
bool check_gpu_same_image(Check *check, const ReticleImage *there, const ReticleImage *here);

/* Returns how many bytes the library has allocated so far. */
size_t check_allocated(void);

/* Returns a random number from `low` to `high`, both included. */
int check_int(Check *check, int low, int high);
/* Returns a random size from 1 to `most`. Half of the sizes are near a power of two, where vector
 * loops tend to go wrong. */
int check_awkward(Check *check, int most);

#define PIXEL(image, Type, x, y) (((Type *)reticle_image_row(image, y))[x])

/* Timing, for --bench. Each function runs once per tier. */
void bench_bslz4(Check *check);
void bench_fold(Check *check);
void bench_maps(Check *check);
void bench_score(Check *check);
void bench_search(Check *check);

/* Records one run's time, and returns whether to run again. */
bool bench_again(const char *name, uint64_t start);

#define BENCH(name, statement)                      \
    for (bool again = true; again;) {               \
        const uint64_t start = reticle_clock_now(); \
        statement;                                  \
        again = bench_again(name, start);           \
    }
