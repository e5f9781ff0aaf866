/* Reads an edge list: decides whether each row is a comment, a header or an edge, and which columns
 * hold the nodes. csvrow.c splits the rows into cells.
 *
 * A line can be split in several ways, because a label may contain a space or a comment marker
 * ("north pipe", "50% valve"). find_split() tries those ways until the cells make sense. */
#include "edgelist.h"

#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "csv/csvrow.h"

/* The most comment markers in a line that are tried as the start of its comment. The limit keeps
 * the time linear in the length of the line. */
#define MAX_MARKERS 8
/* The most bytes of a cell that an error message quotes. */
#define MAX_QUOTED 40

enum {
    SOURCE,
    TARGET,
};

/* A node that is higher than all before it. The frame's size is not known while the file is read,
 * and these are enough to name the first line with a node outside any frame. */
typedef struct {
    guint32 node;
    guint64 line;
} NewMaximum;

struct EdgeList {
    char *name;
    ReticleScratch edges, maxima;
    size_t n_edges, n_maxima;
    ReticleError warning; /* its code is RETICLE_ERROR_NONE if there is none */
};

typedef struct {
    EdgeList *list;
    CsvRow row;
    guint64 line;     /* the number of the row's first line, from 1 */
    char separator;   /* of the last header or edge, or 0 before the first */
    guint columns[2]; /* of the source and the target */
    double nodes[2];  /* as holds_edge() parsed them */

    /* About the edges so far. */
    double sums[2];
    bool has_integer;       /* a node was written with no point */
    guint64 thousands_line; /* the first with a node such as "2.000", or 0 */

    /* What came before the first edge. */
    guint n_header_cells;    /* in the last header or title, or 0 */
    bool has_names;          /* a header has named the columns */
    guint64 first_text_line; /* the first row of text below a header, or 0 */
    /* A row such as "Pipes 2024" is a title if a header follows, and else a bad edge. */
    ReticleError title_error;
    char title_separator;
    /* ",0,1" is the header of a data frame with unnamed columns, or an edge after an empty cell. */
    guint64 numeric_header_line;
    double numeric_header[2];
} Reader;

typedef bool (*RowTest)(Reader *reader);

static void warn(Reader *reader, guint64 line, const char *text)
{
    if (reader->list->warning.code == RETICLE_ERROR_NONE)
        reticle_error_set(&reader->list->warning, RETICLE_ERROR_INVALID,
                          "edges: %s: line %" G_GUINT64_FORMAT " %s", reader->list->name, line,
                          text);
}

/* Cells */

static const char *node_cell(const Reader *reader, int end)
{
    return csv_row_cell(&reader->row, reader->columns[end]);
}

/* Accepts "3", "3.0" and "3e0", as numeric programs write a whole number. */
static bool parse_whole_number(const char *cell, double *value)
{
    /* Plain digits are by far the most common form, and g_ascii_strtod() is slow. */
    const char *digit = cell;
    for (*value = 0; g_ascii_isdigit(*digit); digit++)
        *value = 10 * *value + (*digit - '0');
    if (digit != cell && !*digit)
        return true;
    char *end;
    *value = g_ascii_strtod(cell, &end);
    return end != cell && !*end && *value == floor(*value) && !strpbrk(cell, "xX");
}

static bool starts_with_number(const char *cell)
{
    return g_ascii_isdigit(cell[strspn(cell, "+-.")]);
}

/* Recognises what a spreadsheet writes for a formula that failed: #N/A, #REF!, #NAME?, #DIV/0! and
 * their translations, such as #NV and #WERT!. */
static bool is_spreadsheet_error(const char *cell)
{
    if (cell[0] != '#' || !cell[1] || starts_with_number(cell + 1) ||
        strpbrk(cell, "abcdefghijklmnopqrstuvwxyz \t"))
        return false;
    return strchr("!?", cell[strlen(cell) - 1]) || strchr(cell + 2, '/') ||
           g_str_equal(cell, "#NV");
}

/* Whether the cell was meant as a node, though it may not be a valid one. */
static bool looks_like_node(const char *cell)
{
    return starts_with_number(cell) || is_spreadsheet_error(cell);
}

/* Returns the first column whose cell is one of `names`, in any case, or -1. */
static int find_column(const CsvRow *row, const char *const *names)
{
    for (guint column = 0; column < row->n_cells; column++)
        for (const char *const *name = names; *name; name++)
            if (g_ascii_strcasecmp(csv_row_cell(row, column), *name) == 0)
                return (int)column;
    return -1;
}

static const char *const column_names[2][5] = {
    [SOURCE] = {"source", "src", "from", "u"},
    [TARGET] = {"target", "dst", "to", "v"},
};

