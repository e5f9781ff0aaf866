/* Creates chunked datasets with their filters, and encodes and writes their chunks. */
#include "chunked.h"

#include "memory/codec.h"

/* The size in bytes that a band stays under. It is small enough to stay in the CPU's cache between
 * computing its checksum and writing it. */
#define MAX_BAND_SIZE ((size_t)2 << 20)
/* HDF5 cannot store a chunk of 4 GiB, so even a frame is cut into bands above this size. */
#define MAX_CHUNK_SIZE ((size_t)1 << 30)
/* The most links or attributes that HDF5 can keep in an object's header. */
#define MAX_COMPACT 65535
/* A group's header starts with room for this many links with names of this length, which nearly
 * fills a page. */
#define EXPECTED_LINKS 96
#define EXPECTED_NAME_LENGTH 24
#define GZIP_LEVEL 1

/* Links and attributes stay in the header, where adding one rewrites a single block. The heap and
 * B-tree that HDF5 would otherwise move them to change in several places at once. So does a header
 * that has outgrown its first block, when a link is removed and HDF5 closes the gap. */
H5Id object_properties_new(hid_t kind)
{
    const H5Id properties = H5Pcreate(kind);
    H5Pset_obj_track_times(properties, false);
    H5Pset_attr_phase_change(properties, MAX_COMPACT, 0);
    if (kind == H5P_DATASET_CREATE)
        return properties;
    H5Pset_link_phase_change(properties, MAX_COMPACT, 0);
    H5Pset_est_link_info(properties, EXPECTED_LINKS, EXPECTED_NAME_LENGTH);
    return properties;
}

static bool add_bslz4_filter(hid_t properties, size_t element_size)
{
    /* If the filter is registered, it prepends the first three parameters itself: two version
     * numbers and the element size. */
    const unsigned values[] = {0, 4, (unsigned)element_size, 0, H5_BITSHUFFLE_LZ4};
    const size_t skip = H5Zfilter_avail(H5_FILTER_BITSHUFFLE) > 0 ? 3 : 0;
    return H5Pset_filter(properties, H5_FILTER_BITSHUFFLE, H5Z_FLAG_OPTIONAL,
                         G_N_ELEMENTS(values) - skip, values + skip) >= 0;
}

static bool create_dataset(Chunked *chunked, hid_t file, const char *path,
                           const ChunkedOptions *options, ReticleError *error)
{
    const int rank = options->rank + chunked->is_stack;
    hsize_t max_shape[H5S_MAX_RANK], chunk[H5S_MAX_RANK];
    memcpy(max_shape, chunked->shape, sizeof max_shape);
    memcpy(chunk, chunked->shape, sizeof chunk);
    chunk[chunked->is_stack] = chunked->band_rows;
    if (chunked->is_stack) {
        max_shape[0] = H5S_UNLIMITED;
        chunk[0] = 1;
    }
    g_auto(H5Id) space = H5Screate_simple(rank, chunked->shape, max_shape);
    g_auto(H5Id) properties = object_properties_new(H5P_DATASET_CREATE);
    if (H5Pset_chunk(properties, rank, chunk) < 0 ||
        (chunked->compression == COMPRESSION_BSLZ4 &&
         !add_bslz4_filter(properties, chunked->element_size)) ||
        (chunked->compression == COMPRESSION_GZIP && H5Pset_deflate(properties, GZIP_LEVEL) < 0) ||
        H5Pset_fletcher32(properties) < 0)
        return H5_FAIL(error, WRITE, "its datasets cannot be created");
    driver_set_stage(chunked->driver, options->stage);
    chunked->dataset =
        H5Dcreate2(file, path, options->type, space, H5P_DEFAULT, properties, H5P_DEFAULT);
    driver_set_stage(chunked->driver, 0);
    if (chunked->dataset <= 0)
        return H5_FAIL(error, WRITE, "its datasets cannot be created");
    return true;
}

/* We compress chunks ourselves, so the filter's plugin could only do harm: the one in hdf5plugin
 * fails to set up a dataset in any program but Python. HDF5 is therefore kept from loading it. If
 * it is loaded already and fails, it is unloaded, and HDF5 loads it again when it next needs it. */
static bool create_without_plugin(Chunked *chunked, hid_t file, const char *path,
                                  const ChunkedOptions *options, ReticleError *error)
{
    unsigned loading = H5PL_ALL_PLUGIN;
    H5PLget_loading_state(&loading);
    H5PLset_loading_state(loading & ~(unsigned)H5PL_FILTER_PLUGIN);
    bool created = create_dataset(chunked, file, path, options, error);
    if (!created && H5Zunregister(H5_FILTER_BITSHUFFLE) >= 0)
        created = create_dataset(chunked, file, path, options, error);
    H5PLset_loading_state(loading);
    return created;
}

