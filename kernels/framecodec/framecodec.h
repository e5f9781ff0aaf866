/* The loops over the bytes of a frame file: CBF's byte-offset compression, the MD5 digests of
 * several files at once, and plain pixels in either byte order. */
#pragma once

#include "core/image.h"

/* Decodes CBF's byte-offset compression into a packed image of an integer format.
 *
 * Each pixel is stored as its difference from the one before, and the first as its difference from
 * 0. A difference is a signed little-endian number of 1, 2, 4 or 8 bytes. The lowest number of a
 * size is an escape, which says that a number of the next size follows. Sums wrap around at the
 * width of the format.
 *
 * Fails with RETICLE_ERROR_DAMAGED unless the bytes hold exactly the image's pixels. */
RETICLE_API bool reticle_byte_offset_decode(const void *bytes, size_t size,
                                            const ReticleImage *image, ReticleError *error);

/* The same for data whose sums have 64 bits, as NumPy's default integers give it. The image is S32
 * or U32. Fails with RETICLE_ERROR_UNSUPPORTED if a pixel does not fit. */
RETICLE_API bool reticle_byte_offset_decode_64(const void *bytes, size_t size,
                                               const ReticleImage *image, ReticleError *error);

#define RETICLE_MD5_SIZE 16
/* The number of messages that reticle_md5_digests() hashes side by side. */
#define RETICLE_MD5_LANES 16

typedef struct {
    const void *bytes;
    size_t size;
    uint8_t digest[RETICLE_MD5_SIZE];
} ReticleMd5Message;

/* Fills in the digests (RFC 1321) of up to RETICLE_MD5_LANES messages. Each step of MD5 needs the
 * one before it, so one message cannot be vectorised. Here each message has a lane of a vector, and
 * all of them together take about as long as the longest alone. */
RETICLE_API void reticle_md5_digests(ReticleMd5Message *messages, int n_messages);

/* How a file stores uncompressed pixels. Zeros mean that they are as in memory. */
typedef struct {
    bool big_endian;
    bool by_columns; /* the first bytes hold the left column, as in Fortran */
    bool is_64_bit;  /* they are 64-bit integers, for an S32 or a U32 image of the same sign */
} ReticlePixelStorage;

/* Returns the number of bytes that one stored pixel of `format` takes. */
RETICLE_API size_t reticle_stored_pixel_size(ReticleFormat format, ReticlePixelStorage storage);

/* Fills a packed image from `bytes`, which hold all of its pixels. Fails with
 * RETICLE_ERROR_UNSUPPORTED if a 64-bit integer does not fit the image's format. */
RETICLE_API bool reticle_unpack_pixels(const void *bytes, ReticlePixelStorage storage,
                                       const ReticleImage *image, ReticleError *error);

/* Fills a U8 image with 0 and 1 from bits. Each row starts at a byte's highest bit. */
RETICLE_API void reticle_unpack_bits(const void *bytes, const ReticleImage *image);