/* Ways to split a line */

static bool holds_edge(Reader *reader)
{
    return parse_whole_number(node_cell(reader, SOURCE), &reader->nodes[SOURCE]) &&
           parse_whole_number(node_cell(reader, TARGET), &reader->nodes[TARGET]);
}

static bool names_columns(Reader *reader)
{
    return find_column(&reader->row, column_names[SOURCE]) >= 0 &&
           find_column(&reader->row, column_names[TARGET]) >= 0;
}

static bool has_node_columns(Reader *reader)
{
    return reader->row.n_cells > MAX(reader->columns[SOURCE], reader->columns[TARGET]);
}

/* Returns the line up to the first "#", "%" or "//" at or after offset `from`, or all of it. */
static Span cut_at_marker(Span line, size_t from)
{
    for (size_t i = from; i < line.length; i++) {
        i += strcspn(line.text + i, "#%/\r\n");
        const char c = line.text[i];
        if (c == '#' || c == '%' || (c == '/' && line.text[i + 1] == '/'))
            return (Span){line.text, i};
    }
    return line;
}

/* Splits the line at each of the `separators`, with its comment starting at each marker in turn and
 * at last with no comment, until the cells pass the test. */
static bool find_split(Reader *reader, Span line, const char *separators, char quote, RowTest test)
{
    Span cut = cut_at_marker(line, 0);
    for (int n_markers = 1;; n_markers++) {
        for (const char *separator = separators; *separator; separator++) {
            csv_row_split(&reader->row, cut, *separator, quote);
            if (test(reader))
                return true;
        }
        if (cut.length == line.length)
            return false;
        cut = n_markers < MAX_MARKERS ? cut_at_marker(line, cut.length + 1) : line;
    }
}

/* Splits the line in the plainest way: at its own separator, and up to its first marker. */
static void split_plainly(Reader *reader, Span line)
{
    csv_row_split(&reader->row, cut_at_marker(line, 0), csv_guess_separator(line), '"');
}

static bool find_edge_with(Reader *reader, Span line, char separator)
{
    const char separators[] = {separator, 0};
    if (find_split(reader, line, separators, '"', holds_edge))
        return true;
    /* In a line that is not valid CSV, a stray quote is an ordinary character of a label. */
    return !csv_row_is_valid(&reader->row, line, separator) &&
           find_split(reader, line, separators, 0, holds_edge);
}

/* Tries the separator of the rows above, and then the line's own. */
static bool find_edge(Reader *reader, Span line)
{
    if (reader->separator && find_edge_with(reader, line, reader->separator))
        return true;
    const char guess = csv_guess_separator(line);
    return guess != reader->separator && find_edge_with(reader, line, guess);
}

/* Whether the line has cells in both node columns, split at the separator of the rows above. */
static bool fits_table(Reader *reader, Span line)
{
    return find_split(reader, line, (char[]){reader->separator, 0}, '"', has_node_columns);
}

/* Comments */

static bool is_empty(const CsvRow *row)
{
    return row->n_cells == 0 && !row->has_open_quote;
}

/* Whether the cells of a line that starts with a marker have the form of a table's row. */
static bool looks_like_row(const Reader *reader)
{
    const CsvRow *row = &reader->row;
    for (guint column = 0; column < row->n_cells; column++) {
        const char *cell = csv_row_cell(row, column);
        const bool is_node = column == reader->columns[SOURCE] || column == reader->columns[TARGET];
        /* Any sentence splits at its spaces, so there every cell must be numeric. */
        if ((is_node || row->separator == ' ') && *cell && *cell != '#' &&
            !starts_with_number(cell))
            return false;
    }
    return row->has_separator;
}

/* Whether the line is only a comment. A spreadsheet's row can start with a marker too: with an
 * error value, with "#" as the name of its index column, or with a label such as "#3". */
static bool is_comment(Reader *reader, Span line)
{
    const CsvRow *row = &reader->row;
    if (cut_at_marker(line, 0).length == line.length)
        return false;
    split_plainly(reader, line);
    if (!is_empty(row))
        return false;
    if (reader->separator)
        csv_row_split(&reader->row, line, reader->separator, '"');
    if (!reader->separator || !row->has_separator)
        csv_row_split(&reader->row, line, csv_guess_separator(line), '"');
    guint column = 0;
    while (column < row->n_cells && !*csv_row_cell(row, column))
        column++;
    const char *first = csv_row_cell(row, column);
    if (g_str_equal(first, "#"))
        return !strchr(",;", row->separator) || !names_columns(reader);
    if (is_spreadsheet_error(first))
        return !looks_like_row(reader) && !find_edge(reader, line);

    const char *text = first + strspn(first, "#%/");
    const bool is_disabled_edge =
        column >= MIN(reader->columns[SOURCE], reader->columns[TARGET]) && starts_with_number(text);
    if (row->separator == reader->separator && row->separator != ' ' && has_node_columns(reader) &&
        looks_like_row(reader) && *text != ' ' && !is_disabled_edge)
        warn(reader, reader->line,
             "looks like a row, but is skipped as a comment; if it is a row, quote its first cell");
    return true;
}

