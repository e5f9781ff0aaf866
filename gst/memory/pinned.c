#include "memory/pinned.h"

#include <gst/video/video.h>

#include "core/cuda/async.h"
#include "core/memory.h"
#include "memory/cuda.h"

/* The most bytes that one allocator pins. The system cannot page them out. */
#define MAX_PINNED ((gsize)2 << 30)
#define MIN_BLOCK_SIZE ((gsize)64 << 10)

G_DECLARE_FINAL_TYPE(GstReticlePinned, gst_reticle_pinned, GST, RETICLE_PINNED, GstAllocator)

struct _GstReticlePinned {
    GstAllocator parent;
    GstObject *context;

    /* Under the object lock. */
    GQueue idle; /* of Block, the most recently used first */
    gsize n_bytes, max_bytes;
};

typedef struct {
    GstReticlePinned *allocator; /* a reference, while the block is in use */
    void *data;
    gsize size;
} Block;

G_DEFINE_TYPE(GstReticlePinned, gst_reticle_pinned, GST_TYPE_ALLOCATOR)

static void free_block(GstReticlePinned *self, Block *block)
{
    reticle_gpu_pinned_free(gst_reticle_cuda_handle(self->context), block->data);
    self->n_bytes -= block->size;
    g_free(block);
}

static void return_block(gpointer data)
{
    Block *block = data;
    GstReticlePinned *self = block->allocator;
    GST_OBJECT_LOCK(self);
    g_queue_push_head(&self->idle, block);
    GST_OBJECT_UNLOCK(self);
    gst_object_unref(self);
}

/* Compressed frames vary in size. With sizes rounded up to an eighth of a power of two, and blocks
 * reused for as little as half their size, a run soon stops pinning. */
static gsize block_size_for(gsize size)
{
    const gsize step = MAX((gsize)1 << (g_bit_storage(size) - 1) >> 3, MIN_BLOCK_SIZE);
    return (size + step - 1) / step * step;
}

/* The caller holds the object lock. */
static Block *take_block(GstReticlePinned *self, gsize wanted)
{
    const gsize size = block_size_for(wanted);
    for (GList *link = self->idle.head; link; link = link->next) {
        Block *block = link->data;
        if (block->size >= wanted && block->size <= 2 * size) {
            g_queue_delete_link(&self->idle, link);
            return block;
        }
    }
    while (self->n_bytes + size > self->max_bytes && self->idle.length > 0)
        free_block(self, g_queue_pop_tail(&self->idle));
    if (self->n_bytes + size > self->max_bytes)
        return NULL;
    void *data = reticle_gpu_pinned_alloc(gst_reticle_cuda_handle(self->context), size, NULL);
    if (!data) {
        self->max_bytes = self->n_bytes; /* a refusal is slow too, so it is not asked for again */
        return NULL;
    }
    self->n_bytes += size;
    return g_memdup2(&(Block){self, data, size}, sizeof(Block));
}

/* The result is wrapped system memory, so every element can map, share and copy it. */
static GstMemory *alloc(GstAllocator *allocator, gsize size, GstAllocationParams *params)
{
    GstReticlePinned *self = GST_RETICLE_PINNED(allocator);
    /* Neither kind of block promises more alignment. */
    if (params->align >= RETICLE_ALIGNMENT)
        return gst_allocator_alloc(NULL, size, params);
    const gsize total = params->prefix + size + params->padding;
    GST_OBJECT_LOCK(self);
    Block *block = total <= MAX_PINNED ? take_block(self, MAX(total, 1)) : NULL;
    GST_OBJECT_UNLOCK(self);
    guint8 *data = block ? block->data : reticle_alloc(MAX(total, 1), 1, NULL);
    if (!data)
        return NULL;
    if (params->flags & GST_MEMORY_FLAG_ZERO_PREFIXED)
        memset(data, 0, params->prefix);
    if (params->flags & GST_MEMORY_FLAG_ZERO_PADDED)
        memset(data + params->prefix + size, 0, params->padding);
    if (!block)
        return gst_memory_new_wrapped(params->flags, data, total, params->prefix, size, data,
                                      reticle_free);
    gst_object_ref(self);
    return gst_memory_new_wrapped(params->flags, data, total, params->prefix, size, block,
                                  return_block);
}

