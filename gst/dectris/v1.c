/* SIMPLON's stream V1: messages of several parts, JSON and binary. */
#include "message.h"
#include "meta/json.h"

/* A detector's whole configuration takes a few kilobytes. */
#define MAX_JSON_SIZE ((gsize)4 << 20)

static json_t *read_json(const GPtrArray *parts, guint index, ReticleError *error)
{
    gsize size = 0;
    const char *text = index < parts->len ? g_bytes_get_data(parts->pdata[index], &size) : NULL;
    json_error_t cause = {.text = "it is absent, empty, too long or no object"};
    /* Jansson limits the depth of nesting itself. */
    json_t *fields = size > 0 && size <= MAX_JSON_SIZE
                         ? gst_reticle_json_load(text, size, JSON_DISABLE_EOF_CHECK, &cause)
                         : NULL;
    if (json_is_object(fields))
        return fields;
    reticle_error_set(error, RETICLE_ERROR_DAMAGED,
                      "part %u of the message is not the JSON of a SIMPLON stream: %s", index + 1,
                      fields ? "it is no object" : cause.text);
    json_decref(fields);
    return NULL;
}

static const char *text_of(const json_t *fields, const char *name)
{
    const char *text = json_string_value(json_object_get(fields, name));
    return text ? text : "";
}

static bool read_format(const json_t *fields, ReticleFormat *format, ReticleError *error)
{
    static const char *const names[RETICLE_N_FORMATS] = {"uint8", "uint16", "uint32",  "int8",
                                                         "int16", "int32",  "float32", "float64"};
    for (int i = 0; i < RETICLE_N_FORMATS; i++) {
        *format = (ReticleFormat)i;
        if (g_str_equal(text_of(fields, "type"), names[i]))
            return true;
    }
    return RETICLE_FAIL(error, DAMAGED, "its type \"%.40s\" is unknown", text_of(fields, "type"));
}

/* Such as "bs16-lz4<", "lz4<" or "<". Tables have none. */
static bool read_encoding(const json_t *fields, ReticleFormat format, ReticlePacked *packed,
                          ReticleError *error)
{
    const char *encoding = text_of(fields, "encoding");
    g_autofree char *shuffled = g_strdup_printf("bs%zu-lz4", 8 * reticle_format_info(format)->size);
    packed->big_endian = g_str_has_suffix(encoding, ">");
    g_autofree char *name = g_strndup(
        encoding, strlen(encoding) - (packed->big_endian || g_str_has_suffix(encoding, "<")));
    packed->packing = !*name                     ? RETICLE_PACKING_RAW
                      : g_str_equal(name, "lz4") ? RETICLE_PACKING_BARE_LZ4
                                                 : RETICLE_PACKING_BSLZ4;
    return packed->packing != RETICLE_PACKING_BSLZ4 || g_str_equal(name, shuffled) ||
           RETICLE_FAIL(error, DAMAGED, "its encoding \"%.40s\" is unknown, or not for %s pixels",
                        encoding, text_of(fields, "type"));
}

/* `fields` describes the part at `index`. */
static bool read_array(Message *message, const json_t *fields, const GPtrArray *parts, guint index,
                       ReticleError *error)
{
    if (index >= parts->len)
        return RETICLE_FAIL(error, DAMAGED, "the message ends before its pixels");
    GBytes *bytes = parts->pdata[index];
    const json_t *shape = json_object_get(fields, "shape"), *size = json_object_get(fields, "size");
    if (size && message_count(size, MESSAGE_MAX_FRAMES) != (gint64)g_bytes_get_size(bytes))
        return RETICLE_FAIL(
            error, DAMAGED,
            "it is cut off or damaged: its header announces a size of %.0f bytes, and %zu came",
            json_number_value(size), g_bytes_get_size(bytes));
    ReticleFormat format;
    return read_format(fields, &format, error) &&
           read_encoding(fields, format, &message->array.packed, error) &&
           message_set_array(message, g_bytes_ref(bytes), json_array_get(shape, 0),
                             json_array_get(shape, 1), format, error);
}

static bool read_header(Message *message, const json_t *first, const GPtrArray *parts,
                        ReticleError *error)
{
    message->kind = MESSAGE_START;
    const bool all = g_str_equal(text_of(first, "header_detail"), "all"),
               has_settings = all || g_str_equal(text_of(first, "header_detail"), "basic");
    g_autoptr(json_t) settings = has_settings ? read_json(parts, 1, error) : json_object();
    if (!settings)
        return false;
    message_read_facts(message, settings, 1);
    const json_t *triggers = json_object_get(settings, "ntrigger");
    const gint64 n_images = message_count(json_object_get(settings, "nimages"), G_MAXUINT32),
                 n_triggers = triggers ? message_count(triggers, G_MAXINT32) : 1;
    if (n_images > 0 && n_triggers > 0 && n_images * n_triggers <= MESSAGE_MAX_FRAMES)
        message->n_planned = (guint64)(n_images * n_triggers);
    /* The tables come in pairs of parts. What follows them is the user's, and may be anything. */
    for (guint index = 2; all && index + 1 < parts->len; index++) {
        g_autoptr(json_t) table = read_json(parts, index, NULL);
        if (!g_str_has_prefix(text_of(table, "htype"), "dpixelmask-"))
            continue;
        /* A recording may have left the table out. */
        g_autoptr(json_t) next = read_json(parts, index + 1, NULL);
        return next || g_bytes_get_size(parts->pdata[index + 1]) == 0 ||
               read_array(message, table, parts, index + 1, error) ||
               RETICLE_FAIL_IN(error, "the pixel mask");
    }
    return true;
}

static bool read_image(Message *message, const json_t *first, const GPtrArray *parts,
                       ReticleError *error)
{
    if (!message_read_frame(message, first, "frame", error))
        return false;
    g_autoptr(json_t) description = read_json(parts, 1, error);
    if (!description || !read_array(message, description, parts, 2, error))
        return false;
    g_autoptr(json_t) times = read_json(parts, 3, NULL);
    /* -1 is GST_CLOCK_TIME_NONE. */
    message->start_time =
        (GstClockTime)message_count(json_object_get(times, "start_time"), G_MAXINT64 / 2);
    message->exposure =
        (GstClockTime)message_count(json_object_get(times, "real_time"), G_MAXINT64 / 2);
    return true;
}

bool message_parse_v1(Message *message, const GPtrArray *parts, ReticleError *error)
{
    g_autoptr(json_t) first = read_json(parts, 0, error);
    if (!first)
        return false;
    const char *type = text_of(first, "htype");
    message->series = g_strdup_printf("%" G_GINT64_FORMAT,
                                      (gint64)json_integer_value(json_object_get(first, "series")));
    if (g_str_has_prefix(type, "dheader-"))
        return read_header(message, first, parts, error);
    if (g_str_has_prefix(type, "dimage-"))
        return read_image(message, first, parts, error);
    if (g_str_has_prefix(type, "dseries_end-"))
        message->kind = MESSAGE_END;
    return *type || RETICLE_FAIL(error, DAMAGED, "the message is JSON with no htype");
}
