/* What `reticle calibrate` has found out, for its file, its line of JSON and its picture. */
#pragma once

#include "calib/planefit.h"
#include "meta/json.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReticleCalibration, reticle_calibration_free)

/* A corner or a point that was measured. */
typedef struct {
    double x, y;   /* its pixel */
    double dx, dy; /* from there to where the calibration expects it */
    bool is_used;
    bool is_on_plane; /* it defines the world, and not only the lens */
} Residual;

typedef struct {
    ReticleCalibration *calibration;
    guint n_views;     /* that were used */
    GArray *residuals; /* of Residual */
    json_t *left_out;  /* an object for each view or point */
    GString *doubt;    /* empty if there is none */
} Outcome;

Outcome outcome_new(void);
void outcome_clear(Outcome *outcome);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Outcome, outcome_clear)

/* Returns the residual of a pair under a calibration whose world is that of the pair. */
Residual residual_of(const ReticleCalibration *calibration, ReticlePointPair pair);

/* Warns that a file, or with `line` above 0 that line of it, is left out, and records why. */
G_GNUC_PRINTF(4, 5)
void outcome_leave_out(Outcome *outcome, const char *file, guint line, const char *format, ...);

/* Warns that the result may be wrong, and records why. */
G_GNUC_PRINTF(2, 3) void outcome_doubt(Outcome *outcome, const char *format, ...);

/* Returns the root mean square of the used residuals, in pixels. */
double outcome_rms(const Outcome *outcome);
