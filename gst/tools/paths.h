/* Questions about the user's file names. */
#pragma once

#include <gst/gst.h>

#include "core/error.h"

/* Whether it ends in one of the space-separated extensions, in any case. */
bool path_has_extension(const char *path, const char *extensions);

/* The last part, without its extension. */
char *path_stem(const char *path);

/* Fails if it is one of the inputs, under any name. `inputs` may be NULL. */
bool path_check_output(const char *path, char *const *inputs, ReticleError *error);

/* Element properties are UTF-8. `paths` may be NULL. */
bool path_check_names(char *const *paths, ReticleError *error);
