/* One source element reads the inputs in turn. A probe in front of the next element, the consumer,
 * holds back the EOS between them, and may replace the events that separate them. */
#include "reader.h"

#include <errno.h>
#include <unistd.h>

#include "base/errors.h"
#include "base/files.h"
#include "framefiles.h"
#include "meta/series.h"
#include "tools/cli/paths.h"
#include "tools/cli/terminal.h"

void reader_clear(Reader *reader)
{
    pipeline_clear(&reader->pipeline);
    g_clear_pointer(&reader->inputs, g_strfreev);
    g_clear_pointer(&reader->locations, g_strfreev);
}

/* Fails if an option is given that only another source than `factory` has. */
static bool check_options(const Options *options, const char *factory, const char *kind,
                          ReticleError *error)
{
    static const ElementOptions sources[] = {READER_ELEMENTS};
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        const char *name = options_first_only_for(options, sources[i].factory, factory);
        /* The analysers have n-threads too. */
        if (name && !g_str_equal(name, "n-threads"))
            return RETICLE_FAIL(error, INVALID, "--%s is not for %s", name, kind);
    }
    return true;
}

bool reader_check_usage(Reader *reader, const Options *options, const char *command,
                        ReticleError *error)
{
    reader->inputs = g_strdupv((GStrv)options_arguments(options));
    reader->n_inputs = g_strv_length(reader->inputs);
    reader->n_series = options_given(options, "num-series")
                           ? (guint)MIN(options_count(options, "num-series"), G_MAXUINT)
                           : 1;
    if (!*reader->inputs)
        return RETICLE_FAIL(error, INVALID, "%s needs a file or a stream", command);
    for (char **input = reader->inputs; *input; input++)
        reader->is_stream |= strstr(*input, "://") && !g_file_test(*input, G_FILE_TEST_EXISTS);
    if (reader->is_stream && reader->inputs[1])
        return RETICLE_FAIL(error, INVALID, "a stream is the only input");
    if (reader->is_stream)
        return check_options(options, "dectrissrc", "a stream", error);
    bool are_frames;
    if (!frame_files_recognise(reader->inputs, &are_frames, error))
        return false;
    if (!are_frames)
        return check_options(options, "hdf5src", "HDF5 files", error);
    reader->locations = reader->inputs;
    reader->inputs = frame_files_expand(reader->locations);
    reader->n_inputs = 1;
    return check_options(options, "framesrc", "frame files", error);
}

static bool check_hdf5_file(const char *path, ReticleError *error)
{
    if (!gst_reticle_check_regular_file(path, NULL, error))
        return false;
    if (access(path, R_OK) != 0)
        return RETICLE_FAIL(error, READ, "%s", g_strerror(errno));
    if (!path_is_hdf5(path))
        return RETICLE_FAIL(error, DAMAGED, "the file is cut off, damaged or not HDF5");
    return true;
}

/* A source checks its first input when it starts, and all frame files are one input. A run that is
 * followed may not be there yet. */
bool reader_check_files(const Reader *reader, const Options *options, ReticleError *error)
{
    if (!path_check_utf8(reader->inputs, error) ||
        !paths_check_outputs(options, reader->inputs, error))
        return false;
    if (reader->is_stream || reader->locations || options_flag(options, "follow"))
        return true;
    for (char **input = reader->inputs + 1; *input; input++)
        if (!check_hdf5_file(*input, error))
            return RETICLE_FAIL_IN(error, "%s", *input);
    return true;
}

void reader_add_source(Reader *reader, const Options *options)
{
    Pipeline *pipeline = &reader->pipeline;
    GstElement *source;
    if (reader->is_stream)
        source = pipeline_add(pipeline, "dectrissrc", "uri", reader->inputs[0], "num-series",
                              reader->n_series, NULL);
    else if (reader->locations)
        source =
            frame_files_add_source(pipeline, reader->locations, options_flag(options, "follow"));
    else
        source = pipeline_add(pipeline, "hdf5src", "location", reader->inputs[0], NULL);
    if (!source)
        return;
    options_apply(options, source);
    g_autofree char *shard = NULL;
    if (!reader->is_stream)
        g_object_get(source, "shard", &shard, NULL);
    reader->is_mpi = g_strcmp0(shard, "mpi") == 0;
    gst_reticle_set_inputs(pipeline->bin, reader->inputs);
}

static GstPadProbeReturn on_frame(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Reader *reader = data;
    if (reader->is_refused)
        return GST_PAD_PROBE_DROP;
    terminal_allow_slow_stop();
    reader->n_read++;
    reader->n_remaining--;
    if (reader->n_inputs > 1)
        terminal_progress(reader->current + 1, reader->n_inputs, "files");
    else if (reader->n_planned > 0)
        terminal_progress((guint64)(reader->n_planned - reader->n_remaining),
                          (guint64)reader->n_planned, "frames");
    else
        terminal_progress(reader->n_read, 0, "frames");
    return GST_PAD_PROBE_OK;
}

/* Gives the consumer an event's fields under another name, in place of the event. */
static GstPadProbeReturn send_renamed(GstPad *pad, GstEvent *event, const char *name)
{
    GstStructure *fields = gst_structure_copy(gst_event_get_structure(event));
    gst_structure_set_name(fields, name);
    gst_event_unref(event);
    gst_pad_send_event(pad, gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM, fields));
    return GST_PAD_PROBE_HANDLED;
}

