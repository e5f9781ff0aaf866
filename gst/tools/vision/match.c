/* `reticle match`: finds parts in each input. One matching pipeline serves all inputs, a frame at a
 * time, so the models are trained only once. */
#include <errno.h>
#include <reticle/gst.h>

#include "base/files.h"
#include "input.h"
#include "meta/matchmeta.h"
#include "output.h"
#include "tools/cli/draw.h"
#include "tools/cli/paths.h"
#include "tools/cli/terminal.h"

typedef struct {
    /* From the command line. */
    char *const *models;
    GStrv inputs;
    const char *source, *draw;
    guint64 max_frames; /* 0 for no limit */
    guint64 expected;   /* matches in each frame */
    bool inspects;
    bool needs_part; /* an inspected frame with no match fails */

    bool draws_into_folder;
    int n_shapes; /* 1 with --circle, --ring or --rectangle */
    GStrv stems;  /* of each input's drawings in that folder */
    InputFiles *files;
    GstReticleLines *lines; /* NULL for the whole result as JSON */
    Pipeline matcher, renderer;
    GstSample *last; /* the last frame, with its matches */
    guint64 n_frames;
    guint64 n_too_few;                    /* frames with fewer matches than expected */
    guint64 n_parts, n_rejected, n_empty; /* of an inspection; the last counts frames */
} Job;

static void job_clear(Job *job)
{
    g_strfreev(job->inputs);
    g_strfreev(job->stems);
    g_clear_pointer(&job->files, input_files_free);
    g_clear_pointer(&job->last, gst_sample_unref);
    g_clear_pointer(&job->lines, gst_reticle_lines_free);
    pipeline_clear(&job->matcher);
    pipeline_clear(&job->renderer);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

static bool start_matcher(Job *job, const Options *options)
{
    pipeline_add(&job->matcher, "appsrc", "format", GST_FORMAT_TIME, NULL);
    GstElement *spread = pipeline_add(&job->matcher, "pm2dspread", NULL),
               *matcher = pipeline_add(&job->matcher, "pm2dmatch", "model",
                                       job->n_shapes ? NULL : job->models[0], "post-messages",
                                       FALSE, "attach-boxes", FALSE, NULL);
    GstElement *inspector =
        job->inspects ? pipeline_add(&job->matcher, "pm2dinspect", "post-messages", FALSE, NULL)
                      : NULL;
    if (!pipeline_add(&job->matcher, "appsink", "sync", FALSE, NULL))
        return false;
    if (!job->draw && !job->lines)
        gst_reticle_json_request_text(job->matcher.last->sinkpads->data);
    g_auto(GValue) others = G_VALUE_INIT;
    g_value_init(&others, GST_TYPE_ARRAY);
    for (char *const *model = job->models + 1 - job->n_shapes; *model; model++) {
        GValue entry = G_VALUE_INIT;
        g_value_set_string(g_value_init(&entry, G_TYPE_STRING), *model);
        gst_value_array_append_and_take_value(&others, &entry);
    }
    g_object_set_property(G_OBJECT(matcher), "models", &others);
    if (output_needs_tracking(options))
        g_object_set(matcher, "track", TRUE, NULL);
    options_apply(options, spread);
    options_apply(options, matcher);
    options_apply(options, inspector);
    return pipeline_play(&job->matcher);
}

/* A path that does not exist yet is a folder if it ends in a slash or has no extension. */
static bool names_folder(const char *path)
{
    const char *slash = strrchr(path, '/');
    return g_file_test(path, G_FILE_TEST_IS_DIR) || !strchr(slash ? slash : path, '.');
}

/* Returns the stem for each input's drawings. Inputs in different folders or formats may share a
 * stem, so later ones get a suffix: ~2, ~3 and so on. */
static GStrv unique_stems(const Job *job)
{
    g_autoptr(GHashTable) used = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GStrvBuilder) stems = g_strv_builder_new();
    for (char **input = job->inputs; *input; input++) {
        g_autofree char *stem = job->source ? g_strdup("frame") : gst_reticle_path_stem(*input);
        char *unique = g_strdup(stem);
        for (int copy = 2; g_hash_table_contains(used, unique); copy++) {
            g_free(unique);
            unique = g_strdup_printf("%s~%d", stem, copy);
        }
        g_strv_builder_add(stems, unique);
        g_hash_table_add(used, unique);
    }
    return g_strv_builder_end(stems);
}

/* A picture is drawn as STEM.png, and a video's frames as STEM-000000.png and so on. `n_frames`
 * counts the frames up to the one that is drawn, and is 0 for a picture. */
static char *path_in_folder(const Job *job, const char *stem, guint64 n_frames)
{
    if (n_frames == 0)
        return g_strdup_printf("%s/%s.png", job->draw, stem);
    return g_strdup_printf("%s/%s-%06" G_GUINT64_FORMAT ".png", job->draw, stem, n_frames - 1);
}

