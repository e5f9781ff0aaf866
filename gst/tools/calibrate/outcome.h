/* What `reticle calibrate` has found out, for its file, its line of JSON and its picture. */
#pragma once

#include "calib/calibrator.h"
#include "meta/json.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReticleCalibration, reticle_calibration_free)

typedef struct {
    ReticleCalibrator *calibrator;
    const ReticleCalibration *calibration; /* its result */
    const GArray *lines;                   /* of guint: the line of each point in its file */
    json_t *left_out;                      /* an object for each view or point */
    GString *doubt;                        /* empty if there is none */
} Outcome;

/* The calibrator reports to `outcome`, which must therefore stay at its address. */
bool outcome_init(Outcome *outcome, ReticleError *error);
void outcome_clear(Outcome *outcome);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Outcome, outcome_clear)

/* Warns that a file, or with `line` above 0 that line of it, is left out, and records why. */
void outcome_leave_out(Outcome *outcome, const char *file, guint line, const char *reason);
