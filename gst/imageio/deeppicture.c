#include "imageio/deeppicture.h"

#include <tiffio.h>

#include "core/convert.h"
#include "core/memory.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TIFF, TIFFClose)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TIFFOpenOptions, TIFFOpenOptionsFree)

__attribute__((format(printf, 4, 0))) static int
on_tiff_message(TIFF *tiff, void *error, const char *module, const char *format, va_list arguments)
{
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    reticle_error_set(error, RETICLE_ERROR_DAMAGED, "the TIFF file is cut off or damaged (%s)",
                      message);
    return 1;
}

static uint16_t short_tag(TIFF *tiff, uint32_t tag, uint16_t otherwise)
{
    TIFFGetField(tiff, tag, &otherwise);
    return otherwise;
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
    /* In samples, with rows packed as libtiff writes them. */
    const ReticleImage from = reticle_image_packed(
        tile.samples.data, tile.samples.width * tile.channels, (int)height, RETICLE_FORMAT_U16);
    ReticleImage all = picture->samples;
    all.width *= picture->channels;
    for (int y = 0; y < all.height; y += from.height) {
        for (int x = 0; x < all.width; x += from.width) {
            if (TIFFReadTile(tiff, from.data, (uint32_t)(x / tile.channels), (uint32_t)y, 0, 0) < 0)
                return false;
            const int across = MIN(from.width, all.width - x),
                      down = MIN(from.height, all.height - y);
            const ReticleImage used = reticle_image_crop(&from, 0, 0, across, down),
                               to = reticle_image_crop(&all, x, y, across, down);
            reticle_convert_copy(&used, &to);
        }
    }
    return true;
}

bool picture_read_deep_tiff(const char *path, Picture *picture, ReticleError *error)
{
    reticle_error_set(error, RETICLE_ERROR_DAMAGED, "the TIFF file is cut off or damaged");
    g_autoptr(TIFFOpenOptions) options = TIFFOpenOptionsAlloc();
    if (!options)
        return RETICLE_FAIL(error, NO_MEMORY, "out of memory");
    TIFFOpenOptionsSetErrorHandlerExtR(options, on_tiff_message, error);
    TIFFOpenOptionsSetWarningHandlerExtR(options, on_tiff_message, NULL);
    g_autoptr(TIFF) tiff = TIFFOpenExt(path, "rm", options);
    if (!tiff)
        return false;
    const int bits = short_tag(tiff, TIFFTAG_BITSPERSAMPLE, 1),
              channels = short_tag(tiff, TIFFTAG_SAMPLESPERPIXEL, 1),
              meaning = short_tag(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    if (bits <= 8)
        return true;
    if (bits != 16 || channels < 1 || channels > 4 ||
        meaning != (channels < 3 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB) ||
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

/* The next character, where a comment counts as the line's end. */
static int next_character(FILE *file)
{
    int c = fgetc(file);
    if (c == '#')
        while (c != '\n' && c != '\r' && c != EOF)
            c = fgetc(file);
    return c;
}

/* Takes the one character after the number too. Returns -1 if there is no number. */
static int read_number(FILE *file)
{
    int c = next_character(file), number = -1;
    while (g_ascii_isspace(c))
        c = next_character(file);
    for (; g_ascii_isdigit(c); c = next_character(file))
        number = 10 * CLAMP(number, 0, G_MAXINT / 10 - 1) + (c - '0');
    return c == EOF || g_ascii_isspace(c) ? number : -1;
}

static bool read_pgm_row(FILE *file, bool is_text, uint16_t *row, int width)
{
    if (!is_text)
        return fread(row, sizeof *row, (size_t)width, file) == (size_t)width;
    for (int x = 0; x < width; x++) {
        const int number = read_number(file);
        if (number < 0 || number > G_MAXUINT16)
            return false;
        row[x] = (uint16_t)number;
    }
    return true;
}

bool picture_read_deep_pgm(FILE *file, Picture *picture, ReticleError *error)
{
    const int kind = fgetc(file) == 'P' ? fgetc(file) : EOF;
    if (kind != '2' && kind != '5')
        return true;
    const int width = read_number(file), height = read_number(file), most = read_number(file);
    if (width < 1 || height < 1 || most < 1 || most > G_MAXUINT16)
        return RETICLE_FAIL(error, DAMAGED, "the PGM header is cut off or damaged");
    if (most <= G_MAXUINT8)
        return true;
    if (!picture_alloc(picture, (uint32_t)width, (uint32_t)height, 1, RETICLE_FORMAT_U16, error))
        return false;
    for (int y = 0; y < height; y++)
        if (!read_pgm_row(file, kind == '2', reticle_image_row(&picture->samples, y), width))
            return RETICLE_FAIL(error, DAMAGED, "the PGM file is cut off or damaged in row %d", y);
    if (kind == '2')
        return true;
    /* As when a header's line ends in CR LF: every sample would be a byte off. */
    char more[2];
    if (fread(more, 1, sizeof more, file) == 1)
        return RETICLE_FAIL(
            error, DAMAGED,
            "the PGM file is a byte too long; its header must end in one character");
    reticle_convert_swap16(&picture->samples, &picture->samples);
    return true;
}
