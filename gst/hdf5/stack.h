/* A stack is one HDF5 dataset of images, with the shape [..., y, x]. Its images, called planes, are
 * numbered from 0 in the order in which HDF5 stores them: the last leading dimension varies
 * fastest. run.c decides what the leading dimensions mean.
 *
 * A plain stack stores its own pixels (plainstack.c). A virtual stack maps its planes to other
 * stacks, which may be virtual in turn (virtualstack.c). Each kind fills in a table of functions,
 * and datasets_open() chooses the kind. Callers hold the HDF5 lock, and add the file name and the
 * frame number to errors. */
#pragma once

#include "bslz4/bslz4.h"
#include "h5.h"
#include "memory/frame.h"

/* A channel is an index into the last leading dimension. This value stands for every index. */
#define ALL_CHANNELS G_MAXUINT64

/* The memory that reading reuses from one frame to the next, across stacks. */
typedef struct {
    GstBufferPool **frame_pool; /* the element's own, for decoded frames and projections */
    GstBufferPool *small_pool;  /* for compressed frames and shadow masks */
    int n_threads;              /* for inflating gzip tiles; 0 is all cores */
    GstAllocator *pinned;       /* if it is set, a ChunkRead takes its buffer from there */
    ReticleBslz4 *codec;
    struct libdeflate_decompressor *inflater;
    ReticleScratch stored, decoded; /* one chunk, before and after decompression */
    ReticleScratch inflated;        /* a gzip chunk whose bytes are still to be put in order */
} Reader;

/* Frees all but `frame_pool` and `pinned`. */
void reader_clear(Reader *reader);

/* Which of a stack's planes exist on disk. */
typedef struct {
    /* The first plane that is known to be absent, or the number of planes if there is none. A chunk
     * that is absent from among written ones is found only when it is read. */
    guint64 first_absent;
    guint64 end;        /* one past the last plane that exists */
    ReticleError cause; /* why plane `first_absent` is absent */
    bool lacks_source;  /* a virtual stack's source is absent or short, and not merely unwritten */
    bool being_written; /* a SWMR writer has one of the files open */
} Presence;

typedef struct {
    int depth; /* the number of virtual stacks through which this one was reached */
    /* The stack is a pixel mask. Its planes are then U32 whatever type is stored, and pixels that
     * are not stored have the dataset's fill value. */
    bool is_mask;
} StackOptions;

/* The reading of a plane that stays compressed, between its two steps. Only the first step needs
 * HDF5, so several threads can take the second at once. */
typedef struct {
    GstBuffer *buffer; /* for the stored bytes, followed by their index */
    GstReticleBytes mapped;
    GstReticleLayout layout;
    size_t size;    /* of the stored bytes */
    int descriptor; /* the read's own, for the file; -1 if HDF5 has filled the buffer already */
    off_t offset;
    bool has_checksum;
} ChunkRead;

/* Acquires and maps the buffer for a chunk of `size` stored bytes. */
bool chunk_read_init(ChunkRead *read, const GstReticleLayout *layout, size_t size, Reader *reader);
void chunk_read_clear(ChunkRead *read);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ChunkRead, chunk_read_clear)

/* The second step: reads, checks and indexes the chunk, without the HDF5 lock. Returns the frame,
 * or NULL if anything is wrong with it. */
GstBuffer *chunk_read_finish(ChunkRead *read);

typedef struct Stack Stack;

/* The functions below, from stack_read() on, describe these. The plane is within the stack. */
typedef struct {
    GstBuffer *(*read)(Stack *stack, guint64 plane, Reader *reader, GstReticleLayout *layout,
                       ReticleError *error);
    bool (*read_pixels)(Stack *stack, guint64 plane, Reader *reader, void *pixels,
                        ReticleError *error);
    bool (*start_chunk_read)(Stack *stack, guint64 plane, Reader *reader, ChunkRead *read);
    void (*prefetch)(Stack *stack, guint64 plane, bool sequential);
    bool (*find_presence)(Stack *stack, guint64 channel, Presence *presence, ReticleError *error);
    void (*free_state)(void *state);
} StackFunctions;

