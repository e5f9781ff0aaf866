#include "base/negotiation.h"

#include "memory/cuda.h"

/* The layouts for which gst_reticle_layout_can_upload() is true. */
#define UPLOADABLE                                                          \
    "video/x-raw, format = (string) { GRAY8, GRAY16_LE }; video/x-scalar; " \
    "video/x-frame-projection; video/x-bslz4"

static bool is_on_device(const GstCaps *caps, guint index)
{
    const GstCapsFeatures *features = gst_caps_get_features(caps, index);
    return !gst_caps_features_is_any(features) &&
           gst_caps_features_contains(features, GST_RETICLE_CUDA_FEATURE);
}

/* The structures of `caps` that are for one kind of memory, with their features removed. */
static GstCaps *select_memory(const GstCaps *caps, bool on_device)
{
    GstCaps *part = gst_caps_new_empty();
    for (guint i = 0; i < gst_caps_get_size(caps); i++)
        if (is_on_device(caps, i) == on_device)
            gst_caps_append_structure(part, gst_structure_copy(gst_caps_get_structure(caps, i)));
    return part;
}

static GstCaps *moved_to_device(const GstCaps *caps)
{
    GstCaps *moved = gst_caps_copy(caps);
    gst_caps_set_features_simple(moved, gst_caps_features_from_string(GST_RETICLE_CUDA_FEATURE));
    return moved;
}

static GstCaps *uploadable_of(GstCaps *caps)
{
    g_autoptr(GstCaps) uploadable = gst_caps_from_string(UPLOADABLE);
    return gst_caps_intersect_full(caps, uploadable, GST_CAPS_INTERSECT_FIRST);
}

/* Restricts `target`, a structure of the other pad's template, to the kept fields of `source`.
 * Returns NULL if they conflict. */
static GstStructure *narrow(const GstStructure *target, const GstStructure *source,
                            const char *const *kept_fields)
{
    g_autoptr(GstStructure) limits = gst_structure_new_empty(gst_structure_get_name(target));
    /* video/x-raw names its formats differently from our media types, so `format` is not kept
     * between them. */
    const bool same_formats = gst_structure_has_name(target, "video/x-raw") ==
                              gst_structure_has_name(source, "video/x-raw");
    for (const char *const *field = kept_fields; *field; field++) {
        const GValue *value = gst_structure_get_value(source, *field);
        if (value && (same_formats || !g_str_equal(*field, "format")))
            gst_structure_set_value(limits, *field, value);
    }
    return gst_structure_intersect(target, limits);
}

/* The `targets` that fit `caps`, which it takes. None of these caps have features. */
static GstCaps *map_to_other_pad(GstCaps *targets, GstCaps *caps, const char *const *kept_fields)
{
    if (!kept_fields)
        return caps;
    GstCaps *result = gst_caps_new_empty();
    for (guint target = 0; target < gst_caps_get_size(targets); target++) {
        for (guint source = 0; source < gst_caps_get_size(caps); source++) {
            GstStructure *narrowed = narrow(gst_caps_get_structure(targets, target),
                                            gst_caps_get_structure(caps, source), kept_fields);
            if (narrowed)
                result = gst_caps_merge_structure(result, narrowed);
        }
    }
    gst_caps_unref(caps);
    return result;
}

GstCaps *gst_reticle_caps_transform(GstPad *other, GstCaps *caps,
                                    GstReticleCapabilities capabilities)
{
    g_autoptr(GstCaps) template = gst_pad_get_pad_template_caps(other);
    if (gst_caps_is_any(caps) || gst_caps_is_empty(caps))
        return gst_caps_ref(gst_caps_is_any(caps) ? template : caps);
    g_autoptr(GstCaps) targets = select_memory(template, false);
    g_autoptr(GstCaps) of_host =
        map_to_other_pad(targets, select_memory(caps, false), capabilities.kept_fields);
    g_autoptr(GstCaps) of_device =
        map_to_other_pad(targets, select_memory(caps, true), capabilities.kept_fields);
    const bool passes_frames_on = !capabilities.kept_fields, to_output = GST_PAD_IS_SRC(other);

    /* Every element can download. Only one with a GPU can upload or produce device buffers; any
     * other can only pass them on. */
    GstCaps *host = gst_caps_copy(of_host), *device = gst_caps_new_empty();
    if (capabilities.has_gpu || passes_frames_on)
        device = gst_caps_merge(device, gst_caps_copy(of_device));
    if (to_output) {
        host = gst_caps_merge(host, gst_caps_copy(of_device));
        if (capabilities.has_gpu)
            device = gst_caps_merge(device, uploadable_of(of_host));
    } else {
        device = gst_caps_merge(device, gst_caps_copy(of_host));
        if (capabilities.has_gpu)
            host = gst_caps_merge(host, passes_frames_on ? uploadable_of(of_device)
                                                         : gst_caps_copy(of_device));
    }
    /* An element that passes frames on does not ask for an upload, since the frame would probably
     * have to be downloaded again. */
    const bool follows_caps = to_output ? capabilities.on_demand : passes_frames_on;
    const bool device_first = capabilities.has_gpu && (!follows_caps || is_on_device(caps, 0));
    GstCaps *featured = moved_to_device(device);
    gst_caps_unref(device);
    g_autoptr(GstCaps) both =
        device_first ? gst_caps_merge(featured, host) : gst_caps_merge(host, featured);
    return gst_caps_intersect_full(both, template, GST_CAPS_INTERSECT_FIRST);
}

