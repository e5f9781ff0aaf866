/* Compares the CUDA kernels of decoding and folding with the CPU's, and checks transfers. */
#include <string.h>

#include "bslz4/bslz4.h"
#include "bslz4/gpu.h"
#include "check.h"
#include "fold/gpu.h"
#include "pm2d/gpu.h"

#define SUCCEEDS(call) CHECK_THAT(call, "%s", error.message)

static ReticleError error;

static void *provide(void *memory, ReticleError *unused)
{
    return memory;
}

/* Returns a frame like a detector's, with low counts, runs and sentinels. In some rounds it is
 * noise. */
static ReticleImage some_frame(Check *check, int width, int height, ReticleFormat format)
{
    const size_t size = reticle_format_info(format)->size, n = (size_t)width * (size_t)height;
    const ReticleImage frame =
        reticle_image_packed(check_alloc(check, n * size), width, height, format);
    const int max_count = check_int(check, 0, 3) * check_int(check, 0, 40),
              period = check_int(check, 1, 70);
    const int64_t sentinel = reticle_sentinel_default(format).value;
    for (size_t i = 0; max_count != 120 && check->round % 5 != 4 && i < n; i++) {
        const int64_t value = i % 997 < 9   ? sentinel
                              : i / 500 % 2 ? (int64_t)(i % (size_t)period)
                                            : check_int(check, 0, max_count);
        memcpy((uint8_t *)frame.data + i * size, &value, size);
    }
    return frame;
}

static size_t some_block(Check *check)
{
    const size_t blocks[] = {0, 0, 8, 64, 8 * (size_t)check_int(check, 1, 600), 4096, 8192, 40000};
    return blocks[check_int(check, 0, N_ELEMENTS(blocks) - 1)];
}

static uint8_t *encode(Check *check, const ReticleImage *frame, size_t block, size_t *chunk_size)
{
    const size_t n = (size_t)frame->width * (size_t)frame->height,
                 size = reticle_format_info(frame->format)->size;
    uint8_t *chunk = check_alloc(check, reticle_bslz4_bound(n, size, block));
    ReticleBslz4 *codec = reticle_bslz4_new(NULL);
    *chunk_size = reticle_bslz4_encode(codec, frame->data, n, size, block, chunk, 1, NULL);
    reticle_bslz4_free(codec);
    return chunk;
}

static void decoding_agrees_even_on_damage(Check *check)
{
    const ReticleImage frame =
        some_frame(check, check_awkward(check, 400), check_awkward(check, 150),
                   (ReticleFormat)(check->round % 3));
    const size_t n = (size_t)frame.width * (size_t)frame.height,
                 size = reticle_format_info(frame.format)->size;
    size_t chunk_size;
    uint8_t *chunk = encode(check, &frame, some_block(check), &chunk_size),
            *expected = check_alloc(check, n * size);
    void *on_gpu = check_gpu_alloc(check, n * size);
    ReticleBslz4 *codec = reticle_bslz4_new(NULL);
    ReticleGpuBslz4 *decoder = reticle_gpu_bslz4_new(check->gpu, NULL);
    for (int n_damaged_bytes = 0; n_damaged_bytes < 4; n_damaged_bytes++) {
        ReticleError cpu_error = {0};
        const bool is_valid =
            reticle_bslz4_decode(codec, chunk, chunk_size, expected, n, size, 1, &cpu_error);
        CHECK(is_valid || n_damaged_bytes > 0);
        CHECK(reticle_gpu_bslz4_decode(decoder, chunk, chunk_size, on_gpu, n, size, &error) ==
              is_valid);
        CHECK_THAT(is_valid || strcmp(error.message, cpu_error.message) == 0, "%s", error.message);
        CHECK(!is_valid || check_gpu_equals(check, on_gpu, expected, n * size));
        chunk[check_int(check, 0, (int)chunk_size - 1)] ^= (uint8_t)check_int(check, 1, 255);
    }
    reticle_gpu_bslz4_free(decoder);
    reticle_bslz4_free(codec);
}

