/* Reads a virtual dataset by following its mappings to the source datasets.
 *
 * HDF5 can do that itself, but it would read a missing source as the fill value with no error,
 * convert the pixels to the virtual dataset's type, and decompress them. */
#include "virtualstack.h"

#include "base/runsrc.h"
#include "core/convert.h"
#include "elements.h"
#include "memory/codec.h"
#include "memory/pool.h"

#define GST_CAT_DEFAULT hdf5src_debug

/* The deepest nesting of virtual datasets. The limit also ends a circle of them. */
#define MAX_DEPTH 4
/* Each open source takes a file descriptor. */
#define MAX_OPEN_SOURCES 64

/* An HDF5 hyperslab along one axis: it selects `count` blocks of `block` consecutive indices. The
 * first block begins at `start`, and each further one `stride` indices after the one before. */
typedef struct {
    hsize_t start, stride, count, block;
} Hyperslab;

/* The k-th plane that `in_virtual` selects is the k-th plane that `in_source` selects. Planes are
 * counted with the channel varying fastest. */
typedef struct {
    /* The source's file and dataset. In either, %b stands for the index of a block of frames, and
     * each block then has a source of its own. */
    char *file, *path;
    Hyperslab in_virtual[N_AXES], in_source[N_AXES];
    bool whole_source; /* `in_source` is the whole source, and is set when that is opened */
    Stack source;
    hsize_t open_block; /* the block that `source` was opened for */
} Mapping;

typedef struct {
    Mapping *mappings;
    size_t n_mappings;
    StackOpenFunc open_source;
} Virtual;

/* Returns the number of selected indices. */
static guint64 n_selected(Hyperslab slab)
{
    return slab.count * slab.block;
}

/* Returns the k-th selected index. */
static guint64 selected_index(Hyperslab slab, guint64 k)
{
    return slab.start + k / slab.block * slab.stride + k % slab.block;
}

/* Returns the number of selected indices that are below `end`. */
static guint64 n_selected_below(Hyperslab slab, guint64 end)
{
    const guint64 span = end > slab.start ? end - slab.start : 0;
    return MIN(span / slab.stride * slab.block + MIN(span % slab.stride, slab.block),
               n_selected(slab));
}

static bool is_selected(Hyperslab slab, guint64 index)
{
    return n_selected_below(slab, index + 1) > n_selected_below(slab, index);
}

static void select_all(const hsize_t *size, Hyperslab *slabs)
{
    for (int axis = 0; axis < N_AXES; axis++)
        slabs[axis] = (Hyperslab){0, 1, size[axis], 1};
}

/* Returns false unless the dataspace selects evenly spaced frames and channels, and one rectangle
 * of pixels. */
static bool read_selection(hid_t space, Hyperslab *slabs)
{
    /* These limits replace H5S_UNLIMITED, and keep every product of indices within 64 bits. */
    static const hsize_t limits[N_AXES] = {GST_RETICLE_RUN_MAX_FRAMES, G_MAXUINT16, G_MAXINT,
                                           G_MAXINT};
    const int rank = H5Sget_simple_extent_ndims(space);
    hsize_t raw[4][N_AXES];
    if (rank < 2 || rank > N_AXES || H5Sis_regular_hyperslab(space) <= 0 ||
        H5Sget_regular_hyperslab(space, raw[0], raw[1], raw[2], raw[3]) < 0)
        return false;
    hsize_t start[N_AXES], stride[N_AXES], count[N_AXES], block[N_AXES];
    stack_to_axes(rank, raw[0], 0, start);
    stack_to_axes(rank, raw[1], 1, stride);
    stack_to_axes(rank, raw[2], 1, count);
    stack_to_axes(rank, raw[3], 1, block);
    for (int axis = 0; axis < N_AXES; axis++) {
        const hsize_t limit = limits[axis];
        Hyperslab slab = {MIN(start[axis], limit), MIN(stride[axis], limit), count[axis],
                          MIN(block[axis], limit)};
        if (slab.count == 1)
            slab.stride = slab.block;
        if (slab.block == 0 || slab.count == 0 || slab.stride < slab.block ||
            (axis >= ROW && slab.stride != slab.block))
            return false;
        slab.count = MIN(slab.count, limit / slab.stride);
        slabs[axis] = slab;
    }
    return true;
}

