/* `reticle scan`: finds the spots and the radial profile of every frame of a run or a stream.
 *
 *     source ! identity ! spotfind ! radialprofile ! mpigather ! tee ! a sink for each output
 *
 * The analysers and mpigather are there only if they are needed. A probe in front of the tee prints
 * each frame's line and collects the plot. */
#include "base/errors.h"
#include "base/files.h"
#include "meta/series.h"
#include "plot.h"
#include "reader.h"
#include "tools/cli/draw.h"
#include "tools/cli/paths.h"
#include "tools/cli/terminal.h"

#define TABLE_EXTENSIONS "h5 hdf5 hdf nxs nx"
#define TEXT_EXTENSIONS "dat xye xy txt"

typedef struct {
    Reader reader;

    /* From the command line. */
    char *const *outputs;
    const char *draw, *grid_text;
    gboolean has_profile, no_spots, snakes, numbered, is_quiet;
    guint64 expected; /* frames */
    Grid grid;

    GstElement *head, *spots, *profile;

    /* For the source's thread while the source runs, and for the main thread after that. */
    guint64 n_frames;
    bool is_elsewhere;      /* another rank has the results */
    GstStructure *metadata; /* of the current series, or NULL */
    guint64 first_position; /* of the current series' frame 0 in the plot */
    guint64 next_position;  /* one past the last frame that any series so far has or has planned */
    SpotPlot *spot_plot;    /* NULL until it has a frame */
    guint64 n_past_grid;
    GstReticleMeanProfile mean;
    ReticleError error; /* from printing or plotting */
} Job;

