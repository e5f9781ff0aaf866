/* `reticle calibrate`: makes a calibration file from views of a checkerboard, or from points. */
#include <math.h>

#include "base/files.h"
#include "calib/calibration_private.h"
#include "core/memory.h"
#include "coverage.h"
#include "csv/csvrow.h"
#include "lensfit.h"
#include "pointfile.h"
#include "tools/cli/draw.h"
#include "tools/cli/paths.h"
#include "tools/cli/terminal.h"
#include "tools/vision/input.h"

#define DEFAULT_OUTPUT "camera.yaml"
#define MAX_FRAME_SIDE 1000000
/* A result is doubtful if its points cover less of the frame than this. A lens that is known
 * already leaves only the homography to be extrapolated. A wide angle, which moves a corner by more
 * than WIDE_DISTORTION of its distance from the centre, extrapolates worst. */
#define MIN_COVERAGE 0.3
#define MIN_COVERAGE_WITH_LENS 0.05
#define MIN_COVERAGE_OF_WIDE 0.6
#define WIDE_DISTORTION 0.25

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReticlePlaneFit, reticle_plane_fit_free)

typedef struct {
    BoardSize board;
    int width, height; /* of --size, or 0 */
    const char *plane, *points, *lens, *output, *draw;
    char *const *views;
} Job;

/* Parses "9x6", also with "X", "×", "*" or a comma between the numbers. */
static bool parse_size(const char *text, int least, int most, int *first, int *second)
{
    g_auto(GStrv) parts = g_regex_split_simple("\\s*(?:[xX*,]|\xc3\x97)\\s*", text, G_REGEX_RAW, 0);
    gint64 a, b;
    if (g_strv_length(parts) != 2 ||
        !g_ascii_string_to_signed(parts[0], 10, least, most, &a, NULL) ||
        !g_ascii_string_to_signed(parts[1], 10, least, most, &b, NULL))
        return false;
    *first = (int)a;
    *second = (int)b;
    return true;
}

static ReticleCalibration *read_calibration(const char *path, ReticleError *error)
{
    g_autofree char *text = csv_read_text(path, error);
    return text ? reticle_calibration_read(text, strlen(text), error) : NULL;
}

/* Fails before the work starts if the result could not be stored, or would replace something that
 * is not a calibration. */
static bool check_outputs(const Options *options, const Job *job, ReticleError *error)
{
    if (!paths_check_outputs(options, job->views, error) ||
        (job->draw && !draw_check(job->draw, error)))
        return false;
    if (!gst_reticle_check_writable(job->output, 0, error))
        return RETICLE_FAIL_IN(error, "--output %s", job->output);
    struct stat status;
    if (stat(job->output, &status) != 0 || status.st_size == 0)
        return true;
    g_autoptr(ReticleCalibration) old = read_calibration(job->output, NULL);
    if (old)
        return true;
    return RETICLE_FAIL(error, WRITE,
                        "--output %s exists and is no calibration file; choose another name",
                        job->output);
}

/* Fits the plane through the lens of `outcome`, if it has one, and replaces its calibration.
 * `lines` has the line of each pair in the file `name`, or is NULL for a board's corners. */
static bool fit_plane(const ReticlePointPair *pairs, size_t n, int width, int height,
                      const char *name, const GArray *lines, Outcome *outcome, ReticleError *error)
{
    g_autoptr(ReticlePlaneFit) fit =
        reticle_plane_fit_new(pairs, n, width, height, outcome->calibration, error);
    if (!fit)
        return RETICLE_FAIL_IN(error, "%s", name);
    const ReticleCalibration *calibration = reticle_plane_fit_calibration(fit);
    for (size_t i = 0; i < n; i++) {
        Residual residual = residual_of(calibration, pairs[i]);
        residual.is_used = reticle_plane_fit_uses(fit, i);
        residual.is_on_plane = true;
        g_array_append_val(outcome->residuals, residual);
        if (lines && !residual.is_used)
            outcome_leave_out(outcome, name, g_array_index(lines, guint, i),
                              "its point lies %.0f px from where the others put it",
                              ceil(hypot(residual.dx, residual.dy)));
    }
    if (reticle_plane_fit_doubt(fit))
        outcome_doubt(outcome, "%s", reticle_plane_fit_doubt(fit));
    reticle_calibration_free(outcome->calibration);
    outcome->calibration = reticle_calibration_copy(calibration, error);
    return outcome->calibration;
}

