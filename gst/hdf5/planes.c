/* Reads a stack's planes: as they are stored, through our own decoders, or through HDF5. */
#include <fcntl.h>

#include "core/convert.h"
#include "memory/codec.h"
#include "memory/pool.h"
#include "virtual.h"

/* Chunks that hold several planes are decoded once, if a layer of them fits this. */
#define MAX_SLAB_SIZE ((size_t)1 << 30)
/* The system cuts a longer request short. */
#define FETCH_SIZE ((hsize_t)128 << 10)
#define MAX_WALKED_CHUNKS 4096

void reader_clear(Reader *reader)
{
    for (size_t i = 0; i < G_N_ELEMENTS(reader->pools); i++)
        gst_reticle_pool_clear(&reader->pools[i]);
    g_clear_pointer(&reader->codec, reticle_bslz4_free);
    reticle_scratch_clear(&reader->stored);
    reticle_scratch_clear(&reader->decoded);
}

/* Steps `at` through the corners of the chunks that a plane touches. */
#define FOR_CHUNKS(at, stack, plane)                                                         \
    for (hsize_t at[N_AXES] = {(plane).frame - (plane).frame % (stack)->chunk[FRAME],        \
                               (plane).channel - (plane).channel % (stack)->chunk[CHANNEL]}; \
         (at)[ROW] < (stack)->size[ROW]; next_chunk(stack, at))

static void next_chunk(const Stack *stack, hsize_t at[N_AXES])
{
    at[COLUMN] += stack->chunk[COLUMN];
    if (at[COLUMN] >= stack->size[COLUMN]) {
        at[COLUMN] = 0;
        at[ROW] += stack->chunk[ROW];
    }
}

/* HDF5 would give fill values for it. */
static bool fail_unwritten(ReticleError *error)
{
    return RETICLE_FAIL(error, NOT_FOUND, "it was never written, or the file's index is damaged");
}

/* 0 on failure. */
static size_t stored_size(const Stack *stack, const hsize_t at[N_AXES], ReticleError *error)
{
    hsize_t own[N_AXES], size = 0, file_size = 0;
    stack_from_axes(stack->rank, at, own);
    if (H5Dget_chunk_storage_size(stack->dataset, own, &size) < 0 || size == 0)
        return fail_unwritten(error);
    if (!stack->being_written && H5Fget_filesize(stack->file, &file_size) >= 0 && size > file_size)
        return RETICLE_FAIL(error, DAMAGED, "its chunk of %llu bytes is larger than the file",
                            (unsigned long long)size);
    return size;
}

/* Reads a chunk's stored bytes, and says how they are packed. */
static bool read_chunk(const Stack *stack, const hsize_t at[N_AXES], void *bytes,
                       ReticlePacked *packed, ReticleError *error)
{
    hsize_t own[N_AXES];
    uint32_t skipped = 0;
    stack_from_axes(stack->rank, at, own);
    if (H5Dread_chunk(stack->dataset, H5P_DEFAULT, own, &skipped, bytes) < 0)
        return H5_FAIL(error, DAMAGED, "its chunk cannot be read");
    *packed = stack->packed;
    packed->byte_shuffled = stack->shuffle_bit & ~skipped;
    if (skipped & stack->packing_bit)
        packed->packing = RETICLE_PACKING_RAW;
    return true;
}

/* Into `out`, or with none into the reader's own memory. Returns where it went. */
static uint8_t *unpack_chunk(const Stack *stack, const hsize_t at[N_AXES], Reader *reader,
                             void *out, ReticleError *error)
{
    const size_t size = stored_size(stack, at, error);
    void *bytes = size ? reticle_scratch_extend(&reader->stored, size, 1, error) : NULL;
    ReticlePacked packed;
    if (!bytes || !read_chunk(stack, at, bytes, &packed, error) ||
        !reticle_packed_check(&packed, bytes, size, error))
        return NULL;
    if (!gst_reticle_codec_ensure(&reader->codec, error))
        return NULL;
    if (!out)
        out = reticle_scratch_reserve(&reader->decoded, packed.n_elements, packed.element_size,
                                      error);
    return out && reticle_packed_decode(reader->codec, &packed, bytes, size, out, 1, error) ? out
                                                                                            : NULL;
}

