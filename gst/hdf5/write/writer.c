/* Writes the NeXus tree: the frames or projections under /entry/data, and the series' metadata
 * under /entry/instrument, where NXmx has it. */
#include "writer.h"

#include "accounting.h"
#include "bslz4/bslz4.h"
#include "config.h"
#include "core/convert.h"
#include "description.h"
#include "memory/codec.h"
#include "meta/projectionmeta.h"
#include "meta/series.h"
#include "shadow/shadow.h"

/* HDF5 cannot store a chunk of 4 GiB, so a larger plane is cut into bands of rows. */
#define MAX_CHUNK_SIZE ((size_t)1 << 30)
/* The chunk length of the datasets that hold one number for each projection. */
#define NUMBERS_PER_CHUNK 256
/* The pixel mask is combined with the shadow in bands of about this many pixels, to save memory. */
#define MASK_BAND_PIXELS ((size_t)256 << 10)

typedef enum {
    DATA,
    SUM,
    MAXIMUM,
    COUNT,
    SHADOW,
    N_DATASETS,
} Dataset;

struct Writer {
    GstReticleLayout layout;
    Output *output;
    Accounting *accounting;
    H5Id file, datasets[N_DATASETS];
    hsize_t n_written;
    GstStructure *metadata;
    GstBuffer *shadow; /* of the last projection that had one; it goes into the pixel mask */
    ReticleBslz4 *codec;
    ReticleScratch pixels; /* a frame after decoding it or removing the padding of its rows */
};

static bool use_bslz4(hid_t properties, size_t pixel_size)
{
    /* If the filter plugin is installed, it prepends the first three parameters itself: two version
     * numbers and the element size. */
    const unsigned values[] = {0, 4, (unsigned)pixel_size, 0, H5_BITSHUFFLE_LZ4};
    const size_t skip = H5Zfilter_avail(H5_FILTER_BITSHUFFLE) > 0 ? 3 : 0;
    return H5Pset_filter(properties, H5_FILTER_BITSHUFFLE, H5Z_FLAG_OPTIONAL,
                         G_N_ELEMENTS(values) - skip, values + skip) >= 0;
}

/* Creates an empty dataset that grows along its first dimension. Its shape is [n, y, x] if `rank`
 * is 3, and [n] if `rank` is 1. */
static bool create_dataset(Writer *writer, hid_t group, Dataset which, const char *name, hid_t type,
                           int rank)
{
    const bool compressed = writer->layout.media == GST_RETICLE_MEDIA_BSLZ4;
    const hsize_t height = (hsize_t)writer->layout.height, width = (hsize_t)writer->layout.width;
    const hsize_t size[3] = {0, height, width}, max_size[3] = {H5S_UNLIMITED, height, width};
    hsize_t chunk[3] = {rank == 1 ? NUMBERS_PER_CHUNK : 1, height, width};
    if (!compressed) {
        const hsize_t max_elements = MAX_CHUNK_SIZE / H5Tget_size(type);
        chunk[2] = MIN(width, max_elements);
        chunk[1] = MIN(height, max_elements / chunk[2]);
    }

    g_auto(H5Id) space = H5Screate_simple(rank, size, max_size);
    g_auto(H5Id) properties = H5Pcreate(H5P_DATASET_CREATE);
    if (H5Pset_chunk(properties, rank, chunk) < 0)
        return false;
    if (compressed && !use_bslz4(properties, H5Tget_size(type)))
        return false;
    /* Filling chunks before they are written is wasted work, except for shadows: a projection with
     * no shadow leaves its plane unwritten, and that must read as zeros. */
    if (!compressed && which != SHADOW && H5Pset_fill_time(properties, H5D_FILL_TIME_NEVER) < 0)
        return false;
    writer->datasets[which] =
        H5Dcreate2(group, name, type, space, H5P_DEFAULT, properties, H5P_DEFAULT);
    return writer->datasets[which] > 0;
}

/* Records the sentinel, so that hdf5src restores it. A camera's frames have none, and their largest
 * value would otherwise be taken for the default sentinel. */
