/* Checks and decodes every ReticlePacking. */
#include "bslz4/codecs.h"

#include <assert.h>
#include <inttypes.h>
#include <lz4.h>
#include <string.h>

#include "bslz4/bslz4_dsp.h"
#include "bslz4/chunk.h"
#include "core/util.h"

static bool check_lz4_header(const uint8_t *bytes, size_t size, size_t decoded_size,
                             ReticleError *error)
{
    if (!bslz4_check_announced(bytes, size, decoded_size, 1, error))
        return false;
    if (bslz4_read_u32(bytes + 8) == 0)
        return RETICLE_FAIL(error, DAMAGED, "the chunk's header announces blocks of 0 bytes");
    return true;
}

bool reticle_packed_check(const ReticlePacked *packed, const void *bytes, size_t size,
                          ReticleError *error)
{
    Bslz4Layout layout;
    if (!bslz4_layout_init(
            &layout, packed->n_elements, packed->element_size,
            packed->packing == RETICLE_PACKING_BITSHUFFLE ? packed->block_elements : 0, error))
        return false;
    const size_t decoded_size = packed->n_elements * packed->element_size;
    switch (packed->packing) {
    case RETICLE_PACKING_BSLZ4:
        return reticle_bslz4_check(bytes, size, packed->n_elements, packed->element_size, error);
    case RETICLE_PACKING_BSZSTD:
        return bslz4_read_layout(bytes, size, packed->n_elements, packed->element_size, &layout,
                                 error) &&
               bslz4_walk(bytes, size, &layout, NULL, error);
    case RETICLE_PACKING_LZ4:
        return check_lz4_header(bytes, size, decoded_size, error) &&
               bslz4_check_ratio(size, decoded_size, error);
    case RETICLE_PACKING_BARE_LZ4:
        return bslz4_check_ratio(size, decoded_size, error);
    case RETICLE_PACKING_RAW:
    case RETICLE_PACKING_BITSHUFFLE:
        if (size != decoded_size)
            return RETICLE_FAIL(error, DAMAGED, "its uncompressed chunk has %zu bytes, not %zu",
                                size, decoded_size);
        return true;
    default:
        return RETICLE_FAIL(error, INVALID, "%d is not a ReticlePacking", (int)packed->packing);
    }
}

static bool decompress_raw_block(const uint8_t *in, size_t in_size, uint8_t *out, size_t out_size,
                                 ReticleError *error)
{
    if (in_size > LZ4_MAX_INPUT_SIZE || out_size > LZ4_MAX_INPUT_SIZE ||
        LZ4_decompress_safe((const char *)in, (char *)out, (int)in_size, (int)out_size) !=
            (int)out_size)
        return RETICLE_FAIL(error, DAMAGED,
                            "the chunk is damaged: it is not LZ4 data of the announced size");
    return true;
}

static bool decode_lz4(const uint8_t *bytes, size_t size, uint8_t *out, size_t decoded_size,
                       ReticleError *error)
{
    const size_t block_size = bslz4_read_u32(bytes + 8);
    assert(block_size > 0);
    size_t at = RETICLE_BSLZ4_HEADER_SIZE;
    for (size_t done = 0; done < decoded_size; done += block_size) {
        if (size - at < BSLZ4_LENGTH_SIZE ||
            bslz4_read_u32(bytes + at) > size - at - BSLZ4_LENGTH_SIZE)
            return RETICLE_FAIL(
                error, DAMAGED,
                "the chunk is cut off or damaged: block %zu runs past its %zu bytes",
                done / block_size, size);
        const size_t stored = bslz4_read_u32(bytes + at),
                     n = min_size(block_size, decoded_size - done);
        at += BSLZ4_LENGTH_SIZE;
        /* A block that LZ4 could not shrink is stored uncompressed. */
        if (stored == n)
            memcpy(out + done, bytes + at, n);
        else if (!decompress_raw_block(bytes + at, stored, out + done, n, error))
            return false;
        at += stored;
    }
    if (at != size)
        return RETICLE_FAIL(error, DAMAGED,
                            "the chunk is too long: %zu bytes follow its last block", size - at);
    return true;
}

static bool decode_bitshuffle(ReticleBslz4 *codec, const ReticlePacked *packed,
                              const uint8_t *bytes, size_t size, uint8_t *out, ReticleError *error)
{
    Bslz4Layout layout;
    if (!bslz4_layout_init(&layout, packed->n_elements, packed->element_size,
                           packed->block_elements, error) ||
        !bslz4_reserve(codec, &layout, 1, error))
        return false;
    Bslz4Dsp dsp;
    bslz4_dsp_init(&dsp);
    for (size_t block = 0; block < layout.n_blocks; block++) {
        const size_t at = block * layout.block_elements * layout.element_size;
        bslz4_unshuffle(&dsp, bytes + at, codec->blocks.data, out + at,
                        bslz4_block_elements(&layout, block), layout.element_size, false);
    }
    memcpy(out + size - layout.leftover_size, bytes + size - layout.leftover_size,
           layout.leftover_size);
    return true;
}

/* Undoes the compression of data that has passed reticle_packed_check(). */
static bool unpack(ReticleBslz4 *codec, const ReticlePacked *packed, const void *bytes, size_t size,
                   void *out, int n_threads, ReticleError *error)
{
    const size_t decoded_size = packed->n_elements * packed->element_size;
    switch (packed->packing) {
    case RETICLE_PACKING_BSLZ4:
        return reticle_bslz4_decode(codec, bytes, size, out, packed->n_elements,
                                    packed->element_size, n_threads, error);
    case RETICLE_PACKING_BSZSTD:
        return bslz4_decode_zstd(codec, bytes, size, out, packed->n_elements, packed->element_size,
                                 n_threads, error);
    case RETICLE_PACKING_BITSHUFFLE:
        return decode_bitshuffle(codec, packed, bytes, size, out, error);
    case RETICLE_PACKING_LZ4:
        return decode_lz4(bytes, size, out, decoded_size, error);
    case RETICLE_PACKING_BARE_LZ4:
        return decompress_raw_block(bytes, size, out, decoded_size, error);
    default:
        memcpy(out, bytes, size);
        return true;
    }
}

static void swap_bytes(uint8_t *elements, size_t n, size_t size)
{
    for (uint8_t *element = elements; element < elements + n * size; element += size) {
        for (size_t low = 0, high = size - 1; low < high; low++, high--) {
            const uint8_t byte = element[low];
            element[low] = element[high];
            element[high] = byte;
        }
    }
}

bool reticle_packed_decode(ReticleBslz4 *codec, const ReticlePacked *packed, const void *bytes,
                           size_t size, void *elements, int n_threads, ReticleError *error)
{
    if (!reticle_packed_check(packed, bytes, size, error))
        return false;
    void *unpacked = packed->byte_shuffled
                         ? reticle_scratch_reserve(&codec->shuffled, packed->n_elements,
                                                   packed->element_size, error)
                         : elements;
    if (!unpacked || !unpack(codec, packed, bytes, size, unpacked, n_threads, error))
        return false;
    if (packed->byte_shuffled) {
        Bslz4Dsp dsp;
        bslz4_dsp_init(&dsp);
        dsp.rows_to_elements(unpacked, elements, packed->n_elements, packed->element_size, false);
    }
    if (packed->big_endian)
        swap_bytes(elements, packed->n_elements, packed->element_size);
    return true;
}
