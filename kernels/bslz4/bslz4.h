/* Bitshuffle + LZ4: the chunks of HDF5 filter 32008 and of DECTRIS streams.
 *
 *     u64 decoded bytes | u32 block bytes | blocks ... | leftover        (numbers are big-endian)
 *
 * A block is a u32 length and one bare LZ4 block, which inflates to the bit planes of its
 * elements. The last block may be short, and the last `n % 8` elements are stored as they are. */
#pragma once

#include <stddef.h>

#include "../core/error.h"

#define RETICLE_BSLZ4_HEADER_SIZE 12
#define RETICLE_BSLZ4_MAX_BLOCK_SIZE ((size_t)1 << 30)

/* Scratch memory for decoding and encoding. One thread at a time may use it. */
typedef struct ReticleBslz4 ReticleBslz4;

RETICLE_API ReticleBslz4 *reticle_bslz4_new(ReticleError *error);
RETICLE_API void reticle_bslz4_free(ReticleBslz4 *codec);

/* Checks a chunk's header against the size that it should decode to, and its block lengths against
 * its own size. It is quick, since it inflates nothing. */
RETICLE_API bool reticle_bslz4_check(const void *chunk, size_t chunk_size, size_t n_elements,
                                     size_t element_size, ReticleError *error);

/* The size of the chunk at the start of a stream of them, or 0 if more than `available` bytes are
 * needed to tell. Bytes that cannot begin such a chunk give `available`, for decoding to refuse. */
RETICLE_API size_t reticle_bslz4_measure(const void *bytes, size_t available, size_t n_elements,
                                         size_t element_size);

/* Decodes a chunk of exactly `n_elements`. No chunk, however damaged, makes it read or write
 * outside the two buffers. After a failure the contents of `elements` are unspecified. */
RETICLE_API bool reticle_bslz4_decode(ReticleBslz4 *codec, const void *chunk, size_t chunk_size,
                                      void *elements, size_t n_elements, size_t element_size,
                                      int n_threads, ReticleError *error);

/* Finds all damage that decoding would, by inflating every block, and keeps nothing. */
RETICLE_API bool reticle_bslz4_verify(ReticleBslz4 *codec, const void *chunk, size_t chunk_size,
                                      size_t n_elements, size_t element_size, int n_threads,
                                      ReticleError *error);

/* The room that encoding needs, or 0 for sizes that it would refuse. `block_elements` is a
 * multiple of 8, or 0 for the format's default of about 8 KiB. */
RETICLE_API size_t reticle_bslz4_bound(size_t n_elements, size_t element_size,
                                       size_t block_elements);

/* Encodes into `chunk`, which has room for reticle_bslz4_bound() bytes. Returns the chunk's size,
 * or 0 on failure. */
RETICLE_API size_t reticle_bslz4_encode(ReticleBslz4 *codec, const void *elements,
                                        size_t n_elements, size_t element_size,
                                        size_t block_elements, void *chunk, int n_threads,
                                        ReticleError *error);
