/* The public functions of byte-offset decoding and of MD5: checks, narrow formats and padding. */
#include "framecodec/framecodec.h"

#include <assert.h>
#include <string.h>

#include "framecodec/framecodec_dsp.h"

/* Pixels of 8 and 16 bits are decoded to 32 bits in pieces of this many, which stay in the cache.
 */
#define PIECE_PIXELS 4096

static_assert(MD5_LANES == RETICLE_MD5_LANES, "each message needs a lane");

static size_t decode_narrow(const FrameCodecDsp *dsp, ByteOffsetReader *reader, void *pixels,
                            size_t n, size_t pixel_size)
{
    size_t done = 0;
    while (done < n) {
        uint32_t piece[PIECE_PIXELS];
        const size_t length = dsp->byte_offset(reader, piece, min_size(n - done, PIECE_PIXELS));
        if (length == 0)
            break;
        if (pixel_size == 2)
            for (size_t i = 0; i < length; i++)
                ((UnalignedU16 *)pixels)[done + i] = (uint16_t)piece[i];
        else
            for (size_t i = 0; i < length; i++)
                ((uint8_t *)pixels)[done + i] = (uint8_t)piece[i];
        done += length;
    }
    return done;
}

static bool check_length(const ByteOffsetReader *reader, size_t n_decoded,
                         const ReticleImage *image, ReticleError *error)
{
    if (n_decoded < (size_t)image->width * (size_t)image->height)
        return RETICLE_FAIL(error, DAMAGED, "the data ends after %zu of the header's %dx%d pixels",
                            n_decoded, image->width, image->height);
    if (reader->next != reader->end)
        return RETICLE_FAIL(error, DAMAGED,
                            "the data has %td bytes after the header's %dx%d pixels",
                            reader->end - reader->next, image->width, image->height);
    return true;
}

bool reticle_byte_offset_decode(const void *bytes, size_t size, const ReticleImage *image,
                                ReticleError *error)
{
    const ReticleFormatInfo *format = reticle_format_info(image->format);
    if (!format->is_integer || image->stride != image->width * (ptrdiff_t)format->size)
        return RETICLE_FAIL(error, INVALID, "byte offsets decode to a packed image of integers");
    FrameCodecDsp dsp;
    framecodec_dsp_init(&dsp);
    ByteOffsetReader reader = {bytes, (const uint8_t *)bytes + size, 0};
    const size_t n = (size_t)image->width * (size_t)image->height;
    const size_t n_decoded = format->size == 4
                                 ? dsp.byte_offset(&reader, image->data, n)
                                 : decode_narrow(&dsp, &reader, image->data, n, format->size);
    return check_length(&reader, n_decoded, image, error);
}

bool reticle_byte_offset_decode_64(const void *bytes, size_t size, const ReticleImage *image,
                                   ReticleError *error)
{
    const ReticleFormatInfo *format = reticle_format_info(image->format);
    if (!format->is_integer || format->size != 4 || image->stride != image->width * (ptrdiff_t)4)
        return RETICLE_FAIL(error, INVALID, "the image must be packed, and S32 or U32");
    ByteOffsetReader reader = {bytes, (const uint8_t *)bytes + size, 0};
    const size_t width = (size_t)image->width, n = width * (size_t)image->height;
    size_t i = 0;
    for (int64_t value = 0, difference; i < n; i++) {
        const size_t length =
            read_difference(reader.next, (size_t)(reader.end - reader.next), &difference);
        if (length == 0)
            break;
        if (difference < format->lowest - value || difference > format->highest - value)
            return RETICLE_FAIL(error, UNSUPPORTED,
                                "the 64-bit pixel at (%zu, %zu) does not fit in 32 bits", i % width,
                                i / width);
        reader.next += length;
        value += difference;
        ((UnalignedU32 *)image->data)[i] = (uint32_t)value;
    }
    return check_length(&reader, i, image, error);
}

/* A message is hashed in two stretches: its whole blocks where they lie, and then its padded end.
 */
typedef struct {
    const uint8_t *next; /* NULL once the message is done */
    size_t n_blocks;     /* left in the current stretch */
    size_t n_end_blocks; /* 0 once the end has become the current stretch */
    uint8_t end[2 * MD5_BLOCK];
} Md5Lane;

static void start_lane(Md5Lane *lane, const ReticleMd5Message *message)
{
    const size_t n_left = message->size % MD5_BLOCK;
    const uint64_t n_bits = (uint64_t)message->size * 8;
    *lane = (Md5Lane){.next = message->bytes,
                      .n_blocks = message->size / MD5_BLOCK,
                      .n_end_blocks = divide_up(n_left + 1 + sizeof n_bits, MD5_BLOCK)};
    if (n_left > 0)
        memcpy(lane->end, lane->next + message->size - n_left, n_left);
    lane->end[n_left] = 0x80;
    memcpy(lane->end + lane->n_end_blocks * MD5_BLOCK - sizeof n_bits, &n_bits, sizeof n_bits);
}

void reticle_md5_digests(ReticleMd5Message *messages, int n_messages)
{
    assert(n_messages >= 0 && n_messages <= RETICLE_MD5_LANES);
    static const uint32_t initial[4] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476};
    FrameCodecDsp dsp;
    framecodec_dsp_init(&dsp);
    Md5State state = {0};
    Md5Lane lanes[RETICLE_MD5_LANES];
    for (int i = 0; i < n_messages; i++) {
        start_lane(&lanes[i], &messages[i]);
        for (int k = 0; k < 4; k++)
            state.words[k][i] = initial[k];
    }
    for (int n_busy = n_messages; n_busy > 0;) {
        const uint8_t *blocks[RETICLE_MD5_LANES] = {0};
        size_t n_blocks = SIZE_MAX;
        for (int i = 0; i < n_messages; i++) {
            Md5Lane *lane = &lanes[i];
            if (lane->n_blocks == 0 && lane->n_end_blocks > 0) {
                lane->next = lane->end;
                lane->n_blocks = lane->n_end_blocks;
                lane->n_end_blocks = 0;
            }
            blocks[i] = lane->next;
            if (lane->next)
                n_blocks = min_size(n_blocks, lane->n_blocks);
        }
        dsp.md5(&state, blocks, n_blocks);
        for (int i = 0; i < n_messages; i++) {
            Md5Lane *lane = &lanes[i];
            if (!lane->next)
                continue;
            lane->next += n_blocks * MD5_BLOCK;
            lane->n_blocks -= n_blocks;
            if (lane->n_blocks + lane->n_end_blocks > 0)
                continue;
            for (size_t k = 0; k < 4; k++)
                memcpy(messages[i].digest + 4 * k, &state.words[k][i], 4);
            lane->next = NULL;
            n_busy--;
        }
    }
}