/* Edges */

static bool add_node(EdgeList *list, double value, guint64 line, uint32_t *node,
                     ReticleError *error)
{
    if (value < 0 || value >= (double)RETICLE_MAX_PIXELS) {
        char shown[G_ASCII_DTOSTR_BUF_SIZE];
        return RETICLE_FAIL(error, DAMAGED, "node %s is outside any frame; nodes count from 0",
                            g_ascii_formatd(shown, sizeof shown, "%.15g", value));
    }
    *node = (uint32_t)value;
    NewMaximum *maxima = list->maxima.data;
    if (list->n_maxima > 0 && *node <= maxima[list->n_maxima - 1].node)
        return true;
    maxima = reticle_scratch_extend(&list->maxima, list->n_maxima + 1, sizeof *maxima, error);
    if (!maxima)
        return false;
    maxima[list->n_maxima++] = (NewMaximum){*node, line};
    return true;
}

static bool add_edge(EdgeList *list, const double nodes[2], guint64 line, ReticleError *error)
{
    ReticleDnfrEdge *edges =
        reticle_scratch_extend(&list->edges, list->n_edges + 1, sizeof *edges, error);
    if (!edges || !add_node(list, nodes[SOURCE], line, &edges[list->n_edges].source, error) ||
        !add_node(list, nodes[TARGET], line, &edges[list->n_edges].target, error))
        return RETICLE_FAIL_IN(error, "line %" G_GUINT64_FORMAT, line);
    list->n_edges++;
    return true;
}

/* Fails if a row that could have been a title has turned out to be a bad edge. */
static bool check_title(const Reader *reader, ReticleError *error)
{
    if (reader->title_error.code == RETICLE_ERROR_NONE)
        return true;
    if (error)
        *error = reader->title_error;
    return false;
}

/* The first edge shows what the rows above it were. */
static bool end_headers(Reader *reader, ReticleError *error)
{
    if (!check_title(reader, error))
        return false;
    if (reader->has_names && reader->first_text_line)
        warn(reader, reader->first_text_line, "is skipped, because its nodes are not numbers");
    if (!reader->numeric_header_line || *csv_row_cell(&reader->row, 0))
        return true;
    return add_edge(reader->list, reader->numeric_header, reader->numeric_header_line, error);
}

/* Whether the row is a spreadsheet's row of totals: it says so, and holds the columns' sums. */
static bool is_total(const Reader *reader)
{
    static const char *const words[] = {"total", "grand total", "sum"};
    if (reader->list->n_edges < 2 || reader->nodes[SOURCE] != reader->sums[SOURCE] ||
        reader->nodes[TARGET] != reader->sums[TARGET])
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (g_ascii_strncasecmp(csv_row_cell(&reader->row, 0), words[i], strlen(words[i])) == 0)
            return true;
    return false;
}

/* "2.000" is 2 in a file with three decimals throughout. Beside a node with no point it may be
 * 2000, with a thousands separator. */
static void check_notation(Reader *reader, const char *cell)
{
    const char *point = strchr(cell, '.');
    if (!point)
        reader->has_integer = true;
    else if (!reader->thousands_line && point - cell <= 3 && g_str_equal(point, ".000"))
        reader->thousands_line = reader->line;
    if (reader->has_integer && reader->thousands_line)
        warn(reader, reader->thousands_line,
             "has a node that ends in .000, which is read as a decimal point; "
             "if it separates thousands, save the file without it");
}

/* Takes the edge that find_edge() found. */
static bool read_edge(Reader *reader, ReticleError *error)
{
    reader->separator = reader->row.separator;
    if (reader->list->n_edges == 0 && !end_headers(reader, error))
        return false;
    if (is_total(reader)) {
        warn(reader, reader->line, "is skipped, because it holds the totals of the columns");
        return true;
    }
    for (int end = SOURCE; end <= TARGET; end++) {
        reader->sums[end] += reader->nodes[end];
        check_notation(reader, node_cell(reader, end));
    }
    return add_edge(reader->list, reader->nodes, reader->line, error);
}

