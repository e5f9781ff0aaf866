/* Bitshuffle + LZ4: round trips, the format's definition, agreement with liblz4, and damaged
 * chunks. */
#include <lz4.h>
#include <lz4hc.h>
#include <string.h>

#include "bslz4/bslz4_dsp.h"
#include "bslz4/chunk.h"
#include "bslz4/codecs.h"
#include "check.h"
#include "core/cpu.h"
#include "sim/diffraction.h"

typedef struct {
    uint8_t *elements, *chunk;
    size_t n, element_size, block, chunk_size;
} Sample;

/* Fills `bytes` with noise, runs and repeats at every short distance, which reaches every path of
 * the LZ4 decoder. */
static void fill_compressible(Check *check, uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at < size;) {
        const size_t length = min_size((size_t)check_awkward(check, 700), size - at);
        const size_t distance = (size_t)check_awkward(check, 80);
        const bool repeat = check_int(check, 0, 3) && distance <= at;
        for (size_t end = at + length; at < end; at++)
            bytes[at] = repeat ? bytes[at - distance] : bytes[at];
    }
}

static void *copy_exactly(Check *check, const void *bytes, size_t size)
{
    return memcpy(check_alloc(check, size), bytes, size);
}

static size_t encode(Check *check, const Sample *sample, void *chunk)
{
    ReticleBslz4 *codec = reticle_bslz4_new(NULL);
    const size_t size =
        reticle_bslz4_encode(codec, sample->elements, sample->n, sample->element_size,
                             sample->block, chunk, check->n_threads, NULL);
    reticle_bslz4_free(codec);
    return size;
}

static bool decode(Check *check, const Sample *sample, void *elements, ReticleError *error)
{
    ReticleBslz4 *codec = reticle_bslz4_new(NULL);
    const bool decoded =
        reticle_bslz4_decode(codec, sample->chunk, sample->chunk_size, elements, sample->n,
                             sample->element_size, check->n_threads, error);
    reticle_bslz4_free(codec);
    return decoded;
}

static void compress(Check *check, Sample *sample)
{
    void *worst_case =
        check_alloc(check, reticle_bslz4_bound(sample->n, sample->element_size, sample->block));
    sample->chunk_size = encode(check, sample, worst_case);
    CHECK(sample->chunk_size > 0);
    sample->chunk = copy_exactly(check, worst_case, sample->chunk_size);
}

static Sample make_sample(Check *check, int max_elements)
{
    Sample sample = {.element_size = (size_t)(check->round % 2 ? 1 << check->round / 2 % 4
                                                               : check_int(check, 1, 12))};
    sample.n = (size_t)(check->round < 20 ? check->round : check_awkward(check, max_elements));
    sample.block = check_int(check, 0, 2) ? 8 * (size_t)check_awkward(check, 600) : 0;
    sample.elements = check_alloc(check, sample.n * sample.element_size);
    const int mask = (1 << check_int(check, 0, 8)) - 1;
    for (size_t i = 0; mask != 0xff && i < sample.n * sample.element_size; i++)
        sample.elements[i] &= i % sample.element_size == 0 || sample.elements[i] > 253 ? mask : 0;
    for (size_t i = 0; check->round % 3 == 0 && i < sample.n; i++) {
        /* Like a detector's pixel: either one low byte, or a sentinel of all ones. */
        uint8_t *element = sample.elements + i * sample.element_size;
        memset(element + 1, check_int(check, 0, 30) ? 0 : 0xff, sample.element_size - 1);
    }
    compress(check, &sample);
    return sample;
}

/* Checks a chunk against the format's definition, one bit at a time. */
static void check_against_format(Check *check, const Sample *sample)
{
    const size_t size = sample->element_size, block_bytes = bslz4_read_u32(sample->chunk + 8);
    CHECK(bslz4_read_u32(sample->chunk) == 0 &&
          bslz4_read_u32(sample->chunk + 4) == sample->n * size);
    CHECK(block_bytes == (sample->block ? sample->block : 8192 / size / 8 * 8) * size);
    char *planes = check_alloc(check, block_bytes);
    const uint8_t *at = sample->chunk + RETICLE_BSLZ4_HEADER_SIZE;
    size_t done = 0;
    while (sample->n - done >= 8) {
        const size_t n = min_size(block_bytes / size, (sample->n - done) / 8 * 8),
                     stored = bslz4_read_u32(at);
        CHECK(LZ4_decompress_safe((const char *)at + 4, planes, (int)stored, (int)block_bytes) ==
              (int)(n * size));
        for (size_t plane = 0; plane < 8 * size; plane++)
            for (size_t i = 0; i < n; i++)
                CHECK((planes[plane * n / 8 + i / 8] >> i % 8 & 1) ==
                      (sample->elements[(done + i) * size + plane / 8] >> plane % 8 & 1));
        at += 4 + stored;
        done += n;
    }
    const size_t leftover = (sample->n - done) * size;
    CHECK(at + leftover == sample->chunk + sample->chunk_size &&
          memcmp(at, sample->elements + done * size, leftover) == 0);
}

