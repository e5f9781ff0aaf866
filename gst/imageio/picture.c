#include "imageio/picture.h"

#include <errno.h>
#include <png.h>
#include <stdio.h>
#include <sys/stat.h>

/* These need stdio.h before them. */
#include <jerror.h>
#include <jpeglib.h>

#include "core/convert.h"
#include "core/memory.h"
#include "imageio/deeppicture.h"
#include "pm2d/pyramid.h"

void picture_clear(Picture *picture)
{
    if (picture->pixbuf)
        g_object_unref(picture->pixbuf);
    else
        reticle_free(picture->samples.data);
}

static bool check_size(int64_t width, int64_t height, ReticleError *error)
{
    if (MAX(width, height) > RETICLE_PM2D_MAX_SIDE)
        return RETICLE_FAIL(error, TOO_LARGE, "the picture is past the limit of %d pixels a side",
                            RETICLE_PM2D_MAX_SIDE);
    return width * height <= RETICLE_MAX_PIXELS || reticle_image_check_size(width, height, error);
}

bool picture_alloc(Picture *picture, uint32_t width, uint32_t height, int channels,
                   ReticleFormat format, ReticleError *error)
{
    if (!check_size(width, height, error) ||
        !reticle_image_alloc(&picture->samples, (int)width * channels, (int)height, format, error))
        return false;
    picture->samples.width = (int)width;
    picture->channels = channels;
    return true;
}

static void on_png_error(png_structp png, png_const_charp message)
{
    reticle_error_set(png_get_error_ptr(png), RETICLE_ERROR_DAMAGED,
                      "the PNG file is cut off or damaged (%s)", message);
    png_longjmp(png, 1);
}

/* They concern colour profiles and the like, which leave edges where they are. */
static void on_png_warning(png_structp png, png_const_charp message)
{
}

static bool decode_png(png_structp png, png_infop info, Picture *picture, ReticleError *error)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    png_read_info(png, info);
    png_set_expand(png);
    png_set_swap(png);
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

/* Through libpng, because GdkPixbuf keeps only the top byte of 16, and so nothing of a 10-bit
 * camera. */
static bool read_png(FILE *file, Picture *picture, ReticleError *error)
{
    png_structp png =
        png_create_read_struct(PNG_LIBPNG_VER_STRING, error, on_png_error, on_png_warning);
    png_infop info = png ? png_create_info_struct(png) : NULL;
    if (info)
        png_init_io(png, file);
    const bool decoded = info ? decode_png(png, info, picture, error)
                              : RETICLE_FAIL(error, NO_MEMORY, "out of memory");
    png_destroy_read_struct(&png, &info, NULL);
    return decoded;
}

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

static void on_jpeg_message(j_common_ptr jpeg, int level)
{
    const int code = jpeg->err->msg_code;
    if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
        code == JWRN_MUST_RESYNC)
        on_jpeg_error(jpeg);
}

static bool decode_jpeg(j_decompress_ptr jpeg, FILE *file, Picture *picture, JpegErrors *errors)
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

/* Through libjpeg, because GdkPixbuf fills up a cut-off file with grey and says nothing. */
static bool read_jpeg(FILE *file, Picture *picture, ReticleError *error)
{
    JpegErrors errors = {.error = error};
    struct jpeg_decompress_struct jpeg = {.err = jpeg_std_error(&errors.manager)};
    errors.manager.error_exit = on_jpeg_error;
    errors.manager.emit_message = on_jpeg_message;
    const bool decoded = decode_jpeg(&jpeg, file, picture, &errors);
    jpeg_destroy_decompress(&jpeg);
    return decoded;
}

typedef struct {
    int width, height;
    int64_t n_pixels; /* decoded so far */
} Progress;

static void on_size(GdkPixbufLoader *loader, int width, int height, Progress *progress)
{
    progress->width = width;
    progress->height = height;
    if (!check_size(width, height, NULL))
        gdk_pixbuf_loader_set_size(loader, 0, 0); /* which ends the loading */
}