GstCaps *gst_reticle_caps_in_order(GstCaps *preferred, GstCaps *offers)
{
    GstCaps *fitting = gst_caps_new_empty();
    for (guint i = 0; i < gst_caps_get_size(preferred) && gst_caps_is_empty(fitting); i++) {
        g_autoptr(GstCaps) structure = gst_caps_copy_nth(preferred, i);
        gst_caps_take(&fitting,
                      gst_caps_intersect_full(offers, structure, GST_CAPS_INTERSECT_FIRST));
    }
    return fitting;
}

/* Whether the output should be in device memory. A peer that accepts any caps may be an application
 * that takes regions of buffers, which a GstCudaMemory does not support. Such a peer gets device
 * buffers only for projections, and for frames that arrived on the device. */
static bool wants_device(GstPad *srcpad, const GstReticleLayout *in, GstCaps *offers,
                         GstReticleCapabilities capabilities)
{
    const GstStructure *output = gst_caps_get_structure(offers, 0);
    const bool stays_on_device = !capabilities.kept_fields && in->on_device;
    const bool uploads =
        !capabilities.on_demand && (capabilities.uploads || in->media == GST_RETICLE_MEDIA_BSLZ4);
    if (!stays_on_device && !(capabilities.has_gpu && (uploads || in->on_device)))
        return false;
    g_autoptr(GstCaps) preferred = gst_pad_peer_query_caps(srcpad, NULL);
    if (gst_caps_is_any(preferred))
        return stays_on_device || gst_structure_has_name(output, "video/x-frame-projection");
    for (guint i = 0; i < gst_caps_get_size(preferred); i++)
        if (gst_structure_can_intersect(gst_caps_get_structure(preferred, i), output))
            return is_on_device(preferred, i);
    return false;
}

static void fixate_fields(GstStructure *fields, const GstReticleLayout *in)
{
    if (gst_structure_has_name(fields, "video/x-raw") &&
        !gst_structure_has_field(fields, "framerate"))
        gst_structure_set(fields, "framerate", GST_TYPE_FRACTION, in->fps_n, in->fps_d, NULL);
    if (gst_structure_has_field(fields, "pixel-aspect-ratio"))
        gst_structure_fixate_field_nearest_fraction(fields, "pixel-aspect-ratio", 1, 1);
    gst_structure_fixate_field_string(fields, "format", reticle_format_info(in->format)->name);
}

GstCaps *gst_reticle_caps_choose(GstPad *srcpad, GstCaps *input, GstCaps *offers,
                                 GstReticleCapabilities capabilities)
{
    GstReticleLayout in;
    if (gst_caps_is_empty(offers) || !gst_reticle_layout_from_caps(&in, input, NULL))
        return gst_caps_fixate(offers);
    const bool on_device = wants_device(srcpad, &in, offers, capabilities);
    guint index = 0;
    while (index < gst_caps_get_size(offers) && is_on_device(offers, index) != on_device)
        index++;
    GstCaps *chosen = gst_caps_copy_nth(offers, index < gst_caps_get_size(offers) ? index : 0);
    gst_caps_unref(offers);
    fixate_fields(gst_caps_get_structure(chosen, 0), &in);
    chosen = gst_caps_fixate(chosen);
    GstReticleLayout out;
    if (gst_reticle_layout_from_caps(&out, chosen, NULL) &&
        gst_reticle_layout_size(&out) > GST_RETICLE_CUDA_MAX_SIZE)
        gst_caps_set_features(chosen, 0, NULL);
    return chosen;
}
