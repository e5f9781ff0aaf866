/* reticle fold: one source reads the inputs in turn, and the folder sees them as one series. */
#include "draw.h"
#include "meta/series.h"
#include "options.h"
#include "paths.h"
#include "terminal.h"

typedef struct {
    GStrv inputs;
    guint n_inputs;
    char *output, *draw;
    gboolean numbered, no_shadow;
    gint64 expected;
    int n_series;

    bool is_stream, is_mpi;
    Chain chain;
    GstPad *entry; /* the folder's sink pad */
    guint current; /* the input in hand; it changes only while the source is stopped */

    /* For whichever thread streams. */
    bool may_end;
    guint64 n_read;
    gint64 n_planned, n_to_come; /* of the series in hand; 0 if it does not say */
    Chain painter;
    guint64 n_projections, n_folded;
    ReticleError error;
} Job;

static void job_clear(Job *job)
{
    chain_clear(&job->chain);
    chain_clear(&job->painter);
    g_strfreev(job->inputs);
    g_free(job->output);
    g_free(job->draw);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

static GstPadProbeReturn on_frame(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Job *job = data;
    job->n_read++;
    job->n_to_come--;
    if (job->n_inputs > 1)
        terminal_progress(job->current + 1, job->n_inputs, "files");
    else if (job->n_planned > 0)
        terminal_progress((guint64)(job->n_planned - job->n_to_come), (guint64)job->n_planned,
                          "frames");
    else
        terminal_progress(job->n_read, 0, "frames");
    return GST_PAD_PROBE_OK;
}

/* The main thread decides when the stream ends. */
static GstPadProbeReturn on_event(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Job *job = data;
    GstEvent *event = GST_PAD_PROBE_INFO_EVENT(info);
    guint64 number = 0;
    gint64 gap;
    if (GST_EVENT_TYPE(event) == GST_EVENT_EOS && !job->may_end) {
        gst_element_post_message(
            job->chain.first, gst_message_new_application(NULL, gst_structure_new_empty("read")));
        gst_event_unref(event);
        return GST_PAD_PROBE_HANDLED;
    }
    if (gst_event_has_name(event, GST_RETICLE_SERIES_START)) {
        gst_structure_get_uint64(gst_event_get_structure(event), "frames", &number);
        job->n_planned = job->n_to_come = (gint64)number;
        if (job->current > 0) {
            gst_event_unref(event);
            return GST_PAD_PROBE_HANDLED;
        }
    } else if (gst_reticle_frames_missing_parse(event, &gap)) {
        job->n_to_come -= gap;
    } else if (gst_reticle_series_end_parse(event, &number)) {
        job->n_to_come = 0;
        if (job->inputs[job->current + 1]) {
            gst_event_unref(event);
            GST_PAD_PROBE_INFO_DATA(info) = gst_reticle_frames_missing_new((gint64)number);
        }
    }
    return GST_PAD_PROBE_OK;
}

/* A failure here still lets the file be written. */
static GstPadProbeReturn on_projection(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Job *job = data;
    GstBuffer *buffer = GST_PAD_PROBE_INFO_BUFFER(info);
    json_t *line = results_to_json(buffer, job->n_projections++);
    const json_t *projection = json_object_get(line, "projection");
    if (json_is_true(json_object_get(projection, "final"))) {
        g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);
        g_autoptr(GstSample) sample = gst_sample_new(buffer, caps, NULL, NULL);
        job->n_folded += (guint64)json_integer_value(json_object_get(projection, "frames"));
        if (job->draw)
            draw_sample(&job->painter, DRAW_PROJECTION, sample, job->draw, &job->error);
    }
    if (job->may_end && terminal_interruption())
        json_object_set_new(line, "interrupted", json_true());
    terminal_print(line, RESULTS_JSON_STYLE, &job->error);
    return GST_PAD_PROBE_OK;
}

static bool start(Job *job, const Options *options)
{
    Chain *chain = &job->chain;
    GstElement *source = job->is_stream
                             ? chain_add(chain, "dectrissrc", "uri", job->inputs[0], "num-series",
                                         job->n_series, NULL)
                             : chain_add(chain, "hdf5src", "location", job->inputs[0], NULL),
               *folder = chain_add(chain, "framefold", "post-messages", FALSE, NULL);
    if (!folder)
        return false;
    options_apply(options, source);
    options_apply(options, folder);
    g_autofree char *shard = NULL;
    if (!job->is_stream)
        g_object_get(source, "shard", &shard, NULL);
    job->is_mpi = g_strcmp0(shard, "mpi") == 0;
    if (job->is_mpi)
        chain_add(chain, "mpireduce", NULL);
    if (!job->no_shadow && chain_add(chain, "shadowfind", NULL))
        options_apply(options, chain->last);
    if (job->output)
        chain_add(chain, "hdf5sink", "location", job->output, "numbered", job->numbered, "async",
                  FALSE, NULL);
    else
        chain_add(chain, "fakesink", "enable-last-sample", FALSE, "async", FALSE, NULL);
    job->entry = folder->sinkpads->data;
    gst_pad_add_probe(job->entry, GST_PAD_PROBE_TYPE_BUFFER, on_frame, job, NULL);
    gst_pad_add_probe(job->entry, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, on_event, job, NULL);
    gst_pad_add_probe(chain->last->sinkpads->data, GST_PAD_PROBE_TYPE_BUFFER, on_projection, job,
                      NULL);
    return chain_play(chain);
}

