/* Reads the planes of a dataset that stores its own pixels. There are three ways:
 *
 * - A bitshuffle + LZ4 chunk that holds exactly one plane is passed on still compressed.
 * - Other chunks of the bitshuffle and LZ4 filters are decoded by our own kernels. They never go
 *   through an HDF5 filter plugin, because some plugins do not check the bounds of their input.
 * - Anything else, such as gzip or no filter, is read by HDF5. */
#include "plainstack.h"

#include <fcntl.h>

#include "bslz4/codecs.h"
#include "checksum.h"
#include "core/convert.h"
#include "elements.h"
#include "memory/codec.h"
#include "memory/pool.h"

#define GST_CAT_DEFAULT hdf5src_debug

/* HDF5's chunk cache, in bytes and hash slots, for chunks that span several frames. Without it,
 * HDF5 would decompress such a chunk again for each frame. */
#define CHUNK_CACHE_SIZE ((size_t)256 << 20)
#define CHUNK_CACHE_SLOTS 10007
/* The limit in bytes of our own cache for such chunks; see `cache` below. */
#define MAX_CACHE_SIZE ((size_t)1 << 30)
/* The bytes of one posix_fadvise() call. Linux truncates a longer request. */
#define PREFETCH_SIZE ((hsize_t)128 << 10)
/* HDF5 scans the whole chunk index to find one chunk's address, so we ask for addresses only in
 * datasets of at most this many chunks. */
#define MAX_SCANNED_CHUNKS 4096

typedef struct {
    bool chunked;
    hsize_t chunk[N_AXES]; /* the shape of a chunk */
    bool own_decoder;      /* our kernels decode the chunks, which `packed` describes */
    ReticlePacked packed;
    /* Each chunk has a mask of the filters that were skipped when it was written. These are the
     * bits of the compression, byte shuffle and checksum filters, or 0 if there is none. */
    unsigned packing_bit, shuffle_bit, checksum_bit;

    /* If a chunk spans several planes, all of those planes are decoded together and kept here. */
    ReticleScratch cache;
    Plane cache_start;
    bool cache_valid;
} Storage;

static bool read_type(Stack *stack, ReticleError *error)
{
    Storage *storage = stack->state;
    g_auto(H5Id) type = H5Dget_type(stack->dataset);
    if (!h5_format_of(type, &stack->layout.format))
        return RETICLE_FAIL(
            error, UNSUPPORTED,
            "its %zu-byte pixels are neither integers of 8, 16 or 32 bits nor floats of 32 or 64",
            H5Tget_size(type));
    storage->packed.element_size = H5Tget_size(type);
    storage->packed.big_endian = H5Tget_size(type) > 1 && H5Tget_order(type) == H5T_ORDER_BE;
    stack->layout.sentinel = reticle_sentinel_default(stack->layout.format);
    if (H5Aexists(stack->dataset, H5_SENTINEL_ATTRIBUTE) <= 0)
        return true;
    g_autofree char *text = h5_read_string_attribute(stack->dataset, H5_SENTINEL_ATTRIBUTE);
    if (!text)
        return RETICLE_FAIL(error, DAMAGED,
                            "its attribute " H5_SENTINEL_ATTRIBUTE " is not one string");
    return reticle_sentinel_parse(text, stack->layout.format, &stack->layout.sentinel, error);
}

/* The bitshuffle filter's parameters are two version numbers, the element size, the block size
 * and the compression. */
static bool read_bitshuffle(ReticlePacked *packed, const unsigned *parameters, ReticleError *error)
{
    const unsigned element_size = parameters[2], compression = parameters[4];
    if (element_size != 0 && element_size != packed->element_size)
        return RETICLE_FAIL(error, DAMAGED,
                            "its bitshuffle filter is set for %u-byte pixels, not %zu",
                            element_size, packed->element_size);
    packed->block_elements = parameters[3];
    switch (compression) {
    case 0:
        packed->packing = RETICLE_PACKING_BITSHUFFLE;
        return true;
    case H5_BITSHUFFLE_LZ4:
        packed->packing = RETICLE_PACKING_BSLZ4;
        return true;
    case H5_BITSHUFFLE_ZSTD:
        packed->packing = RETICLE_PACKING_BSZSTD;
        return true;
    default:
        return RETICLE_FAIL(
            error, UNSUPPORTED,
            "its bitshuffle filter has compression %u, which is neither LZ4, zstd nor none",
            compression);
    }
}

