/* `reticle fold`: folds runs, partial projections or a stream into projections.
 *
 * One source element reads the inputs in turn. A probe in front of framefold replaces the events
 * that separate them, so that framefold makes one projection of them all. */
#include "arguments.h"
#include "base/files.h"
#include "draw.h"
#include "meta/series.h"
#include "terminal.h"

typedef struct {
    /* From the command line. */
    GStrv inputs;
    guint n_inputs;
    char *output, *draw;
    gboolean numbered, no_shadow;
    gint64 expected; /* frames */
    int n_series;

    bool is_stream, is_mpi;
    Pipeline pipeline;
    GstPad *fold_sinkpad;
    guint current; /* the index of the input being read; changed only while the source is stopped */

    /* For the source's thread while the source runs, and for the main thread after that. */
    bool lets_eos_pass;
    guint64 n_read, n_series_started;
    gint64 n_planned, n_remaining; /* frames of the current series; the first is 0 if unknown */
    Pipeline renderer;
    guint64 n_projections, n_folded;
    ReticleError error; /* from drawing or printing */
} Job;

static void job_clear(Job *job)
{
    pipeline_clear(&job->pipeline);
    pipeline_clear(&job->renderer);
    g_strfreev(job->inputs);
    g_free(job->output);
    g_free(job->draw);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

static GstPadProbeReturn on_frame(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Job *job = data;
    job->n_read++;
    job->n_remaining--;
    if (job->n_inputs > 1)
        terminal_progress(job->current + 1, job->n_inputs, "files");
    else if (job->n_planned > 0)
        terminal_progress((guint64)(job->n_planned - job->n_remaining), (guint64)job->n_planned,
                          "frames");
    else
        terminal_progress(job->n_read, 0, "frames");
    return GST_PAD_PROBE_OK;
}

/* Gives framefold an event's fields under another name, in place of the event. */
static GstPadProbeReturn send_renamed(GstPad *pad, GstEvent *event, const char *name)
{
    GstStructure *fields = gst_structure_copy(gst_event_get_structure(event));
    gst_structure_set_name(fields, name);
    gst_event_unref(event);
    gst_pad_send_event(pad, gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM, fields));
    return GST_PAD_PROBE_HANDLED;
}

/* The source's EOS becomes a bus message, on which the main thread starts the next input. With
 * several inputs, only the very first series start passes, and EOS closes the projection. A single
 * input keeps its events, and so gives a projection for each of its series. */
static GstPadProbeReturn on_event(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Job *job = data;
    GstEvent *event = GST_PAD_PROBE_INFO_EVENT(info);
    guint64 number = 0;
    gint64 gap;
    if (GST_EVENT_TYPE(event) == GST_EVENT_EOS && !job->lets_eos_pass) {
        gst_element_post_message(job->pipeline.first, gst_message_new_application(
                                                          NULL, gst_structure_new_empty("read")));
        gst_event_unref(event);
        return GST_PAD_PROBE_HANDLED;
    }
    if (gst_event_has_name(event, GST_RETICLE_SERIES_START)) {
        gst_structure_get_uint64(gst_event_get_structure(event), "frames", &number);
        job->n_planned = job->n_remaining = (gint64)number;
        if (job->n_series_started++ > 0 && job->n_inputs > 1)
            return send_renamed(pad, event, GST_RETICLE_JOINED_START);
    } else if (gst_reticle_frames_missing_parse(event, &gap)) {
        job->n_remaining -= gap;
    } else if (gst_reticle_series_end_parse(event, NULL)) {
        job->n_remaining = 0;
        if (job->n_inputs > 1)
            return send_renamed(pad, event, GST_RETICLE_JOINED_END);
    }
    return GST_PAD_PROBE_OK;
}

/* Prints and draws a projection. A failure is only recorded, so that the file is still written. */
static GstPadProbeReturn on_projection(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Job *job = data;
    GstBuffer *buffer = GST_PAD_PROBE_INFO_BUFFER(info);
    json_t *line = gst_reticle_json_from_buffer(buffer, job->n_projections++);
    const json_t *projection = json_object_get(line, "projection");
    if (json_is_true(json_object_get(projection, "final"))) {
        g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);
        g_autoptr(GstSample) sample = gst_sample_new(buffer, caps, NULL, NULL);
        job->n_folded += (guint64)json_integer_value(json_object_get(projection, "frames"));
        if (job->draw)
            draw_sample(&job->renderer, DRAW_PROJECTION, sample, job->draw, &job->error);
    }
    if ((job->lets_eos_pass || job->is_stream) && terminal_interruption())
        json_object_set_new(line, "interrupted", json_true());
    terminal_print(line, GST_RETICLE_JSON_STYLE, &job->error);
    return GST_PAD_PROBE_OK;
}

