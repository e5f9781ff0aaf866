/* Reads the TIFF files of detectors with libtiff, and the headers that a PILATUS and a MarCCD put
 * in them. Rows come in the order in which they are stored, whatever the Orientation tag says, as
 * in fabio and DIALS. */
#include <math.h>
#include <tiffio.h>

#include "core/convert.h"
#include "core/memory.h"
#include "frameio/formats.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TIFF, TIFFClose)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TIFFOpenOptions, TIFFOpenOptionsFree)

/* The most directories that are searched for a second frame among thumbnails. */
#define MAX_DIRECTORIES 16

/* A file in memory, as libtiff's client. */
typedef struct {
    ByteSpan file;
    uint64_t position;
    ReticleError cause; /* the last error that libtiff has reported */
} Source;

static tmsize_t source_read(thandle_t handle, void *bytes, tmsize_t size)
{
    Source *source = handle;
    const ByteSpan rest = byte_span_from(source->file, MIN(source->position, source->file.size));
    const size_t length = MIN((size_t)size, rest.size);
    memcpy(bytes, rest.data, length);
    source->position += length;
    return (tmsize_t)length;
}

static tmsize_t source_write(thandle_t handle, void *bytes, tmsize_t size)
{
    return -1;
}

static toff_t source_seek(thandle_t handle, toff_t offset, int whence)
{
    Source *source = handle;
    if (whence == SEEK_CUR)
        offset += source->position;
    else if (whence == SEEK_END)
        offset += source->file.size;
    return source->position = offset;
}

static int source_close(thandle_t handle)
{
    return 0;
}

static toff_t source_size(thandle_t handle)
{
    return ((Source *)handle)->file.size;
}

static int source_map(thandle_t handle, void **base, toff_t *size)
{
    *base = (void *)((Source *)handle)->file.data;
    *size = source_size(handle);
    return 1;
}

/* Stores a message of libtiff in `error`. For warnings that is NULL, which discards them. */
__attribute__((format(printf, 4, 0))) static int
on_message(TIFF *tiff, void *error, const char *module, const char *format, va_list arguments)
{
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    reticle_error_set(error, RETICLE_ERROR_DAMAGED, "it is cut off or damaged (%s)", message);
    return 1; /* keeps libtiff from printing it */
}

static TIFF *source_open(Source *source, ByteSpan file)
{
    *source = (Source){.file = file};
    reticle_error_set(&source->cause, RETICLE_ERROR_DAMAGED, "it is cut off or damaged");
    g_autoptr(TIFFOpenOptions) options = TIFFOpenOptionsAlloc();
    if (!options)
        return NULL;
    TIFFOpenOptionsSetErrorHandlerExtR(options, on_message, &source->cause);
    TIFFOpenOptionsSetWarningHandlerExtR(options, on_message, NULL);
    /* "c" leaves the strips as they are stored, so that their sizes can be checked. */
    return TIFFClientOpenExt("TIFF", "rc", source, source_read, source_write, source_seek,
                             source_close, source_size, source_map, NULL, options);
}

static bool fail_from(const Source *source, ReticleError *error)
{
    *error = source->cause;
    return false;
}

