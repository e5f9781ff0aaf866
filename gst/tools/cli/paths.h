/* Checks the file names on a command line. */
#pragma once

#include "core/error.h"
#include "options.h"

/* Whether the path ends in one of the space-separated extensions, in upper or lower case. */
bool path_has_extension(const char *path, const char *extensions);

/* Fails if writing to `path` would overwrite one of the inputs, even through a link. `inputs` may
 * be NULL. */
bool path_check_output(const char *path, char *const *inputs, ReticleError *error);

/* Fails if a path is not UTF-8, which an element's property must be. `paths` may be NULL. */
bool path_check_utf8(char *const *paths, ReticleError *error);
