/* Checks the file names on a command line. */
#pragma once

#include "core/error.h"
#include "options.h"

/* Whether the path ends in one of the space-separated extensions, in upper or lower case. */
bool path_has_extension(const char *path, const char *extensions);

/* The files that a command reads, by their device and inode, so that links are seen through. */
typedef GHashTable InputFiles;

/* Collects every existing file that an argument or an option names, except for the outputs. `more`
 * adds those that the command has found, as in a folder; it may be NULL. */
InputFiles *input_files_new(const Options *options, char *const *more);
void input_files_free(InputFiles *files);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(InputFiles, input_files_free)

/* Fails if writing to `path` would overwrite one of the files. */
bool input_files_check_output(InputFiles *files, const char *path, ReticleError *error);

/* Fails if an option's output file is one of those inputs, or another output. main.c calls it
 * before any command runs. A command that finds `more` inputs calls it again. */
bool paths_check_outputs(const Options *options, char *const *more, ReticleError *error);

/* Whether the file has HDF5's signature. Call it for a regular file only. */
bool path_is_hdf5(const char *path);

/* Fails if a path is not UTF-8, which an element's property must be. `paths` may be NULL. */
bool path_check_utf8(char *const *paths, ReticleError *error);
