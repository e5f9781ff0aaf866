/**
 * SECTION:element-pm2dinspect
 *
 * Inspects the parts that a pm2dmatch upstream has found, and gives each match an `inspection`. It
 * measures every circle of the model and the `gauges`, and compares the contour and the surface
 * with the model's. A part that reaches outside the frame does not pass. The matches are posted on
 * the bus again, in a message named `pm2dinspect`.
 *
 * Lengths are world units if the matcher has a `calibration`, and otherwise pixels. Positions are
 * in a drawing's coordinates, or in the pixels of the model's picture.
 *
 * |[
 * gst-launch-1.0 -q pm2dtestsrc flawed=0.5 num-buffers=5 ! pm2dmatch model=part.png ! \
 *     pm2dinspect ! resultjson ! fdsink
 * ]|
 */
#include <math.h>

#include "../cameraframe.h"
#include "../elements.h"
#include "../finder.h"
#include "base/errors.h"
#include "checks.h"
#include "inspectresult.h"
#include "meta/matchmeta.h"

/* In pixels. A match that lies further from where it was found has been moved with the picture. */
#define MAX_MOVE 0.01

typedef struct {
    GstReticleAnalyzerSettings parent;
    double tolerances[PM2D_N_TOLERANCES];
    const GValue *gauges;
    Pm2dChecks *checks;
} Settings;

/* The inspector of one trained model. */
typedef struct {
    GBytes *source; /* a Pm2dMatchSource, which keeps the model and the top view alive */
    ReticleInspector *inspector;
    Pm2dChecks *applied; /* those that the inspector has */
    Pm2dChecks *offered; /* the newest, which it may have refused */
} Station;

G_DECLARE_FINAL_TYPE(GstPm2dInspect, gst_pm2d_inspect, GST, PM2D_INSPECT, GstReticleAnalyzer)

struct _GstPm2dInspect {
    GstReticleAnalyzer parent;
    GQueue stations; /* Station, the last used first */
    bool has_warned_of_border, has_warned_of_size, has_warned_of_source;

    /* The frame as grey, which is converted when a match needs it. */
    ReticleConverter *converters[2]; /* to the camera's pixels, and to square ones */
    ReticleScratch memory;
    ReticleImage grey;
    const ReticleConverter *grey_converter; /* NULL until this frame has been converted */
    ReticleMix grey_mix;
};

GST_RETICLE_ELEMENT_DEFINE(pm2dinspect, GstPm2dInspect, gst_pm2d_inspect, GST_TYPE_RETICLE_ANALYZER)
#define GST_CAT_DEFAULT debug_category
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_pm2d_inspect_parent_class)

static bool check_settings(GstElement *element, void *data, const void *previous,
                           ReticleError *error)
{
    Settings *settings = data;
    settings->checks = pm2d_checks_new(settings->tolerances, settings->gauges, error);
    return settings->checks != NULL;
}

static void clear_settings(void *settings)
{
    g_clear_pointer(&((Settings *)settings)->checks, pm2d_checks_unref);
}

/* Inspectors */

static const Pm2dMatchSource *source_of(GBytes *bytes)
{
    return g_bytes_get_data(bytes, NULL);
}

static void station_free(gpointer data)
{
    Station *station = data;
    reticle_inspector_free(station->inspector);
    g_clear_pointer(&station->applied, pm2d_checks_unref);
    g_clear_pointer(&station->offered, pm2d_checks_unref);
    g_bytes_unref(station->source);
    g_free(station);
}

static gint compare_models(gconstpointer station, gconstpointer trained)
{
    return source_of(((const Station *)station)->source)->trained != trained;
}

static Station *station_for(GstPm2dInspect *self, GBytes *bytes, guint n_models,
                            ReticleError *error)
{
    const Pm2dMatchSource *source = source_of(bytes);
    GList *link = g_queue_find_custom(&self->stations, source->trained, compare_models);
    if (link) {
        g_queue_unlink(&self->stations, link);
        g_queue_push_head_link(&self->stations, link);
        return link->data;
    }
    ReticleInspector *inspector =
        reticle_inspector_new(source->trained->trainer, source->view ? *source->view : NULL, error);
    if (!inspector)
        return NULL;
    /* A matcher may search for a model in two shapes of pixels. Older ones have been replaced. */
    while (self->stations.length >= 2 * MAX(n_models, 1))
        station_free(g_queue_pop_tail(&self->stations));
    Station *station = g_new0(Station, 1);
    station->source = g_bytes_ref(bytes);
    station->inspector = inspector;
    g_queue_push_head(&self->stations, station);
    return station;
}

