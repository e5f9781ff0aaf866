/* Making calibrations: their files, the fit to points, and a board's corners. */
#include <math.h>
#include <string.h>

#include "calib/board.h"
#include "calib/planefit.h"
#include "check.h"
#include "core/memory.h"

#define WIDTH 320
#define HEIGHT 256

#define MATRIX "camera_matrix: [500, 0, 160, 0, 500, 128, 0, 0, 1]\n"
#define LENS MATRIX "distortion_coefficients: [-0.25, 0, 0, 0]\n"

static double uniform(Check *check, double low, double high)
{
    return reticle_random_uniform(&check->random, low, high);
}

static ReticleCalibration *read_text(const char *text, ReticleError *error)
{
    return reticle_calibration_read(text, strlen(text), error);
}

/* Returns a tilted camera with barrel distortion, whose pixel covers about `scale` world units. */
static ReticleCalibration *random_camera(Check *check, double scale)
{
    const double turn = uniform(check, -0.6, 0.6), c = scale * cos(turn), s = scale * sin(turn);
    const double x = uniform(check, 155, 165), y = uniform(check, 123, 133);
    const double tilt_x = uniform(check, -6e-4, 6e-4), tilt_y = uniform(check, -6e-4, 6e-4);
    const double homography[9] = {
        c, s, -c * x - s * y, s, -c, c * y - s * x, tilt_x, tilt_y, 1 - tilt_x * x - tilt_y * y};
    const double camera[9] = {420, 0, x, 0, 420, y, 0, 0, 1};
    const double distortion[5] = {uniform(check, -0.3, -0.1), uniform(check, 0, 0.1), 1e-3, -5e-4};
    return reticle_calibration_new(WIDTH, HEIGHT, (ReticleNumbers){homography, 9},
                                   (ReticleNumbers){camera, 9}, (ReticleNumbers){distortion, 5},
                                   NULL);
}

static ReticlePointPair pair_at(const ReticleCalibration *camera, double x, double y)
{
    ReticlePointPair pair = {x, y, x, y};
    reticle_calibration_to_world(camera, &pair.world_x, &pair.world_y);
    return pair;
}

static double pixel_error(const ReticleCalibration *camera, ReticlePointPair pair)
{
    reticle_calibration_to_pixel(camera, &pair.world_x, &pair.world_y);
    return hypot(pair.world_x - pair.pixel_x, pair.world_y - pair.pixel_y);
}

static void the_files_of_opencv_and_ros_are_read(Check *check)
{
    static const char *const texts[] = {
        LENS,
        "\xEF\xBB\xBF%YAML:1.0\r\n---\r\nflags: 2\r\nCamera_Matrix: !!opencv-matrix\r\n   rows: "
        "3\r\n   cols: 3\r\n   dt: d\r\n   data: [ 5.0e+02, 0., 160., 0.,\r\n      500., 128., 0., "
        "0., 1. ]\r\n...\r\n---\r\ndistortion_coefficients: [[-0.25], [0], [0], [0], [0]]\r\n",
        "camera_name: left\n" MATRIX "distortion_model: rational_polynomial\n"
        "distortion_coefficients: {rows: 1, cols: 8, data: [-0.25, 0, 0, 0, 0, 0, 0, 0]}\n"
        "projection_matrix: {rows: 1, cols: 2, data: [1, 2]}\nroi: {homography: 1}\n",
    };
    for (size_t i = 0; i < N_ELEMENTS(texts); i++) {
        ReticleError error;
        ReticleCalibration *calibration = read_text(texts[i], &error);
        CHECK_THAT(calibration, "file %zu: %s", i, error.message);
        /* At 0.2 focal lengths from the centre, k1 = -0.25 takes 1% off the radius. */
        CHECK(pixel_error(calibration, (ReticlePointPair){259, 128, 260, 128}) < 1e-9);
        CHECK(!reticle_calibration_has_plane(calibration));
        reticle_calibration_free(calibration);
    }
}

static void a_file_that_would_be_misread_is_refused(Check *check)
{
    static const char *const cases[][2] = {
        {"", "neither camera_matrix nor homography"},
        {"<?xml version=\"1.0\"?>", "XML"},
        {LENS "distortion_model: equidistant\n", "\"equidistant\" is not supported"},
        {LENS "fisheye_model: 1\n", "\"fisheye\" is not supported"},
        {MATRIX "dist_coeff: [-0.25, 0, 0, 0]\n", "no distortion_coefficients"},
        {LENS MATRIX, "line 3: camera_matrix is given twice"},
        {LENS "image_width: 1.5\nimage_height: 2\n", "image_width is not a whole number"},
        {"homography: [1, 0, 0, 0, 1, 0, 0, 0, .Nan]", "\".Nan\" in place of a number"},
        {"homography: {rows: 3, cols: 3, data: [1,5, 0, 0, 0, 1, 0, 0, 0, 1]}", "has 10 numbers"},
        {"homography: []", "has 0 numbers"},
        {"%YAML:1.0\nhomography: [1, 0,", "cut off"},
        {"a: [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[1", "nested"},
    };
    for (size_t i = 0; i < N_ELEMENTS(cases); i++) {
        ReticleError error;
        CHECK_THAT(!read_text(cases[i][0], &error), "case %zu was read", i);
        CHECK_THAT(strstr(error.message, cases[i][1]), "case %zu: %s", i, error.message);
    }
}

