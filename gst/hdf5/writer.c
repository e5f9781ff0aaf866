#include "writer.h"

#include "bslz4/bslz4.h"
#include "config.h"
#include "core/convert.h"
#include "description.h"
#include "memory/codec.h"
#include "meta/projectionmeta.h"

/* HDF5 cannot store a chunk of 4 GiB, so a larger plane is cut into bands of rows. */
#define MAX_CHUNK_SIZE ((size_t)1 << 30)
#define NUMBERS_PER_CHUNK 256

typedef enum {
    DATA,
    SUM,
    MAXIMUM,
    COUNT,
    FRAMES,
    MISSING,
    SHADOW,
    N_DATASETS,
} Dataset;

struct Writer {
    GstReticleLayout layout;
    H5Id file, datasets[N_DATASETS];
    hsize_t n_written;
    GstStructure *series;
    GstBuffer *shadow; /* the last one */
    ReticleBslz4 *codec;
    ReticleScratch pixels; /* a frame that had to be packed or decoded */
};

static bool use_bslz4(hid_t properties, size_t pixel_size)
{
    /* An installed plugin puts its version and the element size in front by itself. */
    const unsigned values[] = {0, 4, (unsigned)pixel_size, 0, H5_BITSHUFFLE_LZ4};
    const size_t skip = H5Zfilter_avail(H5_FILTER_BITSHUFFLE) > 0 ? 3 : 0;
    return H5Pset_filter(properties, H5_FILTER_BITSHUFFLE, H5Z_FLAG_OPTIONAL,
                         G_N_ELEMENTS(values) - skip, values + skip) >= 0;
}

/* An empty dataset that grows along its first dimension: [n, y, x], or [n] unless `planes`. */
static bool create_dataset(Writer *writer, hid_t group, Dataset which, const char *name, hid_t type,
                           bool planes)
{
    const GstReticleLayout *layout = &writer->layout;
    const bool compressed = layout->media == GST_RETICLE_MEDIA_BSLZ4;
    const hsize_t height = (hsize_t)layout->height, width = (hsize_t)layout->width;
    const hsize_t size[3] = {0, height, width}, most[3] = {H5S_UNLIMITED, height, width};
    const hsize_t chunk_width = MIN(width, MAX_CHUNK_SIZE / H5Tget_size(type));
    const hsize_t chunk[3] = {
        planes ? 1 : NUMBERS_PER_CHUNK,
        compressed ? height : MIN(height, MAX_CHUNK_SIZE / H5Tget_size(type) / chunk_width),
        compressed ? width : chunk_width};
    const int rank = planes ? 3 : 1;

    g_auto(H5Id) space = H5Screate_simple(rank, size, most);
    g_auto(H5Id) properties = H5Pcreate(H5P_DATASET_CREATE);
    if (H5Pset_chunk(properties, rank, chunk) < 0 ||
        (compressed ? !use_bslz4(properties, H5Tget_size(type))
                    : which != SHADOW && H5Pset_fill_time(properties, H5D_FILL_TIME_NEVER) < 0))
        return false;
    writer->datasets[which] =
        H5Dcreate2(group, name, type, space, H5P_DEFAULT, properties, H5P_DEFAULT);
    return writer->datasets[which] > 0;
}

/* So that hdf5src skips the same value, and none in a camera's frames. */
static bool write_sentinel(const Writer *writer)
{
    g_autofree char *text = gst_reticle_sentinel_to_string(writer->layout.sentinel);
    return h5_write_text(writer->datasets[DATA], H5_SENTINEL_ATTRIBUTE, text);
}

static bool create_datasets(Writer *writer, hid_t group)
{
    const hid_t pixel_type = h5_type_of(writer->layout.format);
    if (writer->layout.media != GST_RETICLE_MEDIA_PROJECTION)
        return h5_write_text(group, "signal", "data") &&
               create_dataset(writer, group, DATA, "data", pixel_type, true) &&
               write_sentinel(writer);
    return h5_write_text(group, "signal", "sum") &&
           create_dataset(writer, group, SUM, "sum", H5T_STD_I64LE, true) &&
           create_dataset(writer, group, MAXIMUM, "max", pixel_type, true) &&
           create_dataset(writer, group, COUNT, "count", H5T_STD_U32LE, true) &&
           create_dataset(writer, group, FRAMES, "frames", H5T_STD_I64LE, false) &&
           create_dataset(writer, group, MISSING, "missing", H5T_STD_I64LE, false);
}

static bool create_tree(Writer *writer, ReticleError *error)
{
    const int version = H5_FORMAT_VERSION;
    g_auto(H5Id) entry = h5_create_group(writer->file, "entry", "NXentry");
    g_auto(H5Id) data = h5_create_group(entry, "data", "NXdata");
    const bool created =
        h5_write_text(writer->file, "creator", PACKAGE " " VERSION) &&
        h5_write_text(writer->file, "default", "entry") &&
        h5_write_attribute(writer->file, H5_VERSION_ATTRIBUTE, H5T_NATIVE_INT, &version) &&
        h5_write_text(entry, "default", "data") && create_datasets(writer, data);
    return created || H5_FAIL(error, WRITE, "its datasets cannot be created");
}

