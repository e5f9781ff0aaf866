/* The functions of memory/cuda.h for a build without CUDA. */
#include "memory/cuda.h"

bool gst_reticle_cuda_find_context(GstElement *element, int device, GstObject **context,
                                   ReticleError *error)
{
    return RETICLE_FAIL(error, NOT_FOUND, "this build has no CUDA back end");
}

void gst_reticle_cuda_take_context(GstElement *element, GstContext *offer, int device,
                                   GstObject **context)
{
}

bool gst_reticle_cuda_answer(GstElement *element, GstQuery *query, GstObject *context)
{
    return false;
}

void *gst_reticle_cuda_handle(GstObject *context)
{
    return NULL;
}

int gst_reticle_cuda_device(GstObject *context)
{
    return -1;
}

GstMemory *gst_reticle_cuda_alloc(GstObject *context, gsize size)
{
    return NULL;
}

bool gst_reticle_cuda_finish_writes(GstBuffer *buffer)
{
    return false;
}

GstObject *gst_reticle_cuda_context_of(GstBuffer *buffer)
{
    return NULL;
}
