/* A dataset that is written chunk by chunk, each with a checksum: one large array, or a stack of
 * planes that grows. A chunk is a band of whole rows. Every function takes the HDF5 lock itself,
 * and does not hold it while it compresses or writes. Errors do not name the file. */
#pragma once

#include "bslz4/bslz4.h"
#include "core/memory.h"
#include "driver.h"

typedef enum {
    COMPRESSION_NONE,
    COMPRESSION_BSLZ4,
    COMPRESSION_GZIP, /* slow, but HDF5 reads it with no plugin */
} Compression;

typedef struct {
    hid_t type;
    int rank;             /* of the array, or of one plane; it is at least 1 */
    const hsize_t *shape; /* likewise; no dimension is 0 */
    bool is_stack;        /* the dataset has one more dimension in front, which starts empty */
    int stage;            /* see driver_set_stage() */
    bool whole_planes;    /* a chunk is a whole plane, as far as HDF5 allows */
    Compression compression;
} ChunkedOptions;

/* All zeros is a closed dataset. */
typedef struct {
    H5Id dataset;
    hsize_t n_planes;  /* of a stack */
    hsize_t band_rows; /* the number of rows in a chunk */

    /* The rest is private. */
    Driver *driver;
    bool is_stack;
    Compression compression;
    hsize_t shape[H5S_MAX_RANK]; /* of the dataset */
    size_t element_size, row_size;
    ReticleScratch padded, encoded;
    ReticleBslz4 *codec;
} Chunked;

bool chunked_create(Chunked *chunked, Driver *driver, hid_t file, const char *path,
                    const ChunkedOptions *options, ReticleError *error);
void chunked_close(Chunked *chunked);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Chunked, chunked_close)

/* Writes the band that starts at `row`, a multiple of `band_rows`. In a stack, row 0 starts a new
 * plane. NULL `values` stand for zeros. */
bool chunked_write_band(Chunked *chunked, hsize_t row, const void *values, ReticleError *error);

/* Writes the whole array, or appends a plane. NULL `values` stand for zeros. */
bool chunked_write(Chunked *chunked, const void *values, ReticleError *error);

/* Appends a plane that is one chunk, as it is. Unless `is_compressed`, the chunk is marked as
 * having skipped the dataset's compression. */
bool chunked_append_chunk(Chunked *chunked, const void *bytes, size_t size, bool is_compressed,
                          ReticleError *error);

/* Returns the creation properties that all our groups and datasets start from. `kind` is a class of
 * property lists, such as H5P_GROUP_CREATE. The caller holds the HDF5 lock. */
H5Id object_properties_new(hid_t kind);
