/* Parses version 2 of the SIMPLON stream, in which each message is one CBOR map. */
#include "v2.h"

#include "cbortree.h"
#include "experiment.h"

/* CBOR tags: the optional marker at the start of a message (RFC 8949), a row-major array of several
 * dimensions (RFC 8746), and DECTRIS's compressed byte string. */
#define TAG_SELF_DESCRIBED 55799
#define TAG_ARRAY 40
#define TAG_COMPRESSED 56500

/* `tag` is that of a typed array of RFC 8746. */
static bool read_type(gint64 tag, Array *array, ReticleError *error)
{
    static const struct {
        int type, little_endian_tag, big_endian_tag;
    } types[] = {{RETICLE_FORMAT_U8, 64, 68},  {RETICLE_FORMAT_U16, 69, 65},
                 {RETICLE_FORMAT_U32, 70, 66}, {RETICLE_FORMAT_S8, 72, 72},
                 {RETICLE_FORMAT_S16, 77, 73}, {RETICLE_FORMAT_S32, 78, 74},
                 {ARRAY_INT64, 71, 67},        {ARRAY_INT64, 79, 75},
                 {RETICLE_FORMAT_F32, 85, 81}, {RETICLE_FORMAT_F64, 86, 82}};
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        if (tag == types[i].little_endian_tag || tag == types[i].big_endian_tag) {
            array->type = types[i].type;
            array->packed.big_endian = tag == types[i].big_endian_tag;
            return true;
        }
    }
    return RETICLE_FAIL(error, DAMAGED,
                        "its pixels have tag %" G_GINT64_FORMAT ", which is no type that is read",
                        tag);
}

/* `triple` is [algorithm, modifier, bytes]. For bitshuffle, the modifier is the size of the
 * elements that were shuffled, which need not be the pixels. */
static bool read_compression(const json_t *triple, Array *array, ReticleError *error)
{
    const char *algorithm = json_string_value(json_array_get(triple, 0));
    if (g_strcmp0(algorithm, "lz4") == 0) {
        array->packed.packing = RETICLE_PACKING_LZ4;
        return true;
    }
    if (g_strcmp0(algorithm, "bslz4") == 0)
        array->packed.packing = RETICLE_PACKING_BSLZ4;
    else if (g_strcmp0(algorithm, "bszstd") == 0)
        array->packed.packing = RETICLE_PACKING_BSZSTD;
    else
        return RETICLE_FAIL(error, DAMAGED,
                            "its compression \"%.40s\" is none of bslz4, bszstd and lz4",
                            algorithm ? algorithm : "");
    const gint64 modifier = message_whole_number(json_array_get(triple, 1), G_MAXINT);
    if (modifier <= 0)
        return RETICLE_FAIL(error, DAMAGED,
                            "its compression gives no element size for the shuffle");
    array->shuffle_size = (size_t)modifier;
    return true;
}

/* `value` is TAG_ARRAY([[rows, columns], type tag(content)]), where the content is a byte string or
 * TAG_COMPRESSED(triple). `bytes` is the whole message. */
static bool read_array(Message *message, const json_t *value, GBytes *bytes, ReticleError *error)
{
    gint64 outer_tag, type_tag, content_tag;
    const json_t *pair = cbor_tree_untag(value, &outer_tag);
    const json_t *shape = json_array_get(pair, 0);
    const json_t *content = cbor_tree_untag(json_array_get(pair, 1), &type_tag);
    if (outer_tag != TAG_ARRAY || json_array_size(shape) != 2 || !content)
        return RETICLE_FAIL(error, DAMAGED, "its pixels are no typed array of two dimensions");
    if (!read_type(type_tag, &message->array, error))
        return false;
    const json_t *triple = cbor_tree_untag(content, &content_tag);
    if (content_tag == TAG_COMPRESSED) {
        if (!read_compression(triple, &message->array, error))
            return false;
        content = json_array_get(triple, 2);
    }
    GBytes *pixels = cbor_tree_bytes(content, bytes);
    if (!pixels)
        return RETICLE_FAIL(error, DAMAGED, "its pixels are no byte string");
    return message_set_array(message, pixels, json_array_get(shape, 1), json_array_get(shape, 0),
                             error);
}

/* Returns whether `requested` is an index, as NULL is for the first channel. */
static bool parse_index(const char *requested, guint64 *index)
{
    *index = 0;
    return !requested || g_ascii_string_to_unsigned(requested, 10, 0, G_MAXUINT16, index, NULL);
}

/* Returns the key of a channel in a map from channel names to arrays, or NULL. `requested` is a
 * name, an index, or NULL for the first. */
static const char *find_channel(json_t *channels, const char *requested)
{
    guint64 index;
    if (requested && json_object_get(channels, requested))
        return requested;
    if (!parse_index(requested, &index))
        return NULL;
    void *entry = json_object_iter(channels);
    for (; entry && index > 0; index--)
        entry = json_object_iter_next(channels, entry);
    return json_object_iter_key(entry);
}

/* Returns the name of the channel whose mask to take from a start message, or NULL. An index counts
 * in `channels`, which has the order of an image's data. The masks may be in any order, and may
 * include those of channels that are switched off. */