/* The names of a video's drawings are known only once it is read, and are checked then. */
static bool check_drawing(Job *job, ReticleError *error)
{
    job->draws_into_folder = names_folder(job->draw);
    if (!job->draws_into_folder && job->inputs[1])
        return RETICLE_FAIL(error, INVALID,
                            "--draw %s: several inputs need a folder, such as drawn/", job->draw);
    if (!job->draws_into_folder)
        return draw_check(job->draw, error);
    job->stems = unique_stems(job);
    for (guint i = 0; job->inputs[i]; i++) {
        g_autofree char *path = path_in_folder(job, job->stems[i], 0);
        if (input_names_picture(job->inputs[i]) &&
            !input_files_check_output(job->files, path, error))
            return false;
    }
    return true;
}

static bool draw_into_folder(Job *job, const char *stem, const Input *input, ReticleError *error)
{
    g_autofree char *path = path_in_folder(job, stem, input->n_frames);
    return input_files_check_output(job->files, path, error) &&
           draw_sample(&job->renderer, DRAW_MATCHES, job->last, path, error);
}

static bool print_piece(const char *text, size_t size, void *unused, ReticleError *error)
{
    return terminal_write(text, size, error);
}

static bool print_json(GstBuffer *buffer, guint64 frame, const char *name, ReticleError *error)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    g_autoptr(GstStructure) extra =
        gst_structure_new("extra", "source", G_TYPE_STRING, valid, NULL);
    return gst_reticle_json_write_line(buffer, frame, extra, "\n", print_piece, NULL, error);
}

static void count_verdicts(Job *job, GstBuffer *buffer)
{
    g_autoptr(GArray) matches = gst_reticle_matches_read(buffer);
    job->n_parts += matches->len;
    job->n_empty += job->needs_part && matches->len == 0;
    for (guint i = 0; i < matches->len; i++) {
        gboolean passed = FALSE;
        gst_structure_get_boolean(g_array_index(matches, GstReticleMatch, i).inspection, "pass",
                                  &passed);
        job->n_rejected += !passed;
    }
}

static Status report_verdicts(const Job *job)
{
    Status status = STATUS_OK;
    if (job->n_rejected > 0)
        status = terminal_report(
            STATUS_REJECTED, "%" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT " parts did not pass",
            job->n_rejected, job->n_parts);
    if (job->n_empty > 0)
        status = terminal_report(STATUS_REJECTED,
                                 "%" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT
                                 " frames have no part to inspect; --expect 0 allows that",
                                 job->n_empty, job->n_frames);
    return status;
}

static bool match_frame(Job *job, const char *name, GstSample *frame, ReticleError *error)
{
    g_clear_pointer(&job->last, gst_sample_unref);
    job->last = pipeline_convert(&job->matcher, frame);
    if (!job->last)
        return RETICLE_FAIL(error, READ, "%s: %s", name, job->matcher.error.message);
    GstBuffer *buffer = gst_sample_get_buffer(job->last);
    job->n_too_few += gst_reticle_match_count(buffer) < job->expected;
    if (job->inspects)
        count_verdicts(job, buffer);
    if (job->lines)
        return output_print(job->lines, buffer, job->n_frames++, name, error);
    return print_json(buffer, job->n_frames++, name, error);
}

static bool wants_more_frames(const Job *job)
{
    return !terminal_interruption() && (job->max_frames == 0 || job->n_frames < job->max_frames);
}

/* Searches all frames of one input. If the input cannot be read, this reports it, sets `*status`
 * and returns true, so that the other inputs are still searched. */
static bool match_input(Job *job, guint index, guint n_inputs, Status *status, ReticleError *error)
{
    const char *name = job->inputs[index];
    const char *stem = job->draws_into_folder ? job->stems[index] : NULL;
    g_auto(Input) input = {0};
    input_open(&input, name, job->source != NULL);
    for (guint64 length = 0; wants_more_frames(job);) {
        g_autoptr(GstSample) frame = input_next(&input);
        if (!frame)
            break;
        if (!match_frame(job, name, frame, error) ||
            (stem && !draw_into_folder(job, stem, &input, error)))
            return false;
        if (input.n_frames == 1)
            length = input_length(&input, frame);
        if (n_inputs > 1)
            terminal_progress(index + 1, n_inputs, "files");
        else if (input.n_frames > 0)
            terminal_progress(input.n_frames, length, "frames");
    }
    if (pipeline_failed(&input.pipeline))
        *status = terminal_report(STATUS_FAILED, "%s: %s", name, input.pipeline.error.message);
    return true;
}

static Status match_all(Job *job)
{
    Status status = STATUS_OK;
    ReticleError error;
    const guint n_inputs = g_strv_length(job->inputs);
    terminal_catch_signals();
    for (guint i = 0; i < n_inputs && wants_more_frames(job); i++)
        if (!match_input(job, i, n_inputs, &status, &error))
            return terminal_fail(&error);
    terminal_allow_slow_stop();
    if (job->draw && !job->draws_into_folder && job->last &&
        !draw_sample(&job->renderer, DRAW_MATCHES, job->last, job->draw, &error))
        return terminal_fail(&error);
    if (terminal_interruption())
        return terminal_report(terminal_interruption(),
                               "interrupted after %" G_GUINT64_FORMAT " frames", job->n_frames);
    if (status == STATUS_OK && job->n_frames == 0)
        return terminal_report(STATUS_FAILED, "%s has no frames", job->inputs[0]);
    if (status == STATUS_OK && job->n_too_few > 0)
        return terminal_report(STATUS_TOO_FEW,
                               "%" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT
                               " frames have fewer than %" G_GUINT64_FORMAT " matches",
                               job->n_too_few, job->n_frames, job->expected);
    return status == STATUS_OK ? report_verdicts(job) : status;
}

