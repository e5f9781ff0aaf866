/* Decodes picture files with GraphicsMagick. This file is a module, which magickmodule.c loads. */
#include <magick/api.h>

#include "imageio/decoders.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, DestroyImageList)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ImageInfo, DestroyImageInfo)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ExceptionInfo, DestroyExceptionInfo)

static gpointer start_library(gpointer unused)
{
    g_auto(ExceptionInfo) exception;
    GetExceptionInfo(&exception);
    InitializeMagickEx(NULL, MAGICK_OPT_NO_SIGNAL_HANDER, &exception);
    return NULL;
}

/* libjpeg only warns of missing or corrupt pixel data, and fills the gap with grey. Other warnings
 * concern colour profiles and the like, which do not affect matching. */
static bool has_lost_pixels(const ExceptionInfo *exception)
{
    static const char *const losses[] = {"Premature end of JPEG", "premature end of data segment",
                                         "bad Huffman code", "instead of RST"};
    for (size_t i = 0; exception->reason && i < G_N_ELEMENTS(losses); i++)
        if (strstr(exception->reason, losses[i]))
            return true;
    return exception->severity >= ErrorException;
}

static bool fail(const char *format, const ExceptionInfo *exception, ReticleError *error)
{
    const char *reason = exception->reason ? exception->reason : "no cause given";
    if (exception->severity == ResourceLimitError)
        return RETICLE_FAIL(error, TOO_LARGE,
                            "the %s file is past a limit of size or memory (%s); crop or shrink it",
                            format, reason);
    return RETICLE_FAIL(error, DAMAGED, "the %s file is cut off or damaged (%s); " PICTURE_ADVICE,
                        format, reason);
}

/* With `only_header`, the image has its size and no pixels. */
static Image *read_page(FILE *file, const char *format, unsigned page, bool only_header,
                        ExceptionInfo *exception)
{
    g_autoptr(ImageInfo) info = CloneImageInfo(NULL);
    /* The library gets the open file, since it would read options and patterns into a name. */
    g_snprintf(info->filename, sizeof info->filename, "%s:picture", format);
    info->file = file;
    info->subimage = page;
    info->subrange = 1;
    info->ping = only_header;
    rewind(file);
    return ReadImage(info, exception);
}

static bool export_planes(Image *image, const Picture *picture, ExceptionInfo *exception)
{
    const QuantumType types[] = {RedQuantum, GreenQuantum, BlueQuantum, AlphaQuantum};
    const ReticleImage planes[] = {picture->planes[0], picture->planes[1], picture->planes[2],
                                   picture->alpha};
    ExportPixelAreaOptions options;
    ExportPixelAreaOptionsInit(&options);
    options.endian = NativeEndian;
    for (int y = 0; y < planes[0].height; y++) {
        if (!AcquireImagePixels(image, 0, y, image->columns, 1, exception))
            return false;
        for (size_t c = 0; c < G_N_ELEMENTS(planes); c++) {
            const unsigned bits = planes[c].format == RETICLE_FORMAT_U16 ? 16 : 8;
            if (planes[c].data &&
                !ExportImagePixelArea(image, types[c], bits, reticle_image_row(&planes[c], y),
                                      &options, NULL))
                return false;
        }
    }
    return true;
}

/* The library reads the orientation of TIFF and JPEG files. It passes over a PNG file's Exif data,
 * and parses that of WebP only if it starts as in a JPEG file. */
static int orientation_of(Image *image, FILE *file, const char *format)
{
    static const char jpeg_prefix[] = {'E', 'x', 'i', 'f', 0, 0};
    if (image->orientation != UndefinedOrientation)
        return (int)image->orientation;
    g_autoptr(GBytes) chunk = g_str_equal(format, "PNG") ? picture_read_png_exif(file) : NULL;
    size_t size = 0;
    const guint8 *exif =
        chunk ? g_bytes_get_data(chunk, &size) : GetImageProfile(image, "EXIF", &size);
    if (!exif || size < sizeof jpeg_prefix)
        return 0;
    if (memcmp(exif, jpeg_prefix, sizeof jpeg_prefix) != 0) {
        g_autoptr(GByteArray) profile = g_byte_array_new();
        g_byte_array_append(profile, (const guint8 *)jpeg_prefix, sizeof jpeg_prefix);
        g_byte_array_append(profile, exif, (guint)size);
        SetImageProfile(image, "EXIF", profile->data, profile->len);
    }
    const ImageAttribute *tag = GetImageAttribute(image, "EXIF:Orientation");
    return tag && tag->value ? g_ascii_digit_value(tag->value[0]) : 0;
}

static void prepare_library(void)
{
    static GOnce once = G_ONCE_INIT;
    g_once(&once, start_library, NULL);
    /* The library's own threads would compete with the search's. OpenMP keeps this per thread. */
    SetMagickResourceLimit(ThreadsResource, 1);
}

static int read_orientation(FILE *file, const char *format)
{
    prepare_library();
    g_auto(ExceptionInfo) exception;
    GetExceptionInfo(&exception);
    g_autoptr(Image) header = read_page(file, format, 0, true, &exception);
    return header ? orientation_of(header, file, format) : 0;
}

static bool decode(FILE *file, const char *format, unsigned page, Picture *picture,
                   ReticleError *error)
{
    prepare_library();
    g_auto(ExceptionInfo) exception;
    GetExceptionInfo(&exception);
    g_autoptr(Image) header = read_page(file, format, page, true, &exception);
    if (!header)
        return fail(format, &exception, error);
    if (!picture_check_size((int64_t)header->columns, (int64_t)header->rows, error))
        return false;
    g_autoptr(Image) image = read_page(file, format, page, false, &exception);
    if (!image || has_lost_pixels(&exception))
        return fail(format, &exception, error);
    if (!IsRGBColorspace(image->colorspace) && !IsGrayColorspace(image->colorspace) &&
        !TransformColorspace(image, RGBColorspace))
        return fail(format, &image->exception, error);

    const int n_planes = IsGrayImage(image, &exception) ? 1 : 3;
    if (!picture_alloc(picture, (int64_t)image->columns, (int64_t)image->rows, n_planes,
                       image->depth > 8 ? RETICLE_FORMAT_U16 : RETICLE_FORMAT_U8, error) ||
        (image->matte && !picture_alloc_alpha(picture, error)))
        return false;
    if (!export_planes(image, picture, &exception))
        return fail(format, &exception, error);
    picture_set_resolution(picture, image->x_resolution, image->y_resolution);
    return picture_turn_upright(picture, orientation_of(image, file, format), error);
}

RETICLE_API const MagickDecoder reticle_magick_decoder = {decode, read_orientation};
