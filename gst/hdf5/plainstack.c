/* Reads the planes of a dataset that stores its own pixels. There are four ways:
 *
 * - A bitshuffle + LZ4 chunk that holds exactly one plane is passed on still compressed.
 * - Other chunks of the bitshuffle and LZ4 filters are decoded by our own kernels. They never go
 *   through an HDF5 filter plugin, because some plugins do not check the bounds of their input.
 * - Gzip chunks within one plane are inflated by libdeflate, which is several times as fast as the
 *   zlib that HDF5 uses. HDF5 reads the plane again if that fails, and so has the last word.
 * - Anything else, such as a dataset with no filter, is read by HDF5. */
#include "stack.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <sys/stat.h>

#include "base/files.h"
#include "bslz4/codecs.h"
#include "checksum.h"
#include "core/convert.h"
#include "core/parallel.h"
#include "elements.h"
#include "links.h"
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
/* A chunk is read by its address only if it has this many bytes for each chunk of the dataset. The
 * scan then takes much less time than the reading. */
#define BYTES_PER_SCANNED_CHUNK 1024
/* Deflate cannot compress by more than this. */
#define MAX_DEFLATE_RATIO 1032
/* Gzip tiles are inflated on several threads if they have at least this many bytes. */
#define MIN_THREADED_TILE ((size_t)16 << 10)
/* The search for the last written plane gives up after this many planes in a row with no new chunk.
 */
#define MAX_UNWRITTEN_PLANES 65536

typedef struct {
    hid_t type; /* the predefined little-endian type to which pixels are decoded */
    size_t type_size;
    /* 0 if the stored pixels differ from `type` at most in byte order. Otherwise their type, such
     * as one of 12 bits in 16, which HDF5 converts after our kernels have decoded a chunk. */
    H5Id unusual_type;

    bool chunked;
    hsize_t chunk[H5S_MAX_RANK]; /* the shape of a chunk */
    size_t chunk_planes;         /* the number of planes that a chunk has a tile of */
    bool raw_edge_chunks;        /* no filter is applied to a chunk that reaches past the dataset */
    bool has_addresses;          /* HDF5's addresses of the chunks can be given to pread() */
    bool own_decoder;            /* our kernels decode the chunks, which `packed` describes */
    ReticlePacked packed;
    /* Each chunk has a mask of the filters that were skipped when it was written. These are the
     * bits of the compression, byte shuffle and checksum filters, or 0 if there is none. */
    unsigned packing_bit, shuffle_bit, checksum_bit;
    unsigned deflate_bit; /* likewise for gzip, but 0 unless libdeflate inflates the chunks */

    /* If a chunk spans several planes, all of those planes are decoded together and kept here. */
    ReticleScratch cache;
    guint64 cache_start;
    bool cache_valid;

    Presence presence; /* valid if `presence_known` */
    bool presence_known;
} Storage;

/* Returns the type to which a mask of any numbers is decoded, or 0. An integer keeps its sign,
 * because HDF5 would clamp a negative value to 0. */
static hid_t mask_type_for(hid_t stored)
{
    if (H5Tget_class(stored) == H5T_FLOAT)
        return H5T_STD_U32LE;
    if (H5Tget_class(stored) != H5T_INTEGER)
        return 0;
    const hid_t types[][2] = {{H5T_STD_U8LE, H5T_STD_I8LE},
                              {H5T_STD_U16LE, H5T_STD_I16LE},
                              {H5T_STD_U32LE, H5T_STD_I32LE},
                              {H5T_STD_U64LE, H5T_STD_I64LE}};
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if (H5Tget_size(stored) <= H5Tget_size(types[i][0]))
            return types[i][H5Tget_sign(stored) == H5T_SGN_2];
    return 0;
}

static bool choose_type(Stack *stack, hid_t stored, ReticleError *error)
{
    Storage *storage = stack->state;
    if (stack->options.is_mask) {
        stack->layout.format = RETICLE_FORMAT_U32;
        storage->type = mask_type_for(stored);
        if (!storage->type)
            return RETICLE_FAIL(error, UNSUPPORTED, "it does not hold integers of up to 64 bits");
        return true;
    }
    if (!h5_format_of(stored, &stack->layout.format))
        return RETICLE_FAIL(
            error, UNSUPPORTED,
            "its %zu-byte pixels are neither integers of 8, 16 or 32 bits nor floats of 32 or 64",
            H5Tget_size(stored));
    storage->type = h5_type_of(stack->layout.format);
    return true;
}

