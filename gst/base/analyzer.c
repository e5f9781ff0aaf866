#include "base/analyzer.h"

#include "meta/videotransform.h"

G_DEFINE_ABSTRACT_TYPE(GstReticleAnalyzer, gst_reticle_analyzer, GST_TYPE_RETICLE_TRANSFORM)
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_reticle_analyzer_parent_class)

GstReticleProperty gst_reticle_analyzer_post_messages_property(const char *blurb)
{
    return (GstReticleProperty){g_param_spec_boolean("post-messages", "Post messages", blurb, TRUE,
                                                     GST_RETICLE_PARAM_PLAYING),
                                GST_RETICLE_MEMBER(GstReticleAnalyzerSettings, post_messages)};
}

GstReticleProperty gst_reticle_analyzer_max_lateness_property(gint64 default_value)
{
    return (GstReticleProperty){
        g_param_spec_int64("max-lateness", "Maximum lateness",
                           "Nanoseconds by which a live source's frame may be late before it is "
                           "dropped (-1 = no limit)",
                           -1, G_MAXINT64, default_value, GST_RETICLE_PARAM_PLAYING),
        GST_RETICLE_MEMBER(GstReticleAnalyzerSettings, max_lateness)};
}

const GstReticleFrame *gst_reticle_analyzer_map(GstReticleAnalyzer *self, ReticleError *error)
{
    g_assert(self->buffer);
    if (self->frame.buffer)
        return &self->frame;
    if (gst_reticle_transform_map_for_work(&self->parent, self->buffer, &self->frame, error))
        return &self->frame;
    gst_reticle_analyzer_unmap(self);
    return NULL;
}

void gst_reticle_analyzer_unmap(GstReticleAnalyzer *self)
{
    gst_reticle_frame_unmap(&self->frame);
}

static gboolean start(GstBaseTransform *base)
{
    GstReticleAnalyzer *self = GST_RETICLE_ANALYZER(base);
    self->has_max_lateness =
        g_object_class_find_property(G_OBJECT_GET_CLASS(self), "max-lateness") != NULL;
    self->pacing = (GstReticlePacing){0};
    return PARENT_CLASS->start(base);
}

static GstFlowReturn transform_ip(GstBaseTransform *base, GstBuffer *buffer)
{
    GstReticleAnalyzer *self = GST_RETICLE_ANALYZER(base);
    const GstReticleAnalyzerClass *klass = GST_RETICLE_ANALYZER_CLASS(G_OBJECT_GET_CLASS(self));
    const GstReticleAnalyzerSettings settings =
        *(const GstReticleAnalyzerSettings *)self->parent.settings;
    if (self->has_max_lateness &&
        !gst_reticle_pacing_admit(&self->pacing, base, buffer, (GstClockTime)settings.max_lateness))
        return GST_BASE_TRANSFORM_FLOW_DROPPED;

    g_autoptr(GstStructure) result = NULL;
    const GstClockTime start_time = gst_util_get_timestamp();
    ReticleError error;
    self->buffer = buffer;
    bool analyzed;
    do {
        gst_clear_structure(&result);
        if (klass->result_type)
            result = gst_reticle_result_new(klass->message_name, self->parent.frame, buffer);
        analyzed = klass->analyze(self, buffer, result, &error);
        gst_reticle_analyzer_unmap(self);
    } while (!analyzed && gst_reticle_transform_fall_back(&self->parent, &error));
    self->buffer = NULL;
    if (!analyzed)
        return gst_reticle_transform_fail(&self->parent, buffer, &error);
    gst_reticle_transform_log_frame(&self->parent, start_time);

    if (result) {
        gst_reticle_transform_leave_gpu(&self->parent);
        gst_reticle_result_attach_and_take(buffer, klass->result_type,
                                           settings.post_messages ? gst_structure_copy(result)
                                                                  : g_steal_pointer(&result));
        if (klass->result_type->poses_field)
            gst_reticle_video_transform_prepare(buffer, GST_ELEMENT(self));
        if (settings.post_messages)
            gst_element_post_message(
                GST_ELEMENT(self),
                gst_message_new_element(GST_OBJECT(self), g_steal_pointer(&result)));
    }
    /* A synchronous bus handler's time counts as work, since it delays the next frame too. */
    gst_reticle_pacing_finish(&self->pacing);
    return GST_FLOW_OK;
}

static void gst_reticle_analyzer_class_init(GstReticleAnalyzerClass *klass)
{
    GstBaseTransformClass *base_class = GST_BASE_TRANSFORM_CLASS(klass);
    base_class->start = start;
    base_class->transform = NULL;
    base_class->transform_ip = transform_ip;
}

static void gst_reticle_analyzer_init(GstReticleAnalyzer *self)
{
}
