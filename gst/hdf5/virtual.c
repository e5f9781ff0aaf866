#include "virtual.h"

#include "core/convert.h"
#include "locate.h"
#include "memory/codec.h"
#include "memory/pool.h"

#define MAX_DEPTH 4
#define MAX_OPEN_SOURCES 64

/* Along one axis: `count` blocks of `block` indices, `stride` apart. */
typedef struct {
    hsize_t start, stride, count, block;
} Comb;

/* The k-th plane of `here` is the k-th of `there`, counting channels fastest. */
typedef struct {
    char *file, *path; /* where %b stands for the number of a block of frames */
    Comb here[N_AXES], there[N_AXES];
    bool whole_source; /* `there` is all of it, whatever its size */
    Stack source;
    hsize_t open_block;
} Mapping;

static void mapping_clear(gpointer data)
{
    Mapping *mapping = data;
    g_free(mapping->file);
    g_free(mapping->path);
    stack_close(&mapping->source);
}

static guint64 length_of(Comb comb)
{
    return comb.count * comb.block;
}

static guint64 index_at(Comb comb, guint64 ordinal)
{
    return comb.start + ordinal / comb.block * comb.stride + ordinal % comb.block;
}

/* How many of its indices lie below `end`. */
static guint64 count_below(Comb comb, guint64 end)
{
    const guint64 span = end > comb.start ? end - comb.start : 0;
    return MIN(span / comb.stride * comb.block + MIN(span % comb.stride, comb.block),
               length_of(comb));
}

static bool has_index(Comb comb, guint64 index)
{
    return count_below(comb, index + 1) > count_below(comb, index);
}

static void select_all(const hsize_t size[N_AXES], Comb combs[N_AXES])
{
    for (int axis = 0; axis < N_AXES; axis++)
        combs[axis] = (Comb){0, 1, size[axis], 1};
}

static bool read_selection(hid_t space, Comb combs[N_AXES])
{
    const int rank = H5Sget_simple_extent_ndims(space);
    hsize_t own[4][N_AXES], axes[4][N_AXES];
    if (rank < 2 || rank > N_AXES || H5Sis_regular_hyperslab(space) <= 0 ||
        H5Sget_regular_hyperslab(space, own[0], own[1], own[2], own[3]) < 0)
        return false;
    for (int i = 0; i < 4; i++)
        stack_to_axes(rank, own[i], i > 0, axes[i]);
    for (int axis = 0; axis < N_AXES; axis++) {
        /* The cap stands for no limit, and keeps every product within 64 bits. */
        const hsize_t most = axis == FRAME     ? H5_MAX_FRAMES
                             : axis == CHANNEL ? G_MAXUINT16
                                               : G_MAXINT;
        Comb comb = {MIN(axes[0][axis], most), MIN(axes[1][axis], most), axes[2][axis],
                     MIN(axes[3][axis], most)};
        if (comb.count == 1)
            comb.stride = comb.block;
        if (comb.block == 0 || comb.count == 0 || comb.stride < comb.block ||
            (axis >= ROW && comb.stride != comb.block))
            return false;
        comb.count = MIN(comb.count, most / comb.stride);
        combs[axis] = comb;
    }
    return true;
}

static char *read_name(ssize_t (*get)(hid_t, size_t, char *, size_t), hid_t properties,
                       size_t index)
{
    const size_t size = (size_t)MAX(get(properties, index, NULL, 0), 0) + 1;
    char *name = g_malloc0(size);
    get(properties, index, name, size);
    return name;
}

