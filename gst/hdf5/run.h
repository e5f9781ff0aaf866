/* A run: the frames of a file, or of a master file's data files, numbered from 0 throughout. Every
 * function takes the HDF5 lock itself, and errors name the file. */
#pragma once

#include "stack.h"

typedef struct {
    const char *location, *dataset, *channel; /* the last two may be NULL */
    bool growing;     /* a data file that cannot be opened is one that is not finished */
    bool allow_holes; /* in a virtual dataset */
} RunRequest;

typedef struct {
    guint64 n_frames;
    guint64 n_missing;    /* planned, but not written */
    ReticleError warning; /* says why; its code is RETICLE_ERROR_NONE if nothing is missing */
    bool being_written;   /* by a SWMR writer */
    bool may_grow;        /* nothing says that these are all its frames */
    bool has_projections;
    GstReticleLayout shape; /* its width and height alone */

    /* Private. */
    char *location, *channel_name;
    guint64 channel;
    GArray *places;
    struct {
        guint place;
        Stack stack;
    } reading, fetching;
} Run;

Run *run_open(const RunRequest *request, ReticleError *error);
void run_free(Run *run);

/* As facts_read(). */
GstStructure *run_facts(const Run *run, ReticleError *warning);

/* As stack_read(). `layout` gets all but the frame rate. */
GstBuffer *run_read(Run *run, guint64 frame, Reader *reader, GstReticleLayout *layout,
                    ReticleError *error);

/* As stack_fetch(). */
void run_fetch(Run *run, guint64 frame, bool in_order);