static bool fit_views(const Job *job, Outcome *outcome, ReticleError *error)
{
    g_autoptr(GArray) views = views_find(job->plane, job->views, job->board, outcome, error);
    if (!views)
        return false;
    const bool is_plane_alone =
        !*job->views ||
        (job->plane && !job->views[1] && gst_reticle_is_same_file(job->plane, job->views[0]));
    if (!is_plane_alone)
        return lens_fit(views, outcome, error);
    const View *view = &g_array_index(views, View, 0);
    outcome->n_views = 1;
    return fit_plane(view->board.corners, view->board.n_corners, view->width, view->height,
                     view->name, NULL, outcome, error);
}

static void judge_coverage(Outcome *outcome, bool is_lens_given)
{
    const double coverage = coverage_share(outcome);
    if (isnan(coverage))
        return;
    const double distortion = lens_distortion(outcome->calibration);
    const bool is_wide = !is_lens_given && distortion > WIDE_DISTORTION;
    const double least = is_lens_given ? MIN_COVERAGE_WITH_LENS : MIN_COVERAGE;
    if (coverage < (is_wide ? MIN_COVERAGE_OF_WIDE : least))
        outcome_doubt(outcome,
                      "the points cover only %.0f%% of the frame, and the rest is extrapolated; "
                      "measure only there, or calibrate with points nearer to the frame's corners",
                      100 * coverage);
    else if (isinf(distortion))
        outcome_doubt(outcome, "the lens model gives the frame's corners no position; calibrate "
                               "with points nearer to those corners");
}

static bool calibrate(const Job *job, Outcome *outcome, ReticleError *error)
{
    if (job->lens) {
        outcome->calibration = read_calibration(job->lens, error);
        if (!outcome->calibration)
            return RETICLE_FAIL_IN(error, "--lens %s", job->lens);
    }
    g_auto(PointFile) file = {0};
    if (job->points) {
        g_autofree char *text = csv_read_text(job->points, error);
        if (!text || !point_file_parse(&file, text, error))
            return RETICLE_FAIL_IN(error, "%s", job->points);
    }
    if ((job->plane || *job->views) && !fit_views(job, outcome, error))
        return false;
    if (job->points && !fit_plane(&g_array_index(file.pairs, ReticlePointPair, 0), file.pairs->len,
                                  job->width, job->height, job->points, file.lines, outcome, error))
        return false;
    judge_coverage(outcome, job->lens != NULL);
    return true;
}

static json_t *json_of_numbers(const double *values, size_t n)
{
    json_t *array = json_array();
    for (size_t i = 0; i < n; i++)
        json_array_append_new(array, json_real(values[i]));
    return array;
}

static json_t *json_of_outcome(const Outcome *outcome, const char *path)
{
    const ReticleCalibration *calibration = outcome->calibration;
    const ReticlePm2dWorld *world = reticle_calibration_world(calibration);
    json_int_t n_points = 0;
    for (guint i = 0; i < outcome->residuals->len; i++)
        n_points += g_array_index(outcome->residuals, Residual, i).is_used;
    double camera[9];
    calibration_camera_matrix(world, camera);
    const ReticleNumbers distortion = calibration_distortion(world);
    json_t *line = json_pack("{s:f, s:i, s:I}", "rms", outcome_rms(outcome), "views",
                             (int)outcome->n_views, "points", n_points);
    /* json_real() makes NULL of NaN, and a field is not set to NULL. */
    json_object_set_new(line, "coverage", json_real(coverage_share(outcome)));
    json_object_set_new(line, "camera-matrix",
                        world->fx != 0 ? json_of_numbers(camera, 9) : json_null());
    if (world->fx != 0 && !reticle_calibration_has_focal_length(calibration))
        json_object_set_new(line, "nominal-focal-length", json_true());
    json_object_set_new(line, "distortion", json_of_numbers(distortion.values, distortion.n));
    if (reticle_calibration_has_plane(calibration)) {
        json_object_set_new(line, "homography", json_of_numbers(world->homography, 9));
        json_object_set_new(line, "pixel-size",
                            json_real(reticle_calibration_pixel_size(calibration)));
    }
    json_object_set(line, "left-out", outcome->left_out);
    if (outcome->doubt->len > 0)
        json_object_set_new(line, "doubt", gst_reticle_json_from_text(outcome->doubt->str));
    json_object_set_new(line, "file", gst_reticle_json_from_text(path));
    return line;
}

static bool write_results(const Job *job, const Outcome *outcome, ReticleError *error)
{
    char *text = reticle_calibration_write(outcome->calibration, error);
    const bool is_written = text && gst_reticle_write_file(job->output, text, strlen(text), error);
    reticle_free(text);
    if (!is_written)
        return RETICLE_FAIL_IN(error, "--output %s", job->output);
    if (!terminal_print(json_of_outcome(outcome, job->output), GST_RETICLE_JSON_STYLE, error))
        return false;
    if (!job->draw)
        return true;
    g_auto(Pipeline) renderer = {0};
    g_autoptr(GstSample) picture = coverage_draw(outcome);
    if (!picture)
        return RETICLE_FAIL(error, NO_MEMORY, "no memory to draw %s", job->draw);
    return draw_sample(&renderer, DRAW_PICTURE, picture, job->draw, error);
}