static void round_trip(Check *check, const Sample *sample)
{
    void *decoded = check_alloc(check, sample->n * sample->element_size);
    ReticleError error;
    CHECK_THAT(decode(check, sample, decoded, &error), "%s", error.message);
    CHECK(memcmp(decoded, sample->elements, sample->n * sample->element_size) == 0);
    check_record(sample->chunk, sample->chunk_size);
}

static void every_size_round_trips(Check *check)
{
    const Sample sample = make_sample(check, check->round % 16 == 5 ? 200000 : 9000);
    round_trip(check, &sample);
    if (check->is_reference)
        check_against_format(check, &sample);
}

static void a_frame_larger_than_the_cache_round_trips(Check *check)
{
    Sample sample = {.n = 4200000 + (size_t)check->round * 1003, .element_size = 4};
    sample.elements = check_alloc(check, sample.n * 4);
    for (size_t i = 0; i < sample.n; i++)
        ((UnalignedU32 *)sample.elements)[i] &= 3;
    compress(check, &sample);
    round_trip(check, &sample);
}

static void lz4_agrees_with_liblz4(Check *check)
{
    const int size = check_awkward(check, 20000);
    char *plain = check_alloc(check, (size_t)size),
         *worst_case = check_alloc(check, (size_t)LZ4_compressBound(size));
    fill_compressible(check, (uint8_t *)plain, (size_t)size);
    const int stored = check->round % 2
                           ? LZ4_compress_default(plain, worst_case, size, LZ4_compressBound(size))
                           : LZ4_compress_HC(plain, worst_case, size, LZ4_compressBound(size), 3);
    const size_t following = check->round % 3 ? 100 : 0;
    uint8_t *in =
        memcpy(check_alloc(check, (size_t)stored + following), worst_case, (size_t)stored);
    uint8_t *out = check_alloc(check, (size_t)size + BSLZ4_SLACK);

    Bslz4Dsp dsp;
    bslz4_dsp_init(&dsp);
    CHECK(dsp.decompress(in, (size_t)stored, in + stored + following, out, (size_t)size) &&
          memcmp(out, plain, (size_t)size) == 0);
    CHECK(!dsp.decompress(in, (size_t)stored, in + stored + following, out, (size_t)size - 1));
    CHECK(!dsp.decompress(in, (size_t)stored - 1, in + stored + following, out, (size_t)size));

    /* If both decoders accept a damaged block, they must give the same bytes. */
    for (int i = 0; i < 20; i++) {
        const int where = check_int(check, 0, stored - 1);
        in[where] = (uint8_t)check_int(check, 0, 255);
        if (dsp.decompress(in, (size_t)stored, in + stored + following, out, (size_t)size) &&
            reticle_cpu_flags() & RETICLE_CPU_AVX2 &&
            LZ4_decompress_safe((char *)in, plain, stored, size) == size)
            CHECK(memcmp(out, plain, (size_t)size) == 0);
    }
}

static void a_damaged_chunk_causes_no_access_out_of_bounds(Check *check)
{
    const Sample whole = make_sample(check, 6000);
    void *decoded = check_alloc(check, whole.n * whole.element_size);
    ReticleError error;
    for (int i = 0; i < 12; i++) {
        Sample cut = whole;
        cut.chunk_size = (size_t)check_int(check, 0, (int)whole.chunk_size - 1);
        cut.chunk = copy_exactly(check, whole.chunk, cut.chunk_size);
        CHECK(!decode(check, &cut, decoded, &error) && error.code == RETICLE_ERROR_DAMAGED &&
              strstr(error.message, "cut off"));

        Sample damaged = whole;
        damaged.chunk = copy_exactly(check, whole.chunk, whole.chunk_size);
        const int where = check_int(check, 0, (int)whole.chunk_size - 1);
        damaged.chunk[where] ^= (uint8_t)check_int(check, 1, 255);
        /* A changed literal goes unnoticed, since the format has no checksum. */
        CHECK(decode(check, &damaged, decoded, &error) ? where >= 8
                                                       : error.code == RETICLE_ERROR_DAMAGED);
    }
}

