/* Queues framefold's frames, and folds them in batches on the CPU or the GPU. */
#include "accumulator.h"

#include "fold/variance.h"
#include "memory/codec.h"
#include "memory/pool.h"
#include "meta/indexmeta.h"
#include "meta/projectionmeta.h"
#include "meta/series.h"

/* Messages go to framefold's category. The functions that log call their accumulator `self`. */
#define GST_CAT_DEFAULT gst_reticle_debug_category(self->element)

/* Opening and closing */

static void queue_release(FrameQueue *queue)
{
    for (int i = 0; i < queue->length; i++) {
        GstBuffer *buffer = queue->frames[i].buffer;
        gst_reticle_frame_unmap(&queue->frames[i]);
        gst_buffer_unref(buffer);
        g_clear_pointer(&queue->sources[i], g_ref_string_release);
    }
    queue->length = 0;
    queue->bytes = 0;
}

/* Returns the buffer of the squares, or NULL. The fold must not use them any longer. */
static GstBuffer *take_squares(Accumulator *self)
{
    GstBuffer *squares = self->squares.buffer;
    gst_reticle_bytes_unmap(&self->squares);
    return squares;
}

GstBuffer *accumulator_end(Accumulator *self)
{
    GstBuffer *on_host = self->projection.buffer;
    queue_release(&self->decoded);
    queue_release(&self->compressed);
    queue_release(&self->on_device);
    GstBuffer *on_device = gpu_part_close(&self->gpu);
    if (self->fused)
        reticle_fused_empty(self->fused);
    g_clear_pointer(&self->fold, reticle_fold_finish);
    gst_reticle_frame_unmap(&self->projection);
    g_autoptr(GstBuffer) squares = take_squares(self);
    if (squares)
        gst_reticle_squares_set(on_host, squares);
    self->n_frames = self->n_merged_overloads = 0;
    if (!on_host)
        return on_device;
    gst_clear_buffer(&on_device);
    return on_host;
}

void accumulator_clear(Accumulator *self)
{
    g_clear_pointer(&self->source, g_ref_string_release);
    g_clear_pointer(&self->fused, reticle_fused_free);
    reticle_scratch_clear(&self->index);
    g_clear_pointer(&self->verifier, reticle_bslz4_free);
    gst_reticle_pool_clear(&self->squares_pool);
    g_clear_pointer(&self->gpu.fold, reticle_gpu_fold_free);
}

/* Discards the open projection after a failure, and returns false. */
static bool fail(Accumulator *self)
{
    GstBuffer *incomplete = accumulator_end(self);
    gst_clear_buffer(&incomplete);
    return false;
}

void accumulator_set_source(Accumulator *self, const char *source)
{
    g_clear_pointer(&self->source, g_ref_string_release);
    if (source)
        self->source = g_ref_string_new(source);
}

static void prefix_error(ReticleError *error, const char *source, guint64 number)
{
    reticle_error_prefix(error, "frame %" G_GUINT64_FORMAT, number);
    if (source)
        reticle_error_prefix(error, "%s", source);
}

void accumulator_prefix_error(const Accumulator *self, GstBuffer *buffer, ReticleError *error)
{
    prefix_error(error, self->source,
                 gst_reticle_series_frame_number(buffer, self->element->frame));
}

/* These two name the current or a queued frame in the error, and then do what fail() does. */
static bool fail_at_frame(Accumulator *self, GstBuffer *buffer, ReticleError *error)
{
    accumulator_prefix_error(self, buffer, error);
    return fail(self);
}

static bool fail_in_queue(Accumulator *self, const FrameQueue *queue, int index,
                          ReticleError *error)
{
    prefix_error(error, queue->sources[index], queue->numbers[index]);
    return fail(self);
}

/* The GPU decodes asynchronously, so damage that it reports may be in an earlier frame. */
static bool fail_on_gpu(Accumulator *self, ReticleError *error)
{
    if (error->code == RETICLE_ERROR_DAMAGED)
        prefix_error(error, self->source, reticle_gpu_fold_culprit(self->gpu.fold));
    return fail(self);
}

