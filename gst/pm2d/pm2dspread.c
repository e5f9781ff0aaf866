/**
 * SECTION:element-pm2dspread
 *
 * Passes each frame on untouched, with its pyramid of spread orientations attached. It computes the
 * planes that the matchers downstream ask for, so one of it serves many of them.
 *
 * |[
 * gst-launch-1.0 pm2dtestsrc num-buffers=5 ! pm2dspread ! pm2dmatch model=part.png ! \
 *     resultjson ! fdsink
 * ]|
 */
#include "base/transform.h"
#include "elements.h"
#include "meta/pyramidmeta.h"
#include "pm2d/gpu.h"

G_DECLARE_FINAL_TYPE(GstPm2dSpread, gst_pm2d_spread, GST, PM2D_SPREAD, GstReticleTransform)

struct _GstPm2dSpread {
    GstReticleTransform parent;
    /* Under the object lock. */
    ReticlePm2dSpreadSettings settings;
    ReticlePm2dPlanes wanted;

    bool asked; /* downstream, since the caps were set */
};

G_DEFINE_TYPE(GstPm2dSpread, gst_pm2d_spread, GST_TYPE_RETICLE_TRANSFORM)
GST_ELEMENT_REGISTER_DEFINE(pm2dspread, "pm2dspread", GST_RANK_NONE, gst_pm2d_spread_get_type())
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_pm2d_spread_parent_class)

/* Until someone asks. */
static const ReticlePm2dPlanes usual_planes = {
    {[RETICLE_PM2D_DIRECTION] = 1 << (RETICLE_PM2D_USUAL_TOP - 1),
     [RETICLE_PM2D_SIGNED] = 1 << RETICLE_PM2D_USUAL_TOP}};

enum {
    PROP_SPREAD_RADIUS = 1,
    PROP_MIN_CONTRAST,
};

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    GstPm2dSpread *self = GST_PM2D_SPREAD(object);
    GST_OBJECT_LOCK(self);
    if (id == PROP_SPREAD_RADIUS)
        self->settings.spread_radius = g_value_get_int(value);
    else
        self->settings.min_contrast = (float)g_value_get_double(value);
    GST_OBJECT_UNLOCK(self);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
    GstPm2dSpread *self = GST_PM2D_SPREAD(object);
    GST_OBJECT_LOCK(self);
    if (id == PROP_SPREAD_RADIUS)
        g_value_set_int(value, self->settings.spread_radius);
    else
        g_value_set_double(value, self->settings.min_contrast);
    GST_OBJECT_UNLOCK(self);
}

static void want(GstPm2dSpread *self, ReticlePm2dPlanes planes)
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
    want(GST_PM2D_SPREAD(base), gst_reticle_pyramid_query_parse(query));
    /* With a change of memory here, the query did not go on. */
    GST_PM2D_SPREAD(base)->asked =
        GST_RETICLE_TRANSFORM(base)->in.on_device == GST_RETICLE_TRANSFORM(base)->out.on_device;
    return answered;
}

/* For sources that send no allocation query. */
static void ask_downstream(GstPm2dSpread *self)
{
    GstPad *srcpad = GST_BASE_TRANSFORM_SRC_PAD(self);
    g_autoptr(GstCaps) caps = gst_pad_get_current_caps(srcpad);
    g_autoptr(GstQuery) query = gst_query_new_allocation(caps, FALSE);
    if (caps)
        gst_pad_peer_query(srcpad, query);
    want(self, gst_reticle_pyramid_query_parse(query));
    self->asked = true;
}

static gboolean src_event(GstBaseTransform *base, GstEvent *event)
{
    ReticlePm2dPlanes planes;
    if (!gst_reticle_pyramid_event_parse(event, &planes))
        return PARENT_CLASS->src_event(base, event);
    want(GST_PM2D_SPREAD(base), planes);
    gst_event_unref(event);
    return TRUE;
}

