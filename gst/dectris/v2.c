/* SIMPLON's stream V2: each message is one CBOR map. */
#include "cbortree.h"

#define TAG_SELF_DESCRIBED 55799
#define TAG_ARRAY 40
#define TAG_COMPRESSED 56500

/* RFC 8746. */
static bool read_type(gint64 tag, ReticleFormat *format, ReticlePacked *packed, ReticleError *error)
{
    static const struct {
        int little_endian, big_endian;
    } tags[RETICLE_N_FORMATS] = {{64, 68}, {69, 65}, {70, 66}, {72, 72},
                                 {77, 73}, {78, 74}, {85, 81}, {86, 82}};
    for (int i = 0; i < RETICLE_N_FORMATS; i++) {
        *format = (ReticleFormat)i;
        packed->big_endian = tag == tags[i].big_endian;
        if (tag == tags[i].little_endian || packed->big_endian)
            return true;
    }
    return RETICLE_FAIL(error, DAMAGED,
                        "its pixels have tag %" G_GINT64_FORMAT ", which is no type that is read",
                        tag);
}

/* [algorithm, modifier, bytes] */
static bool read_compression(const json_t *triple, ReticleFormat format, ReticlePacked *packed,
                             ReticleError *error)
{
    const char *algorithm = json_string_value(json_array_get(triple, 0));
    const gint64 modifier = message_count(json_array_get(triple, 1), G_MAXINT);
    packed->packing = g_strcmp0(algorithm, "bslz4") == 0    ? RETICLE_PACKING_BSLZ4
                      : g_strcmp0(algorithm, "bszstd") == 0 ? RETICLE_PACKING_BSZSTD
                                                            : RETICLE_PACKING_LZ4;
    if (packed->packing == RETICLE_PACKING_LZ4)
        return g_strcmp0(algorithm, "lz4") == 0 ||
               RETICLE_FAIL(error, DAMAGED,
                            "its compression \"%.40s\" is none of bslz4, bszstd and lz4",
                            algorithm ? algorithm : "");
    return modifier == (gint64)reticle_format_info(format)->size ||
           RETICLE_FAIL(error, DAMAGED,
                        "it is shuffled for an element size of %" G_GINT64_FORMAT
                        ", and its pixels have %zu bytes",
                        modifier, reticle_format_info(format)->size);
}

static bool read_array(Message *message, const json_t *value, GBytes *bytes, ReticleError *error)
{
    gint64 outer_tag, type_tag, tag;
    const json_t *pair = cbor_tree_untag(value, &outer_tag), *shape = json_array_get(pair, 0),
                 *content = cbor_tree_untag(json_array_get(pair, 1), &type_tag),
                 *compressed = cbor_tree_untag(content, &tag);
    if (outer_tag != TAG_ARRAY || json_array_size(shape) != 2 || !content)
        return RETICLE_FAIL(error, DAMAGED, "its pixels are no typed array of two dimensions");
    ReticleFormat format;
    if (!read_type(type_tag, &format, &message->array.packed, error) ||
        (tag == TAG_COMPRESSED &&
         !read_compression(compressed, format, &message->array.packed, error)))
        return false;
    GBytes *pixels =
        cbor_tree_bytes(tag == TAG_COMPRESSED ? json_array_get(compressed, 2) : content, bytes);
    return pixels ? message_set_array(message, pixels, json_array_get(shape, 1),
                                      json_array_get(shape, 0), format, error)
                  : RETICLE_FAIL(error, DAMAGED, "its pixels are not one byte string");
}

/* In a map from names to arrays. */
static const json_t *find_channel(json_t *channels, const char *asked)
{
    guint64 index = 0;
    if (asked && (json_object_get(channels, asked) ||
                  !g_ascii_string_to_unsigned(asked, 10, 0, G_MAXUINT16, &index, NULL)))
        return json_object_get(channels, asked);
    void *entry = json_object_iter(channels);
    for (; entry && index > 0; index--)
        entry = json_object_iter_next(channels, entry);
    return json_object_iter_value(entry);
}

