/* Checks on files and file names that several elements and the command share. */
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
