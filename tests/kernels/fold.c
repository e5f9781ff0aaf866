/* The plain and the fused fold, against the definition of a projection. */
#include <string.h>

#include "bslz4/bslz4.h"
#include "check.h"
#include "config.h"
#include "core/cpu.h"
#include "fold/fused.h"

#define MAX_FRAMES 140

typedef struct {
    ReticleImage frames[MAX_FRAMES];
    int n_frames;
    ReticleSentinel sentinel;
} Run;

static int64_t get(const void *pixels, size_t i, ReticleFormat format)
{
    const ReticleFormatInfo *info = reticle_format_info(format);
    uint32_t bits = 0;
    memcpy(&bits, (const uint8_t *)pixels + i * info->size, info->size);
    return bits > info->highest ? bits + 2 * info->lowest : bits;
}

/* Returns frames of random pixels, many of which are the sentinel or at the format's limits. */
static Run make_run(Check *check)
{
    const ReticleFormat format = (ReticleFormat)(check->round % RETICLE_N_INTEGER_FORMATS);
    const ReticleFormatInfo *info = reticle_format_info(format);
    const bool large = check->round % 13 == 12;
    const int width = large ? check_int(check, 600, 1100) : check_awkward(check, 150),
              height = large ? 130 : check_int(check, 1, 4);
    Run run = {.n_frames = check_awkward(check, large ? 4 : MAX_FRAMES),
               .sentinel = reticle_sentinel_default(format)};
    if (check_int(check, 0, 1))
        run.sentinel =
            (ReticleSentinel){check_int(check, 0, 1), check_int(check, 0, 1) ? 0 : info->highest};
    const bool packed = check_int(check, 0, 1);
    const int64_t specials[] = {run.sentinel.value, info->lowest, info->highest, info->highest - 1};
    for (int frame = 0; frame < run.n_frames; frame++) {
        ReticleImage *image = &run.frames[frame];
        /* Packed frames start at an unaligned address. */
        const size_t shift = (size_t)check_int(check, 0, 3);
        *image = packed ? reticle_image_packed(
                              (uint8_t *)check_alloc(
                                  check, (size_t)width * (size_t)height * info->size + 2 * shift) +
                                  shift,
                              width, height, format)
                        : check_image(check, width, height, format);
        for (int y = 0; y < height; y++)
            for (int x = 0; x < width; x++)
                if (x % 7 < 4 || check_int(check, 0, 3) == 0)
                    memcpy((uint8_t *)reticle_image_row(image, y) + (size_t)x * info->size,
                           &specials[x % 7 % 4], info->size);
    }
    return run;
}

static ReticleFold *start(Check *check, const ReticleImage *shape, ReticleProjection *projection)
{
    void *memory = check_alloc(
        check, round_up(reticle_projection_size(shape->width, shape->height, shape->format), 8));
    *projection = reticle_projection_view(memory, shape->width, shape->height, shape->format);
    ReticleFold *fold = reticle_fold_new(memory, shape->width, shape->height, shape->format, NULL);
    CHECK(fold);
    return fold;
}

static void add_in_batches(Check *check, ReticleFold *fold, const Run *run, int first, int end)
{
    while (first < end) {
        const int batch = check_int(check, 0, 1) ? end - first : check_int(check, 1, end - first);
        CHECK(reticle_fold_add(fold, run->frames + first, batch, run->sentinel, check->n_threads,
                               NULL));
        first += batch;
    }
}

static void check_against_definition(const Run *run, const ReticleProjection *projection)
{
    for (int y = 0; y < projection->height; y++) {
        for (size_t x = 0; x < (size_t)projection->width; x++) {
            int64_t sum = 0, max = reticle_format_info(projection->format)->lowest;
            uint32_t count = 0;
            for (int frame = 0; frame < run->n_frames; frame++) {
                const int64_t value =
                    get(reticle_image_row(&run->frames[frame], y), x, projection->format);
                if (run->sentinel.enabled && value == run->sentinel.value)
                    continue;
                sum += value;
                count++;
                max = value > max ? value : max;
            }
            const size_t i = (size_t)y * (size_t)projection->width + x;
            CHECK_THAT(projection->sum[i] == sum && projection->count[i] == count &&
                           get(projection->max, i, projection->format) == max,
                       "pixel (%zu, %d)", x, y);
        }
    }
    check_record(projection->sum, reticle_projection_size(projection->width, projection->height,
                                                          projection->format));
}

