/* An HDF5 file that is being written. Every object of our files is written through these functions,
 * which give it a checksum and keep the file readable if the process dies.
 *
 * Paths are absolute, and the group that holds an object must exist. A `type` is the HDF5 type both
 * of the values in memory and of the dataset, and must have a fixed size. Every function takes the
 * HDF5 lock itself. Errors do not name the file. */
#pragma once

#include "chunked.h"

#define OUTPUT_MAX_ATTRIBUTE_SIZE 60000

typedef struct Output Output;

/* `descriptor` is an empty file, open for reading and writing, and stays the caller's. */
Output *output_new(int descriptor, ReticleError *error);

/* Stores everything that was written so far in the file. Only writer.c decides when. */
bool output_commit(Output *output, ReticleError *error);

/* What was written since the last commit is dropped. */
void output_free(Output *output);

bool output_exists(Output *output, const char *path);

/* Creates a group, unless it exists. `nexus_class` becomes its attribute NX_class, and may be
 * NULL. */
bool output_add_group(Output *output, const char *path, const char *nexus_class,
                      ReticleError *error);

/* Makes `path` a hard link to the object at `target`. */
bool output_add_link(Output *output, const char *path, const char *target, ReticleError *error);

/* Removes the name `path`, if it exists. The object stays if it has another name. */
bool output_remove(Output *output, const char *path, ReticleError *error);

/* These write a whole dataset, and replace one that is at `path`. A `rank` of 0 gives a scalar, and
 * `shape` may then be NULL. The space of a replaced dataset is not used again. */
bool output_write_array(Output *output, const char *path, hid_t type, int rank,
                        const hsize_t *shape, const void *values, ReticleError *error);
bool output_write_scalar(Output *output, const char *path, hid_t type, const void *value,
                         ReticleError *error);
bool output_write_text(Output *output, const char *path, const char *text, ReticleError *error);

/* These write an attribute of the object at `path`, and replace one of that name. An attribute
 * may have up to OUTPUT_MAX_ATTRIBUTE_SIZE bytes, because a larger one would have no checksum. */
bool output_write_attribute(Output *output, const char *path, const char *name, hid_t type,
                            int rank, const hsize_t *shape, const void *values,
                            ReticleError *error);
bool output_write_text_attribute(Output *output, const char *path, const char *name,
                                 const char *text, ReticleError *error);

/* Appends rows to a dataset that grows along its first dimension, and creates the dataset at the
 * first call, even if `n_rows` is 0. Its shape is [n] if `n_columns` is 0, and [n, n_columns]
 * otherwise.
 *
 * After a crash, every such dataset holds at least the rows that were appended before the last
 * frame or projection that the file holds, and those appended with it. It may hold later rows
 * too. */
bool output_append_rows(Output *output, const char *path, hid_t type, hsize_t n_columns,
                        hsize_t n_rows, const void *values, ReticleError *error);

/* Frees the memory of the growing datasets below a group, to which no more rows may be appended. */
void output_close_rows(Output *output, const char *group);

/* Creates a dataset that the caller writes through chunked.h and closes. It replaces one that is at
 * `path`. */
bool output_add_chunked(Output *output, const char *path, const ChunkedOptions *options,
                        Chunked *chunked, ReticleError *error);