static bool read_type(Stack *stack, ReticleError *error)
{
    Storage *storage = stack->state;
    g_auto(H5Id) declared = H5Dget_type(stack->dataset);
    /* h5py stores booleans as an enumeration. */
    const bool is_enum = stack->options.is_mask && H5Tget_class(declared) == H5T_ENUM;
    g_auto(H5Id) stored = is_enum ? H5Tget_super(declared) : H5Tcopy(declared);
    if (!choose_type(stack, stored, error))
        return false;
    storage->type_size = H5Tget_size(storage->type);
    storage->packed.element_size = H5Tget_size(stored);
    g_auto(H5Id) big_endian = H5Tcopy(storage->type);
    H5Tset_order(big_endian, H5T_ORDER_BE);
    if (H5Tequal(stored, big_endian) > 0)
        storage->packed.big_endian = storage->type_size > 1;
    else if (H5Tequal(stored, storage->type) <= 0)
        storage->unusual_type = H5Tcopy(stored);
    if (stack->options.is_mask)
        return true;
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
        const bool is_alone = n_filters == (storage->shuffle_bit ? 2 : 1);
        if (filter == H5Z_FILTER_DEFLATE && is_alone && storage->chunk_planes == 1)
            storage->deflate_bit = 1U << i;
        if (filter != H5_FILTER_BITSHUFFLE && filter != H5_FILTER_LZ4) {
            if (H5Zfilter_avail(filter) <= 0)
                return RETICLE_FAIL(error, UNSUPPORTED,
                                    "it needs HDF5 filter %d, which is not installed", filter);
            continue;
        }
        if (!is_alone)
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

/* Some releases of HDF5 give a chunk's address without the file's user block, or that of another
 * chunk if a dimension other than the first can grow. */
static bool has_reliable_addresses(const Stack *stack)
{
    g_auto(H5Id) creation = H5Fget_create_plist(stack->file);
    g_auto(H5Id) space = H5Dget_space(stack->dataset);
    hsize_t user_block, max_size[H5S_MAX_RANK];
    return !stack->being_written && H5Pget_userblock(creation, &user_block) >= 0 &&
           user_block == 0 && H5Sget_simple_extent_dims(space, NULL, max_size) == stack->rank &&
           memcmp(max_size + 1, stack->size + 1, (size_t)(stack->rank - 1) * sizeof *max_size) == 0;
}

static bool read_chunking(Stack *stack, hid_t properties, ReticleError *error)
{
    Storage *storage = stack->state;
    if (H5Pget_chunk(properties, stack->rank, storage->chunk) != stack->rank)
        return H5_FAIL(error, DAMAGED, "its chunks have no shape");
    size_t *n_elements = &storage->packed.n_elements;
    *n_elements = 1;
    for (int i = 0; i < stack->rank; i++) {
        if (i == stack->rank - 2)
            storage->chunk_planes = *n_elements;
        if (storage->chunk[i] == 0 ||
            !g_size_checked_mul(n_elements, *n_elements, storage->chunk[i]) ||
            *n_elements > G_MAXUINT32)
            return RETICLE_FAIL(error, DAMAGED, "its chunks are empty or larger than HDF5 allows");
    }
    unsigned options = 0;
    H5Pget_chunk_opts(properties, &options);
    storage->raw_edge_chunks = options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS;
    storage->has_addresses = has_reliable_addresses(stack);
    return read_filters(storage, properties, error);
}

/* The size of HDF5's chunk cache can be chosen only when a dataset is opened. */
static bool reopen_with_cache(Stack *stack, ReticleError *error)
{
    g_auto(H5Id) access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, CHUNK_CACHE_SLOTS, CHUNK_CACHE_SIZE, 1);
    h5_close(&stack->dataset);
    stack->dataset = H5Dopen2(stack->file, stack->path, access);
    if (stack->dataset <= 0)
        return H5_FAIL(error, DAMAGED, "it cannot be opened");
    return true;
}

/* Sets `corner` to the coordinates of the first chunk that `plane` intersects. Returns the plane's
 * index among the planes of that chunk. */
static size_t first_chunk(const Stack *stack, guint64 plane, hsize_t corner[H5S_MAX_RANK])
{
    const Storage *storage = stack->state;
    stack_coordinates(stack, plane, corner);
    size_t index = 0;
    for (int i = 0; i < stack->rank - 2; i++) {
        const hsize_t offset = corner[i] % storage->chunk[i];
        index = index * storage->chunk[i] + offset;
        corner[i] -= offset;
    }
    return index;
}

/* Moves `corner` to the plane's next chunk, in row-major order. Returns false after the last. */
static bool next_chunk(const Stack *stack, hsize_t *corner)
{
    const Storage *storage = stack->state;
    const int row = stack->rank - 2, column = stack->rank - 1;
    corner[column] += storage->chunk[column];
    if (corner[column] >= stack->size[column]) {
        corner[column] = 0;
        corner[row] += storage->chunk[row];
    }
    return corner[row] < stack->size[row];
}

