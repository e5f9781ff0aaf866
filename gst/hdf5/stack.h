/* A stack is one HDF5 dataset of frames, with the shape [y, x], [n, y, x] or [n, channels, y, x].
 *
 * A plain stack stores its own pixels (plainstack.c). A virtual stack maps its frames to other
 * stacks, which may be virtual in turn (virtualstack.c). Each kind fills in a table of functions,
 * and datasets_open() chooses the kind. Callers hold the HDF5 lock, and add the file name and the
 * frame number to errors. */
#pragma once

#include "bslz4/bslz4.h"
#include "h5.h"
#include "memory/frame.h"

/* Every stack is addressed with these four axes. One that the dataset lacks has length 1. */
enum {
    FRAME,
    CHANNEL,
    ROW,
    COLUMN,
    N_AXES
};

/* One two-dimensional image of a stack. */
typedef struct {
    guint64 frame, channel;
} Plane;

/* The memory that reading reuses from one frame to the next, across stacks. */
typedef struct {
    GstBufferPool **frame_pool; /* the element's own, for decoded frames and projections */
    GstBufferPool *small_pool;  /* for compressed frames and shadow masks */
    ReticleBslz4 *codec;
    ReticleScratch stored, decoded; /* one chunk, before and after decompression */
} Reader;

/* Frees all but `frame_pool`. */
void reader_clear(Reader *reader);

/* Which of a stack's frames exist on disk. Only a virtual stack can have absent ones. */
typedef struct {
    guint64 first_absent; /* the number of frames in the stack if none is absent */
    guint64 end;          /* one past the last frame that exists */
    ReticleError cause;   /* why frame `first_absent` is absent */
    bool being_written;   /* a SWMR writer has one of the files open */
} Presence;

typedef struct Stack Stack;

/* The functions below, from stack_read() on, describe these. The plane is within the stack. */
typedef struct {
    GstBuffer *(*read)(Stack *stack, Plane plane, Reader *reader, GstReticleLayout *layout,
                       ReticleError *error);
    bool (*read_pixels)(Stack *stack, Plane plane, Reader *reader, void *pixels,
                        ReticleError *error);
    void (*prefetch)(Stack *stack, Plane plane, bool sequential);
    bool (*find_presence)(Stack *stack, guint64 channel, Presence *presence, ReticleError *error);
    void (*free_state)(void *state);
} StackFunctions;

/* A stack that is all zeros is closed. */
struct Stack {
    char *file_name; /* of the file that holds the dataset, after following external links */
    H5Id file, dataset;
    bool being_written; /* a SWMR writer has the file open */
    bool extendible;    /* the dataset's maximum size allows more frames */
    bool is_virtual;
    int depth; /* the number of virtual stacks through which this one was reached */
    int rank;  /* the dataset's own number of dimensions */
    hsize_t size[N_AXES];
    /* The layout of a decoded frame. A virtual stack sets only the size: its frames have the format
     * of their sources. */
    GstReticleLayout layout;

    const StackFunctions *functions;
    void *state; /* private to `functions` */
};

void stack_close(Stack *stack);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Stack, stack_close)

/* These two convert between an array with one value for each of a dataset's `rank` dimensions and
 * one with a value for each axis. The axes that the dataset lacks get `fill`. */
void stack_to_axes(int rank, const hsize_t *dimensions, hsize_t fill, hsize_t axes[N_AXES]);
void stack_from_axes(int rank, const hsize_t axes[N_AXES], hsize_t *dimensions);

/* Reads a plane into a buffer, either decoded or as the stored bitshuffle + LZ4 chunk, and sets
 * `*layout` to say which. A plane that was never written gives RETICLE_ERROR_NOT_FOUND. */
GstBuffer *stack_read(Stack *stack, Plane plane, Reader *reader, GstReticleLayout *layout,
                      ReticleError *error);

/* Decodes a plane into `pixels`, with no padding between rows. A virtual stack refuses this. */
bool stack_read_pixels(Stack *stack, Plane plane, Reader *reader, void *pixels,
                       ReticleError *error);

/* Asks the operating system to start loading a plane into its page cache. `sequential` promises
 * that every plane will be read in turn. */
void stack_prefetch(Stack *stack, Plane plane, bool sequential);

/* Finds out which frames of a channel exist, by opening each source file once. A source file that
 * is absent is no failure, but one that exists and cannot be used is. */
bool stack_find_presence(Stack *stack, guint64 channel, Presence *presence, ReticleError *error);
