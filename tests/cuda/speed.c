/* Times start-up, the main pipelines and their kernels, on the GPU and on the CPU. Each line is
 * printed as soon as it is known, and a job that fails is reported and skipped. On the stand-in the
 * jobs run at small sizes, and no time is printed. */
#include <stdio.h>

#include <glib/gstdio.h>
#include <gst/gst.h>

#include "core/cuda/async.h"
#include "memory/pinned.h"

#define DISTINCT_FRAMES 4
#define ROUNDS 3
/* The first frames load kernels, allocate memory and build graphs, so they are not timed. */
#define WARM_UP_FRAMES 6
#define EMULATED_FRAMES 2

#define MODEL "part.png"
#define RUN "run_master.h5"
#define RUN_FRAMES 180
#define MATCH "pm2dspread backend=@ ! pm2dmatch backend=@ model=" MODEL " post-messages=false"
#define BANK \
    "conv3x3 backend=@ kernel=box,blur,sharpen,laplace,sobel-x,sobel-y,scharr-x,scharr-y method="

typedef enum {
    DETECTOR,
    CAMERA,
    RECORDED_RUN, /* the detector's frames, read by hdf5src */
} Source;

/* The sources at full size, and on the stand-in. */
static const char *const sources[][2] = {
    [DETECTOR] =
        {"detectortestsrc background=0.3 ! video/x-bslz4,format=U32,width=4148,height=4362",
         "detectortestsrc background=0.3 ! video/x-bslz4,format=U32,width=200,height=150"},
    [CAMERA] = {"pm2dtestsrc fill=0.2 part-size=200 ! video/x-raw,width=1280,height=1024",
                "pm2dtestsrc fill=0.2 part-size=200 ! video/x-raw,width=320,height=256"},
};

/* Each @ is replaced by the name of the back end. */
typedef struct {
    const char *name, *elements;
    Source source;
    int n_frames;
} Job;

static const Job jobs[] = {
    {"Match in 1280x1024", MATCH, CAMERA, 1000},
    {"Read and fold 16M u32 with hdf5src", "framefold backend=@", RECORDED_RUN, RUN_FRAMES},
    {"Fold it from memory", "framefold backend=@", DETECTOR, 480},
    {"The same in two elements", "bslz4decode backend=@ ! framefold backend=@", DETECTOR, 120},
    {"Find its spots", "spotfind backend=@ post-messages=false", DETECTOR, 60},
    {"Its radial profile",
     "radialprofile backend=@ post-messages=false unit=pixels beam-x=99 beam-y=99 "
     "solid-angle=false",
     DETECTOR, 60},
    {"Convolve 1280x1024 with 8 kernels", BANK "direct", CAMERA, 200},
    {"The same by im2col", BANK "im2col", CAMERA, 50},
    {"Its graph gradient", "dnfr backend=@", CAMERA, 200},
};

static bool is_emulated;
static GstSample *samples[RECORDED_RUN][DISTINCT_FRAMES];

/* ---- Pipelines ---- */

static void stop(GstElement *pipeline)
{
    gst_element_set_state(pipeline, GST_STATE_NULL);
    gst_object_unref(pipeline);
}

typedef GstElement Pipeline;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pipeline, stop)

static Pipeline *parse(const char *text, const char *backend, GError **error)
{
    g_autoptr(GString) launch = g_string_new(text);
    g_string_replace(launch, "@", backend, 0);
    return gst_parse_launch_full(launch->str, NULL, GST_PARSE_FLAG_FATAL_ERRORS, error);
}

/* Waits for the end of the stream or an error. A pipeline that has stopped flowing is not waited
 * for, since it may never post either. */
