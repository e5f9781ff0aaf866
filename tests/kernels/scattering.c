/* Tests of the detector geometry and of reading PONI files. The pipeline tests of radialprofile
 * compare the conventions with pyFAI itself. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "check.h"
#include "scattering/geometry.h"

#define POSITION "Distance: 0.2\nPoni1: 0.01\nPoni2: 0.04\nRot1: 0.1\nRot2: -0.2\nRot3: 0.3\n"
#define WAVELENGTH "Wavelength: 1e-10\n"
#define CONFIG(members) \
    "Detector: Detector\nDetector_config: {\"pixel1\": 1e-4, \"pixel2\": 1e-4" members "}\n"

static ReticleGeometry *parse(const char *text, int width, int height, ReticleError *error)
{
    ReticleGeometry *geometry = reticle_geometry_new_from_poni(text, strlen(text), error);
    if (geometry && !reticle_geometry_set_frame_size(geometry, width, height, error)) {
        reticle_geometry_free(geometry);
        return NULL;
    }
    return geometry;
}

static bool is_near(double a, double b)
{
    return fabs(a - b) <= 1e-9 * fmax(1, fabs(b));
}

static void a_square_detector_follows_braggs_law(Check *check)
{
    (void)check;
    /* The pixel (1099, 49) is as far from the beam as the detector is from the sample. */
    ReticleGeometry *geometry = reticle_geometry_new(99.5, 49.5, 0.1, 1e-4, 2e-4, 1.5, NULL);
    const double d = 1.5 / (2 * sin(M_PI / 8));
    double x, y;
    CHECK(reticle_geometry_beam(geometry, &x, &y) && is_near(x, 99) && is_near(y, 49));
    CHECK(is_near(reticle_geometry_radial(geometry, RETICLE_RADIAL_TWO_THETA, 1099, 49), 45));
    CHECK(is_near(reticle_geometry_radial(geometry, RETICLE_RADIAL_PIXELS, 99, 549), 1000));
    CHECK(is_near(reticle_geometry_radial(geometry, RETICLE_RADIAL_Q_NM, 99, 549), 20 * M_PI / d));
    CHECK(is_near(reticle_geometry_resolution(geometry, 1099, 49), d));
    CHECK(is_near(reticle_geometry_solid_angle(geometry, 1099, 49), pow(0.5, 1.5)));
    CHECK(is_near(reticle_geometry_polarization(geometry, 1, 1099, 49), 0.5));
    CHECK(is_near(reticle_geometry_polarization(geometry, 1, 99, 549), 1));
    CHECK(is_near(reticle_geometry_polarization(geometry, 0, 99, 549), 0.75));
    reticle_geometry_free(geometry);
}

static void a_geometry_names_what_a_unit_lacks(Check *check)
{
    (void)check;
    ReticleError error;
    ReticleGeometry *geometry = reticle_geometry_new(0.5, 0.5, 0, 0, 0, 0, NULL);
    CHECK(reticle_geometry_radial(geometry, RETICLE_RADIAL_PIXELS, 3, 4) == 5);
    CHECK(!reticle_geometry_check_unit(geometry, RETICLE_RADIAL_TWO_THETA, &error));
    CHECK(strstr(error.message, "distance") && isnan(reticle_geometry_resolution(geometry, 3, 4)));
    reticle_geometry_free(geometry);
    geometry = parse(CONFIG("") POSITION, 10, 10, NULL);
    CHECK(reticle_geometry_check_unit(geometry, RETICLE_RADIAL_TWO_THETA, NULL));
    CHECK(!reticle_geometry_check_unit(geometry, RETICLE_RADIAL_Q_NM, &error));
    CHECK(strstr(error.message, "wavelength"));
    reticle_geometry_free(geometry);
}

static void a_rings_points_have_its_resolution(Check *check)
{
    char text[512];
    (void)snprintf(text, sizeof text,
                   CONFIG(", \"orientation\": %d") POSITION WAVELENGTH "Rot1: %de-2\nRot2: %de-2\n",
                   check_int(check, 0, 4), check_int(check, -40, 40), check_int(check, -40, 40));
    ReticleGeometry *geometry = parse(text, 487, 195, NULL);
    const double resolution = check_int(check, 15, 500) / 10.0;
    double x, y;
    CHECK(reticle_geometry_ring_point(geometry, resolution, check_int(check, 0, 99), &x, &y));
    CHECK(is_near(reticle_geometry_resolution(geometry, x, y), resolution));
    CHECK(!reticle_geometry_ring_point(geometry, 0.49, 0, &x, &y));
    CHECK(reticle_geometry_beam(geometry, &x, &y));
    CHECK(is_near(reticle_geometry_radial(geometry, RETICLE_RADIAL_TWO_THETA, x, y), 0));
    reticle_geometry_free(geometry);
}

