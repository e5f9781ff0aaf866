/* Creates a bitshuffle + LZ4 codec when an element first needs one. */
#pragma once

#include "bslz4/bslz4.h"

/* Creates `*codec` if it is NULL, and returns whether there is one. Creation waits for the first
 * compressed frame because many runs have none. The owner calls reticle_bslz4_free(). */
static inline bool gst_reticle_codec_ensure(ReticleBslz4 **codec, ReticleError *error)
{
    if (!*codec)
        *codec = reticle_bslz4_new(error);
    return *codec != NULL;
}
