/* Parses version 1 of the SIMPLON stream, whose messages have several parts.
 *
 * The first part is a JSON object whose `htype` gives the kind of message. A start message goes on
 * with the detector's configuration, and then with pairs of a JSON description and a binary table,
 * one of which is the pixel mask. An image goes on with the description of its pixels, the pixels,
 * and their times. */
#include "v1.h"

#include "experiment.h"
#include "meta/json.h"

/* A detector's whole configuration takes only a few kilobytes. */
#define MAX_JSON_SIZE ((gsize)4 << 20)

/* Returns the part at `index` as a JSON object, or NULL. `error` may be NULL. */
static json_t *read_json(const GPtrArray *parts, guint index, ReticleError *error)
{
    gsize size = 0;
    const char *text = index < parts->len ? g_bytes_get_data(parts->pdata[index], &size) : NULL;
    json_error_t cause = {.text = "it is absent, empty, too long or no object"};
    json_t *fields = NULL;
    /* Jansson limits the depth of nesting itself. */
    if (size > 0 && size <= MAX_JSON_SIZE)
        fields = gst_reticle_json_load(text, size, JSON_DISABLE_EOF_CHECK, &cause);
    if (json_is_object(fields))
        return fields;
    reticle_error_set(error, RETICLE_ERROR_DAMAGED,
                      "part %u of the message is not the JSON of a SIMPLON stream: %s", index + 1,
                      fields ? "it is no object" : cause.text);
    json_decref(fields);
    return NULL;
}

/* Returns a string field, or "" if there is none. */
static const char *text_of(const json_t *fields, const char *name)
{
    const char *text = json_string_value(json_object_get(fields, name));
    return text ? text : "";
}

static bool read_type(const json_t *fields, Array *array, ReticleError *error)
{
    static const struct {
        const char *name;
        int type;
    } types[] = {{"uint8", RETICLE_FORMAT_U8},    {"uint16", RETICLE_FORMAT_U16},
                 {"uint32", RETICLE_FORMAT_U32},  {"int8", RETICLE_FORMAT_S8},
                 {"int16", RETICLE_FORMAT_S16},   {"int32", RETICLE_FORMAT_S32},
                 {"uint64", ARRAY_INT64},         {"int64", ARRAY_INT64},
                 {"float32", RETICLE_FORMAT_F32}, {"float64", RETICLE_FORMAT_F64}};
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        if (g_str_equal(text_of(fields, "type"), types[i].name)) {
            array->type = types[i].type;
            return true;
        }
    }
    return RETICLE_FAIL(error, DAMAGED, "its type \"%.40s\" is unknown", text_of(fields, "type"));
}

/* Moves `*text` past `prefix`, if it begins with that. */
static bool skip_prefix(const char **text, const char *prefix)
{
    if (!g_str_has_prefix(*text, prefix))
        return false;
    *text += strlen(prefix);
    return true;
}

/* An encoding has the form [bsBITS][[-]lz4][<|>]: the bit shuffle, the compression and the byte
 * order. The tables of a start message have no encoding, and are raw and little-endian. */
static bool read_encoding(const json_t *fields, Array *array, ReticleError *error)
{
    const char *encoding = text_of(fields, "encoding"), *rest = encoding;
    g_autofree char *shuffle = g_strdup_printf("bs%zu", 8 * array_element_size(array->type));
    const bool is_shuffled = skip_prefix(&rest, shuffle);
    const bool is_compressed = skip_prefix(&rest, "-lz4") || skip_prefix(&rest, "lz4");
    ReticlePacked *packed = &array->packed;
    packed->big_endian = g_str_equal(rest, ">");
    if (*rest && !packed->big_endian && !g_str_equal(rest, "<"))
        return RETICLE_FAIL(error, DAMAGED,
                            "its encoding \"%.40s\" is unknown, or not for %s pixels", encoding,
                            text_of(fields, "type"));
    if (is_shuffled)
        packed->packing = is_compressed ? RETICLE_PACKING_BSLZ4 : RETICLE_PACKING_BITSHUFFLE;
    else
        packed->packing = is_compressed ? RETICLE_PACKING_BARE_LZ4 : RETICLE_PACKING_RAW;
    return true;
}

/* Makes the part at `index`, which `fields` describes, the message's array. */
static bool read_array(Message *message, const json_t *fields, const GPtrArray *parts, guint index,
                       ReticleError *error)
{
    if (index >= parts->len)
        return RETICLE_FAIL(error, DAMAGED, "the message ends before its pixels");
    GBytes *bytes = parts->pdata[index];
    const json_t *shape = json_object_get(fields, "shape"), *size = json_object_get(fields, "size");
    if (size && message_whole_number(size, MESSAGE_MAX_FRAMES) != (gint64)g_bytes_get_size(bytes))
        return RETICLE_FAIL(
            error, DAMAGED,
            "it is cut off or damaged: its header announces a size of %.0f bytes, and %zu came",
            json_number_value(size), g_bytes_get_size(bytes));
    if (!read_type(fields, &message->array, error) ||
        !read_encoding(fields, &message->array, error))
        return false;
    return message_set_array(message, g_bytes_ref(bytes), json_array_get(shape, 0),
                             json_array_get(shape, 1), error);
}

