/* `reticle teach`: shows a source in a window, in which pm2doverlay teaches and saves the model. */
#include <gst/video/navigation.h>
#include <gst/video/video.h>
#include <math.h>
#include <stdatomic.h>

#include "base/files.h"
#include "input.h"
#include "tools/cli/paths.h"
#include "tools/cli/terminal.h"

/* The overlay redraws only with a frame, so the last one is repeated after this many nanoseconds
 * without a new one. */
#define REDRAW_INTERVAL (60 * GST_MSECOND)
/* The frames that are still shown after the key q, so that a drag just before it takes effect. */
#define N_LAST_FRAMES 5
/* The window opens no larger than this, in pixels, which fits most screens. */
#define MAX_WIDTH 1280
#define MAX_HEIGHT 960

typedef struct {
    const char *name, *output;
    bool is_launch_line;
    Input input;
    GstSample *frame; /* the newest */
    guint64 n_shown;  /* of the input's frames, since it was opened */
    Pipeline window;
    GstElement *sizer, *sink; /* which `window` owns */

    /* Set by the pipeline's threads. */
    atomic_bool has_saved, wants_to_quit, is_closed, cannot_print;
} Job;

static void job_clear(Job *job)
{
    pipeline_clear(&job->window);
    input_clear(&job->input);
    g_clear_pointer(&job->frame, gst_sample_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

/* The window */

static void print_message(Job *job, const GstStructure *fields)
{
    const bool is_taught = gst_structure_has_name(fields, "pm2doverlay-taught");
    g_auto(GValue) value = G_VALUE_INIT;
    g_value_set_static_boxed(g_value_init(&value, GST_TYPE_STRUCTURE), fields);
    json_t *line = gst_reticle_json_from_value(&value);
    if (is_taught) {
        json_object_set_new(line, "file", gst_reticle_json_from_text(job->output));
        job->has_saved = true;
    }
    ReticleError error;
    if (!terminal_print(line, GST_RETICLE_JSON_STYLE, &error) &&
        !atomic_exchange(&job->cannot_print, true))
        terminal_fail(&error);
}

static GstBusSyncReply on_message(GstBus *bus, GstMessage *message, gpointer data)
{
    Job *job = data;
    if (gst_message_has_name(message, "pm2doverlay-taught") ||
        gst_message_has_name(message, "pm2doverlay-explained"))
        print_message(job, gst_message_get_structure(message));
    if (GST_MESSAGE_TYPE(message) != GST_MESSAGE_ERROR ||
        !gst_object_has_as_ancestor(GST_MESSAGE_SRC(message), GST_OBJECT(job->sink)))
        return GST_BUS_PASS;
    /* Video sinks report in this way that the user has closed their window. */
    g_autoptr(GError) cause = NULL;
    gst_message_parse_error(message, &cause, NULL);
    if (g_error_matches(cause, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_NOT_FOUND))
        job->is_closed = true;
    return GST_BUS_PASS;
}

static GstPadProbeReturn on_event(GstPad *pad, GstPadProbeInfo *info, gpointer job)
{
    GstEvent *event = GST_PAD_PROBE_INFO_EVENT(info);
    const char *key;
    if (GST_EVENT_TYPE(event) == GST_EVENT_NAVIGATION &&
        gst_navigation_event_get_type(event) == GST_NAVIGATION_EVENT_KEY_PRESS &&
        gst_navigation_event_parse_key_event(event, &key) && g_ascii_strcasecmp(key, "q") == 0)
        ((Job *)job)->wants_to_quit = true;
    return GST_PAD_PROBE_OK;
}

/* The first frame has given the window its size. From now on, the user may change that. */
static GstPadProbeReturn free_size(GstPad *pad, GstPadProbeInfo *info, gpointer sizer)
{
    g_object_set(sizer, "caps", NULL, NULL);
    return GST_PAD_PROBE_REMOVE;
}

static void limit_size(Job *job)
{
    const GstStructure *caps = gst_caps_get_structure(gst_sample_get_caps(job->frame), 0);
    int width = 1, height = 1, aspect_n = 1, aspect_d = 1;
    gst_structure_get(caps, "width", G_TYPE_INT, &width, "height", G_TYPE_INT, &height, NULL);
    gst_structure_get_fraction(caps, "pixel-aspect-ratio", &aspect_n, &aspect_d);
    const double square_width = (double)width * aspect_n / aspect_d;
    const double scale = fmin(1, fmin(MAX_WIDTH / square_width, (double)MAX_HEIGHT / height));
    g_autoptr(GstCaps) size = gst_caps_new_simple(
        "video/x-raw", "width", G_TYPE_INT, (int)fmax(round(square_width * scale), 1), "height",
        G_TYPE_INT, (int)fmax(round(height * scale), 1), NULL);
    g_object_set(job->sizer, "caps", size, NULL);
    gst_pad_add_probe(job->sizer->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, free_size, job->sizer,
                      NULL);
}

/* Returns the first of the X sinks that can open the display, or NULL. autovideosink would go on to
 * sinks that have no mouse, and its probe of DirectFB crashes on a machine with no display. */
static const char *find_sink(void)
{
    static const char *const names[] = {"xvimagesink", "ximagesink"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(GstElement) sink = gst_element_factory_make(names[i], NULL);
        if (sink && gst_element_set_state(sink, GST_STATE_READY) == GST_STATE_CHANGE_SUCCESS) {
            gst_element_set_state(sink, GST_STATE_NULL);
            return names[i];
        }
    }
    return NULL;
}

static bool has_mouse(GstElement *sink)
{
    g_autoptr(GstElement) inner =
        GST_IS_BIN(sink) ? gst_bin_get_by_interface(GST_BIN(sink), GST_TYPE_NAVIGATION) : NULL;
    return inner || GST_IS_NAVIGATION(sink);
}

/* The cause of a failure is in the pipeline. */
static bool open_window(Job *job, const Options *options)
{
    Pipeline *window = &job->window;
    g_autofree char *model_name = gst_reticle_path_stem(job->output);
    const char *sink_name =
        options_given(options, "sink") ? options_text(options, "sink") : find_sink();
    if (!sink_name)
        return RETICLE_FAIL(
            &window->error, UNSUPPORTED,
            "cannot open a window: it needs an X display and GStreamer's ximagesink, "
            "or another --sink. With no display, use reticle train --model-rect");
    GstElement *source = pipeline_add(window, "appsrc", "format", GST_FORMAT_TIME, "max-buffers",
                                      (guint64)1, "is-live", TRUE, NULL);
    options_apply(options, pipeline_add(window, "pm2dspread", NULL));
    options_apply(options, pipeline_add(window, "pm2dmatch", "allow-no-model", TRUE,
                                        "post-messages", FALSE, "max-lateness", (gint64)-1, NULL));
    GstElement *overlay =
        pipeline_add(window, "pm2doverlay", "model-name", *model_name ? model_name : job->output,
                     "save-model", job->output, NULL);
    pipeline_add(window, "videoscale", NULL);
    job->sizer = pipeline_add(window, "capsfilter", NULL);
    pipeline_add(window, "videoconvert", NULL);
    job->sink = pipeline_add(window, sink_name, NULL);
    if (pipeline_failed(window))
        return false;
    gst_util_set_object_arg(G_OBJECT(source), "leaky-type", "downstream");
    gst_util_set_object_arg(G_OBJECT(overlay), "teach", "at-once");
    /* Frames are repeated and videos start again, so their timestamps must drop none. */
    gst_util_set_object_arg(G_OBJECT(job->sink), "sync", "false");
    gst_util_set_object_arg(G_OBJECT(job->sink), "qos", "false");
    gst_bus_set_sync_handler(GST_ELEMENT_BUS(window->bin), on_message, job, NULL);
    gst_pad_add_probe(overlay->srcpads->data, GST_PAD_PROBE_TYPE_EVENT_UPSTREAM, on_event, job,
                      NULL);
    limit_size(job);
    if (!pipeline_play(window))
        return false;
    if (!has_mouse(job->sink))
        return RETICLE_FAIL(&window->error, UNSUPPORTED, "--sink %s does not report the mouse",
                            sink_name);
    return true;
}

/* The frames */

/* Returns a new frame, or NULL if there is none for now. A video file starts again at its end. */
static GstSample *next_frame(Job *job)
{
    Input *input = &job->input;
    if (input->is_live && job->frame) {
        GstSample *frame = NULL;
        if (!input->pipeline.ended)
            g_signal_emit_by_name(input->pipeline.last, "try-pull-sample",
                                  (GstClockTime)REDRAW_INTERVAL, &frame);
        pipeline_poll(&input->pipeline, false);
        return frame;
    }
    GstSample *frame = input_next(input);
    job->n_shown += frame != NULL;
    if (frame || job->n_shown < 2 || pipeline_failed(&input->pipeline) || job->is_launch_line ||
        !g_file_test(job->name, G_FILE_TEST_IS_REGULAR))
        return frame;
    input_clear(input);
    *input = (Input){0};
    input_open(input, job->name, false);
    job->n_shown = 0;
    return NULL;
}

/* Shows a new frame or the last one again, and waits for as long as that frame lasts. */
static void show_frame(Job *job)
{
    const GstClockTime start = gst_util_get_timestamp();
    GstSample *frame = next_frame(job);
    GstClockTime duration = REDRAW_INTERVAL;
    if (frame) {
        gst_sample_unref(job->frame);
        job->frame = frame;
        /* A camera sets its own pace. */
        duration = job->input.is_live ? 0
                                      : MIN(GST_BUFFER_DURATION(gst_sample_get_buffer(frame)),
                                            4 * REDRAW_INTERVAL);
    }
    g_autoptr(GstSample) shown = gst_sample_new(gst_sample_get_buffer(job->frame),
                                                gst_sample_get_caps(job->frame), NULL, NULL);
    GstFlowReturn flow;
    g_signal_emit_by_name(job->window.first, "push-sample", shown, &flow);
    pipeline_poll(&job->window, false);
    const GstClockTime elapsed = gst_util_get_timestamp() - start;
    if (elapsed < duration)
        g_usleep(GST_TIME_AS_USECONDS(duration - elapsed));
}

static Status show_all(Job *job)
{
    for (int n_left = N_LAST_FRAMES; n_left > 0 && !terminal_interruption() && !job->is_closed;
         n_left -= job->wants_to_quit) {
        show_frame(job);
        if (pipeline_failed(&job->input.pipeline))
            return terminal_report(STATUS_FAILED, "%s: %s", job->name,
                                   job->input.pipeline.error.message);
        if (pipeline_failed(&job->window) && !job->is_closed)
            return terminal_fail(&job->window.error);
    }
    /* Stopping waits for any model that is being taught. */
    gst_element_set_state(job->window.bin, GST_STATE_READY);
    pipeline_poll(&job->window, false);
    if (terminal_interruption())
        return terminal_report(terminal_interruption(), "interrupted; %s was %swritten",
                               job->output, job->has_saved ? "" : "not ");
    if (!job->has_saved)
        return terminal_report(STATUS_FAILED, "no model was taught, so %s was not written",
                               job->output);
    return job->cannot_print ? STATUS_FAILED : STATUS_OK;
}

static Status run(const Options *options)
{
    char *const *rest = options_arguments(options);
    const char *source = options_text(options, "source");
    g_auto(Job) job = {.name = source ? source : *rest,
                       .is_launch_line = source != NULL,
                       .output = options_text(options, "output")};
    if (!job.output || g_strv_length((GStrv)rest) != (source ? 0 : 1))
        return options_refuse("teach needs --output, and either one input or --source");
    ReticleError error;
    g_auto(GStrv) files = source ? input_list_launch_line(source, &error) : g_strdupv((GStrv)rest);
    if (!files || !path_check_utf8((char *[]){(char *)job.output, NULL}, &error) ||
        !paths_check_outputs(options, files, &error))
        return options_fail(options, &error);

    terminal_catch_signals();
    input_open(&job.input, job.name, job.is_launch_line);
    job.frame = next_frame(&job);
    if (!job.frame && terminal_interruption())
        return terminal_report(terminal_interruption(), "interrupted before the first frame");
    if (!job.frame)
        return terminal_report(STATUS_FAILED, "%s: %s", job.name,
                               pipeline_failed(&job.input.pipeline)
                                   ? job.input.pipeline.error.message
                                   : "it has no frames");
    if (!open_window(&job, options))
        return options_fail(options, &job.window.error);
    terminal_report(STATUS_OK, "drag a rectangle around a part to write %s; the key q ends",
                    job.output);
    return show_all(&job);
}

static const OwnOption own_options[] = {
    {"output", 'o', OPTION_OUTPUT, "FILE", "The model file. Each drag writes it anew"},
    {"source", 0, OPTION_TEXT, "LAUNCH-LINE", "Take frames from these GStreamer elements"},
    {"sink", 0, OPTION_TEXT, "ELEMENT",
     "The video sink that opens the window (default: xvimagesink or ximagesink)"},
    {0},
};

/* From `models` on, the properties belong to the element and not to a model. */
static const ElementOptions elements[] = {
    {"pm2dmatch", .title = "The model, and the search settings that its file keeps",
     .omitted =
         "model extra-pictures circle ring rectangle model-name mask model-rect origin "
         "save-model model-pixel-aspect-ratio pixel-size max-matches region backend cuda-device-id",
     .stop_at = "models"},
    {0},
};

const Command teach_command = {
    .name = "teach",
    .summary = "Make a model file by dragging a rectangle in a window",
    .synopsis = "INPUT --output FILE",
    .description =
        "Shows a picture, a video or a camera in a window. Dragging a rectangle around a part "
        "writes the model file, and shows what the model finds. A click on a missed part shows why "
        "it is missed. Space pauses, and q ends. Each model and each explanation is also printed "
        "as "
        "a line of JSON.",
    .examples = "reticle teach scene.png --output part.pm2d\n"
                "reticle teach /dev/video0 --scale-min 0.9 --scale-max 1.1 --output part.pm2d\n",
    .options = own_options,
    .elements = elements,
    .run = run,
};
