#include "gathering.h"

#include "memory/codec.h"
#include "meta/series.h"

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
    release(&gathering->on_device);
    GstBuffer *on_device = device_shard_end(&gathering->shard);
    if (buffer)
        gst_clear_buffer(&on_device);
    if (gathering->fused)
        reticle_fused_empty(gathering->fused);
    g_clear_pointer(&gathering->fold, reticle_fold_finish);
    gst_reticle_frame_unmap(&gathering->projection);
    gathering->facts = (GstReticleProjectionFacts){0};
    return buffer ? buffer : on_device;
}

void gathering_clear(Gathering *gathering)
{
    g_clear_pointer(&gathering->fused, reticle_fused_free);
    g_clear_pointer(&gathering->verifier, reticle_bslz4_free);
    device_shard_clear(&gathering->shard);
}

/* Returns false. `culprit` may be NULL. */
static bool give_up(Gathering *gathering, GstBuffer *culprit, guint64 number, ReticleError *error)
{
    if (culprit)
        gst_reticle_series_prefix_error(error, GST_BASE_TRANSFORM_SINK_PAD(gathering->element),
                                        culprit, number);
    GstBuffer *spoilt = gathering_end(gathering);
    gst_clear_buffer(&spoilt);
    return false;
}

/* Damage that the GPU found may be an earlier frame's. */
static bool give_up_on_gpu(Gathering *gathering, ReticleError *error)
{
    if (error->code == RETICLE_ERROR_DAMAGED)
        gst_reticle_series_prefix_error(error, GST_BASE_TRANSFORM_SINK_PAD(gathering->element),
                                        NULL, reticle_gpu_fold_culprit(gathering->shard.fold));
    return give_up(gathering, NULL, 0, error);
}

