/**
 * SECTION:element-shadowfind
 *
 * Finds the shadow of the beam stop and its holder in each projection. The shadow's pixels are
 * attached as GstReticleShadowMeta. Their number is added to GstReticleProjectionMeta as `shadow`,
 * and that meta's fields are posted on the bus as a message named `shadowfind`. If the shadow may
 * be wrong, `shadow` has a `doubt` that says why, and the element posts a warning. The element also
 * attaches the projection's mask, which joins the shadow with the gaps and the bad and hot pixels.
 *
 * |[
 * gst-launch-1.0 hdf5src location=run_master.h5 ! framefold ! shadowfind ! \
 *     hdf5sink location=projection.h5
 * ]|
 */
#include <math.h>

#include "base/analyzer.h"
#include "base/errors.h"
#include "base/masks.h"
#include "elements.h"
#include "mask/mask.h"
#include "meta/projectionmeta.h"
#include "meta/series.h"
#include "shadow/shadow.h"

typedef struct {
    GstReticleAnalyzerSettings parent;
    double beam_x, beam_y; /* in pixels; infinite if not set */
    double max_transmission;
    double offset, gain; /* infinite if not set */
    const char *mask;
    guint margin;
} Settings;

G_DECLARE_FINAL_TYPE(GstShadowFind, gst_shadow_find, GST, SHADOW_FIND, GstReticleAnalyzer)

struct _GstShadowFind {
    GstReticleAnalyzer parent;
    unsigned doubts; /* of the last projection, so that a lasting doubt gives one warning */
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReticleShadowFinder, reticle_shadow_finder_free)

GST_RETICLE_ELEMENT_DEFINE(shadowfind, GstShadowFind, gst_shadow_find, GST_TYPE_RETICLE_ANALYZER)
#define GST_CAT_DEFAULT debug_category

/* The kernel refuses a beam centre that is further than this from the origin, in pixels. */
#define MAX_BEAM_COORDINATE 1e7

/* The properties' infinity means "estimate it", which is NaN to the kernel. */
static double given_or_nan(double value)
{
    return isinf(value) ? NAN : value;
}

static ReticleShadowFinder *make_finder(const Settings *settings, ReticleError *error)
{
    g_autoptr(ReticleShadowFinder) finder = reticle_shadow_finder_new(error);
    if (!finder ||
        !reticle_shadow_finder_set_max_transmission(finder, settings->max_transmission, error) ||
        !reticle_shadow_finder_set_offset(finder, given_or_nan(settings->offset), error) ||
        !reticle_shadow_finder_set_gain(finder, given_or_nan(settings->gain), error))
        return NULL;
    return g_steal_pointer(&finder);
}

static bool check_settings(GstElement *element, void *data, const void *previous,
                           ReticleError *error)
{
    const Settings *settings = data;
    const struct {
        const char *name;
        double value;
    } coordinates[] = {{"beam-x", settings->beam_x}, {"beam-y", settings->beam_y}};
    for (size_t i = 0; i < G_N_ELEMENTS(coordinates); i++)
        if (isfinite(coordinates[i].value) && fabs(coordinates[i].value) > MAX_BEAM_COORDINATE)
            return RETICLE_FAIL(error, INVALID, "%s=%g: the beam centre is over %g pixels away",
                                coordinates[i].name, coordinates[i].value, MAX_BEAM_COORDINATE);
    /* A bad mask file is reported before the frames are folded, and not after. */
    if (settings->mask) {
        int width, height;
        g_autoptr(GBytes) mask = gst_reticle_mask_read(settings->mask, &width, &height, error);
        if (!mask)
            return false;
    }
    g_autoptr(ReticleShadowFinder) finder = make_finder(settings, error);
    return finder != NULL;
}

/* Each coordinate of the beam centre is the property's if that is set, and else the series'. A
 * centre of (0, 0) is what an unconfigured detector reports, so it counts as unknown. */
static ReticleShadowHints beam_hints(const Settings *settings, const GstStructure *metadata)
{
    double x = settings->beam_x, y = settings->beam_y;
    if (isinf(x) && metadata)
        gst_structure_get_double(metadata, "beam-x", &x);
    if (isinf(y) && metadata)
        gst_structure_get_double(metadata, "beam-y", &y);
    return (ReticleShadowHints){isfinite(x) && isfinite(y) && (x != 0 || y != 0), x, y, NULL};
}

static double round_to_tenth(double value)
{
    return round(value * 10) / 10;
}

