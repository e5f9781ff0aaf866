/* What the files of a calibrator share. */
#pragma once

#include "calib/board.h"
#include "core/memory.h"
#include "residuals.h"

typedef struct {
    int columns, rows; /* inner corners */
    double square;     /* the side of a square, in world units */
} BoardSize;

/* A picture in which the board was found. */
typedef struct {
    char *name;
    int width, height;
    ReticleBoard board; /* with the corners' places in world units */
    bool is_plane;      /* the board lies on the work plane */
} View;

struct ReticleCalibrator {
    ReticleCalibratorWarning warn;
    ReticleBoardFinder find;
    ReticleCameraFitter fit;
    void *data;
    BoardSize size;
    bool is_lens_given;

    View views[RETICLE_CALIBRATOR_MAX_VIEWS + 1]; /* the plane's is the one more */
    size_t n_views;
    size_t n_other_boards;    /* pictures that were refused for a board of another size */
    ReticleError other_board; /* why the last of them was refused */

    ReticleCalibration *calibration;
    size_t n_views_used;
    ReticleScratch residuals; /* Residual */
    size_t n_residuals;
};

/* Warns that the result may be wrong. */
RETICLE_PRINTF(2) void calibrator_doubt(ReticleCalibrator *calibrator, const char *format, ...);

/* Removes a view, and warns why. */
RETICLE_PRINTF(3)
void calibrator_leave_out(ReticleCalibrator *calibrator, size_t view, const char *format, ...);

bool calibrator_add_residuals(ReticleCalibrator *calibrator, const Residual *residuals, size_t n,
                              ReticleError *error);

/* Returns the residual of a pair under a calibration whose world is that of the pair. */
Residual calibrator_residual(const ReticleCalibration *calibration, ReticlePointPair pair);

/* Fits the plane. `names_points` has each point that is left out named in a warning. */
bool calibrator_fit_plane(ReticleCalibrator *calibrator, const ReticlePointPair *pairs, size_t n,
                          int width, int height, const char *name, bool names_points,
                          ReticleError *error);

/* Fits the camera to the views, and removes those views and corners that disagree with the rest. */
bool calibrator_fit_lens(ReticleCalibrator *calibrator, ReticleError *error);

/* Returns how far the lens moves the frame's corners, as a fraction of their distance from the
 * centre. That is infinite if the model folds back before a corner, as a polynomial that was fitted
 * to the middle of the frame may. */
double calibrator_lens_distortion(const ReticleCalibration *calibration);
