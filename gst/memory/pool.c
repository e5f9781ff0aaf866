#include "memory/pool.h"

#include "core/memory.h"

/* GstBufferPool keeps its buffer size in 32 bits, which a projection can exceed. So the base class
 * is configured with this nominal size, and resizes each returned buffer to it. */
#define NOMINAL_SIZE 1

G_DECLARE_FINAL_TYPE(GstReticlePool, gst_reticle_pool, GST, RETICLE_POOL, GstBufferPool)

struct _GstReticlePool {
    GstBufferPool parent;
    gsize capacity;
};

G_DEFINE_TYPE(GstReticlePool, gst_reticle_pool, GST_TYPE_BUFFER_POOL)

static GstFlowReturn alloc_buffer(GstBufferPool *pool, GstBuffer **buffer,
                                  GstBufferPoolAcquireParams *params)
{
    const gsize capacity = GST_RETICLE_POOL(pool)->capacity;
    void *memory = reticle_alloc(capacity, 1, NULL);
    if (!memory)
        return GST_FLOW_ERROR;
    *buffer =
        gst_buffer_new_wrapped_full(0, memory, capacity, 0, NOMINAL_SIZE, memory, reticle_free);
    return GST_FLOW_OK;
}

static gboolean remove_meta(GstBuffer *buffer, GstMeta **meta, gpointer unused)
{
    GST_META_FLAG_UNSET(*meta, GST_META_FLAG_LOCKED);
    *meta = NULL;
    return TRUE;
}

/* A pyramid meta locks the buffer's memory as shared, so it must be removed before the base class
 * resizes the buffer. */
static void reset_buffer(GstBufferPool *pool, GstBuffer *buffer)
{
    gst_buffer_foreach_meta(buffer, remove_meta, NULL);
    GST_BUFFER_POOL_CLASS(gst_reticle_pool_parent_class)->reset_buffer(pool, buffer);
}

static void gst_reticle_pool_class_init(GstReticlePoolClass *klass)
{
    GST_BUFFER_POOL_CLASS(klass)->alloc_buffer = alloc_buffer;
    GST_BUFFER_POOL_CLASS(klass)->reset_buffer = reset_buffer;
}

static void gst_reticle_pool_init(GstReticlePool *self)
{
}

static GstBufferPool *pool_new(gsize capacity)
{
    GstBufferPool *pool = gst_object_ref_sink(g_object_new(gst_reticle_pool_get_type(), NULL));
    GST_RETICLE_POOL(pool)->capacity = MAX(capacity, NOMINAL_SIZE);
    GstStructure *config = gst_buffer_pool_get_config(pool);
    gst_buffer_pool_config_set_params(config, NULL, NOMINAL_SIZE, 0, 0);
    gst_buffer_pool_set_config(pool, config);
    gst_buffer_pool_set_active(pool, TRUE);
    return pool;
}

GstBuffer *gst_reticle_pool_acquire(GstBufferPool **pool, gsize size, ReticleError *error)
{
    if (!*pool) {
        *pool = pool_new(size);
    } else if (GST_RETICLE_POOL(*pool)->capacity < size) {
        /* Compressed frames vary in size. A quarter more avoids a new pool for each larger frame.
         */
        gst_reticle_pool_clear(pool);
        *pool = pool_new(size + size / 4);
    }
    GstBuffer *buffer = NULL;
    if (gst_buffer_pool_acquire_buffer(*pool, &buffer, NULL) != GST_FLOW_OK) {
        reticle_error_set(error, RETICLE_ERROR_NO_MEMORY,
                          "out of memory: cannot allocate a buffer of %zu bytes", size);
        return NULL;
    }
    gst_buffer_set_size(buffer, (gssize)size);
    return buffer;
}

void gst_reticle_pool_clear(GstBufferPool **pool)
{
    if (*pool)
        gst_buffer_pool_set_active(*pool, FALSE);
    gst_clear_object(pool);
}

gboolean gst_reticle_pool_decline_offers(GstQuery *allocation)
{
    while (gst_query_get_n_allocation_pools(allocation) > 0)
        gst_query_remove_nth_allocation_pool(allocation, 0);
    return TRUE;
}