static bool write_sentinel(const Writer *writer)
{
    g_autofree char *text = gst_reticle_sentinel_to_string(writer->layout.sentinel);
    return h5_write_string_attribute(writer->datasets[DATA], H5_SENTINEL_ATTRIBUTE, text);
}

static bool create_datasets(Writer *writer, hid_t group)
{
    const hid_t pixel_type = h5_type_of(writer->layout.format);
    if (writer->layout.media != GST_RETICLE_MEDIA_PROJECTION)
        return h5_write_string_attribute(group, "signal", "data") &&
               create_dataset(writer, group, DATA, "data", pixel_type, 3) && write_sentinel(writer);
    return h5_write_string_attribute(group, "signal", "sum") &&
           create_dataset(writer, group, SUM, "sum", H5T_STD_I64LE, 3) &&
           create_dataset(writer, group, MAXIMUM, "max", pixel_type, 3) &&
           create_dataset(writer, group, COUNT, "count", H5T_STD_U32LE, 3);
}

static bool create_file(Writer *writer, const char *path, ReticleError *error)
{
    writer->output = output_new(path, error);
    if (!writer->output)
        return false;
    writer->file = output_file(writer->output);
    const int version = H5_FORMAT_VERSION;
    g_auto(H5Id) entry = h5_create_group(writer->file, "entry", "NXentry");
    g_auto(H5Id) data = h5_create_group(entry, "data", "NXdata");
    const bool created =
        h5_write_string_attribute(writer->file, "creator", PACKAGE " " VERSION) &&
        h5_write_string_attribute(writer->file, "default", "entry") &&
        h5_write_attribute(writer->file, H5_VERSION_ATTRIBUTE, H5T_NATIVE_INT, &version) &&
        h5_write_string_attribute(entry, "default", "data") && create_datasets(writer, data);
    if (!created)
        return H5_FAIL(error, WRITE, "its datasets cannot be created");
    if (!description_write(writer->output, &writer->layout, writer->metadata, error))
        return false;
    writer->accounting = accounting_new(writer->output, &writer->layout, writer->metadata, error);
    return writer->accounting != NULL;
}

Writer *writer_new(const char *path, const GstReticleLayout *layout, const GstStructure *metadata,
                   ReticleError *error)
{
    H5_LOCK_SCOPE;
    Writer *writer = g_new0(Writer, 1);
    writer->layout = *layout;
    writer->metadata =
        metadata ? gst_structure_copy(metadata) : gst_structure_new_empty(GST_RETICLE_SERIES_START);
    if (create_file(writer, path, error))
        return writer;
    writer_finish(writer, false, NULL);
    return NULL;
}

bool writer_accepts(const Writer *writer, const GstReticleLayout *layout)
{
    return gst_reticle_layout_same_shape(&writer->layout, layout) &&
           reticle_sentinel_equal(writer->layout.sentinel, layout->sentinel) &&
           (writer->layout.media == GST_RETICLE_MEDIA_PROJECTION) ==
               (layout->media == GST_RETICLE_MEDIA_PROJECTION);
}

/* Extends a dataset to hold the next frame or projection. */
static bool grow(const Writer *writer, Dataset which, ReticleError *error)
{
    const hsize_t size[3] = {writer->n_written + 1, (hsize_t)writer->layout.height,
                             (hsize_t)writer->layout.width};
    if (H5Dset_extent(writer->datasets[which], size) < 0)
        return H5_FAIL(error, WRITE, "writing failed");
    return true;
}

static bool append(const Writer *writer, Dataset which, const void *values, ReticleError *error)
{
    const hid_t dataset = writer->datasets[which];
    const hsize_t start[3] = {writer->n_written},
                  count[3] = {1, (hsize_t)writer->layout.height, (hsize_t)writer->layout.width};
    if (!grow(writer, which, error))
        return false;
    g_auto(H5Id) type = H5Dget_type(dataset);
    return h5_write_block(dataset, start, count, type, values, error);
}

