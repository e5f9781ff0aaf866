/* Decides which matches are of parts that have had no line yet.
 *
 * A part's `age` alone cannot tell that, because a leaky queue after the matcher may drop the one
 * frame in which the part has the age in question. So the ids are remembered too. */
#pragma once

#include "lines/fieldpath.h"

/* To initialise one, zero it. */
typedef struct {
    /* The parts that had a line. One that is seen again moves to `recent`, and `older` is dropped
     * whenever `recent` is full, which bounds the memory. */
    GHashTable *recent, *older;
} NewParts;

void new_parts_clear(NewParts *parts);

/* Whether the match's part has reached `min_age` and had no line. It has had one afterwards. */
bool new_parts_take(NewParts *parts, const LineSubject *subject, guint64 min_age);
