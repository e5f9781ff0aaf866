/* What applications call to read results. */
#include "meta/layout.h"
#include "meta/resultmeta.h"

static const GValue *matches_of(GstBuffer *buffer)
{
    const GstStructure *fields = gst_reticle_meta_get(buffer, GST_RETICLE_META_MATCH);
    return fields ? gst_structure_get_value(fields, "matches") : NULL;
}

guint gst_reticle_match_count(GstBuffer *buffer)
{
    const GValue *matches = matches_of(buffer);
    return matches ? gst_value_array_get_size(matches) : 0;
}

const char *gst_reticle_match_get(GstBuffer *buffer, guint index, ReticlePm2dMatch *match)
{
    return index < gst_reticle_match_count(buffer)
               ? gst_reticle_matches_get(matches_of(buffer), index, match)
               : NULL;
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