static bool finish(Pipeline *pipeline, bool flows, GError **error)
{
    g_autoptr(GstMessage) message =
        gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(pipeline), flows ? GST_CLOCK_TIME_NONE : 0,
                                   GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
    if (!message)
        g_set_error(error, GST_CORE_ERROR, GST_CORE_ERROR_FAILED, "the pipeline has stopped");
    else if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR)
        gst_message_parse_error(message, error, NULL);
    return message && GST_MESSAGE_TYPE(message) == GST_MESSAGE_EOS;
}

static bool play(Pipeline *pipeline)
{
    return gst_element_set_state(pipeline, GST_STATE_PLAYING) != GST_STATE_CHANGE_FAILURE;
}

static bool run(const char *launch, const char *backend, GError **error)
{
    g_autoptr(Pipeline) pipeline = parse(launch, backend, error);
    return pipeline && finish(pipeline, play(pipeline), error);
}

static bool render(Source source, GError **error)
{
    if (samples[source][DISTINCT_FRAMES - 1])
        return true;
    g_autofree char *launch = g_strconcat(sources[source][is_emulated],
                                          " ! appsink name=end sync=false max-buffers=1", NULL);
    g_autoptr(Pipeline) pipeline = parse(launch, "", error);
    if (!pipeline)
        return false;
    g_autoptr(GstElement) end = gst_bin_get_by_name(GST_BIN(pipeline), "end");
    bool flows = play(pipeline);
    for (int i = 0; flows && i < DISTINCT_FRAMES; i++) {
        g_signal_emit_by_name(end, "try-pull-sample", 60 * GST_SECOND, &samples[source][i]);
        flows = samples[source][i] != NULL;
    }
    return flows || finish(pipeline, false, error);
}

/* Returns the frame in the memory of `allocator`, or in ordinary memory for NULL. */
static GstBuffer *frame_in(GstAllocator *allocator, GstSample *sample)
{
    GstBuffer *frame = gst_sample_get_buffer(sample);
    GstBuffer *copy = gst_buffer_new_allocate(allocator, gst_buffer_get_size(frame), NULL);
    GstMapInfo map;
    gst_buffer_map(copy, &map, GST_MAP_WRITE);
    gst_buffer_extract(frame, 0, map.data, map.size);
    gst_buffer_unmap(copy, &map);
    return copy;
}

/* Pushes rendered frames into `pad` from this thread, as a source would. */
static bool feed(GstPad *pad, Source source, int n_frames, bool takes_offer)
{
    GstCaps *caps = gst_sample_get_caps(samples[source][0]);
    GstSegment segment;
    gst_segment_init(&segment, GST_FORMAT_TIME);
    bool flows = gst_pad_send_event(pad, gst_event_new_stream_start("frames")) &&
                 gst_pad_send_event(pad, gst_event_new_caps(caps)) &&
                 gst_pad_send_event(pad, gst_event_new_segment(&segment));
    g_autoptr(GstQuery) query = gst_query_new_allocation(caps, FALSE);
    g_autoptr(GstAllocator) pinned = flows && gst_pad_query(pad, query) && takes_offer
                                         ? gst_reticle_pinned_offered(query)
                                         : NULL;
    GstBuffer *frames[DISTINCT_FRAMES];
    for (int i = 0; i < DISTINCT_FRAMES; i++)
        frames[i] = frame_in(pinned, samples[source][i]);
    for (int i = 0; flows && i < n_frames; i++)
        flows = gst_pad_chain(pad, gst_buffer_copy(frames[i % DISTINCT_FRAMES])) == GST_FLOW_OK;
    for (int i = 0; i < DISTINCT_FRAMES; i++)
        gst_buffer_unref(frames[i]);
    return flows && gst_pad_send_event(pad, gst_event_new_eos());
}

static int timed_frames(int n_frames)
{
    return is_emulated ? EMULATED_FRAMES : n_frames;
}