static bool chunk_is_plane(const Stack *stack)
{
    const Storage *storage = stack->state;
    const int row = stack->rank - 2, column = stack->rank - 1;
    return storage->chunk_planes == 1 && storage->chunk[row] == stack->size[row] &&
           storage->chunk[column] == stack->size[column];
}

/* Whether a chunk was stored with no filter because it reaches past the dataset. HDF5 does not
 * record that in the chunk's mask of skipped filters. */
static bool is_raw_edge_chunk(const Stack *stack, const hsize_t *corner)
{
    const Storage *storage = stack->state;
    for (int i = 0; i < stack->rank && storage->raw_edge_chunks; i++)
        if (corner[i] + storage->chunk[i] > stack->size[i])
            return true;
    return false;
}

static bool chunk_exists(const Stack *stack, const hsize_t *corner, hsize_t *size)
{
    *size = 0;
    return H5Dget_chunk_storage_size(stack->dataset, corner, size) >= 0 && *size > 0;
}

/* HDF5 itself would return the fill value for unwritten data, with no error. */
static bool fail_unwritten(ReticleError *error)
{
    return RETICLE_FAIL(error, NOT_FOUND, "it was never written, or the file's index is damaged");
}

/* Returns the number of bytes that a chunk takes in the file, or 0 on failure. */
static size_t stored_size(const Stack *stack, const hsize_t *corner, ReticleError *error)
{
    hsize_t size, file_size = 0;
    if (!chunk_exists(stack, corner, &size))
        return fail_unwritten(error);
    if (!stack->being_written && H5Fget_filesize(stack->file, &file_size) >= 0 && size > file_size)
        return RETICLE_FAIL(error, DAMAGED, "its chunk of %llu bytes is larger than the file",
                            (unsigned long long)size);
    return size;
}

/* The filters that were applied to one chunk, other than its checksum. Gzip comes last. */
typedef struct {
    ReticlePacked packed;
    bool is_deflated;
} Filters;

/* Reads a chunk's `*size` stored bytes, verifies their checksum and takes it off `*size`. */
static bool read_chunk(const Stack *stack, const hsize_t *corner, void *bytes, size_t *size,
                       Filters *filters, ReticleError *error)
{
    const Storage *storage = stack->state;
    uint32_t skipped = 0;
    if (!h5_read_chunk(stack->dataset, corner, &skipped, bytes, *size, error))
        return false;
    if (is_raw_edge_chunk(stack, corner))
        skipped = G_MAXUINT32;
    if ((storage->checksum_bit & ~skipped) && !checksum_verify_chunk(bytes, size, error))
        return false;
    *filters = (Filters){storage->packed, storage->deflate_bit & ~skipped};
    filters->packed.byte_shuffled = storage->shuffle_bit & ~skipped;
    if (skipped & storage->packing_bit)
        filters->packed.packing = RETICLE_PACKING_RAW;
    return true;
}

/* Checks that `size` bytes could hold the chunk, before any memory is reserved for it. */
static bool check_stored(const Filters *filters, const void *bytes, size_t size,
                         ReticleError *error)
{
    const ReticlePacked *packed = &filters->packed;
    if (!filters->is_deflated)
        return reticle_packed_check(packed, bytes, size, error);
    if (packed->n_elements * packed->element_size / MAX_DEFLATE_RATIO > size)
        return RETICLE_FAIL(error, DAMAGED, "its gzip data is cut off");
    return true;
}

static bool undo_filters(const Filters *filters, const void *bytes, size_t size, Reader *reader,
                         void *out, ReticleError *error)
{
    const ReticlePacked *packed = &filters->packed;
    if (filters->is_deflated) {
        const size_t raw_size = packed->n_elements * packed->element_size;
        void *raw = packed->byte_shuffled || packed->big_endian
                        ? reticle_scratch_reserve(&reader->inflated, raw_size, 1, error)
                        : out;
        if (!reader->inflater)
            reader->inflater = libdeflate_alloc_decompressor();
        if (!raw || !reader->inflater ||
            libdeflate_zlib_decompress(reader->inflater, bytes, size, raw, raw_size, NULL) !=
                LIBDEFLATE_SUCCESS)
            return RETICLE_FAIL(error, DAMAGED, "its gzip data cannot be inflated");
        if (raw == out)
            return true;
        bytes = raw;
        size = raw_size;
    }
    return gst_reticle_codec_ensure(&reader->codec, error) &&
           reticle_packed_decode(reader->codec, packed, bytes, size, out, 1, error);
}

/* Decodes a chunk into `out`, or into the reader's scratch memory if `out` is NULL. Returns the
 * decoded elements, or NULL on failure. */
