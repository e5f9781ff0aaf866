/* Reads chunks as they are stored and checks them with our own Fletcher-32, which is several times
 * as fast as HDF5's and also works on chunks that stay compressed. */
#include "checksum.h"

#include "bslz4/codecs.h"
#include "core/fletcher32.h"
#include "core/memory.h"
#include "memory/codec.h"

/* A chunked dataset, with the memory for reading its chunks. */
typedef struct {
    hid_t dataset;
    int rank;
    hsize_t shape[H5S_MAX_RANK], chunk[H5S_MAX_RANK];
    int n_filters;
    H5Z_filter_t first_filter;
    unsigned checksum_bit;
    ReticleScratch stored, decoded;
    ReticleBslz4 *codec;
} Chunks;

static void chunks_clear(Chunks *chunks)
{
    reticle_scratch_clear(&chunks->stored);
    reticle_scratch_clear(&chunks->decoded);
    reticle_bslz4_free(chunks->codec);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Chunks, chunks_clear)

static H5Z_filter_t filter_at(hid_t properties, int index)
{
    return H5Pget_filter2(properties, (unsigned)index, NULL, NULL, NULL, 0, NULL, NULL);
}

unsigned checksum_filter_bit(hid_t properties)
{
    const int last = H5Pget_nfilters(properties) - 1;
    return last >= 0 && filter_at(properties, last) == H5Z_FILTER_FLETCHER32 ? 1U << last : 0;
}

bool checksum_verify_chunk(const void *bytes, size_t *size, ReticleError *error)
{
    if (*size <= CHECKSUM_SIZE)
        return RETICLE_FAIL(error, DAMAGED, "its chunk is too short to have a checksum");
    *size -= CHECKSUM_SIZE;
    uint32_t stored;
    memcpy(&stored, (const uint8_t *)bytes + *size, sizeof stored);
    if (GUINT32_FROM_LE(stored) != reticle_fletcher32(bytes, *size))
        return RETICLE_FAIL(error, DAMAGED, "it is damaged: its checksum does not match");
    return true;
}

/* Returns false unless the dataset's chunks have checksums, and span the whole of each dimension
 * from `first_whole` on. */
static bool chunks_init(Chunks *chunks, hid_t dataset, int first_whole)
{
    g_auto(H5Id) properties = H5Dget_create_plist(dataset);
    g_auto(H5Id) space = H5Dget_space(dataset);
    chunks->dataset = dataset;
    chunks->rank = H5Sget_simple_extent_dims(space, chunks->shape, NULL);
    chunks->checksum_bit = checksum_filter_bit(properties);
    if (!chunks->checksum_bit || chunks->rank < 1 ||
        H5Pget_chunk(properties, H5S_MAX_RANK, chunks->chunk) != chunks->rank)
        return false;
    chunks->n_filters = H5Pget_nfilters(properties);
    chunks->first_filter = filter_at(properties, 0);
    for (int i = 0; i < chunks->rank; i++)
        if (chunks->chunk[i] == 0 || (i >= first_whole && chunks->chunk[i] != chunks->shape[i]))
            return false;
    return true;
}

/* Reads a chunk into `chunks->stored` and checks it. Returns its size without the checksum, or 0 on
 * failure. `*skipped` gets its mask of skipped filters. */
static size_t read_chunk(Chunks *chunks, const hsize_t *offset, uint32_t *skipped,
                         ReticleError *error)
{
    hsize_t stored_size = 0;
    if (H5Dget_chunk_storage_size(chunks->dataset, offset, &stored_size) < 0 || stored_size == 0)
        return RETICLE_FAIL(error, DAMAGED, "it is damaged: a chunk is not in its index");
    size_t size = stored_size;
    void *bytes = reticle_scratch_extend(&chunks->stored, size, 1, error);
    if (!bytes || !h5_read_chunk(chunks->dataset, offset, skipped, bytes, size, error))
        return 0;
    if (!(*skipped & chunks->checksum_bit) && !checksum_verify_chunk(bytes, &size, error))
        return 0;
    return size;
}