static bool record_run(GError **error)
{
    g_autoptr(Pipeline) pipeline = parse("identity name=in ! hdf5sink location=" RUN, "", error);
    if (!pipeline || !render(DETECTOR, error))
        return false;
    g_autoptr(GstElement) in = gst_bin_get_by_name(GST_BIN(pipeline), "in");
    const int n_frames = WARM_UP_FRAMES + timed_frames(RUN_FRAMES);
    return finish(pipeline, play(pipeline) && feed(in->sinkpads->data, DETECTOR, n_frames, false),
                  error);
}

/* ---- Kernels ---- */

typedef struct {
    const char *name;
    int n_launches;
    double milliseconds;
} Kernel;

static GArray *kernels; /* in the order of their first launch */

static void note_kernel(const char *name, double milliseconds)
{
    guint index = 0;
    while (index < kernels->len && !g_str_equal(g_array_index(kernels, Kernel, index).name, name))
        index++;
    if (index == kernels->len)
        g_array_append_vals(kernels, &(Kernel){.name = name}, 1);
    g_array_index(kernels, Kernel, index).n_launches++;
    g_array_index(kernels, Kernel, index).milliseconds += milliseconds;
}

/* ---- Timing ---- */

typedef struct {
    int n_frames;
    gint64 start;
} Stopwatch;

static GstPadProbeReturn count_frame(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Stopwatch *watch = data;
    if (watch->n_frames++ == WARM_UP_FRAMES)
        watch->start = g_get_monotonic_time();
    return GST_PAD_PROBE_OK;
}

/* Returns the milliseconds a frame, from the end of the warm-up to the end of the stream, or a
 * negative number on failure. */
static double time_once(const Job *job, const char *backend, bool takes_offer, GError **error)
{
    const bool is_read = job->source == RECORDED_RUN;
    g_autofree char *launch = g_strconcat(
        is_read ? "hdf5src location=" RUN " ! " : "", "identity name=in ! ", job->elements,
        " ! fakesink sync=false async=false enable-last-sample=false", NULL);
    Stopwatch watch = {0};
    g_autoptr(Pipeline) pipeline = parse(launch, backend, error);
    if (!pipeline)
        return -1;
    g_autoptr(GstElement) in = gst_bin_get_by_name(GST_BIN(pipeline), "in");
    GstPad *pad = in->sinkpads->data;
    gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, count_frame, &watch, NULL);
    const int n = timed_frames(job->n_frames);
    const bool flows =
        play(pipeline) && (is_read || feed(pad, job->source, WARM_UP_FRAMES + n, takes_offer));
    if (!finish(pipeline, flows, error))
        return -1;
    return (double)(g_get_monotonic_time() - watch.start) / 1e3 / n;
}

static bool print_time(const char *label, double milliseconds, const GError *error)
{
    if (error)
        printf("  %-28s skipped: %s\n", label, error->message);
    else if (is_emulated)
        printf("  %-28s ran\n", label);
    else
        printf("  %-28s %9.3f ms\n", label, milliseconds);
    return !error;
}

static bool time_job(const Job *job, const char *label, const char *backend, bool takes_offer)
{
    g_autoptr(GError) error = NULL;
    double best = G_MAXDOUBLE;
    for (int round = 0; round < (is_emulated ? 1 : ROUNDS) && !error; round++) {
        const double milliseconds = time_once(job, backend, takes_offer, &error);
        best = MIN(best, milliseconds);
    }
    return print_time(label, best, error);
}

/* Each kernel runs alone here, so the times can add up to more than the pipeline's. A batch spans
 * the warm-up, so its frames count too. */
static bool time_kernels(const Job *job)
{
    g_autoptr(GError) error = NULL;
    g_array_set_size(kernels, 0);
    reticle_gpu_time_kernels(note_kernel);
    time_once(job, "cuda", true, &error);
    reticle_gpu_time_kernels(NULL);
    if (error)
        return print_time("Its kernels", 0, error);
    const double n_frames = WARM_UP_FRAMES + timed_frames(job->n_frames);
    for (guint i = 0; i < kernels->len; i++) {
        const Kernel *kernel = &g_array_index(kernels, Kernel, i);
        g_autofree char *label =
            g_strdup_printf("  %s x%.3g", kernel->name, kernel->n_launches / n_frames);
        print_time(label, kernel->milliseconds / n_frames, NULL);
    }
    return true;
}

