/* The events of a detector series, and the table of its numeric metadata. */
#include "meta/series.h"

#include "meta/resultmeta.h"

const GstReticleQuantity *gst_reticle_quantities(void)
{
    static const GstReticleQuantity quantities[] = {
        {"beam-x", "detector/beam_center_x", "pixel", {"beam_center_x", "beam_center_x"}},
        {"beam-y", "detector/beam_center_y", "pixel", {"beam_center_y", "beam_center_y"}},
        {"distance", "detector/distance", "m", {"detector_distance", "detector_distance"}},
        {"pixel-size-x", "detector/x_pixel_size", "m", {"x_pixel_size", "pixel_size_x"}},
        {"pixel-size-y", "detector/y_pixel_size", "m", {"y_pixel_size", "pixel_size_y"}},
        {"wavelength",
         "beam/incident_wavelength",
         "angstrom",
         {"wavelength", "incident_wavelength"}},
        {"count-time", "detector/count_time", "s", {"count_time", "count_time"}},
        {"frame-time", "detector/frame_time", "s", {"frame_time", "frame_time"}},
        {"saturation-value",
         "detector/saturation_value",
         NULL,
         {"countrate_correction_count_cutoff", "saturation_value"}},
        {"underload-value",
         "detector/underload_value",
         NULL,
         {"underload_value", "underload_value"}},
        {0},
    };
    return quantities;
}

GstEvent *gst_reticle_series_start_new(GstStructure *metadata)
{
    double x, y, value;
    if (!gst_structure_get(metadata, "beam-x", G_TYPE_DOUBLE, &x, "beam-y", G_TYPE_DOUBLE, &y,
                           NULL) ||
        (x == 0 && y == 0))
        gst_structure_remove_fields(metadata, "beam-x", "beam-y", NULL);
    for (const GstReticleQuantity *quantity = gst_reticle_quantities(); quantity->field; quantity++)
        if (!g_str_has_prefix(quantity->field, "beam-") &&
            !g_str_equal(quantity->field, "underload-value") &&
            gst_structure_get_double(metadata, quantity->field, &value) && value <= 0)
            gst_structure_remove_field(metadata, quantity->field);
    return gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM_STICKY, metadata);
}

GstEvent *gst_reticle_series_end_new(guint64 missing)
{
    return gst_event_new_custom(
        GST_EVENT_CUSTOM_DOWNSTREAM,
        gst_structure_new(GST_RETICLE_SERIES_END, "missing", G_TYPE_UINT64, missing, NULL));
}

bool gst_reticle_series_end_parse(GstEvent *event, guint64 *missing)
{
    if (!gst_event_has_name(event, GST_RETICLE_SERIES_END))
        return false;
    if (missing && !gst_structure_get_uint64(gst_event_get_structure(event), "missing", missing))
        *missing = 0;
    return true;
}

GstEvent *gst_reticle_frames_missing_new(gint64 missing)
{
    return gst_event_new_custom(
        GST_EVENT_CUSTOM_DOWNSTREAM,
        gst_structure_new(GST_RETICLE_FRAMES_MISSING, "missing", G_TYPE_INT64, missing, NULL));
}

bool gst_reticle_frames_missing_parse(GstEvent *event, gint64 *missing)
{
    gint64 ignored;
    return gst_event_has_name(event, GST_RETICLE_FRAMES_MISSING) &&
           gst_structure_get_int64(gst_event_get_structure(event), "missing",
                                   missing ? missing : &ignored);
}

bool gst_reticle_series_flag(const GstStructure *metadata, const char *field)
{
    gboolean value;
    return metadata && gst_structure_get_boolean(metadata, field, &value) && value;
}

bool gst_reticle_series_check_same_geometry(const GstStructure *metadata, const GstStructure *other,
                                            ReticleError *error)
{
    /* Motors report slightly different positions for the same setting. This fraction of a beam
     * centre is a fifth of a pixel on the largest detectors. */
    const double tolerance = 1e-4;
    static const char *const fields[] = {"beam-x", "beam-y", "distance", "wavelength"};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        double value, other_value;
        if (gst_structure_get_double(metadata, fields[i], &value) &&
            gst_structure_get_double(other, fields[i], &other_value) &&
            ABS(value - other_value) > tolerance * ABS(value))
            return RETICLE_FAIL(
                error, INVALID, "%s is %g in a series of %s, and %g in one of %s", fields[i], value,
                GST_STR_NULL(gst_structure_get_string(metadata, "source")), other_value,
                GST_STR_NULL(gst_structure_get_string(other, "source")));
    }
    return true;
}

GstBuffer *gst_reticle_series_mask(const GstStructure *metadata, const GstReticleLayout *layout)
{
    const GValue *value = metadata ? gst_structure_get_value(metadata, "pixel-mask") : NULL;
    GstBuffer *mask = value && GST_VALUE_HOLDS_BUFFER(value) ? gst_value_get_buffer(value) : NULL;
    if (!mask || gst_buffer_get_size(mask) != gst_reticle_layout_pixels(layout) * sizeof(guint32))
        return NULL;
    return mask;
}

