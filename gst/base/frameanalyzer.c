/* GstReticleFrameAnalyzer: gives an analyser the pixels, the metadata and the mask of each frame.
 */
#include "base/frameanalyzer.h"

#include "base/masks.h"
#include "base/seriessrc.h"
#include "memory/seriesrange.h"

/* The base class logs in the category of the element. Every function that logs has a `self`. */
#define GST_CAT_DEFAULT gst_reticle_debug_category(self)

G_DEFINE_ABSTRACT_TYPE(GstReticleFrameAnalyzer, gst_reticle_frame_analyzer,
                       GST_TYPE_RETICLE_ANALYZER)
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_reticle_frame_analyzer_parent_class)
#define OWN_CLASS(self) GST_RETICLE_FRAME_ANALYZER_CLASS(G_OBJECT_GET_CLASS(self))

typedef GstReticleFrameAnalyzerSettings Settings;

/* The mask */

static bool check_mask_size(const Settings *settings, const GstReticleLayout *in,
                            ReticleError *error)
{
    return !settings->mask_pixels || in->media == GST_RETICLE_MEDIA_NONE ||
           gst_reticle_mask_check_size(settings->mask, settings->mask_width, settings->mask_height,
                                       in, error);
}

static bool check_settings(GstElement *element, void *data, const void *previous,
                           ReticleError *error)
{
    Settings *settings = data;
    const GstReticleLayout in = gst_reticle_transform_input_layout(element);
    const Settings *earlier = previous;
    if (earlier && earlier->mask_pixels && !gst_reticle_settings_changed(settings, "mask")) {
        settings->mask_pixels = g_bytes_ref(earlier->mask_pixels);
        settings->mask_width = earlier->mask_width;
        settings->mask_height = earlier->mask_height;
    } else if (settings->mask) {
        settings->mask_pixels = gst_reticle_mask_read(settings->mask, &settings->mask_width,
                                                      &settings->mask_height, error);
        if (!settings->mask_pixels)
            return false;
    }
    return check_mask_size(settings, &in, error);
}

static void clear_settings(void *settings)
{
    g_clear_pointer(&((Settings *)settings)->mask_pixels, g_bytes_unref);
}

/* Joins the series' pixel mask and the `mask` file. */
static bool combine_masks(GstReticleFrameAnalyzer *self, ReticleError *error)
{
    const GstReticleTransform *transform = GST_RETICLE_TRANSFORM(self);
    const Settings *settings = transform->settings;
    if (!check_mask_size(settings, &transform->in, error))
        return false;
    g_auto(GstReticleBytes) bytes = {0};
    const uint32_t *pixel_mask = gst_reticle_bytes_map(
        &bytes, gst_reticle_series_mask(self->metadata, &transform->in), GST_MAP_READ);
    const uint8_t *from_file =
        settings->mask_pixels ? g_bytes_get_data(settings->mask_pixels, NULL) : NULL;
    self->has_mask = false;
    if (!pixel_mask && !from_file)
        return true;
    const size_t n_pixels = gst_reticle_layout_pixels(&transform->in);
    uint8_t *mask = reticle_scratch_reserve(&self->mask, n_pixels, 1, error);
    if (!mask)
        return false;
    const size_t n_masked = reticle_mask_combine(pixel_mask, from_file, mask, n_pixels);
    GST_INFO_OBJECT(self, "%zu pixels are masked", n_masked);
    self->has_mask = n_masked > 0;
    return true;
}

/* Frames */

/* A frame that is in system memory and needs no decoding is uploaded only for backend=cuda, since
 * the upload alone takes about as long as the analysis on the CPU. */
static bool works_on_gpu(const GstReticleTransform *transform, GstBuffer *pixels)
{
    const GstReticleTransformSettings *settings = transform->settings;
    return transform->gpu &&
           (settings->backend == GST_RETICLE_BACKEND_CUDA || gst_reticle_cuda_context_of(pixels));
}

/* The layout of the current frame's pixels, after any decoding. */
static GstReticleLayout pixel_layout(GstReticleFrameAnalyzer *self)
{
    const GstReticleLayout *in = &GST_RETICLE_TRANSFORM(self)->in;
    return self->decoded ? gst_reticle_decoded_layout(in) : *in;
}

