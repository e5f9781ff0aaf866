/* Decides whether each line of a file of points is a point, a header or other text, and which
 * columns hold the coordinates. csvrow.c splits the lines into cells. */
#include "pointfile.h"

#include <math.h>
#include <string.h>

#include "csv/csvrow.h"

#define N_COORDINATES 4
#define MAX_NUMBER 64 /* bytes */
#define SEPARATORS ";\t,| "
#define MINUS_SIGN "\xe2\x88\x92" /* U+2212, which word processors write */
#define COLUMN_ADVICE "name the columns pixel_x, pixel_y, world_x and world_y"

/* The words by which a header tells the frame's coordinates from the world's. */
#define PIXEL_WORDS "pixels|pixel|pix|image|img|camera|cam"
#define WORLD_WORDS "world|robot|table|plane|machine|stage|real|tcp|mm"

typedef struct {
    PointFile *file;
    CsvRow row;
    guint line;
    guint columns[N_COORDINATES]; /* in the order of a ReticlePointPair */
    guint n_header_cells;         /* 0 unless a header has named the columns */
    bool is_world_first;          /* as the line of text above says */
    guint n_numbers;              /* in the first point's line, if there is no header */
    guint point_line, comma_line; /* the first lines with a decimal point and a decimal comma */
    /* A line such as "Cell 4, 12 March" is a title if a header follows, and else a bad point. */
    ReticleError title_error;
} Reader;

/* Numbers */

static bool parse_number(const char *cell, double *value)
{
    char copy[MAX_NUMBER] = "-";
    const size_t sign = g_str_has_prefix(cell, MINUS_SIGN);
    cell += sign * strlen(MINUS_SIGN);
    if (g_strlcpy(copy + sign, cell, sizeof copy - sign) >= sizeof copy - sign ||
        copy[strspn(copy, "0123456789+-.,eE")])
        return false;
    char *end;
    *value = g_ascii_strtod(g_strdelimit(copy, ",", '.'), &end);
    return end != copy && !*end && isfinite(*value);
}

static guint count_numbers(const CsvRow *row)
{
    guint n = 0;
    double value;
    for (guint column = 0; column < row->n_cells; column++)
        n += parse_number(csv_row_cell(row, column), &value);
    return n;
}

/* Counts the cells that were meant as numbers, such as "12.5 mm". */
static guint count_attempts(const CsvRow *row)
{
    guint n = 0;
    for (guint column = 0; column < row->n_cells; column++) {
        const char *cell = csv_row_cell(row, column);
        n += g_ascii_isdigit(cell[strspn(cell, "+-.([" MINUS_SIGN)]);
    }
    return n;
}

/* Splits the line at the first separator that gives at least `least` by the measure. */
static bool split_for(Reader *reader, Span line, guint (*measure)(const CsvRow *), guint least)
{
    for (const char *separator = SEPARATORS; *separator; separator++) {
        csv_row_split(&reader->row, line, *separator, '"');
        if (measure(&reader->row) >= least)
            return true;
    }
    return false;
}

/* Headers */

typedef struct {
    int axis; /* 0 for x, 1 for y, or -1 for any other column */
    int side; /* -1 for the frame, 1 for the world, or 0 if the name does not tell */
} Meaning;

/* Removes the first of the |-separated words that is in `name`. */
static bool remove_word(GString *name, const char *words)
{
    g_auto(GStrv) list = g_strsplit(words, "|", -1);
    for (char **word = list; *word; word++)
        if (g_string_replace(name, *word, "", 0) > 0)
            return true;
    return false;
}

static GString *letters_of(Span text)
{
    GString *letters = g_string_new(NULL);
    for (size_t i = 0; i < text.length; i++)
        if (g_ascii_isalpha(text.text[i]))
            g_string_append_c(letters, g_ascii_tolower(text.text[i]));
    return letters;
}

