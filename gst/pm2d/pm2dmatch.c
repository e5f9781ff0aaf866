/**
 * SECTION:element-pm2dmatch
 *
 * Finds the parts that look like `model`, at any angle and scale within a range. The matches go on
 * the frame as GstReticleMatchMeta, and on the bus as a message named `pm2dmatch`. It computes for
 * itself whatever no pm2dspread upstream has attached.
 *
 * |[
 * gst-launch-1.0 -q filesrc location=scene.png ! decodebin ! videoconvert ! pm2dspread ! \
 *     pm2dmatch model=part.png ! resultjson ! fdsink
 * ]|
 */
#include "common/failure.h"
#include "common/outlinemeta.h"
#include "common/pyramidmeta.h"
#include "common/resultmeta.h"
#include "common/transform.h"
#include "pm2d/elements.h"
#include "pm2d/matchsettings.h"
#include "pm2d/modelfile.h"

G_DECLARE_FINAL_TYPE(GstPm2dMatch, gst_pm2d_match, GST, PM2D_MATCH, GstReticleTransform)

struct _GstPm2dMatch {
    GstReticleTransform parent;
    /* Under the object lock. */
    Pm2dMatchSettings settings;
    unsigned stale;

    GPtrArray *models; /* Pm2dNamedModel */
    ReticlePm2dMatcher *matcher;
    bool planes_requested;
};

G_DEFINE_TYPE(GstPm2dMatch, gst_pm2d_match, GST_TYPE_RETICLE_TRANSFORM)
GST_ELEMENT_REGISTER_DEFINE(pm2dmatch, "pm2dmatch", GST_RANK_NONE, gst_pm2d_match_get_type())
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_pm2d_match_parent_class)

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    GstPm2dMatch *self = GST_PM2D_MATCH(object);
    GST_OBJECT_LOCK(self);
    self->stale |= pm2d_match_settings_set(&self->settings, id, value);
    GST_OBJECT_UNLOCK(self);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
    GST_OBJECT_LOCK(object);
    pm2d_match_settings_get(&GST_PM2D_MATCH(object)->settings, id, value);
    GST_OBJECT_UNLOCK(object);
}

static void finalize(GObject *object)
{
    pm2d_match_settings_clear(&GST_PM2D_MATCH(object)->settings);
    G_OBJECT_CLASS(gst_pm2d_match_parent_class)->finalize(object);
}

static void drop_models(GstPm2dMatch *self)
{
    g_clear_pointer(&self->matcher, reticle_pm2d_matcher_free);
    g_clear_pointer(&self->models, g_ptr_array_unref);
}

static const Pm2dNamedModel *model_at(const GstPm2dMatch *self, size_t index)
{
    return self->models->pdata[index];
}

static bool load_models(GstPm2dMatch *self, GStrv paths, ReticleError *error)
{
    drop_models(self);
    if (!paths[0])
        return RETICLE_FAIL(error, INVALID, "no model: set model=FILE to a picture of the part");
    self->models = g_ptr_array_new_with_free_func(pm2d_named_model_free);
    for (guint i = 0; paths[i]; i++) {
        Pm2dNamedModel *model = pm2d_model_file_load(paths[i], error);
        if (!model)
            return false;
        g_ptr_array_add(self->models, model);
    }
    return true;
}

static bool make_matcher(GstPm2dMatch *self, const ReticlePm2dRange *range, ReticleError *error)
{
    g_autofree const ReticlePm2dModel **models = g_new(const ReticlePm2dModel *, self->models->len);
    for (guint i = 0; i < self->models->len; i++)
        models[i] = model_at(self, i)->model;
    ReticlePm2dMatcher *matcher = reticle_pm2d_matcher_new(models, self->models->len, range, error);
    if (!matcher && self->matcher) {
        /* A range is set one end at a time, and may be reversed for a moment. */
        reticle_error_prefix(error, "keeping the previous range");
        gst_reticle_post_warning(self, error);
        return true;
    }
    reticle_pm2d_matcher_free(self->matcher);
    self->matcher = matcher;
    self->planes_requested = false;
    return matcher != NULL;
}

/* Brings the models and the matcher up to date with the properties, or posts an error. */
static bool refresh(GstPm2dMatch *self)
{
    GST_OBJECT_LOCK(self);
    const unsigned stale = self->matcher ? self->stale : PM2D_STALE_MODELS | PM2D_STALE_MATCHER;
    const ReticlePm2dRange range = self->settings.range;
    g_auto(GStrv) paths =
        stale & PM2D_STALE_MODELS ? pm2d_match_settings_paths(&self->settings) : NULL;
    self->stale = 0;
    GST_OBJECT_UNLOCK(self);

    ReticleError error;
    if (!stale ||
        ((!paths || load_models(self, paths, &error)) && make_matcher(self, &range, &error)))
        return true;
    drop_models(self);
    gst_reticle_post_error(self, &error);
    return false;
}

static gboolean start(GstBaseTransform *base)
{
    return PARENT_CLASS->start(base) && refresh(GST_PM2D_MATCH(base));
}

static gboolean stop(GstBaseTransform *base)
{
    drop_models(GST_PM2D_MATCH(base));
    return PARENT_CLASS->stop(base);
}

static gboolean propose_allocation(GstBaseTransform *base, GstQuery *decided, GstQuery *query)
{
    GstPm2dMatch *self = GST_PM2D_MATCH(base);
    /* The request stands even if nothing downstream answers. */
    PARENT_CLASS->propose_allocation(base, decided, query);
    if (self->matcher)
        gst_reticle_pyramid_query_add(query, reticle_pm2d_matcher_planes(self->matcher));
    return TRUE;
}

