/* reticle match: one matcher serves all inputs, a frame at a time. */
#include <errno.h>
#include <reticle/gst.h>

#include "draw.h"
#include "footage.h"
#include "options.h"
#include "paths.h"
#include "terminal.h"

typedef struct {
    GStrv models, inputs;
    char *source, *draw;
    gint64 most_frames;
    int expected;

    bool draws_each;
    GHashTable *drawn; /* the names in that folder so far */
    Chain matcher, painter;
    GstSample *last;
    guint64 n_frames, n_short;
} Job;

static void job_clear(Job *job)
{
    g_strfreev(job->models);
    g_strfreev(job->inputs);
    g_free(job->source);
    g_free(job->draw);
    g_hash_table_unref(job->drawn);
    g_clear_pointer(&job->last, gst_sample_unref);
    chain_clear(&job->matcher);
    chain_clear(&job->painter);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

static bool start_matcher(Job *job, const Options *options)
{
    chain_add(&job->matcher, "appsrc", "format", GST_FORMAT_TIME, NULL);
    GstElement *spread = chain_add(&job->matcher, "pm2dspread", NULL),
               *matcher = chain_add(&job->matcher, "pm2dmatch", "model", job->models[0],
                                    "post-messages", FALSE, NULL);
    if (!chain_add(&job->matcher, "appsink", "sync", FALSE, NULL))
        return false;
    g_auto(GValue) others = G_VALUE_INIT;
    g_value_init(&others, GST_TYPE_ARRAY);
    for (char **model = job->models + 1; *model; model++) {
        GValue entry = G_VALUE_INIT;
        g_value_set_string(g_value_init(&entry, G_TYPE_STRING), *model);
        gst_value_array_append_and_take_value(&others, &entry);
    }
    g_object_set_property(G_OBJECT(matcher), "models", &others);
    options_apply(options, spread);
    options_apply(options, matcher);
    return chain_play(&job->matcher);
}

static bool prepare_drawing(Job *job, ReticleError *error)
{
    job->draws_each = g_str_has_suffix(job->draw, "/") ||
                      g_file_test(job->draw, G_FILE_TEST_IS_DIR) ||
                      !strchr(strrchr(job->draw, '/') ? strrchr(job->draw, '/') : job->draw, '.');
    if (job->draws_each)
        return g_mkdir_with_parents(job->draw, 0777) == 0 ||
               RETICLE_FAIL(error, WRITE, "--draw %s: %s", job->draw, g_strerror(errno));
    if (job->inputs[1])
        return RETICLE_FAIL(error, INVALID,
                            "--draw %s: several inputs need a folder, such as drawn/", job->draw);
    return draw_check(job->draw, job->inputs, error) &&
           path_check_output(job->draw, job->models, error);
}

/* Inputs in different folders or formats may have the same stem. */
static char *take_stem(Job *job, const char *input)
{
    g_autofree char *stem = job->source ? g_strdup("frame") : path_stem(input);
    char *own = g_strdup(stem);
    for (int copy = 2; g_hash_table_contains(job->drawn, own); copy++) {
        g_free(own);
        own = g_strdup_printf("%s~%d", stem, copy);
    }
    g_hash_table_add(job->drawn, g_strdup(own));
    return own;
}

static bool draw_into_folder(Job *job, const char *stem, const Footage *footage,
                             ReticleError *error)
{
    g_autofree char *path = footage->n_taken
                                ? g_strdup_printf("%s/%s-%06" G_GUINT64_FORMAT ".png", job->draw,
                                                  stem, footage->n_taken - 1)
                                : g_strdup_printf("%s/%s.png", job->draw, stem);
    return path_check_output(path, job->inputs, error) &&
           path_check_output(path, job->models, error) &&
           draw_sample(&job->painter, DRAW_MATCHES, job->last, path, error);
}

static bool match_frame(Job *job, const char *input, GstSample *frame, ReticleError *error)
{
    g_clear_pointer(&job->last, gst_sample_unref);
    job->last = chain_convert(&job->matcher, frame);
    if (!job->last)
        return RETICLE_FAIL(error, READ, "%s: %s", input, job->matcher.error.message);
    GstBuffer *buffer = gst_sample_get_buffer(job->last);
    json_t *line = results_to_json(buffer, job->n_frames++);
    json_object_set_new(line, "source", results_text(input));
    job->n_short += gst_reticle_match_count(buffer) < (guint)job->expected;
    return terminal_print(line, RESULTS_JSON_STYLE, error);
}

static bool goes_on(const Job *job)
{
    return !terminal_interruption() &&
           (job->most_frames == 0 || job->n_frames < (guint64)job->most_frames);
}

/* An input that cannot be read sets `*status`, and leaves the others to be searched. */
static bool match_input(Job *job, guint index, guint n_inputs, Status *status, ReticleError *error)
{
    const char *input = job->inputs[index];
    g_autofree char *stem = job->draws_each ? take_stem(job, input) : NULL;
    g_auto(Footage) footage = {0};
    footage_open(&footage, input, job->source != NULL);
    for (guint64 length = 0; goes_on(job);) {
        g_autoptr(GstSample) frame = footage_next(&footage);
        if (!frame)
            break;
        if (!match_frame(job, input, frame, error) ||
            (stem && !draw_into_folder(job, stem, &footage, error)))
            return false;
        length = footage.n_taken == 1 ? footage_length(&footage, frame) : length;
        if (n_inputs > 1)
            terminal_progress(index + 1, n_inputs, "files");
        else if (footage.n_taken > 0)
            terminal_progress(footage.n_taken, length, "frames");
    }
    if (chain_failed(&footage.chain))
        *status = terminal_say(STATUS_FAILED, "%s: %s", input, footage.chain.error.message);
    return true;
}

static Status match_all(Job *job)
{
    Status status = STATUS_OK;
    ReticleError error;
    const guint n_inputs = g_strv_length(job->inputs);
    terminal_catch_signals();
    for (guint i = 0; i < n_inputs && goes_on(job); i++)
        if (!match_input(job, i, n_inputs, &status, &error))
            return terminal_fail(&error);
    if (job->draw && !job->draws_each && job->last &&
        !draw_sample(&job->painter, DRAW_MATCHES, job->last, job->draw, &error))
        return terminal_fail(&error);
    if (terminal_interruption())
        return terminal_say(terminal_interruption(),
                            "interrupted after %" G_GUINT64_FORMAT " frames", job->n_frames);
    if (status == STATUS_OK && job->n_frames == 0)
        return terminal_say(STATUS_FAILED, "%s has no frames", job->inputs[0]);
    if (status == STATUS_OK && job->n_short > 0)
        return terminal_say(STATUS_TOO_FEW,
                            "%" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT
                            " frames have fewer than %d matches",
                            job->n_short, job->n_frames, job->expected);
    return status;
}

Status command_match(char **arguments)
{
    g_auto(Job) job = {.drawn = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    const GOptionEntry own[] = {
        {"model", 'm', 0, G_OPTION_ARG_FILENAME_ARRAY, &job.models,
         "A picture of the part, or a model file. Several compete", "FILE"},
        {"draw", 'd', 0, G_OPTION_ARG_FILENAME, &job.draw,
         "Draw the last frame into a .png or .jpg file, or each into a folder", "PATH"},
        {"source", 0, 0, G_OPTION_ARG_FILENAME, &job.source,
         "Take frames from these GStreamer elements", "LAUNCH-LINE"},
        {"num-frames", 'n', 0, G_OPTION_ARG_INT64, &job.most_frames, "Stop after so many frames",
         "N"},
        {"expect", 0, 0, G_OPTION_ARG_INT, &job.expected,
         "Exit with 3 if any frame has fewer matches", "N"},
        {0},
    };
    g_autoptr(Options) options = options_new(
        "--model FILE INPUT...",
        "Finds parts at any angle, and prints a line of JSON for each frame. An input is a "
        "picture, a\n"
        "folder of pictures, a video, a URI, or a camera: /dev/video0 or aravis://NAME.",
        "  reticle match --model part.png scene.png --draw found.png\n"
        "  reticle match -m nut.pm2d -m bolt.pm2d --scale-min 0.9 --scale-max 1.1 photos/\n"
        "  reticle match -m part.png --track /dev/video0\n",
        own);
    options_offer(
        options, "pm2dmatch",
        "min-score max-matches angle-min angle-max scale-min scale-max polarity region min-visible "
        "max-overlap verify-threshold nms-radius timeout work-limit track homography camera-matrix "
        "distortion model-name model-rect mask origin levels symmetry backend cuda-device-id "
        "n-threads");
    options_offer(options, "pm2dspread", "min-contrast");
    g_auto(GStrv) rest = NULL;
    if (!options_parse(options, arguments, &rest))
        return STATUS_USAGE;
    if (!job.models || !*rest == !job.source)
        return terminal_say(
            STATUS_USAGE,
            "match needs --model, and either inputs or --source. See reticle match --help");
    if (job.expected < 0 || job.most_frames < 0)
        return terminal_say(STATUS_USAGE, "--expect and --num-frames cannot be negative");

    ReticleError error;
    job.inputs = job.source ? g_strdupv((char *[]){job.source, NULL}) : footage_list(rest, &error);
    if (!job.inputs || !path_check_names(job.models, &error))
        return terminal_fail(&error);
    if (job.draw && !prepare_drawing(&job, &error))
        return terminal_say(error.code == RETICLE_ERROR_INVALID ? STATUS_USAGE : STATUS_FAILED,
                            "%s", error.message);
    return start_matcher(&job, options) ? match_all(&job) : terminal_fail(&job.matcher.error);
}