static uint8_t *decode_chunk(const Stack *stack, const hsize_t *corner, Reader *reader, void *out,
                             ReticleError *error)
{
    size_t size = stored_size(stack, corner, error);
    if (size == 0)
        return NULL;
    void *bytes = reticle_scratch_extend(&reader->stored, size, 1, error);
    Filters filters;
    if (!bytes || !read_chunk(stack, corner, bytes, &size, &filters, error) ||
        !check_stored(&filters, bytes, size, error))
        return NULL;
    const ReticlePacked packed = filters.packed;
    const Storage *storage = stack->state;
    if (!out)
        out = reticle_scratch_reserve(&reader->decoded, packed.n_elements,
                                      MAX(packed.element_size, storage->type_size), error);
    if (!out || !undo_filters(&filters, bytes, size, reader, out, error))
        return NULL;
    if (storage->unusual_type && H5Tconvert(storage->unusual_type, storage->type, packed.n_elements,
                                            out, NULL, H5P_DEFAULT) < 0) {
        (void)H5_FAIL(error, UNSUPPORTED, "its pixels cannot be converted");
        return NULL;
    }
    return out;
}

/* Returns the bytes of a plane of the storage's `type`. */
static size_t plane_size(const Stack *stack)
{
    const Storage *storage = stack->state;
    return gst_reticle_layout_pixels(&stack->layout) * storage->type_size;
}

/* Returns a format whose pixels have that many bytes, for copying them. */
static ReticleFormat format_of_size(size_t size)
{
    int format = 0;
    while (reticle_format_info((ReticleFormat)format)->size != size)
        format++;
    return (ReticleFormat)format;
}

/* Returns the bytes of one plane's part of a decoded chunk. */
static size_t tile_size(const Stack *stack)
{
    const Storage *storage = stack->state;
    return storage->chunk[stack->rank - 2] * storage->chunk[stack->rank - 1] * storage->type_size;
}

/* Copies a decoded tile to (`x`, `y`) in a plane, as far as it lies inside. */
static void place_tile(const Stack *stack, void *tile, hsize_t x, hsize_t y, void *plane)
{
    const Storage *storage = stack->state;
    const int row = stack->rank - 2, column = stack->rank - 1;
    const ReticleFormat format = format_of_size(storage->type_size);
    const int width = (int)MIN(storage->chunk[column], stack->size[column] - x);
    const int height = (int)MIN(storage->chunk[row], stack->size[row] - y);
    const ReticleImage from = {tile, (ptrdiff_t)(storage->chunk[column] * storage->type_size),
                               width, height, format};
    const ReticleImage whole =
        reticle_image_packed(plane, stack->layout.width, stack->layout.height, format);
    const ReticleImage to = reticle_image_crop(&whole, (int)x, (int)y, width, height);
    reticle_convert_copy(&from, &to);
}

/* Decodes every chunk that `plane` intersects. Each of them holds one tile of the same group of
 * planes; the `n` planes from index `first` of that group are assembled in `out`. */
static bool assemble_planes(const Stack *stack, guint64 plane, size_t first, size_t n,
                            Reader *reader, uint8_t *out, ReticleError *error)
{
    hsize_t corner[H5S_MAX_RANK];
    first_chunk(stack, plane, corner);
    do {
        uint8_t *tiles = decode_chunk(stack, corner, reader, NULL, error);
        if (!tiles)
            return false;
        for (size_t i = 0; i < n; i++)
            place_tile(stack, tiles + (first + i) * tile_size(stack), corner[stack->rank - 1],
                       corner[stack->rank - 2], out + i * plane_size(stack));
    } while (next_chunk(stack, corner));
    return true;
}

/* A chunk of one plane, whose stored bytes are at `offset` in the reader's scratch memory. */
typedef struct {
    hsize_t x, y;
    size_t offset, size;
    Filters filters;
} Tile;

/* A plane whose tiles are being inflated. Each task takes a row of them, so that threads do not
 * fault on the same pages. */
typedef struct {
    const Stack *stack;
    const Tile *tiles;
    size_t tiles_per_row;
    const uint8_t *stored;
    void *pixels;
    Reader *readers; /* one for each slot */
    gint has_failed;
} Inflation;

static void inflate_row(void *context, size_t row, int slot)
{
    Inflation *job = context;
    Reader *reader = &job->readers[slot];
    void *decoded = reticle_scratch_reserve(&reader->decoded, tile_size(job->stack), 1, NULL);
    for (size_t i = 0; i < job->tiles_per_row; i++) {
        const Tile *tile = &job->tiles[row * job->tiles_per_row + i];
        if (!decoded || !undo_filters(&tile->filters, job->stored + tile->offset, tile->size,
                                      reader, decoded, NULL)) {
            g_atomic_int_set(&job->has_failed, TRUE);
            return;
        }
        place_tile(job->stack, decoded, tile->x, tile->y, job->pixels);
    }
}