static void folding_agrees_for_any_mix_of_frames_chunks_and_projections(Check *check)
{
    const ReticleFormat format = (ReticleFormat)(check->round % RETICLE_N_INTEGER_FORMATS);
    const int width = check_awkward(check, 300), height = check_awkward(check, 130),
              batch = check_int(check, 1, 9);
    const size_t size = reticle_projection_size(width, height, format);
    ReticleSentinel sentinel = reticle_sentinel_default(format);
    void *on_cpu = check_alloc(check, round_up(size, 8)), *on_gpu = check_gpu_alloc(check, size);
    ReticleFold *fold = reticle_fold_new(on_cpu, width, height, format, NULL);
    ReticleGpuFold *gpu_version = reticle_gpu_fold_new(check->gpu, NULL);
    SUCCEEDS(reticle_gpu_fold_begin(gpu_version, width, height, format, provide, on_gpu, &error));
    size_t block = some_block(check);
    for (int n = check_int(check, 0, 14); n > 0; n--) {
        const ReticleImage frame = some_frame(check, width, height, format);
        const int how = check_int(check, 0, 11);
        block = how == 0 ? some_block(check) : block;
        sentinel = how == 1 ? (ReticleSentinel){check_int(check, 0, 1), 1} : sentinel;
        if (check_int(check, 0, 4) == 0) {
            const double min = check_int(check, -3, 2), max = check_int(check, 2, 100);
            CHECK(reticle_fold_set_valid_range(fold, min, max, NULL));
            SUCCEEDS(reticle_gpu_fold_set_valid_range(gpu_version, min, max, &error));
        }
        CHECK(reticle_fold_add(fold, &frame, 1, sentinel, 1, NULL));
        if (how < 9) {
            size_t chunk_size;
            const uint8_t *chunk = encode(check, &frame, block, &chunk_size);
            SUCCEEDS(reticle_gpu_fold_add_chunk(gpu_version, chunk, chunk_size, 0, batch, sentinel,
                                                &error));
        } else {
            const ReticleImage copy = check_gpu_image(check, &frame);
            SUCCEEDS(reticle_gpu_fold_add(gpu_version, &copy, 1, sentinel, &error));
        }
    }
    SUCCEEDS(reticle_gpu_fold_settle(gpu_version, &error));
    CHECK(reticle_gpu_fold_overloads(gpu_version) == reticle_fold_overloads(fold));
    void *again = check_gpu_alloc(check, size);
    reticle_gpu_copy(check->gpu, again, on_gpu, size);
    const ReticleProjection own = reticle_projection_view(on_cpu, width, height, format),
                            other = reticle_projection_view(again, width, height, format);
    CHECK(reticle_fold_merge(fold, &own, 1, 1, NULL));
    SUCCEEDS(reticle_gpu_fold_merge(gpu_version, &other, 1, &error));
    reticle_fold_finish(fold);
    reticle_gpu_fold_free(gpu_version);
    CHECK(check_gpu_equals(check, on_gpu, on_cpu, size));
}

static void the_fused_fold_names_the_first_damaged_chunk(Check *check)
{
    const ReticleImage frame = some_frame(check, 200, 50, RETICLE_FORMAT_U16);
    size_t size;
    uint8_t *chunk = encode(check, &frame, 0, &size), *damaged = check_alloc(check, size);
    memcpy(damaged, chunk, size);
    damaged[RETICLE_BSLZ4_HEADER_SIZE + 4] = 0x0f; /* a match before any literal */
    ReticleGpuFold *fold = reticle_gpu_fold_new(check->gpu, NULL);
    void *memory = check_gpu_alloc(check, reticle_projection_size(200, 50, frame.format));
    bool is_valid = reticle_gpu_fold_begin(fold, 200, 50, frame.format, provide, memory, NULL);
    const int first = check_int(check, 0, 9), batch = check_int(check, 1, 6);
    for (int i = 0; is_valid && i < 10; i++)
        is_valid =
            reticle_gpu_fold_add_chunk(fold, i == first || i == 9 ? damaged : chunk, size,
                                       100 + (uint64_t)i, batch, (ReticleSentinel){0}, &error);
    CHECK(!is_valid || !reticle_gpu_fold_settle(fold, &error));
    CHECK(error.code == RETICLE_ERROR_DAMAGED && strstr(error.message, "block 0 of 3"));
    CHECK(reticle_gpu_fold_culprit(fold) == 100 + (uint64_t)first);
    reticle_gpu_fold_free(fold);
}