/* Fills `error` with the reason why the line holds no edge. */
static void explain_bad_edge(Reader *reader, Span line, ReticleError *error)
{
    const char guess[] = {csv_guess_separator(line), 0};
    if (!fits_table(reader, line))
        find_split(reader, line, guess, '"', has_node_columns);
    double node;
    const char *cell = node_cell(reader, SOURCE);
    if (parse_whole_number(cell, &node))
        cell = node_cell(reader, TARGET);
    g_autofree char *shown = g_utf8_make_valid(cell, (gssize)MIN(strlen(cell), MAX_QUOTED));
    if (*cell)
        reticle_error_set(error, RETICLE_ERROR_DAMAGED, "\"%s\" is not a whole number", shown);
    else if (reader->row.has_open_quote)
        reticle_error_set(error, RETICLE_ERROR_DAMAGED, "a quote is not closed");
    else
        reticle_error_set(error, RETICLE_ERROR_DAMAGED, "an edge needs a source and a target");
    reticle_error_prefix(error, "line %" G_GUINT64_FORMAT, reader->line);
}

/* Headers */

/* Reads a header that names both columns. It may come again where two files were joined. */
static bool read_named_header(Reader *reader, Span line)
{
    if (!find_split(reader, line, ",;\t ", '"', names_columns))
        return false;
    for (int end = SOURCE; end <= TARGET; end++)
        reader->columns[end] = (guint)find_column(&reader->row, column_names[end]);
    reader->separator = reader->row.separator;
    reader->n_header_cells = reader->row.n_cells;
    reader->has_names = true;
    reader->first_text_line = reader->numeric_header_line = 0;
    reader->title_error.code = RETICLE_ERROR_NONE;
    return true;
}

static void note_text_row(Reader *reader)
{
    if (reader->n_header_cells > 0 && !reader->first_text_line)
        reader->first_text_line = reader->line;
}

/* Reads a title, a row of units, or a header with names that we do not know. */
static bool read_other_header(Reader *reader, Span line)
{
    const CsvRow *row = &reader->row;
    /* Names between spaces may be a title, such as "Links from A to B", above the true header. */
    const bool keeps_names = reader->has_names && reader->separator != ' ';
    if (reader->has_names && fits_table(reader, line) &&
        (keeps_names ||
         (row->n_cells == reader->n_header_cells && csv_guess_separator(line) == ' '))) {
        if (looks_like_node(node_cell(reader, SOURCE)) ||
            looks_like_node(node_cell(reader, TARGET)))
            return false;
        note_text_row(reader);
        return true;
    }

    split_plainly(reader, line);
    if (row->n_cells == 0)
        csv_row_split(&reader->row, line, row->separator, '"');
    /* A data frame is saved with its index in a first column that has no name. */
    const guint first = row->n_cells > 2 && !*csv_row_cell(row, 0);
    const bool is_numeric =
        looks_like_node(csv_row_cell(row, first)) || looks_like_node(csv_row_cell(row, first + 1));
    const bool follows_header = reader->n_header_cells >= 2 && row->separator == reader->separator;
    if (is_numeric && (first == 0 || follows_header))
        return false;
    note_text_row(reader);
    /* A single cell is a note, and says nothing about the columns. */
    if (keeps_names && row->n_cells < 2)
        return true;
    reader->columns[SOURCE] = first;
    reader->columns[TARGET] = first + 1;
    reader->separator = row->separator;
    reader->n_header_cells = MAX(row->n_cells, 1);
    reader->has_names = false;
    reader->numeric_header_line = holds_edge(reader) ? reader->line : 0;
    memcpy(reader->numeric_header, reader->nodes, sizeof reader->nodes);
    if (row->n_cells >= 2 && row->separator != reader->title_separator)
        reader->title_error.code = RETICLE_ERROR_NONE;
    return true;
}

/* Rows */

static bool read_row(Reader *reader, Span line, ReticleError *error)
{
    EdgeList *list = reader->list;
    if (find_edge(reader, line))
        return read_edge(reader, error);
    csv_row_split(&reader->row, line, csv_guess_separator(line), '"');
    if (is_empty(&reader->row) || read_named_header(reader, line))
        return true;
    if (list->n_edges == 0 && read_other_header(reader, line))
        return true;
    if (list->n_edges > 0 || (reader->has_names && reader->separator != ' ')) {
        explain_bad_edge(reader, line, error);
        return false;
    }
    if (reader->title_error.code == RETICLE_ERROR_NONE) {
        explain_bad_edge(reader, line, &reader->title_error);
        reader->title_separator = reader->row.separator;
    }
    return true;
}