/* Appends one chunk to a compressed dataset. If `raw`, the bytes are uncompressed pixels, and the
 * chunk is marked as having skipped the filter. */
static bool append_chunk(const Writer *writer, const void *bytes, size_t size, bool raw,
                         ReticleError *error)
{
    const hsize_t offset[3] = {writer->n_written};
    if (!grow(writer, DATA, error))
        return false;
    if (H5Dwrite_chunk(writer->datasets[DATA], H5P_DEFAULT, raw, offset, size, bytes) < 0)
        return H5_FAIL(error, WRITE, "writing failed");
    return true;
}

/* Returns the frame's pixels, decoded and with no padding between rows, or NULL on failure. */
static const void *packed_pixels(Writer *writer, const GstReticleLayout *layout,
                                 const GstReticleFrame *frame, ReticleError *error)
{
    const size_t n_pixels = gst_reticle_layout_pixels(layout),
                 pixel_size = gst_reticle_layout_pixel_size(layout);
    if (layout->media != GST_RETICLE_MEDIA_BSLZ4 &&
        frame->image.stride == (ptrdiff_t)pixel_size * layout->width)
        return frame->image.data;
    void *pixels = reticle_scratch_reserve(&writer->pixels, n_pixels, pixel_size, error);
    if (!pixels)
        return NULL;
    if (layout->media != GST_RETICLE_MEDIA_BSLZ4) {
        const ReticleImage packed =
            reticle_image_packed(pixels, layout->width, layout->height, layout->format);
        reticle_convert_copy(&frame->image, &packed);
        return pixels;
    }
    if (!gst_reticle_codec_ensure(&writer->codec, error) ||
        !reticle_bslz4_decode(writer->codec, frame->map.data, frame->map.size, pixels, n_pixels,
                              pixel_size, 1, error))
        return NULL;
    return pixels;
}

/* The file's first frame decides whether the dataset is compressed. Checking and decoding are done
 * before the HDF5 lock is taken, so that they do not hold up other elements. */
bool writer_add_frame(Writer *writer, const GstReticleLayout *layout, const GstReticleFrame *frame,
                      ReticleError *error)
{
    const size_t n_pixels = gst_reticle_layout_pixels(layout),
                 pixel_size = gst_reticle_layout_pixel_size(layout);
    const bool compressed_file = writer->layout.media == GST_RETICLE_MEDIA_BSLZ4;
    const bool stays_compressed = compressed_file && layout->media == GST_RETICLE_MEDIA_BSLZ4;
    const void *bytes = frame->map.data;
    size_t size = frame->map.size;
    if (stays_compressed) {
        if (!reticle_bslz4_check(bytes, size, n_pixels, pixel_size, error))
            return false;
    } else {
        bytes = packed_pixels(writer, layout, frame, error);
        size = n_pixels * pixel_size;
        if (!bytes)
            return false;
    }

    H5_LOCK_SCOPE;
    const bool written = compressed_file
                             ? append_chunk(writer, bytes, size, !stays_compressed, error)
                             : append(writer, DATA, bytes, error);
    writer->n_written += written;
    return written && accounting_add_frame(writer->accounting, frame->buffer, error);
}

/* `shadow` may be NULL. The dataset is created with the first shadow, and has a plane of zeros for
 * each projection that has none. */
static bool add_shadow(Writer *writer, GstBuffer *shadow, ReticleError *error)
{
    g_auto(GstReticleBytes) mapped = {0};
    const void *marks = gst_reticle_bytes_map(&mapped, shadow, GST_MAP_READ);
    if (!marks)
        return writer->datasets[SHADOW] <= 0 || grow(writer, SHADOW, error);
    g_auto(H5Id) group = H5Gopen2(writer->file, "/entry/data", H5P_DEFAULT);
    if (writer->datasets[SHADOW] <= 0 &&
        !create_dataset(writer, group, SHADOW, "shadow", H5T_STD_U8LE, 3))
        return H5_FAIL(error, WRITE, "writing failed");
    gst_buffer_replace(&writer->shadow, shadow);
    return append(writer, SHADOW, marks, error);
}

