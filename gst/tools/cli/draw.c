/* Renders results into picture files, through a pipeline that ends in an encoder. */
#include "draw.h"

#include <errno.h>
#include <unistd.h>

#include "base/files.h"
#include "memory/frame.h"
#include "paths.h"
#include "terminal.h"

#define DRAW_EXTENSIONS "png jpg jpeg"
/* Below pngenc's default of 6, because --draw may write a picture for every frame of a video. */
#define PNG_COMPRESSION_LEVEL 3
/* Above jpegenc's default of 85, to keep thin coloured outlines sharp. */
#define JPEG_QUALITY 92

/* Every drawing has this text, which tells it from a picture that cannot be made again. It is in a
 * tEXt chunk after a PNG file's IHDR, or in a comment segment after a JPEG file's first segment. */
#define MARK "reticle --draw"
#define PNG_MARK                    \
    "\0\0\0\x17tEXtSoftware\0" MARK \
    "\x12\x38\xb3\xc4"
#define PNG_MARK_OFFSET 33
#define JPEG_MARK "\xff\xfe\0\x10" MARK
/* The length of that first segment follows two markers, and counts itself. */
#define JPEG_LENGTH_OFFSET 4

bool draw_check(const char *path, ReticleError *error)
{
    if (!path_has_extension(path, DRAW_EXTENSIONS))
        return RETICLE_FAIL(error, INVALID, "--draw %s: the name of a picture ends in .png or .jpg",
                            path);
    g_autofree char *target = gst_reticle_follow_links(path);
    if (!gst_reticle_check_writable(target, 0, error))
        return RETICLE_FAIL_IN(error, "--draw %s", path);
    return true;
}

/* Whether the file has contents, and they are no drawing. */
static bool is_foreign(const char *path)
{
    struct stat status;
    if (!gst_reticle_check_regular_file(path, &status, NULL) || status.st_size == 0)
        return false;
    char start[PNG_MARK_OFFSET + sizeof PNG_MARK];
    g_autoptr(FILE) file = fopen(path, "rbe");
    const size_t size = file ? fread(start, 1, sizeof start, file) : 0;
    return !memmem(start, size, MARK, strlen(MARK));
}

/* Renames the file to the first free name of NAME.~1~, NAME.~2~ and so on, as cp --backup does.
 * Returns that name, or NULL after a failure. */
static char *move_to_backup(const char *path, ReticleError *error)
{
    for (guint number = 1;; number++) {
        g_autofree char *backup = g_strdup_printf("%s.~%u~", path, number);
        if (g_file_test(backup, G_FILE_TEST_EXISTS))
            continue;
        if (rename(path, backup) == 0)
            return g_steal_pointer(&backup);
        reticle_error_set(error, RETICLE_ERROR_WRITE,
                          "it is no drawing, and cannot be kept as a backup (%s)",
                          g_strerror(errno));
        return NULL;
    }
}

static bool write_drawing(const char *name, const GstMapInfo *encoded, ReticleError *error)
{
    g_autoptr(GString) file = g_string_new_len((const char *)encoded->data, (gssize)encoded->size);
    if (path_has_extension(name, "png"))
        g_string_insert_len(file, PNG_MARK_OFFSET, PNG_MARK, sizeof PNG_MARK - 1);
    else
        g_string_insert_len(
            file, JPEG_LENGTH_OFFSET + GST_READ_UINT16_BE(encoded->data + JPEG_LENGTH_OFFSET),
            JPEG_MARK, sizeof JPEG_MARK - 1);
    g_autofree char *path = gst_reticle_follow_links(name);
    if (!is_foreign(path))
        return gst_reticle_write_file(path, file->str, file->len, error);
    g_autofree char *backup = move_to_backup(path, error);
    if (!backup)
        return false;
    const bool written = gst_reticle_write_file(path, file->str, file->len, error);
    if (written || rename(backup, path) != 0)
        terminal_report(STATUS_OK, "warning: %s was not drawn by reticle, and is kept as %s", name,
                        backup);
    return written;
}

/* gst_video_convert_sample() cannot replace the last three elements: it has no way to set the
 * encoder's quality, and builds a new pipeline for each picture. */
static void start_renderer(Pipeline *renderer, DrawKind kind, const char *path)
{
    pipeline_add(renderer, "appsrc", "format", GST_FORMAT_TIME, NULL);
    GstElement *view = NULL;
    if (kind != DRAW_PICTURE)
        view = pipeline_add(renderer, kind == DRAW_MATCHES ? "pm2doverlay" : "scalarview", NULL);
    if (view && kind == DRAW_PROJECTION) {
        gst_util_set_object_arg(G_OBJECT(view), "colormap", "inferno");
        gst_util_set_object_arg(G_OBJECT(view), "scale", "log");
    }
    pipeline_add(renderer, "videoconvert", NULL);
    if (path_has_extension(path, "png"))
        pipeline_add(renderer, "pngenc", "compression-level", PNG_COMPRESSION_LEVEL, NULL);
    else
        pipeline_add(renderer, "jpegenc", "quality", JPEG_QUALITY, NULL);
    pipeline_add(renderer, "appsink", "sync", FALSE, NULL);
    pipeline_play(renderer);
}

bool draw_sample(Pipeline *renderer, DrawKind kind, GstSample *sample, const char *path,
                 ReticleError *error)
{
    if (!renderer->bin)
        start_renderer(renderer, kind, path);
    g_autoptr(GstSample) picture = pipeline_convert(renderer, sample);
    g_auto(GstReticleBytes) bytes = {0};
    if (!picture || !gst_reticle_bytes_map(&bytes, gst_sample_get_buffer(picture), GST_MAP_READ))
        return RETICLE_FAIL(error, WRITE, "%s cannot be drawn: %s", path, renderer->error.message);
    if (!write_drawing(path, &bytes.map, error))
        return RETICLE_FAIL_IN(error, "--draw %s", path);
    return true;
}
