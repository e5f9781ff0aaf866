#include "detector/gathering.h"

#include "common/series.h"

static void release(Waiting *waiting)
{
    for (int i = 0; i < waiting->n; i++) {
        GstBuffer *buffer = waiting->frames[i].buffer;
        gst_reticle_frame_unmap(&waiting->frames[i]);
        gst_buffer_unref(buffer);
    }
    waiting->n = 0;
    waiting->size = 0;
}

GstBuffer *gathering_end(Gathering *gathering)
{
    GstBuffer *buffer = gathering->projection.buffer;
    release(&gathering->decoded);
    release(&gathering->compressed);
    if (gathering->fused)
        reticle_fused_empty(gathering->fused);
    g_clear_pointer(&gathering->fold, reticle_fold_finish);
    gst_reticle_frame_unmap(&gathering->projection);
    gathering->facts = (GstReticleProjectionFacts){0};
    return buffer;
}

void gathering_clear(Gathering *gathering)
{
    g_clear_pointer(&gathering->fused, reticle_fused_free);
    g_clear_pointer(&gathering->verifier, reticle_bslz4_free);
}

/* Returns false. `culprit` may be NULL. */
static bool give_up(Gathering *gathering, GstBuffer *culprit, guint64 number, ReticleError *error)
{
    if (culprit)
        gst_reticle_series_name_frame(error, GST_BASE_TRANSFORM_SINK_PAD(gathering->element),
                                      culprit, number);
    GstBuffer *spoilt = gathering_end(gathering);
    gst_clear_buffer(&spoilt);
    return false;
}

bool gathering_begin(Gathering *gathering, ReticleError *error)
{
    const GstReticleLayout *in = &gathering->element->in, *out = &gathering->element->out;
    if (gathering->fold)
        return true;
    if (!gst_reticle_layout_same_shape(in, out)) {
        reticle_error_set(error, RETICLE_ERROR_INVALID,
                          "downstream asks for a projection of %s, but the frames are %s",
                          reticle_format_info(out->format)->name,
                          reticle_format_info(in->format)->name);
        return give_up(gathering, NULL, 0, error);
    }
    GstBuffer *buffer =
        gst_reticle_transform_acquire(gathering->element, gst_reticle_layout_size(out), error);
    if (buffer &&
        gst_reticle_frame_map(&gathering->projection, out, buffer, GST_MAP_READWRITE, NULL, error))
        gathering->fold = reticle_fold_new(gathering->projection.map.data, out->width, out->height,
                                           out->format, error);
    else
        gst_clear_buffer(&buffer);
    return gathering->fold || give_up(gathering, NULL, 0, error);
}

static bool fold_decoded(Gathering *gathering, ReticleError *error)
{
    Waiting *waiting = &gathering->decoded;
    ReticleImage images[GATHERING_MAX_BATCH];
    for (int i = 0; i < waiting->n; i++)
        images[i] = waiting->frames[i].image;
    if (waiting->n > 0 &&
        !reticle_fold_add(gathering->fold, images, waiting->n, gathering->sentinel,
                          gathering->element->n_threads, error))
        return give_up(gathering, waiting->frames[0].buffer, waiting->numbers[0], error);
    release(waiting);
    return true;
}

static bool fold_compressed(Gathering *gathering, ReticleError *error)
{
    Waiting *waiting = &gathering->compressed;
    int culprit;
    if (waiting->n > 0 &&
        !reticle_fused_fold(gathering->fused, gathering->fold, gathering->sentinel,
                            gathering->element->n_threads, &culprit, error))
        return give_up(gathering, waiting->frames[MAX(culprit, 0)].buffer,
                       waiting->numbers[MAX(culprit, 0)], error);
    release(waiting);
    return true;
}

bool gathering_fold_waiting(Gathering *gathering, bool compressed_too, ReticleError *error)
{
    return fold_decoded(gathering, error) && (!compressed_too || fold_compressed(gathering, error));
}

