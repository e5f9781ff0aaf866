/* Reads and writes the metas of a projection. */
#include "meta/projectionmeta.h"

#include "fold/variance.h"
#include "meta/resultmeta.h"

static void set_totals(GstStructure *result, const GstReticleProjectionFacts *facts,
                       guint64 n_overloads)
{
    g_autoptr(GstStructure) fields = gst_structure_new(
        "projection", "frames", G_TYPE_UINT64, facts->frames, "missing", G_TYPE_UINT64,
        facts->missing, "final", G_TYPE_BOOLEAN, facts->final, NULL);
    if (n_overloads > 0)
        gst_structure_set(fields, "overloads", G_TYPE_UINT64, n_overloads, NULL);
    gst_structure_set(result, "projection", GST_TYPE_STRUCTURE, fields, NULL);
}

void gst_reticle_result_set_projection(GstStructure *result, const GstReticleProjectionFacts *facts)
{
    set_totals(result, facts, 0);
}

void gst_reticle_projection_set_facts(GstBuffer *buffer, const GstReticleProjectionFacts *facts,
                                      guint64 n_overloads)
{
    g_autoptr(GstStructure) fields = gst_structure_new_empty("stored");
    set_totals(fields, facts, n_overloads);
    gst_reticle_meta_set(buffer, GST_RETICLE_META_PROJECTION, fields);
}

/* Returns a copy of the field `projection` of the buffer's meta, or NULL. */
static GstStructure *copy_totals(GstBuffer *buffer)
{
    const GstStructure *result = gst_reticle_meta_get(buffer, GST_RETICLE_META_PROJECTION);
    GstStructure *fields = NULL;
    if (result)
        gst_structure_get(result, "projection", GST_TYPE_STRUCTURE, &fields, NULL);
    return fields;
}

GstStructure *gst_reticle_projection_describe(GstBuffer *buffer, const char *name, guint64 frame,
                                              const GstReticleProjectionFacts *facts,
                                              guint64 n_overloads)
{
    GstStructure *fields = gst_reticle_result_new(name, frame, buffer);
    set_totals(fields, facts, n_overloads);
    gst_reticle_meta_set(buffer, GST_RETICLE_META_PROJECTION, fields);
    return fields;
}

guint64 gst_reticle_projection_overloads(GstBuffer *buffer)
{
    g_autoptr(GstStructure) fields = copy_totals(buffer);
    guint64 n_overloads = 0;
    if (fields)
        gst_structure_get_uint64(fields, "overloads", &n_overloads);
    return n_overloads;
}

/* Further planes */

static const GstReticleResultType mask_type = {"GstReticleMaskMeta", .is_binary = true};
static const GstReticleResultType variance_type = {"GstReticleVarianceMeta", .is_binary = true};

static GstBuffer *get_plane(GstBuffer *projection, const GstReticleResultType *type,
                            const char *field, size_t size)
{
    const GstStructure *fields = gst_reticle_result_get(projection, type);
    const GValue *value = fields ? gst_structure_get_value(fields, field) : NULL;
    GstBuffer *plane = value && GST_VALUE_HOLDS_BUFFER(value) ? gst_value_get_buffer(value) : NULL;
    return plane && gst_buffer_get_size(plane) == size ? plane : NULL;
}

static void set_plane(GstBuffer *projection, const GstReticleResultType *type, const char *field,
                      GstBuffer *plane)
{
    g_autoptr(GstStructure) fields =
        gst_structure_new("plane", field, GST_TYPE_BUFFER, plane, NULL);
    gst_reticle_result_type_register(type);
    gst_reticle_result_attach(projection, type, fields);
}

GstBuffer *gst_reticle_shadow_get(GstBuffer *projection, size_t n_pixels)
{
    return get_plane(projection, gst_reticle_result_type(GST_RETICLE_META_SHADOW), "mask",
                     n_pixels);
}

void gst_reticle_shadow_set(GstBuffer *projection, GstBuffer *mask)
{
    g_autoptr(GstStructure) fields =
        gst_structure_new("shadow", "mask", GST_TYPE_BUFFER, mask, NULL);
    gst_reticle_meta_set(projection, GST_RETICLE_META_SHADOW, fields);
}

GstBuffer *gst_reticle_mask_get(GstBuffer *projection, size_t n_pixels)
{
    return get_plane(projection, &mask_type, "mask", n_pixels);
}

void gst_reticle_mask_set(GstBuffer *projection, GstBuffer *mask)
{
    set_plane(projection, &mask_type, "mask", mask);
}

GstBuffer *gst_reticle_squares_get(GstBuffer *projection, const GstReticleLayout *layout)
{
    return get_plane(projection, &variance_type, "squares",
                     reticle_squares_size(layout->width, layout->height, layout->format));
}

void gst_reticle_squares_set(GstBuffer *projection, GstBuffer *squares)
{
    set_plane(projection, &variance_type, "squares", squares);
}

void gst_reticle_projection_remove_planes(GstBuffer *projection)
{
    const GstReticleResultType *types[] = {gst_reticle_result_type(GST_RETICLE_META_SHADOW),
                                           &mask_type, &variance_type};
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        GstCustomMeta *meta = gst_buffer_get_custom_meta(projection, types[i]->meta_name);
        if (meta)
            gst_buffer_remove_meta(projection, &meta->meta);
    }
}

/* Frame counts */

bool gst_reticle_projection_read_facts(GstBuffer *buffer, GstReticleProjectionFacts *facts)
{
    g_autoptr(GstStructure) fields = copy_totals(buffer);
    return fields && gst_structure_get(fields, "frames", G_TYPE_UINT64, &facts->frames, "missing",
                                       G_TYPE_UINT64, &facts->missing, "final", G_TYPE_BOOLEAN,
                                       &facts->final, NULL);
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
