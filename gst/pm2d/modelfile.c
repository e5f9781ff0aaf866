#include "pm2d/modelfile.h"

#include <errno.h>
#include <gdk-pixbuf/gdk-pixbuf.h>
#include <png.h>
#include <stdio.h>
#include <sys/stat.h>

#include "core/convert.h"
#include "core/memory.h"

/* Interleaved pixels as a file has them. `samples.width` counts pixels, not samples. */
typedef struct {
    ReticleImage samples;
    int channels;
    GdkPixbuf *pixbuf; /* owns the samples, unless it is NULL */
} Picture;

static void picture_clear(Picture *picture)
{
    if (picture->pixbuf)
        g_object_unref(picture->pixbuf);
    else
        reticle_free(picture->samples.data);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Picture, picture_clear)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

static bool check_size(int64_t width, int64_t height, ReticleError *error)
{
    if (MAX(width, height) > RETICLE_PM2D_MAX_MODEL_SIDE)
        return RETICLE_FAIL(error, TOO_LARGE, "the picture is past the limit of %d pixels a side",
                            RETICLE_PM2D_MAX_MODEL_SIDE);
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
    if (!check_size(png_get_image_width(png, info), png_get_image_height(png, info), error))
        return false;
    png_set_expand(png);
    png_set_swap(png);
    const int n_passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);

    picture->channels = png_get_channels(png, info);
    if (!reticle_image_alloc(
            &picture->samples, (int)png_get_image_width(png, info) * picture->channels,
            (int)png_get_image_height(png, info),
            png_get_bit_depth(png, info) == 16 ? RETICLE_FORMAT_U16 : RETICLE_FORMAT_U8, error))
        return false;
    picture->samples.width /= picture->channels;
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
    int width, height;
    int64_t n_pixels; /* decoded so far */
} Progress;

static void on_size(GdkPixbufLoader *loader, int width, int height, Progress *progress)
{
    *progress = (Progress){width, height, 0};
    if (!check_size(width, height, NULL))
        gdk_pixbuf_loader_set_size(loader, 0, 0); /* which ends the loading */
}

static void on_area(GdkPixbufLoader *loader, int x, int y, int width, int height,
                    Progress *progress)
{
    progress->n_pixels += (int64_t)width * height;
}

/* Piece by piece, because only that shows whether a cut-off file was filled up with grey. */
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

static bool read_picture(const char *path, Picture *picture, ReticleError *error)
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
    png_byte signature[8];
    const size_t n_read = fread(signature, 1, sizeof signature, file);
    if (n_read == 0)
        return RETICLE_FAIL(error, DAMAGED, "the file is empty");
    rewind(file);
    return png_sig_cmp(signature, 0, n_read) == 0 ? read_png(file, picture, error)
                                                  : read_other(file, picture, error);
}

static ReticlePm2dModel *train(const Picture *picture, ReticleError *error)
{
    const ReticleImage *samples = &picture->samples;
    ReticleImage luma = {0}, mask = {0};
    ReticlePm2dModel *model = NULL;
    if (reticle_image_alloc(&luma, samples->width, samples->height, samples->format, error) &&
        reticle_image_alloc(&mask, samples->width, samples->height, RETICLE_FORMAT_U8, error)) {
        reticle_convert_split(samples, picture->channels, &luma, &mask);
        model = reticle_pm2d_model_train(&luma, picture->channels % 2 == 0 ? &mask : NULL, error);
    }
    reticle_free(luma.data);
    reticle_free(mask.data);
    return model;
}

static char *name_of(const char *path)
{
    g_autofree char *name = g_filename_display_basename(path);
    char *extension = strrchr(name, '.');
    if (extension && extension != name)
        *extension = '\0';
    return g_ref_string_new(name);
}

Pm2dNamedModel *pm2d_model_file_load(const char *path, ReticleError *error)
{
    g_auto(Picture) picture = {0};
    ReticlePm2dModel *model = read_picture(path, &picture, error) ? train(&picture, error) : NULL;
    if (!model) {
        reticle_error_prefix(error, "model \"%s\"", path);
        return NULL;
    }
    size_t n_strokes;
    const ReticlePm2dStroke *strokes = reticle_pm2d_model_outline(model, &n_strokes);
    Pm2dNamedModel *named = g_new(Pm2dNamedModel, 1);
    *named =
        (Pm2dNamedModel){model, name_of(path), g_bytes_new(strokes, n_strokes * sizeof *strokes)};
    return named;
}

void pm2d_named_model_free(gpointer named_model)
{
    Pm2dNamedModel *named = named_model;
    reticle_pm2d_model_free(named->model);
    g_ref_string_release(named->name);
    g_bytes_unref(named->outline);
    g_free(named);
}