static bool fail_channel(json_t *channels, const char *asked, ReticleError *error)
{
    if (json_object_size(channels) == 0)
        return RETICLE_FAIL(error, DAMAGED, "it has no data");
    g_autoptr(GString) names = g_string_new(NULL);
    for (void *entry = json_object_iter(channels); entry;
         entry = json_object_iter_next(channels, entry))
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", json_object_iter_key(entry));
    return RETICLE_FAIL(error, INVALID, "channel \"%s\" is none of %s", asked, names->str);
}

/* [numerator, denominator] seconds */
static GstClockTime time_of(const json_t *ratio)
{
    const gint64 numerator = message_count(json_array_get(ratio, 0), G_MAXINT64 / 2),
                 denominator = message_count(json_array_get(ratio, 1), G_MAXINT64 / 2);
    return numerator >= 0 && denominator > 0
               ? gst_util_uint64_scale_round((guint64)numerator, GST_SECOND, (guint64)denominator)
               : GST_CLOCK_TIME_NONE;
}

static bool read_image(Message *message, const json_t *fields, GBytes *bytes, const char *channel,
                       ReticleError *error)
{
    if (!message_read_frame(message, fields, "image_id", error))
        return false;
    message->start_time = time_of(json_object_get(fields, "start_time"));
    message->exposure = time_of(json_object_get(fields, "real_time"));
    json_t *channels = json_object_get(fields, "data");
    const json_t *array = find_channel(channels, channel);
    return array ? read_array(message, array, bytes, error)
                 : fail_channel(channels, channel, error);
}

static bool read_start(Message *message, const json_t *fields, GBytes *bytes, const char *channel,
                       ReticleError *error)
{
    message->kind = MESSAGE_START;
    message_read_facts(message, fields, 2);
    message->n_planned = (guint64)MAX(
        message_count(json_object_get(fields, "number_of_images"), MESSAGE_MAX_FRAMES), 0);
    const json_t *mask = find_channel(json_object_get(fields, "pixel_mask"), channel),
                 *error_value = json_object_get(fields, "error_value");
    if (json_is_integer(error_value))
        gst_structure_set(message->facts, "error-value", G_TYPE_INT64,
                          (gint64)json_integer_value(error_value), NULL);
    return !mask || read_array(message, mask, bytes, error) ||
           RETICLE_FAIL_IN(error, "the pixel mask");
}

bool message_parse_v2(Message *message, GBytes *bytes, const char *channel, ReticleError *error)
{
    bool whole;
    g_autoptr(json_t) tree = cbor_tree_read(bytes, &whole, error);
    gint64 tag;
    const json_t *content = cbor_tree_untag(tree, &tag),
                 *fields = tag == TAG_SELF_DESCRIBED ? content : tree;
    const char *type = json_string_value(json_object_get(fields, "type")),
               *unique = json_string_value(json_object_get(fields, "series_unique_id"));
    if (!whole) {
        /* What came before the damage may still name the frame. */
        message->frame = message_count(json_object_get(fields, "image_id"), MESSAGE_MAX_FRAMES);
        return false;
    }
    if (!type)
        return RETICLE_FAIL(error, DAMAGED, "the CBOR message is no map with a type");
    message->series =
        g_strdup_printf("%" G_GINT64_FORMAT "%s%s",
                        (gint64)json_integer_value(json_object_get(fields, "series_id")),
                        unique ? " " : "", unique ? unique : "");
    if (g_str_equal(type, "start"))
        return read_start(message, fields, bytes, channel, error);
    if (g_str_equal(type, "image"))
        return read_image(message, fields, bytes, channel, error);
    if (g_str_equal(type, "end"))
        message->kind = MESSAGE_END;
    return true;
}
