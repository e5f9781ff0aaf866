/* A file that appears under its name only when it is whole. Until then it is NAME.XXXXXX.partial,
 * in the same folder, and any older file of that name stays as it is. */
#pragma once

#include <glib.h>

#include "core/error.h"

typedef struct {
    char *path, *partial_path;
} Destination;

/* `location` with its %d, or %05d and the like, replaced. Any other % is just a character. */
char *destination_name(const char *location, guint series);
bool destination_is_numbered(const char *location);

/* Checks that the file could be written, and touches nothing. Errors do not name the file. */
bool destination_check(const char *path, ReticleError *error);

/* Creates the empty partial file. */
bool destination_open(Destination *destination, const char *path, ReticleError *error);
bool destination_commit(const Destination *destination, ReticleError *error);
void destination_delete(const Destination *destination);
void destination_clear(Destination *destination);
