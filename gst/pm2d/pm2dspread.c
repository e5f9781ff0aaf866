/**
 * SECTION:element-pm2dspread
 *
 * Passes each frame on unchanged, with a pyramid of its spread edge orientations attached. It
 * computes the planes that the matchers downstream ask for, so one pm2dspread serves several
 * matchers. Of a colour frame, the pyramid is that of the mix of channels that a matcher asked for
 * last. Matchers compute those of other mixes themselves, with this element's properties.
 *
 * |[
 * gst-launch-1.0 pm2dtestsrc num-buffers=5 ! pm2dspread ! pm2dmatch model=part.png ! \
 *     resultjson ! fdsink
 * ]|
 */
#include "base/analyzer.h"
#include "base/errors.h"
#include "cameraframe.h"
#include "elements.h"
#include "memory/pool.h"
#include "meta/pyramidmeta.h"
#include "pm2d/gpu_queued.h"

typedef struct {
    GstReticleAnalyzerSettings parent;
    ReticlePm2dSpreadSettings spread;
} Settings;

G_DECLARE_FINAL_TYPE(GstPm2dSpread, gst_pm2d_spread, GST, PM2D_SPREAD, GstReticleAnalyzer)

struct _GstPm2dSpread {
    GstReticleAnalyzer parent;
    GstReticlePyramidRequest wanted; /* all planes asked for so far; under the object lock */
    bool asked; /* an allocation query has gone downstream since the caps were set */
    ReticleConverter *converter;
    GstBufferPool *grey_pool;
    ReticleGpuBlock gpu_grey;
};

GST_RETICLE_ELEMENT_DEFINE(pm2dspread, GstPm2dSpread, gst_pm2d_spread, GST_TYPE_RETICLE_ANALYZER)
#define GST_CAT_DEFAULT debug_category
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_pm2d_spread_parent_class)

/* The planes that are built until a matcher asks for its own. They suit a part of about 200 pixels.
 */
static const ReticlePm2dPlanes default_planes = {
    {[RETICLE_PM2D_DIRECTION] = 1 << (RETICLE_PM2D_USUAL_TOP - 1),
     [RETICLE_PM2D_SIGNED] = 1 << RETICLE_PM2D_USUAL_TOP}};

static bool has_planes(GstReticlePyramidRequest request)
{
    return request.planes.levels[RETICLE_PM2D_DIRECTION] != 0;
}

static void add_request(GstPm2dSpread *self, GstReticlePyramidRequest request)
{
    GST_OBJECT_LOCK(self);
    self->wanted.planes = reticle_pm2d_planes_union(self->wanted.planes, request.planes);
    if (has_planes(request))
        self->wanted.mix = request.mix;
    GST_OBJECT_UNLOCK(self);
}

static gboolean start(GstBaseTransform *base)
{
    GST_OBJECT_LOCK(base);
    GST_PM2D_SPREAD(base)->wanted =
        (GstReticlePyramidRequest){.mix = reticle_mix_of_channel(RETICLE_CHANNEL_LUMA)};
    GST_OBJECT_UNLOCK(base);
    return PARENT_CLASS->start(base);
}

static gboolean stop(GstBaseTransform *base)
{
    GstPm2dSpread *self = GST_PM2D_SPREAD(base);
    g_clear_pointer(&self->converter, reticle_converter_free);
    gst_reticle_pool_clear(&self->grey_pool);
    if (self->parent.parent.device.gpu)
        reticle_gpu_release(self->parent.parent.device.gpu, &self->gpu_grey);
    return PARENT_CLASS->stop(base);
}

static gboolean set_caps(GstBaseTransform *base, GstCaps *in, GstCaps *out)
{
    GstPm2dSpread *self = GST_PM2D_SPREAD(base);
    self->asked = false;
    if (!PARENT_CLASS->set_caps(base, in, out))
        return FALSE;
    ReticleError error;
    reticle_converter_free(self->converter);
    self->converter = pm2d_converter_new(&self->parent.parent.in, true, &error);
    if (!self->converter)
        gst_reticle_post_error(self, &error);
    return self->converter != NULL;
}

static gboolean propose_allocation(GstBaseTransform *base, GstQuery *decided, GstQuery *query)
{
    const gboolean answered = PARENT_CLASS->propose_allocation(base, decided, query);
    add_request(GST_PM2D_SPREAD(base), gst_reticle_pyramid_query_parse(query));
    /* If the kind of memory changes in this element, the query was not passed downstream. */
    GST_PM2D_SPREAD(base)->asked =
        GST_RETICLE_TRANSFORM(base)->in.on_device == GST_RETICLE_TRANSFORM(base)->out.on_device;
    return answered;
}

/* Sends an allocation query of our own, for sources that send none. */
static void ask_downstream(GstPm2dSpread *self)
{
    GstPad *srcpad = GST_BASE_TRANSFORM_SRC_PAD(self);
    g_autoptr(GstCaps) caps = gst_pad_get_current_caps(srcpad);
    g_autoptr(GstQuery) query = gst_query_new_allocation(caps, FALSE);
    if (caps)
        gst_pad_peer_query(srcpad, query);
    add_request(self, gst_reticle_pyramid_query_parse(query));
    self->asked = true;
}

