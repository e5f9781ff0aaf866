/* Reads a virtual dataset by following its mappings to the source datasets.
 *
 * HDF5 can do that itself, but it would read a missing source as the fill value with no error,
 * convert the pixels to the virtual dataset's type, and decompress them. */
#include "stack.h"

#include "core/convert.h"
#include "elements.h"
#include "links.h"
#include "selection.h"

#define GST_CAT_DEFAULT hdf5src_debug

/* The deepest nesting of virtual datasets. The limit also ends a circle of them. */
#define MAX_DEPTH 4
/* Each open source takes a file descriptor. */
#define MAX_OPEN_SOURCES 64
/* The most planes that a search for a channel, or for the last whole plane, passes over. */
#define MAX_SEARCHED_PLANES 65536

/* A source dataset, which any number of mappings share. */
typedef struct {
    /* In either name, %b stands for the index of a block of frames, and each block then has a
     * dataset of its own. */
    char *file, *path;
    bool has_blocks;
    Stack stack;
    hsize_t open_block; /* the block that `stack` was opened for */
} Source;

typedef struct {
    Source *source;
    Selection in_virtual, in_source;
    bool whole_source; /* `in_source` is the whole source, and is set when that is opened */
    guint64 n_present; /* from find_presence(): the mapped planes before the first absent one */
} Mapping;

typedef struct {
    Mapping *mappings;
    size_t n_mappings;
    GHashTable *sources; /* of Source, by file and path */
    guint n_opened;      /* the sources opened since they were all closed */
    StackOpenFunc open_source;
    ReticleSentinel mask_fill; /* the fill value, if the stack is a mask */
} Virtual;

static void source_free(void *data)
{
    Source *source = data;
    stack_close(&source->stack);
    g_free(source->file);
    g_free(source->path);
    g_free(source);
}

static Source *get_source(const Virtual *state, hid_t properties, size_t index)
{
    g_autofree char *file = links_source_name(H5Pget_virtual_filename, properties, index);
    g_autofree char *path = links_source_name(H5Pget_virtual_dsetname, properties, index);
    g_autofree char *key = g_strdup_printf("%zu:%s%s", strlen(file), file, path);
    Source *source = g_hash_table_lookup(state->sources, key);
    if (source)
        return source;
    source = g_new0(Source, 1);
    g_free(links_expand_name(file, 0, &source->has_blocks));
    g_free(links_expand_name(path, 0, &source->has_blocks));
    source->file = g_steal_pointer(&file);
    source->path = g_steal_pointer(&path);
    g_hash_table_insert(state->sources, g_steal_pointer(&key), source);
    return source;
}

static bool read_selections(const Stack *stack, Mapping *mapping, hid_t virtual_space,
                            hid_t source_space)
{
    if (H5Sget_select_type(virtual_space) == H5S_SEL_ALL)
        selection_of_stack(&mapping->in_virtual, stack);
    else if (!selection_read(&mapping->in_virtual, virtual_space, stack->size[0]))
        return false;
    mapping->whole_source = H5Sget_select_type(source_space) == H5S_SEL_ALL;
    return mapping->whole_source ||
           selection_read(&mapping->in_source, source_space, H5S_UNLIMITED);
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
        if (!read_selections(stack, mapping, virtual_space, source_space))
            return RETICLE_FAIL(error, UNSUPPORTED,
                                "its mapping %zu is not the same rectangle in each frame, or is "
                                "unlimited in another dimension than the first",
                                i);
        if (!selection_fits(&mapping->in_virtual, stack))
            return RETICLE_FAIL(error, DAMAGED, "its mapping %zu lies outside it", i);
        mapping->source = get_source(state, properties, i);
    }
    return true;
}

static void close_source(void *key, void *source, void *unused)
{
    stack_close(&((Source *)source)->stack);
}

