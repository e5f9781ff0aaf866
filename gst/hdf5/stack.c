/* Opens a dataset, and finds out how it is stored. planes.c reads it. */
#include "stack.h"

#include "locate.h"
#include "virtual.h"

#define MAX_LINKS 16
/* For chunks that hold several frames, which HDF5 would otherwise inflate for each of them. */
#define CHUNK_CACHE_SIZE ((size_t)256 << 20)
#define CHUNK_CACHE_SLOTS 10007

void stack_close(Stack *stack)
{
    g_clear_pointer(&stack->mappings, g_array_unref);
    g_clear_pointer(&stack->file_name, g_free);
    reticle_scratch_clear(&stack->slab);
    h5_close(&stack->dataset);
    h5_close(&stack->file);
}

static int own_index(int rank, int axis)
{
    return axis >= ROW ? rank - N_AXES + axis : axis < rank - 2 ? axis : -1;
}

void stack_to_axes(int rank, const hsize_t *own, hsize_t otherwise, hsize_t axes[N_AXES])
{
    for (int axis = 0; axis < N_AXES; axis++)
        axes[axis] = own_index(rank, axis) < 0 ? otherwise : own[own_index(rank, axis)];
}

void stack_from_axes(int rank, const hsize_t axes[N_AXES], hsize_t *own)
{
    for (int axis = 0; axis < N_AXES; axis++)
        if (own_index(rank, axis) >= 0)
            own[own_index(rank, axis)] = axes[axis];
}

static bool read_shape(Stack *stack, ReticleError *error)
{
    g_auto(H5Id) space = H5Dget_space(stack->dataset);
    if (space < 0)
        return H5_FAIL(error, DAMAGED, "its shape cannot be read");
    stack->rank = H5Sget_simple_extent_ndims(space);
    if (stack->rank < 2 || stack->rank > N_AXES)
        return RETICLE_FAIL(
            error, UNSUPPORTED,
            "it has %d dimensions, where frames have [y, x], [n, y, x] or [n, channels, y, x]",
            stack->rank);
    hsize_t size[N_AXES], most[N_AXES];
    H5Sget_simple_extent_dims(space, size, most);
    stack_to_axes(stack->rank, size, 1, stack->size);
    stack->extendible = stack->rank > 2 && most[0] > size[0];
    if (!reticle_image_check_size((int64_t)MIN(stack->size[COLUMN], G_MAXINT64),
                                  (int64_t)MIN(stack->size[ROW], G_MAXINT64), error))
        return false;
    if (stack->size[FRAME] > H5_MAX_FRAMES || stack->size[CHANNEL] > G_MAXUINT16)
        return RETICLE_FAIL(error, TOO_LARGE,
                            "it announces over %" G_GUINT64_FORMAT " frames or %d channels",
                            H5_MAX_FRAMES, G_MAXUINT16);
    stack->layout = (GstReticleLayout){.media = GST_RETICLE_MEDIA_SCALAR,
                                       .width = (int)stack->size[COLUMN],
                                       .height = (int)stack->size[ROW],
                                       .channels = 1};
    return true;
}

static bool read_type(Stack *stack, ReticleError *error)
{
    g_auto(H5Id) type = H5Dget_type(stack->dataset);
    if (!h5_format_of(type, &stack->layout.format))
        return RETICLE_FAIL(
            error, UNSUPPORTED,
            "its %zu-byte pixels are neither integers of 8, 16 or 32 bits nor floats of 32 or 64",
            H5Tget_size(type));
    stack->packed.element_size = H5Tget_size(type);
    stack->packed.big_endian = H5Tget_size(type) > 1 && H5Tget_order(type) == H5T_ORDER_BE;
    stack->layout.sentinel = reticle_sentinel_default(stack->layout.format);
    if (H5Aexists(stack->dataset, H5_SENTINEL_ATTRIBUTE) <= 0)
        return true;
    g_autofree char *text = h5_read_text_attribute(stack->dataset, H5_SENTINEL_ATTRIBUTE);
    return text ? reticle_sentinel_parse(text, stack->layout.format, &stack->layout.sentinel, error)
                : RETICLE_FAIL(error, DAMAGED,
                               "its attribute " H5_SENTINEL_ATTRIBUTE " is not one string");
}

static bool read_bitshuffle(ReticlePacked *packed, const unsigned *values, ReticleError *error)
{
    if (values[2] != 0 && values[2] != packed->element_size)
        return RETICLE_FAIL(error, DAMAGED,
                            "its bitshuffle filter is set for %u-byte pixels, not %zu", values[2],
                            packed->element_size);
    if (values[4] != 0 && values[4] != H5_BITSHUFFLE_LZ4 && values[4] != H5_BITSHUFFLE_ZSTD)
        return RETICLE_FAIL(
            error, UNSUPPORTED,
            "its bitshuffle filter has compression %u, which is neither LZ4, zstd nor none",
            values[4]);
    packed->block_elements = values[3];
    packed->packing = values[4] == 0                   ? RETICLE_PACKING_BITSHUFFLE
                      : values[4] == H5_BITSHUFFLE_LZ4 ? RETICLE_PACKING_BSLZ4
                                                       : RETICLE_PACKING_BSZSTD;
    return true;
}