bool virtual_open(Stack *stack, hid_t properties, ReticleError *error)
{
    size_t n = 0;
    if (stack->depth >= MAX_DEPTH)
        return RETICLE_FAIL(error, DAMAGED, "virtual datasets lie over %d deep, or in a circle",
                            MAX_DEPTH);
    H5Pget_virtual_count(properties, &n);
    stack->mappings = g_array_new(FALSE, FALSE, sizeof(Mapping));
    g_array_set_clear_func(stack->mappings, mapping_clear);
    for (size_t i = 0; i < n; i++) {
        g_auto(H5Id) here = H5Pget_virtual_vspace(properties, i);
        g_auto(H5Id) there = H5Pget_virtual_srcspace(properties, i);
        if (H5Sget_select_type(here) == H5S_SEL_NONE)
            continue;
        Mapping mapping = {.whole_source = H5Sget_select_type(there) == H5S_SEL_ALL};
        select_all(stack->size, mapping.here);
        if ((H5Sget_select_type(here) != H5S_SEL_ALL && !read_selection(here, mapping.here)) ||
            (!mapping.whole_source && !read_selection(there, mapping.there)))
            return RETICLE_FAIL(error, UNSUPPORTED,
                                "its mapping %zu is not one rectangle of evenly spaced frames", i);
        mapping.file = read_name(H5Pget_virtual_filename, properties, i);
        mapping.path = read_name(H5Pget_virtual_dsetname, properties, i);
        g_array_append_val(stack->mappings, mapping);
    }
    return true;
}

static Mapping *mapping_at(const Stack *stack, guint index)
{
    return &g_array_index(stack->mappings, Mapping, index);
}

/* Sets `*numbered` if the name has a %b. */
static char *expand_name(const char *name, hsize_t block, bool *numbered)
{
    GString *text = g_string_new(NULL);
    for (; *name; name++) {
        *numbered |= name[0] == '%' && name[1] == 'b';
        if (name[0] == '%' && name[1] == 'b')
            g_string_append_printf(text, "%llu", (unsigned long long)block);
        else
            g_string_append_c(text, *name);
        name += name[0] == '%' && (name[1] == 'b' || name[1] == '%');
    }
    return g_string_free(text, FALSE);
}

/* Each block of frames has a source of its own. */
static bool is_numbered(const Mapping *mapping)
{
    bool numbered = false;
    g_free(expand_name(mapping->file, 0, &numbered));
    g_free(expand_name(mapping->path, 0, &numbered));
    return numbered;
}

static void limit_open_sources(const Stack *stack)
{
    guint n_open = 0;
    for (guint i = 0; i < stack->mappings->len; i++)
        n_open += mapping_at(stack, i)->source.file > 0;
    for (guint i = 0; n_open >= MAX_OPEN_SOURCES && i < stack->mappings->len; i++)
        stack_close(&mapping_at(stack, i)->source);
}

static bool open_source(const Stack *stack, Mapping *mapping, hsize_t block, ReticleError *error)
{
    if (mapping->source.file && mapping->open_block == block)
        return true;
    stack_close(&mapping->source);
    limit_open_sources(stack);
    bool numbered = false;
    g_autofree char *name = expand_name(mapping->file, block, &numbered);
    g_autofree char *path = expand_name(mapping->path, block, &numbered);
    g_autofree char *file =
        g_str_equal(name, ".") ? g_strdup(stack->file_name) : locate_file(stack->file_name, name);
    if (!stack_open(&mapping->source, file, path, stack->depth + 1, error))
        return g_str_equal(name, ".") ? false : RETICLE_FAIL_IN(error, "data file %s", file);
    mapping->open_block = block;
    if (mapping->whole_source)
        select_all(mapping->source.size, mapping->there);
    for (int axis = ROW; axis < N_AXES; axis++) {
        const Comb here = mapping->here[axis], there = mapping->there[axis];
        if (length_of(here) != length_of(there) ||
            here.start + length_of(here) > stack->size[axis] ||
            there.start + length_of(there) > mapping->source.size[axis] ||
            length_of(mapping->there[CHANNEL]) == 0) {
            stack_close(&mapping->source);
            return RETICLE_FAIL(
                error, DAMAGED,
                "the frames of %s in %s do not have the size that the virtual dataset maps", path,
                file);
        }
    }
    return true;
}

static bool has_plane(const Mapping *mapping, Plane plane)
{
    return has_index(mapping->here[FRAME], plane.frame) &&
           has_index(mapping->here[CHANNEL], plane.channel);
}

