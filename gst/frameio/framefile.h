/* Reads files of one detector frame: CBF, TIFF, MarCCD, EDF, SMV and NumPy's .npy, also compressed
 * with gzip or bzip2. The format is told from the content. Pixels have the order and the type that
 * fabio gives them, except that 64-bit integers become 32-bit ones. */
#pragma once

#include "core/memory.h"
#include "frameio/header.h"

/* Reads a file into a packed image, and checks its MD5 if it has one. The caller frees
 * `image->data` with reticle_free(). The error names the file. */
RETICLE_API bool gst_reticle_frame_file_read(const char *path, ReticleImage *image,
                                             ReticleError *error);

/* Whether a file starts as one that gst_reticle_frame_file_read() takes, or else is named as one.
 */
RETICLE_API bool gst_reticle_frame_file_is_likely(const char *path);

/* The rest does the work of gst_reticle_frame_file_read() in steps. Their `error` must not be NULL,
 * and leaves the file's name to the caller. A file that may only be unfinished gives
 * RETICLE_ERROR_DAMAGED. */

/* A file in memory. To initialise one, zero it. It keeps its memory from one file to the next. */
typedef struct {
    FrameHeader header;
    ReticleScratch stored, decompressed;
} FrameFile;

RETICLE_API void gst_reticle_frame_file_clear(FrameFile *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FrameFile, gst_reticle_frame_file_clear)

/* Reads a file, decompresses it and parses its header. */
RETICLE_API bool gst_reticle_frame_file_load(FrameFile *file, const char *path,
                                             ReticleError *error);

/* The same for bytes in memory, which must outlive the use of the header. */
RETICLE_API bool gst_reticle_frame_file_parse(FrameFile *file, ByteSpan bytes, ReticleError *error);

/* Checks the digests of up to RETICLE_MD5_LANES files that have one, in about the time of one, and
 * fills in the error of each file that fails. */
RETICLE_API void gst_reticle_frame_files_check_md5(const FrameFile *const *files,
                                                   ReticleError *const *errors, int n_files);

/* Decodes the pixels into `pixels`, as a packed image of the header's size and format. */
RETICLE_API bool gst_reticle_frame_file_decode(const FrameFile *file, void *pixels,
                                               ReticleError *error);
