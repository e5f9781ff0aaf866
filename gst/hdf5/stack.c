#include "hdf5/stack.h"

#include "common/pool.h"

void stack_close(Stack *stack)
{
    h5_close(&stack->dataset);
    h5_close(&stack->file);
}

static bool read_shape(Stack *stack, ReticleError *error)
{
    g_auto(H5Id) space = H5Dget_space(stack->dataset);
    g_auto(H5Id) type = H5Dget_type(stack->dataset);
    stack->rank = H5Sget_simple_extent_ndims(space);
    if (stack->rank != 2 && stack->rank != 3)
        return RETICLE_FAIL(error, UNSUPPORTED,
                            "it has %d dimensions, where frames have [n, y, x] or [y, x]",
                            stack->rank);
    hsize_t size[3] = {1};
    H5Sget_simple_extent_dims(space, size + 3 - stack->rank, NULL);
    if (!reticle_image_check_size((int64_t)MIN(size[2], G_MAXINT64),
                                  (int64_t)MIN(size[1], G_MAXINT64), error))
        return false;
    stack->n_frames = size[0];
    stack->layout = (GstReticleLayout){.media = GST_RETICLE_MEDIA_SCALAR,
                                       .width = (int)size[2],
                                       .height = (int)size[1],
                                       .channels = 1};
    if (!h5_format_of(type, &stack->layout.format))
        return RETICLE_FAIL(
            error, UNSUPPORTED,
            "its %zu-byte pixels are neither integers of 8, 16 or 32 bits nor floats of 32 or 64",
            H5Tget_size(type));
    return true;
}

static bool read_sentinel(Stack *stack, ReticleError *error)
{
    stack->layout.sentinel = reticle_sentinel_default(stack->layout.format);
    if (H5Aexists(stack->dataset, H5_SENTINEL_ATTRIBUTE) <= 0)
        return true;
    g_auto(H5Id) attribute = H5Aopen(stack->dataset, H5_SENTINEL_ATTRIBUTE, H5P_DEFAULT);
    g_auto(H5Id) type = H5Aget_type(attribute);
    g_auto(H5Id) space = H5Aget_space(attribute);
    char *text = NULL;
    if (H5Tis_variable_str(type) <= 0 || H5Sget_simple_extent_npoints(space) != 1 ||
        H5Aread(attribute, type, &text) < 0 || !text)
        return RETICLE_FAIL(error, DAMAGED,
                            "its attribute " H5_SENTINEL_ATTRIBUTE " is not one string");
    const bool parsed =
        reticle_sentinel_parse(text, stack->layout.format, &stack->layout.sentinel, error);
    H5free_memory(text);
    return parsed;
}

/* Whether the stored bytes are a video/x-bslz4 buffer, given bitshuffle + LZ4 as the only filter.
 */
static bool chunk_is_frame(const Stack *stack)
{
    g_auto(H5Id) type = H5Dget_type(stack->dataset);
    const GstReticleLayout *layout = &stack->layout;
    return stack->chunk[0] == 1 && stack->chunk[1] == (hsize_t)layout->height &&
           stack->chunk[2] == (hsize_t)layout->width &&
           reticle_format_info(layout->format)->is_integer &&
           (H5Tget_size(type) == 1 || H5Tget_order(type) == H5T_ORDER_LE);
}

static bool read_storage(Stack *stack, ReticleError *error)
{
    g_auto(H5Id) properties = H5Dget_create_plist(stack->dataset);
    const H5D_layout_t layout = H5Pget_layout(properties);
    /* HDF5 would read a missing source as the fill value, with no error. */
    if (layout == H5D_VIRTUAL)
        return RETICLE_FAIL(error, UNSUPPORTED,
                            "virtual datasets are not supported; read the data files themselves");
    stack->chunked = layout == H5D_CHUNKED;
    if (!stack->chunked)
        return true;
    stack->chunk[0] = 1;
    if (H5Pget_chunk(properties, stack->rank, stack->chunk + 3 - stack->rank) != stack->rank)
        return H5_FAIL(error, DAMAGED, "its chunks have no shape");

    const int n_filters = H5Pget_nfilters(properties);
    for (int i = 0; i < n_filters; i++) {
        unsigned values[8] = {0};
        size_t n_values = G_N_ELEMENTS(values);
        const H5Z_filter_t filter =
            H5Pget_filter2(properties, (unsigned)i, NULL, &n_values, values, 0, NULL, NULL);
        if (filter == H5_FILTER_BITSHUFFLE) {
            /* Never through a plugin: some do not check their input's bounds. */
            stack->bslz4 =
                n_filters == 1 && values[4] == H5_BITSHUFFLE_LZ4 && chunk_is_frame(stack);
            if (!stack->bslz4)
                return RETICLE_FAIL(error, UNSUPPORTED,
                                    "bitshuffle is supported with LZ4 only, on little-endian "
                                    "integers with one chunk per frame");
        } else if (H5Zfilter_avail(filter) <= 0) {
            return RETICLE_FAIL(error, UNSUPPORTED,
                                "it needs HDF5 filter %d, which is not installed", filter);
        }
    }
    return true;
}