static bool map_pixels(GstReticleFrameAnalyzer *self, GstBuffer *buffer, GstReticleFrame *frame,
                       bool *on_gpu, ReticleError *error)
{
    GstReticleTransform *transform = GST_RETICLE_TRANSFORM(self);
    GstBuffer *pixels = self->decoded ? self->decoded : buffer;
    const GstReticleLayout layout = pixel_layout(self);
    /* Only frames are uploaded, so a projection is analysed where it is. */
    if (layout.media == GST_RETICLE_MEDIA_PROJECTION)
        *on_gpu = transform->gpu && gst_reticle_device_holds(&transform->device, pixels);
    else
        *on_gpu = works_on_gpu(transform, pixels);
    if (*on_gpu)
        return gst_reticle_device_map(&transform->device, frame, &layout, pixels,
                                      &transform->scratch, error);
    return gst_reticle_frame_map(frame, &layout, pixels, GST_MAP_READ, &transform->scratch, error);
}

static void find_valid_range(GstReticleFrameAnalyzer *self, GstBuffer *buffer)
{
    const GstReticleLayout layout = pixel_layout(self);
    self->range = gst_reticle_series_valid_range(self->metadata, &layout,
                                                 self->decoded ? self->decoded : buffer);
    self->has_range = true;
}

static bool analyze(GstReticleAnalyzer *base, GstBuffer *buffer, GstStructure *result,
                    ReticleError *error)
{
    GstReticleFrameAnalyzer *self = GST_RETICLE_FRAME_ANALYZER(base);
    g_auto(GstReticleFrame) frame = {0};
    GstReticleDetectorFrame input = {
        .frame = &frame, .metadata = self->metadata, .has_changed = self->has_changed};
    if ((self->has_changed && !combine_masks(self, error)) ||
        !map_pixels(self, buffer, &frame, &input.on_gpu, error))
        return false;
    if (!self->has_range)
        find_valid_range(self, buffer);
    input.range = self->range;
    input.mask = self->has_mask ? self->mask.data : NULL;
    if (!OWN_CLASS(self)->analyze_frame(self, &input, buffer, result, error))
        return false;
    self->has_changed = false;
    return true;
}

/* Returns the pixels of a compressed frame: those of an earlier analyser, or else its own. */
static GstBuffer *decode(GstReticleFrameAnalyzer *self, GstBuffer *chunk, ReticleError *error)
{
    GstReticleTransform *transform = GST_RETICLE_TRANSFORM(self);
    GstBuffer *pixels = gst_reticle_decoded_take(chunk);
    if (pixels)
        return pixels;
    GST_LOG_OBJECT(self, "frame %" G_GUINT64_FORMAT ": decoding", transform->frame);
    do {
        pixels = gst_reticle_decoder_decode(&self->decoder, &transform->in, chunk,
                                            transform->gpu ? &transform->device : NULL,
                                            transform->n_threads, error);
    } while (!pixels && gst_reticle_transform_fall_back(transform, error));
    if (pixels)
        gst_reticle_decoder_share(&self->decoder, GST_BASE_TRANSFORM_SRC_PAD(self), chunk, pixels);
    return pixels;
}

/* Drops a damaged frame and counts it as missing, if the element or the source has `skip-damaged`.
 * Any other failure to decode ends the run. */
static GstFlowReturn skip_or_fail(GstReticleFrameAnalyzer *self, GstBuffer *chunk,
                                  ReticleError *error)
{
    GstReticleTransform *transform = GST_RETICLE_TRANSFORM(self);
    const Settings *settings = transform->settings;
    const bool may_skip =
        settings->skip_damaged || gst_reticle_series_flag(self->metadata, "skip-damaged");
    if (error->code != RETICLE_ERROR_DAMAGED || !may_skip)
        return gst_reticle_transform_fail(transform, chunk, error);
    gst_reticle_series_prefix_error(error, GST_BASE_TRANSFORM_SINK_PAD(self), chunk,
                                    transform->frame);
    gst_reticle_warn_of_skip(self, error);
    gst_pad_push_event(GST_BASE_TRANSFORM_SRC_PAD(self), gst_reticle_frames_missing_new(1));
    return GST_BASE_TRANSFORM_FLOW_DROPPED;
}

