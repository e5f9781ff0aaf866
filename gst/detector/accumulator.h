/* Accumulates framefold's open projection. It queues incoming frames until a batch is full, and
 * passes each batch to the fold kernels.
 *
 * With a GPU, the projection may be in two parts. Compressed frames and buffers in device memory
 * are folded on the GPU, and uncompressed frames in system memory on the CPU, so that those never
 * cross the PCIe bus. accumulator_flush() merges the parts. Floats, and a projection with a
 * variance, are folded on the CPU alone. With backend=auto, so are all further frames once the GPU
 * has run out of memory. */
#pragma once

#include "base/transform.h"
#include "bslz4/bslz4.h"
#include "core/validrange.h"
#include "fold/fused.h"
#include "gpupart.h"
#include "meta/resultmeta.h"

#define ACCUMULATOR_MAX_BATCH RETICLE_FUSED_MAX_CHUNKS

/* Mapped frames that wait for their batch. The queue holds a reference to each buffer. */
typedef struct {
    GstReticleFrame frames[ACCUMULATOR_MAX_BATCH];
    guint64 numbers[ACCUMULATOR_MAX_BATCH]; /* the frames' numbers, for error messages */
    char *sources[ACCUMULATOR_MAX_BATCH];   /* GRefString or NULL; a batch may span several files */
    int length;
    gsize bytes;
} FrameQueue;

/* To initialise one, zero it and set `element`. `needs_variance` may change between projections. */
typedef struct {
    GstReticleTransform *element;
    /* Without this flag, a merge keeps the variance only if all of its projections have one. */
    bool needs_variance;
    guint64 n_frames; /* in the open projection, including queued frames */

    /* Private. */
    char *source;               /* a GRefString that names the current input, or NULL */
    GstReticleFrame projection; /* the part in system memory */
    ReticleFold *fold;          /* NULL unless that part is open */
    GstReticleBytes squares;    /* of that part; it holds a reference to its buffer, if any */
    GstBufferPool *squares_pool;
    GpuPart gpu;
    guint64 n_merged_overloads; /* those that neither `fold` nor `gpu` counts */
    /* Each kind of frame has its own queue, so a run that mixes them still fills its batches. */
    FrameQueue decoded, compressed, on_device;
    ReticleValidRange range; /* of the queued frames */
    ReticleFused *fused;     /* the block index of the queued compressed frames */
    ReticleScratch index;    /* for a compressed frame whose source has made none */
    ReticleBslz4 *verifier;
} Accumulator;

/* A queue is folded when it reaches any limit. */
typedef struct {
    int frames;
    gsize bytes;
    int large_frames; /* applies to a queue of at least ACCUMULATOR_LARGE_BATCH bytes */
} BatchLimit;

#define ACCUMULATOR_LARGE_BATCH ((gsize)32 << 20)

/* Names the file or URI of the buffers that follow, for error messages. `source` may be NULL. */
void accumulator_set_source(Accumulator *self, const char *source);

/* Puts the current buffer's source and frame number in front of an error. */
void accumulator_prefix_error(const Accumulator *self, GstBuffer *buffer, ReticleError *error);

/* Checks an input buffer for any damage that folding it would meet, and changes nothing. The caller
 * adds the frame's number to the error. */
bool accumulator_verify(Accumulator *self, GstBuffer *buffer, ReticleError *error);

/* If one of the next four functions fails, it discards the open projection. An error that a frame
 * caused names that frame. */

/* Opens an empty projection, unless one is open. */
bool accumulator_begin(Accumulator *self, ReticleError *error);

/* Adds a frame or merges a projection, and opens a projection if none is open. */
bool accumulator_add(Accumulator *self, GstBuffer *buffer, ReticleValidRange range,
                     BatchLimit limit, ReticleError *error);

/* Folds the queued frames, waits until the GPU has read its input, and releases those buffers. */
bool accumulator_release_input(Accumulator *self, bool compressed_too, ReticleError *error);

/* Folds all queued frames, waits for the GPU, and leaves the whole projection in one part. */
bool accumulator_flush(Accumulator *self, ReticleError *error);

/* Flushes the projection, which must be open, and returns a copy of it in a new buffer. */
GstBuffer *accumulator_copy(Accumulator *self, ReticleError *error);

/* Returns the number of overloads in the open projection, which must just have been flushed. */
guint64 accumulator_overloads(const Accumulator *self);

/* Closes the projection and returns its buffer, or NULL if none was open. The buffer is complete
 * only if accumulator_flush() was called just before. */
GstBuffer *accumulator_end(Accumulator *self);

/* Frees the working memory. No projection may be open. */
void accumulator_clear(Accumulator *self);
