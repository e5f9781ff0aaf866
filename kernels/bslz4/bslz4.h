/* Bitshuffle + LZ4, the compression of HDF5 filter 32008 and of DECTRIS streams. A chunk holds one
 * compressed array of elements:
 *
 *     u64 decoded bytes | u32 block bytes | blocks ... | leftover        (numbers are big-endian)
 *
 * A block is a u32 length and one raw LZ4 block, which decompresses to the bit planes of its
 * elements. The last block may be short. The leftover is the last `n % 8` elements,
 * uncompressed. */
#pragma once

#include <stddef.h>

#include "../core/error.h"

#define RETICLE_BSLZ4_HEADER_SIZE 12
#define RETICLE_BSLZ4_MAX_BLOCK_SIZE ((size_t)1 << 30)

/* Scratch memory for decoding and encoding. Only one thread at a time may use it. */
typedef struct ReticleBslz4 ReticleBslz4;

RETICLE_API ReticleBslz4 *reticle_bslz4_new(ReticleError *error);
RETICLE_API void reticle_bslz4_free(ReticleBslz4 *codec);

/* Checks that a chunk's header announces the expected size, and that its block lengths add up to
 * `chunk_size`. Nothing is decompressed, so the check is quick, but it misses damage inside a
 * block. */
RETICLE_API bool reticle_bslz4_check(const void *chunk, size_t chunk_size, size_t n_elements,
                                     size_t element_size, ReticleError *error);

/* Says where a chunk's blocks start. Any thread can make it while the chunk is in its cache, which
 * spares the fold or the GPU decoder that work. */
typedef struct ReticleBslz4Index ReticleBslz4Index;

/* Returns the bytes that the index of a chunk of this size may take, which is about 2% of it. */
RETICLE_API size_t reticle_bslz4_index_size(size_t chunk_size);

/* Checks a chunk as reticle_bslz4_check() does, and makes its index in `memory`, which holds
 * reticle_bslz4_index_size() bytes and is aligned to 8 bytes. The index refers to the chunk, and is
 * valid for as long as neither is changed or freed. Returns NULL on failure. */
RETICLE_API const ReticleBslz4Index *reticle_bslz4_index(void *memory, const void *chunk,
                                                         size_t chunk_size, size_t n_elements,
                                                         size_t element_size, ReticleError *error);

/* Returns the size of the first chunk in a stream of concatenated chunks, or 0 if the `available`
 * bytes end before it does. If the bytes cannot be the start of such a chunk, it returns
 * `available`, and decoding then reports the error. */
RETICLE_API size_t reticle_bslz4_measure(const void *bytes, size_t available, size_t n_elements,
                                         size_t element_size);

/* Decodes a chunk of exactly `n_elements`. However damaged the chunk is, nothing outside the two
 * buffers is read or written. After a failure the contents of `elements` are unspecified. */
RETICLE_API bool reticle_bslz4_decode(ReticleBslz4 *codec, const void *chunk, size_t chunk_size,
                                      void *elements, size_t n_elements, size_t element_size,
                                      int n_threads, ReticleError *error);

/* Decompresses every block and discards the output. This finds all the damage that decoding
 * would. */
RETICLE_API bool reticle_bslz4_verify(ReticleBslz4 *codec, const void *chunk, size_t chunk_size,
                                      size_t n_elements, size_t element_size, int n_threads,
                                      ReticleError *error);

/* Returns the largest size that an encoded chunk can have, or 0 for sizes that encoding refuses.
 * `block_elements` is a multiple of 8, or 0 for the format's default of about 8 KiB per block. */
RETICLE_API size_t reticle_bslz4_bound(size_t n_elements, size_t element_size,
                                       size_t block_elements);

/* Encodes into `chunk`, which has room for reticle_bslz4_bound() bytes. Returns the chunk's size,
 * or 0 on failure. */
RETICLE_API size_t reticle_bslz4_encode(ReticleBslz4 *codec, const void *elements,
                                        size_t n_elements, size_t element_size,
                                        size_t block_elements, void *chunk, int n_threads,
                                        ReticleError *error);
