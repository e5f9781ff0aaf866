/* `reticle fold`: folds runs, partial projections or a stream into projections. Several inputs are
 * joined into one projection. A single input gives a projection for each of its series. */
#include "base/files.h"
#include "base/masks.h"
#include "frameio/maskfile.h"
#include "memory/frame.h"
#include "meta/series.h"
#include "reader.h"
#include "tools/cli/draw.h"
#include "tools/cli/terminal.h"

typedef struct {
    Reader reader;

    /* From the command line. */
    const char *output, *draw, *mask_output;
    gboolean numbered, no_shadow;
    guint64 expected; /* frames */

    /* For the source's thread while the source runs, and for the main thread after that. */
    Pipeline renderer;
    guint64 n_projections, n_folded;
    ReticleError error; /* from drawing, printing or writing the mask */
} Job;

static void job_clear(Job *job)
{
    reader_clear(&job->reader);
    pipeline_clear(&job->renderer);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

static bool write_mask(const char *path, GstPad *pad, GstSample *sample, ReticleError *error)
{
    GstReticleLayout layout;
    if (!gst_reticle_layout_from_caps(&layout, gst_sample_get_caps(sample), error))
        return false;
    g_autoptr(GstStructure) metadata = gst_reticle_series_metadata(pad);
    g_autoptr(GstBuffer) mask =
        gst_reticle_mask_get_or_make(gst_sample_get_buffer(sample), &layout, metadata, error);
    g_auto(GstReticleBytes) mapped = {0};
    return mask && gst_reticle_bytes_map_or_fail(&mapped, mask, GST_MAP_READ, error) &&
           gst_reticle_mask_file_write(path, mapped.map.data, layout.width, layout.height, error);
}

/* Prints and draws a projection, and writes its mask. A failure is only recorded, so that the
 * projection's own file is still written. */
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
        ReticleError error;
        if (job->mask_output && !write_mask(job->mask_output, pad, sample, &error))
            job->error = error;
        if (job->draw)
            draw_sample(&job->renderer, DRAW_PROJECTION, sample, job->draw, &job->error);
    }
    if ((job->reader.is_ending || job->reader.is_stream) && terminal_interruption())
        json_object_set_new(line, "interrupted", json_true());
    terminal_print(line, GST_RETICLE_JSON_STYLE, &job->error);
    return GST_PAD_PROBE_OK;
}

static void build_pipeline(Job *job, const Options *options)
{
    Pipeline *pipeline = &job->reader.pipeline;
    reader_add_source(&job->reader, options);
    GstElement *fold = pipeline_add(pipeline, "framefold", "post-messages", FALSE, NULL);
    if (!fold)
        return;
    options_apply(options, fold);
    if (job->reader.is_mpi)
        pipeline_add(pipeline, "mpireduce", NULL);
    if (!job->no_shadow)
        options_apply(options, pipeline_add(pipeline, "shadowfind", NULL));
    if (job->output)
        pipeline_add(pipeline, "hdf5sink", "location", job->output, "numbered", job->numbered,
                     "async", FALSE, NULL);
    else
        pipeline_add(pipeline, "fakesink", "enable-last-sample", FALSE, "async", FALSE, NULL);
    if (pipeline_failed(pipeline))
        return;
    if (job->output)
        options_apply(options, pipeline->last);
    gst_pad_add_probe(pipeline->last->sinkpads->data, GST_PAD_PROBE_TYPE_BUFFER, on_projection, job,
                      NULL);
}

static Status fold_all(Job *job, const Options *options)
{
    const Status status = reader_run(&job->reader, options);
    if (status != STATUS_OK)
        return status;
    const Status interruption = terminal_interruption();
    if (job->error.code != RETICLE_ERROR_NONE)
        return terminal_fail(&job->error);
    if (interruption && job->output && job->n_projections > 0)
        return terminal_report(
            interruption, "interrupted: %s has the %" G_GUINT64_FORMAT " frames that were folded",
            job->output, job->n_folded);
    if (interruption)
        return terminal_report(interruption, "interrupted after %" G_GUINT64_FORMAT " frames",
                               job->n_folded);
    if (job->n_projections == 0 && job->reader.is_mpi)
        return STATUS_OK; /* Only rank 0 receives the projection. */
    if (job->n_projections == 0)
        return terminal_report(STATUS_FAILED, "%s gave no frames", job->reader.inputs[0]);
    if (job->n_folded < job->expected)
        return terminal_report(STATUS_TOO_FEW,
                               "%" G_GUINT64_FORMAT " frames were folded, and %" G_GUINT64_FORMAT
                               " expected",
                               job->n_folded, job->expected);
    return STATUS_OK;
}

