/* The geometry of a flat detector. geometry.h has the conventions.
 *
 * A point on the detector is (p1, p2, distance) in the detector's own axes, with p1 and p2 measured
 * from the PONI. The rotation turns that into (t1, t2, t3), where t3 runs along the beam. */
#include "scattering/geometry.h"

#include <math.h>

#include "core/image.h"
#include "core/memory.h"
#include "scattering/poni.h"

#define NM_PER_ANGSTROM 0.1
/* No real length or beam centre comes near these, and their squares stay finite and above 0. */
#define MAX_VALUE 1e12
#define MIN_VALUE 1e-15

struct ReticleGeometry {
    Poni poni;
    double matrix[3][3];
    bool has_pixel_size; /* if not, `poni` has pixels of size 1 */
};

/* A ray from the sample to a point on the detector, in metres. */
typedef struct {
    double t1, t2, t3;
    double across2; /* the square of the distance from the beam's axis */
} Ray;

/* The matrix turns by -rot1 about axis 1, then by -rot2 about axis 2, then by rot3 about the
 * beam. */
static ReticleGeometry *geometry_new(const Poni *poni, bool has_pixel_size, ReticleError *error)
{
    ReticleGeometry *geometry = reticle_alloc(1, sizeof *geometry, error);
    if (!geometry)
        return NULL;
    const double c1 = cos(poni->rotation[0]), s1 = sin(poni->rotation[0]);
    const double c2 = cos(poni->rotation[1]), s2 = sin(poni->rotation[1]);
    const double c3 = cos(poni->rotation[2]), s3 = sin(poni->rotation[2]);
    *geometry = (ReticleGeometry){
        .poni = *poni,
        .matrix = {{c2 * c3, c3 * s1 * s2 - c1 * s3, -(c1 * c3 * s2 + s1 * s3)},
                   {c2 * s3, c1 * c3 + s1 * s2 * s3, c3 * s1 - c1 * s2 * s3},
                   {s2, -c2 * s1, c1 * c2}},
        .has_pixel_size = has_pixel_size,
    };
    return geometry;
}

static bool check_optional(double value, const char *name, ReticleError *error)
{
    if (value != 0 && !(value >= MIN_VALUE && value <= MAX_VALUE))
        return RETICLE_FAIL(error, INVALID, "the %s is %g, which is out of range", name, value);
    return true;
}

ReticleGeometry *reticle_geometry_new(double beam_x, double beam_y, double distance,
                                      double pixel_size_x, double pixel_size_y, double wavelength,
                                      ReticleError *error)
{
    if (!(fabs(beam_x) <= MAX_VALUE && fabs(beam_y) <= MAX_VALUE)) {
        reticle_error_set(error, RETICLE_ERROR_INVALID, "the beam centre (%g, %g) is out of range",
                          beam_x, beam_y);
        return NULL;
    }
    if (!check_optional(distance, "distance", error) ||
        !check_optional(pixel_size_x, "pixel size", error) ||
        !check_optional(pixel_size_y, "pixel size", error) ||
        !check_optional(wavelength, "wavelength", error))
        return NULL;
    const bool has_pixel_size = pixel_size_x > 0 && pixel_size_y > 0;
    Poni poni = {
        .distance = distance,
        .pixel1 = has_pixel_size ? pixel_size_y : 1,
        .pixel2 = has_pixel_size ? pixel_size_x : 1,
        .wavelength = wavelength,
    };
    poni.poni1 = beam_y * poni.pixel1;
    poni.poni2 = beam_x * poni.pixel2;
    return geometry_new(&poni, has_pixel_size, error);
}

ReticleGeometry *reticle_geometry_new_from_poni(const char *text, size_t size, ReticleError *error)
{
    Poni poni;
    if (!poni_parse(text, text ? size : 0, &poni, error))
        return NULL;
    return geometry_new(&poni, true, error);
}

ReticleGeometry *reticle_geometry_copy(const ReticleGeometry *geometry, ReticleError *error)
{
    return geometry_new(&geometry->poni, geometry->has_pixel_size, error);
}