static bool read_filters(Storage *storage, hid_t properties, ReticleError *error)
{
    storage->checksum_bit = checksum_filter_bit(properties);
    const int n_filters = H5Pget_nfilters(properties) - (storage->checksum_bit != 0);
    /* Raw pixels with a checksum are read here too, because HDF5's check is slow. */
    storage->own_decoder = storage->checksum_bit && n_filters == 0;
    for (int i = 0; i < n_filters; i++) {
        unsigned parameters[8] = {0};
        size_t n_parameters = G_N_ELEMENTS(parameters);
        const H5Z_filter_t filter =
            H5Pget_filter2(properties, (unsigned)i, NULL, &n_parameters, parameters, 0, NULL, NULL);
        if (i == 0 && filter == H5Z_FILTER_SHUFFLE)
            storage->shuffle_bit = 1;
        if (filter != H5_FILTER_BITSHUFFLE && filter != H5_FILTER_LZ4) {
            if (H5Zfilter_avail(filter) <= 0)
                return RETICLE_FAIL(error, UNSUPPORTED,
                                    "it needs HDF5 filter %d, which is not installed", filter);
            continue;
        }
        if (n_filters != (storage->shuffle_bit ? 2 : 1))
            return RETICLE_FAIL(
                error, UNSUPPORTED,
                "filter %d is supported alone or after the shuffle filter, and not with others",
                filter);
        storage->own_decoder = true;
        storage->packing_bit = 1U << i;
        if (filter == H5_FILTER_BITSHUFFLE)
            return read_bitshuffle(&storage->packed, parameters, error);
        storage->packed.packing = RETICLE_PACKING_LZ4;
        return true;
    }
    return true;
}

static bool read_chunking(Stack *stack, hid_t properties, ReticleError *error)
{
    Storage *storage = stack->state;
    hsize_t chunk[N_AXES];
    if (H5Pget_chunk(properties, stack->rank, chunk) != stack->rank)
        return H5_FAIL(error, DAMAGED, "its chunks have no shape");
    stack_to_axes(stack->rank, chunk, 1, storage->chunk);
    size_t *n_elements = &storage->packed.n_elements;
    *n_elements = 1;
    for (int axis = 0; axis < N_AXES; axis++)
        if (storage->chunk[axis] == 0 ||
            !g_size_checked_mul(n_elements, *n_elements, storage->chunk[axis]) ||
            *n_elements > G_MAXUINT32)
            return RETICLE_FAIL(error, DAMAGED, "its chunks are empty or larger than HDF5 allows");
    return read_filters(storage, properties, error);
}

/* The size of HDF5's chunk cache can be chosen only when a dataset is opened. */
static bool reopen_with_cache(Stack *stack, const char *path, ReticleError *error)
{
    g_auto(H5Id) access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, CHUNK_CACHE_SLOTS, CHUNK_CACHE_SIZE, 1);
    h5_close(&stack->dataset);
    stack->dataset = H5Dopen2(stack->file, path, access);
    if (stack->dataset <= 0)
        return H5_FAIL(error, DAMAGED, "it cannot be opened");
    return true;
}

/* Sets `corner` to the coordinates of the first chunk that `plane` intersects. */
static void first_chunk(const Stack *stack, Plane plane, hsize_t corner[N_AXES])
{
    const Storage *storage = stack->state;
    corner[FRAME] = plane.frame - plane.frame % storage->chunk[FRAME];
    corner[CHANNEL] = plane.channel - plane.channel % storage->chunk[CHANNEL];
    corner[ROW] = corner[COLUMN] = 0;
}

/* Moves `corner` to the plane's next chunk, in row-major order. Returns false after the last. */
static bool next_chunk(const Stack *stack, hsize_t corner[N_AXES])
{
    const Storage *storage = stack->state;
    corner[COLUMN] += storage->chunk[COLUMN];
    if (corner[COLUMN] >= stack->size[COLUMN]) {
        corner[COLUMN] = 0;
        corner[ROW] += storage->chunk[ROW];
    }
    return corner[ROW] < stack->size[ROW];
}

static bool chunk_is_plane(const Stack *stack)
{
    const hsize_t *chunk = ((const Storage *)stack->state)->chunk;
    return chunk[FRAME] == 1 && chunk[CHANNEL] == 1 && chunk[ROW] == stack->size[ROW] &&
           chunk[COLUMN] == stack->size[COLUMN];
}