static bool open_block(const Stack *stack, Source *source, hsize_t block, ReticleError *error)
{
    Virtual *state = stack->state;
    if (source->stack.file && source->open_block == block)
        return true;
    stack_close(&source->stack);
    if (++state->n_opened > MAX_OPEN_SOURCES) {
        g_hash_table_foreach(state->sources, close_source, NULL);
        state->n_opened = 1;
    }
    g_autofree char *name = links_expand_name(source->file, block, &source->has_blocks);
    g_autofree char *path = links_expand_name(source->path, block, &source->has_blocks);
    g_autofree char *file = links_resolve_source(stack->file_name, name);
    const StackOptions options = {stack->options.depth + 1, stack->options.is_mask};
    source->open_block = block;
    if (state->open_source(&source->stack, file, path, options, error))
        return true;
    if (!g_str_equal(file, stack->file_name))
        reticle_error_prefix(error, "data file %s", file);
    return false;
}

/* Returns the number of a mapping's planes that come from one dataset. */
static guint64 planes_per_source(const Mapping *mapping)
{
    if (mapping->source->has_blocks)
        return selection_planes_per_block(&mapping->in_virtual);
    return MAX(mapping->in_virtual.n_planes, 1);
}

/* Opens the dataset that holds the mapping's k-th plane. */
static bool open_source_of(const Stack *stack, Mapping *mapping, guint64 k, ReticleError *error)
{
    if (!open_block(stack, mapping->source, k / planes_per_source(mapping), error))
        return false;
    const Stack *source = &mapping->source->stack;
    if (mapping->whole_source) {
        selection_clear(&mapping->in_source);
        selection_of_stack(&mapping->in_source, source);
    }
    const Area from = mapping->in_source.area, to = mapping->in_virtual.area;
    if (from.width == to.width && from.height == to.height &&
        selection_fits(&mapping->in_source, source))
        return true;
    return RETICLE_FAIL(error, DAMAGED,
                        "the frames of %s in %s do not have the size that the virtual dataset maps",
                        source->path, source->file_name);
}

/* Returns the number in the open source of the mapping's k-th plane. That is the source's number of
 * planes if the source is too short. */
static guint64 source_plane(const Mapping *mapping, guint64 k)
{
    const Stack *source = &mapping->source->stack;
    k %= planes_per_source(mapping);
    if (k >= mapping->in_source.n_planes)
        return source->n_planes;
    hsize_t coordinates[H5S_MAX_RANK] = {0};
    selection_coordinates(&mapping->in_source, k, coordinates);
    if (coordinates[0] >= source->size[0])
        return source->n_planes;
    return stack_plane_at(source, coordinates);
}

static guint64 virtual_plane(const Stack *stack, const Mapping *mapping, guint64 k)
{
    hsize_t coordinates[H5S_MAX_RANK] = {0};
    selection_coordinates(&mapping->in_virtual, k, coordinates);
    return stack_plane_at(stack, coordinates);
}

static bool covers_plane(const Stack *stack, const Mapping *mapping)
{
    const Area area = mapping->in_virtual.area;
    return area.width == stack->layout.width && area.height == stack->layout.height;
}

/* One of the mappings that make up a plane, which is that mapping's k-th. */
typedef struct {
    Mapping *mapping;
    guint64 k;
} Part;

/* Returns the parts of a plane, in the order in which they are to be copied. Where mappings
 * overlap, HDF5 shows the later one. */
static GArray *parts_of(const Stack *stack, guint64 plane)
{
    const Virtual *state = stack->state;
    hsize_t coordinates[H5S_MAX_RANK];
    stack_coordinates(stack, plane, coordinates);
    GArray *parts = g_array_new(FALSE, FALSE, sizeof(Part));
    for (size_t i = 0; i < state->n_mappings; i++) {
        Part part = {&state->mappings[i], 0};
        if (!selection_find(&part.mapping->in_virtual, coordinates, &part.k))
            continue;
        if (covers_plane(stack, part.mapping))
            g_array_set_size(parts, 0);
        g_array_append_val(parts, part);
    }
    return parts;
}

