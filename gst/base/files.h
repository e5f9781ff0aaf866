/* Checks on files and file names, and the safe replacing of a file, which several elements and the
 * command share. */
#pragma once

#include <glib.h>
#include <stdio.h>
#include <sys/stat.h>

#include "core/error.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

/* Fails unless `path` leads to a regular file. Call it before opening an input: opening a pipe or a
 * device could wait for ever. The error gives the cause and leaves the name to the caller. `status`
 * may be NULL. */
RETICLE_API bool gst_reticle_check_regular_file(const char *path, struct stat *status,
                                                ReticleError *error);

/* The file's name without its folder and its last extension, in the encoding of `path`. Free it
 * with g_free(). */
RETICLE_API char *gst_reticle_path_stem(const char *path);

/* Whether `name` has a %d, which may have a width of up to two digits, as in %05d. Any other % is
 * an ordinary character. */
RETICLE_API bool gst_reticle_name_has_number(const char *name);

/* Returns `name` with `number` in place of its first %d, if it has one. Free it with g_free(). */
RETICLE_API char *gst_reticle_numbered_name(const char *name, guint64 number);

/* Returns the path at which a file that is written to `name` ends up: if `name` is a symbolic link,
 * that is its target, which need not exist. Free it with g_free(). */
RETICLE_API char *gst_reticle_follow_links(const char *name);

/* Whether two names lead to the same file, through any kind of link, or would once it exists. */
RETICLE_API bool gst_reticle_is_same_file(const char *first, const char *second);

/* The errors of the next four functions leave the file's name to the caller. */

/* Checks that a file could be created or replaced at `path`, without touching anything. The file's
 * temporary name is `extra_length` bytes longer than its own. */
RETICLE_API bool gst_reticle_check_writable(const char *path, size_t extra_length,
                                            ReticleError *error);

/* If there is a file at `path`, gives the open file its mode, and its owner and group as far as the
 * process may. */
RETICLE_API bool gst_reticle_copy_mode(const char *path, int descriptor, ReticleError *error);

/* Renames the finished file `temporary`, which is open as `descriptor`, to `path`. The file is
 * synced before and its folder after, so a power cut leaves either the old file or the whole new
 * one. A file at `path` is replaced only if `may_replace`, and passes its mode on. */
RETICLE_API bool gst_reticle_rename_finished(int descriptor, const char *temporary,
                                             const char *path, bool may_replace,
                                             ReticleError *error);

/* Writes a small file through a temporary one, and replaces any file at `name` as above. */
RETICLE_API bool gst_reticle_write_file(const char *name, const void *bytes, size_t size,
                                        ReticleError *error);

/* Tells the sinks in a pipeline of files that it reads although no element names them yet, such as
 * the later inputs of a source that reads several in turn. Call it before the pipeline starts. */
RETICLE_API void gst_reticle_set_inputs(gpointer pipeline, char *const *paths);

/* Returns what gst_reticle_set_inputs() has set, or NULL. */
RETICLE_API const char *const *gst_reticle_get_inputs(gpointer pipeline);
