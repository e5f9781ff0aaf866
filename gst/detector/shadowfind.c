/**
 * SECTION:element-shadowfind
 *
 * Finds the shadow of the beam stop and its holder in each projection. The shadow's pixels are
 * attached as GstReticleShadowMeta. Their number is added to GstReticleProjectionMeta as `shadow`,
 * and that meta's fields are posted on the bus as a message named `shadowfind`.
 *
 * |[
 * gst-launch-1.0 hdf5src location=run_master.h5 ! framefold ! shadowfind ! \
 *     hdf5sink location=projection.h5
 * ]|
 */
#include <math.h>

#include "base/analyzer.h"
#include "elements.h"
#include "meta/projectionmeta.h"
#include "meta/series.h"
#include "shadow/shadow.h"

typedef struct {
    GstReticleAnalyzerSettings parent;
    double beam_x, beam_y; /* in pixels; infinite if not set */
} Settings;

G_DECLARE_FINAL_TYPE(GstShadowFind, gst_shadow_find, GST, SHADOW_FIND, GstReticleAnalyzer)

struct _GstShadowFind {
    GstReticleAnalyzer parent;
};

GST_RETICLE_ELEMENT_DEFINE(shadowfind, GstShadowFind, gst_shadow_find, GST_TYPE_RETICLE_ANALYZER)
#define GST_CAT_DEFAULT debug_category

/* The kernel refuses a beam centre that is further than this from the origin, in pixels. */
#define MAX_BEAM_COORDINATE 1e7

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
    return true;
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

static bool analyze(GstReticleAnalyzer *self, GstBuffer *buffer, GstStructure *result,
                    ReticleError *error)
{
    GstReticleTransform *transform = &self->parent;
    const GstReticleFrame *frame = gst_reticle_analyzer_map(self, error);
    if (!frame)
        return false;
    g_autoptr(GstBuffer) mask =
        gst_reticle_transform_acquire(transform, gst_reticle_layout_pixels(&transform->in), error);
    g_auto(GstReticleBytes) mask_bytes = {0};
    if (!mask || !gst_reticle_bytes_map_or_fail(&mask_bytes, mask, GST_MAP_WRITE, error))
        return false;

    g_autoptr(GstStructure) metadata =
        gst_reticle_series_metadata(GST_BASE_TRANSFORM_SINK_PAD(self));
    g_auto(GstReticleBytes) pixel_mask_bytes = {0};
    ReticleShadowHints hints = beam_hints(transform->settings, metadata);
    hints.pixel_mask = gst_reticle_bytes_map(
        &pixel_mask_bytes, gst_reticle_series_mask(metadata, &transform->in), GST_MAP_READ);
    ReticleShadow shadow;
    if (!reticle_shadow_find(&frame->projection, &hints, mask_bytes.map.data, &shadow,
                             transform->n_threads, error))
        return false;
    GST_INFO_OBJECT(
        self, "the shadow has %" G_GUINT64_FORMAT " pixels; the beam centre (%.1f, %.1f) was %s%s",
        shadow.n_pixels, shadow.beam_x, shadow.beam_y, hints.has_beam ? "given" : "estimated",
        hints.pixel_mask ? ", and the pixel mask was used" : "");

    /* The result extends the projection's own. One that was read from a raw file has none yet. */
    const GstStructure *projection = gst_reticle_meta_get(buffer, GST_RETICLE_META_PROJECTION);
    if (projection) {
        gst_reticle_copy_fields(result, projection);
    } else {
        const GstReticleProjectionFacts facts =
            gst_reticle_projection_facts(buffer, &frame->projection);
        gst_reticle_result_set_projection(result, &facts);
    }
    g_autoptr(GstStructure) fields =
        gst_structure_new("shadow", "pixels", G_TYPE_UINT64, shadow.n_pixels, NULL);
    if (!hints.has_beam)
        gst_structure_set(fields, "beam-x", G_TYPE_DOUBLE, round(shadow.beam_x * 10) / 10, "beam-y",
                          G_TYPE_DOUBLE, round(shadow.beam_y * 10) / 10, NULL);
    gst_structure_set(result, "shadow", GST_TYPE_STRUCTURE, fields, NULL);
    gst_reticle_shadow_set(buffer, mask);
    return true;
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
}

static void gst_shadow_find_init(GstShadowFind *self)
{
}
