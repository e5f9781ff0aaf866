/* Byte-offset decoding, multi-buffer MD5 and the unpacking of plain pixels. */
#include "framecodec/framecodec.h"

#include <stdio.h>
#include <string.h>

#include "check.h"

/* Appends a difference in the shortest form, or now and then in a longer one. */
static size_t encode_difference(Check *check, int64_t difference, uint8_t *bytes)
{
    size_t at = 0, size = 1;
    for (; size < 8; size *= 2) {
        const int64_t escape = -((int64_t)1 << (8 * size - 1));
        if (difference > escape && difference < -escape && check_int(check, 0, 999) > 0)
            break;
        memcpy(bytes + at, &escape, size);
        at += size;
    }
    memcpy(bytes + at, &difference, size);
    return at + size;
}

/* Most differences have one byte. Of the others, many have 0x80 among their own bytes. */
static int64_t draw_difference(Check *check, int percent_long)
{
    static const int64_t awkward[] = {128,     -128,   0x180,     -0x7f80,   0x7fff,
                                      -0x8000, 0x8080, INT32_MIN, INT32_MAX, (int64_t)1 << 40};
    if (check_int(check, 0, 99) >= percent_long)
        return check_int(check, -127, 127);
    if (check_int(check, 0, 9) == 0)
        return awkward[check_int(check, 0, N_ELEMENTS(awkward) - 1)];
    return check_int(check, -32767, 32767);
}

static ReticleImage packed_image(Check *check, int width, int height, ReticleFormat format)
{
    const size_t size = (size_t)width * (size_t)height * reticle_format_info(format)->size;
    return reticle_image_packed(check_alloc(check, size), width, height, format);
}

static void byte_offsets_decode_to_their_running_sum(Check *check)
{
    static const int shares[] = {0, 1, 10, 50, 100};
    const ReticleFormat format = (ReticleFormat)check_int(check, 0, RETICLE_N_INTEGER_FORMATS - 1);
    const int width = check->round < 70 ? check->round + 1 : check_awkward(check, 9000);
    const int percent_long = shares[check_int(check, 0, N_ELEMENTS(shares) - 1)];
    const size_t pixel_size = reticle_format_info(format)->size;
    uint8_t *encoded = check_alloc(check, 15 * (size_t)width);
    const ReticleImage expected = packed_image(check, width, 1, format),
                       image = packed_image(check, width, 1, format);
    size_t size = 0;
    int64_t sum = 0;
    for (size_t i = 0; i < (size_t)width; i++) {
        /* A steady climb gives the largest sums within a block. */
        const int64_t difference =
            check->round % 16 == 15 ? 127 : draw_difference(check, percent_long);
        size += encode_difference(check, difference, encoded + size);
        sum += difference;
        memcpy((uint8_t *)expected.data + i * pixel_size, &sum, pixel_size);
    }
    /* The copies lie next to a guard page. */
    const uint8_t *bytes = memcpy(check_alloc(check, size), encoded, size);
    CHECK(reticle_byte_offset_decode(bytes, size, &image, NULL));
    CHECK(memcmp(image.data, expected.data, (size_t)image.stride) == 0);

    const size_t cut = (size_t)check_int(check, 1, (int)size);
    ReticleError error;
    const uint8_t *start = memcpy(check_alloc(check, cut), encoded, cut);
    if (cut < size)
        CHECK(!reticle_byte_offset_decode(start, cut, &image, &error) &&
              error.code == RETICLE_ERROR_DAMAGED);
    if (width > 1) {
        const ReticleImage smaller = packed_image(check, check_int(check, 1, width - 1), 1, format);
        CHECK(!reticle_byte_offset_decode(bytes, size, &smaller, &error) &&
              error.code == RETICLE_ERROR_DAMAGED);
        check_record(error.message, strlen(error.message));
    }
}

