/* Decodes the other compression formats that detectors use, through liblz4 and libzstd. Unlike
 * bitshuffle + LZ4, these formats have no fused fold and no GPU decoder. */
#pragma once

#include "bslz4.h"

typedef enum {
    RETICLE_PACKING_RAW,
    RETICLE_PACKING_BSLZ4,      /* HDF5 filter 32008: bitshuffle and LZ4 */
    RETICLE_PACKING_BSZSTD,     /* filter 32008 with a zstd frame for each block */
    RETICLE_PACKING_BITSHUFFLE, /* filter 32008 uncompressed: no header and no block lengths */
    RETICLE_PACKING_LZ4,        /* filter 32004: the header of bslz4.h, and unshuffled LZ4 blocks */
    RETICLE_PACKING_BARE_LZ4,   /* a single raw LZ4 block, as in SIMPLON's stream V1 */
} ReticlePacking;

/* Describes how an array is stored. */
typedef struct {
    ReticlePacking packing;
    size_t n_elements, element_size;
    size_t block_elements; /* for RETICLE_PACKING_BITSHUFFLE; 0 is the default */
    bool byte_shuffled;    /* HDF5's shuffle filter ran before the compression */
    bool big_endian;       /* the stored elements are big-endian, and decoding swaps them */
} ReticlePacked;

/* Checks, without decoding, that `size` bytes could decode to `n_elements`. Call it before
 * allocating the output, so that a corrupt header cannot cause a huge allocation. */
RETICLE_API bool reticle_packed_check(const ReticlePacked *packed, const void *bytes, size_t size,
                                      ReticleError *error);

/* Like reticle_bslz4_decode(), for any ReticlePacking. */
RETICLE_API bool reticle_packed_decode(ReticleBslz4 *codec, const ReticlePacked *packed,
                                       const void *bytes, size_t size, void *elements,
                                       int n_threads, ReticleError *error);
