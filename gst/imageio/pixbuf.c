/* Renders SVG files, and decodes any other format that GdkPixbuf has a loader for. GraphicsMagick's
 * own renderer of SVG aborts on some valid files. */
#include <gdk-pixbuf/gdk-pixbuf.h>

#include "imageio/decoders.h"

static void on_size(GdkPixbufLoader *loader, int width, int height, bool *is_too_large)
{
    *is_too_large = !picture_check_size(MAX(width, 1), MAX(height, 1), NULL);
    if (*is_too_large)
        gdk_pixbuf_loader_set_size(loader, 0, 0); /* a size of 0 stops the loader */
}

bool picture_decode_with_pixbuf(FILE *file, Picture *picture, ReticleError *error)
{
    bool is_too_large = false;
    g_autoptr(GError) cause = NULL;
    g_autoptr(GdkPixbufLoader) loader = gdk_pixbuf_loader_new();
    g_signal_connect(loader, "size-prepared", G_CALLBACK(on_size), &is_too_large);
    guchar piece[16384];
    for (size_t n; !cause && (n = fread(piece, 1, sizeof piece, file)) > 0;)
        gdk_pixbuf_loader_write(loader, piece, n, &cause);
    gdk_pixbuf_loader_close(loader, cause ? NULL : &cause);

    GdkPixbuf *pixbuf = gdk_pixbuf_loader_get_pixbuf(loader);
    if (is_too_large)
        return RETICLE_FAIL(error, TOO_LARGE, "the picture is past the limit of size; shrink it");
    if (!pixbuf || cause)
        return RETICLE_FAIL(error, UNSUPPORTED,
                            "it is no readable PNG, JPEG, TIFF, BMP, WebP, GIF, PGM or PPM "
                            "picture (%s); save it as one of those",
                            cause ? cause->message : "no cause given");
    const ReticleImage pixels = {gdk_pixbuf_get_pixels(pixbuf), gdk_pixbuf_get_rowstride(pixbuf),
                                 gdk_pixbuf_get_width(pixbuf), gdk_pixbuf_get_height(pixbuf),
                                 RETICLE_FORMAT_U8};
    return picture_from_rgb(picture, &pixels, gdk_pixbuf_get_n_channels(pixbuf),
                            gdk_pixbuf_get_has_alpha(pixbuf), error);
}