/* Until the last input has ended, or Ctrl-C. The source is then stopped. */
static void read_inputs(Job *job)
{
    Chain *chain = &job->chain;
    for (;;) {
        bool was_read = false;
        while (!was_read && !chain_failed(chain) && !terminal_interruption())
            was_read = chain_poll(chain, true);
        gst_element_set_state(chain->first, GST_STATE_NULL);
        chain_poll(chain, false);
        if (chain_failed(chain) || terminal_interruption() || !job->inputs[job->current + 1])
            return;
        g_object_set(chain->first, "location", job->inputs[++job->current], NULL);
        gst_element_set_state(chain->first, GST_STATE_PLAYING);
    }
}

static Status fold_all(Job *job)
{
    Chain *chain = &job->chain;
    read_inputs(job);
    const Status interruption = terminal_interruption();
    if (!chain_failed(chain)) {
        job->may_end = true;
        if (interruption && job->n_to_come > 0)
            gst_pad_send_event(job->entry, gst_reticle_frames_missing_new(job->n_to_come));
        gst_pad_send_event(job->entry, gst_event_new_eos());
    }
    chain_poll(chain, false);
    if (chain_failed(chain)) {
        const Status status = terminal_fail(&chain->error);
        /* The sink then says where it left its unfinished file. */
        gst_element_set_state(chain->pipeline, GST_STATE_READY);
        chain_poll(chain, false);
        return status;
    }
    if (job->error.code != RETICLE_ERROR_NONE)
        return terminal_fail(&job->error);
    if (interruption && job->output && job->n_projections > 0)
        return terminal_say(interruption,
                            "interrupted: %s has the %" G_GUINT64_FORMAT " frames that were folded",
                            job->output, job->n_folded);
    if (interruption)
        return terminal_say(interruption, "interrupted after %" G_GUINT64_FORMAT " frames",
                            job->n_folded);
    /* Only rank 0 gets the projection. */
    if (job->n_projections == 0)
        return job->is_mpi ? STATUS_OK
                           : terminal_say(STATUS_FAILED, "%s gave no frames", job->inputs[0]);
    if (job->n_folded < (guint64)job->expected)
        return terminal_say(STATUS_TOO_FEW,
                            "%" G_GUINT64_FORMAT " frames were folded, and %" G_GINT64_FORMAT
                            " expected",
                            job->n_folded, job->expected);
    return STATUS_OK;
}

#define FILE_OPTIONS "dataset first-frame frame-step shard follow follow-timeout"
#define STREAM_OPTIONS "forward-uri subscribe"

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
    g_auto(GStrv) foreign = g_strsplit(job->is_stream ? FILE_OPTIONS : STREAM_OPTIONS, " ", 0);
    for (char **name = foreign; *name; name++)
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
         "Exit with 3 if fewer frames were folded", "N"},
        {"num-series", 0, 0, G_OPTION_ARG_INT, &job.n_series,
         "End a stream after so many series (default: 1; 0 = never)", "N"},
        {"numbered", 0, 0, G_OPTION_ARG_NONE, &job.numbered,
         "Write a file for each series, numbered at the %d of --output", NULL},
        {0},
    };
    g_autoptr(Options) options = options_new(
        "INPUT...",
        "Folds detector frames into an exact projection, finds the beam stop's shadow, and prints "
        "a line\n"
        "of JSON. The inputs are runs or partial projections, which make one projection together, "
        "or a\n"
        "SIMPLON stream. After Ctrl-C it writes what it has folded.",
        "  reticle fold run_master.h5 --output projection.h5 --draw mean.png\n"
        "  reticle fold tcp://eiger:31001 --num-series 0 --numbered --output series-%03d.h5\n"
        "  reticle fold part0.h5 part1.h5 --output projection.h5\n",
        own);
    options_offer(options, "hdf5src", "channel skip-damaged " FILE_OPTIONS);
    options_offer(options, "dectrissrc", STREAM_OPTIONS);
    options_offer(options, "shadowfind", "beam-x beam-y");
    options_offer(options, "framefold", "frames sentinel backend cuda-device-id n-threads");
    ReticleError error;
    if (!options_parse(options, arguments, &job.inputs))
        return STATUS_USAGE;
    job.n_inputs = g_strv_length(job.inputs);
    if (!check_usage(&job, options, &error))
        return terminal_say(STATUS_USAGE, "%s. See reticle fold --help", error.message);
    if (!path_check_names(job.inputs, &error) ||
        (job.output && !path_check_output(job.output, job.inputs, &error)) ||
        (job.draw && !draw_check(job.draw, job.inputs, &error)))
        return terminal_fail(&error);
    terminal_catch_signals();
    return start(&job, options) ? fold_all(&job) : terminal_fail(&job.chain.error);
}