static Meaning meaning_of(const char *cell)
{
    static const struct {
        const char *names[2];
        int side;
    } rests[] = {
        {{"x", "y"}, 0},      {{"u", "v"}, -1},   {{"col", "row"}, -1}, {{"column", "row"}, -1},
        {{"px", "py"}, -1},   {{"xp", "yp"}, -1}, {{"xpx", "ypx"}, -1}, {{"pxx", "pxy"}, -1},
        {{"upx", "vpx"}, -1}, {{"wx", "wy"}, 1},  {{"xw", "yw"}, 1},    {{"rx", "ry"}, 1},
        {{"xr", "yr"}, 1},    {{"xm", "ym"}, 1},  {{"xin", "yin"}, 1},  {{"xcm", "ycm"}, 1},
    };
    g_autoptr(GString) name = letters_of((Span){cell, strlen(cell)});
    int side = 0;
    while (remove_word(name, PIXEL_WORDS))
        side = -1;
    while (remove_word(name, WORLD_WORDS))
        side = 1;
    for (size_t k = 0; k < G_N_ELEMENTS(rests); k++)
        for (int axis = 0; axis < 2; axis++)
            if (g_str_equal(name->str, rests[k].names[axis]))
                return (Meaning){axis, side ? side : rests[k].side};
    return (Meaning){-1, side};
}

static guint count_names(const CsvRow *row)
{
    guint n = 0;
    for (guint column = 0; column < row->n_cells; column++)
        n += meaning_of(csv_row_cell(row, column)).axis >= 0;
    return n;
}

/* Takes the columns from the row if it has two names for x and two for y. */
static bool read_header(Reader *reader)
{
    guint columns[2][2] = {0}, n[2] = {0};
    int sides[2][2] = {{0, 0}, {0, 0}};
    for (guint column = 0; column < reader->row.n_cells; column++) {
        const Meaning meaning = meaning_of(csv_row_cell(&reader->row, column));
        if (meaning.axis < 0)
            continue;
        if (n[meaning.axis] == 2)
            return false;
        columns[meaning.axis][n[meaning.axis]] = column;
        sides[meaning.axis][n[meaning.axis]++] = meaning.side;
    }
    if (n[0] < 2 || n[1] < 2)
        return false;
    /* In "world x, y, pixel x, y", only the names for x tell the sides. */
    const int x_order = sides[0][0] - sides[0][1], y_order = sides[1][0] - sides[1][1];
    for (int axis = 0; axis < 2; axis++) {
        const int own = axis == 0 ? x_order : y_order, order = own ? own : x_order + y_order;
        const bool is_swapped = order ? order > 0 : reader->is_world_first;
        reader->columns[axis] = columns[axis][is_swapped];
        reader->columns[2 + axis] = columns[axis][!is_swapped];
    }
    reader->n_header_cells = reader->row.n_cells;
    return true;
}

static int side_of(const CsvRow *row, guint column)
{
    return meaning_of(csv_row_cell(row, column)).side;
}

/* Whether the line is like "Robot,,Pixel,", which spans the names of the columns below it, or like
 * "Roboter X,Roboter Y,Bild X,Bild Y", whose names are known only in part. */
static bool puts_world_first(Reader *reader, Span line)
{
    for (const char *separator = SEPARATORS; *separator; separator++) {
        csv_row_split(&reader->row, line, *separator, '"');
        int first = 0;
        if (*separator != ' ' && reader->row.n_cells == N_COORDINATES &&
            side_of(&reader->row, 0) + side_of(&reader->row, 1) == 2 &&
            side_of(&reader->row, 2) < 1)
            return true;
        for (guint column = 0; *separator != ' ' && column < reader->row.n_cells; column++) {
            const int side = side_of(&reader->row, column);
            if (first * side < 0)
                return first > 0;
            first = first ? first : side;
        }
    }
    return false;
}

/* Points */

