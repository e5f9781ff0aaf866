/* Decodes a sound PNG file of the common kinds with libpng, straight into planes. */
#include <png.h>

#include "imageio/decoders.h"

GBytes *picture_read_png_exif(FILE *file)
{
    /* A chunk is its length, its type, its data and a checksum. The first follows the signature. */
    const long signature_size = 8, checksum_size = 4;
    struct {
        guint32 length;
        char type[4];
    } chunk;
    if (fseek(file, signature_size, SEEK_SET) != 0)
        return NULL;
    while (fread(&chunk, sizeof chunk, 1, file) == 1) {
        const guint32 length = GUINT32_FROM_BE(chunk.length);
        /* Exif data is limited to what a JPEG segment holds. */
        if (memcmp(chunk.type, "eXIf", sizeof chunk.type) == 0 && length <= G_MAXUINT16) {
            void *data = g_malloc(length + 1);
            return g_bytes_new_take(data, fread(data, 1, length, file));
        }
        if (fseek(file, (long)length + checksum_size, SEEK_CUR) != 0)
            break;
    }
    return NULL;
}

static void give_up(png_structp decoder, const char *message)
{
    png_longjmp(decoder, 1);
}

/* Warnings concern colour profiles and the like, which do not affect matching. */
static void ignore_warning(png_structp decoder, const char *message)
{
}

/* ImageMagick and GraphicsMagick may store the orientation in a chunk of their own, or in a text.
 */
static int on_unknown_chunk(png_structp decoder, png_unknown_chunkp chunk)
{
    const bool is_critical = g_ascii_isupper(chunk->name[0]);
    return is_critical || memcmp(chunk->name, "orNT", 4) == 0 ? -1 : 1;
}

static bool has_profile_text(png_structp decoder, png_infop info)
{
    png_textp texts;
    const int n_texts = png_get_text(decoder, info, &texts, NULL);
    for (int i = 0; i < n_texts; i++)
        if (g_str_has_prefix(texts[i].key, "Raw profile type"))
            return true;
    return false;
}

static bool is_common(png_structp decoder, png_infop info)
{
    const int depth = png_get_bit_depth(decoder, info), type = png_get_color_type(decoder, info);
    return (depth == 8 || (depth == 16 && !(type & PNG_COLOR_MASK_ALPHA))) &&
           !(type & PNG_COLOR_MASK_PALETTE) && !png_get_valid(decoder, info, PNG_INFO_tRNS) &&
           png_get_interlace_type(decoder, info) == PNG_INTERLACE_NONE;
}

/* The caller frees `*row`, also after a jump out of this function. */
static bool read_pixels(png_structp decoder, png_infop info, Picture *picture, png_bytep *row)
{
    png_set_read_user_chunk_fn(decoder, NULL, on_unknown_chunk);
    png_read_info(decoder, info);
    const int type = png_get_color_type(decoder, info);
    const bool is_deep = png_get_bit_depth(decoder, info) == 16;
    if (!is_common(decoder, info) ||
        !picture_alloc(picture, png_get_image_width(decoder, info),
                       png_get_image_height(decoder, info), type & PNG_COLOR_MASK_COLOR ? 3 : 1,
                       is_deep ? RETICLE_FORMAT_U16 : RETICLE_FORMAT_U8, NULL) ||
        (type & PNG_COLOR_MASK_ALPHA && !picture_alloc_alpha(picture, NULL)))
        return false;
    png_uint_32 horizontal, vertical;
    if (png_get_pHYs(decoder, info, &horizontal, &vertical, NULL))
        picture_set_resolution(picture, horizontal, vertical);
    if (G_BYTE_ORDER == G_LITTLE_ENDIAN)
        png_set_swap(decoder);
    *row = g_malloc(png_get_rowbytes(decoder, info));
    for (int y = 0; y < picture->planes[0].height; y++) {
        png_read_row(decoder, *row, NULL);
        picture_set_row(picture, y, *row);
    }
    png_read_end(decoder, info);
    return !has_profile_text(decoder, info);
}

static bool try_reading(png_structp decoder, png_infop info, Picture *picture, png_bytep *row)
{
    if (setjmp(png_jmpbuf(decoder)))
        return false;
    return read_pixels(decoder, info, picture, row);
}

bool picture_try_png(FILE *file, Picture *picture)
{
    g_autoptr(GBytes) exif = picture_read_png_exif(file);
    if (exif || fseek(file, 0, SEEK_SET) != 0)
        return false;
    png_structp decoder =
        png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, give_up, ignore_warning);
    png_infop info = png_create_info_struct(decoder);
    png_init_io(decoder, file);
    png_bytep row = NULL;
    const bool was_read = info && try_reading(decoder, info, picture, &row);
    g_free(row);
    png_destroy_read_struct(&decoder, &info, NULL);
    return was_read;
}
