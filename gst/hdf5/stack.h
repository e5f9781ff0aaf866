/* One dataset of frames: [y, x], [n, y, x] or [n, channels, y, x]. Callers hold the HDF5 lock. */
#pragma once

#include "bslz4/codecs.h"
#include "h5.h"
#include "memory/frame.h"

/* A dataset is seen as four dimensions, of which the leading ones may be implied. */
enum {
    FRAME,
    CHANNEL,
    ROW,
    COLUMN,
    N_AXES
};

typedef struct {
    guint64 frame, channel;
} Plane;

/* What reading keeps from one stack to the next. */
typedef struct {
    GstBufferPool *pools[2]; /* of scalar frames and of chunks */
    ReticleBslz4 *codec;
    ReticleScratch stored, decoded;
} Reader;

void reader_clear(Reader *reader);

typedef struct {
    char *file_name; /* after any external links */
    H5Id file, dataset;
    bool being_written; /* by a SWMR writer */
    bool extendible;
    int rank;
    hsize_t size[N_AXES];
    GstReticleLayout layout; /* as scalar frames; a virtual one's format is its sources' */

    GArray *mappings; /* of a virtual dataset: see virtual.h */
    int depth;        /* how many virtual datasets lie above it */

    bool chunked;
    hsize_t chunk[N_AXES];
    bool unpacks; /* its filters are ours to undo, as `packed` says */
    ReticlePacked packed;
    unsigned packing_bit, shuffle_bit; /* in a chunk's mask of skipped filters */
    ReticleScratch slab;               /* the planes that one layer of chunks holds */
    Plane slab_start;
    bool has_slab;
} Stack;

/* Errors name neither the file nor the frame. */
bool stack_open(Stack *stack, const char *file, const char *path, int depth, ReticleError *error);
void stack_close(Stack *stack);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Stack, stack_close)

/* Between the dataset's own dimensions and the four axes. The implied ones get `otherwise`. */
void stack_to_axes(int rank, const hsize_t *own, hsize_t otherwise, hsize_t axes[N_AXES]);
void stack_from_axes(int rank, const hsize_t axes[N_AXES], hsize_t *own);

/* Reads a plane, as scalar or bslz4. One that was never written is RETICLE_ERROR_NOT_FOUND. */
GstBuffer *stack_read(Stack *stack, Plane plane, Reader *reader, GstReticleLayout *layout,
                      ReticleError *error);

/* The same into packed pixels, for a stack that is not virtual. */
bool stack_read_pixels(Stack *stack, Plane plane, Reader *reader, void *pixels,
                       ReticleError *error);

/* Asks the system to fetch a plane into its cache. `in_order` says that all planes will be read. */
void stack_fetch(Stack *stack, Plane plane, bool in_order);
