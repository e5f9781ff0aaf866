#include "message.h"

#include <math.h>

#include "meta/series.h"

bool message_parse(Message *message, const GPtrArray *parts, const char *channel,
                   ReticleError *error)
{
    *message =
        (Message){.frame = -1, .start_time = GST_CLOCK_TIME_NONE, .exposure = GST_CLOCK_TIME_NONE};
    gsize size;
    const guint8 *first = g_bytes_get_data(parts->pdata[0], &size);
    if (size == 0)
        return RETICLE_FAIL(error, DAMAGED, "the message is empty");
    /* CBOR begins with a map or a tag, and no JSON text with such a byte. */
    if (first[0] >= 0xa0 && first[0] < 0xe0)
        return message_parse_v2(message, parts->pdata[0], channel, error);
    if (channel && !g_str_equal(channel, "0"))
        return RETICLE_FAIL(
            error, INVALID,
            "channel \"%s\" is set, but a V1 stream has only one; use the detector's V2 port",
            channel);
    return message_parse_v1(message, parts, error);
}

void message_clear(Message *message)
{
    g_clear_pointer(&message->series, g_free);
    g_clear_pointer(&message->array.bytes, g_bytes_unref);
    gst_clear_structure(&message->facts);
}

gint64 message_count(const json_t *number, gint64 most)
{
    const double value = json_number_value(number);
    if (!json_is_number(number) || !(value >= 0 && value <= (double)most) || value != floor(value))
        return -1;
    return json_is_integer(number) ? json_integer_value(number) : (gint64)value;
}

void message_read_facts(Message *message, const json_t *fields, int version)
{
    message->facts = gst_structure_new_empty(GST_RETICLE_SERIES_START);
    for (const GstReticleQuantity *quantity = gst_reticle_quantities(); quantity->field;
         quantity++) {
        const json_t *number = json_object_get(fields, quantity->stream_names[version - 1]);
        if (json_is_number(number))
            gst_structure_set(message->facts, quantity->field, G_TYPE_DOUBLE,
                              json_number_value(number), NULL);
    }
}

bool message_read_frame(Message *message, const json_t *fields, const char *name,
                        ReticleError *error)
{
    message->kind = MESSAGE_IMAGE;
    message->frame = message_count(json_object_get(fields, name), MESSAGE_MAX_FRAMES);
    return message->frame >= 0 ||
           RETICLE_FAIL(error, DAMAGED,
                        "an image's %s is no whole number from 0 to %" G_GINT64_FORMAT, name,
                        MESSAGE_MAX_FRAMES);
}

bool message_set_array(Message *message, GBytes *bytes, const json_t *width, const json_t *height,
                       ReticleFormat format, ReticleError *error)
{
    Array *array = &message->array;
    array->bytes = bytes;
    const gint64 columns = message_count(width, MESSAGE_MAX_FRAMES),
                 rows = message_count(height, MESSAGE_MAX_FRAMES);
    if (columns < 0 || rows < 0)
        return RETICLE_FAIL(error, DAMAGED, "its shape is not two whole numbers of a likely size");
    if (!reticle_image_check_size(columns, rows, error)) {
        error->code = RETICLE_ERROR_DAMAGED;
        return false;
    }
    array->layout = (GstReticleLayout){.media = GST_RETICLE_MEDIA_SCALAR,
                                       .format = format,
                                       .width = (int)columns,
                                       .height = (int)rows,
                                       .channels = 1,
                                       .fps_d = 1,
                                       .sentinel = reticle_sentinel_default(format)};
    array->packed.n_elements = gst_reticle_layout_pixels(&array->layout);
    array->packed.element_size = gst_reticle_layout_pixel_size(&array->layout);
    array->packed.big_endian &= array->packed.element_size > 1;
    return reticle_packed_check(&array->packed, g_bytes_get_data(bytes, NULL),
                                g_bytes_get_size(bytes), error);
}
