/**
 * SECTION:element-radialprofile
 *
 * Averages each frame or projection over the azimuth, into bins of q, of the scattering angle or of
 * the radius. The buffer passes on as it came, compressed or not. The profile and its errors are
 * attached as GstReticleProfileMeta, and posted on the bus as a message named `radialprofile`.
 *
 * The geometry is that of the PONI file, or else the series' beam centre and distance with no tilt.
 * The result is that of pyFAI's integrate1d with no pixel splitting.
 *
 * |[
 * gst-launch-1.0 -q detectortestsrc num-buffers=2 powder=lab6 ! radialprofile bins=200 ! \
 *     resultjson ! fdsink
 * ]|
 */
#include <math.h>

#include "base/errors.h"
#include "base/frameanalyzer.h"
#include "elements.h"
#include "framegeometry.h"
#include "meta/frameresults.h"
#include "meta/series.h"
#include "radial/gpu.h"

#define DEFAULT_BINS 1000

/* An infinite value is one that is not set. */
typedef struct {
    ReticleRadialUnit unit;
    guint n_bins;
    double min, max;
    bool solid_angle;
    double polarization;
} Binning;

typedef struct {
    GstReticleFrameAnalyzerSettings parent;
    FrameGeometrySettings geometry;
    Binning binning;
} Settings;

G_DECLARE_FINAL_TYPE(GstRadialProfile, gst_radial_profile, GST, RADIAL_PROFILE,
                     GstReticleFrameAnalyzer)

/* A prepared kernel, and what it was prepared from. Preparing takes as long as a hundred frames, so
 * a new series with the same geometry and mask keeps it. */
typedef struct {
    ReticleRadial *radial;
    ReticleGeometry *geometry;
    Binning binning;
    GBytes *mask; /* NULL if no pixel is masked */
} Plan;

struct _GstRadialProfile {
    GstReticleFrameAnalyzer parent;

    /* For the streaming thread. */
    Plan plan;
    bool has_new_input; /* caps or a series have come since the plan was made */
    bool lacks_solid_angle;
    ReticleGpuRadial *on_gpu;
};

GST_RETICLE_ELEMENT_DEFINE(radialprofile, GstRadialProfile, gst_radial_profile,
                           GST_TYPE_RETICLE_FRAME_ANALYZER)
#define GST_CAT_DEFAULT debug_category
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_radial_profile_parent_class)

static void plan_clear(Plan *plan)
{
    reticle_radial_free(plan->radial);
    reticle_geometry_free(plan->geometry);
    g_bytes_unref(plan->mask);
    *plan = (Plan){0};
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Plan, plan_clear)

static double or_nan(double value)
{
    return isfinite(value) ? value : NAN;
}

/* Returns a kernel that has its settings, and is not yet prepared. */
static ReticleRadial *new_radial(const Binning *binning, ReticleError *error)
{
    ReticleRadial *radial = reticle_radial_new(error);
    if (radial &&
        reticle_radial_set_bins(radial, binning->unit, (int)binning->n_bins, or_nan(binning->min),
                                or_nan(binning->max), error) &&
        reticle_radial_set_corrections(radial, binning->solid_angle, or_nan(binning->polarization),
                                       error))
        return radial;
    reticle_radial_free(radial);
    return NULL;
}

/* Fills the plan's geometry and binning. A profile in pixels needs only the beam centre, so it goes
 * without the solid angle if that is not known and was not asked for by name. */
static bool choose_plan(Plan *plan, const Settings *settings, const GstStructure *metadata,
                        const GstReticleLayout *layout, ReticleError *error)
{
    plan->binning = settings->binning;
    plan->geometry = frame_geometry_new(&settings->geometry, metadata, layout, error);
    if (!plan->geometry)
        return false;
    ReticleError cause;
    if (!reticle_geometry_check_unit(plan->geometry, plan->binning.unit, &cause))
        return RETICLE_FAIL(error, INVALID,
                            "unit=%s: %s; set that or poni, or choose another unit, such as pixels",
                            gst_reticle_unit_names(plan->binning.unit)->nick, cause.message);
    if (reticle_geometry_check_unit(plan->geometry, RETICLE_RADIAL_TWO_THETA, error))
        return true;
    if (isfinite(plan->binning.polarization))
        return RETICLE_FAIL_IN(error, "polarization");
    if (plan->binning.solid_angle && gst_reticle_settings_is_set(settings, "solid-angle"))
        return RETICLE_FAIL_IN(error, "solid-angle");
    plan->binning.solid_angle = false;
    return true;
}