/* The consumer would take another size for the start of another projection. */
static bool check_size(Reader *reader, GstEvent *event, ReticleError *error)
{
    GstCaps *caps;
    int width = 0, height = 0;
    gst_event_parse_caps(event, &caps);
    gst_structure_get(gst_caps_get_structure(caps, 0), "width", G_TYPE_INT, &width, "height",
                      G_TYPE_INT, &height, NULL);
    if (reader->width && (width != reader->width || height != reader->height))
        return RETICLE_FAIL(
            error, INVALID,
            "%s: its frames are %dx%d, and cannot be joined to those of %dx%d before them",
            reader->inputs[reader->current], width, height, reader->width, reader->height);
    reader->width = width;
    reader->height = height;
    return true;
}

/* The source's EOS becomes a bus message, on which the main thread starts the next input. When
 * several inputs are joined, only the very first series start passes, and EOS ends that series. A
 * single input keeps its events. */
static GstPadProbeReturn on_event(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Reader *reader = data;
    GstEvent *event = GST_PAD_PROBE_INFO_EVENT(info);
    guint64 number = 0;
    gint64 gap;
    const bool joins = reader->joins_inputs && reader->n_inputs > 1;
    if (GST_EVENT_TYPE(event) == GST_EVENT_EOS && !reader->is_ending) {
        gst_element_post_message(
            reader->pipeline.first,
            gst_message_new_application(NULL, gst_structure_new_empty("read")));
        gst_event_unref(event);
        return GST_PAD_PROBE_HANDLED;
    }
    ReticleError error;
    if (joins && GST_EVENT_TYPE(event) == GST_EVENT_CAPS && !check_size(reader, event, &error)) {
        gst_reticle_post_error(reader->pipeline.first, &error);
        reader->is_refused = true;
        return GST_PAD_PROBE_DROP;
    }
    if (gst_event_has_name(event, GST_RETICLE_SERIES_START)) {
        gst_structure_get_uint64(gst_event_get_structure(event), "frames", &number);
        reader->n_planned = reader->n_remaining = (gint64)number;
        if (reader->n_series_started++ > 0 && joins)
            return send_renamed(pad, event, GST_RETICLE_JOINED_START);
    } else if (gst_reticle_frames_missing_parse(event, &gap)) {
        reader->n_remaining -= gap;
    } else if (gst_reticle_series_end_parse(event, NULL)) {
        reader->n_remaining = 0;
        if (joins)
            return send_renamed(pad, event, GST_RETICLE_JOINED_END);
    }
    return GST_PAD_PROBE_OK;
}

/* Reads until the last input ends, an error occurs or Ctrl-C comes. The source is left stopped. */
static void read_inputs(Reader *reader)
{
    Pipeline *pipeline = &reader->pipeline;
    for (;;) {
        bool was_read = false;
        while (!was_read && !pipeline_failed(pipeline) && !terminal_interruption())
            was_read = pipeline_poll(pipeline, true);
        gst_element_set_state(pipeline->first, GST_STATE_NULL);
        pipeline_poll(pipeline, false);
        if (pipeline_failed(pipeline) || terminal_interruption() ||
            reader->current + 1 == reader->n_inputs)
            return;
        g_object_set(pipeline->first, "location", reader->inputs[++reader->current], NULL);
        gst_element_set_state(pipeline->first, GST_STATE_PLAYING);
    }
}

/* Reads until the stream ends or an error occurs. After Ctrl-C, the source still outputs the frames
 * that it has taken from the detector. It is left running, because the error that it posts on
 * stopping, for messages that it could not forward, must not cost the result. */
static void read_stream(Reader *reader)
{
    Pipeline *pipeline = &reader->pipeline;
    bool was_read = false, is_stopping = false;
    terminal_allow_slow_stop(); /* stop-timeout limits it */
    while (!was_read && !pipeline_failed(pipeline)) {
        if (!is_stopping && terminal_interruption()) {
            gst_element_send_event(pipeline->first, gst_event_new_eos());
            is_stopping = true;
        }
        was_read = pipeline_poll(pipeline, true);
    }
}

static bool start(Reader *reader)
{
    Pipeline *pipeline = &reader->pipeline;
    if (pipeline_failed(pipeline))
        return false;
    reader->consumer = GST_PAD_PEER(pipeline->first->srcpads->data);
    gst_pad_add_probe(reader->consumer, GST_PAD_PROBE_TYPE_BUFFER, on_frame, reader, NULL);
    gst_pad_add_probe(reader->consumer, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, on_event, reader,
                      NULL);
    return pipeline_play(pipeline);
}

Status reader_run(Reader *reader, const Options *options)
{
    Pipeline *pipeline = &reader->pipeline;
    if (!start(reader))
        return options_fail(options, &pipeline->error);
    if (reader->is_stream)
        read_stream(reader);
    else
        read_inputs(reader);
    if (!pipeline_failed(pipeline)) {
        reader->is_ending = true;
        if (terminal_interruption() && reader->n_remaining > 0)
            gst_pad_send_event(reader->consumer,
                               gst_reticle_frames_missing_new(reader->n_remaining));
        gst_pad_send_event(reader->consumer, gst_event_new_eos());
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
    return STATUS_OK;
}