/* Returns false if the job could not run on the GPU. The CPU's side may lack OpenBLAS. */
static bool report_job(const Job *job)
{
    g_autoptr(GError) error = NULL;
    printf("%s\n", job->name);
    if (!(job->source == RECORDED_RUN ? record_run(&error) : render(job->source, &error)))
        return print_time("Its input", 0, error);
    time_job(job, "CPU", "cpu", false);
    bool works = time_job(job, "GPU", "cuda", true);
    if (works && job->source != RECORDED_RUN)
        works = time_job(job, "GPU, from pageable memory", "cuda", false);
    return works && time_kernels(job);
}

/* ---- Start-up ---- */

#define START_UP                                                                          \
    "pm2dtestsrc part-size=200 num-buffers=1 ! video/x-raw,width=320,height=256 ! " MATCH \
    " ! fakesink"

/* Returns the least milliseconds that a process takes to match one small frame. */
static double time_start_up(const char *program, const char *backend, GError **error)
{
    const char *argv[] = {program, "--start-up", backend, NULL};
    double best = G_MAXDOUBLE;
    for (int round = 0, status; round < ROUNDS; round++) {
        const gint64 start = g_get_monotonic_time();
        if (!g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_DEFAULT, NULL, NULL, NULL, NULL,
                          &status, error) ||
            !g_spawn_check_wait_status(status, error))
            break;
        best = MIN(best, (double)(g_get_monotonic_time() - start) / 1e3);
    }
    return best;
}

static void remove_folder(const char *folder)
{
    g_autoptr(GDir) files = g_dir_open(".", 0, NULL);
    for (const char *name; files && (name = g_dir_read_name(files));)
        g_remove(name);
    g_rmdir(folder);
}

static bool report_all(const char *program)
{
    g_autoptr(GError) cpu_error = NULL, gpu_error = NULL;
    run("pm2dtestsrc pattern=model part-size=200 num-buffers=1 ! pngenc ! filesink location=" MODEL,
        "", NULL);
    /* This comes before this process starts CUDA, which would keep the GPU awake for the others. */
    const double on_gpu = time_start_up(program, "cuda", &gpu_error),
                 on_cpu = time_start_up(program, "cpu", &cpu_error);
    ReticleError error;
    ReticleGpuInfo info;
    if (!reticle_gpu_describe(0, &info, &error)) {
        printf("No GPU speed: %s\n", error.message);
        return true;
    }
    is_emulated = strstr(info.name, "emulated") != NULL;
    if (is_emulated)
        printf("No GPU speed: the GPU is emulated, so the jobs only run, at small sizes\n");
    else
        printf("%s against %u cores. Times are for one frame, the best of %d runs\n", info.name,
               g_get_num_processors(), ROUNDS);
    printf("Under each job are its kernels, with their launches a frame\n");
    printf("A whole process that matches one small frame\n");
    print_time("CPU", on_cpu, cpu_error);
    bool works = print_time("GPU", on_gpu, gpu_error);
    kernels = g_array_new(FALSE, FALSE, sizeof(Kernel));
    for (size_t i = 0; i < G_N_ELEMENTS(jobs); i++)
        works &= report_job(&jobs[i]);
    return works;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    gst_init(NULL, NULL);
    if (argc == 3 && g_str_equal(argv[1], "--start-up"))
        return !run(START_UP, argv[2], NULL);
    g_autofree char *program = g_find_program_in_path(argv[0]);
    g_autofree char *folder = g_dir_make_tmp("reticle-XXXXXX", NULL);
    if (!program || !folder || g_chdir(folder) != 0)
        return 1;
    const bool works = report_all(program);
    remove_folder(folder);
    return !works;
}
