#include "meta/series.h"

#include "base/errors.h"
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
        {0},
    };
    return quantities;
}

GstEvent *gst_reticle_series_start_new(GstStructure *facts)
{
    double x, y, value;
    if (!gst_structure_get(facts, "beam-x", G_TYPE_DOUBLE, &x, "beam-y", G_TYPE_DOUBLE, &y, NULL) ||
        (x == 0 && y == 0))
        gst_structure_remove_fields(facts, "beam-x", "beam-y", NULL);
    for (const GstReticleQuantity *quantity = gst_reticle_quantities(); quantity->field; quantity++)
        if (!g_str_has_prefix(quantity->field, "beam-") &&
            gst_structure_get_double(facts, quantity->field, &value) && value <= 0)
            gst_structure_remove_field(facts, quantity->field);
    return gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM_STICKY, facts);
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
    gint64 unwanted;
    return gst_event_has_name(event, GST_RETICLE_FRAMES_MISSING) &&
           gst_structure_get_int64(gst_event_get_structure(event), "missing",
                                   missing ? missing : &unwanted);
}

bool gst_reticle_series_says(const GstStructure *facts, const char *field)
{
    gboolean value;
    return facts && gst_structure_get_boolean(facts, field, &value) && value;
}

GstBuffer *gst_reticle_series_mask(const GstStructure *facts, const GstReticleLayout *layout)
{
    const GValue *value = facts ? gst_structure_get_value(facts, "pixel-mask") : NULL;
    GstBuffer *mask = value && GST_VALUE_HOLDS_BUFFER(value) ? gst_value_get_buffer(value) : NULL;
    return mask && gst_buffer_get_size(mask) == gst_reticle_layout_pixels(layout) * sizeof(guint32)
               ? mask
               : NULL;
}

GstStructure *gst_reticle_series_facts(GstPad *pad)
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

guint64 gst_reticle_series_frame_number(GstBuffer *buffer, guint64 count)
{
    const GstStructure *frame =
        buffer ? gst_reticle_meta_get(buffer, GST_RETICLE_META_FRAME) : NULL;
    if (frame)
        gst_structure_get_uint64(frame, "frame-id", &count);
    return count;
}

void gst_reticle_series_name_frame(ReticleError *error, GstPad *pad, GstBuffer *buffer,
                                   guint64 count)
{
    reticle_error_prefix(error, "frame %" G_GUINT64_FORMAT,
                         gst_reticle_series_frame_number(buffer, count));

    g_autoptr(GstStructure) facts = gst_reticle_series_facts(pad);
    const char *source = facts ? gst_structure_get_string(facts, "source") : NULL;
    if (source)
        reticle_error_prefix(error, "%s", source);
}

void gst_reticle_series_number_frame(GstBuffer *buffer, guint64 number)
{
    g_autoptr(GstStructure) fields =
        gst_structure_new("frame", "frame-id", G_TYPE_UINT64, number, NULL);
    gst_reticle_meta_set(buffer, GST_RETICLE_META_FRAME, fields);
}

GParamSpec *gst_reticle_skip_damaged_spec(GParamFlags flags)
{
    return g_param_spec_boolean("skip-damaged", "Skip damaged frames",
                                "Warn of a damaged frame and count it as missing, instead of "
                                "failing. Set on a source, it holds downstream too",
                                FALSE, flags);
}

void gst_reticle_warn_of_skip(gpointer element, ReticleError *error)
{
    reticle_error_prefix(error, "skipped");
    gst_reticle_post_warning(element, error);
}

bool gst_reticle_source_announce(GstBaseSrc *source, GstReticleLayout *current,
                                 const GstReticleLayout *layout, ReticleError *error)
{
    if (layout->media == current->media && gst_reticle_layout_same_shape(layout, current) &&
        reticle_sentinel_equal(layout->sentinel, current->sentinel) &&
        layout->fps_n == current->fps_n && layout->fps_d == current->fps_d)
        return true;
    g_autoptr(GstCaps) own = gst_reticle_layout_to_caps(layout);
    /* A caps filter may add a sentinel. */
    g_autoptr(GstCaps) caps = gst_pad_peer_query_caps(GST_BASE_SRC_PAD(source), own);
    if (gst_caps_is_empty(caps)) {
        g_autofree char *text = gst_caps_to_string(own);
        return RETICLE_FAIL(
            error, UNSUPPORTED, "the next element does not take its frames%s: %s",
            layout->media == GST_RETICLE_MEDIA_BSLZ4 ? " (put bslz4decode after the source)" : "",
            text);
    }
    caps = gst_caps_fixate(caps);
    /* It fails while flushing, and then the next frame tries again. */
    if (gst_base_src_set_caps(source, caps))
        *current = *layout;
    return true;
}
