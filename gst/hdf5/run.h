/* A run in HDF5: the frames of one file, or of all the data files of a master file, numbered from 0
 * throughout. A file of projections that hdf5sink wrote is a run too, whose "frames" are those
 * projections. Every function takes the HDF5 lock itself, and errors name the file. */
#pragma once

#include "base/runsrc.h"
#include "stack.h"

typedef struct Run Run;

typedef struct {
    const char *location;
    const char *dataset, *channel; /* NULL for the default */
    bool following;   /* a data file that cannot be opened is taken to be still unfinished */
    bool allow_holes; /* a virtual dataset may lack sources before its last frame */
} RunOptions;

/* Opens a run, and describes it in `info`, whose `location` lasts as long as the run. */
Run *run_open(const RunOptions *options, GstReticleRunInfo *info, ReticleError *error);
void run_free(Run *run);

/* Returns the metadata of one of the run's series, as metadata_read() does. `warnings` also gets
 * any doubts about which frames the file means. */
GstStructure *run_read_metadata(const Run *run, guint series, int n_threads, GArray *warnings);

/* Reads a frame, as stack_read() does. `*layout` gets everything but the frame rate. */
GstBuffer *run_read(Run *run, guint64 frame, Reader *reader, GstReticleLayout *layout,
                    ReticleError *error);

/* Reads and indexes a frame that is one bitshuffle + LZ4 chunk. Several threads may call this at
 * once, with the same `reader`. It returns NULL for any other frame and on any failure, and leaves
 * those to run_read(). */
GstBuffer *run_read_chunk(Run *run, guint64 frame, Reader *reader, GstReticleLayout *layout);

/* Starts loading a frame into the page cache, as stack_prefetch() does. */
void run_prefetch(Run *run, guint64 frame, bool sequential);
