/* Recognises a picture file by its first bytes, and hands it to its decoder. */
#include "imageio/reader.h"

#include <errno.h>
#include <string.h>

#include "base/files.h"
#include "camera/mix.h"
#include "imageio/decoders.h"

#define NETPBM "Netpbm"
#define TIFF "TIFF"

struct PictureFile {
    FILE *stream;
    const char *format; /* GraphicsMagick's name for it, NETPBM, or NULL for any other */
    TiffPages *tiff;    /* NULL for other formats */
};

/* The formats that are recognised. GraphicsMagick knows many more, but some of those are scripts.
 */
static const struct {
    const char *format, *signature;
    size_t offset;
} signatures[] = {
    {"PNG", "\x89PNG", 0}, {"JPEG", "\xff\xd8", 0}, {TIFF, "II", 0},   {TIFF, "MM", 0},
    {"BMP", "BM", 0},      {NETPBM, "P2", 0},       {NETPBM, "P3", 0}, {NETPBM, "P5", 0},
    {NETPBM, "P6", 0},     {"PBM", "P1", 0},        {"PBM", "P4", 0},  {"PAM", "P7", 0},
    {"GIF", "GIF8", 0},    {"WEBP", "WEBP", 8},
};

/* `start` is the file's first bytes, followed by zeros. */
static const char *format_of(const char *start)
{
    for (size_t i = 0; i < G_N_ELEMENTS(signatures); i++)
        if (g_str_has_prefix(start + signatures[i].offset, signatures[i].signature))
            return signatures[i].format;
    return NULL;
}

static bool open_file(PictureFile *file, const char *path, ReticleError *error)
{
    if (!gst_reticle_check_regular_file(path, NULL, error))
        return false;
    file->stream = fopen(path, "rbe");
    if (!file->stream)
        return RETICLE_FAIL(error, READ, "%s", g_strerror(errno));
    char start[16] = {0};
    if (fread(start, 1, sizeof start - 1, file->stream) == 0)
        return RETICLE_FAIL(error, DAMAGED, "the file is empty; " PICTURE_ADVICE);
    file->format = format_of(start);
    if (g_strcmp0(file->format, TIFF) != 0)
        return true;
    file->tiff = tiff_pages_open(path, error);
    return file->tiff != NULL;
}

PictureFile *picture_file_open(const char *path, ReticleError *error)
{
    PictureFile *file = g_new0(PictureFile, 1);
    if (!open_file(file, path, error))
        g_clear_pointer(&file, picture_file_close);
    return file;
}

void picture_file_close(PictureFile *file)
{
    g_clear_pointer(&file->tiff, tiff_pages_close);
    g_clear_pointer(&file->stream, fclose);
    g_free(file);
}

unsigned picture_file_count_pages(const PictureFile *file)
{
    return file->tiff ? tiff_pages_count(file->tiff) : 1;
}

static bool decode_single(FILE *stream, const char *format, Picture *picture, ReticleError *error)
{
    bool has_exif = false;
    if ((g_str_equal(format, "JPEG") && picture_try_jpeg(stream, picture, &has_exif)) ||
        (g_str_equal(format, "PNG") && picture_try_png(stream, picture))) {
        picture_reduce_to_grey(picture);
        return !has_exif || picture_turn_by_exif(stream, format, picture, error);
    }
    picture_clear(picture);
    return picture_decode_with_magick(stream, format, 0, picture, error);
}

bool picture_file_read(PictureFile *file, unsigned page, Picture *picture, ReticleError *error)
{
    const unsigned n_pages = picture_file_count_pages(file);
    g_assert(page < n_pages);
    rewind(file->stream);
    if (!file->format)
        return picture_decode_with_pixbuf(file->stream, picture, error);
    if (g_str_equal(file->format, NETPBM))
        return picture_decode_netpbm(file->stream, picture, error);
    if (!file->tiff)
        return decode_single(file->stream, file->format, picture, error);
    if (tiff_pages_decode(file->tiff, file->stream, page, picture, error))
        return true;
    if (n_pages > 1)
        reticle_error_prefix(error, "page %u", page + 1);
    return false;
}

bool picture_read(const char *path, Picture *picture, ReticleError *error)
{
    PictureFile *file = picture_file_open(path, error);
    if (!file)
        return false;
    const bool read = picture_file_read(file, 0, picture, error);
    picture_file_close(file);
    return read;
}

bool picture_read_grey(const char *path, ReticleImage *grey, ReticleImage *mask,
                       ReticleError *error)
{
    g_auto(Picture) picture = {0};
    if (!picture_read(path, &picture, error) ||
        !reticle_camera_picture(picture.planes, reticle_mix_of_channel(RETICLE_CHANNEL_LUMA), 1,
                                grey, error))
        return false;
    *mask = picture.alpha;
    picture.alpha.data = NULL;
    return true;
}