bool chunked_create(Chunked *chunked, Driver *driver, hid_t file, const char *path,
                    const ChunkedOptions *options, ReticleError *error)
{
    H5_LOCK_SCOPE;
    *chunked = (Chunked){.driver = driver,
                         .is_stack = options->is_stack,
                         .compression = options->compression,
                         .element_size = H5Tget_size(options->type)};
    memcpy(chunked->shape + chunked->is_stack, options->shape,
           (size_t)options->rank * sizeof(hsize_t));
    chunked->row_size = chunked->element_size;
    for (int i = 1; i < options->rank; i++)
        chunked->row_size *= options->shape[i];
    /* The bands are as even as can be, because the last one is padded to the size of the others. */
    const hsize_t n_rows = options->shape[0];
    const size_t max_size = options->whole_planes ? MAX_CHUNK_SIZE : MAX_BAND_SIZE;
    const hsize_t max_rows = MAX(max_size / chunked->row_size, 1);
    const hsize_t n_bands = (n_rows + max_rows - 1) / max_rows;
    chunked->band_rows = (n_rows + n_bands - 1) / n_bands;
    if (chunked->compression != COMPRESSION_BSLZ4)
        return create_dataset(chunked, file, path, options, error);
    if (options->whole_planes)
        chunked->band_rows = n_rows;
    return create_without_plugin(chunked, file, path, options, error);
}

void chunked_close(Chunked *chunked)
{
    H5_LOCK_SCOPE;
    h5_close(&chunked->dataset);
    reticle_scratch_clear(&chunked->padded);
    reticle_scratch_clear(&chunked->encoded);
    g_clear_pointer(&chunked->codec, reticle_bslz4_free);
}

/* A stack grows only once the first chunk of its new plane is in the file, so that a full disk
 * leaves a stack of frames as it was. */
static bool write_chunk(Chunked *chunked, hsize_t row, const void *bytes, size_t size,
                        uint32_t skipped, ReticleError *error)
{
    if (!driver_write_chunk(chunked->driver, bytes, size, error))
        return false;
    H5_LOCK_SCOPE;
    if (chunked->is_stack && row == 0) {
        chunked->shape[0] = ++chunked->n_planes;
        if (H5Dset_extent(chunked->dataset, chunked->shape) < 0)
            return H5_FAIL(error, WRITE, "writing failed");
    }
    hsize_t offset[H5S_MAX_RANK] = {chunked->n_planes - 1};
    offset[chunked->is_stack] = row;
    return driver_index_chunk(chunked->driver, chunked->dataset, offset, skipped, error);
}

bool chunked_append_chunk(Chunked *chunked, const void *bytes, size_t size, bool is_compressed,
                          ReticleError *error)
{
    return write_chunk(chunked, 0, bytes, size, !is_compressed, error);
}

static bool write_bslz4_band(Chunked *chunked, hsize_t row, const void *values, ReticleError *error)
{
    const size_t element_size = chunked->element_size;
    const size_t n_elements = chunked->band_rows * chunked->row_size / element_size;
    void *bytes = reticle_scratch_reserve(
        &chunked->encoded, reticle_bslz4_bound(n_elements, element_size, 0), 1, error);
    if (!bytes || !gst_reticle_codec_ensure(&chunked->codec, error))
        return false;
    const size_t size =
        reticle_bslz4_encode(chunked->codec, values, n_elements, element_size, 0, bytes, 0, error);
    return size > 0 && write_chunk(chunked, row, bytes, size, 0, error);
}

/* HDF5 compresses the band and adds its checksum. Only arrays are written this way. */
static bool write_gzip_band(const Chunked *chunked, hsize_t row, hsize_t n_rows, const void *values,
                            ReticleError *error)
{
    H5_LOCK_SCOPE;
    hsize_t start[H5S_MAX_RANK] = {row}, count[H5S_MAX_RANK];
    memcpy(count, chunked->shape, sizeof count);
    count[0] = n_rows;
    g_auto(H5Id) type = H5Dget_type(chunked->dataset);
    return h5_write_block(chunked->dataset, start, count, type, values, error);
}

bool chunked_write_band(Chunked *chunked, hsize_t row, const void *values, ReticleError *error)
{
    const hsize_t n_rows = MIN(chunked->band_rows, chunked->shape[chunked->is_stack] - row);
    const size_t size = chunked->band_rows * chunked->row_size;
    if (row == 0 && chunked->compression == COMPRESSION_NONE)
        driver_reserve(chunked->driver, chunked->shape[chunked->is_stack] * chunked->row_size);
    if (!values || n_rows < chunked->band_rows) {
        void *padded = reticle_scratch_reserve(&chunked->padded, size, 1, error);
        if (!padded)
            return false;
        memset(padded, 0, size);
        if (values)
            memcpy(padded, values, n_rows * chunked->row_size);
        values = padded;
    }
    switch (chunked->compression) {
    case COMPRESSION_BSLZ4:
        return write_bslz4_band(chunked, row, values, error);
    case COMPRESSION_GZIP:
        return write_gzip_band(chunked, row, n_rows, values, error);
    default:
        return write_chunk(chunked, row, values, size, 0, error);
    }
}

bool chunked_write(Chunked *chunked, const void *values, ReticleError *error)
{
    for (hsize_t row = 0; row < chunked->shape[chunked->is_stack]; row += chunked->band_rows) {
        const uint8_t *band = values ? (const uint8_t *)values + row * chunked->row_size : NULL;
        if (!chunked_write_band(chunked, row, band, error))
            return false;
    }
    return true;
}