/* HDF5 itself would return the fill value for unwritten data, with no error. */
static bool fail_unwritten(ReticleError *error)
{
    return RETICLE_FAIL(error, NOT_FOUND, "it was never written, or the file's index is damaged");
}

/* Returns the number of bytes that a chunk takes in the file, or 0 on failure. */
static size_t stored_size(const Stack *stack, const hsize_t corner[N_AXES], ReticleError *error)
{
    hsize_t offset[N_AXES], size = 0, file_size = 0;
    stack_from_axes(stack->rank, corner, offset);
    if (H5Dget_chunk_storage_size(stack->dataset, offset, &size) < 0 || size == 0)
        return fail_unwritten(error);
    if (!stack->being_written && H5Fget_filesize(stack->file, &file_size) >= 0 && size > file_size)
        return RETICLE_FAIL(error, DAMAGED, "its chunk of %llu bytes is larger than the file",
                            (unsigned long long)size);
    return size;
}

/* Reads a chunk's `*size` stored bytes, verifies their checksum and takes it off `*size`. Sets
 * `*packed` to the other filters that were applied to them. */
static bool read_chunk(const Stack *stack, const hsize_t corner[N_AXES], void *bytes, size_t *size,
                       ReticlePacked *packed, ReticleError *error)
{
    const Storage *storage = stack->state;
    hsize_t offset[N_AXES];
    uint32_t skipped = 0;
    stack_from_axes(stack->rank, corner, offset);
    if (!h5_read_chunk(stack->dataset, offset, &skipped, bytes, *size, error) ||
        ((storage->checksum_bit & ~skipped) && !checksum_verify_chunk(bytes, size, error)))
        return false;
    *packed = storage->packed;
    packed->byte_shuffled = storage->shuffle_bit & ~skipped;
    if (skipped & storage->packing_bit)
        packed->packing = RETICLE_PACKING_RAW;
    return true;
}

/* Decodes a chunk into `out`, or into the reader's scratch memory if `out` is NULL. Returns the
 * decoded elements, or NULL on failure. */
static uint8_t *decode_chunk(const Stack *stack, const hsize_t corner[N_AXES], Reader *reader,
                             void *out, ReticleError *error)
{
    size_t size = stored_size(stack, corner, error);
    if (size == 0)
        return NULL;
    void *bytes = reticle_scratch_extend(&reader->stored, size, 1, error);
    ReticlePacked packed;
    if (!bytes || !read_chunk(stack, corner, bytes, &size, &packed, error) ||
        !reticle_packed_check(&packed, bytes, size, error) ||
        !gst_reticle_codec_ensure(&reader->codec, error))
        return NULL;
    if (!out)
        out = reticle_scratch_reserve(&reader->decoded, packed.n_elements, packed.element_size,
                                      error);
    if (!out || !reticle_packed_decode(reader->codec, &packed, bytes, size, out, 1, error))
        return NULL;
    return out;
}

/* Decodes every chunk that `plane` intersects. Each of them holds one tile of the same group of
 * planes; the `n` planes from index `first` of that group are assembled in `out`. */
static bool assemble_planes(const Stack *stack, Plane plane, size_t first, size_t n, Reader *reader,
                            uint8_t *out, ReticleError *error)
{
    const Storage *storage = stack->state;
    const GstReticleLayout *layout = &stack->layout;
    const size_t tile_stride = storage->chunk[COLUMN] * storage->packed.element_size;
    const size_t tile_size = storage->chunk[ROW] * tile_stride;
    hsize_t corner[N_AXES];
    first_chunk(stack, plane, corner);
    do {
        uint8_t *tiles = decode_chunk(stack, corner, reader, NULL, error);
        if (!tiles)
            return false;
        const int width = (int)MIN(storage->chunk[COLUMN], stack->size[COLUMN] - corner[COLUMN]);
        const int height = (int)MIN(storage->chunk[ROW], stack->size[ROW] - corner[ROW]);
        for (size_t i = 0; i < n; i++) {
            const ReticleImage tile = {tiles + (first + i) * tile_size, (ptrdiff_t)tile_stride,
                                       width, height, layout->format};
            const ReticleImage whole =
                reticle_image_packed(out + i * gst_reticle_layout_size(layout), layout->width,
                                     layout->height, layout->format);
            const ReticleImage area =
                reticle_image_crop(&whole, (int)corner[COLUMN], (int)corner[ROW], width, height);
            reticle_convert_copy(&tile, &area);
        }
    } while (next_chunk(stack, corner));
    return true;
}

