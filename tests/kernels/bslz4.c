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
    const size_t following = check->round % 3 ? 128 : (size_t)check_int(check, 0, 1) * 127;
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

/* An LZ4 block that is being written. */
typedef struct {
    uint8_t *at;
    const uint8_t *plane; /* the source of the literals */
    size_t plane_size;
    size_t written; /* the bytes of output so far */
} Sequences;

static void put_length(Sequences *block, size_t length)
{
    for (size_t rest = length - 15; length >= 15; rest -= 255) {
        *block->at++ = (uint8_t)min_size(rest, 255);
        if (rest < 255)
            return;
    }
}

/* The last sequence has a `match` of 0. */
static void put_sequence(Sequences *block, size_t literals, size_t distance, size_t match)
{
    *block->at++ = (uint8_t)(min_size(literals, 15) << 4 | (match ? min_size(match - 4, 15) : 0));
    put_length(block, literals);
    for (size_t i = 0; i < literals; i++)
        *block->at++ = block->plane[block->written++ % block->plane_size];
    if (!match)
        return;
    *block->at++ = (uint8_t)distance;
    *block->at++ = (uint8_t)(distance >> 8);
    put_length(block, match - 4);
    block->written += match;
}

/* Writes the sequences that `recipe` draws for one plane. They copy the plane before, except that
 * with `has_strays` some matches have any distance up to three planes. */
static void put_plane(Sequences *block, Check recipe, bool has_strays)
{
    const size_t size = block->plane_size;
    for (size_t left = size; left > 0;) {
        size_t length = (size_t)check_int(&recipe, 4, (int)size);
        length = length + 4 > left ? left : length;
        const size_t literals = check_int(&recipe, 0, 1) ? 0 : (size_t)check_awkward(&recipe, 40),
                     strays[] = {2, 2 * size, (size_t)check_awkward(&recipe, 3 * (int)size)},
                     choice = (size_t)check_int(&recipe, 0, 5),
                     kept = min_size(literals, length - 4);
        put_sequence(block, kept, has_strays && choice < 3 ? strays[choice] : size, length - kept);
        left -= length;
    }
}

/* Returns a block whose high planes have the same sequences. If it `has_flaws`, the first planes, a
 * later one or the last bytes may differ from the others, and the sequences may not be copies. */
static Bslz4Block make_repeating_block(Check *check, size_t plane_size, int n_planes,
                                       bool has_flaws)
{
    const size_t size = plane_size * (size_t)n_planes;
    uint8_t *start = check_alloc(check, 2 * size + 64);
    const uint8_t *usual = check_alloc(check, plane_size), *other = check_alloc(check, plane_size);
    const int flaw = has_flaws ? check_int(check, 0, 3) : -1,
              odd_plane = check_int(check, 4, n_planes - 1), n_low = flaw == 0 ? odd_plane - 2 : 2;
    Sequences block = {start, other, plane_size, 0};
    put_sequence(&block, (size_t)n_low * plane_size - 4, 1, 4);
    block.plane = usual;
    put_sequence(&block, plane_size + (size_t)check_int(check, 0, 3), plane_size, 4);
    const Check recipe = {.random = {(uint64_t)check_int(check, 0, 1 << 30)}};
    for (int plane = n_low + 1; block.written + plane_size + 12 <= size; plane++) {
        block.plane = flaw == 1 && plane == odd_plane ? other : usual;
        put_plane(&block, recipe, flaw == 2);
    }
    if (size - block.written >= 16)
        put_sequence(&block, 0,
                     flaw == 3 ? (size_t)check_awkward(check, (int)block.written) : plane_size,
                     size - block.written - 12);
    block.plane = usual;
    put_sequence(&block, size - block.written, 0, 0);

    const size_t stored = (size_t)(block.at - start), following = check_int(check, 0, 7) ? 128 : 0;
    const uint8_t *in = memcpy(check_alloc(check, stored + following), start, stored);
    return (Bslz4Block){in, stored, in + stored + following, check_alloc(check, size + BSLZ4_SLACK),
                        NULL};
}

/* Checks the planes of a block against its full decompression, which liblz4 must agree with.
 * `scratch` holds both of those. */
static void check_planes(uint8_t *scratch, const Bslz4Dsp *dsp, const Bslz4Block *block,
                         size_t plane_size, int n_planes, int n_written, bool is_damaged)
{
    const size_t size = plane_size * (size_t)n_planes;
    char *reference = (char *)scratch;
    uint8_t *whole = scratch + size;
    const bool is_valid =
                   dsp->decompress(block->in, block->in_size, block->readable_end, whole, size),
               by_liblz4 = LZ4_decompress_safe((const char *)block->in, reference,
                                               (int)block->in_size, (int)size) == (int)size;
    CHECK((is_valid && by_liblz4) || is_damaged);
    CHECK(is_valid == (n_written > 0) && n_written <= n_planes);
    CHECK(!is_valid || !by_liblz4 || memcmp(whole, reference, size) == 0);
    for (int k = 0; is_valid && k < n_planes; k++)
        CHECK_THAT(memcmp(block->out + (size_t)min_int(k, n_written - 1) * plane_size,
                          whole + (size_t)k * plane_size, plane_size) == 0,
                   "plane %d of %d written", k, n_written);
}