static bool check_settings(GstElement *element, void *data, const void *previous,
                           ReticleError *error)
{
    Settings *settings = data;
    const Settings *before = previous;
    ReticleRadial *radial = new_radial(&settings->binning, error);
    const bool is_valid = radial != NULL;
    reticle_radial_free(radial);
    if (!is_valid || !frame_geometry_check(settings, &settings->geometry,
                                           before ? &before->geometry : NULL, error))
        return false;

    /* A change in a running stream must suit that stream. */
    const GstReticleLayout in = gst_reticle_transform_input_layout(element);
    g_autoptr(GstStructure) metadata =
        gst_reticle_series_metadata(GST_BASE_TRANSFORM_SINK_PAD(element));
    g_auto(Plan) plan = {0};
    return !before || in.media == GST_RETICLE_MEDIA_NONE ||
           choose_plan(&plan, settings, metadata, &in, error);
}

static void clear_settings(void *settings)
{
    frame_geometry_clear(&((Settings *)settings)->geometry);
}

static bool is_same_plan(const Plan *a, const Plan *b)
{
    const Binning *p = &a->binning, *q = &b->binning;
    return reticle_geometry_equal(a->geometry, b->geometry) && p->unit == q->unit &&
           p->n_bins == q->n_bins && p->min == q->min && p->max == q->max &&
           p->solid_angle == q->solid_angle && p->polarization == q->polarization &&
           (a->mask && b->mask ? g_bytes_equal(a->mask, b->mask) : a->mask == b->mask);
}

static bool update_plan(GstRadialProfile *self, const GstReticleDetectorFrame *input,
                        ReticleError *error)
{
    const GstReticleTransform *transform = GST_RETICLE_TRANSFORM(self);
    const GstReticleLayout *in = &transform->in;
    g_auto(Plan) plan = {0};
    if (!choose_plan(&plan, transform->settings, input->metadata, in, error))
        return false;
    if (input->mask)
        plan.mask = g_bytes_new(input->mask, gst_reticle_layout_pixels(in));
    if (is_same_plan(&plan, &self->plan))
        return true;
    plan.radial = new_radial(&plan.binning, error);
    if (!plan.radial || !reticle_radial_prepare(plan.radial, plan.geometry, in->width, in->height,
                                                input->mask, transform->n_threads, error))
        return false;
    GST_INFO_OBJECT(self, "%u bins from %g to %g %s", plan.binning.n_bins,
                    reticle_radial_min(plan.radial), reticle_radial_max(plan.radial),
                    gst_reticle_unit_names(plan.binning.unit)->units);
    const Plan old = self->plan;
    self->plan = plan;
    plan = old;
    return true;
}

/* Only the pixels show that a range is empty. If a change of settings is found out that late, the
 * run goes on with the bins that it had. */
static bool follow_changes(GstRadialProfile *self, const GstReticleDetectorFrame *input,
                           ReticleError *error)
{
    const Settings *settings = GST_RETICLE_TRANSFORM(self)->settings;
    if (!update_plan(self, input, error)) {
        if (self->has_new_input || !self->plan.radial)
            return false;
        reticle_error_prefix(error, "the profile keeps its previous settings");
        gst_reticle_post_warning(self, error);
        return true;
    }
    self->has_new_input = false;
    const bool lacked = self->lacks_solid_angle;
    self->lacks_solid_angle = settings->binning.solid_angle && !self->plan.binning.solid_angle;
    if (self->lacks_solid_angle && !lacked) {
        reticle_error_set(error, RETICLE_ERROR_NOT_FOUND,
                          "the profile is not corrected for solid angle, because the distance or "
                          "the pixel size is not known");
        gst_reticle_post_warning(self, error);
    }
    return true;
}

