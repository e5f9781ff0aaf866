/* The results of a detector frame, its spots and its radial profile, for the code that stores or
 * draws them. docs/formats.md lists their fields. */
#pragma once

#include "meta/resultmeta.h"
#include "scattering/geometry.h"

/* The caps of empty buffers that only carry the results of frames. */
#define GST_RETICLE_RESULTS_CAPS "application/x-reticle-results"

/* Returns false for a running projection, whose results a later buffer supersedes. */
RETICLE_API bool gst_reticle_is_final(GstBuffer *buffer);

/* Returns the `spots` structure that spotfind has attached, which the buffer owns, or NULL. */
RETICLE_API const GstStructure *gst_reticle_spots_get(GstBuffer *buffer);

/* The registered type of radialprofile's result. */
RETICLE_API const GstReticleResultType *gst_reticle_profile_type(void);

/* The names of a radial unit. */
typedef struct {
    const char *nick;     /* in the property and the result */
    const char *quantity; /* a name for a column or a dataset */
    const char *units;    /* as NeXus spells them */
    const char *label;    /* for the axis of a plot, in UTF-8 */
} GstReticleUnitNames;

RETICLE_API const GstReticleUnitNames *gst_reticle_unit_names(ReticleRadialUnit unit);

/* Equally wide bins, from the outer edge of the first to that of the last. */
typedef struct {
    ReticleRadialUnit unit;
    guint n_bins;
    double min, max;
} GstReticleBins;

static inline bool gst_reticle_bins_equal(GstReticleBins a, GstReticleBins b)
{
    return a.unit == b.unit && a.n_bins == b.n_bins && a.min == b.min && a.max == b.max;
}

static inline double gst_reticle_bin_centre(GstReticleBins bins, guint bin)
{
    return bins.min + (bin + 0.5) * (bins.max - bins.min) / bins.n_bins;
}

/* Returns the `profile` structure of a result. */
RETICLE_API GstStructure *gst_reticle_profile_fields(GstReticleBins bins, const double *intensity,
                                                     const double *sigma);

/* A zeroed struct is no profile. An empty bin has NaN in both arrays. */
typedef struct {
    GstReticleBins bins;
    double *intensity, *sigma;
} GstReticleProfile;

/* Fills a zeroed `profile`. Returns false if the buffer has none. */
RETICLE_API bool gst_reticle_profile_get(GstBuffer *buffer, GstReticleProfile *profile);
RETICLE_API void gst_reticle_profile_clear(GstReticleProfile *profile);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GstReticleProfile, gst_reticle_profile_clear)

/* The mean of the profiles of many frames. Each bin is averaged over the frames in which it is not
 * empty, and the frames' errors are independent. A zeroed struct is the mean of no profiles. */
typedef struct {
    GstReticleProfile mean;
    guint64 n_profiles;
    guint64 *counts; /* for each bin */
} GstReticleMeanProfile;

/* Fails if the profile has other bins than those before it. */
RETICLE_API bool gst_reticle_mean_profile_add(GstReticleMeanProfile *mean,
                                              const GstReticleProfile *profile,
                                              ReticleError *error);
RETICLE_API void gst_reticle_mean_profile_clear(GstReticleMeanProfile *mean);
