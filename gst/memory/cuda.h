/* The only code that uses GStreamer's CUDA library. In a build without CUDA, cuda_none.c takes its
 * place: there are no contexts, and no memory is on a device.
 *
 * A `context` below is a GstCudaContext. */
#pragma once

#include <gst/gst.h>

#include "core/error.h"

/* The value of GST_MAP_CUDA, which maps a buffer's device pointer. */
#define GST_RETICLE_MAP_DEVICE ((GstMapFlags)(GST_MAP_FLAG_LAST << 1))
/* The largest device buffer, in bytes. GStreamer passes the size of a GstCudaMemory through an int.
 */
#define GST_RETICLE_CUDA_MAX_SIZE ((gsize)G_MAXINT - 4096)

/* Sets `*context` to a neighbouring element's, the application's or a new one, unless it already is
 * one for `device`. Device -1 means any; a new context is then on the GPU of the process's MPI
 * rank. */
bool gst_reticle_cuda_find_context(GstElement *element, int device, GstObject **context,
                                   ReticleError *error);
/* These two implement an element's set_context method and its answer to a context query. */
void gst_reticle_cuda_take_context(GstElement *element, GstContext *offer, int device,
                                   GstObject **context);
bool gst_reticle_cuda_answer(GstElement *element, GstQuery *query, GstObject *context);

/* The context's CUcontext, and the number of its GPU. */
void *gst_reticle_cuda_handle(GstObject *context);
int gst_reticle_cuda_device(GstObject *context);

/* A GstCudaMemory of at least that size, or NULL. */
GstMemory *gst_reticle_cuda_alloc(GstObject *context, gsize size);

/* Waits for the stream on which one of GStreamer's elements is still writing a device buffer.
 * Returns false if the buffer names no stream, as none does before GStreamer 1.24. */
bool gst_reticle_cuda_finish_writes(GstBuffer *buffer);

/* The context of a buffer that is one GstCudaMemory, else NULL. */
GstObject *gst_reticle_cuda_context_of(GstBuffer *buffer);
