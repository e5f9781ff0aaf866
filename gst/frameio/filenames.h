/* The names of the files of a run: templates, globs and the counters in names.
 *
 * A location is a file's name, a template or a glob. A template has "####" or "%04d" in place of
 * the frame's counter, and also matches files that have ".gz" or ".bz2" appended. */
#pragma once

#include <glib.h>

#include "core/error.h"

typedef enum {
    LOCATION_FILE,
    LOCATION_TEMPLATE,
    LOCATION_GLOB,
} LocationKind;

/* A location is a file if one of exactly that name exists, whatever its characters are. */
RETICLE_API LocationKind gst_reticle_location_kind(const char *location);

/* Returns the files that a template or a glob matches, with numbers in numeric order. Fails with
 * RETICLE_ERROR_NOT_FOUND if there are none. The error names the location. */
RETICLE_API GStrv gst_reticle_location_expand(const char *location, ReticleError *error);

/* Returns the length of a name without any ".gz" or ".bz2" at its end. */
RETICLE_API size_t gst_reticle_file_name_uncompressed_length(const char *name);

/* Orders names by their characters, and the numbers in them by their value. */
RETICLE_API int gst_reticle_file_name_compare(const char *name, const char *other);

/* Returns how far the counter in `name` is past that in `previous`, or 0 unless the two differ in
 * nothing but a counter. A number is a counter if it is padded with zeros, or if it is short and
 * ends the name's stem. That leaves out most temperatures, dates and times. With `any_number`,
 * every number is one. */
RETICLE_API gint64 gst_reticle_file_name_counter_step(const char *previous, const char *name,
                                                      bool any_number);

/* Sorts each stretch of names that differ only in a number, as a shell does not: it puts 10 before
 * 9. */
RETICLE_API void gst_reticle_file_names_sort_counters(char **names);