static GstBuffer *acquire_squares(Accumulator *self, ReticleError *error)
{
    const GstReticleLayout *out = &self->element->out;
    return gst_reticle_pool_acquire(
        &self->squares_pool, reticle_squares_size(out->width, out->height, out->format), error);
}

/* Makes the host's part, which has no frames yet, keep the variance. */
static bool keep_squares(Accumulator *self, ReticleError *error)
{
    GstBuffer *buffer = acquire_squares(self, error);
    if (!buffer ||
        !gst_reticle_bytes_map_or_fail(&self->squares, buffer, GST_MAP_READWRITE, error)) {
        gst_clear_buffer(&buffer);
        return false;
    }
    return reticle_fold_keep_squares(self->fold, self->squares.map.data, error);
}

static bool open_host_part(Accumulator *self, ReticleError *error)
{
    const GstReticleLayout *out = &self->element->out;
    GstBuffer *buffer =
        gst_reticle_transform_acquire(self->element, gst_reticle_layout_size(out), error);
    if (!buffer ||
        !gst_reticle_frame_map(&self->projection, out, buffer, GST_MAP_READWRITE, NULL, error)) {
        gst_clear_buffer(&buffer);
        return false;
    }
    self->fold =
        reticle_fold_new(self->projection.map.data, out->width, out->height, out->format, error);
    return self->fold && (!self->needs_variance || keep_squares(self, error));
}

/* Returns whether the CPU takes over after a failure on the GPU. The frames that the GPU has taken
 * stay in its part, and are merged later. */
static bool fall_back(Accumulator *self, ReticleError *error)
{
    if (!gst_reticle_transform_fall_back(self->element, error))
        return false;
    GstBuffer *unused = self->gpu.has_frames ? NULL : gpu_part_close(&self->gpu);
    gst_clear_buffer(&unused);
    return true;
}

/* Opens the part of the projection on the GPU or on the host, unless it is open. `*on_device`
 * becomes false if the CPU has to take over. */
static bool open_part(Accumulator *self, bool *on_device, ReticleError *error)
{
    const GstReticleLayout *in = &self->element->in, *out = &self->element->out;
    if (*on_device ? self->gpu.is_open : self->fold != NULL)
        return true;
    if (!gst_reticle_layout_same_shape(in, out)) {
        reticle_error_set(error, RETICLE_ERROR_INVALID,
                          "downstream asks for a projection of %s, but the frames are %s",
                          reticle_format_info(out->format)->name,
                          reticle_format_info(in->format)->name);
        return fail(self);
    }
    GST_DEBUG_OBJECT(self->element, "accumulating in %s memory", *on_device ? "device" : "system");
    if (*on_device) {
        if (gpu_part_open(&self->gpu, self->element, error))
            return true;
        if (!fall_back(self, error))
            return fail(self);
        *on_device = false;
    }
    if (!self->fold && !open_host_part(self, error))
        return fail(self);
    return true;
}

static bool ensure_host_part(Accumulator *self, ReticleError *error)
{
    return open_part(self, &(bool){false}, error);
}

bool accumulator_begin(Accumulator *self, ReticleError *error)
{
    return self->gpu.is_open || ensure_host_part(self, error);
}

/* Folding the queues */

static bool set_host_range(Accumulator *self, ReticleError *error)
{
    return reticle_fold_set_valid_range(self->fold, self->range.min, self->range.max, error);
}

static bool set_gpu_range(Accumulator *self, ReticleError *error)
{
    return reticle_gpu_fold_set_valid_range(self->gpu.fold, self->range.min, self->range.max,
                                            error);
}

static void list_images(const FrameQueue *queue, ReticleImage *images)
{
    for (int i = 0; i < queue->length; i++)
        images[i] = queue->frames[i].image;
}