/* Reads the tiles of a gzip plane on this thread, and inflates them on the reader's threads. */
static bool inflate_tiles(const Stack *stack, guint64 plane, Reader *reader, void *pixels)
{
    g_autoptr(GArray) tiles = g_array_new(FALSE, FALSE, sizeof(Tile));
    Inflation job = {.stack = stack, .pixels = pixels};
    hsize_t corner[H5S_MAX_RANK];
    size_t end = 0;
    first_chunk(stack, plane, corner);
    do {
        Tile tile = {.x = corner[stack->rank - 1],
                     .y = corner[stack->rank - 2],
                     .offset = end,
                     .size = stored_size(stack, corner, NULL)};
        end += tile.size;
        uint8_t *stored = tile.size ? reticle_scratch_extend(&reader->stored, end, 1, NULL) : NULL;
        if (!stored ||
            !read_chunk(stack, corner, stored + tile.offset, &tile.size, &tile.filters, NULL) ||
            !check_stored(&tile.filters, stored + tile.offset, tile.size, NULL))
            return false;
        g_array_append_val(tiles, tile);
        job.tiles_per_row += tile.y == 0;
    } while (next_chunk(stack, corner));
    job.tiles = &g_array_index(tiles, Tile, 0);
    job.stored = reader->stored.data;
    const int n_slots = reticle_parallel_slots(reader->n_threads);
    job.readers = g_new0(Reader, n_slots);
    reticle_parallel_for(n_slots, tiles->len / MAX(job.tiles_per_row, 1), inflate_row, &job);
    for (int slot = 0; slot < n_slots; slot++)
        reader_clear(&job.readers[slot]);
    g_free(job.readers);
    return !job.has_failed;
}

static bool decode_plane(Stack *stack, guint64 plane, Reader *reader, void *pixels,
                         ReticleError *error)
{
    Storage *storage = stack->state;
    hsize_t corner[H5S_MAX_RANK];
    const size_t index = first_chunk(stack, plane, corner);
    if (chunk_is_plane(stack) && storage->packed.element_size <= storage->type_size)
        return decode_chunk(stack, corner, reader, pixels, error) != NULL;

    const size_t size = plane_size(stack), n_planes = storage->chunk_planes;
    if (n_planes == 1 || n_planes > MAX_CACHE_SIZE / size)
        return assemble_planes(stack, plane, index, 1, reader, pixels, error);

    const guint64 start = stack_plane_at(stack, corner);
    if (!storage->cache_valid || storage->cache_start != start) {
        storage->cache_valid = false;
        if (!reticle_scratch_reserve(&storage->cache, n_planes, size, error) ||
            !assemble_planes(stack, plane, 0, n_planes, reader, storage->cache.data, error))
            return false;
        storage->cache_start = start;
        storage->cache_valid = true;
    }
    memcpy(pixels, (const uint8_t *)storage->cache.data + index * size, size);
    return true;
}

/* Returns false, with no error, if libdeflate cannot give the plane. */
static bool inflate_plane(Stack *stack, guint64 plane, Reader *reader, void *pixels)
{
    const Storage *storage = stack->state;
    if (chunk_is_plane(stack) || storage->unusual_type || tile_size(stack) < MIN_THREADED_TILE)
        return decode_plane(stack, plane, reader, pixels, NULL);
    return inflate_tiles(stack, plane, reader, pixels);
}

/* Checks a dataset whose pixels are in raw files, up to the end of `plane`. HDF5 would read zeros
 * past the end of such a file. */
static bool check_raw_files(const Stack *stack, int n_files, guint64 plane, ReticleError *error)
{
    const Storage *storage = stack->state;
    guint64 n_bytes;
    if (!g_uint64_checked_mul(&n_bytes, plane + 1,
                              gst_reticle_layout_pixels(&stack->layout) *
                                  storage->packed.element_size))
        return RETICLE_FAIL(error, DAMAGED, "it is larger than any file");
    for (int i = 0; i < n_files && n_bytes > 0; i++) {
        guint64 offset, size;
        g_autofree char *name = links_raw_file(stack->dataset, (unsigned)i, &offset, &size);
        if (!name)
            return H5_FAIL(error, DAMAGED, "its list of raw files cannot be read");
        struct stat status;
        if (!gst_reticle_check_regular_file(name, &status, error))
            return RETICLE_FAIL_IN(error, "%s", name);
        size = MIN(size, n_bytes);
        if ((guint64)status.st_size < offset || (guint64)status.st_size - offset < size)
            return RETICLE_FAIL(error, DAMAGED, "%s is cut off", name);
        n_bytes -= size;
    }
    return true;
}

