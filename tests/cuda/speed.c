/* Times the main pipelines on the GPU and on the CPU, from frames in system memory to results. */
#include <stdio.h>

#include <glib/gstdio.h>
#include <gst/gst.h>

#include "core/gpu.h"

#define DISTINCT_FRAMES 4
#define ROUNDS 3
#define DETECTOR "detectortestsrc background=0.3 ! video/x-bslz4,format=U32,width=4148,height=4362"
#define CAMERA "pm2dtestsrc fill=0.2 part-size=200 ! video/x-raw,width=1280,height=1024"
#define BANK \
    "conv3x3 backend=@ kernel=box,blur,sharpen,laplace,sobel-x,sobel-y,scharr-x,scharr-y method="

/* Each @ is replaced by the name of the back end. */
static const struct {
    const char *name, *source, *elements;
    int n_frames;
} jobs[] = {
    {"Decode and fold 16M u32, fused", DETECTOR, "framefold backend=@", 480},
    {"The same in two elements", DETECTOR, "bslz4decode backend=@ ! framefold backend=@", 120},
    {"Match in 1280x1024", CAMERA,
     "pm2dspread backend=@ ! pm2dmatch backend=@ model=part.png post-messages=false", 1000},
    {"Convolve it with 8 kernels, direct", CAMERA, BANK "direct", 200},
    {"The same by im2col", CAMERA, BANK "im2col", 50},
    {"Its graph gradient", CAMERA, "dnfr backend=@", 200},
};

static GstElement *start(const char *launch)
{
    GstElement *pipeline = gst_parse_launch(launch, NULL);
    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    return pipeline;
}

/* Waits for the end of the stream. If the pipeline fails, prints its error and exits. */
static void wait_for(GstElement *pipeline)
{
    g_autoptr(GstMessage) message = gst_bus_timed_pop_filtered(
        GST_ELEMENT_BUS(pipeline), GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_EOS)
        return;
    g_autoptr(GError) error = NULL;
    gst_message_parse_error(message, &error, NULL);
    printf("failed: %s\n", error->message);
    exit(1);
}

static void stop(GstElement *pipeline)
{
    gst_element_set_state(pipeline, GST_STATE_NULL);
    gst_object_unref(pipeline);
}

static void record(const char *source, GstSample **samples)
{
    g_autofree char *launch =
        g_strconcat(source, " ! appsink name=end sync=false max-buffers=1", NULL);
    GstElement *pipeline = start(launch);
    g_autoptr(GstElement) end = gst_bin_get_by_name(GST_BIN(pipeline), "end");
    for (int i = 0; i < DISTINCT_FRAMES; i++)
        g_signal_emit_by_name(end, "pull-sample", &samples[i]);
    stop(pipeline);
}

static double milliseconds(const char *elements, const char *backend, GstSample **samples,
                           int n_frames)
{
    g_autoptr(GString) launch = g_string_new(NULL);
    g_string_printf(launch, "appsrc name=in max-bytes=0 ! %s ! fakesink sync=false async=false",
                    elements);
    g_string_replace(launch, "@", backend, 0);
    GstElement *pipeline = start(launch->str);
    g_autoptr(GstElement) in = gst_bin_get_by_name(GST_BIN(pipeline), "in");
    const gint64 before = g_get_monotonic_time();
    GstFlowReturn flow;
    for (int i = 0; i < n_frames; i++)
        g_signal_emit_by_name(in, "push-sample", samples[i % DISTINCT_FRAMES], &flow);
    g_signal_emit_by_name(in, "end-of-stream", &flow);
    wait_for(pipeline);
    const gint64 elapsed = g_get_monotonic_time() - before;
    stop(pipeline);
    return (double)elapsed / 1e3;
}

/* Returns the milliseconds per frame, from the difference between n and 2n frames, which cancels
 * the start-up time. */
static double cost(size_t job, const char *backend, GstSample **samples)
{
    const int n = jobs[job].n_frames;
    double best[2] = {G_MAXDOUBLE, G_MAXDOUBLE};
    for (int run = 0; run < 2 * ROUNDS; run++) {
        const double time = milliseconds(jobs[job].elements, backend, samples, run % 2 ? 2 * n : n);
        best[run % 2] = MIN(best[run % 2], time);
    }
    return (best[1] - best[0]) / n;
}

int main(int argc, char **argv)
{
    ReticleError error;
    ReticleGpuInfo info;
    const bool found = reticle_gpu_describe(0, &info, &error);
    if (!found || strstr(info.name, "emulated")) {
        printf("No GPU speed: %s\n", found ? "the GPU is emulated" : error.message);
        return 0;
    }
    gst_init(&argc, &argv);
    g_autofree char *folder = g_dir_make_tmp("reticle-XXXXXX", NULL);
    if (!folder || g_chdir(folder) != 0)
        return 1;
    GstElement *model = start("pm2dtestsrc pattern=model part-size=200 num-buffers=1 ! pngenc ! "
                              "filesink location=part.png");
    wait_for(model);
    stop(model);

    printf("%s against all %u cores; ms per frame\n", info.name, g_get_num_processors());
    for (size_t job = 0; job < G_N_ELEMENTS(jobs); job++) {
        GstSample *samples[DISTINCT_FRAMES];
        record(jobs[job].source, samples);
        const double cpu = cost(job, "cpu", samples), gpu = cost(job, "cuda", samples);
        printf("%-34s CPU %7.3f  GPU %7.3f  %5.1fx\n", jobs[job].name, cpu, gpu, cpu / gpu);
        for (int i = 0; i < DISTINCT_FRAMES; i++)
            gst_sample_unref(samples[i]);
    }
    g_remove("part.png");
    return g_rmdir(folder);
}
