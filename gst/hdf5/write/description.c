/* Writes the series' metadata under /entry/instrument. */
#include "description.h"

#include "meta/series.h"

static bool write_quantity(Output *output, const GstReticleQuantity *quantity, double value,
                           ReticleError *error)
{
    g_autofree char *path = g_strconcat("/entry/instrument/", quantity->nexus, NULL);
    if (!quantity->units) {
        const int64_t count = value < 0x1p63 ? (int64_t)MAX(value, -0x1p63) : INT64_MAX;
        return output_write_scalar(output, path, H5T_NATIVE_INT64, &count, error);
    }
    return output_write_scalar(output, path, H5T_NATIVE_DOUBLE, &value, error) &&
           output_write_text_attribute(output, path, "units", quantity->units, error);
}

bool description_write(Output *output, const GstReticleLayout *layout, const GstStructure *metadata,
                       ReticleError *error)
{
    if (!output_add_group(output, "/entry/instrument", "NXinstrument", error) ||
        !output_add_group(output, "/entry/instrument/beam", "NXbeam", error) ||
        !output_add_group(output, "/entry/instrument/detector", "NXdetector", error))
        return false;
    const char *source = gst_structure_get_string(metadata, "source");
    if (source && !output_write_text_attribute(output, "/entry", "source", source, error))
        return false;

    /* The frame time comes from the caps, because after `frame-step` the frames in this file are
     * further apart than the detector's were. */
    g_autoptr(GstStructure) values = gst_structure_copy(metadata);
    if (layout->fps_n > 0 && !gst_reticle_series_flag(values, "framerate-assumed"))
        gst_structure_set(values, "frame-time", G_TYPE_DOUBLE,
                          (double)layout->fps_d / layout->fps_n, NULL);
    for (const GstReticleQuantity *quantity = gst_reticle_quantities(); quantity->field;
         quantity++) {
        double value;
        if (gst_structure_get_double(values, quantity->field, &value) &&
            !write_quantity(output, quantity, value, error))
            return false;
    }
    return true;
}
