/* Writes /entry/frame_analysis: a table of the spots and the radial profiles that buffers carry.
 * docs/formats.md defines the layout. A file whose buffers carry neither has no such group.
 *
 * Every function takes the HDF5 lock itself. Errors do not name the file. */
#pragma once

#include "../write/output.h"
#include "meta/frameresults.h"

#define TABLE_GROUP "/entry/frame_analysis"

typedef struct Table Table;

/* `is_alone` says that the file has no pixels, so that the table is what a viewer should plot. */
Table *table_new(Output *output, bool is_alone);
void table_free(Table *table);

/* Appends the buffer's results. `row` is the buffer's index among those of the file. */
bool table_add(Table *table, GstBuffer *buffer, guint64 row, ReticleError *error);
