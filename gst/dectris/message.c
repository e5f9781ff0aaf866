/* Fills the fields of a message that both versions of the stream have. */
#include "message.h"

#include <math.h>

#include "meta/series.h"

void message_clear(Message *message)
{
    g_clear_pointer(&message->series, g_free);
    g_clear_pointer(&message->unique_id, g_free);
    g_clear_pointer(&message->arm_date, g_free);
    g_clear_pointer(&message->array.bytes, g_bytes_unref);
    g_clear_pointer(&message->channel, g_free);
    gst_clear_buffer(&message->buffer);
    gst_clear_structure(&message->metadata);
}

void message_free(Message *message)
{
    message_clear(message);
    g_free(message);
}

const char *message_kind_name(const Message *message)
{
    static const char *const names[] = {[MESSAGE_OTHER] = "other",
                                        [MESSAGE_START] = "start",
                                        [MESSAGE_IMAGE] = "image",
                                        [MESSAGE_END] = "end"};
    return names[message->kind];
}

gint64 message_whole_number(const json_t *number, gint64 max)
{
    const double value = json_number_value(number);
    if (!json_is_number(number) || !(value >= 0 && value <= (double)max) || value != floor(value))
        return -1;
    return json_is_integer(number) ? json_integer_value(number) : (gint64)value;
}

void message_set_series(Message *message, const json_t *id, const char *unique_id)
{
    message->has_series_id = json_is_integer(id);
    message->series_id = (guint64)json_integer_value(id);
    message->unique_id = unique_id && *unique_id ? g_strdup(unique_id) : NULL;
    message->series = g_strdup_printf("%" G_GINT64_FORMAT "%s%s", (gint64)message->series_id,
                                      message->unique_id ? " " : "",
                                      message->unique_id ? message->unique_id : "");
}

char *message_make_run_id(const Message *message)
{
    if (message->unique_id)
        return g_strdup(message->unique_id);
    if (message->arm_date)
        return g_strdup_printf("series %s of %s", message->series, message->arm_date);
    return g_uuid_string_random();
}

void message_set_start(Message *message, const json_t *fields, int version)
{
    message->kind = MESSAGE_START;
    message->metadata = gst_structure_new_empty(GST_RETICLE_SERIES_START);
    for (const GstReticleQuantity *quantity = gst_reticle_quantities(); quantity->field;
         quantity++) {
        const json_t *number = json_object_get(fields, quantity->stream_names[version - 1]);
        if (json_is_number(number))
            gst_structure_set(message->metadata, quantity->field, G_TYPE_DOUBLE,
                              json_number_value(number), NULL);
    }
}

bool message_set_image(Message *message, const json_t *fields, const char *name,
                       ReticleError *error)
{
    message->kind = MESSAGE_IMAGE;
    message->frame = message_whole_number(json_object_get(fields, name), MESSAGE_MAX_FRAMES);
    if (message->frame < 0)
        return RETICLE_FAIL(error, DAMAGED,
                            "an image's %s is no whole number from 0 to %" G_GINT64_FORMAT, name,
                            MESSAGE_MAX_FRAMES);
    return true;
}

bool message_set_array(Message *message, GBytes *bytes, const json_t *width, const json_t *height,
                       ReticleError *error)
{
    message->array.bytes = bytes;
    const gint64 columns = message_whole_number(width, MESSAGE_MAX_FRAMES),
                 rows = message_whole_number(height, MESSAGE_MAX_FRAMES);
    if (columns < 0 || rows < 0)
        return RETICLE_FAIL(error, DAMAGED, "its shape is not two whole numbers of a likely size");
    return array_set_size(&message->array, columns, rows, error);
}
