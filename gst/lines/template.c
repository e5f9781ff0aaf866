#include "lines/template.h"

#include <math.h>

#include "lines/values.h"

#define MAX_WIDTH 999
#define MAX_DECIMALS 30
/* The longest number: a sign, a double's 309 digits, the point, the decimals and the NUL. */
#define NUMBER_SIZE (312 + MAX_DECIMALS)

/* The text before a field, and how to write the field. */
typedef struct {
    GString *before;
    double factor;
    char align; /* '<', '>', or 0 for numbers on the right and texts on the left */
    bool plus, zeros;
    int width;        /* in bytes */
    int precision;    /* a number's decimals, a text's most bytes, or -1 */
    char type;        /* 'd', 'f', 'e', 's' or 0 */
    json_t *fallback; /* the value for an absent one, or NULL */
} Field;

struct Template {
    GArray *fields, *paths; /* Field and FieldPath, in the same order */
    GString *tail;          /* the text after the last field */
    bool encoded[128];      /* the ASCII characters that a value's text may not have as they are */
};

static const char *const control_names[] = {"NUL", "SOH", "STX", "ETX", "EOT", "ENQ", "ACK", "BEL",
                                            "BS",  "TAB", "LF",  "VT",  "FF",  "CR",  "SO",  "SI",
                                            "DLE", "DC1", "DC2", "DC3", "DC4", "NAK", "SYN", "ETB",
                                            "CAN", "EM",  "SUB", "ESC", "FS",  "GS",  "RS",  "US"};

/* Parsing */

static void field_clear(gpointer data)
{
    Field *field = data;
    g_string_free(field->before, TRUE);
    json_decref(field->fallback);
}

void template_free(Template *template)
{
    g_array_unref(template->fields);
    g_array_unref(template->paths);
    g_string_free(template->tail, TRUE);
    g_free(template);
}

/* Ends the text at the first `mark`, and returns what follows the mark, or NULL. */
static char *split_at(char *text, char mark)
{
    char *at = strchr(text, mark);
    if (!at)
        return NULL;
    *at = '\0';
    return at + 1;
}

static bool skip(const char **at, char character)
{
    if (**at != character)
        return false;
    ++*at;
    return true;
}

/* Reads any digits. A number past MAX_WIDTH leaves some of them unread. */
static int read_count(const char **at)
{
    int count = 0;
    for (; g_ascii_isdigit(**at) && 10 * count <= MAX_WIDTH; ++*at)
        count = 10 * count + g_ascii_digit_value(**at);
    return count;
}

static bool parse_format(Field *field, const char *format, ReticleError *error)
{
    const char *at = format;
    if (*at == '<' || *at == '>')
        field->align = *at++;
    field->plus = skip(&at, '+');
    field->zeros = skip(&at, '0');
    field->width = read_count(&at);
    if (*at == '.' && g_ascii_isdigit(at[1])) {
        at++;
        field->precision = read_count(&at);
    }
    if (*at && strchr("dfes", *at))
        field->type = *at++;
    if (*at)
        return RETICLE_FAIL(error, INVALID,
                            "\"%s\" is no format; write one such as .2f, +08.3f, 05d or 12.12s, "
                            "with a width of at most %d",
                            format, MAX_WIDTH);
    if (field->precision >= 0 && (!field->type || field->type == 'd'))
        return RETICLE_FAIL(error, INVALID, "a precision needs the letter f, e or s after it");
    if (field->type != 's' && field->precision > MAX_DECIMALS)
        return RETICLE_FAIL(error, INVALID, "a number has at most %d decimals", MAX_DECIMALS);
    if (field->zeros && field->align)
        return RETICLE_FAIL(error, INVALID, "leading zeros leave no room for %c", field->align);
    return true;
}

static bool parse_number(const char *text, double *number)
{
    char *end;
    *number = g_ascii_strtod(text, &end);
    return end != text && !*end && isfinite(*number);
}

