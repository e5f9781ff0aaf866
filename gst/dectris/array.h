/* A two-dimensional array inside a stream message, and its conversion to a frame or a pixel mask.
 */
#pragma once

#include "bslz4/codecs.h"
#include "meta/layout.h"

/* The type of an array's elements: a ReticleFormat, or this value for integers of 64 bits, signed
 * or not, which only a pixel mask may have. */
#define ARRAY_INT64 RETICLE_N_FORMATS

typedef struct {
    GBytes *bytes; /* a part of the message, not copied; NULL if the message has no array */
    int type;
    int width, height;
    ReticlePacked packed; /* how `bytes` encodes the elements */
    size_t shuffle_size;  /* the bytes in an element of the bit shuffle; 0 if that is a pixel */
} Array;

/* Returns the size in bytes of an element of that type. */
size_t array_element_size(int type);

/* Completes an array whose `bytes`, `type`, compression and byte order are set. Fails if the size
 * is impossible, or if the bytes are too few to decode to it. */
bool array_set_size(Array *array, gint64 width, gint64 height, ReticleError *error);

/* Returns the array as a frame, and sets `*layout`. Raw little-endian pixels and bitshuffle + LZ4
 * chunks are wrapped without a copy. Anything else is decoded into a buffer from `*pool`. `*pool`
 * and `*codec` are created when they are needed. */
GstBuffer *array_to_frame(const Array *array, GstBufferPool **pool, ReticleBslz4 **codec,
                          GstReticleLayout *layout, ReticleError *error);

/* Returns an array of integers of any width as a pixel mask, which has one uint32 of NXmx's flag
 * bits for each pixel. Floating-point elements give RETICLE_ERROR_UNSUPPORTED. */
GstBuffer *array_to_mask(const Array *array, ReticleBslz4 **codec, ReticleError *error);
