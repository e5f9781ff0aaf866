/* Writes single values of results as text, the same in every locale. */
#pragma once

#include "lines/fieldpath.h"

/* Returns a text as it is, true and false as 1 and 0, and a number, a list or an object as JSON.
 * Returns NULL if memory runs out. */
char *value_to_text(const json_t *value);

typedef struct {
    char separator;
    bool decimal_comma, escape_formulas;
} CsvStyle;

/* Appends a cell as RFC 4180 has it, without a separator. A value that is NULL or null gives an
 * empty cell. Returns false if memory runs out. */
bool csv_append_cell(GString *line, const json_t *value, CsvStyle style);
