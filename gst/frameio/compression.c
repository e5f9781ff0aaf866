/* Decompresses whole files. Parallel compressors write several streams one after the other, which
 * are joined. */
#include "frameio/compression.h"

#include <bzlib.h>
#include <libdeflate.h>

/* Deflate expands by no more than this factor. */
#define MAX_DEFLATE_RATIO 1032
#define MIN_CAPACITY ((size_t)64 << 10)

typedef struct {
    ReticleScratch *scratch;
    size_t size, capacity, max_size; /* in bytes */
} Output;

/* Makes room for `wanted` bytes in all, or for as many as are allowed. */
static bool grow(Output *output, size_t wanted, ReticleError *error)
{
    /* One byte to spare lets a stream of exactly the largest size be seen to end. */
    if (output->capacity > output->max_size)
        return RETICLE_FAIL(error, TOO_LARGE, "it decompresses to more than %zu bytes",
                            output->max_size);
    output->capacity =
        MIN(MAX(wanted, MAX(MIN_CAPACITY, output->scratch->capacity)), output->max_size + 1);
    return reticle_scratch_extend(output->scratch, output->capacity, 1, error) != NULL;
}

static uint8_t *end_of(const Output *output)
{
    return (uint8_t *)output->scratch->data + output->size;
}

/* Decompresses the stream at the start of `*packed`, and advances that past it. */
static bool inflate_stream(Packing packing, ByteSpan *packed, Output *output, ReticleError *error)
{
    for (;;) {
        struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
        if (!inflater)
            return RETICLE_FAIL(error, NO_MEMORY, "out of memory");
        size_t n_read, n_written;
        const enum libdeflate_result result =
            (packing == PACKING_GZIP ? libdeflate_gzip_decompress_ex
                                     : libdeflate_zlib_decompress_ex)(
                inflater, packed->data, packed->size, end_of(output),
                output->capacity - output->size, &n_read, &n_written);
        libdeflate_free_decompressor(inflater);
        if (result == LIBDEFLATE_SUCCESS) {
            *packed = byte_span_from(*packed, n_read);
            output->size += n_written;
            return true;
        }
        if (result != LIBDEFLATE_INSUFFICIENT_SPACE ||
            output->capacity - output->size > MAX_DEFLATE_RATIO * packed->size)
            return RETICLE_FAIL(error, DAMAGED, "its %s data is cut off or damaged",
                                packing == PACKING_GZIP ? "gzip" : "zlib");
        if (!grow(output, 2 * output->capacity, error))
            return false;
    }
}

/* The same for bzip2. */
static bool bunzip_stream(ByteSpan *packed, Output *output, ReticleError *error)
{
    bz_stream stream = {0};
    int result = BZ2_bzDecompressInit(&stream, 0, 0);
    bool has_room = true, is_moving = true;
    while (result == BZ_OK && has_room && is_moving) {
        const unsigned n_in = (unsigned)MIN(packed->size, UINT_MAX),
                       n_out = (unsigned)MIN(output->capacity - output->size, UINT_MAX);
        stream.next_in = (char *)packed->data;
        stream.next_out = (char *)end_of(output);
        stream.avail_in = n_in;
        stream.avail_out = n_out;
        result = BZ2_bzDecompress(&stream);
        *packed = byte_span_from(*packed, n_in - stream.avail_in);
        output->size += n_out - stream.avail_out;
        is_moving = stream.avail_in < n_in || stream.avail_out < n_out || n_out == 0;
        if (result == BZ_OK && output->size == output->capacity)
            has_room = grow(output, 2 * output->capacity, error);
    }
    BZ2_bzDecompressEnd(&stream);
    if (result == BZ_MEM_ERROR)
        return RETICLE_FAIL(error, NO_MEMORY, "out of memory");
    if (result != BZ_STREAM_END && has_room)
        return RETICLE_FAIL(error, DAMAGED, "its bzip2 data is cut off or damaged");
    return has_room;
}

/* A gzip stream ends with its decompressed size. In a file that is cut off, those bytes are
 * arbitrary, so the size is believed only up to a ratio that few frames exceed. */
static size_t expected_size(Packing packing, ByteSpan packed)
{
    uint32_t size;
    if (packing != PACKING_GZIP || packed.size < sizeof size)
        return 4 * packed.size;
    memcpy(&size, packed.data + packed.size - sizeof size, sizeof size);
    return MIN(size, 64 * packed.size);
}

bool decompress(Packing packing, ByteSpan packed, size_t max_size, ReticleScratch *scratch,
                ByteSpan *unpacked, ReticleError *error)
{
    Output output = {.scratch = scratch, .max_size = max_size};
    if (!grow(&output, expected_size(packing, packed), error))
        return false;
    /* Zeros after the last stream are padding, as tape drives add it. */
    do {
        if (packing == PACKING_BZIP2 ? !bunzip_stream(&packed, &output, error)
                                     : !inflate_stream(packing, &packed, &output, error))
            return false;
    } while (packing != PACKING_ZLIB && packed.size > 0 && packed.data[0] != 0);
    *unpacked = (ByteSpan){scratch->data, output.size};
    return true;
}