static gboolean src_event(GstBaseTransform *base, GstEvent *event)
{
    GstReticlePyramidRequest request;
    if (!gst_reticle_pyramid_event_parse(event, &request))
        return PARENT_CLASS->src_event(base, event);
    add_request(GST_PM2D_SPREAD(base), request);
    gst_event_unref(event);
    return TRUE;
}

static bool logs_pyramid(void)
{
    return gst_debug_category_get_threshold(GST_CAT_DEFAULT) >= GST_LEVEL_LOG;
}

/* Returns the block of planes, with no wait for the GPU unless the log needs the contrasts. Unless
 * the grey frame `stays_on_gpu`, its uploaded copy is left in the block as level 0, so that the
 * matchers need not upload it again. */
static GstBuffer *build_on_gpu(GstReticleTransform *self, const ReticleImage *grey,
                               bool stays_on_gpu, ReticlePm2dSpreadSettings settings,
                               ReticlePm2dPlanes wanted, ReticlePm2dPyramid *pyramid,
                               ReticleError *error)
{
    if (!reticle_gpu_pm2d_pyramid_init(pyramid, grey, settings, !stays_on_gpu, error))
        return NULL;
    g_autoptr(GstBuffer) block = gst_reticle_device_acquire(
        &self->device, reticle_gpu_pm2d_queued_size(pyramid, wanted), error);
    g_auto(GstReticleBytes) bytes = {0};
    if (!block)
        return NULL;
    void *planes =
        gst_reticle_bytes_map_or_fail(&bytes, block, GST_MAP_WRITE | GST_RETICLE_MAP_DEVICE, error);
    if (!planes)
        return NULL;
    const bool built =
        logs_pyramid()
            ? reticle_gpu_pm2d_pyramid_build(self->gpu, pyramid, grey, wanted, planes, error)
            : reticle_gpu_pm2d_pyramid_queue(self->gpu, pyramid, grey, wanted, planes, error);
    if (!built || !gst_reticle_device_publish(&self->device, block, error))
        return NULL;
    return g_steal_pointer(&block);
}

/* Returns the block of planes. */
static GstBuffer *build_on_cpu(GstReticleTransform *self, const ReticleImage *grey,
                               ReticlePm2dSpreadSettings settings, ReticlePm2dPlanes wanted,
                               ReticlePm2dPyramid *pyramid, ReticleError *error)
{
    if (!reticle_pm2d_pyramid_init(pyramid, grey, settings, error))
        return NULL;
    GstBuffer *block =
        gst_reticle_transform_acquire(self, reticle_pm2d_pyramid_size(pyramid, wanted), error);
    GstMapInfo map;
    if (block && gst_buffer_map(block, &map, GST_MAP_WRITE)) {
        reticle_pm2d_pyramid_build(pyramid, grey, wanted, map.data, self->n_threads);
        gst_buffer_unmap(block, &map);
    }
    return block;
}

static void log_pyramid(GstPm2dSpread *self, const ReticlePm2dPyramidInfo *info)
{
    const ReticlePm2dPlanes planes = info->stored;
    for (int level = 0; level < RETICLE_PM2D_LEVELS; level++) {
        const bool has_directions = reticle_pm2d_planes_have(planes, RETICLE_PM2D_DIRECTION, level);
        const bool has_spread = reticle_pm2d_planes_have(planes, RETICLE_PM2D_SIGNED, level) ||
                                reticle_pm2d_planes_have(planes, RETICLE_PM2D_UNSIGNED, level);
        if (has_directions || has_spread)
            GST_LOG_OBJECT(
                self,
                "frame %" G_GUINT64_FORMAT ": level %d has %s of edges above %.1f grey levels",
                self->parent.parent.frame, level, has_spread ? "spread orientations" : "directions",
                info->min_contrast[level] / info->gain);
    }
}

/* Converts the frame into `grey_buffer`, and gives its `grey` view where the back end can read it.
 * The conversion runs on the CPU, so that only one channel is uploaded. */
static bool convert(GstPm2dSpread *self, GstBuffer *buffer, ReticleMix mix, GstBuffer **grey_buffer,
                    GstReticleBytes *bytes, ReticleImage *grey, ReticleError *error)
{
    GstReticleTransform *transform = &self->parent.parent;
    g_auto(GstReticleFrame) frame = {0};
    *grey = reticle_converter_grey_shape(self->converter);
    *grey_buffer = gst_reticle_pool_acquire(&self->grey_pool,
                                            (gsize)grey->stride * (gsize)grey->height, error);
    if (!*grey_buffer)
        return false;
    grey->data = gst_reticle_bytes_map_or_fail(bytes, *grey_buffer, GST_MAP_READWRITE, error);
    if (!grey->data || !gst_reticle_transform_map(transform, buffer, &frame, error) ||
        !pm2d_frame_to_grey(self->converter, &frame, mix, grey, transform->n_threads, error))
        return false;
    if (!transform->gpu)
        return true;
    const ReticleImage host = *grey;
    grey->data = reticle_gpu_reserve(transform->gpu, &self->gpu_grey, (size_t)grey->height,
                                     (size_t)grey->stride);
    reticle_gpu_upload_image(transform->gpu, grey, &host);
    return reticle_gpu_is_sound(transform->gpu, error);
}

