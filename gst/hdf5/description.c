#include "description.h"

#include "meta/series.h"
#include "shadow/shadow.h"

/* The mask is put together so many pixels at a time. */
#define BAND_PIXELS ((size_t)256 << 10)

static bool write_quantity(hid_t instrument, const GstReticleQuantity *quantity, double value)
{
    g_auto(H5Id) space = H5Screate(H5S_SCALAR);
    g_auto(H5Id) dataset =
        H5Dcreate2(instrument, quantity->nexus, quantity->units ? H5T_IEEE_F64LE : H5T_STD_I64LE,
                   space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    return dataset > 0 &&
           H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, &value) >= 0 &&
           (!quantity->units || h5_write_text(dataset, "units", quantity->units));
}

/* Either input may be NULL. */
static bool write_mask(hid_t detector, const GstReticleLayout *layout, const uint32_t *given,
                       const uint8_t *shadow, ReticleError *error)
{
    const hsize_t size[2] = {(hsize_t)layout->height, (hsize_t)layout->width},
                  band = BAND_PIXELS / size[1] + 1;
    g_auto(H5Id) space = H5Screate_simple(2, size, NULL);
    g_auto(H5Id) dataset = H5Dcreate2(detector, "pixel_mask", H5T_STD_U32LE, space, H5P_DEFAULT,
                                      H5P_DEFAULT, H5P_DEFAULT);
    uint32_t *bits = reticle_alloc(band * size[1], sizeof *bits, error);
    bool written = bits != NULL;
    for (hsize_t row = 0; written && row < size[0]; row += band) {
        const hsize_t count[2] = {MIN(band, size[0] - row), size[1]}, first = row * size[1];
        reticle_shadow_to_mask(given ? given + first : NULL, shadow ? shadow + first : NULL, bits,
                               count[0] * count[1]);
        written =
            h5_write_block(dataset, (hsize_t[]){row, 0}, count, H5T_NATIVE_UINT32, bits, error);
    }
    reticle_free(bits);
    return written;
}

bool description_write(hid_t file, const GstReticleLayout *layout, const GstStructure *series,
                       GstBuffer *shadow, ReticleError *error)
{
    g_auto(H5Id) entry = H5Gopen2(file, "entry", H5P_DEFAULT);
    g_auto(H5Id) instrument = h5_create_group(entry, "instrument", "NXinstrument");
    g_auto(H5Id) beam = h5_create_group(instrument, "beam", "NXbeam");
    g_auto(H5Id) detector = h5_create_group(instrument, "detector", "NXdetector");
    g_autoptr(GstStructure) facts =
        series ? gst_structure_copy(series) : gst_structure_new_empty("facts");
    /* With frame-step, that of the file's frames is no longer the detector's. */
    if (layout->fps_n > 0)
        gst_structure_set(facts, "frame-time", G_TYPE_DOUBLE, (double)layout->fps_d / layout->fps_n,
                          NULL);
    const char *source = gst_structure_get_string(facts, "source");
    bool written = beam > 0 && detector > 0 && (!source || h5_write_text(entry, "source", source));
    double value;
    for (const GstReticleQuantity *quantity = gst_reticle_quantities(); written && quantity->field;
         quantity++)
        written = !gst_structure_get_double(facts, quantity->field, &value) ||
                  write_quantity(instrument, quantity, value);
    if (!written)
        return H5_FAIL(error, WRITE, "writing failed");

    g_auto(GstReticleBytes) given = {0};
    g_auto(GstReticleBytes) shaded = {0};
    const uint32_t *bits =
        gst_reticle_bytes_map(&given, gst_reticle_series_mask(facts, layout), GST_MAP_READ);
    const uint8_t *marks = gst_reticle_bytes_map(&shaded, shadow, GST_MAP_READ);
    return (!bits && !marks) || write_mask(detector, layout, bits, marks, error);
}