static bool find_matches(GstPm2dMatch *self, GstBuffer *buffer, const ReticlePm2dOptions *options,
                         ReticlePm2dResult *result, ReticleError *error)
{
    const GstReticlePyramidMeta *meta =
        gst_reticle_pyramid_get(buffer, self->parent.in.width, self->parent.in.height);
    g_auto(GstReticleFrame) frame = {0};
    if (!gst_reticle_transform_map(&self->parent, buffer, &frame, error))
        return false;
    GstMapInfo block;
    if (!meta || !gst_buffer_map(meta->block, &block, GST_MAP_READ))
        return reticle_pm2d_matcher_find(self->matcher, &frame.image, NULL, options, result,
                                         self->parent.n_threads, error);

    ReticlePm2dPyramid pyramid;
    reticle_pm2d_pyramid_open(&pyramid, &meta->info, &frame.image, block.data);
    const ReticlePm2dPlanes needed = reticle_pm2d_matcher_planes(self->matcher);
    if (!self->planes_requested && reticle_pm2d_pyramid_size(&pyramid, needed) > 0) {
        gst_pad_push_event(GST_BASE_TRANSFORM_SINK_PAD(self),
                           gst_reticle_pyramid_event_new(needed));
        self->planes_requested = true;
    }
    const bool found = reticle_pm2d_matcher_find(self->matcher, &frame.image, &pyramid, options,
                                                 result, self->parent.n_threads, error);
    gst_buffer_unmap(meta->block, &block);
    return found;
}

/* What the camera said about the frame. */
static void add_camera_fields(GstPm2dMatch *self, GstBuffer *buffer, GstStructure *fields)
{
    /* In a time segment, offsets that count frames are the camera's sequence numbers. */
    if (GST_BASE_TRANSFORM(self)->segment.format == GST_FORMAT_TIME &&
        GST_BUFFER_OFFSET_IS_VALID(buffer) &&
        GST_BUFFER_OFFSET_END(buffer) == GST_BUFFER_OFFSET(buffer) + 1)
        gst_structure_set(fields, "frame-id", G_TYPE_UINT64, GST_BUFFER_OFFSET(buffer), NULL);
    const GstReferenceTimestampMeta *capture =
        gst_buffer_get_reference_timestamp_meta(buffer, NULL);
    if (capture)
        gst_structure_set(fields, "capture-time", G_TYPE_UINT64, capture->timestamp, NULL);
}

static GstStructure *describe(GstPm2dMatch *self, GstBuffer *buffer,
                              const ReticlePm2dResult *result)
{
    GstStructure *fields = gst_reticle_result_new("pm2dmatch", self->parent.frame, buffer);
    GValue matches = G_VALUE_INIT;
    gst_value_array_init(&matches, (guint)result->n_matches);
    for (size_t i = 0; i < result->n_matches; i++)
        gst_reticle_matches_append(&matches, model_at(self, result->matches[i].model)->name,
                                   &result->matches[i]);
    gst_structure_take_value(fields, "matches", &matches);
    if (result->timed_out)
        gst_structure_set(fields, "timed-out", G_TYPE_BOOLEAN, TRUE, NULL);
    add_camera_fields(self, buffer, fields);
    return fields;
}

static GstFlowReturn transform_ip(GstBaseTransform *base, GstBuffer *buffer)
{
    GstPm2dMatch *self = GST_PM2D_MATCH(base);
    if (!refresh(self))
        return GST_FLOW_ERROR;
    GST_OBJECT_LOCK(self);
    const ReticlePm2dOptions options = self->settings.options;
    const gboolean post_messages = self->settings.post_messages;
    GST_OBJECT_UNLOCK(self);

    ReticlePm2dResult result;
    ReticleError error;
    if (!find_matches(self, buffer, &options, &result, &error))
        return gst_reticle_transform_fail(&self->parent, buffer, &error);
    g_autoptr(GstStructure) fields = describe(self, buffer, &result);
    gst_reticle_meta_add_matches(buffer, fields);
    for (guint i = 0; i < self->models->len; i++)
        gst_reticle_outline_attach(buffer, model_at(self, i)->name, model_at(self, i)->outline);
    if (post_messages)
        gst_element_post_message(
            GST_ELEMENT(self), gst_message_new_element(GST_OBJECT(self), g_steal_pointer(&fields)));
    return GST_FLOW_OK;
}

static void gst_pm2d_match_class_init(GstPm2dMatchClass *klass)
{
    GObjectClass *object_class = G_OBJECT_CLASS(klass);
    object_class->set_property = set_property;
    object_class->get_property = get_property;
    object_class->finalize = finalize;
    pm2d_match_settings_install(object_class);

    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "Shape matcher", "Filter/Analyzer/Video",
        "Finds rotated and scaled parts to a fraction of a pixel", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template(klass, GST_PAD_SINK, GST_RETICLE_GREY_CAPS);
    gst_reticle_add_pad_template(klass, GST_PAD_SRC, GST_RETICLE_GREY_CAPS);

    GstBaseTransformClass *base_class = GST_BASE_TRANSFORM_CLASS(klass);
    base_class->start = start;
    base_class->stop = stop;
    base_class->propose_allocation = propose_allocation;
    base_class->transform = NULL;
    base_class->transform_ip = transform_ip;
}

static void gst_pm2d_match_init(GstPm2dMatch *self)
{
    pm2d_match_settings_init(&self->settings);
}
