/* Decodes a sound grey or colour JPEG file with libjpeg, straight into planes. GraphicsMagick takes
 * twice as long, because it goes through 8 bytes for each pixel. */
#include "imageio/decoders.h"

#include <jpeglib.h>
#include <setjmp.h>

#define EXIF_MARKER (JPEG_APP0 + 1)

static void give_up(j_common_ptr decoder)
{
    longjmp(decoder->client_data, 1);
}

/* A level below 0 is a warning, which may mean lost pixels. */
static void on_message(j_common_ptr decoder, int level)
{
    if (level < 0)
        give_up(decoder);
}

static bool read_pixels(j_decompress_ptr decoder, FILE *file, Picture *picture, bool *has_exif)
{
    jpeg_create_decompress(decoder);
    jpeg_stdio_src(decoder, file);
    jpeg_save_markers(decoder, EXIF_MARKER, 1);
    jpeg_read_header(decoder, TRUE);
    const int n_planes = decoder->num_components;
    if ((decoder->out_color_space != JCS_GRAYSCALE && decoder->out_color_space != JCS_RGB) ||
        !picture_alloc(picture, decoder->image_width, decoder->image_height, n_planes,
                       RETICLE_FORMAT_U8, NULL))
        return false;
    *has_exif = decoder->marker_list != NULL;
    /* A density of 1 stands for none. */
    if (decoder->X_density != 1 && decoder->Y_density != 1)
        picture_set_resolution(picture, decoder->X_density, decoder->Y_density);
    jpeg_start_decompress(decoder);
    JSAMPARRAY row = decoder->mem->alloc_sarray((j_common_ptr)decoder, JPOOL_IMAGE,
                                                decoder->output_width * (unsigned)n_planes, 1);
    for (int y = 0; y < picture->planes[0].height; y++) {
        jpeg_read_scanlines(decoder, row, 1);
        picture_set_row(picture, y, *row);
    }
    jpeg_finish_decompress(decoder);
    return true;
}

static bool try_reading(j_decompress_ptr decoder, FILE *file, Picture *picture, bool *has_exif)
{
    if (setjmp(decoder->client_data))
        return false;
    return read_pixels(decoder, file, picture, has_exif);
}

bool picture_try_jpeg(FILE *file, Picture *picture, bool *has_exif)
{
    jmp_buf way_out;
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct decoder = {.err = jpeg_std_error(&errors),
                                             .client_data = way_out};
    errors.error_exit = give_up;
    errors.emit_message = on_message;
    const bool was_read = try_reading(&decoder, file, picture, has_exif);
    jpeg_destroy_decompress(&decoder);
    return was_read;
}
