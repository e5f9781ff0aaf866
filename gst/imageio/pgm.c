/* Decodes 16-bit PGM files, both plain (P2) and binary (P5). GdkPixbuf would keep only the high
 * byte of each sample. */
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

bool picture_decode_pgm16(FILE *file, Picture *picture, ReticleError *error)
{
    const int kind = fgetc(file) == 'P' ? fgetc(file) : EOF;
    if (kind != '2' && kind != '5')
        return true;
    const int width = read_number(file), height = read_number(file), max_value = read_number(file);
    if (width < 1 || height < 1 || max_value < 1 || max_value > G_MAXUINT16)
        return RETICLE_FAIL(error, DAMAGED, "the PGM header is cut off or damaged");
    if (max_value <= G_MAXUINT8)
        return true;
    if (!picture_alloc(picture, (uint32_t)width, (uint32_t)height, 1, RETICLE_FORMAT_U16, error))
        return false;
    for (int y = 0; y < height; y++)
        if (!read_pgm_row(file, kind == '2', reticle_image_row(&picture->samples, y), width))
            return RETICLE_FAIL(error, DAMAGED, "the PGM file is cut off or damaged in row %d", y);
    if (kind == '2')
        return true;
    /* One byte left over means that the header ended in CR LF, so every sample is misaligned. */
    char more[2];
    if (fread(more, 1, sizeof more, file) == 1)
        return RETICLE_FAIL(
            error, DAMAGED,
            "the PGM file is a byte too long; its header must end in one character");
    reticle_convert_swap16(&picture->samples, &picture->samples);
    return true;
}