static bool list_inputs(Job *job, const Options *options, ReticleError *error)
{
    g_auto(GStrv) files = job->source ? input_list_launch_line(job->source, error)
                                      : input_list(options_arguments(options), error);
    if (!files && job->source)
        return RETICLE_FAIL_IN(error, "--source %s", job->source);
    if (!files)
        return false;
    job->inputs = g_strdupv(job->source ? (char *[]){(char *)job->source, NULL} : files);
    job->files = input_files_new(options, files);
    return paths_check_outputs(options, files, error);
}

static Status run(const Options *options)
{
    g_auto(Job) job = {
        .models = options_list(options, "model"),
        .source = options_text(options, "source"),
        .draw = options_text(options, "draw"),
        .max_frames = options_count(options, "num-frames"),
        .expected = options_count(options, "expect"),
        .inspects = options_flag(options, "inspect"),
        .needs_part = !options_given(options, "expect"),
        /* A shape takes the place of the first model, and any files follow it. */
        .n_shapes = options_first_given(options, "circle ring rectangle") ? 1 : 0,
    };
    char *const *rest = options_arguments(options);
    if ((!*job.models && !job.n_shapes) || (*rest != NULL) == (job.source != NULL))
        return options_refuse("match needs --model, and either inputs or --source");
    const char *stray = options_first_only_for(options, "pm2dinspect", "pm2dmatch");
    if (stray && !job.inspects)
        return options_refuse("--%s needs --inspect", stray);

    ReticleError error;
    if (!output_open(options, &job.lines, &error))
        return options_refuse("%s", error.message);
    if (!list_inputs(&job, options, &error) || !path_check_utf8(job.models, &error) ||
        (job.draw && !check_drawing(&job, &error)))
        return options_fail(options, &error);
    if (!start_matcher(&job, options))
        return options_fail(options, &job.matcher.error);
    if (!output_needs_tracking(options))
        options_warn_without(options, "track-distance track-memory max-jog belt-travel",
                             "track count-line full-search-interval");
    if (job.draws_into_folder && g_mkdir_with_parents(job.draw, 0777) != 0)
        return terminal_report(STATUS_FAILED, "--draw %s: %s", job.draw, g_strerror(errno));
    return match_all(&job);
}

static const OwnOption own_options[] = {
    {"model", 'm', OPTION_INPUTS, "FILE",
     "A picture of the part, or a model file. Repeat it to search for several parts"},
    {"draw", 'd', OPTION_OUTPUT, "PATH",
     "Draw the last frame into a .png or .jpg file, or every frame into a folder"},
    {"source", 0, OPTION_TEXT, "LAUNCH-LINE", "Take frames from these GStreamer elements"},
    {"num-frames", 'n', OPTION_COUNT, "N", "Stop after N frames"},
    {"expect", 0, OPTION_COUNT, "N", "Exit with code 3 if any frame has fewer than N matches"},
    {"inspect", 0, OPTION_FLAG, NULL,
     "Measure each part and look for flaws. Exit with code 4 if one does not pass"},
    {"format", 0, OPTION_TEXT, "NAME",
     "Print json (the default), csv, or text that follows --template"},
    {0},
};

/* The command hands over one frame at a time, so none is ever late. */
static const ElementOptions elements[] = {
    {"pm2dmatch", .title = "The model and the search",
     .omitted = "models extra-pictures save-model allow-no-model max-lateness attach-boxes"},
    {"pm2dspread", .title = "The frame's edges", .omitted = "max-lateness"},
    {"pm2dinspect", .title = "With --inspect"},
    {"resultjson", .title = "The lines (for csv and text, the default of --per is match)"},
    {"resultcsv", .title = "With --format csv"},
    {"resulttext", .title = "With --format text"},
    {0},
};

const Command match_command = {
    .name = "match",
    .summary = "Find parts in pictures, folders, videos or a camera's frames",
    .synopsis = "--model FILE INPUT...",
    .description =
        "Finds parts at any angle, and prints a line of JSON for each frame. An input is a "
        "picture, a folder of pictures, a video, a URI, or a camera: /dev/video0 or aravis://NAME.",
    .examples = "reticle match --model part.png scene.png --draw found.png\n"
                "reticle match -m nut.pm2d -m bolt.pm2d --scale-min 0.9 --scale-max 1.1 photos/\n"
                "reticle match -m part.png --explain 410,220 scene.png --draw why.png\n"
                "reticle match -m part.dxf --calibration camera.yaml --inspect scene.png\n"
                "reticle match -m part.png --track /dev/video0\n"
                "reticle match -m part.png --per new-part --format csv belt.avi\n",
    .options = own_options,
    .elements = elements,
    .run = run,
};
