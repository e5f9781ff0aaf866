/* Decodes BMP files, 8-bit TIFF and PNM files, and any other format that GdkPixbuf has a loader
 * for. */
#include <gdk-pixbuf/gdk-pixbuf.h>

#include "imageio/decoders.h"

typedef struct {
    int width, height;
    int64_t n_pixels; /* decoded so far */
} Progress;

static void on_size(GdkPixbufLoader *loader, int width, int height, Progress *progress)
{
    progress->width = width;
    progress->height = height;
    if (!picture_check_size(width, height, NULL))
        gdk_pixbuf_loader_set_size(loader, 0, 0); /* a size of 0 stops the loader */
}

static void on_area(GdkPixbufLoader *loader, int x, int y, int width, int height,
                    Progress *progress)
{
    progress->n_pixels += (int64_t)width * height;
}

/* The incremental loader reports each area that it decodes. Counting those pixels is the only way
 * to notice that a BMP file is truncated. */
bool picture_decode_with_pixbuf(FILE *file, Picture *picture, ReticleError *error)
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
    if (!picture_check_size(progress.width, progress.height, error))
        return false;
    if (!pixbuf)
        return RETICLE_FAIL(error, DAMAGED,
                            "it is no readable PNG, JPEG, BMP, TIFF or PGM picture (%s)",
                            cause ? cause->message : "no cause given");
    if (cause || progress.n_pixels < (int64_t)progress.width * progress.height)
        return RETICLE_FAIL(error, DAMAGED, "the picture is cut off or damaged (%s)",
                            cause ? cause->message : "rows are missing");
    picture->owner = g_object_ref(G_OBJECT(pixbuf));
    picture->channels = gdk_pixbuf_get_n_channels(pixbuf);
    picture->samples = (ReticleImage){
        gdk_pixbuf_get_pixels(pixbuf), gdk_pixbuf_get_rowstride(pixbuf),
        gdk_pixbuf_get_width(pixbuf), gdk_pixbuf_get_height(pixbuf), RETICLE_FORMAT_U8};
    return true;
}