static bool integrate_on_cpu(GstRadialProfile *self, const GstReticleFrame *frame,
                             ReticleValidRange range, ReticleError *error)
{
    const GstReticleTransform *transform = GST_RETICLE_TRANSFORM(self);
    if (transform->in.media == GST_RETICLE_MEDIA_PROJECTION)
        return reticle_radial_integrate_projection(self->plan.radial, &frame->projection, range.min,
                                                   range.max, range.sentinel, transform->n_threads,
                                                   error);
    return reticle_radial_integrate(self->plan.radial, &frame->image, range.min, range.max,
                                    range.sentinel, transform->n_threads, error);
}

/* The CUDA kernel takes integer frames. Anything else is summed in floating point, which gives the
 * same bits only in the CPU's order, so it is read on the host. */
static bool integrate(GstRadialProfile *self, const GstReticleDetectorFrame *input,
                      GstBuffer *buffer, ReticleError *error)
{
    GstReticleTransform *transform = GST_RETICLE_TRANSFORM(self);
    if (!input->on_gpu)
        return integrate_on_cpu(self, input->frame, input->range, error);
    if (transform->in.media == GST_RETICLE_MEDIA_PROJECTION ||
        !reticle_format_info(transform->in.format)->is_integer) {
        g_auto(GstReticleFrame) on_host = {0};
        return gst_reticle_transform_map(transform, buffer, &on_host, error) &&
               integrate_on_cpu(self, &on_host, input->range, error);
    }
    if (!self->on_gpu)
        self->on_gpu = reticle_gpu_radial_new(transform->gpu, error);
    return self->on_gpu && reticle_gpu_radial_integrate(
                               self->on_gpu, self->plan.radial, &input->frame->image,
                               input->range.min, input->range.max, input->range.sentinel, error);
}

static bool analyze_frame(GstReticleFrameAnalyzer *base, const GstReticleDetectorFrame *input,
                          GstBuffer *buffer, GstStructure *result, ReticleError *error)
{
    GstRadialProfile *self = GST_RADIAL_PROFILE(base);
    if ((input->has_changed && !follow_changes(self, input, error)) ||
        !integrate(self, input, buffer, error))
        return false;
    const ReticleRadial *radial = self->plan.radial;
    const GstReticleBins bins = {self->plan.binning.unit, self->plan.binning.n_bins,
                                 reticle_radial_min(radial), reticle_radial_max(radial)};
    GstStructure *fields = gst_reticle_profile_fields(bins, reticle_radial_intensity(radial),
                                                      reticle_radial_sigma(radial));
    if (self->lacks_solid_angle)
        gst_structure_set(fields, "uncorrected", G_TYPE_BOOLEAN, TRUE, NULL);
    GValue value = G_VALUE_INIT;
    g_value_take_boxed(g_value_init(&value, GST_TYPE_STRUCTURE), fields);
    gst_structure_take_value(result, "profile", &value);
    return true;
}

static gboolean sink_event(GstBaseTransform *base, GstEvent *event)
{
    if (GST_EVENT_TYPE(event) == GST_EVENT_CAPS ||
        gst_event_has_name(event, GST_RETICLE_SERIES_START) ||
        gst_event_has_name(event, GST_RETICLE_JOINED_START))
        GST_RADIAL_PROFILE(base)->has_new_input = true;
    return PARENT_CLASS->sink_event(base, event);
}

static gboolean stop(GstBaseTransform *base)
{
    GstRadialProfile *self = GST_RADIAL_PROFILE(base);
    g_clear_pointer(&self->on_gpu, reticle_gpu_radial_free);
    plan_clear(&self->plan);
    self->lacks_solid_angle = false;
    return PARENT_CLASS->stop(base);
}

/* The element decodes compressed frames on the GPU too. */
static bool check_gpu(ReticleGpu *gpu, ReticleError *error)
{
    return reticle_gpu_bslz4_check(gpu, error) && reticle_gpu_radial_check(gpu, error);
}