static void every_spelling_of_a_poni_gives_one_geometry(Check *check)
{
    (void)check;
    static const char *const texts[] = {
        "PixelSize1: 0.000172\nPixelSize2: 172e-6\nSplineFile: None\n" POSITION,
        "\xef\xbb\xbf"
        "DETECTOR : pilatus 100k\r\n\r\nA title\r" POSITION,
        "Distance: 7\nSplineFile: old.spline\n# Rot1: 3\nponi_version: 2\nDetector: Pilatus100k\n"
        "Detector_config: {}\n" POSITION,
        "poni_version: 3\nDetector: Pilatus100k\nDetector_config: {\"pixel1\": 0.000172, "
        "\"pixel2\": "
        "0.000172, \"orientation\": 3, \"splineFile\": null, \"sensor\": {\"material\": \"Si\", "
        "\"thickness\": 0.00045}}\n" POSITION "Parallax: False\nWavelength: None",
    };
    ReticleGeometry *first = parse(texts[0], 487, 195, NULL);
    for (size_t i = 0; i < N_ELEMENTS(texts); i++) {
        ReticleError error = {0};
        ReticleGeometry *geometry = parse(texts[i], 487, 195, &error);
        CHECK_THAT(geometry && reticle_geometry_equal(geometry, first), "%zu: %s", i,
                   error.message);
        reticle_geometry_free(geometry);
    }
    reticle_geometry_free(first);
}

static void a_binned_detector_has_its_binned_size(Check *check)
{
    (void)check;
    const char *text =
        "Detector: RayonixMx225\nPixelSize1: 7.3242e-5\nPixelSize2: 7.3242e-5\n" POSITION;
    ReticleGeometry *geometry = parse(text, 3072, 3072, NULL);
    CHECK(geometry && !parse(text, 6144, 6144, NULL));
    reticle_geometry_free(geometry);
}

static void a_poni_that_cannot_be_applied_says_why(Check *check)
{
    (void)check;
    static const char *const cases[][2] = {
        {"", "empty"},
        {CONFIG("") "Distance: 1\n", "Poni1"},
        {CONFIG("") POSITION "Rot2: 0,5", "decimal point"},
        {CONFIG("") POSITION "Distance: -1", "Distance"},
        {CONFIG("") POSITION "Distance: 200 mm", "not a number"},
        {CONFIG("") POSITION "Wavelength: 0.98", "metres"},
        {CONFIG("") POSITION "Parallax: True", "parallax"},
        {CONFIG("") POSITION "poni_version: 4", "poni_version"},
        {CONFIG(", \"splineFile\": \"a, b.spline\"") POSITION, "a, b.spline"},
        {CONFIG(", \"x_offset_file\": \"dx.edf\"") POSITION, "distortion"},
        {CONFIG(", \"orientation\": 6") POSITION, "orientation 6"},
        {CONFIG(", \"radius\": 0.3") POSITION, "radius"},
        {CONFIG(", \"max_shape\": [487, 195]") POSITION, "195x487"},
        {"PixelSize1: 1e-4\nPixelSize2: 1e-4\nSplineFile: f.spline\n" POSITION, "f.spline"},
        {"Detector: Pilatus1M\n" POSITION, "981x1043"},
        {"Detector: Mar345\n" POSITION, "pixel size"},
        {"Detector: ImXPadS140\n" POSITION, "regular grid"},
        {"Detector: /data/detector.h5\n" POSITION, "distortion"},
    };
    for (size_t i = 0; i < N_ELEMENTS(cases); i++) {
        ReticleError error = {0};
        CHECK_THAT(!parse(cases[i][0], 487, 195, &error) && strstr(error.message, cases[i][1]),
                   "expected \"%s\" in \"%s\"", cases[i][1], error.message);
    }
}

static const CheckCase cases[] = {
    {"scattering: a square detector follows Bragg's law", a_square_detector_follows_braggs_law, 0},
    {"scattering: a geometry names what a unit lacks", a_geometry_names_what_a_unit_lacks, 0},
    {"scattering: a ring's points have its resolution", a_rings_points_have_its_resolution, 40},
    {"scattering: every spelling of a PONI gives one geometry",
     every_spelling_of_a_poni_gives_one_geometry, 0},
    {"scattering: a binned detector has its binned size", a_binned_detector_has_its_binned_size, 0},
    {"scattering: a PONI that cannot be applied says why", a_poni_that_cannot_be_applied_says_why,
     0},
    {0},
};
CHECK_REGISTER(cases)