static bool chunk_is_plane(const Stack *stack)
{
    return stack->chunk[FRAME] == 1 && stack->chunk[CHANNEL] == 1 &&
           stack->chunk[ROW] == stack->size[ROW] && stack->chunk[COLUMN] == stack->size[COLUMN];
}

/* Puts together planes [first, first + n) of the layer of chunks that holds `plane`. */
static bool assemble(const Stack *stack, Plane plane, size_t first, size_t n, Reader *reader,
                     uint8_t *out, ReticleError *error)
{
    const GstReticleLayout *layout = &stack->layout;
    const size_t tile_size = stack->chunk[ROW] * stack->chunk[COLUMN] * stack->packed.element_size;
    FOR_CHUNKS (at, stack, plane) {
        uint8_t *tiles = unpack_chunk(stack, at, reader, NULL, error);
        if (!tiles)
            return false;
        const int width = (int)MIN(stack->chunk[COLUMN], stack->size[COLUMN] - at[COLUMN]),
                  height = (int)MIN(stack->chunk[ROW], stack->size[ROW] - at[ROW]);
        for (size_t i = 0; i < n; i++) {
            const ReticleImage from = {tiles + (first + i) * tile_size,
                                       (ptrdiff_t)(stack->chunk[COLUMN] *
                                                   stack->packed.element_size),
                                       width, height, layout->format},
                               whole = reticle_image_packed(
                                   out + i * gst_reticle_layout_size(layout), layout->width,
                                   layout->height, layout->format),
                               to = reticle_image_crop(&whole, (int)at[COLUMN], (int)at[ROW], width,
                                                       height);
            reticle_convert_copy(&from, &to);
        }
    }
    return true;
}

static bool unpack_plane(Stack *stack, Plane plane, Reader *reader, void *pixels,
                         ReticleError *error)
{
    if (chunk_is_plane(stack))
        return unpack_chunk(stack, (hsize_t[N_AXES]){plane.frame, plane.channel}, reader, pixels,
                            error);
    const Plane within = {plane.frame % stack->chunk[FRAME], plane.channel % stack->chunk[CHANNEL]},
                start = {plane.frame - within.frame, plane.channel - within.channel};
    const size_t size = gst_reticle_layout_size(&stack->layout),
                 n = stack->chunk[FRAME] * stack->chunk[CHANNEL],
                 index = within.frame * stack->chunk[CHANNEL] + within.channel;
    if (n == 1 || n > MAX_SLAB_SIZE / size)
        return assemble(stack, plane, index, 1, reader, pixels, error);
    if (!stack->has_slab || stack->slab_start.frame != start.frame ||
        stack->slab_start.channel != start.channel) {
        stack->slab_start = start;
        stack->has_slab = reticle_scratch_reserve(&stack->slab, n, size, error) &&
                          assemble(stack, plane, 0, n, reader, stack->slab.data, error);
    }
    if (stack->has_slab)
        memcpy(pixels, (const uint8_t *)stack->slab.data + index * size, size);
    return stack->has_slab;
}

static bool check_written(const Stack *stack, Plane plane, ReticleError *error)
{
    if (!stack->chunked) {
        g_auto(H5Id) properties = H5Dget_create_plist(stack->dataset);
        return H5Pget_external_count(properties) > 0 || H5Dget_storage_size(stack->dataset) > 0 ||
               fail_unwritten(error);
    }
    FOR_CHUNKS (at, stack, plane)
        if (!stored_size(stack, at, error))
            return false;
    return true;
}

bool stack_read_pixels(Stack *stack, Plane plane, Reader *reader, void *pixels, ReticleError *error)
{
    if (stack->unpacks)
        return unpack_plane(stack, plane, reader, pixels, error);
    hsize_t start[N_AXES], count[N_AXES];
    stack_from_axes(stack->rank, (hsize_t[N_AXES]){plane.frame, plane.channel}, start);
    stack_from_axes(stack->rank, (hsize_t[N_AXES]){1, 1, stack->size[ROW], stack->size[COLUMN]},
                    count);
    return check_written(stack, plane, error) &&
           h5_read_block(stack->dataset, start, count, h5_type_of(stack->layout.format), pixels,
                         error);
}

