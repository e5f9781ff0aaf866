/* `reticle match`: finds parts in each input. One matching pipeline serves all inputs, a frame at a
 * time, so the models are trained only once. */
#include <errno.h>
#include <reticle/gst.h>

#include "arguments.h"
#include "base/files.h"
#include "draw.h"
#include "input.h"
#include "terminal.h"

typedef struct {
    /* From the command line. */
    GStrv models, inputs;
    char *source, *draw;
    gint64 max_frames; /* 0 for no limit */
    int expected;      /* matches in each frame */

    bool draws_into_folder;
    int n_shapes;      /* 1 with --circle, --ring or --rectangle */
    GHashTable *stems; /* of the names that were used in that folder */
    Pipeline matcher, renderer;
    GstSample *last; /* the last frame, with its matches */
    guint64 n_frames;
    guint64 n_too_few; /* frames with fewer matches than expected */
} Job;

static void job_clear(Job *job)
{
    g_strfreev(job->models);
    g_strfreev(job->inputs);
    g_free(job->source);
    g_free(job->draw);
    g_hash_table_unref(job->stems);
    g_clear_pointer(&job->last, gst_sample_unref);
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
                                       FALSE, NULL);
    if (!pipeline_add(&job->matcher, "appsink", "sync", FALSE, NULL))
        return false;
    g_auto(GValue) others = G_VALUE_INIT;
    g_value_init(&others, GST_TYPE_ARRAY);
    for (char **model = job->models + 1 - job->n_shapes; *model; model++) {
        GValue entry = G_VALUE_INIT;
        g_value_set_string(g_value_init(&entry, G_TYPE_STRING), *model);
        gst_value_array_append_and_take_value(&others, &entry);
    }
    g_object_set_property(G_OBJECT(matcher), "models", &others);
    options_apply(options, spread);
    options_apply(options, matcher);
    return pipeline_play(&job->matcher);
}

/* A path that does not exist yet is a folder if it ends in a slash or has no extension. */
static bool names_folder(const char *path)
{
    const char *slash = strrchr(path, '/');
    return g_file_test(path, G_FILE_TEST_IS_DIR) || !strchr(slash ? slash : path, '.');
}

static bool prepare_drawing(Job *job, ReticleError *error)
{
    job->draws_into_folder = names_folder(job->draw);
    if (job->draws_into_folder) {
        if (g_mkdir_with_parents(job->draw, 0777) != 0)
            return RETICLE_FAIL(error, WRITE, "--draw %s: %s", job->draw, g_strerror(errno));
        return true;
    }
    if (job->inputs[1])
        return RETICLE_FAIL(error, INVALID,
                            "--draw %s: several inputs need a folder, such as drawn/", job->draw);
    return draw_check(job->draw, job->inputs, error) &&
           path_check_output(job->draw, job->models, error);
}

/* Returns the stem for an input's drawings. Inputs in different folders or formats may share a
 * stem, so later ones get a suffix: ~2, ~3 and so on. */
static char *unique_stem(Job *job, const char *name)
{
    g_autofree char *stem = job->source ? g_strdup("frame") : gst_reticle_path_stem(name);
    char *unique = g_strdup(stem);
    for (int copy = 2; g_hash_table_contains(job->stems, unique); copy++) {
        g_free(unique);
        unique = g_strdup_printf("%s~%d", stem, copy);
    }
    g_hash_table_add(job->stems, g_strdup(unique));
    return unique;
}

/* A picture is drawn as STEM.png, and a video's frames as STEM-000000.png and so on. */
static bool draw_into_folder(Job *job, const char *stem, const Input *input, ReticleError *error)
{
    g_autofree char *path = input->n_frames ? g_strdup_printf("%s/%s-%06" G_GUINT64_FORMAT ".png",
                                                              job->draw, stem, input->n_frames - 1)
                                            : g_strdup_printf("%s/%s.png", job->draw, stem);
    return path_check_output(path, job->inputs, error) &&
           path_check_output(path, job->models, error) &&
           draw_sample(&job->renderer, DRAW_MATCHES, job->last, path, error);
}

static bool match_frame(Job *job, const char *name, GstSample *frame, ReticleError *error)
{
    g_clear_pointer(&job->last, gst_sample_unref);
    job->last = pipeline_convert(&job->matcher, frame);
    if (!job->last)
        return RETICLE_FAIL(error, READ, "%s: %s", name, job->matcher.error.message);
    GstBuffer *buffer = gst_sample_get_buffer(job->last);
    json_t *line = gst_reticle_json_from_buffer(buffer, job->n_frames++);
    json_object_set_new(line, "source", gst_reticle_json_from_text(name));
    job->n_too_few += gst_reticle_match_count(buffer) < (guint)job->expected;
    return terminal_print(line, GST_RETICLE_JSON_STYLE, error);
}