static const char *find_mask_channel(const json_t *fields, const char *requested)
{
    json_t *masks = json_object_get(fields, "pixel_mask");
    const json_t *names = json_object_get(fields, "channels");
    if (json_array_size(names) == 0)
        return find_channel(masks, requested);
    guint64 index;
    if ((requested && json_object_get(masks, requested)) || !parse_index(requested, &index))
        return requested;
    return json_string_value(json_array_get(names, index));
}

static bool fail_channel(json_t *channels, const char *requested, ReticleError *error)
{
    if (json_object_size(channels) == 0)
        return RETICLE_FAIL(error, DAMAGED, "it has no data");
    g_autoptr(GString) names = g_string_new(NULL);
    for (void *entry = json_object_iter(channels); entry;
         entry = json_object_iter_next(channels, entry))
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", json_object_iter_key(entry));
    return RETICLE_FAIL(error, INVALID, "channel \"%s\" is none of %s", requested, names->str);
}

/* `ratio` is a time in seconds, as [numerator, denominator]. */
static GstClockTime time_of(const json_t *ratio)
{
    const gint64 numerator = message_whole_number(json_array_get(ratio, 0), G_MAXINT64 / 2),
                 denominator = message_whole_number(json_array_get(ratio, 1), G_MAXINT64 / 2);
    if (numerator < 0 || denominator <= 0)
        return GST_CLOCK_TIME_NONE;
    return gst_util_uint64_scale_round((guint64)numerator, GST_SECOND, (guint64)denominator);
}

static bool read_image(Message *message, const json_t *fields, GBytes *bytes, const char *channel,
                       ReticleError *error)
{
    if (!message_set_image(message, fields, "image_id", error))
        return false;
    message->start_time = time_of(json_object_get(fields, "start_time"));
    message->exposure = time_of(json_object_get(fields, "real_time"));
    json_t *channels = json_object_get(fields, "data");
    message->channel = g_strdup(find_channel(channels, channel));
    if (!message->channel)
        return fail_channel(channels, channel, error);
    return read_array(message, json_object_get(channels, message->channel), bytes, error);
}

/* DECTRIS's start message has no detector_distance, which only other senders add. The distance is
 * the component of the detector's translation along the beam, in metres. */
static void read_distance(Message *message, const json_t *fields)
{
    const json_t *translation = json_object_get(fields, "detector_translation"),
                 *along_beam = json_array_get(translation, 2);
    if (json_number_value(json_object_get(fields, "detector_distance")) <= 0 &&
        json_array_size(translation) == 3 && json_is_number(along_beam))
        gst_structure_set(message->metadata, "distance", G_TYPE_DOUBLE,
                          json_number_value(along_beam), NULL);
}

static bool read_start(Message *message, const json_t *fields, GBytes *bytes, const char *channel,
                       ReticleError *error)
{
    message_set_start(message, fields, 2);
    read_distance(message, fields);
    experiment_read(message->metadata, fields, 2);
    gint64 tag;
    message->arm_date =
        g_strdup(json_string_value(cbor_tree_untag(json_object_get(fields, "arm_date"), &tag)));
    message->n_planned = (guint64)MAX(
        message_whole_number(json_object_get(fields, "number_of_images"), MESSAGE_MAX_FRAMES), 0);
    const json_t *error_value = json_object_get(fields, "error_value");
    if (json_is_integer(error_value))
        gst_structure_set(message->metadata, "error-value", G_TYPE_INT64,
                          (gint64)json_integer_value(error_value), NULL);
    message->channel = g_strdup(find_mask_channel(fields, channel));
    if (!message->channel)
        return true;
    const json_t *mask = json_object_get(json_object_get(fields, "pixel_mask"), message->channel);
    if (mask && !read_array(message, mask, bytes, error))
        return RETICLE_FAIL_IN(error, "the pixel mask");
    return true;
}

bool v2_parse(Message *message, GBytes *bytes, const char *channel, ReticleError *error)
{
    bool complete;
    g_autoptr(json_t) tree = cbor_tree_read(bytes, &complete, error);
    gint64 tag;
    const json_t *content = cbor_tree_untag(tree, &tag),
                 *fields = tag == TAG_SELF_DESCRIBED ? content : tree;
    const char *type = json_string_value(json_object_get(fields, "type")),
               *unique = json_string_value(json_object_get(fields, "series_unique_id"));
    if (!complete) {
        /* The fields before the damage may still give the frame's number, for the error. */
        message->frame =
            message_whole_number(json_object_get(fields, "image_id"), MESSAGE_MAX_FRAMES);
        return false;
    }
    if (!type)
        return RETICLE_FAIL(error, DAMAGED, "the CBOR message is no map with a type");
    message_set_series(message, json_object_get(fields, "series_id"), unique);
    if (g_str_equal(type, "start"))
        return read_start(message, fields, bytes, channel, error);
    if (g_str_equal(type, "image"))
        return read_image(message, fields, bytes, channel, error);
    if (g_str_equal(type, "end"))
        message->kind = MESSAGE_END;
    return true;
}