bool writer_add_projection(Writer *writer, const GstReticleFrame *frame,
                           const GstReticleProjectionFacts *facts, ReticleError *error)
{
    H5_LOCK_SCOPE;
    const ReticleProjection *projection = &frame->projection;
    const bool written =
        append(writer, SUM, projection->sum, error) &&
        append(writer, MAXIMUM, projection->max, error) &&
        append(writer, COUNT, projection->count, error) &&
        accounting_add_projection(writer->accounting, frame->buffer, facts, error) &&
        add_shadow(
            writer,
            gst_reticle_shadow_get(frame->buffer, gst_reticle_layout_pixels(&writer->layout)),
            error);
    writer->n_written += written;
    return written;
}

bool writer_add_event(Writer *writer, GstEvent *event, ReticleError *error)
{
    H5_LOCK_SCOPE;
    return accounting_add_event(writer->accounting, event, error);
}

/* Writes the series' pixel mask, `given`, with the shadow added to it. Either may be NULL. */
static bool write_mask(hid_t detector, const GstReticleLayout *layout, const uint32_t *given,
                       const uint8_t *shadow, ReticleError *error)
{
    const hsize_t size[2] = {(hsize_t)layout->height, (hsize_t)layout->width},
                  band = MASK_BAND_PIXELS / size[1] + 1;
    g_auto(H5Id) space = H5Screate_simple(2, size, NULL);
    g_auto(H5Id) dataset = H5Dcreate2(detector, "pixel_mask", H5T_STD_U32LE, space, H5P_DEFAULT,
                                      H5P_DEFAULT, H5P_DEFAULT);
    uint32_t *bits = reticle_alloc(band * size[1], sizeof *bits, error);
    bool written = bits != NULL;
    for (hsize_t row = 0; written && row < size[0]; row += band) {
        const hsize_t count[2] = {MIN(band, size[0] - row), size[1]}, first = row * size[1];
        reticle_shadow_to_mask(given ? given + first : NULL, shadow ? shadow + first : NULL, bits,
                               count[0] * count[1]);
        written =
            h5_write_block(dataset, (hsize_t[]){row, 0}, count, H5T_NATIVE_UINT32, bits, error);
    }
    reticle_free(bits);
    return written;
}

static bool write_metadata(const Writer *writer, ReticleError *error)
{
    const GstReticleLayout *layout = &writer->layout;
    g_auto(H5Id) detector = H5Gopen2(writer->file, "/entry/instrument/detector", H5P_DEFAULT);
    g_auto(GstReticleBytes) mapped_mask = {0};
    g_auto(GstReticleBytes) mapped_shadow = {0};
    const uint32_t *mask = gst_reticle_bytes_map(
        &mapped_mask, gst_reticle_series_mask(writer->metadata, layout), GST_MAP_READ);
    const uint8_t *shadow = gst_reticle_bytes_map(&mapped_shadow, writer->shadow, GST_MAP_READ);
    if (!mask && !shadow)
        return true;
    return write_mask(detector, layout, mask, shadow, error);
}

bool writer_finish(Writer *writer, bool run_complete, ReticleError *error)
{
    H5_LOCK_SCOPE;
    bool complete = writer->accounting &&
                    accounting_finish(writer->accounting, run_complete, error) &&
                    write_metadata(writer, error);
    for (int which = 0; which < N_DATASETS; which++)
        if (writer->datasets[which] > 0 && H5Dclose(writer->datasets[which]) < 0)
            complete = H5_FAIL(error, WRITE, "writing failed");
    if (writer->output && !output_close(writer->output, error))
        complete = false;
    g_clear_pointer(&writer->accounting, accounting_free);
    reticle_bslz4_free(writer->codec);
    reticle_scratch_clear(&writer->pixels);
    gst_clear_structure(&writer->metadata);
    gst_clear_buffer(&writer->shadow);
    g_free(writer);
    return complete;
}