static GstBuffer *read_part(const Stack *stack, Part part, Reader *reader, GstReticleLayout *layout,
                            ReticleError *error)
{
    if (!open_source_of(stack, part.mapping, part.k, error))
        return NULL;
    Stack *source = &part.mapping->source->stack;
    const guint64 plane = source_plane(part.mapping, part.k);
    GstBuffer *buffer = stack_read(source, plane, reader, layout, error);
    if (buffer)
        return buffer;
    if (plane < source->n_planes)
        reticle_error_prefix(error, "frame %" G_GUINT64_FORMAT " of %s", plane, source->file_name);
    else
        reticle_error_prefix(error, "%s", source->file_name);
    return NULL;
}

/* Whether a plane is just one whole plane of a source, whose planes have that layout. */
static bool is_whole_source(const Stack *stack, const GArray *parts, const GstReticleLayout *layout)
{
    return parts->len == 1 && covers_plane(stack, g_array_index(parts, Part, 0).mapping) &&
           layout->width == stack->layout.width && layout->height == stack->layout.height;
}

/* A plane that is one whole plane of a source is returned as that source gives it, compressed or
 * not. A plane that is made of several sources, such as a detector's modules, is assembled in a new
 * buffer, with the sentinel wherever no source maps. */
static GstBuffer *read_plane(Stack *stack, guint64 plane, Reader *reader, GstReticleLayout *layout,
                             ReticleError *error)
{
    const Virtual *state = stack->state;
    const int width = stack->layout.width, height = stack->layout.height;
    g_autoptr(GArray) parts = parts_of(stack, plane);
    if (parts->len == 0) {
        reticle_error_set(error, RETICLE_ERROR_NOT_FOUND,
                          "the virtual dataset has no source for it");
        return NULL;
    }
    g_auto(Mosaic) mosaic = {0};
    for (guint i = 0; i < parts->len; i++) {
        const Part part = g_array_index(parts, Part, i);
        g_autoptr(GstBuffer) tile = read_part(stack, part, reader, layout, error);
        if (!tile)
            return NULL;
        if (is_whole_source(stack, parts, layout))
            return g_steal_pointer(&tile);
        if (i == 0) {
            if (!mosaic_start(&mosaic, layout, width, height, reader, error))
                return NULL;
            reticle_convert_fill_blank(&mosaic.image, stack->options.is_mask ? state->mask_fill
                                                                             : layout->sentinel);
        }
        const Area to = part.mapping->in_virtual.area;
        if (!mosaic_add(&mosaic, tile, layout, part.mapping->in_source.area, to.x, to.y, reader,
                        error)) {
            reticle_error_prefix(error, "%s", part.mapping->source->stack.file_name);
            return NULL;
        }
    }
    *layout = mosaic.layout;
    return gst_buffer_ref(mosaic.buffer);
}

/* Only a mask has a known format, by which the caller can size `pixels`. */
static bool read_pixels(Stack *stack, guint64 plane, Reader *reader, void *pixels,
                        ReticleError *error)
{
    if (!stack->options.is_mask)
        return RETICLE_FAIL(error, UNSUPPORTED, "it is a virtual dataset");
    GstReticleLayout layout;
    g_autoptr(GstBuffer) buffer = read_plane(stack, plane, reader, &layout, error);
    if (!buffer)
        return false;
    gst_buffer_extract(buffer, 0, pixels, gst_reticle_layout_size(&layout));
    return true;
}

static bool start_chunk_read(Stack *stack, guint64 plane, Reader *reader, ChunkRead *read)
{
    g_autoptr(GArray) parts = parts_of(stack, plane);
    if (parts->len != 1)
        return false;
    const Part part = g_array_index(parts, Part, 0);
    Stack *source = &part.mapping->source->stack;
    ReticleError ignored;
    return open_source_of(stack, part.mapping, part.k, &ignored) &&
           is_whole_source(stack, parts, &source->layout) &&
           stack_start_chunk_read(source, source_plane(part.mapping, part.k), reader, read);
}

