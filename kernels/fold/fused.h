/* Decoding and folding in one: bitshuffle + LZ4 chunks are walked block by block across a batch, so
 * that no frame is ever written out, and the projection is read and written once per batch. */
#pragma once

#include "fold.h"

#define RETICLE_FUSED_MAX_CHUNKS 64

/* A batch of chunks, with the scratch memory to fold it. One thread at a time may use it. */
typedef struct ReticleFused ReticleFused;

RETICLE_API ReticleFused *reticle_fused_new(ReticleError *error);
RETICLE_API void reticle_fused_free(ReticleFused *batch);

/* Checks a chunk as reticle_bslz4_check() does, and adds it. It must last until the batch is folded
 * or emptied. */
RETICLE_API bool reticle_fused_add(ReticleFused *batch, const void *chunk, size_t chunk_size,
                                   size_t n_elements, size_t element_size, ReticleError *error);
RETICLE_API void reticle_fused_empty(ReticleFused *batch);

/* Folds the batch, and empties it. If a block is damaged, `*culprit` is the index of the first such
 * chunk, and the projection is spoilt: reticle_bslz4_verify() finds such chunks beforehand. After
 * any other failure it is -1. */
RETICLE_API bool reticle_fused_fold(ReticleFused *batch, ReticleFold *fold,
                                    ReticleSentinel sentinel, int n_threads, int *culprit,
                                    ReticleError *error);
