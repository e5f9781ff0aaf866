/* Decodes PNG files with libpng. GdkPixbuf would keep only the high byte of a 16-bit sample, and so
 * lose nearly all of a 10-bit camera's signal. */
#include <png.h>

#include "imageio/decoders.h"

static void on_png_error(png_structp png, png_const_charp message)
{
    reticle_error_set(png_get_error_ptr(png), RETICLE_ERROR_DAMAGED,
                      "the PNG file is cut off or damaged (%s)", message);
    png_longjmp(png, 1);
}

/* libpng warns about colour profiles and other metadata, which do not affect matching. */
static void on_png_warning(png_structp png, png_const_charp message)
{
}

/* libpng reports an error with longjmp(), so this function owns nothing that must be freed. */
static bool decode(png_structp png, png_infop info, Picture *picture, ReticleError *error)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    png_read_info(png, info);
    png_set_expand(png); /* palettes and depths below 8 bits become 8-bit samples */
    png_set_swap(png);   /* 16-bit samples become little-endian */
    const int n_passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);

    if (!picture_alloc(picture, png_get_image_width(png, info), png_get_image_height(png, info),
                       png_get_channels(png, info),
                       png_get_bit_depth(png, info) == 16 ? RETICLE_FORMAT_U16 : RETICLE_FORMAT_U8,
                       error))
        return false;
    for (int pass = 0; pass < n_passes; pass++)
        for (int y = 0; y < picture->samples.height; y++)
            png_read_row(png, reticle_image_row(&picture->samples, y), NULL);
    return true;
}

bool picture_decode_png(FILE *file, Picture *picture, ReticleError *error)
{
    png_structp png =
        png_create_read_struct(PNG_LIBPNG_VER_STRING, error, on_png_error, on_png_warning);
    png_infop info = png ? png_create_info_struct(png) : NULL;
    if (!info) {
        png_destroy_read_struct(&png, NULL, NULL);
        return RETICLE_FAIL(error, NO_MEMORY, "out of memory");
    }
    png_init_io(png, file);
    const bool decoded = decode(png, info, picture, error);
    png_destroy_read_struct(&png, &info, NULL);
    return decoded;
}