static bool decode_plane(Stack *stack, Plane plane, Reader *reader, void *pixels,
                         ReticleError *error)
{
    Storage *storage = stack->state;
    hsize_t corner[N_AXES];
    first_chunk(stack, plane, corner);
    if (chunk_is_plane(stack))
        return decode_chunk(stack, corner, reader, pixels, error) != NULL;

    const size_t plane_size = gst_reticle_layout_size(&stack->layout);
    const size_t n_planes = storage->chunk[FRAME] * storage->chunk[CHANNEL];
    const size_t index =
        (plane.frame - corner[FRAME]) * storage->chunk[CHANNEL] + plane.channel - corner[CHANNEL];
    if (n_planes == 1 || n_planes > MAX_CACHE_SIZE / plane_size)
        return assemble_planes(stack, plane, index, 1, reader, pixels, error);

    if (!storage->cache_valid || storage->cache_start.frame != corner[FRAME] ||
        storage->cache_start.channel != corner[CHANNEL]) {
        storage->cache_valid = false;
        if (!reticle_scratch_reserve(&storage->cache, n_planes, plane_size, error) ||
            !assemble_planes(stack, plane, 0, n_planes, reader, storage->cache.data, error))
            return false;
        storage->cache_start = (Plane){corner[FRAME], corner[CHANNEL]};
        storage->cache_valid = true;
    }
    memcpy(pixels, (const uint8_t *)storage->cache.data + index * plane_size, plane_size);
    return true;
}

static bool check_written(const Stack *stack, Plane plane, ReticleError *error)
{
    const Storage *storage = stack->state;
    if (!storage->chunked) {
        g_auto(H5Id) properties = H5Dget_create_plist(stack->dataset);
        if (H5Pget_external_count(properties) > 0 || H5Dget_storage_size(stack->dataset) > 0)
            return true;
        return fail_unwritten(error);
    }
    hsize_t corner[N_AXES];
    first_chunk(stack, plane, corner);
    do {
        if (stored_size(stack, corner, error) == 0)
            return false;
    } while (next_chunk(stack, corner));
    return true;
}

static bool read_pixels(Stack *stack, Plane plane, Reader *reader, void *pixels,
                        ReticleError *error)
{
    const Storage *storage = stack->state;
    if (storage->own_decoder)
        return decode_plane(stack, plane, reader, pixels, error);
    if (!check_written(stack, plane, error))
        return false;
    hsize_t start[N_AXES], count[N_AXES];
    stack_from_axes(stack->rank, (hsize_t[N_AXES]){plane.frame, plane.channel}, start);
    stack_from_axes(stack->rank, (hsize_t[N_AXES]){1, 1, stack->size[ROW], stack->size[COLUMN]},
                    count);
    return h5_read_block(stack->dataset, start, count, h5_type_of(stack->layout.format), pixels,
                         error);
}

/* Whether each chunk is one buffer of video/x-bslz4. */
static bool stays_compressed(const Stack *stack)
{
    const Storage *storage = stack->state;
    return storage->own_decoder && storage->packed.packing == RETICLE_PACKING_BSLZ4 &&
           chunk_is_plane(stack) && !storage->shuffle_bit && !storage->packed.big_endian &&
           reticle_format_info(stack->layout.format)->is_integer;
}

/* Returns the plane's chunk as it is stored. The chunk is compressed, unless the writer skipped the
 * filter for it, in which case it holds raw pixels. */
static GstBuffer *read_stored_chunk(Stack *stack, Plane plane, Reader *reader,
                                    GstReticleLayout *layout, ReticleError *error)
{
    const hsize_t corner[N_AXES] = {plane.frame, plane.channel};
    size_t size = stored_size(stack, corner, error);
    if (size == 0)
        return NULL;
    const size_t checksum_size = ((const Storage *)stack->state)->checksum_bit ? CHECKSUM_SIZE : 0;
    const bool has_raw_size = size == gst_reticle_layout_size(layout) + checksum_size;
    g_autoptr(GstBuffer) buffer = gst_reticle_pool_acquire(
        has_raw_size ? reader->frame_pool : &reader->small_pool, size, error);
    g_auto(GstReticleBytes) mapped = {0};
    ReticlePacked packed;
    if (!buffer || !gst_reticle_bytes_map_or_fail(&mapped, buffer, GST_MAP_WRITE, error) ||
        !read_chunk(stack, corner, mapped.map.data, &size, &packed, error))
        return NULL;
    if (packed.packing == RETICLE_PACKING_BSLZ4)
        layout->media = GST_RETICLE_MEDIA_BSLZ4;
    else if (!reticle_packed_check(&packed, mapped.map.data, size, error))
        return NULL;
    gst_reticle_bytes_unmap(&mapped);
    gst_buffer_set_size(buffer, (gssize)size);
    return g_steal_pointer(&buffer);
}

