/* Renders results into picture files, through a pipeline that ends in an encoder. */
#include "draw.h"

#include <errno.h>
#include <unistd.h>

#include "memory/frame.h"
#include "paths.h"

#define DRAW_EXTENSIONS "png jpg jpeg"
/* Below pngenc's default of 6, because --draw may write a picture for every frame of a video. */
#define PNG_COMPRESSION_LEVEL 3
/* Above jpegenc's default of 85, to keep thin coloured outlines sharp. */
#define JPEG_QUALITY 92

bool draw_check(const char *path, char *const *inputs, ReticleError *error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    if (!path_has_extension(path, DRAW_EXTENSIONS))
        return RETICLE_FAIL(error, INVALID, "--draw %s: the name of a picture ends in .png or .jpg",
                            path);
    if (access(folder, W_OK | X_OK) != 0)
        return RETICLE_FAIL(error, WRITE, "--draw %s: its folder cannot be written (%s)", path,
                            g_strerror(errno));
    return path_check_output(path, inputs, error);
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
    g_autoptr(GError) cause = NULL;
    if (!g_file_set_contents_full(path, (const char *)bytes.map.data, (gssize)bytes.map.size,
                                  G_FILE_SET_CONTENTS_NONE, 0666, &cause))
        return RETICLE_FAIL(error, WRITE, "%s", cause->message);
    return true;
}