static void log_tolerances(GstPm2dInspect *self, const ReticleInspector *inspector,
                           const char *model)
{
    GST_INFO_OBJECT(self,
                    "model \"%s\": edge-tolerance %g, diameter-tolerance %g, min-flaw-size %g, "
                    "surface-tolerance %g",
                    model, reticle_inspector_get(inspector, RETICLE_INSPECT_EDGE_TOLERANCE),
                    reticle_inspector_get(inspector, RETICLE_INSPECT_DIAMETER_TOLERANCE),
                    reticle_inspector_get(inspector, RETICLE_INSPECT_MIN_FLAW_SIZE),
                    reticle_inspector_get(inspector, RETICLE_INSPECT_SURFACE_TOLERANCE));
}

/* Settings can be checked against a model only here. If a change does not fit the model, the run
 * goes on with the settings from before, as it does for any other refused change. */
static bool configure(GstPm2dInspect *self, Station *station, const char *model, guint n_models,
                      ReticleError *error)
{
    Pm2dChecks *checks = ((const Settings *)self->parent.parent.settings)->checks;
    if (station->offered == checks)
        return true;
    Pm2dChecks *taken = checks;
    if (!pm2d_checks_apply(checks, station->inspector, model, n_models == 1, error)) {
        if (!station->applied)
            return false;
        reticle_error_prefix(error, "model \"%s\" keeps its settings", model);
        gst_reticle_post_warning(self, error);
        taken = station->applied;
        if (!pm2d_checks_apply(taken, station->inspector, model, false, error))
            return false;
    }
    taken = pm2d_checks_ref(taken);
    g_clear_pointer(&station->applied, pm2d_checks_unref);
    g_clear_pointer(&station->offered, pm2d_checks_unref);
    station->applied = taken;
    station->offered = pm2d_checks_ref(checks);
    log_tolerances(self, station->inspector, model);
    return true;
}

/* Inspecting */

/* Gives the grey frame that the matcher has searched for this match. */
static bool get_grey(GstPm2dInspect *self, const GstReticleFrame *frame,
                     const Pm2dMatchSource *source, ReticleImage *grey, ReticleError *error)
{
    const GstReticleTransform *transform = &self->parent.parent;
    ReticleConverter **converter = &self->converters[!source->view];
    if (!*converter)
        *converter = pm2d_converter_new(&transform->in, !source->view, error);
    if (!*converter)
        return false;
    if (reticle_converter_is_identity(*converter, source->mix)) {
        *grey = frame->image;
        return true;
    }
    if (self->grey_converter != *converter || !reticle_mix_equal(self->grey_mix, source->mix)) {
        self->grey = reticle_converter_grey_shape(*converter);
        self->grey.data = reticle_scratch_reserve(&self->memory, (size_t)self->grey.height,
                                                  (size_t)self->grey.stride, error);
        if (!self->grey.data || !pm2d_frame_to_grey(*converter, frame, source->mix, &self->grey,
                                                    transform->n_threads, error))
            return false;
        self->grey_converter = *converter;
        self->grey_mix = source->mix;
    }
    *grey = self->grey;
    return true;
}

static bool check_unmoved(const GstReticleLayout *in, const GstReticleMatch *match,
                          const Pm2dMatchSource *source, ReticleError *error)
{
    if (in->width == source->width && in->height == source->height && !match->mirrored &&
        hypot(match->pose.x - source->x, match->pose.y - source->y) <= MAX_MOVE)
        return true;
    return RETICLE_FAIL(error, INVALID,
                        "the frame was scaled, cropped or flipped after the search; put "
                        "pm2dinspect right after pm2dmatch");
}

static void warn_once(GstPm2dInspect *self, bool *has_warned, const char *text)
{
    if (*has_warned)
        return;
    *has_warned = true;
    ReticleError doubt;
    reticle_error_set(&doubt, RETICLE_ERROR_INVALID, "frame %" G_GUINT64_FORMAT ": %s",
                      self->parent.parent.frame, text);
    gst_reticle_post_warning(self, &doubt);
}