/* Looks for the mask among a start message's tables. The parts after the tables are an appendix
 * that the user has set, and may hold anything. */
static bool read_mask(Message *message, const GPtrArray *parts, ReticleError *error)
{
    for (guint index = 2; index + 1 < parts->len; index++) {
        g_autoptr(json_t) description = read_json(parts, index, NULL);
        if (!g_str_has_prefix(text_of(description, "htype"), "dpixelmask-"))
            continue;
        /* A recorded stream may have the description without its table. */
        g_autoptr(json_t) next_description = read_json(parts, index + 1, NULL);
        if (next_description || g_bytes_get_size(parts->pdata[index + 1]) == 0)
            return true;
        if (!read_array(message, description, parts, index + 1, error))
            return RETICLE_FAIL_IN(error, "the pixel mask");
        return true;
    }
    return true;
}

/* Returns the number of frames that a configuration plans, or 0 if it does not say. */
static guint64 count_planned(const json_t *configuration)
{
    const json_t *triggers = json_object_get(configuration, "ntrigger");
    const gint64 n_triggers = triggers ? message_whole_number(triggers, G_MAXINT32) : 1;
    if (n_triggers <= 0)
        return 0;
    /* In the two enable modes each trigger gives one frame, whatever nimages says. */
    const char *mode = text_of(configuration, "trigger_mode");
    if (g_str_equal(mode, "inte") || g_str_equal(mode, "exte"))
        return triggers ? (guint64)n_triggers : 0;
    /* In this mode a trigger ends one frame and begins the next, unless triggers are skipped. */
    if (g_str_equal(mode, "eies")) {
        const bool skips =
            json_number_value(json_object_get(configuration, "ntriggers_skipped")) > 0;
        return skips ? 0 : (guint64)n_triggers - 1;
    }
    const gint64 n_images =
        message_whole_number(json_object_get(configuration, "nimages"), G_MAXUINT32);
    if (n_images <= 0 || n_images * n_triggers > MESSAGE_MAX_FRAMES)
        return 0;
    return (guint64)(n_images * n_triggers);
}

static bool read_start(Message *message, const json_t *first, const GPtrArray *parts,
                       ReticleError *error)
{
    /* The series begins even if the configuration turns out to be damaged. */
    message->kind = MESSAGE_START;
    const char *detail = text_of(first, "header_detail");
    const bool has_tables = g_str_equal(detail, "all");
    const bool has_configuration = has_tables || g_str_equal(detail, "basic");
    g_autoptr(json_t) configuration =
        has_configuration ? read_json(parts, 1, error) : json_object();
    if (!configuration)
        return false;
    message_set_start(message, configuration, 1);
    experiment_read(message->metadata, configuration, 1);
    const char *date = text_of(configuration, "data_collection_date");
    message->arm_date = *date ? g_strdup(date) : NULL;
    message->n_planned = count_planned(configuration);
    return !has_tables || read_mask(message, parts, error);
}

static bool read_image(Message *message, const json_t *first, const GPtrArray *parts,
                       ReticleError *error)
{
    if (!message_set_image(message, first, "frame", error))
        return false;
    g_autoptr(json_t) description = read_json(parts, 1, error);
    if (!description || !read_array(message, description, parts, 2, error))
        return false;
    g_autoptr(json_t) times = read_json(parts, 3, NULL);
    /* A time that is absent reads as -1, which is GST_CLOCK_TIME_NONE. */
    message->start_time =
        (GstClockTime)message_whole_number(json_object_get(times, "start_time"), G_MAXINT64 / 2);
    message->exposure =
        (GstClockTime)message_whole_number(json_object_get(times, "real_time"), G_MAXINT64 / 2);
    return true;
}

bool v1_parse(Message *message, const GPtrArray *parts, ReticleError *error)
{
    g_autoptr(json_t) first = read_json(parts, 0, error);
    if (!first)
        return false;
    const char *type = text_of(first, "htype");
    message_set_series(message, json_object_get(first, "series"), NULL);
    if (g_str_has_prefix(type, "dheader-"))
        return read_start(message, first, parts, error);
    if (g_str_has_prefix(type, "dimage-"))
        return read_image(message, first, parts, error);
    if (g_str_has_prefix(type, "dseries_end-"))
        message->kind = MESSAGE_END;
    if (!*type)
        return RETICLE_FAIL(error, DAMAGED, "the message is JSON with no htype");
    return true;
}