static void a_written_file_reads_back_exactly_and_only_if_whole(Check *check)
{
    ReticleCalibration *camera = random_camera(check, 0.5);
    const ReticlePointPair before = pair_at(camera, 17, 230);
    CHECK(reticle_calibration_set_part_height(camera, 5, NULL));
    char *text = reticle_calibration_write(camera, NULL);
    ReticleCalibration *copy = read_text(text, NULL);
    CHECK(copy && reticle_calibration_height(copy) == HEIGHT);
    const ReticlePointPair after = pair_at(copy, 17, 230);
    CHECK(after.world_x == before.world_x && after.world_y == before.world_y);
    for (size_t size = 0; size + 1 < strlen(text); size++)
        CHECK_THAT(!reticle_calibration_read(text, size, NULL), "%zu bytes were read", size);
    reticle_free(text);
    reticle_calibration_free(copy);
    reticle_calibration_free(camera);
}

static void points_give_the_plane_despite_wrong_ones(Check *check)
{
    for (int round = 0; round < 12; round++) {
        ReticleCalibration *camera = random_camera(check, pow(10, round % 6 - 4));
        ReticlePointPair pairs[30];
        for (int i = 0; i < 30; i++)
            pairs[i] = pair_at(camera, 10 + 60 * (i % 6), 10 + 59 * (i % 5));
        const int slipped = check_int(check, 0, 14), mistyped = check_int(check, 15, 29);
        pairs[slipped].pixel_y += 3;
        pairs[mistyped].world_x = 1000 * (fabs(pairs[mistyped].world_x) + fabs(pairs->world_x));
        const ReticleCalibration *lens = round < 6 ? NULL : camera;
        ReticleError error;
        ReticlePlaneFit *fit =
            reticle_plane_fit_new((double *)pairs, 30, WIDTH, HEIGHT, lens, &error);
        CHECK_THAT(fit, "round %d: %s", round, error.message);
        for (int i = 0; i < 30; i++)
            CHECK(reticle_plane_fit_uses(fit, (size_t)i) == (i != slipped && i != mistyped));
        const ReticleCalibration *fitted = reticle_plane_fit_calibration(fit);
        const double off = pixel_error(fitted, pair_at(camera, 45, 200));
        CHECK_THAT(off < (lens ? 1e-6 : 0.01), "round %d: %g px", round, off);
        CHECK(!reticle_plane_fit_doubt(fit));

        /* One plane gives no focal length, and the file must not claim one. */
        char *text = reticle_calibration_write(fitted, NULL);
        ReticleCalibration *copy = read_text(text, NULL);
        CHECK(reticle_calibration_set_part_height(copy, 1e-6, NULL) == (lens != NULL));
        reticle_free(text);
        reticle_calibration_free(copy);
        reticle_plane_fit_free(fit);
        reticle_calibration_free(camera);
    }
}

/* Draws a board of 7 by 5 inner corners and squares of 1, blurred and lit from one side. */
static ReticleImage draw_board(Check *check, const ReticleCalibration *camera)
{
    const ReticleImage picture = check_image(check, WIDTH, HEIGHT, RETICLE_FORMAT_U16);
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) {
            const ReticlePointPair at = pair_at(camera, x, y);
            const bool is_on_board = fabs(at.world_x) < 4 && fabs(at.world_y) < 3;
            const double shade =
                tanh(6 * sin(M_PI * at.world_x)) * tanh(6 * sin(M_PI * at.world_y));
            PIXEL(&picture, uint16_t, x, y) =
                (uint16_t)((2000 + 1500 * (is_on_board ? shade : 1)) * (1 + 0.05 * at.world_x));
        }
    return picture;
}

static void a_board_is_followed_from_a_few_rough_corners(Check *check)
{
    ReticleCalibration *camera = random_camera(check, 1 / 22.0);
    const ReticleImage picture = draw_board(check, camera);
    double rough[3][3][2];
    for (int row = 0; row < 3; row++)
        for (int column = 0; column < 3; column++) {
            double *at = rough[row][column];
            at[0] = 1 - row + uniform(check, -0.06, 0.06);
            /* The middle square of the rough grid is two squares long. */
            at[1] = 1 - column - (column == 2) + uniform(check, -0.06, 0.06);
            reticle_calibration_to_pixel(camera, &at[0], &at[1]);
        }
    ReticleBoard board;
    CHECK(reticle_board_measure(&picture, &rough[0][0][0], 3, 3, &board, NULL));
    CHECK_THAT(board.n_corners == 35, "%zu corners", board.n_corners);
    CHECK(board.columns == 7 && board.rows == 5 && !board.is_cut);
    for (size_t i = 0; i < board.n_corners; i++) {
        const double off = pixel_error(camera, board.corners[i]);
        CHECK_THAT(off < 0.025, "corner %zu is %g px off", i, off);
    }
    reticle_free(board.corners);
    reticle_calibration_free(camera);
}

static const CheckCase making_cases[] = {
    {"calib: the files of OpenCV and ROS are read", the_files_of_opencv_and_ros_are_read, 0},
    {"calib: a file that would be misread is refused", a_file_that_would_be_misread_is_refused, 0},
    {"calib: a written file reads back exactly, and only if whole",
     a_written_file_reads_back_exactly_and_only_if_whole, 0},
    {"calib: points give the plane despite wrong ones", points_give_the_plane_despite_wrong_ones,
     0},
    {"calib: a board is followed from a few rough corners",
     a_board_is_followed_from_a_few_rough_corners, 0},
    {0},
};
CHECK_REGISTER(making_cases)
