/* Finds where a file keeps its frames. Callers hold the HDF5 lock. */
#pragma once

#include "h5.h"

typedef struct {
    char *file, *path;
    guint64 first_frame; /* in the run; for the caller to fill */
} Place;

/* The datasets of a run, in order, as an array of Place. `dataset` is NULL, or names a dataset or
 * a group like /entry/data. Data files are not opened, and may be missing. */
GArray *locate_frames(hid_t master, const char *master_path, const char *dataset,
                      ReticleError *error);

/* The file that another one names. It may be missing. */
char *locate_file(const char *master_path, const char *name);

/* Whether `path` is an external link. The caller then frees the strings of its target. */
bool locate_link(hid_t file, const char *file_path, const char *path, Place *target);
