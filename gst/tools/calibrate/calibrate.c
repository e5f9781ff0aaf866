/* `reticle calibrate`: makes a calibration file from views of a checkerboard, or from points. */
#include "base/files.h"
#include "calib/calibration_private.h"
#include "core/memory.h"
#include "coverage.h"
#include "csv/csvrow.h"
#include "opencv.h"
#include "pointfile.h"
#include "tools/cli/draw.h"
#include "tools/cli/paths.h"
#include "tools/cli/terminal.h"
#include "tools/vision/input.h"
#include "views.h"

#define DEFAULT_OUTPUT "camera.yaml"
#define MAX_FRAME_SIDE 1000000

typedef struct {
    struct {
        int columns, rows; /* inner corners */
        double square;     /* the side of a square, in world units */
    } board;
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

static bool fit_views(const Job *job, Outcome *outcome, ReticleError *error)
{
    const bool is_plane_alone =
        !*job->views ||
        (job->plane && !job->views[1] && gst_reticle_is_same_file(job->plane, job->views[0]));
    return reticle_calibrator_set_board(outcome->calibrator, job->board.columns, job->board.rows,
                                        job->board.square, opencv_find, opencv_fit, error) &&
           views_add(job->plane, job->views, outcome, error) &&
           reticle_calibrator_fit_views(outcome->calibrator, !is_plane_alone, error);
}

static bool calibrate(const Job *job, Outcome *outcome, ReticleError *error)
{
    if (!outcome_init(outcome, error))
        return false;
    if (job->lens) {
        g_autoptr(ReticleCalibration) lens = read_calibration(job->lens, error);
        if (!lens || !reticle_calibrator_set_lens(outcome->calibrator, lens, error))
            return RETICLE_FAIL_IN(error, "--lens %s", job->lens);
    }
    g_auto(PointFile) file = {0};
    if (job->points) {
        g_autofree char *text = csv_read_text(job->points, error);
        if (!text || !point_file_parse(&file, text, error))
            return RETICLE_FAIL_IN(error, "%s", job->points);
    }
    outcome->lines = file.lines;
    if ((job->plane || *job->views) && !fit_views(job, outcome, error))
        return false;
    if (job->points && !reticle_calibrator_fit_points(
                           outcome->calibrator, &g_array_index(file.pairs, double, 0),
                           file.pairs->len, job->width, job->height, job->points, error))
        return false;
    outcome->calibration = reticle_calibrator_finish(outcome->calibrator);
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
    const ReticleCalibrator *calibrator = outcome->calibrator;
    double camera[9];
    calibration_camera_matrix(world, camera);
    const ReticleNumbers distortion = calibration_distortion(world);
    json_t *line = json_pack("{s:f, s:i, s:I}", "rms", reticle_calibrator_rms(calibrator), "views",
                             (int)reticle_calibrator_n_views(calibrator), "points",
                             (json_int_t)reticle_calibrator_n_points(calibrator));
    /* json_real() makes NULL of NaN, and a field is not set to NULL. */
    json_object_set_new(line, "coverage", json_real(reticle_calibrator_coverage(calibrator)));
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
    g_auto(Outcome) outcome = {0};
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