static bool fold_on_host(Accumulator *self, FrameQueue *queue, ReticleError *error)
{
    if (queue->length == 0)
        return true;
    GST_LOG_OBJECT(self->element, "folding %d uncompressed frames", queue->length);
    ReticleImage images[ACCUMULATOR_MAX_BATCH];
    list_images(queue, images);
    if (!set_host_range(self, error) ||
        !reticle_fold_add(self->fold, images, queue->length, self->range.sentinel,
                          self->element->n_threads, error))
        return fail_in_queue(self, queue, 0, error);
    queue_release(queue);
    return true;
}

/* Downloads the queued device frames one by one, and folds them on the CPU. */
static bool fold_downloaded(Accumulator *self, FrameQueue *queue, ReticleError *error)
{
    if (!ensure_host_part(self, error))
        return false;
    ReticleScratch pixels = {0};
    bool folded = set_host_range(self, error);
    for (int i = 0; folded && i < queue->length; i++) {
        const ReticleImage *frame = &queue->frames[i].image;
        const size_t size = (size_t)(frame->height - 1) * (size_t)frame->stride +
                            (size_t)frame->width * reticle_format_info(frame->format)->size;
        ReticleImage copy = *frame;
        copy.data = reticle_scratch_reserve(&pixels, size, 1, error);
        folded = copy.data &&
                 reticle_gpu_download(self->gpu.device->gpu, copy.data, frame->data, size, error) &&
                 reticle_fold_add(self->fold, &copy, 1, self->range.sentinel,
                                  self->element->n_threads, error);
    }
    reticle_scratch_clear(&pixels);
    if (!folded)
        return fail_in_queue(self, queue, 0, error);
    queue_release(queue);
    return true;
}

static bool fold_on_device(Accumulator *self, ReticleError *error)
{
    FrameQueue *queue = &self->on_device;
    if (queue->length == 0)
        return true;
    GST_LOG_OBJECT(self->element, "folding %d frames on the GPU", queue->length);
    ReticleImage images[ACCUMULATOR_MAX_BATCH];
    list_images(queue, images);
    const bool is_queued =
        set_gpu_range(self, error) &&
        reticle_gpu_fold_add(self->gpu.fold, images, queue->length, self->range.sentinel, error);
    /* Even after a failure, a kernel may be reading some of the frames. */
    for (int i = 0; i < queue->length; i++)
        gst_reticle_device_keep(self->gpu.device, queue->frames[i].buffer);
    if (is_queued) {
        self->gpu.has_frames = true;
        queue_release(queue);
        return true;
    }
    if (!fall_back(self, error))
        return fail_in_queue(self, queue, 0, error);
    return fold_downloaded(self, queue, error);
}

static bool fold_compressed(Accumulator *self, ReticleError *error)
{
    FrameQueue *queue = &self->compressed;
    if (queue->length == 0)
        return true;
    GST_LOG_OBJECT(self->element, "folding %d compressed frames of %zu bytes in all", queue->length,
                   queue->bytes);
    int damaged = -1; /* the index of the damaged frame, or -1 for any other failure */
    if (!set_host_range(self, error) ||
        !reticle_fused_fold(self->fused, self->fold, self->range.sentinel, self->element->n_threads,
                            &damaged, error))
        return fail_in_queue(self, queue, MAX(damaged, 0), error);
    queue_release(queue);
    return true;
}

static bool fold_queued(Accumulator *self, bool compressed_too, ReticleError *error)
{
    if (!fold_on_host(self, &self->decoded, error) || !fold_on_device(self, error))
        return false;
    return !compressed_too || fold_compressed(self, error);
}

bool accumulator_release_input(Accumulator *self, bool compressed_too, ReticleError *error)
{
    if (!fold_queued(self, compressed_too, error))
        return false;
    gpu_part_release_input(&self->gpu);
    return true;
}

/* Downloads the GPU's part and merges it into the host's. Merging in this direction means that
 * frames in system memory are never uploaded, not even as a projection. */