/* A chunk that is a frame leaves as it is, unless its filter was skipped. */
static GstBuffer *read_stored(Stack *stack, Plane plane, Reader *reader, GstReticleLayout *layout,
                              ReticleError *error)
{
    const hsize_t at[N_AXES] = {plane.frame, plane.channel};
    const size_t size = stored_size(stack, at, error);
    const bool looks_raw = size == gst_reticle_layout_size(layout);
    g_autoptr(GstBuffer) buffer =
        size ? gst_reticle_pool_acquire(&reader->pools[!looks_raw], size, error) : NULL;
    g_auto(GstReticleBytes) held = {0};
    ReticlePacked packed;
    if (!buffer || !gst_reticle_bytes_map(&held, buffer, GST_MAP_WRITE) ||
        !read_chunk(stack, at, held.map.data, &packed, error))
        return NULL;
    if (packed.packing == RETICLE_PACKING_BSLZ4)
        layout->media = GST_RETICLE_MEDIA_BSLZ4;
    else if (!reticle_packed_check(&packed, held.map.data, size, error))
        return NULL;
    return g_steal_pointer(&buffer);
}

GstBuffer *stack_read(Stack *stack, Plane plane, Reader *reader, GstReticleLayout *layout,
                      ReticleError *error)
{
    if (plane.frame >= stack->size[FRAME] || plane.channel >= stack->size[CHANNEL]) {
        reticle_error_set(error, RETICLE_ERROR_NOT_FOUND,
                          "it was never written: the dataset has %llu frames of %llu channels",
                          (unsigned long long)stack->size[FRAME],
                          (unsigned long long)stack->size[CHANNEL]);
        return NULL;
    }
    if (stack->mappings)
        return virtual_read(stack, plane, reader, layout, error);
    *layout = stack->layout;
    if (stack->unpacks && stack->packed.packing == RETICLE_PACKING_BSLZ4 && chunk_is_plane(stack) &&
        !stack->shuffle_bit && !stack->packed.big_endian &&
        reticle_format_info(layout->format)->is_integer)
        return read_stored(stack, plane, reader, layout, error);
    g_autoptr(GstBuffer) buffer =
        gst_reticle_pool_acquire(&reader->pools[0], gst_reticle_layout_size(layout), error);
    g_auto(GstReticleBytes) held = {0};
    return buffer && gst_reticle_bytes_map(&held, buffer, GST_MAP_WRITE) &&
                   stack_read_pixels(stack, plane, reader, held.map.data, error)
               ? g_steal_pointer(&buffer)
               : NULL;
}

void stack_fetch(Stack *stack, Plane plane, bool in_order)
{
    if (plane.frame >= stack->size[FRAME] || plane.channel >= stack->size[CHANNEL])
        return;
    if (stack->mappings) {
        virtual_fetch(stack, plane, in_order);
        return;
    }
    int *descriptor;
    hsize_t size = 0, own[N_AXES];
    haddr_t start = 0;
    unsigned skipped;
    if (H5Fget_vfd_handle(stack->file, H5P_DEFAULT, (void **)&descriptor) < 0)
        return;
    /* HDF5 walks the whole index to find a chunk's address. Frames in order lie evenly enough. */
    if (in_order && stack->size[CHANNEL] == 1 && H5Fget_filesize(stack->file, &size) >= 0) {
        size = size / stack->size[FRAME] + 1;
        start = size * plane.frame;
    } else if (stack->chunked && chunk_is_plane(stack) &&
               stack->size[FRAME] * stack->size[CHANNEL] <= MAX_WALKED_CHUNKS) {
        stack_from_axes(stack->rank, (hsize_t[N_AXES]){plane.frame, plane.channel}, own);
        H5Dget_chunk_info_by_coord(stack->dataset, own, &skipped, &start, &size);
    }
    /* The file may hold much else. */
    size = MIN(size, 2 * gst_reticle_layout_size(&stack->layout));
    for (hsize_t done = 0; done < size; done += FETCH_SIZE)
        posix_fadvise(*descriptor, (off_t)(start + done), (off_t)MIN(FETCH_SIZE, size - done),
                      POSIX_FADV_WILLNEED);
}
