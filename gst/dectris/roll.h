/* The frames of a series that have come, in whatever order. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* All zeros is an empty one. */
typedef struct {
    guint64 end; /* past the highest number */
    guint64 n_received;
    GArray *gaps; /* below `end`, in rising order */
} Roll;

/* Returns false for a frame that came before. */
bool roll_add(Roll *roll, guint64 frame);
void roll_clear(Roll *roll);

static inline guint64 roll_missing(const Roll *roll)
{
    return roll->end - roll->n_received;
}