/* `get` is H5Pget_virtual_filename() or H5Pget_virtual_dsetname(). */
static char *read_name(ssize_t (*get)(hid_t, size_t, char *, size_t), hid_t properties,
                       size_t index)
{
    const size_t size = (size_t)MAX(get(properties, index, NULL, 0), 0) + 1;
    char *name = g_malloc0(size);
    get(properties, index, name, size);
    return name;
}

static bool read_mappings(Stack *stack, hid_t properties, ReticleError *error)
{
    Virtual *state = stack->state;
    size_t n = 0;
    H5Pget_virtual_count(properties, &n);
    state->mappings = g_new0(Mapping, n);
    for (size_t i = 0; i < n; i++) {
        g_auto(H5Id) virtual_space = H5Pget_virtual_vspace(properties, i);
        g_auto(H5Id) source_space = H5Pget_virtual_srcspace(properties, i);
        if (H5Sget_select_type(virtual_space) == H5S_SEL_NONE)
            continue;
        Mapping *mapping = &state->mappings[state->n_mappings++];
        const bool whole_virtual = H5Sget_select_type(virtual_space) == H5S_SEL_ALL;
        mapping->whole_source = H5Sget_select_type(source_space) == H5S_SEL_ALL;
        select_all(stack->size, mapping->in_virtual);
        if ((!whole_virtual && !read_selection(virtual_space, mapping->in_virtual)) ||
            (!mapping->whole_source && !read_selection(source_space, mapping->in_source)))
            return RETICLE_FAIL(error, UNSUPPORTED,
                                "its mapping %zu is not one rectangle of evenly spaced frames", i);
        mapping->file = read_name(H5Pget_virtual_filename, properties, i);
        mapping->path = read_name(H5Pget_virtual_dsetname, properties, i);
    }
    return true;
}

/* Returns `name` with %b replaced by `block` and %% by %. Sets `*has_block` if there is a %b. */
static char *expand_name(const char *name, hsize_t block, bool *has_block)
{
    GString *text = g_string_new(NULL);
    for (; *name; name++) {
        if (name[0] == '%' && name[1] == 'b') {
            g_string_append_printf(text, "%llu", (unsigned long long)block);
            *has_block = true;
            name++;
            continue;
        }
        g_string_append_c(text, *name);
        if (name[0] == '%' && name[1] == '%')
            name++;
    }
    return g_string_free(text, FALSE);
}

static bool has_source_per_block(const Mapping *mapping)
{
    bool has_block = false;
    g_free(expand_name(mapping->file, 0, &has_block));
    g_free(expand_name(mapping->path, 0, &has_block));
    return has_block;
}

/* Closes all sources once MAX_OPEN_SOURCES of them are open. */
static void limit_open_sources(const Virtual *state)
{
    size_t n_open = 0;
    for (size_t i = 0; i < state->n_mappings; i++)
        n_open += state->mappings[i].source.file > 0;
    if (n_open < MAX_OPEN_SOURCES)
        return;
    for (size_t i = 0; i < state->n_mappings; i++)
        stack_close(&state->mappings[i].source);
}

/* Whether the mapping's two rectangles have one size, and each lies within its dataset. */
static bool fits_source(const Stack *stack, const Mapping *mapping)
{
    for (int axis = ROW; axis < N_AXES; axis++) {
        const Hyperslab in_virtual = mapping->in_virtual[axis];
        const Hyperslab in_source = mapping->in_source[axis];
        if (n_selected(in_virtual) != n_selected(in_source) ||
            in_virtual.start + n_selected(in_virtual) > stack->size[axis] ||
            in_source.start + n_selected(in_source) > mapping->source.size[axis])
            return false;
    }
    return n_selected(mapping->in_source[CHANNEL]) > 0;
}

