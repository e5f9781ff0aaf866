/* Where a flat detector stands relative to the sample and the beam, and what follows for each
 * pixel: its scattering angle, q, resolution, solid angle and polarisation factor.
 *
 * The model is pyFAI's. The point of normal incidence (PONI) is the foot of the perpendicular from
 * the sample to the detector, and three rotations turn the detector about the sample.
 *
 * A position (x, y) is in pixels, with the centre of the first pixel at (0, 0). Any number of
 * threads may use a geometry through a const pointer. */
#pragma once

#include <stddef.h>

#include "../core/error.h"

typedef struct ReticleGeometry ReticleGeometry;

/* The measures of how far a pixel is from the beam. */
typedef enum {
    RETICLE_RADIAL_Q_NM,       /* q = 4 pi sin(theta) / wavelength, in 1/nm */
    RETICLE_RADIAL_Q_ANGSTROM, /* the same in 1/angstrom */
    RETICLE_RADIAL_TWO_THETA,  /* the scattering angle, in degrees */
    RETICLE_RADIAL_PIXELS,     /* the distance from the beam's axis, in pixel widths */
} ReticleRadialUnit;

/* Creates the geometry of a detector that is square to the beam.
 *
 * The beam centre is in pixels from the outer corner of the first pixel, as in NXmx, DECTRIS
 * headers and Fit2D. `distance` and the pixel sizes are in metres, and `wavelength` is in angstrom.
 * Each of those four is 0 if it is not known. */
RETICLE_API ReticleGeometry *reticle_geometry_new(double beam_x, double beam_y, double distance,
                                                  double pixel_size_x, double pixel_size_y,
                                                  double wavelength, ReticleError *error);

/* Reads the text of a PONI file of version 1, 2, 2.1 or 3. Fails for what the model cannot
 * express: a spline, offset files, parallax, or pixels that are not a flat regular grid.
 *
 * Call reticle_geometry_set_frame_size() next: the file's orientation may count rows or columns
 * from the far edge. */
RETICLE_API ReticleGeometry *reticle_geometry_new_from_poni(const char *text, size_t size,
                                                            ReticleError *error);

RETICLE_API ReticleGeometry *reticle_geometry_copy(const ReticleGeometry *geometry,
                                                   ReticleError *error);
RETICLE_API void reticle_geometry_free(ReticleGeometry *geometry);

/* Whether two geometries give the same values for every pixel. Either may be NULL. */
RETICLE_API bool reticle_geometry_equal(const ReticleGeometry *a, const ReticleGeometry *b);

/* Fails if the geometry was made for a detector of another size. */
RETICLE_API bool reticle_geometry_set_frame_size(ReticleGeometry *geometry, int width, int height,
                                                 ReticleError *error);

/* The wavelength is in angstrom, and 0 if it is not known. */
RETICLE_API bool reticle_geometry_set_wavelength(ReticleGeometry *geometry, double wavelength,
                                                 ReticleError *error);
RETICLE_API double reticle_geometry_wavelength(const ReticleGeometry *geometry);

/* Fails, and names what is missing, unless the geometry knows enough for `unit`. The resolution
 * needs what q needs. The solid angle and the polarisation need what the scattering angle needs. */
RETICLE_API bool reticle_geometry_check_unit(const ReticleGeometry *geometry,
                                             ReticleRadialUnit unit, ReticleError *error);

/* The next four return NaN if the geometry does not know enough. */
RETICLE_API double reticle_geometry_radial(const ReticleGeometry *geometry, ReticleRadialUnit unit,
                                           double x, double y);

/* Returns the lattice spacing d = 2 pi / q in angstrom, which is infinite in the beam. */
RETICLE_API double reticle_geometry_resolution(const ReticleGeometry *geometry, double x, double y);

/* Returns a pixel's solid angle as a share of that of a pixel at the PONI. */
RETICLE_API double reticle_geometry_solid_angle(const ReticleGeometry *geometry, double x,
                                                double y);

/* Returns the share of the intensity that polarisation leaves. `factor` is 1 for a beam that is
 * polarised along the detector's rows, -1 along its columns, and 0 for an unpolarised one. */
RETICLE_API double reticle_geometry_polarization(const ReticleGeometry *geometry, double factor,
                                                 double x, double y);

/* Finds where the direct beam meets the detector's plane. Returns false if it does not. */
RETICLE_API bool reticle_geometry_beam(const ReticleGeometry *geometry, double *x, double *y);

/* Finds the point of the ring of `resolution` angstrom that lies at `azimuth` radians round the
 * beam. Returns false if that ray misses the detector's plane, if the wavelength cannot reach the
 * resolution, or if the geometry does not know enough. */
RETICLE_API bool reticle_geometry_ring_point(const ReticleGeometry *geometry, double resolution,
                                             double azimuth, double *x, double *y);