static void prefetch(Stack *stack, guint64 plane, bool sequential)
{
    g_autoptr(GArray) parts = parts_of(stack, plane);
    for (guint i = 0; i < parts->len; i++) {
        const Part part = g_array_index(parts, Part, i);
        if (open_source_of(stack, part.mapping, part.k, NULL))
            stack_prefetch(&part.mapping->source->stack, source_plane(part.mapping, part.k),
                           sequential);
    }
}

static bool is_in_channel(const Stack *stack, guint64 plane, guint64 channel)
{
    return channel == ALL_CHANNELS || plane % stack->size[stack->rank - 3] == channel;
}

/* Returns the first of the mapping's planes from the k-th on that is in the channel, or the
 * mapping's number of planes if there is none. */
static guint64 next_in_channel(const Stack *stack, const Mapping *mapping, guint64 k,
                               guint64 channel)
{
    const guint64 n_planes = mapping->in_virtual.n_planes;
    for (const guint64 end = MIN(n_planes, k + MAX_SEARCHED_PLANES); k < end; k++)
        if (is_in_channel(stack, virtual_plane(stack, mapping, k), channel))
            return k;
    return n_planes;
}

/* Returns the channel of the open source that holds the same channel as the mapping's k-th plane
 * does, or ALL_CHANNELS if the mapping does not keep channels apart. */
static guint64 source_channel(const Mapping *mapping, guint64 k)
{
    const Selection *from = &mapping->in_source, *to = &mapping->in_virtual;
    const Stack *source = &mapping->source->stack;
    const guint64 plane = source_plane(mapping, k);
    if (from->n_axes < 2 || from->spans || to->spans || plane >= source->n_planes ||
        from->axes[from->n_axes - 1].n != to->axes[to->n_axes - 1].n)
        return ALL_CHANNELS;
    return plane % source->size[source->rank - 3];
}

/* Raises the mapping's `n_present` past the planes that one dataset has for it: the dataset of the
 * k-th plane, which is in the channel. `found` gets that dataset's own presence, with the cause if
 * it lacks a plane. */
static bool count_present(const Stack *stack, Mapping *mapping, guint64 k, guint64 channel,
                          Presence *found, ReticleError *error)
{
    if (!open_source_of(stack, mapping, k, &found->cause)) {
        found->lacks_source = true;
        *error = found->cause;
        return error->code == RETICLE_ERROR_NOT_FOUND;
    }
    Stack *source = &mapping->source->stack;
    if (!stack_find_presence(source, channel == ALL_CHANNELS ? channel : source_channel(mapping, k),
                             found, error))
        return RETICLE_FAIL_IN(error, "data file %s", source->file_name);
    if (found->first_absent >= source->n_planes) {
        found->lacks_source = true;
        reticle_error_set(&found->cause, RETICLE_ERROR_NOT_FOUND,
                          "%s holds only %" G_GUINT64_FORMAT " frames", source->file_name,
                          source->n_planes);
    }
    /* A mapping takes its source's planes in order, so the absent ones come last. */
    const guint64 per_source = planes_per_source(mapping);
    guint64 low = k - k % per_source, high = MIN(low + per_source, mapping->in_virtual.n_planes);
    while (low < high) {
        const guint64 middle = low + (high - low) / 2;
        if (source_plane(mapping, middle) < found->first_absent)
            low = middle + 1;
        else
            high = middle;
    }
    mapping->n_present = low;
    return true;
}

/* Merges what one mapping contributes into `presence`. */
static bool add_presence(const Stack *stack, Mapping *mapping, guint64 channel, Presence *presence,
                         ReticleError *error)
{
    mapping->n_present = 0;
    guint64 k = next_in_channel(stack, mapping, 0, channel);
    while (k < mapping->in_virtual.n_planes) {
        Presence found = {0};
        if (!count_present(stack, mapping, k, channel, &found, error))
            return false;
        presence->being_written |= found.being_written;
        const guint64 block = k / planes_per_source(mapping);
        k = next_in_channel(stack, mapping, MAX(k, mapping->n_present), channel);
        if (k == mapping->in_virtual.n_planes || k / planes_per_source(mapping) != block)
            continue;
        presence->lacks_source |= found.lacks_source;
        if (virtual_plane(stack, mapping, k) < presence->first_absent) {
            presence->first_absent = virtual_plane(stack, mapping, k);
            presence->cause = found.cause;
        }
        break;
    }
    if (mapping->n_present > 0)
        presence->end =
            MAX(presence->end, virtual_plane(stack, mapping, mapping->n_present - 1) + 1);
    return true;
}