static bool check_written(const Stack *stack, guint64 plane, ReticleError *error)
{
    const Storage *storage = stack->state;
    if (!storage->chunked) {
        g_auto(H5Id) properties = H5Dget_create_plist(stack->dataset);
        const int n_raw_files = H5Pget_external_count(properties);
        if (n_raw_files > 0)
            return check_raw_files(stack, n_raw_files, plane, error);
        return H5Dget_storage_size(stack->dataset) > 0 ? true : fail_unwritten(error);
    }
    /* A writer may store only those chunks of a mask that hold a bad pixel. */
    if (stack->options.is_mask && !chunk_is_plane(stack) && H5Dget_storage_size(stack->dataset) > 0)
        return true;
    hsize_t corner[H5S_MAX_RANK];
    first_chunk(stack, plane, corner);
    do {
        if (stored_size(stack, corner, error) == 0)
            return false;
    } while (next_chunk(stack, corner));
    return true;
}

/* Reads a plane as pixels of the storage's `type`. */
static bool read_values(Stack *stack, guint64 plane, Reader *reader, void *values,
                        ReticleError *error)
{
    const Storage *storage = stack->state;
    if (storage->own_decoder)
        return decode_plane(stack, plane, reader, values, error);
    if (storage->deflate_bit && inflate_plane(stack, plane, reader, values))
        return true;
    if (!check_written(stack, plane, error))
        return false;
    hsize_t start[H5S_MAX_RANK], count[H5S_MAX_RANK];
    stack_coordinates(stack, plane, start);
    for (int i = 0; i < stack->rank; i++)
        count[i] = i < stack->rank - 2 ? 1 : stack->size[i];
    return h5_read_block(stack->dataset, start, count, storage->type, values, error);
}

static bool read_pixels(Stack *stack, guint64 plane, Reader *reader, void *pixels,
                        ReticleError *error)
{
    const Storage *storage = stack->state;
    if (storage->type_size == gst_reticle_layout_pixel_size(&stack->layout))
        return read_values(stack, plane, reader, pixels, error);
    /* The stack is a mask of another width than 32 bits. */
    const size_t n_pixels = gst_reticle_layout_pixels(&stack->layout);
    void *values = reticle_alloc(n_pixels, storage->type_size, error);
    const bool was_read = values && read_values(stack, plane, reader, values, error);
    if (was_read) {
        memset(pixels, 0, gst_reticle_layout_size(&stack->layout));
        reticle_convert_or_bits(values, storage->type_size, pixels, n_pixels);
    }
    reticle_free(values);
    return was_read;
}

/* Whether each chunk is one buffer of video/x-bslz4. */
static bool stays_compressed(const Stack *stack)
{
    const Storage *storage = stack->state;
    return storage->own_decoder && storage->packed.packing == RETICLE_PACKING_BSLZ4 &&
           chunk_is_plane(stack) && !storage->shuffle_bit && !storage->packed.big_endian &&
           !storage->unusual_type && !stack->options.is_mask &&
           reticle_format_info(stack->layout.format)->is_integer;
}

/* Whether a chunk of `size` stored bytes may be one for which the writer skipped the filter. */
static bool has_raw_size(const Stack *stack, size_t size)
{
    const size_t checksum_size = ((const Storage *)stack->state)->checksum_bit ? CHECKSUM_SIZE : 0;
    return size == gst_reticle_layout_size(&stack->layout) + checksum_size;
}

/* Returns the plane's chunk as it is stored. The chunk is compressed, unless the writer skipped the
 * filter for it, in which case it holds raw pixels. */
static GstBuffer *read_stored_chunk(Stack *stack, guint64 plane, Reader *reader,
                                    GstReticleLayout *layout, ReticleError *error)
{
    hsize_t corner[H5S_MAX_RANK];
    stack_coordinates(stack, plane, corner);
    size_t size = stored_size(stack, corner, error);
    if (size == 0)
        return NULL;
    g_autoptr(GstBuffer) buffer = gst_reticle_pool_acquire(
        has_raw_size(stack, size) ? reader->frame_pool : &reader->small_pool, size, error);
    g_auto(GstReticleBytes) mapped = {0};
    Filters filters;
    if (!buffer || !gst_reticle_bytes_map_or_fail(&mapped, buffer, GST_MAP_WRITE, error) ||
        !read_chunk(stack, corner, mapped.map.data, &size, &filters, error))
        return NULL;
    if (filters.packed.packing == RETICLE_PACKING_BSLZ4)
        layout->media = GST_RETICLE_MEDIA_BSLZ4;
    else if (!check_stored(&filters, mapped.map.data, size, error))
        return NULL;
    gst_reticle_bytes_unmap(&mapped);
    gst_buffer_set_size(buffer, (gssize)size);
    return g_steal_pointer(&buffer);
}

