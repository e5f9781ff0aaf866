/* Decodes the luma of JPEG files with libjpeg. GdkPixbuf would fill the rest of a truncated file
 * with grey, and report no error. */
#include <setjmp.h>
#include <stdio.h>

/* jpeglib.h needs stdio.h before it, and jerror.h needs jpeglib.h. */
#include <jpeglib.h>

#include <jerror.h>

#include "imageio/decoders.h"

typedef struct {
    struct jpeg_error_mgr manager;
    jmp_buf exit;
    ReticleError *error;
} JpegErrors;

static void on_jpeg_error(j_common_ptr jpeg)
{
    JpegErrors *errors = (JpegErrors *)jpeg->err;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    reticle_error_set(errors->error, RETICLE_ERROR_DAMAGED,
                      "the JPEG file is cut off, damaged or not grey or RGB (%s)", message);
    longjmp(errors->exit, 1);
}

/* libjpeg only warns about missing or corrupt pixel data. Here those warnings are errors. */
static void on_jpeg_message(j_common_ptr jpeg, int level)
{
    const int code = jpeg->err->msg_code;
    if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
        code == JWRN_MUST_RESYNC)
        on_jpeg_error(jpeg);
}

/* on_jpeg_error() leaves with longjmp(), so this function owns nothing that must be freed. */
static bool decode(j_decompress_ptr jpeg, FILE *file, Picture *picture, JpegErrors *errors)
{
    if (setjmp(errors->exit))
        return false;
    jpeg_create_decompress(jpeg);
    jpeg_stdio_src(jpeg, file);
    jpeg_read_header(jpeg, TRUE);
    if (!picture_alloc(picture, jpeg->image_width, jpeg->image_height, 1, RETICLE_FORMAT_U8,
                       errors->error))
        return false;
    jpeg->out_color_space = JCS_GRAYSCALE;
    jpeg_start_decompress(jpeg);
    while (jpeg->output_scanline < jpeg->output_height)
        jpeg_read_scanlines(
            jpeg, &(JSAMPROW){reticle_image_row(&picture->samples, (int)jpeg->output_scanline)}, 1);
    return true;
}

bool picture_decode_jpeg(FILE *file, Picture *picture, ReticleError *error)
{
    JpegErrors errors = {.error = error};
    struct jpeg_decompress_struct jpeg = {.err = jpeg_std_error(&errors.manager)};
    errors.manager.error_exit = on_jpeg_error;
    errors.manager.emit_message = on_jpeg_message;
    const bool decoded = decode(&jpeg, file, picture, &errors);
    jpeg_destroy_decompress(&jpeg);
    return decoded;
}
