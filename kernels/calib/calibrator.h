/* Makes a calibration from views of a checkerboard, from points, or from both, as `reticle
 * calibrate` does. It measures the corners, chooses the lens model, leaves out what disagrees, and
 * says when the result is in doubt. The caller supplies the two steps that OpenCV has: finding a
 * board roughly, and fitting a camera to given corners.
 *
 *     ReticleCalibrator *calibrator = reticle_calibrator_new(warn, data, &error);
 *     reticle_calibrator_set_board(calibrator, 9, 6, 12, find, fit, &error);
 *     for each picture:
 *         reticle_calibrator_add_view(calibrator, &grey, name, is_plane, &error);
 *     reticle_calibrator_fit_views(calibrator, true, &error);
 *     const ReticleCalibration *calibration = reticle_calibrator_finish(calibrator); */
#pragma once

#include "../core/image.h"
#include "calibration.h"

/* The time to fit a camera grows with the cube of the number of views. */
#define RETICLE_CALIBRATOR_MAX_VIEWS 300
/* The most inner corners along a side of a board. */
#define RETICLE_BOARD_MAX_SIDE 200

/* Only one thread at a time may use a calibrator. */
typedef struct ReticleCalibrator ReticleCalibrator;

/* Receives a warning. If `name` is NULL, `reason` is why the result may be wrong. Otherwise it is
 * why the view of that name is left out or, if `point` is not SIZE_MAX, the point of that index. */
typedef void (*ReticleCalibratorWarning)(void *data, const char *name, size_t point,
                                         const char *reason);

/* Looks for a board in a copy of `grey` that is shrunk to at most `longer_side` pixels. `grid` has
 * the columns and rows of the board's inner corners, and gets those of the corners that were found,
 * or zeros. `corners` gets their x and y in `grey`, row by row, and has room for a grid of
 * RETICLE_BOARD_MAX_SIDE each way. */
typedef bool (*ReticleBoardFinder)(void *data, const ReticleImage *grey, int longer_side,
                                   int grid[2], double *corners, ReticleError *error);

/* Fits a camera with 4, 5 or 8 terms of distortion. `views` has, for each view, the number of its
 * corners and then pixel x, y and board x, y of each. `answer` gets the camera matrix, 8
 * coefficients of distortion, the focal length's standard deviation, and for each view the 3x3
 * matrix from the board to the camera's coordinates: `n_answer` numbers in all. */
typedef bool (*ReticleCameraFitter)(void *data, ReticleNumbers views, int width, int height,
                                    int n_terms, bool has_square_pixels, double *answer,
                                    size_t n_answer, ReticleError *error);

/* `data` is passed to all three callbacks. */
RETICLE_API ReticleCalibrator *reticle_calibrator_new(ReticleCalibratorWarning warn, void *data,
                                                      ReticleError *error);
RETICLE_API void reticle_calibrator_free(ReticleCalibrator *calibrator);

/* Keeps the lens of a calibration, so that only the plane is fitted. */
RETICLE_API bool reticle_calibrator_set_lens(ReticleCalibrator *calibrator,
                                             const ReticleCalibration *lens, ReticleError *error);

/* Describes the board by its inner corners, and the side of a square in world units. */
RETICLE_API bool reticle_calibrator_set_board(ReticleCalibrator *calibrator, int columns, int rows,
                                              double square, ReticleBoardFinder find,
                                              ReticleCameraFitter fit, ReticleError *error);

/* Finds and measures the board in a U8 or U16 picture, which is not kept. Only the first view may
 * be that of the board lying on the work plane. If there is no such board, the error is NOT_FOUND,
 * and the caller may go on with other views. */
RETICLE_API bool reticle_calibrator_add_view(ReticleCalibrator *calibrator,
                                             const ReticleImage *grey, const char *name,
                                             bool is_plane, ReticleError *error);

/* With `fits_lens`, fits the camera to all views, and the plane if the first is of it. Without,
 * fits the first view alone, as reticle_calibrator_fit_points() would. */
RETICLE_API bool reticle_calibrator_fit_views(ReticleCalibrator *calibrator, bool fits_lens,
                                              ReticleError *error);

/* Fits the plane as reticle_plane_fit_new() does, through the lens that was set or fitted, if any.
 * `pairs` has pixel x, y and world x, y of each point. `name` stands for them in messages. */
RETICLE_API bool reticle_calibrator_fit_points(ReticleCalibrator *calibrator, const double *pairs,
                                               size_t n_pairs, int width, int height,
                                               const char *name, ReticleError *error);

/* Call it once, after a fit. It warns if the points cover too little of the frame. The result is
 * valid as long as the calibrator, and is NULL if nothing was fitted. */
RETICLE_API const ReticleCalibration *reticle_calibrator_finish(ReticleCalibrator *calibrator);

/* These describe the fit: its root mean square error in pixels, and what it has used. */
RETICLE_API double reticle_calibrator_rms(const ReticleCalibrator *calibrator);
RETICLE_API size_t reticle_calibrator_n_views(const ReticleCalibrator *calibrator);
RETICLE_API size_t reticle_calibrator_n_points(const ReticleCalibrator *calibrator);

/* Returns the share of the frame that lies within the outline of the used points. Outside it, the
 * lens model is extrapolated. Returns NaN if the calibration states no frame size. */
RETICLE_API double reticle_calibrator_coverage(const ReticleCalibrator *calibrator);
