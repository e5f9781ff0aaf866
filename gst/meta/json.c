#include "meta/json.h"

#include <locale.h>

#include "meta/resultmeta.h"

static gboolean add_field(GQuark field, const GValue *value, gpointer object)
{
    json_object_set_new(object, g_quark_to_string(field), gst_reticle_json_from_value(value));
    return TRUE;
}

/* The double whose decimal digits are the shortest that give the float back, so that 0.1F is
 * written as 0.1. */
static double widen(float value)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    static const char *const formats[] = {"%.6g", "%.7g", "%.8g"};
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        const double wide =
            g_ascii_strtod(g_ascii_formatd(digits, sizeof digits, formats[i], value), NULL);
        if ((float)wide == value)
            return wide;
    }
    return value;
}

/* JSON's integers are signed here, so the largest values, which mean "none", become null. */
static json_t *from_unsigned(guint64 value)
{
    return value <= G_MAXINT64 ? json_integer((json_int_t)value) : NULL;
}

static json_t *from_enum(const GValue *value)
{
    const GEnumValue *entry =
        g_enum_get_value(g_type_class_peek(G_VALUE_TYPE(value)), g_value_get_enum(value));
    return entry ? json_string(entry->value_nick) : NULL;
}

static json_t *from_container(const GValue *value)
{
    if (GST_VALUE_HOLDS_STRUCTURE(value)) {
        if (!gst_value_get_structure(value))
            return NULL;
        json_t *object = json_object();
        gst_structure_foreach(gst_value_get_structure(value), add_field, object);
        return object;
    }
    const bool is_array = GST_VALUE_HOLDS_ARRAY(value);
    const guint n = is_array ? gst_value_array_get_size(value) : gst_value_list_get_size(value);
    json_t *array = json_array();
    for (guint i = 0; i < n; i++) {
        const GValue *item =
            is_array ? gst_value_array_get_value(value, i) : gst_value_list_get_value(value, i);
        json_array_append_new(array, gst_reticle_json_from_value(item));
    }
    return array;
}

/* NULL for what JSON cannot hold. */
static json_t *convert(const GValue *value)
{
    switch (G_TYPE_FUNDAMENTAL(G_VALUE_TYPE(value))) {
    case G_TYPE_DOUBLE:
        return json_real(g_value_get_double(value));
    case G_TYPE_FLOAT:
        return json_real(widen(g_value_get_float(value)));
    case G_TYPE_CHAR:
        return json_integer(g_value_get_schar(value));
    case G_TYPE_UCHAR:
        return json_integer(g_value_get_uchar(value));
    case G_TYPE_INT:
        return json_integer(g_value_get_int(value));
    case G_TYPE_UINT:
        return json_integer(g_value_get_uint(value));
    case G_TYPE_LONG:
        return json_integer(g_value_get_long(value));
    case G_TYPE_ULONG:
        return from_unsigned(g_value_get_ulong(value));
    case G_TYPE_INT64:
        return json_integer(g_value_get_int64(value));
    case G_TYPE_UINT64:
        return from_unsigned(g_value_get_uint64(value));
    case G_TYPE_BOOLEAN:
        return json_boolean(g_value_get_boolean(value));
    case G_TYPE_STRING:
        return json_string(g_value_get_string(value));
    case G_TYPE_ENUM:
        return from_enum(value);
    default:
        break;
    }
    if (GST_VALUE_HOLDS_STRUCTURE(value) || GST_VALUE_HOLDS_ARRAY(value) ||
        GST_VALUE_HOLDS_LIST(value))
        return from_container(value);
    g_autofree char *text = gst_value_serialize(value);
    return json_string(text);
}

json_t *gst_reticle_json_from_value(const GValue *value)
{
    json_t *json = convert(value);
    return json ? json : json_null();
}

json_t *gst_reticle_json_from_buffer(GstBuffer *buffer, guint64 frame)
{
    json_t *line = json_object();
    /* A result's own frame and time replace these values, and keep their place in the line. */
    g_autoptr(GstStructure) start = gst_reticle_result_new("resultjson", frame, buffer);
    gst_structure_foreach(start, add_field, line);
    gst_reticle_results_foreach_field(buffer, add_field, line);
    return line;
}

json_t *gst_reticle_json_from_text(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

/* Switches the calling thread to the C locale, and returns its previous locale. */
static locale_t use_c_locale(void)
{
    static locale_t c_locale;
    if (g_once_init_enter(&c_locale))
        g_once_init_leave(&c_locale, newlocale(LC_ALL_MASK, "C", (locale_t)0));
    return uselocale(c_locale);
}

char *gst_reticle_json_dump(const json_t *json, size_t flags)
{
    locale_t previous = use_c_locale();
    char *text = json_dumps(json, flags);
    uselocale(previous);
    return text;
}

json_t *gst_reticle_json_load(const char *text, size_t size, size_t flags, json_error_t *error)
{
    locale_t previous = use_c_locale();
    json_t *json = json_loadb(text, size, flags, error);
    uselocale(previous);
    return json;
}