static void any_batches_give_the_exact_projection(Check *check)
{
    const Run run = make_run(check);
    ReticleProjection projection;
    ReticleFold *fold = start(check, run.frames, &projection);
    add_in_batches(check, fold, &run, 0, run.n_frames);
    CHECK(reticle_fold_frames(fold) == (uint64_t)run.n_frames);
    reticle_fold_finish(fold);
    check_against_definition(&run, &projection);
}

static void merged_parts_equal_the_whole(Check *check)
{
    const Run run = make_run(check);
    const int split = check_int(check, 0, run.n_frames);
    ReticleProjection early, late;
    ReticleFold *part = start(check, run.frames, &early), *whole = start(check, run.frames, &late);
    add_in_batches(check, part, &run, 0, split);
    reticle_fold_finish(part);
    add_in_batches(check, whole, &run, split, run.n_frames);
    CHECK(reticle_fold_merge(whole, &early, (uint64_t)split, check->n_threads, NULL));
    CHECK(reticle_fold_frames(whole) == (uint64_t)run.n_frames);
    reticle_fold_finish(whole);
    check_against_definition(&run, &late);
}

/* Returns frames of counts of any bit depth. Outliers, negative pixels and sentinels range from
 * rare to everywhere. */
static Run make_counts(Check *check)
{
    const ReticleFormat format = (ReticleFormat)(check->round % RETICLE_N_INTEGER_FORMATS);
    const ReticleFormatInfo *info = reticle_format_info(format);
    const bool large = check->round % 11 == 10;
    const int width = large                    ? check_int(check, 140000, 300000)
                      : check_int(check, 0, 1) ? check_awkward(check, 600)
                                               : check_int(check, 2000, 9000);
    Run run = {.n_frames = check_awkward(check, large ? 3 : MAX_FRAMES / 2),
               .sentinel = reticle_sentinel_default(format)};
    if (check_int(check, 0, 2) == 0)
        run.sentinel =
            (ReticleSentinel){check_int(check, 0, 3) > 0,
                              check_int(check, 0, 1) ? check_int(check, 0, 40) : info->highest - 1};
    const int64_t specials[] = {
        run.sentinel.value, info->lowest, info->highest, -1, -check_int(check, 2, 100), 32};
    const int rarity = 1 << 2 * check_int(check, 0, 6),
              depth = check_int(check, 0, 1) ? 5 : check_int(check, 0, 30);
    for (int frame = 0; frame < run.n_frames; frame++) {
        uint8_t *pixels = check_alloc(check, (size_t)width * info->size);
        run.frames[frame] = reticle_image_packed(pixels, width, 1, format);
        for (size_t x = 0; x < (size_t)width; x++) {
            const int64_t value = x % 1000 < 6 ? specials[x % 1000]
                                  : check_int(check, 1, rarity) == 1
                                      ? specials[check_int(check, 0, 5)]
                                      : check_int(check, 0, (1 << depth) - 1);
            memcpy(pixels + x * info->size, &value, info->size);
        }
    }
    return run;
}

static uint8_t *add_chunk(Check *check, ReticleFused *batch, const ReticleImage *frame,
                          size_t block)
{
    const size_t n = (size_t)frame->width * (size_t)frame->height,
                 size = reticle_format_info(frame->format)->size;
    ReticleBslz4 *codec = reticle_bslz4_new(NULL);
    void *worst_case = check_alloc(check, reticle_bslz4_bound(n, size, block));
    const size_t stored =
        reticle_bslz4_encode(codec, frame->data, n, size, block, worst_case, 1, NULL);
    reticle_bslz4_free(codec);
    uint8_t *chunk = memcpy(check_alloc(check, stored), worst_case, stored);
    CHECK(reticle_fused_add(batch, chunk, stored, n, size, NULL));
    return chunk;
}

static void the_fused_fold_is_exact(Check *check)
{
    static const size_t blocks[] = {0, 0, 0, 8, 64, 1000, 4096, 131072};
    const Run run = make_counts(check);
    ReticleProjection projection;
    ReticleFold *fold = start(check, run.frames, &projection);
    ReticleFused *batch = reticle_fused_new(NULL);
    size_t block = blocks[check_int(check, 0, 7)];
    for (int frame = 0, culprit; frame < run.n_frames; frame++) {
        block = check_int(check, 0, 150) ? block : blocks[check_int(check, 0, 7)];
        add_chunk(check, batch, &run.frames[frame], block);
        if ((frame + 1) % RETICLE_FUSED_MAX_CHUNKS == 0 || frame + 1 == run.n_frames)
            CHECK(reticle_fused_fold(batch, fold, run.sentinel, check->n_threads, &culprit, NULL));
    }
    CHECK(reticle_fold_frames(fold) == (uint64_t)run.n_frames);
    reticle_fused_free(batch);
    reticle_fold_finish(fold);
    check_against_definition(&run, &projection);
}