static bool are_circles_inspected(const ReticleInspector *inspector)
{
    const ReticleFinding *circle;
    for (size_t i = 0; (circle = reticle_inspector_finding(inspector, RETICLE_FINDINGS_CIRCLES, i));
         i++)
        if (!reticle_finding_inspected(circle))
            return false;
    return true;
}

static GstStructure *inspect_match(GstPm2dInspect *self, const GstReticleFrame *frame,
                                   const GstReticleMatch *match, ReticleError *error)
{
    if (!match->outline) {
        warn_once(
            self, &self->has_warned_of_source,
            "a match that pm2dmatch did not find has no model to be compared with, and fails");
        return pm2d_no_inspection_fields();
    }
    const GstReticleLayout *in = &self->parent.parent.in;
    const Pm2dMatchSource *source = source_of(match->outline->source);
    const guint n_models = gst_reticle_outlines_get(frame->buffer)->n_models;
    ReticleImage grey;
    if (!check_unmoved(in, match, source, error) || !get_grey(self, frame, source, &grey, error))
        return NULL;
    Station *station = station_for(self, match->outline->source, n_models, error);
    if (!station || !configure(self, station, match->model, n_models, error) ||
        !reticle_inspector_run(station->inspector, &grey, source->transform, match->pose.scale,
                               error)) {
        reticle_error_prefix(error, "model \"%s\"", match->model);
        return NULL;
    }
    if (reticle_inspector_inspected(station->inspector) < 1)
        warn_once(self, &self->has_warned_of_border,
                  "a part reaches outside the frame, so it is not wholly inspected and does not "
                  "pass; the field \"inspected\" tells such parts");
    else if (!are_circles_inspected(station->inspector))
        warn_once(self, &self->has_warned_of_size,
                  "a circle is too small to be measured at this sharpness. Parts do not pass "
                  "unless min-flaw-size is above its diameter");
    GST_LOG_OBJECT(self, "frame %" G_GUINT64_FORMAT ": \"%s\" at (%.2f, %.2f) %s",
                   self->parent.parent.frame, match->model, match->pose.x, match->pose.y,
                   reticle_inspector_passed(station->inspector) ? "passes" : "fails");
    return pm2d_inspection_fields(station->inspector, source->view ? 1 : pm2d_pixel_aspect(in));
}

static bool analyze(GstReticleAnalyzer *base, GstBuffer *buffer, GstStructure *result,
                    ReticleError *error)
{
    GstPm2dInspect *self = GST_PM2D_INSPECT(base);
    GstStructure *fields = gst_reticle_meta_get(buffer, GST_RETICLE_META_MATCH);
    if (!fields)
        return RETICLE_FAIL(
            error, INVALID,
            "the frame has no matches to inspect; put pm2dmatch before pm2dinspect");
    g_autoptr(GArray) matches = gst_reticle_matches_read(buffer);
    /* The frame is mapped only for a part, since that may mean a copy from the GPU. */
    g_auto(GstReticleFrame) frame = {0};
    if (matches->len > 0 && !gst_reticle_transform_map(&base->parent, buffer, &frame, error))
        return false;
    self->grey_converter = NULL;
    for (guint i = 0; i < matches->len; i++) {
        GstStructure *inspection =
            inspect_match(self, &frame, &g_array_index(matches, GstReticleMatch, i), error);
        if (!inspection)
            return false;
        GValue value = G_VALUE_INIT;
        g_value_take_boxed(g_value_init(&value, GST_TYPE_STRUCTURE), inspection);
        const GValue *entry =
            gst_value_array_get_value(gst_structure_get_value(fields, "matches"), i);
        gst_structure_take_value(g_value_get_boxed(entry), "inspection", &value);
    }
    if (((const GstReticleAnalyzerSettings *)base->parent.settings)->post_messages) {
        GstStructure *message = gst_structure_copy(fields);
        gst_structure_set_name(message, "pm2dinspect");
        gst_element_post_message(GST_ELEMENT(self),
                                 gst_message_new_element(GST_OBJECT(self), message));
    }
    return true;
}

