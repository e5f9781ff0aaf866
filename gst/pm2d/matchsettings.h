/* The properties of pm2dmatch. Their values are the fields of a GstStructure, so an entry of
 * `models` overrides them for one model by having fields of the same names. */
#pragma once

#include <gst/gst.h>

#include "pm2d/matcher.h"
#include "pm2d/tracker.h"
#include "pm2d/world.h"

/* Returns the first property id that is still free. */
guint pm2d_settings_install(GObjectClass *object_class);

/* With every property at its default. */
GstStructure *pm2d_settings_new(void);

/* What one model is made from. The strings last as long as its settings. */
typedef struct {
    const char *path, *name, *mask_path, *save_path;
    ReticleRect rect; /* empty: the whole picture */
    ReticlePm2dTraining training;
} Pm2dModelSettings;

/* The full settings of `model` and of each entry of `models`, as GstStructures. */
GPtrArray *pm2d_settings_per_model(const GstStructure *settings, ReticleError *error);

/* The settings of a model that has no entry. */
GstStructure *pm2d_settings_shared(const GstStructure *settings);

bool pm2d_settings_read_model(const GstStructure *settings, Pm2dModelSettings *model,
                              ReticlePm2dRange *range, ReticlePm2dCriteria *criteria,
                              ReticleError *error);

/* The settings that are not about any one model. */
typedef struct {
    ReticlePm2dOptions options;
    bool has_world;
    ReticlePm2dWorld world;
    gboolean track;
    ReticlePm2dTracking tracking;
    GstClockTime max_lateness;
    gboolean post_messages, attach_boxes, allow_no_model;
} Pm2dCommonSettings;

bool pm2d_settings_read_common(const GstStructure *settings, Pm2dCommonSettings *common,
                               ReticleError *error);