static void a_damaged_chunk_of_a_batch_is_named(Check *check)
{
    const ReticleImage frame = reticle_image_packed(memset(check_alloc(check, 40000), 0, 40000),
                                                    100, 100, RETICLE_FORMAT_U32);
    ReticleProjection projection;
    ReticleFold *fold = start(check, &frame, &projection);
    ReticleFused *batch = reticle_fused_new(NULL);
    for (int index = 0; index < 9; index++)
        add_chunk(check, batch, &frame, index < 2 ? 64 : 0)[RETICLE_BSLZ4_HEADER_SIZE + 4] ^=
            index >= 5 ? 0xf0 : 0;
    ReticleError error;
    int culprit;
    const bool folded =
        reticle_fused_fold(batch, fold, (ReticleSentinel){0}, check->n_threads, &culprit, &error);
    reticle_fused_free(batch);
    reticle_fold_finish(fold);
    CHECK(!folded && culprit == 5 && strstr(error.message, "block 0 of 5"));
}

static void a_million_of_the_largest_value_sum_exactly(Check *check)
{
    enum {
        N = 8,
        N_FRAMES = 1 << 20
    };
    const ReticleFormat format = check->round ? RETICLE_FORMAT_S32 : RETICLE_FORMAT_U32;
    const int64_t value = check->round ? INT32_MIN + 1L : UINT32_MAX - 1L;
    uint32_t pixels[N];
    for (int i = 0; i < N; i++)
        pixels[i] = (uint32_t)value;
    const ReticleImage frame = reticle_image_packed(pixels, N, 1, format);
    uint8_t chunk[256];
    ReticleBslz4 *codec = reticle_bslz4_new(NULL);
    const size_t size = reticle_bslz4_encode(codec, pixels, N, sizeof *pixels, N, chunk, 1, NULL);
    reticle_bslz4_free(codec);
    ReticleProjection projection;
    ReticleFold *fold = start(check, &frame, &projection);
    ReticleFused *batch = reticle_fused_new(NULL);
    for (int i = 1, culprit; i <= N_FRAMES; i++)
        CHECK(
            reticle_fused_add(batch, chunk, size, N, sizeof *pixels, NULL) &&
            (i % RETICLE_FUSED_MAX_CHUNKS ||
             reticle_fused_fold(batch, fold, reticle_sentinel_default(format), 1, &culprit, NULL)));
    reticle_fused_free(batch);
    reticle_fold_finish(fold);
    CHECK(projection.sum[N - 1] == value * N_FRAMES && projection.count[0] == N_FRAMES &&
          get(projection.max, 3, format) == value);
}

static void a_large_projection_is_cleared_before_its_first_use(Check *check)
{
    for (int n_frames = 0; n_frames < 2; n_frames++) {
        const Run run = {{check_image(check, 1001, 700, RETICLE_FORMAT_S16)}, n_frames, {false, 0}};
        ReticleProjection projection;
        ReticleFold *fold = start(check, run.frames, &projection);
        add_in_batches(check, fold, &run, 0, n_frames);
        reticle_fold_finish(fold);
        check_against_definition(&run, &projection);
    }
}

/* A fold that the parent has begun, for its child to go on with. */
static struct {
    Run run;
    ReticleProjection projection;
    ReticleFold *fold;
} inherited;

static void finish_the_inherited_fold(Check *check)
{
    add_in_batches(check, inherited.fold, &inherited.run, 0, 1);
    reticle_fold_finish(inherited.fold);
    check_against_definition(&inherited.run, &inherited.projection);
}

static void finish_the_inherited_fold_without_orc(Check *check)
{
#ifndef DISABLE_ORC
    CHECK(!(reticle_cpu_flags() & RETICLE_CPU_ORC));
#endif
    finish_the_inherited_fold(check);
}

static void begin_a_fold_and_fork(Check *check)
{
    inherited.run = (Run){{check_image(check, 1001, 700, RETICLE_FORMAT_S16)}, 1, {false, 0}};
    inherited.fold = start(check, inherited.run.frames, &inherited.projection);
    check_in_child(check, finish_the_inherited_fold_without_orc);
    finish_the_inherited_fold(check);
}

/* The fork comes while the background thread may still be clearing the projection. */
static void a_fold_goes_on_in_parent_and_child(Check *check)
{
    check_in_child(check, begin_a_fold_and_fork);
    CHECK(reticle_cpu_flags() & RETICLE_CPU_ORC);
}