/* Rounds an estimate to four significant digits. */
static double round_estimate(double value)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    return g_ascii_strtod(g_ascii_formatd(text, sizeof text, "%.4g", value), NULL);
}

/* Returns the result's field `shadow`. */
static GstStructure *describe(const Settings *settings, const ReticleShadowFinder *finder,
                              const ReticleShadowHints *hints, guint64 n_pixels)
{
    double x, y, offset, gain;
    reticle_shadow_finder_get_estimated_beam(finder, &x, &y);
    reticle_shadow_finder_get_response(finder, &offset, &gain);
    GstStructure *fields =
        gst_structure_new("shadow", "pixels", G_TYPE_UINT64, n_pixels, "beam-x", G_TYPE_DOUBLE,
                          round_to_tenth(x), "beam-y", G_TYPE_DOUBLE, round_to_tenth(y), NULL);
    if (hints->has_beam)
        gst_structure_set(fields, "given-beam-x", G_TYPE_DOUBLE, hints->beam_x, "given-beam-y",
                          G_TYPE_DOUBLE, hints->beam_y, NULL);
    gst_structure_set(fields, "offset", G_TYPE_DOUBLE,
                      isinf(settings->offset) ? round_estimate(offset) : offset, "gain",
                      G_TYPE_DOUBLE, isinf(settings->gain) ? round_estimate(gain) : gain, NULL);
    const char *doubt = reticle_shadow_finder_describe_doubts(finder);
    if (doubt)
        gst_structure_set(fields, "doubt", G_TYPE_STRING, doubt, NULL);
    return fields;
}

static void warn_of_new_doubts(GstShadowFind *self, const ReticleShadowFinder *finder)
{
    const unsigned doubts = reticle_shadow_finder_get_doubts(finder);
    if (doubts & ~self->doubts) {
        ReticleError warning;
        reticle_error_set(&warning, RETICLE_ERROR_INVALID, "the shadow may be wrong: %s",
                          reticle_shadow_finder_describe_doubts(finder));
        gst_reticle_post_warning(self, &warning);
    }
    self->doubts = doubts;
}

/* Attaches the shadow's pixels to `buffer`, and adds `shadow` to the result. */
static bool find_shadow(GstShadowFind *self, GstBuffer *buffer, const ReticleProjection *projection,
                        const ReticleShadowHints *hints, GstStructure *result, ReticleError *error)
{
    GstReticleTransform *transform = &self->parent.parent;
    g_autoptr(ReticleShadowFinder) finder = make_finder(transform->settings, error);
    if (!finder)
        return false;
    g_autoptr(GstBuffer) marks =
        gst_reticle_transform_acquire(transform, gst_reticle_layout_pixels(&transform->in), error);
    g_auto(GstReticleBytes) bytes = {0};
    ReticleShadow shadow;
    if (!marks || !gst_reticle_bytes_map_or_fail(&bytes, marks, GST_MAP_WRITE, error) ||
        !reticle_shadow_finder_find(finder, projection, hints, bytes.map.data, &shadow,
                                    transform->n_threads, error))
        return false;
    g_autoptr(GstStructure) fields = describe(transform->settings, finder, hints, shadow.n_pixels);
    GST_INFO_OBJECT(self, "found %" GST_PTR_FORMAT "%s", fields,
                    hints->pixel_mask ? " with the pixel mask" : "");
    gst_structure_set(result, "shadow", GST_TYPE_STRUCTURE, fields, NULL);
    gst_reticle_shadow_set(buffer, marks);
    warn_of_new_doubts(self, finder);
    return true;
}

static bool analyze(GstReticleAnalyzer *self, GstBuffer *buffer, GstStructure *result,
                    ReticleError *error)
{
    const GstReticleTransform *transform = &self->parent;
    const Settings *settings = transform->settings;
    const GstReticleFrame *frame = gst_reticle_analyzer_map(self, error);
    if (!frame)
        return false;

    /* The result extends the projection's own. One that was read from a raw file has none yet. */
    const GstStructure *projection = gst_reticle_meta_get(buffer, GST_RETICLE_META_PROJECTION);
    if (projection) {
        gst_reticle_copy_fields(result, projection);
    } else {
        const GstReticleProjectionFacts facts =
            gst_reticle_projection_facts(buffer, &frame->projection);
        gst_reticle_result_set_projection(result, &facts);
    }

    g_autoptr(GstStructure) metadata =
        gst_reticle_series_metadata(GST_BASE_TRANSFORM_SINK_PAD(self));
    g_autoptr(GstBuffer) pixel_mask = NULL;
    if (!gst_reticle_series_mask_with_file(metadata, &transform->in, settings->mask, &pixel_mask,
                                           error))
        return false;
    g_auto(GstReticleBytes) pixel_mask_bytes = {0};
    ReticleShadowHints hints = beam_hints(settings, metadata);
    hints.pixel_mask = gst_reticle_bytes_map(&pixel_mask_bytes, pixel_mask, GST_MAP_READ);
    return find_shadow(GST_SHADOW_FIND(self), buffer, &frame->projection, &hints, result, error) &&
           gst_reticle_mask_attach(buffer, &transform->in, pixel_mask, settings->margin,
                                   transform->n_threads, result, error);
}