static void misuse_of_the_gpu_is_an_error(Check *check)
{
    const ReticleImage frame = some_frame(check, 20, 5, RETICLE_FORMAT_U8);
    size_t size;
    const uint8_t *chunk = encode(check, &frame, 0, &size);
    ReticleGpuFold *fold = reticle_gpu_fold_new(check->gpu, NULL);
    CHECK(!reticle_gpu_fold_add_chunk(fold, chunk, size, 0, 1, (ReticleSentinel){0}, &error) &&
          strstr(error.message, "reticle_gpu_fold_begin"));

    /* The provider refuses, so no batch can be launched, and the caller ignores that. */
    SUCCEEDS(reticle_gpu_fold_begin(fold, 20, 5, frame.format, provide, NULL, &error));
    for (int i = 0; i < 100; i++)
        CHECK(!reticle_gpu_fold_add_chunk(fold, chunk, size, 0, 1, (ReticleSentinel){0}, &error));
    reticle_gpu_fold_free(fold);

    ReticleGpu *gpu = reticle_gpu_new(0, NULL);
    reticle_gpu_upload_image(gpu, &(ReticleImage){.stride = 0}, &frame);
    CHECK(!reticle_gpu_wait(gpu, &error) && strstr(error.message, "stride of 0"));
    reticle_gpu_free(gpu);
}

static void the_self_tests_pass(Check *check)
{
    SUCCEEDS(reticle_gpu_bslz4_check(check->gpu, &error));
    SUCCEEDS(reticle_gpu_fold_check(check->gpu, &error));
    SUCCEEDS(reticle_gpu_pm2d_check(check->gpu, &error));
}

static void a_failure_is_kept_until_it_is_asked_for(Check *check)
{
    ReticleGpu *gpu = reticle_gpu_new(0, NULL);
    ReticleGpuBlock block = {0};
    CHECK(!reticle_gpu_reserve(gpu, &block, SIZE_MAX / 2, 16));
    reticle_gpu_fill(gpu, block.data, 0, 16);
    CHECK(!reticle_gpu_wait(gpu, &error) && strstr(error.message, "cannot allocate"));
    reticle_gpu_free(gpu);
    CHECK(!reticle_gpu_new(1000, &error) && strstr(error.message, "there is no GPU 1000"));
}

/* The images are larger than the ring of pinned staging buffers. */
static void transfers_keep_every_byte(Check *check)
{
    const ReticleImage image = check_image(check, check->round ? 700001 : 3001,
                                           check->round ? 7 : 1700, RETICLE_FORMAT_U8);
    const ReticleImage copy = check_gpu_image(check, &image);
    CHECK(check_gpu_same_image(check, &copy, &image));
}

static const CheckCase gpu_cases[] = {
    {"gpu: transfers keep every byte", transfers_keep_every_byte, 2},
    {"gpu: a failure is kept until it is asked for", a_failure_is_kept_until_it_is_asked_for, 1},
    {"gpu: the self-tests pass", the_self_tests_pass, 1},
    {"gpu: decoding agrees, even on damage", decoding_agrees_even_on_damage, 90},
    {"gpu: folding agrees for any mix of frames, chunks and projections",
     folding_agrees_for_any_mix_of_frames_chunks_and_projections, 48},
    {"gpu: the fused fold names the first damaged chunk",
     the_fused_fold_names_the_first_damaged_chunk, 8},
    {"gpu: misuse is an error", misuse_of_the_gpu_is_an_error, 1},
    {0},
};
CHECK_REGISTER_GPU(gpu_cases)