/* A fallback that is a number takes the field's format, and any other is written as it is. */
static json_t *parse_fallback(const char *text)
{
    gint64 whole;
    double number;
    if (g_ascii_string_to_signed(text, 10, G_MININT64, G_MAXINT64, &whole, NULL))
        return json_integer(whole);
    return parse_number(text, &number) ? json_real(number) : json_string(text);
}

/* Parses what stands between a pair of braces, and overwrites it. */
static bool parse_field(Template *template, char *text, ReticleError *error)
{
    for (size_t code = 0; code < G_N_ELEMENTS(control_names); code++) {
        if (g_ascii_strcasecmp(text, control_names[code]) == 0) {
            g_string_append_c(template->tail, (char)code);
            return true;
        }
    }
    const char *fallback = split_at(text, '|'), *format = split_at(text, ':');
    char *factor = split_at(text, '*');
    Field field = {.factor = 1, .precision = -1};
    if (factor && !parse_number(g_strstrip(factor), &field.factor))
        return RETICLE_FAIL(error, INVALID, "the factor \"%s\" is no number such as 1000 or 0.1",
                            factor);
    if ((format && !parse_format(&field, format, error)) ||
        !field_paths_add(template->paths, text, error))
        return false;
    field.fallback = fallback ? parse_fallback(fallback) : NULL;
    field.before = template->tail;
    template->tail = g_string_new(NULL);
    g_array_append_val(template->fields, field);
    return true;
}

/* The receiver may split the line at any punctuation of the template, so no value may add some. */
static void add_literal(Template *template, char character)
{
    g_string_append_c(template->tail, character);
    if (character == ' ' || g_ascii_ispunct(character))
        template->encoded[(guchar)character] = true;
}

static bool parse(Template *template, const char *text, ReticleError *error)
{
    if (!g_utf8_validate(text, -1, NULL))
        return RETICLE_FAIL(error, INVALID, "it is not UTF-8");
    for (const char *at = text; *at; at++) {
        /* A launch line removes backslashes, so they could not mean the same everywhere. */
        if (*at == '\\' && at[1] && strchr("rntx0", at[1]))
            return RETICLE_FAIL(error, INVALID,
                                "write a control character by its name, such as {CR}, {LF}, {TAB} "
                                "or {STX}, and not as \\%c",
                                at[1]);
        if (*at != '{' && *at != '}') {
            add_literal(template, *at);
            continue;
        }
        if (at[1] == *at) {
            add_literal(template, *at++);
            continue;
        }
        const size_t length = strcspn(at + 1, "{}");
        if (*at == '}' || at[1 + length] != '}')
            return RETICLE_FAIL(error, INVALID,
                                "the %c at \"%s\" has no partner; write %c%c for the character",
                                *at, at, *at, *at);
        g_autofree char *field = g_strndup(at + 1, length);
        if (!parse_field(template, field, error))
            return RETICLE_FAIL_IN(error, "{%.*s}", (int)length, at + 1);
        at += length + 1;
    }
    return true;
}

Template *template_new(const char *text, ReticleError *error)
{
    Template *template = g_new0(Template, 1);
    template->fields = g_array_new(FALSE, FALSE, sizeof(Field));
    g_array_set_clear_func(template->fields, field_clear);
    template->paths = field_paths_new();
    template->tail = g_string_new(NULL);
    template->encoded['%'] = template->encoded['\\'] = true;
    if (!parse(template, text, error))
        g_clear_pointer(&template, template_free);
    return template;
}

const GArray *template_paths(const Template *template)
{
    return template->paths;
}

/* Filling */

/* Appends the characters that fit into `limit` bytes, or all if that is -1. Those that could end
 * the field or the line are percent-encoded. */
static void append_encoded(GString *out, const Template *template, const char *text, int limit)
{
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        const gunichar character = g_utf8_get_char(at);
        const GUnicodeType type = g_unichar_type(character);
        const bool is_encoded =
            type == G_UNICODE_CONTROL || type == G_UNICODE_LINE_SEPARATOR ||
            type == G_UNICODE_PARAGRAPH_SEPARATOR ||
            (character < G_N_ELEMENTS(template->encoded) && template->encoded[character]);
        const gsize before = out->len;
        for (const char *byte = at; byte < g_utf8_next_char(at); byte++) {
            if (is_encoded)
                g_string_append_printf(out, "%%%02X", (guchar)*byte);
            else
                g_string_append_c(out, *byte);
        }
        if (limit >= 0 && out->len > (gsize)limit) {
            g_string_truncate(out, before);
            return;
        }
    }
}

