/* Models from picture files. */
#pragma once

#include <glib.h>

#include "pm2d/model.h"

typedef struct {
    ReticlePm2dModel *model;
    char *name;      /* a GRefString: the file's name without its extension, as UTF-8 */
    GBytes *outline; /* ReticlePm2dStroke */
} Pm2dNamedModel;

/* Trains on a PNG, JPEG, BMP, TIFF or PGM file. Alpha is the mask. The error names the file. */
Pm2dNamedModel *pm2d_model_file_load(const char *path, ReticleError *error);
void pm2d_named_model_free(gpointer named_model);
