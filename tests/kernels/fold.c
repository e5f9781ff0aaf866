/* The plain and the fused fold, against the definition of a projection. */
#include <math.h>
#include <string.h>

#include "bslz4/bslz4.h"
#include "check.h"
#include "config.h"
#include "core/cpu.h"
#include "fold/fused.h"
#include "fold/variance.h"

#define MAX_FRAMES 140

typedef struct {
    ReticleImage frames[MAX_FRAMES];
    int n_frames;
    ReticleSentinel sentinel;
    bool is_limited, has_variance;
    int64_t min, max; /* the valid range, if `is_limited` */
} Run;

__extension__ typedef unsigned __int128 Wide;

static int64_t get(const void *pixels, size_t i, ReticleFormat format)
{
    const ReticleFormatInfo *info = reticle_format_info(format);
    uint32_t bits = 0;
    memcpy(&bits, (const uint8_t *)pixels + i * info->size, info->size);
    return bits > info->highest ? bits + 2 * info->lowest : bits;
}

/* Gives some runs a valid range, with limits that their pixels are on or next to, and some a
 * variance. */
static Run with_options(Check *check, Run run)
{
    const ReticleImage *frame = run.frames;
    CHECK(frame->data);
    const ReticleFormatInfo *info = reticle_format_info(frame->format);
    const int64_t own =
        get(frame->data, (size_t)check_int(check, 0, frame->width - 1), frame->format);
    const int64_t mins[] = {info->lowest, info->lowest, info->lowest + 1, 0, 0, 3, -2, own},
                  maxes[] = {
                      info->highest, info->highest - 1, info->highest - 2, 31, 30, 100, -1, own};
    run.min = mins[check_int(check, 0, 7)];
    run.max = maxes[check_int(check, 0, 7)];
    run.is_limited = check_int(check, 0, 3) > 0 && run.min <= run.max && run.max >= info->lowest;
    run.has_variance = check_int(check, 0, 3) == 0;
    return run;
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
    return with_options(check, run);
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

/* Applies the run's options to a new fold, and returns its squares or NULL. */
static uint64_t *apply_options(Check *check, ReticleFold *fold, const Run *run)
{
    const ReticleImage *shape = run->frames;
    if (run->is_limited)
        CHECK(reticle_fold_set_valid_range(fold, (double)run->min, (double)run->max, NULL));
    if (!run->has_variance)
        return NULL;
    uint64_t *squares =
        check_alloc(check, reticle_squares_size(shape->width, shape->height, shape->format));
    CHECK(reticle_fold_keep_squares(fold, squares, NULL));
    return squares;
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

/* Returns the number of overloads in the run. */
static uint64_t check_with_squares(const Run *run, const ReticleProjection *projection,
                                   const uint64_t *squares)
{
    uint64_t n_overloads = 0;
    for (int y = 0; y < projection->height; y++) {
        for (size_t x = 0; x < (size_t)projection->width; x++) {
            int64_t sum = 0, max = reticle_format_info(projection->format)->lowest;
            uint32_t count = 0;
            Wide sum_of_squares = 0;
            for (int frame = 0; frame < run->n_frames; frame++) {
                const int64_t value =
                    get(reticle_image_row(&run->frames[frame], y), x, projection->format);
                if (run->sentinel.enabled && value == run->sentinel.value)
                    continue;
                n_overloads += run->is_limited && value > run->max;
                if (run->is_limited && (value < run->min || value > run->max))
                    continue;
                sum += value;
                sum_of_squares += (Wide)value * (Wide)value;
                count++;
                max = value > max ? value : max;
            }
            const size_t i = (size_t)y * (size_t)projection->width + x;
            CHECK_THAT(projection->sum[i] == sum && projection->count[i] == count &&
                           get(projection->max, i, projection->format) == max,
                       "pixel (%zu, %d)", x, y);
            if (!squares)
                continue;
            const double variance = reticle_projection_variance(projection, squares, i);
            const Wide scaled = count * sum_of_squares - (Wide)sum * (Wide)sum;
            CHECK_THAT(squares[i] == (uint64_t)sum_of_squares &&
                           (count ? variance == (double)scaled / (count * count) : isnan(variance)),
                       "the variance of pixel (%zu, %d)", x, y);
        }
    }
    check_record(projection->sum, reticle_projection_size(projection->width, projection->height,
                                                          projection->format));
    return n_overloads;
}

static void check_against_definition(const Run *run, const ReticleProjection *projection)
{
    check_with_squares(run, projection, NULL);
}

static void any_batches_give_the_exact_projection(Check *check)
{
    const Run run = make_run(check);
    ReticleProjection projection;
    ReticleFold *fold = start(check, run.frames, &projection);
    const uint64_t *squares = apply_options(check, fold, &run);
    add_in_batches(check, fold, &run, 0, run.n_frames);
    CHECK(reticle_fold_frames(fold) == (uint64_t)run.n_frames);
    const uint64_t n_overloads = reticle_fold_overloads(fold);
    reticle_fold_finish(fold);
    CHECK(check_with_squares(&run, &projection, squares) == n_overloads);
}

static void merged_parts_equal_the_whole(Check *check)
{
    const Run run = make_run(check);
    const int split = check_int(check, 0, run.n_frames);
    ReticleProjection early, late;
    ReticleFold *part = start(check, run.frames, &early), *whole = start(check, run.frames, &late);
    const uint64_t *early_squares = apply_options(check, part, &run),
                   *squares = apply_options(check, whole, &run);
    add_in_batches(check, part, &run, 0, split);
    reticle_fold_finish(part);
    add_in_batches(check, whole, &run, split, run.n_frames);
    CHECK(reticle_fold_merge_with_squares(whole, &early, early_squares, (uint64_t)split,
                                          check->n_threads, NULL));
    CHECK(reticle_fold_frames(whole) == (uint64_t)run.n_frames);
    reticle_fold_finish(whole);
    check_with_squares(&run, &late, squares);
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
    return with_options(check, run);
}

/* Returns frames with no outliers but a detector's gaps. They grow brighter from any bit depth to
 * any other, and in some runs one pixel is far brighter still. */
static Run make_brightening(Check *check)
{
    const ReticleFormat format = (ReticleFormat)(check->round % RETICLE_N_INTEGER_FORMATS);
    const ReticleFormatInfo *info = reticle_format_info(format);
    const int width = check_int(check, 2000, 7000), n_bits = 8 * (int)info->size,
              last = min_int(check_awkward(check, n_bits + 2), n_bits - (info->lowest < 0)),
              first = check_int(check, 0, last), hot = check_int(check, 0, 3 * width);
    Run run = {.n_frames = check_awkward(check, 20), .sentinel = reticle_sentinel_default(format)};
    for (int frame = 0; frame < run.n_frames; frame++) {
        uint8_t *pixels = check_alloc(check, (size_t)width * info->size);
        const int depth = first + (last - first) * (frame + 1) / run.n_frames;
        run.frames[frame] = reticle_image_packed(pixels, width, 1, format);
        for (int x = 0; x < width; x++) {
            int64_t value = get(pixels, (size_t)x, format) & (((int64_t)1 << depth) - 1);
            if (x == hot)
                value = info->highest >> frame % 3;
            if (x % 1040 >= 1028)
                value = run.sentinel.value;
            memcpy(pixels + (size_t)x * info->size, &value, info->size);
        }
    }
    return with_options(check, run);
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

static void check_fused_fold(Check *check, Run run)
{
    static const size_t blocks[] = {0, 0, 0, 8, 64, 1000, 4096, 131072};
    ReticleProjection projection;
    ReticleFold *fold = start(check, run.frames, &projection);
    const uint64_t *squares = apply_options(check, fold, &run);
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
    const uint64_t n_overloads = reticle_fold_overloads(fold);
    reticle_fold_finish(fold);
    CHECK(check_with_squares(&run, &projection, squares) == n_overloads);
}

static void the_fused_fold_is_exact(Check *check)
{
    check_fused_fold(check, make_counts(check));
}

static void the_fused_fold_is_exact_as_frames_brighten(Check *check)
{
    check_fused_fold(check, make_brightening(check));
}

/* Returns float frames with a large mean, a small spread, and every kind of mark. The pixels of the
 * first column never change. */
static Run make_floats(Check *check)
{
    const ReticleFormat format = check->round % 2 ? RETICLE_FORMAT_F64 : RETICLE_FORMAT_F32;
    const int width = check->round % 7 == 6 ? 70001 : check_awkward(check, 150);
    const double marks[] = {NAN, INFINITY, -INFINITY, -1, 3e6, -3e6};
    Run run = {.n_frames = check_awkward(check, width > 150 ? 3 : MAX_FRAMES),
               .sentinel = {check_int(check, 0, 1), -1},
               .is_limited = check_int(check, 0, 1),
               .has_variance = check_int(check, 0, 2) > 0,
               .min = -2000000,
               .max = 2000000};
    for (int frame = 0; frame < run.n_frames; frame++) {
        const ReticleImage *image = &run.frames[frame];
        run.frames[frame] = check_image(check, width, 1, format);
        for (int x = 0; x < width; x++) {
            double value = (x % 2 ? -1e6 : 1e6) + (x ? check_int(check, 0, 1000) / 99.0 : 0.125);
            if (x % 11 == 5 || (x > 0 && check_int(check, 0, 9) == 0))
                value = marks[x % 11 == 5 ? 0 : check_int(check, 0, 5)];
            if (format == RETICLE_FORMAT_F32)
                PIXEL(image, UnalignedF32, x, 0) = (float)value;
            else
                PIXEL(image, UnalignedF64, x, 0) = value;
        }
    }
    return run;
}

static double get_float(const void *pixels, size_t i, ReticleFormat format)
{
    if (format == RETICLE_FORMAT_F32)
        return ((const UnalignedF32 *)pixels)[i];
    return ((const UnalignedF64 *)pixels)[i];
}

/* The sums must have the bits of adding the frames in turn, unless `is_merged`. Returns the number
 * of overloads in the run. */
static uint64_t check_floats(const Run *run, const ReticleProjection *projection,
                             const uint64_t *squares, bool is_merged)
{
    const double limit = run->is_limited ? (double)run->max : 1e300;
    uint64_t n_overloads = 0;
    for (size_t x = 0; x < (size_t)projection->width; x++) {
        double readings[MAX_FRAMES], sum = 0, max = -INFINITY, deviations = 0;
        uint32_t n = 0;
        for (int frame = 0; frame < run->n_frames; frame++) {
            const double value = get_float(run->frames[frame].data, x, projection->format);
            n_overloads += value > limit;
            if (!(fabs(value) <= limit) || (run->sentinel.enabled && value == -1))
                continue;
            sum += readings[n++] = value;
            max = fmax(max, value);
        }
        CHECK_THAT(fabs(reticle_projection_sum(projection, x) - sum) <= (is_merged ? 1e-5 : 0) &&
                       projection->count[x] == n &&
                       get_float(projection->max, x, projection->format) == max,
                   "pixel %zu", x);
        for (uint32_t i = 0; i < n; i++)
            deviations += (readings[i] - sum / n) * (readings[i] - sum / n);
        const double variance = squares ? reticle_projection_variance(projection, squares, x) : 0;
        if (squares)
            CHECK_THAT(n ? fabs(variance - deviations / n) <= 1e-7 * variance : isnan(variance),
                       "the variance of pixel %zu", x);
    }
    check_record(projection->sum,
                 reticle_projection_size(projection->width, 1, projection->format));
    if (squares)
        check_record(squares, reticle_squares_size(projection->width, 1, projection->format));
    return n_overloads;
}

static void floats_are_added_in_the_order_of_their_frames(Check *check)
{
    const Run run = make_floats(check);
    ReticleProjection projection;
    ReticleFold *fold = start(check, run.frames, &projection);
    const uint64_t *squares = apply_options(check, fold, &run);
    const int n_chunks = check_int(check, 0, min_int(run.n_frames, 3));
    ReticleFused *batch = reticle_fused_new(NULL);
    for (int frame = 0; frame < n_chunks; frame++)
        add_chunk(check, batch, &run.frames[frame], 0);
    int culprit;
    CHECK(reticle_fused_fold(batch, fold, run.sentinel, check->n_threads, &culprit, NULL));
    reticle_fused_free(batch);
    add_in_batches(check, fold, &run, n_chunks, run.n_frames);
    const uint64_t n_overloads = reticle_fold_overloads(fold);
    reticle_fold_finish(fold);
    CHECK(check_floats(&run, &projection, squares, false) == n_overloads);
}

static void merged_floats_equal_the_whole_to_rounding(Check *check)
{
    const Run run = make_floats(check);
    const int split = check_int(check, 0, run.n_frames);
    ReticleProjection early, late;
    ReticleFold *first = start(check, run.frames, &early), *last = start(check, run.frames, &late);
    uint64_t *early_squares = apply_options(check, first, &run),
             *squares = apply_options(check, last, &run);
    add_in_batches(check, first, &run, 0, split);
    add_in_batches(check, last, &run, split, run.n_frames);
    reticle_fold_finish(first);
    reticle_fold_finish(last);
    CHECK(reticle_projection_merge(&late, squares, &early, early_squares, check->n_threads, NULL));
    check_floats(&run, &late, squares, true);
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
        const Run run = {.frames = {check_image(check, 1001, 700, RETICLE_FORMAT_S16)},
                         .n_frames = n_frames};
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
    inherited.run =
        (Run){.frames = {check_image(check, 1001, 700, RETICLE_FORMAT_S16)}, .n_frames = 1};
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
    CHECK(!reticle_fold_set_valid_range(fold, 256, 300, &error) && strstr(error.message, "no U8"));
    CHECK(!reticle_fold_set_valid_range(fold, NAN, 300, &error));
    uint64_t squares[20];
    CHECK(reticle_fold_keep_squares(fold, squares, &error));
    CHECK(!reticle_fold_merge(fold, &empty, 1, 1, &error) && strstr(error.message, "variance"));
    CHECK(reticle_fold_keep_squares(fold, NULL, &error));
    CHECK(reticle_fold_merge(fold, &empty, RETICLE_FOLD_MAX_FRAMES, 1, &error));
    CHECK(!reticle_fold_add(fold, &frame, 1, none, 1, &error) &&
          error.code == RETICLE_ERROR_TOO_LARGE);
    CHECK(!reticle_fold_keep_squares(fold, squares, &error) && strstr(error.message, "before"));
    reticle_fold_finish(fold);
}

static const CheckCase fold_cases[] = {
    {"fold: any batches give the exact projection", any_batches_give_the_exact_projection, 78},
    {"fold: merged parts equal the whole", merged_parts_equal_the_whole, 42},
    {"fold: the fused fold is exact", the_fused_fold_is_exact, 96},
    {"fold: the fused fold is exact as frames brighten", the_fused_fold_is_exact_as_frames_brighten,
     72},
    {"fold: floats are added in the order of their frames",
     floats_are_added_in_the_order_of_their_frames, 28},
    {"fold: merged floats equal the whole to rounding", merged_floats_equal_the_whole_to_rounding,
     12},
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
