/**
 * SECTION:element-pm2dspread
 *
 * Passes each frame on unchanged, with a pyramid of its spread edge orientations attached. It
 * computes the planes that the matchers downstream ask for, so one pm2dspread serves several
 * matchers.
 *
 * |[
 * gst-launch-1.0 pm2dtestsrc num-buffers=5 ! pm2dspread ! pm2dmatch model=part.png ! \
 *     resultjson ! fdsink
 * ]|
 */
#include "base/analyzer.h"
#include "elements.h"
#include "meta/pyramidmeta.h"
#include "pm2d/gpu.h"

typedef struct {
    GstReticleAnalyzerSettings parent;
    ReticlePm2dSpreadSettings spread;
} Settings;

G_DECLARE_FINAL_TYPE(GstPm2dSpread, gst_pm2d_spread, GST, PM2D_SPREAD, GstReticleAnalyzer)

struct _GstPm2dSpread {
    GstReticleAnalyzer parent;
    ReticlePm2dPlanes wanted; /* all that matchers have asked for; under the object lock */
    bool asked;               /* an allocation query has gone downstream since the caps were set */
};

GST_RETICLE_ELEMENT_DEFINE(pm2dspread, GstPm2dSpread, gst_pm2d_spread, GST_TYPE_RETICLE_ANALYZER)
#define GST_CAT_DEFAULT debug_category
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_pm2d_spread_parent_class)

/* The planes that are built until a matcher asks for its own. They suit a part of about 200 pixels.
 */
static const ReticlePm2dPlanes default_planes = {
    {[RETICLE_PM2D_DIRECTION] = 1 << (RETICLE_PM2D_USUAL_TOP - 1),
     [RETICLE_PM2D_SIGNED] = 1 << RETICLE_PM2D_USUAL_TOP}};

static void add_wanted_planes(GstPm2dSpread *self, ReticlePm2dPlanes planes)
{
    GST_OBJECT_LOCK(self);
    self->wanted = reticle_pm2d_planes_union(self->wanted, planes);
    GST_OBJECT_UNLOCK(self);
}

static gboolean start(GstBaseTransform *base)
{
    GST_OBJECT_LOCK(base);
    GST_PM2D_SPREAD(base)->wanted = (ReticlePm2dPlanes){0};
    GST_OBJECT_UNLOCK(base);
    return PARENT_CLASS->start(base);
}

static gboolean set_caps(GstBaseTransform *base, GstCaps *in, GstCaps *out)
{
    GST_PM2D_SPREAD(base)->asked = false;
    return PARENT_CLASS->set_caps(base, in, out);
}

static gboolean propose_allocation(GstBaseTransform *base, GstQuery *decided, GstQuery *query)
{
    const gboolean answered = PARENT_CLASS->propose_allocation(base, decided, query);
    add_wanted_planes(GST_PM2D_SPREAD(base), gst_reticle_pyramid_query_parse(query));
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
    add_wanted_planes(self, gst_reticle_pyramid_query_parse(query));
    self->asked = true;
}

static gboolean src_event(GstBaseTransform *base, GstEvent *event)
{
    ReticlePm2dPlanes planes;
    if (!gst_reticle_pyramid_event_parse(event, &planes))
        return PARENT_CLASS->src_event(base, event);
    add_wanted_planes(GST_PM2D_SPREAD(base), planes);
    gst_event_unref(event);
    return TRUE;
}

/* Returns the block of planes. A frame that continues in system memory leaves its uploaded copy in
 * the block as level 0, so that the matchers need not upload it again. */
static GstBuffer *build_on_gpu(GstReticleTransform *self, const GstReticleFrame *frame,
                               ReticlePm2dSpreadSettings settings, ReticlePm2dPlanes wanted,
                               ReticlePm2dPyramid *pyramid, ReticleError *error)
{
    const bool stays_on_gpu =
        self->out.on_device && gst_reticle_device_holds(&self->device, frame->buffer);
    if (!reticle_gpu_pm2d_pyramid_init(pyramid, &frame->image, settings, !stays_on_gpu, error))
        return NULL;
    g_autoptr(GstBuffer) block = gst_reticle_device_acquire(
        &self->device, reticle_pm2d_pyramid_size(pyramid, wanted), error);
    g_auto(GstReticleBytes) bytes = {0};
    if (!block)
        return NULL;
    void *planes =
        gst_reticle_bytes_map_or_fail(&bytes, block, GST_MAP_WRITE | GST_RETICLE_MAP_DEVICE, error);
    if (!planes ||
        !reticle_gpu_pm2d_pyramid_build(self->gpu, pyramid, &frame->image, wanted, planes, error))
        return NULL;
    return g_steal_pointer(&block);
}

/* Returns the block of planes. */
static GstBuffer *build_on_cpu(GstReticleTransform *self, const GstReticleFrame *frame,
                               ReticlePm2dSpreadSettings settings, ReticlePm2dPlanes wanted,
                               ReticlePm2dPyramid *pyramid, ReticleError *error)
{
    if (!reticle_pm2d_pyramid_init(pyramid, &frame->image, settings, error))
        return NULL;
    GstBuffer *block =
        gst_reticle_transform_acquire(self, reticle_pm2d_pyramid_size(pyramid, wanted), error);
    GstMapInfo map;
    if (block && gst_buffer_map(block, &map, GST_MAP_WRITE)) {
        reticle_pm2d_pyramid_build(pyramid, &frame->image, wanted, map.data, self->n_threads);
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

static bool analyze(GstReticleAnalyzer *base, GstBuffer *buffer, GstStructure *result,
                    ReticleError *error)
{
    GstPm2dSpread *self = GST_PM2D_SPREAD(base);
    GstReticleTransform *transform = &base->parent;
    const Settings *settings = transform->settings;
    if (!self->asked)
        ask_downstream(self);
    GST_OBJECT_LOCK(self);
    const ReticlePm2dPlanes wanted =
        self->wanted.levels[RETICLE_PM2D_DIRECTION] ? self->wanted : default_planes;
    GST_OBJECT_UNLOCK(self);

    const GstReticleFrame *frame = gst_reticle_analyzer_map(base, error);
    if (!frame)
        return false;
    ReticlePm2dPyramid pyramid;
    g_autoptr(GstBuffer) block = (transform->gpu ? build_on_gpu : build_on_cpu)(
        transform, frame, settings->spread, wanted, &pyramid, error);
    if (!block)
        return false;
    gst_reticle_analyzer_unmap(base);
    gst_reticle_pyramid_attach(buffer, &pyramid.info, block);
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
    gst_reticle_add_pad_template_on(klass, GST_PAD_SINK, GST_RETICLE_GREY_CAPS,
                                    GST_RETICLE_DEVICE_GREY_CAPS);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SRC, GST_RETICLE_GREY_CAPS,
                                    GST_RETICLE_DEVICE_GREY_CAPS);
    GST_RETICLE_TRANSFORM_CLASS(klass)->check_gpu = reticle_gpu_pm2d_check;
    GST_RETICLE_TRANSFORM_CLASS(klass)->uploads = true;

    GstBaseTransformClass *base_class = GST_BASE_TRANSFORM_CLASS(klass);
    base_class->start = start;
    base_class->set_caps = set_caps;
    base_class->propose_allocation = propose_allocation;
    base_class->src_event = src_event;
    GST_RETICLE_ANALYZER_CLASS(klass)->analyze = analyze;
}

static void gst_pm2d_spread_init(GstPm2dSpread *self)
{
}
