/* Decodes and folds bitshuffle + LZ4 chunks in one pass. Each block is processed for every chunk of
 * a batch before the next block. So no decoded frame is ever written to memory, and the projection
 * is read and written once per batch. */
#pragma once

#include "../bslz4/bslz4.h"
#include "fold.h"

#define RETICLE_FUSED_MAX_CHUNKS 64

/* A batch of chunks, with the scratch memory to fold it. Only one thread at a time may use it. */
typedef struct ReticleFused ReticleFused;

RETICLE_API ReticleFused *reticle_fused_new(ReticleError *error);
RETICLE_API void reticle_fused_free(ReticleFused *batch);

/* Checks a chunk as reticle_bslz4_check() does, and adds it to the batch. The chunk is not copied:
 * it must stay valid until the batch is folded or emptied. */
RETICLE_API bool reticle_fused_add(ReticleFused *batch, const void *chunk, size_t chunk_size,
                                   size_t n_elements, size_t element_size, ReticleError *error);
/* The same for a chunk that has been checked and indexed already. */
RETICLE_API bool reticle_fused_add_indexed(ReticleFused *batch, const ReticleBslz4Index *index,
                                           ReticleError *error);
RETICLE_API void reticle_fused_empty(ReticleFused *batch);

/* Folds the batch and empties it. If a block is damaged, `*culprit` is the index of the first
 * damaged chunk, and the projection is no longer valid; reticle_bslz4_verify() finds such chunks
 * beforehand. After any other failure `*culprit` is -1. */
RETICLE_API bool reticle_fused_fold(ReticleFused *batch, ReticleFold *fold,
                                    ReticleSentinel sentinel, int n_threads, int *culprit,
                                    ReticleError *error);
