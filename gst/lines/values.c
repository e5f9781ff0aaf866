#include "lines/values.h"

#include "meta/json.h"

char *value_to_text(const json_t *value)
{
    if (json_is_string(value))
        return g_strdup(json_string_value(value));
    if (json_is_boolean(value))
        return g_strdup(json_is_true(value) ? "1" : "0");
    return gst_reticle_json_dump(value, GST_RETICLE_JSON_STYLE | JSON_ENCODE_ANY);
}

/* Spreadsheets evaluate such a cell even if it is quoted, and some trim it first. */
static bool looks_like_formula(const char *text)
{
    const char first = text[strspn(text, " \t\r\n")];
    return *text == '\t' || *text == '\r' || (first && strchr("=+-@", first));
}

bool csv_append_cell(GString *line, const json_t *value, CsvStyle style)
{
    if (!value || json_is_null(value))
        return true;
    g_autofree char *text = value_to_text(value);
    if (!text)
        return false;
    const bool is_number = json_is_number(value) || json_is_boolean(value);
    if (is_number && style.decimal_comma)
        g_strdelimit(text, ".", ',');
    if (is_number && !strchr(text, style.separator)) {
        g_string_append(line, text);
        return true;
    }
    g_string_append_c(line, '"');
    if (!is_number && style.escape_formulas && looks_like_formula(text))
        g_string_append_c(line, '\'');
    for (const char *at = text; *at; at++) {
        if (*at == '"')
            g_string_append_c(line, '"');
        g_string_append_c(line, *at);
    }
    g_string_append_c(line, '"');
    return true;
}
