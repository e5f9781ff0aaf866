#include "heldframe.h"

#include "base/transform.h"
#include "meta/poses.h"
#include "meta/pyramidmeta.h"
#include "meta/resultmeta.h"

#define REQUEST "GstReticleHeldFrameRequest"

static const GstReticleResultType held_meta = {"GstReticleHeldFrameMeta", .is_binary = true,
                                               .poses_field = "poses"};

void pm2d_held_frame_register_meta(void)
{
    gst_reticle_result_type_register(&held_meta);
}

GstEvent *pm2d_held_frame_request_new(void)
{
    return gst_event_new_custom(GST_EVENT_CUSTOM_UPSTREAM, gst_structure_new_empty(REQUEST));
}

bool pm2d_is_held_frame_request(GstEvent *event)
{
    return GST_EVENT_TYPE(event) == GST_EVENT_CUSTOM_UPSTREAM && gst_event_has_name(event, REQUEST);
}

/* The pixels are copied, because a camera needs its buffers back. The pyramid stays true of the
 * copy, and carries the settings of pm2dspread. Returns NULL if memory runs out. */
static GstSample *copy_frame(GstReticleTransform *matcher, GstBuffer *buffer)
{
    g_autoptr(GstBuffer) copy = gst_buffer_copy_deep(buffer);
    g_autoptr(GstCaps) caps = gst_pad_get_current_caps(GST_BASE_TRANSFORM_SINK_PAD(matcher));
    if (!copy || !caps)
        return NULL;
    const GstReticlePyramidMeta *pyramid =
        gst_reticle_pyramid_get(buffer, matcher->in.width, matcher->in.height);
    if (pyramid)
        gst_reticle_pyramid_attach(copy, pyramid);
    return gst_sample_new(copy, caps, NULL, NULL);
}

void pm2d_held_frame_attach(GstElement *matcher, GstBuffer *buffer)
{
    GstReticleTransform *transform = GST_RETICLE_TRANSFORM(matcher);
    g_autoptr(GstSample) sample = copy_frame(transform, buffer);
    if (!sample)
        return;
    const int width = transform->in.width, height = transform->in.height;
    const ReticlePm2dMatch pose = {.scale = 1,
                                   .corners = {{0, 0}, {width, 0}, {width, height}, {0, height}}};
    GValue poses = G_VALUE_INIT;
    gst_reticle_match_set_details(
        gst_reticle_matches_append(gst_value_array_init(&poses, 1), "frame", &pose), &pose,
        &(ReticlePm2dDetails){.transform = {1, 0, 0, 0, 1, 0, 0, 0, 1}});
    g_autoptr(GstStructure) fields =
        gst_structure_new("held-frame", "matcher", GST_TYPE_ELEMENT, matcher, "sample",
                          GST_TYPE_SAMPLE, sample, "frame", G_TYPE_UINT64, transform->frame,
                          "width", G_TYPE_INT, width, "height", G_TYPE_INT, height, NULL);
    gst_structure_take_value(fields, held_meta.poses_field, &poses);
    gst_reticle_result_attach(buffer, &held_meta, fields);
}

bool pm2d_held_frame_read(GstBuffer *buffer, Pm2dHeldFrame *held)
{
    const GstStructure *fields = gst_reticle_result_get(buffer, &held_meta);
    if (!fields)
        return false;
    gst_structure_get(fields, "matcher", GST_TYPE_ELEMENT, &held->matcher, "sample",
                      GST_TYPE_SAMPLE, &held->sample, "frame", G_TYPE_UINT64, &held->frame, "width",
                      G_TYPE_INT, &held->width, "height", G_TYPE_INT, &held->height, NULL);
    ReticlePm2dMatch pose;
    gst_reticle_matches_get(gst_structure_get_value(fields, held_meta.poses_field), 0, &pose);
    const double *origin = pose.corners[0], *right = pose.corners[1], *bottom = pose.corners[3];
    held->to_picture = (GstReticleAffine){
        (right[0] - origin[0]) / held->width, (bottom[0] - origin[0]) / held->height, origin[0],
        (right[1] - origin[1]) / held->width, (bottom[1] - origin[1]) / held->height, origin[1]};
    return true;
}

void pm2d_held_frame_clear(Pm2dHeldFrame *held)
{
    gst_clear_object(&held->matcher);
    g_clear_pointer(&held->sample, gst_sample_unref);
}

void pm2d_held_frame_locate(const Pm2dHeldFrame *held, double *x, double *y)
{
    const GstReticleAffine *map = &held->to_picture;
    const double u = *x - map->x0, v = *y - map->y0;
    const double determinant = map->xx * map->yy - map->xy * map->yx;
    *x = (map->yy * u - map->xy * v) / determinant;
    *y = (map->xx * v - map->yx * u) / determinant;
}
