/* Reads a GenICam camera through Aravis, teaches a model from the live stream, and tracks the part.
 *
 *     cc camera.c $(pkg-config --cflags --libs gstreticle gstreamer-app-1.0 aravis-0.8) -lm
 *     ./a.out
 *
 * The example uses Aravis's simulated camera. For a real camera, remove simulate() and
 * draw_scene(), and put the camera's name in `camera-name`. */
#include <arv.h>
#include <gst/app/app.h>
#include <math.h>
#include <reticle/gst.h>
#include <stdio.h>

#define WIDTH 480
#define N_FRAMES 20

static void simulate(void)
{
    arv_disable_interface("GigEVision");
    arv_disable_interface("USB3Vision");
    arv_enable_interface("Fake");
}

/* The simulated camera shows only a grey ramp, so this probe draws a part on it: a plate with a
 * hole, which moves 3 pixels per frame. */
static GstPadProbeReturn draw_scene(GstPad *pad, GstPadProbeInfo *info, gpointer unused)
{
    static int n_frames;
    const double centre = 100 + 3 * (n_frames++ % 80);
    GstMapInfo map;
    if (!gst_buffer_map(GST_PAD_PROBE_INFO_BUFFER(info), &map, GST_MAP_WRITE))
        return GST_PAD_PROBE_OK;
    for (int i = 0; i < (int)map.size; i++) {
        const int row = i / WIDTH;
        const double x = i % WIDTH - centre, y = row - 120;
        const double depth = fmin(fmin(50 - fabs(x), 30 - fabs(y)), hypot(x - 20, y + 5) - 12);
        map.data[i] = (guint8)(map.data[i] / 64.0 + 120 + 80 * fmax(fmin(depth, 1), -1));
    }
    gst_buffer_unmap(GST_PAD_PROBE_INFO_BUFFER(info), &map);
    return GST_PAD_PROBE_OK;
}

int main(int argc, char **argv)
{
    gst_init(&argc, &argv);
    simulate();
    /* Put no queue before the matcher, because aravissrc overwrites buffers that are in use. */
    g_autoptr(GError) error = NULL;
    g_autoptr(GstElement) pipeline = gst_parse_launch(
        "aravissrc name=source camera-name=Fake_1 ! "
        "video/x-raw,format=GRAY8,width=480,height=240,framerate=25/1 ! "
        "pm2dmatch name=matcher allow-no-model=true track=true ! appsink name=out sync=false",
        &error);
    if (error) {
        fprintf(stderr, "%s\n", error->message);
        return 1;
    }
    g_autoptr(GstElement) source = gst_bin_get_by_name(GST_BIN(pipeline), "source");
    g_autoptr(GstElement) matcher = gst_bin_get_by_name(GST_BIN(pipeline), "matcher");
    g_autoptr(GstElement) out = gst_bin_get_by_name(GST_BIN(pipeline), "out");
    g_autoptr(GstPad) pad = gst_element_get_static_pad(source, "src");
    gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, draw_scene, NULL, NULL);
    gboolean accepted;
    g_signal_emit_by_name(matcher, "teach", "plate", 20, 70, 200, 100, &accepted);

    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    int n_seen = 0;
    for (; n_seen < N_FRAMES; n_seen++) {
        g_autoptr(GstSample) sample =
            gst_app_sink_try_pull_sample(GST_APP_SINK(out), 10 * GST_SECOND);
        if (!sample)
            break;
        ReticlePm2dMatch match;
        const char *name = gst_reticle_match_get(gst_sample_get_buffer(sample), 0, &match);
        if (name)
            printf("%s x=%.2f y=%.2f\n", name, match.x, match.y);
    }
    gst_element_set_state(pipeline, GST_STATE_NULL);
    return n_seen < N_FRAMES;
}