static gboolean start(GstBaseTransform *base)
{
    GST_SHADOW_FIND(base)->doubts = 0;
    return GST_BASE_TRANSFORM_CLASS(gst_shadow_find_parent_class)->start(base);
}

static void gst_shadow_find_class_init(GstShadowFindClass *klass)
{
    const GstReticleProperty properties[] = {
        {g_param_spec_double(
             "beam-x", "Beam x",
             "The beam centre's column, in pixels (inf = from the series, or else estimated)",
             -G_MAXDOUBLE, INFINITY, INFINITY, GST_RETICLE_PARAM_PLAYING),
         GST_RETICLE_MEMBER(Settings, beam_x)},
        {g_param_spec_double(
             "beam-y", "Beam y",
             "The beam centre's row, in pixels (inf = from the series, or else estimated)",
             -G_MAXDOUBLE, INFINITY, INFINITY, GST_RETICLE_PARAM_PLAYING),
         GST_RETICLE_MEMBER(Settings, beam_y)},
        {g_param_spec_double(
             "max-transmission", "Maximum transmission",
             "An object that lets more than this fraction of the background through is not masked",
             0, 1, RETICLE_SHADOW_DEFAULT_MAX_TRANSMISSION, GST_RETICLE_PARAM_PLAYING),
         GST_RETICLE_MEMBER(Settings, max_transmission)},
        {g_param_spec_double("offset", "Offset",
                             "What a pixel reads in one frame with no photons (inf = estimated)",
                             -G_MAXDOUBLE, INFINITY, INFINITY, GST_RETICLE_PARAM_PLAYING),
         GST_RETICLE_MEMBER(Settings, offset)},
        {g_param_spec_double("gain", "Gain", "What one photon adds to a reading (inf = estimated)",
                             0, INFINITY, INFINITY, GST_RETICLE_PARAM_PLAYING),
         GST_RETICLE_MEMBER(Settings, gain)},
        {g_param_spec_string(
             "mask", "Mask",
             "A file of the frames' size that is not 0 at further pixels to ignore and to mask",
             NULL, GST_RETICLE_PARAM_PLAYING),
         GST_RETICLE_MEMBER(Settings, mask)},
        {g_param_spec_uint("margin", "Margin",
                           "How far the mask reaches past the shadow, in pixels", 0,
                           RETICLE_MASK_MAX_MARGIN, 0, GST_RETICLE_PARAM_PLAYING),
         GST_RETICLE_MEMBER(Settings, margin)},
        gst_reticle_analyzer_post_messages_property("Post each shadow on the bus"),
        {0},
    };
    gst_reticle_properties_install(klass, &(GstReticlePropertyTable){.size = sizeof(Settings),
                                                                     .properties = properties,
                                                                     .check = check_settings});

    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "Shadow finder", "Filter/Analyzer/Video",
        "Finds the beam stop's shadow in a projection", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SINK, GST_RETICLE_PROJECTION_CAPS,
                                    GST_RETICLE_PROJECTION_CAPS);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SRC, GST_RETICLE_PROJECTION_CAPS,
                                    GST_RETICLE_PROJECTION_CAPS);

    GstReticleAnalyzerClass *analyzer_class = GST_RETICLE_ANALYZER_CLASS(klass);
    analyzer_class->result_type = gst_reticle_result_type(GST_RETICLE_META_PROJECTION);
    analyzer_class->message_name = "shadowfind";
    analyzer_class->analyze = analyze;
    GST_BASE_TRANSFORM_CLASS(klass)->start = start;
}

static void gst_shadow_find_init(GstShadowFind *self)
{
}
