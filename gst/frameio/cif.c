/* Parses the syntax of CIF 1.1: items, loops, quoted strings, text fields and comments. */
#include "frameio/cif.h"

#include <stdbool.h>

#define SPACE " \t\r\n"

struct Cif {
    GHashTable *columns; /* a GPtrArray of values for each name */
    GStringChunk *strings;
};

typedef struct {
    const char *start;
    size_t length;
    bool is_quoted; /* and so a value, whatever it looks like */
} Token;

/* Returns the position after the token at `at`, which is not a space or a comment. */
static const char *read_token(const char *text, const char *at, Token *token)
{
    const char *end = at + 1;
    if (*at == ';' && (at == text || at[-1] == '\n' || at[-1] == '\r')) {
        /* A text field ends at the next semicolon that starts a line. */
        while (*end && !(*end == ';' && (end[-1] == '\n' || end[-1] == '\r')))
            end++;
    } else if (*at == '\'' || *at == '"') {
        /* A quotation mark closes a string only if a space follows it. */
        while (*end && *end != '\n' && !(*end == *at && strchr(SPACE, end[1])))
            end++;
    } else {
        *token = (Token){at, strcspn(at, SPACE), false};
        return at + token->length;
    }
    *token = (Token){at + 1, (size_t)(end - at - 1), true};
    return *end ? end + 1 : end;
}

static bool starts_with(Token token, const char *word)
{
    return !token.is_quoted && g_ascii_strncasecmp(token.start, word, strlen(word)) == 0;
}

/* Returns the column of a name, and adds it if it is new. */
static GPtrArray *column_of(Cif *cif, Token name)
{
    char *key = g_ascii_strdown(name.start, (gssize)name.length);
    GPtrArray *column = g_hash_table_lookup(cif->columns, key);
    if (column) {
        g_free(key);
        return column;
    }
    column = g_ptr_array_new();
    g_hash_table_insert(cif->columns, key, column);
    return column;
}

static char *value_of(Cif *cif, Token token)
{
    if (!token.is_quoted && token.length == 1 && strchr(".?", *token.start))
        return NULL;
    return g_string_chunk_insert_len(cif->strings, token.start, (gssize)token.length);
}

Cif *cif_parse(const char *text)
{
    Cif *cif = g_new(Cif, 1);
    *cif = (Cif){
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref),
        g_string_chunk_new(4096)};
    /* The columns that take the next values in turn: those of a loop, or that of one item. */
    g_autoptr(GPtrArray) open = g_ptr_array_new();
    bool in_loop = false;
    guint n_values = 0;
    for (const char *at = text + strspn(text, SPACE); *at; at += strspn(at, SPACE)) {
        if (*at == '#') {
            at += strcspn(at, "\r\n");
            continue;
        }
        Token token;
        at = read_token(text, at, &token);
        if (starts_with(token, "loop_") || starts_with(token, "data_")) {
            in_loop = starts_with(token, "loop_");
            g_ptr_array_set_size(open, 0);
            n_values = 0;
        } else if (starts_with(token, "_")) {
            if (!in_loop || n_values > 0) {
                in_loop = false;
                g_ptr_array_set_size(open, 0);
                n_values = 0;
            }
            g_ptr_array_add(open, column_of(cif, token));
        } else if (open->len > 0 && (in_loop || n_values == 0)) {
            g_ptr_array_add(open->pdata[n_values++ % open->len], value_of(cif, token));
        }
    }
    return cif;
}

void cif_free(Cif *cif)
{
    g_hash_table_unref(cif->columns);
    g_string_chunk_free(cif->strings);
    g_free(cif);
}

int cif_count_rows(const Cif *cif, const char *name)
{
    const GPtrArray *column = g_hash_table_lookup(cif->columns, name);
    return column ? (int)column->len : 0;
}

const char *cif_get(const Cif *cif, const char *name, int row)
{
    const GPtrArray *column = g_hash_table_lookup(cif->columns, name);
    return column && row >= 0 && (guint)row < column->len ? column->pdata[row] : NULL;
}

double cif_get_number(const Cif *cif, const char *name, int row, double fallback)
{
    const char *text = cif_get(cif, name, row);
    if (!text)
        return fallback;
    char *end;
    const double value = g_ascii_strtod(text, &end);
    return end != text && (!*end || *end == '(') ? value : fallback;
}

int cif_find_row(const Cif *cif, const char *name, const char *value)
{
    const GPtrArray *column = g_hash_table_lookup(cif->columns, name);
    for (guint row = 0; value && column && row < column->len; row++)
        if (column->pdata[row] && g_ascii_strcasecmp(column->pdata[row], value) == 0)
            return (int)row;
    return -1;
}
