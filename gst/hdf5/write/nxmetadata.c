/* Writes a series' quantities and its pixel mask at the paths that docs/formats.md gives them. */
#include "nxmetadata.h"

#include <math.h>

#include "../nexus.h"
#include "memory/frame.h"
#include "shadow/shadow.h"

/* After `frame-step` or `shard`, the frames in the file are further apart than the detector's were.
 * The caps say how far, but only as the nearest fraction, and some sources can only assume a rate.
 */
static double find_frame_time(const GstStructure *metadata, const GstReticleLayout *layout)
{
    double period = NAN;
    guint64 stride = 1;
    gst_structure_get_double(metadata, "frame-time", &period);
    if (layout->media == GST_RETICLE_MEDIA_PROJECTION)
        return period;
    gst_structure_get_uint64(metadata, "frame-stride", &stride);
    if (layout->fps_n <= 0 || gst_reticle_series_flag(metadata, "framerate-assumed"))
        return period * (double)stride;
    const double by_caps = (double)layout->fps_d / layout->fps_n;
    const double exact = period * round(by_caps / period);
    return fabs(exact - by_caps) <= 1e-4 * by_caps ? exact : by_caps;
}

double nx_quantity_value(const GstStructure *metadata, const GstReticleLayout *layout,
                         const GstReticleQuantity *quantity)
{
    double value = NAN;
    if (g_str_equal(quantity->field, "frame-time"))
        return find_frame_time(metadata, layout);
    gst_structure_get_double(metadata, quantity->field, &value);
    return value;
}

bool nx_is_unit_assumed(const GstStructure *metadata, const GstReticleQuantity *quantity)
{
    g_autofree char *flag = g_strconcat(quantity->field, "-unit-assumed", NULL);
    return gst_reticle_series_flag(metadata, flag);
}

NxValue nx_count(double value)
{
    const int64_t count = value < 0x1p63 ? (int64_t)MAX(value, -0x1p63) : INT64_MAX;
    return nx_numbers(H5T_NATIVE_INT64, 0, &count);
}

void nx_set_quantity(NxTree *tree, const GstReticleQuantity *quantity, double value, bool has_unit)
{
    g_autofree char *path = g_strconcat(NX_INSTRUMENT "/", quantity->nexus, NULL);
    NxItem *field = nx_tree_find(tree, path);
    if (field && field->kind == NX_PER_FRAME)
        return;
    if (!field || field->kind != NX_FIELD)
        field = nx_tree_add(tree, path, NX_FIELD);
    nx_value_clear(&field->value);
    field->value = quantity->units ? nx_double(value) : nx_count(value);
    if (!quantity->units || !has_unit)
        return;
    /* The offset of a transformation is in the field's unit, unless it names its own. */
    g_autofree char *old_units = nx_value_text(nx_item_get(field, "units"));
    if (old_units && nx_item_get(field, "offset") && !nx_item_get(field, "offset_units"))
        nx_item_set(field, "offset_units", nx_text(old_units));
    nx_item_set(field, "units", nx_text(quantity->units));
}

void nx_add_instrument(NxTree *tree)
{
    nx_tree_add_group(tree, NX_INSTRUMENT, "NXinstrument");
    nx_tree_add_group(tree, NX_BEAM, "NXbeam");
    nx_tree_add_group(tree, NX_DETECTOR, "NXdetector");
}

void nx_add_metadata(NxTree *tree, const GstStructure *metadata, const GstReticleLayout *layout)
{
    nx_add_instrument(tree);
    const char *source = gst_structure_get_string(metadata, "source");
    if (source && strlen(source) < OUTPUT_MAX_ATTRIBUTE_SIZE)
        nx_item_set(nx_tree_find(tree, ""), "source", nx_text(source));
    for (const GstReticleQuantity *quantity = gst_reticle_quantities(); quantity->field;
         quantity++) {
        const double value = nx_quantity_value(metadata, layout, quantity);
        if (isnan(value))
            continue;
        const bool is_projection = layout->media == GST_RETICLE_MEDIA_PROJECTION;
        if (is_projection && g_str_equal(quantity->field, "saturation-value"))
            nx_tree_add_field(tree, NX_DETECTOR "/" NEXUS_FRAME_SATURATION, nx_count(value), NULL);
        else if (is_projection && g_str_equal(quantity->field, "underload-value"))
            nx_tree_add_field(tree, NX_DETECTOR "/" NEXUS_FRAME_UNDERLOAD, nx_count(value), NULL);
        else
            nx_set_quantity(tree, quantity, value, !nx_is_unit_assumed(metadata, quantity));
    }
    NxItem *copied_mask = nx_tree_find(tree, NX_MASK);
    if (copied_mask && gst_reticle_series_mask(metadata, layout))
        nx_tree_remove(tree, copied_mask);
}

/* The mask and the shadow are combined band by band, to save memory. Either may be NULL. */
static bool write_mask_bands(Chunked *mask, const GstReticleLayout *layout, const uint32_t *given,
                             const uint8_t *shadow, ReticleError *error)
{
    const size_t height = (size_t)layout->height, width = (size_t)layout->width;
    uint32_t *bits = reticle_alloc(mask->band_rows * width, sizeof *bits, error);
    bool written = bits != NULL;
    for (size_t row = 0; written && row < height; row += mask->band_rows) {
        const size_t first = row * width;
        reticle_shadow_to_mask(given ? given + first : NULL, shadow ? shadow + first : NULL, bits,
                               MIN(mask->band_rows, height - row) * width);
        written = chunked_write_band(mask, row, bits, error);
    }
    reticle_free(bits);
    return written;
}

bool nx_write_mask(Output *output, const char *entry, const GstStructure *metadata,
                   const GstReticleLayout *layout, GstBuffer *shadow_buffer, bool compress,
                   ReticleError *error)
{
    g_auto(GstReticleBytes) mapped_given = {0};
    g_auto(GstReticleBytes) mapped_shadow = {0};
    const uint32_t *given = gst_reticle_bytes_map(
        &mapped_given, gst_reticle_series_mask(metadata, layout), GST_MAP_READ);
    const uint8_t *shadow = gst_reticle_bytes_map(&mapped_shadow, shadow_buffer, GST_MAP_READ);
    if (!given && !shadow)
        return true;
    const bool use_gzip = compress && H5Zfilter_avail(H5Z_FILTER_DEFLATE) > 0;
    const ChunkedOptions options = {
        .type = H5T_STD_U32LE,
        .rank = 2,
        .shape = (hsize_t[]){(hsize_t)layout->height, (hsize_t)layout->width},
        .compression = use_gzip ? COMPRESSION_GZIP : COMPRESSION_NONE,
    };
    g_autofree char *path = g_strconcat(entry, NX_MASK, NULL);
    g_auto(Chunked) mask = {0};
    return output_add_chunked(output, path, &options, &mask, error) &&
           write_mask_bands(&mask, layout, given, shadow, error);
}