/* A stack that is all zeros is closed. */
struct Stack {
    char *file_name, *path; /* where the dataset is, after following every link */
    H5Id file, dataset;
    StackOptions options;
    bool being_written; /* a SWMR writer has the file open */
    bool extendible;    /* the dataset's maximum size allows more planes */
    bool is_virtual;
    int rank; /* the number of dimensions, which is at least 2 */
    hsize_t size[H5S_MAX_RANK];
    guint64 n_planes;
    /* The layout of a decoded plane. A virtual stack sets only the size: its planes have the format
     * of their sources. */
    GstReticleLayout layout;

    const StackFunctions *functions;
    void *state; /* private to `functions` */
};

/* Opens the dataset at `path` in `file` as a stack of either kind. */
typedef bool (*StackOpenFunc)(Stack *stack, const char *file, const char *path,
                              StackOptions options, ReticleError *error);

/* These two complete a stack whose dataset is open and whose shape is known. `properties` is the
 * dataset's creation property list. A virtual stack opens its sources with `open_source` when it
 * needs them, and errors in them name the source's file. */
bool plain_stack_init(Stack *stack, hid_t properties, ReticleError *error);
bool virtual_stack_init(Stack *stack, hid_t properties, StackOpenFunc open_source,
                        ReticleError *error);

void stack_close(Stack *stack);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Stack, stack_close)

/* These two convert between a plane's number and the coordinates of its first pixel. */
void stack_coordinates(const Stack *stack, guint64 plane, hsize_t coordinates[H5S_MAX_RANK]);
guint64 stack_plane_at(const Stack *stack, const hsize_t coordinates[H5S_MAX_RANK]);

/* Reads a plane into a buffer, either decoded or as the stored bitshuffle + LZ4 chunk, and sets
 * `*layout` to say which. A plane that was never written gives RETICLE_ERROR_NOT_FOUND. */
GstBuffer *stack_read(Stack *stack, guint64 plane, Reader *reader, GstReticleLayout *layout,
                      ReticleError *error);

/* Decodes a plane into `pixels`, with no padding between rows. A virtual stack refuses this unless
 * it is a mask. */
bool stack_read_pixels(Stack *stack, guint64 plane, Reader *reader, void *pixels,
                       ReticleError *error);

/* Takes the first step of a ChunkRead, which starts as zeros. Returns false, with no error, if the
 * plane is not one bitshuffle + LZ4 chunk or cannot be found. stack_read() then tells which. */
bool stack_start_chunk_read(Stack *stack, guint64 plane, Reader *reader, ChunkRead *read);

/* Asks the operating system to start loading a plane into its page cache. `sequential` promises
 * that every plane will be read in turn. */
void stack_prefetch(Stack *stack, guint64 plane, bool sequential);

/* Finds out which planes of a channel exist, by opening each source file once. A source file that
 * is absent is no failure, but one that exists and cannot be used is. */
bool stack_find_presence(Stack *stack, guint64 channel, Presence *presence, ReticleError *error);

/* A rectangle of pixels. */
typedef struct {
    int x, y, width, height;
} Area;

/* A frame that is being assembled from parts of planes, such as a detector's modules. It starts as
 * all zeros. */
typedef struct {
    GstBuffer *buffer;
    GstReticleLayout layout;
    GstReticleBytes mapped;
    ReticleImage image;
} Mosaic;

void mosaic_clear(Mosaic *mosaic);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Mosaic, mosaic_clear)

/* Allocates a frame of `width` x `height` pixels, with the format and the sentinel of `tile`. */
bool mosaic_start(Mosaic *mosaic, const GstReticleLayout *tile, int width, int height,
                  Reader *reader, ReticleError *error);

/* Copies the area `from` of `tile`, which stack_read() gave with `layout`, to (`x`, `y`). */
bool mosaic_add(Mosaic *mosaic, GstBuffer *tile, const GstReticleLayout *layout, Area from, int x,
                int y, Reader *reader, ReticleError *error);
