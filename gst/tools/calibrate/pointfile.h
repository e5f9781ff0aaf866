/* Reads the pairs of pixel and world points in a CSV file, as spreadsheets and scripts save it. */
#pragma once

#include <glib.h>

#include "calib/pointpair.h"
#include "core/error.h"

typedef struct {
    GArray *pairs; /* of ReticlePointPair */
    GArray *lines; /* the guint number of each pair's line, from 1 */
} PointFile;

/* Fills a zeroed `file` from its text. Clear it even after a failure. The error leaves the file's
 * name to the caller. */
bool point_file_parse(PointFile *file, const char *text, ReticleError *error);

void point_file_clear(PointFile *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PointFile, point_file_clear)