static uint16_t short_tag(TIFF *tiff, uint32_t tag)
{
    uint16_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

static uint32_t long_tag(TIFF *tiff, uint32_t tag)
{
    uint32_t value = 0;
    TIFFGetField(tiff, tag, &value);
    return value;
}

/* Returns "" if the tag is absent. */
static const char *text_tag(TIFF *tiff, uint32_t tag)
{
    const char *value = NULL;
    return TIFFGetField(tiff, tag, &value) && value ? value : "";
}

static bool read_layout(TIFF *tiff, FrameHeader *header, ReticleError *error)
{
    const int bits = short_tag(tiff, TIFFTAG_BITSPERSAMPLE),
              sample_format = short_tag(tiff, TIFFTAG_SAMPLEFORMAT),
              compression = short_tag(tiff, TIFFTAG_COMPRESSION);
    if (short_tag(tiff, TIFFTAG_SAMPLESPERPIXEL) != 1)
        return RETICLE_FAIL(error, UNSUPPORTED,
                            "it has %d values for each pixel, and a frame has one",
                            short_tag(tiff, TIFFTAG_SAMPLESPERPIXEL));
    if (long_tag(tiff, TIFFTAG_IMAGEDEPTH) > 1)
        return RETICLE_FAIL(error, UNSUPPORTED, SEVERAL_FRAMES);
    if (!TIFFIsCODECConfigured((uint16_t)compression))
        return RETICLE_FAIL(error, UNSUPPORTED, "its packing, TIFF compression %d, cannot be read",
                            compression);
    char kind = 'u';
    if (sample_format == SAMPLEFORMAT_INT)
        kind = 'i';
    else if (sample_format == SAMPLEFORMAT_IEEEFP)
        kind = 'f';
    /* Masks are often saved with one bit for each pixel, which becomes a byte. */
    if (sample_format > SAMPLEFORMAT_VOID || (bits != 1 && bits % 8 != 0) ||
        !frame_header_set_format(header, kind, (size_t)(bits + 7) / 8))
        return RETICLE_FAIL(error, UNSUPPORTED,
                            "pixels of %d bits in TIFF's sample format %d cannot be read", bits,
                            sample_format);
    return frame_header_set_size(header, long_tag(tiff, TIFFTAG_IMAGEWIDTH),
                                 long_tag(tiff, TIFFTAG_IMAGELENGTH), error);
}

/* libtiff reads an uncompressed strip that is too long with no error, although the image is then
 * sheared or incomplete. */
static bool check_strips(TIFF *tiff, ByteSpan file, const FrameHeader *header, ReticleError *error)
{
    const uint32_t n = TIFFIsTiled(tiff) ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
    const bool is_plain =
        !TIFFIsTiled(tiff) && short_tag(tiff, TIFFTAG_COMPRESSION) == COMPRESSION_NONE;
    const uint64_t needed = TIFFStripSize64(tiff), row_size = TIFFScanlineSize64(tiff);
    for (uint32_t i = 0; i < n; i++) {
        const uint64_t offset = TIFFGetStrileOffset(tiff, i),
                       size = TIFFGetStrileByteCount(tiff, i);
        if (size == 0 || offset > file.size || size > file.size - offset)
            return RETICLE_FAIL(error, DAMAGED,
                                "it is cut off, or its header is wrong: its %dx%d pixels are not "
                                "all within its %zu bytes",
                                header->width, header->height, file.size);
        if (is_plain && size >= needed + MIN(row_size, (uint64_t)header->height + 4))
            return RETICLE_FAIL(error, DAMAGED,
                                "its header disagrees with its data: a strip of %" G_GUINT64_FORMAT
                                " bytes has %" G_GUINT64_FORMAT,
                                needed, size);
    }
    return true;
}

static bool has_second_frame(TIFF *tiff)
{
    /* ImageJ writes one directory for a large stack, and gives its length in the description. */
    const char *images = strstr(text_tag(tiff, TIFFTAG_IMAGEDESCRIPTION), "\nimages=");
    if (images && g_ascii_strtoll(images + strlen("\nimages="), NULL, 10) > 1)
        return true;
    for (int i = 1; i < MAX_DIRECTORIES && !TIFFLastDirectory(tiff) && TIFFReadDirectory(tiff); i++)
        if (!(long_tag(tiff, TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)))
            return true;
    return false;
}

/* MarCCD's header lies between the TIFF directory and the pixels. These are the offsets in the file
 * of its 32-bit fields. */
enum {
    MAR_WIDTH = 1104,
    MAR_HEIGHT = 1108,
    MAR_BYTES_PER_PIXEL = 1112,
    MAR_SATURATION = 1128,
    MAR_DISTANCE = 1664,      /* micrometres */
    MAR_BEAM_X = 1668,        /* thousandths of a pixel */
    MAR_BEAM_Y = 1672,        /* the same */
    MAR_EXPOSURE_TIME = 1680, /* milliseconds */
    MAR_TWO_THETA = 1692,     /* thousandths of a degree */
    MAR_START_DISTANCE = 1720,
    MAR_PIXEL_SIZE_X = 1796, /* nanometres */
    MAR_PIXEL_SIZE_Y = 1800,
    MAR_WAVELENGTH = 1932, /* femtometres */
    MAR_END = 4096,
};

static int32_t mar_field(ByteSpan file, bool big_endian, size_t offset)
{
    int32_t value;
    memcpy(&value, file.data + offset, sizeof value);
    return big_endian ? GINT32_FROM_BE(value) : value;
}

/* The header has no magic number, but it repeats the size that the TIFF directory gives. */
static bool has_mar_header(ByteSpan file, bool big_endian, const FrameHeader *header)
{
    return file.size >= MAR_END && mar_field(file, big_endian, MAR_WIDTH) == header->width &&
           mar_field(file, big_endian, MAR_HEIGHT) == header->height &&
           (size_t)mar_field(file, big_endian, MAR_BYTES_PER_PIXEL) ==
               reticle_format_info(header->format)->size;
}

static void read_mar_header(ByteSpan file, bool big_endian, FrameHeader *header)
{
    const int32_t distance = mar_field(file, big_endian, MAR_DISTANCE);
    header->distance =
        (distance ? distance : mar_field(file, big_endian, MAR_START_DISTANCE)) / 1e6;
    header->pixel_size_x = mar_field(file, big_endian, MAR_PIXEL_SIZE_X) / 1e9;
    header->pixel_size_y = mar_field(file, big_endian, MAR_PIXEL_SIZE_Y) / 1e9;
    header->wavelength = mar_field(file, big_endian, MAR_WAVELENGTH) / 1e5;
    header->count_time = mar_field(file, big_endian, MAR_EXPOSURE_TIME) / 1e3;
    header->beam_x = mar_field(file, big_endian, MAR_BEAM_X) / 1e3;
    header->beam_y = mar_field(file, big_endian, MAR_BEAM_Y) / 1e3;
    frame_header_note_two_theta(header, mar_field(file, big_endian, MAR_TWO_THETA) / 1e3);
    /* Some beamlines, at the ESRF among others, write the centre in mm. As pixels, it would then
     * lie near the first corner. DIALS makes the same guess. */
    if (header->beam_x > 0 && header->beam_x < header->width / 4.0 && header->beam_y > 0 &&
        header->beam_y < header->height / 4.0 && header->pixel_size_x > 0 &&
        header->pixel_size_y > 0) {
        const double x = header->beam_x / (1e3 * header->pixel_size_x),
                     y = header->beam_y / (1e3 * header->pixel_size_y);
        if (x < header->width && y < header->height) {
            header->beam_x = x;
            header->beam_y = y;
            frame_header_warn(header, "its header's beam centre is taken to be in mm; if it is in "
                                      "pixels, set beam-x and beam-y");
        }
    }
    /* This is the value that marks a pixel as saturated. */
    if (mar_field(file, big_endian, MAR_SATURATION) > 1)
        header->saturation_value = mar_field(file, big_endian, MAR_SATURATION) - 1;
    frame_header_note_integrating(header);
}

static void read_experiment(TIFF *tiff, ByteSpan file, FrameHeader *header)
{
    const uint64_t pixels_offset = TIFFGetStrileOffset(tiff, 0);
    header->text = (ByteSpan){file.data, MIN(pixels_offset, MAR_END)};
    for (int big_endian = 0; big_endian <= 1 && pixels_offset >= MAR_END; big_endian++) {
        if (has_mar_header(file, big_endian, header)) {
            read_mar_header(file, big_endian, header);
            return;
        }
    }
    frame_header_note_detector(header, text_tag(tiff, TIFFTAG_MODEL));
    pilatus_read_header(text_tag(tiff, TIFFTAG_IMAGEDESCRIPTION), header);
}

bool tiff_parse(ByteSpan file, FrameHeader *header, ReticleError *error)
{
    Source source;
    g_autoptr(TIFF) tiff = source_open(&source, file);
    if (!tiff)
        return fail_from(&source, error);
    if (!read_layout(tiff, header, error) || !check_strips(tiff, file, header, error))
        return false;
    header->packing = PACKING_TIFF;
    header->data = file;
    read_experiment(tiff, file, header);
    if (has_second_frame(tiff))
        return RETICLE_FAIL(error, UNSUPPORTED, SEVERAL_FRAMES);
    return true;
}

/* Decoding */

/* Fills `rows`, which have room for `size` bytes with no padding, from the strips. */
static bool read_strips(TIFF *tiff, uint8_t *rows, size_t size)
{
    for (uint32_t strip = 0; size > 0; strip++) {
        const tmsize_t length = TIFFReadEncodedStrip(tiff, strip, rows, (tmsize_t)size);
        if (length <= 0)
            return false;
        rows += length;
        size -= (size_t)length;
    }
    return true;
}

/* `rows` is a U8 view of the bytes of the image's rows. */
static bool read_tiles(TIFF *tiff, const FrameHeader *header, const ReticleImage *rows,
                       ReticleError *error)
{
    const int64_t width = long_tag(tiff, TIFFTAG_TILEWIDTH),
                  height = long_tag(tiff, TIFFTAG_TILELENGTH), row_size = TIFFTileRowSize(tiff);
    ReticleImage tile;
    if (width == 0 || width * short_tag(tiff, TIFFTAG_BITSPERSAMPLE) % 8 != 0 ||
        TIFFTileSize(tiff) != row_size * height ||
        !reticle_image_check_size(row_size, height, NULL) ||
        !reticle_image_alloc(&tile, (int)row_size, (int)height, RETICLE_FORMAT_U8, error))
        return false;
    bool ok = true;
    for (int64_t y = 0; ok && y < header->height; y += height) {
        for (int64_t x = 0; ok && x < header->width; x += width) {
            ok = TIFFReadTile(tiff, tile.data, (uint32_t)x, (uint32_t)y, 0, 0) >= 0;
            const int left = (int)(x / width * row_size),
                      n_bytes = MIN(tile.width, rows->width - left),
                      n_rows = MIN(tile.height, rows->height - (int)y);
            const ReticleImage from = reticle_image_crop(&tile, 0, 0, n_bytes, n_rows),
                               to = reticle_image_crop(rows, left, (int)y, n_bytes, n_rows);
            reticle_convert_copy(&from, &to);
        }
    }
    reticle_free(tile.data);
    return ok;
}

bool tiff_decode(const FrameHeader *header, const ReticleImage *image, ReticleError *error)
{
    Source source;
    g_autoptr(TIFF) tiff = source_open(&source, header->data);
    const tmsize_t row_size = tiff ? TIFFScanlineSize(tiff) : 0;
    if (row_size <= 0 || row_size > INT_MAX)
        return fail_from(&source, error);
    /* Pixels of 1 bit and integers of 64 are converted from a copy. */
    const bool is_direct = row_size == image->stride && short_tag(tiff, TIFFTAG_BITSPERSAMPLE) > 1;
    void *copy = is_direct ? NULL : reticle_alloc((size_t)row_size, (size_t)image->height, error);
    if (!is_direct && !copy)
        return false;
    const ReticleImage rows = reticle_image_packed(is_direct ? image->data : copy, (int)row_size,
                                                   image->height, RETICLE_FORMAT_U8);
    bool ok = TIFFIsTiled(tiff)
                  ? read_tiles(tiff, header, &rows, &source.cause)
                  : read_strips(tiff, rows.data, (size_t)row_size * (size_t)rows.height);
    if (!ok)
        fail_from(&source, error);
    else if (header->storage.is_64_bit)
        ok = reticle_unpack_pixels(copy, header->storage, image, error);
    else if (!is_direct)
        reticle_unpack_bits(copy, image);
    reticle_free(copy);
    return ok;
}