/* A line that starts with a spreadsheet's error, such as #REF! or #N/A, is a bad point. */
static bool is_comment(Span line)
{
    const char *start = line.text + strspn(line.text, " \t\"");
    if (*start != '#')
        return *start == '%' || g_str_has_prefix(start, "//");
    const size_t n = strspn(start + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    return !(n > 0 && start[1 + n] && strchr("!?/", start[1 + n])) &&
           !g_str_has_prefix(start, "#NV");
}

/* Takes the columns from the first point's line. With no header to go by, it must have exactly four
 * numbers. */
static bool find_columns(Reader *reader, ReticleError *error)
{
    const CsvRow *row = &reader->row;
    const guint n = count_numbers(row);
    if (n != N_COORDINATES)
        return RETICLE_FAIL(error, INVALID,
                            "line %u has %u numbers instead of 4; remove the other columns, "
                            "or " COLUMN_ADVICE,
                            reader->line, n);
    double value;
    for (guint column = 0, k = 0; column < row->n_cells && reader->n_numbers == 0; column++)
        if (parse_number(csv_row_cell(row, column), &value))
            reader->columns[k++ ^ (reader->is_world_first ? 2 : 0)] = column;
    reader->n_numbers = n;
    return true;
}

/* A file with both "1.234" and "1,234" uses one of the marks for thousands. */
static bool check_decimal_mark(Reader *reader, const char *cell, ReticleError *error)
{
    if (!reader->point_line && strchr(cell, '.'))
        reader->point_line = reader->line;
    if (!reader->comma_line && strchr(cell, ','))
        reader->comma_line = reader->line;
    if (!reader->point_line || !reader->comma_line)
        return true;
    return RETICLE_FAIL(error, INVALID,
                        "line %u has a number with a point, and line %u one with a comma; use one "
                        "decimal mark, and none for thousands",
                        reader->point_line, reader->comma_line);
}

static bool read_point(Reader *reader, ReticleError *error)
{
    const CsvRow *row = &reader->row;
    double values[N_COORDINATES];
    if (reader->n_header_cells == 0 && !find_columns(reader, error))
        return false;
    if (reader->n_header_cells > 0 && row->n_cells > reader->n_header_cells &&
        parse_number(csv_row_cell(row, row->n_cells - 1), values))
        return RETICLE_FAIL(error, INVALID,
                            "line %u has %u cells, and the header %u; name every column, and with "
                            "decimal commas separate the cells by semicolons",
                            reader->line, row->n_cells, reader->n_header_cells);
    for (int k = 0; k < N_COORDINATES; k++) {
        const char *cell = csv_row_cell(row, reader->columns[k]);
        if (!parse_number(cell, &values[k]))
            return RETICLE_FAIL(error, INVALID, "line %u: column %u has \"%.40s\" for a number",
                                reader->line, reader->columns[k] + 1, cell);
        if (!check_decimal_mark(reader, cell, error))
            return false;
    }
    g_array_append_vals(reader->file->pairs, values, 1);
    g_array_append_val(reader->file->lines, reader->line);
    return true;
}

static bool read_line(Reader *reader, Span line, ReticleError *error)
{
    const bool has_points = reader->file->pairs->len > 0;
    if (!is_comment(line) && split_for(reader, line, count_numbers, N_COORDINATES)) {
        if (reader->title_error.code == RETICLE_ERROR_NONE)
            return read_point(reader, error);
        *error = reader->title_error;
        return false;
    }
    /* NumPy writes a header as a comment. */
    const size_t marks = strspn(line.text, "#% ");
    const Span words = {line.text + marks, line.length - marks};
    if (split_for(reader, words, count_names, N_COORDINATES) && read_header(reader)) {
        reader->title_error.code = RETICLE_ERROR_NONE;
        return true;
    }
    if (!is_comment(line) && split_for(reader, line, count_attempts, 2)) {
        reticle_error_set(&reader->title_error, RETICLE_ERROR_INVALID,
                          "line %u, \"%.*s\", does not have four plain numbers: pixel x, pixel y, "
                          "world x and world y",
                          reader->line, (int)MIN(line.length, 80), line.text);
        if (has_points) {
            *error = reader->title_error;
            return false;
        }
    } else if (!has_points && line.length > 0) {
        reader->is_world_first = puts_world_first(reader, line);
    }
    return true;
}

static bool read_lines(Reader *reader, const char *text, ReticleError *error)
{
    for (Span line = csv_line_at(text); *line.text; line = csv_next_line(line)) {
        reader->line++;
        if (!read_line(reader, line, error))
            return false;
    }
    if (reader->file->pairs->len > 0)
        return true;
    if (reader->title_error.code != RETICLE_ERROR_NONE) {
        *error = reader->title_error;
        return false;
    }
    return RETICLE_FAIL(error, INVALID,
                        "the file has no points; write pixel x, pixel y, world x and world y on "
                        "each line");
}

bool point_file_parse(PointFile *file, const char *text, ReticleError *error)
{
    file->pairs = g_array_new(FALSE, FALSE, sizeof(ReticlePointPair));
    file->lines = g_array_new(FALSE, FALSE, sizeof(guint));
    Reader reader = {.file = file};
    csv_row_init(&reader.row);
    const bool is_read = read_lines(&reader, text, error);
    csv_row_clear(&reader.row);
    return is_read;
}

void point_file_clear(PointFile *file)
{
    g_clear_pointer(&file->pairs, g_array_unref);
    g_clear_pointer(&file->lines, g_array_unref);
}
