/* The other compressions that detectors use. They are decoded whole, through liblz4 and libzstd. */
#pragma once

#include "bslz4.h"

typedef enum {
    RETICLE_PACKING_RAW,
    RETICLE_PACKING_BSLZ4,      /* filter 32008 with LZ4 */
    RETICLE_PACKING_BSZSTD,     /* the same with a zstd frame for each block */
    RETICLE_PACKING_BITSHUFFLE, /* the same with no compression: no header and no lengths */
    RETICLE_PACKING_LZ4,        /* filter 32004: the same header, and blocks of plain bytes */
    RETICLE_PACKING_BARE_LZ4,   /* one LZ4 block, as in SIMPLON's stream V1 */
} ReticlePacking;

typedef struct {
    ReticlePacking packing;
    size_t n_elements, element_size;
    size_t block_elements; /* for RETICLE_PACKING_BITSHUFFLE; 0 is the default */
    bool byte_shuffled;    /* by HDF5's shuffle filter, before the packing */
    bool big_endian;       /* the elements are, and get swapped */
} ReticlePacked;

/* Whether so few bytes can hold so many elements. It is quick, and spares allocating for a lie. */
RETICLE_API bool reticle_packed_check(const ReticlePacked *packed, const void *bytes, size_t size,
                                      ReticleError *error);

/* As reticle_bslz4_decode(), for any packing. */
RETICLE_API bool reticle_packed_decode(ReticleBslz4 *codec, const ReticlePacked *packed,
                                       const void *bytes, size_t size, void *elements,
                                       int n_threads, ReticleError *error);