bool stack_open(Stack *stack, const char *file, const char *path, ReticleError *error)
{
    *stack = (Stack){.file = h5_open_file(file, error)};
    if (!stack->file)
        return false;
    stack->dataset = H5Dopen2(stack->file, path, H5P_DEFAULT);
    if (stack->dataset > 0
            ? read_shape(stack, error) && read_sentinel(stack, error) && read_storage(stack, error)
            : H5_FAIL(error, DAMAGED, "it cannot be opened"))
        return true;
    stack_close(stack);
    return RETICLE_FAIL_IN(error, "dataset %s", path);
}

/* The stored size of a frame's last chunk, or 0 if any part of the frame was never written: HDF5
 * would give fill values for that. */
static hsize_t stored_size(const Stack *stack, guint64 frame)
{
    if (!stack->chunked) {
        g_auto(H5Id) properties = H5Dget_create_plist(stack->dataset);
        return H5Pget_external_count(properties) > 0 ? 1 : H5Dget_storage_size(stack->dataset);
    }
    hsize_t size = 0, at[3] = {frame - frame % stack->chunk[0]};
    for (at[1] = 0; at[1] < (hsize_t)stack->layout.height; at[1] += stack->chunk[1])
        for (at[2] = 0; at[2] < (hsize_t)stack->layout.width; at[2] += stack->chunk[2])
            if (H5Dget_chunk_storage_size(stack->dataset, at + 3 - stack->rank, &size) < 0 ||
                size == 0)
                return 0;
    return size;
}

static bool read_pixels(const Stack *stack, guint64 frame, void *pixels, ReticleError *error)
{
    const hsize_t start[3] = {frame},
                  count[3] = {1, (hsize_t)stack->layout.height, (hsize_t)stack->layout.width};
    const int skip = 3 - stack->rank;
    g_auto(H5Id) in_file = H5Dget_space(stack->dataset);
    g_auto(H5Id) in_memory = H5Screate_simple(stack->rank, count + skip, NULL);
    if (H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start + skip, NULL, count + skip, NULL) < 0 ||
        H5Dread(stack->dataset, h5_type_of(stack->layout.format), in_memory, in_file, H5P_DEFAULT,
                pixels) < 0)
        return H5_FAIL(error, DAMAGED, "it is cut off or damaged");
    return true;
}

static bool read_chunk(const Stack *stack, guint64 frame, const GstMapInfo *map,
                       GstReticleMedia *media, ReticleError *error)
{
    const GstReticleLayout *layout = &stack->layout;
    const hsize_t at[3] = {frame};
    uint32_t skipped_filters = 0;
    if (H5Dread_chunk(stack->dataset, H5P_DEFAULT, at + 3 - stack->rank, &skipped_filters,
                      map->data) < 0)
        return H5_FAIL(error, DAMAGED, "its chunk cannot be read");
    if (!(skipped_filters & 1))
        *media = GST_RETICLE_MEDIA_BSLZ4;
    else if (map->size != gst_reticle_layout_size(layout))
        return RETICLE_FAIL(error, DAMAGED, "its uncompressed chunk has %zu bytes, not %zu",
                            map->size, gst_reticle_layout_size(layout));
    return true;
}

GstBuffer *stack_read(const Stack *stack, guint64 frame, GstBufferPool **pool,
                      GstReticleMedia *media, ReticleError *error)
{
    const hsize_t stored = stored_size(stack, frame);
    if (stored == 0) {
        reticle_error_set(error, RETICLE_ERROR_DAMAGED,
                          "it was never written, or the file's index is damaged");
        return NULL;
    }
    g_autoptr(GstBuffer) buffer = gst_reticle_pool_acquire(
        pool, stack->bslz4 ? stored : gst_reticle_layout_size(&stack->layout), error);
    GstMapInfo map;
    if (!buffer || !gst_buffer_map(buffer, &map, GST_MAP_WRITE))
        return NULL;
    *media = GST_RETICLE_MEDIA_SCALAR;
    const bool read = stack->bslz4 ? read_chunk(stack, frame, &map, media, error)
                                   : read_pixels(stack, frame, map.data, error);
    gst_buffer_unmap(buffer, &map);
    return read ? g_steal_pointer(&buffer) : NULL;
}
