#include "edgelist.h"

#include <math.h>
#include <string.h>

#include "core/memory.h"

/* The source and the target are among so many columns. */
#define MAX_COLUMNS 16

/* A node that is higher than any before it. */
typedef struct {
    guint32 node;
    guint64 line;
} Record;

struct EdgeList {
    char *name;
    ReticleScratch edges, records;
    size_t n_edges, n_records;
};

typedef struct {
    EdgeList *list;
    guint64 line, second_heading; /* the line of that, or 0 */
    bool has_heading;
    int columns[2]; /* of the source and the target */
} Reader;

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static char *unquoted(char *field)
{
    const size_t n = strlen(g_strstrip(field));
    if (n < 2 || field[0] != field[n - 1] || !strchr("\"'", field[0]))
        return field;
    field[n - 1] = '\0';
    return g_strstrip(field + 1);
}

/* Whatever ends the first field, a comma, a semicolon or else blanks, ends them all. So a decimal
 * comma is no separator beside semicolons, and an error rather than two nodes. */
static int split(char *line, char **fields)
{
    line += strspn(line, " ");
    const char *after = line + (*line == '"' ? strcspn(line + 1, "\"") + 1 : 0);
    after += strcspn(after, ",; \t");
    const size_t n_blanks = strspn(after, " \t");
    const char *separators = after[n_blanks] == ','   ? ","
                             : after[n_blanks] == ';' ? ";"
                             : *after == '\t'         ? "\t"
                                                      : " \t";
    int n = 0;
    for (char *field = line; field && n < MAX_COLUMNS;) {
        char *end = strpbrk(field, separators);
        if (end)
            *end++ = '\0';
        fields[n] = unquoted(field);
        n += *fields[n] || !is_blank(*separators);
        field = end;
    }
    while (n > 0 && !*fields[n - 1])
        n--;
    return n;
}

static bool looks_like_number(const char *field)
{
    return g_ascii_isdigit(field[strspn(field, "+-.")]);
}

static bool is_among(const char *field, const char *const *names)
{
    while (*names && g_ascii_strcasecmp(field, *names) != 0)
        names++;
    return *names != NULL;
}

/* A table's first column may be its index, which has no name. */
static void read_heading(Reader *reader, char **fields, int n)
{
    static const char *const names[2][5] = {{"source", "src", "from", "u"},
                                            {"target", "dst", "to", "v"}};
    int found[2] = {-1, -1};
    for (int i = n - 1; i >= 0; i--)
        for (int end = 0; end < 2; end++)
            found[end] = is_among(fields[i], names[end]) ? i : found[end];
    for (int end = 0; end < 2; end++)
        reader->columns[end] =
            found[0] >= 0 && found[1] >= 0 ? found[end] : end + (!*fields[0] && n > 2);
    if (reader->has_heading && !reader->second_heading)
        reader->second_heading = reader->line;
    reader->has_heading = true;
}

static bool read_node(Reader *reader, const char *field, uint32_t *node, ReticleError *error)
{
    char *end;
    const double value = g_ascii_strtod(field, &end);
    if (end == field || *end || value != floor(value) || strpbrk(field, "xX")) {
        g_autofree char *shown = g_utf8_make_valid(field, (gssize)MIN(strlen(field), 40));
        return RETICLE_FAIL(error, DAMAGED, "\"%s\" is not a whole number", shown);
    }
    if (value < 0 || value >= (double)RETICLE_MAX_PIXELS)
        return RETICLE_FAIL(error, DAMAGED, "node %.40s is outside any frame; nodes count from 0",
                            field);
    *node = (uint32_t)value;
    EdgeList *list = reader->list;
    Record *records =
        reticle_scratch_extend(&list->records, list->n_records + 1, sizeof *records, error);
    if (records && (list->n_records == 0 || *node > records[list->n_records - 1].node))
        records[list->n_records++] = (Record){*node, reader->line};
    return records != NULL;
}