static bool open_block(const Stack *stack, Mapping *mapping, hsize_t block, ReticleError *error)
{
    const Virtual *state = stack->state;
    if (mapping->source.file && mapping->open_block == block)
        return true;
    stack_close(&mapping->source);
    limit_open_sources(state);
    bool has_block = false;
    g_autofree char *name = expand_name(mapping->file, block, &has_block);
    g_autofree char *path = expand_name(mapping->path, block, &has_block);
    /* HDF5 writes "." for the file that holds the virtual dataset. */
    const bool same_file = g_str_equal(name, ".");
    g_autofree char *file =
        same_file ? g_strdup(stack->file_name) : h5_resolve_file(stack->file_name, name);
    if (!state->open_source(&mapping->source, file, path, stack->depth + 1, error)) {
        if (!same_file)
            reticle_error_prefix(error, "data file %s", file);
        return false;
    }
    mapping->open_block = block;
    if (mapping->whole_source)
        select_all(mapping->source.size, mapping->in_source);
    if (fits_source(stack, mapping))
        return true;
    stack_close(&mapping->source);
    return RETICLE_FAIL(error, DAMAGED,
                        "the frames of %s in %s do not have the size that the virtual dataset maps",
                        path, file);
}

static bool maps_plane(const Mapping *mapping, Plane plane)
{
    return is_selected(mapping->in_virtual[FRAME], plane.frame) &&
           is_selected(mapping->in_virtual[CHANNEL], plane.channel);
}

/* Opens the source that holds `*plane`, and converts `*plane` to the source's coordinates. */
static bool resolve_plane(const Stack *stack, Mapping *mapping, Plane *plane, ReticleError *error)
{
    const Hyperslab *in_virtual = mapping->in_virtual, *in_source = mapping->in_source;
    const guint64 frame = n_selected_below(in_virtual[FRAME], plane->frame);
    const guint64 block = has_source_per_block(mapping) ? frame / in_virtual[FRAME].block : 0;
    if (!open_block(stack, mapping, block, error))
        return false;
    const guint64 k = (frame - block * in_virtual[FRAME].block) * n_selected(in_virtual[CHANNEL]) +
                      n_selected_below(in_virtual[CHANNEL], plane->channel);
    const guint64 n_channels = n_selected(in_source[CHANNEL]);
    *plane = (Plane){selected_index(in_source[FRAME], k / n_channels),
                     selected_index(in_source[CHANNEL], k % n_channels)};
    return true;
}

static GstBuffer *read_source(const Stack *stack, Mapping *mapping, Plane plane, Reader *reader,
                              GstReticleLayout *layout, ReticleError *error)
{
    if (!resolve_plane(stack, mapping, &plane, error))
        return NULL;
    GstBuffer *buffer = stack_read(&mapping->source, plane, reader, layout, error);
    if (!buffer)
        reticle_error_prefix(error, "frame %" G_GUINT64_FORMAT " of %s", plane.frame,
                             mapping->source.file_name);
    return buffer;
}

static ReticleImage selected_area(const ReticleImage *image, const Hyperslab slabs[N_AXES])
{
    return reticle_image_crop(image, (int)slabs[COLUMN].start, (int)slabs[ROW].start,
                              (int)n_selected(slabs[COLUMN]), (int)n_selected(slabs[ROW]));
}

/* Copies the mapped rectangle of `tile`, a source's plane with the given layout, into `frame`. */
static bool copy_tile(const Mapping *mapping, GstBuffer *tile, const GstReticleLayout *layout,
                      Reader *reader, const ReticleImage *frame, ReticleError *error)
{
    if (layout->format != frame->format)
        return RETICLE_FAIL(error, UNSUPPORTED,
                            "%s has other pixels than the frame's other sources",
                            mapping->source.file_name);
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
            return RETICLE_FAIL_IN(error, "%s", mapping->source.file_name);
    }
    const ReticleImage whole =
        reticle_image_packed(pixels, layout->width, layout->height, layout->format);
    const ReticleImage from = selected_area(&whole, mapping->in_source);
    const ReticleImage to = selected_area(frame, mapping->in_virtual);
    reticle_convert_copy(&from, &to);
    return true;
}

