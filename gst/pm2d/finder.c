#include "finder.h"

#include "meta/pyramidmeta.h"

/* Where the back end can read them. */
static const void *map_planes(Pm2dFinder *finder, GstReticleTransform *element, GstBuffer *block,
                              GstReticleBytes *bytes, ReticleError *error)
{
    const bool there = element->gpu && gst_reticle_device_holds(&element->device, block);
    const void *planes = gst_reticle_bytes_map_or_fail(
        bytes, block, GST_MAP_READ | (there ? GST_RETICLE_MAP_DEVICE : 0), error);
    if (!planes || !element->gpu || there)
        return planes;
    void *copy = reticle_gpu_reserve(element->gpu, &finder->pyramid, bytes->map.size, 1);
    reticle_gpu_upload(element->gpu, copy, planes, bytes->map.size);
    return reticle_gpu_is_sound(element->gpu, error) ? copy : NULL;
}

static void request_planes(Pm2dFinder *finder, GstReticleTransform *element,
                           const ReticlePm2dPyramid *pyramid, ReticlePm2dPlanes needed)
{
    if (finder->planes_requested || reticle_pm2d_pyramid_size(pyramid, needed) == 0)
        return;
    gst_pad_push_event(GST_BASE_TRANSFORM_SINK_PAD(element), gst_reticle_pyramid_event_new(needed));
    finder->planes_requested = true;
}

bool pm2d_finder_run(Pm2dFinder *finder, GstReticleTransform *element, const Pm2dSetup *setup,
                     GstBuffer *buffer, ReticlePm2dResult *result, ReticleError *error)
{
    ReticlePm2dMatcher *matcher = *setup->matcher;
    const GstReticlePyramidMeta *meta =
        gst_reticle_pyramid_get(buffer, element->in.width, element->in.height);
    /* A pyramid with a level 0 of its own spares the frame any trip. */
    g_auto(GstReticleFrame)
        frame = {.image = {.width = element->in.width, .height = element->in.height}};
    if (!(meta && reticle_pm2d_planes_have(meta->info.stored, RETICLE_PM2D_GREY, 0)) &&
        !gst_reticle_transform_map_for_work(element, buffer, &frame, error))
        return false;
    g_auto(GstReticleBytes) bytes = {0};
    ReticlePm2dPyramid opened, *pyramid = meta ? &opened : NULL;
    if (meta) {
        const void *planes = map_planes(finder, element, meta->block, &bytes, error);
        if (!planes)
            return false;
        reticle_pm2d_pyramid_open(pyramid, &meta->info, &frame.image, planes);
        request_planes(finder, element, pyramid, reticle_pm2d_matcher_planes(matcher));
    }
    const ReticlePm2dOptions *options = &setup->common.options;
    if (!element->gpu)
        return reticle_pm2d_matcher_find(matcher, &frame.image, pyramid, options, result,
                                         element->n_threads, error);
    if (!finder->on_gpu)
        finder->on_gpu = reticle_gpu_pm2d_matcher_new(element->gpu, matcher, error);
    return finder->on_gpu && reticle_gpu_pm2d_matcher_find(finder->on_gpu, &frame.image, pyramid,
                                                           options, result, error);
}

void pm2d_finder_clear(Pm2dFinder *finder, GstReticleTransform *element)
{
    reticle_gpu_pm2d_matcher_free(finder->on_gpu);
    if (element->device.gpu)
        reticle_gpu_release(element->device.gpu, &finder->pyramid);
    *finder = (Pm2dFinder){0};
}
