/* An application that supplies its own frames. It pushes them into appsrc, reads the poses from the
 * buffers at appsink, and swaps the model while playing. The file compiles as C and as C++.
 *
 *     cc poses.c $(pkg-config --cflags --libs gstreticle gstreamer-app-1.0 gstreamer-video-1.0)
 *     ./a.out scene.pgm nut.png bolt.png
 */
#include <gst/app/app.h>
#include <gst/video/video.h>
#include <reticle/gst.h>
#include <stdio.h>

/* Reads an 8-bit PGM file, in place of a frame from a camera. */
static GstSample *grab_frame(const char *path)
{
    char *bytes;
    gsize size;
    if (!g_file_get_contents(path, &bytes, &size, NULL))
        return NULL;
    g_autoptr(GstBuffer) buffer = gst_buffer_new_wrapped(bytes, size);
    char *end = bytes + MIN(size, 2);
    const guint64 width = g_ascii_strtoull(end, &end, 10), height = g_ascii_strtoull(end, &end, 10);
    if (!g_str_has_prefix(bytes, "P5") || MAX(width, height) > G_MAXUINT16 || width * height == 0 ||
        width * height > size)
        return NULL;
    /* The video meta gives the rows' offset and stride, so the pixels need not be copied. */
    gsize offsets[GST_VIDEO_MAX_PLANES] = {size - width * height};
    gint strides[GST_VIDEO_MAX_PLANES] = {(gint)width};
    gst_buffer_add_video_meta_full(buffer, GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_FORMAT_GRAY8,
                                   (guint)width, (guint)height, 1, offsets, strides);
    g_autoptr(GstCaps) caps =
        gst_caps_new_simple("video/x-raw", "format", G_TYPE_STRING, "GRAY8", "width", G_TYPE_INT,
                            (int)width, "height", G_TYPE_INT, (int)height, NULL);
    return gst_sample_new(buffer, caps, NULL, NULL);
}

/* Prints the next error or warning on the bus, and returns whether there was one. An unreadable
 * model causes an error when the pipeline starts, and a warning while it plays. */
static bool print_problem(GstElement *pipeline)
{
    g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);
    g_autoptr(GstMessage) message =
        gst_bus_pop_filtered(bus, (GstMessageType)(GST_MESSAGE_ERROR | GST_MESSAGE_WARNING));
    if (!message)
        return false;
    g_autoptr(GError) error = NULL;
    gst_structure_get(gst_message_get_structure(message), "gerror", G_TYPE_ERROR, &error, NULL);
    fprintf(stderr, "%s\n", error->message);
    return true;
}

static void print_poses(GstBuffer *buffer)
{
    for (guint i = 0; i < gst_reticle_match_count(buffer); i++) {
        ReticlePm2dMatch match;
        const char *name = gst_reticle_match_get(buffer, i, &match);
        printf("%s x=%.2f y=%.2f angle=%.2f\n", name, match.x, match.y, match.angle);
    }
}

int main(int argc, char **argv)
{
    gst_init(&argc, &argv);
    g_autoptr(GstSample) frame = argc > 2 ? grab_frame(argv[1]) : NULL;
    g_autoptr(GError) error = NULL;
    g_autoptr(GstElement) pipeline = gst_parse_launch(
        "appsrc name=in ! pm2dspread ! pm2dmatch name=matcher ! appsink name=out sync=false",
        &error);
    if (!frame || error) {
        fprintf(stderr, "%s\n", error ? error->message : "usage: poses SCENE.pgm MODEL...");
        return 2;
    }
    g_autoptr(GstElement) in = gst_bin_get_by_name(GST_BIN(pipeline), "in");
    g_autoptr(GstElement) matcher = gst_bin_get_by_name(GST_BIN(pipeline), "matcher");
    g_autoptr(GstElement) out = gst_bin_get_by_name(GST_BIN(pipeline), "out");

    int status = 0;
    for (int i = 2; i < argc && status == 0; i++) {
        /* While playing, this call trains the model in this thread. The next frame uses it. */
        g_object_set(matcher, "model", argv[i], NULL);
        gst_element_set_state(pipeline, GST_STATE_PLAYING);
        gst_app_src_push_sample(GST_APP_SRC(in), frame);
        g_autoptr(GstSample) result =
            gst_app_sink_try_pull_sample(GST_APP_SINK(out), 10 * GST_SECOND);
        if (print_problem(pipeline) || !result)
            status = 1;
        else
            print_poses(gst_sample_get_buffer(result));
    }
    gst_element_set_state(pipeline, GST_STATE_NULL);
    return status;
}