static void digests_are_those_of_rfc_1321(Check *check)
{
    static const char *const suite[][2] = {
        {"", "d41d8cd98f00b204e9800998ecf8427e"},
        {"abc", "900150983cd24fb0d6963f7d28e17f72"},
        {"message digest", "f96b697d7cb7938d525a2f31aaf161d0"},
        {"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789",
         "d174ab98d277d9f5a5611c2c9f419d9f"},
        {"12345678901234567890123456789012345678901234567890123456789012345678901234567890",
         "57edf4a22be3c955ac49da2e2107b67a"},
    };
    ReticleMd5Message messages[N_ELEMENTS(suite)];
    for (size_t i = 0; i < N_ELEMENTS(suite); i++)
        messages[i] = (ReticleMd5Message){.bytes = suite[i][0], .size = strlen(suite[i][0])};
    reticle_md5_digests(messages, N_ELEMENTS(suite));
    for (size_t i = 0; i < N_ELEMENTS(suite); i++) {
        char text[2 * RETICLE_MD5_SIZE + 1];
        for (size_t k = 0; k < RETICLE_MD5_SIZE; k++)
            snprintf(text + 2 * k, 3, "%02x", messages[i].digest[k]);
        CHECK_THAT(strcmp(text, suite[i][1]) == 0, "\"%s\" gives %s", suite[i][0], text);
    }
}

static void a_digest_does_not_depend_on_the_other_messages(Check *check)
{
    ReticleMd5Message messages[RETICLE_MD5_LANES];
    const int n = check_int(check, 1, RETICLE_MD5_LANES);
    for (int i = 0; i < n; i++) {
        const size_t size = (size_t)check_int(check, 1, check->round % 2 ? 200 : 3000);
        messages[i] = (ReticleMd5Message){.bytes = check_alloc(check, size), .size = size};
    }
    reticle_md5_digests(messages, n);
    for (int i = 0; i < n; i++) {
        ReticleMd5Message alone = {.bytes = messages[i].bytes, .size = messages[i].size};
        reticle_md5_digests(&alone, 1);
        CHECK(memcmp(alone.digest, messages[i].digest, RETICLE_MD5_SIZE) == 0);
        check_record(alone.digest, RETICLE_MD5_SIZE);
    }
}

static void unpacking_follows_the_order_of_bytes_and_of_pixels(Check *check)
{
    for (int round = 0; round < 200; round++) {
        const ReticleFormat format = (ReticleFormat)(round % RETICLE_N_FORMATS);
        const ReticlePixelStorage storage = {.big_endian = check_int(check, 0, 1),
                                             .by_columns = check_int(check, 0, 1)};
        const ReticleImage image =
            packed_image(check, check_int(check, 1, 40), check_int(check, 1, 5), format);
        const size_t size = reticle_format_info(format)->size, width = (size_t)image.width,
                     height = (size_t)image.height;
        const uint8_t *stored = check_alloc(check, width * height * size), *pixels = image.data;
        CHECK(reticle_unpack_pixels(stored, storage, &image, NULL));
        for (size_t i = 0; i < width * height; i++) {
            const size_t from = storage.by_columns ? i % width * height + i / width : i;
            for (size_t k = 0; k < size; k++)
                CHECK(pixels[i * size + k] ==
                      stored[from * size + (storage.big_endian ? size - 1 - k : k)]);
        }
    }
}

static bool narrows(int64_t value, ReticleFormat format)
{
    uint32_t pixel;
    const ReticleImage image = reticle_image_packed(&pixel, 1, 1, format);
    return reticle_unpack_pixels(&value, (ReticlePixelStorage){.is_64_bit = true}, &image, NULL) &&
           pixel == (uint32_t)value;
}

static void integers_of_64_bits_must_fit_the_format(Check *check)
{
    CHECK(narrows(INT32_MIN, RETICLE_FORMAT_S32) && narrows(INT32_MAX, RETICLE_FORMAT_S32));
    CHECK(!narrows((int64_t)INT32_MIN - 1, RETICLE_FORMAT_S32));
    CHECK(!narrows((int64_t)INT32_MAX + 1, RETICLE_FORMAT_S32));
    CHECK(narrows(UINT32_MAX, RETICLE_FORMAT_U32) && !narrows(-1, RETICLE_FORMAT_U32));
}

static const CheckCase framecodec_cases[] = {
    {"framecodec: byte offsets decode to their running sum",
     byte_offsets_decode_to_their_running_sum, 240},
    {"framecodec: digests are those of RFC 1321", digests_are_those_of_rfc_1321, 1},
    {"framecodec: a digest does not depend on the other messages",
     a_digest_does_not_depend_on_the_other_messages, 100},
    {"framecodec: unpacking follows the order of bytes and of pixels",
     unpacking_follows_the_order_of_bytes_and_of_pixels, 0},
    {"framecodec: integers of 64 bits must fit the format", integers_of_64_bits_must_fit_the_format,
     0},
    {0},
};
CHECK_REGISTER(framecodec_cases)
