/* Reads the fields and attributes of any HDF5 file into values of a fixed size, within a budget.
 * Strings of variable length become strings of fixed length. Callers hold the HDF5 lock, and errors
 * give only the cause. */
#pragma once

#include "../links.h"
#include "nxtree.h"

/* What may still be read. Each read subtracts its share. */
typedef struct {
    guint64 n_bytes, n_chunks;
} NxBudget;

/* Returns the number of bytes in a dataset, or G_MAXUINT64 if that overflows. */
guint64 nx_field_size(const Node *field);

/* These two succeed and leave `value->bytes` NULL if there are no elements to read. The caller
 * clears `value` after a failure too. */
bool nx_read_field(const Node *field, NxBudget *budget, NxValue *value, ReticleError *error);
bool nx_read_attribute(const Node *node, const char *name, NxBudget *budget, NxValue *value,
                       ReticleError *error);

/* Returns the names of an object's attributes, or NULL if their list is damaged. */
GStrv nx_list_attributes(const Node *node);
