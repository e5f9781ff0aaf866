/* All that we ask of GStreamer's CUDA library. In a build with no CUDA there are no contexts, and
 * no memory is on a device. */
#pragma once

#include <gst/gst.h>

#include "core/error.h"

/* GST_MAP_CUDA */
#define GST_RETICLE_MAP_DEVICE ((GstMapFlags)(GST_MAP_FLAG_LAST << 1))
/* The size of a GstCudaMemory goes through an int. */
#define GST_RETICLE_CUDA_MAX_SIZE ((gsize)G_MAXINT - 4096)

/* A context is a GstCudaContext. */

/* Fills `*context` with the neighbours', the application's or a new one, unless it has one for that
 * device already. Device -1 is any. */
bool gst_reticle_cuda_find_context(GstElement *element, int device, GstObject **context,
                                   ReticleError *error);
/* For an element's set_context and query methods. */
void gst_reticle_cuda_take_context(GstElement *element, GstContext *offer, int device,
                                   GstObject **context);
bool gst_reticle_cuda_answer(GstElement *element, GstQuery *query, GstObject *context);

void *gst_reticle_cuda_handle(GstObject *context);
int gst_reticle_cuda_device(GstObject *context);

/* A GstCudaMemory of at least that size, or NULL. */
GstMemory *gst_reticle_cuda_alloc(GstObject *context, gsize size);

/* The context of a buffer that is one GstCudaMemory, else NULL. */
GstObject *gst_reticle_cuda_context_of(GstBuffer *buffer);