static bool merge_parts(Accumulator *self, ReticleError *error)
{
    GstReticleTransform *element = self->element;
    const guint64 n_frames = self->n_frames - reticle_fold_frames(self->fold);
    GST_DEBUG_OBJECT(element, "merging the GPU's %" G_GUINT64_FORMAT " frames", n_frames);
    GstReticleLayout layout = self->gpu.layout;
    layout.on_device = false;
    self->n_merged_overloads += reticle_gpu_fold_overloads(self->gpu.fold);
    g_autoptr(GstBuffer) buffer = gpu_part_close(&self->gpu);
    g_auto(GstReticleFrame) frame = {0};
    return gst_reticle_device_move(&element->device, &layout, &buffer, error) &&
           gst_reticle_frame_map(&frame, &layout, buffer, GST_MAP_READ, NULL, error) &&
           reticle_fold_merge(self->fold, &frame.projection, n_frames, element->n_threads, error);
}

bool accumulator_flush(Accumulator *self, ReticleError *error)
{
    if (!fold_queued(self, true, error))
        return false;
    if (!self->gpu.is_open)
        return true;
    if (!reticle_gpu_fold_settle(self->gpu.fold, error))
        return fail_on_gpu(self, error);
    if (self->fold && !merge_parts(self, error))
        return fail(self);
    return true;
}

guint64 accumulator_overloads(const Accumulator *self)
{
    return self->n_merged_overloads + (self->fold ? reticle_fold_overloads(self->fold) : 0) +
           (self->gpu.is_open ? reticle_gpu_fold_overloads(self->gpu.fold) : 0);
}

static bool copy_squares(Accumulator *self, GstBuffer *projection, ReticleError *error)
{
    g_autoptr(GstBuffer) squares = acquire_squares(self, error);
    if (!squares)
        return false;
    gst_buffer_fill(squares, 0, self->squares.map.data, self->squares.map.size);
    gst_reticle_squares_set(projection, squares);
    return true;
}

GstBuffer *accumulator_copy(Accumulator *self, ReticleError *error)
{
    GstReticleTransform *element = self->element;
    if (!accumulator_flush(self, error))
        return NULL;
    if (self->gpu.is_open && element->gpu) {
        GstBuffer *on_device = gpu_part_copy(&self->gpu, error);
        if (on_device)
            return on_device;
        if (!fall_back(self, error))
            return NULL;
    }
    if (!ensure_host_part(self, error) || !accumulator_flush(self, error))
        return NULL;
    g_autoptr(GstBuffer) buffer =
        gst_reticle_transform_acquire(element, gst_reticle_layout_size(&element->out), error);
    g_auto(GstReticleFrame) copy = {0};
    if (!buffer || !gst_reticle_frame_map(&copy, &element->out, buffer, GST_MAP_WRITE, NULL, error))
        return NULL;
    reticle_fold_copy(self->fold, copy.map.data);
    if (self->squares.buffer && !copy_squares(self, buffer, error))
        return NULL;
    return g_steal_pointer(&buffer);
}

/* Input buffers */

static bool may_use_gpu(const Accumulator *self)
{
    return self->element->gpu && reticle_format_info(self->element->in.format)->is_integer &&
           !self->needs_variance && !self->squares.buffer;
}

/* Whether the buffer is in device memory, and is to be folded there. */
static bool is_on_device(const Accumulator *self, GstBuffer *buffer)
{
    return may_use_gpu(self) && gst_reticle_device_holds(&self->element->device, buffer);
}

static bool map_input(Accumulator *self, GstBuffer *buffer, bool on_device, GstReticleFrame *frame,
                      ReticleError *error)
{
    if (on_device)
        return gst_reticle_transform_map_for_work(self->element, buffer, frame, error);
    return gst_reticle_transform_map(self->element, buffer, frame, error);
}

bool accumulator_verify(Accumulator *self, GstBuffer *buffer, ReticleError *error)
{
    GstReticleTransform *element = self->element;
    g_auto(GstReticleFrame) frame = {0};
    if (!map_input(self, buffer, is_on_device(self, buffer), &frame, error))
        return false;
    if (element->in.media != GST_RETICLE_MEDIA_BSLZ4)
        return true;
    return gst_reticle_codec_ensure(&self->verifier, error) &&
           reticle_bslz4_verify(self->verifier, frame.map.data, frame.map.size,
                                gst_reticle_layout_pixels(&element->in),
                                gst_reticle_layout_pixel_size(&element->in), element->n_threads,
                                error);
}