static void finalize(GObject *object)
{
    GstReticlePinned *self = GST_RETICLE_PINNED(object);
    while (self->idle.length > 0)
        free_block(self, g_queue_pop_head(&self->idle));
    gst_object_unref(self->context);
    G_OBJECT_CLASS(gst_reticle_pinned_parent_class)->finalize(object);
}

static void gst_reticle_pinned_class_init(GstReticlePinnedClass *klass)
{
    G_OBJECT_CLASS(klass)->finalize = finalize;
    GST_ALLOCATOR_CLASS(klass)->alloc = alloc;
}

static void gst_reticle_pinned_init(GstReticlePinned *self)
{
    self->max_bytes = MAX_PINNED;
}

GstAllocator *gst_reticle_pinned_allocator_new(GstObject *context)
{
    GstReticlePinned *self = gst_object_ref_sink(g_object_new(gst_reticle_pinned_get_type(), NULL));
    self->context = gst_object_ref(context);
    return GST_ALLOCATOR(self);
}

static bool has_offers(GstQuery *allocation)
{
    bool has_any = false;
    for (guint i = 0; i < gst_query_get_n_allocation_pools(allocation); i++) {
        g_autoptr(GstBufferPool) pool = NULL;
        gst_query_parse_nth_allocation_pool(allocation, i, &pool, NULL, NULL, NULL);
        has_any |= pool != NULL;
    }
    for (guint i = 0; i < gst_query_get_n_allocation_params(allocation); i++) {
        g_autoptr(GstAllocator) allocator = NULL;
        gst_query_parse_nth_allocation_param(allocation, i, &allocator, NULL);
        has_any |= allocator != NULL;
    }
    return has_any;
}

static void offer_video_pool(GstAllocator *allocator, GstQuery *allocation)
{
    GstCaps *caps;
    gboolean needs_pool;
    GstVideoInfo info;
    gst_query_parse_allocation(allocation, &caps, &needs_pool);
    if (!caps || !needs_pool ||
        !gst_structure_has_name(gst_caps_get_structure(caps, 0), "video/x-raw") ||
        !gst_video_info_from_caps(&info, caps) || info.size > G_MAXUINT)
        return;
    g_autoptr(GstBufferPool) pool = gst_video_buffer_pool_new();
    GstStructure *config = gst_buffer_pool_get_config(pool);
    gst_buffer_pool_config_set_params(config, caps, (guint)info.size, 0, 0);
    gst_buffer_pool_config_set_allocator(config, allocator, NULL);
    if (gst_buffer_pool_set_config(pool, config))
        gst_query_add_allocation_pool(allocation, pool, (guint)info.size, 0, 0);
}

bool gst_reticle_pinned_offer(GstAllocator *allocator, GstQuery *allocation)
{
    if (has_offers(allocation))
        return false;
    /* Upstream takes the first entry. One that is there has only an alignment or padding. */
    if (gst_query_get_n_allocation_params(allocation) > 0) {
        GstAllocationParams params;
        gst_query_parse_nth_allocation_param(allocation, 0, NULL, &params);
        gst_query_set_nth_allocation_param(allocation, 0, allocator, &params);
    } else {
        gst_query_add_allocation_param(allocation, allocator, NULL);
    }
    offer_video_pool(allocator, allocation);
    return true;
}

GstAllocator *gst_reticle_pinned_offered(GstQuery *allocation)
{
    for (guint i = 0; i < gst_query_get_n_allocation_params(allocation); i++) {
        g_autoptr(GstAllocator) allocator = NULL;
        gst_query_parse_nth_allocation_param(allocation, i, &allocator, NULL);
        if (allocator && GST_IS_RETICLE_PINNED(allocator))
            return g_steal_pointer(&allocator);
    }
    return NULL;
}

static bool is_pinned(GstMemory *memory)
{
    GstMapInfo map;
    if (!gst_memory_is_type(memory, GST_ALLOCATOR_SYSMEM) ||
        !gst_memory_map(memory, &map, GST_MAP_READ))
        return false;
    const bool found = reticle_gpu_is_pinned(map.data, map.size);
    gst_memory_unmap(memory, &map);
    return found;
}

bool gst_reticle_buffer_is_pinned(GstBuffer *buffer)
{
    for (guint i = 0; i < gst_buffer_n_memory(buffer); i++)
        if (is_pinned(gst_buffer_peek_memory(buffer, i)))
            return true;
    return false;
}