static GstBuffer *read_plane(Stack *stack, Plane plane, Reader *reader, GstReticleLayout *layout,
                             ReticleError *error)
{
    *layout = stack->layout;
    if (stays_compressed(stack))
        return read_stored_chunk(stack, plane, reader, layout, error);
    g_autoptr(GstBuffer) buffer =
        gst_reticle_pool_acquire(reader->frame_pool, gst_reticle_layout_size(layout), error);
    g_auto(GstReticleBytes) mapped = {0};
    if (!buffer || !gst_reticle_bytes_map_or_fail(&mapped, buffer, GST_MAP_WRITE, error) ||
        !read_pixels(stack, plane, reader, mapped.map.data, error))
        return NULL;
    return g_steal_pointer(&buffer);
}

static void prefetch(Stack *stack, Plane plane, bool sequential)
{
    const Storage *storage = stack->state;
    int *descriptor;
    if (H5Fget_vfd_handle(stack->file, H5P_DEFAULT, (void **)&descriptor) < 0)
        return;
    hsize_t size = 0;
    haddr_t start = 0;
    if (sequential && stack->size[CHANNEL] == 1 && H5Fget_filesize(stack->file, &size) >= 0) {
        /* All of the file will be read, so an estimate of the frame's position is good enough. */
        size = size / stack->size[FRAME] + 1;
        start = size * plane.frame;
    } else if (storage->chunked && chunk_is_plane(stack) &&
               stack->size[FRAME] * stack->size[CHANNEL] <= MAX_SCANNED_CHUNKS) {
        hsize_t offset[N_AXES];
        unsigned skipped;
        stack_from_axes(stack->rank, (hsize_t[N_AXES]){plane.frame, plane.channel}, offset);
        H5Dget_chunk_info_by_coord(stack->dataset, offset, &skipped, &start, &size);
    }
    /* The estimate is far too large if the file holds much other data. */
    size = MIN(size, 2 * gst_reticle_layout_size(&stack->layout));
    for (hsize_t done = 0; done < size; done += PREFETCH_SIZE)
        posix_fadvise(*descriptor, (off_t)(start + done), (off_t)MIN(PREFETCH_SIZE, size - done),
                      POSIX_FADV_WILLNEED);
}

/* A chunk that was never written is found only when it is read. */
static bool find_presence(Stack *stack, guint64 channel, Presence *presence, ReticleError *error)
{
    *presence = (Presence){.first_absent = stack->size[FRAME],
                           .end = stack->size[FRAME],
                           .being_written = stack->being_written};
    return true;
}

static void free_state(void *state)
{
    Storage *storage = state;
    reticle_scratch_clear(&storage->cache);
    g_free(storage);
}

static const char *describe_reading(const Stack *stack)
{
    if (stays_compressed(stack))
        return "passed on compressed";
    return ((const Storage *)stack->state)->own_decoder ? "decoded here" : "read by HDF5";
}

bool plain_stack_init(Stack *stack, hid_t properties, const char *path, ReticleError *error)
{
    static const StackFunctions functions = {read_plane, read_pixels, prefetch, find_presence,
                                             free_state};
    Storage *storage = g_new0(Storage, 1);
    stack->functions = &functions;
    stack->state = storage;
    storage->chunked = H5Pget_layout(properties) == H5D_CHUNKED;
    if (!read_type(stack, error))
        return false;
    if (storage->chunked && !read_chunking(stack, properties, error))
        return false;
    GST_DEBUG("%s: %s pixels, %s, %s", path, reticle_format_info(stack->layout.format)->name,
              storage->chunked ? "chunked" : "contiguous", describe_reading(stack));
    if (storage->chunked && !storage->own_decoder && storage->chunk[FRAME] > 1)
        return reopen_with_cache(stack, path, error);
    return true;
}
