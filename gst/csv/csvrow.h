/* Splits lines of delimited text into cells with libcsv, and guesses their separator. */
#pragma once

#include <csv.h>
#include <glib.h>
#include <stdbool.h>

#include "core/error.h"

/* A piece of a text. It is not NUL-terminated, but the whole text is. */
typedef struct {
    const char *text;
    size_t length;
} Span;

/* The cells of the line that was split last. */
typedef struct {
    char separator;      /* a space stands for any run of spaces and tabs */
    guint n_cells;       /* up to the last cell that is not empty */
    bool has_separator;  /* the line has two cells or more, counting empty ones */
    bool has_open_quote; /* the line ends inside a quoted cell, which is left out */

    /* Private. */
    struct csv_parser parser;
    bool has_ended;
    GString *cells, *line;
    GArray *offsets; /* of each cell in `cells` */
} CsvRow;

void csv_row_init(CsvRow *row);
void csv_row_clear(CsvRow *row);

/* Splits a line. `quote` is the quote character, or 0 to split at every separator. */
void csv_row_split(CsvRow *row, Span line, char separator, char quote);

/* Returns a cell without its quotes and the blanks around it, or "" past the last cell. */
static inline const char *csv_row_cell(const CsvRow *row, guint column)
{
    if (column >= row->n_cells)
        return "";
    return row->cells->str + g_array_index(row->offsets, gsize, column);
}

/* Whether the line's quoting is valid CSV. It overwrites the cells. */
bool csv_row_is_valid(CsvRow *row, Span line, char separator);

/* Extends `line` over the following lines, to the end of a row whose quoted cells contain line
 * breaks. Returns `line` unchanged unless the result is valid CSV. It overwrites the cells. */
Span csv_row_extend(CsvRow *row, Span line, char separator);

/* Returns the line that starts at `text`, without its line break. */
Span csv_line_at(const char *text);

/* Returns the line after `line`. Its text is "" at the end of the file. */
Span csv_next_line(Span line);

/* Returns the character that ends the first cell: a comma, a semicolon, a tab, or else a space. A
 * decimal comma in a file of semicolons therefore stays inside its cell. */
char csv_guess_separator(Span line);

/* Returns a file's text, without any byte order mark. UTF-16 is converted; other encodings need not
 * be, because all that matters in these files is ASCII. The error leaves the file's name to the
 * caller. */
char *csv_read_text(const char *path, ReticleError *error);