/* `squares` are those of `projection`, or NULL. */
static bool merge_on_host(Accumulator *self, const ReticleProjection *projection,
                          GstBuffer *squares, guint64 n_frames, ReticleError *error)
{
    /* A shard with no frames has no say in whether the variance is kept. */
    if (n_frames == 0 && !squares)
        return true;
    if (squares && self->n_frames == 0 && !self->squares.buffer && !self->gpu.is_open &&
        !keep_squares(self, error))
        return false;
    if (!squares && !self->needs_variance && self->squares.buffer) {
        reticle_fold_keep_squares(self->fold, NULL, NULL);
        gst_buffer_unref(take_squares(self));
    }
    g_auto(GstReticleBytes) mapped = {0};
    return reticle_fold_merge_with_squares(self->fold, projection,
                                           gst_reticle_bytes_map(&mapped, squares, GST_MAP_READ),
                                           n_frames, self->element->n_threads, error);
}

static bool add_projection(Accumulator *self, GstBuffer *buffer, ReticleError *error)
{
    GstReticleTransform *element = self->element;
    g_auto(GstReticleFrame) frame = {0};
    GstBuffer *squares = gst_reticle_squares_get(buffer, &element->in);
    /* Without a meta, the number of frames is read from the count plane, which needs the CPU. */
    const bool on_device = !squares && is_on_device(self, buffer) &&
                           gst_reticle_meta_get(buffer, GST_RETICLE_META_PROJECTION);
    if (!map_input(self, buffer, on_device, &frame, error))
        return fail_at_frame(self, buffer, error);
    const GstReticleProjectionFacts totals =
        gst_reticle_projection_facts(buffer, &frame.projection);
    /* A running projection is ignored, because the final one contains its frames again. */
    if (!totals.final)
        return true;
    bool stays_on_device = on_device;
    if (!open_part(self, &stays_on_device, error))
        return false;
    if (stays_on_device) {
        const bool is_queued =
            reticle_gpu_fold_merge(self->gpu.fold, &frame.projection, totals.frames, error);
        gst_reticle_device_keep(self->gpu.device, buffer);
        self->gpu.has_frames |= is_queued;
        if (!is_queued && !fall_back(self, error))
            return fail_at_frame(self, buffer, error);
        stays_on_device = is_queued;
    }
    if (on_device && !stays_on_device) {
        gst_reticle_frame_unmap(&frame);
        if (!ensure_host_part(self, error))
            return false;
        if (!map_input(self, buffer, false, &frame, error))
            return fail_at_frame(self, buffer, error);
    }
    if (!stays_on_device && !merge_on_host(self, &frame.projection, squares, totals.frames, error))
        return fail_at_frame(self, buffer, error);
    self->n_frames += totals.frames;
    self->n_merged_overloads += gst_reticle_projection_overloads(buffer);
    return true;
}

/* Returns a compressed frame's index, which stays valid until the next call. Unless the frame's
 * source has made one, its block lengths are checked here. */
static const ReticleBslz4Index *index_of(Accumulator *self, const GstReticleFrame *chunk,
                                         ReticleError *error)
{
    const GstReticleLayout *in = &self->element->in;
    const ReticleBslz4Index *index = gst_reticle_index_get(chunk->buffer, &chunk->map, in);
    if (index)
        return index;
    GST_LOG_OBJECT(self->element, "indexing a frame");
    void *memory =
        reticle_scratch_extend(&self->index, reticle_bslz4_index_size(chunk->map.size), 1, error);
    if (!memory)
        return NULL;
    return reticle_bslz4_index(memory, chunk->map.data, chunk->map.size,
                               gst_reticle_layout_pixels(in), gst_reticle_layout_pixel_size(in),
                               error);
}

static bool add_to_batch(Accumulator *self, const GstReticleFrame *chunk, ReticleError *error)
{
    if (!self->fused)
        self->fused = reticle_fused_new(error);
    const ReticleBslz4Index *index = self->fused ? index_of(self, chunk, error) : NULL;
    return index && reticle_fused_add_indexed(self->fused, index, error);
}