static void a_wrong_header_gives_a_clear_error(Check *check)
{
    Sample sample = {
        .elements = check_alloc(check, 4000), .n = 1000, .element_size = 4, .block = 64};
    ReticleError error;
    compress(check, &sample);
    CHECK(reticle_bslz4_check(sample.chunk, sample.chunk_size, 1000, 4, &error));
    CHECK(!reticle_bslz4_check(sample.chunk, sample.chunk_size, 1000, 2, &error) &&
          strstr(error.message, "4000") && strstr(error.message, "2000"));
    CHECK(!reticle_bslz4_check(sample.chunk, sample.chunk_size, SIZE_MAX / 2, 4, &error) &&
          error.code == RETICLE_ERROR_TOO_LARGE);
    CHECK(!reticle_bslz4_check(sample.chunk, sample.chunk_size, 1000, 0, &error) &&
          error.code == RETICLE_ERROR_INVALID);
    const uint32_t block_sizes[] = {2, 12, 0xfffffff0};
    for (size_t i = 0; i < N_ELEMENTS(block_sizes); i++) {
        bslz4_write_u32(sample.chunk + 8, block_sizes[i]);
        CHECK(!reticle_bslz4_check(sample.chunk, sample.chunk_size, 1000, 4, &error) &&
              strstr(error.message, "blocks of"));
    }
    CHECK(reticle_bslz4_bound(1000, 4, 12) == 0);
    const ReticlePacked unknown = {.packing = 99, .n_elements = 1000, .element_size = 4};
    CHECK(!reticle_packed_check(&unknown, sample.elements, 4000, &error) &&
          strstr(error.message, "99 is not"));
}

static const CheckCase bslz4_cases[] = {
    {"bslz4: every element, block and frame size round-trips", every_size_round_trips, 150},
    {"bslz4: a frame larger than the cache round-trips", a_frame_larger_than_the_cache_round_trips,
     1},
    {"bslz4: our LZ4 agrees with liblz4", lz4_agrees_with_liblz4, 200},
    {"bslz4: a damaged chunk causes no access out of bounds",
     a_damaged_chunk_causes_no_access_out_of_bounds, 60},
    {"bslz4: a wrong header gives a clear error", a_wrong_header_gives_a_clear_error, 0},
    {0},
};
CHECK_REGISTER(bslz4_cases)

static void decompress_all(const Sample *sample, uint8_t *planes)
{
    Bslz4Dsp dsp;
    bslz4_dsp_init(&dsp);
    const uint8_t *at = sample->chunk + RETICLE_BSLZ4_HEADER_SIZE;
    for (size_t block = 0; block < sample->n * 4 / 8192; block++, at += 4 + bslz4_read_u32(at))
        CHECK(dsp.decompress(at + 4, bslz4_read_u32(at), sample->chunk + sample->chunk_size, planes,
                             8192));
}

void bench_bslz4(Check *check)
{
    Sample sample = {.n = (size_t)2068 * 1062, .element_size = 4};
    const ReticleImage frame = reticle_image_packed(
        sample.elements = check_alloc(check, sample.n * 4), 2068, 1062, RETICLE_FORMAT_U32);
    reticle_diffraction_draw(
        &(ReticleDiffraction){
            .seed = 1, .background = 0.3, .beam_stop = true, .hit_rate = 1, .n_spots = 40},
        0, &frame, 0);
    compress(check, &sample);
    uint8_t *out = check_alloc(check, reticle_bslz4_bound(sample.n, 4, 0));
    BENCH("LZ4 alone, 2M u32 (c is liblz4)", decompress_all(&sample, out))
    BENCH("bslz4 decode, 2M u32", CHECK(decode(check, &sample, out, NULL)))
    BENCH("bslz4 encode, 2M u32", CHECK(encode(check, &sample, out)))
}
