/* Decodes 16-bit TIFF files with libtiff. GdkPixbuf would keep only the high byte of each sample.
 */
#include <tiffio.h>

#include "core/convert.h"
#include "imageio/decoders.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TIFF, TIFFClose)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TIFFOpenOptions, TIFFOpenOptionsFree)

/* Stores a message of libtiff in `error`. For warnings that is NULL, which discards them. */
__attribute__((format(printf, 4, 0))) static int
on_tiff_message(TIFF *tiff, void *error, const char *module, const char *format, va_list arguments)
{
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    reticle_error_set(error, RETICLE_ERROR_DAMAGED, "the TIFF file is cut off or damaged (%s)",
                      message);
    return 1; /* keeps libtiff from printing it */
}

static uint16_t short_tag(TIFF *tiff, uint32_t tag, uint16_t fallback)
{
    TIFFGetField(tiff, tag, &fallback);
    return fallback;
}

static uint32_t long_tag(TIFF *tiff, uint32_t tag)
{
    uint32_t value = 0;
    TIFFGetField(tiff, tag, &value);
    return value;
}

static bool read_tiles(TIFF *tiff, const Picture *picture, ReticleError *error)
{
    const uint32_t width = long_tag(tiff, TIFFTAG_TILEWIDTH),
                   height = long_tag(tiff, TIFFTAG_TILELENGTH);
    g_auto(Picture) tile = {0};
    if (!picture_alloc(&tile, width, height, picture->channels, RETICLE_FORMAT_U16, error))
        return false;
    /* The widths of these views count samples. libtiff writes a tile with no row padding. */
    const ReticleImage from = reticle_image_packed(
        tile.samples.data, tile.samples.width * tile.channels, (int)height, RETICLE_FORMAT_U16);
    ReticleImage all = picture->samples;
    all.width *= picture->channels;
    for (int y = 0; y < all.height; y += from.height) {
        for (int x = 0; x < all.width; x += from.width) {
            if (TIFFReadTile(tiff, from.data, (uint32_t)(x / tile.channels), (uint32_t)y, 0, 0) < 0)
                return false;
            const int n_columns = MIN(from.width, all.width - x),
                      n_rows = MIN(from.height, all.height - y);
            const ReticleImage used = reticle_image_crop(&from, 0, 0, n_columns, n_rows),
                               to = reticle_image_crop(&all, x, y, n_columns, n_rows);
            reticle_convert_copy(&used, &to);
        }
    }
    return true;
}

static bool decode(const char *path, Picture *picture, ReticleError *error)
{
    g_autoptr(TIFFOpenOptions) options = TIFFOpenOptionsAlloc();
    if (!options)
        return RETICLE_FAIL(error, NO_MEMORY, "out of memory");
    TIFFOpenOptionsSetErrorHandlerExtR(options, on_tiff_message, error);
    TIFFOpenOptionsSetWarningHandlerExtR(options, on_tiff_message, NULL);
    /* "m" turns off memory mapping, which would crash if the file shrank meanwhile. */
    g_autoptr(TIFF) tiff = TIFFOpenExt(path, "rm", options);
    if (!tiff)
        return false;
    const int bits = short_tag(tiff, TIFFTAG_BITSPERSAMPLE, 1),
              channels = short_tag(tiff, TIFFTAG_SAMPLESPERPIXEL, 1),
              photometric = short_tag(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    if (bits <= 8)
        return true;
    if (bits != 16 || channels < 1 || channels > 4 ||
        photometric != (channels < 3 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB) ||
        short_tag(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT) != SAMPLEFORMAT_UINT ||
        short_tag(tiff, TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT) != ORIENTATION_TOPLEFT ||
        (channels > 1 &&
         short_tag(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) != PLANARCONFIG_CONTIG))
        return RETICLE_FAIL(error, UNSUPPORTED,
                            "a TIFF picture of more than 8 bits must be unsigned 16-bit grey or "
                            "RGB, interleaved and upright; save it as such, or as PNG");
    if (!picture_alloc(picture, long_tag(tiff, TIFFTAG_IMAGEWIDTH),
                       long_tag(tiff, TIFFTAG_IMAGELENGTH), channels, RETICLE_FORMAT_U16, error))
        return false;
    if (TIFFIsTiled(tiff))
        return read_tiles(tiff, picture, error);
    for (int y = 0; y < picture->samples.height; y++)
        if (TIFFReadScanline(tiff, reticle_image_row(&picture->samples, y), (uint32_t)y, 0) < 0)
            return false;
    return true;
}

bool picture_decode_tiff16(const char *path, Picture *picture, ReticleError *error)
{
    /* libtiff can fail with no message, and can report an error and then succeed. The caller's
     * error is written only on failure. */
    ReticleError cause;
    reticle_error_set(&cause, RETICLE_ERROR_DAMAGED, "the TIFF file is cut off or damaged");
    if (decode(path, picture, &cause))
        return true;
    if (error)
        *error = cause;
    return false;
}
