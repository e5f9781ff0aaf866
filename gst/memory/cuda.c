#include "memory/cuda.h"

#define GST_USE_UNSTABLE_API
#include <gst/cuda/gstcudaloader.h>
#include <gst/cuda/gstcudamemory.h>
#include <gst/cuda/gstcudautils.h>

#include "core/gpu.h"

G_STATIC_ASSERT((int)GST_RETICLE_MAP_DEVICE == (int)GST_MAP_CUDA);

int gst_reticle_cuda_device(GstObject *context)
{
    guint device = 0;
    g_object_get(context, "cuda-device-id", &device, NULL);
    return (int)device;
}

/* The ranks of a node take its GPUs in turn. Returns -1 for a process with no launcher. */
static int device_of_rank(void)
{
    static const char *const variables[] = {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID",
                                            "SLURM_LOCALID"};
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
        const char *text = g_getenv(variables[i]);
        guint64 rank;
        if (text && g_ascii_string_to_unsigned(text, 10, 0, G_MAXINT, &rank, NULL))
            return (int)rank % MAX(reticle_gpu_count(NULL), 1);
    }
    return -1;
}

bool gst_reticle_cuda_find_context(GstElement *element, int device, GstObject **context,
                                   ReticleError *error)
{
    if (*context && device >= 0 && gst_reticle_cuda_device(*context) != device)
        gst_clear_object(context);
    if (!gst_cuda_load_library())
        return RETICLE_FAIL(error, DEVICE, "GStreamer's CUDA library cannot load the driver");
    const int preferred = device < 0 && !*context ? device_of_rank() : -1;
    if (preferred >= 0) {
        /* A context that the pipeline or the application already has is taken on any GPU. */
        gst_element_post_message(
            element, gst_message_new_need_context(GST_OBJECT(element), GST_CUDA_CONTEXT_TYPE));
        device = *context ? device : preferred;
    }
    if (!gst_cuda_ensure_element_context(element, device, (GstCudaContext **)context))
        return RETICLE_FAIL(error, DEVICE, "CUDA: cannot create a context on GPU %d",
                            MAX(device, 0));
    return true;
}

void gst_reticle_cuda_take_context(GstElement *element, GstContext *offer, int device,
                                   GstObject **context)
{
    gst_cuda_handle_set_context(element, offer, device, (GstCudaContext **)context);
}

bool gst_reticle_cuda_answer(GstElement *element, GstQuery *query, GstObject *context)
{
    return gst_cuda_handle_context_query(element, query, (GstCudaContext *)context);
}

void *gst_reticle_cuda_handle(GstObject *context)
{
    return gst_cuda_context_get_handle(GST_CUDA_CONTEXT(context));
}

/* GStreamer's allocator supports neither grey video nor our own formats. So we ask it for one long
 * row of RGBA, which is plain linear memory; the caps say what the bytes mean. */
GstMemory *gst_reticle_cuda_alloc(GstObject *context, gsize size)
{
    GstVideoInfo row;
    if (size > GST_RETICLE_CUDA_MAX_SIZE ||
        !gst_video_info_set_format(&row, GST_VIDEO_FORMAT_RGBA, (guint)MAX(size + 3, 4) / 4, 1))
        return NULL;
    /* A download copies one stride into staging memory of the buffer's size, so the stride must not
     * be rounded up to whole RGBA pixels. */
    row.stride[0] = (gint)MAX(size, 1);
    gst_cuda_memory_init_once();
    g_autoptr(GstAllocator) allocator = gst_allocator_find(GST_CUDA_MEMORY_TYPE_NAME);
#if GST_CHECK_VERSION(1, 24, 0)
    return gst_cuda_allocator_alloc(GST_CUDA_ALLOCATOR(allocator), GST_CUDA_CONTEXT(context), NULL,
                                    &row);
#else
    return gst_cuda_allocator_alloc(GST_CUDA_ALLOCATOR(allocator), GST_CUDA_CONTEXT(context), &row);
#endif
}

bool gst_reticle_cuda_finish_writes(GstBuffer *buffer)
{
#if GST_CHECK_VERSION(1, 24, 0)
    if (!gst_reticle_cuda_context_of(buffer))
        return false;
    GstCudaMemory *memory = GST_CUDA_MEMORY_CAST(gst_buffer_peek_memory(buffer, 0));
    gst_cuda_memory_sync(memory);
    return gst_cuda_memory_get_stream(memory) != NULL;
#else
    return false;
#endif
}

GstObject *gst_reticle_cuda_context_of(GstBuffer *buffer)
{
    GstMemory *memory = gst_buffer_n_memory(buffer) == 1 ? gst_buffer_peek_memory(buffer, 0) : NULL;
    return memory && gst_is_cuda_memory(memory) ? GST_OBJECT(GST_CUDA_MEMORY_CAST(memory)->context)
                                                : NULL;
}