void reticle_geometry_free(ReticleGeometry *geometry)
{
    reticle_free(geometry);
}

bool reticle_geometry_equal(const ReticleGeometry *a, const ReticleGeometry *b)
{
    if (!a || !b)
        return a == b;
    const Poni *p = &a->poni, *q = &b->poni;
    return a->has_pixel_size == b->has_pixel_size && p->distance == q->distance &&
           p->poni1 == q->poni1 && p->poni2 == q->poni2 && p->pixel1 == q->pixel1 &&
           p->pixel2 == q->pixel2 && p->rotation[0] == q->rotation[0] &&
           p->rotation[1] == q->rotation[1] && p->rotation[2] == q->rotation[2] &&
           p->wavelength == q->wavelength && p->width == q->width && p->height == q->height &&
           p->flip1 == q->flip1 && p->flip2 == q->flip2;
}

bool reticle_geometry_set_frame_size(ReticleGeometry *geometry, int width, int height,
                                     ReticleError *error)
{
    Poni *poni = &geometry->poni;
    if (!reticle_image_check_size(width, height, error))
        return false;
    if (poni->width && (poni->width != width || poni->height != height))
        return RETICLE_FAIL(error, INVALID,
                            "the geometry is for a detector of %dx%d pixels, but the size of the "
                            "frames is %dx%d",
                            poni->width, poni->height, width, height);
    poni->width = width;
    poni->height = height;
    return true;
}

bool reticle_geometry_set_wavelength(ReticleGeometry *geometry, double wavelength,
                                     ReticleError *error)
{
    if (!check_optional(wavelength, "wavelength", error))
        return false;
    geometry->poni.wavelength = wavelength;
    return true;
}

double reticle_geometry_wavelength(const ReticleGeometry *geometry)
{
    return geometry->poni.wavelength;
}

static bool has_angles(const ReticleGeometry *geometry)
{
    return geometry->has_pixel_size && geometry->poni.distance > 0;
}

static bool has_q(const ReticleGeometry *geometry)
{
    return has_angles(geometry) && geometry->poni.wavelength > 0;
}

bool reticle_geometry_check_unit(const ReticleGeometry *geometry, ReticleRadialUnit unit,
                                 ReticleError *error)
{
    if ((unsigned)unit > RETICLE_RADIAL_PIXELS)
        return RETICLE_FAIL(error, INVALID, "%d is not a radial unit", (int)unit);
    if (unit == RETICLE_RADIAL_PIXELS)
        return true;
    if (geometry->poni.distance == 0)
        return RETICLE_FAIL(error, INVALID, "the geometry has no detector distance");
    if (!geometry->has_pixel_size)
        return RETICLE_FAIL(error, INVALID, "the geometry has no pixel size");
    if (unit != RETICLE_RADIAL_TWO_THETA && !has_q(geometry))
        return RETICLE_FAIL(error, INVALID, "the geometry has no wavelength");
    return true;
}

static Ray ray_to(const ReticleGeometry *geometry, double x, double y)
{
    const Poni *poni = &geometry->poni;
    const double row = poni->flip1 ? poni->height - 1 - y : y;
    const double column = poni->flip2 ? poni->width - 1 - x : x;
    const double p1 = (row + 0.5) * poni->pixel1 - poni->poni1;
    const double p2 = (column + 0.5) * poni->pixel2 - poni->poni2;
    double t[3];
    for (int i = 0; i < 3; i++) {
        const double *m = geometry->matrix[i];
        t[i] = m[0] * p1 + m[1] * p2 + m[2] * poni->distance;
    }
    return (Ray){t[0], t[1], t[2], t[0] * t[0] + t[1] * t[1]};
}

static double length_squared(Ray ray)
{
    return ray.across2 + ray.t3 * ray.t3;
}

/* Returns q in 1/angstrom. The square of sin(theta) is (1 - cos(2 theta)) / 2. In the forward
 * direction that difference would cancel, so it is rewritten there. */