/* GStreamer's methods */

static void free_converters(GstPm2dInspect *self)
{
    for (size_t i = 0; i < G_N_ELEMENTS(self->converters); i++)
        g_clear_pointer(&self->converters[i], reticle_converter_free);
}

static gboolean set_caps(GstBaseTransform *base, GstCaps *in, GstCaps *out)
{
    free_converters(GST_PM2D_INSPECT(base));
    return PARENT_CLASS->set_caps(base, in, out);
}

static gboolean stop(GstBaseTransform *base)
{
    GstPm2dInspect *self = GST_PM2D_INSPECT(base);
    g_queue_clear_full(&self->stations, station_free);
    free_converters(self);
    reticle_scratch_clear(&self->memory);
    self->has_warned_of_border = self->has_warned_of_size = self->has_warned_of_source = false;
    return PARENT_CLASS->stop(base);
}

static GParamSpec *tolerance(const char *name, const char *nick, const char *blurb, double most)
{
    return g_param_spec_double(name, nick, blurb, 0, most, 0, GST_RETICLE_PARAM_PLAYING);
}

static void gst_pm2d_inspect_class_init(GstPm2dInspectClass *klass)
{
    const GstReticleProperty properties[] = {
        {tolerance("edge-tolerance", "Edge tolerance",
                   "How far the contour may lie from the model's, in world units with a "
                   "calibration and else in pixels (0 = 1 pixel, or 1.5% of a printed part)",
                   1e9),
         GST_RETICLE_MEMBER(Settings, tolerances[RETICLE_INSPECT_EDGE_TOLERANCE])},
        {tolerance("diameter-tolerance", "Diameter tolerance",
                   "How far a circle's diameter may differ from the model's, either way, in the "
                   "same units (0 = twice the edge tolerance)",
                   1e9),
         GST_RETICLE_MEMBER(Settings, tolerances[RETICLE_INSPECT_DIAMETER_TOLERANCE])},
        {tolerance("min-flaw-size", "Minimum flaw size",
                   "The size of the smallest flaw that counts, in the same units (0 = 2 pixels, or "
                   "2% of a printed part)",
                   1e9),
         GST_RETICLE_MEMBER(Settings, tolerances[RETICLE_INSPECT_MIN_FLAW_SIZE])},
        {tolerance("surface-tolerance", "Surface tolerance",
                   "How far the surface's grey may lie outside that of good parts, as a fraction "
                   "of the part's contrast (0 = 0.2, or more in noise; 1 = not checked)",
                   1),
         GST_RETICLE_MEMBER(Settings, tolerances[RETICLE_INSPECT_SURFACE_TOLERANCE])},
        {gst_param_spec_array("gauges", "Gauges",
                              "Distances, widths, diameters and angles to measure near points of "
                              "the model, as <[web, kind=width, from=<0,5>, to=<0,-5>, min=9.9, "
                              "max=10.1], [bore, kind=diameter, at=<8,0>, tolerance=0.05]>",
                              NULL, GST_RETICLE_PARAM_PLAYING),
         GST_RETICLE_MEMBER(Settings, gauges)},
        gst_reticle_analyzer_post_messages_property(
            "Post each frame's matches with their inspections on the bus"),
        {0},
    };
    gst_reticle_properties_install(klass, &(GstReticlePropertyTable){.size = sizeof(Settings),
                                                                     .properties = properties,
                                                                     .check = check_settings,
                                                                     .clear = clear_settings});

    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "Part inspector", "Filter/Analyzer/Video",
        "Measures the parts that pm2dmatch has found, and finds their flaws", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SINK, GST_RETICLE_CAMERA_CAPS,
                                    GST_RETICLE_DEVICE_GREY_CAPS);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SRC, GST_RETICLE_CAMERA_CAPS,
                                    GST_RETICLE_DEVICE_GREY_CAPS);
    GST_BASE_TRANSFORM_CLASS(klass)->set_caps = set_caps;
    GST_BASE_TRANSFORM_CLASS(klass)->stop = stop;
    GST_RETICLE_ANALYZER_CLASS(klass)->analyze = analyze;
}

static void gst_pm2d_inspect_init(GstPm2dInspect *self)
{
}