static GstFlowReturn transform_ip(GstBaseTransform *base, GstBuffer *buffer)
{
    GstReticleFrameAnalyzer *self = GST_RETICLE_FRAME_ANALYZER(base);
    if (GST_RETICLE_TRANSFORM(base)->in.media == GST_RETICLE_MEDIA_BSLZ4) {
        ReticleError error;
        self->decoded = decode(self, buffer, &error);
        if (!self->decoded)
            return skip_or_fail(self, buffer, &error);
    }
    const GstFlowReturn flow = PARENT_CLASS->transform_ip(base, buffer);
    gst_clear_buffer(&self->decoded);
    return flow;
}

/* Events and queries */

static void set_metadata(GstReticleFrameAnalyzer *self, const GstStructure *metadata)
{
    gst_clear_structure(&self->metadata);
    self->metadata =
        metadata ? gst_structure_copy(metadata) : gst_structure_new_empty(GST_RETICLE_SERIES_START);
    self->has_changed = true;
    self->has_range = false;
}

static gboolean sink_event(GstBaseTransform *base, GstEvent *event)
{
    GstReticleFrameAnalyzer *self = GST_RETICLE_FRAME_ANALYZER(base);
    if (gst_event_has_name(event, GST_RETICLE_SERIES_START) ||
        gst_event_has_name(event, GST_RETICLE_JOINED_START)) {
        set_metadata(self, gst_event_get_structure(event));
    } else if (GST_EVENT_TYPE(event) == GST_EVENT_CAPS) {
        self->has_changed = true;
        self->has_range = false;
    }
    return PARENT_CLASS->sink_event(base, event);
}

static void settings_changed(GstReticleTransform *transform, const void *previous)
{
    GST_RETICLE_FRAME_ANALYZER(transform)->has_changed = true;
}

static gboolean query(GstBaseTransform *base, GstPadDirection direction, GstQuery *query)
{
    if (direction == GST_PAD_SINK && GST_QUERY_TYPE(query) == GST_QUERY_CUSTOM) {
        /* Behind a queue, the first frames are decoded before their caps have arrived here. */
        const GstReticleMedia media = gst_reticle_transform_input_layout(base).media;
        if (media == GST_RETICLE_MEDIA_BSLZ4 || media == GST_RETICLE_MEDIA_NONE)
            gst_reticle_decoded_count_reader(query);
    }
    return PARENT_CLASS->query(base, direction, query);
}

/* Life cycle */

static gboolean start(GstBaseTransform *base)
{
    if (!PARENT_CLASS->start(base))
        return FALSE;
    set_metadata(GST_RETICLE_FRAME_ANALYZER(base), NULL);
    return TRUE;
}

static gboolean stop(GstBaseTransform *base)
{
    GstReticleFrameAnalyzer *self = GST_RETICLE_FRAME_ANALYZER(base);
    gst_reticle_decoder_clear(&self->decoder);
    gst_clear_structure(&self->metadata);
    reticle_scratch_clear(&self->mask);
    return PARENT_CLASS->stop(base);
}

static void gst_reticle_frame_analyzer_class_init(GstReticleFrameAnalyzerClass *klass)
{
    const GstReticleProperty properties[] = {
        {g_param_spec_string("mask", "Mask",
                             "A file that is not 0 at the pixels to leave out, such as a mask or a "
                             "projection of `reticle fold`",
                             NULL, GST_RETICLE_PARAM_PLAYING),
         GST_RETICLE_MEMBER(Settings, mask)},
        {gst_reticle_skip_damaged_spec(GST_RETICLE_PARAM_PLAYING),
         GST_RETICLE_MEMBER(Settings, skip_damaged)},
        gst_reticle_analyzer_post_messages_property("Post each frame's result on the bus"),
        {0},
    };
    gst_reticle_properties_install(klass, &(GstReticlePropertyTable){.size = sizeof(Settings),
                                                                     .properties = properties,
                                                                     .check = check_settings,
                                                                     .clear = clear_settings});

    GstBaseTransformClass *base_class = GST_BASE_TRANSFORM_CLASS(klass);
    base_class->start = start;
    base_class->stop = stop;
    base_class->sink_event = sink_event;
    base_class->query = query;
    base_class->transform_ip = transform_ip;
    GST_RETICLE_TRANSFORM_CLASS(klass)->settings_changed = settings_changed;
    GST_RETICLE_ANALYZER_CLASS(klass)->analyze = analyze;
}

static void gst_reticle_frame_analyzer_init(GstReticleFrameAnalyzer *self)
{
}