/* Opens the source, and turns `*plane` into the source's own. */
static bool follow(const Stack *stack, Mapping *mapping, Plane *plane, ReticleError *error)
{
    const Comb *here = mapping->here, *there = mapping->there;
    const guint64 frame = count_below(here[FRAME], plane->frame),
                  block = is_numbered(mapping) ? frame / here[FRAME].block : 0;
    if (!open_source(stack, mapping, block, error))
        return false;
    const guint64 ordinal = (frame - block * here[FRAME].block) * length_of(here[CHANNEL]) +
                            count_below(here[CHANNEL], plane->channel);
    *plane = (Plane){index_at(there[FRAME], ordinal / length_of(there[CHANNEL])),
                     index_at(there[CHANNEL], ordinal % length_of(there[CHANNEL]))};
    return true;
}

static GstBuffer *read_source(const Stack *stack, Mapping *mapping, Plane plane, Reader *reader,
                              GstReticleLayout *layout, ReticleError *error)
{
    if (!follow(stack, mapping, &plane, error))
        return NULL;
    GstBuffer *buffer = stack_read(&mapping->source, plane, reader, layout, error);
    if (!buffer)
        reticle_error_prefix(error, "frame %" G_GUINT64_FORMAT " of %s", plane.frame,
                             mapping->source.file_name);
    return buffer;
}

static ReticleImage area_of(const ReticleImage *image, const Comb combs[N_AXES])
{
    return reticle_image_crop(image, (int)combs[COLUMN].start, (int)combs[ROW].start,
                              (int)length_of(combs[COLUMN]), (int)length_of(combs[ROW]));
}

static bool paste(const Mapping *mapping, GstBuffer *tile, const GstReticleLayout *layout,
                  Reader *reader, const ReticleImage *frame, ReticleError *error)
{
    g_auto(GstReticleBytes) held = {0};
    if (layout->format != frame->format || !gst_reticle_bytes_map(&held, tile, GST_MAP_READ))
        return RETICLE_FAIL(error, UNSUPPORTED,
                            "%s has other pixels than the frame's other sources",
                            mapping->source.file_name);
    void *pixels = held.map.data;
    if (layout->media == GST_RETICLE_MEDIA_BSLZ4) {
        const size_t n = gst_reticle_layout_pixels(layout),
                     size = gst_reticle_layout_pixel_size(layout);
        pixels = reticle_scratch_reserve(&reader->decoded, n, size, error);
        if (!pixels || !gst_reticle_codec_ensure(&reader->codec, error) ||
            !reticle_bslz4_decode(reader->codec, held.map.data, held.map.size, pixels, n, size, 1,
                                  error))
            return RETICLE_FAIL_IN(error, "%s", mapping->source.file_name);
    }
    const ReticleImage whole = reticle_image_packed(pixels, layout->width, layout->height,
                                                    layout->format),
                       from = area_of(&whole, mapping->there), to = area_of(frame, mapping->here);
    reticle_convert_copy(&from, &to);
    return true;
}

static bool is_same_area(const Stack *stack, const Mapping *mapping, const GstReticleLayout *source)
{
    return length_of(mapping->here[ROW]) == stack->size[ROW] &&
           length_of(mapping->here[COLUMN]) == stack->size[COLUMN] &&
           source->width == stack->layout.width && source->height == stack->layout.height;
}

/* A frame of one source stays as that stores it. One of several modules is put together, with
 * sentinels between them. */
GstBuffer *virtual_read(Stack *stack, Plane plane, Reader *reader, GstReticleLayout *layout,
                        ReticleError *error)
{
    g_autoptr(GstBuffer) frame = NULL;
    g_auto(GstReticleBytes) held = {0};
    ReticleImage image = {0};
    for (guint i = 0; i < stack->mappings->len; i++) {
        Mapping *mapping = mapping_at(stack, i);
        if (!has_plane(mapping, plane))
            continue;
        GstReticleLayout own;
        g_autoptr(GstBuffer) tile = read_source(stack, mapping, plane, reader, &own, error);
        if (!tile)
            return NULL;
        if (!frame)
            *layout = own;
        if (!frame && is_same_area(stack, mapping, &own))
            return g_steal_pointer(&tile);
        if (!frame) {
            layout->media = GST_RETICLE_MEDIA_SCALAR;
            layout->width = stack->layout.width;
            layout->height = stack->layout.height;
            frame =
                gst_reticle_pool_acquire(&reader->pools[0], gst_reticle_layout_size(layout), error);
            if (!frame || !gst_reticle_bytes_map(&held, frame, GST_MAP_WRITE))
                return NULL;
            image =
                reticle_image_packed(held.map.data, layout->width, layout->height, layout->format);
            reticle_convert_fill_blank(&image, layout->sentinel);
        }
        if (!paste(mapping, tile, &own, reader, &image, error))
            return NULL;
    }
    if (!frame)
        reticle_error_set(error, RETICLE_ERROR_NOT_FOUND,
                          "the virtual dataset has no source for it");
    return g_steal_pointer(&frame);
}

