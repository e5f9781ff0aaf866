#include "meta/projectionmeta.h"

#include "meta/layout.h"
#include "meta/resultmeta.h"

void gst_reticle_result_set_projection(GstStructure *result, const GstReticleProjectionFacts *facts)
{
    g_autoptr(GstStructure) fields = gst_structure_new(
        "projection", "frames", G_TYPE_UINT64, facts->frames, "missing", G_TYPE_UINT64,
        facts->missing, "final", G_TYPE_BOOLEAN, facts->final, NULL);
    gst_structure_set(result, "projection", GST_TYPE_STRUCTURE, fields, NULL);
}

GstStructure *gst_reticle_projection_describe(GstBuffer *buffer, const char *name, guint64 frame,
                                              const GstReticleProjectionFacts *facts)
{
    GstStructure *fields = gst_reticle_result_new(name, frame, buffer);
    gst_reticle_result_set_projection(fields, facts);
    gst_reticle_meta_set(buffer, GST_RETICLE_META_PROJECTION, fields);
    return fields;
}

GstBuffer *gst_reticle_shadow_get(GstBuffer *projection, size_t n_pixels)
{
    const GstStructure *fields = gst_reticle_meta_get(projection, GST_RETICLE_META_SHADOW);
    const GValue *value = fields ? gst_structure_get_value(fields, "mask") : NULL;
    GstBuffer *mask = value && GST_VALUE_HOLDS_BUFFER(value) ? gst_value_get_buffer(value) : NULL;
    return mask && gst_buffer_get_size(mask) == n_pixels ? mask : NULL;
}

void gst_reticle_shadow_set(GstBuffer *projection, GstBuffer *mask)
{
    g_autoptr(GstStructure) fields =
        gst_structure_new("shadow", "mask", GST_TYPE_BUFFER, mask, NULL);
    gst_reticle_meta_set(projection, GST_RETICLE_META_SHADOW, fields);
}

bool gst_reticle_projection_read_facts(GstBuffer *buffer, GstReticleProjectionFacts *facts)
{
    const GstStructure *result = gst_reticle_meta_get(buffer, GST_RETICLE_META_PROJECTION);
    g_autoptr(GstStructure) fields = NULL;
    return result && gst_structure_get(result, "projection", GST_TYPE_STRUCTURE, &fields, NULL) &&
           gst_structure_get(fields, "frames", G_TYPE_UINT64, &facts->frames, "missing",
                             G_TYPE_UINT64, &facts->missing, "final", G_TYPE_BOOLEAN, &facts->final,
                             NULL);
}

GstReticleProjectionFacts gst_reticle_projection_facts(GstBuffer *buffer,
                                                       const ReticleProjection *projection)
{
    GstReticleProjectionFacts facts;
    if (gst_reticle_projection_read_facts(buffer, &facts))
        return facts;
    return (GstReticleProjectionFacts){reticle_projection_largest_count(projection), 0, TRUE};
}

static void *map_bytes(GstReticleProjectionMap *map, int which, GstBuffer *buffer)
{
    if (!buffer || !gst_buffer_map(buffer, &map->maps[which], GST_MAP_READ))
        return NULL;
    map->buffers[which] = gst_buffer_ref(buffer);
    return map->maps[which].data;
}

bool gst_reticle_projection_map(GstReticleProjectionMap *map, GstSample *sample,
                                ReticleError *error)
{
    *map = (GstReticleProjectionMap){0};
    GstBuffer *buffer = gst_sample_get_buffer(sample);
    const GstCaps *caps = gst_sample_get_caps(sample);
    GstReticleLayout layout = {0};
    if (buffer && caps && !gst_reticle_layout_from_caps(&layout, caps, error))
        return false;
    if (layout.media != GST_RETICLE_MEDIA_PROJECTION ||
        gst_buffer_get_size(buffer) < gst_reticle_layout_size(&layout))
        return RETICLE_FAIL(error, INVALID, "the sample is no whole video/x-frame-projection");
    void *bytes = map_bytes(map, 0, buffer);
    if (!bytes || (uintptr_t)bytes % sizeof(int64_t) != 0) {
        gst_reticle_projection_unmap(map);
        return RETICLE_FAIL(error, READ,
                            "the projection cannot be mapped, or is not aligned to 8 bytes");
    }
    map->planes = reticle_projection_view(bytes, layout.width, layout.height, layout.format);
    map->facts = gst_reticle_projection_facts(buffer, &map->planes);
    map->shadow =
        map_bytes(map, 1, gst_reticle_shadow_get(buffer, gst_reticle_layout_pixels(&layout)));
    return true;
}

void gst_reticle_projection_unmap(GstReticleProjectionMap *map)
{
    for (size_t i = 0; i < G_N_ELEMENTS(map->buffers); i++) {
        if (map->buffers[i])
            gst_buffer_unmap(map->buffers[i], &map->maps[i]);
        gst_clear_buffer(&map->buffers[i]);
    }
}