static bool start(Job *job, const Options *options)
{
    Pipeline *pipeline = &job->pipeline;
    GstElement *source;
    if (job->is_stream)
        source = pipeline_add(pipeline, "dectrissrc", "uri", job->inputs[0], "num-series",
                              job->n_series, NULL);
    else
        source = pipeline_add(pipeline, "hdf5src", "location", job->inputs[0], NULL);
    GstElement *fold = pipeline_add(pipeline, "framefold", "post-messages", FALSE, NULL);
    if (!fold)
        return false;
    options_apply(options, source);
    options_apply(options, fold);
    g_autofree char *shard = NULL;
    if (!job->is_stream)
        g_object_get(source, "shard", &shard, NULL);
    job->is_mpi = g_strcmp0(shard, "mpi") == 0;
    if (job->is_mpi)
        pipeline_add(pipeline, "mpireduce", NULL);
    if (!job->no_shadow && pipeline_add(pipeline, "shadowfind", NULL))
        options_apply(options, pipeline->last);
    if (job->output)
        pipeline_add(pipeline, "hdf5sink", "location", job->output, "numbered", job->numbered,
                     "async", FALSE, NULL);
    else
        pipeline_add(pipeline, "fakesink", "enable-last-sample", FALSE, "async", FALSE, NULL);
    if (job->output && pipeline->last)
        options_apply(options, pipeline->last);
    gst_reticle_set_inputs(pipeline->bin, job->inputs);
    job->fold_sinkpad = fold->sinkpads->data;
    gst_pad_add_probe(job->fold_sinkpad, GST_PAD_PROBE_TYPE_BUFFER, on_frame, job, NULL);
    gst_pad_add_probe(job->fold_sinkpad, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, on_event, job, NULL);
    gst_pad_add_probe(pipeline->last->sinkpads->data, GST_PAD_PROBE_TYPE_BUFFER, on_projection, job,
                      NULL);
    return pipeline_play(pipeline);
}

/* Reads until the last input ends, an error occurs or Ctrl-C comes. The source is left stopped. */
static void read_inputs(Job *job)
{
    Pipeline *pipeline = &job->pipeline;
    for (;;) {
        bool was_read = false;
        while (!was_read && !pipeline_failed(pipeline) && !terminal_interruption())
            was_read = pipeline_poll(pipeline, true);
        gst_element_set_state(pipeline->first, GST_STATE_NULL);
        pipeline_poll(pipeline, false);
        if (pipeline_failed(pipeline) || terminal_interruption() || !job->inputs[job->current + 1])
            return;
        g_object_set(pipeline->first, "location", job->inputs[++job->current], NULL);
        gst_element_set_state(pipeline->first, GST_STATE_PLAYING);
    }
}

/* Reads until the stream ends or an error occurs. After Ctrl-C, the source still outputs the frames
 * that it has taken from the detector. It is left running, because the error that it posts on
 * stopping, for messages that it could not forward, must not cost the projection. */
static void read_stream(Job *job)
{
    Pipeline *pipeline = &job->pipeline;
    bool was_read = false, is_ending = false;
    while (!was_read && !pipeline_failed(pipeline)) {
        if (!is_ending && terminal_interruption()) {
            gst_element_send_event(pipeline->first, gst_event_new_eos());
            is_ending = true;
        }
        was_read = pipeline_poll(pipeline, true);
    }
}

static Status fold_all(Job *job)
{
    Pipeline *pipeline = &job->pipeline;
    if (job->is_stream)
        read_stream(job);
    else
        read_inputs(job);
    const Status interruption = terminal_interruption();
    if (!pipeline_failed(pipeline)) {
        job->lets_eos_pass = true;
        if (interruption && job->n_remaining > 0)
            gst_pad_send_event(job->fold_sinkpad, gst_reticle_frames_missing_new(job->n_remaining));
        gst_pad_send_event(job->fold_sinkpad, gst_event_new_eos());
    }
    gst_element_set_state(pipeline->first, GST_STATE_NULL);
    pipeline_poll(pipeline, false);
    if (pipeline_failed(pipeline)) {
        const Status status = terminal_fail(&pipeline->error);
        /* When hdf5sink stops, it posts a warning that says where its unfinished file is. */
        gst_element_set_state(pipeline->bin, GST_STATE_READY);
        pipeline_poll(pipeline, false);
        return status;
    }
    if (job->error.code != RETICLE_ERROR_NONE)
        return terminal_fail(&job->error);
    if (interruption && job->output && job->n_projections > 0)
        return terminal_report(
            interruption, "interrupted: %s has the %" G_GUINT64_FORMAT " frames that were folded",
            job->output, job->n_folded);
    if (interruption)
        return terminal_report(interruption, "interrupted after %" G_GUINT64_FORMAT " frames",
                               job->n_folded);
    if (job->n_projections == 0 && job->is_mpi)
        return STATUS_OK; /* Only rank 0 receives the projection. */
    if (job->n_projections == 0)
        return terminal_report(STATUS_FAILED, "%s gave no frames", job->inputs[0]);
    if (job->n_folded < (guint64)job->expected)
        return terminal_report(STATUS_TOO_FEW,
                               "%" G_GUINT64_FORMAT " frames were folded, and %" G_GINT64_FORMAT
                               " expected",
                               job->n_folded, job->expected);
    return STATUS_OK;
}

