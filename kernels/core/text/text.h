/* Pieces of a text file, for the kernels' parsers. Nothing here depends on the locale. */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "core/util.h"

/* Characters that need not end with a NUL. */
typedef struct {
    const char *start, *end;
} Text;

/* The arguments of "%.*s" that quote a text in a message. */
#define TEXT_ARGUMENTS(text) (int)min_size(text_length(text), 200), (text).start

static inline Text text_of(const char *string)
{
    return (Text){string, string + strlen(string)};
}

static inline size_t text_length(Text text)
{
    return (size_t)(text.end - text.start);
}

/* Removes spaces and control characters from both ends. */
Text text_trim(Text text);

/* These compare in any letter case of ASCII. */
bool text_is(Text text, const char *word);
bool text_starts_with(Text text, const char *word);

/* Cuts `*rest` at its first `separator`, and returns what is before it, trimmed. */
Text text_split(Text *rest, char separator);

/* Reads the finite decimal number at the start of `*rest`, and moves past it. Returns false, and
 * changes nothing, if there is none. */
bool text_take_number(Text *rest, double *number);