/* Whether a whole plane of the source, with that layout, is a whole plane of the virtual stack. */
static bool covers_plane(const Stack *stack, const Mapping *mapping, const GstReticleLayout *source)
{
    return n_selected(mapping->in_virtual[ROW]) == stack->size[ROW] &&
           n_selected(mapping->in_virtual[COLUMN]) == stack->size[COLUMN] &&
           source->width == stack->layout.width && source->height == stack->layout.height;
}

/* A plane that one source covers is returned as that source gives it, compressed or not. A plane
 * that is made of several sources, such as a detector's modules, is assembled in a new buffer, with
 * the sentinel wherever no source maps. */
static GstBuffer *read_plane(Stack *stack, Plane plane, Reader *reader, GstReticleLayout *layout,
                             ReticleError *error)
{
    const Virtual *state = stack->state;
    g_autoptr(GstBuffer) frame = NULL;
    g_auto(GstReticleBytes) mapped = {0};
    ReticleImage image = {0};
    for (size_t i = 0; i < state->n_mappings; i++) {
        Mapping *mapping = &state->mappings[i];
        if (!maps_plane(mapping, plane))
            continue;
        GstReticleLayout tile_layout;
        g_autoptr(GstBuffer) tile = read_source(stack, mapping, plane, reader, &tile_layout, error);
        if (!tile)
            return NULL;
        if (!frame) {
            *layout = tile_layout;
            if (covers_plane(stack, mapping, &tile_layout))
                return g_steal_pointer(&tile);
            layout->media = GST_RETICLE_MEDIA_SCALAR;
            layout->width = stack->layout.width;
            layout->height = stack->layout.height;
            frame = gst_reticle_pool_acquire(reader->frame_pool, gst_reticle_layout_size(layout),
                                             error);
            if (!frame || !gst_reticle_bytes_map_or_fail(&mapped, frame, GST_MAP_WRITE, error))
                return NULL;
            image = reticle_image_packed(mapped.map.data, layout->width, layout->height,
                                         layout->format);
            reticle_convert_fill_blank(&image, layout->sentinel);
        }
        if (!copy_tile(mapping, tile, &tile_layout, reader, &image, error))
            return NULL;
    }
    if (!frame)
        reticle_error_set(error, RETICLE_ERROR_NOT_FOUND,
                          "the virtual dataset has no source for it");
    return g_steal_pointer(&frame);
}

/* The caller cannot size `pixels`, because the format is known only once a source is read. */
static bool read_pixels(Stack *stack, Plane plane, Reader *reader, void *pixels,
                        ReticleError *error)
{
    return RETICLE_FAIL(error, UNSUPPORTED, "it is a virtual dataset");
}

static void prefetch(Stack *stack, Plane plane, bool sequential)
{
    const Virtual *state = stack->state;
    for (size_t i = 0; i < state->n_mappings; i++) {
        Mapping *mapping = &state->mappings[i];
        if (!maps_plane(mapping, plane))
            continue;
        Plane in_source = plane;
        ReticleError ignored;
        if (resolve_plane(stack, mapping, &in_source, &ignored))
            stack_prefetch(&mapping->source, in_source, sequential);
    }
}

/* The mapping's selected frames from the `first`-th up to the `end`-th share one source. Sets
 * `*n_present` to the number of them that exist, counted from `first` up to the first absent one.
 * `source` gets the source's own presence, and the cause if a frame is absent. */