/* Returns the row that starts with `line`, which is longer if a quoted cell has a line break. */
static Span whole_row(Reader *reader, Span line)
{
    if (!memchr(line.text, '"', line.length))
        return line;
    Span row = line;
    for (const char *separator = ",;\t "; *separator && row.length == line.length; separator++)
        row = csv_row_extend(&reader->row, line, *separator);
    if (row.length == line.length || !find_edge(reader, line))
        return row;
    const char separator = reader->row.separator;
    split_plainly(reader, line);
    if (!reader->row.has_open_quote && holds_edge(reader))
        return line; /* The quote opens inside a comment. */
    /* A ditto mark or an inch sign must not swallow the edges below it. */
    for (Span next = csv_next_line(line); next.text < row.text + row.length;
         next = csv_next_line(next)) {
        if (find_edge_with(reader, next, separator)) {
            warn(reader, reader->line,
                 "opens a quote that a later line closes; the lines are read as separate edges");
            return line;
        }
    }
    return row;
}

static bool read_rows(Reader *reader, const char *text, ReticleError *error)
{
    for (Span line = csv_line_at(text); *line.text; line = csv_next_line(line)) {
        reader->line++;
        if (*line.text == '%' && g_str_has_prefix(line.text, "%%MatrixMarket"))
            return RETICLE_FAIL(error, UNSUPPORTED,
                                "line %" G_GUINT64_FORMAT ": this is a Matrix Market file, whose "
                                "nodes count from 1; save an edge list",
                                reader->line);
        if (is_comment(reader, line))
            continue;
        const Span row = whole_row(reader, line);
        if (!read_row(reader, row, error))
            return false;
        for (; line.text + line.length < row.text + row.length; line = csv_next_line(line))
            reader->line++;
    }
    if (reader->list->n_edges > 0)
        return true;
    if (!check_title(reader, error))
        return false;
    if (reader->first_text_line)
        return RETICLE_FAIL(error, DAMAGED,
                            "line %" G_GUINT64_FORMAT ": the nodes are not whole numbers",
                            reader->first_text_line);
    return true;
}

static bool read_file(EdgeList *list, const char *path, ReticleError *error)
{
    g_autofree char *text = csv_read_text(path, error);
    if (!text)
        return false;
    Reader reader = {.list = list, .columns = {0, 1}};
    csv_row_init(&reader.row);
    const bool was_read = read_rows(&reader, text, error);
    csv_row_clear(&reader.row);
    return was_read;
}

EdgeList *edge_list_read(const char *path, ReticleError *error)
{
    EdgeList *list = g_atomic_rc_box_new0(EdgeList);
    list->name = g_filename_display_name(path);
    if (read_file(list, path, error))
        return list;
    reticle_error_prefix(error, "edges: %s", list->name);
    edge_list_unref(list);
    return NULL;
}

EdgeList *edge_list_ref(EdgeList *list)
{
    return g_atomic_rc_box_acquire(list);
}

static void edge_list_clear(gpointer data)
{
    EdgeList *list = data;
    reticle_scratch_clear(&list->edges);
    reticle_scratch_clear(&list->maxima);
    g_free(list->name);
}

void edge_list_unref(EdgeList *list)
{
    g_atomic_rc_box_release_full(list, edge_list_clear);
}

size_t edge_list_size(const EdgeList *list)
{
    return list->n_edges;
}

bool edge_list_get_warning(const EdgeList *list, ReticleError *warning)
{
    *warning = list->warning;
    if (list->n_edges == 0)
        reticle_error_set(warning, RETICLE_ERROR_INVALID,
                          "edges: %s has no edges, so every result is 0", list->name);
    return warning->code != RETICLE_ERROR_NONE;
}

bool edge_list_check(const EdgeList *list, size_t n_nodes, ReticleError *error)
{
    const NewMaximum *maxima = list->maxima.data;
    for (size_t i = 0; i < list->n_maxima; i++)
        if (maxima[i].node >= n_nodes)
            return RETICLE_FAIL(error, INVALID,
                                "edges: %s: line %" G_GUINT64_FORMAT
                                ": node %u is outside the frame, whose nodes are 0 to %zu",
                                list->name, maxima[i].line, maxima[i].node, n_nodes - 1);
    return true;
}

ReticleDnfr *edge_list_graph(const EdgeList *list, size_t n_nodes, bool symmetric,
                             ReticleError *error)
{
    if (!edge_list_check(list, n_nodes, error))
        return NULL;
    return reticle_dnfr_new_graph(n_nodes, list->edges.data, list->n_edges, symmetric, error);
}