static void job_clear(Job *job)
{
    reader_clear(&job->reader);
    gst_clear_structure(&job->metadata);
    g_clear_pointer(&job->spot_plot, spot_plot_free);
    gst_reticle_mean_profile_clear(&job->mean);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

static bool has_failed(const Job *job)
{
    return job->error.code != RETICLE_ERROR_NONE;
}

static bool draws_profile(const Job *job)
{
    return job->has_profile && job->grid.columns == 0;
}

/* Results */

/* In the plot, each series follows the one before it. */
static void start_series(Job *job, const GstStructure *metadata)
{
    gst_clear_structure(&job->metadata);
    job->metadata = gst_structure_copy(metadata);
    job->first_position = job->next_position;
    const guint64 end = gst_reticle_series_selection(metadata).end;
    guint64 n_planned = 0;
    gst_structure_get_uint64(metadata, "frames", &n_planned);
    job->next_position += end < GST_RETICLE_FRAME_NUMBER_LIMIT ? end : n_planned;
}

static GstPadProbeReturn on_event(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Job *job = data;
    GstEvent *event = GST_PAD_PROBE_INFO_EVENT(info);
    if (gst_event_has_name(event, GST_RETICLE_SERIES_START))
        start_series(job, gst_event_get_structure(event));
    job->is_elsewhere |= gst_event_has_name(event, GST_RETICLE_ELSEWHERE);
    return GST_PAD_PROBE_OK;
}

static void add_to_plot(Job *job, GstBuffer *buffer)
{
    g_auto(GstReticleProfile) profile = {0};
    if (draws_profile(job)) {
        if (gst_reticle_profile_get(buffer, &profile) && !has_failed(job) &&
            !gst_reticle_mean_profile_add(&job->mean, &profile, &job->error))
            reticle_error_prefix(&job->error, "--draw %s", job->draw);
        return;
    }
    const GstStructure *spots = gst_reticle_spots_get(buffer);
    guint64 n_spots;
    gboolean is_hit;
    if (!spots || !gst_structure_get(spots, "count", G_TYPE_UINT64, &n_spots, "hit", G_TYPE_BOOLEAN,
                                     &is_hit, NULL))
        return;
    const guint64 position = job->first_position + gst_reticle_series_frame_number(buffer, 0);
    job->next_position = MAX(job->next_position, position + 1);
    if (!job->spot_plot)
        job->spot_plot = spot_plot_new(job->grid);
    job->n_past_grid += !spot_plot_add(job->spot_plot, position, n_spots, is_hit);
}

static void copy_series_field(const Job *job, json_t *line, const char *field)
{
    const GValue *value = job->metadata ? gst_structure_get_value(job->metadata, field) : NULL;
    if (value)
        json_object_set_new(line, field, gst_reticle_json_from_value(value));
}

/* A frame's number is that in its series, so the line says which series, if there may be several.
 */
static void print_line(Job *job, GstBuffer *buffer)
{
    const Reader *reader = &job->reader;
    json_t *line = gst_reticle_json_from_buffer(buffer, job->n_frames);
    if (reader->is_stream && reader->n_series != 1)
        copy_series_field(job, line, "series-id");
    if (!reader->locations && reader->inputs[1])
        copy_series_field(job, line, "source");
    /* With files to write, the run goes on when nobody reads the lines any more. */
    if (terminal_print(line, GST_RETICLE_JSON_STYLE, &job->error))
        return;
    job->is_quiet = TRUE;
    if (!*job->outputs && !job->draw)
        gst_reticle_post_error(job->head, &job->error);
}

static GstPadProbeReturn on_result(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Job *job = data;
    GstBuffer *buffer = GST_PAD_PROBE_INFO_BUFFER(info);
    if (job->draw)
        add_to_plot(job, buffer);
    if (!job->is_quiet)
        print_line(job, buffer);
    job->n_frames++;
    return GST_PAD_PROBE_OK;
}

/* The pipeline */

/* A source asks whether its caps are taken before it sends them. A projection has a profile but no
 * spots, so spotfind is then taken out. */
static GstPadProbeReturn on_query(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    const Job *job = data;
    GstQuery *query = GST_PAD_PROBE_INFO_QUERY(info);
    GstCaps *offered = NULL;
    if (GST_QUERY_TYPE(query) == GST_QUERY_CAPS)
        gst_query_parse_caps(query, &offered);
    g_autoptr(GstCaps) projections = gst_caps_from_string(GST_RETICLE_PROJECTION_CAPS);
    if (!offered || !gst_caps_is_fixed(offered) || !gst_caps_can_intersect(offered, projections))
        return GST_PAD_PROBE_OK;
    gst_element_unlink_many(job->head, job->spots, job->profile, NULL);
    gst_element_link_pads_full(job->head, "src", job->profile, "sink", GST_PAD_LINK_CHECK_NOTHING);
    return GST_PAD_PROBE_REMOVE;
}

static GstElement *add_analyser(Job *job, const char *factory, const Options *options)
{
    GstElement *element =
        pipeline_add(&job->reader.pipeline, factory, "post-messages", FALSE, NULL);
    if (element)
        options_apply(options, element);
    return element;
}

static void add_sinks(Job *job, GstElement *tee)
{
    Pipeline *pipeline = &job->reader.pipeline;
    for (char *const *output = job->outputs; *output; output++) {
        pipeline->last = tee;
        if (path_has_extension(*output, TEXT_EXTENSIONS))
            pipeline_add(pipeline, "profilesink", "location", *output, "numbered", job->numbered,
                         "async", FALSE, NULL);
        else
            pipeline_add(pipeline, "hdf5sink", "location", *output, "numbered", job->numbered,
                         "pixels", FALSE, "async", FALSE, NULL);
    }
}

static void build_pipeline(Job *job, const Options *options)
{
    Pipeline *pipeline = &job->reader.pipeline;
    reader_add_source(&job->reader, options);
    job->head = pipeline_add(pipeline, "identity", "signal-handoffs", FALSE, NULL);
    if (!job->no_spots)
        job->spots = add_analyser(job, "spotfind", options);
    if (job->has_profile)
        job->profile = add_analyser(job, "radialprofile", options);
    if (job->reader.is_mpi)
        pipeline_add(pipeline, "mpigather", NULL);
    GstElement *tee = pipeline_add(pipeline, "tee", "allow-not-linked", TRUE, NULL);
    if (pipeline_failed(pipeline))
        return;
    if (job->spots && job->profile)
        gst_pad_add_probe(job->head->srcpads->data,
                          GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM | GST_PAD_PROBE_TYPE_PUSH, on_query,
                          job, NULL);
    gst_pad_add_probe(tee->sinkpads->data, GST_PAD_PROBE_TYPE_BUFFER, on_result, job, NULL);
    gst_pad_add_probe(tee->sinkpads->data, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, on_event, job,
                      NULL);
    add_sinks(job, tee);
}

static bool draw(Job *job, ReticleError *error)
{
    if (!job->spot_plot && job->mean.n_profiles == 0) {
        terminal_report(STATUS_OK, "warning: %s was not drawn, because there are no results",
                        job->draw);
        return true;
    }
    if (job->n_past_grid > 0)
        terminal_report(STATUS_OK,
                        "warning: %" G_GUINT64_FORMAT
                        " frames lie past the end of --grid %s, and are not drawn",
                        job->n_past_grid, job->grid_text);
    g_autoptr(GstSample) picture =
        job->spot_plot ? spot_plot_draw(job->spot_plot) : profile_plot_draw(&job->mean);
    if (!picture)
        return RETICLE_FAIL(error, NO_MEMORY, "%s cannot be drawn: out of memory", job->draw);
    g_auto(Pipeline) renderer = {0};
    return draw_sample(&renderer, DRAW_PICTURE, picture, job->draw, error);
}

static Status scan_all(Job *job, const Options *options)
{
    const Status status = reader_run(&job->reader, options);
    if (status != STATUS_OK)
        return status;
    ReticleError error;
    const bool lacks_mean = has_failed(job) && job->error.code == RETICLE_ERROR_INVALID;
    if (job->draw && !job->is_elsewhere && !lacks_mean && !draw(job, &error))
        return terminal_fail(&error);
    if (has_failed(job))
        return terminal_fail(&job->error);
    if (terminal_interruption())
        return terminal_report(terminal_interruption(),
                               "interrupted after %" G_GUINT64_FORMAT " frames", job->n_frames);
    if (job->is_elsewhere)
        return STATUS_OK;
    if (job->n_frames < job->expected)
        return terminal_report(STATUS_TOO_FEW,
                               "%" G_GUINT64_FORMAT " frames were reported, and %" G_GUINT64_FORMAT
                               " expected",
                               job->n_frames, job->expected);
    /* A run with no hit and a shard with no frame are no failures. */
    if (job->n_frames == 0 && !options_flag(options, "hits-only") &&
        !options_given(options, "shard"))
        return terminal_report(STATUS_FAILED, "%s gave no frames", job->reader.inputs[0]);
    return STATUS_OK;
}

/* The command line */

static bool parse_grid(Job *job, ReticleError *error)
{
    if (!job->grid_text && job->snakes)
        return RETICLE_FAIL(error, INVALID, "--snake needs --grid");
    if (!job->grid_text)
        return true;
    g_auto(GStrv) sides = g_strsplit_set(job->grid_text, "xX", 0);
    guint64 columns, rows;
    if (g_strv_length(sides) != 2 ||
        !g_ascii_string_to_unsigned(sides[0], 10, 1, GRID_MAX_SIDE, &columns, NULL) ||
        !g_ascii_string_to_unsigned(sides[1], 10, 1, GRID_MAX_SIDE, &rows, NULL))
        return RETICLE_FAIL(error, INVALID,
                            "--grid cannot be \"%s\"; it takes columns and rows, such as 40x25",
                            job->grid_text);
    if (!job->draw)
        return RETICLE_FAIL(error, INVALID, "--grid needs --draw");
    job->grid = (Grid){(guint)columns, (guint)rows, job->snakes};
    return true;
}

/* An option or an output that is about the profile asks for it, as --profile does. */
static bool check_usage(Job *job, const Options *options, ReticleError *error)
{
    if (!reader_check_usage(&job->reader, options, "scan", error) || !parse_grid(job, error))
        return false;
    job->has_profile |=
        job->no_spots || options_first_only_for(options, "radialprofile", "spotfind");
    bool has_number = false;
    for (char *const *output = job->outputs; *output; output++) {
        has_number |= gst_reticle_name_has_number(*output);
        if (!path_has_extension(*output, TABLE_EXTENSIONS " " TEXT_EXTENSIONS))
            return RETICLE_FAIL(
                error, INVALID,
                "--output %s: the name ends in .h5 or .nxs for a table, or in .dat, "
                ".xye, .xy or .txt for a profile",
                *output);
        job->has_profile |= path_has_extension(*output, TEXT_EXTENSIONS);
    }
    if (job->numbered && !has_number)
        return RETICLE_FAIL(error, INVALID, "--numbered needs an --output with %%d in its name");
    const char *for_spots =
        job->grid_text ? "grid" : options_first_only_for(options, "spotfind", "radialprofile");
    if (job->no_spots && for_spots)
        return RETICLE_FAIL(error, INVALID, "--%s does not go with --no-spots", for_spots);
    return true;
}

static Status run(const Options *options)
{
    g_auto(Job) job = {
        .outputs = options_list(options, "output"),
        .draw = options_text(options, "draw"),
        .grid_text = options_text(options, "grid"),
        .has_profile = options_flag(options, "profile"),
        .no_spots = options_flag(options, "no-spots"),
        .snakes = options_flag(options, "snake"),
        .numbered = options_flag(options, "numbered"),
        .is_quiet = options_flag(options, "quiet"),
        .expected = options_count(options, "expect"),
    };
    ReticleError error;
    if (!check_usage(&job, options, &error))
        return options_refuse("%s", error.message);
    if ((job.draw && !draw_check(job.draw, &error)) ||
        !reader_check_files(&job.reader, options, &error))
        return options_fail(options, &error);
    build_pipeline(&job, options);
    terminal_catch_signals();
    return scan_all(&job, options);
}

static const OwnOption own_options[] = {
    {"profile", 'p', OPTION_FLAG, NULL, "Add each frame's radial profile"},
    {"no-spots", 0, OPTION_FLAG, NULL, "Give only the profile"},
    {"output", 'o', OPTION_OUTPUTS, "FILE",
     "Write a table of all frames to a .h5 file, or the mean profile to a .dat or .xye file; "
     "may be repeated"},
    {"numbered", 0, OPTION_FLAG, NULL,
     "Write one table per series and one profile per frame, with a number in place of the %d "
     "in --output"},
    {"draw", 'd', OPTION_OUTPUT, "FILE",
     "Plot the grid, or else the mean profile, or else the spots, into a .png or .jpg file"},
    {"grid", 0, OPTION_TEXT, "COLUMNSxROWS",
     "Draw a heat map of a grid that was scanned row by row"},
    {"snake", 0, OPTION_FLAG, NULL, "Every second row of the grid runs backwards"},
    {"quiet", 'q', OPTION_FLAG, NULL, "Print no JSON"},
    {"expect", 0, OPTION_COUNT, "N", "Exit with code 3 if fewer than N frames were reported"},
    READER_OPTIONS,
    {0},
};

static const ElementOptions elements[] = {
    {"spotfind", .title = "Spots and the geometry"},
    {"radialprofile", .title = "The profile"},
    READER_ELEMENTS,
    {0},
};

const Command scan_command = {
    .name = "scan",
    .summary = "Find the spots and the radial profile of each frame of a run or stream",
    .synopsis = "INPUT...",
    .description =
        "Finds the spots of each detector frame, and with --profile its radial profile, and prints "
        "a line of JSON for each frame. The input is a SIMPLON stream, runs in HDF5, or the frame "
        "files of one run. After Ctrl-C, the frames so far are written.",
    .examples = "reticle scan run_master.h5 --output scan.h5 --draw spots.png\n"
                "reticle scan 'grid_####.cbf' --grid 40x25 --snake --draw map.png\n"
                "reticle scan powder.tif --poni geometry.poni --unit 2theta --output powder.xye\n"
                "reticle scan tcp://eiger:31001 --hits-only\n",
    .options = own_options,
    .elements = elements,
    .run = run,
};
