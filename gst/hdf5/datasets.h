/* Finds the datasets that hold a file's frames, and opens them. Callers hold the HDF5 lock. */
#pragma once

#include "stack.h"

/* Where one of a run's datasets is. */
typedef struct {
    char *file, *path;
    guint64 first_frame; /* the run's number for the dataset's first frame; the caller sets it */
} DatasetEntry;

/* Returns the datasets of a run in order, as an array of DatasetEntry. `dataset` is NULL, or the
 * path of a dataset or of a group like /entry/data. Data files are not opened, and may be absent.
 */
GArray *datasets_find(hid_t master, const char *master_path, const char *dataset,
                      ReticleError *error);

/* Opens the dataset at `path` in `file`, following external links, as a plain or a virtual stack.
 * `depth` is 0 unless the dataset is the source of a virtual one. Errors do not name `file`. */
bool datasets_open(Stack *stack, const char *file, const char *path, int depth,
                   ReticleError *error);