/* Ours never go through a plugin: some do not check their input's bounds. */
static bool read_filters(Stack *stack, hid_t properties, ReticleError *error)
{
    const int n_filters = H5Pget_nfilters(properties);
    for (int i = 0; i < n_filters; i++) {
        unsigned values[8] = {0};
        size_t n_values = G_N_ELEMENTS(values);
        const H5Z_filter_t filter =
            H5Pget_filter2(properties, (unsigned)i, NULL, &n_values, values, 0, NULL, NULL);
        stack->shuffle_bit |= i == 0 && filter == H5Z_FILTER_SHUFFLE;
        if (filter != H5_FILTER_BITSHUFFLE && filter != H5_FILTER_LZ4) {
            if (H5Zfilter_avail(filter) <= 0)
                return RETICLE_FAIL(error, UNSUPPORTED,
                                    "it needs HDF5 filter %d, which is not installed", filter);
            continue;
        }
        if (n_filters != 1 + (int)stack->shuffle_bit)
            return RETICLE_FAIL(
                error, UNSUPPORTED,
                "filter %d is supported alone or after the shuffle filter, and not with others",
                filter);
        stack->unpacks = true;
        stack->packing_bit = 1U << i;
        stack->packed.packing = RETICLE_PACKING_LZ4;
        return filter == H5_FILTER_LZ4 || read_bitshuffle(&stack->packed, values, error);
    }
    return true;
}

static bool read_chunking(Stack *stack, hid_t properties, ReticleError *error)
{
    hsize_t chunk[N_AXES];
    if (H5Pget_chunk(properties, stack->rank, chunk) != stack->rank)
        return H5_FAIL(error, DAMAGED, "its chunks have no shape");
    stack_to_axes(stack->rank, chunk, 1, stack->chunk);
    stack->packed.n_elements = 1;
    for (int axis = 0; axis < N_AXES; axis++)
        if (stack->chunk[axis] == 0 ||
            !g_size_checked_mul(&stack->packed.n_elements, stack->packed.n_elements,
                                stack->chunk[axis]) ||
            stack->packed.n_elements > G_MAXUINT32)
            return RETICLE_FAIL(error, DAMAGED, "its chunks are empty or larger than HDF5 allows");
    return read_filters(stack, properties, error);
}

static bool read_storage(Stack *stack, const char *path, ReticleError *error)
{
    g_auto(H5Id) properties = H5Dget_create_plist(stack->dataset);
    const H5D_layout_t layout = H5Pget_layout(properties);
    if (layout == H5D_VIRTUAL)
        return virtual_open(stack, properties, error);
    stack->chunked = layout == H5D_CHUNKED;
    if (!read_type(stack, error) || (stack->chunked && !read_chunking(stack, properties, error)))
        return false;
    if (!stack->chunked || stack->unpacks || stack->chunk[FRAME] == 1)
        return true;
    g_auto(H5Id) access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, CHUNK_CACHE_SLOTS, CHUNK_CACHE_SIZE, 1);
    h5_close(&stack->dataset);
    stack->dataset = H5Dopen2(stack->file, path, access);
    return stack->dataset > 0 || H5_FAIL(error, DAMAGED, "it cannot be opened");
}

/* Opens the file that holds the dataset, and replaces `*path` by its path there. */
static bool open_file(Stack *stack, char **path, ReticleError *error)
{
    for (int n_links = 0; n_links < MAX_LINKS; n_links++) {
        stack->file = h5_open_file(stack->file_name, &stack->being_written, error);
        if (!stack->file)
            return n_links > 0 && RETICLE_FAIL_IN(error, "%s", stack->file_name);
        Place target;
        if (!locate_link(stack->file, stack->file_name, *path, &target))
            return true;
        stack_close(stack);
        g_free(*path);
        stack->file_name = target.file;
        *path = target.path;
    }
    return RETICLE_FAIL(error, DAMAGED, "its external links go round in a circle");
}

bool stack_open(Stack *stack, const char *file, const char *path, int depth, ReticleError *error)
{
    *stack = (Stack){.file_name = g_strdup(file), .depth = depth};
    g_autofree char *own_path = g_strdup(path);
    if (open_file(stack, &own_path, error)) {
        stack->dataset = H5Dopen2(stack->file, own_path, H5P_DEFAULT);
        if (stack->dataset > 0 ? read_shape(stack, error) && read_storage(stack, own_path, error)
                               : H5_FAIL(error, DAMAGED, "it cannot be opened"))
            return true;
        reticle_error_prefix(error, "dataset %s", own_path);
    }
    stack_close(stack);
    return false;
}