static void only_equal_planes_are_left_unwritten(Check *check)
{
    static const size_t plane_sizes[] = {16, 64, 125, 256, 512};
    const size_t plane_size = plane_sizes[check->round % N_ELEMENTS(plane_sizes)];
    const bool has_flaws = check->round % 4 > 0;
    const int n_planes = has_flaws ? 8 << check_int(check, 0, 3) : 32,
              n_blocks = check_int(check, 1, 5);
    Bslz4Dsp dsp;
    bslz4_dsp_init(&dsp);
    Bslz4Block blocks[5];
    int n_written[5];
    uint8_t *scratch = check_alloc(check, 2 * plane_size * (size_t)n_planes + BSLZ4_SLACK);
    for (int i = 0; i < n_blocks; i++)
        blocks[i] = make_repeating_block(check, plane_size, n_planes, has_flaws);
    const bool may_stop = reticle_cpu_flags() & (RETICLE_CPU_AVX2 | RETICLE_CPU_NEON) &&
                          (plane_size & (plane_size - 1)) == 0;
    dsp.decompress_planes(blocks, n_blocks, plane_size, n_planes, n_written);
    for (int i = 0; i < n_blocks; i++) {
        check_planes(scratch, &dsp, &blocks[i], plane_size, n_planes, n_written[i], false);
        if (may_stop && !has_flaws && blocks[i].readable_end > blocks[i].in + blocks[i].in_size)
            CHECK(n_written[i] < 10);
    }

    /* Damage to one block must be noticed as the full decompression notices it, and must not affect
     * the others. Most of it is near the end, where the sequences are only compared. */
    for (int trial = 0; trial < 12; trial++) {
        const int victim = check_int(check, 0, n_blocks - 1);
        const Bslz4Block intact = blocks[victim];
        const size_t back = (size_t)check_awkward(check, (int)intact.in_size);
        uint8_t *byte = (uint8_t *)intact.in + intact.in_size - back;
        const uint8_t before = *byte;
        if (trial % 4)
            *byte ^= (uint8_t)(trial % 2 ? 1 << check_int(check, 0, 7) : check_int(check, 1, 255));
        else
            blocks[victim].in_size -= back;
        dsp.decompress_planes(blocks, n_blocks, plane_size, n_planes, n_written);
        for (int i = 0; i < n_blocks; i++)
            check_planes(scratch, &dsp, &blocks[i], plane_size, n_planes, n_written[i],
                         i == victim);
        *byte = before;
        blocks[victim] = intact;
    }
}

/* Every plane from the eighth on has the same sequence, and the first of them gives a copy of the
 * plane before. In round 0, a later one reaches back to a plane that differs. In round 1, each is a
 * little longer than a plane, so that together they overrun the block. */
static void repeated_sequences_alone_prove_nothing(Check *check)
{
    enum {
        PLANE = 64,
        N_PLANES = 32,
        SIZE = PLANE * N_PLANES
    };
    uint8_t first_planes[SIZE] = {0}, in[SIZE] = {0}, out[SIZE + BSLZ4_SLACK],
            scratch[2 * SIZE + BSLZ4_SLACK];
    const bool overruns = check->round == 1;
    first_planes[4 * PLANE + 20] = !overruns;
    Sequences sequences = {in, first_planes, SIZE, 0};
    put_sequence(&sequences, 7 * PLANE - 4, 1, 4);
    for (int plane = 7; plane < N_PLANES - 1; plane++)
        put_sequence(&sequences, 0, overruns ? PLANE : 6 * PLANE, overruns ? PLANE + 4 : PLANE);
    put_sequence(&sequences, overruns ? PLANE - 4 : PLANE, 0, 0);

    const Bslz4Block block = {in, (size_t)(sequences.at - in), in + SIZE, out, NULL};
    Bslz4Dsp dsp;
    bslz4_dsp_init(&dsp);
    int n_written;
    dsp.decompress_planes(&block, 1, PLANE, N_PLANES, &n_written);
    CHECK((n_written == 0) == overruns);
    check_planes(scratch, &dsp, &block, PLANE, N_PLANES, n_written, overruns);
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
    {"bslz4: only equal planes are left unwritten", only_equal_planes_are_left_unwritten, 120},
    {"bslz4: repeated sequences alone prove nothing", repeated_sequences_alone_prove_nothing, 2},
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
