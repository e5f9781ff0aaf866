/**
 * SECTION:element-scalarview
 *
 * Turns scalar frames or projections into a colour picture. The range follows the data unless
 * `min` and `max` are set. Pixels with no reading are slate blue, and a shadow has a cyan outline.
 *
 * |[
 * gst-launch-1.0 detectortestsrc num-buffers=20 ! framefold ! scalarview ! pngenc ! \
 *     filesink location=mean.png
 * ]|
 */
#include <math.h>

#include "base/transform.h"
#include "elements.h"
#include "meta/resultmeta.h"
#include "view/view.h"

typedef struct {
    ReticleViewSettings view;
    ReticleViewPlane plane;
    guint channel;
} Settings;

static const Settings defaults = {
    {-INFINITY, INFINITY, RETICLE_VIEW_LINEAR, RETICLE_COLORMAP_GRAY, false}, RETICLE_VIEW_MEAN, 0};

#define OWN_CAPS GST_RETICLE_SCALAR_CAPS(GST_RETICLE_ALL_FORMATS) "; " GST_RETICLE_PROJECTION_CAPS

G_DECLARE_FINAL_TYPE(GstScalarView, gst_scalar_view, GST, SCALAR_VIEW, GstReticleTransform)

struct _GstScalarView {
    GstReticleTransform parent;
    Settings settings; /* under the object lock */
};

G_DEFINE_TYPE(GstScalarView, gst_scalar_view, GST_TYPE_RETICLE_TRANSFORM)
GST_ELEMENT_REGISTER_DEFINE(scalarview, "scalarview", GST_RANK_NONE, gst_scalar_view_get_type())

enum {
    PROP_PLANE = 1,
    PROP_CHANNEL,
    PROP_MIN,
    PROP_MAX,
    PROP_SCALE,
    PROP_COLORMAP,
};

static Settings settings_of(gpointer object)
{
    GST_OBJECT_LOCK(object);
    const Settings settings = GST_SCALAR_VIEW(object)->settings;
    GST_OBJECT_UNLOCK(object);
    return settings;
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    Settings *settings = &GST_SCALAR_VIEW(object)->settings;
    GST_OBJECT_LOCK(object);
    if (id == PROP_PLANE)
        settings->plane = (ReticleViewPlane)g_value_get_enum(value);
    else if (id == PROP_CHANNEL)
        settings->channel = g_value_get_uint(value);
    else if (id == PROP_SCALE)
        settings->view.scale = (ReticleViewScale)g_value_get_enum(value);
    else if (id == PROP_COLORMAP)
        settings->view.colormap = (ReticleColormap)g_value_get_enum(value);
    else
        *(id == PROP_MIN ? &settings->view.min : &settings->view.max) = g_value_get_double(value);
    GST_OBJECT_UNLOCK(object);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
    const Settings settings = settings_of(object);
    if (id == PROP_PLANE)
        g_value_set_enum(value, (int)settings.plane);
    else if (id == PROP_CHANNEL)
        g_value_set_uint(value, settings.channel);
    else if (id == PROP_SCALE)
        g_value_set_enum(value, (int)settings.view.scale);
    else if (id == PROP_COLORMAP)
        g_value_set_enum(value, (int)settings.view.colormap);
    else
        g_value_set_double(value, id == PROP_MIN ? settings.view.min : settings.view.max);
}

static bool process(GstReticleTransform *base, const GstReticleFrame *in, GstReticleFrame *out,
                    ReticleError *error)
{
    Settings settings = settings_of(base);
    /* While playing, the two ends are set one at a time and may cross for a moment. */
    if (base->frame == 0 && settings.view.min >= settings.view.max)
        return RETICLE_FAIL(error, INVALID, "min %g is not below max %g", settings.view.min,
                            settings.view.max);
    if (settings.channel >= (guint)base->in.channels)
        return RETICLE_FAIL(error, INVALID, "channel %u is past the frame's last, %d",
                            settings.channel, base->in.channels - 1);
    settings.view.blue_first = GST_VIDEO_INFO_COMP_POFFSET(&base->out.video, GST_VIDEO_COMP_B) == 0;
    if (base->in.media == GST_RETICLE_MEDIA_PROJECTION) {
        reticle_view_projection(&in->projection, settings.plane, &settings.view, &out->image,
                                base->n_threads);
        g_auto(GstReticleBytes) shadow = {0};
        if (gst_reticle_bytes_map(
                &shadow, gst_reticle_shadow_get(in->buffer, gst_reticle_layout_pixels(&base->in)),
                GST_MAP_READ))
            reticle_view_outline(shadow.map.data, settings.view.blue_first, &out->image);
        return true;
    }
    const ReticleImage channel = gst_reticle_frame_channel(in, (int)settings.channel);
    reticle_view_frame(&channel, base->in.sentinel, &settings.view, &out->image, base->n_threads);
    return true;
}

