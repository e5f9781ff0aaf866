/* The properties of pm2dmatch. */
#pragma once

#include <gst/gst.h>

#include "pm2d/matcher.h"

/* What a property's change makes out of date. */
typedef enum {
    PM2D_STALE_MATCHER = 1 << 0,
    PM2D_STALE_MODELS = 1 << 1,
} Pm2dStale;

typedef struct {
    char *model;
    GValue models; /* a GstValueArray of strings */
    ReticlePm2dRange range;
    ReticlePm2dOptions options;
    gboolean post_messages;
} Pm2dMatchSettings;

void pm2d_match_settings_install(GObjectClass *object_class);
void pm2d_match_settings_init(Pm2dMatchSettings *settings);
void pm2d_match_settings_clear(Pm2dMatchSettings *settings);

/* Returns Pm2dStale flags. */
unsigned pm2d_match_settings_set(Pm2dMatchSettings *settings, guint id, const GValue *value);
void pm2d_match_settings_get(const Pm2dMatchSettings *settings, guint id, GValue *value);

/* The files of `model` and `models`. */
GStrv pm2d_match_settings_paths(const Pm2dMatchSettings *settings);
