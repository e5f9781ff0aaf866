/* The items of a CIF text. Each item is a column of values, which has one row outside a loop. */
#pragma once

#include <glib.h>

typedef struct Cif Cif;

/* Never fails: what is not an item with a value is skipped. Names are matched in lower case. */
Cif *cif_parse(const char *text);
void cif_free(Cif *cif);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cif, cif_free)

/* Returns NULL if the value is absent, or is CIF's "." or "?". A negative `row` has no values. */
const char *cif_get(const Cif *cif, const char *name, int row);

/* Returns the value as a number, without any uncertainty in brackets, or else `fallback`. */
double cif_get_number(const Cif *cif, const char *name, int row, double fallback);

int cif_count_rows(const Cif *cif, const char *name);

/* Returns the first row in which the item has `value`, in any letter case, or -1. `value` may be
 * NULL, which no row has. */
int cif_find_row(const Cif *cif, const char *name, const char *value);
