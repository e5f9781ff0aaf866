/* What the reader and the writer share of HDF5: its lock, its handles, its errors and its types. */
#pragma once

#include <glib.h>
#include <hdf5.h>

#include "core/image.h"

#define H5_FILTER_BITSHUFFLE 32008
#define H5_FILTER_LZ4 32004
#define H5_BITSHUFFLE_LZ4 2
#define H5_BITSHUFFLE_ZSTD 3
/* Far above any real run, and low enough that no sum or product of frame numbers overflows. */
#define H5_MAX_FRAMES ((guint64)1 << 40)
/* On the root of the files that we write. */
#define H5_VERSION_ATTRIBUTE "reticle_format_version"
#define H5_FORMAT_VERSION 1
/* On a dataset of frames: a string like the caps field. */
#define H5_SENTINEL_ATTRIBUTE "reticle_sentinel"

/* Held round every use of HDF5, which many builds do not make thread-safe. It also keeps HDF5 from
 * printing its errors, and gives the application's own handler back afterwards. */
typedef struct {
    H5E_auto2_t handler;
    void *handler_data;
} H5Lock;

H5Lock h5_lock(void);
void h5_unlock(H5Lock *lock);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(H5Lock, h5_unlock)
#define H5_LOCK_SCOPE G_GNUC_UNUSED g_auto(H5Lock) scope_lock = h5_lock()

/* A handle of any kind, which g_auto() closes. One that is not positive is none. */
typedef hid_t H5Id;

void h5_close(H5Id *id);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(H5Id, h5_close)

/* Sets the error to `what`, followed by the cause of the HDF5 call that has just failed. */
void h5_set_error(ReticleError *error, ReticleErrorCode code, const char *what);
#define H5_FAIL(error, code, what) (h5_set_error(error, RETICLE_ERROR_##code, what), false)

/* Opens a file for reading, also one that a SWMR writer has open. `being_written` may be NULL. The
 * error does not name it. */
H5Id h5_open_file(const char *path, bool *being_written, ReticleError *error);

/* HDF5's own little-endian type, which is not to be closed. */
hid_t h5_type_of(ReticleFormat format);

/* The format that holds a type's values exactly. */
bool h5_format_of(hid_t type, ReticleFormat *format);

/* Reads a dataset of one number. Returns false if there is no such thing. */
bool h5_read_number(hid_t file, const char *path, double *value);

/* `count` values from `start` on, in each of the dataset's dimensions. */
bool h5_read_block(hid_t dataset, const hsize_t *start, const hsize_t *count, hid_t type,
                   void *values, ReticleError *error);
bool h5_write_block(hid_t dataset, const hsize_t *start, const hsize_t *count, hid_t type,
                    const void *values, ReticleError *error);

/* A dataset's strings, of either kind. There are none if there is no such thing. */
GStrv h5_read_texts(hid_t file, const char *path);

/* NULL unless the attribute is one string. */
char *h5_read_text_attribute(hid_t object, const char *name);

bool h5_write_attribute(hid_t object, const char *name, hid_t type, const void *value);
bool h5_write_text(hid_t object, const char *name, const char *text);
H5Id h5_create_group(hid_t parent, const char *name, const char *nexus_class);