static bool is_full(const FrameQueue *queue, BatchLimit limit)
{
    return queue->length >= limit.frames || queue->bytes >= limit.bytes ||
           (queue->length >= limit.large_frames && queue->bytes >= ACCUMULATOR_LARGE_BATCH);
}

/* Queues a frame, and folds its queue if that is then full. */
static bool queue_frame(Accumulator *self, GstBuffer *buffer, BatchLimit limit, ReticleError *error)
{
    GstReticleTransform *element = self->element;
    const bool compressed = element->in.media == GST_RETICLE_MEDIA_BSLZ4;
    bool on_device = is_on_device(self, buffer);
    if (!open_part(self, &on_device, error))
        return false;
    FrameQueue *queue = &self->decoded;
    if (compressed)
        queue = &self->compressed;
    else if (on_device)
        queue = &self->on_device;
    /* The last batch was folded while upstream made this frame, so this wait is short. */
    if (on_device && queue->length == 0)
        gpu_part_release_frames(&self->gpu);

    GstReticleFrame *frame = &queue->frames[queue->length];
    if (!map_input(self, buffer, on_device, frame, error))
        return fail_at_frame(self, buffer, error);
    queue->sources[queue->length] = self->source ? g_ref_string_acquire(self->source) : NULL;
    queue->numbers[queue->length++] = gst_reticle_series_frame_number(buffer, element->frame);
    queue->bytes += gst_buffer_get_size(gst_buffer_ref(buffer));
    if (compressed && !add_to_batch(self, frame, error))
        return fail_at_frame(self, buffer, error);
    self->n_frames++;

    if (!is_full(queue, limit))
        return true;
    if (compressed)
        return fold_compressed(self, error);
    return on_device ? fold_on_device(self, error) : fold_on_host(self, queue, error);
}

/* Uploads a compressed frame. The GPU fold makes its own batches, so the frame is not queued. */
static bool add_chunk_on_gpu(Accumulator *self, GstBuffer *buffer, BatchLimit limit,
                             ReticleError *error)
{
    GstReticleTransform *element = self->element;
    bool on_device = true;
    if (!open_part(self, &on_device, error))
        return false;
    if (!on_device)
        return queue_frame(self, buffer, limit, error);
    g_auto(GstReticleFrame) chunk = {0};
    if (!gst_reticle_transform_map(element, buffer, &chunk, error))
        return fail_at_frame(self, buffer, error);
    const ReticleBslz4Index *index = index_of(self, &chunk, error);
    if (!index || !set_gpu_range(self, error))
        return fail_at_frame(self, buffer, error);
    const int batch = (int)CLAMP(limit.bytes / chunk.map.size, 1, (gsize)limit.frames);
    const bool is_taken = reticle_gpu_fold_add_indexed(
        self->gpu.fold, index, gst_reticle_series_frame_number(buffer, element->frame), batch,
        self->range.sentinel, error);
    gpu_part_hold_upload(&self->gpu, buffer);
    if (!is_taken)
        return fall_back(self, error) ? queue_frame(self, buffer, limit, error)
                                      : fail_on_gpu(self, error);
    self->gpu.has_frames = true;
    self->n_frames++;
    return true;
}

bool accumulator_add(Accumulator *self, GstBuffer *buffer, ReticleValidRange range,
                     BatchLimit limit, ReticleError *error)
{
    GstReticleTransform *element = self->element;
    if (element->in.media == GST_RETICLE_MEDIA_PROJECTION)
        return add_projection(self, buffer, error);
    /* All frames of a batch share one valid range. */
    if (!reticle_valid_range_equal(range, self->range) && !fold_queued(self, true, error))
        return false;
    self->range = range;
    if (element->in.media == GST_RETICLE_MEDIA_BSLZ4 && may_use_gpu(self))
        return add_chunk_on_gpu(self, buffer, limit, error);
    return queue_frame(self, buffer, limit, error);
}
