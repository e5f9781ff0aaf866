#include "draw.h"

#include <errno.h>
#include <unistd.h>

#include "memory/frame.h"
#include "paths.h"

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

static void build(Chain *painter, DrawKind kind, const char *path)
{
    chain_add(painter, "appsrc", "format", GST_FORMAT_TIME, NULL);
    GstElement *view =
        chain_add(painter, kind == DRAW_MATCHES ? "pm2doverlay" : "scalarview", NULL);
    if (view && kind == DRAW_PROJECTION) {
        gst_util_set_object_arg(G_OBJECT(view), "colormap", "inferno");
        gst_util_set_object_arg(G_OBJECT(view), "scale", "log");
    }
    chain_add(painter, "videoconvert", NULL);
    if (path_has_extension(path, "png"))
        chain_add(painter, "pngenc", "compression-level", 3, NULL);
    else
        chain_add(painter, "jpegenc", "quality", 92, NULL);
    chain_add(painter, "appsink", "sync", FALSE, NULL);
    chain_play(painter);
}

bool draw_sample(Chain *painter, DrawKind kind, GstSample *sample, const char *path,
                 ReticleError *error)
{
    if (!painter->pipeline)
        build(painter, kind, path);
    g_autoptr(GstSample) picture = chain_convert(painter, sample);
    g_auto(GstReticleBytes) bytes = {0};
    if (!picture || !gst_reticle_bytes_map(&bytes, gst_sample_get_buffer(picture), GST_MAP_READ))
        return RETICLE_FAIL(error, WRITE, "%s cannot be drawn: %s", path, painter->error.message);
    g_autoptr(GError) cause = NULL;
    return g_file_set_contents_full(path, (const char *)bytes.map.data, (gssize)bytes.map.size,
                                    G_FILE_SET_CONTENTS_NONE, 0666, &cause) ||
           RETICLE_FAIL(error, WRITE, "%s", cause->message);
}