void virtual_fetch(Stack *stack, Plane plane, bool in_order)
{
    for (guint i = 0; i < stack->mappings->len; i++) {
        Mapping *mapping = mapping_at(stack, i);
        Plane own = plane;
        if (has_plane(mapping, plane) && follow(stack, mapping, &own, &(ReticleError){0}))
            stack_fetch(&mapping->source, own, in_order);
    }
}

/* Of a mapping's frames [first, end), which have one source, how many from `first` on are there. */
static bool count_present(const Stack *stack, Mapping *mapping, guint64 channel, guint64 first,
                          guint64 end, guint64 *n_present, Presence *own, ReticleError *error)
{
    *n_present = 0;
    Plane plane = {index_at(mapping->here[FRAME], first), channel};
    if (!follow(stack, mapping, &plane, &own->cause)) {
        *error = own->cause;
        return error->code == RETICLE_ERROR_NOT_FOUND;
    }
    if (!virtual_presence(&mapping->source, plane.channel, own, error))
        return false;
    const guint64 n_there = MIN(own->first_absent, mapping->source.size[FRAME]);
    if (own->first_absent >= mapping->source.size[FRAME])
        reticle_error_set(&own->cause, RETICLE_ERROR_NOT_FOUND,
                          "%s holds only %" G_GUINT64_FORMAT " frames", mapping->source.file_name,
                          n_there);
    const guint64 n_planes = count_below(mapping->there[FRAME], n_there) *
                             length_of(mapping->there[CHANNEL]),
                  per_frame = MAX(length_of(mapping->here[CHANNEL]), 1);
    *n_present =
        MIN((n_planes + per_frame - 1 - count_below(mapping->here[CHANNEL], channel)) / per_frame,
            end - first);
    return true;
}

bool virtual_presence(Stack *stack, guint64 channel, Presence *presence, ReticleError *error)
{
    *presence = (Presence){stack->size[FRAME], stack->mappings ? 0 : stack->size[FRAME],
                           .being_written = stack->being_written};
    for (guint i = 0; stack->mappings && i < stack->mappings->len; i++) {
        Mapping *mapping = mapping_at(stack, i);
        const Comb frames = mapping->here[FRAME];
        const guint64 n = has_index(mapping->here[CHANNEL], channel)
                              ? count_below(frames, stack->size[FRAME])
                              : 0,
                      step = is_numbered(mapping) ? frames.block : n;
        for (guint64 first = 0, n_present = step; first < n && n_present == step; first += step) {
            const guint64 end = MIN(first + step, n);
            Presence own = {0};
            if (!count_present(stack, mapping, channel, first, end, &n_present, &own, error))
                return false;
            stack_close(&mapping->source);
            presence->being_written |= own.being_written;
            if (n_present > 0)
                presence->end = MAX(presence->end, index_at(frames, first + n_present - 1) + 1);
            if (first + n_present < end &&
                index_at(frames, first + n_present) < presence->first_absent) {
                presence->first_absent = index_at(frames, first + n_present);
                presence->cause = own.cause;
            }
        }
    }
    /* Frames at the end may have no mapping at all. */
    if (presence->end < presence->first_absent) {
        if (presence->cause.code == RETICLE_ERROR_NONE)
            reticle_error_set(&presence->cause, RETICLE_ERROR_NOT_FOUND,
                              "the virtual dataset has no source for the rest");
        presence->first_absent = presence->end;
    }
    return true;
}