static GstReticlePyramidRequest current_request(GstPm2dSpread *self)
{
    if (!self->asked)
        ask_downstream(self);
    GST_OBJECT_LOCK(self);
    GstReticlePyramidRequest wanted = self->wanted;
    GST_OBJECT_UNLOCK(self);
    if (!has_planes(wanted))
        wanted.planes = default_planes;
    if (!reticle_converter_has_colour(self->converter))
        wanted.mix = reticle_mix_of_channel(RETICLE_CHANNEL_LUMA);
    return wanted;
}

static bool analyze(GstReticleAnalyzer *base, GstBuffer *buffer, GstStructure *result,
                    ReticleError *error)
{
    GstPm2dSpread *self = GST_PM2D_SPREAD(base);
    GstReticleTransform *transform = &base->parent;
    const ReticlePm2dSpreadSettings settings = ((const Settings *)transform->settings)->spread;
    const GstReticlePyramidRequest wanted = current_request(self);

    g_autoptr(GstBuffer) converted = NULL;
    g_auto(GstReticleBytes) converted_bytes = {0};
    ReticleImage grey;
    if (reticle_converter_is_identity(self->converter, wanted.mix)) {
        const GstReticleFrame *frame = gst_reticle_analyzer_map(base, error);
        if (!frame)
            return false;
        grey = frame->image;
    } else if (!convert(self, buffer, wanted.mix, &converted, &converted_bytes, &grey, error)) {
        return false;
    }

    const bool stays_on_gpu = !converted && transform->out.on_device &&
                              gst_reticle_device_holds(&transform->device, buffer);
    ReticlePm2dPyramid pyramid;
    g_autoptr(GstBuffer) block =
        transform->gpu
            ? build_on_gpu(transform, &grey, stays_on_gpu, settings, wanted.planes, &pyramid, error)
            : build_on_cpu(transform, &grey, settings, wanted.planes, &pyramid, error);
    if (!block)
        return false;
    gst_reticle_analyzer_unmap(base);
    const GstReticlePyramidMeta meta = {
        .info = pyramid.info,
        .block = block,
        .settings = settings,
        .grey = converted,
        .mix = wanted.mix,
        .frame_width = transform->in.width,
        .pixel_aspect = pm2d_pixel_aspect(&transform->in),
    };
    gst_reticle_pyramid_attach(buffer, &meta);
    log_pyramid(self, &pyramid.info);
    return true;
}

static void gst_pm2d_spread_class_init(GstPm2dSpreadClass *klass)
{
    const GstReticleProperty properties[] = {
        {g_param_spec_int("spread-radius", "Spread radius",
                          "How far an orientation spreads, in pixels of its level (-1 = automatic)",
                          -1, RETICLE_PM2D_MAX_SPREAD_RADIUS, -1, GST_RETICLE_PARAM_PLAYING),
         GST_RETICLE_MEMBER(Settings, spread.spread_radius)},
        {g_param_spec_double("min-contrast", "Minimum contrast",
                             "The weakest edge, in the frame's grey levels (0 = from its noise)", 0,
                             G_MAXUINT16, 0, GST_RETICLE_PARAM_PLAYING),
         GST_RETICLE_MEMBER(Settings, spread.min_contrast)},
        gst_reticle_analyzer_max_lateness_property(-1),
        {0},
    };
    gst_reticle_properties_install(
        klass, &(GstReticlePropertyTable){.size = sizeof(Settings), .properties = properties});

    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "Orientation pyramid", "Filter/Analyzer/Video",
        "Attaches the spread orientations that pm2dmatch searches", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SINK, GST_RETICLE_CAMERA_CAPS,
                                    GST_RETICLE_DEVICE_GREY_CAPS);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SRC, GST_RETICLE_CAMERA_CAPS,
                                    GST_RETICLE_DEVICE_GREY_CAPS);
    GST_RETICLE_TRANSFORM_CLASS(klass)->check_gpu = reticle_gpu_pm2d_check;
    GST_RETICLE_TRANSFORM_CLASS(klass)->uploads = true;

    GstBaseTransformClass *base_class = GST_BASE_TRANSFORM_CLASS(klass);
    base_class->start = start;
    base_class->stop = stop;
    base_class->set_caps = set_caps;
    base_class->propose_allocation = propose_allocation;
    base_class->src_event = src_event;
    GST_RETICLE_ANALYZER_CLASS(klass)->analyze = analyze;
}

static void gst_pm2d_spread_init(GstPm2dSpread *self)
{
}
