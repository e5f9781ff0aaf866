/* The named values of a text header, and the numbers in them. No function depends on the locale. */
#pragma once

#include "frameio/header.h"

/* Maps names, in any letter case, to values with no space around them. */
typedef GHashTable Keywords;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Keywords, g_hash_table_unref)

Keywords *keywords_new(void);

/* Adds the entries "NAME = VALUE" of `text`, with `separator` in place of the equals sign. An entry
 * ends at any character of `terminators`. A later entry replaces an earlier one of its name. */
void keywords_add(Keywords *keywords, const char *text, char separator, const char *terminators);

/* Returns NULL if there is no such name. */
const char *keywords_get(const Keywords *keywords, const char *name);

/* Whether the value is `wanted`, in any letter case. */
bool keywords_is(const Keywords *keywords, const char *name, const char *wanted);

/* Reads a whole number that is not negative, and fails if it is absent or malformed. */
bool keywords_require_count(const Keywords *keywords, const char *name, int64_t *count,
                            ReticleError *error);

/* The same, but an absent name leaves `*count` as it is. */
bool keywords_get_count(const Keywords *keywords, const char *name, int64_t *count,
                        ReticleError *error);

/* The next two return a quantity in `unit`, which is also the unit of a bare number. It is NULL for
 * a number with no dimension, or else one of "m", "mm", "A", "s", "deg", "pixels" and "counts". The
 * result is NaN if the value is absent or says that it is not set. A value that is malformed or has
 * an unknown unit also gives NaN, and a warning in `header`. */
double keywords_get_quantity(const Keywords *keywords, const char *name, const char *unit,
                             FrameHeader *header);
double quantity_parse(const char *text, const char *name, const char *unit, FrameHeader *header);

/* Reads up to `max` numbers with spaces between them, and returns how many. `text` may be NULL. */
int numbers_parse(const char *text, double *numbers, int max);

/* A format's name for a type of pixel, with the arguments of frame_header_set_format(). */
typedef struct {
    const char *name;
    char kind;
    int size;
} PixelType;

/* Sets the header's format from `name`. The list of types ends with {0}. */
bool pixel_type_parse(const PixelType *types, const char *name, FrameHeader *header,
                      ReticleError *error);
