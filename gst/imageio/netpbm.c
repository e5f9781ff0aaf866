/* Decodes PGM and PPM files, plain (P2, P3) and binary (P5, P6), with their grey levels as stored.
 * GraphicsMagick 1.3.40 turns a large binary file white if its largest value is 1023 or 4095, which
 * is how cameras of 10 and 12 bits save their frames. */
#include "camera/samples.h"
#include "core/convert.h"
#include "imageio/decoders.h"

/* Returns the next character. A comment is skipped up to the line break that ends it. */
static int next_character(FILE *file)
{
    int c = fgetc(file);
    if (c == '#')
        while (c != '\n' && c != '\r' && c != EOF)
            c = fgetc(file);
    return c;
}

/* Reads a decimal number and the one whitespace character after it. Returns -1 if there is no
 * number. A number too large for an int saturates. */
static int read_number(FILE *file)
{
    int c = next_character(file), number = -1;
    while (g_ascii_isspace(c))
        c = next_character(file);
    for (; g_ascii_isdigit(c); c = next_character(file))
        number = 10 * CLAMP(number, 0, G_MAXINT / 10 - 1) + (c - '0');
    return c == EOF || g_ascii_isspace(c) ? number : -1;
}

/* `row` is one row of interleaved samples, and its width counts samples. */
static bool read_row(FILE *file, bool is_text, const ReticleImage *row)
{
    const ReticleFormatInfo *format = reticle_format_info(row->format);
    if (!is_text) {
        if (fread(row->data, format->size, (size_t)row->width, file) != (size_t)row->width)
            return false;
        if (row->format == RETICLE_FORMAT_U16)
            reticle_convert_swap16(row, row);
        return true;
    }
    for (size_t x = 0; x < (size_t)row->width; x++) {
        const int number = read_number(file);
        if (number < 0 || number > format->highest)
            return false;
        memcpy((char *)row->data + x * format->size, &number, format->size);
    }
    return true;
}

bool picture_decode_netpbm(FILE *file, Picture *picture, ReticleError *error)
{
    const int kind = fgetc(file) == 'P' ? fgetc(file) : EOF;
    const bool is_text = kind == '2' || kind == '3';
    const int n_planes = kind == '3' || kind == '6' ? 3 : 1;
    const char *name = n_planes == 3 ? "PPM" : "PGM";
    const int width = read_number(file), height = read_number(file), max_value = read_number(file);
    if (width < 1 || height < 1 || max_value < 1 || max_value > G_MAXUINT16)
        return RETICLE_FAIL(error, DAMAGED, "the %s header is cut off or damaged; " PICTURE_ADVICE,
                            name);
    const ReticleFormat format = max_value > G_MAXUINT8 ? RETICLE_FORMAT_U16 : RETICLE_FORMAT_U8;
    if (!picture_alloc(picture, width, height, n_planes, format, error))
        return false;

    g_autoptr(GByteArray) samples =
        g_byte_array_sized_new((guint)(width * n_planes) * sizeof(uint16_t));
    for (int y = 0; y < height; y++) {
        /* A grey row is read straight into its plane. */
        const ReticleImage row = reticle_image_packed(
            n_planes == 1 ? reticle_image_row(picture->planes, y) : samples->data, width * n_planes,
            1, format);
        if (!read_row(file, is_text, &row))
            return RETICLE_FAIL(error, DAMAGED,
                                "the %s file is cut off or damaged in row %d; " PICTURE_ADVICE,
                                name, y);
        for (int c = 0; n_planes > 1 && c < n_planes; c++) {
            const ReticleImage to = reticle_image_crop(&picture->planes[c], 0, y, width, 1);
            reticle_samples_extract(&row, n_planes, c, &to);
        }
    }
    /* One byte left over means that the header ended in CR LF. Samples of one grey byte are then a
     * pixel late, and all others are misaligned. */
    char more[2];
    if (!is_text && (n_planes > 1 || format == RETICLE_FORMAT_U16) &&
        fread(more, 1, sizeof more, file) == 1)
        return RETICLE_FAIL(error, DAMAGED,
                            "the %s file is a byte too long; its header must end in one character",
                            name);
    return true;
}