static void bad_arguments_are_refused(Check *check)
{
    ReticleImage frame = check_image(check, 5, 4, RETICLE_FORMAT_U8);
    const ReticleSentinel none = {0};
    ReticleProjection projection;
    ReticleError error;
    CHECK(!reticle_fold_new(NULL, 5, 4, frame.format, &error) && strstr(error.message, "NULL"));
    CHECK(!reticle_fold_new(frame.data, 1, 1, 99, &error) && strstr(error.message, "99 is not"));
    ReticleFold *fold = start(check, &frame, &projection);
    CHECK(!reticle_fold_add(fold, &frame, -1, none, 1, &error) &&
          strstr(error.message, "-1 frames"));
    frame.data = NULL;
    CHECK(!reticle_fold_add(fold, &frame, 1, none, 1, &error) && strstr(error.message, "NULL"));
    frame.format = 99;
    CHECK(!reticle_fold_add(fold, &frame, 1, none, 1, &error) &&
          strstr(error.message, "99 is not"));
    CHECK(reticle_fold_frames(fold) == 0);
    reticle_fold_finish(fold);
}

static void what_would_be_inexact_is_refused(Check *check)
{
    const ReticleImage frame = check_image(check, 5, 4, RETICLE_FORMAT_U8),
                       other = check_image(check, 4, 5, RETICLE_FORMAT_U8);
    const ReticleSentinel none = {0};
    ReticleProjection projection, empty;
    ReticleError error;
    reticle_fold_finish(start(check, &frame, &empty));
    ReticleFold *fold = start(check, &frame, &projection);
    CHECK(!reticle_fold_add(fold, &other, 1, none, 1, &error) && strstr(error.message, "4x5"));
    CHECK(!reticle_fold_add(fold, &frame, 1, (ReticleSentinel){true, 256}, 1, &error) &&
          strstr(error.message, "256"));
    CHECK(reticle_fold_merge(fold, &empty, RETICLE_FOLD_MAX_FRAMES, 1, &error));
    CHECK(!reticle_fold_add(fold, &frame, 1, none, 1, &error) &&
          error.code == RETICLE_ERROR_TOO_LARGE);
    reticle_fold_finish(fold);
    CHECK(!reticle_fold_new(projection.sum, 1, 1, RETICLE_FORMAT_F32, &error) &&
          strstr(error.message, "F32"));
}

static const CheckCase fold_cases[] = {
    {"fold: any batches give the exact projection", any_batches_give_the_exact_projection, 78},
    {"fold: merged parts equal the whole", merged_parts_equal_the_whole, 42},
    {"fold: the fused fold is exact", the_fused_fold_is_exact, 66},
    {"fold: a damaged chunk of a batch is named", a_damaged_chunk_of_a_batch_is_named, 1},
    {"fold: a million of the largest value sum exactly", a_million_of_the_largest_value_sum_exactly,
     2},
    {"fold: a large projection is cleared before its first use",
     a_large_projection_is_cleared_before_its_first_use, 0},
    {"fold: a fold goes on in both parent and forked child", a_fold_goes_on_in_parent_and_child, 0},
    {"fold: bad arguments are refused", bad_arguments_are_refused, 0},
    {"fold: what would be inexact is refused", what_would_be_inexact_is_refused, 0},
    {0},
};
CHECK_REGISTER(fold_cases)

void bench_fold(Check *check)
{
    const ReticleFormat formats[] = {RETICLE_FORMAT_U8, RETICLE_FORMAT_U16, RETICLE_FORMAT_S32};
    const char *const names[] = {"fold, 8 frames of 1M u8", "fold, 8 frames of 1M u16",
                                 "fold, 8 frames of 1M s32"};
    for (size_t i = 0; i < N_ELEMENTS(formats); i++) {
        ReticleImage frames[8];
        for (size_t frame = 0; frame < N_ELEMENTS(frames); frame++)
            frames[frame] =
                reticle_image_packed(check_alloc(check, 4 << 20), 1024, 1024, formats[i]);
        ReticleProjection projection, other;
        reticle_fold_finish(start(check, frames, &other));
        ReticleFold *fold = start(check, frames, &projection);
        BENCH(names[i],
              reticle_fold_add(fold, frames, 8, reticle_sentinel_default(formats[i]), 1, NULL))
        if (formats[i] == RETICLE_FORMAT_S32)
            BENCH("merge, 1M s32", reticle_fold_merge(fold, &other, 1, 1, NULL))
        reticle_fold_finish(fold);
    }
}
