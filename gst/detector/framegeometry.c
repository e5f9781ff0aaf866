/* Builds the detector geometry of a stream's frames. */
#include "framegeometry.h"

#include "base/files.h"

/* A calibration takes about 500 bytes of a PONI file. The limit keeps a run of frames that was
 * named by mistake from being loaded. */
#define MAX_PONI_SIZE (1 << 20)

static bool read_text(const char *path, char **text, gsize *size, ReticleError *error)
{
    g_autoptr(GError) cause = NULL;
    struct stat status;
    if (!gst_reticle_check_regular_file(path, &status, error))
        return false;
    if (status.st_size > MAX_PONI_SIZE)
        return RETICLE_FAIL(error, TOO_LARGE, "this is not a PONI file: it has over 1 MiB");
    if (!g_file_get_contents(path, text, size, &cause))
        return RETICLE_FAIL(error, READ, "%s", cause->message);
    return true;
}

ReticleGeometry *frame_geometry_read_poni(const char *path, ReticleError *error)
{
    g_autofree char *text = NULL;
    gsize size;
    ReticleGeometry *geometry = NULL;
    if (read_text(path, &text, &size, error))
        geometry = reticle_geometry_new_from_poni(text, size, error);
    if (!geometry)
        reticle_error_prefix(error, "poni=%s", path);
    return geometry;
}

/* Returns 0 for a value that the series does not have. */
static double quantity(const GstStructure *metadata, const char *field)
{
    double value;
    return metadata && gst_structure_get_double(metadata, field, &value) ? value : 0;
}

static ReticleGeometry *geometry_of_series(const GstStructure *metadata, ReticleError *error)
{
    if (!metadata || !gst_structure_has_field(metadata, "beam-x") ||
        !gst_structure_has_field(metadata, "beam-y")) {
        reticle_error_set(error, RETICLE_ERROR_NOT_FOUND,
                          "there is no geometry: the series has no beam centre, and `poni` names "
                          "no PONI file");
        return NULL;
    }
    return reticle_geometry_new(quantity(metadata, "beam-x"), quantity(metadata, "beam-y"),
                                quantity(metadata, "distance"), quantity(metadata, "pixel-size-x"),
                                quantity(metadata, "pixel-size-y"), 0, error);
}

ReticleGeometry *frame_geometry_new(const ReticleGeometry *poni, const char *poni_path,
                                    const GstStructure *metadata, const GstReticleLayout *layout,
                                    ReticleError *error)
{
    g_autoptr(ReticleGeometry) geometry =
        poni ? reticle_geometry_copy(poni, error) : geometry_of_series(metadata, error);
    if (!geometry)
        return NULL;
    if (!reticle_geometry_set_frame_size(geometry, layout->width, layout->height, error)) {
        if (poni)
            reticle_error_prefix(error, "poni=%s", poni_path);
        return NULL;
    }
    if (reticle_geometry_wavelength(geometry) == 0 &&
        !reticle_geometry_set_wavelength(geometry, quantity(metadata, "wavelength"), error))
        return NULL;
    return g_steal_pointer(&geometry);
}
