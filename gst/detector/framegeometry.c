/* Builds the detector geometry of a stream's frames. */
#include "framegeometry.h"

#include <math.h>

#include "base/files.h"

/* A calibration takes about 500 bytes of a PONI file. The limit keeps a run of frames that was
 * named by mistake from being loaded. */
#define MAX_PONI_SIZE (1 << 20)
/* In angstrom. Electrons of 1 MeV have nine times as much. */
#define MIN_WAVELENGTH 1e-3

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

static ReticleGeometry *read_poni(const char *path, ReticleError *error)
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

GParamSpec *frame_geometry_spec(const char *name)
{
    static const struct {
        const char *name, *nick, *blurb;
        double min, max, unset;
    } numbers[] = {
        {"beam-x", "Beam x",
         "The beam centre, in pixels from the frame's left edge (inf = from the series)",
         -G_MAXDOUBLE, INFINITY, INFINITY},
        {"beam-y", "Beam y",
         "The beam centre, in pixels from the frame's top edge (inf = from the series)",
         -G_MAXDOUBLE, INFINITY, INFINITY},
        {"distance", "Distance",
         "The distance from sample to detector, in metres (0 = from the series)", 0, 50, 0},
        {"pixel-size", "Pixel size", "The side of a pixel, in metres (0 = from the series)", 0,
         0.02, 0},
        {"wavelength", "Wavelength",
         "The wavelength, in angstrom (0 = from the PONI file, or else the series)", 0, 1e5, 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        if (g_str_equal(name, numbers[i].name))
            return g_param_spec_double(numbers[i].name, numbers[i].nick, numbers[i].blurb,
                                       numbers[i].min, numbers[i].max, numbers[i].unset,
                                       GST_RETICLE_PARAM_PLAYING);
    g_assert(g_str_equal(name, "poni"));
    return g_param_spec_string("poni", "PONI file",
                               "A calibration of pyFAI's, in place of the series' geometry", NULL,
                               GST_RETICLE_PARAM_PLAYING);
}

bool frame_geometry_check(const void *snapshot, FrameGeometrySettings *settings,
                          const FrameGeometrySettings *previous, ReticleError *error)
{
    if (settings->wavelength > 0 && settings->wavelength < MIN_WAVELENGTH)
        return RETICLE_FAIL(error, INVALID, "wavelength=%g: the unit is angstrom, not metres",
                            settings->wavelength);
    if (!settings->poni)
        return true;
    if (isfinite(settings->beam_x) || isfinite(settings->beam_y) || settings->distance > 0 ||
        settings->pixel_size > 0)
        return RETICLE_FAIL(error, INVALID,
                            "poni gives the detector's position, so beam-x, beam-y, distance and "
                            "pixel-size cannot be set too");
    if (previous && previous->calibration && !gst_reticle_settings_changed(snapshot, "poni"))
        settings->calibration = reticle_geometry_copy(previous->calibration, error);
    else
        settings->calibration = read_poni(settings->poni, error);
    return settings->calibration != NULL;
}

void frame_geometry_clear(FrameGeometrySettings *settings)
{
    g_clear_pointer(&settings->calibration, reticle_geometry_free);
}

/* Returns `value` unless that is `unset`, and then the series' value, if it has one. */
static double choose(double value, double unset, const GstStructure *metadata, const char *field)
{
    if (value == unset && metadata)
        gst_structure_get_double(metadata, field, &value);
    return value;
}

static ReticleGeometry *geometry_of_series(const FrameGeometrySettings *settings,
                                           const GstStructure *metadata, ReticleError *error)
{
    const double x = choose(settings->beam_x, INFINITY, metadata, "beam-x");
    const double y = choose(settings->beam_y, INFINITY, metadata, "beam-y");
    if (!isfinite(x) || !isfinite(y)) {
        reticle_error_set(error, RETICLE_ERROR_NOT_FOUND,
                          "there is no geometry: the series has no beam centre; set poni to a "
                          "PONI file, or set beam-x and beam-y");
        return NULL;
    }
    return reticle_geometry_new(x, y, choose(settings->distance, 0, metadata, "distance"),
                                choose(settings->pixel_size, 0, metadata, "pixel-size-x"),
                                choose(settings->pixel_size, 0, metadata, "pixel-size-y"), 0,
                                error);
}

ReticleGeometry *frame_geometry_new(const FrameGeometrySettings *settings,
                                    const GstStructure *metadata, const GstReticleLayout *layout,
                                    ReticleError *error)
{
    g_autoptr(ReticleGeometry) geometry = settings->calibration
                                              ? reticle_geometry_copy(settings->calibration, error)
                                              : geometry_of_series(settings, metadata, error);
    if (!geometry)
        return NULL;
    if (!reticle_geometry_set_frame_size(geometry, layout->width, layout->height, error)) {
        if (settings->poni)
            reticle_error_prefix(error, "poni=%s", settings->poni);
        return NULL;
    }
    const double given =
        settings->wavelength > 0 ? settings->wavelength : reticle_geometry_wavelength(geometry);
    if (!reticle_geometry_set_wavelength(geometry, choose(given, 0, metadata, "wavelength"), error))
        return NULL;
    return g_steal_pointer(&geometry);
}