/* A frame that stays in system memory leaves its copy in the block, so it goes up only once. */
static GstBuffer *build_on_gpu(GstReticleTransform *self, const GstReticleFrame *frame,
                               ReticlePm2dSpreadSettings settings, ReticlePm2dPlanes wanted,
                               ReticlePm2dPyramid *pyramid, ReticleError *error)
{
    const bool stays =
        self->out.on_device && gst_reticle_device_holds(&self->device, frame->buffer);
    if (!reticle_gpu_pm2d_pyramid_init(pyramid, &frame->image, settings, !stays, error))
        return NULL;
    g_autoptr(GstBuffer) block = gst_reticle_device_acquire(
        &self->device, reticle_pm2d_pyramid_size(pyramid, wanted), error);
    g_auto(GstReticleBytes) bytes = {0};
    void *planes = block ? gst_reticle_bytes_map_or_fail(
                               &bytes, block, GST_MAP_WRITE | GST_RETICLE_MAP_DEVICE, error)
                         : NULL;
    return planes && reticle_gpu_pm2d_pyramid_build(self->gpu, pyramid, &frame->image, wanted,
                                                    planes, error)
               ? g_steal_pointer(&block)
               : NULL;
}

/* Returns the block of planes. */
static GstBuffer *build_pyramid(GstPm2dSpread *self, GstBuffer *buffer, ReticlePm2dPyramid *pyramid,
                                ReticleError *error)
{
    GST_OBJECT_LOCK(self);
    const ReticlePm2dSpreadSettings settings = self->settings;
    const ReticlePm2dPlanes wanted =
        self->wanted.levels[RETICLE_PM2D_DIRECTION] ? self->wanted : usual_planes;
    GST_OBJECT_UNLOCK(self);

    g_auto(GstReticleFrame) frame = {0};
    if (!gst_reticle_transform_map_for_work(&self->parent, buffer, &frame, error))
        return NULL;
    if (self->parent.gpu)
        return build_on_gpu(&self->parent, &frame, settings, wanted, pyramid, error);
    if (!reticle_pm2d_pyramid_init(pyramid, &frame.image, settings, error))
        return NULL;
    GstBuffer *block = gst_reticle_transform_acquire(
        &self->parent, reticle_pm2d_pyramid_size(pyramid, wanted), error);
    GstMapInfo map;
    if (block && gst_buffer_map(block, &map, GST_MAP_WRITE)) {
        reticle_pm2d_pyramid_build(pyramid, &frame.image, wanted, map.data, self->parent.n_threads);
        gst_buffer_unmap(block, &map);
    }
    return block;
}

static GstFlowReturn transform_ip(GstBaseTransform *base, GstBuffer *buffer)
{
    GstPm2dSpread *self = GST_PM2D_SPREAD(base);
    if (!self->asked)
        ask_downstream(self);
    ReticlePm2dPyramid pyramid;
    ReticleError error;
    g_autoptr(GstBuffer) block = build_pyramid(self, buffer, &pyramid, &error);
    if (!block)
        return gst_reticle_transform_fail(&self->parent, buffer, &error);
    gst_reticle_pyramid_attach(buffer, &pyramid.info, block);
    return GST_FLOW_OK;
}

static void gst_pm2d_spread_class_init(GstPm2dSpreadClass *klass)
{
    GObjectClass *object_class = G_OBJECT_CLASS(klass);
    object_class->set_property = set_property;
    object_class->get_property = get_property;
    g_object_class_install_property(
        object_class, PROP_SPREAD_RADIUS,
        g_param_spec_int("spread-radius", "Spread radius",
                         "How far an orientation spreads, in pixels of its level (-1 = automatic)",
                         -1, RETICLE_PM2D_MAX_SPREAD_RADIUS, -1, GST_RETICLE_PARAM_PLAYING));
    g_object_class_install_property(
        object_class, PROP_MIN_CONTRAST,
        g_param_spec_double("min-contrast", "Minimum contrast",
                            "The weakest edge, in the frame's grey levels (0 = from its noise)", 0,
                            G_MAXUINT16, 0, GST_RETICLE_PARAM_PLAYING));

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
    base_class->transform = NULL;
    base_class->transform_ip = transform_ip;
}

static void gst_pm2d_spread_init(GstPm2dSpread *self)
{
    self->settings = RETICLE_PM2D_SPREAD_DEFAULTS;
}