static void on_area(GdkPixbufLoader *loader, int x, int y, int width, int height,
                    Progress *progress)
{
    progress->n_pixels += (int64_t)width * height;
}

/* Piece by piece, because only that shows whether all of a BMP file was there. */
static bool read_other(FILE *file, Picture *picture, ReticleError *error)
{
    Progress progress = {0};
    g_autoptr(GError) cause = NULL;
    g_autoptr(GdkPixbufLoader) loader = gdk_pixbuf_loader_new();
    g_signal_connect(loader, "size-prepared", G_CALLBACK(on_size), &progress);
    g_signal_connect(loader, "area-updated", G_CALLBACK(on_area), &progress);
    guchar piece[16384];
    for (size_t n; !cause && (n = fread(piece, 1, sizeof piece, file)) > 0;)
        gdk_pixbuf_loader_write(loader, piece, n, &cause);
    gdk_pixbuf_loader_close(loader, cause ? NULL : &cause);

    GdkPixbuf *pixbuf = gdk_pixbuf_loader_get_pixbuf(loader);
    if (!check_size(progress.width, progress.height, error))
        return false;
    if (!pixbuf)
        return RETICLE_FAIL(error, DAMAGED,
                            "it is no readable PNG, JPEG, BMP, TIFF or PGM picture (%s)",
                            cause ? cause->message : "no cause given");
    if (cause || progress.n_pixels < (int64_t)progress.width * progress.height)
        return RETICLE_FAIL(error, DAMAGED, "the picture is cut off or damaged (%s)",
                            cause ? cause->message : "rows are missing");
    picture->pixbuf = g_object_ref(pixbuf);
    picture->channels = gdk_pixbuf_get_n_channels(pixbuf);
    picture->samples = (ReticleImage){
        gdk_pixbuf_get_pixels(pixbuf), gdk_pixbuf_get_rowstride(pixbuf),
        gdk_pixbuf_get_width(pixbuf), gdk_pixbuf_get_height(pixbuf), RETICLE_FORMAT_U8};
    return true;
}

static bool read_any(const char *path, Picture *picture, ReticleError *error)
{
    /* Opening a pipe could wait for ever. */
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return RETICLE_FAIL(error, READ, "it is not a regular file");
    g_autoptr(FILE) file = fopen(path, "rbe");
    if (!file) {
        const int cause = errno;
        reticle_error_set(error, cause == ENOENT ? RETICLE_ERROR_NOT_FOUND : RETICLE_ERROR_READ,
                          "%s", g_strerror(cause));
        return false;
    }
    png_byte signature[8] = {0};
    const size_t n_read = fread(signature, 1, sizeof signature, file);
    if (n_read == 0)
        return RETICLE_FAIL(error, DAMAGED, "the file is empty");
    rewind(file);
    if (signature[0] == 0xff && signature[1] == 0xd8)
        return read_jpeg(file, picture, error);
    if (png_sig_cmp(signature, 0, n_read) == 0)
        return read_png(file, picture, error);
    const bool is_tiff = memcmp(signature, "II", 2) == 0 || memcmp(signature, "MM", 2) == 0;
    if (is_tiff ? !picture_read_deep_tiff(path, picture, error)
                : !picture_read_deep_pgm(file, picture, error))
        return false;
    rewind(file);
    return picture->samples.data || read_other(file, picture, error);
}

bool picture_read_grey(const char *path, ReticleImage *grey, ReticleImage *mask,
                       ReticleError *error)
{
    g_auto(Picture) picture = {0};
    const ReticleImage *samples = &picture.samples;
    if (!read_any(path, &picture, error) ||
        !reticle_image_alloc(grey, samples->width, samples->height, samples->format, error) ||
        !reticle_image_alloc(mask, samples->width, samples->height, RETICLE_FORMAT_U8, error))
        return false;
    reticle_convert_split(samples, picture.channels, grey, mask);
    if (picture.channels % 2 == 1)
        g_clear_pointer(&mask->data, reticle_free);
    return true;
}