static bool verify_object(hid_t file, const char *path, ReticleError *error)
{
    g_auto(H5Id) object = H5Oopen(file, path, H5P_DEFAULT);
    if (object <= 0)
        return H5_FAIL(error, DAMAGED, "it is damaged");
    g_auto(Chunks) chunks = {0};
    if (H5Iget_type(object) != H5I_DATASET || !chunks_init(&chunks, object, 1))
        return true;
    /* Frames and projections are checked when they are read. */
    if (chunks.rank >= 3 && g_str_has_prefix(path, "entry/data/"))
        return true;
    uint32_t skipped;
    for (hsize_t offset[H5S_MAX_RANK] = {0}; offset[0] < chunks.shape[0];
         offset[0] += chunks.chunk[0])
        if (read_chunk(&chunks, offset, &skipped, error) == 0)
            return false;
    return true;
}

static herr_t collect_path(hid_t file, const char *path, const H5L_info_t *link, void *paths)
{
    if (link->type == H5L_TYPE_HARD)
        g_ptr_array_add(paths, g_strdup(path));
    return 0;
}

bool checksum_verify_file(hid_t file, bool *unfinished, ReticleError *error)
{
    *unfinished = h5_read_int_attribute(file, H5_COMPLETE_ATTRIBUTE, 1) == 0;
    if (h5_read_int_attribute(file, H5_VERSION_ATTRIBUTE, 0) < 2)
        return true;
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    if (H5Lvisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, collect_path, paths) < 0)
        return H5_FAIL(error, DAMAGED, "it is damaged");
    for (guint i = 0; i < paths->len; i++)
        if (!verify_object(file, paths->pdata[i], error))
            return RETICLE_FAIL_IN(error, "/%s", (const char *)paths->pdata[i]);
    return true;
}

/* Reads the band of rows that starts at `offset`, and keeps the first `size` bytes of it. The last
 * band of a plane may reach past the plane's end. */
static bool read_band(Chunks *chunks, const hsize_t offset[3], ReticlePacked packed, void *values,
                      size_t size, ReticleError *error)
{
    uint32_t skipped;
    const size_t stored_size = read_chunk(chunks, offset, &skipped, error);
    if (stored_size == 0)
        return false;
    if (chunks->first_filter == H5_FILTER_BITSHUFFLE && !(skipped & 1))
        packed.packing = RETICLE_PACKING_BSLZ4;
    if (!reticle_packed_check(&packed, chunks->stored.data, stored_size, error) ||
        !gst_reticle_codec_ensure(&chunks->codec, error))
        return false;
    void *band = values;
    if (size < packed.n_elements * packed.element_size)
        band = reticle_scratch_reserve(&chunks->decoded, packed.n_elements, packed.element_size,
                                       error);
    if (!band || !reticle_packed_decode(chunks->codec, &packed, chunks->stored.data, stored_size,
                                        band, 1, error))
        return false;
    if (band != values)
        memcpy(values, band, size);
    return true;
}

/* Whether each chunk is a band of one plane's rows, either raw or in bitshuffle + LZ4. */
static bool is_in_bands(const Chunks *chunks)
{
    return chunks->rank == 3 && chunks->chunk[0] == 1 && chunks->chunk[1] <= chunks->shape[1] &&
           chunks->n_filters == (chunks->first_filter == H5_FILTER_BITSHUFFLE ? 2 : 1);
}

bool checksum_read_plane(hid_t dataset, hsize_t index, hid_t type, void *values,
                         ReticleError *error)
{
    g_auto(Chunks) chunks = {0};
    g_auto(H5Id) stored_type = H5Dget_type(dataset);
    const bool has_checksums = chunks_init(&chunks, dataset, 2);
    const hsize_t height = chunks.shape[1], width = chunks.shape[2], band = chunks.chunk[1];
    if (!has_checksums || !is_in_bands(&chunks) || H5Tequal(stored_type, type) <= 0)
        return h5_read_block(dataset, (hsize_t[3]){index}, (hsize_t[]){1, height, width}, type,
                             values, error);
    const ReticlePacked packed = {.n_elements = band * width, .element_size = H5Tget_size(type)};
    const size_t row_size = width * packed.element_size;
    for (hsize_t row = 0; row < height; row += band)
        if (!read_band(&chunks, (hsize_t[]){index, row, 0}, packed,
                       (uint8_t *)values + row * row_size, MIN(band, height - row) * row_size,
                       error))
            return false;
    return true;
}