static bool has_number_type(const Field *field)
{
    return field->type && field->type != 's';
}

static void append_number(GString *out, const Field *field, const json_t *value, double factor)
{
    const double number = (json_is_true(value) ? 1 : json_number_value(value)) * factor;
    char format[16] = "%.14g", digits[NUMBER_SIZE];
    if (field->type == 'd')
        g_strlcpy(format, "%.0f", sizeof format);
    else if (has_number_type(field))
        g_snprintf(format, sizeof format, "%%.%d%c", field->precision < 0 ? 6 : field->precision,
                   field->type);
    /* A double cannot hold every time in nanoseconds. */
    if (json_is_integer(value) && factor == 1 && field->type != 'f' && field->type != 'e')
        g_snprintf(digits, sizeof digits, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else
        g_ascii_formatd(digits, sizeof digits, format, field->type == 'd' ? round(number) : number);
    const bool is_minus_zero = *digits == '-' && g_ascii_strtod(digits, NULL) == 0;
    if (field->plus && (*digits != '-' || is_minus_zero))
        g_string_append_c(out, '+');
    g_string_append(out, digits + is_minus_zero);
}

static void pad(GString *text, const Field *field, bool is_number)
{
    const bool has_zeros = is_number && field->zeros;
    gssize position = -1;
    if (has_zeros)
        position = *text->str == '+' || *text->str == '-';
    else if (field->align ? field->align == '>' : is_number || has_number_type(field))
        position = 0;
    while (text->len < (gsize)field->width)
        g_string_insert_c(text, position, has_zeros ? '0' : ' ');
}

/* Writes one field into the empty `out`. `found` is NULL if the result lacks the field. */
static bool write_field(const Template *template, const Field *field, const json_t *found,
                        GString *out, ReticleError *error)
{
    const bool is_absent = !found || json_is_null(found);
    const json_t *value = is_absent ? field->fallback : found;
    const bool is_number = json_is_number(value) || json_is_boolean(value);
    if (is_number) {
        append_number(out, field, value, is_absent ? 1 : field->factor);
    } else if (is_absent) {
        g_string_append(out, value ? json_string_value(value) : "");
    } else if (has_number_type(field) || field->factor != 1) {
        return RETICLE_FAIL(error, INVALID, "it is %s, but its format is that of a number",
                            json_is_string(value) ? "a text" : "more than one value");
    } else {
        g_autofree char *text = value_to_text(value);
        if (!text)
            return RETICLE_FAIL(error, NO_MEMORY, "out of memory");
        append_encoded(out, template, text, field->precision);
    }
    pad(out, field, is_number);
    return true;
}

bool template_fill(const Template *template, const LineSubject *subject, GString *line,
                   ReticleError *warning, ReticleError *error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < template->fields->len; i++) {
        const Field *field = &g_array_index(template->fields, Field, i);
        const FieldPath *path = &g_array_index(template->paths, FieldPath, i);
        g_autoptr(json_t) value = field_path_get(path, subject);
        if (!write_field(template, field, value, g_string_truncate(text, 0), error))
            return RETICLE_FAIL_IN(error, "the template's field \"%s\"", path->text);
        if (field->width > 0 && text->len > (gsize)field->width)
            reticle_error_set(warning, RETICLE_ERROR_INVALID,
                              "the template's field \"%s\" is %s, which is wider than %d and "
                              "shifts the rest of the line",
                              path->text, text->str, field->width);
        g_string_append_len(line, field->before->str, (gssize)field->before->len);
        g_string_append_len(line, text->str, (gssize)text->len);
    }
    g_string_append_len(line, template->tail->str, (gssize) template->tail->len);
    return true;
}
