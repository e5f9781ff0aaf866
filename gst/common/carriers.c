#include "common/carriers.h"

#include "common/cuda.h"

/* It is reference-counted, by its owner and by each block. */
struct GstReticleCarriers {
    gsize size;
    GMutex lock;
    GQueue idle;
    bool closed;
};

static GQuark home_quark(void)
{
    return g_quark_from_static_string("GstReticleCarriers");
}

static void unref(gpointer carriers)
{
    g_atomic_rc_box_release(carriers);
}

static gboolean come_home(GstMiniObject *memory)
{
    GstReticleCarriers *carriers = gst_mini_object_get_qdata(memory, home_quark());
    g_mutex_lock(&carriers->lock);
    const bool closed = carriers->closed;
    if (!closed)
        g_queue_push_head(&carriers->idle, gst_mini_object_ref(memory));
    g_mutex_unlock(&carriers->lock);
    return closed;
}

static GstMemory *take(GstReticleCarriers *carriers, GstObject *context)
{
    g_mutex_lock(&carriers->lock);
    GstMemory *memory = g_queue_pop_head(&carriers->idle);
    g_mutex_unlock(&carriers->lock);
    if (!memory && (memory = gst_reticle_cuda_alloc(context, carriers->size))) {
        gst_mini_object_set_qdata(GST_MINI_OBJECT(memory), home_quark(),
                                  g_atomic_rc_box_acquire(carriers), unref);
        GST_MINI_OBJECT(memory)->dispose = come_home;
    }
    return memory;
}

GstBuffer *gst_reticle_carriers_acquire(GstReticleCarriers **carriers, GstObject *context,
                                        gsize size, ReticleError *error)
{
    /* A reader on the host brings the whole block down, so none is larger than it has to be. */
    if (*carriers && (*carriers)->size != size)
        gst_reticle_carriers_clear(carriers);
    if (!*carriers) {
        *carriers = g_atomic_rc_box_new0(GstReticleCarriers);
        (*carriers)->size = size;
    }
    GstMemory *memory = take(*carriers, context);
    if (!memory) {
        reticle_error_set(error, RETICLE_ERROR_NO_MEMORY,
                          "out of memory: cannot allocate a buffer of %zu bytes on the GPU", size);
        return NULL;
    }
    gst_memory_resize(memory, -(gssize)memory->offset, size);
    GstBuffer *buffer = gst_buffer_new();
    gst_buffer_append_memory(buffer, memory);
    return buffer;
}

void gst_reticle_carriers_clear(GstReticleCarriers **carriers)
{
    if (!*carriers)
        return;
    g_mutex_lock(&(*carriers)->lock);
    (*carriers)->closed = true;
    g_mutex_unlock(&(*carriers)->lock);
    g_queue_clear_full(&(*carriers)->idle, (GDestroyNotify)gst_mini_object_unref);
    g_clear_pointer(carriers, unref);
}