static bool begin(Gathering *gathering, bool on_device, ReticleError *error)
{
    const GstReticleLayout *in = &gathering->element->in, *out = &gathering->element->out;
    if (on_device ? gathering->shard.begun : gathering->fold != NULL)
        return true;
    if (!gst_reticle_layout_same_shape(in, out)) {
        reticle_error_set(error, RETICLE_ERROR_INVALID,
                          "downstream asks for a projection of %s, but the frames are %s",
                          reticle_format_info(out->format)->name,
                          reticle_format_info(in->format)->name);
        return give_up(gathering, NULL, 0, error);
    }
    if (on_device)
        return device_shard_begin(&gathering->shard, gathering->element, error) ||
               give_up(gathering, NULL, 0, error);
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

bool gathering_begin(Gathering *gathering, ReticleError *error)
{
    return gathering->shard.begun || begin(gathering, false, error);
}

static bool fold_decoded(Gathering *gathering, Waiting *waiting, ReticleError *error)
{
    ReticleImage images[GATHERING_MAX_BATCH];
    for (int i = 0; i < waiting->n; i++)
        images[i] = waiting->frames[i].image;
    if (waiting->n > 0 &&
        !(waiting == &gathering->on_device
              ? reticle_gpu_fold_add(gathering->shard.fold, images, waiting->n, gathering->sentinel,
                                     error)
              : reticle_fold_add(gathering->fold, images, waiting->n, gathering->sentinel,
                                 gathering->element->n_threads, error)))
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
    return fold_decoded(gathering, &gathering->decoded, error) &&
           fold_decoded(gathering, &gathering->on_device, error) &&
           (!compressed_too || fold_compressed(gathering, error));
}

/* The device's shard comes down, so that the host's frames never cross the bus in any form. */
static bool join_shards(Gathering *gathering, ReticleError *error)
{
    GstReticleTransform *element = gathering->element;
    GstReticleLayout layout = gathering->shard.layout;
    layout.on_device = false;
    g_autoptr(GstBuffer) buffer = device_shard_end(&gathering->shard);
    g_auto(GstReticleFrame) frame = {0};
    return gst_reticle_device_move(&element->device, &layout, &buffer, error) &&
           gst_reticle_frame_map(&frame, &layout, buffer, GST_MAP_READ, NULL, error) &&
           reticle_fold_merge(gathering->fold, &frame.projection,
                              gathering->facts.frames - reticle_fold_frames(gathering->fold),
                              element->n_threads, error);
}

bool gathering_settle(Gathering *gathering, ReticleError *error)
{
    if (!gathering_fold_waiting(gathering, true, error))
        return false;
    if (!gathering->shard.begun)
        return true;
    if (!reticle_gpu_fold_settle(gathering->shard.fold, error))
        return give_up_on_gpu(gathering, error);
    return !gathering->fold || join_shards(gathering, error) || give_up(gathering, NULL, 0, error);
}

static bool is_on_device(const Gathering *gathering, GstBuffer *buffer)
{
    return gathering->element->gpu && gst_reticle_device_holds(&gathering->element->device, buffer);
}

static bool map(Gathering *gathering, GstBuffer *buffer, bool on_device, GstReticleFrame *frame,
                ReticleError *error)
{
    return (on_device ? gst_reticle_transform_map_for_work
                      : gst_reticle_transform_map)(gathering->element, buffer, frame, error);
}

bool gathering_verify(Gathering *gathering, GstBuffer *buffer, ReticleError *error)
{
    GstReticleTransform *element = gathering->element;
    g_auto(GstReticleFrame) frame = {0};
    if (!map(gathering, buffer, is_on_device(gathering, buffer), &frame, error))
        return false;
    if (element->in.media != GST_RETICLE_MEDIA_BSLZ4)
        return true;
    return gst_reticle_codec_ensure(&gathering->verifier, error) &&
           reticle_bslz4_verify(gathering->verifier, frame.map.data, frame.map.size,
                                gst_reticle_layout_pixels(&element->in),
                                gst_reticle_layout_pixel_size(&element->in), element->n_threads,
                                error);
}

static bool merge(Gathering *gathering, GstBuffer *buffer, ReticleError *error)
{
    GstReticleTransform *element = gathering->element;
    g_auto(GstReticleFrame) frame = {0};
    /* With no meta, its facts come from its counts. */
    const bool on_device = is_on_device(gathering, buffer) &&
                           gst_reticle_meta_get(buffer, GST_RETICLE_META_PROJECTION);
    if (!map(gathering, buffer, on_device, &frame, error))
        return give_up(gathering, buffer, element->frame, error);
    const GstReticleProjectionFacts facts = gst_reticle_projection_facts(buffer, &frame.projection);
    /* A running projection's frames come again in the final one. */
    if (!facts.final)
        return true;
    if (!begin(gathering, on_device, error))
        return false;
    if (!(on_device ? reticle_gpu_fold_merge(gathering->shard.fold, &frame.projection, facts.frames,
                                             error)
                    : reticle_fold_merge(gathering->fold, &frame.projection, facts.frames,
                                         element->n_threads, error)))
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

static bool send_chunk(Gathering *gathering, GstBuffer *buffer, Batch batch, ReticleError *error)
{
    GstReticleTransform *element = gathering->element;
    g_auto(GstReticleFrame) chunk = {0};
    if (!gst_reticle_transform_map(element, buffer, &chunk, error))
        return give_up(gathering, buffer, element->frame, error);
    if (!begin(gathering, true, error))
        return false;
    gathering->facts.frames++;
    return reticle_gpu_fold_add_chunk(gathering->shard.fold, chunk.map.data, chunk.map.size,
                                      gst_reticle_series_frame_number(buffer, element->frame),
                                      batch.frames, gathering->sentinel, error) ||
           give_up_on_gpu(gathering, error);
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
    if (compressed && element->gpu)
        return send_chunk(gathering, buffer, batch, error);
    const bool on_device = is_on_device(gathering, buffer);
    Waiting *waiting = compressed  ? &gathering->compressed
                       : on_device ? &gathering->on_device
                                   : &gathering->decoded;
    GstReticleFrame *frame = &waiting->frames[waiting->n];
    if (!map(gathering, buffer, on_device, frame, error))
        return give_up(gathering, buffer, element->frame, error);
    waiting->numbers[waiting->n++] = element->frame;
    waiting->size += gst_buffer_get_size(gst_buffer_ref(buffer));
    if (compressed && !index_chunk(gathering, &frame->map, error))
        return give_up(gathering, buffer, element->frame, error);
    if (!begin(gathering, on_device, error))
        return false;
    gathering->facts.frames++;
    return (waiting->n < batch.frames && waiting->size < batch.size) ||
           (compressed ? fold_compressed(gathering, error)
                       : fold_decoded(gathering, waiting, error));
}

GstBuffer *gathering_copy(Gathering *gathering, ReticleError *error)
{
    GstReticleTransform *element = gathering->element;
    if (!gathering_settle(gathering, error))
        return NULL;
    if (gathering->shard.begun)
        return device_shard_copy(&gathering->shard, error);
    g_autoptr(GstBuffer) buffer =
        gst_reticle_transform_acquire(element, gst_reticle_layout_size(&element->out), error);
    g_auto(GstReticleFrame) copy = {0};
    if (!buffer || !gst_reticle_frame_map(&copy, &element->out, buffer, GST_MAP_WRITE, NULL, error))
        return NULL;
    reticle_fold_copy(gathering->fold, copy.map.data);
    return g_steal_pointer(&buffer);
}