static bool check_usage(Job *job, const Options *options, ReticleError *error)
{
    const char *for_shadow = options_first_only_for(options, "shadowfind", "framefold");
    if (job->no_shadow && for_shadow)
        return RETICLE_FAIL(error, INVALID, "--%s cannot go with --no-shadow", for_shadow);
    if (job->numbered && !(job->output && gst_reticle_name_has_number(job->output)))
        return RETICLE_FAIL(error, INVALID, "--numbered needs an --output with %%d in its name");
    return reader_check_usage(&job->reader, options, "fold", error);
}

static bool check_files(const Job *job, const Options *options, ReticleError *error)
{
    return (!job->draw || draw_check(job->draw, error)) &&
           reader_check_files(&job->reader, options, error) &&
           (!job->mask_output || gst_reticle_mask_file_check(job->mask_output, error));
}

static Status run(const Options *options)
{
    g_auto(Job) job = {
        .reader = {.joins_inputs = true},
        .output = options_text(options, "output"),
        .draw = options_text(options, "draw"),
        .mask_output = options_text(options, "mask-output"),
        .numbered = options_flag(options, "numbered"),
        .no_shadow = options_flag(options, "no-shadow"),
        .expected = options_count(options, "expect"),
    };
    ReticleError error;
    if (!check_usage(&job, options, &error))
        return options_refuse("%s", error.message);
    if (!check_files(&job, options, &error))
        return options_fail(options, &error);
    options_warn_without(options, "compress", "output");
    terminal_catch_signals();
    build_pipeline(&job, options);
    return fold_all(&job, options);
}

static const OwnOption own_options[] = {
    {"output", 'o', OPTION_OUTPUT, "FILE",
     "Write the sum, maximum, count, shadow and mask to this NeXus file"},
    {"mask-output", 0, OPTION_OUTPUT, "FILE",
     "Write the last projection's mask as .edf, .tif or .npy, or as .xds for XDS.INP"},
    {"draw", 'd', OPTION_OUTPUT, "FILE",
     "Draw the last projection's mean and shadow into a .png or .jpg file"},
    {"no-shadow", 0, OPTION_FLAG, NULL, "Do not look for the beam stop"},
    {"expect", 0, OPTION_COUNT, "N", "Exit with code 3 if fewer than N frames were folded"},
    READER_OPTIONS,
    {"numbered", 0, OPTION_FLAG, NULL,
     "Write one file per series, with the next free number in place of the %d in --output"},
    {0},
};

static const ElementOptions elements[] = {
    {"framefold", .title = "Folding"},
    {"shadowfind", .title = "The shadow and the mask"},
    READER_ELEMENTS,
    {"hdf5sink", .title = "The output", .omitted = "location pixels"},
    {0},
};

const Command fold_command = {
    .name = "fold",
    .summary = "Fold a detector's files or stream into a projection, or merge projections",
    .synopsis = "INPUT...",
    .description =
        "Folds detector frames into an exact projection, finds the beam stop's shadow, and prints "
        "a line of JSON. The input is a SIMPLON stream, or any number of runs and partial "
        "projections, which are folded together. After Ctrl-C, the frames so far are written.",
    .examples = "reticle fold run_master.h5 --output projection.h5 --draw mean.png\n"
                "reticle fold run_*.cbf --variance --mask-output mask.edf\n"
                "reticle fold tcp://eiger:31001 --num-series 0 --numbered --output series-%03d.h5\n"
                "reticle fold part0.h5 part1.h5 --output projection.h5\n",
    .options = own_options,
    .elements = elements,
    .run = run,
};