/* Gives `read` the place of its chunk in the file, and returns true, if that is quick and sure. */
static bool find_in_file(const Stack *stack, const hsize_t *corner, ChunkRead *read,
                         uint32_t *skipped)
{
    const Storage *storage = stack->state;
    if (!storage->has_addresses || read->size / BYTES_PER_SCANNED_CHUNK < stack->n_planes)
        return false;
    const int descriptor = h5_read_only_descriptor(stack->file);
    haddr_t address = HADDR_UNDEF;
    hsize_t size = 0;
    if (descriptor < 0 ||
        H5Dget_chunk_info_by_coord(stack->dataset, corner, skipped, &address, &size) < 0 ||
        size != read->size || address > G_MAXINT64 - size)
        return false;
    /* Another thread may close the stack before the chunk has been read. */
    read->descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    read->offset = (off_t)address;
    return read->descriptor >= 0;
}

static bool start_chunk_read(Stack *stack, guint64 plane, Reader *reader, ChunkRead *read)
{
    const Storage *storage = stack->state;
    if (!stays_compressed(stack))
        return false;
    hsize_t corner[H5S_MAX_RANK];
    stack_coordinates(stack, plane, corner);
    const size_t size = stored_size(stack, corner, NULL);
    if (size == 0 || has_raw_size(stack, size) ||
        !chunk_read_init(read, &stack->layout, size, reader))
        return false;
    uint32_t skipped = 0;
    if (!find_in_file(stack, corner, read, &skipped) &&
        !h5_read_chunk(stack->dataset, corner, &skipped, read->mapped.map.data, size, NULL))
        return false;
    read->has_checksum = storage->checksum_bit & ~skipped;
    return !(skipped & storage->packing_bit);
}