static bool is_whole(const Stack *stack, guint64 plane)
{
    g_autoptr(GArray) parts = parts_of(stack, plane);
    for (guint i = 0; i < parts->len; i++) {
        const Part part = g_array_index(parts, Part, i);
        if (part.k >= part.mapping->n_present)
            return false;
    }
    return parts->len > 0;
}

static bool find_presence(Stack *stack, guint64 channel, Presence *presence, ReticleError *error)
{
    const Virtual *state = stack->state;
    *presence = (Presence){.first_absent = stack->n_planes, .being_written = stack->being_written};
    if (!h5_check_no_writer(stack->file, error))
        return false;
    for (size_t i = 0; i < state->n_mappings; i++)
        if (!add_presence(stack, &state->mappings[i], channel, presence, error))
            return false;
    /* The modules of an aborted run may have stopped at different frames. */
    for (int i = 0; i < MAX_SEARCHED_PLANES && presence->end > presence->first_absent; i++) {
        if (is_in_channel(stack, presence->end - 1, channel) && is_whole(stack, presence->end - 1))
            break;
        presence->end--;
    }
    /* The last frames may have no mapping at all. */
    if (presence->end < presence->first_absent) {
        if (presence->cause.code == RETICLE_ERROR_NONE) {
            presence->lacks_source = true;
            reticle_error_set(&presence->cause, RETICLE_ERROR_NOT_FOUND,
                              "the virtual dataset has no source for the rest");
        }
        presence->first_absent = presence->end;
    }
    return true;
}

static void free_state(void *data)
{
    Virtual *state = data;
    for (size_t i = 0; i < state->n_mappings; i++) {
        selection_clear(&state->mappings[i].in_virtual);
        selection_clear(&state->mappings[i].in_source);
    }
    g_hash_table_unref(state->sources);
    g_free(state->mappings);
    g_free(state);
}

/* Returns the bits of a mask's fill value, with no sign extension. */
static ReticleSentinel read_mask_fill(const Stack *stack, hid_t properties)
{
    g_auto(H5Id) type = H5Dget_type(stack->dataset);
    const bool is_signed = H5Tget_sign(type) == H5T_SGN_2;
    guint64 value = 0;
    H5Pget_fill_value(properties, is_signed ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64, &value);
    const size_t n_bits = 8 * MIN(H5Tget_size(type), sizeof(guint32));
    return (ReticleSentinel){.enabled = true,
                             .value = (int64_t)(value & (((guint64)1 << n_bits) - 1))};
}

bool virtual_stack_init(Stack *stack, hid_t properties, StackOpenFunc open_source,
                        ReticleError *error)
{
    static const StackFunctions functions = {read_plane, read_pixels,   start_chunk_read,
                                             prefetch,   find_presence, free_state};
    if (stack->options.depth >= MAX_DEPTH)
        return RETICLE_FAIL(error, DAMAGED, "virtual datasets lie over %d deep, or in a circle",
                            MAX_DEPTH);
    Virtual *state = g_new0(Virtual, 1);
    state->sources = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, source_free);
    state->open_source = open_source;
    if (stack->options.is_mask)
        state->mask_fill = read_mask_fill(stack, properties);
    stack->is_virtual = true;
    stack->functions = &functions;
    stack->state = state;
    if (!read_mappings(stack, properties, error))
        return false;
    GST_DEBUG("%s: a virtual dataset with %zu mappings", stack->file_name, state->n_mappings);
    return true;
}
