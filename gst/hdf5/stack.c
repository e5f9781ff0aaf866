/* What plain and virtual stacks share: the numbering of planes, the calls through the function
 * table, and the assembly of a frame from tiles. */
#include "stack.h"

#include "core/convert.h"
#include "memory/codec.h"
#include "memory/pool.h"

void reader_clear(Reader *reader)
{
    gst_reticle_pool_clear(&reader->small_pool);
    g_clear_pointer(&reader->codec, reticle_bslz4_free);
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

void stack_prefetch(Stack *stack, guint64 plane, bool sequential)
{
    if (plane < stack->n_planes)
        stack->functions->prefetch(stack, plane, sequential);
}

bool stack_find_presence(Stack *stack, guint64 channel, Presence *presence, ReticleError *error)
{
    return stack->functions->find_presence(stack, channel, presence, error);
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
