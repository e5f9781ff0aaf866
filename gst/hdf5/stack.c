/* What plain and virtual stacks share: the numbering of planes, the calls through the function
 * table, the reading of a chunk outside HDF5, and the assembly of a frame from tiles. */
#include "stack.h"

#include <errno.h>
#include <libdeflate.h>
#include <unistd.h>

#include "checksum.h"
#include "core/convert.h"
#include "memory/codec.h"
#include "memory/pool.h"
#include "meta/indexmeta.h"

void reader_clear(Reader *reader)
{
    gst_reticle_pool_clear(&reader->small_pool);
    g_clear_pointer(&reader->codec, reticle_bslz4_free);
    g_clear_pointer(&reader->inflater, libdeflate_free_decompressor);
    reticle_scratch_clear(&reader->inflated);
    reticle_scratch_clear(&reader->stored);
    reticle_scratch_clear(&reader->decoded);
}

void stack_close(Stack *stack)
{
    if (stack->functions)
        stack->functions->free_state(g_steal_pointer(&stack->state));
    stack->functions = NULL;
    g_clear_pointer(&stack->file_name, g_free);
    g_clear_pointer(&stack->path, g_free);
    h5_close(&stack->dataset);
    h5_close(&stack->file);
}

void stack_coordinates(const Stack *stack, guint64 plane, hsize_t coordinates[H5S_MAX_RANK])
{
    memset(coordinates, 0, H5S_MAX_RANK * sizeof *coordinates);
    for (int i = stack->rank - 3; i >= 0; i--) {
        coordinates[i] = plane % stack->size[i];
        plane /= stack->size[i];
    }
}

guint64 stack_plane_at(const Stack *stack, const hsize_t coordinates[H5S_MAX_RANK])
{
    guint64 plane = 0;
    for (int i = 0; i < stack->rank - 2; i++)
        plane = plane * stack->size[i] + coordinates[i];
    return plane;
}

static bool check_plane(const Stack *stack, guint64 plane, ReticleError *error)
{
    if (plane < stack->n_planes)
        return true;
    return RETICLE_FAIL(error, NOT_FOUND,
                        "it was never written: the dataset has %" G_GUINT64_FORMAT " images",
                        stack->n_planes);
}

GstBuffer *stack_read(Stack *stack, guint64 plane, Reader *reader, GstReticleLayout *layout,
                      ReticleError *error)
{
    if (!check_plane(stack, plane, error))
        return NULL;
    return stack->functions->read(stack, plane, reader, layout, error);
}

bool stack_read_pixels(Stack *stack, guint64 plane, Reader *reader, void *pixels,
                       ReticleError *error)
{
    if (!check_plane(stack, plane, error))
        return false;
    return stack->functions->read_pixels(stack, plane, reader, pixels, error);
}

bool stack_start_chunk_read(Stack *stack, guint64 plane, Reader *reader, ChunkRead *read)
{
    return plane < stack->n_planes &&
           stack->functions->start_chunk_read(stack, plane, reader, read);
}

void stack_prefetch(Stack *stack, guint64 plane, bool sequential)
{
    if (plane < stack->n_planes)
        stack->functions->prefetch(stack, plane, sequential);
}

bool stack_find_presence(Stack *stack, guint64 channel, Presence *presence, ReticleError *error)
{
    return stack->functions->find_presence(stack, channel, presence, error);
}

bool chunk_read_init(ChunkRead *read, const GstReticleLayout *layout, size_t size, Reader *reader)
{
    *read = (ChunkRead){.layout = *layout, .size = size, .descriptor = -1};
    read->layout.media = GST_RETICLE_MEDIA_BSLZ4;
    const size_t capacity = GST_ROUND_UP_64(size) + reticle_bslz4_index_size(size);
    read->buffer = reader->pinned ? gst_buffer_new_allocate(reader->pinned, capacity, NULL)
                                  : gst_reticle_pool_acquire(&reader->small_pool, capacity, NULL);
    return gst_reticle_bytes_map(&read->mapped, read->buffer, GST_MAP_WRITE) != NULL;
}

