/* Reads frame files in batches, on several threads.
 *
 * The files of a batch are loaded together, so that their MD5s can be computed side by side. They
 * are decoded only a few at a time, one for each thread, because a frame is several times the size
 * of its file. */
#pragma once

#include <gst/gst.h>

#include "frameio/framefile.h"

#define READ_AHEAD_MAX_FILES 32

typedef struct {
    const char *path;
    FrameFile file;
    GstBuffer *buffer; /* once it is decoded */
    GstMapInfo map;
    bool is_loaded;
    ReticleError error, md5_error;
} ReadAheadFile;

typedef struct {
    /* The caller sets these, and zeroes the rest. */
    GstBufferPool **pool;
    int n_threads;
    bool ignore_md5;
    /* Every frame must have the size and the format of this one, from the file `first_path`. */
    const FrameHeader *first;
    const char *first_path;

    ReadAheadFile *files;
    int capacity, length;
    int n_taken, n_decoded;
} ReadAhead;

void read_ahead_clear(ReadAhead *self);

/* Returns the best number of files for a batch, which is at most READ_AHEAD_MAX_FILES. */
int read_ahead_batch_size(const ReadAhead *self);

/* Replaces the batch. The paths must stay valid until the next one. */
void read_ahead_load(ReadAhead *self, const char *const *paths, int n_paths);

/* Whether the batch's next file is `path`. If `must_be_sound`, it also decodes that file, and
 * returns false for one that fails: the file may have been finished since it was loaded. */
bool read_ahead_is_next(ReadAhead *self, const char *path, bool must_be_sound);

/* Takes the next frame out of the batch. `*header` stays valid until the next batch. The error
 * names the file. */
GstBuffer *read_ahead_take(ReadAhead *self, const FrameHeader **header, ReticleError *error);