static bool read_line(Reader *reader, char *line, ReticleError *error)
{
    EdgeList *list = reader->list;
    if (g_str_has_prefix(line, "%%MatrixMarket"))
        return RETICLE_FAIL(
            error, UNSUPPORTED,
            "this is a Matrix Market file, whose nodes count from 1; save an edge list");
    char *slashes = strstr(line, "//"), *fields[MAX_COLUMNS];
    if (slashes)
        *slashes = '\0';
    line[strcspn(line, "#%")] = '\0';
    const int n = split(line, fields);
    if (n == 0)
        return true;
    /* A data frame with no column names has 0 and 1 for them. */
    const bool is_heading = n > 2 && !*fields[0] ? !reader->has_heading
                                                 : !looks_like_number(fields[0]) &&
                                                       (n < 2 || !looks_like_number(fields[1]));
    if (list->n_edges == 0 && is_heading) {
        read_heading(reader, fields, n);
        return true;
    }
    if (n <= MAX(reader->columns[0], reader->columns[1]))
        return RETICLE_FAIL(error, DAMAGED, "an edge needs a source and a target");
    ReticleDnfrEdge *edges =
        reticle_scratch_extend(&list->edges, list->n_edges + 1, sizeof *edges, error);
    return edges &&
           read_node(reader, fields[reader->columns[0]], &edges[list->n_edges].source, error) &&
           read_node(reader, fields[reader->columns[1]], &edges[list->n_edges++].target, error);
}

static bool read_lines(EdgeList *list, char *text, ReticleError *error)
{
    Reader reader = {.list = list, .columns = {0, 1}};
    for (char *line = text, *next; *line; line = next) {
        char *end = line + strcspn(line, "\r\n");
        next = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
        *end = '\0';
        reader.line++;
        if (!read_line(&reader, line, error))
            return RETICLE_FAIL_IN(error, "line %" G_GUINT64_FORMAT, reader.line);
    }
    return list->n_edges > 0 || !reader.second_heading ||
           RETICLE_FAIL(error, DAMAGED,
                        "line %" G_GUINT64_FORMAT ": the nodes are not whole numbers",
                        reader.second_heading);
}

static bool read_file(EdgeList *list, const char *path, ReticleError *error)
{
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return RETICLE_FAIL(error, NOT_FOUND, "there is no such file");
    g_autofree char *bytes = NULL;
    g_autoptr(GError) cause = NULL;
    gsize size;
    if (!g_file_get_contents(path, &bytes, &size, &cause))
        return RETICLE_FAIL(error, READ, "%s", cause->message);
    if (g_str_has_prefix(bytes, "\xff\xfe") || g_str_has_prefix(bytes, "\xfe\xff")) {
        g_autofree char *wide = bytes;
        bytes = g_convert(wide, (gssize)size, "UTF-8", "UTF-16", NULL, &size, NULL);
    }
    if (!bytes || strlen(bytes) != size)
        return RETICLE_FAIL(error, DAMAGED, "it is not a text file");
    return read_lines(list, bytes + (g_str_has_prefix(bytes, "\xef\xbb\xbf") ? 3 : 0), error);
}

EdgeList *edge_list_read(const char *path, ReticleError *error)
{
    EdgeList *list = g_new0(EdgeList, 1);
    list->name = g_filename_display_name(path);
    if (read_file(list, path, error))
        return list;
    reticle_error_prefix(error, "edges: %s", list->name);
    edge_list_free(list);
    return NULL;
}

void edge_list_free(EdgeList *list)
{
    reticle_scratch_clear(&list->edges);
    reticle_scratch_clear(&list->records);
    g_free(list->name);
    g_free(list);
}

size_t edge_list_size(const EdgeList *list)
{
    return list->n_edges;
}

ReticleDnfr *edge_list_graph(const EdgeList *list, size_t n_nodes, bool symmetric,
                             ReticleError *error)
{
    const Record *records = list->records.data;
    for (size_t i = 0; i < list->n_records; i++) {
        if (records[i].node < n_nodes)
            continue;
        reticle_error_set(error, RETICLE_ERROR_INVALID,
                          "edges: %s: line %" G_GUINT64_FORMAT
                          ": node %u is outside the frame, whose nodes are 0 to %zu",
                          list->name, records[i].line, records[i].node, n_nodes - 1);
        return NULL;
    }
    return reticle_dnfr_new_graph(n_nodes, list->edges.data, list->n_edges, symmetric, error);
}