void chunk_read_clear(ChunkRead *read)
{
    if (read->size > 0 && read->descriptor >= 0)
        close(read->descriptor);
    gst_reticle_bytes_unmap(&read->mapped);
    gst_clear_buffer(&read->buffer);
    read->size = 0;
}

static bool read_at(int descriptor, off_t offset, uint8_t *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t n = pread(descriptor, bytes + done, size - done, offset + (off_t)done);
        if (n == 0 || (n < 0 && errno != EINTR))
            return false;
        done += (size_t)MAX(n, 0);
    }
    return true;
}

GstBuffer *chunk_read_finish(ChunkRead *read)
{
    uint8_t *bytes = read->mapped.map.data;
    size_t size = read->size;
    if ((read->descriptor >= 0 && !read_at(read->descriptor, read->offset, bytes, size)) ||
        (read->has_checksum && !checksum_verify_chunk(bytes, &size, NULL)))
        return NULL;
    const ReticleBslz4Index *index = reticle_bslz4_index(
        bytes + GST_ROUND_UP_64(size), bytes, size, gst_reticle_layout_pixels(&read->layout),
        gst_reticle_layout_pixel_size(&read->layout), NULL);
    if (!index)
        return NULL;
    gst_reticle_bytes_unmap(&read->mapped);
    gst_buffer_set_size(read->buffer, (gssize)size);
    gst_reticle_index_attach(read->buffer, bytes, &read->layout, index);
    return g_steal_pointer(&read->buffer);
}

void mosaic_clear(Mosaic *mosaic)
{
    gst_reticle_bytes_unmap(&mosaic->mapped);
    gst_clear_buffer(&mosaic->buffer);
}

bool mosaic_start(Mosaic *mosaic, const GstReticleLayout *tile, int width, int height,
                  Reader *reader, ReticleError *error)
{
    GstReticleLayout *layout = &mosaic->layout;
    *layout = *tile;
    layout->media = GST_RETICLE_MEDIA_SCALAR;
    layout->width = width;
    layout->height = height;
    mosaic->buffer =
        gst_reticle_pool_acquire(reader->frame_pool, gst_reticle_layout_size(layout), error);
    if (!mosaic->buffer ||
        !gst_reticle_bytes_map_or_fail(&mosaic->mapped, mosaic->buffer, GST_MAP_WRITE, error))
        return false;
    mosaic->image = reticle_image_packed(mosaic->mapped.map.data, width, height, layout->format);
    return true;
}

bool mosaic_add(Mosaic *mosaic, GstBuffer *tile, const GstReticleLayout *layout, Area from, int x,
                int y, Reader *reader, ReticleError *error)
{
    if (layout->format != mosaic->layout.format)
        return RETICLE_FAIL(error, UNSUPPORTED,
                            "it has other pixels than the frame's other sources");
    g_auto(GstReticleBytes) mapped = {0};
    void *pixels = gst_reticle_bytes_map_or_fail(&mapped, tile, GST_MAP_READ, error);
    if (!pixels)
        return false;
    if (layout->media == GST_RETICLE_MEDIA_BSLZ4) {
        const size_t n_pixels = gst_reticle_layout_pixels(layout);
        const size_t pixel_size = gst_reticle_layout_pixel_size(layout);
        pixels = reticle_scratch_reserve(&reader->decoded, n_pixels, pixel_size, error);
        if (!pixels || !gst_reticle_codec_ensure(&reader->codec, error) ||
            !reticle_bslz4_decode(reader->codec, mapped.map.data, mapped.map.size, pixels, n_pixels,
                                  pixel_size, 1, error))
            return false;
    }
    const ReticleImage whole =
        reticle_image_packed(pixels, layout->width, layout->height, layout->format);
    const ReticleImage source = reticle_image_crop(&whole, from.x, from.y, from.width, from.height);
    const ReticleImage target = reticle_image_crop(&mosaic->image, x, y, from.width, from.height);
    reticle_convert_copy(&source, &target);
    return true;
}