Writer *writer_new(const char *path, const GstReticleLayout *layout, const GstStructure *series,
                   ReticleError *error)
{
    H5_LOCK_SCOPE;
    Writer *writer = g_new0(Writer, 1);
    writer->layout = *layout;
    writer->series = series ? gst_structure_copy(series) : NULL;
    writer->file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    if (writer->file > 0 ? create_tree(writer, error)
                         : H5_FAIL(error, WRITE, "it cannot be created"))
        return writer;
    writer_finish(writer, NULL);
    return NULL;
}

bool writer_accepts(const Writer *writer, const GstReticleLayout *layout)
{
    return gst_reticle_layout_same_shape(&writer->layout, layout) &&
           reticle_sentinel_equal(writer->layout.sentinel, layout->sentinel) &&
           (writer->layout.media == GST_RETICLE_MEDIA_PROJECTION) ==
               (layout->media == GST_RETICLE_MEDIA_PROJECTION);
}

static bool grow(const Writer *writer, Dataset which, ReticleError *error)
{
    const hsize_t size[3] = {writer->n_written + 1, (hsize_t)writer->layout.height,
                             (hsize_t)writer->layout.width};
    return H5Dset_extent(writer->datasets[which], size) >= 0 ||
           H5_FAIL(error, WRITE, "writing failed");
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

/* Into a compressed dataset. Raw pixels are stored with the filter marked as skipped. */
static bool append_chunk(const Writer *writer, const void *bytes, size_t size, bool raw,
                         ReticleError *error)
{
    const hsize_t at[3] = {writer->n_written};
    return grow(writer, DATA, error) &&
           (H5Dwrite_chunk(writer->datasets[DATA], H5P_DEFAULT, raw, at, size, bytes) >= 0 ||
            H5_FAIL(error, WRITE, "writing failed"));
}

/* The frame's pixels, decoded and with no padding. */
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
    if (!gst_reticle_codec_ensure(&writer->codec, error))
        return NULL;
    return reticle_bslz4_decode(writer->codec, frame->map.data, frame->map.size, pixels, n_pixels,
                                pixel_size, 1, error)
               ? pixels
               : NULL;
}

bool writer_add_frame(Writer *writer, const GstReticleLayout *layout, const GstReticleFrame *frame,
                      ReticleError *error)
{
    const size_t n_pixels = gst_reticle_layout_pixels(layout),
                 pixel_size = gst_reticle_layout_pixel_size(layout);
    const bool compressed_file = writer->layout.media == GST_RETICLE_MEDIA_BSLZ4;
    const bool as_it_is = compressed_file && layout->media == GST_RETICLE_MEDIA_BSLZ4;
    const void *bytes = as_it_is ? frame->map.data : packed_pixels(writer, layout, frame, error);
    if (as_it_is ? !reticle_bslz4_check(bytes, frame->map.size, n_pixels, pixel_size, error)
                 : !bytes)
        return false;

    H5_LOCK_SCOPE;
    const bool written =
        compressed_file
            ? append_chunk(writer, bytes, as_it_is ? frame->map.size : n_pixels * pixel_size,
                           !as_it_is, error)
            : append(writer, DATA, bytes, error);
    writer->n_written += written;
    return written;
}

/* The dataset begins with the first shadow. A projection that has none reads as zeros there. */
static bool add_shadow(Writer *writer, GstBuffer *shadow, ReticleError *error)
{
    g_auto(GstReticleBytes) held = {0};
    const void *marks = gst_reticle_bytes_map(&held, shadow, GST_MAP_READ);
    if (!marks)
        return writer->datasets[SHADOW] <= 0 || grow(writer, SHADOW, error);
    g_auto(H5Id) group = H5Gopen2(writer->file, "/entry/data", H5P_DEFAULT);
    if (writer->datasets[SHADOW] <= 0 &&
        !create_dataset(writer, group, SHADOW, "shadow", H5T_STD_U8LE, true))
        return H5_FAIL(error, WRITE, "writing failed");
    gst_buffer_replace(&writer->shadow, shadow);
    return append(writer, SHADOW, marks, error);
}

bool writer_add_projection(Writer *writer, const GstReticleFrame *frame,
                           const GstReticleProjectionFacts *facts, ReticleError *error)
{
    H5_LOCK_SCOPE;
    const ReticleProjection *projection = &frame->projection;
    const bool written = append(writer, SUM, projection->sum, error) &&
                         append(writer, MAXIMUM, projection->max, error) &&
                         append(writer, COUNT, projection->count, error) &&
                         append(writer, FRAMES, &facts->frames, error) &&
                         append(writer, MISSING, &facts->missing, error) &&
                         add_shadow(writer,
                                    gst_reticle_shadow_get(
                                        frame->buffer, gst_reticle_layout_pixels(&writer->layout)),
                                    error);
    writer->n_written += written;
    return written;
}

bool writer_finish(Writer *writer, ReticleError *error)
{
    H5_LOCK_SCOPE;
    bool whole = writer->file > 0 && description_write(writer->file, &writer->layout,
                                                       writer->series, writer->shadow, error);
    for (int which = 0; which < N_DATASETS; which++)
        if (writer->datasets[which] > 0 && H5Dclose(writer->datasets[which]) < 0)
            whole = H5_FAIL(error, WRITE, "writing failed");
    if (writer->file > 0 && H5Fclose(writer->file) < 0)
        whole = H5_FAIL(error, WRITE, "writing failed");
    reticle_bslz4_free(writer->codec);
    reticle_scratch_clear(&writer->pixels);
    gst_clear_structure(&writer->series);
    gst_clear_buffer(&writer->shadow);
    g_free(writer);
    return whole;
}