static double q_of(const ReticleGeometry *geometry, Ray ray)
{
    const double length = sqrt(length_squared(ray));
    const double rise = ray.t3 > 0 ? ray.across2 / (length + ray.t3) : length - ray.t3;
    return 4 * M_PI / geometry->poni.wavelength * sqrt(rise / (2 * length));
}

double reticle_geometry_radial(const ReticleGeometry *geometry, ReticleRadialUnit unit, double x,
                               double y)
{
    const Ray ray = ray_to(geometry, x, y);
    switch (unit) {
    case RETICLE_RADIAL_Q_NM:
        return has_q(geometry) ? q_of(geometry, ray) / NM_PER_ANGSTROM : NAN;
    case RETICLE_RADIAL_Q_ANGSTROM:
        return has_q(geometry) ? q_of(geometry, ray) : NAN;
    case RETICLE_RADIAL_TWO_THETA:
        return has_angles(geometry) ? atan2(sqrt(ray.across2), ray.t3) * (180 / M_PI) : NAN;
    case RETICLE_RADIAL_PIXELS:
        return sqrt(ray.across2) / geometry->poni.pixel2;
    }
    return NAN;
}

double reticle_geometry_resolution(const ReticleGeometry *geometry, double x, double y)
{
    return 2 * M_PI / reticle_geometry_radial(geometry, RETICLE_RADIAL_Q_ANGSTROM, x, y);
}

double reticle_geometry_solid_angle(const ReticleGeometry *geometry, double x, double y)
{
    if (!has_angles(geometry))
        return NAN;
    const double incidence = geometry->poni.distance / sqrt(length_squared(ray_to(geometry, x, y)));
    return incidence * incidence * incidence;
}

/* With the azimuth chi, the factor is (1 + cos^2(2 theta) - factor cos(2 chi) sin^2(2 theta)) / 2.
 * Each product of a sine and a cosine there is a ratio of the ray's squares. */
double reticle_geometry_polarization(const ReticleGeometry *geometry, double factor, double x,
                                     double y)
{
    if (!has_angles(geometry))
        return NAN;
    const Ray ray = ray_to(geometry, x, y);
    const double sideways = ray.t2 * ray.t2 - ray.t1 * ray.t1;
    return (1 + (ray.t3 * ray.t3 - factor * sideways) / length_squared(ray)) / 2;
}

/* Finds where the ray of direction `t` meets the detector's plane. */
static bool intersect(const ReticleGeometry *geometry, const double t[3], double *x, double *y)
{
    const Poni *poni = &geometry->poni;
    double p[3];
    for (int i = 0; i < 3; i++)
        p[i] = geometry->matrix[0][i] * t[0] + geometry->matrix[1][i] * t[1] +
               geometry->matrix[2][i] * t[2];
    if (!(p[2] > MIN_VALUE))
        return false;
    const double row = (p[0] * poni->distance / p[2] + poni->poni1) / poni->pixel1 - 0.5;
    const double column = (p[1] * poni->distance / p[2] + poni->poni2) / poni->pixel2 - 0.5;
    *x = poni->flip2 ? poni->width - 1 - column : column;
    *y = poni->flip1 ? poni->height - 1 - row : row;
    return true;
}

bool reticle_geometry_beam(const ReticleGeometry *geometry, double *x, double *y)
{
    return intersect(geometry, (double[]){0, 0, 1}, x, y);
}

bool reticle_geometry_ring_point(const ReticleGeometry *geometry, double resolution, double azimuth,
                                 double *x, double *y)
{
    const double sine = geometry->poni.wavelength / (2 * resolution);
    if (!has_q(geometry) || !(sine >= 0 && sine <= 1))
        return false;
    const double angle = 2 * asin(sine);
    const double t[3] = {sin(angle) * sin(azimuth), sin(angle) * cos(azimuth), cos(angle)};
    return intersect(geometry, t, x, y);
}
