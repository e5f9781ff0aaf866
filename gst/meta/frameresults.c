/* Converts a frame's radial profile to and from its result fields, and averages profiles. */
#include "meta/frameresults.h"

#include <math.h>

#include "meta/projectionmeta.h"

static const GstReticleUnitNames unit_names[] = {
    [RETICLE_RADIAL_Q_NM] = {"q-nm", "q", "1/nm", "q (1/nm)"},
    [RETICLE_RADIAL_Q_ANGSTROM] = {"q-angstrom", "q", "1/angstrom", "q (1/Å)"},
    [RETICLE_RADIAL_TWO_THETA] = {"2theta", "two_theta", "degree", "2θ (degrees)"},
    [RETICLE_RADIAL_PIXELS] = {"pixels", "radius", "pixel", "Radius (pixels)"},
};

const GstReticleUnitNames *gst_reticle_unit_names(ReticleRadialUnit unit)
{
    g_assert(unit < G_N_ELEMENTS(unit_names));
    return &unit_names[unit];
}

const GstReticleResultType *gst_reticle_profile_type(void)
{
    static const GstReticleResultType type = {.meta_name = "GstReticleProfileMeta"};
    static gsize registered;
    if (g_once_init_enter(&registered)) {
        gst_reticle_result_type_register(&type);
        g_once_init_leave(&registered, 1);
    }
    return &type;
}

bool gst_reticle_is_final(GstBuffer *buffer)
{
    GstReticleProjectionFacts facts;
    return !gst_reticle_projection_read_facts(buffer, &facts) || facts.final;
}

static const GstStructure *get_structure(const GstStructure *result, const char *field)
{
    const GValue *value = result ? gst_structure_get_value(result, field) : NULL;
    return value && GST_VALUE_HOLDS_STRUCTURE(value) ? gst_value_get_structure(value) : NULL;
}

const GstStructure *gst_reticle_spots_get(GstBuffer *buffer)
{
    GstCustomMeta *meta = gst_buffer_get_custom_meta(buffer, "GstReticleSpotsMeta");
    return get_structure(meta ? gst_custom_meta_get_structure(meta) : NULL, "spots");
}

static void set_numbers(GstStructure *fields, const char *name, const double *numbers, guint n)
{
    GValue array = G_VALUE_INIT;
    gst_value_array_init(&array, n);
    for (guint i = 0; i < n; i++) {
        GValue item = G_VALUE_INIT;
        g_value_set_double(g_value_init(&item, G_TYPE_DOUBLE), numbers[i]);
        gst_value_array_append_and_take_value(&array, &item);
    }
    gst_structure_take_value(fields, name, &array);
}

GstStructure *gst_reticle_profile_fields(GstReticleBins bins, const double *intensity,
                                         const double *sigma)
{
    GstStructure *fields =
        gst_structure_new("profile", "unit", G_TYPE_STRING, gst_reticle_unit_names(bins.unit)->nick,
                          "min", G_TYPE_DOUBLE, bins.min, "max", G_TYPE_DOUBLE, bins.max, NULL);
    set_numbers(fields, "intensity", intensity, bins.n_bins);
    set_numbers(fields, "sigma", sigma, bins.n_bins);
    return fields;
}

static guint count_numbers(const GstStructure *fields, const char *name)
{
    const GValue *array = gst_structure_get_value(fields, name);
    return array && GST_VALUE_HOLDS_ARRAY(array) ? gst_value_array_get_size(array) : 0;
}

static double *get_numbers(const GstStructure *fields, const char *name, guint n)
{
    const GValue *array = gst_structure_get_value(fields, name);
    double *numbers = g_new(double, n);
    for (guint i = 0; i < n; i++) {
        const GValue *item = gst_value_array_get_value(array, i);
        numbers[i] = G_VALUE_HOLDS_DOUBLE(item) ? g_value_get_double(item) : NAN;
    }
    return numbers;
}

static bool get_unit(const GstStructure *fields, ReticleRadialUnit *unit)
{
    for (*unit = 0; *unit < G_N_ELEMENTS(unit_names); ++*unit)
        if (!g_strcmp0(gst_structure_get_string(fields, "unit"), unit_names[*unit].nick))
            return true;
    return false;
}

bool gst_reticle_profile_get(GstBuffer *buffer, GstReticleProfile *profile)
{
    const GstStructure *fields =
        get_structure(gst_reticle_result_get(buffer, gst_reticle_profile_type()), "profile");
    if (!fields)
        return false;
    GstReticleBins bins = {.n_bins = count_numbers(fields, "intensity")};
    if (bins.n_bins == 0 || count_numbers(fields, "sigma") != bins.n_bins ||
        !get_unit(fields, &bins.unit) || !gst_structure_get_double(fields, "min", &bins.min) ||
        !gst_structure_get_double(fields, "max", &bins.max))
        return false;
    *profile = (GstReticleProfile){bins, get_numbers(fields, "intensity", bins.n_bins),
                                   get_numbers(fields, "sigma", bins.n_bins)};
    return true;
}

void gst_reticle_profile_clear(GstReticleProfile *profile)
{
    g_free(profile->intensity);
    g_free(profile->sigma);
    *profile = (GstReticleProfile){0};
}

static void start_mean(GstReticleMeanProfile *mean, GstReticleBins bins)
{
    mean->mean = (GstReticleProfile){bins, g_new(double, bins.n_bins), g_new(double, bins.n_bins)};
    mean->counts = g_new0(guint64, bins.n_bins);
    for (guint bin = 0; bin < bins.n_bins; bin++)
        mean->mean.intensity[bin] = mean->mean.sigma[bin] = NAN;
}

bool gst_reticle_mean_profile_add(GstReticleMeanProfile *mean, const GstReticleProfile *profile,
                                  ReticleError *error)
{
    if (mean->n_profiles == 0)
        start_mean(mean, profile->bins);
    if (!gst_reticle_bins_equal(mean->mean.bins, profile->bins))
        return RETICLE_FAIL(error, INVALID,
                            "the profiles have different bins, and cannot be averaged; set min and "
                            "max, so that the bins do not follow the geometry");
    mean->n_profiles++;
    for (guint bin = 0; bin < profile->bins.n_bins; bin++) {
        if (isnan(profile->intensity[bin]))
            continue;
        double *intensity = &mean->mean.intensity[bin], *sigma = &mean->mean.sigma[bin];
        const double n_before = (double)mean->counts[bin]++;
        if (n_before == 0)
            *intensity = *sigma = 0;
        *intensity += (profile->intensity[bin] - *intensity) / (n_before + 1);
        *sigma = hypot(*sigma * n_before, profile->sigma[bin]) / (n_before + 1);
    }
    return true;
}

void gst_reticle_mean_profile_clear(GstReticleMeanProfile *mean)
{
    gst_reticle_profile_clear(&mean->mean);
    g_free(mean->counts);
    *mean = (GstReticleMeanProfile){0};
}
