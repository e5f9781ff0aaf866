#include "meta/json.h"

#include <locale.h>
#include <math.h>

#include "meta/resultmeta.h"

#define PIECE_SIZE 65536 /* bytes */
#define TEXT_REQUEST_KEY "GstReticleJsonTextRequest"

/* The type of a value that holds its own JSON text. */
static GType text_type(void)
{
    static gsize type;
    if (g_once_init_enter(&type))
        g_once_init_leave(&type, g_boxed_type_register_static("GstReticleJsonText",
                                                              (GBoxedCopyFunc)g_strdup, g_free));
    return type;
}

/* After a failure, `*object` is NULL, which Jansson refuses to add to. */
static gboolean add_field(GQuark field, const GValue *value, gpointer data)
{
    json_t **object = data;
    if (json_object_set_new(*object, g_quark_to_string(field),
                            gst_reticle_json_from_value(value)) != 0)
        g_clear_pointer(object, json_decref);
    return *object != NULL;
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
    return value <= G_MAXINT64 ? json_integer((json_int_t)value) : json_null();
}

static json_t *from_real(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *from_string(const char *text)
{
    return text && g_utf8_validate(text, -1, NULL) ? json_string(text) : json_null();
}

static json_t *from_enum(const GValue *value)
{
    const GEnumValue *entry =
        g_enum_get_value(g_type_class_peek(G_VALUE_TYPE(value)), g_value_get_enum(value));
    return entry ? json_string(entry->value_nick) : json_null();
}

static json_t *from_container(const GValue *value)
{
    if (GST_VALUE_HOLDS_STRUCTURE(value)) {
        if (!gst_value_get_structure(value))
            return json_null();
        json_t *object = json_object();
        gst_structure_foreach(gst_value_get_structure(value), add_field, &object);
        return object;
    }
    const bool is_array = GST_VALUE_HOLDS_ARRAY(value);
    const guint n = is_array ? gst_value_array_get_size(value) : gst_value_list_get_size(value);
    json_t *array = json_array();
    for (guint i = 0; array && i < n; i++) {
        const GValue *item =
            is_array ? gst_value_array_get_value(value, i) : gst_value_list_get_value(value, i);
        if (json_array_append_new(array, gst_reticle_json_from_value(item)) != 0)
            g_clear_pointer(&array, json_decref);
    }
    return array;
}

json_t *gst_reticle_json_from_value(const GValue *value)
{
    switch (G_TYPE_FUNDAMENTAL(G_VALUE_TYPE(value))) {
    case G_TYPE_DOUBLE:
        return from_real(g_value_get_double(value));
    case G_TYPE_FLOAT:
        return from_real(widen(g_value_get_float(value)));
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
        return from_string(g_value_get_string(value));
    case G_TYPE_ENUM:
        return from_enum(value);
    default:
        break;
    }
    if (GST_VALUE_HOLDS_STRUCTURE(value) || GST_VALUE_HOLDS_ARRAY(value) ||
        GST_VALUE_HOLDS_LIST(value))
        return from_container(value);
    if (G_VALUE_HOLDS(value, text_type()))
        return gst_reticle_json_load(g_value_get_boxed(value), strlen(g_value_get_boxed(value)),
                                     JSON_DECODE_ANY, NULL);
    g_autofree char *text = gst_value_serialize(value);
    return from_string(text);
}

json_t *gst_reticle_json_from_buffer(GstBuffer *buffer, guint64 frame)
{
    json_t *line = json_object();
    /* A result's own frame and time replace these values, and keep their place in the line. */
    g_autoptr(GstStructure) start = gst_reticle_result_new("resultjson", frame, buffer);
    gst_structure_foreach(start, add_field, &line);
    gst_reticle_results_foreach_field(buffer, add_field, &line);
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

/* Text with no tree of objects */

static bool fail_for_memory(ReticleError *error)
{
    return RETICLE_FAIL(error, NO_MEMORY, "out of memory for a line of results");
}

/* Takes over `json`. Returns NULL if that is NULL, or if memory runs out. */
static char *text_of(json_t *json)
{
    char *text =
        json ? gst_reticle_json_dump(json, GST_RETICLE_JSON_STYLE | JSON_ENCODE_ANY) : NULL;
    json_decref(json);
    return text;
}

typedef struct {
    GString *piece;
    GstReticleJsonWrite write;
    void *data;
} Writer;

static bool flush(const Writer *writer, ReticleError *error)
{
    if (!writer->write(writer->piece->str, writer->piece->len, writer->data, error))
        return false;
    g_string_truncate(writer->piece, 0);
    return true;
}

/* Takes over `json`. */
static bool write_json(const Writer *writer, json_t *json, ReticleError *error)
{
    g_autofree char *text = text_of(json);
    if (!text)
        return fail_for_memory(error);
    g_string_append(writer->piece, text);
    return true;
}

static bool write_item(const Writer *writer, const GValue *value, ReticleError *error)
{
    if (writer->piece->len >= PIECE_SIZE && !flush(writer, error))
        return false;
    if (!G_VALUE_HOLDS(value, text_type()))
        return write_json(writer, gst_reticle_json_from_value(value), error);
    g_string_append(writer->piece, g_value_get_boxed(value));
    return true;
}

static bool write_value(const Writer *writer, const GValue *value, ReticleError *error)
{
    if (!GST_VALUE_HOLDS_ARRAY(value))
        return write_item(writer, value, error);
    g_string_append_c(writer->piece, '[');
    for (guint i = 0; i < gst_value_array_get_size(value); i++) {
        if (i > 0)
            g_string_append_c(writer->piece, ',');
        if (!write_item(writer, gst_value_array_get_value(value, i), error))
            return false;
    }
    g_string_append_c(writer->piece, ']');
    return true;
}

typedef struct {
    GQuark name;
    const GValue *value;
} Field;

/* As in an object, a later field of the same name takes the place of the earlier one. */
static gboolean list_field(GQuark name, const GValue *value, gpointer data)
{
    GArray *fields = data;
    guint place = 0;
    while (place < fields->len && g_array_index(fields, Field, place).name != name)
        place++;
    g_array_set_size(fields, MAX(fields->len, place + 1));
    g_array_index(fields, Field, place) = (Field){name, value};
    return TRUE;
}

bool gst_reticle_json_write_line(GstBuffer *buffer, guint64 frame, const GstStructure *extra,
                                 const char *line_end, GstReticleJsonWrite write, void *data,
                                 ReticleError *error)
{
    g_autoptr(GArray) fields = g_array_new(FALSE, FALSE, sizeof(Field));
    g_autoptr(GstStructure) start = gst_reticle_result_new("resultjson", frame, buffer);
    gst_structure_foreach(start, list_field, fields);
    gst_reticle_results_foreach_field(buffer, list_field, fields);
    if (extra)
        gst_structure_foreach(extra, list_field, fields);
    g_autoptr(GString) piece = g_string_new(NULL);
    const Writer writer = {piece, write, data};
    for (guint i = 0; i < fields->len; i++) {
        const Field field = g_array_index(fields, Field, i);
        g_string_append_c(piece, i == 0 ? '{' : ',');
        if (!write_json(&writer, json_string(g_quark_to_string(field.name)), error))
            return false;
        g_string_append_c(piece, ':');
        if (!write_value(&writer, field.value, error))
            return false;
    }
    g_string_append_printf(piece, "}%s", line_end);
    return flush(&writer, error);
}

void gst_reticle_json_request_text(GstPad *sinkpad)
{
    g_object_set_data(G_OBJECT(sinkpad), TEXT_REQUEST_KEY, GINT_TO_POINTER(TRUE));
}

bool gst_reticle_json_is_text_requested(GstPad *srcpad)
{
    g_autoptr(GstPad) peer = gst_pad_get_peer(srcpad);
    return peer && g_object_get_data(G_OBJECT(peer), TEXT_REQUEST_KEY);
}

bool gst_reticle_json_append_text_item(GValue *array, const GValue *value, ReticleError *error)
{
    char *text = text_of(gst_reticle_json_from_value(value));
    if (!text)
        return fail_for_memory(error);
    GValue item = G_VALUE_INIT;
    g_value_take_boxed(g_value_init(&item, text_type()), text);
    gst_value_array_append_and_take_value(array, &item);
    return true;
}