#define FILE_OPTIONS "dataset first-frame frame-step shard follow follow-timeout"
#define STREAM_OPTIONS "forward-uri subscribe series-timeout max-backlog stop-timeout"

static bool check_usage(Job *job, const Options *options, ReticleError *error)
{
    if (!*job->inputs)
        return RETICLE_FAIL(error, INVALID, "fold needs a file or a stream");
    for (char **input = job->inputs; *input; input++)
        job->is_stream |= strstr(*input, "://") && !g_file_test(*input, G_FILE_TEST_EXISTS);
    if (job->is_stream && job->inputs[1])
        return RETICLE_FAIL(error, INVALID, "a stream is the only input");
    if (job->expected < 0 || job->n_series < 0)
        return RETICLE_FAIL(error, INVALID, "--expect and --num-series cannot be negative");
    g_auto(GStrv) inapplicable = g_strsplit(job->is_stream ? FILE_OPTIONS : STREAM_OPTIONS, " ", 0);
    for (char **name = inapplicable; *name; name++)
        if (options_given(options, *name))
            return RETICLE_FAIL(error, INVALID, "--%s is not for %s", *name,
                                job->is_stream ? "a stream" : "files");
    return true;
}

Status command_fold(char **arguments)
{
    g_auto(Job) job = {.n_series = 1};
    const GOptionEntry own[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &job.output,
         "Write the sum, maximum, count and shadow to this NeXus file", "FILE"},
        {"draw", 'd', 0, G_OPTION_ARG_FILENAME, &job.draw,
         "Draw the last projection's mean and shadow into a .png or .jpg file", "FILE"},
        {"no-shadow", 0, 0, G_OPTION_ARG_NONE, &job.no_shadow, "Do not look for the beam stop",
         NULL},
        {"expect", 0, 0, G_OPTION_ARG_INT64, &job.expected,
         "Exit with code 3 if fewer than N frames were folded", "N"},
        {"num-series", 0, 0, G_OPTION_ARG_INT, &job.n_series,
         "End a stream after N series (default: 1; 0 = never)", "N"},
        {"numbered", 0, 0, G_OPTION_ARG_NONE, &job.numbered,
         "Write one file per series, with the next free number in place of the %d in --output",
         NULL},
        {0},
    };
    g_autoptr(Options) options = options_new(
        "INPUT...",
        "Folds detector frames into an exact projection, finds the beam stop's shadow, and prints\n"
        "a line of JSON. The input is a SIMPLON stream, or any number of runs and partial\n"
        "projections, which are folded together. After Ctrl-C, the frames so far are written.",
        "  reticle fold run_master.h5 --output projection.h5 --draw mean.png\n"
        "  reticle fold tcp://eiger:31001 --num-series 0 --numbered --output series-%03d.h5\n"
        "  reticle fold part0.h5 part1.h5 --output projection.h5\n",
        own);
    options_add_properties(options, "hdf5src", "channel skip-damaged " FILE_OPTIONS);
    options_add_properties(options, "dectrissrc", STREAM_OPTIONS);
    options_add_properties(options, "hdf5sink", "compress");
    options_add_properties(options, "shadowfind", "beam-x beam-y");
    options_add_properties(options, "framefold",
                           "frames sentinel backend cuda-device-id n-threads");
    ReticleError error;
    if (!options_parse(options, arguments, &job.inputs))
        return STATUS_USAGE;
    job.n_inputs = g_strv_length(job.inputs);
    if (!check_usage(&job, options, &error))
        return terminal_report(STATUS_USAGE, "%s. See reticle fold --help", error.message);
    if (!path_check_utf8(job.inputs, &error) ||
        (job.output && !path_check_output(job.output, job.inputs, &error)) ||
        (job.draw && !draw_check(job.draw, job.inputs, &error)))
        return terminal_fail(&error);
    terminal_catch_signals();
    if (!start(&job, options))
        return terminal_fail(&job.pipeline.error);
    return fold_all(&job);
}
