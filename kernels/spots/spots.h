/* Finds the Bragg spots of a detector frame, by the dispersion threshold of XDS and DIALS.
 *
 * A pixel is valid if it is a reading, is not masked, and lies in the
 * resolution range. For a valid pixel of value v, take the valid pixels of the square window round
 * it: their number n, their sum x and their sum of squares y. With a gain g, the pixel is strong if
 * n >= 2, x >= 0, v > 0, and both of these hold in double precision:
 *
 *     n y - x^2 - g x (n - 1) > g x sigma_background sqrt(2 (n - 1))
 *     n v - x > sigma_strong sqrt(g x n)
 *
 * The first says that the window varies more than counting noise explains, and the second that the
 * pixel stands out from it. A spot is a set of strong pixels that are joined by their sides.
 *
 * The results do not depend on the instruction set, the number of threads or the back end. */
#pragma once

#include "../core/image.h"
#include "../scattering/geometry.h"

#define RETICLE_SPOTS_MAX_RADIUS 31
#define RETICLE_SPOTS_MAX_SIGMA 1000.0
#define RETICLE_SPOTS_MIN_GAIN 1e-6
#define RETICLE_SPOTS_MAX_GAIN 1e6

/* The settings of a new finder. The first three are also those of DIALS. */
#define RETICLE_SPOTS_DEFAULT_RADIUS 3
#define RETICLE_SPOTS_DEFAULT_SIGMA_BACKGROUND 6.0
#define RETICLE_SPOTS_DEFAULT_SIGMA_STRONG 3.0
#define RETICLE_SPOTS_DEFAULT_MIN_SPOT_SIZE 3
#define RETICLE_SPOTS_DEFAULT_MIN_SPOTS 10
#define RETICLE_SPOTS_DEFAULT_MAX_SPOTS 10000

/* The settings, the scratch memory, and the results of the last frame. Only one thread at a time
 * may use it. */
typedef struct ReticleSpotFinder ReticleSpotFinder;

RETICLE_API ReticleSpotFinder *reticle_spot_finder_new(ReticleError *error);
RETICLE_API void reticle_spot_finder_free(ReticleSpotFinder *finder);

/* Settings. A function that fails changes nothing. */

/* The window has 2 `radius` + 1 pixels a side. `gain` is the counts per photon, and is 1 in a new
 * finder. */
RETICLE_API bool reticle_spot_finder_set_threshold(ReticleSpotFinder *finder, int radius,
                                                   double sigma_background, double sigma_strong,
                                                   double gain, ReticleError *error);

/* The fewest pixels of a spot, and the fewest spots of a hit. */
RETICLE_API void reticle_spot_finder_set_min_spot_size(ReticleSpotFinder *finder, size_t n_pixels);
RETICLE_API void reticle_spot_finder_set_min_spots(ReticleSpotFinder *finder, size_t n_spots);

/* The longest list of spots. Of more spots, the list has the most intense. No other result depends
 * on it. */
RETICLE_API void reticle_spot_finder_set_max_spots(ReticleSpotFinder *finder, size_t n_spots);

/* Until this is called, every value but the format's default sentinel is a reading.
 *
 * An EIGER writes the sentinel for an overload, as it does for a gap or a bad pixel. If the mask
 * covers all of those, set `sentinel_is_overload`, and the other sentinels count as overloads. */
RETICLE_API void reticle_spot_finder_set_valid_range(ReticleSpotFinder *finder, double min_valid,
                                                     double max_valid, ReticleSentinel sentinel,
                                                     bool sentinel_is_overload);

/* Copies a mask with one byte per pixel, which is not 0 for the pixels to leave out. NULL removes
 * the mask. */
RETICLE_API bool reticle_spot_finder_set_mask(ReticleSpotFinder *finder, const uint8_t *mask,
                                              int width, int height, ReticleError *error);

/* Copies a geometry, which must know enough for a resolution. NULL removes it. Pixels whose
 * resolution is below `d_min` or above `d_max`, in angstrom, are left out like masked ones. A limit
 * of 0 is none. */
RETICLE_API bool reticle_spot_finder_set_geometry(ReticleSpotFinder *finder,
                                                  const ReticleGeometry *geometry, double d_min,
                                                  double d_max, ReticleError *error);

/* Fails unless a pixel of a frame of that size lies in the resolution range. */
RETICLE_API bool reticle_spots_check_resolution_range(const ReticleGeometry *geometry, int width,
                                                      int height, double d_min, double d_max,
                                                      ReticleError *error);

/* Analyses a frame of any format. The time and the memory are bounded by the frame's size, however
 * many spots it has. Fails if the mask or the geometry is for another size of frame, or if the
 * resolution range has no pixel of it. */
RETICLE_API bool reticle_spot_finder_find(ReticleSpotFinder *finder, const ReticleImage *frame,
                                          int n_threads, ReticleError *error);

/* The results of the last frame. Before the first, and after a failure, they are those of a frame
 * with no pixels. */

RETICLE_API size_t reticle_spot_finder_count(const ReticleSpotFinder *finder);
RETICLE_API bool reticle_spot_finder_is_hit(const ReticleSpotFinder *finder);

/* All strong pixels, including those of groups that are too small to be spots. */
RETICLE_API size_t reticle_spot_finder_strong_pixels(const ReticleSpotFinder *finder);

/* The sum of the valid pixels. For floating-point frames it is rounded, and a pixel adds no more
 * than 2^32 either way. */
RETICLE_API int64_t reticle_spot_finder_total(const ReticleSpotFinder *finder);

/* The pixels that would be valid if they were not above the valid range. */
RETICLE_API size_t reticle_spot_finder_overloads(const ReticleSpotFinder *finder);

/* The resolution in angstrom within which 95% of the spots lie, leaving out those on ice rings. It
 * is NaN without a geometry, and for fewer than five spots. */
RETICLE_API double reticle_spot_finder_resolution(const ReticleSpotFinder *finder);

/* Whether the geometry puts enough of the rings of water ice on the frame to tell if they are
 * there, and whether they are, as smooth rings or as rings of spots. */
RETICLE_API bool reticle_spot_finder_can_see_ice(const ReticleSpotFinder *finder);
RETICLE_API bool reticle_spot_finder_has_ice(const ReticleSpotFinder *finder);

/* The list was cut if it is shorter than the count. */
RETICLE_API size_t reticle_spot_finder_list_length(const ReticleSpotFinder *finder);

/* Gives a spot of the list, which is in the order of the spots' first pixels, row by row. (x, y) is
 * the centroid weighted by value, with the centre of the frame's first pixel at (0, 0). `intensity`
 * is the sum of its values, with no background taken off. Any pointer may be NULL. Returns false
 * past the list's end. */
RETICLE_API bool reticle_spot_finder_spot(const ReticleSpotFinder *finder, size_t index, double *x,
                                          double *y, size_t *n_pixels, double *intensity);

/* Writes 1 for each strong pixel and 0 for the others, into a U8 image of the last frame's size. */
RETICLE_API bool reticle_spot_finder_strong_mask(const ReticleSpotFinder *finder,
                                                 const ReticleImage *out, ReticleError *error);
