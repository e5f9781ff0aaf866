/* Splits lines of delimited text into cells. libcsv does the quoting and the splitting. It is given
 * one row at a time, because it knows no comments and a file may mix separators. */
#include "csvrow.h"

#include <string.h>

#include "base/files.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The most lines that one row may span. The limit keeps the time linear in the size of a file that
 * opens a quote on every line. */
#define MAX_LINES_IN_ROW 100

void csv_row_init(CsvRow *row)
{
    *row = (CsvRow){.cells = g_string_new(NULL),
                    .line = g_string_new(NULL),
                    .offsets = g_array_new(FALSE, FALSE, sizeof(gsize))};
    csv_init(&row->parser, 0);
    /* With GLib's allocator, csv_parse() can fail only on bad quoting in strict mode. */
    csv_set_realloc_func(&row->parser, g_realloc);
    csv_set_free_func(&row->parser, g_free);
}

void csv_row_clear(CsvRow *row)
{
    csv_free(&row->parser);
    g_string_free(row->cells, TRUE);
    g_string_free(row->line, TRUE);
    g_array_unref(row->offsets);
}

static Span trim(Span span)
{
    while (span.length > 0 && g_ascii_isspace(span.text[0]))
        span = (Span){span.text + 1, span.length - 1};
    while (span.length > 0 && g_ascii_isspace(span.text[span.length - 1]))
        span.length--;
    return span;
}

/* libcsv knows one quote character, but Python prints strings in single quotes. */
static Span unquote(Span cell)
{
    if (cell.length < 2 || (cell.text[0] != '\'' && cell.text[0] != '"') ||
        cell.text[cell.length - 1] != cell.text[0])
        return cell;
    return trim((Span){cell.text + 1, cell.length - 2});
}

static void on_cell(void *text, size_t length, void *data)
{
    CsvRow *row = data;
    const Span cell = unquote(trim((Span){text, length}));
    if (cell.length == 0 && row->separator == ' ')
        return;
    g_array_append_val(row->offsets, row->cells->len);
    g_string_append_len(row->cells, cell.text, (gssize)cell.length);
    g_string_append_c(row->cells, '\0');
    if (cell.length > 0)
        row->n_cells = row->offsets->len;
}

static void on_row_end(int terminator, void *data)
{
    ((CsvRow *)data)->has_ended = true;
}

static void begin_row(CsvRow *row, char separator, char quote, unsigned char options)
{
    csv_fini(&row->parser, NULL, NULL, NULL);
    csv_set_opts(&row->parser, options | CSV_REPALL_NL);
    csv_set_delim(&row->parser, (unsigned char)separator);
    csv_set_quote(&row->parser, (unsigned char)quote);
    row->cells->len = 0;
    g_array_set_size(row->offsets, 0);
    row->separator = separator;
    row->n_cells = 0;
    row->has_ended = false;
}

/* Parses one more line of the row. Returns false if strict mode refuses its quoting. */
static bool parse_line(CsvRow *row, Span line)
{
    if (row->separator == ' ' && memchr(line.text, '\t', line.length)) {
        g_string_append_len(g_string_truncate(row->line, 0), line.text, (gssize)line.length);
        line.text = g_strdelimit(row->line->str, "\t", ' ');
    }
    return csv_parse(&row->parser, line.text, line.length, on_cell, on_row_end, row) ==
               line.length &&
           csv_parse(&row->parser, "\n", 1, on_cell, on_row_end, row) == 1;
}

void csv_row_split(CsvRow *row, Span line, char separator, char quote)
{
    begin_row(row, separator, quote, 0);
    parse_line(row, line);
    row->has_separator = row->offsets->len > 1;
    row->has_open_quote = !row->has_ended;
}

bool csv_row_is_valid(CsvRow *row, Span line, char separator)
{
    begin_row(row, separator, '"', CSV_STRICT);
    return parse_line(row, line) && row->has_ended;
}

Span csv_row_extend(CsvRow *row, Span line, char separator)
{
    begin_row(row, separator, '"', CSV_STRICT);
    Span last = line;
    for (int i = 0; i < MAX_LINES_IN_ROW && *last.text && parse_line(row, last); i++) {
        if (row->has_ended)
            return (Span){line.text, (size_t)(last.text - line.text) + last.length};
        last = csv_next_line(last);
    }
    return line;
}

Span csv_line_at(const char *text)
{
    return (Span){text, strcspn(text, "\r\n")};
}

Span csv_next_line(Span line)
{
    const char *next = line.text + line.length;
    if (*next == '\r')
        next++;
    if (*next == '\n')
        next++;
    return csv_line_at(next);
}

char csv_guess_separator(Span line)
{
    const char *end = line.text + strspn(line.text, " ");
    if (*end == '"')
        end += 1 + strcspn(end + 1, "\"\r\n");
    end += strcspn(end, ",; \t\r\n");
    const char after_blanks = end[strspn(end, " \t")];
    if (after_blanks == ',' || after_blanks == ';')
        return after_blanks;
    return *end == '\t' ? '\t' : ' ';
}

char *csv_read_text(const char *path, ReticleError *error)
{
    if (!gst_reticle_check_regular_file(path, NULL, error))
        return NULL;
    g_autofree char *text = NULL;
    g_autoptr(GError) cause = NULL;
    gsize size;
    if (!g_file_get_contents(path, &text, &size, &cause)) {
        reticle_error_set(error, RETICLE_ERROR_READ, "%s", cause->message);
        return NULL;
    }
    if (g_str_has_prefix(text, "\xff\xfe") || g_str_has_prefix(text, "\xfe\xff")) {
        g_autofree char *utf16 = text;
        text = g_convert(utf16, (gssize)size, "UTF-8", "UTF-16", NULL, &size, NULL);
    }
    if (text && strlen(text) == size)
        return g_strdup(text +
                        (g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0));
    reticle_error_set(error, RETICLE_ERROR_DAMAGED, "it is not a text file");
    return NULL;
}