GstStructure *gst_reticle_series_metadata(GstPad *pad)
{
    for (guint i = 0;; i++) {
        g_autoptr(GstEvent) event =
            gst_pad_get_sticky_event(pad, GST_EVENT_CUSTOM_DOWNSTREAM_STICKY, i);
        if (!event)
            return NULL;
        if (gst_event_has_name(event, GST_RETICLE_SERIES_START))
            return gst_structure_copy(gst_event_get_structure(event));
    }
}

guint64 gst_reticle_series_frame_number(GstBuffer *buffer, guint64 fallback)
{
    const GstStructure *frame =
        buffer ? gst_reticle_meta_get(buffer, GST_RETICLE_META_FRAME) : NULL;
    if (frame)
        gst_structure_get_uint64(frame, "frame-id", &fallback);
    return fallback;
}

/* The row is for hdf5sink alone, so it has a meta of its own, which JSON leaves out. */
static const GstReticleResultType row_type = {"GstReticleRowMeta", .is_binary = true};

void gst_reticle_series_set_frame_row(GstBuffer *buffer, guint64 row)
{
    static gsize registered;
    if (g_once_init_enter(&registered)) {
        gst_reticle_result_type_register(&row_type);
        g_once_init_leave(&registered, 1);
    }
    g_autoptr(GstStructure) fields = gst_structure_new("row", "row", G_TYPE_UINT64, row, NULL);
    gst_reticle_result_attach(buffer, &row_type, fields);
}

guint64 gst_reticle_series_frame_row(GstBuffer *buffer, guint64 fallback)
{
    const GstStructure *fields = gst_reticle_result_get(buffer, &row_type);
    if (fields)
        gst_structure_get_uint64(fields, "row", &fallback);
    return fallback;
}

void gst_reticle_series_prefix_error(ReticleError *error, GstPad *pad, GstBuffer *buffer,
                                     guint64 fallback)
{
    reticle_error_prefix(error, "frame %" G_GUINT64_FORMAT,
                         gst_reticle_series_frame_number(buffer, fallback));

    g_autoptr(GstStructure) metadata = gst_reticle_series_metadata(pad);
    const char *source = metadata ? gst_structure_get_string(metadata, "source") : NULL;
    if (source)
        reticle_error_prefix(error, "%s", source);
}

void gst_reticle_series_set_frame_number(GstBuffer *buffer, guint64 number)
{
    g_autoptr(GstStructure) fields =
        gst_structure_new("frame", "frame-id", G_TYPE_UINT64, number, NULL);
    gst_reticle_meta_set(buffer, GST_RETICLE_META_FRAME, fields);
}

static const struct {
    const char *name;
    glong offset;
} selection_fields[] = {
    {"first-frame", offsetof(GstReticleSelection, first)},
    {"frame-step", offsetof(GstReticleSelection, step)},
    {"end", offsetof(GstReticleSelection, end)},
    {"shard", offsetof(GstReticleSelection, shard)},
    {"shards", offsetof(GstReticleSelection, n_shards)},
    {"start", offsetof(GstReticleSelection, start)},
    {"stop", offsetof(GstReticleSelection, stop)},
};

bool gst_reticle_selection_is_valid(const GstReticleSelection *selection)
{
    const guint64 limit = GST_RETICLE_FRAME_NUMBER_LIMIT;
    for (size_t i = 0; i < G_N_ELEMENTS(selection_fields); i++)
        if (G_STRUCT_MEMBER(guint64, selection, selection_fields[i].offset) > limit)
            return false;
    return selection->step > 0 && selection->shard < selection->n_shards &&
           selection->step <= (limit - 1) / selection->n_shards &&
           selection->first + selection->shard * selection->step < limit;
}

void gst_reticle_series_set_selection(GstStructure *metadata, const GstReticleSelection *selection)
{
    g_autoptr(GstStructure) fields = gst_structure_new_empty("selection");
    for (size_t i = 0; i < G_N_ELEMENTS(selection_fields); i++)
        gst_structure_set(fields, selection_fields[i].name, G_TYPE_UINT64,
                          G_STRUCT_MEMBER(guint64, selection, selection_fields[i].offset), NULL);
    gst_structure_set(metadata, "selection", GST_TYPE_STRUCTURE, fields, NULL);
}

GstReticleSelection gst_reticle_series_selection(const GstStructure *metadata)
{
    const guint64 limit = GST_RETICLE_FRAME_NUMBER_LIMIT;
    const GstReticleSelection everything = {.step = 1, .end = limit, .n_shards = 1, .stop = limit};
    g_autoptr(GstStructure) fields = NULL;
    if (!metadata || !gst_structure_get(metadata, "selection", GST_TYPE_STRUCTURE, &fields, NULL) ||
        !fields)
        return everything;
    GstReticleSelection selection = everything;
    for (size_t i = 0; i < G_N_ELEMENTS(selection_fields); i++)
        gst_structure_get_uint64(fields, selection_fields[i].name,
                                 G_STRUCT_MEMBER_P(&selection, selection_fields[i].offset));
    return gst_reticle_selection_is_valid(&selection) ? selection : everything;
}

GstReticleFrameRange gst_reticle_selection_range(const GstReticleSelection *selection, guint64 low,
                                                 guint64 high)
{
    const guint64 first = selection->first + selection->shard * selection->step,
                  step = selection->step * selection->n_shards;
    return gst_reticle_frame_range(first + gst_reticle_frame_range(first, low, step).count * step,
                                   high, step);
}
