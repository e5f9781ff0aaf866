/* Turns a message's array into a buffer. Raw pixels and bitshuffle + LZ4 are not copied. */
#pragma once

#include "message.h"

/* All zeros is a new one. */
typedef struct {
    GstBufferPool *pool;
    ReticleBslz4 *codec;
} Unpacker;

/* Sets the media of the array's layout, which is bslz4 only if `may_stay_compressed`. */
GstBuffer *unpacker_take(Unpacker *unpacker, Array *array, bool may_stay_compressed,
                         ReticleError *error);
void unpacker_clear(Unpacker *unpacker);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Unpacker, unpacker_clear)
