#include "detector/gathering.h"

static bool begin(Gathering *gathering, GstReticleTransform *element, ReticleError *error)
{
    const GstReticleLayout *in = &element->in, *out = &element->out;
    if (!gst_reticle_layout_same_shape(in, out))
        return RETICLE_FAIL(
            error, INVALID, "downstream asks for a projection of %s, but the frames are %s",
            reticle_format_info(out->format)->name, reticle_format_info(in->format)->name);
    GstBuffer *buffer = gst_reticle_transform_acquire(element, gst_reticle_layout_size(out), error);
    if (!buffer)
        return false;
    if (!gst_reticle_frame_map(&gathering->projection, out, buffer, GST_MAP_READWRITE, NULL,
                               error)) {
        gst_buffer_unref(buffer);
        return false;
    }
    gathering->fold = reticle_fold_new(gathering->projection.map.data, out->width, out->height,
                                       out->format, error);
    if (!gathering->fold)
        gst_buffer_unref(gathering_end(gathering));
    return gathering->fold != NULL;
}

static void release_waiting(Gathering *gathering)
{
    for (int i = 0; i < gathering->n_waiting; i++) {
        GstBuffer *buffer = gathering->waiting[i].buffer;
        gst_reticle_frame_unmap(&gathering->waiting[i]);
        gst_buffer_unref(buffer);
    }
    gathering->n_waiting = 0;
}

bool gathering_fold_waiting(Gathering *gathering, GstReticleTransform *element, ReticleError *error)
{
    ReticleImage images[GATHERING_MAX_BATCH];
    for (int i = 0; i < gathering->n_waiting; i++)
        images[i] = gathering->waiting[i].image;
    const bool folded = gathering->n_waiting == 0 ||
                        reticle_fold_add(gathering->fold, images, gathering->n_waiting,
                                         gathering->sentinel, element->n_threads, error);
    release_waiting(gathering);
    return folded;
}

static bool merge(Gathering *gathering, GstReticleTransform *element, GstBuffer *buffer,
                  ReticleError *error)
{
    g_auto(GstReticleFrame) frame = {0};
    if (!gst_reticle_transform_map(element, buffer, &frame, error))
        return false;
    const GstReticleProjectionFacts facts = gst_reticle_projection_facts(buffer, &frame.projection);
    /* A running projection's frames come again in the final one. */
    if (!facts.final)
        return true;
    if ((!gathering->fold && !begin(gathering, element, error)) ||
        !reticle_fold_merge(gathering->fold, &frame.projection, facts.frames, element->n_threads,
                            error))
        return false;
    gathering->facts.frames += facts.frames;
    gathering->facts.missing += facts.missing;
    return true;
}

bool gathering_add(Gathering *gathering, GstReticleTransform *element, GstBuffer *buffer,
                   ReticleSentinel sentinel, int batch, ReticleError *error)
{
    if (element->in.media == GST_RETICLE_MEDIA_PROJECTION)
        return merge(gathering, element, buffer, error);
    if (!reticle_sentinel_equal(sentinel, gathering->sentinel) &&
        !gathering_fold_waiting(gathering, element, error))
        return false;
    gathering->sentinel = sentinel;

    if (!gst_reticle_transform_map(element, buffer, &gathering->waiting[gathering->n_waiting],
                                   error))
        return false;
    gst_buffer_ref(buffer);
    gathering->n_waiting++;
    if (!gathering->fold && !begin(gathering, element, error)) {
        release_waiting(gathering);
        return false;
    }
    gathering->facts.frames++;
    return gathering->n_waiting < batch || gathering_fold_waiting(gathering, element, error);
}

GstBuffer *gathering_end(Gathering *gathering)
{
    GstBuffer *buffer = gathering->projection.buffer;
    release_waiting(gathering);
    g_clear_pointer(&gathering->fold, reticle_fold_finish);
    gst_reticle_frame_unmap(&gathering->projection);
    gathering->facts = (GstReticleProjectionFacts){0};
    return buffer;
}
