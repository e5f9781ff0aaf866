/* Decodes picture files with GraphicsMagick. */
#include <magick/api.h>

#include "imageio/decoders.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, DestroyImageList)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ImageInfo, DestroyImageInfo)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ExceptionInfo, DestroyExceptionInfo)

static _Thread_local bool is_decoding;

/* A picture, such as an SVG file, must not make the library open another file, fetch an address or
 * run a program. An application's own use of the library is left alone. */
static MagickPassFail confirm_access(const ConfirmAccessMode mode, const char *path,
                                     ExceptionInfo *exception)
{
    if (!is_decoding)
        return MagickPass;
    ThrowException(exception, FileOpenError, "it refers to another file", NULL);
    return MagickFail;
}

static gpointer start_library(gpointer unused)
{
    g_auto(ExceptionInfo) exception;
    GetExceptionInfo(&exception);
    InitializeMagickEx(NULL, MAGICK_OPT_NO_SIGNAL_HANDER, &exception);
    MagickSetConfirmAccessHandler(confirm_access);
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
    is_decoding = true;
    Image *image = ReadImage(info, exception);
    is_decoding = false;
    return image;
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

/* The library reads the orientation of TIFF and JPEG files. For others, it only keeps the Exif. */
static int orientation_of(const Image *image)
{
    if (image->orientation != UndefinedOrientation)
        return (int)image->orientation;
    const ImageAttribute *tag = GetImageAttribute(image, "EXIF:Orientation");
    return tag && tag->value ? g_ascii_digit_value(tag->value[0]) : 0;
}

bool picture_decode_with_magick(FILE *file, const char *format, unsigned page, Picture *picture,
                                ReticleError *error)
{
    static GOnce once = G_ONCE_INIT;
    g_once(&once, start_library, NULL);
    /* The library's own threads would compete with the search's. OpenMP keeps this per thread. */
    SetMagickResourceLimit(ThreadsResource, 1);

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
    return picture_turn_upright(picture, orientation_of(image), error);
}
