/* What pm2dinspect checks: its tolerances and its parsed gauges. */
#pragma once

#include <gst/gst.h>

#include "inspect/inspector.h"

#define PM2D_N_TOLERANCES (RETICLE_INSPECT_SURFACE_TOLERANCE + 1)

/* Checks are reference-counted and never change. */
typedef struct Pm2dChecks Pm2dChecks;

/* `tolerances` are by ReticleInspectSetting, and `gauges` is NULL or the property's value. */
Pm2dChecks *pm2d_checks_new(const double tolerances[PM2D_N_TOLERANCES], const GValue *gauges,
                            ReticleError *error);
#define pm2d_checks_ref(checks) ((Pm2dChecks *)g_atomic_rc_box_acquire(checks))
void pm2d_checks_unref(Pm2dChecks *checks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pm2dChecks, pm2d_checks_unref)

/* Gives the inspector of a model the tolerances, and the gauges that hold for that model. If it is
 * the only model, a gauge for another is an error. */
bool pm2d_checks_apply(const Pm2dChecks *checks, ReticleInspector *inspector, const char *model,
                       bool is_only_model, ReticleError *error);
