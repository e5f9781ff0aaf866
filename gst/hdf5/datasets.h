/* Finds the datasets that hold a file's frames, and opens them. Callers hold the HDF5 lock. */
#pragma once

#include "links.h"
#include "stack.h"

/* Where one of a run's datasets is. */
typedef struct {
    char *file, *path;
    guint64 first_frame; /* the run's number for the dataset's first frame; the caller sets it */
} DatasetEntry;

/* Returns the datasets of a run in order, as an array of DatasetEntry, and sets `*first_path` to
 * the path from the master's `root` to the first of them. `dataset` is NULL, or the path of a
 * dataset or of a group like /entry/data. Data files may be absent. A ReticleError is appended to
 * `warnings` if the file has other frames that it does not rank below these. */
GArray *datasets_find(const Node *root, const char *dataset, char **first_path, GArray *warnings,
                      ReticleError *error);

/* Whether the entry leads to a file that does not exist. */
bool datasets_file_is_absent(const DatasetEntry *entry);

/* Opens the dataset at `path` in `file`, following links, as a plain or a virtual stack. Errors do
 * not name `file`. */
bool datasets_open(Stack *stack, const char *file, const char *path, StackOptions options,
                   ReticleError *error);