bool gathering_verify(Gathering *gathering, GstBuffer *buffer, ReticleError *error)
{
    GstReticleTransform *element = gathering->element;
    g_auto(GstReticleFrame) frame = {0};
    if (!gst_reticle_transform_map(element, buffer, &frame, error))
        return false;
    if (element->in.media != GST_RETICLE_MEDIA_BSLZ4)
        return true;
    if (!gathering->verifier)
        gathering->verifier = reticle_bslz4_new(error);
    return gathering->verifier &&
           reticle_bslz4_verify(gathering->verifier, frame.map.data, frame.map.size,
                                gst_reticle_layout_pixels(&element->in),
                                gst_reticle_layout_pixel_size(&element->in), element->n_threads,
                                error);
}

static bool merge(Gathering *gathering, GstBuffer *buffer, ReticleError *error)
{
    GstReticleTransform *element = gathering->element;
    g_auto(GstReticleFrame) frame = {0};
    if (!gst_reticle_transform_map(element, buffer, &frame, error))
        return give_up(gathering, buffer, element->frame, error);
    const GstReticleProjectionFacts facts = gst_reticle_projection_facts(buffer, &frame.projection);
    /* A running projection's frames come again in the final one. */
    if (!facts.final)
        return true;
    if (!gathering_begin(gathering, error))
        return false;
    if (!reticle_fold_merge(gathering->fold, &frame.projection, facts.frames, element->n_threads,
                            error))
        return give_up(gathering, buffer, element->frame, error);
    gathering->facts.frames += facts.frames;
    gathering->facts.missing += facts.missing;
    return true;
}

static bool index_chunk(Gathering *gathering, const GstMapInfo *chunk, ReticleError *error)
{
    const GstReticleLayout *in = &gathering->element->in;
    if (!gathering->fused)
        gathering->fused = reticle_fused_new(error);
    return gathering->fused && reticle_fused_add(gathering->fused, chunk->data, chunk->size,
                                                 gst_reticle_layout_pixels(in),
                                                 gst_reticle_layout_pixel_size(in), error);
}

bool gathering_add(Gathering *gathering, GstBuffer *buffer, ReticleSentinel sentinel, Batch batch,
                   ReticleError *error)
{
    GstReticleTransform *element = gathering->element;
    if (element->in.media == GST_RETICLE_MEDIA_PROJECTION)
        return merge(gathering, buffer, error);
    if (!reticle_sentinel_equal(sentinel, gathering->sentinel) &&
        !gathering_fold_waiting(gathering, true, error))
        return false;
    gathering->sentinel = sentinel;

    const bool compressed = element->in.media == GST_RETICLE_MEDIA_BSLZ4;
    Waiting *waiting = compressed ? &gathering->compressed : &gathering->decoded;
    GstReticleFrame *frame = &waiting->frames[waiting->n];
    if (!gst_reticle_transform_map(element, buffer, frame, error))
        return give_up(gathering, buffer, element->frame, error);
    waiting->numbers[waiting->n++] = element->frame;
    waiting->size += gst_buffer_get_size(gst_buffer_ref(buffer));
    if (compressed && !index_chunk(gathering, &frame->map, error))
        return give_up(gathering, buffer, element->frame, error);
    if (!gathering_begin(gathering, error))
        return false;
    gathering->facts.frames++;
    return (waiting->n < batch.frames && waiting->size < batch.size) ||
           (compressed ? fold_compressed : fold_decoded)(gathering, error);
}

GstBuffer *gathering_copy(Gathering *gathering, ReticleError *error)
{
    GstReticleTransform *element = gathering->element;
    if (!gathering_fold_waiting(gathering, true, error))
        return NULL;
    g_autoptr(GstBuffer) buffer =
        gst_reticle_transform_acquire(element, gst_reticle_layout_size(&element->out), error);
    g_auto(GstReticleFrame) copy = {0};
    if (!buffer || !gst_reticle_frame_map(&copy, &element->out, buffer, GST_MAP_WRITE, NULL, error))
        return NULL;
    reticle_fold_copy(gathering->fold, copy.map.data);
    return g_steal_pointer(&buffer);
}
