#include "json.h"

#include "meta/resultmeta.h"

static gboolean add_field(GQuark field, const GValue *value, gpointer object)
{
    json_t *json = results_value(value);
    json_object_set_new(object, g_quark_to_string(field), json ? json : json_null());
    return TRUE;
}

json_t *results_value(const GValue *value)
{
    if (G_VALUE_HOLDS_DOUBLE(value))
        return json_real(g_value_get_double(value));
    if (G_VALUE_HOLDS_UINT64(value))
        return g_value_get_uint64(value) <= G_MAXINT64
                   ? json_integer((json_int_t)g_value_get_uint64(value))
                   : NULL;
    if (G_VALUE_HOLDS_INT(value))
        return json_integer(g_value_get_int(value));
    if (G_VALUE_HOLDS_BOOLEAN(value))
        return json_boolean(g_value_get_boolean(value));
    if (G_VALUE_HOLDS_STRING(value))
        return json_string(g_value_get_string(value));
    if (GST_VALUE_HOLDS_STRUCTURE(value)) {
        json_t *object = json_object();
        gst_structure_foreach(gst_value_get_structure(value), add_field, object);
        return object;
    }
    if (GST_VALUE_HOLDS_ARRAY(value)) {
        json_t *array = json_array();
        for (guint i = 0; i < gst_value_array_get_size(value); i++)
            json_array_append_new(array, results_value(gst_value_array_get_value(value, i)));
        return array;
    }
    g_autofree char *text = gst_value_serialize(value);
    return json_string(text);
}

json_t *results_to_json(GstBuffer *buffer, guint64 frame)
{
    json_t *line = json_object();
    /* A result's own frame and time replace these, in place. */
    g_autoptr(GstStructure) start = gst_reticle_result_new("resultjson", frame, buffer);
    gst_structure_foreach(start, add_field, line);
    for (int kind = 0; kind < GST_RETICLE_N_METAS; kind++) {
        const GstStructure *fields = gst_reticle_meta_get(buffer, (GstReticleMetaKind)kind);
        if (fields && kind != GST_RETICLE_META_SHADOW)
            gst_structure_foreach(fields, add_field, line);
    }
    return line;
}

json_t *results_text(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}