static void gst_scalar_view_class_init(GstScalarViewClass *klass)
{
    static const char *const kept_fields[] = {"width", "height", "framerate", NULL};
    static const GEnumValue planes[] = {
        {RETICLE_VIEW_MEAN, "The sum over the count", "mean"},
        {RETICLE_VIEW_SUM, "The sum", "sum"},
        {RETICLE_VIEW_MAX, "The maximum", "max"},
        {RETICLE_VIEW_COUNT, "The number of valid readings", "count"},
        {0},
    };
    static const GEnumValue scales[] = {
        {RETICLE_VIEW_LINEAR, "Linear", "linear"},
        {RETICLE_VIEW_LOG, "Logarithmic, over three decades", "log"},
        {0},
    };
    static const GEnumValue colormaps[] = {
        {RETICLE_COLORMAP_GRAY, "Black to white", "gray"},
        {RETICLE_COLORMAP_VIRIDIS, "Purple, green, yellow", "viridis"},
        {RETICLE_COLORMAP_INFERNO, "Black, red, yellow", "inferno"},
        {0},
    };
    const GParamFlags flags = GST_RETICLE_PARAM_PLAYING;
    GObjectClass *object_class = G_OBJECT_CLASS(klass);
    object_class->set_property = set_property;
    object_class->get_property = get_property;
    g_object_class_install_property(
        object_class, PROP_PLANE,
        g_param_spec_enum("plane", "Plane", "What to show of a projection",
                          gst_reticle_enum("GstScalarViewPlane", planes), (int)defaults.plane,
                          flags));
    g_object_class_install_property(object_class, PROP_CHANNEL,
                                    g_param_spec_uint("channel", "Channel",
                                                      "Which of a frame's channels to show", 0,
                                                      G_MAXINT, defaults.channel, flags));
    g_object_class_install_property(
        object_class, PROP_MIN,
        g_param_spec_double("min", "Minimum", "The value at the dark end (-inf = automatic)",
                            -INFINITY, G_MAXDOUBLE, defaults.view.min, flags));
    g_object_class_install_property(
        object_class, PROP_MAX,
        g_param_spec_double("max", "Maximum", "The value at the bright end (inf = automatic)",
                            -G_MAXDOUBLE, INFINITY, defaults.view.max, flags));
    g_object_class_install_property(
        object_class, PROP_SCALE,
        g_param_spec_enum("scale", "Scale", "How values map to colours",
                          gst_reticle_enum("GstScalarViewScale", scales), (int)defaults.view.scale,
                          flags));
    g_object_class_install_property(
        object_class, PROP_COLORMAP,
        g_param_spec_enum("colormap", "Colour map", "The colours",
                          gst_reticle_enum("GstScalarViewColormap", colormaps),
                          (int)defaults.view.colormap, flags));

    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "Scalar viewer", "Filter/Converter/Video",
        "Shows scalar frames and projections as pictures", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SINK, OWN_CAPS "; " GST_RETICLE_GREY_CAPS,
                                    OWN_CAPS "; " GST_RETICLE_DEVICE_GREY_CAPS);
    gst_reticle_add_pad_template(klass, GST_PAD_SRC,
                                 GST_RETICLE_VIDEO_CAPS("BGRx, RGBx, BGRA, RGBA"));
    GST_RETICLE_TRANSFORM_CLASS(klass)->kept_fields = kept_fields;
    GST_RETICLE_TRANSFORM_CLASS(klass)->process = process;
}

static void gst_scalar_view_init(GstScalarView *self)
{
    self->settings = defaults;
}
