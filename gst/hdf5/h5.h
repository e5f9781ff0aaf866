/* Helpers around the HDF5 library that the reader and the writer share: a global lock, handles
 * that close themselves, error messages, pixel types, and small reads and writes. */
#pragma once

#include <glib.h>
#include <hdf5.h>

#include "core/image.h"

/* The registered ids of two compression filters, and the values of bitshuffle's compression
 * parameter. */
#define H5_FILTER_BITSHUFFLE 32008
#define H5_FILTER_LZ4 32004
#define H5_BITSHUFFLE_LZ4 2
#define H5_BITSHUFFLE_ZSTD 3
/* The root group of each file that hdf5sink writes has the version of its layout in this
 * attribute. */
#define H5_VERSION_ATTRIBUTE "reticle_format_version"
#define H5_FORMAT_VERSION 2
/* From version 2 on, this attribute of the root group is 0 until the file is complete, and then 1.
 */
#define H5_COMPLETE_ATTRIBUTE "reticle_complete"
/* A dataset of frames may have this attribute: a string like the `sentinel` field of the caps. */
#define H5_SENTINEL_ATTRIBUTE "reticle_sentinel"

/* Many builds of HDF5 are not thread-safe, so every HDF5 call is made under this recursive lock.
 * Taking the lock also stops HDF5 from printing errors, and releasing it restores the application's
 * own error handler. */
typedef struct {
    H5E_auto2_t handler;
    void *handler_data;
} H5Lock;

H5Lock h5_lock(void);
void h5_unlock(H5Lock *lock);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(H5Lock, h5_unlock)
/* Holds the lock until the end of the enclosing block. */
#define H5_LOCK_SCOPE G_GNUC_UNUSED g_auto(H5Lock) scope_lock = h5_lock()

/* An HDF5 handle of any kind, which g_auto() closes. Zero and negative values mean "no handle". */
typedef hid_t H5Id;

void h5_close(H5Id *id);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(H5Id, h5_close)

/* Like RETICLE_FAIL(), with the message `what` followed by the cause of the HDF5 call that has just
 * failed. */
#define H5_FAIL(error, code, what) \
    (h5_set_error_at(error, __FILE__, __LINE__, __func__, RETICLE_ERROR_##code, what), false)
void h5_set_error_at(ReticleError *error, const char *file, int line, const char *function,
                     ReticleErrorCode code, const char *what);

/* Opens a file for reading, even while a SWMR (single writer, multiple readers) writer has it open;
 * `*being_written`, which may be NULL, then becomes true. Takes no file lock, because HDF5 fails a
 * writer that finds one. Returns 0 on failure. The error does not name the file. */
H5Id h5_open_file(const char *path, bool *being_written, ReticleError *error);

/* Returns the file's descriptor if this process has it open only for reading, and otherwise -1. */
int h5_read_only_descriptor(hid_t file);

/* Fails, with RETICLE_ERROR_DAMAGED, if another process is seen to hold the file's write lock. Such
 * a writer does not use SWMR, so what it has put on disk may be incomplete. */
bool h5_check_no_writer(hid_t file, ReticleError *error);

/* Returns HDF5's predefined little-endian type for a format. The caller must not close it. */
hid_t h5_type_of(ReticleFormat format);

/* Finds the format of the same size, class and sign as `type`. Returns false if there is none. */
bool h5_format_of(hid_t type, ReticleFormat *format);

/* Reads a dataset that holds one finite number. Returns false if `path` is anything else. */
bool h5_read_number(hid_t file, const char *path, double *value);

/* These two transfer a hyperslab: `count[i]` values from index `start[i]` in each dimension i. */
bool h5_read_block(hid_t dataset, const hsize_t *start, const hsize_t *count, hid_t type,
                   void *values, ReticleError *error);
bool h5_write_block(hid_t dataset, const hsize_t *start, const hsize_t *count, hid_t type,
                    const void *values, ReticleError *error);

/* Reads a dataset of fixed- or variable-length strings. The array is empty if `path` is anything
 * else. */
GStrv h5_read_strings(hid_t file, const char *path);

/* Returns NULL unless the attribute exists and holds exactly one string. */
char *h5_read_string_attribute(hid_t object, const char *name);

/* Returns `fallback` unless the attribute exists and holds exactly one number. */
int h5_read_int_attribute(hid_t object, const char *name, int fallback);

/* Reads the `size` stored bytes of the chunk at `offset`, and its mask of skipped filters. */
bool h5_read_chunk(hid_t dataset, const hsize_t *offset, uint32_t *skipped, void *bytes,
                   size_t size, ReticleError *error);
