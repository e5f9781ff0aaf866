#include "memory/devicepool.h"

#include "memory/cuda.h"

/* The pool is reference-counted: its owner and each of its blocks hold a reference. */
struct GstReticleDevicePool {
    gsize size;
    GMutex lock;
    GQueue idle;
    bool closed;
};

static GQuark pool_quark(void)
{
    return g_quark_from_static_string("GstReticleDevicePool");
}

static void unref(gpointer pool)
{
    g_atomic_rc_box_release(pool);
}

/* A block's dispose function. Returning FALSE, with a new reference, keeps the block alive. */
static gboolean return_to_pool(GstMiniObject *memory)
{
    GstReticleDevicePool *pool = gst_mini_object_get_qdata(memory, pool_quark());
    g_mutex_lock(&pool->lock);
    const bool closed = pool->closed;
    if (!closed)
        g_queue_push_head(&pool->idle, gst_mini_object_ref(memory));
    g_mutex_unlock(&pool->lock);
    return closed;
}

static GstMemory *take_block(GstReticleDevicePool *pool, GstObject *context)
{
    g_mutex_lock(&pool->lock);
    GstMemory *memory = g_queue_pop_head(&pool->idle);
    g_mutex_unlock(&pool->lock);
    if (!memory && (memory = gst_reticle_cuda_alloc(context, pool->size))) {
        gst_mini_object_set_qdata(GST_MINI_OBJECT(memory), pool_quark(),
                                  g_atomic_rc_box_acquire(pool), unref);
        GST_MINI_OBJECT(memory)->dispose = return_to_pool;
    }
    return memory;
}

GstBuffer *gst_reticle_device_pool_acquire(GstReticleDevicePool **pool, GstObject *context,
                                           gsize size, ReticleError *error)
{
    /* Mapping a block on the host downloads all of it, so blocks have exactly the size that is
     * needed. */
    if (*pool && (*pool)->size != size)
        gst_reticle_device_pool_clear(pool);
    if (!*pool) {
        *pool = g_atomic_rc_box_new0(GstReticleDevicePool);
        (*pool)->size = size;
    }
    GstMemory *memory = take_block(*pool, context);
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

bool gst_reticle_device_pool_made(GstBuffer *buffer)
{
    return gst_buffer_n_memory(buffer) == 1 &&
           gst_mini_object_get_qdata(GST_MINI_OBJECT(gst_buffer_peek_memory(buffer, 0)),
                                     pool_quark());
}

void gst_reticle_device_pool_clear(GstReticleDevicePool **pool)
{
    if (!*pool)
        return;
    g_mutex_lock(&(*pool)->lock);
    (*pool)->closed = true;
    g_mutex_unlock(&(*pool)->lock);
    g_queue_clear_full(&(*pool)->idle, (GDestroyNotify)gst_mini_object_unref);
    g_clear_pointer(pool, unref);
}