static bool count_present(const Stack *stack, Mapping *mapping, guint64 channel, guint64 first,
                          guint64 end, guint64 *n_present, Presence *source, ReticleError *error)
{
    *n_present = 0;
    Plane plane = {selected_index(mapping->in_virtual[FRAME], first), channel};
    if (!resolve_plane(stack, mapping, &plane, &source->cause)) {
        *error = source->cause;
        return error->code == RETICLE_ERROR_NOT_FOUND;
    }
    if (!stack_find_presence(&mapping->source, plane.channel, source, error))
        return false;
    const guint64 n_source_frames = MIN(source->first_absent, mapping->source.size[FRAME]);
    if (source->first_absent >= mapping->source.size[FRAME])
        reticle_error_set(&source->cause, RETICLE_ERROR_NOT_FOUND,
                          "%s holds only %" G_GUINT64_FORMAT " frames", mapping->source.file_name,
                          n_source_frames);
    const guint64 n_planes = n_selected_below(mapping->in_source[FRAME], n_source_frames) *
                             n_selected(mapping->in_source[CHANNEL]);
    const guint64 planes_per_frame = MAX(n_selected(mapping->in_virtual[CHANNEL]), 1);
    const guint64 planes_before = n_selected_below(mapping->in_virtual[CHANNEL], channel);
    *n_present =
        MIN((n_planes + planes_per_frame - 1 - planes_before) / planes_per_frame, end - first);
    return true;
}

/* Merges what one mapping contributes into `presence`. */
static bool add_presence(const Stack *stack, Mapping *mapping, guint64 channel, Presence *presence,
                         ReticleError *error)
{
    const Hyperslab frames = mapping->in_virtual[FRAME];
    const guint64 n_frames = n_selected_below(frames, stack->size[FRAME]);
    const guint64 per_source = has_source_per_block(mapping) ? frames.block : n_frames;
    for (guint64 first = 0; first < n_frames; first += per_source) {
        const guint64 end = MIN(first + per_source, n_frames);
        guint64 n_present;
        Presence source = {0};
        if (!count_present(stack, mapping, channel, first, end, &n_present, &source, error))
            return false;
        stack_close(&mapping->source);
        presence->being_written |= source.being_written;
        if (n_present > 0)
            presence->end = MAX(presence->end, selected_index(frames, first + n_present - 1) + 1);
        if (first + n_present == end)
            continue;
        const guint64 first_absent = selected_index(frames, first + n_present);
        if (first_absent < presence->first_absent) {
            presence->first_absent = first_absent;
            presence->cause = source.cause;
        }
        break;
    }
    return true;
}

static bool find_presence(Stack *stack, guint64 channel, Presence *presence, ReticleError *error)
{
    const Virtual *state = stack->state;
    *presence =
        (Presence){.first_absent = stack->size[FRAME], .being_written = stack->being_written};
    for (size_t i = 0; i < state->n_mappings; i++) {
        Mapping *mapping = &state->mappings[i];
        if (is_selected(mapping->in_virtual[CHANNEL], channel) &&
            !add_presence(stack, mapping, channel, presence, error))
            return false;
    }
    /* The last frames may have no mapping at all. */
    if (presence->end < presence->first_absent) {
        if (presence->cause.code == RETICLE_ERROR_NONE)
            reticle_error_set(&presence->cause, RETICLE_ERROR_NOT_FOUND,
                              "the virtual dataset has no source for the rest");
        presence->first_absent = presence->end;
    }
    return true;
}

static void free_state(void *data)
{
    Virtual *state = data;
    for (size_t i = 0; i < state->n_mappings; i++) {
        g_free(state->mappings[i].file);
        g_free(state->mappings[i].path);
        stack_close(&state->mappings[i].source);
    }
    g_free(state->mappings);
    g_free(state);
}

bool virtual_stack_init(Stack *stack, hid_t properties, StackOpenFunc open_source,
                        ReticleError *error)
{
    static const StackFunctions functions = {read_plane, read_pixels, prefetch, find_presence,
                                             free_state};
    if (stack->depth >= MAX_DEPTH)
        return RETICLE_FAIL(error, DAMAGED, "virtual datasets lie over %d deep, or in a circle",
                            MAX_DEPTH);
    Virtual *state = g_new0(Virtual, 1);
    state->open_source = open_source;
    stack->is_virtual = true;
    stack->functions = &functions;
    stack->state = state;
    if (!read_mappings(stack, properties, error))
        return false;
    GST_DEBUG("%s: a virtual dataset with %zu mappings", stack->file_name, state->n_mappings);
    return true;
}