static void install_properties(GstRadialProfileClass *klass)
{
    static const GEnumValue units[] = {
        {RETICLE_RADIAL_Q_NM, "q, in 1/nm", "q-nm"},
        {RETICLE_RADIAL_Q_ANGSTROM, "q, in 1/angstrom", "q-angstrom"},
        {RETICLE_RADIAL_TWO_THETA, "The scattering angle, in degrees", "2theta"},
        {RETICLE_RADIAL_PIXELS, "The distance from the beam, in pixels", "pixels"},
        {0},
    };
    const GParamFlags flags = GST_RETICLE_PARAM_PLAYING;
    enum {
        RANGE_GROUP = 1
    };
    const GstReticleProperty properties[] = {
        {g_param_spec_uint("bins", "Bins", "The number of equally wide bins", 1,
                           RETICLE_RADIAL_MAX_BINS, DEFAULT_BINS, flags),
         GST_RETICLE_MEMBER(Settings, binning.n_bins)},
        {g_param_spec_enum("unit", "Unit", "What the bins, min and max measure",
                           gst_reticle_enum("GstRadialProfileUnit", units), RETICLE_RADIAL_Q_NM,
                           flags),
         GST_RETICLE_MEMBER(Settings, binning.unit)},
        {g_param_spec_double("min", "Minimum",
                             "The lower edge of the first bin (-inf = the innermost pixel)",
                             -INFINITY, G_MAXDOUBLE, -INFINITY, flags),
         GST_RETICLE_MEMBER(Settings, binning.min), .group = RANGE_GROUP},
        {g_param_spec_double("max", "Maximum",
                             "The upper edge of the last bin (inf = the outermost pixel)",
                             -G_MAXDOUBLE, INFINITY, INFINITY, flags),
         GST_RETICLE_MEMBER(Settings, binning.max), .group = RANGE_GROUP},
        {g_param_spec_boolean("solid-angle", "Solid angle", "Correct for each pixel's solid angle",
                              TRUE, flags),
         GST_RETICLE_MEMBER(Settings, binning.solid_angle)},
        {g_param_spec_double("polarization", "Polarization",
                             "Correct for this polarisation: 1 along the rows, 0 for none, -1 "
                             "along the columns (inf = do not correct)",
                             -1, INFINITY, INFINITY, flags),
         GST_RETICLE_MEMBER(Settings, binning.polarization)},
        FRAME_GEOMETRY_PROPERTIES(Settings),
        {0},
    };
    gst_reticle_properties_install(klass, &(GstReticlePropertyTable){.size = sizeof(Settings),
                                                                     .properties = properties,
                                                                     .check = check_settings,
                                                                     .clear = clear_settings});
}

#define DECODED_CAPS \
    GST_RETICLE_PLANE_CAPS(GST_RETICLE_ALL_FORMATS) "; " GST_RETICLE_PROJECTION_CAPS
#define ALL_CAPS                             \
    GST_RETICLE_BSLZ4_CAPS "; " DECODED_CAPS \
                           "; " GST_RETICLE_VIDEO_CAPS("GRAY8, GRAY16_LE, GRAY16_BE")

static void gst_radial_profile_class_init(GstRadialProfileClass *klass)
{
    install_properties(klass);
    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "Radial profile", "Filter/Analyzer/Video",
        "Averages detector frames or projections over the azimuth", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SINK, ALL_CAPS, DECODED_CAPS);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SRC, ALL_CAPS, DECODED_CAPS);

    GST_BASE_TRANSFORM_CLASS(klass)->sink_event = sink_event;
    GST_BASE_TRANSFORM_CLASS(klass)->stop = stop;
    GST_RETICLE_TRANSFORM_CLASS(klass)->check_gpu = check_gpu;
    GST_RETICLE_ANALYZER_CLASS(klass)->result_type = gst_reticle_profile_type();
    GST_RETICLE_ANALYZER_CLASS(klass)->message_name = "radialprofile";
    GST_RETICLE_FRAME_ANALYZER_CLASS(klass)->analyze_frame = analyze_frame;
}

static void gst_radial_profile_init(GstRadialProfile *self)
{
}
