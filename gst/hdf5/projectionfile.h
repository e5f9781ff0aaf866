/* Reads back the projections that hdf5sink wrote. Callers hold the HDF5 lock. */
#pragma once

#include "stack.h"

/* The dataset that stands for a file's projections: its shape and type are theirs. */
#define PROJECTION_FILE_DATASET "/entry/data/max"

bool projection_file_is(hid_t file);

/* Fails for a format version that is too new. */
bool projection_file_check(hid_t file, ReticleError *error);

/* `max` is that dataset. The buffer has the projection's facts, and its shadow if there is one. */
GstBuffer *projection_file_read(Stack *max, guint64 index, Reader *reader, GstReticleLayout *layout,
                                ReticleError *error);
