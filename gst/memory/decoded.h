/* Decodes a compressed frame once for all the analysers that it passes.
 *
 * The first analyser decodes the frame, and counts the analysers downstream with a query. If there
 * are any, it attaches the pixels to the compressed buffer in a private meta. Each of them takes
 * the pixels from there, and the last one leaves the meta empty. A queue or a batch behind the
 * analysers therefore holds only the compressed frame.
 *
 * A queue between two analysers could hold any number of decoded frames, so a decoder shares only
 * a few at a time. An analyser that falls further behind than that decodes for itself. */
#pragma once

#include "bslz4/bslz4.h"
#include "bslz4/gpu.h"
#include "memory/device.h"

/* A struct of all zeros is a new decoder. The members are private. */
typedef struct {
    ReticleBslz4 *codec;
    ReticleGpuBslz4 *gpu_codec;
    GstBufferPool *pool;
    gint *n_shared; /* the frames in metas; reference-counted, as a meta may outlive the decoder */
} GstReticleDecoder;

/* Call it before closing the device that the decoder has used. */
void gst_reticle_decoder_clear(GstReticleDecoder *decoder);

/* The layout of the decoded frames of the compressed layout `compressed`. */
GstReticleLayout gst_reticle_decoded_layout(const GstReticleLayout *compressed);

/* Decodes `chunk` into a new buffer, which is on the GPU unless `device` is NULL. */
GstBuffer *gst_reticle_decoder_decode(GstReticleDecoder *decoder, const GstReticleLayout *layout,
                                      GstBuffer *chunk, GstReticleDevice *device, int n_threads,
                                      ReticleError *error);

/* Offers `pixels` to the analysers downstream of `srcpad`, in a meta on the writable `chunk`. */
void gst_reticle_decoder_share(GstReticleDecoder *decoder, GstPad *srcpad, GstBuffer *chunk,
                               GstBuffer *pixels);

/* Returns a reference to the pixels that an earlier analyser has decoded from `chunk`, or NULL. An
 * analyser calls it once for each frame. */
GstBuffer *gst_reticle_decoded_take(GstBuffer *chunk);

/* If `query` is the one that counts analysers, counts one more. The caller then passes it on. */
void gst_reticle_decoded_count_reader(GstQuery *query);
