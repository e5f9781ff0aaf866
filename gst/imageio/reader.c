/* Chooses a picture file's decoder by its first bytes, and converts the result to grey. */
#include "imageio/reader.h"

#include <errno.h>
#include <string.h>

#include "base/files.h"
#include "core/convert.h"
#include "core/memory.h"
#include "imageio/decoders.h"

static bool decode_file(const char *path, Picture *picture, ReticleError *error)
{
    if (!gst_reticle_check_regular_file(path, NULL, error))
        return false;
    g_autoptr(FILE) file = fopen(path, "rbe");
    if (!file)
        return RETICLE_FAIL(error, READ, "%s", g_strerror(errno));
    char signature[8] = {0};
    const size_t n_read = fread(signature, 1, sizeof signature, file);
    if (n_read == 0)
        return RETICLE_FAIL(error, DAMAGED, "the file is empty");
    rewind(file);

    if (memcmp(signature, "\xff\xd8", 2) == 0)
        return picture_decode_jpeg(file, picture, error);
    /* A file that ends within this signature is reported as a truncated PNG file. */
    if (memcmp(signature, "\x89PNG\r\n\x1a\n", n_read) == 0)
        return picture_decode_png(file, picture, error);
    const bool is_tiff = memcmp(signature, "II", 2) == 0 || memcmp(signature, "MM", 2) == 0;
    if (is_tiff && !picture_decode_tiff16(path, picture, error))
        return false;
    if (!is_tiff && !picture_decode_pgm16(file, picture, error))
        return false;
    if (picture->samples.data)
        return true;
    rewind(file);
    return picture_decode_with_pixbuf(file, picture, error);
}

bool picture_read_grey(const char *path, ReticleImage *grey, ReticleImage *mask,
                       ReticleError *error)
{
    g_auto(Picture) picture = {0};
    const ReticleImage *samples = &picture.samples;
    if (!decode_file(path, &picture, error) ||
        !reticle_image_alloc(grey, samples->width, samples->height, samples->format, error) ||
        !reticle_image_alloc(mask, samples->width, samples->height, RETICLE_FORMAT_U8, error))
        return false;
    reticle_convert_split(samples, picture.channels, grey, mask);
    const bool has_alpha = picture.channels % 2 == 0;
    if (!has_alpha)
        g_clear_pointer(&mask->data, reticle_free);
    return true;
}
