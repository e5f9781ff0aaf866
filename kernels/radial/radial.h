/* The radial profile of a detector frame: its azimuthal average, in bins of q or of angle.
 *
 * Each valid pixel goes whole into the bin that holds its centre. A bin's intensity is the sum of
 * its values over the sum of their corrections, and its sigma is the root of the sum of its values
 * over the same. That is pyFAI's integrate1d with no pixel splitting.
 *
 *     ReticleRadial *radial = reticle_radial_new(&error);
 *     reticle_radial_set_bins(radial, RETICLE_RADIAL_Q_NM, 1000, NAN, NAN, &error);
 *     reticle_radial_prepare(radial, geometry, width, height, mask, 0, &error);
 *     for each frame:
 *         reticle_radial_integrate(radial, &frame, 0, INFINITY, sentinel, 0, &error);
 *         use reticle_radial_intensity(radial) and reticle_radial_sigma(radial);
 *
 * Integer pixels are summed exactly, and the corrections are rounded to 31 bits and then summed
 * exactly. Every CPU tier and thread count, and the GPU, give the same bits. One thread at a time
 * may use a ReticleRadial. */
#pragma once

#include "../core/image.h"
#include "../fold/projection.h"
#include "../scattering/geometry.h"

#define RETICLE_RADIAL_MAX_BINS 65536

typedef struct ReticleRadial ReticleRadial;

/* The defaults are 1000 bins of q in 1/nm over the whole frame, corrected for solid angle. */
RETICLE_API ReticleRadial *reticle_radial_new(ReticleError *error);
RETICLE_API void reticle_radial_free(ReticleRadial *radial);

/* The bins are equally wide, and reach from `min` to `max`, both included. An end that is NaN is
 * that of the pixels which are not masked. */
RETICLE_API bool reticle_radial_set_bins(ReticleRadial *radial, ReticleRadialUnit unit, int n_bins,
                                         double min, double max, ReticleError *error);

/* `polarization` is the factor of reticle_geometry_polarization(), or NaN for no such
 * correction. */
RETICLE_API bool reticle_radial_set_corrections(ReticleRadial *radial, bool solid_angle,
                                                double polarization, ReticleError *error);

/* Works out each pixel's bin and correction, which takes as long as dozens of frames do. Call it
 * after the setters and before the first frame. `mask` is NULL, or has a byte for each pixel that
 * is not 0 where the pixel is left out. Neither it nor `geometry` is kept.
 *
 * Fails if the geometry is for another size or does not know enough, or if no pixel lies in the
 * bins. */
RETICLE_API bool reticle_radial_prepare(ReticleRadial *radial, const ReticleGeometry *geometry,
                                        int width, int height, const uint8_t *mask, int n_threads,
                                        ReticleError *error);

/* Computes the profile of a frame of any format, from its pixels that are from `min_valid` to
 * `max_valid`, and are not the sentinel. */
RETICLE_API bool reticle_radial_integrate(ReticleRadial *radial, const ReticleImage *frame,
                                          double min_valid, double max_valid,
                                          ReticleSentinel sentinel, int n_threads,
                                          ReticleError *error);

/* Computes the profile of the mean frame of a projection. Every reading counts once, so the sigma
 * falls with the number of frames. A pixel whose mean is not valid in that sense is left out. */
RETICLE_API bool reticle_radial_integrate_projection(ReticleRadial *radial,
                                                     const ReticleProjection *projection,
                                                     double min_valid, double max_valid,
                                                     ReticleSentinel sentinel, int n_threads,
                                                     ReticleError *error);

/* The outer edges of the first and the last bin, after reticle_radial_prepare(). */
RETICLE_API double reticle_radial_min(const ReticleRadial *radial);
RETICLE_API double reticle_radial_max(const ReticleRadial *radial);

/* The last profile, with a value for each bin. Both values of a bin with no valid pixel are NaN,
 * and so is the sigma of one whose sum is negative. The arrays belong to `radial`, and move when it
 * is prepared again. */
RETICLE_API const double *reticle_radial_intensity(const ReticleRadial *radial);
RETICLE_API const double *reticle_radial_sigma(const ReticleRadial *radial);
