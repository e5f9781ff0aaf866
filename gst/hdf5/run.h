/* A run: the frames of a file, or of a master file's data files, numbered from 0 throughout. */
#pragma once

#include "hdf5/stack.h"

typedef struct {
    guint64 n_frames;
    guint64 n_missing;    /* planned, but in data files that were never written */
    ReticleError warning; /* names those files; its code is RETICLE_ERROR_NONE if there are none */
    double frame_time;    /* seconds; 0 if the file does not say */
    bool has_beam;
    double beam_x, beam_y;

    /* Private. */
    GArray *places;
    guint current;
    Stack stack; /* of places[current], if it is open */
} Run;

/* Both take the HDF5 lock themselves. Errors name the file. */
Run *run_open(const char *location, const char *dataset, ReticleError *error);
void run_free(Run *run);

/* Reads a frame into a buffer from the pool. `layout` gets all but the frame rate. */
GstBuffer *run_read(Run *run, guint64 frame, GstBufferPool **pool, GstReticleLayout *layout,
                    ReticleError *error);