static bool wants_more_frames(const Job *job)
{
    return !terminal_interruption() &&
           (job->max_frames == 0 || job->n_frames < (guint64)job->max_frames);
}

/* Searches all frames of one input. If the input cannot be read, this reports it, sets `*status`
 * and returns true, so that the other inputs are still searched. */
static bool match_input(Job *job, guint index, guint n_inputs, Status *status, ReticleError *error)
{
    const char *name = job->inputs[index];
    g_autofree char *stem = job->draws_into_folder ? unique_stem(job, name) : NULL;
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
                               " frames have fewer than %d matches",
                               job->n_too_few, job->n_frames, job->expected);
    return status;
}

Status command_match(char **arguments)
{
    g_auto(Job) job = {.stems = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    const GOptionEntry own[] = {
        {"model", 'm', 0, G_OPTION_ARG_FILENAME_ARRAY, &job.models,
         "A picture of the part, or a model file. Repeat it to search for several parts", "FILE"},
        {"draw", 'd', 0, G_OPTION_ARG_FILENAME, &job.draw,
         "Draw the last frame into a .png or .jpg file, or every frame into a folder", "PATH"},
        {"source", 0, 0, G_OPTION_ARG_FILENAME, &job.source,
         "Take frames from these GStreamer elements", "LAUNCH-LINE"},
        {"num-frames", 'n', 0, G_OPTION_ARG_INT64, &job.max_frames, "Stop after N frames", "N"},
        {"expect", 0, 0, G_OPTION_ARG_INT, &job.expected,
         "Exit with code 3 if any frame has fewer than N matches", "N"},
        {0},
    };
    g_autoptr(Options) options = options_new(
        "--model FILE INPUT...",
        "Finds parts at any angle, and prints a line of JSON for each frame. An input is a "
        "picture, a\n"
        "folder of pictures, a video, a URI, or a camera: /dev/video0 or aravis://NAME.",
        "  reticle match --model part.png scene.png --draw found.png\n"
        "  reticle match -m nut.pm2d -m bolt.pm2d --scale-min 0.9 --scale-max 1.1 photos/\n"
        "  reticle match -m part.png --explain 410,220 scene.png --draw why.png\n"
        "  reticle match -m part.png --track /dev/video0\n",
        own);
    options_add_properties(
        options, "pm2dmatch",
        "min-score max-matches angle-min angle-max scale-min scale-max polarity region min-visible "
        "max-overlap verify-threshold nms-radius timeout work-limit track homography camera-matrix "
        "distortion model-name model-rect mask origin levels symmetry backend cuda-device-id "
        "calibration part-height fit tolerance max-clutter max-residual track-distance "
        "track-memory max-jog count-line "
        "n-threads");
    options_add_properties(options, "pm2dmatch", "channel model-pixel-aspect-ratio");
    options_add_properties(options, "pm2dmatch", "circle ring rectangle");
    options_add_properties(options, "pm2dmatch",
                           "explain angle-step scale-step coarse-angle-factor scale-penalty");
    options_add_properties(options, "pm2dspread", "min-contrast");
    g_auto(GStrv) rest = NULL;
    if (!options_parse(options, arguments, &rest))
        return STATUS_USAGE;
    const bool has_inputs = *rest != NULL, has_source = job.source != NULL;
    /* A shape takes the place of the first model, and any files follow it. */
    const bool has_shape = options_given(options, "circle") || options_given(options, "ring") ||
                           options_given(options, "rectangle");
    if (has_shape)
        job.n_shapes = 1;
    if (has_shape && !job.models)
        job.models = g_new0(char *, 1);
    if (!job.models || has_inputs == has_source)
        return terminal_report(
            STATUS_USAGE,
            "match needs --model, and either inputs or --source. See reticle match --help");
    if (job.expected < 0 || job.max_frames < 0)
        return terminal_report(STATUS_USAGE, "--expect and --num-frames cannot be negative");

    ReticleError error;
    job.inputs = job.source ? g_strdupv((char *[]){job.source, NULL}) : input_list(rest, &error);
    if (!job.inputs || !path_check_utf8(job.models, &error))
        return terminal_fail(&error);
    if (job.draw && !prepare_drawing(&job, &error))
        return terminal_report(error.code == RETICLE_ERROR_INVALID ? STATUS_USAGE : STATUS_FAILED,
                               "%s", error.message);
    if (!start_matcher(&job, options))
        return terminal_fail(&job.matcher.error);
    return match_all(&job);
}