static GstBuffer *read_plane(Stack *stack, guint64 plane, Reader *reader, GstReticleLayout *layout,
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

static void prefetch(Stack *stack, guint64 plane, bool sequential)
{
    const Storage *storage = stack->state;
    int *descriptor;
    if (H5Fget_vfd_handle(stack->file, H5P_DEFAULT, (void **)&descriptor) < 0)
        return;
    hsize_t size = 0;
    haddr_t start = 0;
    if (sequential && H5Fget_filesize(stack->file, &size) >= 0) {
        /* All of the file will be read, so an estimate of the frame's position is good enough. */
        size = size / stack->n_planes + 1;
        start = size * plane;
    } else if (storage->chunked && chunk_is_plane(stack) && stack->n_planes <= MAX_SCANNED_CHUNKS) {
        hsize_t corner[H5S_MAX_RANK];
        unsigned skipped;
        stack_coordinates(stack, plane, corner);
        H5Dget_chunk_info_by_coord(stack->dataset, corner, &skipped, &start, &size);
    }
    /* The estimate is far too large if the file holds much other data. */
    size = MIN(size, 2 * gst_reticle_layout_size(&stack->layout));
    for (hsize_t done = 0; done < size; done += PREFETCH_SIZE)
        posix_fadvise(*descriptor, (off_t)(start + done), (off_t)MIN(PREFETCH_SIZE, size - done),
                      POSIX_FADV_WILLNEED);
}

/* Returns whether all of a plane's chunks exist, and adds the number that do to `*n_found`. */
static bool has_chunks(const Stack *stack, guint64 plane, hsize_t *n_found)
{
    hsize_t corner[H5S_MAX_RANK], size;
    first_chunk(stack, plane, corner);
    bool has_all = true;
    do {
        if (chunk_exists(stack, corner, &size))
            ++*n_found;
        else
            has_all = false;
    } while (next_chunk(stack, corner));
    return has_all;
}

/* Returns the last plane of the chunk whose first plane is at `corner`. */
static guint64 last_plane_of_chunk(const Stack *stack, const hsize_t *corner)
{
    const Storage *storage = stack->state;
    hsize_t last[H5S_MAX_RANK] = {0};
    for (int i = 0; i < stack->rank - 2; i++)
        last[i] = MIN(corner[i] + storage->chunk[i], stack->size[i]) - 1;
    return stack_plane_at(stack, last);
}

/* The last chunks of an aborted stack may hold some planes that were written, and then some that
 * hold only the fill value. Lowers `end` past the latter, but not below `start`. */
static guint64 drop_fill_planes(Stack *stack, guint64 start, guint64 end)
{
    const Storage *storage = stack->state;
    g_auto(H5Id) properties = H5Dget_create_plist(stack->dataset);
    guint64 fill = 0;
    H5Pget_fill_value(properties, storage->type, &fill);
    const size_t size = plane_size(stack), step = storage->type_size;
    uint8_t *values = reticle_alloc(size, 1, NULL);
    Reader reader = {0};
    for (; values && end > start; end--) {
        ReticleError error;
        if (!read_values(stack, end - 1, &reader, values, &error)) {
            if (error.code != RETICLE_ERROR_NOT_FOUND)
                break;
        } else if (memcmp(values, &fill, step) != 0 ||
                   memcmp(values, values + step, size - step) != 0) {
            break;
        }
    }
    reader_clear(&reader);
    reticle_free(values);
    return end;
}

/* Returns one past the last plane that was written. If the chunks that can be found are not all
 * that the index has, returns the number of planes, so that reading reports the fault. */
static guint64 find_end(Stack *stack)
{
    const Storage *storage = stack->state;
    if (stack->n_planes == 0)
        return 0;
    if (!storage->chunked) {
        g_auto(H5Id) properties = H5Dget_create_plist(stack->dataset);
        const bool is_stored =
            H5Pget_external_count(properties) > 0 || H5Dget_storage_size(stack->dataset) > 0;
        return is_stored ? stack->n_planes : 0;
    }
    hsize_t n_chunks, n_found = 0;
    if (has_chunks(stack, stack->n_planes - 1, &n_found))
        return stack->n_planes;
    g_auto(H5Id) space = H5Dget_space(stack->dataset);
    if (H5Dget_num_chunks(stack->dataset, space, &n_chunks) < 0)
        return stack->n_planes;
    guint64 start = 0, end = 0, last_find = 0;
    n_found = 0;
    for (guint64 plane = 0; n_found < n_chunks; plane++) {
        if (plane == stack->n_planes || plane - last_find > MAX_UNWRITTEN_PLANES)
            return stack->n_planes;
        hsize_t corner[H5S_MAX_RANK];
        const hsize_t n_before = n_found;
        if (first_chunk(stack, plane, corner) == 0 && has_chunks(stack, plane, &n_found)) {
            start = plane;
            end = MAX(end, last_plane_of_chunk(stack, corner) + 1);
        }
        if (n_found > n_before)
            last_find = plane;
    }
    return storage->chunk_planes > 1 ? drop_fill_planes(stack, start, end) : end;
}

/* Some writers give a stack its planned size at the start, so that an abort leaves its last planes
 * unwritten. */
static bool find_presence(Stack *stack, guint64 channel, Presence *presence, ReticleError *error)
{
    Storage *storage = stack->state;
    if (!storage->presence_known) {
        if (!h5_check_no_writer(stack->file, error))
            return false;
        const guint64 end = find_end(stack);
        storage->presence =
            (Presence){.first_absent = end, .end = end, .being_written = stack->being_written};
        if (end < stack->n_planes)
            reticle_error_set(&storage->presence.cause, RETICLE_ERROR_NOT_FOUND,
                              "the last %" G_GUINT64_FORMAT " of the %" G_GUINT64_FORMAT
                              " images of %s in %s were never written",
                              stack->n_planes - end, stack->n_planes, stack->path,
                              stack->file_name);
        storage->presence_known = true;
    }
    *presence = storage->presence;
    return true;
}

static void free_state(void *state)
{
    Storage *storage = state;
    reticle_scratch_clear(&storage->cache);
    h5_close(&storage->unusual_type);
    g_free(storage);
}

static const char *describe_reading(const Stack *stack)
{
    if (stays_compressed(stack))
        return "passed on compressed";
    const Storage *storage = stack->state;
    return storage->own_decoder || storage->deflate_bit ? "decoded here" : "read by HDF5";
}

bool plain_stack_init(Stack *stack, hid_t properties, ReticleError *error)
{
    static const StackFunctions functions = {read_plane, read_pixels,   start_chunk_read,
                                             prefetch,   find_presence, free_state};
    Storage *storage = g_new0(Storage, 1);
    stack->functions = &functions;
    stack->state = storage;
    storage->chunked = H5Pget_layout(properties) == H5D_CHUNKED;
    if (!read_type(stack, error))
        return false;
    if (storage->chunked && !read_chunking(stack, properties, error))
        return false;
    GST_DEBUG("%s: %s pixels, %s, %s", stack->path, reticle_format_info(stack->layout.format)->name,
              storage->chunked ? "chunked" : "contiguous", describe_reading(stack));
    if (storage->chunked && !storage->own_decoder && storage->chunk_planes > 1)
        return reopen_with_cache(stack, error);
    return true;
}