/* Returns STATUS_OK, or prints the mistake. */
static Status read_job(const Options *options, Job *job)
{
    const bool has_views = *options_arguments(options) != NULL, has_board = has_views || job->plane;
    const char *board = options_text(options, "board"), *size = options_text(options, "size");
    if (!has_board && !job->points)
        return options_refuse("calibrate needs views of a board, --plane or --points");
    if (job->plane && job->points)
        return options_refuse("--plane and --points both define the world; give one");
    if (job->lens && has_views)
        return options_refuse("--lens and the views both define the lens; give one");
    if (has_board && size)
        return options_refuse("--size is for --points alone; pictures have their own");
    if (!has_board && options_first_given(options, "board square"))
        return options_refuse("--board and --square need pictures of the board");
    if (has_board && (!board || !parse_size(board, 3, RETICLE_BOARD_MAX_SIDE, &job->board.columns,
                                            &job->board.rows)))
        return options_refuse("--board must give the inner corners along each side, from 3 to %d: "
                              "9x6 for a board of 10 by 7 squares",
                              RETICLE_BOARD_MAX_SIDE);
    if (size && !parse_size(size, 1, MAX_FRAME_SIDE, &job->width, &job->height))
        return options_refuse("--size must give the frames' width and height, such as 1280x1024");
    const bool has_square = job->plane || options_given(options, "square");
    job->board.square = has_square ? options_number(options, "square") : 1;
    if (!(job->board.square >= 1e-9 && job->board.square <= 1e9))
        return options_refuse("--square must give the side of a square, above 0, in the units that "
                              "results should have");
    return STATUS_OK;
}

static Status run(const Options *options)
{
    const char *output = options_text(options, "output");
    Job job = {.plane = options_text(options, "plane"),
               .points = options_text(options, "points"),
               .lens = options_text(options, "lens"),
               .output = output ? output : DEFAULT_OUTPUT,
               .draw = options_text(options, "draw")};
    const Status status = read_job(options, &job);
    if (status != STATUS_OK)
        return status;
    ReticleError error;
    g_auto(GStrv) views = input_list(options_arguments(options), &error);
    job.views = views;
    g_auto(Outcome) outcome = outcome_new();
    if (!views || !check_outputs(options, &job, &error) || !calibrate(&job, &outcome, &error) ||
        !write_results(&job, &outcome, &error))
        return terminal_fail(&error);
    return STATUS_OK;
}

static const OwnOption own_options[] = {
    {"board", 'b', OPTION_TEXT, "COLUMNSxROWS",
     "The checkerboard's inner corners: 9x6 for a board of 10 by 7 squares"},
    {"square", 's', OPTION_NUMBER, "LENGTH",
     "The side of a square, in the units that results should have"},
    {"plane", 'p', OPTION_INPUT, "PICTURE",
     "The board lying on the work plane. It defines the world: the origin in its middle, x to the "
     "right and y up"},
    {"points", 0, OPTION_INPUT, "FILE",
     "Define the world by a CSV file of pixel x, pixel y, world x and world y"},
    {"size", 0, OPTION_TEXT, "WIDTHxHEIGHT", "The size of the frames that --points come from"},
    {"lens", 0, OPTION_INPUT, "FILE",
     "Keep the lens of this calibration file, and fit only --plane or --points"},
    {"output", 'o', OPTION_OUTPUT, "FILE", "The calibration file (default: " DEFAULT_OUTPUT ")"},
    {"draw", 'd', OPTION_OUTPUT, "FILE",
     "Draw the points, their errors and their coverage, into a .png or .jpg file"},
    {0},
};

const Command calibrate_command = {
    .name = "calibrate",
    .summary = "Make a calibration file from views of a checkerboard, or from points",
    .synopsis = "[VIEW...]",
    .description = "Measures the lens from pictures of a tilted checkerboard, or a folder of them, "
                   "and the work plane from --plane or --points. Either of those also works alone. "
                   "Writes a file for reticle match --calibration, and prints the error and the "
                   "camera as JSON. Bad views and points are left out and named.",
    .examples = "reticle calibrate --board 9x6 --square 12 --plane plane.png views/ --output "
                "camera.yaml\n"
                "reticle calibrate --board 9x6 --square 12 --plane plane.png --draw coverage.png\n"
                "reticle calibrate --points pairs.csv --size 1280x1024 --output camera.yaml\n",
    .options = own_options,
    .run = run,
};
